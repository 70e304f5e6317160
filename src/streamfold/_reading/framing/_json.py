"""Splits a run of JSON values into one text each. It frames and does not validate."""

import enum
import re
from collections.abc import Callable
from typing import Final, final

from ..._base.json.scan import BracketScanner, is_opener, is_space
from ..._base.json.text import TextBuffer
from ..._base.limits import DEFAULT_LIMITS, Limits
from ..._base.machine import Framer, Machine, Outbox
from ..._errors import LimitError, ProtocolError, TruncatedError
from ._frames import JSONText
from ._octets import BOM, from_octets

_after_scalar: Final = re.compile(r'[][{}",\t\n\r ]').search


class _SplitterState(enum.Enum):
    START = enum.auto()
    BEFORE_ARRAY = enum.auto()
    BETWEEN = enum.auto()
    IN_BRACKETS = enum.auto()
    IN_SCALAR = enum.auto()
    AFTER_ARRAY = enum.auto()


@final
class JSONFramer(Framer):
    """Finds the values, and gives the text of each to `take`. `slack` adds to `max_depth`."""

    def __init__(
        self, limits: Limits, take: Callable[[str], None], array: bool, slack: int, is_strict: bool
    ) -> None:
        self._take = take
        self._is_strict = is_strict
        self._values = 0
        self._max_bytes: int = limits.max_event_bytes
        self._max_depth: int = limits.max_depth
        self._slack = slack
        self._array = array
        self._state = _SplitterState.START
        self._brackets = BracketScanner()
        self._value = TextBuffer()

    def is_one_value(self) -> bool:
        return self._values == 1 and not self._array

    def in_value(self) -> bool:
        return self._value.size() > 0

    def feed(self, data: bytes) -> None:
        text = data.decode("latin-1")
        if self._state is _SplitterState.START:
            text = self._value.take() + text
            if BOM.startswith(text):
                self._value.append(text)
                return
            text = text.removeprefix(BOM)
            self._state = _SplitterState.BEFORE_ARRAY if self._array else _SplitterState.BETWEEN
        offset = 0
        while offset < len(text):
            if self._state is _SplitterState.IN_BRACKETS or self._state is _SplitterState.IN_SCALAR:
                offset = self._read_value(text, offset)
            elif is_space(ord(text[offset])) or self._skips(text[offset]):
                offset += 1

    def eof(self) -> None:
        if self._state is _SplitterState.IN_SCALAR and not self._array:
            self._emit()
        elif self._value.text() not in ("", BOM):
            raise TruncatedError("the input ended inside a JSON value")
        elif self._array and self._state is not _SplitterState.AFTER_ARRAY:
            raise TruncatedError("the input ended before its JSON array closed")

    def _skips(self, char: str) -> bool:
        """Read a character, other than space, outside any value. False if it starts one."""
        if self._state is _SplitterState.BEFORE_ARRAY:
            if char != "[":
                raise ProtocolError(f"expected a JSON array, but found {char!a}")
            self._state = _SplitterState.BETWEEN
        elif self._state is _SplitterState.AFTER_ARRAY:
            raise ProtocolError(f"found {char!a} after the end of the JSON array")
        elif char not in ",]}":
            self._state = (
                _SplitterState.IN_BRACKETS if is_opener(ord(char)) else _SplitterState.IN_SCALAR
            )
            return False
        elif not self._array or char == "}":
            raise ProtocolError(f"found {char!a} between JSON values")
        elif char == "]":
            self._state = _SplitterState.AFTER_ARRAY
        return True

    def _read_value(self, text: str, start: int) -> int:
        # Stopping at the byte limit makes the first limit passed the one reported, however cut.
        room = self._max_bytes - self._value.size()
        stop = min(len(text), start + room + 1)
        if self._state is _SplitterState.IN_SCALAR:
            delimiter = _after_scalar(text, start, stop)
            end: int = -1 if delimiter is None else delimiter.start()
        else:
            end = self._brackets.scan(text, start, stop)
            if self._brackets.deepest > self._max_depth + self._slack:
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
        self._state = _SplitterState.BETWEEN
        self._values += 1
        self._take(from_octets(self._value.take(), self._is_strict))


@final
class JSONSplitter(Machine[JSONText]):
    """Bytes to a `JSONText` for each top-level value: NDJSON, or values simply run together.

    With `array=True`, for each element of one top-level array. EOF flushes a trailing number
    or literal, and is a `TruncatedError` inside any other value or inside the array.
    """

    def __init__(self, *, array: bool = False, limits: Limits = DEFAULT_LIMITS) -> None:
        outbox = Outbox()
        framer = JSONFramer(limits, lambda text: outbox.put(JSONText(text)), array, 0, False)
        super().__init__(outbox, framer)
