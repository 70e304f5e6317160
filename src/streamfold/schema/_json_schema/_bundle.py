"""A JSON Schema in one well-formed spelling, which the rest of this package can rely on."""

import itertools
import json
import re
from collections.abc import Callable, Container, Iterable, Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

from ..._base.json.paths import parse_pointer
from .._values import ALL_KINDS, JSONSchema

DEFS = "#/$defs/"
NOTES = ("title", "description", "default", "examples")

_ONE = {
    *("items", "additionalItems", "unevaluatedItems", "contains", "not", "if", "then", "else"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames", "contentSchema"),
}
_LISTS = {"allOf", "anyOf", "oneOf", "prefixItems", "items"}
_MAPS = {"properties", "patternProperties", "dependentSchemas", "dependencies"}
_DEFINITIONS = {"$defs", "definitions"}
_ADDRESSES = {"$schema", "$id", "$anchor", *_DEFINITIONS}
_KEYWORD_TYPES: dict[str, Any] = {
    **dict.fromkeys((*_LISTS, "enum", "required"), list),
    **dict.fromkeys((*_MAPS, "dependentRequired"), dict),
    **dict.fromkeys(_ONE, dict | bool),
    **dict.fromkeys(("$ref", "pattern", "format", "description"), str),
}
NUMERIC = re.compile("(min|max|exclusiveM)(imum|inimum|aximum|Length|Items|Properties|Contains)")


class InexpressibleError(Exception):
    """A schema can't be put in the form asked for. The message says why."""


class Bundle(NamedTuple):
    """A schema of draft 2020-12, in which every `$ref` is `#/$defs/NAME`."""

    root: Any
    definitions: dict[str, Any]

    def target(self, reference: str) -> Any:
        return self.definitions[reference.removeprefix(DEFS)]

    def to_schema(self) -> JSONSchema:
        """One schema again, with only the definitions in use."""
        used = used_definitions(self.root, self.definitions.get)
        root: JSONSchema = {"allOf": [self.root]} if isinstance(self.root, bool) else self.root
        return root | {"$defs": used} if used else root


def used_definitions(root: Any, find: Callable[[str], Any]) -> dict[str, Any]:
    """The definitions that a schema leads to. `find` gives one by its name, or `None`."""
    used: dict[str, Any] = {}
    pending = [root]
    for name in (name for each in pending for name in references_in(each)):
        if name not in used and (found := find(name)) is not None:
            used[name] = found
            pending.append(found)
    return used


def bundle(schema: JSONSchema, originals: dict[int, JSONSchema] | None = None) -> Bundle:
    """A copy of a schema. `originals` is given the source of each subschema, by the copy's `id`.

    Raises `InexpressibleError` if it is malformed, or a reference is no local pointer or anchor.
    """
    names: dict[int, str] = {}
    definitions: dict[str, Any] = {}
    pending: list[tuple[str, Any]] = []

    def move(given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        if "$dynamicRef" in given or "$recursiveRef" in given:
            raise InexpressibleError("it has a dynamic reference")
        if "$id" in given and given is not schema and any("$ref" in each for each in walk(given)):
            raise InexpressibleError("it has references below a nested $id")
        own = modernized({k: v for k, v in given.items() if k not in _ADDRESSES})
        if malformed := [keyword for keyword in own if not _is_well_formed(keyword, own[keyword])]:
            raise InexpressibleError(f'it has a malformed "{malformed[0]}"')
        moved = map_subschemas(own, move)
        if "$ref" in given:
            target = resolve(schema, given["$ref"])
            if id(target) not in names:
                name = fresh_name(re.split("[/#]", given["$ref"])[-1] or "Root", definitions)
                names[id(target)], definitions[name] = name, None
                pending.append((name, target))
            moved["$ref"] = DEFS + names[id(target)]
        if originals is not None:
            originals[id(moved)] = given
        return moved

    root = move(schema)
    for name, target in pending:
        definitions[name] = move(target)
    return Bundle(root, definitions)


def modernized(schema: JSONSchema) -> JSONSchema:
    """A subschema with the tuples and the exclusive bounds of older drafts respelled."""
    schema = dict(schema)
    if isinstance(schema.get("items"), list):
        schema.update(prefixItems=schema["items"], items=schema.pop("additionalItems", True))
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(schema.get(exclusive), bool) and schema.pop(exclusive) and bound in schema:
            schema[exclusive] = schema.pop(bound)
    return schema


def _is_well_formed(keyword: str, value: Any) -> bool:
    if keyword == "type":
        names = value if isinstance(value, list) else [value]
        return all(name in (*ALL_KINDS, "integer") for name in names)
    if NUMERIC.fullmatch(keyword) or keyword == "multipleOf":
        return type(value) in (int, float) and (keyword != "multipleOf" or value > 0)
    if not isinstance(value, _KEYWORD_TYPES.get(keyword, object)):
        return False
    if keyword == "required":
        return all(isinstance(key, str) for key in value)
    if keyword in ("dependencies", "dependentRequired"):
        lists = (each for each in value.values() if not isinstance(each, dict | bool))
        return all(_is_well_formed("required", each) for each in lists)
    return all(isinstance(each, dict | bool) for each in subschemas({keyword: value}))


def resolve(schema: JSONSchema, reference: Any) -> Any:
    """The part of a schema that a `$ref` in it names. Raises `InexpressibleError`."""
    address, _, fragment = str(reference).partition("#")
    found: Any = schema
    try:
        if fragment and not fragment.startswith("/"):
            found = next(each for each in walk(schema) if each.get("$anchor") == fragment)
        else:
            for step in parse_pointer(unquote(fragment)):
                found = found[int(step) if isinstance(found, list) else step]
    except (LookupError, ValueError, TypeError, StopIteration):
        found = None
    if address not in ("", schema.get("$id")) or not isinstance(found, dict | bool):
        raise InexpressibleError(f"the reference {reference} is not a local pointer or anchor")
    return found


def map_subschemas(schema: JSONSchema, change: Callable[[Any], Any]) -> JSONSchema:
    """Copy a schema, with each schema directly inside it changed."""
    copy = dict(schema)
    for keyword, value in schema.items():
        if keyword in _LISTS and isinstance(value, list):
            copy[keyword] = list(map(change, value))
        elif (keyword in _MAPS or keyword in _DEFINITIONS) and isinstance(value, dict):
            copy[keyword] = dict(zip(value, map(change, value.values()), strict=True))
        elif keyword in _ONE:
            copy[keyword] = change(value)
    return copy


def subschemas(schema: JSONSchema) -> list[Any]:
    found: list[Any] = []
    map_subschemas(schema, found.append)
    return found


def walk(schema: Any) -> Iterator[JSONSchema]:
    """A schema and all that are written inside it. References are not followed."""
    pending = [schema]
    while pending:
        if isinstance(each := pending.pop(), dict):
            yield each
            pending += reversed(subschemas(each))


def references_in(schema: Any) -> Iterator[str]:
    return (each["$ref"].removeprefix(DEFS) for each in walk(schema) if "$ref" in each)


def fresh_name(wish: str, taken: Container[str]) -> str:
    """A name for a definition that needs no escaping in a `$ref`."""
    stem = re.sub(r"[^A-Za-z0-9_]+", "_", wish).strip("_") or "Definition"
    names = itertools.chain([stem], (f"{stem}{count}" for count in itertools.count(2)))
    return next(name for name in names if name not in taken)


def any_of(schemas: list[Any]) -> Any:
    """The union of schemas, with no branch twice and no bare union inside it."""
    branches = [b for each in schemas for b in (each["anyOf"] if [*each] == ["anyOf"] else [each])]
    if len(branches) > 1:
        branches = list({json.dumps(each): each for each in branches}.values())
    return branches[0] if len(branches) == 1 else {"anyOf": branches}


def notes_of(*schemas: JSONSchema) -> JSONSchema:
    """The keywords that check nothing. The first schema that has one wins."""
    return {note: each[note] for each in reversed(schemas) for note in NOTES if note in each}


def with_note(schema: JSONSchema, note: str) -> JSONSchema:
    description = schema.get("description")
    return schema | {"description": f"{description}\n\n{note}" if description else note}


def move_to_description(schema: JSONSchema, keywords: Iterable[str]) -> None:
    notes = [f"{each}: {json.dumps(schema.pop(each), ensure_ascii=False)}" for each in keywords]
    if notes:
        schema.update(with_note(schema, ", ".join(notes)))
