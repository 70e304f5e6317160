"""Whether an object or array that shares its line with words is still plainly the answer.

It is if it opens or ends the text: `{"n": 2} is my answer`, or `Result: {"n": 2}`. In the middle
of a sentence it may be only an example.
"""

import re
from typing import Final

from ._layout import Value

_LEAD_IN_CHARS: Final = 200
_MARKUP: Final = " \t`*${"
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
_only_markup_follows: Final = re.compile(rf"(?:{_CITATIONS})?[\s`*$}}]*+").fullmatch
_has_letter: Final = re.compile(r"[^\W\d_]").search
_ends_in_key: Final = re.compile(r"""["']\s*:$""").search


def is_citation(json: str) -> bool:
    """Such as `[1]` or `[2, 3]`."""
    return _is_citation(json) is not None


def begins_its_sentence(value: Value, text: str) -> bool:
    """It opens the text and words follow, or it has a line to itself but for citation marks."""
    if not value.is_first or _may_be_a_mark(text[value.start : value.stop]):
        return False
    if _citations_end_line(text, value.stop):
        return True
    return value.opens_text and _words_follow(text, value.stop) is not None


def ends_the_text(value: Value, text: str, text_end: int) -> bool:
    """Words lead up to it, and nothing follows but markup such as a closing fence."""
    json = text[value.start : value.stop]
    if value.is_in_code or (is_citation(json) and "," not in json):
        return False
    if _only_markup_follows(text, value.stop, text_end) is None:
        return False
    line = text[max(value.start - _LEAD_IN_CHARS, 0) : value.start].rpartition("\n")[2]
    lead_in = line.rstrip(_MARKUP)
    if not _has_letter(lead_in) or line.endswith(("}", "]")):
        return False
    if _ends_in_key(lead_in):  # `"rows": [...]` is only a member.
        return False
    if lead_in.endswith((":", "\uff1a")):
        return True
    is_subscript = value.opener == "[" and not line.endswith(tuple(_MARKUP))  # As in `row["name"]`.
    # Without a colon, "as shown in [1, 2]" and "it returns {}" are plain prose.
    return value.is_meant and not is_subscript


def _may_be_a_mark(json: str) -> bool:
    return is_citation(json) or _is_checkbox(json) is not None
