"""One subschema of any draft, spelled as draft 2020-12 and checked for mistakes."""

import functools
import re
from typing import Any

from .._values import ALL_KINDS, JSONSchema
from ._subschemas import CHECKS, HOLD_A_LIST, HOLD_A_MAP, HOLD_ONE, move_to_description

BOUND = re.compile("(min|max|exclusiveM)(imum|inimum|aximum|Length|Items|Properties|Contains)")
"""Matches the keywords that hold a lower or an upper bound."""

# Keywords, and a pattern for the `$schema` of the drafts that came before them.
_UNKNOWN_IN = [
    (("const", "contains", "propertyNames"), "draft-04"),
    (("if", "then", "else"), "draft-0[46]"),
    (("dependentRequired", "dependentSchemas", "minContains", "maxContains"), "draft-0"),
    (("unevaluatedItems", "unevaluatedProperties"), "draft-0"),
    (("prefixItems",), "draft-0|2019"),
]
_TYPE_NAMES = (*ALL_KINDS, "integer")
_TEXTS = ("$ref", "pattern", "format", "description")


def draft_of(schema: JSONSchema, inherited: str = "") -> str:
    """The address of the draft that a subschema is written in. It is empty for 2020-12."""
    return str(schema.get("$schema", inherited))[:100]


def in_force(schema: JSONSchema, draft: str) -> JSONSchema:
    """A subschema that checks only what its draft does.

    Before 2019, whatever stands beside a `$ref` is ignored. A keyword that the draft does not know
    is ignored too, but its author meant something by it, so it moves into the description.
    """
    if "$ref" in schema and "draft-0" in draft:
        kept = (keyword for keyword in schema if keyword == "$ref" or keyword not in CHECKS)
        return {keyword: schema[keyword] for keyword in kept}
    schema = dict(schema)
    move_to_description(schema, _unknown_keywords(draft))
    return schema


@functools.lru_cache(maxsize=16)
def _unknown_keywords(draft: str) -> list[str]:
    return [word for words, drafts in _UNKNOWN_IN if re.search(drafts, draft) for word in words]


def modernized(schema: JSONSchema) -> JSONSchema:
    """A subschema with the tuples and the exclusive bounds of older drafts respelled."""
    schema = dict(schema)
    if isinstance(schema.get("items"), list):
        schema["prefixItems"] = schema["items"]
        schema["items"] = schema.pop("additionalItems", True)
    # {"minimum": 0, "exclusiveMinimum": true}  ->  {"exclusiveMinimum": 0}
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(schema.get(exclusive), bool):
            is_exclusive = schema.pop(exclusive)
            if is_exclusive and bound in schema:
                schema[exclusive] = schema.pop(bound)
    return schema


def is_well_formed(keyword: str, value: Any) -> bool:
    """Whether a keyword's value is of the right type. Subschemas are not looked into."""
    if keyword in _TEXTS:
        return isinstance(value, str)
    if keyword == "type":
        return all(name in _TYPE_NAMES for name in as_list(value))
    if keyword == "required":
        return _is_key_list(value)
    if keyword == "enum":
        return isinstance(value, list)
    if keyword == "multipleOf":
        return is_number(value) and value > 0
    if BOUND.fullmatch(keyword):
        return is_number(value)
    return _holds_schemas_well(keyword, value)


def _holds_schemas_well(keyword: str, value: Any) -> bool:
    if keyword in ("dependencies", "dependentRequired"):
        if not isinstance(value, dict):
            return False
        return all(_is_schema(each) or _is_key_list(each) for each in value.values())
    if keyword in HOLD_ONE:
        return _is_schema(value)
    if keyword in HOLD_A_LIST:
        return isinstance(value, list) and all(map(_is_schema, value))
    if keyword in HOLD_A_MAP:
        return isinstance(value, dict) and all(map(_is_schema, value.values()))
    return True


def as_list(value: Any) -> list[Any]:
    """The names in a `type`, which is one name or a list of them."""
    return value if isinstance(value, list) else [value]


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _is_schema(value: Any) -> bool:
    return isinstance(value, (dict, bool))


def _is_key_list(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(key, str) for key in value)
