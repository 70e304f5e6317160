"""An object as AG-UI's shared state, which changes by RFC 6902's own operations."""

import re
import uuid
from collections.abc import Callable
from typing import Any, Final, final

from ..._base.json.text import TextBuffer
from ..._events import ReplyStart, Valid
from ..._reading.partial import Partial
from ..._reply import FinishReason
from .._faults import Fault
from .._formats._ag_ui import AgUiFormat
from .._formats._built_in import WriterArguments
from .._formats._format import Ending
from .._values import CustomEvent
from .._writer import SSE_COMMENT, frame
from ._format import ObjectFormat, ObjectView, value_to_send

# AG-UI has no way to extend a string. A longer one than this is sent again only when it has grown
# by this share, which keeps the output linear.
_SHORT_STRING_CHARS: Final = 1024
_GROWTH_SHARE: Final = 32
# AG-UI's client drops a whole patch for one such path.
_find_prototype: Final = re.compile(r"/(?:__proto__|constructor/prototype)(?:/|$)").search


@final
class SharedState(ObjectView):
    """Gives the events that keep the client's state equal to the previews."""

    def __init__(self) -> None:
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
        if delta:
            self._string = TextBuffer()
            self._string.append(_open_string(delta[-1], partial))
        elif self._is_string_due():
            delta = self._grown_string()
        return self._change(delta)

    def catch_up(self) -> bytes:
        return self._change(self._grown_string())

    def reset(self) -> bytes:
        return self.finish({})

    def finish(self, value: object) -> bytes:
        self._last = None
        self._unsent = 0
        return _snapshot(value)

    def _is_string_due(self) -> bool:
        size = self._string.size()
        return size <= _SHORT_STRING_CHARS or self._unsent * _GROWTH_SHARE >= size

    def _grown_string(self) -> list[dict[str, Any]]:
        if self._unsent == 0:
            return []
        self._unsent = 0
        return [{"op": "replace", "path": self._pointer, "value": self._string.text()}]

    def _change(self, delta: list[dict[str, Any]]) -> bytes:
        if delta and delta[-1]["path"] == "":
            return _snapshot(delta[-1]["value"])
        allowed = [operation for operation in delta if not _find_prototype(operation["path"])]
        return frame({"type": "STATE_DELTA", "delta": allowed}) if allowed else b""


@final
class SharedStateFormat(ObjectFormat):
    """One AG-UI run that has nothing but its state."""

    def __init__(self, id: str | None, thread_id: str | None) -> None:
        self._run = AgUiFormat(WriterArguments(thread_id=thread_id))
        self._opening = self._run.begin(ReplyStart(id or self._run.id_prefix + uuid.uuid4().hex))
        self._state = SharedState()

    def preview(self, partial: Partial) -> bytes:
        return self._in_run(self._state.preview(partial))

    def reset(self) -> bytes:
        return self._in_run(self._state.reset())

    def custom(self, event: CustomEvent) -> bytes:
        return self._in_run(self._run.custom(event))

    def finish(self, done: Valid[Any], dump: Callable[[Any], Any] | None) -> bytes:
        snapshot = self._state.finish(value_to_send(done, dump))
        ending = Ending("", FinishReason.STOP, usage=done.usage)
        return self._in_run(snapshot + self._run.end([ending]))

    def stop(self) -> bytes:
        ending = Ending("", FinishReason.UNFINISHED, stopped=True)
        return self._in_run(self._state.catch_up() + self._run.end([ending]))

    def fail(self, fault: Fault) -> bytes:
        return self._in_run(self._state.catch_up() + self._run.fail(fault))

    def error_frame(self, fault: Fault) -> bytes:
        return self._run.error_frame(fault)

    def keep_alive(self) -> bytes:
        return self._state.catch_up() or SSE_COMMENT

    def _in_run(self, data: bytes) -> bytes:
        """`RUN_STARTED` goes before the first event."""
        if not data:
            return b""
        data = self._opening + data
        self._opening = b""
        return data


def _snapshot(value: object) -> bytes:
    return frame({"type": "STATE_SNAPSHOT", "snapshot": value})


def _open_string(last_operation: dict[str, Any], partial: Partial) -> str:
    """The string that the preview ends in, if any. The last operation added it, or its holder."""
    depth = last_operation["path"].count("/")
    innermost = last_operation["value"]
    for step in (partial.path or ())[depth:]:
        innermost = innermost[step]
    return innermost if isinstance(innermost, str) else ""
