"""The forms that a Python type takes in JSON.

Each form has its JSON Schema, its branches, and a strict hook that accepts exactly what that schema
does, unknown keys aside. A hook raises `SchemaValidationError`, with what is wrong below its value.
A container stops reading once it has more than `MAX_ISSUES`.
"""

from __future__ import annotations

import functools
import itertools
import json
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from decimal import Decimal
from typing import TYPE_CHECKING, Any, get_origin

import attrs
import msgspec

from ..._errors import Issue, MisuseError, SchemaValidationError
from .._json_schema._bundle import DEFS, fresh_name
from .._keywords import KeywordCheck, is_atomic
from .._match import Hook, Matcher, Union
from .._positions import ANY, IGNORED, NATIVES, Branch, Position, branches_of, constant_branches
from .._values import (
    MAX_ISSUES,
    JSONSchema,
    expected,
    identity,
    is_scalar,
    issues_of,
    kind_of,
    load_exact,
    one_of,
    refuse,
    type_names,
    with_floats,
)
from ._attrs import AttrsField
from ._constraints import Constraints, read_constraints
from ._inspect import Field, description_of, json_value, name_of
from ._scalars import INTEGER_KEY, NAIVE_SCALARS, SCALARS

if TYPE_CHECKING:
    from ._reader import TypeReader

_matcher: ContextVar[Matcher] = ContextVar("matcher")
"""That of the value which is being validated. cattrs passes a hook nothing but its value."""


class Definitions:
    """The `$defs` of a JSON Schema that is being written."""

    def __init__(self) -> None:
        self.schemas: dict[str, JSONSchema] = {}
        self.uses: list[str] = []
        self._names: dict[TypePosition, str] = {}

    def reference(self, position: ClassType | Alias) -> JSONSchema:
        if position not in self._names:
            name = self._names[position] = fresh_name(name_of(position.hint), self.schemas)
            self.schemas[name] = {}
            self.schemas[name] = position.define(self)
        self.uses.append(self._names[position])
        return {"$ref": DEFS + self._names[position]}


class TypePosition(Position):
    """Its parts are read on first use, so a type may contain itself."""

    settings: Sequence[Any] = ()
    """Its metadata and defaults, among which a `pydantic.Field` can stand."""

    def __init__(self, reader: TypeReader, hint: Any, part_hints: Sequence[Any] = ()) -> None:
        self.reader = reader
        self.hint = hint
        self.part_hints = part_hints
        self.naive = False

    @functools.cached_property
    def parts(self) -> list[TypePosition]:
        return [self.reader.position(hint, self.naive) for hint in self.part_hints]

    @functools.cached_property
    def hook(self) -> Hook:
        return self.structure

    def structure(self, value: Any, _: Any = None) -> Any:
        return self.parts[0].hook(value, None)

    def describe(self, definitions: Definitions) -> JSONSchema:
        """Raises `MisuseError` for a type that JSON can't hold."""
        return self.parts[0].describe(definitions)

    def own_branches(self) -> Iterable[Branch]:
        # msgspec's UNSET is never in the JSON.
        return branches_of(part for part in self.parts if part.hint is not msgspec.UnsetType)

    def read_branches(self) -> Iterator[Branch]:
        return (self.reader.adjusted(self, branch) for branch in self.own_branches())

    def below(self, index: int) -> Position:
        return self.reader.validated(self.parts[index])

    def validate(self, text: str) -> Any:
        token = _matcher.set(Matcher())
        try:
            return self.hook(load_exact(text), None)
        finally:
            _matcher.reset(token)

    def check(self, scalar: Any) -> None:
        self.hook(scalar, None)

    def convert(self, scalar: Any) -> Any:
        return self.hook(scalar, None)

    def json_schema(self) -> JSONSchema:
        definitions = Definitions()
        schema, named = self.describe(definitions), definitions.schemas
        if "$ref" in schema:
            # The root is written out, and stays a definition only if something refers to it.
            name = schema.pop("$ref").removeprefix(DEFS)
            schema = (
                named.pop(name) if definitions.uses.count(name) == 1 else named[name]
            ) | schema
        whole = schema | {"$defs": named} if named else schema
        return dict(json.loads(json.dumps(whole, default=_encode)))


def _encode(value: Any) -> Any:
    """Bounds may be Decimals, and examples anything."""
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    return json_value(value) if is_scalar(json_value(value)) else str(value)


class Anything(TypePosition):
    def structure(self, value: Any, _: Any = None) -> Any:
        return with_floats(value)

    def describe(self, definitions: Definitions) -> JSONSchema:
        return {}

    def own_branches(self) -> Iterable[Branch]:
        return ANY.branches


class Leaf(TypePosition):
    """A type with no parts that streamfold can see, such as `int`, `date` or an unknown class."""

    def __init__(self, reader: TypeReader, hint: Any, naive: bool) -> None:
        super().__init__(reader, hint)
        scalars = SCALARS | NAIVE_SCALARS if naive else SCALARS
        self.scalar = scalars.get(hint) if isinstance(hint, type) else None
        if self.scalar is not None:
            self.hook = self.scalar.hook

    def describe(self, definitions: Definitions) -> JSONSchema:
        if self.scalar is None:
            raise MisuseError(
                f"streamfold cannot read {name_of(self.hint)} from JSON; "
                "make it a dataclass or an attrs class, give CattrsSchema a converter with a "
                "hook for it, or pass a Schema"
            )
        return dict(self.scalar.schema)

    def own_branches(self) -> Iterable[Branch]:
        if self.scalar is None:
            return (attrs.evolve(branch, native=None) for branch in ANY.branches)
        kind = self.scalar.schema["type"].replace("integer", "number")
        native = self.hint if self.hint in NATIVES else None
        return [Branch(kind, is_atomic=is_atomic(self.scalar.schema), native=native)]


class Constants(TypePosition):
    """An enum or a `Literal`."""

    def __init__(
        self, reader: TypeReader, hint: Any, members: Any, note: str | None = None
    ) -> None:
        super().__init__(reader, hint)
        self._values = [json_value(member) for member in members]
        self._members = {identity(json_value(m)): m for m in members if is_scalar(json_value(m))}
        self._notes = {"description": note} if note else {}

    def structure(self, value: Any, _: Any = None) -> Any:
        try:
            return self._members[value if type(value) is str else identity(value)]
        except KeyError:
            raise expected(one_of(self._values), value) from None

    def describe(self, definitions: Definitions) -> JSONSchema:
        if not self._values or not all(map(is_scalar, self._values)):
            raise MisuseError(f"the members of {name_of(self.hint)} must be JSON scalars")
        names = type_names(self._values)
        return {"type": names[0] if len(names) == 1 else names, "enum": self._values, **self._notes}

    def own_branches(self) -> Iterable[Branch]:
        return constant_branches({key: json_value(each) for key, each in self._members.items()})


class Array(TypePosition):
    """An array of any length. `build` makes the Python container from a list."""

    def __init__(self, reader: TypeReader, hint: Any, part_hints: Any, build: Any) -> None:
        super().__init__(reader, hint, part_hints)
        self.build = build
        self.is_set = build in (set, frozenset)

    def structure(self, value: Any, _: Any = None) -> Any:
        if type(value) is not list:
            raise expected("an array", value)
        hooks, issues = self._prepare(value)
        items: list[Any] = []
        for element, hook in zip(value, hooks, strict=False):
            try:
                items.append(hook(element, None))
            except SchemaValidationError as error:
                issues += issues_of(error, len(items))
                items.append(None)
                if len(issues) > MAX_ISSUES:
                    break
        if issues:
            raise SchemaValidationError(issues)
        try:
            return items if self.build is list else self.build(items)
        except TypeError as error:
            raise refuse(f"cannot be a set: {error}") from None

    def _prepare(self, elements: list[Any]) -> tuple[Iterable[Hook], list[Issue]]:
        """The elements' hooks, and what is wrong with the array as a whole."""
        repeats = self.is_set and len(set(map(identity, elements))) < len(elements)
        issues = [Issue((), "must not have duplicate items")] if repeats else []
        return itertools.repeat(self.parts[0].hook), issues

    def describe(self, definitions: Definitions) -> JSONSchema:
        item = self.parts[0]
        schema = {"type": "array", "items": item.describe(definitions)}
        if self.is_set and not _is_hashable(item):
            raise MisuseError(f"a set cannot hold {name_of(item.hint)}, which is not hashable")
        return schema | {"uniqueItems": True} if self.is_set else schema

    def own_branches(self) -> Iterable[Branch]:
        return [Branch("array", rest=self.below(0))]


def _is_hashable(position: TypePosition) -> bool:
    if isinstance(position, Options | Refined | Alias):
        return all(map(_is_hashable, position.parts))
    built = position.cls if isinstance(position, ClassType) else getattr(position, "build", None)
    return not isinstance(built, type) or issubclass(built, Hashable)


class Positional(Array):
    """An array with a type for each place. A NamedTuple also has a name for each."""

    def __init__(self, reader: TypeReader, hint: Any, part_hints: Any, names: Any = ()) -> None:
        super().__init__(reader, hint, part_hints, getattr(hint, "_make", tuple))
        self.names = names

    def _prepare(self, elements: list[Any]) -> tuple[Iterable[Hook], list[Issue]]:
        message = f"expected {len(self.parts)} items, got {len(elements)}"
        issues = [Issue((), message)] if len(elements) != len(self.parts) else []
        return [part.hook for part in self.parts], issues

    def describe(self, definitions: Definitions) -> JSONSchema:
        size = len(self.parts)
        places = (
            {"prefixItems": [part.describe(definitions) for part in self.parts]} if size else {}
        )
        return {"type": "array", **places, "minItems": size, "maxItems": size}

    def own_branches(self) -> Iterable[Branch]:
        size = len(self.parts)
        members = {index: self.below(index) for index in range(size)}
        fields = {name: ((index,),) for index, name in enumerate(self.names)}
        return [Branch("array", members=members, min_items=size, max_items=size, fields=fields)]


class Dictionary(TypePosition):
    """An object with any keys. Its parts are the keys' type and the values'."""

    def __init__(self, reader: TypeReader, hint: Any, part_hints: Any, build: Any) -> None:
        super().__init__(reader, hint, part_hints)
        self.build = build

    @functools.cached_property
    def _has_integer_keys(self) -> bool:
        return [branch.native for branch in self.parts[0].branches] == [int]

    def structure(self, value: Any, _: Any = None) -> Any:
        if type(value) is not dict:
            raise expected("an object", value)
        key_hook, value_hook = self.parts[0].hook, self.parts[1].hook
        issues: list[Issue] = []
        members = self.build(())
        for key, member in value.items():
            try:
                slot = key_hook(
                    INTEGER_KEY.hook(key, None) if self._has_integer_keys else key, None
                )
            except SchemaValidationError as error:
                slot = key
                issues += (Issue((key,), f"bad key: {each.message}") for each in error.issues)
            try:
                members[slot] = value_hook(member, None)
            except SchemaValidationError as error:
                issues += issues_of(error, key)
            if len(issues) > MAX_ISSUES:
                break
        if issues:
            raise SchemaValidationError(issues)
        return members

    def describe(self, definitions: Definitions) -> JSONSchema:
        key, value = self.parts
        schema = {"type": "object", "additionalProperties": value.describe(definitions) or True}
        keys = INTEGER_KEY.schema if self._has_integer_keys else key.describe(definitions)
        if keys and not self._has_integer_keys and {b.kind for b in key.branches} != {"string"}:
            raise MisuseError(f"{name_of(key.hint)} cannot be the key of a JSON object")
        return schema if keys in ({}, {"type": "string"}) else schema | {"propertyNames": keys}

    def own_branches(self) -> Iterable[Branch]:
        return [Branch("object", keys=self.below(0), rest=self.below(1))]


class ClassType(TypePosition):
    """An object with known keys. A closed one refuses all others."""

    runs_converters = False

    def __init__(self, reader: TypeReader, hint: Any, fields: list[Field], *, closed: bool) -> None:
        super().__init__(reader, hint, [field.type for field in fields])
        self.cls: Any = get_origin(hint) or hint
        self.fields = fields
        self.closed = closed
        self.settings = [
            f.default for f in fields if type(f.default).__module__ == "pydantic.fields"
        ]

    def describe(self, definitions: Definitions) -> JSONSchema:
        return definitions.reference(self)

    def define(self, definitions: Definitions) -> JSONSchema:
        properties = {}
        for field, part in zip(self.fields, self.parts, strict=True):
            try:
                properties[field.key] = part.describe(definitions)
            except MisuseError as error:
                raise MisuseError(f"{self.cls.__name__}.{field.name}: {error}") from None
            if is_scalar(default := json_value(field.default)):
                properties[field.key]["default"] = default
        note = description_of(self.cls)
        return {
            "title": self.cls.__name__,
            **({"description": note} if note else {}),
            "type": "object",
            "properties": properties,
            "required": [field.key for field in self.fields if field.required],
            "additionalProperties": False,
        }

    def own_branches(self) -> Iterator[Branch]:
        members = {field.key: self.below(index) for index, field in enumerate(self.fields)}
        declared = attrs.fields_dict(self.cls) if attrs.has(self.cls) else {}
        for name, key, *_ in self.fields:
            if (field := declared.get(name)) and (field.validator or field.converter):
                members[key] = AttrsField(
                    members[key], self.cls, field, converts=self.runs_converters
                )
        yield Branch(
            "object",
            members=members,
            rest=None if self.closed else IGNORED,
            expects_rest=False,
            required=tuple((field.key,) for field in self.fields if field.required),
            cls=None if issubclass(self.cls, dict) else self.cls,
            fields={field.name: ((field.key,),) for field in self.fields},
        )


class Options(TypePosition):
    """A union."""

    def __init__(self, reader: TypeReader, hint: Any, part_hints: Any, naive: bool) -> None:
        super().__init__(reader, hint, part_hints)
        self.naive = naive

    @functools.cached_property
    def _union(self) -> Union:
        return Union(self.parts)

    @functools.cached_property
    def hook(self) -> Hook:
        union = self._union
        hooks: dict[Position, Hook] = {part: part.hook for part in self.parts}
        only = {kind: hooks[each[0]] for kind, each in union.by_kind.items() if len(each) == 1}

        def structure(value: Any, _: Any) -> Any:
            if (hook := only.get(kind_of(value))) is not None:
                return hook(value, None)
            return union.read(value, hooks, _matcher.get(Matcher()))

        return structure

    def check(self, scalar: Any) -> None:
        self._union.check(scalar)

    def convert(self, scalar: Any) -> Any:
        return self._union.convert(scalar)

    def describe(self, definitions: Definitions) -> JSONSchema:
        return {"anyOf": [part.describe(definitions) for part in self.parts]}


class Alias(TypePosition):
    """A `type` statement, which may refer to itself."""

    def check(self, scalar: Any) -> None:
        self.parts[0].check(scalar)

    def convert(self, scalar: Any) -> Any:
        return self.parts[0].convert(scalar)

    def describe(self, definitions: Definitions) -> JSONSchema:
        return definitions.reference(self)

    def define(self, definitions: Definitions) -> JSONSchema:
        return self.parts[0].describe(definitions)


class Refined(TypePosition):
    """A type with the metadata of `Annotated`."""

    def __init__(
        self, reader: TypeReader, hint: Any, inner: Any, metadata: Any, naive: bool
    ) -> None:
        super().__init__(reader, hint, [inner])
        self.settings = metadata
        self.naive = naive or read_constraints(metadata, ()).naive

    @functools.cached_property
    def _constraints(self) -> Constraints:
        return read_constraints(self.settings, [branch.kind for branch in self.parts[0].branches])

    @functools.cached_property
    def _keywords(self) -> KeywordCheck:
        return KeywordCheck(self._constraints.keywords)

    @functools.cached_property
    def hook(self) -> Hook:
        return self.structure if self._keywords or self._constraints.tests else self.parts[0].hook

    def structure(self, value: Any, _: Any = None) -> Any:
        issues = [Issue((), message) for message in self._keywords.failures(value)]
        try:
            result = self.parts[0].hook(value, None)
            if self._constraints.tests and result is not None:
                issues += (
                    Issue((), why) for test, why in self._constraints.tests if not test(result)
                )
        except Exception as error:
            inner = issues_of(error)
            # Bounds are beside the point if the value is of the wrong type.
            issues = issues + inner if inner[0].path else inner
        if issues:
            raise SchemaValidationError(issues)
        return result

    def check(self, scalar: Any) -> None:
        self.parts[0].check(scalar)
        if failures := self._keywords.failures(scalar):
            raise refuse(failures[0])

    def convert(self, scalar: Any) -> Any:
        return self.parts[0].convert(scalar)

    def describe(self, definitions: Definitions) -> JSONSchema:
        schema, keywords = self.parts[0].describe(definitions), dict(self._constraints.keywords)
        if clashes := schema.keys() & keywords.keys() - {"title", "description", "examples"}:
            kept = {keyword: schema[keyword] for keyword in sorted(clashes)}
            keywords["allOf"] = [*keywords.get("allOf", ()), kept]
        return schema | keywords

    def own_branches(self) -> Iterator[Branch]:
        keywords = self._constraints.keywords
        for branch in self.parts[0].branches:
            if branch.kind == "array" and keywords.keys() & {"minItems", "maxItems"}:
                bounds = [n for n in (branch.max_items, keywords.get("maxItems")) if n is not None]
                least = max(branch.min_items, keywords.get("minItems", 0))
                yield attrs.evolve(branch, min_items=least, max_items=min(bounds, default=None))
            elif branch.kind not in ("object", "array") and (keywords or self._constraints.tests):
                listed = {identity(each): each for each in keywords.get("enum", ())}
                yield attrs.evolve(branch, bounded=True, constants=listed or branch.constants)
            else:
                yield branch
