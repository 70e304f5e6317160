"""Writes a schema again in a provider's subset.

Each subschema that is written is a `$ref`, an `anyOf`, or one `type` with its own keywords. Only
notes, such as `description`, stand beside the first two.
"""

import itertools
from collections.abc import Iterator
from typing import Any

import attrs

from ..._base.subset import Subset
from .._values import JSONSchema, kind_of
from ._budget import Budget, InexpressibleError
from ._bundle import DEFS, Bundle, fresh_name, used_definitions
from ._closing import check_can_close, check_can_require_all, check_conditions_add_no_keys
from ._patterns import uses
from ._positions import ExactPosition, Parts, SchemaBranch, SchemaPosition, SchemaReader
from ._subschemas import (
    CONDITIONS,
    CONSTRAINTS,
    DEPENDENCIES,
    KEYWORDS_OF_TYPE,
    any_of,
    move_to_description,
    notes_of,
    size_of,
    size_without_subschemas,
    with_note,
)

_ORDER = "order of items"  # Holds a note until the subschema has its own description.
_ALWAYS_ACCEPTED = {
    *("type", "properties", "required", "additionalProperties", "items", "anyOf", "$ref"),
    *("description", "propertyOrdering"),
}
# These would take a null that means "left out" for a member.
_MISLED_BY_STAND_INS = {
    *(*CONDITIONS, *DEPENDENCIES, "minProperties", "maxProperties", "propertyNames"),
    *("contains", "minContains", "maxContains"),
}
_REWRITTEN = {"properties", "additionalProperties", "patternProperties", "items", "prefixItems"}
_WRITING_STEPS = 20


@attrs.frozen
class Narrowed:
    parts: Bundle

    has_stand_ins: bool
    """Whether any optional member became required and nullable."""


def narrow(source: Bundle, subset: Subset, budget: Budget) -> Narrowed:
    """Raises `InexpressibleError` if that would change what kind of value the schema asks for."""
    reader = SchemaReader(source, budget, ExactPosition, as_sent=True)
    writer = _SubsetWriter(reader, subset)
    root = writer.write(reader.root, "the root")
    used_definitions(root, writer.definition)
    parts = Bundle(root, writer.definitions)
    return Narrowed(_with_root_written_out(parts), writer.has_stand_ins)


def _with_root_written_out(parts: Bundle) -> Bundle:
    """Providers refuse a root that is only a `$ref`, or an `anyOf` of one."""
    root = parts.root
    only = root["anyOf"][0] if len(root.get("anyOf", ())) == 1 else root
    if "$ref" not in only:
        return parts
    target = parts.target(only["$ref"])
    if "description" in root:
        target = with_note(target, root["description"])
    return parts.with_root(target)


class _SubsetWriter:
    """In each method, `place` names what is being written, for a reader of an error."""

    def __init__(self, reader: SchemaReader, subset: Subset) -> None:
        self.definitions: dict[str, Any] = {}
        self.has_stand_ins = False
        self._reader = reader
        self._budget = reader.budget
        self._subset = subset
        self._open: dict[SchemaPosition, str | None] = {}
        """The positions that are being written, each with its name if it has met itself."""
        self._names = set(reader.source.definitions)
        self._name_counts: dict[str, int] = {}
        self._accepted_patterns: dict[str, bool] = {}

    def definition(self, name: str) -> Any:
        if name not in self.definitions:
            position = self._reader.position(self._reader.source.target(name))
            self.definitions[name] = self.write(position, name)
        return self.definitions[name]

    def write(self, position: SchemaPosition, place: str, *, or_null: bool = False) -> JSONSchema:
        self._budget.work(_WRITING_STEPS + len(position.parts))
        notes = notes_of(*position.parts)
        if position in self._open:
            options = [self._reference_to_open(position)]
        else:
            options = self._options_or_reference(position, place, notes)
        if or_null:
            options.append({"type": "null"})
        return self._union(options, notes)

    def _reference_to_open(self, position: SchemaPosition) -> JSONSchema:
        """Merging copies a definition in. If that meets itself again, it becomes a definition."""
        name = self._open[position] or fresh_name("Merged", self._names, self._name_counts)
        self._open[position] = name
        self._names.add(name)
        return {"$ref": DEFS + name}

    def _options_or_reference(
        self, position: SchemaPosition, place: str, notes: JSONSchema
    ) -> list[JSONSchema]:
        self._open[position] = None
        options = list(self._options(position, place))
        if not options:
            raise InexpressibleError(f"{place} allows no value")
        name = self._open.pop(position)
        if name is None:
            return options
        self.definitions[name] = self._union(options, notes)
        return [{"$ref": DEFS + name}]

    def _union(self, options: list[JSONSchema], notes: JSONSchema) -> JSONSchema:
        only = options[0] if len(options) == 1 else any_of(map(self._fitted, options))
        return self._fitted(only | notes)

    def _options(self, position: SchemaPosition, place: str) -> Iterator[JSONSchema]:
        """One schema for each way to fill a position. A lone reference stays a reference."""
        reader = self._reader
        outer = set(map(id, position.parts))
        for way in reader.ways(position.parts, opens_references=False):
            self._budget.work(_WRITING_STEPS + len(way))
            inner = [part for part in way if id(part) not in outer]
            references = list(dict.fromkeys(part["$ref"] for part in way if "$ref" in part))
            targets = [reader.source.target(reference) for reference in references]
            if False in targets:
                continue
            if len(references) == 1 and all(CONSTRAINTS.isdisjoint(part) for part in way):
                yield {"$ref": references[0]} | notes_of(*inner)
                continue
            for opened in reader.ways(targets):
                notes = notes_of(*inner, *opened)
                yield from (option | notes for option in self._merged((*way, *opened), place))

    def _merged(self, parts: Parts, place: str) -> Iterator[JSONSchema]:
        """One schema for each type that parts allow together, or just one if they allow any."""
        for branch in self._reader.branches(parts):
            if "type" not in branch.keywords:
                yield self._untyped(branch, place)
                return
            if _can_be_met(branch):
                yield self._typed(branch, place)

    def _untyped(self, branch: SchemaBranch, place: str) -> JSONSchema:
        if not self._subset.untyped_values:
            raise InexpressibleError(f"{place} allows any value")
        return self._copied(branch, CONSTRAINTS)

    def _typed(self, branch: SchemaBranch, place: str) -> JSONSchema:
        name = branch.keywords["type"]
        if self._subset.closed_objects and name in ("object", "array"):
            check_conditions_add_no_keys(branch, place)
        wanted = {*KEYWORDS_OF_TYPE.get(name, ()), *CONDITIONS}
        if name != "null":
            wanted.add("enum")
        schema = {"type": name} | self._copied(branch, wanted)
        if name == "object":
            return self._object(branch, schema, place)
        if name == "array":
            return self._array(branch, schema, place)
        return schema

    def _copied(self, branch: SchemaBranch, wanted: set[str]) -> JSONSchema:
        """Some of a branch's keywords. What is inside `not` and the like is copied as it is."""
        copied = {word: value for word, value in branch.keywords.items() if word in wanted}
        for word, value in copied.items():
            if isinstance(value, dict) and word not in _REWRITTEN:
                self._budget.write(size_of(value))
        return copied

    # Objects

    def _object(self, branch: SchemaBranch, schema: JSONSchema, place: str) -> JSONSchema:
        subset = self._subset
        if subset.closed_objects:
            check_can_close(branch, place)
        if not subset.optional_properties:
            check_can_require_all(branch, place)
        properties = self._properties(branch)
        if "properties" in schema or branch.members or subset.closed_objects:
            schema["properties"] = properties
        schema |= self._unlisted_keys(branch, place)
        if not subset.optional_properties:
            schema["required"] = list(properties)
        if subset.property_ordering and properties:
            schema["propertyOrdering"] = list(properties)
        return schema

    def _properties(self, branch: SchemaBranch) -> JSONSchema:
        nullable = () if self._subset.optional_properties else branch.stand_ins
        self.has_stand_ins |= bool(nullable)
        properties = {}
        for key, member in branch.members.items():
            if not self._accepts_literal(key):
                raise InexpressibleError(f"the key {key!r} has a quote or a line break")
            if member.branches:
                properties[key] = self.write(member, f'"{key}"', or_null=key in nullable)
        return properties

    def _unlisted_keys(self, branch: SchemaBranch, place: str) -> JSONSchema:
        """An object's `additionalProperties` and `patternProperties`."""
        if self._subset.closed_objects:
            return {"additionalProperties": False}
        keywords: JSONSchema = {}
        if "additionalProperties" in branch.keywords:
            additional = [branch.rest] if branch.rest else []
            if not self._accepts_keyword("patternProperties"):
                # With the patterns gone, the keys that they match are among the additional ones.
                additional = [*branch.patterns.values(), *additional]
            keywords["additionalProperties"] = self._any_of_positions(additional, place)
        if branch.patterns:
            keywords["patternProperties"] = {
                pattern: self._any_of_positions([position], place)
                for pattern, position in branch.patterns.items()
            }
        return keywords

    def _any_of_positions(self, positions: list[SchemaPosition], place: str) -> JSONSchema | bool:
        possible = [position for position in positions if position.branches]
        if not possible:
            return False
        allows_anything = any(not any(position.parts) for position in possible)
        return allows_anything or any_of(self.write(position, place) for position in possible)

    # Arrays

    def _array(self, branch: SchemaBranch, schema: JSONSchema, place: str) -> JSONSchema:
        inside = f"an item of {place}"
        schema.pop("prefixItems", None)
        schema.pop("items", None)
        # A tuple ends before a place that allows no value: [STRING, false] holds one item at most.
        possible = itertools.takewhile(lambda member: member.branches, branch.members.values())
        places = [self.write(member, inside) for member in possible]
        rest = branch.rest if len(places) == len(branch.members) else None
        items = []
        if rest is None or not rest.branches:
            schema["maxItems"] = min(len(places), schema.get("maxItems", len(places)))
        elif schema.get("maxItems", len(places) + 1) > len(places):
            items = [self.write(rest, inside)]
        return schema | self._elements(places, items)

    def _elements(self, places: list[JSONSchema], items: list[JSONSchema]) -> JSONSchema:
        """The keywords for a tuple's places, and for the items after them."""
        if not places:
            # An empty tuple, too, must say what its items are.
            return {"items": any_of(items or [{"type": "null"}])}
        if not self._accepts_keyword("prefixItems"):
            order = f"Items in order: {', '.join(map(_summary, places))}"
            return {_ORDER: order, "items": any_of(places + items)}
        if items:
            return {"prefixItems": places, "items": any_of(items)}
        return {"prefixItems": places}

    # Keywords

    def _fitted(self, schema: JSONSchema) -> JSONSchema:
        """A subschema whose refused keywords have moved into its description."""
        schema = dict(schema)
        if order := schema.pop(_ORDER, None):
            schema = with_note(schema, order)
        self._budget.write(size_without_subschemas(schema))
        refused = [word for word, value in schema.items() if not self._accepts(word, value)]
        # These two would tell the model nothing.
        if "title" in refused:
            del schema["title"]
        if "default" in refused and schema["default"] is None:
            del schema["default"]
        move_to_description(schema, refused)
        if "minItems" in refused and self._accepts_keyword("minItems"):
            schema["minItems"] = self._subset.max_min_items
        if len(schema.get("enum", ())) == 1 and self._accepts_keyword("const"):
            schema["const"] = schema.pop("enum")[0]
        if "$ref" in schema and len(schema) > 1 and not self._subset.ref_siblings:
            return {"anyOf": [{"$ref": schema["$ref"]}], **notes_of(schema)}
        return schema

    def _accepts(self, keyword: str, value: Any) -> bool:
        subset = self._subset
        if keyword == "enum":
            return self._accepts_enum(value)
        if not self._accepts_keyword(keyword):
            return False
        if keyword == "format":
            return subset.formats is None or value in subset.formats
        if keyword == "minItems":
            return subset.max_min_items is None or value <= subset.max_min_items
        if keyword == "pattern":
            return self._accepts_pattern(value)
        return True

    def _accepts_keyword(self, keyword: str) -> bool:
        subset = self._subset
        if keyword in _MISLED_BY_STAND_INS and not subset.optional_properties:
            return False
        return subset.keywords is None or keyword in subset.keywords or keyword in _ALWAYS_ACCEPTED

    def _accepts_pattern(self, pattern: str) -> bool:
        if pattern not in self._accepted_patterns:
            self._accepted_patterns[pattern] = not uses(pattern, self._subset.refused_regex)
        return self._accepted_patterns[pattern]

    def _accepts_enum(self, constants: list[Any]) -> bool:
        subset = self._subset
        kinds = set(map(kind_of, constants))
        if subset.enum_types is not None and not kinds <= subset.enum_types:
            return False
        # With a null for each member that it leaves out, an object is no longer its constant.
        if not subset.optional_properties and not kinds.isdisjoint({"object", "array"}):
            return False
        return all(self._accepts_literal(each) for each in constants if isinstance(each, str))

    def _accepts_literal(self, text: str) -> bool:
        """Whether a key, or a member of an enum, can be this text."""
        if "\n" in text and not self._subset.multiline_enums:
            return False
        return self._subset.quoted_enums or '"' not in text


def _can_be_met(branch: SchemaBranch) -> bool:
    """False for an object that requires a key under which no value can stand."""
    required = branch.keywords.get("required", ()) if branch.kind == "object" else ()
    return all(branch.members[key].branches for key in required)


def _summary(schema: JSONSchema) -> str:
    """A written subschema in a few words, such as `integer or Line`."""
    if "anyOf" in schema:
        return " or ".join(map(_summary, schema["anyOf"]))
    name: str = schema.get("$ref") or schema.get("type", "any")
    return name.rpartition("/")[2]
