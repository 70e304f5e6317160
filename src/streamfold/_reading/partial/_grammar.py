"""The grammar of JSON, as a state machine that can pause at any character.

It is iterative, and reads each character once. Only an escape or a literal that a delta cuts is
carried over and read again, which is a dozen characters at most.

Throughout, `at` is an index in the current piece of text. Each `_read_` method reads from there,
and returns the index at which to go on.
"""

from typing import Final, final

import msgspec

from ..._base.json import scan
from ..._base.json.text import TextBuffer
from ..._base.limits import Limits
from ..._errors import LimitError
from ._tree import Tree

_VALUE: Final = 0
_FIRST_ELEMENT: Final = 1
_KEY: Final = 2
_FIRST_KEY: Final = 3
_COLON: Final = 4
_AFTER_VALUE: Final = 5
_IN_KEY: Final = 6
_IN_STRING: Final = 7
_IN_NUMBER: Final = 8
_CLOSED: Final = 9
_STOPPED: Final = 10

# What an escape gives in place of a code point.
_INCOMPLETE: Final = -1
_BAD_ESCAPE: Final = -2

# Below this, reading each character costs less than asking whether the text is whole.
_WHOLE_CHARS: Final = 200

_LETTERS: Final = '"\\/bfnrt'
_MEANINGS: Final = '"\\/\b\f\n\r\t'
_HEX: Final = "0123456789abcdefABCDEF"
_LITERALS: Final = {"t": ("true", True), "f": ("false", False), "n": ("null", None)}
_decode: Final = msgspec.json.Decoder().decode


@final
class Grammar:
    """Reads text into a `Tree`. At the first bad character it stops, and says why."""

    def __init__(self, limits: Limits, tree: Tree | None = None) -> None:
        self.tree = Tree(limits) if tree is None else tree
        self.position = 0
        """How many characters have been read."""
        self.problem = ""
        self.problem_at = 0
        self._max_digits: int = limits.max_number_digits
        self._state = _VALUE
        self._carry = ""
        self._token = TextBuffer()

    def is_closed(self) -> bool:
        return self._state == _CLOSED

    def is_in_string(self) -> bool:
        return self._state == _IN_STRING or self._state == _IN_KEY

    def feed(self, text: str) -> None:
        """Read the next piece of a text that holds one value and nothing else."""
        at = self.read(text)
        if self._state == _CLOSED:
            rest = text[at:].lstrip(" \t\r\n")
            self.position += len(text) - at - len(rest)
            if len(rest) > 0:
                self._unexpected("nothing after the value", rest, 0)

    def read(self, text: str) -> int:
        """Read until the value closes or breaks. Returns how much of this piece was used."""
        carried = len(self._carry)
        if carried > 0:
            text = self._carry + text
            self._carry = ""
        at = 0
        if self.position == 0 and len(text) >= _WHOLE_CHARS and self._state == _VALUE:
            at = self._read_if_whole(text)
        while at < len(text):
            state = self._state
            if state == _IN_STRING or state == _IN_KEY:
                at = self._read_string(text, at)
            elif state == _IN_NUMBER:
                at = self._read_number(text, at)
            elif state >= _CLOSED:
                break
            elif scan.is_space(ord(text[at])):
                at += 1
            else:
                at = self._read_structure(text, at)
        self.position += at - len(self._carry)
        return max(at - carried, 0)

    def finish(self) -> None:
        if self._state == _IN_NUMBER and self.tree.is_at_root():
            self._close_number(0)
        if self._state < _CLOSED:
            self._stop("the text ends before the value does", len(self._carry))

    def _read_if_whole(self, text: str) -> int:
        """An object or array that comes all at once has no moments to show, so msgspec reads it."""
        whole = text.rstrip(" \t\r\n")
        if not (whole.endswith(("}", "]")) and self.tree.take_whole(whole)):
            return 0
        self._state = _CLOSED
        return len(whole)

    def _stop(self, problem: str, at: int) -> int:
        self._state = _STOPPED
        self.problem = problem
        self.problem_at = self.position + at
        return at

    def _unexpected(self, wanted: str, text: str, at: int) -> int:
        return self._stop(f"expected {wanted} but found {text[at]!r}", at)

    def _read_structure(self, text: str, at: int) -> int:
        char = ord(text[at])
        state = self._state
        is_array = self.tree.innermost.keys is None
        closer = scan.CLOSE_ARRAY if is_array else scan.CLOSE_OBJECT
        if char == closer and state in (_AFTER_VALUE, _FIRST_ELEMENT, _FIRST_KEY):
            self.tree.close_container(self.position + at + 1)
            self._state = _CLOSED if self.tree.is_at_root() else _AFTER_VALUE
        elif state == _AFTER_VALUE:
            if char != scan.COMMA:
                return self._unexpected(f"',' or {chr(closer)!r}", text, at)
            self._state = _VALUE if is_array else _KEY
        elif state == _COLON:
            if char != scan.COLON:
                return self._unexpected("':'", text, at)
            self._state = _VALUE
        elif state == _VALUE or state == _FIRST_ELEMENT:
            return self._read_value(text, at)
        elif char == scan.QUOTE:
            self._state = _IN_KEY
        else:
            return self._unexpected("a key in double quotes", text, at)
        return at + 1

    def _close_scalar(self, value: object, stop: int) -> None:
        self.tree.close_scalar(value, self.position + stop)
        self._state = _CLOSED if self.tree.is_at_root() else _AFTER_VALUE

    def _read_value(self, text: str, at: int) -> int:
        char = ord(text[at])
        if ord("0") <= char <= ord("9") or char == ord("-"):
            self.tree.begin_value(self.position + at)
            self._state = _IN_NUMBER
            return at
        if not scan.is_opener(char):
            return self._read_literal(text, at)
        self.tree.begin_value(self.position + at)
        if char == scan.QUOTE:
            self.tree.open_string(self._token)
            self._state = _IN_STRING
        else:
            self.tree.open_container(char == scan.OPEN_OBJECT)
            self._state = _FIRST_KEY if char == scan.OPEN_OBJECT else _FIRST_ELEMENT
        return at + 1

    def _read_literal(self, text: str, at: int) -> int:
        if text[at] in _LITERALS:
            word, value = _LITERALS[text[at]]
            found = text[at : at + len(word)]
            if found == word:
                self.tree.begin_value(self.position + at)
                self._close_scalar(value, at + len(word))
                return at + len(word)
            if word.startswith(found):
                self._carry = found
                return len(text)
        return self._unexpected("a value", text, at)

    def _read_number(self, text: str, start: int) -> int:
        room = self._max_digits - self._token.size()
        at = start
        while at < len(text) and _is_in_number(ord(text[at])):
            at += 1
            if at - start > room:
                raise LimitError("max_number_digits", self._max_digits)
        self._token.append(text[start:at])
        if at < len(text):
            self._close_number(at)
        return at

    def _close_number(self, stop: int) -> None:
        literal = self._token.take()
        try:
            value = _decode(literal)
        except msgspec.DecodeError:
            if not scan.is_json(literal):
                self._stop(f"{literal!r:.40} is not a number", stop - len(literal))
                return
            # Good JSON that no float can show, such as 1e999. A Decimal may yet take it.
            self.tree.freeze()
            value = float(literal)
        notes = self.tree.innermost.notes
        # Not `isinstance(value, float)`, after which compiled code would take the id of a copy.
        if not isinstance(value, int) and notes.cursor is not None:
            notes.keep_digits(value, literal)
        self._close_scalar(value, stop)

    def _read_string(self, text: str, start: int) -> int:
        at = start
        char = 0
        while at < len(text):
            char = ord(text[at])
            if char in (scan.QUOTE, scan.BACKSLASH) or char < scan.SPACE or _is_surrogate(char):
                break
            at += 1
        if at > start:
            self._token.append(text[start:at])
            self.tree.string_grew()
        if at == len(text):
            return at
        if char < scan.SPACE:
            return self._stop(f"a string holds an unescaped {text[at]!r}", at)
        if char != scan.QUOTE:
            return self._read_escape(text, at)
        if self._state == _IN_KEY:
            self.tree.key = self._token.take()
            self._state = _COLON
        else:
            self._close_scalar(self._token.take(), at + 1)
        return at + 1

    def _read_escape(self, text: str, at: int) -> int:
        code, end = _read_unit(text, at)
        if 0xD800 <= code < 0xDC00:  # The first half of a surrogate pair.
            low, end = _read_unit(text, end)
            if low < 0:
                code = low
            elif 0xDC00 <= low <= 0xDFFF:
                code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00)
        if code == _INCOMPLETE:
            self._carry = text[at:]
            return len(text)
        if code == _BAD_ESCAPE or _is_surrogate(code):
            what = "an invalid escape" if code == _BAD_ESCAPE else "half a surrogate pair"
            return self._stop(f"a string holds {what}", at)
        self._token.append(chr(code))
        self.tree.string_grew()
        return end


def _is_in_number(char: int) -> bool:
    # Letters count, so that `12px` is one bad number and never shows as 12.
    is_letter = ord("a") <= char <= ord("z") or ord("A") <= char <= ord("Z")
    return ord("0") <= char <= ord("9") or is_letter or char in (ord("."), ord("-"), ord("+"))


def _is_surrogate(code: int) -> bool:
    return 0xD800 <= code <= 0xDFFF


def _read_unit(text: str, at: int) -> tuple[int, int]:
    """Return one character or escape as a number, or a negative code, and the index after it."""
    if at < len(text) and ord(text[at]) != scan.BACKSLASH:
        return ord(text[at]), at + 1
    if at + 1 >= len(text):
        return _INCOMPLETE, at
    letter = text[at + 1]
    if letter != "u":
        index = _LETTERS.find(letter)
        if index < 0:
            return _BAD_ESCAPE, at + 2
        return ord(_MEANINGS[index]), at + 2
    digits = text[at + 2 : at + 6]
    if len(digits.strip(_HEX)) > 0:
        return _BAD_ESCAPE, at
    if len(digits) < 4:
        return _INCOMPLETE, at
    return int(digits, 16), at + 6
