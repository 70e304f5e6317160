"""Server-sent events, as the WHATWG HTML Standard (9.2.6) reads them.

Each byte is searched once. The limit counts the data held plus the line being read.
"""

from typing import Final, final

from .._errors import LimitError
from .._json.scan import NEWLINE, SPACE
from .._json.text import TextBuffer
from .._limits import DEFAULT_LIMITS, Limits
from .._machine import Framer, Machine, Outbox, Sink
from ._frames import ServerSentEvent
from ._octets import BOM, from_octets

_MAX_RETRY_DIGITS: Final = 640  # The least that `int` can be set to accept.
_new_event: Final = ServerSentEvent  # Compiled code would look the class up for each event.


class SSEFramer(Framer):
    """Reads lines and fields. Each event goes to `sink`, unless a subclass has a use for it."""

    def __init__(self, limits: Limits, sink: Sink, errors: str = "replace") -> None:
        self._sink = sink
        self._errors = errors
        self.retry: int | None = None
        self.last_event_id = ""
        self._max_bytes: int = limits.max_event_bytes
        self._line = TextBuffer()
        self._data = TextBuffer()
        self._data_lines = 0
        self._event = ""
        self._id = ""
        self._at_start = True
        self._after_return = False
        self._is_between_events = False
        self._usual_event = ""
        self._usual_opening = "data: "

    def on_event(self, event: str, data: str) -> None:
        """`event` is empty if the stream named none."""
        self._sink.put(_new_event(event or "message", data, self.last_event_id))

    def on_other_line(self, line: str) -> None:
        """A comment or an unknown field, both of which the standard ignores."""

    def feed(self, data: bytes) -> None:
        text = data.decode("latin-1")
        if self._after_return or "\r" in text:
            text = self._unify_line_ends(text)
        start = 0
        while start < len(text):
            if self._is_between_events:
                start = self._read_usual_events(text, start)
                if start == len(text):
                    return
                self._is_between_events = False
            end = text.find("\n", start)
            stop = len(text) if end < 0 else end
            held = self._line.size()
            if self._data.size() + held + stop - start > self._max_bytes:
                raise LimitError("max_event_bytes", self._max_bytes)
            if end < 0:
                self._line.append(text[start:])
            elif held > 0 or self._at_start:
                self._line.append(text[start:end])
                self._read_held_line()
            else:
                self._read_line(text, start, end)
            start = stop + 1

    def _read_usual_events(self, text: str, start: int) -> int:
        """Take whole events with one line of data. Most have the last one's name, too."""
        opening = self._usual_opening
        is_ascii = text.isascii()
        while start < len(text):
            begin = start + len(opening)
            end = text.find("\n", begin)
            if end < 0 or end + 1 == len(text) or end - start > self._max_bytes:
                break
            is_usual = text.startswith(opening) if start == 0 else text[start:begin] == opening
            if not is_usual and text[start : start + 7] == "event: " and self._rename(text, start):
                opening = self._usual_opening
                continue
            if not is_usual or ord(text[end + 1]) != NEWLINE:
                break
            data = text[begin:end]
            self.on_event(self._usual_event, data if is_ascii else from_octets(data, self._errors))
            start = end + 2
        return start

    def _rename(self, text: str, start: int) -> bool:
        """Take the name on this line for the usual one, if a line of data follows it."""
        end = text.find("\n", start)
        name = text[start + 7 : end]
        if not name or not name.isascii() or text[end : end + 7] != "\ndata: ":
            return False
        self._usual_event = name
        self._usual_opening = text[start : end + 7]
        return True

    def _unify_line_ends(self, text: str) -> str:
        rest = text.removeprefix("\n") if self._after_return else text
        self._after_return = text.endswith("\r")
        return rest.replace("\r\n", "\n").replace("\r", "\n")

    def _read_held_line(self) -> None:
        line = self._line.take()
        if self._at_start:
            self._at_start = False
            line = line.removeprefix(BOM)
        self._read_line(line, 0, len(line))

    def _read_line(self, text: str, start: int, end: int) -> None:
        if start == end:
            self._dispatch()
            self._is_between_events = True
            return
        colon = text.find(":", start, end)
        name = text[start : end if colon < 0 else colon]
        begin = end if colon < 0 else colon + 1
        if begin < end and ord(text[begin]) == SPACE:
            begin += 1
        value = text[begin:end]
        if name == "data":
            self._add_data(value)
        elif name == "event":
            self._event = from_octets(value)
        elif name == "id":
            if "\0" not in value:
                self._id = from_octets(value)
        elif name == "retry":
            if value.isdecimal() and len(value) <= _MAX_RETRY_DIGITS:
                self.retry = int(value)
        else:
            self.on_other_line(text[start:end])

    def _add_data(self, value: str) -> None:
        if self._data_lines > 0:
            self._data.append("\n")
        self._data.append(value)
        self._data_lines += 1

    def _dispatch(self) -> None:
        self.last_event_id = self._id
        event = self._event
        self._event = ""
        if self._data_lines > 0:
            self._data_lines = 0
            if event != self._usual_event and event.isascii():
                self._usual_event = event
                self._usual_opening = f"event: {event}\ndata: " if event else "data: "
            self.on_event(event, from_octets(self._data.take(), self._errors))


@final
class SSEParser(Machine[ServerSentEvent]):
    """Bytes to `ServerSentEvent`s. An event that lacks its blank line at EOF is discarded."""

    def __init__(self, *, limits: Limits = DEFAULT_LIMITS) -> None:
        outbox = Outbox()
        self._fields = SSEFramer(limits, outbox)
        super().__init__(outbox, self._fields)

    @property
    def retry(self) -> int | None:
        """The last valid reconnection time received, in milliseconds."""
        return self._fields.retry

    @property
    def last_event_id(self) -> str:
        """What to send as `Last-Event-ID` on reconnecting, given all input so far."""
        return self._fields.last_event_id
