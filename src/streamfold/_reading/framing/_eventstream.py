"""AWS's binary event stream (`application/vnd.amazon.eventstream`)."""

import struct
from collections.abc import Callable
from typing import Any, Final, final
from zlib import crc32

from ..._base.limits import DEFAULT_LIMITS, Limits
from ..._base.machine import Framer, Machine, Outbox
from ..._errors import LimitError, ProtocolError, TruncatedError
from ._frames import EventStreamMessage

_PRELUDE_BYTES: Final = 12
_CHECKSUM_BYTES: Final = 4
_MAX_HEADER_BYTES: Final = 128 * 1024

# Header value types: `struct` formats for those of fixed size, and the codes of the rest.
_FIXED: Final = {2: ">b", 3: ">h", 4: ">i", 5: ">q", 8: ">q", 9: "16s"}
_TRUE: Final = 0
_FALSE: Final = 1
_BYTES: Final = 6
_STRING: Final = 7


@final
class EventStreamFramer(Framer):
    """Checks frames, and gives `take` the headers, which frames may share, and the payload."""

    def __init__(self, limits: Limits, take: Callable[[dict[str, Any], bytes], None]) -> None:
        self._take = take
        self._max_bytes: int = limits.max_event_bytes
        self._held = bytearray()
        self._wanted = 0
        # Frames in a row mostly repeat their headers.
        self._header_bytes = b""
        self._headers: dict[str, Any] = {}

    def feed(self, data: bytes) -> None:
        if self._wanted > 0:
            self._held += data
            if len(self._held) < self._wanted:
                return
            data = bytes(self._held)
            self._held.clear()
            self._wanted = 0
        start = 0
        while start < len(data):
            has_prelude = start + _PRELUDE_BYTES <= len(data)
            size = self._frame_size(data, start) if has_prelude else _PRELUDE_BYTES
            if start + size > len(data):
                self._held += data[start:]
                self._wanted = size
                return
            self._read_frame(data, start, start + size)
            start += size

    def eof(self) -> None:
        if self._wanted > 0:
            raise TruncatedError("the input ended inside an event-stream frame")

    def _frame_size(self, data: bytes, start: int) -> int:
        if crc32(data[start : start + 8]) != _uint32(data, start + 8):
            raise ProtocolError("an event-stream frame has a wrong prelude checksum")
        size = _uint32(data, start)
        header_size = _uint32(data, start + 4)
        if size > self._max_bytes:
            raise LimitError("max_event_bytes", self._max_bytes)
        if header_size > min(size - _PRELUDE_BYTES - _CHECKSUM_BYTES, _MAX_HEADER_BYTES):
            raise ProtocolError("an event-stream frame states impossible lengths")
        return size

    def _read_frame(self, data: bytes, start: int, end: int) -> None:
        checksum_start = end - _CHECKSUM_BYTES
        if crc32(data[start:checksum_start]) != _uint32(data, checksum_start):
            raise ProtocolError("an event-stream frame has a wrong message checksum")
        payload_start = start + _PRELUDE_BYTES + _uint32(data, start + 4)
        header_bytes = data[start + _PRELUDE_BYTES : payload_start]
        if header_bytes != self._header_bytes:
            try:
                self._headers = _read_headers(header_bytes)
            except (LookupError, UnicodeDecodeError, struct.error):
                raise ProtocolError("an event-stream frame has malformed headers") from None
            self._header_bytes = header_bytes
        self._take(self._headers, data[payload_start:checksum_start])


def _uint32(data: bytes, offset: int) -> int:
    return data[offset] << 24 | data[offset + 1] << 16 | data[offset + 2] << 8 | data[offset + 3]


def _read_headers(data: bytes) -> dict[str, Any]:
    """Each header is the length of its name, the name, a byte for its type, and its value."""
    headers: dict[str, Any] = {}
    offset = 0
    while offset < len(data):
        name_end = offset + 1 + data[offset]
        name = data[offset + 1 : name_end].decode()
        kind = data[name_end]
        offset = name_end + 1
        if kind == _TRUE or kind == _FALSE:
            headers[name] = kind == _TRUE
            continue
        if kind == _BYTES or kind == _STRING:
            length = data[offset] << 8 | data[offset + 1]
            layout = f"2x{length}s"  # Skip the two bytes of the length.
        else:
            layout = _FIXED[kind]
        value = struct.unpack_from(layout, data, offset)[0]
        headers[name] = value.decode() if kind == _STRING else value
        offset += struct.calcsize(layout)
    return headers


@final
class EventStreamParser(Machine[EventStreamMessage]):
    """Bytes to `EventStreamMessage`s, with both checksums verified."""

    def __init__(self, *, limits: Limits = DEFAULT_LIMITS) -> None:
        outbox = Outbox()

        def take(headers: dict[str, Any], payload: bytes) -> None:
            outbox.put(EventStreamMessage(headers.copy(), payload))

        super().__init__(outbox, EventStreamFramer(limits, take))
