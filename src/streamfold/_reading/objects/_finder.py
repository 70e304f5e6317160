"""Finds the answer in what a model writes, as it is written. See docs/reference/answers.md.

Each character is read once, by one of three: the scanner of leading reasoning, the JSON grammar,
or the code here for prose. The grammar takes over at each `{` or `[`, and gives back where the
value closes or breaks. So a tag or a fence inside a JSON string is always data.
"""

import re
from typing import Final, final

from ..._base.json.scan import is_json, is_space
from ..._base.json.tags import (
    BYTE_ORDER_MARK,
    CLOSING_TAGS,
    SILENT_TOKENS,
    UNDECIDED,
    ReasoningScanner,
    Section,
    closes,
    tag_at,
)
from ..._errors import InvalidJSONError, SchemaValidationError, TokenLimitError
from ..partial import Grammar, check_json, invalid_json, read_whole
from ._candidates import Candidates
from ._layout import Layout, Value
from ._preview import Previewer
from ._rivals import Problem

# What a step through the prose gives in place of the index at which to go on.
_WAIT: Final = -1  # Only more text can tell, as after "</thi".
_NO_MATCH: Final = -2

_FENCE_LENGTH: Final = 3
# A long delta is read in pieces, since each value takes a slice of the rest of its piece.
_PIECE_CHARS: Final = 4096
# Brackets that hold JSON for this long are no citation or interval.
_CITATION_CHARS: Final = 40
_NO_VALUE: Final = Value("", 0)
_find_next_sign: Final = re.compile(r"[\n`~<◁\[{]").search


@final
class Finder:
    """Feeds the first value that may be the answer to `preview`."""

    def __init__(self, preview: Previewer, has_reasoning: bool) -> None:
        self.stops_at_bad_syntax = True
        """With `fail_fast`. It does not if the answer may be repaired."""
        self.has_reasoning = has_reasoning
        """Reasoning came, in the text or beside it."""
        self._limits = preview.limits
        self._max_blanks: int = preview.limits.max_blank_chars
        self._preview = preview
        self._text = preview.text
        self._offset = 0
        """How much of the text has been read."""
        self._carry = ""
        """What waits for more text, since it may be the start of a tag or a fence."""
        self._blanks = 0
        """How many blanks end the text."""
        self._grammar: Grammar | None = None
        self._value = _NO_VALUE
        """The value that the grammar is reading, or read last."""
        self._part_start = 0
        self._silence = (0, 0)
        """Where the latest run of end-of-sequence tokens starts and stops."""
        self._start_afresh(0)

    def _start_afresh(self, origin: int) -> None:
        self.found = Candidates(self._text, origin, self._preview.shape)
        self._layout = Layout()
        self._reasoning: ReasoningScanner | None = ReasoningScanner()
        self._opening_tag = ""
        """The tag of an open block of reasoning that did not lead the text."""
        self._previewed: Value | None = None
        self._is_preview_held = False
        """It shows only at the end, since some clients can't take a preview back."""
        self._may_fail_fast = False
        self._first_break: Problem | None = None
        """Where JSON first broke, even if it was then taken for prose."""
        self._unconfirmed: Value | None = None
        """A value that stands alone, unless more follows on its line."""

    def release(self) -> None:
        """Let go of all that grew with the text."""
        self._grammar = None
        self.found = Candidates(self._text, 0, self._preview.shape)
        self._preview.release()

    def feed(self, delta: str) -> None:
        """Raises `LimitError`, `TokenLimitError` for endless blanks, or a `fail_fast` fault."""
        self._text.append(delta)
        size = min(self._max_blanks, _PIECE_CHARS)
        if len(delta) <= size or self._is_all_one_value(delta):
            self._take(delta)
        else:
            for start in range(0, len(delta), size):
                self._take(delta[start : start + size])
        self._show()

    def end_part(self) -> None:
        """Another text part begins. Outside a value, that counts as a new line."""
        if self._reasoning is None:
            self._scan("", True)
            self._part_start = self._text.size()
            if self._grammar is None and not self._layout.is_in_header():
                self._end_line()

    def feed_prefix(self, prefix: str) -> None:
        """The request's start of the answer is a part of its own, unless it leaves a value open."""
        self.feed(prefix)
        if self._grammar is None:
            self.end_part()

    def is_blank(self) -> bool:
        """Whether nothing but reasoning was said. It is known after `finish`."""
        is_reasoning = self._reasoning is not None and self._reasoning.opening_tag != ""
        return is_reasoning or not self._text.text()[self.found.origin :].strip()

    def text_end(self) -> int:
        """Where the text ends, but for tokens such as `<eos>`. It is known after `finish`."""
        start, stop = self._silence
        size = self._text.size()
        if stop == 0 or self._text.slice(stop, size).strip():
            return size
        return start

    def has_broken_json(self) -> bool:
        return self._first_break is not None

    def finish(self) -> str:
        """End the text, and return the answer's strict JSON. Raises `InvalidJSONError`."""
        self._may_fail_fast = False
        self._scan("", True)
        if self._grammar is not None:
            self._grammar.finish()
            self._end_last_value(self._grammar)
        self._confirm()
        self._check_empty_fence()
        text = self._text.text()
        opening = self._opening_tag if self._reasoning is None else self._reasoning.opening_tag
        if opening:
            raise invalid_json(f"the {opening} block never closes", text, len(text))
        answer = self.found.choose(text, self.text_end())
        if answer is None:
            raise self._explain_absence(text)
        json = text[answer.start : answer.stop]
        if not is_json(json):  # The grammar has passed it, so it is too deep for the interpreter.
            check_json(json, self._limits)
        return json

    def preview_answer(self, json: str) -> None:
        """After `finish`, preview an answer that looked like prose while it was written."""
        answer = self.found.answer
        if answer is not None and answer is not self._previewed:
            self._preview.begin(answer.start).feed(json)

    def _end_last_value(self, grammar: Grammar) -> None:
        """An object or array that the text leaves open may be a correction, wherever it began."""
        value = self._value
        self._end_value(grammar)
        if value.is_container() and value.is_broken():
            self._note_break(grammar.problem, value.start + grammar.problem_at)
            self.found.add_problem(grammar.problem, value.start + grammar.problem_at)

    def _explain_absence(self, text: str) -> InvalidJSONError:
        found = self.found
        if self.is_blank():
            why = ", and the model wrote only reasoning" if self.has_reasoning else ""
            return invalid_json(f"the answer is empty{why}", text, len(text))
        if self._first_break is not None:
            return invalid_json(self._first_break[0], text, self._first_break[1])
        start = found.origin
        if text.startswith("\ufeff", start):
            start += 1
        grammar = read_whole(text[start:], self._limits)
        reason = grammar.problem
        if any(value.is_whole_container() for value in found.in_prose):
            reason = f"a value amid other text may be only an example; {reason}"
        return invalid_json(reason, text, start + grammar.problem_at)

    def _is_all_one_value(self, delta: str) -> bool:
        """As in a reply that was not streamed. The grammar is faster if it gets that whole."""
        if self._text.size() > len(delta) or not is_json(delta):
            return False
        # A run of blanks that is too long fills one of these windows.
        size = (self._max_blanks + 1) // 2
        starts = range(0, len(delta), size)
        return not any(delta[start : start + size].isspace() for start in starts)

    def _take(self, piece: str) -> None:
        """Count the blanks at a piece's ends. A run inside it is too short to pass the limit."""
        leading = _count_leading_blanks(piece)
        if self._blanks + leading > self._max_blanks:
            self._take_past_blank_limit(piece)
            return
        if leading == len(piece):
            self._blanks += leading
        else:
            self._blanks = _count_trailing_blanks(piece)
        self._scan(piece, False)

    def _take_past_blank_limit(self, piece: str) -> None:
        """Raises `TokenLimitError`, unless the blanks are in a string."""
        past_limit = self._max_blanks - self._blanks + 1
        self._scan(piece[:past_limit], False)
        if self._grammar is None or not self._grammar.is_in_string():
            self._show()
            raise TokenLimitError(
                "the model wrote white space without end, "
                f"past Limits.max_blank_chars ({self._max_blanks:,})"
            )
        self._blanks = 0
        self._take(piece[past_limit:])

    def _scan(self, text: str, is_last: bool) -> None:
        """Give each stretch of the text to the one that reads it. `is_last` says that it ends."""
        if len(self._carry) > 0:
            text = self._carry + text
            self._carry = ""
        index = 0
        while index < len(text) or (is_last and self._reasoning is not None):
            if self._grammar is not None:
                stop = index + self._read_value(self._grammar, text if index == 0 else text[index:])
            elif self._reasoning is not None:
                text = self._skip_reasoning(self._reasoning, text[index:], is_last)
                if len(text) == 0:
                    return
                index = 0
                continue
            else:
                stop = self._read_prose(text, index, is_last)
                if stop == _WAIT:
                    self._carry = text[index:]
                    return
            self._offset += stop - index
            index = stop
            if self._may_fail_fast:
                self._fail_if_certain()

    def _skip_reasoning(self, scanner: ReasoningScanner, text: str, is_last: bool) -> str:
        """Return what follows the reasoning."""
        for section, piece in scanner.feed(text, is_last):
            if section is Section.TEXT:
                self._reasoning = None
                return piece
            self.has_reasoning = True
            self._offset += len(piece)
            self.found.origin = self._offset
        return ""

    def _read_prose(self, text: str, index: int, is_last: bool) -> int:
        """Read one blank, fence, tag or run of words. Returns where it stops, or `_WAIT`."""
        char = text[index]
        if char == "\n":
            self._end_line()
            return index + 1
        if is_space(ord(char)) or (ord(char) == BYTE_ORDER_MARK and self._offset == 0):
            return index + 1
        stop = self._read_markup(text, index, is_last)
        if stop != _NO_MATCH:
            return stop
        if char == "{" or char == "[" or self._may_start_scalar(char):
            self._begin_value(char)
            return index
        if self._names_language(char):
            return index + 1
        self._read_word(char)
        next_sign = _find_next_sign(text, index + 1)
        return len(text) if next_sign is None else next_sign.start()

    def _read_markup(self, text: str, index: int, is_last: bool) -> int:
        """Read a fence or a tag. Returns where it stops, `_WAIT` or `_NO_MATCH`."""
        char = text[index]
        if char == "`" or char == "~":
            return self._try_fence(text, index, is_last)
        if char == "<" or char == "[" or char == "◁":
            return self._try_tag(text, index, is_last)
        return _NO_MATCH

    def _try_fence(self, text: str, index: int, is_last: bool) -> int:
        char = text[index]
        if not self._layout.is_fence(char):
            return _NO_MATCH
        fence = char * _FENCE_LENGTH
        if self._before(_FENCE_LENGTH) == fence:  # The rest of a longer fence, such as ````.
            return index + 1
        run = text[index : index + _FENCE_LENGTH]
        if run == fence:
            self._read_fence(char)
            return index + _FENCE_LENGTH
        if not fence.startswith(run):
            return _NO_MATCH
        if not is_last:
            return _WAIT
        # The text ends in "`" or "``". In an open fence, that is its end, cut short.
        return _NO_MATCH if self._layout.opens_fence() else len(text)

    def _try_tag(self, text: str, index: int, is_last: bool) -> int:
        tag = tag_at(text, index, is_last, self._before(2))
        if tag == UNDECIDED:
            return _WAIT
        if tag and self._read_tag(tag):
            return index + len(tag)
        return _NO_MATCH

    def _names_language(self, char: str) -> bool:
        """Whether this is part of the "json" in "```json"."""
        if not self._layout.is_in_header():
            return False
        return self._layout.names_language(char, starts_word=self._before(1) == " ")

    def _is_inside_sentence(self) -> bool:
        before = self._before(2)
        return before[:1].islower() and before[1:] == " "

    def _read_tag(self, tag: str) -> bool:
        """Act on a known tag. Returns false if it is only a word of the prose."""
        if tag in SILENT_TOKENS:
            self._note_silent_token(tag)
            return True
        if tag in CLOSING_TAGS:  # It has a closing tag, so it opens a block.
            if self._opening_tag or self._is_inside_sentence():
                return False  # As in "I left out the <think> block."
            self._opening_tag = tag
        elif closes(self._opening_tag, tag):
            self._opening_tag = ""
        else:
            # The chat template opened this block, so all of the text so far was reasoning.
            self.has_reasoning = True
            self._preview.withdraw()
            self._start_afresh(self._offset + len(tag))
            return True
        self.found.has_prose = True
        self._end_line()
        return True

    def _note_silent_token(self, token: str) -> None:
        start, stop = self._silence
        if self._text.slice(stop, self._offset).strip():
            start = self._offset
        self._silence = (start, self._offset + len(token))

    def _read_word(self, char: str) -> None:
        if self._layout.awaits_json():
            self.found.add_problem(f"expected a value but found {char!r}", self._offset)
        if self.found.problem is None and not self.has_reasoning:
            self._may_fail_fast = False
        self._note_prose()

    def _note_prose(self) -> None:
        self._demote()
        self.found.has_prose = True
        self._layout.add_prose()

    def _end_line(self) -> None:
        self._layout.end_line()
        self._confirm()

    def _read_fence(self, char: str) -> None:
        if self._layout.opens_fence() and self._unconfirmed is not None:
            # Right after a value, as in `{"a": 1}```, it closes a fence whose start is missing.
            self.found.has_prose = True
            self._layout.leave_fence()
            return
        if not self._layout.opens_fence():
            self._check_empty_fence()
            if self._layout.is_in_block():
                self._confirm()
        self._layout.add_fence(char)

    def _check_empty_fence(self) -> None:
        if self._layout.is_in_empty_fence():
            self.found.has_prose = True
        if self._layout.awaits_json() and self._layout.is_in_block():
            self.found.add_problem("a fence holds no value", self._offset)

    def _may_start_scalar(self, char: str) -> bool:
        answer = self.found.answer
        is_all_json = not self.found.has_prose and (answer is None or answer.is_bare_scalar())
        return char in '"-0123456789tfn' and self._layout.may_start_scalar(is_all_json)

    def _begin_value(self, opener: str) -> None:
        self._demote()
        found = self.found
        value = self._layout.add_value(opener, self._offset)
        self._value = value
        value.is_in_reasoning = self._opening_tag != ""
        value.is_first = value.is_first and not value.is_in_reasoning
        value.opens_text = found.answer is None and not found.has_prose
        if value.is_first and found.problem is None and found.yields_to(value):
            self._previewed = value
            self._is_preview_held = found.is_likely_aside(value)
            self._grammar = self._preview.begin(value.start)
            # Prose may be reasoning whose closing tag is still to come, and this a draft in it.
            is_final = self.has_reasoning or not found.has_prose
            is_sure = is_final and found.answer is None and not value.is_code_sample()
            self._may_fail_fast = self._preview.fails_fast and is_sure
        else:
            self._grammar = Grammar(self._limits)

    def _read_value(self, grammar: Grammar, text: str) -> int:
        used = grammar.read(text)
        if grammar.is_closed() or len(grammar.problem) > 0:
            self._end_value(grammar)
        elif not self._value.is_meant:
            self._weigh(self._value, self._value.start + grammar.position)
        return used

    def _weigh(self, value: Value, end: int) -> None:
        """Decide from its start whether a value in brackets was meant as JSON."""
        if value.is_container() and not value.is_meant:
            head = self._text.slice(value.start, min(end, value.start + _CITATION_CHARS))
            value.is_meant = len(head) == _CITATION_CHARS or '"' in head or "\n" in head

    def _end_value(self, grammar: Grammar) -> None:
        value = self._value
        self._grammar = None
        if not grammar.is_closed():
            self._end_broken(value, grammar.problem, value.start + grammar.problem_at)
            return
        value.stop = value.start + grammar.position
        self._weigh(value, value.stop)
        if value.opener in "-0123456789" and value.start < self._part_start < value.stop:
            reason = "a number in two text parts may be one value or two"
            self.found.add_problem(reason, self._part_start)
        if value.is_first:
            self._unconfirmed = value
        else:
            self.found.add_in_prose(value)

    def _end_broken(self, value: Value, reason: str, end: int) -> None:
        """Broken JSON on a line of its own may have been the real answer. The rest is prose."""
        self._weigh(value, end)
        culprit = self._text.slice(end, min(end + 1, self._text.size()))
        is_misquoted = value.is_container() and culprit in ("'", "\u201c", "\u2018")
        is_meant = value.is_meant or is_misquoted or self._is_awaited_list(value, end)
        if is_meant:
            self._note_break(reason, end)
        if is_meant and value.is_first:
            head = self._text.slice(value.start, end)
            is_taken_as_answer = self._may_fail_fast and value.opens_text
            if is_taken_as_answer or self.found.may_be_broken_answer(value, head):
                self.found.add_problem(reason, end)
        self.found.add_in_prose(value)
        self._note_prose()

    def _is_awaited_list(self, value: Value, end: int) -> bool:
        """Where only an array can be valid, a line that starts `[1, 2,,` is a broken one."""
        if not value.is_first or value.opener != "[":
            return False
        has_element = "," in self._text.slice(value.start, end)
        return has_element and self._preview.shape.takes_only_arrays()

    def _note_break(self, reason: str, position: int) -> None:
        if self._first_break is None:
            self._first_break = (reason, position)

    def _confirm(self) -> None:
        """Nothing followed the last value on its line, so it stands alone."""
        if self._unconfirmed is not None:
            self.found.add_alone(self._unconfirmed)
            self._unconfirmed = None

    def _demote(self) -> None:
        """Something follows the last value on its line, so it is part of the prose."""
        if self._unconfirmed is not None:
            self.found.add_in_prose(self._unconfirmed)
            self._unconfirmed = None

    def _before(self, size: int) -> str:
        return self._text.slice(max(self._offset - size, 0), self._offset)

    def _show(self) -> None:
        """Brackets in prose, such as `[1]` at the start of a line, must not flicker by."""
        value = self._previewed
        if value is None or self._is_preview_held:
            return
        found = self.found
        if value.is_meant or not found.has_prose or value is found.answer or self._is_list(value):
            self._preview.show()

    def _is_list(self, value: Value) -> bool:
        is_open = self._grammar is not None and value is self._value and value.opener == "["
        return is_open and "," in self._text.slice(value.start, self._text.size())

    def _fail_if_certain(self) -> None:
        """What may yet turn out to be prose beside the answer is never a fault."""
        value = self._previewed
        assert value is not None
        found = self.found
        preview = self._preview
        is_answer = value is found.answer and not found.may_be_citation(value)
        if preview.misfit is not None and (value.is_meant or is_answer):
            self._show()
            raise SchemaValidationError([preview.misfit])
        if found.problem is not None and self.stops_at_bad_syntax:
            self._show()
            raise invalid_json(found.problem[0], self._text.text(), found.problem[1])


def _count_leading_blanks(text: str) -> int:
    count = 0
    while count < len(text) and is_space(ord(text[count])):
        count += 1
    return count


def _count_trailing_blanks(text: str) -> int:
    end = len(text)
    while end > 0 and is_space(ord(text[end - 1])):
        end -= 1
    return len(text) - end
