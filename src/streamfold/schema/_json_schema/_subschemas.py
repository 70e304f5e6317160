"""Where a JSON Schema holds other schemas, what its keywords are for, and small edits to one."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .._values import JSONSchema

NOTES = ("title", "description", "default", "examples")
"""The keywords that check nothing, and that are worth showing to a model."""

HOLD_ONE = {
    *("items", "additionalItems", "unevaluatedItems", "contains", "not", "if", "then", "else"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames", "contentSchema"),
}
HOLD_A_LIST = {"allOf", "anyOf", "oneOf", "prefixItems", "items"}
HOLD_A_MAP = {"properties", "patternProperties", "dependentSchemas", "dependencies"}
HOLD_DEFINITIONS = {"$defs", "definitions"}
_HOLDERS = HOLD_ONE | HOLD_A_LIST | HOLD_A_MAP | HOLD_DEFINITIONS

COMBINERS = ("allOf", "anyOf", "oneOf")
DEPENDENCIES = ("dependentRequired", "dependentSchemas", "dependencies")

_FOR_NUMBERS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
KEYWORDS_OF_TYPE = {
    "object": (
        *("properties", "required", "additionalProperties", "patternProperties", "propertyNames"),
        *("minProperties", "maxProperties", "unevaluatedProperties", *DEPENDENCIES),
    ),
    "array": (
        *("items", "prefixItems", "minItems", "maxItems", "uniqueItems", "unevaluatedItems"),
        *("contains", "minContains", "maxContains"),
    ),
    "string": ("minLength", "maxLength", "pattern", "format", "contentEncoding"),
    "number": _FOR_NUMBERS,
    "integer": _FOR_NUMBERS,
}
CONDITIONS = ("not", "if", "then", "else")
CONSTRAINTS = {"type", "const", "enum", *CONDITIONS}.union(*KEYWORDS_OF_TYPE.values())
CHECKS = {*CONSTRAINTS, *COMBINERS, "$ref", "$dynamicRef", "$recursiveRef"}
"""Every keyword by which a value can fail."""


def map_subschemas(schema: JSONSchema, change: Callable[[Any], Any]) -> JSONSchema:
    """Copy a schema, with each schema directly inside it changed."""
    copy = dict(schema)
    for keyword, value in schema.items():
        if keyword not in _HOLDERS:
            continue
        if keyword in HOLD_A_LIST and isinstance(value, list):
            copy[keyword] = [change(each) for each in value]
        elif keyword in HOLD_ONE:
            copy[keyword] = change(value)
        elif keyword not in HOLD_A_LIST and isinstance(value, dict):
            copy[keyword] = {key: change(each) for key, each in value.items()}
    return copy


def subschemas(schema: JSONSchema) -> list[Any]:
    """The schemas directly inside one."""
    found: list[Any] = []
    if not _HOLDERS.isdisjoint(schema):
        map_subschemas(schema, found.append)
    return found


def walk(schema: Any) -> Iterator[JSONSchema]:
    """A schema and all that are written inside it, outermost first. References are not followed."""
    pending = [schema]
    while pending:
        each = pending.pop()
        if isinstance(each, dict):
            yield each
            pending += reversed(subschemas(each))


def size_of(value: Any) -> int:
    """The characters in a value's JSON."""
    return len(json.dumps(value))


def size_without_subschemas(schema: JSONSchema) -> int:
    """About the characters that a schema's own keywords take."""
    return len(repr(map_subschemas(schema, lambda _: 0)))


def is_plain_object(schema: Any) -> bool:
    """Whether a schema is one object, which is what most providers want at the root."""
    if not isinstance(schema, dict):
        return False
    return schema.get("type") == "object" and schema.keys().isdisjoint(COMBINERS)


def as_dict(schema: JSONSchema | bool) -> JSONSchema:
    """`true` and `false` are schemas too, but few providers take them."""
    if isinstance(schema, dict):
        return schema
    return {} if schema else {"not": {}}


def any_of(schemas: Iterable[JSONSchema | bool]) -> JSONSchema:
    """The union of schemas, with no branch twice and no bare union inside it."""
    branches: list[Any] = []
    for schema in map(as_dict, schemas):
        is_bare_union = len(schema) == 1 and isinstance(schema.get("anyOf"), list)
        branches += schema["anyOf"] if is_bare_union else [schema]
    if len(branches) > 1:
        branches = list({json.dumps(each): each for each in branches}.values())
    return as_dict(branches[0]) if len(branches) == 1 else {"anyOf": branches}


def notes_of(*schemas: JSONSchema | bool) -> JSONSchema:
    """The keywords that check nothing. The first schema that has one wins."""
    notes: JSONSchema = {}
    for schema in map(as_dict, reversed(schemas)):
        notes.update({note: schema[note] for note in NOTES if note in schema})
    return notes


def with_note(schema: JSONSchema, note: str) -> JSONSchema:
    description = schema.get("description")
    return schema | {"description": f"{description}\n\n{note}" if description else note}


def move_to_description(schema: JSONSchema, keywords: Iterable[str]) -> None:
    """In place, `{"minimum": 1}` becomes `{"description": "minimum: 1"}`."""
    notes = []
    for keyword in keywords:
        if keyword in schema:
            notes.append(f"{keyword}: {json.dumps(schema.pop(keyword), ensure_ascii=False)}")
    if notes:
        schema.update(with_note(schema, ", ".join(notes)))
