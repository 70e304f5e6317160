"""The fields of attrs classes, dataclasses, TypedDicts, msgspec Structs and pydantic models."""

import dataclasses
import inspect
import typing
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, get_args, get_origin

import attrs
import msgspec

from ._constraints import Keywords
from ._forms import Alias, Field, Form, Positional, Record
from ._hints import member_types
from ._validators import validator_keywords


def record_form(hint: Any, cls: type) -> Form | None:
    """The form of a class with fields, or `None` for any other class."""
    if hasattr(cls, "__pydantic_fields__"):
        fields = tuple(_pydantic_fields(cls))
        if getattr(cls, "__pydantic_root_model__", False):
            return Alias(fields[0].type)
    elif issubclass(cls, msgspec.Struct):
        fields = tuple(_struct_fields(hint, cls))
        if cls.__struct_config__.array_like:
            return Positional(tuple(field.type for field in fields))
    elif attrs.has(cls):
        fields = tuple(_attrs_fields(hint, cls))
    elif dataclasses.is_dataclass(cls):
        fields = tuple(_dataclass_fields(hint, cls))
    elif issubclass(cls, dict) and hasattr(cls, "__required_keys__"):
        fields = tuple(_typeddict_fields(hint, cls))
    else:
        return None
    return Record(cls, fields, description_of(cls))


def description_of(cls: type) -> str | None:
    """A class's own docstring. One that Python made up says nothing to a model."""
    text = vars(cls).get("__doc__")
    if (
        not isinstance(text, str)
        or text.startswith(f"{cls.__name__}(")
        or text == "An enumeration."
    ):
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
            member = member.type if isinstance(member, dataclasses.InitVar) else member
            required = field.default is field.default_factory is dataclasses.MISSING
            member = _refine(member, field.metadata, {})
            default = ... if field.default is dataclasses.MISSING else field.default
            yield Field(name, name, name, member, required, default)


def _typeddict_fields(hint: Any, cls: Any) -> Iterator[Field]:
    for name, member in member_types(hint).items():
        yield Field(name, name, name, member, _is_required(member, name in cls.__required_keys__))


def _is_required(member: Any, by_default: bool) -> bool:
    # __required_keys__ misses the qualifiers of postponed annotations.
    match getattr(get_origin(member), "__name__", None):
        case "Required":
            return True
        case "NotRequired":
            return False
        case "Annotated" | "ReadOnly":
            return _is_required(get_args(member)[0], by_default)
    return by_default


def _struct_fields(hint: Any, cls: Any) -> Iterator[Field]:
    config = cls.__struct_config__
    if config.tag_field is not None:
        key = config.tag_field
        yield Field(key, key, key, Literal[config.tag], required=False)
    for field in msgspec.structs.fields(hint):
        yield Field(field.name, field.encode_name, field.name, field.type, field.required)


def _pydantic_fields(cls: Any) -> Iterator[Field]:
    for name, field in cls.__pydantic_fields__.items():
        alias = field.validation_alias
        choices = getattr(alias, "choices", [alias])
        member = _annotate(field.annotation, field.metadata)
        for key in [choice for choice in choices if isinstance(choice, str)] or [name]:
            yield Field(name, key, name, member, field.is_required())


def _refine(member: Any, metadata: Mapping[Any, Any], keywords: dict[str, Any]) -> Any:
    notes = {key: metadata[key] for key in ("title", "description", "examples") if key in metadata}
    return _annotate(member, [Keywords(notes | keywords)] if notes or keywords else [])


def _annotate(member: Any, metadata: list[Any]) -> Any:
    return Annotated[member, *metadata] if metadata else member
