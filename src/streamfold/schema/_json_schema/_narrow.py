"""From a schema in plain form to one in a provider's subset, and within its budgets."""

import graphlib
import json
from collections.abc import Iterator
from typing import Any

from ..._subset import Subset
from .._values import JSONSchema, kind_of
from ._bundle import DEFS, Bundle, InexpressibleError, references_in, subschemas, walk
from ._patterns import uses
from ._plain import allows_nothing, any_of, notes_of, properties_of
from ._positions import SchemaReader

_STRUCTURE = {
    *("type", "properties", "required", "additionalProperties", "items", "anyOf", "$ref"),
    *("description", "propertyOrdering"),
}


def narrow(plain: Bundle, subset: Subset) -> Bundle:
    """Raises `InexpressibleError` if that would change what kind of value the schema asks for."""
    narrower = _Narrower(SchemaReader(plain.to_schema(), nullable=True), subset)
    root = plain.root
    if "$ref" in root:
        root = plain.target(root)
    used = Bundle(root, plain.definitions).to_schema().get("$defs", {})
    definitions = {name: narrower.narrow(node, name) for name, node in used.items()}
    narrowed = narrower.narrow(root, "the root")
    if "description" in plain.root and root is not plain.root:
        narrowed = with_note(narrowed, plain.root["description"])
    return Bundle(narrowed, definitions)


class _Narrower:
    def __init__(self, reader: SchemaReader, subset: Subset) -> None:
        self._reader = reader
        self._subset = subset

    def narrow(self, node: JSONSchema, place: str) -> JSONSchema:
        """`place` names the node, for a reader of the error."""
        if allows_nothing(node):
            raise InexpressibleError(f"{place} allows no value")
        if "anyOf" in node:
            node = node | {"anyOf": [self.narrow(each, place) for each in node["anyOf"]]}
        elif node.get("type") == "object":
            node = self._object(node, place)
        elif node.get("type") == "array":
            node = self._array(node, place)
        elif "type" not in node and "$ref" not in node and not self._subset.untyped_values:
            raise InexpressibleError(f"{place} allows any value")
        node = self._move_refused_keywords(node)
        if "$ref" in node and len(node) > 1 and not self._subset.ref_siblings:
            return {"anyOf": [{"$ref": node["$ref"]}], **notes_of(node)}
        return node

    def _object(self, shape: JSONSchema, place: str) -> JSONSchema:
        subset = self._subset
        properties = {
            key: self.narrow(node, f'"{key}"') for key, node in properties_of(shape).items()
        }
        narrowed = shape | {"properties": properties} if "properties" in shape else dict(shape)
        rest = shape.get("additionalProperties")
        if subset.closed_objects:
            closed = rest is not None and allows_nothing(rest)
            # Listing properties and saying nothing of others is how most schemas mean a record.
            record = closed or (rest is None and properties)
            if not record or "patternProperties" in shape:
                raise InexpressibleError(f"{place} is an object with free-form keys")
            if not closed and not _conditional_keys(shape) <= properties.keys():
                raise InexpressibleError(f"{place} has keys that only a condition names")
            narrowed |= {"properties": properties, "additionalProperties": False}
        elif rest is not None and not self._accepts("patternProperties", None):
            # With the patterns gone, the keys that they match are among the additional ones.
            rests = [*shape.get("patternProperties", {}).values(), rest]
            narrowed["additionalProperties"] = self._unlisted(any_of(rests), place)
        elif rest is not None:
            narrowed["additionalProperties"] = self._unlisted(rest, place)
        if patterns := shape.get("patternProperties"):
            narrowed["patternProperties"] = {
                pattern: self._unlisted(node, place) for pattern, node in patterns.items()
            }
        if not subset.optional_properties:
            for key in map(str, self._reader.position(shape).branches[0].stand_ins):
                properties[key] = _or_null(properties[key])
            narrowed["required"] = list(properties)
        if subset.property_ordering and properties:
            narrowed["propertyOrdering"] = list(properties)
        return narrowed

    def _unlisted(self, node: JSONSchema, place: str) -> JSONSchema | bool:
        return not allows_nothing(node) and (not node or self.narrow(node, place))

    def _array(self, shape: JSONSchema, place: str) -> JSONSchema:
        narrowed = dict(shape)
        inside = f"an item of {place}"
        places = [self.narrow(node, inside) for node in narrowed.pop("prefixItems", ())]
        rest = narrowed.pop("items", {})
        if allows_nothing(rest):
            narrowed["maxItems"] = min(len(places), shape.get("maxItems", len(places)))
        has_rest = narrowed.get("maxItems", len(places) + 1) > len(places)
        items = [self.narrow(rest, inside)] if has_rest else []
        if places and self._accepts("prefixItems", places):
            narrowed["prefixItems"] = places
        elif places:
            items = places + items
            order = ", ".join(map(_summary, places))
            narrowed = with_note(narrowed, f"Items in order: {order}")
        elif not items:
            items = [{"type": "null"}]  # An empty tuple, too, must say what its items are.
        return narrowed | {"items": any_of(items)} if items else narrowed

    def _move_refused_keywords(self, node: JSONSchema) -> JSONSchema:
        kept = {keyword: value for keyword, value in node.items() if self._accepts(keyword, value)}
        refused = {k: value for k, value in node.items() if k not in kept and k != "title"}
        if "minItems" in refused and self._accepts("minItems", 0):
            kept["minItems"] = self._subset.max_min_items
        if len(kept.get("enum", ())) == 1 and self._accepts("const", None):
            kept["const"] = kept.pop("enum")[0]
        if refused.get("default", ...) is None:
            del refused["default"]
        notes = (f"{k}: {json.dumps(value, ensure_ascii=False)}" for k, value in refused.items())
        return with_note(kept, ", ".join(notes)) if refused else kept

    def _accepts(self, keyword: str, value: Any) -> bool:
        subset = self._subset
        if keyword == "enum":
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


def _conditional_keys(shape: JSONSchema) -> set[str]:
    """The keys that a shape describes or requires only in some cases."""
    cases = [shape.get("then"), shape.get("else")]
    for keyword in ("dependentSchemas", "dependentRequired", "dependencies"):
        cases += shape.get(keyword, {}).values()
    keys: set[str] = set()
    for case in cases:
        if isinstance(case, dict):
            keys.update(case.get("properties", ()), case.get("required", ()))
        elif isinstance(case, list):
            keys.update(case)
    return keys


def _or_null(node: JSONSchema) -> JSONSchema:
    notes = notes_of(node)
    bare = {keyword: value for keyword, value in node.items() if keyword not in notes}
    return any_of([bare, {"type": "null"}]) | notes


def with_note(node: JSONSchema, note: str) -> JSONSchema:
    description = node.get("description")
    return node | {"description": f"{description}\n\n{note}" if description else note}


def _summary(node: JSONSchema) -> str:
    if "anyOf" in node:
        return " or ".join(map(_summary, node["anyOf"]))
    name: str = node.get("$ref") or node.get("type", "any")
    return name.rpartition("/")[2]


def check_budgets(schema: JSONSchema, subset: Subset) -> None:
    """Raise `InexpressibleError` for the first bound that the schema passes."""
    definitions = schema.get("$defs", {})
    _check_recursion(definitions, subset)
    nodes = list(walk(schema))
    keys = [(key, node) for node in nodes for key in node.get("properties", ())]
    enums = [node["enum"] for node in nodes if "enum" in node]
    constants = [node["const"] for node in nodes if "const" in node]
    names = [*definitions, *(key for key, _ in keys), *constants]
    optional = sum(key not in node.get("required", ()) for key, node in keys)
    unions = sum(len(node.get("anyOf", ())) > 1 for node in nodes)
    large_enum = max((_chars(labels) for labels in enums if len(labels) > 250), default=0)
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
            raise InexpressibleError(
                f"it has {count:,} {what}, and the most allowed is {maximum:,}"
            )


def _chars(values: list[Any]) -> int:
    return sum(len(str(value)) for value in values)


def _nesting(node: Any, whole: Bundle, known: dict[str, int]) -> int:
    if not isinstance(node, dict):
        return 0
    if reference := node.get("$ref"):
        if reference not in known:
            known[reference] = 0
            known[reference] = _nesting(whole.target(node), whole, known)
        return known[reference]
    below = max((_nesting(each, whole, known) for each in subschemas(node)), default=0)
    return below + (node.get("type") == "object")


def _check_recursion(definitions: dict[str, Any], subset: Subset) -> None:
    if subset.recursion == "any":
        return
    edges = references_in if subset.recursion == "none" else _required_references
    try:
        graphlib.TopologicalSorter(
            {n: set(edges(node)) for n, node in definitions.items()}
        ).prepare()
    except graphlib.CycleError as error:
        how = "" if subset.recursion == "none" else " through required properties"
        raise InexpressibleError(f"{error.args[1][0]} contains itself{how}") from None


def _required_references(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        if "$ref" in node:
            yield node["$ref"].removeprefix(DEFS)
        properties = node.get("properties", {})
        required = {key: properties[key] for key in node.get("required", ()) if key in properties}
        for each in subschemas(node | {"properties": required}):
            yield from _required_references(each)
