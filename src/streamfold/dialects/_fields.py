"""Typed reads from a payload. Null always means absent.

Content of the wrong type is a `ProtocolError`, since skipping it would lose part of the answer.
An id, a name or a count of the wrong type is merely absent; the native message still has it.
"""

import json
from typing import Final

from .._errors import ProtocolError
from ._dialect import JSONObject

_dump: Final = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def text_at(source: JSONObject, key: str) -> str:
    """The string at `key`, or `""`. Raises `ProtocolError` for another type."""
    value = source.get(key)
    if isinstance(value, str):
        return value
    _require_absent(value, key, "a string")
    return ""


def object_at(source: JSONObject, key: str) -> JSONObject:
    """The object at `key`, or `{}`. Raises `ProtocolError` for another type."""
    value = source.get(key)
    if isinstance(value, dict):
        return value
    _require_absent(value, key, "an object")
    return {}


def objects_at(source: JSONObject, key: str) -> list[JSONObject]:
    """The objects in the list at `key`, less nulls. Raises `ProtocolError` for another type."""
    value = source.get(key)
    if not isinstance(value, list):
        _require_absent(value, key, "a list")
        return []
    for element in value:
        if not isinstance(element, dict):
            _require_absent(element, key, "a list of objects")
            return objects_at({key: [other for other in value if other is not None]}, key)
    return value


def parts_at(source: JSONObject, key: str) -> list[JSONObject]:
    """`objects_at`, for content: it may be one part, and a part may be bare text."""
    content = source.get(key)
    elements = content if isinstance(content, list) else [content]
    parts = [{"text": element} if isinstance(element, str) else element for element in elements]
    return objects_at({key: parts}, key)


def index_at(source: JSONObject, key: str) -> int | None:
    index = count_at(source, key)
    if index is None:
        value = source.get(key)
        if isinstance(value, str) and value.isdecimal() and len(value) < 20:
            return int(value)
        _require_absent(value, key, "an integer")
    return index


def arguments_at(source: JSONObject, key: str) -> str:
    """A call's arguments as JSON text, whether they came as text or as a value."""
    value = source.get(key)
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    return "{}" if value == {} else _dump(value)


def label_at(source: JSONObject, key: str) -> str:
    """The string at `key`, or `""` if there is none."""
    value = source.get(key)
    return value if isinstance(value, str) else ""


def details_at(source: JSONObject, key: str) -> JSONObject:
    value = source.get(key)
    return value if isinstance(value, dict) else {}


def count_at(source: JSONObject, key: str) -> int | None:
    """The whole number at `key`, or `None` if there is none."""
    value = source.get(key)
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if isinstance(value, int) and not isinstance(value, bool) else None


def _require_absent(value: object, key: str, wanted: str) -> None:
    if value is not None:
        raise ProtocolError(f"a payload's {key!r} should be {wanted}, but it has {value!r:.80}")
