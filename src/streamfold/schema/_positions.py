"""What a schema allows at each place in a value, in one form for every library.

A `Position` validates as its library does. It lists the `Branch`es that a value there can take:
`int | list[str]` has a number and an array. A branch names the positions below it. Positions are
made on demand and kept, so a recursive schema is a finite graph.
"""

from __future__ import annotations

import abc
import functools
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import attrs

from .._base.json.paths import Path
from .._errors import SchemaValidationError
from ._values import JSONSchema, Number, dump_exact, kind_of, load_plain

NATIVES = (str, int, float, bool, type(None))


class NeedsContextError(BaseException):
    """A validator looked at the object around its value. Its own `except` must not catch this."""


@attrs.frozen(eq=False, kw_only=True, slots=False)
class Branch:
    """One way to fill a position. In doubt, it allows more than the library does."""

    kind: str = attrs.field(kw_only=False)
    """The JSON type."""

    lenient: bool = False
    """The value may be changed or dropped before it is validated, so none is certainly invalid."""

    constants: Mapping[Hashable, Any] | None = None
    """The values of an enum or a `Literal`, by their `identity`."""

    is_atomic: bool = False
    """A string that is cut short would mislead."""

    native: type | None = None
    """The type of scalar that needs no converting."""

    bounded: bool = False
    """Not every scalar of that type is valid."""

    coerces: bool = False
    """A string may be taken for this scalar."""

    members: Mapping[Any, Position] = attrs.Factory(dict)
    """By key, or by index."""

    rest: Position | None = None
    """At the steps that are not listed. `None` forbids them."""

    patterns: Mapping[str, Position] = attrs.Factory(dict)
    """At the keys that match each pattern."""

    expects_rest: bool = True
    """If not, such a step is allowed, but is most likely a slip."""

    keys: Position | None = None
    """The type of a mapping's keys."""

    required: tuple[tuple[str, ...], ...] = ()
    """For each member that must be there, the keys that it may come under."""

    min_items: int = 0
    max_items: int | None = None

    cls: type | None = None
    """The class that an object becomes, unless it becomes a dict."""

    fields: Mapping[str, tuple[Path, ...]] = attrs.Factory(dict)
    """Where each field may be in the JSON, by its Python name. The first that is there is read."""

    is_opaque: bool = False
    """A user's function turns the object into something, so any key may become an attribute."""

    @property
    def stand_ins(self) -> Collection[str | int]:
        """The keys under which a strict request has the model write null for "left out"."""
        return ()

    def below(self, step: str | int) -> Position | None:
        return self.members.get(step, self.rest)

    def all_below(self) -> list[Position]:
        listed = [*self.members.values(), *self.patterns.values()]
        return [*listed, self.rest] if self.rest else listed

    def missing(self, present: Collection[str]) -> list[str]:
        """The first key of each required member that is there under none of its keys."""
        missing = []
        for keys in self.required:
            if keys[0] not in present and not any(key in present for key in keys):
                missing.append(keys[0])
        return missing

    def drops_every_key(self, keys: Collection[str]) -> bool:
        """Whether there are keys, and this is a class that would ignore them all."""
        is_ignoring = self.rest is IGNORED and self.kind == "object"
        return is_ignoring and bool(keys) and self.members.keys().isdisjoint(keys)

    def overridden(self, keys: Collection[str]) -> set[str]:
        """The keys that are not read, since their field is also there under a better name."""
        read: set[str] = set()
        unread: set[str] = set()
        for paths in self.fields.values():
            given = [path for path in paths if path and path[0] in keys]
            # A longer path may lead nowhere, and pydantic then tries the next.
            tried = 1 if given and len(given[0]) == 1 else len(given)
            read.update(str(path[0]) for path in given[:tried])
            unread.update(str(path[0]) for path in given[tried:])
        return unread - read

    @functools.cached_property
    def spare_keys(self) -> Collection[str | int]:
        """The fields' second names, which are not read if the first is there too."""
        return {path[0] for paths in self.fields.values() for path in paths[1:]}

    @functools.cached_property
    def tags(self) -> dict[Any, Mapping[Hashable, Any]]:
        """The members that can only be constants, with those constants."""
        return {step: each.constants for step, each in self.members.items() if each.constants}


class Position(abc.ABC):
    """A scalar that is passed to a method here is as `load_exact` gives it."""

    reads_repeats = True
    """A repeated key is read each time. If not, its last value stands in its first place."""

    @abc.abstractmethod
    def read_branches(self) -> Iterable[Branch]: ...

    @abc.abstractmethod
    def validate(self, text: str) -> Any:
        """The library's value for strict JSON text.

        Raises `SchemaValidationError`, `NeedsContextError`, or whatever else a validator raised.
        """

    def check(self, scalar: Any) -> None:
        """Raise `SchemaValidationError` if a scalar is invalid, whatever validators may say."""
        self.validate(dump_exact(scalar))

    def convert(self, scalar: Any) -> Any:
        """A scalar as its declared type, whatever its bounds. Raises if it is not of that type."""
        return self.validate(dump_exact(scalar))

    def json_schema(self) -> JSONSchema | None:
        return None

    @functools.cached_property
    def branches(self) -> tuple[Branch, ...]:
        return tuple(self.read_branches())

    @functools.cached_property
    def lenient(self) -> bool:
        return any(branch.lenient for branch in self.branches)

    @functools.cached_property
    def constants(self) -> Mapping[Hashable, Any] | None:
        """All the values that can stand here, null aside, if they are listed."""
        listed = (branch.constants for branch in self.branches if branch.kind != "null")
        merged: dict[Hashable, Any] = {}
        for constants in listed:
            if constants is None:
                return None
            merged.update(constants)
        return merged

    @functools.cached_property
    def strings(self) -> Collection[Hashable] | None:
        """All the strings that can stand here, if that is sure. pydantic also takes "1" for 1."""
        kinds = (branch.kind for branch in self.branches)
        is_sure = not self.lenient and all(kind in ("string", "null") for kind in kinds)
        return self.constants if is_sure else None

    @functools.cached_property
    def unchecked(self) -> Collection[type | None]:
        """The types of which no scalar is certain to be invalid here."""
        types: set[type | None] = {branch.native for branch in self.branches if not branch.bounded}
        if self.lenient:
            types.update(NATIVES)
        if float in types:
            types.add(Number)
        return types

    def misfit(self, scalar: Any) -> str | None:
        """Why a scalar is certain to be invalid here, if it is. No user's validator runs."""
        try:
            if type(scalar) not in self.unchecked:
                self.check(scalar)
        except SchemaValidationError as error:
            return error.issues[0].message
        return None


SCALAR_BRANCHES = tuple(Branch(kind_of(native()), native=native) for native in NATIVES)


class Unchecked(Position):
    """Gives plain JSON, whatever its branches say. With none given, it has them all."""

    def __init__(self, *branches: Branch, is_opaque: bool = False) -> None:
        self._given = branches
        self._is_opaque = is_opaque

    def read_branches(self) -> Iterable[Branch]:
        if self._given:
            return self._given
        any_object = Branch("object", rest=self, is_opaque=self._is_opaque)
        return any_object, Branch("array", rest=self), *SCALAR_BRANCHES

    def validate(self, text: str) -> Any:
        return load_plain(text)


ANY = Unchecked()
"""Any JSON value, as `json.loads` gives it."""

IGNORED = Unchecked()
"""At and below a key that is dropped, and so is no part of the value."""

OPAQUE = Unchecked(is_opaque=True)
"""Any JSON value, inside one that a user's function turns into something else."""


def constant_branches(constants: Mapping[Hashable, Any], **fields: Any) -> Iterable[Branch]:
    """A branch for each JSON type among the constants."""
    for kind in dict.fromkeys(map(kind_of, constants.values())):
        alike = {key: value for key, value in constants.items() if kind_of(value) == kind}
        yield Branch(kind, constants=alike, is_atomic=kind == "string", **fields)


def branches_of(positions: Collection[Position]) -> Sequence[Branch]:
    if len(positions) == 1:
        return next(iter(positions)).branches
    return list({branch: None for position in positions for branch in position.branches})


def positions_below(branches: Iterable[Branch], step: str | int) -> list[Position]:
    kind = "object" if isinstance(step, str) else "array"
    found = {branch.below(step): None for branch in branches if branch.kind == kind}
    return [position for position in found if position is not None]


def each_branch_within(*roots: Position) -> Iterator[Branch]:
    """The branches at or below these, nearest first. A search that stops early reads no further."""
    seen = set(roots)
    pending = list(roots)
    for position in pending:
        for branch in position.branches:
            yield branch
            unseen = [child for child in dict.fromkeys(branch.all_below()) if child not in seen]
            seen.update(unseen)
            pending += unseen


def reachable(*roots: Position) -> dict[Position, list[Position]]:
    """Each position at or below these, with the positions just above it."""
    parents: dict[Position, list[Position]] = {root: [] for root in roots}
    pending = list(parents)
    for position in pending:
        for child in (child for branch in position.branches for child in branch.all_below()):
            if child not in parents:
                pending.append(child)
            parents.setdefault(child, []).append(position)
    return parents


def positions_above(
    positions: Iterable[Position], parents: Mapping[Position, list[Position]]
) -> set[Position]:
    """Each position that has one of these somewhere below it. `parents` is from `reachable`."""
    above: set[Position] = set()
    pending = list(positions)
    for position in pending:
        fresh = set(parents[position]) - above
        above |= fresh
        pending += fresh
    return above
