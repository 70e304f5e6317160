"""A quick look at a whole text, to know whether msgspec may read it in place of the grammar."""

import re
from typing import Final, final

import msgspec

from ..._base.json.scan import CLOSE_ARRAY, CLOSE_OBJECT, OPEN_ARRAY, OPEN_OBJECT, QUOTE
from ..._base.limits import Limits

_NOT_SIGNS: Final = bytes([byte for byte in range(256) if byte not in b'"[]{}'])
# Dropping each `[]` and then each `{}` takes at most this many levels off the depth.
_LEVELS_DROPPED: Final = 2
_is_in_number: Final = re.compile(rb"[0-9A-Za-z.+-]+").fullmatch


@final
class Sketch:
    """The brackets and strings of a text. It is right for as long as the text is JSON.

    msgspec reads a text at once, but knows neither our limits nor where a cut text was going.
    """

    def __init__(self, text: str) -> None:
        self.data = text.encode(errors="surrogatepass")
        self._bare = _without_escaped_quotes(self.data)
        # Dropping two quotes in a row moves no bracket into a string, or out of one.
        signs = self._bare.translate(None, _NOT_SIGNS).replace(b'""', b"")
        runs = signs.split(b'"')  # Every other run is inside a string.
        self.ends_in_string = len(runs) % 2 == 0
        # Most containers hold no other, and need no turn of the loop.
        brackets = b"".join(runs[::2]).replace(b"[]", b"").replace(b"{}", b"")
        self._deepest = _LEVELS_DROPPED
        closers: list[int] = []
        for sign in brackets:
            if sign == OPEN_OBJECT or sign == OPEN_ARRAY:
                closers.append(CLOSE_OBJECT if sign == OPEN_OBJECT else CLOSE_ARRAY)
                self._deepest = max(self._deepest, len(closers) + _LEVELS_DROPPED)
            elif len(closers) > 0:
                closers.pop()
        self.closers = bytes(reversed(closers))
        """The brackets that would close the text, innermost first."""

    def is_surely_within(self, limits: Limits) -> bool:
        bare = self._bare
        if self._deepest > limits.max_depth:
            return False
        if len(bare) > limits.max_values and sum(map(bare.count, b",[{")) >= limits.max_values:
            return False
        # A number that is too long fills one of these windows.
        size: int = (limits.max_number_digits + 1) // 2
        starts = range(0, len(bare) - size + 1, size)
        return not any(_is_in_number(bare, start, start + size) for start in starts)

    def may_repeat_a_key(self, decoded: object) -> bool:
        """A member that decoding drops takes its colon with it."""
        if b"\\" in self.data and self.data.find(b"\\u003") >= 0:
            return True  # An escaped colon could make up for it.
        return msgspec.json.encode(decoded).count(b":") != self.data.count(b":")

    def last_sign(self) -> int:
        """Where the last comma or bracket outside a string is in `data`, or -1."""
        bare = self._bare
        index = bare.rfind(b'"') if self.ends_in_string else len(bare)
        while index > 0:
            index -= 1
            if bare[index] == QUOTE:
                index = bare.rfind(b'"', 0, index)
            elif bare[index] in b",[]{}":
                return index
        return -1


def _without_escaped_quotes(data: bytes) -> bytes:
    """The same length, and each quote that is left opens or closes a string."""
    # The search for one byte is much the faster, and most texts have no backslash.
    if b"\\" in data and data.find(b'\\"') >= 0:
        return data.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    return data
