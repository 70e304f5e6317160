"""From a type hint to its position."""

from __future__ import annotations

import collections
import enum
import types
import typing
from collections import abc
from collections.abc import Iterator
from typing import Any, get_args, get_origin

import msgspec

from .._positions import Branch, Position
from ._inspect import alias_target, description_of, fields_of, has_fields, member_types
from ._positions import (
    Alias,
    Anything,
    Array,
    ClassType,
    Constants,
    Dictionary,
    Leaf,
    Options,
    Positional,
    Refined,
    TypePosition,
)

_ARRAYS: dict[Any, Any] = {
    **dict.fromkeys((list, abc.Sequence, abc.MutableSequence, abc.Collection), list),
    **dict.fromkeys((set, abc.MutableSet), set),
    **dict.fromkeys((frozenset, abc.Set), frozenset),
    collections.deque: collections.deque,
}
_DICTIONARIES: dict[Any, Any] = {
    **dict.fromkeys((dict, abc.Mapping, abc.MutableMapping), dict),
    collections.OrderedDict: collections.OrderedDict,
}
# By name, because typing and typing_extensions each have their own.
_QUALIFIERS = {"Final", "Required", "NotRequired", "ReadOnly"}


class TypeReader:
    """Makes the positions of one type and all that it contains. A library overrides its rules."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, bool], list[tuple[Any, TypePosition]]] = {}

    def position(self, hint: Any, naive: bool = False) -> TypePosition:
        """`naive` says that a time here has no offset."""
        # A hint need not be hashable, and unions are equal in any order, though order matters.
        alike = self._known.setdefault((repr(hint), naive), [])
        for known, position in alike:
            if known == hint:
                return position
        alike.append((hint, position := self.read(hint, naive)))
        return position

    def within(self, hint: Any) -> Iterator[TypePosition]:
        """The position of a type, and then those of all its parts, each once."""
        pending = [self.position(hint)]
        seen = {*pending}
        for position in pending:
            yield position
            fresh = [part for part in dict.fromkeys(position.parts) if part not in seen]
            seen.update(fresh)
            pending += fresh

    def validated(self, position: TypePosition) -> Position:
        """What validates a value of this type."""
        return position

    def adjusted(self, position: TypePosition, branch: Branch) -> Branch:
        """A branch as the library has it."""
        return branch

    def read(self, hint: Any, naive: bool) -> TypePosition:
        origin, arguments = get_origin(hint), get_args(hint)
        if hint is Any or hint is object:
            return Anything(self, hint)
        if origin is typing.Annotated:
            return Refined(self, hint, arguments[0], arguments[1:], naive)
        if origin in (typing.Union, types.UnionType):
            return Options(self, hint, arguments, naive)
        if origin is typing.Literal:
            return Constants(self, hint, arguments)
        if getattr(origin, "_name", None) in _QUALIFIERS:
            return self.position(arguments[0], naive)
        if isinstance(hint, typing.NewType):
            return self.position(hint.__supertype__, naive)
        if isinstance(hint, typing.TypeVar):
            options = hint.__constraints__
            return self.position(typing.Union[options or hint.__bound__ or Any], naive)  # noqa: UP007
        cls = origin or hint
        if type(cls).__name__ == "TypeAliasType":
            return Alias(self, hint, [alias_target(hint)])
        if not isinstance(cls, type) or hasattr(cls, "__pydantic_fields__"):
            return Leaf(self, types.NoneType if hint is None else hint, naive)
        if has_fields(cls):
            return self.position(hint) if naive else self.read_class(hint, cls)
        return self._read_container(hint, cls, arguments) or Leaf(self, hint, naive)

    def read_class(self, hint: Any, cls: Any) -> TypePosition:
        fields = list(fields_of(hint, cls))
        config = cls.__struct_config__ if issubclass(cls, msgspec.Struct) else None
        if config is not None and config.array_like:
            return Positional(self, hint, [f.type for f in fields], [f.name for f in fields])
        return ClassType(self, hint, fields, closed=bool(config and config.forbid_unknown_fields))

    def _read_container(self, hint: Any, cls: Any, arguments: Any) -> TypePosition | None:
        if cls in _ARRAYS:
            return Array(self, hint, arguments or [Any], _ARRAYS[cls])
        if cls in _DICTIONARIES:
            return Dictionary(self, hint, arguments or [str, Any], _DICTIONARIES[cls])
        if cls is tuple and (... in arguments or not hasattr(hint, "__args__")):
            return Array(self, hint, arguments[:1] or [Any], tuple)
        if cls is tuple:
            return Positional(self, hint, arguments)
        if issubclass(cls, enum.Enum):
            return Constants(self, hint, list(cls), description_of(cls))
        if issubclass(cls, tuple) and (names := getattr(cls, "_fields", None)) is not None:
            members = member_types(hint)
            return Positional(self, hint, [members.get(name, Any) for name in names], names)
        return None
