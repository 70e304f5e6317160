"""The tags that models put around reasoning in their text, and the tokens after the text's end.

Tags are matched in any case. Only the start of a tag is ever carried from one piece of text to the
next, so the cost is linear however the text is cut.
"""

import enum
from typing import Final, final

from .scan import is_space


class Section(enum.Enum):
    """The sections of `<think> Hm.</think> Hello`, in order."""

    BEFORE = enum.auto()
    """The opening tag, and the blanks around it."""
    THOUGHT = enum.auto()
    AFTER = enum.auto()
    """The closing tag, and the blanks that follow."""
    TEXT = enum.auto()


BYTE_ORDER_MARK: Final = 0xFEFF
UNDECIDED: Final = "..."
"""What `tag_at` gives when only more text can tell, as after `</thi`."""

_NAMES: Final = (
    "think thinking thought thoughts reasoning reflection scratchpad seed:think mm:think "
    "thinking_process thought_process inner_monologue"
)
# gpt-oss writes messages, each with a header that names its channel, and ends each with this.
_END_OF_MESSAGE: Final = "<|end|>"
_FINAL_HEADER: Final = "<|end|><|start|>assistant<|channel|>final<|message|>"
_OTHER_FINAL_HEADERS: Final = (
    "<|end|><|channel|>final<|message|>",
    "<|end|><|start|>assistant<|channel|>final <|constrain|>json<|message|>",
    "<|end|><|start|>assistant<|channel|>final<|constrain|>json<|message|>",
    "<|end|><|start|>assistant<|channel|>final json<|message|>",
)
CLOSING_TAGS: Final[dict[str, str]] = {
    **{f"<{name}>": f"</{name}>" for name in _NAMES.split()},
    "[think]": "[/think]",
    "◁think▷": "◁/think▷",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis<|message|>": _FINAL_HEADER,
    "<|start|>assistant<|channel|>analysis<|message|>": _FINAL_HEADER,
    "<|start_thinking|>": "<|end_thinking|>",
    "<|begin_of_thought|>": "<|end_of_thought|>",
}
"""Each opening tag, and the tag that closes its block."""

SILENT_TOKENS: Final = (
    "</s>",
    "<eos>",
    "<end_of_turn>",
    "<seed:eos>",
    "<turn|>",
    "<|channel|>final<|message|>",
    "<|end|>",
    "<|end_of_text|>",
    "<|end_of_turn|>",
    "<|end_of_turn_token|>",
    "<|end_response|>",
    "<|endoftext|>",
    "<|eom_id|>",
    "<|eos|>",
    "<|eot|>",
    "<|eot_id|>",
    "<|im_end|>",
    "<|return|>",
    "<|start_response|>",
    "<\uff5cend▁of▁sentence\uff5c>",
    "[eos]",
    "[|endofturn|]",
)
"""They end a sequence or announce the answer, and say nothing themselves."""

_TAGS: Final[frozenset[str]] = frozenset(
    [*CLOSING_TAGS, *CLOSING_TAGS.values(), *_OTHER_FINAL_HEADERS, *SILENT_TOKENS]
)
_STARTS: Final[frozenset[str]] = frozenset(
    [tag[:size] for tag in _TAGS for size in range(1, len(tag))]
)
_CLOSING_QUOTES: Final = {"`": "`", "'": "'", '"': '"', "\u2018": "\u2019", "“": "”", "「": "」"}
# More blanks than this before a tag make it plain text, so that little is ever held back.
_MAX_LEADING_BLANKS: Final = 256


def closes(opening: str, tag: str) -> bool:
    """Whether `tag` can end the block that `opening` began. Both are in lower case."""
    closing = CLOSING_TAGS.get(opening)
    if closing == _FINAL_HEADER and (tag == _END_OF_MESSAGE or tag in _OTHER_FINAL_HEADERS):
        return True
    return tag == closing


def tag_at(text: str, index: int, is_last: bool, before: str = "") -> str:
    """The longest tag at `index`, in lower case, or `""`. `is_last` says that no text follows.

    `before` is the two characters before it. A model that writes "I close with `</think>`" is only
    speaking of the tag, so a quoted one does not count. The backticks of a fence are no quote.
    """
    found = ""
    for stop in range(index + 1, len(text) + 1):
        start = text[index:stop].lower()
        if start in _TAGS and len(start) == stop - index:
            found = start
        if start not in _STARTS:
            break
    else:
        if not is_last:
            return UNDECIDED
    if not found or before[-1:] not in _CLOSING_QUOTES or before == "``":
        return found
    if index + len(found) == len(text) and not is_last:
        return UNDECIDED
    return "" if text.startswith(_CLOSING_QUOTES[before[-1]], index + len(found)) else found


@final
class ReasoningScanner:
    """Splits the blocks of reasoning that lead a text from the rest, as the text arrives.

    It gives pieces, each a section and some text. Joined, they are the text as it came.

    gpt-oss may follow its reasoning with other messages, such as a call, before any final one. They
    hold no answer, so by default they count as more of the block. With `keeps_other_messages`, the
    block stops at its own `<|end|>`, and they are text.
    """

    def __init__(self, keeps_other_messages: bool = False) -> None:
        self._keeps_other_messages = keeps_other_messages
        self.is_past = False
        """All further text is `Section.TEXT`, so the scanner is no longer needed."""
        self.opening_tag = ""
        """The tag of the block that is open, if one is."""
        self._section = Section.TEXT
        self._carry = ""
        self._before = ""

    def feed(self, text: str, is_last: bool = False) -> list[tuple[Section, str]]:
        """With `is_last`, it also gives up what was held back as the possible start of a tag."""
        text = self._carry + text
        pieces: list[tuple[Section, str]] = []
        index = 0
        while index < len(text):
            stop = self._read(text, index, is_last)
            if stop == index:
                break
            pieces.append((self._section, text[index:stop]))
            index = stop
        self._before = self._two_before(text, index)
        self._carry = text[index:]
        return pieces

    def _two_before(self, text: str, index: int) -> str:
        return text[index - 2 : index] if index >= 2 else (self._before + text[:index])[-2:]

    def _read(self, text: str, start: int, is_last: bool) -> int:
        """Set the section of the next piece and return its end, or `start` if it must wait."""
        if self.is_past:
            return len(text)
        if self.opening_tag:
            return self._read_block(text, start, is_last)
        index = start
        while index < len(text) and (
            is_space(ord(text[index])) or ord(text[index]) == BYTE_ORDER_MARK
        ):
            index += 1
        if index > start and self._section is Section.AFTER:
            return index
        tag = tag_at(text, index, is_last) if index - start <= _MAX_LEADING_BLANKS else ""
        if tag == UNDECIDED:
            return start
        if tag in CLOSING_TAGS:
            self.opening_tag = tag
            self._section = Section.BEFORE
            return index + len(tag)
        self.is_past = True
        self._section = Section.TEXT
        return len(text)

    def _ends_block(self, tag: str) -> bool:
        if tag == _END_OF_MESSAGE and not self._keeps_other_messages:
            return False
        return closes(self.opening_tag, tag)

    def _read_block(self, text: str, start: int, is_last: bool) -> int:
        index = start
        while self._section is Section.BEFORE and index < len(text) and is_space(ord(text[index])):
            index += 1
        if index > start:
            return index
        closing = CLOSING_TAGS[self.opening_tag]
        tag = ""
        index = text.find(closing[0], start)
        while index >= 0:
            tag = tag_at(text, index, is_last, self._two_before(text, index))
            if tag == UNDECIDED or self._ends_block(tag):
                break
            index = text.find(closing[0], index + 1)
        if index != start:
            self._section = Section.THOUGHT
            return len(text) if index < 0 else index
        if tag == UNDECIDED:
            return start
        self.opening_tag = ""
        self._section = Section.AFTER
        return start + len(tag)
