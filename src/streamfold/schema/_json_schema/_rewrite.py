"""A schema or a tool's parameters rewritten for a provider, and how to undo that in the answer."""

import functools
import json
import math
import re
from collections.abc import Callable, Mapping
from typing import Any

import attrs
import msgspec

from ..._base.json.paths import Path
from ..._base.subset import RegexFeature, Subset
from ..._errors import MisuseError
from .._match import Matcher, parts_within
from .._positions import Position, branches_of, positions_below, reachable
from .._schema import given_text
from .._tags import with_tags_required
from .._values import CONTAINERS, REFUSALS, JSONSchema, dump_exact, load_literal, refuse, too_deep
from . import _bundle
from ._bundle import NOTES, Bundle, InexpressibleError, bundle, move_to_description, walk
from ._narrow import CONSTRAINTS, check_budgets, narrow
from ._patterns import anchored, uses
from ._positions import SchemaBranch, SchemaReader, root_of

_WRAPPER = "value"
_ANYTHING = Subset()
_REFUSED_IN_ANY_TOOL: set[RegexFeature] = {"lookaround", "javascript-only"}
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
_ESCAPED_KEY = re.compile(r'\\.[^"\\]*+"\s*:\s*null')

_split_object = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


@attrs.frozen
class Rewrite:
    """What to send in place of a schema. The answer is still validated against the original."""

    json_schema: JSONSchema = attrs.field(hash=False)
    """The schema to send."""

    wrapper: str | None = None
    """The key under which a root that is not an object was wrapped."""

    reason: str | None = None
    """Why the subset cannot express the schema, if it cannot."""

    nullable_source: str | None = attrs.field(default=None, repr=False)
    """The schema before narrowing, as JSON, if any of its optional fields became nullable."""

    @property
    def strict(self) -> bool:
        """Whether `json_schema` is in the subset. If not, it is the original, perhaps wrapped."""
        return self.reason is None

    def unwrap(self, text: str) -> str:
        """The text of the wrapped value in a whole answer, which must be strict JSON.

        Raises `SchemaValidationError` if the wrapper is missing.
        """
        if self.wrapper is None:
            return text
        try:
            return str(_split_object(text)[self.wrapper], "utf-8")
        except (KeyError, RecursionError, *REFUSALS):
            pass
        try:
            answer = load_literal(text)
            if type(answer) is dict and self.wrapper in answer:
                return dump_exact(answer[self.wrapper])
        except RecursionError:
            raise too_deep() from None
        raise refuse(f'expected an object with the answer under the key "{self.wrapper}"')

    def restore(self, text: str, path: Path = ()) -> str:
        """Drop the nulls that stand for absent members from the unwrapped value at `path`."""
        if self.nullable_source is None or "null" not in text:
            return text
        positions = [root_of(self.nullable_source, as_sent=True)]
        for step in path:
            positions = positions_below(branches_of(positions), step)
        return drop_stand_ins(positions, text)


def drop_stand_ins(positions: list[Position], text: str) -> str:
    """The text of a value at any of these positions, without the nulls that mean "left out"."""
    # Apart, each search starts with a literal, which re skips to quickly.
    searches = (*map(_null_under_key, positions), _ESCAPED_KEY) if "null" in text else ()
    if not any(each and each.search(text) for each in searches):
        return text
    try:
        value = load_literal(text)
        has_changed = type(value) in CONTAINERS and _drop(positions, value, Matcher())
        return dump_exact(value) if has_changed else text
    except RecursionError:
        raise too_deep() from None


@functools.lru_cache(maxsize=1024)
def _null_under_key(root: Position) -> re.Pattern[str] | None:
    """Finds the nulls that could be stand-ins, if there can be any."""
    keys = {re.escape(str(key)) for each in branches_of(reachable(root)) for key in each.stand_ins}
    return re.compile(rf'"(?:{"|".join(keys)})"\s*:\s*null') if keys else None


def _drop(positions: list[Position], container: Any, matcher: Matcher) -> bool:
    """Changes the container in place, and says whether it did."""
    best = matcher.best(positions, container)[:1]
    nulls = [key for branch in best for key in branch.stand_ins if container.get(key, 0) is None]
    for key in nulls:
        del container[key]
    has_changed = bool(nulls)
    for _, member, below in parts_within(best, container):
        if below and _null_under_key(below[0]):
            has_changed |= _drop(below, member, matcher)
    return has_changed


def rewrite_schema(json_schema: Mapping[str, Any], subset: Subset) -> Rewrite:
    """Express a JSON Schema in a provider's subset, or say in the result why that can't be done.

    Raises `MisuseError` if the schema is not JSON, or is nested too deeply.
    """
    return _remembered(_rewrite, given_text(json_schema), subset)()


def tool_schema(
    json_schema: Mapping[str, Any], subset: Subset = _ANYTHING, *, strict: bool = False
) -> Rewrite:
    """A tool's parameters as servers take them: one well-formed object, with references inlined.

    With `strict` they are also put in the subset, if they can be. Raises `MisuseError` if they
    can't be an object.
    """
    return _remembered(_tool_schema, given_text(json_schema), subset, strict)()


@functools.lru_cache(maxsize=1024)
def _remembered(make: Callable[..., Rewrite], *arguments: Any) -> Callable[[], Rewrite]:
    """Gives each caller a `json_schema` of its own."""
    try:
        made = make(*arguments)
        text = json.dumps(made.json_schema)
    except RecursionError:
        raise MisuseError("the JSON Schema is nested too deeply") from None
    return lambda: Rewrite(json.loads(text), made.wrapper, made.reason, made.nullable_source)


def _rewrite(given: str, subset: Subset) -> Rewrite:
    text = with_tags_required(given)
    schema = _with_patterns_fitted(json.loads(text), subset, set())
    if attrs.evolve(subset, object_root=False, anchored_patterns=False) == _ANYTHING:
        return _as_it_is(schema, subset)
    try:
        narrowed, wrapper = _rooted(narrow(bundle(schema), subset), subset)
        check_budgets(narrowed, subset)
    except InexpressibleError as error:
        return attrs.evolve(_as_it_is(schema, subset), reason=str(error))
    nullable = not subset.optional_properties and _null_under_key(root_of(text, as_sent=True))
    return Rewrite(narrowed, wrapper, nullable_source=text if nullable else None)


def _tool_schema(given: str, subset: Subset, strict: bool) -> Rewrite:
    schema = json.loads(with_tags_required(json.dumps(_repaired(json.loads(given)))))
    reason = None if strict else "the tool is not strict"
    try:
        parts = _inline_references(bundle(schema))
        if not _is_object(parts.root):
            parts, is_union = _merge_root(parts)
            # The nulls that a strict tool writes for the other branches could not be told.
            reason = reason or ("the root is a union" if is_union else None)
        schema = parts.to_schema()
    except InexpressibleError as error:
        if schema.get("type") != "object" or not isinstance(schema.get("properties", {}), dict):
            raise MisuseError(f"a tool's parameters must be an object, but {error}") from None
        reason = reason or str(error)
    schema.setdefault("properties", {})
    if reason is None:
        narrowed = _rewrite(json.dumps(schema), subset)
        if narrowed.strict:
            return attrs.evolve(narrowed, json_schema=_with_items(narrowed.json_schema))
        reason = narrowed.reason
    schema = json.loads(json.dumps(_with_items(schema)))  # Inlining shares subschemas.
    refused = _REFUSED_IN_ANY_TOOL & subset.refused_regex
    return Rewrite(_with_patterns_fitted(schema, subset, refused), reason=reason)


def _with_patterns_fitted(whole: JSONSchema, subset: Subset, refused: set[RegexFeature]) -> Any:
    """Changes the schema in place."""
    for schema in list(walk(whole)):
        unfit = []
        if isinstance(pattern := schema.get("pattern"), str):
            spelled = anchored(pattern) if subset.anchored_patterns else pattern
            unfit += ["pattern"] if spelled is None or uses(pattern, refused) else []
            schema["pattern"] = pattern if unfit else spelled
        keyed = schema.get("patternProperties")
        if isinstance(keyed, dict) and any(uses(pattern, refused) for pattern in keyed):
            unfit += ["patternProperties", "additionalProperties"]
        move_to_description(schema, [keyword for keyword in unfit if keyword in schema])
    return whole


def _as_it_is(schema: JSONSchema, subset: Subset) -> Rewrite:
    if not subset.object_root or _is_object(schema):
        return Rewrite(schema)
    try:
        parts = bundle(schema)
    except InexpressibleError as error:
        return Rewrite(schema, reason=str(error))
    if [*parts.root] == ["$ref"]:
        parts = parts._replace(root=parts.target(parts.root["$ref"]))
    return Rewrite(*_rooted(parts, subset))


def _rooted(parts: Bundle, subset: Subset) -> tuple[JSONSchema, str | None]:
    if not subset.object_root or _is_object(parts.root):
        return parts.to_schema(), None
    wrapper = {
        "type": "object",
        "properties": {_WRAPPER: parts.root},
        "required": [_WRAPPER],
        "additionalProperties": False,
    }
    return parts._replace(root=wrapper).to_schema(), _WRAPPER


def _is_object(root: Any) -> bool:
    is_typed = isinstance(root, dict) and root.get("type") == "object"
    return is_typed and not root.keys() & {"anyOf", "oneOf", "allOf"}


def _repaired(whole: JSONSchema) -> JSONSchema:
    """Mends, in place, the slips that MCP servers make and that providers refuse."""
    for schema in walk(whole):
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
    for schema in (each for each in walk(whole) if "$ref" in each):
        try:
            _bundle.resolve(whole, schema["$ref"])
        except InexpressibleError:
            move_to_description(schema, ["$ref"])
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


def _inline_references(parts: Bundle) -> Bundle:
    """Write each definition where it is used. One that contains itself is written out once.

    Some servers show the model nothing of a parameter that is only a `$ref`.
    """
    sizes = {name: len(list(walk(each))) for name, each in parts.definitions.items()}
    room = _MAX_INLINED

    def inline(schema: Any, above: frozenset[str]) -> Any:
        nonlocal room
        if not isinstance(schema, dict):
            return schema
        schema = _bundle.map_subschemas(schema, lambda each: inline(each, above))
        name = schema.get("$ref", "").removeprefix(_bundle.DEFS)
        if not name or name in above or room < sizes[name]:
            return schema
        room -= sizes[name]
        target = inline(parts.target(schema.pop("$ref")), above | {name})
        if isinstance(target, dict) and schema.keys() <= {*NOTES, "deprecated", "discriminator"}:
            return target | schema
        return schema | {"allOf": [*schema.get("allOf", ()), target]}

    return parts._replace(root=inline(parts.root, frozenset()))


def _merge_root(parts: Bundle) -> tuple[Bundle, bool]:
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
        **_bundle.notes_of(*objects[0].parts[: None if len(objects) == 1 else 1]),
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
        return _bundle.any_of([member.subschema() if member.parts else {} for member in members])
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


def _with_items(schema: Any) -> Any:
    """A copy of a schema in which every array, tuples included, has one schema as its `items`."""
    if not isinstance(schema, dict):
        return schema
    schema = _bundle.map_subschemas(_bundle.modernized(schema), _with_items)
    places, most = schema.get("prefixItems", []), schema.get("maxItems", math.inf)
    is_well_formed = isinstance(places, list) and isinstance(most, int | float)
    is_array = places or "array" in schema.get("type", ())
    if isinstance(schema.get("items"), dict) or not (is_array and is_well_formed):
        return schema
    if schema.get("items") is False:
        most = schema["maxItems"] = min(len(places), most)
    options = [each for each in places if isinstance(each, dict) and most <= len(places)]
    return schema | {"items": _bundle.any_of(options or [{}])}
