"""Splits a run of JSON values into one text each. It frames and does not validate."""

import enum
from typing import final

from .._errors import LimitError, ProtocolError, TruncatedError
from .._json.scan import (
    CLOSE_ARRAY,
    CLOSE_OBJECT,
    COMMA,
    OPEN_ARRAY,
    BracketScanner,
    is_opener,
    is_space,
)
from .._json.text import TextBuffer
from .._limits import DEFAULT_LIMITS, Limits
from .._machine import Framer, Machine, Outbox, Sink
from ._frames import JSONText
from ._octets import BOM, from_octets


class _At(enum.Enum):
    START = enum.auto()
    BEFORE_ARRAY = enum.auto()
    BETWEEN = enum.auto()
    IN_BRACKETS = enum.auto()
    IN_SCALAR = enum.auto()
    AFTER_ARRAY = enum.auto()


class JSONFramer(Framer):
    """Finds the values. Each goes to `sink`, unless a subclass has a use for it."""

    def __init__(
        self, limits: Limits, sink: Sink, array: bool, spare_depth: int = 0, errors: str = "replace"
    ) -> None:
        self._sink = sink
        self._errors = errors
        self._max_bytes: int = limits.max_event_bytes
        self._max_depth: int = limits.max_depth
        self._spare_depth = spare_depth
        self._array = array
        self._state = _At.START
        self._brackets = BracketScanner()
        self._value = TextBuffer()

    def on_value(self, text: str) -> None:
        self._sink.put(JSONText(text))

    def in_value(self) -> bool:
        return self._value.size() > 0

    def feed(self, data: bytes) -> None:
        text = data.decode("latin-1")
        if self._state is _At.START:
            text = self._value.take() + text
            if BOM.startswith(text):
                self._value.append(text)
                return
            text = text.removeprefix(BOM)
            self._state = _At.BEFORE_ARRAY if self._array else _At.BETWEEN
        at = 0
        while at < len(text):
            if self._state is _At.IN_BRACKETS or self._state is _At.IN_SCALAR:
                at = self._read_value(text, at)
            elif self._skips(ord(text[at])):
                at += 1

    def eof(self) -> None:
        if self._state is _At.IN_SCALAR and not self._array:
            self._emit()
        elif self._value.text() not in ("", BOM):
            raise TruncatedError("the input ended inside a JSON value")
        elif self._array and self._state is not _At.AFTER_ARRAY:
            raise TruncatedError("the input ended before its JSON array closed")

    def _skips(self, char: int) -> bool:
        """Read a character outside any value. False if it starts one."""
        if is_space(char):
            return True
        if self._state is _At.BEFORE_ARRAY:
            if char != OPEN_ARRAY:
                raise ProtocolError(f"expected a JSON array, but found {chr(char)!a}")
            self._state = _At.BETWEEN
        elif self._state is _At.AFTER_ARRAY:
            raise ProtocolError(f"found {chr(char)!a} after the end of the JSON array")
        elif not _is_separator(char):
            self._state = _At.IN_BRACKETS if is_opener(char) else _At.IN_SCALAR
            return False
        elif not self._array or char == CLOSE_OBJECT:
            raise ProtocolError(f"found {chr(char)!a} between JSON values")
        elif char == CLOSE_ARRAY:
            self._state = _At.AFTER_ARRAY
        return True

    def _read_value(self, text: str, start: int) -> int:
        # Stopping at the byte limit makes the first limit passed the one reported, however cut.
        room = self._max_bytes - self._value.size()
        stop = min(len(text), start + room + 1)
        if self._state is _At.IN_SCALAR:
            end = _scalar_end(text, start, stop)
        else:
            end = self._brackets.scan(text, start, stop)
            if self._brackets.deepest > self._max_depth + self._spare_depth:
                raise LimitError("max_depth", self._max_depth)
        if end >= 0:
            stop = end
        if stop - start > room:
            raise LimitError("max_event_bytes", self._max_bytes)
        self._value.append(text[start:stop])
        if end >= 0:
            self._emit()
        return stop

    def _emit(self) -> None:
        self._state = _At.BETWEEN
        self.on_value(from_octets(self._value.take(), self._errors))


def _is_separator(char: int) -> bool:
    return char == COMMA or char == CLOSE_ARRAY or char == CLOSE_OBJECT


def _scalar_end(text: str, at: int, stop: int) -> int:
    while at < stop:
        char = ord(text[at])
        if is_space(char) or is_opener(char) or _is_separator(char):
            return at
        at += 1
    return -1


@final
class JSONSplitter(Machine[JSONText]):
    """Bytes to a `JSONText` for each top-level value: NDJSON, or values simply run together.

    With `array=True`, for each element of one top-level array. EOF flushes a trailing number
    or literal, and is a `TruncatedError` inside any other value or inside the array.
    """

    def __init__(self, *, array: bool = False, limits: Limits = DEFAULT_LIMITS) -> None:
        outbox = Outbox()
        super().__init__(outbox, JSONFramer(limits, outbox, array))
