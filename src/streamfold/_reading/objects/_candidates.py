"""Decides which JSON value in a model's text is the answer, or that none is.

The answer stands apart from the prose, and the prose holds nothing that could be another answer.
"""

import re
from decimal import Decimal
from typing import Final, final

import msgspec

from ..._base.json.text import TextBuffer
from ..partial import invalid_json
from ._edges import is_citation, stands_apart
from ._layout import Value
from ._rivals import MASK, Problem, find_rival
from ._shape import AnswerShape

_DIFFERENT: Final = "a different value makes the answer ambiguous"
# This bounds the memory for a text of nothing but brackets. A value that is not kept can't be the
# answer, and still counts as a rival.
_MAX_IN_PROSE: Final = 10_000

_starts_as_json: Final = re.compile(r'\{\s*"').match
_decode: Final = msgspec.json.Decoder(float_hook=Decimal).decode
_encode: Final = msgspec.json.Encoder(decimal_format="number", order="sorted").encode


@final
class Candidates:
    """What was found since `origin`, where the reasoning ended."""

    def __init__(self, text: TextBuffer, origin: int, shape: AnswerShape) -> None:
        self.origin = origin
        self.answer: Value | None = None
        self.problem: Problem | None = None
        self.has_prose = False
        self.in_prose: list[Value] = []
        """The other values, in order. Those that broke have no `stop`."""
        self._text = text
        self._shape = shape
        self._meaning: object = None

    def add_alone(self, value: Value) -> None:
        """Add a value that has its line, text part or fence to itself."""
        answer = self.answer
        if answer is None:
            self.answer = value
        elif self.yields_to(value):
            self.add_in_prose(answer)
            self.answer = value
            self._meaning = None
        elif self._repeats(answer, value):
            self._keep(value)
        elif value.is_bare_scalar() or self._is_aside_to(value, answer):
            self.add_in_prose(value)
        else:
            self.add_problem(_DIFFERENT, value.start)

    def add_in_prose(self, value: Value) -> None:
        self.has_prose = True
        self._keep(value)

    def _keep(self, value: Value) -> None:
        if len(self.in_prose) < _MAX_IN_PROSE:
            self.in_prose.append(value)

    def add_problem(self, reason: str, position: int) -> None:
        self.has_prose = True
        if self.problem is None:
            self.problem = (reason, position)

    def may_be_citation(self, value: Value) -> bool:
        """`[1]` can be prose even on a line of its own."""
        return value.opener == "[" and not value.is_meant and is_citation(self._json_of(value))

    def yields_to(self, value: Value) -> bool:
        """Whether this value, if it stands alone, becomes the answer. It may have only begun."""
        answer = self.answer
        if answer is None:
            return True
        if answer.is_bare_scalar():
            return not value.is_bare_scalar()
        return self._is_aside_to(answer, value)

    def _is_aside_to(self, aside: Value, main: Value) -> bool:
        """Whether a value that stands alone is only prose, when `main` stands alone too."""
        if not main.is_container() or main.is_code_sample():
            return False
        if self.may_be_citation(aside):
            return main.opener == "{" or not self._shape.may_list_numbers()
        if aside.is_code_sample():
            return True
        return main.opener == "{" and self._is_of_wrong_kind(aside)

    def is_likely_aside(self, value: Value) -> bool:
        """Whether the answer is probably still to come, as after a program's output."""
        if value.opener == "{":
            return False
        return value.is_code_sample() or (not value.opens_text and self._is_of_wrong_kind(value))

    def _is_of_wrong_kind(self, value: Value) -> bool:
        """As an array is where the schema wants an object. A `json` fence says it is no aside."""
        if value.opener == "{" or value.is_in_json_fence():
            return False
        return self._shape.takes_only_objects()

    def may_be_broken_answer(self, value: Value, head: str) -> bool:
        """Judge broken JSON that begins a line, from `head`, the text up to where it broke.

        If not, as for Python's `{'a': 1}`, it is prose, and may still be a rival by its keys.
        """
        if value.is_code_sample() or self._is_of_wrong_kind(value):
            return False
        if value.opener != "{" or value.is_in_json_fence():
            return True
        return _starts_as_json(head) is not None or self._shape.takes_any_key()

    def choose(self, text: str, text_end: int) -> Value | None:
        """The answer, or `None` if nothing stands apart. Raises `InvalidJSONError` in doubt.

        Only blanks and end-of-sequence tokens come after `text_end`.
        """
        problem = self.problem
        if problem is None and self.has_prose:
            self._take_value_at_edge(text, text_end)
            answer = self.answer
            if answer is None or answer.is_bare_scalar():
                return None
            prose = self._masked(text, answer)
            problem = find_rival(prose, answer, self._json_of(answer), self._shape)
        if problem is not None:
            raise invalid_json(problem[0], text, problem[1])
        return self.answer

    def _take_value_at_edge(self, text: str, text_end: int) -> None:
        for value in self.in_prose:
            if not value.is_whole_container() or value.is_in_reasoning:
                continue
            if self.yields_to(value) and stands_apart(value, text, text_end):
                self.answer = value
                self._meaning = None

    def _masked(self, text: str, answer: Value) -> str:
        """The text with the reasoning blanked, and the answer and its repeats masked."""
        repeats = [value for value in self.in_prose if self._repeats(answer, value)]
        spans = {(value.start, value.stop) for value in [answer, *repeats]}
        pieces = [" " * self.origin]
        position = self.origin
        for start, stop in sorted(spans):
            pieces += [text[position:start], MASK * (stop - start)]
            position = stop
        pieces.append(text[position:])
        return "".join(pieces)

    def _repeats(self, answer: Value, value: Value) -> bool:
        if value.is_broken():
            return False
        if self._meaning is None:
            self._meaning = _meaning_of(self._json_of(answer))
        return _meaning_of(self._json_of(value)) == self._meaning

    def _json_of(self, value: Value) -> str:
        return self._text.slice(value.start, value.stop)


def _meaning_of(json: str) -> object:
    """Equal for two spellings of one value. Blanks and the order of keys make no difference."""
    try:
        return _encode(_decode(json))
    except (msgspec.DecodeError, ValueError, ArithmeticError, RecursionError):
        return json
