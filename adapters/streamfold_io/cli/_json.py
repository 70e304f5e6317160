"""Writes validated values as JSON, with every digit of a `Decimal`."""

import dataclasses
import json
import math
from collections import deque
from collections.abc import Mapping, Set
from decimal import Decimal
from typing import Any

import attrs
import msgspec

from ._escapes import visible_json

_encode = json.JSONEncoder(ensure_ascii=False).encode


def to_plain(value: Any) -> Any:
    """Dicts, lists and scalars, `Decimal` among them. Dates and the like become their ISO text."""
    if value is None or type(value) in (str, int, float, bool, Decimal):
        return value
    if isinstance(value, Mapping):
        return {_to_key(key): to_plain(member) for key, member in value.items()}
    if isinstance(value, list | tuple | deque | Set):
        return [to_plain(element) for element in value]
    # Not left to msgspec, which reorders an attrs class's fields and skips the private ones.
    if attrs.has(type(value)) or dataclasses.is_dataclass(value):
        fields = attrs.fields(type(value)) if attrs.has(type(value)) else dataclasses.fields(value)
        return {field.name: to_plain(getattr(value, field.name)) for field in fields if field.init}
    # Not left to pydantic, whose dump masks secrets, drops excluded fields and quotes a Decimal.
    if hasattr(value, "get_secret_value"):
        return to_plain(value.get_secret_value())
    if getattr(value, "__pydantic_root_model__", False):
        return to_plain(value.root)
    if hasattr(value, "model_dump"):
        aliases = {
            name: field.serialization_alias for name, field in type(value).model_fields.items()
        }
        return {aliases.get(name) or name: to_plain(member) for name, member in value}
    return msgspec.to_builtins(value, builtin_types=[Decimal], str_keys=True, enc_hook=str)


def dump(plain: Any) -> str:
    """One line of JSON that is safe on a terminal."""
    if isinstance(plain, dict):
        members = [f"{dump(str(key))}:{dump(member)}" for key, member in plain.items()]
        return "{" + ",".join(members) + "}"
    if isinstance(plain, list | tuple):
        return "[" + ",".join(map(dump, plain)) + "]"
    if isinstance(plain, Decimal):
        return str(plain) if plain.is_finite() else f'"{plain}"'
    if isinstance(plain, float) and not math.isfinite(plain):
        return f'"{_encode(plain)}"'
    return visible_json(_encode(plain))


def _to_key(key: object) -> str:
    plain = to_plain(key)
    return plain if isinstance(plain, str) else dump(plain)
