"""A schema rewritten for a provider, and how to undo that in the answer."""

import functools
import json
from collections.abc import Mapping
from typing import Any

import attrs
import msgspec

from ..._errors import MisuseError
from ..._json.paths import Path
from ..._subset import Subset
from .._positions import branches_of, positions_below
from .._schema import given_text
from .._tags import with_tags_required
from .._values import REFUSALS, JSONSchema, dump_exact, load_literal, refuse, too_deep
from ._bundle import Bundle, InexpressibleError, bundle, walk
from ._narrow import check_budgets, narrow, with_note
from ._nulls import drop_stand_ins, nullable_root, stand_in_keys
from ._patterns import anchored
from ._plain import simplify
from ._tools import inline_references, merge_root, with_items

_WRAPPER = "value"
_ANYTHING = Subset()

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
        positions = [nullable_root(self.nullable_source)]
        for step in path:
            positions = positions_below(branches_of(positions), step)
        return drop_stand_ins(positions, text)


def rewrite_schema(json_schema: Mapping[str, Any], subset: Subset) -> Rewrite:
    """Express a JSON Schema in a provider's subset, or say in the result why that can't be done."""
    return _unshared(_rewrite(given_text(json_schema), subset))


def tool_schema(
    json_schema: Mapping[str, Any], subset: Subset = _ANYTHING, *, strict: bool = False
) -> Rewrite:
    """A tool's parameters as servers take them: one object, references inlined, arrays with items.

    With `strict` they are also put in the subset, if they can be. Raises `MisuseError` if they
    can't be an object.
    """
    return _unshared(_tool_schema(given_text(json_schema), subset, strict))


def _unshared(rewrite: Rewrite) -> Rewrite:
    return attrs.evolve(rewrite, json_schema=json.loads(json.dumps(rewrite.json_schema)))


@functools.lru_cache(maxsize=256)
def _rewrite(given: str, subset: Subset) -> Rewrite:
    text = with_tags_required(given)
    schema = json.loads(text)
    if subset.anchored_patterns:
        _anchor_patterns(schema)
    if attrs.evolve(subset, object_root=False, anchored_patterns=False) == _ANYTHING:
        return _as_it_is(schema, subset)
    try:
        narrowed, wrapper = _rooted(narrow(simplify(bundle(schema)), subset), subset)
        check_budgets(narrowed, subset)
    except InexpressibleError as error:
        return attrs.evolve(_as_it_is(schema, subset), reason=str(error))
    nullable = not subset.optional_properties and stand_in_keys(nullable_root(text))
    return Rewrite(narrowed, wrapper, nullable_source=text if nullable else None)


@functools.lru_cache(maxsize=256)
def _tool_schema(given: str, subset: Subset, strict: bool) -> Rewrite:
    schema = json.loads(with_tags_required(given))
    reason = None if strict else "the tool is not strict"
    try:
        parts = inline_references(bundle(schema))
        if not _is_object(parts.root):
            parts, is_union = merge_root(parts)
            # The nulls that a strict tool writes for the other branches could not be told.
            reason = reason or ("the root is a union" if is_union else None)
        schema = parts.to_schema()
    except InexpressibleError as error:
        if schema.get("type") != "object":
            raise MisuseError(f"a tool's parameters must be an object, but {error}") from None
        reason = reason or str(error)
    if reason is None:
        narrowed = _rewrite(json.dumps(schema), subset)
        if narrowed.strict:
            return attrs.evolve(narrowed, json_schema=with_items(narrowed.json_schema))
        reason = narrowed.reason
    schema = json.loads(json.dumps(with_items(schema)))
    if subset.anchored_patterns:
        _anchor_patterns(schema)
    return Rewrite(schema, reason=reason)


def _anchor_patterns(schema: JSONSchema) -> None:
    for node in list(walk(schema)):
        if isinstance(pattern := node.get("pattern"), str):
            node["pattern"] = anchored(pattern)
            if node["pattern"] is None:
                del node["pattern"]
                node.update(with_note(node, f"pattern: {json.dumps(pattern, ensure_ascii=False)}"))


def _as_it_is(schema: JSONSchema, subset: Subset) -> Rewrite:
    if not subset.object_root or _is_object(schema):
        return Rewrite(schema)
    try:
        parts = bundle(schema)
    except InexpressibleError as error:
        return Rewrite(schema, reason=str(error))
    if [*parts.root] == ["$ref"]:
        parts = Bundle(parts.target(parts.root), parts.definitions)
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
    return Bundle(wrapper, parts.definitions).to_schema(), _WRAPPER


def _is_object(root: Any) -> bool:
    if not isinstance(root, dict):
        return False
    return root.get("type") == "object" and not root.keys() & {"anyOf", "oneOf", "allOf"}
