"""The outcome of a watched value: its value, a `SchemaValidationError` or a `NoValue`."""

from __future__ import annotations

import collections
import contextlib
import functools
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .._errors import Issue, SchemaValidationError
from .._json.cursor import NoValue
from ._match import Matcher, Union, by_tags
from ._positions import IGNORED, Branch, NeedsContextError, Position, branches_of, positions_below
from ._schema import BuiltinSchema
from ._values import dump_exact, load_exact, refuse

_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,99})(\.[0-9]{1,100})?([eE][-+]?[0-9]{1,2})?").fullmatch
_UNKNOWN = object()


def outcome_of(schema: BuiltinSchema[Any], text: str, is_sure: bool = True) -> object:
    """Unless the value `is_sure` to be meant for this schema, a validator's crash may be moot."""
    if schema.root is IGNORED:
        return NoValue.OMITTED
    try:
        return schema._read(text)
    except SchemaValidationError as error:
        return SchemaValidationError(error.issues)  # With its traceback it would be in a cycle.
    except NeedsContextError:
        return NoValue.PENDING
    except Exception:
        if is_sure:
            raise
        return NoValue.PENDING


def agree(one: object, other: object) -> bool:
    if isinstance(one, SchemaValidationError):
        return isinstance(other, SchemaValidationError)
    with contextlib.suppress(TypeError, ValueError, ArithmeticError):  # As numpy's `==` raises.
        # 1, 1.0, True and Decimal(1) are all equal, at any depth.
        return bool(one == other) and repr(one) == repr(other)
    return False


def read_key(branches: Iterable[Branch], key: str, *, run_validators: bool) -> object:
    """A mapping's key as its declared type, or as it is if it is not of that type."""
    for position in filter(None, (branch.keys for branch in branches)):
        for scalar in (key, *([load_exact(key)] if _NUMBER(key) else [])):
            with contextlib.suppress(SchemaValidationError, NeedsContextError):
                if run_validators:
                    return position.validate(dump_exact(scalar))
                return position.convert(scalar)
    return key


class Settled:
    """A part of a container that has been validated whole, which settles every branch in it.

    An item is taken out of the container's value, so the two can't differ. Where that fails, as
    in a set or in a container that is invalid, it is validated by the branch that fits best.
    """

    def __init__(self, positions: Sequence[Position], data: Any, outcome: Any) -> None:
        self._positions = positions
        self._data = data
        self._outcome = outcome
        self._value = outcome
        while getattr(self._value, "__pydantic_root_model__", False):
            self._value = self._value.root
        self._children: dict[str | int, Settled] = {}
        self._matcher = Matcher()

    def item(self) -> object:
        if self._outcome is not _UNKNOWN and not isinstance(self._outcome, SchemaValidationError):
            return self._outcome
        positions = [position for position in self._positions if position is not IGNORED]
        if not positions:
            return NoValue.OMITTED if self._positions else refuse("is not in the schema")
        alone = outcome_of(BuiltinSchema(Union(positions)), dump_exact(self._data), is_sure=False)
        if alone is not NoValue.PENDING:
            return alone
        if self._outcome is _UNKNOWN:
            return refuse("cannot be validated, since the object around it is invalid")
        return self._outcome

    def below(self, step: str | int) -> Settled:
        if step not in self._children:
            self._children[step] = self._find(step)
            self._children[step]._matcher = self._matcher
        return self._children[step]

    def _find(self, step: str | int) -> Settled:
        data = self._data
        # A stand-in null has been dropped, and a repeated key may have replaced a container.
        is_there = type(data) is (dict if isinstance(step, str) else list)
        is_there = is_there and step in (data if type(data) is dict else range(len(data)))
        if not is_there or self._outcome is NoValue.OMITTED:
            return Settled((), None, NoValue.OMITTED)
        if isinstance(self._outcome, SchemaValidationError):
            issues = self._issues.get(step)
            outcome = SchemaValidationError(issues) if issues else _UNKNOWN
        else:
            outcome = self._part(step)
        return Settled(positions_below(self._branches, step), data[step], outcome)

    def _part(self, step: str | int) -> Any:
        value = self._value
        names = [name for b in self._branches for name, at in b.fields.items() if (step,) in at]
        with contextlib.suppress(LookupError, AttributeError):
            if isinstance(value, Mapping):
                key = (
                    names[0] if names else read_key(self._branches, str(step), run_validators=True)
                )
                return value.get(key, NoValue.OMITTED)
            if isinstance(value, list | tuple | collections.deque) and isinstance(step, int):
                return value[step]
            return getattr(value, names[0])
        return _UNKNOWN

    @functools.cached_property
    def _branches(self) -> list[Branch]:
        branches = branches_of(self._positions)
        if isinstance(self._outcome, SchemaValidationError):
            return by_tags(branches, self._data)
        built = [branch for branch in branches if branch.cls is type(self._value)]
        return built or self._matcher.fitting(branches, self._data)

    @functools.cached_property
    def _issues(self) -> dict[str | int, list[Issue]]:
        issues = collections.defaultdict(list)
        for issue in self._outcome.issues:
            if issue.path:
                issues[issue.path[0]].append(Issue(issue.path[1:], issue.message))
        return issues
