"""A JSON Schema in one well-formed spelling, which the rest of this package can rely on."""

import functools
import re
from collections.abc import Callable, Container, Iterator
from typing import Any
from urllib.parse import unquote

import attrs

from ..._base.json.paths import parse_pointer
from .._values import JSONSchema
from ._budget import Budget, InexpressibleError
from ._drafts import draft_of, in_force, is_well_formed, modernized
from ._subschemas import HOLD_DEFINITIONS, map_subschemas, size_without_subschemas, subschemas, walk

DEFS = "#/$defs/"

_ADDRESSES = ("$schema", "$id", "$anchor", *HOLD_DEFINITIONS)
_MAX_NAME_CHARS = 200  # A name is repeated in each reference, however short that was before.


@attrs.frozen
class Bundle:
    """A schema of draft 2020-12, in which every `$ref` is `#/$defs/NAME`."""

    root: Any
    definitions: dict[str, Any]

    def target(self, reference: str) -> Any:
        return self.definitions[reference.removeprefix(DEFS)]

    def with_root(self, root: Any) -> "Bundle":
        return Bundle(root, self.definitions)

    def to_schema(self) -> JSONSchema:
        """One schema again, with only the definitions in use."""
        used = used_definitions(self.root, self.definitions.get)
        root: JSONSchema = {"allOf": [self.root]} if isinstance(self.root, bool) else self.root
        return root | {"$defs": used} if used else root


def used_definitions(root: Any, find: Callable[[str], Any]) -> dict[str, Any]:
    """The definitions that a schema leads to. `find` gives one by its name, or `None`."""
    used: dict[str, Any] = {}
    pending = [root]
    for schema in pending:
        for name in references_in(schema):
            if name not in used and (found := find(name)) is not None:
                used[name] = found
                pending.append(found)
    return used


def references_in(schema: Any) -> Iterator[str]:
    """The names of the definitions that a bundled schema uses directly."""
    return (each["$ref"].removeprefix(DEFS) for each in walk(schema) if "$ref" in each)


def fresh_name(wish: str, taken: Container[str], counts: dict[str, int] | None = None) -> str:
    """A name for a definition that needs no escaping in a `$ref`: `Line`, `Line2` and so on.

    A caller that makes many names passes one `counts` each time, so that no name is tried twice.
    """
    stem = re.sub(r"[^A-Za-z0-9_]+", "_", wish[:_MAX_NAME_CHARS]).strip("_") or "Definition"
    counts = {} if counts is None else counts
    name = stem
    while name in taken:
        counts[stem] = counts.get(stem, 1) + 1
        name = f"{stem}{counts[stem]}"
    return name


class References:
    """Finds the part of one schema that a `$ref` in it names."""

    def __init__(self, schema: JSONSchema) -> None:
        self._schema = schema

    def find(self, reference: Any) -> JSONSchema | bool | None:
        """`None` if the reference is no local pointer or anchor."""
        address, _, fragment = str(reference).partition("#")
        if address not in ("", self._schema.get("$id")):
            return None
        if fragment and not fragment.startswith("/"):
            return self._anchors.get(fragment)
        found: Any = self._schema
        try:
            for step in parse_pointer(unquote(fragment)):
                found = found[int(step) if isinstance(found, list) else step]
        except (LookupError, ValueError, TypeError):
            return None
        return found if isinstance(found, dict | bool) else None

    @functools.cached_property
    def _anchors(self) -> dict[str, JSONSchema]:
        anchors: dict[str, JSONSchema] = {}
        for schema in walk(self._schema):
            if isinstance(schema.get("$anchor"), str):
                anchors.setdefault(schema["$anchor"], schema)
        return anchors


def bundle(
    schema: JSONSchema, budget: Budget, originals: dict[int, JSONSchema] | None = None
) -> Bundle:
    """A copy of a schema. `originals` is given the source of each subschema, by the copy's `id`.

    Raises `InexpressibleError` if it is malformed, or a reference is no local pointer or anchor.
    """
    return _Bundler(schema, budget, {} if originals is None else originals).bundle()


class _Bundler:
    def __init__(self, whole: JSONSchema, budget: Budget, originals: dict[int, JSONSchema]) -> None:
        self._whole = whole
        self._budget = budget
        self._originals = originals
        self._references = References(whole)
        self._drafts = _drafts_by_id(whole)
        self._copied: set[int] = set()
        self._definitions: dict[str, Any] = {}
        self._name_counts: dict[str, int] = {}
        self._names: dict[int, str] = {}
        """The name of each target of a reference, by the target's `id`."""
        self._pending: list[tuple[str, Any]] = []

    def bundle(self) -> Bundle:
        root = self._copy(self._whole)
        for name, target in self._pending:
            self._definitions[name] = self._copy(target)
        return Bundle(root, self._definitions)

    def _copy(self, given: Any, *, is_below_id: bool = False) -> Any:
        if not isinstance(given, dict):
            return given
        own = self._own_keywords(given)
        # A pointer such as "#/properties/a" names what has been copied in its own place already.
        if id(given) in self._copied:
            self._budget.write(size_without_subschemas(own))
        self._copied.add(id(given))
        if "$id" in given and given is not self._whole:
            is_below_id = True
        copy = map_subschemas(own, lambda each: self._copy(each, is_below_id=is_below_id))
        if "$ref" in given:
            if is_below_id:
                raise InexpressibleError("it has references below a nested $id")
            copy["$ref"] = DEFS + self._name_of_target(given["$ref"])
        self._originals[id(copy)] = given
        return copy

    def _own_keywords(self, given: JSONSchema) -> JSONSchema:
        if "$dynamicRef" in given or "$recursiveRef" in given:
            raise InexpressibleError("it has a dynamic reference")
        draft = self._drafts.get(id(given), "")
        own = modernized(in_force(given, draft) if draft else given)
        for keyword in _ADDRESSES:
            own.pop(keyword, None)
        for keyword, value in own.items():
            if not is_well_formed(keyword, value):
                raise InexpressibleError(f'it has a malformed "{keyword}"')
        return own

    def _name_of_target(self, reference: str) -> str:
        target = self._references.find(reference)
        if target is None:
            raise InexpressibleError(f"the reference {reference} is not a local pointer or anchor")
        if id(target) not in self._names:
            last_word = re.split("[/#]", reference)[-1]
            name = fresh_name(last_word or "Root", self._definitions, self._name_counts)
            self._names[id(target)] = name
            self._definitions[name] = None
            self._pending.append((name, target))
            if isinstance(target, dict) and id(target) not in self._drafts:
                # It is under a key of the author's own, such as OpenAPI's "components".
                self._drafts |= _drafts_by_id(target, draft_of(self._whole))
        return self._names[id(target)]


def _drafts_by_id(schema: JSONSchema, inherited: str = "") -> dict[int, str]:
    """The draft of each subschema. A `$schema` holds for all that is written inside it."""
    drafts = {}
    pending = [(schema, inherited)]
    for each, outer_draft in pending:
        draft = drafts[id(each)] = draft_of(each, outer_draft)
        pending += [(inner, draft) for inner in subschemas(each) if isinstance(inner, dict)]
    return drafts
