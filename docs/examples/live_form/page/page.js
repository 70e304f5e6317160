import { applyPatch, fetchEvents } from "./patches.js";

const COLUMNS = ["name", "amount", "unit", "note"];
const SIGNS = { open: "", valid: "✓", invalid: "✕", cut: "–" };
const form = document.querySelector("#ask");
const stop = document.querySelector("#stop");
const status = document.querySelector("#status");
const card = document.querySelector("main");
const table = document.querySelector("tbody");

let running = null; // The AbortController of the one ask that may write to the page.
let shown = null; // The answer in the form. It stays until another begins to arrive.

form.addEventListener("submit", (event) => {
  event.preventDefault();
  ask(form.elements.dish.value);
});

stop.addEventListener("click", () => {
  if (running) end("idle", "Stopped.");
});

async function ask(dish) {
  running?.abort();
  const { signal } = (running = new AbortController());
  const answer = { dish, signal, recipe: undefined, errors: new Map() };
  card.classList.add("earlier");
  setStatus("writing", "Waiting for the model…");
  try {
    const done = await fillIn(answer);
    end(done.valid ? "valid" : "invalid", done.valid ? "Valid" : done.error);
  } catch (error) {
    if (!signal.aborted) end("invalid", error.message);
  }
}

/** Draws an answer as it arrives, and returns the data of its `done` event. */
async function fillIn(answer) {
  const { dish, signal, errors } = answer;
  const headers = { "x-requested-with": "live-form" };
  const request = { method: "POST", headers, body: dish, signal, silentSeconds: 15 };
  for await (const [name, data] of fetchEvents("recipe", request)) {
    if (name === "patch") {
      answer.recipe = applyPatch(answer.recipe, data.operations);
    } else if (name === "item") {
      errors.set(data.path.at(-1), data.error);
    } else if (name === "reset") {
      answer.recipe = undefined;
      errors.clear();
    } else if (name === "done") {
      if (!data.valid) return data;
      answer.recipe = data.value;
    } else {
      if (name === "keep-alive") setStatus("writing", "Still waiting for the model…");
      continue;
    }
    shown = answer;
    card.classList.remove("earlier");
    if (name === "done") return data;
    setStatus("writing", name === "reset" ? "Starting again…" : "Writing…");
  }
}

function end(state, text) {
  running.abort();
  running = null;
  const isEarlier = shown && card.classList.contains("earlier");
  setStatus(state, isEarlier ? `${text} Below is the earlier answer, for “${shown.dish}”.` : text);
}

function setStatus(state, text) {
  status.dataset.state = state;
  setText(status, text);
  stop.ariaDisabled = String(!running);
  if (shown) draw(shown);
}

// A preview is not validated, so any part of it may be missing or of another type.
function draw({ recipe, errors, signal }) {
  for (const field of document.querySelectorAll("output")) setText(field, recipe?.[field.name]);

  const ingredients = Array.isArray(recipe?.ingredients) ? recipe.ingredients : [];
  const unfinished = signal.aborted ? "cut" : "open";
  while (table.rows.length > ingredients.length) table.deleteRow(-1);
  ingredients.forEach((ingredient, index) => {
    const row = table.rows[index] ?? table.insertRow();
    const error = errors.get(index); // Null for a valid row, and undefined until it closes.
    const verdict = error === null ? "valid" : "invalid";
    drawRow(row, ingredient, error === undefined ? unfinished : verdict, error);
  });
}

function drawRow(row, ingredient, state, error) {
  row.dataset.state = state;
  row.title = state === "cut" ? "Not finished" : "";
  const values = [SIGNS[state], ...COLUMNS.map((column) => ingredient?.[column])];
  if (state === "invalid") values.push(error);
  while (row.cells.length > values.length) row.deleteCell(-1);
  values.forEach((value, index) => setText(row.cells[index] ?? row.insertCell(), value));
}

// The only way that the model's text reaches the page, and never as markup.
function setText(element, value) {
  const text = typeof value === "string" ? value : (JSON.stringify(value) ?? "");
  if (element.textContent !== text) element.textContent = text;
}

document.querySelector("#write").disabled = false;
setStatus("idle", "Ready");

// The label is a courtesy: the form works without it.
const label = await fetch("source").then((response) => response.ok && response.text()).catch(() => false);
setText(document.querySelector("#source"), label || "The server did not name its model");
