"""Reads a body in whatever framing it turns out to have.

The dialect does not decide that, since an error may come as bare JSON in place of any stream.
Bytes that are not UTF-8 are a fault, since replacing them would change the answer.
"""

import codecs
import re
from functools import partial
from typing import Any, Final, final

from ..._base.json.scan import is_closed
from ..._base.machine import Framer, Sink
from ..._errors import ProtocolError, TruncatedError
from ..framing import EventStreamFramer, JSONFramer, SSEFramer, from_octets
from ._decoding import ENVELOPE_DEPTH
from ._diagnosis import hides_data
from ._payloads import PayloadReader

_PREAMBLE: Final = re.compile(rb"\A(?:\xef\xbb\xbf|[ \t\r\n])++")
_NO_STREAMS: Final = {
    b"<": "an HTML or XML page",
    b"\x1f\x8b": "still compressed with gzip",
    b"HTTP/": "preceded by its HTTP headers",
    b"\xff\xfe": "UTF-16, not UTF-8",
    b"\xfe\xff": "UTF-16, not UTF-8",
}
_LONGEST_OPENING: Final = 5
_QUOTED_CHARS: Final = 200
# A framer copies what it is fed, and a copy of this size stays in the processor's cache.
_SLICE_BYTES: Final = 64 * 1024


@final
class BodyReader(Framer):
    """Picks a reader by the first bytes."""

    def __init__(self, payloads: PayloadReader) -> None:
        self._payloads = payloads
        self._opening = b""
        self._reader: Framer | None = None

    def feed(self, data: bytes) -> None:
        if len(data) > _SLICE_BYTES:
            for start in range(0, len(data), _SLICE_BYTES):
                self.feed(data[start : start + _SLICE_BYTES])
        elif self._reader is not None:
            self._reader.feed(data)
        else:
            opening = _PREAMBLE.sub(b"", self._opening + data, 1)
            self._opening = opening
            # Only the openings that may still be refused, or be a byte-order mark, need more bytes.
            if len(opening) >= _LONGEST_OPENING or opening[:1] not in b"H\x1f\xef\xfe\xff":
                self._choose()

    def eof(self) -> None:
        reader = self._reader or self._choose()
        reader.eof()
        is_one_object = isinstance(reader, JSONFramer) and reader.is_one_value()
        self._payloads.end(saw_done=False, is_one_object=is_one_object)

    def _choose(self) -> Framer:
        opening = self._opening
        self._opening = b""
        for start, what in _NO_STREAMS.items():
            if opening.startswith(start):
                raise ProtocolError(f"the body is {what}, and not a model's stream")
        first = opening[:1]
        payloads = self._payloads
        if first == b"{" or first == b"[":
            self._reader = _json_reader(payloads, first == b"[")
        elif first and first < b"\t":
            # A binary frame starts with its length, whose top byte is small.
            self._reader = EventStreamFramer(payloads.limits, partial(_take_frame, payloads))
        else:
            self._reader = _SSEReader(payloads)
        self._reader.feed(opening)
        return self._reader


@final
class TextReader(Framer):
    """The body of the `text` dialect."""

    def __init__(self, payloads: PayloadReader) -> None:
        self._payloads = payloads
        self._choice = payloads.builder.choice()
        self._held = b""
        self._at_start = True

    def feed(self, data: bytes) -> None:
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
        self._payloads.end(saw_done=False)

    def _add(self, text: str) -> None:
        if self._at_start and len(text) > 0:
            self._at_start = False
            text = text.removeprefix("\ufeff")
        self._choice.add_text(text)


def _json_reader(payloads: PayloadReader, array: bool) -> JSONFramer:
    take = partial(payloads.take_text, "")
    return JSONFramer(payloads.limits, take, array, ENVELOPE_DEPTH, is_strict=True)


def _take_frame(payloads: PayloadReader, headers: dict[str, Any], payload: bytes) -> None:
    if headers.get(":message-type") in ("exception", "error"):
        code = headers.get(":exception-type") or headers.get(":error-code")
        report = str(headers.get(":error-message") or payload.decode(errors="replace"))
        raise payloads.as_error(report, str(code) if code else None)
    text = from_octets(payload.decode("latin-1"), is_strict=True)
    payloads.take_text(str(headers.get(":event-type", "")), text)


def _is_cut_line(line: str) -> bool:
    """Whether a last line stops before its value, as `dat` does, or inside an error's JSON."""
    if line.startswith("error:") and "{" in line:
        return not is_closed(line[line.index("{") :])
    return line != "" and any(name.startswith(line) for name in ("data:", "event:", "id:"))


@final
class _SSEReader(SSEFramer):
    """SSE as servers really send it, which is more than the standard allows."""

    def __init__(self, payloads: PayloadReader) -> None:
        super().__init__(payloads.limits, Sink(), is_strict=True)
        self._payloads = payloads
        self._bare = _json_reader(payloads, False)
        # `BodyReader` has taken any byte-order mark, so the first event is like the rest.
        self._at_start = False
        self._is_between_events = True

    def on_event(self, event: str, data: str) -> None:
        self._payloads.take_text(event, data)

    def on_other_line(self, line: str) -> None:
        text = line.lstrip(" \t")
        if self._bare.in_value() or text.startswith(("{", "[{")):
            self._dispatch()
            self._bare.feed(line.encode("latin-1") + b"\n")
        elif not text or text.startswith(("data:", "event:")):
            self._read_line(text)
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
        is_cut = _is_cut_line(line)
        if line and not is_cut:
            self._read_held_line()
        if self._holds_whole_data():
            self._dispatch()
        self._bare.eof()
        if is_cut or self._data_lines > 0 or self._event:
            raise TruncatedError("the stream stopped inside an event")

    def _holds_whole_data(self) -> bool:
        """Whether the data so far is closed JSON, or an error in plain words."""
        data = self._data.text()
        is_plain_error = self._event == "error" and not data.startswith("{")
        return data != "" and (is_plain_error or is_closed(data))

    def _add_data(self, value: str) -> None:
        # Some servers leave out the blank line between events.
        if self._data_lines == 1 and is_closed(self._data.text()):
            self._dispatch()
        super()._add_data(value)
