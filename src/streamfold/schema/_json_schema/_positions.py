"""The positions of a JSON Schema.

A position is a list of subschemas that all apply: its *parts*. Opening their references and unions
gives the *ways* to satisfy them, and each way has a branch for each JSON type that it allows.
Conditions such as `if` and `not` are passed over, and `oneOf` is read as `anyOf`. That only allows
more, so nothing here decides whether a value is valid.

Ways multiply, so a reader has a budget. Past it, a position reads as if it allowed any value.
"""

from __future__ import annotations

import functools
import itertools
import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import attrs

from .._keywords import KeywordCheck, is_atomic
from .._positions import ANY, SCALAR_BRANCHES, Branch, Position, branches_of, reachable
from .._values import ALL_KINDS, JSONSchema, identity, kind_of, load_plain, refuse, type_names
from ._budget import Budget, InexpressibleError, OverBudgetError, reading_budget
from ._bundle import Bundle, bundle
from ._cache import SizedCache
from ._merging import merged_keywords, with_constants_joined
from ._patterns import SafePattern, safe_pattern
from ._subschemas import CONSTRAINTS

Parts: TypeAlias = tuple[JSONSchema, ...]

_KEYWORDS_THAT_IMPLY = {
    "object": ("properties", "required", "additionalProperties", "patternProperties"),
    "array": ("items", "prefixItems"),
}
_LISTS_MEMBERS = ("properties", "patternProperties", "items", "prefixItems")
_LISTS_KEYS = ("properties", "patternProperties", "required")
_NATIVE_OF_KIND = {branch.kind: branch.native for branch in SCALAR_BRANCHES}
_FEW_OPTIONS = 16
_BRANCH_STEPS = 15
_BYTES_IN_A_STEP = 60
_BYTES_IN_A_CHAR = 10


def read_schema(schema: JSONSchema, originals: Any = None, as_sent: bool = False) -> Position:
    """The root of a schema, or `ANY` if it can't be read. `originals` is as for `bundle`."""
    try:
        budget = reading_budget(len(repr(schema)))
        return SchemaReader(bundle(schema, budget, originals), budget, as_sent=as_sent).root
    except (InexpressibleError, RecursionError):
        return ANY


def bytes_held(text: str, root: Position) -> int:
    """An estimate of the memory that a schema's positions take, as far as they have been read."""
    steps = root.reader.budget.steps if isinstance(root, SchemaPosition) else 0
    return len(text) * _BYTES_IN_A_CHAR + steps * _BYTES_IN_A_STEP


_roots: SizedCache[tuple[str, Position]] = SizedCache(lambda entry: bytes_held(*entry))


def root_of(text: str, *, as_sent: bool) -> Position:
    """The root of the schema that has this text."""
    _, root = _roots.get(
        (text, as_sent), lambda: (text, read_schema(json.loads(text), as_sent=as_sent))
    )
    return root


class SchemaReader:
    """Makes the positions of one schema. Subschemas are never copied, so their `id` is their key.

    `as_sent` reads it as a strict request sends it. There a subschema that describes members or
    elements is an object or an array, every property is required, and null can mean "left out".
    """

    def __init__(
        self,
        source: Bundle,
        budget: Budget,
        position_class: type[SchemaPosition] | None = None,
        *,
        as_sent: bool = False,
    ) -> None:
        self._position_class = position_class or SchemaPosition
        self.source = source
        self.budget = budget
        self.as_sent = as_sent
        self._positions: dict[frozenset[int], SchemaPosition] = {}
        self._ways: dict[tuple[int, bool], list[Parts]] = {}
        self._shared_branches: dict[tuple[int, ...], list[SchemaBranch]] = {}
        self._merging_steps: dict[int, int] = {}
        self._safe_patterns: dict[str, SafePattern] = {}
        self.root = self.position(source.root)

    def position(self, *subschemas: Any) -> SchemaPosition:
        parts = {id(each): each for each in subschemas if each is not True}
        key = frozenset(parts)
        if key not in self._positions:
            self._positions[key] = self._position_class(self, tuple(parts.values()))
        return self._positions[key]

    def matches(self, pattern: str, key: str) -> bool | None:
        """Whether a key matches a pattern, or `None` if that can't be told quickly."""
        return self.safe_pattern(pattern).matches(key)

    def safe_pattern(self, pattern: str) -> SafePattern:
        if pattern not in self._safe_patterns:
            self._safe_patterns[pattern] = safe_pattern(pattern)
        return self._safe_patterns[pattern]

    # Ways

    def ways(self, subschemas: Iterable[Any], *, opens_references: bool = True) -> list[Parts]:
        """Each choice of one branch in every union, as the subschemas that then apply.

            {"allOf": [A], "anyOf": [B, C]}  ->  [(itself, A, B), (itself, A, C)]

        Raises `OverBudgetError` if there are too many.
        """
        return self._product([self._ways_of(each, opens_references) for each in subschemas])

    def _ways_of(self, subschema: Any, opens_references: bool) -> list[Parts]:
        if isinstance(subschema, bool):
            return [()] if subschema else []
        key = id(subschema), opens_references
        if key not in self._ways:
            self._ways[key] = [()]  # A subschema that meets itself adds nothing.
            self._ways[key] = self._product(self._factors(subschema, opens_references))
        return self._ways[key]

    def _factors(self, subschema: JSONSchema, opens_references: bool) -> list[list[Parts]]:
        """For each thing that a subschema demands, the ways to meet it."""
        demanded = list(subschema.get("allOf", ()))
        if opens_references and "$ref" in subschema:
            demanded.append(self.source.target(subschema["$ref"]))
        factors: list[list[Parts]] = [[(subschema,)]]
        factors += [self._ways_of(each, opens_references) for each in demanded]
        for union in ("anyOf", "oneOf"):
            if union in subschema:
                listed = self._options(subschema[union])
                options = [self._ways_of(each, opens_references) for each in listed]
                self.budget.work(sum(map(len, options)))
                factors.append(list(itertools.chain.from_iterable(options)))
        return factors

    def _options(self, union: list[Any]) -> list[Any]:
        """Hundreds of constants, each an option of its own, would multiply with any other union.

        A schema that is being written needs them apart, for their descriptions.
        """
        if len(union) <= _FEW_OPTIONS or self._position_class is ExactPosition:
            return union
        return with_constants_joined(union)

    def _product(self, factors: list[list[Parts]]) -> list[Parts]:
        if len(factors) == 1:
            return factors[0]
        self.budget.work(sum(map(len, factors)))
        count = 1
        longest = 0
        for ways in factors:
            count = min(count * len(ways), self.budget.max_steps + 1)
            longest += max(map(len, ways), default=0)
        self.budget.work(count * (1 + longest))
        return [_joined(choice) for choice in itertools.product(*factors)]

    # Branches

    def branches(self, parts: Parts) -> Iterator[SchemaBranch]:
        """The branches of one way. Each has a `type`, unless the way allows any.

        Raises `OverBudgetError`, unless there are no parts.
        """
        steps = sum(map(self._steps_to_merge, parts))
        self.budget.work(steps)
        keywords = merged_keywords(parts)
        names = self._type_names(keywords)
        steps_per_branch = (_BRANCH_STEPS + steps // 4) if parts else 0
        for name in ALL_KINDS if names is None else names:
            self.budget.work(steps_per_branch)
            own = keywords if names is None else _of_type(keywords, name)
            allows_a_value = own.get("enum") != []
            if allows_a_value:
                kind = "number" if name == "integer" else name
                yield self._branch(kind, parts, own)

    def shared_branches(self, parts: Parts) -> list[SchemaBranch]:
        """The same, without the parts that check nothing themselves, such as a bare `$ref`.

        So a large definition is read once, however many places refer to it.
        """
        self.budget.work(len(parts))
        checking = tuple(part for part in parts if not CONSTRAINTS.isdisjoint(part))
        key = tuple(map(id, checking))
        if key not in self._shared_branches:
            self._shared_branches[key] = list(self.branches(checking))
        return self._shared_branches[key]

    def _steps_to_merge(self, part: JSONSchema) -> int:
        if id(part) not in self._merging_steps:
            listed = sum(len(part.get(keyword, ())) for keyword in _LISTS_KEYS)
            constants = repr([part.get("type"), part.get("enum"), part.get("const")])
            self._merging_steps[id(part)] = len(part) + listed + len(constants) // 8
        return self._merging_steps[id(part)]

    def _type_names(self, keywords: JSONSchema) -> list[str] | None:
        """The types that merged keywords allow, or `None` for all."""
        if "type" in keywords:
            names: list[str] = keywords["type"]
            return names
        if "enum" in keywords:
            return type_names(keywords["enum"])
        if not self.as_sent:
            return None
        implied = [name for name, words in _KEYWORDS_THAT_IMPLY.items() if keywords.keys() & words]
        return implied or None

    def _branch(self, kind: str, parts: Parts, keywords: JSONSchema) -> SchemaBranch:
        if kind == "object":
            fields = self._object_fields(parts, keywords)
        elif kind == "array":
            fields = self._array_fields(parts, keywords)
        else:
            fields = _scalar_fields(kind, keywords)
        return SchemaBranch(kind, reader=self, parts=parts, keywords=keywords, **fields)

    def _object_fields(self, parts: Parts, keywords: JSONSchema) -> dict[str, Any]:
        required = keywords.get("required", [])
        keys = [key for part in parts for key in part.get("properties", ())]
        if self.as_sent:
            keys = required = list(dict.fromkeys(keys + required))
        by_pattern: dict[str, list[Any]] = {}
        for part in parts:
            for pattern, subschema in part.get("patternProperties", {}).items():
                by_pattern.setdefault(pattern, []).append(subschema)
        self._pay_for_members(keys, parts)
        # A key that an object's schema does not list is far more often a slip than a wish.
        lists_members = not keywords.keys().isdisjoint(_LISTS_MEMBERS)
        return {
            "patterns": {pattern: self.position(*each) for pattern, each in by_pattern.items()},
            "members": {key: self.member(parts, key) for key in keys},
            "rest": self._rest(parts, "additionalProperties"),
            "expects_rest": not lists_members or "additionalProperties" in keywords,
            "required": tuple((key,) for key in required),
        }

    def _pay_for_members(self, keys: list[str], parts: Parts) -> None:
        """Each key is looked for in each part, and is tried against each pattern."""
        self.budget.work(len(keys) * (2 + len(parts)))
        for part in parts:
            for pattern in part.get("patternProperties", ()):
                self.budget.work(sum(map(self.safe_pattern(pattern).steps, keys)))

    def _array_fields(self, parts: Parts, keywords: JSONSchema) -> dict[str, Any]:
        places = max((len(part.get("prefixItems", ())) for part in parts), default=0)
        self.budget.work(places * (2 + len(parts)))
        lists_members = not keywords.keys().isdisjoint(_LISTS_MEMBERS)
        is_meant = not lists_members or "type" in keywords or "items" in keywords
        has_room_for_more = keywords.get("maxItems", places + 1) > places
        return {
            "members": {index: self._element(parts, index) for index in range(places)},
            "rest": self._rest(parts, "items"),
            "expects_rest": is_meant and has_room_for_more,
            "min_items": int(keywords.get("minItems", 0)),
            "max_items": int(keywords["maxItems"]) if "maxItems" in keywords else None,
        }

    # The positions below a branch

    def _rest(self, parts: Parts, keyword: str) -> SchemaPosition | None:
        """Where the members that are not listed stand, unless a part forbids them."""
        subschemas = [part.get(keyword, True) for part in parts]
        return None if False in subschemas else self.position(*subschemas)

    def _element(self, parts: Parts, index: int) -> SchemaPosition:
        subschemas = []
        for part in parts:
            places = part.get("prefixItems", ())
            subschemas.append(places[index] if index < len(places) else part.get("items", True))
        return self.position(*subschemas)

    def member(self, parts: Parts, key: str) -> SchemaPosition:
        named = [self._naming(part, key) for part in parts]
        # zod writes an intersection as an `allOf` of closed objects, and means all their keys.
        ignores_closing = self.as_sent and any(named)
        subschemas = []
        for part, own in zip(parts, named, strict=True):
            if own or ignores_closing:
                subschemas += own
            else:
                subschemas.append(part.get("additionalProperties", True))
        return self.position(*subschemas)

    def _naming(self, part: JSONSchema, key: str) -> list[Any]:
        """The subschemas that a part gives a key by its name or by a pattern."""
        found = [part["properties"][key]] if key in part.get("properties", ()) else []
        for pattern, subschema in part.get("patternProperties", {}).items():
            matches = self.matches(pattern, key)
            if matches is None:
                found.append(True)  # In doubt, allow any value.
            elif matches:
                found.append(subschema)
        return found


def _joined(choice: Sequence[Parts]) -> Parts:
    """The parts of several ways as one way, with no part twice."""
    return tuple({id(part): part for parts in choice for part in parts}.values())


def _of_type(keywords: JSONSchema, name: str) -> JSONSchema:
    """Merged keywords for one of their types, with only the constants of that type."""
    own = keywords | {"type": name}
    if "enum" in own:
        own["enum"] = [constant for constant in own["enum"] if _has_type(constant, name)]
    return own


def _has_type(value: Any, name: str) -> bool:
    if name == "integer":
        return kind_of(value) == "number" and value == int(value)
    return kind_of(value) == name


def _scalar_fields(kind: str, keywords: JSONSchema) -> dict[str, Any]:
    constants = {identity(each): each for each in keywords.get("enum", ())}
    return {
        "constants": constants or None,
        "is_atomic": kind == "string" and is_atomic(keywords),
        "native": _NATIVE_OF_KIND[kind],
        "bounded": True,
    }


class SchemaPosition(Position):
    """It gives plain JSON, and checks only scalars."""

    branches: tuple[SchemaBranch, ...]

    def __init__(self, reader: SchemaReader, parts: Parts) -> None:
        self.reader = reader
        self.parts = parts

    def read_branches(self) -> Iterable[Branch]:
        try:
            return [branch for way in self._ways() for branch in self.reader.shared_branches(way)]
        except OverBudgetError:
            return self.reader.shared_branches(())

    def _ways(self) -> list[Parts]:
        return self.reader.ways(self.parts) if self.parts else [()]

    def subschema(self) -> Any:
        if len(self.parts) == 1:
            return self.parts[0]
        return {"allOf": list(self.parts) or [{}]}

    def json_schema(self) -> JSONSchema:
        return self.reader.source.with_root(self.subschema()).to_schema()

    def validate(self, text: str) -> Any:
        return load_plain(text)

    def convert(self, scalar: Any) -> Any:
        if all(branch.kind != kind_of(scalar) for branch in self.branches):
            raise refuse("is of another type")
        return super().convert(scalar)

    def check(self, scalar: Any) -> None:
        alike = (branch for branch in self.branches if branch.kind == kind_of(scalar))
        if not any(branch.may_hold(scalar) for branch in alike):
            raise refuse("does not fit the schema")

    @functools.cached_property
    def null_is_free(self) -> bool:
        """Whether some value can stand here, but not null, which can then mean "left out"."""
        return bool(self.branches) and all(branch.kind != "null" for branch in self.branches)

    @functools.cached_property
    def stand_in_finder(self) -> re.Pattern[str] | None:
        """Finds the nulls that could mean "left out" in a value's text, if there can be any."""
        keys = {str(key) for branch in branches_of(reachable(self)) for key in branch.stand_ins}
        if not keys:
            return None
        return re.compile(rf'"(?:{"|".join(map(re.escape, keys))})"\s*:\s*null')


class ExactPosition(SchemaPosition):
    """For a schema that is being written, where a guess won't do. It raises `OverBudgetError`."""

    def read_branches(self) -> Iterable[Branch]:
        return [branch for way in self._ways() for branch in self.reader.branches(way)]


@attrs.frozen(eq=False, kw_only=True, slots=False)
class SchemaBranch(Branch):
    members: Mapping[Any, SchemaPosition] = attrs.Factory(dict)
    rest: SchemaPosition | None = None
    patterns: Mapping[str, SchemaPosition] = attrs.Factory(dict)
    reader: SchemaReader
    parts: Parts
    keywords: JSONSchema
    """Those of the parts, merged. For what is inside an object or an array, ask the branch."""

    @functools.cached_property
    def optional_keys(self) -> Collection[str]:
        """The keys that an object lists and does not require."""
        if self.kind != "object":
            return ()
        keys: set[str] = self.members.keys() - self.keywords.get("required", ())
        return keys

    @functools.cached_property
    def stand_ins(self) -> Collection[str | int]:
        if not self.reader.as_sent:
            return ()
        return {key for key in self.optional_keys if self.members[key].null_is_free}

    @functools.cached_property
    def bounds(self) -> KeywordCheck:
        """The checks of one value alone, but for the pattern, which may not be safe to run."""
        keywords = self.keywords | {"allOf": ()}
        keywords.pop("pattern", None)
        if keywords.get("type") == "integer":
            keywords["multipleOf"] = 1
        return KeywordCheck(keywords)

    def may_hold(self, scalar: Any) -> bool:
        """False if a scalar of this branch's kind is certainly invalid."""
        if self.bounds.failures(scalar):
            return False
        if self.kind == "string" and "pattern" in self.keywords:
            return self.reader.safe_pattern(self.keywords["pattern"]).matches(scalar) is not False
        return True

    def below(self, step: str | int) -> Position | None:
        if self.patterns and isinstance(step, str) and step not in self.members:
            results = (self.reader.matches(pattern, step) for pattern in self.patterns)
            if any(result is not False for result in results):
                return self.reader.member(self.parts, step)
        return self.members.get(step, self.rest)
