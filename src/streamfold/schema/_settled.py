"""The items inside a container that had to be validated whole before they could be."""

from __future__ import annotations

import collections
import functools
from collections.abc import Sequence
from typing import Any

from .._base.json.cursor import NoValue
from .._errors import Issue, SchemaValidationError
from ._match import Matcher, Union, by_tags
from ._parts import UNKNOWN, part_of, without_root_models
from ._positions import IGNORED, Branch, NeedsContextError, Position, branches_of, positions_below
from ._schema import BuiltinSchema
from ._values import dump_exact, has_step, refuse

NOT_IN_SCHEMA = "is not in the schema"


def outcome_of(schema: BuiltinSchema[Any], text: str, *, is_sure: bool) -> object:
    """The value of `text`, its `SchemaValidationError` or a `NoValue`.

    A validator's crash is raised only if the text `is_sure` to be meant for this schema.
    """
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


class Settled:
    """A part of a container that has been validated whole, which settles every branch in it.

    An item is taken out of the container's value, so the two can't differ. Where that fails, as
    in a set or in a container that is invalid, it is validated by the branch that fits best.
    """

    def __init__(
        self, positions: Sequence[Position], data: Any, outcome: Any, matcher: Matcher
    ) -> None:
        self._positions = positions
        self._data = data
        self._outcome = outcome
        self._value = without_root_models(outcome)
        self._matcher = matcher
        self._children: dict[str | int, Settled] = {}

    def item(self) -> object:
        if self._outcome is not UNKNOWN and not isinstance(self._outcome, SchemaValidationError):
            return self._outcome
        if not self._positions:
            return refuse(NOT_IN_SCHEMA)
        positions = [position for position in self._positions if position is not IGNORED]
        if not positions:
            return NoValue.OMITTED
        alone = outcome_of(BuiltinSchema(Union(positions)), dump_exact(self._data), is_sure=False)
        if alone is not NoValue.PENDING:
            return alone
        if self._outcome is UNKNOWN:
            return refuse("cannot be validated, since the object around it is invalid")
        return self._outcome

    def below(self, step: str | int) -> Settled:
        if step not in self._children:
            self._children[step] = self._find(step)
        return self._children[step]

    def _find(self, step: str | int) -> Settled:
        # A stand-in null has been dropped, and a repeated key may have replaced a container.
        if not has_step(self._data, step) or self._outcome is NoValue.OMITTED:
            return Settled((), None, NoValue.OMITTED, self._matcher)
        if isinstance(self._outcome, SchemaValidationError):
            issues = self._issues_by_step.get(step)
            outcome = SchemaValidationError(issues) if issues else UNKNOWN
        else:
            outcome = part_of(self._value, self._branches, step)
        positions = positions_below(self._branches, step)
        return Settled(positions, self._data[step], outcome, self._matcher)

    @functools.cached_property
    def _branches(self) -> list[Branch]:
        branches = branches_of(self._positions)
        if isinstance(self._outcome, SchemaValidationError):
            return by_tags(branches, self._data)
        built = [branch for branch in branches if branch.cls is type(self._value)]
        return built or self._matcher.fitting(branches, self._data)

    @functools.cached_property
    def _issues_by_step(self) -> dict[str | int, list[Issue]]:
        issues = collections.defaultdict(list)
        for issue in self._outcome.issues:
            if issue.path:
                issues[issue.path[0]].append(Issue(issue.path[1:], issue.message))
        return issues
