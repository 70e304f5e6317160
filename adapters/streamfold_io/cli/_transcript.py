"""A reply as styled text: its parts in order, each under a heading if it is not the answer."""

from collections.abc import Iterator
from typing import TypeAlias

from streamfold import OtherContent, ReasoningPart, RefusalPart, Reply, TextPart, ToolCall

from ._escapes import visible, visible_line

Piece: TypeAlias = tuple[str, str]
"""Text that is safe on a terminal, and its rich style."""

TEXT_STYLES = {"text": "", "commentary": "dim", "reasoning": "dim italic", "refusal": "yellow"}


def heading(kind: str, name: str = "") -> Piece:
    return f"[{visible_line(f'{kind} {name}'.rstrip())}]\n", "bold blue"


def transcribe(reply: Reply) -> Iterator[Piece]:
    """Every piece ends a line."""
    for choice in reply.choices:
        if len(reply.choices) > 1:
            yield heading("choice", str(choice.index))
        previous = "text"
        for part in choice.parts:
            kind, name, text = _read_part(part)
            if kind != "text" or previous != "text":
                yield heading(kind, name)
            if text:
                yield visible(text).removesuffix("\n") + "\n", TEXT_STYLES.get(kind, "")
            previous = kind


def _read_part(
    part: TextPart | ReasoningPart | RefusalPart | ToolCall | OtherContent,
) -> tuple[str, str, str]:
    match part:
        case TextPart():
            return "commentary" if part.commentary else "text", "", part.text
        case ReasoningPart():
            return "reasoning", "", part.text
        case RefusalPart():
            return "refusal", "", part.text
        case ToolCall():
            return "tool call" if part.complete else "unfinished call", part.name, part.arguments
        case OtherContent():
            return "other", part.kind, ""
