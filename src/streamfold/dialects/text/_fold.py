"""Plain text has no payloads, and EOF is its ending."""

from __future__ import annotations

from typing import Any, final

from ..._errors import MisuseError
from .._fold import Fold


@final
class TextFold(Fold):
    def receive(self, payload: dict[str, Any], event: str) -> bool:
        raise MisuseError("the text dialect has no payloads; pass text to receive_event")

    def is_complete(self, saw_done: bool) -> bool:
        return True
