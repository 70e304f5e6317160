"""From a type hint to its position: its JSON Schema, branches and hook."""

import collections
import enum
import functools
import json
import types
import typing
from collections import abc
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any, get_args, get_origin

import attrs
import msgspec

from ..._errors import MisuseError
from .._json_schema._bundle import DEFS, Bundle, fresh_name, references_in
from .._keywords import KeywordCheck, is_atomic
from .._match import Hook, Matcher, Union
from .._positions import ANY, IGNORED, NATIVES, Branch, Position, constant_branches, reachable
from .._set_order import with_sets_ordered
from .._values import ALL_KINDS, JSONSchema, identity, is_scalar, json_value, load_exact, type_names
from . import _hooks, _inspect
from ._attrs_drafts import validated_field
from ._constraints import NOTES, read_constraints
from ._generics import alias_target, member_types, name_of, unfilled
from ._hooks import NAIVE_SCALARS, SCALARS, any_hook
from ._inspect import Field, has_fields

_ARRAYS: dict[Any, Any] = {
    **dict.fromkeys((list, abc.Sequence, abc.MutableSequence, abc.Collection), list),
    **dict.fromkeys((set, abc.MutableSet), set),
    **dict.fromkeys((frozenset, abc.Set), frozenset),
    collections.deque: collections.deque,
    tuple: tuple,
}
_DICTIONARIES: dict[Any, Any] = {
    **dict.fromkeys((dict, abc.Mapping, abc.MutableMapping), dict),
    collections.OrderedDict: collections.OrderedDict,
}
# By name, because typing and typing_extensions each have their own.
_QUALIFIERS = {"Final", "Required", "NotRequired", "ReadOnly"}


@attrs.define(eq=False, slots=False)
class TypePosition(Position):
    reads_repeats = False

    definitions: dict[str, JSONSchema]
    hint: Any
    schema: JSONSchema
    own_branches: Iterable[Branch]
    """A generator puts off looking at a type that is still being read."""
    hook: Hook
    checker: Hook | None = None
    """The hook without a user's code, where that differs."""
    converter: Callable[[Any], Any] | None = None
    """The hook without bounds, where that differs."""
    is_hashable: bool = True
    finish: Callable[[Any], Any] | None = None
    """An attrs field's converter and validators, for when it is read without its class."""

    def read_branches(self) -> Iterable[Branch]:
        return self.own_branches

    def validate(self, text: str) -> Any:
        token = _hooks.current_matcher.set(Matcher())
        try:
            value = self.decode(text)
        finally:
            _hooks.current_matcher.reset(token)
        return self.finish(value) if self.finish else value

    def decode(self, text: str) -> Any:
        return self.hook(load_exact(text), None)

    def check(self, scalar: Any, _: Any = None) -> None:
        (self.checker or self.hook)(scalar, None)

    def convert(self, scalar: Any) -> Any:
        return self.converter(scalar) if self.converter else self.hook(scalar, None)

    def json_schema(self) -> JSONSchema:
        root = dict(self.schema)
        if "$ref" in root:
            root = self.definitions[root.pop("$ref").removeprefix(DEFS)] | root
        text = json.dumps(Bundle(root, self.definitions).to_schema(), default=_encode)
        return dict(json.loads(text))


def _encode(value: Any) -> Any:
    """Bounds may be Decimals, and examples anything."""
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    if is_scalar(json_value(value)):
        return json_value(value)
    if isinstance(value, abc.Set) or has_fields(type(value)):
        return with_sets_ordered(msgspec.to_builtins(value, enc_hook=_text_of), value)
    return _text_of(value)


def _text_of(value: object) -> str:
    """Python's own text for an object has its address, which differs in each process."""
    text = str(value)
    return type(value).__name__ if text == object.__repr__(value) else text


class TypeReader:
    """Makes the positions of one type and all that it contains. A library overrides its rules."""

    runs_converters = False

    def __init__(self) -> None:
        self.definitions: dict[str, JSONSchema] = {}
        self._known: dict[tuple[str, bool], list[tuple[Any, TypePosition]]] = {}

    def new(self, hint: Any, *fields: Any, **more: Any) -> TypePosition:
        return TypePosition(self.definitions, hint, *fields, **more)

    def cannot_read(self, reason: str) -> None:
        """Our strict rules have no JSON for a type. Another library may."""

    def fields(self, hint: Any, cls: Any) -> tuple[list[Field], bool]:
        """The fields of a class, and whether it refuses other keys."""
        is_closed = issubclass(cls, msgspec.Struct) and cls.__struct_config__.forbid_unknown_fields
        return list(_inspect.fields_of(hint, cls)), is_closed

    def class_hook(self, cls: Any, fields: list[Field], hooks: list[Hook], closed: bool) -> Hook:
        """`hooks`, one for each field, is filled later."""
        return any_hook

    def root(self, hint: Any) -> TypePosition:
        root = self.position(hint)
        try:
            reachable(*(position for alike in self._known.values() for _, position in alike))
        except ValueError:  # Its generator of branches was asked for them while it ran.
            raise MisuseError("a type alias stands for itself, with no container between") from None
        return root

    def position(self, hint: Any, naive: bool = False) -> TypePosition:
        """`naive` says that a time here has no offset."""
        # A hint need not be hashable, and unions are equal in any order, though order matters.
        for known, position in self._known.get((repr(hint), naive), ()):
            if known == hint:
                return position
        return self._remember(hint, self.read(hint, naive), naive)

    def _remember(self, hint: Any, position: TypePosition, naive: bool = False) -> TypePosition:
        self._known.setdefault((repr(hint), naive), []).insert(0, (hint, position))
        return position

    def read(self, hint: Any, naive: bool) -> TypePosition:
        origin, arguments = get_origin(hint), get_args(hint)
        cls = origin or hint
        if hint is Any or hint is object:
            return self.new(hint, {}, ANY.branches, any_hook)
        if origin is typing.Annotated:
            return self.refined(hint, arguments[1:], naive)
        if origin in (typing.Union, types.UnionType):
            return self._union(hint, [self.position(each, naive) for each in arguments])
        if origin is typing.Literal:
            return self._constants(hint, arguments, None)
        meant = _stands_for(hint)
        if meant is not hint:
            return self.position(meant, naive)
        if _is_alias(cls) or _is_record(cls):
            # A definition is shared, so `naive` does not reach into it.
            return self.position(hint) if naive else self._named(hint, cls)
        standard = self._standard(hint, cls, arguments) if isinstance(cls, type) else None
        return standard or self.leaf(types.NoneType if hint is None else hint, naive)

    def _standard(self, hint: Any, cls: Any, arguments: Any) -> TypePosition | None:
        if cls is tuple and hasattr(hint, "__args__") and ... not in arguments:
            return self.positional(hint, arguments, ())
        if cls in _ARRAYS:
            item = arguments[0] if arguments else Any
            return self._array(hint, self.position(item), _ARRAYS[cls])
        if cls in _DICTIONARIES:
            return self._dictionary(hint, arguments, _DICTIONARIES[cls])
        if issubclass(cls, enum.Enum):
            return self._constants(hint, list(cls), _inspect.description_of(cls))
        names = getattr(cls, "_fields", None)
        if issubclass(cls, tuple) and names is not None:
            members = member_types(hint)
            return self.positional(hint, [members.get(name, Any) for name in names], names)
        return None

    def leaf(self, hint: Any, naive: bool) -> TypePosition:
        scalars = SCALARS | NAIVE_SCALARS if naive else SCALARS
        if not isinstance(hint, type) or hint not in scalars:
            self.cannot_read(
                f"streamfold cannot read {name_of(hint)} from JSON; "
                "make it a dataclass or an attrs class, give CattrsSchema a converter with a "
                "hook for it, or pass a Schema"
            )
            return self.new(hint, {}, converted(ANY), any_hook)
        schema, hook = scalars[hint]
        kind = schema["type"].replace("integer", "number")
        branch = Branch(kind, is_atomic=is_atomic(schema), native=hint if hint in NATIVES else None)
        return self.new(hint, schema, [branch], hook)

    def _constants(self, hint: Any, members: Sequence[Any], note: str | None) -> TypePosition:
        values = [value for value in map(json_value, members) if is_scalar(value)]
        if not values or len(values) < len(members):
            self.cannot_read(f"the members of {name_of(hint)} must be JSON scalars")
            return self.new(hint, {}, converted(ANY), any_hook)
        keys = list(map(identity, values))
        names = type_names(values)
        schema = {"type": names[0] if len(names) == 1 else names, "enum": values}
        branches = constant_branches(dict(zip(keys, values, strict=True)))
        hook = _hooks.constants_hook(dict(zip(keys, members, strict=True)), values)
        return self.new(hint, schema | {"description": note} if note else schema, branches, hook)

    def _array(self, hint: Any, item: TypePosition, build: Any) -> TypePosition:
        schema: JSONSchema = {"type": "array", "items": item.schema}
        if build in (set, frozenset):
            schema["uniqueItems"] = True
            if not item.is_hashable:
                self.cannot_read(f"a set cannot hold {name_of(item.hint)}, which is not hashable")
        branches = [Branch("array", rest=item)]
        hook = _hooks.array_hook(item.hook, build)
        return self.new(hint, schema, branches, hook, is_hashable=issubclass(build, abc.Hashable))

    def positional(self, hint: Any, hints: Sequence[Any], names: Sequence[str]) -> TypePosition:
        """An array with a type for each place. A NamedTuple also has a name for each."""
        members: dict[int, TypePosition] = {}
        hooks: list[Hook] = [any_hook for _ in hints]
        size = len(hints)
        fields = {name: ((index,),) for index, name in enumerate(names)}
        branch = Branch("array", members=members, min_items=size, max_items=size, fields=fields)
        hook = _hooks.array_hook(hooks, getattr(hint, "_make", tuple))
        position = self._remember(hint, self.new(hint, {"type": "array"}, [branch], hook))
        members.update(enumerate(map(self.position, hints)))
        hooks[:] = (each.hook for each in members.values())
        places = {"prefixItems": [each.schema for each in members.values()]} if size else {}
        position.schema = {"type": "array", **places, "minItems": size, "maxItems": size}
        return position

    def _dictionary(self, hint: Any, arguments: Sequence[Any], build: Any) -> TypePosition:
        key, value = map(self.position, arguments or (str, Any))
        names, key_hook = key.schema, key.hook
        if [branch.native for branch in key.branches] == [int]:
            names, parse = _hooks.INTEGER_KEY
            key_hook = lambda text, _: key.hook(parse(text, None), None)  # noqa: E731
        elif names and {branch.kind for branch in key.branches} != {"string"}:
            self.cannot_read(f"{name_of(key.hint)} cannot be the key of a JSON object")
        schema = {"type": "object", "additionalProperties": value.schema or True}
        if names not in ({}, {"type": "string"}):
            schema["propertyNames"] = names
        hook = _hooks.dictionary_hook(key_hook, value.hook, build)
        branch = Branch("object", keys=key, rest=value)
        return self.new(hint, schema, [branch], hook, is_hashable=False)

    def _union(self, hint: Any, options: list[TypePosition]) -> TypePosition:
        options = [each for each in options if each.hint is not msgspec.UnsetType]
        union = Union(options)
        return self.new(
            hint,
            {"anyOf": [each.schema for each in options]},
            _later([union]),
            _hooks.union_hook(union),
            lambda scalar, _: union.check(scalar),
            union.convert,
            all(each.is_hashable for each in options),
        )

    def refined(self, hint: Any, metadata: Sequence[Any], naive: bool) -> TypePosition:
        """A type with the metadata of `Annotated`."""
        naive = naive or read_constraints(metadata, ()).naive
        inner = self.position(get_args(hint)[0], naive)
        found = read_constraints(metadata, self._kinds_of(inner))
        keywords = dict(found.keywords)
        bounds = KeywordCheck(found.keywords)
        # Where the inner type has the same keyword, both must hold.
        clashes = (inner.schema.keys() & keywords.keys()).difference(NOTES)
        if clashes:
            kept = {keyword: inner.schema[keyword] for keyword in sorted(clashes)}
            keywords["allOf"] = [*keywords.get("allOf", ()), kept]
        return self.new(
            hint,
            inner.schema | keywords,
            _bounded(inner, keywords, bool(bounds or found.tests)),
            _hooks.refined_hook(inner.hook, bounds, found.tests),
            _hooks.refined_hook(inner.check, bounds, ()),
            inner.convert,
            inner.is_hashable,
        )

    def _kinds_of(self, position: TypePosition) -> Sequence[str]:
        """The JSON types that it may have. One that is still being read may have any."""
        is_unread = not all(map(self.definitions.get, references_in(position.schema)))
        if is_unread and "type" not in position.schema:
            return ALL_KINDS
        return [branch.kind for branch in position.branches]

    def _named(self, hint: Any, cls: Any) -> TypePosition:
        """A class or a `type` statement. It is a definition, and may contain itself."""
        is_alias = _is_alias(cls)
        fields, closed = ([], False) if is_alias else self.fields(hint, cls)
        if getattr(getattr(cls, "__struct_config__", None), "array_like", False):
            hints = [field.type for field in fields]
            names = [field.name for field in fields]
            return self.positional(hint, hints, names)
        name = fresh_name(name_of(hint), self.definitions)
        self.definitions[name] = {}
        if not is_alias:
            return self._class(hint, name, fields, closed)
        target: list[TypePosition] = []
        position = self.new(
            hint,
            {"$ref": DEFS + name},
            _later(target),
            lambda value, _: target[0].hook(value, None),
            lambda scalar, _: target[0].check(scalar),
            lambda scalar: target[0].convert(scalar),
        )
        self._remember(hint, position)
        target.append(self.position(alias_target(hint)))
        self.definitions[name] = target[0].schema
        return position

    def _class(self, hint: Any, name: str, fields: list[Field], closed: bool) -> TypePosition:
        cls = get_origin(hint) or hint
        # These two are filled once the class has a position, since a field may lead back to it.
        members: dict[str, TypePosition] = {}
        hooks: list[Hook] = []
        branch = Branch(
            "object",
            members=members,
            rest=None if closed else IGNORED,
            expects_rest=False,
            required=tuple((field.key,) for field in fields if field.required),
            cls=None if issubclass(cls, dict) else cls,
            fields={field.name: ((field.key,),) for field in fields},
        )
        hook = self.class_hook(cls, fields, hooks, closed)
        position = self._remember(hint, self.new(hint, {"$ref": DEFS + name}, [branch], hook))
        position.is_hashable = issubclass(cls, abc.Hashable)
        for field in fields:
            members[field.key] = self._member(cls, field)
            hooks.append(members[field.key].hook)
        self.definitions[name].update(_described(cls, fields, members))
        return position

    def _member(self, cls: type, field: Field) -> TypePosition:
        """The position of a field. Read alone, an attrs field still runs its own checks."""
        try:
            member = self.position(field.type)
        except MisuseError as error:
            raise MisuseError(f"{cls.__name__}.{field.name}: {error}") from None
        declared = attrs.fields_dict(cls).get(field.name) if attrs.has(cls) else None
        if declared is None or not (declared.validator or declared.converter):
            return member
        finish = functools.partial(validated_field, cls, declared, self.runs_converters)
        return attrs.evolve(member, own_branches=_later([member]), finish=finish)


def _is_alias(origin: Any) -> bool:
    """Whether a `type` statement made it."""
    return type(origin).__name__ == "TypeAliasType"


def _is_record(origin: Any) -> bool:
    return isinstance(origin, type) and has_fields(origin)


def _stands_for(hint: Any) -> Any:
    """The type behind a qualifier, a `NewType` or a type variable. Any other hint is itself."""
    if getattr(get_origin(hint), "_name", None) in _QUALIFIERS:
        return get_args(hint)[0]
    if isinstance(hint, typing.NewType):
        return hint.__supertype__
    if isinstance(hint, typing.TypeVar):
        return unfilled(hint)
    return hint


def _described(cls: type, fields: list[Field], members: dict[str, TypePosition]) -> JSONSchema:
    """The JSON Schema of a class."""
    schema: JSONSchema = {"title": cls.__name__}
    description = _inspect.description_of(cls)
    if description:
        schema["description"] = description
    properties = {}
    for field in fields:
        default = json_value(field.default)
        noted = {"default": default} if is_scalar(default) else {}
        properties[field.key] = members[field.key].schema | noted
    required = [field.key for field in fields if field.required]
    schema.update(type="object", properties=properties, required=required)
    schema["additionalProperties"] = False
    return schema


def _later(positions: Sequence[Position]) -> Iterator[Branch]:
    """Their branches, which are not looked at until they are needed."""
    return (branch for each in positions for branch in each.branches)


def converted(given: Position) -> Iterator[Branch]:
    """The branches of a type that is made from such a value."""
    yield from (attrs.evolve(branch, native=None) for branch in given.branches)


def _bounded(inner: Position, keywords: JSONSchema, has_checks: bool) -> Iterator[Branch]:
    for branch in inner.branches:
        if branch.kind == "array" and keywords.keys() & {"minItems", "maxItems"}:
            stated = (branch.max_items, keywords.get("maxItems"))
            bounds = [bound for bound in stated if bound is not None]
            least = max(branch.min_items, keywords.get("minItems", 0))
            yield attrs.evolve(branch, min_items=least, max_items=min(bounds, default=None))
        elif branch.kind not in ("object", "array") and has_checks:
            listed = {identity(each): each for each in keywords.get("enum", ())}
            yield attrs.evolve(branch, bounded=True, constants=listed or branch.constants)
        else:
            yield branch
