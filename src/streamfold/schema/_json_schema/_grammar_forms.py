"""Spells out what llama.cpp and Ollama would misread when they make a grammar of a schema.

They refuse `true` and `false` as subschemas. Ollama also refuses one with no `type`, such as
`{"description": "any value"}`, and reads `{}` as an object. Both write only the keys that
`properties` lists. Each change here is another way to say the same, so no answer is shut out.
"""

import copy
from typing import Any

from .._values import JSONSchema
from ._budget import Budget
from ._bundle import References
from ._drafts import as_list
from ._subschemas import COMBINERS, DEPENDENCIES, HOLD_DEFINITIONS

_ALL_TYPES = ("string", "number", "boolean", "null", "object", "array")
# With one of these, a grammar knows what to write.
_GIVES_A_SHAPE = (
    *("type", "const", "enum", "$ref", "pattern", "properties", "items", "prefixItems"),
    *COMBINERS,
)
_NO_VALUE: JSONSchema = {"type": "null", "not": {}}
_HOLD_VALUES_BY_NAME = ("properties", *sorted(HOLD_DEFINITIONS))
_HOLD_VALUES = ("items", "prefixItems", "anyOf", "oneOf")
_APPLY_IN_PLACE = ("if", "then", "else", *COMBINERS)


def spell_out_for_grammar(whole: JSONSchema, budget: Budget) -> None:
    """In place. It visits only the subschemas that a grammar is made of, so not an `if`."""
    references = References(whole)
    pending = [whole]
    for schema in pending:
        _end_tuple_at_false(schema)
        _list_named_keys(schema, references, budget)
        _unlist_forbidden_keys(schema, references)
        pending += _give_types_below(schema, budget)


def _end_tuple_at_false(schema: JSONSchema) -> None:
    """`{"prefixItems": [A, false]}` becomes `{"prefixItems": [A], "maxItems": 1}`."""
    keyword = "items" if isinstance(schema.get("items"), list) else "prefixItems"
    elements = schema.get(keyword)
    if not isinstance(elements, list):
        return
    with_rest = [*elements, schema.get("items")]
    length = next((index for index, each in enumerate(with_rest) if each is False), None)
    longest = schema.get("maxItems", length)
    if length is None or not isinstance(longest, int):
        return
    schema.pop("items", None)
    schema[keyword] = elements[:length]
    schema["maxItems"] = min(length, longest)
    if length == 0:  # An empty list of subschemas is not allowed.
        del schema[keyword]
        schema["items"] = {}


def _list_named_keys(schema: JSONSchema, references: References, budget: Budget) -> None:
    """Add to `properties` each key that only `required`, a condition or an `allOf` names."""
    properties = schema.get("properties")
    speaks_of_other_keys = "additionalProperties" in schema or "unevaluatedProperties" in schema
    if not isinstance(properties, dict) or speaks_of_other_keys:
        return
    pending: list[Any] = [schema]
    seen: set[int] = set()
    for part in pending:
        if not isinstance(part, dict) or id(part) in seen:
            continue
        seen.add(id(part))
        keys = _keys_named_by(part)
        others = _applied_with(part, references)
        if not budget.try_to_work(1 + len(keys) + len(others)):
            return
        for key in keys:
            if key not in properties and budget.try_to_write(len(key) + len('"": {}, ')):
                properties[key] = {}
        pending += others


def _unlist_forbidden_keys(schema: JSONSchema, references: References) -> None:
    """A grammar offers every key in `properties`, so one that is `false` moves into a `not`."""
    properties = _map_at(schema, "properties")
    forbidden = [key for key, member in properties.items() if _is_false(member, references)]
    if not forbidden:
        return
    for key in forbidden:
        del properties[key]
    cases = [{"type": "object", "required": [key]} for key in forbidden]
    if "not" in schema:
        cases.append(schema["not"])
    schema["not"] = {"anyOf": cases}


def _is_false(schema: Any, references: References) -> bool:
    if isinstance(schema, dict) and "$ref" in schema:
        schema = references.find(schema["$ref"])
    return schema is False or schema == _NO_VALUE


def _keys_named_by(schema: JSONSchema) -> list[str]:
    keys = [*_map_at(schema, "properties"), *as_list(schema.get("required", []))]
    for keyword in DEPENDENCIES:
        for key, dependent in _map_at(schema, keyword).items():
            keys += [key, *as_list(dependent)]
    return [key for key in keys if isinstance(key, str)]


def _applied_with(schema: JSONSchema, references: References) -> list[Any]:
    """The subschemas that may apply to the same value as this one."""
    found: list[Any] = []
    for keyword in _APPLY_IN_PLACE:
        found += as_list(schema.get(keyword, []))
    for keyword in DEPENDENCIES:
        found += _map_at(schema, keyword).values()
    if "$ref" in schema:
        found.append(references.find(schema["$ref"]))
    return found


def _give_types_below(schema: JSONSchema, budget: Budget) -> list[JSONSchema]:
    """Returns the subschemas directly inside this one of which a grammar is made."""
    below = list(as_list(schema.get("allOf", [])))  # These are merged, so they need no type.
    for keyword in _HOLD_VALUES_BY_NAME:
        members = _map_at(schema, keyword)
        for key, member in members.items():
            members[key] = _with_type(member, budget)
        below += members.values()
    for keyword in _HOLD_VALUES:
        held = schema.get(keyword)
        if isinstance(held, list):
            schema[keyword] = [_with_type(each, budget) for each in held]
        elif held is not None:
            schema[keyword] = _with_type(held, budget)
        below += as_list(schema.get(keyword, []))
    if isinstance(schema.get("additionalProperties"), dict):
        schema["additionalProperties"] = _with_type(schema["additionalProperties"], budget)
        below.append(schema["additionalProperties"])
    return [each for each in below if isinstance(each, dict)]


def _with_type(schema: Any, budget: Budget) -> Any:
    if schema is False:
        return copy.deepcopy(_NO_VALUE)
    if schema is True:
        schema = {}
    if not isinstance(schema, dict) or not schema.keys().isdisjoint(_GIVES_A_SHAPE):
        return schema
    if budget.try_to_write(len(repr(_ALL_TYPES))):
        schema["type"] = list(_ALL_TYPES)
    return schema


def _map_at(schema: JSONSchema, keyword: str) -> dict[str, Any]:
    """An empty one if the keyword is missing or malformed."""
    held = schema.get(keyword)
    return held if isinstance(held, dict) else {}
