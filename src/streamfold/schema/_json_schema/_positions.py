"""The positions of a JSON Schema.

A position is a list of subschemas that all apply: its *parts*. Opening their references and unions
gives the *ways* to satisfy them, and each way has a branch for each JSON type that it allows.
Conditions such as `if` and `not` are passed over, and `oneOf` is read as `anyOf`. That only allows
more, so nothing here decides whether a value is valid.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import json
import math
import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any, TypeAlias

import attrs

from .._keywords import KeywordCheck, is_atomic
from .._positions import ANY, SCALAR_BRANCHES, Branch, Position
from .._values import ALL_KINDS, JSONSchema, identity, kind_of, load_plain, refuse, type_names
from ._bundle import NUMERIC, Bundle, InexpressibleError, bundle

Parts: TypeAlias = tuple[JSONSchema, ...]

_MAX_WAYS = 50_000  # In one schema. Unions that apply together multiply.
_DESCRIBES = {
    "object": ("properties", "required", "additionalProperties", "patternProperties"),
    "array": ("items", "prefixItems"),
}
_READ_TOGETHER = ({"if", "then", "else"}, {"contains", "minContains", "maxContains"})


def read_schema(schema: JSONSchema, originals: Any = None, as_sent: bool = False) -> Position:
    """The root of a schema, or `ANY` if it can't be read. `originals` is as for `bundle`."""
    with contextlib.suppress(InexpressibleError, RecursionError):
        return SchemaReader(bundle(schema, originals), as_sent=as_sent).root
    return ANY


@functools.lru_cache(maxsize=256)
def root_of(schema_text: str, *, as_sent: bool) -> Position:
    return read_schema(json.loads(schema_text), as_sent=as_sent)


class SchemaReader:
    """Makes the positions of one schema. Subschemas are never copied, so their `id` is their key.

    `as_sent` reads it as a strict request sends it. There a subschema that describes members or
    elements is an object or an array, every property is required, and null can mean "left out".
    """

    def __init__(self, source: Bundle, position_class: Any = None, *, as_sent: bool = False):
        self._position_class = position_class or SchemaPosition
        self.source = source
        self.as_sent = as_sent
        self._positions: dict[frozenset[int], SchemaPosition] = {}
        self._ways: dict[tuple[int, bool], list[Parts]] = {}
        self._room = _MAX_WAYS
        self.root = self.position(source.root)

    def position(self, *subschemas: Any) -> SchemaPosition:
        parts = {id(each): each for each in subschemas if each is not True}
        if (key := frozenset(parts)) not in self._positions:
            self._positions[key] = self._position_class(self, tuple(parts.values()))
        return self._positions[key]

    def matches(self, pattern: str, key: str) -> bool:
        with contextlib.suppress(re.error):
            return re.search(pattern, key) is not None
        return True  # Only previews and stand-in nulls rest on this.

    def ways(self, subschemas: Iterable[Any], *, opens_references: bool = True) -> list[Parts]:
        """Raises `InexpressibleError` if there are too many."""
        return self._product([self._ways_of(each, opens_references) for each in subschemas])

    def _ways_of(self, subschema: Any, opens: bool) -> list[Parts]:
        if isinstance(subschema, bool):
            return [()] if subschema else []
        if (key := (id(subschema), opens)) not in self._ways:
            self._ways[key] = [()]  # A subschema that meets itself adds nothing.
            inner = [*subschema.get("allOf", ())]
            if opens and "$ref" in subschema:
                inner.append(self.source.target(subschema["$ref"]))
            factors: list[list[Parts]] = [[(subschema,)]]
            factors += (self._ways_of(each, opens) for each in inner)
            for union in filter(subschema.__contains__, ("anyOf", "oneOf")):
                factors.append([w for each in subschema[union] for w in self._ways_of(each, opens)])
            self._ways[key] = self._product(factors)
        return self._ways[key]

    def _product(self, factors: list[list[Parts]]) -> list[Parts]:
        self._room -= math.prod(map(len, factors))
        if self._room < 0:
            raise InexpressibleError("its parts cannot be merged into one")
        ways = itertools.product(*factors)
        return [tuple({id(p): p for parts in way for p in parts}.values()) for way in ways]

    def branches(self, parts: Parts) -> Iterator[SchemaBranch]:
        """The branches of one way. Each has a `type`, unless the way allows any."""
        keywords: JSONSchema = functools.reduce(_both, parts, {})
        names = keywords.get("type")
        if names is None and "enum" in keywords:
            names = type_names(keywords["enum"])
        elif names is None and self.as_sent:
            names = [name for name, words in _DESCRIBES.items() if keywords.keys() & words] or None
        for name in ALL_KINDS if names is None else names:
            own = keywords if names is None else keywords | {"type": name}
            kind = name.replace("integer", "number")
            if "enum" in own:
                alike = (each for each in own["enum"] if kind_of(each) == kind)
                own = own | {"enum": [n for n in alike if name != "integer" or n == int(n)]}
            if own.get("enum") != []:
                fields = self._fields(kind, parts, own)
                yield SchemaBranch(kind, reader=self, parts=parts, keywords=own, **fields)

    def _fields(self, kind: str, parts: Parts, keywords: JSONSchema) -> dict[str, Any]:
        if kind not in _DESCRIBES:
            return {
                "constants": {identity(each): each for each in keywords.get("enum", ())} or None,
                "is_atomic": kind == "string" and is_atomic(keywords),
                "native": next(each.native for each in SCALAR_BRANCHES if each.kind == kind),
                "bounded": True,
            }
        # A key that an object's schema does not list is far more often a slip than a wish.
        lists_all = keywords.keys() & {"properties", "patternProperties", "items", "prefixItems"}
        rests = [p.get("items" if kind == "array" else "additionalProperties", True) for p in parts]
        rest = None if False in rests else self.position(*rests)
        if kind == "object":
            required = keywords.get("required", [])
            keys = [key for part in parts for key in part.get("properties", ())]
            keys = list(dict.fromkeys(keys + required)) if self.as_sent else keys
            patterns: dict[str, list[Any]] = {}
            for key, each in (i for p in parts for i in p.get("patternProperties", {}).items()):
                patterns.setdefault(key, []).append(each)
            return {
                "patterns": {key: self.position(*each) for key, each in patterns.items()},
                "members": {key: self.below(parts, key) for key in keys},
                "rest": rest,
                "expects_rest": not lists_all or "additionalProperties" in keywords,
                "required": tuple((key,) for key in (keys if self.as_sent else required)),
            }
        places = max((len(part.get("prefixItems", ())) for part in parts), default=0)
        is_array = not lists_all or bool(keywords.keys() & {"type", "items"})
        return {
            "members": {index: self.below(parts, index) for index in range(places)},
            "rest": rest,
            "expects_rest": is_array and keywords.get("maxItems", places + 1) > places,
            "min_items": int(keywords.get("minItems", 0)),
            "max_items": int(keywords["maxItems"]) if "maxItems" in keywords else None,
        }

    def below(self, parts: Parts, step: str | int) -> SchemaPosition:
        if isinstance(step, int):
            found, rest = [part.get("prefixItems", [])[step : step + 1] for part in parts], "items"
        else:
            found, rest = [self._naming(part, step) for part in parts], "additionalProperties"
        # zod writes an intersection as an `allOf` of closed objects, and means all their keys.
        if rest == "items" or not (self.as_sent and any(found)):
            found = [own or [part.get(rest, True)] for own, part in zip(found, parts, strict=True)]
        return self.position(*itertools.chain.from_iterable(found))

    def _naming(self, part: JSONSchema, key: str) -> list[Any]:
        listed = [part["properties"][key]] if key in part.get("properties", ()) else []
        patterns = part.get("patternProperties", {})
        return listed + [each for pattern, each in patterns.items() if self.matches(pattern, key)]


def _both(left: JSONSchema, right: JSONSchema) -> JSONSchema:
    """Keywords that ask for what both do. Where no one value can, the later one is kept."""
    right = right | {"enum": [right["const"]]} if "const" in right else dict(right)
    if isinstance(right.get("type"), str):
        right["type"] = [right["type"]]
    for group in (group for group in _READ_TOGETHER if group & right.keys()):
        left = {keyword: value for keyword, value in left.items() if keyword not in group}
    for keyword in left.keys() & right.keys():
        one, other = left[keyword], right[keyword]
        if keyword == "type":
            has_integers = all({"integer", "number"} & {*names} for names in (one, other))
            integers = ["integer"] if has_integers else []
            shared = [name for name in one if name in other]
            right[keyword] = shared if "number" in shared else shared + integers
        elif keyword == "enum":
            allowed = set(map(identity, other))
            right[keyword] = [each for each in one if identity(each) in allowed]
        elif keyword == "required":
            right[keyword] = list(dict.fromkeys(one + other))
        elif NUMERIC.fullmatch(keyword):
            right[keyword] = (min if "max" in keyword.lower() else max)(one, other)
    return left | right


class SchemaPosition(Position):
    """It gives plain JSON, and checks only scalars."""

    branches: tuple[SchemaBranch, ...]

    def __init__(self, reader: SchemaReader, parts: Parts) -> None:
        self.reader = reader
        self.parts = parts

    def read_branches(self) -> Iterator[Branch]:
        ways: list[Parts] = [()]
        with contextlib.suppress(InexpressibleError):
            ways = self.reader.ways(self.parts)
        return (branch for parts in ways for branch in self.reader.branches(parts))

    def subschema(self) -> Any:
        return self.parts[0] if len(self.parts) == 1 else {"allOf": [*self.parts] or [{}]}

    def json_schema(self) -> JSONSchema:
        return self.reader.source._replace(root=self.subschema()).to_schema()

    def validate(self, text: str) -> Any:
        return load_plain(text)

    def check(self, scalar: Any) -> None:
        alike = (branch for branch in self.branches if branch.kind == kind_of(scalar))
        if all(branch.bounds.failures(scalar) for branch in alike):
            raise refuse("does not fit the schema")


@attrs.frozen(eq=False, kw_only=True, slots=False)
class SchemaBranch(Branch):
    reader: SchemaReader
    parts: Parts
    keywords: JSONSchema
    """Those of the parts, merged. For what is inside an object or an array, ask the branch."""

    @functools.cached_property
    def stand_ins(self) -> Collection[str | int]:
        if not self.reader.as_sent or self.kind != "object":
            return ()
        optional = self.members.keys() - self.keywords.get("required", ())
        kinds = {key: {each.kind for each in self.members[key].branches} for key in optional}
        return {key for key in optional if kinds[key] and "null" not in kinds[key]}

    @functools.cached_property
    def bounds(self) -> KeywordCheck:
        whole = {"multipleOf": 1} if self.keywords.get("type") == "integer" else {}
        keywords = self.keywords | whole | {"allOf": ()}
        with contextlib.suppress(re.error):
            return KeywordCheck(keywords)
        # pydantic's patterns are Rust's, and Python can't read them all.
        return KeywordCheck(keywords | {"pattern": ""})

    def below(self, step: str | int) -> Position | None:
        is_unlisted = self.patterns and isinstance(step, str) and step not in self.members
        if is_unlisted and any(self.reader.matches(each, str(step)) for each in self.patterns):
            return self.reader.below(self.parts, step)
        return self.members.get(step, self.rest)
