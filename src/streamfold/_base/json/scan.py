"""Finds where a JSON object, array or string ends, without building it."""

from typing import Final, final

import msgspec

TAB: Final = 0x09
NEWLINE: Final = 0x0A
RETURN: Final = 0x0D
SPACE: Final = 0x20
QUOTE: Final = 0x22
COMMA: Final = 0x2C
COLON: Final = 0x3A
OPEN_ARRAY: Final = 0x5B
BACKSLASH: Final = 0x5C
CLOSE_ARRAY: Final = 0x5D
OPEN_OBJECT: Final = 0x7B
CLOSE_OBJECT: Final = 0x7D

_skip: Final = msgspec.json.Decoder(msgspec.Raw).decode


def is_space(char: int) -> bool:
    return char == SPACE or char == NEWLINE or char == RETURN or char == TAB


def is_opener(char: int) -> bool:
    """Whether this starts a value that marks its own end."""
    return char == OPEN_OBJECT or char == OPEN_ARRAY or char == QUOTE


@final
class BracketScanner:
    """Follows brackets and strings across any number of pieces of text."""

    __slots__ = ("_escaped", "_in_string", "deepest", "depth", "values")

    def __init__(self) -> None:
        self.depth = 0
        self.deepest = 0
        self.values = 0
        """Commas and opening brackets seen: close to the number of values."""
        self._in_string = False
        self._escaped = False

    def is_open(self) -> bool:
        return self.depth > 0 or self._in_string

    def scan(self, text: str, index: int, stop: int) -> int:
        """Return the index after the character that leaves nothing open, or -1 at `stop`."""
        while index < stop:
            if self._in_string:
                index = self._skip_string(text, index, stop)
                if not self.is_open():
                    return index
                continue
            char = ord(text[index])
            index += 1
            if char == QUOTE:
                self._in_string = True
            elif char == COMMA:
                self.values += 1
            elif char == OPEN_OBJECT or char == OPEN_ARRAY:
                self.values += 1
                self.depth += 1
                if self.depth > self.deepest:
                    self.deepest = self.depth
            elif (char == CLOSE_OBJECT or char == CLOSE_ARRAY) and self.depth > 0:
                self.depth -= 1
                if self.depth == 0:
                    return index
        return -1

    def scan_all(self, text: str) -> None:
        index = 0
        while index >= 0:
            index = self.scan(text, index, len(text))

    def _skip_string(self, text: str, index: int, stop: int) -> int:
        if self._escaped:
            self._escaped = False
            index += 1
        while True:
            quote = text.find('"', index, stop)
            end = stop if quote < 0 else quote
            escaped = _ends_in_escape(text, index, end)
            if quote < 0:
                self._escaped = escaped
                return stop
            index = quote + 1
            if not escaped:
                self._in_string = False
                return index


def _ends_in_escape(text: str, start: int, stop: int) -> bool:
    """Whether an odd number of backslashes ends this part of the text."""
    first = stop
    while first > start and ord(text[first - 1]) == BACKSLASH:
        first -= 1
    return (stop - first) % 2 == 1


def is_closed(text: str) -> bool:
    """Whether the text is one object or array that reaches its closing bracket."""
    text = text.strip()
    return text.startswith(("{", "[")) and BracketScanner().scan(text, 0, len(text)) == len(text)


def is_json(text: str) -> bool:
    """Whether a text is one JSON value, decided without building it."""
    try:
        _skip(text)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return False
    return True
