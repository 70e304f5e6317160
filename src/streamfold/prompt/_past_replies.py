"""What a dialect can take of an earlier reply, which its own vendor or another one made."""

import itertools

import attrs

from .._reply import OtherContent, ReasoningPart, RefusalPart, TextPart, VendorData
from ._checks import expect
from ._given import GivenReply
from ._prompt import AssistantPart, CacheMark, PastCall
from ._words import join_words


def dialects_of(reply: GivenReply) -> list[str]:
    """The dialects that a reply shows that it came from. One that the app wrote shows none."""
    dialects = [] if reply.dialect is None else [reply.dialect]
    for part in reply.parts:
        vendor = getattr(part, "vendor", None)
        if vendor is not None:
            dialects.append(vendor.dialect)
    return dialects


def as_taken_by(
    dialect: str, part: TextPart | RefusalPart | ReasoningPart | OtherContent
) -> AssistantPart | None:
    """What a dialect can take of a part, if anything. Only its own vendor data means anything."""
    vendor = part.vendor
    if vendor is None:
        # Other content with no vendor data is an event that was never in the message.
        return None if isinstance(part, OtherContent) else part
    if vendor.dialect != dialect:
        is_words = isinstance(part, (TextPart, RefusalPart))
        return attrs.evolve(part, vendor=None) if is_words else None
    if isinstance(part, ReasoningPart) and vendor.field == "text":
        return _back_between_its_tags(part.text, vendor)
    return part


def _back_between_its_tags(reasoning: str, vendor: VendorData) -> TextPart | None:
    """Reasoning that came inside the text, as in "<think>...</think>". An edit loses the tags."""
    if not vendor.data:
        return None
    before = expect(vendor.data.get("before") or "", str, "vendor data")
    after = expect(vendor.data.get("after") or "", str, "vendor data")
    return TextPart(before + reasoning + after)


def as_portable(parts: list[AssistantPart]) -> tuple[AssistantPart, ...]:
    """Every vendor takes one text and then the calls. A cache mark stays where it is.

    ["Let me ", call, "look."]  ->  ["Let me look.", call]
    """
    if _is_portable(parts):
        return tuple(parts)
    words, calls = _separate_words_from_calls(parts)
    return (*_join_neighbouring_words(words), *calls)


def _is_portable(parts: list[AssistantPart]) -> bool:
    """Whether these are already calls alone, after one plain text at most."""
    for index, part in enumerate(parts):
        if isinstance(part, PastCall):
            continue
        if index > 0 or not isinstance(part, TextPart) or not part.text or part.commentary:
            return False
    return True


def _separate_words_from_calls(
    parts: list[AssistantPart],
) -> tuple[list[AssistantPart], list[AssistantPart]]:
    """A cache mark that comes after a call stays among the calls."""
    words: list[AssistantPart] = []
    calls: list[AssistantPart] = []
    for part in parts:
        if isinstance(part, PastCall) or (calls and _is_mark(part)):
            calls.append(part)
        elif isinstance(part, (TextPart, RefusalPart, CacheMark)):
            words.append(part)
    return words, calls


def _join_neighbouring_words(words: list[AssistantPart]) -> list[AssistantPart]:
    """["a", "b", mark, mark, "c"]  ->  ["ab", mark, "c"]"""
    joined: list[AssistantPart] = []
    for are_marks, run in itertools.groupby(words, _is_mark):
        if are_marks:
            joined.append(next(run))
        elif text := join_words(tuple(run)):
            joined.append(TextPart(text))
    return joined


def _is_mark(part: AssistantPart) -> bool:
    return isinstance(part, CacheMark)
