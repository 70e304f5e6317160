"""A position in a schema, as previews, items, views and `fail_fast` see it.

A cursor never changes: each step returns another, and steps are cached, so one costs a look-up.
It stands for every branch of a union that is still open.
"""

from __future__ import annotations

import enum
from collections.abc import Collection, Sequence
from typing import Protocol, TypeAlias

from .paths import Path

Misfit: TypeAlias = tuple[Path, str]
"""Why a value can no longer be valid: a path below the value, and a message."""


class NoValue(enum.Enum):
    """What validating an item gives when it has neither a value nor an error."""

    PENDING = enum.auto()
    """It depends on what is still to come: a union's branch, or a field that a validator reads."""

    OMITTED = enum.auto()
    """It is a null that stands for a member that was left out, so there is no item."""


class Cursor(Protocol):
    """In each method, a `literal` is a number's own text, which keeps a `Decimal`'s digits."""

    @property
    def is_plain(self) -> bool:
        """Nothing at or below this is atomic, a tag or a stand-in null, so no step is needed."""

    @property
    def named_keys(self) -> frozenset[str]:
        """The keys that the schema names at or below this. `dict[str, int]` names none."""

    is_atomic: bool
    """A string here may be an enum member, a date or the like: show it only when whole."""

    hides_null: bool
    """A null here may stand for a member that was left out: never show it."""

    is_text: bool
    """A string here is a plain `str`, so a view may show it as it grows."""

    is_instance: bool
    """An object here becomes an instance with attributes."""

    is_mapping: bool
    """An object here becomes a dict, as for a TypedDict, a dict schema or `Any`."""

    is_array: bool
    """An array can stand here."""

    def child(self, step: str | int) -> Cursor:
        """The cursor of a member, by its key in the JSON, or of an element."""

    def after(self, step: str | int, value: object) -> Cursor:
        """This container's cursor once a scalar in it has closed, which may narrow a union.

        It is the same object if nothing changes. A key that comes again overrides the first.
        """

    def validate(self, text: str) -> object:
        """The item for this strict JSON: its value, a `SchemaValidationError` or a `NoValue`.

        The field's own validators run, and a rewrite's nulls are dropped. Nothing is `PENDING` at
        the root. A validator's exception that is no validation error is raised.
        """

    def validate_within(self, text: str, paths: Sequence[Path]) -> list[object] | None:
        """The pending items at these paths below a closed container, given its whole text.

        Each is as from `validate`, but never `PENDING`. `None` says to ask the container around
        this one when it closes; the root never says so. Issues' paths start at their item.
        """

    def start_misfit(self, kind: str) -> Misfit | None:
        """Judge an `"object"`, `"array"` or `"string"` that opens here: its type, key and index."""

    def scalar_misfit(self, value: object, literal: str = "") -> Misfit | None:
        """Judge a scalar that has closed here: its type, enum, bounds, key and index."""

    def end_misfit(self, keys: Collection[str] | int) -> Misfit | None:
        """Judge an object that has closed with these keys, or an array with so many elements."""

    def overridden(self, keys: Collection[str]) -> list[str]:
        """The keys of a closed object that are no part of the value, as another names their slot.

        Examples are a field's name beside its alias, and `"1"` before `"01"` in a `dict[int, int]`.
        """

    def paths_of(self, name: str) -> tuple[Path, ...]:
        """Where an instance's attribute may be in the JSON, best first. Empty for an unknown name.

        A path is mostly one key. It is an index for a NamedTuple, longer for pydantic's
        `AliasPath`, and empty for the `root` of a `RootModel`.
        """

    def convert(self, value: object, literal: str = "") -> object:
        """A closed scalar as its declared type, or `None` if it is not of it. No validator runs."""

    def convert_key(self, key: str) -> object:
        """A mapping's key as its declared type, or as it is if it is not of that type."""
