"""Reads a body in whatever framing it turns out to have.

The dialect does not decide that, since an error may come as bare JSON in place of any stream.
"""

import codecs
import re
from typing import Any, Final, final

from .._errors import ProtocolError, TruncatedError
from .._json.scan import is_closed
from .._limits import Limits
from .._machine import Framer, Sink
from ..framing._eventstream import EventStreamFramer
from ..framing._json import JSONFramer
from ..framing._octets import from_octets
from ..framing._sse import SSEFramer
from ._decoding import ENVELOPE_DEPTH
from ._diagnosis import LONGEST_OPENING, check_opening, hides_data
from ._payloads import PayloadReader

_PREAMBLE: Final = re.compile(rb"\A(?:\xef\xbb\xbf|[ \t\r\n])++")
_QUOTED_CHARS: Final = 200
# A framer copies what it is fed, and a copy of this size stays in the processor's cache.
_SLICE_BYTES: Final = 64 * 1024


@final
class BodyReader(Framer):
    """Picks a reader by the first bytes."""

    def __init__(self, payloads: PayloadReader, limits: Limits) -> None:
        self._payloads = payloads
        self._limits = limits
        self._opening = b""
        self._reader: Framer | None = None

    def feed(self, data: bytes) -> None:
        if len(data) > _SLICE_BYTES:
            for start in range(0, len(data), _SLICE_BYTES):
                self.feed(data[start : start + _SLICE_BYTES])
            return
        if self._reader is not None:
            _feed(self._reader, data)
            return
        opening = _PREAMBLE.sub(b"", self._opening + data, 1)
        self._opening = opening
        # Only the openings that may still be refused, or be a byte-order mark, need more bytes.
        if len(opening) >= LONGEST_OPENING or (opening and opening[0] not in b"H\x1f\xef\xfe\xff"):
            self._choose()

    def eof(self) -> None:
        if self._reader is None:
            self._choose()
        assert self._reader is not None
        _feed(self._reader, None)
        is_one_object = isinstance(self._reader, _JSONReader) and self._reader.is_one_object()
        self._payloads.end(False, is_one_object)

    def _choose(self) -> None:
        opening = self._opening
        self._opening = b""
        check_opening(opening)
        first = opening[:1]
        if first == b"{" or first == b"[":
            self._reader = _JSONReader(self._payloads, self._limits, first == b"[")
        elif first and first < b"\t":
            # A binary frame starts with its length, whose top byte is small.
            self._reader = _EventStreamReader(self._payloads, self._limits)
        else:
            self._reader = _SSEReader(self._payloads, self._limits)
        _feed(self._reader, opening)


def _feed(reader: Framer, data: bytes | None) -> None:
    """`None` is EOF."""
    try:
        if data is None:
            reader.eof()
        else:
            reader.feed(data)
    except UnicodeDecodeError as error:
        # Replacing the bad bytes would change the answer.
        around = error.object[max(error.start - 80, 0) : error.end + 80]
        raise ProtocolError(f"a payload is not valid UTF-8: {around!r}") from None


@final
class TextReader(Framer):
    """Plain UTF-8. Replacing bad bytes would change the answer, so they are a fault."""

    def __init__(self, payloads: PayloadReader) -> None:
        self._payloads = payloads
        self._choice = payloads.builder.choice()
        self._held = b""
        self._at_start = True

    def feed(self, data: bytes) -> None:
        if len(self._held) > 0:
            data = self._held + data
        try:
            text, used = codecs.utf_8_decode(data, "strict", False)
        except UnicodeDecodeError as error:
            self._add(data[: error.start].decode())
            raise ProtocolError("the text is not valid UTF-8") from None
        self._held = data[used:]
        self._add(text)

    def eof(self) -> None:
        if len(self._held) > 0:
            raise TruncatedError("the text ended inside a character")
        self._payloads.end(False)

    def _add(self, text: str) -> None:
        if self._at_start and len(text) > 0:
            self._at_start = False
            text = text.removeprefix("\ufeff")
        self._choice.add_text(text)


@final
class _JSONReader(JSONFramer):
    def __init__(self, payloads: PayloadReader, limits: Limits, array: bool) -> None:
        super().__init__(limits, Sink(), array, ENVELOPE_DEPTH, "strict")
        self._payloads = payloads
        self._values = 0

    def is_one_object(self) -> bool:
        return self._values == 1 and not self._array

    def on_value(self, text: str) -> None:
        self._values += 1
        self._payloads.take_text("", text)


@final
class _EventStreamReader(EventStreamFramer):
    def __init__(self, payloads: PayloadReader, limits: Limits) -> None:
        super().__init__(limits, Sink())
        self._payloads = payloads

    def on_message(self, headers: dict[str, Any], payload: bytes) -> None:
        kind = headers.get(":message-type")
        if kind == "exception" or kind == "error":
            code = headers.get(":exception-type") or headers.get(":error-code")
            report = str(headers.get(":error-message") or payload.decode(errors="replace"))
            raise self._payloads.as_error(report, str(code) if code else None)
        self._payloads.take_text(str(headers.get(":event-type", "")), payload.decode())


@final
class _SSEReader(SSEFramer):
    """SSE as servers really send it, which is more than the standard allows."""

    def __init__(self, payloads: PayloadReader, limits: Limits) -> None:
        super().__init__(limits, Sink(), "strict")
        self._payloads = payloads
        self._bare = _JSONReader(payloads, limits, False)

    def on_event(self, event: str, data: str) -> None:
        self._payloads.take_text(event, data)

    def on_other_line(self, line: str) -> None:
        text = line.lstrip(" \t")
        if self._bare.in_value() or text.startswith(("{", "[{")):
            self._dispatch()
            self._bare.feed(line.encode("latin-1") + b"\n")
        elif not text or text.startswith(("data:", "event:")):
            self._read_line(text, 0, len(text))
        elif text.startswith("error:"):
            self._dispatch()
            raise self._payloads.as_error(from_octets(text.removeprefix("error:").strip()))
        elif hides_data(text):
            raise ProtocolError(f"a line of data is damaged: {from_octets(text)!r:.200}")
        elif text.startswith(":"):
            self._payloads.keep_alive()
        elif not self._payloads.stray:
            self._payloads.stray = from_octets(text[:_QUOTED_CHARS])

    def eof(self) -> None:
        # The last event counts without its blank line, if it is whole.
        line = self._line.text().lstrip(" \t")
        is_cut = line != "" and any(name.startswith(line) for name in ("data:", "event:", "id:"))
        if line.startswith("error:") and "{" in line:
            is_cut = not is_closed(line[line.index("{") :])
        if line and not is_cut:
            self._read_held_line()
        is_report = self._event == "error" and not self._data.text().startswith("{")
        if self._data.size() > 0 and (is_report or self._is_whole()):
            self._dispatch()
        self._bare.eof()
        if is_cut or self._data_lines > 0 or self._event:
            raise TruncatedError("the stream stopped inside an event")

    def _add_data(self, value: str) -> None:
        # Some servers leave out the blank line between events.
        if self._data_lines == 1 and self._is_whole():
            self._dispatch()
        super()._add_data(value)

    def _is_whole(self) -> bool:
        return is_closed(self._data.text())
