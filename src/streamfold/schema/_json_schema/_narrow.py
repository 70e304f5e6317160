"""Writes a schema again in a provider's subset, and checks it against the subset's budgets.

Each subschema that is written is a `$ref`, an `anyOf`, or one `type` with its own keywords. Only
notes, such as `description`, stand beside the first two.
"""

import graphlib
from collections.abc import Iterator
from typing import Any

from ..._base.subset import Subset
from .._values import JSONSchema, kind_of
from . import _bundle
from ._bundle import DEFS, Bundle, InexpressibleError, any_of, notes_of, subschemas, with_note
from ._patterns import uses
from ._positions import SchemaBranch, SchemaReader

_NUMERIC = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_KEYWORDS_OF = {
    "object": (
        *("properties", "required", "additionalProperties", "patternProperties", "propertyNames"),
        *("minProperties", "maxProperties", "dependentRequired", "dependentSchemas"),
        *("dependencies", "unevaluatedProperties"),
    ),
    "array": (
        *("items", "prefixItems", "minItems", "maxItems", "uniqueItems", "unevaluatedItems"),
        *("contains", "minContains", "maxContains"),
    ),
    "string": ("minLength", "maxLength", "pattern", "format", "contentEncoding"),
    "number": _NUMERIC,
    "integer": _NUMERIC,
}
_FOR_ANY_TYPE = ("enum", "not", "if", "then", "else")
CONSTRAINTS = {"type", "const", *_FOR_ANY_TYPE}.union(*_KEYWORDS_OF.values())
_ORDER = "order of items"  # Holds a note until the subschema has its own description.
_STRUCTURE = {
    *("type", "properties", "required", "additionalProperties", "items", "anyOf", "$ref"),
    *("description", "propertyOrdering"),
}


def narrow(source: Bundle, subset: Subset) -> Bundle:
    """Raises `InexpressibleError` if that would change what kind of value the schema asks for."""
    reader = SchemaReader(source, as_sent=True)
    writer = _Writer(reader, subset)
    root = writer.write(reader.root, "the root")
    _bundle.used_definitions(root, writer.definition)
    # Providers want the root written out.
    only = root["anyOf"][0] if len(root.get("anyOf", ())) == 1 else root
    if "$ref" in only:
        target = writer.definitions[only["$ref"].removeprefix(DEFS)]
        root = with_note(target, root["description"]) if "description" in root else target
    return Bundle(root, writer.definitions)


class _Writer:
    def __init__(self, reader: SchemaReader, subset: Subset) -> None:
        self.definitions: dict[str, Any] = {}
        self._reader = reader
        self._subset = subset
        self._open: dict[Any, str] = {}

    def definition(self, name: str) -> Any:
        if name not in self.definitions:
            position = self._reader.position(self._reader.source.target(name))
            self.definitions[name] = self.write(position, name)
        return self.definitions[name]

    def write(self, position: Any, place: str, *, or_null: bool = False) -> JSONSchema:
        """`place` names the position, for a reader of the error."""
        notes = notes_of(*position.parts)
        if position in self._open:
            # Merging copies a definition in. If that meets itself again, it becomes a definition.
            taken = {*self._reader.source.definitions, *self.definitions, *self._open.values()}
            self._open[position] = self._open[position] or _bundle.fresh_name("Merged", taken)
            options = [{"$ref": DEFS + self._open[position]}]
        else:
            self._open[position] = ""
            options = list(self._options(position, place))
            if not options:
                raise InexpressibleError(f"{place} allows no value")
            if recursive := self._open.pop(position):
                self.definitions[recursive] = self._union(options, notes)
                options = [{"$ref": DEFS + recursive}]
        return self._union([*options, {"type": "null"}] if or_null else options, notes)

    def _union(self, options: list[JSONSchema], notes: JSONSchema) -> JSONSchema:
        if len(options) > 1:
            options = [any_of([self._fitted(each) for each in options])]
        return self._fitted(options[0] | notes)

    def _options(self, position: Any, place: str) -> Iterator[JSONSchema]:
        outer = set(map(id, position.parts))
        for way in self._reader.ways(position.parts, opens_references=False):
            inner = [part for part in way if id(part) not in outer]
            references = list(dict.fromkeys(part["$ref"] for part in way if "$ref" in part))
            if len(references) == 1 and not any(part.keys() & CONSTRAINTS for part in way):
                yield {"$ref": references[0]} | notes_of(*inner)
                continue
            for more in self._reader.ways(map(self._reader.source.target, references)):
                for branch in self._reader.branches((*way, *more)):
                    yield self._typed(branch, place) | notes_of(*inner, *more)
                    if "type" not in branch.keywords:
                        break

    def _typed(self, branch: SchemaBranch, place: str) -> JSONSchema:
        if (name := branch.keywords.get("type")) is None:
            if not self._subset.untyped_values:
                raise InexpressibleError(f"{place} allows any value")
            return {k: value for k, value in branch.keywords.items() if k in CONSTRAINTS}
        own = (*_KEYWORDS_OF.get(name, ()), *_FOR_ANY_TYPE[name == "null" :])
        schema = {"type": name} | {k: value for k, value in branch.keywords.items() if k in own}
        if name == "object":
            return self._object(branch, schema, place)
        return self._array(branch, schema, place) if name == "array" else schema

    def _object(self, branch: SchemaBranch, schema: JSONSchema, place: str) -> JSONSchema:
        subset = self._subset
        nullable = () if subset.optional_properties else branch.stand_ins
        properties = {
            key: self.write(each, f'"{key}"', or_null=key in nullable)
            for key, each in branch.members.items()
            if each.branches
        }
        if branch.members or subset.closed_objects:
            schema["properties"] = properties
        rests = [branch.rest] if branch.rest else []
        if subset.closed_objects:
            # A schema that lists properties, and says nothing of others, mostly means no others.
            if branch.patterns or (rests and ("additionalProperties" in schema or not properties)):
                raise InexpressibleError(f"{place} is an object with free-form keys")
            if rests and not _conditional_keys(schema) <= properties.keys():
                raise InexpressibleError(f"{place} has keys that only a condition names")
            schema["additionalProperties"] = False
        elif "additionalProperties" in schema:
            # With the patterns gone, the keys that they match are among the additional ones.
            gone = () if self._accepts("patternProperties", None) else branch.patterns.values()
            schema["additionalProperties"] = self._unlisted([*gone, *rests], place)
        patterns = {key: self._unlisted([each], place) for key, each in branch.patterns.items()}
        if patterns:
            schema["patternProperties"] = patterns
        if not subset.optional_properties:
            schema["required"] = list(properties)
        if subset.property_ordering and properties:
            schema["propertyOrdering"] = list(properties)
        return schema

    def _unlisted(self, positions: list[Any], place: str) -> JSONSchema | bool:
        if not all(any(each.parts) for each in positions if each.branches):
            return True
        options = [self.write(each, place) for each in positions if each.branches]
        return bool(options) and any_of(options)

    def _array(self, branch: SchemaBranch, schema: JSONSchema, place: str) -> JSONSchema:
        inside = f"an item of {place}"
        places = [self.write(each, inside) for each in branch.members.values()]
        schema = {k: value for k, value in schema.items() if k not in ("prefixItems", "items")}
        if branch.rest is None:
            schema["maxItems"] = min(len(places), schema.get("maxItems", len(places)))
        has_rest = schema.get("maxItems", len(places) + 1) > len(places)
        items = [self.write(branch.rest, inside)] if has_rest else []
        if places and self._accepts("prefixItems", places):
            schema["prefixItems"] = places
        elif places:
            items = places + items
            schema[_ORDER] = f"Items in order: {', '.join(map(_summary, places))}"
        elif not items:
            items = [{"type": "null"}]  # An empty tuple, too, must say what its items are.
        return schema | {"items": any_of(items)} if items else schema

    def _fitted(self, schema: JSONSchema) -> JSONSchema:
        """A subschema whose refused keywords have moved into its description."""
        if order := schema.pop(_ORDER, None):
            schema = with_note(schema, order)
        refused = [keyword for keyword in schema if not self._accepts(keyword, schema[keyword])]
        dropped = ["title", *(["default"] if schema.get("default") is None else [])]
        schema = {k: value for k, value in schema.items() if k not in refused or k not in dropped}
        _bundle.move_to_description(schema, [keyword for keyword in refused if keyword in schema])
        if "minItems" in refused and self._accepts("minItems", 0):
            schema["minItems"] = self._subset.max_min_items
        if len(schema.get("enum", ())) == 1 and self._accepts("const", None):
            schema["const"] = schema.pop("enum")[0]
        if "$ref" in schema and len(schema) > 1 and not self._subset.ref_siblings:
            return {"anyOf": [{"$ref": schema["$ref"]}], **notes_of(schema)}
        return schema

    def _accepts(self, keyword: str, value: Any) -> bool:
        subset = self._subset
        if keyword == "enum":
            if not subset.multiline_enums and any("\n" in str(each) for each in value):
                return False
            return subset.enum_types is None or set(map(kind_of, value)) <= subset.enum_types
        if subset.keywords is not None and keyword not in subset.keywords:
            return keyword in _STRUCTURE
        match keyword:
            case "format":
                return subset.formats is None or value in subset.formats
            case "minItems":
                return subset.max_min_items is None or value <= subset.max_min_items
            case "pattern":
                return not uses(value, subset.refused_regex)
        return True


def _conditional_keys(schema: JSONSchema) -> set[str]:
    """The keys that a schema describes or requires only in some cases."""
    cases = [schema.get("then"), schema.get("else")]
    for keyword in ("dependentSchemas", "dependentRequired", "dependencies"):
        cases += schema.get(keyword, {}).values()
    keys: set[str] = set()
    for case in cases:
        if isinstance(case, dict):
            keys.update(case.get("properties", ()), case.get("required", ()))
        elif isinstance(case, list):
            keys.update(case)
    return keys


def _summary(schema: JSONSchema) -> str:
    if "anyOf" in schema:
        return " or ".join(map(_summary, schema["anyOf"]))
    name: str = schema.get("$ref") or schema.get("type", "any")
    return name.rpartition("/")[2]


def check_budgets(schema: JSONSchema, subset: Subset) -> None:
    """Raise `InexpressibleError` for the first bound that the schema passes."""
    definitions = schema.get("$defs", {})
    if subset.recursion != "any":
        edges = _bundle.references_in if subset.recursion == "none" else _required_references
        graph = {name: set(edges(each)) for name, each in definitions.items()}
        try:
            graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError as error:
            how = "" if subset.recursion == "none" else " through required properties"
            raise InexpressibleError(f"{error.args[1][0]} contains itself{how}") from None
    schemas = list(_bundle.walk(schema))
    keys = [(key, schema) for schema in schemas for key in schema.get("properties", ())]
    enums = [schema["enum"] for schema in schemas if "enum" in schema]
    constants = [schema["const"] for schema in schemas if "const" in schema]
    names = [*definitions, *(key for key, _ in keys), *constants]
    optional = sum(key not in schema.get("required", ()) for key, schema in keys)
    unions = sum(len(each.get("anyOf", ())) > 1 for each in schemas)
    large_enum = max((_chars(constants) for constants in enums if len(constants) > 250), default=0)
    root = {keyword: value for keyword, value in schema.items() if keyword != "$defs"}
    for count, maximum, what in (
        (len(keys), subset.max_properties, "properties"),
        (optional, subset.max_optional_properties, "optional properties"),
        (unions, subset.max_unions, "unions"),
        (sum(map(len, enums)), subset.max_enum_values, "enum values"),
        (_chars(names) + sum(map(_chars, enums)), subset.max_name_chars, "characters of names"),
        (large_enum, subset.max_large_enum_chars, "characters in one enum"),
        (_nesting(root, Bundle(root, definitions), {}), subset.max_nesting, "levels of objects"),
    ):
        if maximum is not None and count > maximum:
            reason = f"it has {count:,} {what}, and the most allowed is {maximum:,}"
            raise InexpressibleError(reason)


def _chars(values: list[Any]) -> int:
    return sum(len(str(value)) for value in values)


def _nesting(schema: Any, whole: Bundle, known: dict[str, int]) -> int:
    if not isinstance(schema, dict):
        return 0
    if reference := schema.get("$ref"):
        if reference not in known:
            known[reference] = 0
            known[reference] = _nesting(whole.target(reference), whole, known)
        return known[reference]
    below = max((_nesting(each, whole, known) for each in subschemas(schema)), default=0)
    return below + (schema.get("type") == "object")


def _required_references(schema: Any) -> Iterator[str]:
    if isinstance(schema, dict):
        if "$ref" in schema:
            yield schema["$ref"].removeprefix(DEFS)
        properties = schema.get("properties", {})
        required = {key: properties[key] for key in schema.get("required", ()) if key in properties}
        for each in subschemas(schema | {"properties": required}):
            yield from _required_references(each)
