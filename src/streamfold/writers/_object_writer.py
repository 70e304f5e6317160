"""The machine that writes an object stream's events, in one of three formats."""

from collections.abc import Callable
from typing import Any, Literal, final

from .._deltas import ReasoningDelta, TextDelta, ToolCallDelta
from .._errors import MisuseError, PendingCallsError
from .._events import (
    Invalid,
    Item,
    KeepAlive,
    ObjectEvent,
    Reset,
    ToolCallEnd,
    ToolCallStart,
    Valid,
)
from .._reading.partial import Partial
from ._faults import Fault
from ._objects._format import ObjectFormat, is_too_deep
from ._objects._growing_json import GrowingJSONFormat
from ._objects._patches import PatchesFormat
from ._objects._shared_state import SharedStateFormat
from ._values import CustomEvent, ToolOutput
from ._writer import Writer


@final
class ObjectWriter(Writer[ObjectEvent[Any] | ToolOutput | CustomEvent]):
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
        self._has_previews = False
        self._pending_calls: PendingCallsError | None = None
        """Why there is no object, unless another answer follows the calls' results."""
        self._format: ObjectFormat
        if format == "patches":
            self._format = PatchesFormat()
        elif format == "ag-ui":
            self._format = SharedStateFormat(id, thread_id)
        elif format == "vercel-object":
            self._format = GrowingJSONFormat()
            self.aborts_on_failure = True
            self.headers["content-type"] = "text/plain; charset=utf-8"
            self.headers["x-content-type-options"] = "nosniff"
        else:
            raise MisuseError(
                f"ObjectWriter writes 'patches', 'ag-ui' or 'vercel-object', not {format!r}"
            )

    def close(self) -> bytes:
        """End the body. Before the last event, that is a failure. After the ending, it is empty."""
        if self._pending_calls is not None:
            return self.fail(self._pending_calls)
        return super().close()

    def _write(self, event: object) -> bytes:
        if isinstance(
            event, (TextDelta, ReasoningDelta, ToolCallDelta, ToolCallStart, ToolCallEnd)
        ):
            return b""
        if isinstance(event, Partial):
            return self._write_preview(event)
        if isinstance(event, Reset):
            return b"" if event.kind == "reasoning" else self._void_previews()
        if isinstance(event, ToolOutput):
            return b""
        if isinstance(event, KeepAlive):
            return self._format.keep_alive()
        if isinstance(event, Item):
            return self._write_item(event)
        if isinstance(event, CustomEvent):
            return self._format.custom(event)
        if isinstance(event, Invalid):
            return self._write_invalid(event)
        if isinstance(event, Valid):
            return self._write_valid(event)
        raise MisuseError(f"ObjectWriter takes an object's events, not {type(event).__name__}")

    def _write_preview(self, partial: Partial) -> bytes:
        self._has_previews = True
        self._pending_calls = None
        return b"" if is_too_deep(partial) else self._format.preview(partial)

    def _void_previews(self) -> bytes:
        self._has_previews = False
        return self._format.reset()

    def _write_invalid(self, done: Invalid) -> bytes:
        if not isinstance(done.error, PendingCallsError):
            return self.fail(done.error)
        self._pending_calls = done.error
        return self._void_previews() if self._has_previews else b""

    def _write_item(self, item: Item) -> bytes:
        if not isinstance(self._format, PatchesFormat):
            return b""
        error = None if item.error is None else self._fault(item.error).message
        return self._format.item(item.path, error)

    def _write_valid(self, done: Valid[Any]) -> bytes:
        data = self._format.finish(done, self._dump)
        self.finished = True
        return data

    def _write_fault(self, fault: Fault) -> bytes:
        return self._format.fail(fault)

    def _write_stop(self) -> bytes:
        return self._format.stop()

    def _error_frame(self, fault: Fault) -> bytes:
        return self._format.error_frame(fault)
