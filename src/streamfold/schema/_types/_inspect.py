"""What classes declare: their fields and their descriptions."""

import dataclasses
import inspect
import typing
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, get_args, get_origin

import attrs
import msgspec

from ._constraints import NOTES, Constraints, validator_keywords
from ._generics import is_typed_dict, member_types


class Field(typing.NamedTuple):
    """A member of a class: `key` in JSON, and `parameter` in the call that builds an instance."""

    name: str
    key: str
    parameter: str
    type: Any
    required: bool
    default: Any = ...
    """`...` if there is none."""


def has_fields(cls: type) -> bool:
    is_struct = issubclass(cls, msgspec.Struct)
    return is_typed_dict(cls) or is_struct or attrs.has(cls) or dataclasses.is_dataclass(cls)


def fields_of(hint: Any, cls: Any) -> Iterator[Field]:
    if issubclass(cls, msgspec.Struct):
        key = cls.__struct_config__.tag_field
        if key is not None:
            yield Field(key, key, key, Literal[cls.__struct_config__.tag], required=False)
        for field in msgspec.structs.fields(hint):
            yield Field(field.name, field.encode_name, field.name, field.type, field.required)
    elif attrs.has(cls):
        yield from _attrs_fields(hint, cls)
    elif dataclasses.is_dataclass(cls):
        yield from _dataclass_fields(hint, cls)
    else:
        for key, member in member_types(hint).items():
            yield Field(key, key, key, member, _is_required(member, key in cls.__required_keys__))


def description_of(cls: type) -> str | None:
    """A class's own docstring. One that Python made up says nothing to a model."""
    text = vars(cls).get("__doc__")
    if not isinstance(text, str) or text.startswith((f"{cls.__name__}(", "An enumeration.")):
        return None
    return inspect.cleandoc(text) or None


def _attrs_fields(hint: Any, cls: Any) -> Iterator[Field]:
    members = member_types(hint)
    for field in attrs.fields(cls):
        if field.init:
            # After a converter, a validator no longer speaks of the value in the JSON.
            keywords = {} if field.converter else validator_keywords(field.validator)
            member = _refine(members.get(field.name, field.type or Any), field.metadata, keywords)
            required = field.default is attrs.NOTHING
            default = ... if required else field.default
            yield Field(field.name, field.name, field.alias, member, required, default)


def _dataclass_fields(hint: Any, cls: Any) -> Iterator[Field]:
    members = member_types(hint)
    for name, field in cls.__dataclass_fields__.items():
        member = members[name]
        if field.init and (get_origin(member) or member) is not typing.ClassVar:
            required = field.default is field.default_factory is dataclasses.MISSING
            member = _refine(member, field.metadata, {})
            default = ... if field.default is dataclasses.MISSING else field.default
            yield Field(name, name, name, member, required, default)


def _is_required(member: Any, by_default: bool) -> bool:
    # __required_keys__ misses the qualifiers of postponed annotations.
    qualifier = getattr(get_origin(member), "__name__", None)
    if qualifier in ("Annotated", "ReadOnly"):
        return _is_required(get_args(member)[0], by_default)
    return qualifier == "Required" or (by_default and qualifier != "NotRequired")


def _refine(member: Any, metadata: Mapping[Any, Any], keywords: dict[str, Any]) -> Any:
    notes = {key: metadata[key] for key in NOTES if key in metadata}
    return Annotated[member, Constraints(notes | keywords)] if notes or keywords else member
