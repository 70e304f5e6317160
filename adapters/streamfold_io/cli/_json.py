"""Values as JSON that keeps each number's digits, and is safe on a terminal."""

import json
import math
import sys
from collections import UserString
from decimal import Decimal
from typing import Any

import streamfold
from streamfold import Item, Valid

from ._text import visible_json

_encode = json.JSONEncoder(ensure_ascii=False).encode


class ExactNumber(UserString):
    """A JSON number as it was written, such as 1.10, which a float would print as 1.1."""


class ExactJSON:
    """The schema for any JSON, which keeps each number's digits."""

    def validate(self, text: str) -> Any:
        return json.loads(text, parse_float=ExactNumber)

    def json_schema(self) -> None:
        return None

    def at(self, pattern: object) -> "ExactJSON":
        return self


def plain_value(event: Valid[Any] | Item, schema: Any = None) -> Any:
    """A validated value as data for `dump`. For an item, `schema` is the whole answer's."""
    own_schema = event.schema if isinstance(event, Valid) else schema.at(event.path)
    kept_types = (Decimal, ExactNumber, *_secret_types())
    return streamfold.to_plain(event.value, own_schema, keep=kept_types, default=str)


def _secret_types() -> tuple[type, ...]:
    """pydantic would mask these, but whoever runs the command has asked to see the answer."""
    pydantic = sys.modules.get("pydantic")
    if pydantic is None:
        return ()
    return pydantic.Secret, pydantic.SecretStr, pydantic.SecretBytes


def dump(plain: Any, indent: str = "") -> str:
    """JSON that is safe on a terminal: one line, or a line for each member if `indent` is "\\n"."""
    return visible_json(_dump(plain, indent))


def _dump(plain: Any, indent: str) -> str:
    if hasattr(plain, "get_secret_value"):
        plain = streamfold.to_plain(plain.get_secret_value(), default=str)
    inner_indent = f"{indent}  " if indent else ""
    if isinstance(plain, dict):
        colon = ": " if indent else ":"
        members = [
            _encode(str(key)) + colon + _dump(value, inner_indent) for key, value in plain.items()
        ]
        return "{" + _lay_out(members, inner_indent, indent) + "}"
    if isinstance(plain, list | tuple):
        elements = [_dump(element, inner_indent) for element in plain]
        return "[" + _lay_out(elements, inner_indent, indent) + "]"
    return _dump_scalar(plain)


def _lay_out(members: list[str], inner_indent: str, closing_indent: str) -> str:
    """What stands between two brackets."""
    if not members:
        return ""
    return inner_indent + f",{inner_indent}".join(members) + closing_indent


def _dump_scalar(plain: Any) -> str:
    """JSON has no NaN or Infinity, so those become strings."""
    if type(plain) in (int, ExactNumber):
        return str(plain)
    if isinstance(plain, Decimal):
        return str(plain) if plain.is_finite() else f'"{plain}"'
    if isinstance(plain, float) and not math.isfinite(plain):
        return f'"{_encode(plain)}"'
    return _encode(plain)
