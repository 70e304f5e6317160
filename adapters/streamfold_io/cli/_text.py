"""Replies as text that can't act on a terminal, whatever a model or server sent."""

import re
from collections.abc import Iterable, Iterator
from typing import TypeAlias

from streamfold import OtherContent, Part, Reply, TextPart, ToolCall

Run: TypeAlias = tuple[str, str]
"""Some text, and its style in rich's words."""

# C0 but for tab and newline, DEL, C1, the bidi controls, line separators and lone surrogates.
_ACTIVE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


_STYLES = {"commentary": "dim", "reasoning": "dim italic", "refusal": "yellow"}


def visible(text: str) -> str:
    """Spell out each control character as Python would, such as `\\x1b`."""
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def visible_line(text: str) -> str:
    """As `visible`, for a name that must not start a line of its own."""
    return visible(text).replace("\n", "\\n")


def visible_json(json_text: str) -> str:
    """Escape the control characters that JSON allows raw. The value stays the same."""
    return _ACTIVE.sub(lambda found: f"\\u{ord(found[0]):04x}", json_text)


def heading(title: str) -> Run:
    return f"[{visible_line(title.rstrip())}]\n", "bold blue"


def transcribe(reply: Reply) -> Iterator[Run]:
    """The reply as whole lines that are safe on a terminal."""
    for choice in reply.choices:
        if len(reply.choices) > 1:
            yield heading(f"choice {choice.index}")
        yield from ((visible(text), style) for text, style in outline(choice.parts))


def outline(parts: Iterable[Part], unfinished: str = "unfinished call") -> Iterator[Run]:
    """Each part's lines as they came, below a heading. Text alone needs no heading."""
    previous_title = "text"
    for part in parts:
        text = _text_of(part)
        only_carries_a_signature = not text and not isinstance(part, ToolCall | OtherContent)
        if only_carries_a_signature:
            continue
        title = _title_of(part, unfinished)
        if title != "text" or previous_title != "text":
            yield heading(title)
        if text:
            yield text.removesuffix("\n") + "\n", _STYLES.get(title, "none")
        previous_title = title


def _text_of(part: Part) -> str:
    if isinstance(part, ToolCall):
        return part.arguments
    if isinstance(part, OtherContent):
        return ""
    return part.text


def _title_of(part: Part, unfinished: str) -> str:
    if isinstance(part, ToolCall):
        kind = "tool call" if part.complete else unfinished
        return f"{kind} {part.name}"
    if isinstance(part, OtherContent):
        return f"other {part.kind}"
    if isinstance(part, TextPart) and part.commentary:
        return "commentary"
    return part.type
