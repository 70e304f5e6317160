"""Leaves a server tool's work out of a reply, with whatever the vendor would refuse without it.

A *gap* is an `OtherContent` whose `native` is `None`. It stands where content was left out.
"""

import attrs

from .._reply import OtherContent, TextPart, ToolCall
from ..dialects._internal_requests import is_thought
from ._allow_list import allowed_data
from ._restoring import PostedPart


def tool_work_as_gaps(parts: list[PostedPart]) -> list[PostedPart]:
    """All of it goes as one, since vendors refuse a tool's call without its result."""
    return [_as_gap_if_tool_work(part) for part in parts]


def without_gaps(parts: list[PostedPart]) -> list[PostedPart]:
    """The parts without their gaps, and without the thinking that a vendor would then refuse.

    OpenAI: [thinking, gap, text]            ->  [text]
    Claude: [thinking, gap, thinking, text]  ->  [text]
    """
    if not any(_is_gap(part) for part in parts):
        return parts
    kept: list[PostedPart] = []
    dialect_of_gap: str | None = None  # Set while the part before is a gap.
    joins_thinking = False
    for part in parts:
        if isinstance(part, OtherContent) and _is_gap(part):
            dialect_of_gap = part.vendor.dialect if part.vendor else None
            if dialect_of_gap == "openai-responses":
                # OpenAI refuses a reasoning item without the item that it led to.
                _drop_last_thinking(kept)
            continue
        follows_claudes_gap = dialect_of_gap in ("anthropic", "bedrock")
        if follows_claudes_gap and _ends_in_thinking(kept) and is_thought(part):
            joins_thinking = True
        kept.append(_without_pointers(part))
        dialect_of_gap = None
    if joins_thinking:  # Claude refuses a run of thinking blocks that is not the run it wrote.
        return [part for part in kept if not is_thought(part)]
    return kept


def _is_gap(part: PostedPart) -> bool:
    return isinstance(part, OtherContent) and part.native is None


def _as_gap_if_tool_work(part: PostedPart) -> PostedPart:
    if isinstance(part, OtherContent) and part.kind != "compaction" and not is_thought(part):
        return attrs.evolve(part, native=None)
    return part


def _without_pointers(part: PostedPart) -> PostedPart:
    """A citation points into a search's results, and a call's `caller` to code that ran."""
    if isinstance(part, (TextPart, ToolCall)) and part.vendor:
        return attrs.evolve(part, vendor=allowed_data(part.vendor, None))
    return part


def _drop_last_thinking(parts: list[PostedPart]) -> None:
    while _ends_in_thinking(parts):
        parts.pop()


def _ends_in_thinking(parts: list[PostedPart]) -> bool:
    return len(parts) > 0 and is_thought(parts[-1])
