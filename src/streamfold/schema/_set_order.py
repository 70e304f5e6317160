"""Writes the sets in a schema in one order.

A set of strings iterates in another order in each process. A schema that followed it would change
the request's bytes, and a provider's prompt cache would never match.
"""

import json
from collections.abc import Mapping, Sequence, Set
from typing import Any

from .._base.json.order import in_fixed_order
from ._parts import without_root_models


def with_sets_ordered(written: Any, value: Any) -> Any:
    """`written` is `value` as a library wrote it in JSON. Orders each array that was a set."""
    value = without_root_models(value)
    if type(written) is dict:
        members = _members_by_key(value, written)
        return {key: with_sets_ordered(each, members.get(key)) for key, each in written.items()}
    if type(written) is list and isinstance(value, Sequence | Set) and len(written) == len(value):
        elements = list(map(with_sets_ordered, written, value))
        return in_fixed_order(elements) if isinstance(value, Set) else elements
    return written


def _members_by_key(value: Any, written: dict[str, Any]) -> dict[str, Any]:
    """The part of a mapping or an instance that was written under each key."""
    if isinstance(value, Mapping):
        if len(value) == len(written):  # Keys such as 1 have been respelt, but keep their order.
            return dict(zip(written, value.values(), strict=True))
        return dict(value)
    names = _names_by_key(type(value))
    return {key: getattr(value, names.get(key, key), None) for key in written}


def _names_by_key(cls: Any) -> dict[str, str]:
    """The fields of a Struct or a pydantic model, by the keys that they are written under."""
    if hasattr(cls, "__struct_fields__"):
        return dict(zip(cls.__struct_encode_fields__, cls.__struct_fields__, strict=True))
    fields = getattr(cls, "__pydantic_fields__", {})
    return {field.serialization_alias or name: name for name, field in fields.items()}


def set_as_array(value: object) -> list[Any]:
    """A `default` for `json.dumps`, for the sets that a library left in a schema."""
    if not isinstance(value, Set):
        raise TypeError(f"Object of type {type(value).__name__} is not JSON serializable")
    return in_fixed_order(json.loads(json.dumps(list(value), default=set_as_array)))
