"""The one converter from Python values to plain data. It visits each value once."""

from __future__ import annotations

import dataclasses
import enum
import functools
import itertools
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Set
from typing import TYPE_CHECKING, Any

import attrs
import msgspec

from .json.order import in_fixed_order

if TYPE_CHECKING:
    from ..schema._internal import Branch

_SCALARS = frozenset({str, int, float, bool, type(None)})
_ARRAYS = (list, tuple, deque, Set)
# Their order differs in each process. In a tool's result, that would defeat a prompt cache.
_UNORDERED = (set, frozenset)


def to_plain(
    value: object,
    schema: object = None,
    *,
    keep: tuple[type, ...] = (),
    default: Callable[[Any], Any] | None = None,
) -> Any:
    """A copy of a value as dicts with string keys, lists and JSON's scalars.

    It takes pydantic models, attrs classes, dataclasses, Structs and enums. Dates, UUIDs and
    `Decimal`s become strings, and bytes base64. Sets are sorted. Instances of the `keep` types stay
    as they are. A field that is no part of a class's schema is left out: one with `init=False`, or
    with pydantic's `SkipJsonSchema`. With the `schema` that validated the value, such as
    `Valid.schema`, each field goes under the key that it was read from.

    `default` converts any other class, as in `json.dumps`. Without it, that is a `TypeError`.
    Raises `ValueError` for a value that contains itself.
    """
    root = getattr(schema, "root", None)  # A schema of the user's own has none.
    converter = _Converter(schema is not None, keep, default or _refuse)
    try:
        return converter.plain(value, list(getattr(root, "branches", ())))
    except RecursionError:
        raise ValueError("it is nested too deeply, or contains itself") from None


@attrs.frozen
class _Converter:
    has_schema: bool
    keep: tuple[type, ...]
    default: Callable[[Any], Any]

    def plain(self, value: Any, branches: list[Branch]) -> Any:
        """`branches` are what the schema allows here.

        The recursion stays in this method's own loops, so that a level takes one frame. Helpers
        or comprehensions would halve the depth that can be converted.
        """
        if type(value) in _SCALARS or isinstance(value, self.keep):
            return value
        if isinstance(value, _ARRAYS):
            elements = []
            for element, below in zip(value, _below_each_index(branches), strict=False):
                elements.append(self.plain(element, below))
            return in_fixed_order(elements) if isinstance(value, _UNORDERED) else elements
        branches = _branches_of(value, branches)
        if hasattr(value, "model_dump"):
            return self._model(value, branches)
        members = _members_by_key(value, branches)
        if members is None:
            return self._scalar(value)
        plain = {}
        for key, member in members.items():
            if type(member) not in _SCALARS:
                if member is msgspec.UNSET:
                    continue
                member = self.plain(member, _below(branches, str(key)))
            plain[key if type(key) is str else self._key(key)] = member
        return list(plain.values()) if _is_array_like(value) else plain

    def _model(self, model: Any, branches: list[Branch]) -> Any:
        options: dict[str, Any] = {"by_alias": True} if self.has_schema else {}
        is_subclass = bool(branches) and branches[0].cls is not type(model)
        if is_subclass:
            options["exclude"] = vars(model).keys() - branches[0].fields.keys()
        return self._corrected(model.model_dump(mode="json", **options), model)

    def _scalar(self, value: Any) -> Any:
        if isinstance(value, enum.Enum):
            return self.plain(value.value, [])
        # msgspec takes no subclass of a scalar, such as numpy's float or a template's markup.
        if isinstance(value, str):
            return str.__str__(value)
        if isinstance(value, int | float):
            return int(value) if isinstance(value, int) else float(value)
        return msgspec.to_builtins(value, enc_hook=self.default)

    def _key(self, key: object) -> str:
        plain = self.plain(key, [])
        return plain if type(plain) is str else msgspec.json.encode(plain).decode().strip('"')

    def _corrected(self, dumped: Any, value: Any) -> Any:
        """pydantic's dump of a value, which has run the app's serializers, put to our rules."""
        if isinstance(value, self.keep):
            return value
        if getattr(value, "__pydantic_root_model__", False):
            return self._corrected(dumped, value.root)
        if type(dumped) is list and isinstance(value, _ARRAYS) and len(dumped) == len(value):
            elements = list(map(self._corrected, dumped, value))
            return in_fixed_order(elements) if isinstance(value, _UNORDERED) else elements
        if type(dumped) is not dict:
            return dumped
        if isinstance(value, Mapping) and len(dumped) == len(value):
            members = map(self._corrected, dumped.values(), value.values())
            return dict(zip(dumped, members, strict=True))
        return self._corrected_fields(dumped, value)

    def _corrected_fields(self, dumped: dict[str, Any], value: Any) -> dict[str, Any]:
        """An instance's dump without its hidden fields. With a schema, it has the keys as read."""
        fields = getattr(type(value), "__pydantic_fields__", {})
        names = {field.serialization_alias: name for name, field in fields.items()}
        hidden = _hidden_fields(value.__class__)
        plain = {}
        for key, member in dumped.items():
            name: str = names.get(key) or key
            if name in hidden:
                continue
            if self.has_schema and name in fields:
                alias = fields[name].validation_alias or name
                if isinstance(alias, str):  # Not an AliasPath or AliasChoices.
                    key = alias
            if self.keep or type(member) not in _SCALARS:
                own = value.get(key) if isinstance(value, Mapping) else _field(value, name)
                member = self._corrected(member, own)
            plain[key] = member
        return plain


def _members_by_key(value: Any, branches: list[Branch]) -> Mapping[Any, Any] | None:
    """The members to write, under the schema's keys. With no schema, private ones stay out."""
    members = _members(value)
    if members is None:
        return None
    if branches:
        return _renamed(members, branches[0])
    if attrs.has(type(value)):
        return {name: member for name, member in members.items() if not name.startswith("_")}
    return members


def _is_array_like(value: Any) -> bool:
    return isinstance(value, msgspec.Struct) and value.__struct_config__.array_like


def _members(value: Any) -> Mapping[Any, Any] | None:
    """The members of a mapping, or of a class with fields by their names."""
    cls = type(value)
    if isinstance(value, Mapping):
        return value
    if isinstance(value, msgspec.Struct):
        return _struct_members(value)
    if not (attrs.has(cls) or dataclasses.is_dataclass(cls)):
        return None
    hidden = _hidden_fields(cls)
    fields = _declared(cls)
    return {field.name: getattr(value, field.name) for field in fields if field.name not in hidden}


def _struct_members(struct: msgspec.Struct) -> dict[str, Any]:
    """What msgspec would write, by key."""
    config = struct.__struct_config__
    names = struct.__struct_fields__
    members = {config.tag_field: config.tag} if config.tag_field else {}
    omitted = {}
    if config.omit_defaults and not config.array_like:
        # The defaults are those of the last fields.
        omitted = dict(zip(reversed(names), reversed(struct.__struct_defaults__), strict=False))
    for name, key in zip(names, struct.__struct_encode_fields__, strict=True):
        member = getattr(struct, name)
        if member is not omitted.get(name, msgspec.NODEFAULT):
            members[key] = member
    return members


def _declared(cls: Any) -> tuple[Any, ...]:
    if attrs.has(cls):
        return tuple(attrs.fields(cls))
    return dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()


@functools.lru_cache(maxsize=256)
def _hidden_fields(cls: type) -> set[str]:
    hidden = {field.name for field in _declared(cls) if not field.init}
    for name, field in getattr(cls, "__pydantic_fields__", {}).items():
        skipped = any(type(each).__name__ == "SkipJsonSchema" for each in field.metadata)
        if skipped or (field.init is False and dataclasses.is_dataclass(cls)):
            hidden.add(name)
    return hidden


def _field(value: Any, name: str) -> Any:
    """A field's value. A computed field is not computed a second time."""
    is_computed = isinstance(getattr(type(value), name, None), property)
    return None if is_computed else getattr(value, name, None)


def _branches_of(value: Any, branches: list[Branch]) -> list[Branch]:
    """The branches that may have made this instance or mapping, the nearest class first."""
    if not isinstance(value, Mapping):
        # A validator may have returned a subclass, whose own fields the schema lacks.
        bases = type(value).__mro__
        classes = [branch for branch in branches if branch.cls in bases]
        return sorted(classes, key=lambda branch: bases.index(branch.cls))
    mappings = (branch for branch in branches if branch.kind == "object" and branch.cls is None)
    return [each for each in mappings if not each.fields or each.fields.keys() >= value.keys()]


def _renamed(members: Mapping[Any, Any], branch: Branch) -> Mapping[Any, Any]:
    """The fields that the branch knows, each under its alias. A Struct's already have theirs."""
    if not branch.fields or (branch.cls and issubclass(branch.cls, msgspec.Struct)):
        return members
    renamed = {}
    for name, member in members.items():
        if name in branch.fields:
            path = branch.fields[name][0]
            key = path[0] if len(path) == 1 else name  # A longer path, an AliasPath, is no key.
            renamed[key] = member
    return renamed


def _below_each_index(branches: list[Branch]) -> Iterator[list[Branch]]:
    """The branches of an array's first element, its second, and so on without end."""
    is_tuple = any(branch.members for branch in branches if branch.kind == "array")
    if is_tuple:
        return (_below(branches, index) for index in itertools.count())
    return itertools.repeat(_below(branches, 0))


def _below(branches: list[Branch], step: str | int) -> list[Branch]:
    """What the schema allows under this key or index, with no branch twice."""
    if not branches:
        return branches
    kind = "object" if isinstance(step, str) else "array"
    found = (branch.below(step) for branch in branches if branch.kind == kind)
    return list({branch: None for position in found if position for branch in position.branches})


def _refuse(value: object) -> None:
    raise TypeError(f"it holds a {type(value).__name__}")
