"""Values and replies as text that can't act on a terminal, whatever a model or server sent."""

import json
import math
import re
import sys
from collections import UserString
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any, TypeAlias

import streamfold
from streamfold import Item, OtherContent, Part, Reply, ToolCall, Valid

Run: TypeAlias = tuple[str, str]
"""Some text, and its style in rich's words."""

# C0 but for tab and newline, DEL, C1, the bidi controls, line separators and lone surrogates.
_ACTIVE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)

_encode = json.JSONEncoder(ensure_ascii=False).encode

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


class Number(UserString):
    """A JSON number as it was written, such as 1.10, which a float would print as 1.1."""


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
    return streamfold.to_plain(event.value, schema, keep=(Decimal, Number, *secrets), default=str)


def dump(plain: Any, indent: str = "") -> str:
    """JSON that is safe on a terminal: one line, or a line for each member if `indent` is "\\n"."""
    return visible_json(_dump(plain, indent))


def _dump(plain: Any, indent: str) -> str:
    inner, colon = (f"{indent}  ", ": ") if indent else ("", ":")
    if plain and isinstance(plain, dict):
        members = [f"{inner}{_encode(str(key))}{colon}{_dump(plain[key], inner)}" for key in plain]
        return f"{{{','.join(members)}{indent}}}"
    if plain and isinstance(plain, list | tuple):
        return f"[{','.join([inner + _dump(element, inner) for element in plain])}{indent}]"
    if type(plain) in (int, Number):
        return str(plain)
    if isinstance(plain, Decimal):
        return str(plain) if plain.is_finite() else f'"{plain}"'
    if isinstance(plain, float) and not math.isfinite(plain):
        return f'"{_encode(plain)}"'
    if hasattr(plain, "get_secret_value"):
        return _dump(streamfold.to_plain(plain.get_secret_value(), default=str), indent)
    return _encode(plain)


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
    previous = "text"
    for part in parts:
        if isinstance(part, ToolCall):
            title = f"{'tool call' if part.complete else unfinished} {part.name}"
            text = part.arguments
        elif isinstance(part, OtherContent):
            title, text = f"other {part.kind}", ""
        elif text := part.text:
            title = "commentary" if getattr(part, "commentary", False) else part.type
        else:
            continue  # It only carries a signature.
        if title != "text" or previous != "text":
            yield heading(title)
        if text:
            yield text.removesuffix("\n") + "\n", _STYLES.get(title, "none")
        previous = title
