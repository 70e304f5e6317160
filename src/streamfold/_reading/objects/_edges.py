"""Whether an object or array that shares its line with words is still plainly the answer.

It is if it opens or ends the text: `{"n": 2} is my answer`, or `Result: {"n": 2}`. It also is if
it takes up several lines. In the middle of a sentence it may be only an example.
"""

import re
from typing import Final

from ._layout import Value

_LEAD_IN_CHARS: Final = 200
_MARKUP: Final = " \t`*${"
_COLONS: Final = (":", "\uff1a")
_CITATIONS: Final = r"(?: ?\[\d{1,3}(?:, ?\d{1,3}){0,9}\])++"

_is_citation: Final = re.compile(_CITATIONS).fullmatch
_is_checkbox: Final = re.compile(r"\[ ?\]").fullmatch
_citations_end_line: Final = re.compile(rf"{_CITATIONS}\.?[ \t\r]*+$", re.MULTILINE).match
# What JSON goes on with, such as `, "b": 2}` or `]`, is no word: the value closed too early.
_words_follow: Final = re.compile(
    rf"""[.,;!]?[ \t]++[-\u2013\u2014(]?[ ]?[^\W\d_]  # A space, and a letter.
      | [\u3002\uff0c]?[\u3040-\u9fff]  # Chinese and Japanese need no space.
      | \.\s*+$ | {_CITATIONS.replace(" ", "[ ]")}
    """,
    re.VERBOSE,
).match
_only_markup_follows: Final = re.compile(
    rf"(?:{_CITATIONS})?(?:[\s`*$}}]|\\[])]|</(?:answer|output|result|response|json)>)*+"
).fullmatch
_line_ends: Final = re.compile(r"[ \t\r]*+$", re.MULTILINE).match
# Some models put a fence's language on a line of its own.
_ends_in_fence_header: Final = re.compile(r"```\s++json\s++$").search
_has_letter: Final = re.compile(r"[^\W\d_]").search
_ends_in_key: Final = re.compile(r"""["']\s*:$""").search


def is_citation(json: str) -> bool:
    """Such as `[1]` or `[2, 3]`."""
    return _is_citation(json) is not None


def stands_apart(value: Value, text: str, text_end: int) -> bool:
    """Only blanks and end-of-sequence tokens come after `text_end`."""
    before = text[max(value.start - _LEAD_IN_CHARS, 0) : value.start]
    if value.is_in_code and not _ends_in_fence_header(before):
        return False
    line = before.rpartition("\n")[2]
    if _ends_in_key(line.rstrip(_MARKUP)):  # `"rows": [...]` is only a member.
        return False
    return (
        _begins_its_sentence(value, text)
        or _fills_several_lines(value, text, line)
        or _ends_the_text(value, text, text_end, line)
    )


def _begins_its_sentence(value: Value, text: str) -> bool:
    """It opens the text and words follow, or it has a line to itself but for citation marks."""
    if not value.is_first or _may_be_a_mark(text[value.start : value.stop]):
        return False
    if _citations_end_line(text, value.stop):
        return True
    return value.opens_text and _words_follow(text, value.stop) is not None


def _fills_several_lines(value: Value, text: str, line: str) -> bool:
    """As JSON that is indented does, after "Here it is: ". `line` is what precedes it there."""
    if text.find("\n", value.start, value.stop) < 0 or _line_ends(text, value.stop) is None:
        return False
    lead_in = line.rstrip(_MARKUP)
    return lead_in == "" or lead_in.endswith(_COLONS)


def _ends_the_text(value: Value, text: str, text_end: int, line: str) -> bool:
    """Words lead up to it on its `line`, and nothing follows but markup such as a closing fence."""
    json = text[value.start : value.stop]
    if is_citation(json) and "," not in json:
        return False
    if not _has_letter(line) or line.endswith(("}", "]")):
        return False
    if _only_markup_follows(text, value.stop, text_end) is None:
        return False
    if line.rstrip(_MARKUP).endswith(_COLONS):
        return True
    is_subscript = value.opener == "[" and not line.endswith(tuple(_MARKUP))  # As in `row["name"]`.
    # Without a colon, "as shown in [1, 2]" and "it returns {}" are plain prose.
    return value.is_meant and not is_subscript


def _may_be_a_mark(json: str) -> bool:
    return is_citation(json) or _is_checkbox(json) is not None
