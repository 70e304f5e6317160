"""Finds what a part of the JSON became, in the value that a library built from the whole."""

import collections
import contextlib
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .._base.json.cursor import NoValue
from .._errors import SchemaValidationError
from ._positions import Branch, NeedsContextError
from ._values import dump_exact, load_exact

UNKNOWN = object()
"""A part that can't be found, such as an element of a set."""

_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,99})(\.[0-9]{1,100})?([eE][-+]?[0-9]{1,2})?")


def without_root_models(value: Any) -> Any:
    """What a pydantic `RootModel` holds. Any other value is returned as it is."""
    while getattr(value, "__pydantic_root_model__", False):
        value = value.root
    return value


def part_of(value: Any, branches: Sequence[Branch], step: str | int) -> Any:
    """The part of `value` that was read from this key or index, `OMITTED` or `UNKNOWN`."""
    name = _field_read_from(branches, step)
    with contextlib.suppress(LookupError, AttributeError):
        if isinstance(value, Mapping):
            key = name or read_key(branches, str(step), validates=True)
            return value.get(key, NoValue.OMITTED)
        if isinstance(value, list | tuple | collections.deque) and isinstance(step, int):
            return value[step]
        if name is not None:
            return getattr(value, name)
    return UNKNOWN


def _field_read_from(branches: Sequence[Branch], step: str | int) -> str | None:
    for branch in branches:
        for name, paths in branch.fields.items():
            if (step,) in paths:
                return name
    return None


def read_key(branches: Iterable[Branch], key: str, *, validates: bool) -> object:
    """A mapping's key as its declared type, or as it is if it is not of that type."""
    for branch in branches:
        if branch.keys is None:
            continue
        # JSON writes the key 1 as "1".
        readings = [key, load_exact(key)] if _NUMBER.fullmatch(key) else [key]
        for scalar in readings:
            with contextlib.suppress(SchemaValidationError, NeedsContextError):
                if validates:
                    return branch.keys.validate(dump_exact(scalar))
                return branch.keys.convert(scalar)
    return key
