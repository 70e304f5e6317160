"""Decides which JSON value in a model's text is the answer, or that none is.

The answer stands alone, and the prose around it holds nothing that could be a piece of another.
The prose is not parsed, since a correction is often not JSON: `{n: 2}`, `[b, c]`, `[False]`. It is
searched for the characters that any such value would need.
"""

import re
from decimal import Decimal
from typing import Final, TypeAlias, final

import msgspec

from ..._base.json.scan import BracketScanner, is_opener
from ..._base.json.tags import tag_at
from ..._base.json.text import TextBuffer
from ..partial import invalid_json
from ._layout import Value

Problem: TypeAlias = tuple[str, int]
"""Why the text has no answer, and where."""

_DIFFERENT: Final = "a different value makes the answer ambiguous"

# What prose may not hold beside each kind of answer, in ASCII or in CJK's full width.
_BRACKETS: Final = r"[][{}\uff3b\uff3d\uff5b\uff5d]"
# One word has no room for a key and a value, so `{name}` is a placeholder.
_BRACES: Final = r"(?P<placeholder>\{\w++\})|[{}\uff5b\uff5d]"
# A square bracket that is not closed, or not opened, on its line may be an array around the object.
# LaTeX's `\[` and an interval such as `[0, 1)` are not.
_BRACES_OR_ARRAY: Final = _BRACES + r"|(?<!\\)\[(?=[^][)\n]*+$)|^[^][({}\n]*+(?<!\\)\]"
_QUOTES: Final = r"""["\u201c\u2018]|(?<!\w)'"""
_NUMBERS: Final = r"-?\d++(?:\.\d++)?+(?:e[+-]?\d++)?+"
_BOOLEANS: Final = r"\b(?:true|false)\b"

_is_citation: Final = re.compile(r"\[\d{1,3}(?:, ?\d{1,3}){0,9}\]").fullmatch
_decode: Final = msgspec.json.Decoder(float_hook=Decimal).decode
_encode: Final = msgspec.json.Encoder(decimal_format="number", order="sorted").encode


@final
class Candidates:
    """What was found since `origin`, where the reasoning ended."""

    def __init__(self, text: TextBuffer, origin: int) -> None:
        self.origin = origin
        self.answer: Value | None = None
        self.problem: Problem | None = None
        self.has_prose = False
        self.has_value_in_prose = False
        self._text = text
        self._meaning: object = None

    def add_alone(self, value: Value) -> None:
        """Add a value that has its line, text part or fence to itself."""
        answer = self.answer
        if answer is None or self.yields_to(value):
            self.has_prose = self.has_prose or answer is not None
            self.answer = value
            self._meaning = None
        elif self._repeats(answer, self._text.slice(value.start, value.stop)):
            pass
        elif value.is_bare_scalar() or (answer.opener == "{" and self.may_be_citation(value)):
            self.has_prose = True
        else:
            self.add_problem(_DIFFERENT, value.start)

    def add_in_prose(self, value: Value) -> None:
        self.has_prose = True
        self.has_value_in_prose = self.has_value_in_prose or value.is_container()

    def add_problem(self, reason: str, position: int) -> None:
        self.has_prose = True
        if self.problem is None:
            self.problem = (reason, position)

    def may_be_citation(self, value: Value) -> bool:
        """Beside an object, `[1]` is prose even on a line of its own."""
        if value.opener != "[" or value.is_meant:
            return False
        return _is_citation(self._text.slice(value.start, value.stop)) is not None

    def yields_to(self, value: Value) -> bool:
        """Whether this value, if it stands alone, becomes the answer."""
        answer = self.answer
        if answer is None:
            return True
        if answer.is_bare_scalar():
            return not value.is_bare_scalar()
        return value.opener == "{" and self.may_be_citation(answer)

    def choose(self, text: str) -> Value | None:
        """The answer, or `None` if nothing stands alone. Raises `InvalidJSONError` in doubt."""
        answer, problem = self.answer, self.problem
        if problem is None and answer is not None and self.has_prose:
            if answer.is_bare_scalar():
                return None
            problem = self._search_prose(answer, text[self.origin :])
        if problem is not None:
            raise invalid_json(problem[0], text, problem[1])
        return answer

    def _search_prose(self, answer: Value, text: str) -> Problem | None:
        search = re.compile(_signs_of(answer), re.ASCII | re.IGNORECASE | re.MULTILINE).search
        stop = 0
        while (sign := search(text, stop)) is not None:
            start, stop = sign.span()
            tag = tag_at(text, start, True)
            if self.origin + start == answer.start:
                stop = answer.stop - self.origin
            elif tag:  # Such as `[eos]`.
                stop = start + len(tag)
            elif sign.lastgroup != "placeholder":
                if is_opener(ord(text[start])):
                    stop = max(stop, BracketScanner().scan(text, start, len(text)))
                if not self._repeats(answer, text[start:stop]):
                    reason = f"{text[start:stop]!r:.40} outside the answer may be a correction"
                    return reason, self.origin + start
        return None

    def _repeats(self, answer: Value, json: str) -> bool:
        if self._meaning is None:
            self._meaning = _meaning_of(self._text.slice(answer.start, answer.stop))
        return _meaning_of(json) == self._meaning


def _signs_of(answer: Value) -> str:
    if answer.opener == "{":
        return _BRACES if answer.is_fenced else _BRACES_OR_ARRAY
    if answer.opener in "[n":  # A null says that there is no object or array.
        return _BRACKETS
    if answer.opener == '"':
        return _QUOTES
    return _BOOLEANS if answer.opener in "tf" else _NUMBERS


def _meaning_of(json: str) -> object:
    """Equal for two spellings of one value. Blanks and the order of keys make no difference."""
    try:
        return _encode(_decode(json))
    except (msgspec.DecodeError, ValueError, ArithmeticError, RecursionError):
        return json
