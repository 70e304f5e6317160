"""Whether an object can be closed, or have all its keys required, and still hold a valid answer.

A schema that lists properties, and says nothing of others, mostly means no others. These checks
find the schemas that mean something else. Each raises `InexpressibleError`.
"""

import math
from collections.abc import Iterator
from typing import Any

from .._values import JSONSchema
from ._budget import InexpressibleError
from ._positions import SchemaBranch, SchemaReader
from ._subschemas import COMBINERS, DEPENDENCIES

_CASES = ("if", "then", "else")


def check_can_close(branch: SchemaBranch, place: str) -> None:
    """`place` names the object, for a reader of the error."""
    if _has_free_form_keys(branch):
        raise InexpressibleError(f"{place} is an object with free-form keys")


def _has_free_form_keys(branch: SchemaBranch) -> bool:
    if branch.patterns:
        return True
    if branch.rest is None:
        return False
    keywords = branch.keywords
    listed = sum(bool(member.branches) for member in branch.members.values())
    return (
        "additionalProperties" in keywords
        or keywords.get("unevaluatedProperties", False) is not False
        or listed < max(1, keywords.get("minProperties", 0))
    )


def check_conditions_add_no_keys(branch: SchemaBranch, place: str) -> None:
    """No condition may name a key that closing shuts out, here or in an object further down.

    {"properties": {"a": ...}, "dependencies": {"a": {"oneOf": [{"required": ["b"]}]}}}
    """
    pending = [(branch, case) for part in branch.parts for case in _cases_of(part)]
    seen = set()
    for holder, case in pending:
        for schema in _applied_in_place(branch.reader, case):
            if (holder, id(schema)) in seen:
                continue
            seen.add((holder, id(schema)))
            if _shuts_out_a_key(holder, schema):
                raise InexpressibleError(f"{place} has keys that only a condition names")
            for position, subschema in _described_below(holder, schema):
                branch.reader.budget.work(1 + len(position.branches))
                pending += [(inner, subschema) for inner in position.branches]


def _cases_of(schema: JSONSchema) -> list[JSONSchema]:
    """The conditions of a subschema, as one schema, if it has any."""
    case = {keyword: schema[keyword] for keyword in (*_CASES, *DEPENDENCIES) if keyword in schema}
    return [case] if case else []


def _shuts_out_a_key(branch: SchemaBranch, schema: JSONSchema) -> bool:
    if branch.kind != "object" or branch.rest is None:
        return False
    if schema.get("patternProperties"):
        return True
    described = [key for key, each in schema.get("properties", {}).items() if each is not False]
    named = [*described, *_tested_keys(schema)]
    branch.reader.budget.work(len(named))
    return any(key not in branch.members for key in named)


def _described_below(branch: SchemaBranch, schema: JSONSchema) -> Iterator[tuple[Any, Any]]:
    """Each position just below a branch of which a condition speaks, with what it says."""
    if branch.kind == "object":
        for key, subschema in schema.get("properties", {}).items():
            if key in branch.members:
                yield branch.members[key], subschema
    elif branch.kind == "array":
        said = [*schema.get("prefixItems", ()), schema.get("items"), schema.get("contains")]
        for position in branch.all_below():
            yield from ((position, subschema) for subschema in said if subschema)


def check_can_require_all(branch: SchemaBranch, place: str) -> None:
    """An optional key that allows null can't be left out once it is required, even by a null.

    That is no loss unless the schema asks whether the key is there:

        {"properties": {"a": NULLABLE, "b": NULLABLE}, "not": {"required": ["a", "b"]}}
    """
    listed = [key for key in branch.optional_keys if branch.members[key].branches]
    always_there = {key for key in listed if key not in branch.stand_ins}
    if not always_there:
        return
    may_be_too_many = branch.keywords.get("maxProperties", math.inf) < len(branch.members)
    if may_be_too_many or not always_there.isdisjoint(_keys_whose_presence_matters(branch)):
        raise InexpressibleError(f"{place} tells a key that is null from one that is left out")


def _keys_whose_presence_matters(branch: SchemaBranch) -> Iterator[str]:
    for part in branch.parts:
        # In a `oneOf` of whole objects, it is their tags that keep the branches apart.
        bare = [each for each in part.get("oneOf", ()) if _is_bare_condition(each)]
        for case in (*_cases_of(part), part.get("not"), *bare):
            for schema in _applied_in_place(branch.reader, case, "not"):
                branch.reader.budget.work(len(schema.get("properties", ())))
                yield from _tested_keys(schema)
                yield from schema.get("properties", ())


def _is_bare_condition(schema: Any) -> bool:
    return isinstance(schema, dict) and "properties" not in schema and "$ref" not in schema


def _tested_keys(schema: JSONSchema) -> list[str]:
    """The keys of which a subschema asks whether they are there."""
    keys = list(schema.get("required", ()))
    for keyword in DEPENDENCIES:
        for key, dependent in schema.get(keyword, {}).items():
            keys.append(key)
            if isinstance(dependent, list):
                keys += dependent
    return keys


def _applied_in_place(reader: SchemaReader, start: Any, *also: str) -> Iterator[JSONSchema]:
    """A subschema, and all that it may apply to the same value. `also` adds keywords to follow."""
    pending = [start]
    seen = set()
    for schema in pending:
        reader.budget.work(1)
        if not isinstance(schema, dict) or id(schema) in seen:
            continue
        seen.add(id(schema))
        reader.budget.work(5 + len(schema.get("required", ())))
        yield schema
        pending += [schema[keyword] for keyword in (*_CASES, *also) if keyword in schema]
        for keyword in COMBINERS:
            pending += schema.get(keyword, ())
        for keyword in DEPENDENCIES:
            pending += schema.get(keyword, {}).values()
        if "$ref" in schema:
            pending.append(reader.source.target(schema["$ref"]))
