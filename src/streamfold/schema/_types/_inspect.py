"""Reading a type's form. Only this module and `_records` know how `typing` spells things."""

import collections
import enum
import types
import typing
from collections import abc
from collections.abc import Iterator
from typing import Any, get_args, get_origin

from ..._errors import MisuseError
from ._forms import (
    Alias,
    Anything,
    Array,
    Custom,
    Dictionary,
    Form,
    FormReader,
    Labels,
    Leaf,
    Options,
    Positional,
    Record,
    Refined,
)
from ._hints import alias_target, member_types
from ._records import description_of, record_form

_ARRAYS: dict[Any, Any] = {
    list: list,
    abc.Sequence: list,
    abc.MutableSequence: list,
    abc.Collection: list,
    collections.deque: collections.deque,
    set: set,
    abc.MutableSet: set,
    frozenset: frozenset,
    abc.Set: frozenset,
}
_DICTIONARIES: dict[Any, Any] = {
    dict: dict,
    abc.Mapping: dict,
    abc.MutableMapping: dict,
    collections.OrderedDict: collections.OrderedDict,
}
# By name, because typing and typing_extensions each have their own.
_QUALIFIERS = {"Final", "Required", "NotRequired", "ReadOnly"}


def form_of(hint: Any) -> Form:
    origin, arguments = get_origin(hint), get_args(hint)
    base = origin or hint
    if hint is Any or hint is object:
        return Anything()
    if origin is typing.Annotated:
        return Refined(arguments[0], arguments[1:])
    if origin in (typing.Union, types.UnionType):
        return Options(arguments)
    if origin is typing.Literal:
        return _labels(arguments)
    if getattr(origin, "_name", None) in _QUALIFIERS:
        return Refined(arguments[0])
    if isinstance(hint, typing.NewType):
        return Refined(hint.__supertype__)
    if isinstance(hint, typing.TypeVar):
        constraints = hint.__constraints__
        return Options(constraints) if constraints else Refined(hint.__bound__ or Any)
    if type(base).__name__ == "TypeAliasType":
        return Alias(alias_target(hint))
    if not isinstance(base, type):
        return Leaf(types.NoneType if hint is None else hint)
    return _class_form(hint, base, arguments)


def _class_form(hint: Any, cls: type, arguments: tuple[Any, ...]) -> Form:
    if cls in _ARRAYS:
        return Array(arguments[0] if arguments else Any, _ARRAYS[cls])
    if cls in _DICTIONARIES:
        key, value = arguments or (str, Any)
        return Dictionary(key, value, _DICTIONARIES[cls])
    if cls is tuple:
        if not hasattr(hint, "__args__"):
            return Array(Any, tuple)
        return Array(arguments[0], tuple) if ... in arguments else Positional(arguments)
    if issubclass(cls, enum.Enum):
        return _labels(tuple(cls), description_of(cls))
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        members = member_types(hint)
        return Positional(tuple(members.get(name, Any) for name in cls._fields), cls._make)  # type: ignore[attr-defined]
    return record_form(hint, cls) or Leaf(hint)


def _labels(members: tuple[Any, ...], description: str | None = None) -> Labels:
    return Labels(tuple((label_of(member), member) for member in members), description)


def label_of(member: Any) -> Any:
    return member.value if isinstance(member, enum.Enum) else member


def parts_of(form: Form) -> tuple[Any, ...]:
    """The types that a form is made of."""
    match form:
        case Array(item):
            return (item,)
        case Positional(items) | Options(items):
            return items
        case Dictionary(key, value):
            return key, value
        case Record(fields=fields):
            return tuple(field.type for field in fields)
        case Refined(inner) | Alias(inner) | Custom(inner):
            return (inner,)
    return ()


def forms_within(hint: Any, read: FormReader = form_of) -> Iterator[tuple[Any, Form]]:
    """Each type that can be reached from `hint`, once, with its form."""
    seen = [hint]  # A list, because the metadata of Annotated need not be hashable.
    for each in seen:
        form = read(each)
        yield each, form
        for part in parts_of(form):
            if part not in seen:
                seen.append(part)


def branches_of(hint: Any, read: FormReader = form_of, depth: int = 0) -> Iterator[Form]:
    """The forms that a value of this type can have, with unions and wrappers opened."""
    if depth > 100:
        raise MisuseError("a type alias stands for itself, with no container in between")
    form = read(hint)
    if isinstance(form, Options | Refined | Alias):
        for part in parts_of(form):
            yield from branches_of(part, read, depth + 1)
    else:
        yield form
