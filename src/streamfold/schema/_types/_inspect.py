"""The fields and names of classes, as `typing` and the class libraries spell them."""

import dataclasses
import enum
import inspect
import sys
import types
import typing
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Generic, Literal, TypeVar, get_args, get_origin, get_type_hints

import attrs
import msgspec

from ..._errors import MisuseError
from ._constraints import Keywords, validator_keywords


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
    is_typed_dict = issubclass(cls, dict) and hasattr(cls, "__required_keys__")
    is_struct = issubclass(cls, msgspec.Struct)
    return is_typed_dict or is_struct or attrs.has(cls) or dataclasses.is_dataclass(cls)


def fields_of(hint: Any, cls: Any) -> Iterator[Field]:
    if issubclass(cls, msgspec.Struct):
        return _struct_fields(hint, cls)
    if attrs.has(cls):
        return _attrs_fields(hint, cls)
    if dataclasses.is_dataclass(cls):
        return _dataclass_fields(hint, cls)
    members, required = member_types(hint).items(), cls.__required_keys__
    return (Field(k, k, k, member, _is_required(member, k in required)) for k, member in members)


def json_value(member: Any) -> Any:
    return member.value if isinstance(member, enum.Enum) else member


def description_of(cls: type) -> str | None:
    """A class's own docstring. One that Python made up says nothing to a model."""
    text = vars(cls).get("__doc__")
    is_own = isinstance(text, str) and not text.startswith((f"{cls.__name__}(", "An enumeration."))
    return inspect.cleandoc(str(text)) or None if is_own else None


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


def _is_required(member: Any, by_default: bool) -> bool:
    # __required_keys__ misses the qualifiers of postponed annotations.
    qualifier = getattr(get_origin(member), "__name__", None)
    if qualifier in ("Annotated", "ReadOnly"):
        return _is_required(get_args(member)[0], by_default)
    return qualifier == "Required" or (by_default and qualifier != "NotRequired")


def _struct_fields(hint: Any, cls: Any) -> Iterator[Field]:
    config = cls.__struct_config__
    if config.tag_field is not None:
        key = config.tag_field
        yield Field(key, key, key, Literal[config.tag], required=False)
    for field in msgspec.structs.fields(hint):
        yield Field(field.name, field.encode_name, field.name, field.type, field.required)


def _refine(member: Any, metadata: Mapping[Any, Any], keywords: dict[str, Any]) -> Any:
    notes = {key: metadata[key] for key in ("title", "description", "examples") if key in metadata}
    return Annotated[member, Keywords(notes | keywords)] if notes or keywords else member


def name_of(hint: Any) -> str:
    """A type's short name, such as `Page[Row]`."""
    name = getattr(get_origin(hint) or hint, "__name__", None) or repr(hint)
    arguments = get_args(hint)
    return f"{name}[{', '.join(map(name_of, arguments))}]" if arguments else name


def member_types(hint: Any) -> dict[str, Any]:
    """The types of the members of a class, or of a generic class with its arguments."""
    cls = get_origin(hint) or hint
    members = _resolve(cls, cls)
    for base in vars(cls).get("__orig_bases__", cls.__bases__):
        parent = get_origin(base) or base
        if isinstance(parent, type) and issubclass(parent, Generic) and parent is not Generic:
            declared = _resolve(parent, parent)
            for name, inherited in member_types(base).items():
                if members[name] == declared[name]:
                    members[name] = inherited
    arguments = _arguments(hint)
    return {name: _substitute(member, arguments) for name, member in members.items()}


def alias_target(hint: Any) -> Any:
    """What a `type` statement stands for."""
    alias = get_origin(hint) or hint
    holder = types.SimpleNamespace(__annotations__={"value": alias.__value__})
    target = _resolve(holder, alias, vars(sys.modules[alias.__module__]))["value"]
    return _substitute(target, _arguments(hint))


def _resolve(holder: Any, owner: Any, module: dict[str, Any] | None = None) -> dict[str, Any]:
    # With its own name in scope, a type defined in a function can refer to itself.
    classes = (each for each in getattr(owner, "__dict__", {}).values() if isinstance(each, type))
    nested = [each for each in classes if each.__qualname__.startswith(f"{owner.__qualname__}.")]
    known = (*nested, *getattr(owner, "__type_params__", ()), owner)
    try:
        return get_type_hints(holder, module, {k.__name__: k for k in known}, include_extras=True)
    except NameError as error:
        raise MisuseError(f"cannot resolve the type hints of {name_of(owner)}: {error}") from error


def _arguments(hint: Any) -> dict[Any, Any]:
    parameters = getattr(get_origin(hint), "__parameters__", ())
    return dict(zip(parameters, get_args(hint), strict=False))


def _substitute(hint: Any, arguments: dict[Any, Any]) -> Any:
    if isinstance(hint, TypeVar):
        return arguments.get(hint, hint)
    if arguments and get_origin(hint) and getattr(hint, "__parameters__", ()):
        return hint[tuple(arguments.get(each, each) for each in hint.__parameters__)]
    return hint
