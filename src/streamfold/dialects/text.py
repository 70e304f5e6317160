"""Plain UTF-8 text. It has no payloads and no request of its own, and EOF is its ending."""

from typing import Any

from .._errors import MisuseError
from ._dialect import Dialect
from ._fold import Fold


class TextFold(Fold):
    def receive(self, payload: dict[str, Any], event: str) -> bool:
        raise MisuseError("the text dialect has no payloads; pass text to receive_event")

    def is_complete(self, saw_done: bool) -> bool:
        return True


DIALECT = Dialect("text", TextFold)
