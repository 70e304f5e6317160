"""Server-sent events, as the WHATWG HTML Standard (9.2.6) reads them.

Each byte is searched once. The limit counts the data held plus the line being read.
"""

from typing import Final, final

from ..._base.json.scan import NEWLINE, SPACE
from ..._base.json.text import TextBuffer
from ..._base.limits import DEFAULT_LIMITS, Limits
from ..._base.machine import Framer, Machine, Outbox, Sink
from ..._errors import LimitError
from ._frames import ServerSentEvent
from ._octets import BOM, from_octets

_MAX_RETRY_DIGITS: Final = 640  # The least that `int` can be set to accept.
_new_event: Final = ServerSentEvent  # Compiled code would look the class up for each event.


class SSEFramer(Framer):
    """Reads lines and fields. Each event goes to `sink`, unless a subclass has a use for it."""

    def __init__(self, limits: Limits, sink: Sink, is_strict: bool = False) -> None:
        self._sink = sink
        self._is_strict = is_strict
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
            if self._data.size() + self._line.size() + stop - start > self._max_bytes:
                raise LimitError("max_event_bytes", self._max_bytes)
            self._line.append(text[start:stop])
            if end >= 0:
                self._read_held_line()
            start = stop + 1

    def _read_usual_events(self, text: str, start: int) -> int:
        """Take whole events with one line of data. Most have the last one's name, too."""
        is_ascii = text.isascii()
        while start < len(text):
            opening = self._usual_opening
            begin = start + len(opening)
            is_usual = text.startswith(opening) if start == 0 else text[start:begin] == opening
            if not is_usual and not self._adopt_opening(text, start):
                break
            begin = start + len(self._usual_opening)
            end = text.find("\n", begin)
            if end < 0 or end + 1 == len(text) or end - start > self._max_bytes:
                break
            if ord(text[end + 1]) != NEWLINE:
                break
            data = text[begin:end] if is_ascii else from_octets(text[begin:end], self._is_strict)
            self.on_event(self._usual_event, data)
            start = end + 2
        return start

    def _adopt_opening(self, text: str, start: int) -> bool:
        """Take this event's opening for the usual one, if it is `data: ` after any name."""
        name_start = start + len("event: ")
        is_named = text[start:name_start] == "event: "
        line_start = max(text.find("\n", start) + 1, start) if is_named else start
        data_start = line_start + len("data: ")
        if text[line_start:data_start] != "data: ":
            return False
        self._usual_event = from_octets(text[name_start : line_start - 1]) if is_named else ""
        self._usual_opening = text[start:data_start]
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
        self._read_line(line)

    def _read_line(self, line: str) -> None:
        if len(line) == 0:
            self._dispatch()
            self._is_between_events = True
            return
        colon = line.find(":")
        name = line if colon < 0 else line[:colon]
        begin = len(name) + 1
        if begin < len(line) and ord(line[begin]) == SPACE:
            begin += 1
        value = line[begin:]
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
            self.on_other_line(line)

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
            self.on_event(event, from_octets(self._data.take(), self._is_strict))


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
