"""Checks a narrowed schema against its subset's limits on recursion and size."""

import graphlib
from collections.abc import Iterable, Iterator
from typing import Any

from ..._base.subset import Subset
from .._values import JSONSchema
from ._budget import InexpressibleError
from ._bundle import DEFS, Bundle, references_in
from ._drafts import as_list
from ._subschemas import subschemas, walk

_LARGE_ENUM = 250


def check_limits(schema: JSONSchema, subset: Subset) -> None:
    """Raise `InexpressibleError` for the first limit that the schema passes."""
    _check_recursion(schema.get("$defs", {}), subset)
    schemas = list(walk(schema))
    for measure, maximum, what in (
        (_properties, subset.max_properties, "properties"),
        (_optional_properties, subset.max_optional_properties, "optional properties"),
        (_unions, subset.max_unions, "unions"),
        (_enum_values, subset.max_enum_values, "enum values"),
        (_name_chars, subset.max_name_chars, "characters of names"),
        (_large_enum_chars, subset.max_large_enum_chars, "characters in one enum"),
        (_levels, subset.max_nesting, "levels of objects"),
    ):
        if maximum is not None and (count := measure(schemas)) > maximum:
            reason = f"it has {count:,} {what}, and the most allowed is {maximum:,}"
            raise InexpressibleError(reason)


def count_optional_and_unions(schema: JSONSchema) -> tuple[int, int]:
    """What a schema adds to the two limits that hold for all of a request's strict schemas."""
    schemas = list(walk(schema))
    unions = sum("anyOf" in each or isinstance(each.get("type"), list) for each in schemas)
    return _optional_properties(schemas), unions


def _check_recursion(definitions: dict[str, Any], subset: Subset) -> None:
    if subset.recursion == "any":
        return
    if subset.recursion == "none":
        edges_of, how = references_in, ""
    else:
        edges_of, how = _required_references, " through required properties"
    graph = {name: list(edges_of(each)) for name, each in definitions.items()}
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1]
        raise InexpressibleError(f"{cycle[0]} contains itself{how}") from None


def _required_references(schema: Any) -> Iterator[str]:
    """The definitions that a schema reaches by no optional property."""
    if isinstance(schema, dict):
        if "$ref" in schema:
            yield schema["$ref"].removeprefix(DEFS)
        properties = schema.get("properties", {})
        required = {key: properties[key] for key in schema.get("required", ()) if key in properties}
        for each in subschemas(schema | {"properties": required}):
            yield from _required_references(each)


# Each measure takes all the subschemas, with the root first.


def _properties(schemas: list[JSONSchema]) -> int:
    return sum(len(each.get("properties", ())) for each in schemas)


def _optional_properties(schemas: list[JSONSchema]) -> int:
    count = 0
    for schema in schemas:
        properties = schema.get("properties")
        if isinstance(properties, dict):  # A schema that is sent verbatim may be malformed.
            required = map(str, as_list(schema.get("required", [])))
            count += len(properties.keys() - required)
    return count


def _unions(schemas: list[JSONSchema]) -> int:
    return sum(len(each.get("anyOf", ())) > 1 for each in schemas)


def _enum_values(schemas: list[JSONSchema]) -> int:
    return sum(len(each.get("enum", ())) for each in schemas)


def _name_chars(schemas: list[JSONSchema]) -> int:
    count = 0
    for schema in schemas:
        count += sum(_chars(schema.get(word, ())) for word in ("$defs", "properties", "enum"))
        if "const" in schema:
            count += _chars([schema["const"]])
    return count


def _large_enum_chars(schemas: list[JSONSchema]) -> int:
    enums = (each.get("enum", ()) for each in schemas)
    return max((_chars(enum) for enum in enums if len(enum) > _LARGE_ENUM), default=0)


def _chars(values: Iterable[Any]) -> int:
    return sum(len(str(value)) for value in values)


def _levels(schemas: list[JSONSchema]) -> int:
    root = dict(schemas[0])
    definitions = root.pop("$defs", {})
    return _levels_in(root, Bundle(root, definitions), {})


def _levels_in(schema: Any, whole: Bundle, known: dict[str, int]) -> int:
    """How many objects are inside one another, recursion aside."""
    if not isinstance(schema, dict):
        return 0
    if reference := schema.get("$ref"):
        if reference not in known:
            known[reference] = 0
            known[reference] = _levels_in(whole.target(reference), whole, known)
        return known[reference]
    below = max((_levels_in(each, whole, known) for each in subschemas(schema)), default=0)
    return below + (schema.get("type") == "object")
