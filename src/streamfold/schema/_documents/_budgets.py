"""The bounds that a provider sets on a schema as a whole: its size, depth and recursion."""

import graphlib
from collections.abc import Iterator
from typing import Any

from .._protocol import JSONSchema
from .._subset import Subset
from ._bundle import DEFS, Bundle, InexpressibleError, references_in, subschemas, walk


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
