// Reads what `ObjectWriter("patches")` writes. It works for any schema.

const UNREACHABLE = "The server can’t be reached. Check your connection, then try again.";
const BROKEN = "The connection broke before the answer was finished. Try again.";
const SILENT = "The server has stopped responding. Check your connection, then try again.";
const REFUSED = "The server could not take the request. Reload the page, or try again later.";

/**
 * Fetches, and yields `[name, data]` for each event, up to `done`. It never reconnects.
 *
 * Any other ending throws an error in words for the page's user. So do `silentSeconds` without an
 * event or a keep-alive: make that more than twice the server's `keep_alive`.
 */
export async function* fetchEvents(url, { silentSeconds = 40, ...options } = {}) {
  const silence = new AbortController();
  const signal = AbortSignal.any([silence.signal, options.signal].filter(Boolean));
  const watch = () => setTimeout(() => silence.abort(), silentSeconds * 1000);
  let timer = watch();
  let failure = UNREACHABLE;
  let cause;
  try {
    const response = await fetch(url, { ...options, signal });
    failure = response.ok ? BROKEN : REFUSED;
    if (!response.ok) failure = (await response.json()).error.message ?? REFUSED;
    for await (const event of response.ok ? readEvents(response) : []) {
      signal.throwIfAborted(); // Events that were read before the abort still come.
      clearTimeout(timer);
      timer = watch();
      yield event;
      if (event[0] === "done") return;
    }
  } catch (error) {
    cause = error;
  } finally {
    clearTimeout(timer);
  }
  throw new Error(silence.signal.aborted ? SILENT : failure, { cause });
}

async function* readEvents(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const events = (rest + read.value).split("\n\n");
    rest = events.pop();
    for (const event of events) {
      // The writer gives each event these two lines, and a keep-alive only a comment.
      const [name, data] = event.split("\n");
      if (data === undefined) yield ["keep-alive", null];
      else yield [name.slice("event: ".length), JSON.parse(data.slice("data: ".length), withoutPrototype)];
    }
  }
}

// The model chooses the keys. Without a prototype, `__proto__` is a key like any other.
function withoutPrototype(_key, value) {
  const isObject = typeof value === "object" && value !== null && !Array.isArray(value);
  return isObject ? Object.setPrototypeOf(value, null) : value;
}

/** Applies `add` and `append` operations in place, and returns the root. */
export function applyPatch(root, operations) {
  const holder = [root];
  for (const { op, path, value } of operations) {
    let parent = holder;
    let key = 0;
    for (const token of path.split("/").slice(1)) {
      parent = parent[key];
      key = token.replaceAll("~1", "/").replaceAll("~0", "~");
    }
    // An array only grows at its end, so `add` never has to make room.
    parent[key] = op === "append" ? parent[key] + value : value;
  }
  return holder[0];
}
