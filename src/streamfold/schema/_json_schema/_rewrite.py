"""A schema rewritten for a provider, and how to undo that in the answer."""

import functools
import json
import re
from collections.abc import Callable, Mapping
from typing import Any

import attrs
import msgspec

from ..._errors import MisuseError
from ..._json.paths import Path
from ..._subset import RegexFeature, Subset
from .._match import Matcher, parts_within
from .._positions import Position, branches_of, positions_below, reachable
from .._schema import given_text
from .._tags import with_tags_required
from .._values import CONTAINERS, REFUSALS, JSONSchema, dump_exact, load_literal, refuse, too_deep
from ._bundle import Bundle, InexpressibleError, bundle, move_to_description, walk
from ._narrow import check_budgets, narrow
from ._patterns import anchored, uses
from ._positions import root_of
from ._tools import inline_references, merge_root, repaired, with_items

_WRAPPER = "value"
_ANYTHING = Subset()
_REFUSED_IN_ANY_TOOL: set[RegexFeature] = {"lookaround", "javascript-only"}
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
    schema = json.loads(with_tags_required(json.dumps(repaired(json.loads(given)))))
    reason = None if strict else "the tool is not strict"
    try:
        parts = inline_references(bundle(schema))
        if not _is_object(parts.root):
            parts, is_union = merge_root(parts)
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
            return attrs.evolve(narrowed, json_schema=with_items(narrowed.json_schema))
        reason = narrowed.reason
    schema = json.loads(json.dumps(with_items(schema)))  # Inlining shares subschemas.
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
