"""Mends the slips that MCP servers make in a tool's parameters, and that providers refuse."""

import math
from typing import Any

from .._values import JSONSchema
from ._budget import Budget
from ._bundle import References
from ._drafts import as_list, is_number, modernized
from ._patterns import SafePattern, safe_pattern
from ._subschemas import any_of, map_subschemas, move_to_description, size_of, walk

_TYPE_NAMES = {
    "str": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    "dict": "object",
    "list": "array",
    "tuple": "array",
    "none": "null",
}


def mend_slips(whole: JSONSchema) -> None:
    """Changes the schema in place."""
    referring = []
    for schema in walk(whole):
        _drop_empty_keywords(schema)
        if isinstance(schema.get("properties"), dict):
            _mend_properties(schema)
        if isinstance(schema.get("required"), bool):
            del schema["required"]
        if "type" in schema:
            _mend_type(schema)
        if "$ref" in schema:
            referring.append(schema)
    references = References(whole)
    for schema in referring:
        if references.find(schema["$ref"]) is None:
            move_to_description(schema, ["$ref"])


def _drop_empty_keywords(schema: JSONSchema) -> None:
    """Go writes null for an empty map or list, and PHP writes [] for an empty map."""
    for keyword, value in list(schema.items()):
        is_empty = value is None or (value == [] and keyword != "required")
        if is_empty and keyword not in ("default", "const"):
            del schema[keyword]


def _mend_properties(schema: JSONSchema) -> None:
    properties = schema["properties"]
    given = schema.get("required")
    required = list(given) if isinstance(given, list) else []
    for key, value in properties.items():
        if value is True or value is None or value == []:
            properties[key] = {}
        elif isinstance(value, dict) and value.get("required") is True:
            required.append(key)  # Draft 3 says so in the property itself.
    if required and all(isinstance(key, str) for key in required):
        schema["required"] = list(dict.fromkeys(required))


def _mend_type(schema: JSONSchema) -> None:
    """Python's names, Gemini's capitals, `"any"`, and OpenAPI's `nullable`."""
    given = [str(name).lower() for name in as_list(schema["type"])]
    names = [_TYPE_NAMES.get(name, name) for name in given]
    if schema.get("nullable") is True:
        names.append("null")
        del schema["nullable"]
    names = list(dict.fromkeys(names))
    if "any" in names:
        del schema["type"]
    else:
        schema["type"] = names[0] if len(names) == 1 else names


def with_members_declared(schema: Any, budget: Budget) -> Any:
    """A copy in which each array has one schema as its `items`, and each required key is listed."""
    if not isinstance(schema, dict):
        return schema
    schema = map_subschemas(modernized(schema), lambda each: with_members_declared(each, budget))
    _declare_items(schema, budget)
    _declare_required_keys(schema, budget)
    return schema


def _declare_items(schema: JSONSchema, budget: Budget) -> None:
    """Servers that know no tuples look only at `items`.

        {"prefixItems": [A, B], "items": false}
    ->  {"prefixItems": [A, B], "items": {"anyOf": [A, B]}, "maxItems": 2}
    """
    places = schema.get("prefixItems", [])
    most = schema.get("maxItems", math.inf)
    is_array = bool(places) or "array" in as_list(schema.get("type"))
    is_well_formed = isinstance(places, list) and is_number(most)
    if isinstance(schema.get("items"), dict) or not is_array or not is_well_formed:
        return
    if schema.get("items") is False:
        most = schema["maxItems"] = min(len(places), most)
    schema["items"] = {}
    options = [each for each in places if isinstance(each, dict)]
    has_only_places = most <= len(places) and True not in places
    if options and has_only_places and budget.try_to_write(size_of(options)):
        schema["items"] = any_of(options)


def _declare_required_keys(schema: JSONSchema, budget: Budget) -> None:
    """Gemini refuses a required key that is not among the properties."""
    required = schema.get("required")
    properties = schema.get("properties", {})
    is_object = "properties" in schema or "object" in as_list(schema.get("type"))
    if not (is_object and isinstance(required, list) and isinstance(properties, dict)):
        return
    unlisted = [key for key in required if isinstance(key, str) and key not in properties]
    if unlisted:
        schema["properties"] = properties | _as_properties(unlisted, schema, budget)


def _as_properties(keys: list[str], schema: JSONSchema, budget: Budget) -> JSONSchema:
    """What each key must hold once it is listed, so that the object allows what it did before."""
    additional = schema.get("additionalProperties")
    by_pattern = schema.get("patternProperties")
    patterns = list(map(safe_pattern, by_pattern)) if isinstance(by_pattern, dict) else []
    properties: JSONSchema = {key: {} for key in keys}
    if not isinstance(additional, dict):
        return properties
    if not budget.try_to_write(len(keys) * size_of(additional)):
        return properties
    # A key that matches a pattern is still held to that pattern's schema, and to no other.
    for key in keys:
        if all(_is_sure_not_to_match(pattern, key, budget) for pattern in patterns):
            properties[key] = additional
    return properties


def _is_sure_not_to_match(pattern: SafePattern, key: str, budget: Budget) -> bool:
    return budget.try_to_work(pattern.steps(key)) and pattern.matches(key) is False
