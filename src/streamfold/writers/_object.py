"""Object events to bytes, in three formats."""

from __future__ import annotations

import re
import uuid
from collections.abc import Callable
from typing import Any, Final, Literal, final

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
from .._plain import to_plain
from .._reply import FinishReason, Usage
from ..partial import Partial
from ..partial._snapshot import path_chars
from ._faults import Fault
from ._frames import SSE_COMMENT, encode_json, frame, raw_json
from ._object_text import GrowingJSON
from ._values import CustomEvent, Ending
from ._writer import Writer
from .formats._ag_ui import AgUiFormat
from .formats._format import Settings, custom_data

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
        self._format: _Patches | _SharedState | GrowingJSON
        if format == "patches":
            self._format = _Patches()
        elif format == "ag-ui":
            self._format = _SharedState(id, thread_id)
        elif format == "vercel-object":
            self._format = GrowingJSON()
            self.headers["content-type"] = "text/plain; charset=utf-8"
            self.headers["x-content-type-options"] = "nosniff"
        else:
            raise MisuseError(
                f"ObjectWriter writes 'patches', 'ag-ui' or 'vercel-object', not {format!r}"
            )

    @property
    def must_abort(self) -> bool:
        """The body failed in a format with no error of its own, so break the connection."""
        return self.error is not None and isinstance(self._format, GrowingJSON)

    def _write(self, event: object) -> bytes:
        if isinstance(
            event, (TextDelta, ReasoningDelta, ToolCallDelta, ToolCallStart, ToolCallEnd)
        ):
            return b""
        if isinstance(event, Partial):
            return b"" if path_chars(event) > _MAX_PATH_CHARS else self._format.preview(event)
        if isinstance(event, Reset):
            return b"" if event.kind == "reasoning" else self._format.reset()
        if isinstance(event, KeepAlive):
            return self._format.keep_alive()
        if isinstance(event, Item):
            return self._item(event) if isinstance(self._format, _Patches) else b""
        if isinstance(event, CustomEvent):
            return b"" if isinstance(self._format, GrowingJSON) else self._format.custom(event)
        if isinstance(event, Invalid):
            return self.fail(event.error)
        if isinstance(event, Valid):
            return self._valid(event)
        raise MisuseError(f"ObjectWriter takes an object's events, not {type(event).__name__}")

    def _item(self, item: Item) -> bytes:
        error = None if item.error is None else self._fault(item.error).message
        return frame({"path": item.path, "error": error}, "item")

    def _valid(self, done: Valid[Any]) -> bytes:
        if isinstance(self._format, GrowingJSON):
            # `useObject` validates for itself. A hand-made `Valid` has only its value.
            data = self._format.finish(done.json or encode_json(self._plain(done)).decode())
        else:
            data = self._format.finish(self._plain(done), done.usage)
        if data is None:
            return self.fail(ProtocolError(_STARTED_AGAIN))
        self._finish()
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

    def _write_keep_alive(self) -> bytes:
        return self._format.keep_alive()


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

    def keep_alive(self) -> bytes:
        return SSE_COMMENT


@final
class _SharedState:
    """One AG-UI run whose state is the object, in RFC 6902's own operations."""

    def __init__(self, id: str | None, thread_id: str | None) -> None:
        self._run = AgUiFormat(Settings(thread_id=thread_id))
        self._opening = self._run.begin(ReplyStart(id or self._run.id_prefix + uuid.uuid4().hex))
        self._last: Partial | None = None
        # The string that is open.
        self._pointer = ""
        self._pieces: list[str] = []
        self._size = 0
        self._unsent = 0

    def preview(self, partial: Partial) -> bytes:
        delta: list[dict[str, Any]] = []
        for operation in partial.patch(self._last):
            pointer: str = operation["path"]
            value = operation["value"]
            if operation["op"] == "append":
                self._pointer = pointer
                self._pieces.append(value)
                self._size += len(value)
                self._unsent += len(value)
            else:
                delta += self._grown_string()
                delta.append(operation)
        self._last = partial
        if delta:
            self._note_open_string(delta[-1], partial)
        elif self._size <= _SHORT_STRING_CHARS or self._unsent * _GROWTH_SHARE >= self._size:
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

    def keep_alive(self) -> bytes:
        return self._change(self._grown_string()) or SSE_COMMENT

    def _note_open_string(self, added: dict[str, Any], partial: Partial) -> None:
        value = added["value"]
        for step in (partial.path or ())[added["path"].count("/") :]:
            value = value[step]
        text = value if isinstance(value, str) else ""
        self._pieces = [text]
        self._size = len(text)

    def _grown_string(self) -> list[dict[str, Any]]:
        if self._unsent == 0:
            return []
        self._unsent = 0
        self._pieces = ["".join(self._pieces)]
        return [{"op": "replace", "path": self._pointer, "value": self._pieces[0]}]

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
