"""Object events to bytes, in three formats."""

import json
import re
import uuid
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any, Final, Literal, final

import msgspec

from .._base.json.encode import encode_json
from .._base.json.paths import Path, parse_pointer
from .._base.json.text import TextBuffer
from .._base.plain import to_plain
from .._deltas import ReasoningDelta, TextDelta, ToolCallDelta
from .._errors import MisuseError, ProtocolError
from .._events import (
    Invalid,
    Item,
    KeepAlive,
    ObjectEvent,
    ReplyStart,
    Reset,
    ToolCallEnd,
    ToolCallStart,
    Valid,
)
from .._reading.partial import Partial, compared_changes
from .._reply import FinishReason, Usage
from ._faults import Fault
from ._formats._ag_ui import AgUiFormat
from ._formats._format import Ending, Settings, custom_data
from ._values import CustomEvent
from ._writer import SSE_COMMENT, Writer, frame, raw_json

_STARTED_AGAIN: Final = (
    "the answer started again, and 'vercel-object' can't take back the JSON that it has sent: "
    "use 'patches' or 'ag-ui', or send it no previews"
)
# Each operation spells its whole path. So previews pause below a longer one than this, or a long
# key over a long array would cost the product of their sizes.
_MAX_PATH_CHARS: Final = 1024
# AG-UI has no way to extend a string. A longer one than this is sent again only when it has grown
# by this share, which keeps the output linear.
_SHORT_STRING_CHARS: Final = 1024
_GROWTH_SHARE: Final = 32
_MAX_CITATION_LENGTH: Final = 3
# No parser can repair this: it is not JSON, inside a string or outside one.
_NOT_JSON: Final = b"\n!"
# AG-UI's client drops a whole patch for one such path.
_find_prototype: Final = re.compile(r"/(?:__proto__|constructor/prototype)(?:/|$)").search


@final
class ObjectWriter(Writer[ObjectEvent[Any] | CustomEvent]):
    """Writes an object stream as `"patches"`, `"ag-ui"` state or `useObject`'s `"vercel-object"`.

    `id` and `thread_id` name an AG-UI run. `dump` turns the valid value into what the client gets,
    in place of the schema's fields. `describe_error` gives the words that it gets for an error.
    """

    def __init__(
        self,
        format: Literal["patches", "ag-ui", "vercel-object"],
        *,
        id: str | None = None,
        thread_id: str | None = None,
        dump: Callable[[Any], Any] | None = None,
        describe_error: Callable[[BaseException], str] | None = None,
    ) -> None:
        super().__init__(describe_error)
        self._dump = dump
        self._format: _Patches | _SharedState | _GrowingJSON
        if format == "patches":
            self._format = _Patches()
        elif format == "ag-ui":
            self._format = _SharedState(id, thread_id)
        elif format == "vercel-object":
            self._format = _GrowingJSON()
            self.aborts_on_failure = True
            self.headers["content-type"] = "text/plain; charset=utf-8"
            self.headers["x-content-type-options"] = "nosniff"
        else:
            raise MisuseError(
                f"ObjectWriter writes 'patches', 'ag-ui' or 'vercel-object', not {format!r}"
            )

    def _write(self, event: object) -> bytes:
        if isinstance(
            event, (TextDelta, ReasoningDelta, ToolCallDelta, ToolCallStart, ToolCallEnd)
        ):
            return b""
        if isinstance(event, Partial):
            path: Path = event.path or ()
            chars = sum(len(step) if isinstance(step, str) else 1 for step in path)
            return b"" if chars > _MAX_PATH_CHARS else self._format.preview(event)
        if isinstance(event, Reset):
            return b"" if event.kind == "reasoning" else self._format.reset()
        if isinstance(event, KeepAlive):
            return self._format.keep_alive()
        if isinstance(event, Item):
            if not isinstance(self._format, _Patches):
                return b""
            error = None if event.error is None else self._fault(event.error).message
            return frame({"path": event.path, "error": error}, "item")
        if isinstance(event, CustomEvent):
            return b"" if isinstance(self._format, _GrowingJSON) else self._format.custom(event)
        if isinstance(event, Invalid):
            return self.fail(event.error)
        if isinstance(event, Valid):
            return self._valid(event)
        raise MisuseError(f"ObjectWriter takes an object's events, not {type(event).__name__}")

    def _valid(self, done: Valid[Any]) -> bytes:
        if isinstance(self._format, _GrowingJSON):
            # `useObject` validates for itself. A hand-made `Valid` has only its value.
            data = self._format.finish(done.json or encode_json(self._plain(done)).decode())
        else:
            data = self._format.finish(self._plain(done), done.usage)
        if data is None:
            return self.fail(ProtocolError(_STARTED_AGAIN))
        self.finished = True
        return data

    def _plain(self, done: Valid[Any]) -> object:
        if self._dump is not None:
            return to_plain(self._dump(done.value))
        try:
            return to_plain(done.value, done.schema or Any)
        except (TypeError, ValueError):
            if done.json is None:
                raise
            # It holds a class that only the schema knows. The JSON that it was made from stands in.
            return raw_json(done.json)

    def _write_fault(self, fault: Fault) -> bytes:
        return self._format.fault(fault)

    def _write_stop(self) -> bytes:
        return self._format.stop()

    def _error_frame(self, fault: Fault) -> bytes:
        return self._format.error_frame(fault)


@final
class _Patches:
    def __init__(self) -> None:
        self._last: Partial | None = None

    def preview(self, partial: Partial) -> bytes:
        operations = partial.patch(self._last)
        self._last = partial
        return frame({"operations": operations}, "patch") if operations else b""

    def custom(self, event: CustomEvent) -> bytes:
        if event.name in ("patch", "item", "reset", "done"):
            raise MisuseError(f"{event.name!r} is an event of 'patches' itself: pick another name")
        return frame(custom_data(event), event.name)

    def reset(self) -> bytes:
        self._last = None
        return frame({}, "reset")

    def finish(self, value: object, usage: Usage | None) -> bytes:
        return frame({"valid": True, "value": value}, "done")

    def fault(self, fault: Fault) -> bytes:
        return frame({"valid": False, "error": fault.message}, "done")

    def error_frame(self, fault: Fault) -> bytes:
        return self.fault(fault)

    def stop(self) -> bytes:
        return frame({"valid": False, "stopped": True, "error": "the answer was stopped"}, "done")

    def keep_alive(self) -> bytes:
        return SSE_COMMENT


@final
class _SharedState:
    """One AG-UI run whose state is the object, in RFC 6902's own operations."""

    def __init__(self, id: str | None, thread_id: str | None) -> None:
        self._run = AgUiFormat(Settings(thread_id=thread_id))
        self._opening = self._run.begin(ReplyStart(id or self._run.id_prefix + uuid.uuid4().hex))
        self._last: Partial | None = None
        self._string = TextBuffer()
        """The string that is open at `_pointer`. The client lacks its last `_unsent` characters."""
        self._pointer = ""
        self._unsent = 0

    def preview(self, partial: Partial) -> bytes:
        delta: list[dict[str, Any]] = []
        for operation in partial.patch(self._last):
            if operation["op"] == "append":
                self._pointer = operation["path"]
                self._string.append(operation["value"])
                self._unsent += len(operation["value"])
            else:
                delta += [*self._grown_string(), operation]
        self._last = partial
        size = self._string.size()
        if delta:
            innermost = delta[-1]["value"]
            for step in (partial.path or ())[delta[-1]["path"].count("/") :]:
                innermost = innermost[step]
            self._string = TextBuffer()
            self._string.append(innermost if isinstance(innermost, str) else "")
        elif size <= _SHORT_STRING_CHARS or self._unsent * _GROWTH_SHARE >= size:
            delta = self._grown_string()
        return self._change(delta)

    def custom(self, event: CustomEvent) -> bytes:
        return self._in_run(self._run.custom(event))

    def reset(self) -> bytes:
        self._last = None
        self._unsent = 0
        return self._snapshot({})

    def finish(self, value: object, usage: Usage | None) -> bytes:
        ending = Ending("", FinishReason.STOP, usage=usage)
        return self._snapshot(value) + self._run.end([ending])

    def fault(self, fault: Fault) -> bytes:
        return self._in_run(self._change(self._grown_string()) + self._run.fail(fault))

    def error_frame(self, fault: Fault) -> bytes:
        return self._run.error_frame(fault)

    def stop(self) -> bytes:
        ending = Ending("", FinishReason.UNFINISHED, stopped=True)
        return self._in_run(self._change(self._grown_string()) + self._run.end([ending]))

    def keep_alive(self) -> bytes:
        return self._change(self._grown_string()) or SSE_COMMENT

    def _grown_string(self) -> list[dict[str, Any]]:
        if self._unsent == 0:
            return []
        self._unsent = 0
        return [{"op": "replace", "path": self._pointer, "value": self._string.text()}]

    def _change(self, delta: list[dict[str, Any]]) -> bytes:
        if delta and delta[-1]["path"] == "":
            return self._snapshot(delta[-1]["value"])
        delta = [operation for operation in delta if not _find_prototype(operation["path"])]
        return self._in_run(frame({"type": "STATE_DELTA", "delta": delta})) if delta else b""

    def _snapshot(self, value: object) -> bytes:
        return self._in_run(frame({"type": "STATE_SNAPSHOT", "snapshot": value}))

    def _in_run(self, data: bytes) -> bytes:
        opening, self._opening = self._opening, b""
        return opening + data


@final
class _GrowingJSON:
    """One JSON text that grows with a preview, for a client that reads nothing but that text.

    Text can't be taken back, so what is innermost stays open until more arrives, and the root until
    the answer is valid. A member can still be corrected, since the last of two equal keys wins.
    The cost follows the size of each patch, and at the end that of the answer.
    """

    def __init__(self) -> None:
        self._written: Partial | None = None
        self._is_following = True
        self._closers = b""
        """The brackets and quote that the text lacks, outermost first."""
        self._path: Path = ()
        """The way from the root to the value that was last left open."""
        self._is_empty = False
        """The innermost open array or object has no member yet."""

    def preview(self, partial: Partial) -> bytes:
        notes = partial._container.notes
        if notes.may_lack_null:  # Only the whole answer says whether that null is real.
            self._is_following = False
        if not self._is_following or (self._written is None and not self._may_begin(partial)):
            return b""
        operations = partial.patch(self._written)
        if self._written is not None and operations and operations[0]["path"] == "":
            return self.reset()
        if len(notes.literals) > 0:
            for operation in operations:
                operation["value"] = notes.with_literals(operation["value"])
        self._written = partial
        return self._write(operations, partial.path or ())

    def reset(self) -> bytes:
        """The previews so far were not the answer. If any is out, only the end can mend that."""
        self._is_following = self._written is None
        return b""

    def finish(self, answer: str) -> bytes | None:
        """The rest of the text, or `None` if nothing can make it read as this JSON."""
        if self._written is None:
            return answer.encode()
        notes = self._written._container.notes
        written = encode_json(notes.with_literals(self._written.value)).decode()
        still_open = self._path[: len(self._closers) - 1]
        operations = compared_changes(_load(written), still_open, _load(answer), None)
        return None if operations is None else self._write(operations, ()) + self._close_to(0)

    def fault(self, fault: Fault) -> bytes:
        return self.stop()

    def error_frame(self, fault: Fault) -> bytes:
        """`useObject` reads up to the last bracket that fits, and one of these two does."""
        return _NOT_JSON + b"]}"

    def stop(self) -> bytes:
        """`useObject` would repair text that just stops, and take it for the answer."""
        return _NOT_JSON + self._close_to(0)

    def keep_alive(self) -> bytes:
        """Bytes that change nothing. Inside a string that may still grow there are none."""
        if not self._closers.endswith(b'"'):
            return b" "
        ending_repeats_its_key = not self._is_following and self._closers.startswith(b"}")
        return self._close_to(len(self._closers) - 1) if ending_repeats_its_key else b""

    def _may_begin(self, partial: Partial) -> bool:
        """Prose such as `[1]` or `{sic}` can preview before the answer does, so that much waits."""
        value = partial.value
        if isinstance(value, list):
            is_citation = all(isinstance(element, int) for element in value)
            return not is_citation or len(value) > _MAX_CITATION_LENGTH
        # A scalar at the root would be whole JSON before it is known to be valid.
        self._is_following = isinstance(value, dict)
        return self._is_following and len(value) > 0

    def _write(self, operations: list[dict[str, Any]], path: Path) -> bytes:
        """Write the operations, and leave `path` open."""
        out: list[bytes] = []
        for operation in operations:
            value = operation["value"]
            if operation["op"] == "append":
                out.append(encode_json(value)[1:-1])
                continue
            steps = parse_pointer(operation["path"])
            if steps:
                out.append(self._close_to(len(steps)))
                out.append(b"" if self._is_empty else b",")
                out.append(encode_json(steps[-1]) + b":" if self._closers.endswith(b"}") else b"")
            self._is_empty = False
            if operation is operations[-1] and len(path) >= len(steps):
                text = encode_json(_open_last(value, path[len(steps) :]))
                cut = len(text) - 1 - len(path) + len(steps)
                out.append(text[:cut])
                self._path, self._closers = path, self._closers + text[cut:][::-1]
                self._is_empty = text[cut - 1 : cut + 1] in (b"[]", b"{}")
            else:
                out.append(encode_json(value))
        return b"".join(out)

    def _close_to(self, depth: int) -> bytes:
        self._closers, closed = self._closers[:depth], self._closers[depth:]
        self._is_empty = self._is_empty and not closed
        return closed[::-1]


def _open_last(value: Any, path: Path) -> object:
    """Put each open member last. A key that was repeated still has its first place in the dict."""
    if not path:
        return value
    inner = _open_last(value[path[0]], path[1:])
    if isinstance(value, list):
        return [*value[:-1], inner]
    return {key: member for key, member in value.items() if key != path[0]} | {path[0]: inner}


def _load(text: str) -> Any:
    """Decode so that equal numbers encode alike, and none loses a digit."""
    return json.loads(text, parse_float=_exact, parse_int=_exact)


def _exact(literal: str) -> object:
    # No float has the digits of 1e999, and no Decimal its exponent if that is long enough.
    with suppress(ValueError, InvalidOperation):
        number = msgspec.json.decode(literal)
        if repr(number) == literal or Decimal(repr(number)) == Decimal(literal):
            return number
    return msgspec.Raw(literal)
