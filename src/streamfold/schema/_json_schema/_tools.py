"""What a tool's parameters need before servers take them, strict or not."""

import json
import math
from typing import Any

from .._values import JSONSchema
from . import _bundle
from ._bundle import DEFS, NOTES, Bundle, InexpressibleError, any_of, map_subschemas, notes_of
from ._narrow import CONSTRAINTS
from ._positions import SchemaBranch, SchemaReader

_MAX_INLINED = 10_000  # Definitions that each use the next twice would double each time.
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


def repaired(whole: JSONSchema) -> JSONSchema:
    """Mends, in place, the slips that MCP servers make and that providers refuse."""
    for schema in _bundle.walk(whole):
        # Go writes null for an empty map or list, and PHP writes [] for an empty map.
        for keyword, value in list(schema.items()):
            is_empty = value is None or (value == [] and keyword != "required")
            if is_empty and keyword not in ("default", "const"):
                del schema[keyword]
        if isinstance(properties := schema.get("properties"), dict):
            _repair_properties(schema, properties)
        if isinstance(schema.get("required"), bool):
            del schema["required"]
        _repair_type(schema)
    for schema in (each for each in _bundle.walk(whole) if "$ref" in each):
        try:
            _bundle.resolve(whole, schema["$ref"])
        except InexpressibleError:
            _bundle.move_to_description(schema, ["$ref"])
    return whole


def _repair_properties(schema: JSONSchema, properties: dict[str, Any]) -> None:
    properties |= {key: {} for key, v in properties.items() if v is True or v in (None, [])}
    # Draft 3 has `"required": true` in the property itself.
    keys = [k for k, v in properties.items() if isinstance(v, dict) and v.get("required") is True]
    given = schema.get("required")
    keys = [*given, *keys] if isinstance(given, list) else keys
    if keys and all(isinstance(key, str) for key in keys):
        schema["required"] = list(dict.fromkeys(keys))
        # Gemini refuses a required key that is not among the properties.
        if not schema.keys() & {"additionalProperties", "patternProperties"}:
            properties.update({key: {} for key in keys if key not in properties})


def _repair_type(schema: JSONSchema) -> None:
    """Python's names, Gemini's capitals, `"any"`, and OpenAPI's `nullable`."""
    if "type" not in schema:
        return
    given = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
    names = [_TYPE_NAMES.get(name, name) for name in map(str.lower, map(str, given))]
    if schema.get("nullable") is True:
        names += ["null"]
        del schema["nullable"]
    names = list(dict.fromkeys(names))
    schema["type"] = names[0] if len(names) == 1 else names
    if "any" in names:
        del schema["type"]


def inline_references(parts: Bundle) -> Bundle:
    """Write each definition where it is used. One that contains itself is written out once.

    Some servers show the model nothing of a parameter that is only a `$ref`.
    """
    sizes = {name: len(list(_bundle.walk(each))) for name, each in parts.definitions.items()}
    room = _MAX_INLINED

    def inline(schema: Any, above: frozenset[str]) -> Any:
        nonlocal room
        if not isinstance(schema, dict):
            return schema
        schema = map_subschemas(schema, lambda each: inline(each, above))
        name = schema.get("$ref", "").removeprefix(DEFS)
        if not name or name in above or room < sizes[name]:
            return schema
        room -= sizes[name]
        target = inline(parts.target(schema.pop("$ref")), above | {name})
        if isinstance(target, dict) and schema.keys() <= {*NOTES, "deprecated", "discriminator"}:
            return target | schema
        return schema | {"allOf": [*schema.get("allOf", ()), target]}

    return parts._replace(root=inline(parts.root, frozenset()))


def merge_root(parts: Bundle) -> tuple[Bundle, bool]:
    """One object that allows what any branch of the root does, and whether there were several."""
    objects = [b for b in SchemaReader(parts, as_sent=True).root.branches if b.kind == "object"]
    if not objects:
        raise InexpressibleError("they allow none")
    members: dict[str, list[Any]] = {}
    for key, member in (item for each in objects for item in each.members.items()):
        if member.branches:
            members.setdefault(key, []).append(member)
    required = [each.keywords.get("required", []) for each in objects]
    root = {
        "type": "object",
        **notes_of(*objects[0].parts[: None if len(objects) == 1 else 1]),
        "properties": {key: _either(each) for key, each in members.items()},
        "required": [key for key in members if all(key in each for each in required)],
    }
    if not root["required"]:
        del root["required"]
    if all(each.rest is None for each in objects):
        root["additionalProperties"] = False
    if len(objects) > 1:
        root = _bundle.with_note(root, f"Give {'; or '.join(dict.fromkeys(map(_case, objects)))}.")
    else:
        own = CONSTRAINTS - {"const", "enum", "type", "properties", "required"}
        root |= {keyword: value for keyword, value in objects[0].keywords.items() if keyword in own}
    return parts._replace(root=root), len(objects) > 1


def _either(members: list[Any]) -> Any:
    """The union of a member's schemas. The constants of a tag become one `enum`."""
    branches = [branch for member in members for branch in member.branches]
    names = {branch.keywords.get("type") for branch in branches}
    if len(members) == 1 or len(names) > 1 or not all(branch.constants for branch in branches):
        return any_of([member.subschema() if member.parts else {} for member in members])
    constants = {key: each for branch in branches for key, each in branch.constants.items()}
    return {"type": names.pop(), "enum": list(constants.values())}


def _case(branch: SchemaBranch) -> str:
    """A branch in words, such as `kind="file", path, optionally mode`."""
    required: list[str] = []
    optional: list[str] = []
    for key in (key for key, member in branch.members.items() if member.branches):
        constants = list(branch.tags.get(key, {}).values())
        value = f"={json.dumps(constants[0], ensure_ascii=False)}" if len(constants) == 1 else ""
        (required if key in branch.keywords.get("required", ()) else optional).append(key + value)
    words = [*required, *([f"optionally {', '.join(optional)}"] if optional else [])]
    return ", ".join(words) or "no parameters"


def with_items(schema: Any) -> Any:
    """A copy of a schema in which every array, tuples included, has one schema as its `items`."""
    if not isinstance(schema, dict):
        return schema
    schema = map_subschemas(_bundle.modernized(schema), with_items)
    places, most = schema.get("prefixItems", []), schema.get("maxItems", math.inf)
    is_well_formed = isinstance(places, list) and isinstance(most, int | float)
    is_array = places or "array" in schema.get("type", ())
    if isinstance(schema.get("items"), dict) or not (is_array and is_well_formed):
        return schema
    if schema.get("items") is False:
        most = schema["maxItems"] = min(len(places), most)
    options = [each for each in places if isinstance(each, dict) and most <= len(places)]
    return schema | {"items": any_of(options or [{}])}
