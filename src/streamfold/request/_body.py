"""Lays the caller's extra fields over a dialect's body, and encodes it."""

from collections.abc import Mapping
from typing import Any

from .._errors import MisuseError
from ..prompt import dump_json

# A schema is one value: mixed with another, it would mean neither.
_REPLACED_WHOLE = ("format", "response_format", "responseJsonSchema", "tool_choice", "toolChoice")


def write_body(body: Mapping[str, Any], extra: Mapping[str, Any]) -> bytes:
    try:
        return dump_json(_merge(body, extra), "the request").encode()
    except UnicodeEncodeError:
        raise MisuseError("the request's text has half a surrogate pair") from None


def _merge(base: Mapping[str, Any], extra: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for field, value in extra.items():
        old = base.get(field)
        if value is None:
            merged.pop(field, None)
        elif isinstance(old, Mapping) and isinstance(value, Mapping):
            merged[field] = value if field in _REPLACED_WHOLE else _merge(old, value)
        elif field == "tools" and isinstance(old, list) and isinstance(value, list | tuple):
            merged[field] = [*old, *value]
        else:
            merged[field] = value
    return merged
