"""Refuses an object of which its class read nothing.

A class ignores unknown keys. So if all of its fields have defaults, every library would turn
`{"Topics": {"labels": ["tides"]}}` into `Topics(labels=[])`. The same goes for an echo of the
schema, even though its `title` may fill a field of that name.

The check runs once the library has accepted the answer. It only visits the parts that can hold
such a class, and each of them once.
"""

from collections.abc import Iterator, Mapping, Sequence, Sized
from typing import Any, NamedTuple

from .._base.json.paths import Path
from .._errors import Issue, SchemaValidationError
from ._match import Matcher, by_tags, parts_within
from ._parts import UNKNOWN, part_of, without_root_models
from ._positions import IGNORED, Branch, NeedsContextError, Position, branches_of, positions_above
from ._values import MISSING, distinct_issues, dump_exact, issues_of, one_of, show

_SCHEMA_KEYWORDS = frozenset(
    {"title", "description", "type", "properties", "required", "additionalProperties"}
    | {"examples", "default", "$schema", "$id", "$defs", "definitions"}
)
"""What the schema of a class may have at its top."""


class _Visit(NamedTuple):
    """An object or an array in the answer."""

    data: Any
    branches: Sequence[Branch]
    """What it may have been read as."""
    is_lenient: bool
    """A user's code may have changed it before its class saw it."""
    parent: "_Visit | None"
    step: str | int

    def path(self) -> Path:
        return () if self.parent is None else (*self.parent.path(), self.step)

    def built(self, whole: Any) -> Any:
        """What it became within the `whole` value, or `UNKNOWN`."""
        if self.parent is None:
            return without_root_models(whole)
        around = self.parent.built(whole)
        is_element = isinstance(self.step, int)
        if is_element and isinstance(around, Sized) and len(around) != len(self.parent.data):
            return UNKNOWN  # A validator dropped elements, so the indexes have moved.
        return without_root_models(part_of(around, self.parent.branches, self.step))


class UnreadCheck:
    """`parents` has each position of a schema, with the positions just above it."""

    def __init__(self, root: Position, parents: Mapping[Position, list[Position]]) -> None:
        self._root = root
        self._classes = {branch for branch in branches_of(parents) if _can_go_unread(branch)}
        self._only_by_echo = all(branch.required for branch in self._classes)
        self._classes_at: dict[Position, list[Branch]] = {}
        for position in parents:
            classes = [branch for branch in position.branches if branch in self._classes]
            if classes:
                self._classes_at[position] = classes
        self._above = positions_above(self._classes_at, parents)

    def is_needed(self, text: str) -> bool:
        if self._only_by_echo:
            return bool(self._classes) and '"properties"' in text
        return True

    def check(self, data: Any, value: Any) -> None:
        """Raises `SchemaValidationError`. The library built `value` from the container `data`."""
        if not self._is_worth_a_visit([self._root], data):
            return
        branches = by_tags(self._root.branches, data)
        root = _Visit(data, branches, self._root.lenient, None, "")
        error = distinct_issues(self._issues(root, [self._root], value, Matcher()))
        if error.issues:
            raise error

    def _is_worth_a_visit(self, positions: list[Position], data: Any) -> bool:
        """Whether a class here reads nothing of it, or one further down may not."""
        for position in positions:
            if position in self._above:
                return True
            for branch in self._classes_at.get(position, ()):
                if type(data) is dict and _reads_nothing(branch, data):
                    return True
        return False

    def _issues(
        self, visit: _Visit, positions: list[Position], whole: Any, matcher: Matcher
    ) -> Iterator[Issue]:
        data = visit.data
        unread = [
            branch
            for branch in visit.branches
            if branch in self._classes and _reads_nothing(branch, data)
        ]
        if unread and _was_read_as(unread, visit, whole, matcher):
            yield from _explain(unread, visit)
            return
        if self._above.isdisjoint(positions):
            return
        for step, member, below in parts_within(visit.branches, data):
            if self._is_worth_a_visit(below, member):
                branches = by_tags(branches_of(below), member)
                is_lenient = visit.is_lenient or any(position.lenient for position in below)
                # Of a field's two names, the second is not read if the first is there.
                is_lenient |= any(_is_overridden(step, branch, data) for branch in visit.branches)
                inner = _Visit(member, branches, is_lenient, visit, step)
                yield from self._issues(inner, below, whole, matcher)


def _is_overridden(step: str | int, branch: Branch, data: Any) -> bool:
    return type(data) is dict and step in branch.spare_keys and step in branch.overridden(data)


def _can_go_unread(branch: Branch) -> bool:
    """Whether it is a class that drops unknown keys, and needs no key that an echo would lack."""
    is_class = branch.kind == "object" and (branch.cls is not None or bool(branch.fields))
    return is_class and branch.rest is IGNORED and not branch.missing(_SCHEMA_KEYWORDS)


def _reads_nothing(branch: Branch, data: dict[str, Any]) -> bool:
    return branch.drops_every_key(data) or ("properties" in data and _is_echo(branch, data))


def _is_echo(branch: Branch, data: dict[str, Any]) -> bool:
    """Whether it has the form of the class's schema, with the fields under `properties`.

    An example is `{"title": "Book", "type": "object", "properties": {"title": ...}}`.
    """
    properties = data.get("properties")
    if type(properties) is not dict or branch.members.keys().isdisjoint(properties):
        return False
    if not (data.keys() & branch.members.keys()) <= _SCHEMA_KEYWORDS:
        return False
    says_object = data.get("type") == "object"
    has_subschemas = all(type(each) is dict for each in properties.values())
    describes_class = has_subschemas and len(properties) == len(branch.fields)
    describes_class = describes_class and properties.keys() <= branch.members.keys()
    if "properties" in branch.members:  # The class may be meant to hold some other schema.
        return says_object and describes_class
    return says_object or describes_class


def _was_read_as(unread: list[Branch], visit: _Visit, whole: Any, matcher: Matcher) -> bool:
    """Whether the object became one of the `unread` classes, with nothing of its own in it."""
    if not any(branch.members for branch in visit.branches):
        return False  # A class with no fields, such as a tool's that takes none, makes nothing up.
    others = [branch for branch in visit.branches if branch not in unread]
    if not visit.is_lenient and not any(matcher.fits(branch, visit.data) for branch in others):
        return True
    built = visit.built(whole)
    return any(_is_left_empty(built, branch, visit) for branch in unread)


def _is_left_empty(built: Any, branch: Branch, visit: _Visit) -> bool:
    if type(built) is not (branch.cls or dict):
        return False
    filled: Any = built if branch.cls is None else getattr(built, "__pydantic_fields_set__", None)
    if filled is None:  # A dataclass does not say whether a validator filled its fields.
        return not visit.is_lenient
    filled_by_echo = visit.data.keys() & branch.members.keys()
    return len(filled) <= len(filled_by_echo)


def _explain(unread: list[Branch], visit: _Visit) -> list[Issue]:
    data, path = visit.data, visit.path()
    if any(_is_echo(branch, data) for branch in unread):
        return [Issue(path, "expected the data itself, got its JSON Schema")]
    for branch in visit.branches:
        # In `Empty | Order`, an order with a mistake in it falls to `Empty`.
        if not branch.members.keys().isdisjoint(data):
            issues = list(_issues_of_members(branch, data, path))
            if issues:
                return issues
    wanted = one_of(key for branch in unread for key in branch.members)
    return [Issue(path, f"has no known key: expected {wanted}, got {show(next(iter(data)))}")]


def _issues_of_members(branch: Branch, data: dict[str, Any], path: Path) -> Iterator[Issue]:
    for key in branch.missing(data):
        yield Issue((*path, key), MISSING)
    for key, position in branch.members.items():
        if key in data and not branch.lenient:
            try:
                position.validate(dump_exact(data[key]))
            except SchemaValidationError as error:
                yield from issues_of(error, *path, key)
            except NeedsContextError:
                continue
