"""An object as a data part of `useChat`, which can only be replaced whole."""

from typing import Any, Final, final

from ..._base.json.encode import encode_json
from ..._reading.partial import Partial
from .._writer import frame, sse
from ._format import ObjectView

# A larger preview than this is sent again only when it has grown by this share. All the previews
# then come to about 20 times the object, much as its text would cost as deltas.
_SMALL_BYTES: Final = 512
_GROWTH_SHARE: Final = 16


@final
class DataPart(ObjectView):
    def __init__(self, id: str) -> None:
        self._id = id
        self._last: Partial | None = None
        self._is_behind = False
        """The client lacks something of the last preview."""
        self._bytes = 0
        """About how large the last preview is. Encoding each one would cost their sum."""
        self._sent_bytes = 0

    def preview(self, partial: Partial) -> bytes:
        for operation in partial.patch(self._last):
            self._bytes = _size_after(operation, self._bytes)
            self._is_behind = True
        self._last = partial
        growth = abs(self._bytes - self._sent_bytes)
        is_due = self._bytes <= _SMALL_BYTES or growth * _GROWTH_SHARE >= self._sent_bytes
        return self.catch_up() if is_due else b""

    def catch_up(self) -> bytes:
        if self._last is None or not self._is_behind:
            return b""
        self._is_behind = False
        self._sent_bytes = self._bytes
        data = self._part(self._last.value)
        return b"" if _fails_the_chat(data) else data

    def reset(self) -> bytes:
        """Only `reset-step` removes a part, and it takes the step's reasoning and calls too."""
        self._last = None
        self._bytes = self._sent_bytes = 0
        return self._part({})

    def finish(self, value: object) -> bytes:
        """The part may also be left as a preview, so the message says which ones are valid."""
        self._last = None
        metadata = {"validParts": {self._id: True}}
        return self._part(value) + sse("message-metadata", messageMetadata=metadata)

    def _part(self, value: object) -> bytes:
        return frame({"type": "data-object", "id": self._id, "data": value})


def _size_after(operation: dict[str, Any], size: int) -> int:
    value = operation["value"]
    if operation["op"] == "append":
        return size + len(encode_json(value)) - len('""')
    if operation["path"] == "":
        return len(encode_json(value))
    _, _, key = operation["path"].rpartition("/")
    return size + len(key) + len(encode_json(value)) + len(",")


def _fails_the_chat(data: bytes) -> bool:
    """The AI SDK's parser throws at these keys, though the valid answer may well lack them."""
    return b'"__proto__":' in data or (b'"constructor":' in data and b'"prototype":' in data)
