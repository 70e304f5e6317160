"""The "patches" format: named server-sent events, for a page's own JavaScript."""

from collections.abc import Callable
from typing import Any, final

from ..._base.json.paths import Path
from ..._errors import MisuseError
from ..._events import Valid
from ..._reading.partial import Partial
from .._faults import Fault
from .._formats._built_in import custom_data
from .._values import CustomEvent
from .._writer import SSE_COMMENT, frame
from ._format import ObjectFormat, value_to_send


@final
class PatchesFormat(ObjectFormat):
    def __init__(self) -> None:
        self._last: Partial | None = None

    def preview(self, partial: Partial) -> bytes:
        operations = partial.patch(self._last)
        self._last = partial
        return frame({"operations": operations}, "patch") if operations else b""

    def item(self, path: Path, error: str | None) -> bytes:
        return frame({"path": path, "error": error}, "item")

    def reset(self) -> bytes:
        self._last = None
        return frame({}, "reset")

    def custom(self, event: CustomEvent) -> bytes:
        if event.name in ("patch", "item", "reset", "done"):
            raise MisuseError(f"{event.name!r} is an event of 'patches' itself: pick another name")
        return frame(custom_data(event), event.name)

    def finish(self, done: Valid[Any], dump: Callable[[Any], Any] | None) -> bytes:
        return frame({"valid": True, "value": value_to_send(done, dump)}, "done")

    def stop(self) -> bytes:
        return frame({"valid": False, "stopped": True, "error": "the answer was stopped"}, "done")

    def fail(self, fault: Fault) -> bytes:
        return frame({"valid": False, "error": fault.message}, "done")

    def error_frame(self, fault: Fault) -> bytes:
        return self.fail(fault)

    def keep_alive(self) -> bytes:
        return SSE_COMMENT
