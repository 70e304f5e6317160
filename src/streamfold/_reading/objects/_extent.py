"""Finds where an object or array ends although it is not JSON, so that a repairer gets it alone.

Its strings may hold raw line breaks, fences, braces and quotes that are not escaped. So a quote
ends a string only if what follows could go on with the value. The text is read once.
"""

import re
from typing import Final, final

from ..._base.json.scan import is_json

_CLOSERS: Final = {"{": "}", "[": "]"}
_QUOTED_KEY: Final = r"""(?:"[^"\n]{0,200}+"|'[^'\n]{0,200}+')[ \t]*+:"""
_KEY: Final = rf"(?:{_QUOTED_KEY}|\w{{1,200}}+[ \t]*+:)"
_END_OF_BLOCK: Final = r"\s*+(?:\Z|(?:```|~~~)(?![A-Za-z]))"
# Before a quote these signs are only being quoted, as in `split at "//" or "}"`.
_COMMENT: Final = r"""(?://|/\*|\#[ ])(?!["'])"""
_CLOSING_BRACE: Final = r"""\}(?!["'])"""

_next_token: Final = re.compile(
    r"""\s*+(//[^\n]*+|/\*(?:[^*]|\*(?!/))*+|```|~~~|[][{}:,"']|[^][{}:,"\s`]++|`)"""
).match
_find_sign_in_string: Final = re.compile(r"""\\.|["'{}]|```""", re.DOTALL).search
_object_goes_on: Final = re.compile(
    rf"""\s*+(?:{_CLOSING_BRACE}|,\s*+(?:\}}|\Z|{_KEY}|{_COMMENT})|{_COMMENT})
      | \s++"[^"\n]{{0,200}}+":  # The comma is missing.
      | \s*+\Z
    """,
    re.VERBOSE,
).match
_object_plainly_goes_on: Final = re.compile(rf"\s*+,?\s*+(?:{_CLOSING_BRACE}|{_QUOTED_KEY})").match
_array_goes_on: Final = re.compile(
    rf"""\s*+(?:\]|,\s*+(?:[][{{"'\d-]|\Z|true|false|null|{_COMMENT})|{_COMMENT})
      | [ \t\r]*+\n\s*+["'{{]  # The comma is missing.
      | \s*+\Z
    """,
    re.VERBOSE,
).match
_fence_follows: Final = re.compile(rf"[ \t\r]*+\n{_END_OF_BLOCK}").match
_key_follows: Final = re.compile(rf"\s*+{_KEY}").match
_block_ends: Final = re.compile(_END_OF_BLOCK).match
_find_braces: Final = re.compile(r"\\.|[{}]").finditer
_find_brackets: Final = re.compile(r"\\.|[][]").finditer


@final
class _StringSoFar:
    """What is open inside a string whose end is being looked for."""

    def __init__(self, quote: str) -> None:
        self.is_in_code = False
        """It holds a fenced sample that has not ended."""
        self.is_in_quotation = False
        """It holds an odd number of its own quotes, as `it is "good` does."""
        self.open_braces = 0
        self._quote = quote

    def add(self, sign: str) -> None:
        if sign == "```":
            self.is_in_code = not self.is_in_code
        elif sign == self._quote:
            self.is_in_quotation = not self.is_in_quotation
        elif sign == "{":
            self.open_braces += 1
        elif sign == "}" and self.open_braces > 0:
            self.open_braces -= 1


@final
class Extent:
    """Reads the value at `start`. `stop` is then -1 if its end is not certain."""

    def __init__(self, text: str, start: int) -> None:
        self.stop = -1
        self.is_closed = False
        """It reaches its closing bracket, or at least the closing fence around it."""
        self.keys: set[str] = set()
        self.repeats_a_key = False
        """The outermost object does, as when a string runs on into a second answer."""
        self.unparsed: list[str] = []
        """Its strings, and whatever else was passed over. Another answer could hide in them."""
        self._text = text
        self._outer_keys: set[str] = set()
        self._open: list[str] = []
        self._tokens: list[str] = []
        """Its tokens but for comments, with `""` for each string."""
        self._read(start)

    def _read(self, position: int) -> None:
        while position >= 0:
            match = _next_token(self._text, position)
            if match is None or match[1] in ("```", "~~~"):
                self._end_unclosed(position, is_fenced=match is not None)
                return
            position = self._read_token(match[1], match.end())

    def _read_token(self, token: str, stop: int) -> int:
        """Returns where to go on, or -1 once the value has ended or is in doubt."""
        if token == '"' or token == "'":
            return self._read_string(token, stop)
        if token.startswith(("//", "/*")):
            self.unparsed.append(token)
            return stop + len("*/") if token.startswith("/*") else stop
        if token in _CLOSERS:
            if self._starts_again(stop):
                return -1
            self._open.append(token)
        elif token == "}" or token == "]":
            opener = self._close(token)
            if len(self._open) == 0:
                self._end_closed(opener, stop)
                return -1
        elif self._awaits_key() and token.isidentifier() and self._text.startswith(":", stop):
            self._add_key(token)
        self._tokens.append(token)
        return stop

    def _close(self, closer: str) -> str:
        """Returns the opener. A brace also closes a list left open in it, as in `{"a": [0, 1)}`."""
        if closer == "}" and self._open[-2:] == ["{", "["]:
            self._open.pop()
        return self._open.pop()

    def _add_key(self, key: str) -> None:
        self.keys.add(key)
        if len(self._open) == 1:
            self.repeats_a_key = self.repeats_a_key or key in self._outer_keys
            self._outer_keys.add(key)

    def _starts_again(self, position: int) -> bool:
        """Whether the bracket before `position` begins a second try, as in `{"a": 1, {"a": 2}`."""
        if not self._awaits_key() or self._tokens[-1] == "{":
            return False
        return _key_follows(self._text, position) is not None

    def _awaits_key(self) -> bool:
        return len(self._open) > 0 and self._open[-1] == "{" and self._tokens[-1] != ":"

    def _read_string(self, quote: str, start: int) -> int:
        is_key = self._awaits_key()
        so_far = _StringSoFar(quote)
        position = start
        while True:
            sign = _find_sign_in_string(self._text, position)
            if sign is None or self._is_last_brace(sign.start(), so_far):
                self._end_in_string(start)
                return -1
            position = sign.end()
            if sign.group() == quote and (is_key or self._ends_string(position, so_far)):
                break
            so_far.add(sign.group())
        contents = self._text[start : position - 1]
        if is_key:
            self._add_key(contents)
        self.unparsed.append(contents)
        self._tokens.append('""')
        return position

    def _is_last_brace(self, position: int, so_far: _StringSoFar) -> bool:
        """Whether a lone `}` and the closing fence come here. No string runs on past them."""
        if so_far.is_in_code or so_far.open_braces > 0:
            return False
        is_lone_brace = self._text.startswith("\n}", position - 1)
        return is_lone_brace and _fence_follows(self._text, position + 1) is not None

    def _ends_string(self, position: int, so_far: _StringSoFar) -> bool:
        """Whether the quote before `position` does, judged by what follows it."""
        if not so_far.is_in_code and _fence_follows(self._text, position):
            return True
        if so_far.is_in_quotation and so_far.open_braces > 0:
            return False  # It ends a string in a sample, as in `so {"x": "y"} is wrong`.
        if self._open[-1] == "[":
            return _array_goes_on(self._text, position) is not None
        if so_far.is_in_quotation:  # More likely it ends that, as in `it is "good", so: yes`.
            return _object_plainly_goes_on(self._text, position) is not None
        return _object_goes_on(self._text, position) is not None

    def _end_closed(self, opener: str, stop: int) -> None:
        """If a closing bracket is left over further on, this one only looked like the end.

        That happens in `{"a": "x"}, "b": 1}`.
        """
        self.is_closed = True
        self.stop = stop
        for later_stop in _unopened_closers(self._text, stop, opener):
            if _block_ends(self._text, self.stop):
                break
            self.stop = later_stop
        self.unparsed.append(self._text[stop : self.stop])

    def _end_in_string(self, start: int) -> None:
        """The closing quote is missing or escaped, as in `{"path": "C:\\"}`. Or the text is cut."""
        if self._open[0] != "{" or "{" in self._open[1:]:
            return  # A closing brace would not end the whole value.
        for stop in _unopened_closers(self._text, start, "{"):
            follows_value = self._text[stop - 2] in '\n"'
            if follows_value and _block_ends(self._text, stop):
                self.is_closed = True
                self.stop = stop
                self.unparsed.append(self._text[start:stop])
                return

    def _end_unclosed(self, stop: int, is_fenced: bool) -> None:
        """Only closing brackets may be missing. Anything else could be prose, or a cut."""
        closers = [_CLOSERS[opener] for opener in reversed(self._open)]
        has_just_opened = self._tokens[-1] in _CLOSERS
        if not has_just_opened and is_json(" ".join([*self._tokens, *closers])):
            self.is_closed = is_fenced
            self.stop = stop


def _unopened_closers(text: str, start: int, opener: str) -> list[int]:
    """The index after each closing bracket that has no opening one since `start`."""
    find_signs = _find_braces if opener == "{" else _find_brackets
    stops: list[int] = []
    depth = 0
    for sign in find_signs(text, start):
        if sign.group() == opener:
            depth += 1
        elif sign.group() == _CLOSERS[opener] and depth > 0:
            depth -= 1
        elif sign.group() == _CLOSERS[opener]:
            stops.append(sign.end())
    return stops
