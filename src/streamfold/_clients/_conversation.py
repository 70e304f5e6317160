"""The messages that a client posted, and the rules that hold for them in every format.

A reply is put together again from what the client shows of it and the tokens that it kept.
"""

import json
from bisect import bisect_left
from collections import defaultdict
from itertools import accumulate, pairwise
from typing import Any, Final, TypeAlias

import attrs

from .._base.json.paths import Path
from .._base.json.scan import is_json
from .._reply import OtherContent, Part, ReasoningPart, RefusalPart, TextPart, ToolCall, VendorData
from ..prompt import CacheMark, Content, MediaPart, Place
from ..prompt._internal import FILE_KEYS, Fields, GivenResult, Pair, Pairing, PostedMessage
from ._client import Client, names_a_file
from ._ids import original_id
from ._settings import Settings
from .tokens import (
    PREFIX,
    SEALED_PREFIX,
    Entry,
    allowed_content,
    allowed_data,
    checksum,
    shown_reasoning,
    squeezed,
)

ADJACENT: Final = ""
"""The key of an assistant message that goes on until a result comes."""

_NOT_RUN = "The call was interrupted, and has no result."
PostedPart: TypeAlias = Part | MediaPart | CacheMark

_TEXTS: Final = (TextPart, RefusalPart, ReasoningPart)
# The kinds of other content that a browser is shown as a file.
_IMAGES = ("image", "inlineData", "image_generation_call")


class Conversation:
    def __init__(self, client: Client, *, allow_system: bool) -> None:
        self.client = client
        self.settings = Settings(client)
        self.results: list[GivenResult] = []
        """Those that follow the reply which is being read."""
        self.approved: list[ToolCall] = []
        self.denied: list[str] = []
        """The user's answers to requests for approval, in the last message."""
        self._allow_system = allow_system
        self._messages: list[PostedMessage] = []
        self._pairing = Pairing()
        self._waiting: dict[int, list[Pair]] = {}
        """The calls that were not answered at once, by their message's index."""
        self._reply: PostedReply | None = None
        self._empty: Fields | None = None

    def say(self, role: str, content: Content, message: Fields, key: str = "role") -> None:
        """Add what a user or the system said. `key` is the field that gave it this role."""
        role = "system" if role == "developer" else role
        if role not in ("user", "system"):
            message.unknown(key, "a role")
        if role != "user" and not self._allow_system:
            message.refuse("a system message is not taken from this client", key)
        self.end_reply()
        if has_content := any(part and type(part) is not CacheMark for part in content):
            place, name = self.client.place(message.path), message.text("name")
            self._messages.append(_message(place, role, content, name))
        if role == "user":
            self._empty = None if has_content else message

    def assistant(self, message: Fields, key: str | None = None) -> "PostedReply":
        """Begin an assistant message, or go on with the last one if it has this `key`."""
        reply = self._reply
        if reply is None or key is None or key != reply.key or (key == ADJACENT and self.results):
            self.end_reply()
            reply = self._reply = PostedReply(self.client, message.path, key)
            self._empty = None
        return reply

    def result(
        self, holder: Fields, id: str, content: Content, is_error: bool = False, name: str = ""
    ) -> None:
        place = self.client.place(holder.path)
        self.results.append(GivenResult(place, original_id(id), name, content, is_error))

    def end_reply(self) -> None:
        reply = self._reply
        if reply is not None and (parts := reply.parts()):
            calls = [part for part in parts if type(part) is ToolCall]
            if calls and [call.id for call in calls] != [each.call_id for each in self.results]:
                self._waiting[len(self._messages)] = self._pairing.add(calls)
            place = self.client.place(reply.path)
            self._messages.append(_message(place, "assistant", parts, reply.name))
        for result in self.results:
            if self._waiting:
                self._pairing.answer(result)
            self._messages.append(_result_message(result))
        self._reply, self.results = None, []

    def finish(self) -> list[Any]:
        """The messages. Each call has a result, but for those that the user has just approved."""
        self.end_reply()
        client, empty = self.client, self._empty
        if empty is not None:
            if client.is_browser or not self._messages:
                empty.refuse("is empty", "parts" if "parts" in empty.value else "content")
            # Frameworks post one when there are only instructions, and OpenAI answers it.
            self.say("user", (" ",), empty)
        last = max([at for at, m in enumerate(self._messages) if m["role"] != "tool"], default=0)
        offered, self.approved = set(self.approved), []
        messages: list[PostedMessage] = []
        for index, message in enumerate(self._messages):
            cut, results = set(), []
            # In a browser, a person can stop a reply at any point and write on.
            for call in [pair.call for pair in self._waiting.get(index, ()) if not pair.results]:
                if index == last and call in offered:
                    self.approved.append(call)
                elif client.is_browser and not is_json(call.arguments):
                    cut.add(id(call))
                elif client.is_browser and index != last:
                    results.append(GivenResult(message.place, call.id or "", "", (_NOT_RUN,), True))
                else:
                    client.refuse(client.call_paths[call.id], "is a call that has no result")
            if cut:
                message["content"] = [part for part in message["content"] if id(part) not in cut]
            if message["content"] or not cut:
                messages += [message, *map(_result_message, results)]
        return messages


def _message(place: Place, role: str, content: tuple[Any, ...], name: str) -> PostedMessage:
    """The dict that an app would have written. A mark at its end becomes its `cache`."""
    parts = [part for part in content if part]
    message = PostedMessage(role=role, content=parts)
    message.place = place
    if name:
        message["name"] = name
    if parts and type(parts[-1]) is CacheMark:
        message["cache"] = parts.pop().ttl or True
    if role != "assistant" and (not parts or (len(parts) == 1 and isinstance(parts[0], str))):
        message["content"] = "".join(parts)
    elif role == "tool":  # In a result, dicts and strings may be data. An object is surely a part.
        message["content"] = [TextPart(part) if isinstance(part, str) else part for part in parts]
    elif role != "assistant":
        message["content"] = _as_dicts(parts)
    return message


def _result_message(result: GivenResult) -> PostedMessage:
    message = _message(result.place, "tool", result.content, result.name)
    message["tool_call_id"] = result.call_id
    if result.is_error:
        message["is_error"] = True
    return message


def _as_dicts(parts: list[str | MediaPart | CacheMark]) -> list[dict[str, Any]]:
    dicts: list[dict[str, Any]] = []
    for part in parts:
        if isinstance(part, str):
            dicts.append({"type": "text", "text": part})
        elif isinstance(part, MediaPart):
            fields = {key: value for key in FILE_KEYS if (value := getattr(part, key))}
            dicts.append({"type": part.kind, **fields})
        elif dicts:
            dicts[-1]["cache"] = part.ttl or True
    return dicts


class PostedReply:
    """One assistant message, while it is being read.

    Content that was left out, such as a server tool's work, stands as an `OtherContent` whose
    `native` is `None`, until `parts` has dropped what depended on it.
    """

    def __init__(self, client: Client, path: Path, key: str | None) -> None:
        self.path = path
        self.key = key
        """Further messages with this key, if it is not `None`, are more of the same reply."""
        self.name = ""
        self.takes_quotes = False
        self.shown: list[PostedPart] = []
        self.entries: list[Entry] | None = None
        """Those of the reply's token, which is the last thing that a writer sends."""
        self._client = client
        self._is_sealed = False
        self._names_a_file = False

    def add_with_token(self, part: Part | None, holder: Fields, *keys: str) -> None:
        """Add a part whose opaque field, at `keys`, may have its own token or the reply's."""
        if text := token_at(holder, *keys):
            token = self._client.open_token(text, (*holder.path, *keys))
            is_sealed = text.startswith(SEALED_PREFIX)
            if token.is_reply:
                self.entries, self._is_sealed = token.entries, is_sealed
            elif token.entries and part is not None:
                reasoning = None if is_sealed else shown_reasoning([part])
                part = _restored(part, token.entries[0], reasoning)
        if part is not None:
            self.shown.append(part)

    def add_call(self, call: ToolCall, holder: Fields, *keys: str) -> None:
        self._client.check_depth(call.arguments, holder.path)
        self._client.call_paths[call.id and original_id(call.id)] = holder.path
        self.add_with_token(call, holder, *keys)

    def add_native(self, dialect: str, item: Fields, *, is_allowed: bool = True) -> None:
        """Add a piece of a vendor's message that only that vendor can read."""
        kind, plain = item.text("type"), json.loads(self._client.dump(item.value, item.path))
        native = {k: v for k, v in plain.items() if k not in ("cache_control", "tool_changes")}
        if dialect == "anthropic":  # Its SDK dumps a null for each field that is not set.
            native = {key: value for key, value in native.items() if value is not None}
        if allowed_content(dialect, kind, native) is None:
            item.leave_out()
        item.unread.clear()
        self._names_a_file |= is_allowed and not self._client.allow_files and names_a_file(native)
        vendor = VendorData(dialect)
        self.shown.append(OtherContent(kind, native if is_allowed else None, vendor=vendor))

    def parts(self) -> tuple[PostedPart, ...]:
        parts: list[Any] = self.shown
        if self._names_a_file:
            # Vendors refuse a tool's call without its result, so the work goes as one.
            parts = [attrs.evolve(p, native=None) if _is_tool_work(p) else p for p in parts]
        if self.entries is not None:
            parts = self._rebuilt(self.entries, parts)
        kept: list[PostedPart] = []
        for part in _without_gaps(parts):
            if type(part) is ToolCall and part.id and "~" in part.id:
                kept.append(attrs.evolve(part, id=original_id(part.id)))
            elif not isinstance(part, _TEXTS) or part.text or (part.vendor and part.vendor.data):
                kept.append(part)
        return tuple(kept)

    def _rebuilt(self, entries: list[Entry], shown: list[PostedPart]) -> list[PostedPart]:
        """The parts that the entries list, in their order, with the text that the client has."""
        # Each list stands at its entry. What no entry lists goes first if it is text, else last.
        placed: dict[int, list[PostedPart]] = defaultdict(list)
        places: dict[int, int] = {}  # Where the end of each shown text went, by the part's `id`.
        reasoning = None if self._is_sealed else ""
        for lane, kind in [("reasoning", ReasoningPart), ("text", TextPart)]:
            listed = [at for at, entry in enumerate(entries) if _lane(entry.kind) == lane]
            texts = [p for p in shown if isinstance(p, _TEXTS) and _lane(p.type) == lane]
            text = "".join(part.text for part in texts)
            takes_quotes = self.takes_quotes and kind is ReasoningPart
            pieces = _cut(text, [entries[at] for at in listed], takes_quotes)
            if not pieces:
                # It was edited, so the client's version stands, with no more than its own tokens.
                places |= dict.fromkeys(map(id, texts), min(listed, default=-1))
                placed[min(listed, default=-1)] += texts
                continue
            if kind is ReasoningPart and reasoning is not None:
                reasoning = squeezed("".join(pieces))
            for at, piece in zip(listed, pieces, strict=True):
                placed[at].append(_restored(kind(piece), entries[at], reasoning))
            ends = list(accumulate(map(len, pieces)))
            for said, end in zip(texts, accumulate(len(p.text) for p in texts), strict=True):
                places[id(said)] = listed[bisect_left(ends, end)]

        calls = {entry.name: at for at, entry in enumerate(entries) if entry.kind == "tool-call"}
        others = {at: e for at, e in enumerate(entries) if e.kind == "other" and e.dialect}
        placed |= {at: [self._other(entry)] for at, entry in others.items()}
        has_images = self._is_sealed and any(entry.name in _IMAGES for entry in others.values())
        free, at, last = iter(others), -1, len(entries)
        for part in shown:
            if isinstance(part, ToolCall):
                at = calls.pop(part.id or "", last)
                placed[at].append(part if at == last else _restored(part, entries[at], reasoning))
            elif isinstance(part, OtherContent):
                if (at := next(free, last)) != last:
                    placed[at].clear()  # The client's own copy stands for the entry's.
                placed[at].append(part)
            elif isinstance(part, CacheMark):
                placed[at].append(part)
            elif isinstance(part, MediaPart):
                placed[last] += [] if has_images else [part]
            else:
                at = places[id(part)]
        return [part for at in sorted(placed) for part in placed[at]]

    def _other(self, entry: Entry) -> OtherContent:
        vendor = VendorData(entry.dialect or "", entry.data, entry.field)
        if self._is_sealed:
            return OtherContent(entry.name, entry.content, vendor=vendor)
        native = allowed_content(entry.dialect, entry.name, entry.content)
        return OtherContent(entry.name, native, vendor=VendorData(vendor.dialect))


def token_at(holder: Fields, *keys: str) -> str:
    """Our token in a field that belongs to the client and may have any shape, or else ""."""
    value: Any = holder.take(keys[0]) if keys else None
    for key in keys[1:] if value else ():
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, str) and value.startswith(PREFIX) else ""


def _restored(part: Part, entry: Entry, reasoning: str | None) -> Part:
    """The part with its vendor data, which is void if the client changed what it came with.

    `reasoning` is what the client has of the reply's, or `None` if the token was sealed.
    """
    if isinstance(part, TextPart) and entry.kind in ("commentary", "refusal"):
        part = RefusalPart(part.text) if entry.kind == "refusal" else TextPart(part.text, True)
    if entry.dialect is None:
        return part
    is_intact = checksum(part) == entry.checksum and _lane(part.type) == _lane(entry.kind)
    vendor = VendorData(entry.dialect, entry.data if is_intact else {}, entry.field)
    return attrs.evolve(
        part, vendor=vendor if reasoning is None else allowed_data(vendor, reasoning)
    )


def _lane(kind: str) -> str:
    """Most formats show commentary and refusals as text."""
    return "text" if kind in ("commentary", "refusal") else kind


def _cut(text: str, entries: list[Entry], takes_quotes: bool) -> list[str] | None:
    """The text of each entry, or `None` if the client's text is not theirs."""
    quotes = [entry.content for entry in entries if isinstance(entry.content, str)]
    # A Chat client may drop the reasoning, and Node's helper keeps only its last delta.
    if takes_quotes and len(quotes) == len(entries) and "".join(quotes).endswith(text):
        return quotes
    ends = [0, *accumulate(entry.size for entry in entries)]
    return [text[start:end] for start, end in pairwise(ends)] if ends[-1] == len(text) else None


# Leaving out a server tool's work


def _is_thinking(part: PostedPart) -> bool:
    is_hidden = isinstance(part, OtherContent) and part.kind.startswith("redacted")
    return is_hidden or isinstance(part, ReasoningPart)


def _is_tool_work(part: PostedPart) -> bool:
    return isinstance(part, OtherContent) and part.kind != "compaction" and not _is_thinking(part)


def _without_gaps(parts: list[PostedPart]) -> list[PostedPart]:
    """Drop the gaps, and whatever the vendor would refuse without them."""
    if not [part for part in parts if type(part) is OtherContent and part.native is None]:
        return parts
    kept: list[PostedPart] = []
    gap: str | None = None
    loses_thinking = False
    for part in parts:
        if isinstance(part, OtherContent) and part.native is None:
            gap = part.vendor.dialect if part.vendor else None
            # OpenAI refuses a reasoning item without the item that it led to.
            while gap == "openai-responses" and kept and _is_thinking(kept[-1]):
                kept.pop()
            continue
        # Claude refuses a run of thinking blocks that is not the run it wrote.
        if gap in ("anthropic", "bedrock") and kept and _is_thinking(kept[-1]):
            loses_thinking |= _is_thinking(part)
        if isinstance(part, TextPart | ToolCall) and part.vendor:
            # A citation points into a search's results, and a call's `caller` to code that ran.
            part = attrs.evolve(part, vendor=allowed_data(part.vendor, None))
        kept.append(part)
        gap = None
    return [part for part in kept if not (loses_thinking and _is_thinking(part))]
