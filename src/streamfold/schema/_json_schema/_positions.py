"""The positions of a JSON Schema, read as it was written.

A position is a list of subschemas that all apply: its *parts*. Its branches come from opening their
references and unions. Conditions such as `if` and `not` are passed over, which only allows more.
"""

from __future__ import annotations

import contextlib
import functools
import json
import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any, TypeAlias

import attrs

from .._keywords import KeywordCheck, is_atomic
from .._positions import SCALAR_BRANCHES, Branch, Position
from .._values import ALL_KINDS, JSONSchema, identity, kind_of, load_plain, refuse
from ._bundle import InexpressibleError, bundle, resolve

Parts: TypeAlias = tuple[JSONSchema, ...]

_MAX_BRANCHES = 1024  # Unions that apply together multiply.
_CONTENTS = {"properties", "patternProperties", "items", "prefixItems"}
KEYWORD_TYPES: dict[str, Any] = {
    **dict.fromkeys(("allOf", "anyOf", "oneOf", "enum", "required", "prefixItems"), list),
    **dict.fromkeys(("properties", "patternProperties"), dict),
    **dict.fromkeys(("minItems", "maxItems"), int | float),
    "type": str | list,
    "$ref": str,
}


@functools.lru_cache(maxsize=256)
def root_of(schema_text: str) -> Position:
    return SchemaReader(json.loads(schema_text)).root


class SchemaReader:
    """Makes the positions of one schema. Subschemas are never copied, so their `id` is their key.

    With `nullable`, every property is required, and null stands for one that was optional.
    """

    def __init__(self, schema: JSONSchema, *, nullable: bool = False) -> None:
        self.schema = schema
        self.nullable = nullable
        self._positions: dict[frozenset[int], SchemaPosition] = {}

    @property
    def root(self) -> SchemaPosition:
        return self.position(self.schema)

    def position(self, *subschemas: Any) -> SchemaPosition:
        parts = {id(each): each for each in subschemas if each is not True}
        key = frozenset(parts)
        if key not in self._positions:
            self._positions[key] = self.new_position(tuple(parts.values()))
        return self._positions[key]

    def new_position(self, parts: Parts) -> SchemaPosition:
        return SchemaPosition(self, parts)

    def matches(self, pattern: str, key: str) -> bool:
        try:
            return re.search(pattern, key) is not None
        except re.error:
            return True  # Only previews and stand-in nulls rest on this.

    def in_force(self, subschema: JSONSchema) -> JSONSchema:
        """The keywords of a subschema that can be relied on. No validator may have seen it."""
        given = subschema.keys() & KEYWORD_TYPES.keys()
        return subschema if all(isinstance(subschema[k], KEYWORD_TYPES[k]) for k in given) else {}

    def ways(self, subschemas: Any, above: frozenset[int] = frozenset()) -> list[Parts]:
        """Each way to satisfy them all, as the subschemas whose own keywords then apply."""
        found: list[Parts] = [()]
        for subschema in subschemas:
            if subschema is False:
                return []
            if isinstance(subschema, dict) and id(subschema) not in above:
                for options in self._choices(self.in_force(subschema), above | {id(subschema)}):
                    if len(found) * len(options) <= _MAX_BRANCHES:
                        found = [(*parts, *more) for parts in found for more in options]
        return found

    def _choices(self, subschema: JSONSchema, above: frozenset[int]) -> Iterator[list[Parts]]:
        yield [(subschema,)]
        yield self.ways(subschema.get("allOf", ()), above)
        if "$ref" in subschema:
            try:
                yield self.ways([resolve(self.schema, subschema["$ref"])], above)
            except InexpressibleError:
                yield [()]
        for union in filter(subschema.__contains__, ("anyOf", "oneOf")):
            yield [parts for each in subschema[union] for parts in self.ways([each], above)]

    def below(self, parts: Parts, step: str | int) -> SchemaPosition:
        return self.position(*(each for part in parts for each in self._at(part, step)))

    def _at(self, part: JSONSchema, step: str | int) -> list[Any]:
        if isinstance(step, int):
            places, rest = _elements(part)
            return [places[step] if step < len(places) else rest]
        found = [part["properties"][step]] if step in part.get("properties", ()) else []
        found += (each for p, each in _patterns(part).items() if self.matches(p, step))
        return found or [part.get("additionalProperties", True)]


class SchemaPosition(Position):
    """It gives plain JSON, and checks only scalars."""

    branches: tuple[SchemaBranch, ...]

    def __init__(self, reader: SchemaReader, parts: Parts) -> None:
        self.reader = reader
        self.parts = parts

    def json_schema(self) -> JSONSchema | None:
        whole = self.reader.schema
        part = self.parts[0] if len(self.parts) == 1 else {"allOf": [*self.parts] or [{}]}
        draft = {"$schema": whole["$schema"]} if "$schema" in whole else {}
        return whole if part is whole else draft | bundle(whole, part).to_schema()

    def validate(self, text: str) -> Any:
        return load_plain(text)

    def check(self, scalar: Any) -> None:
        if not any(branch.takes(scalar) for branch in self.branches):
            raise refuse("does not fit the schema")

    def read_branches(self) -> Iterator[Branch]:
        for parts in self._ways:
            lists = [[p["const"]] if "const" in p else p["enum"] for p in parts if _has_enum(p)]
            shared = set.intersection(*({*map(identity, each)} for each in lists)) if lists else ()
            for kind in (kind for kind in ALL_KINDS if all(_has_kind(p, kind) for p in parts)):
                alike = (v for each in lists[:1] for v in each if kind_of(v) == kind)
                constants = {identity(v): v for v in alike if identity(v) in shared}
                if constants or not lists:
                    fields = self._fields(kind, parts, constants or None)
                    yield SchemaBranch(kind, reader=self.reader, parts=parts, **fields)

    @functools.cached_property
    def _ways(self) -> list[Parts]:
        return self.reader.ways(self.parts)

    def _fields(self, kind: str, parts: Parts, constants: Any) -> dict[str, Any]:
        if kind not in ("object", "array"):
            native = next(each.native for each in SCALAR_BRANCHES if each.kind == kind)
            atomic = kind == "string" and any(map(is_atomic, parts))
            return {"constants": constants, "is_atomic": atomic, "native": native, "bounded": True}
        # A key that an object's schema does not list is far more often a slip than a wish.
        lists_all = any(each.keys() & _CONTENTS for each in parts)
        if kind == "object":
            keys = (key for each in parts for key in each.get("properties", ()))
            members = {key: self.reader.below(parts, key) for key in keys}
            required = dict.fromkeys(key for each in parts for key in each.get("required", ()))
            optional = members.keys() - required.keys() if self.reader.nullable else ()
            return {
                "members": members,
                "rest": self._all_of([each.get("additionalProperties", True) for each in parts]),
                "expects_rest": not lists_all or any("additionalProperties" in p for p in parts),
                "required": tuple((key,) for key in (*required, *optional)),
                "stand_ins": frozenset(key for key in optional if members[key].refuses_null()),
            }
        places = max((len(_elements(each)[0]) for each in parts), default=0)
        most = min((int(each["maxItems"]) for each in parts if "maxItems" in each), default=None)
        is_array = not lists_all or any(each.keys() & {"type", "items"} for each in parts)
        return {
            "members": {index: self.reader.below(parts, index) for index in range(places)},
            "rest": self._all_of([_elements(each)[1] for each in parts]),
            "expects_rest": is_array and (most is None or most > places),
            "min_items": max((int(each.get("minItems", 0)) for each in parts), default=0),
            "max_items": most,
        }

    def refuses_null(self) -> bool:
        """Whether it allows some value, but not null. This is for a schema in plain form."""
        types = {next((p["type"] for p in parts if "type" in p), "null") for parts in self._ways}
        return bool(types) and "null" not in types

    def _all_of(self, subschemas: list[Any]) -> Position | None:
        closed = any(each is False or each == {"anyOf": []} for each in subschemas)
        return None if closed else self.reader.position(*subschemas)


@attrs.frozen(eq=False, kw_only=True, slots=False)
class SchemaBranch(Branch):
    reader: SchemaReader
    parts: Parts

    @functools.cached_property
    def patterned(self) -> Collection[Position]:
        found = (each for part in self.parts for each in _patterns(part).values())
        return [self.reader.position(each) for each in found] if self.kind == "object" else ()

    def below(self, step: str | int) -> Position | None:
        if isinstance(step, str) and self.patterned and step not in self.members:
            patterns = (pattern for part in self.parts for pattern in _patterns(part))
            if any(self.reader.matches(pattern, step) for pattern in patterns):
                return self.reader.below(self.parts, step)
        return self.members.get(step, self.rest)

    def takes(self, scalar: Any) -> bool:
        if kind_of(scalar) != self.kind or (
            self.constants and identity(scalar) not in self.constants
        ):
            return False
        return not any(check.failures(scalar) for check in self._checks)

    @functools.cached_property
    def _checks(self) -> Iterable[KeywordCheck]:
        checks = []
        for part in self.parts:
            whole = {"multipleOf": 1} if part.get("type") == "integer" else {}
            # pydantic's patterns are Rust's, and Python can't read them all.
            with contextlib.suppress(re.error, TypeError, ArithmeticError, AttributeError):
                checks.append(KeywordCheck(whole | part))
        return checks


def _has_enum(subschema: JSONSchema) -> bool:
    return "const" in subschema or "enum" in subschema


def _has_kind(subschema: JSONSchema, kind: str) -> bool:
    given = subschema.get("type", kind)
    names = [given] if isinstance(given, str) else given
    return kind in names or (kind == "number" and "integer" in names)


def _patterns(subschema: JSONSchema) -> dict[str, Any]:
    patterns: dict[str, Any] = subschema.get("patternProperties", {})
    return patterns


def _elements(subschema: JSONSchema) -> tuple[list[Any], Any]:
    """The schemas of an array's first elements, and that of all the others."""
    rest = subschema.get("items", True)
    if isinstance(rest, list):
        return rest, subschema.get("additionalItems", True)
    return subschema.get("prefixItems", []), rest
