"""Values and replies as text that can't act on a terminal, whatever a model or server sent."""

import json
import math
import re
import sys
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from streamfold import (
    Item,
    OtherContent,
    Part,
    ReasoningPart,
    RefusalPart,
    Reply,
    TextPart,
    ToolCall,
    Valid,
    to_plain,
)

# C0 but for tab and newline, DEL, C1, the bidi controls, line separators and lone surrogates.
_ACTIVE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)

_encode = json.JSONEncoder(ensure_ascii=False).encode

HEADING_STYLE = "bold blue"
TEXT_STYLES = {"text": "", "commentary": "dim", "reasoning": "dim italic", "refusal": "yellow"}


def visible(text: str) -> str:
    """Spell out each control character as Python would, such as `\\x1b`."""
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def visible_line(text: str) -> str:
    """As `visible`, for a name that must not start a line of its own."""
    return visible(text).replace("\n", "\\n")


def visible_json(json_text: str) -> str:
    """Escape the control characters that JSON allows raw. The value stays the same."""
    return _ACTIVE.sub(lambda found: f"\\u{ord(found[0]):04x}", json_text)


class Number:
    """A JSON number as it was written, such as 1.10, which a float would print as 1.1."""

    def __init__(self, text: str) -> None:
        self.text = text


class ExactJSON:
    """The schema for any JSON, which keeps each number's digits."""

    def validate(self, text: str) -> Any:
        return json.loads(text, parse_float=Number)

    def json_schema(self) -> None:
        return None

    def at(self, pattern: object) -> "ExactJSON":
        return self


def plain_value(event: Valid[Any] | Item, schema: Any = None) -> Any:
    """A validated value as data for `dump`. For an item, `schema` is the whole answer's."""
    pydantic = sys.modules.get("pydantic")
    # pydantic would mask these, but whoever runs the command has asked to see the answer.
    secrets = (pydantic.Secret, pydantic.SecretStr, pydantic.SecretBytes) if pydantic else ()
    schema = event.schema if isinstance(event, Valid) else schema.at(event.path)
    return to_plain(event.value, schema, keep=(Decimal, Number, *secrets), default=str)


def dump(plain: Any, indent: str = "") -> str:
    """JSON that is safe on a terminal: one line, or a line for each member if `indent` is "\\n"."""
    inner, colon = (f"{indent}  ", ": ") if indent else ("", ":")
    if plain and isinstance(plain, dict):
        members = [f"{inner}{dump(str(key))}{colon}{dump(plain[key], inner)}" for key in plain]
        return f"{{{','.join(members)}{indent}}}"
    if plain and isinstance(plain, list | tuple):
        return f"[{','.join([inner + dump(element, inner) for element in plain])}{indent}]"
    if isinstance(plain, Number):
        return plain.text
    if isinstance(plain, Decimal):
        return str(plain) if plain.is_finite() else f'"{plain}"'
    if isinstance(plain, float) and not math.isfinite(plain):
        return f'"{_encode(plain)}"'
    if hasattr(plain, "get_secret_value"):
        return dump(to_plain(plain.get_secret_value(), default=str), indent)
    return visible_json(_encode(plain))


def heading(kind: str, name: str = "") -> str:
    return f"[{visible_line(f'{kind} {name}'.rstrip())}]"


def transcribe(reply: Reply) -> Iterator[tuple[str, str]]:
    """The reply as whole lines that are safe on a terminal, each run with its rich style."""
    for choice in reply.choices:
        if len(reply.choices) > 1:
            yield heading("choice", str(choice.index)), HEADING_STYLE
        previous = "text"
        for part in choice.parts:
            kind, name, text = _read_part(part)
            if kind in TEXT_STYLES and not text:
                continue  # It only carries a signature.
            if kind != "text" or previous != "text":
                yield heading(kind, name), HEADING_STYLE
            if text:
                yield visible(text).removesuffix("\n"), TEXT_STYLES.get(kind, "")
            previous = kind


def _read_part(part: Part) -> tuple[str, str, str]:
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
