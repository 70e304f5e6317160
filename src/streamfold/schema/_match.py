"""The one matcher: which branch of a union a value means.

A *misfit* makes a value certainly invalid under a branch, as a wrong type or a missing key does.
A *loss* is a key that the branch would drop, or an integer that it would round. The best branch
has no misfit and the fewest losses, and of equals comes first. No user's validator runs here.

Tags and required keys settle most unions at a glance. Only what is left is walked in depth, and
each container is judged once for each branch, so the cost is linear even in a recursive union.
"""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any, TypeAlias

from .._errors import Issue, SchemaValidationError
from . import _values
from ._positions import Branch, Position, Unchecked, branches_of, positions_below
from ._values import CONTAINERS, JSONSchema, kind_of, members_of

Hook: TypeAlias = Callable[[Any, Any], Any]
"""A cattrs structure hook. It takes a value from `load_exact`, and a type that ours ignore."""

_Cost: TypeAlias = tuple[int, int]
"""A count of misfits, and one of losses."""

_FREE: _Cost = (0, 0)
_ONE_MISFIT: _Cost = (1, 0)


def admits(branch: Branch, step: str | int, scalar: Any) -> bool:
    """Whether an object or an array of this branch may hold this scalar there."""
    if (position := branch.below(step)) is None:
        return False
    if type(scalar) is str and position.strings is not None:
        return scalar in position.strings
    if scalar is None and step in branch.stand_ins:  # This null means "left out".
        return True
    return position.misfit(scalar) is None


def _wrong_tags(branch: Branch, container: Any) -> list[Any]:
    if branch.lenient:
        return []
    present = container if type(container) is dict else range(len(container))
    wrong = []
    for step in branch.tags:
        if step not in present or step in branch.spare_keys or branch.members[step].lenient:
            continue
        tag = container[step]
        if type(tag) in CONTAINERS or not admits(branch, step, tag):
            wrong.append(step)
    return wrong


def by_tags(branches: Iterable[Branch], container: Any) -> list[Branch]:
    """The branches of an object's or array's JSON type that have the fewest wrong tags."""
    kind = kind_of(container)
    found = [branch for branch in branches if branch.kind == kind]
    if len(found) < 2 or not any(branch.tags for branch in found):
        return found
    by_count: dict[int, list[Branch]] = {}
    for branch in found:
        by_count.setdefault(len(_wrong_tags(branch, container)), []).append(branch)
    return by_count[min(by_count)]


def unknown_tag(branches: Sequence[Branch], container: Any) -> SchemaValidationError | None:
    """The error for a tag that all of several branches have, and none with this value."""
    if len(branches) < 2 or not branches[0].tags:
        return None
    wrong_by_branch = [set(_wrong_tags(branch, container)) for branch in branches]
    shared = set.intersection(*wrong_by_branch)
    if not shared:
        return None
    key = min(shared)
    wanted = _values.one_of(tag for branch in branches for tag in branch.tags[key].values())
    return _values.refuse(f"expected {wanted}, got {_values.show(container[key])}", key)


def parts_within(branches: Sequence[Branch], container: Any) -> Iterator[tuple[Any, Any, Any]]:
    """The step, value and positions of each object or array in a container."""
    are_alike = type(container) is list and not any(branch.members for branch in branches)
    shared = positions_below(branches, 0) if are_alike else None
    for step, member in members_of(container):
        if type(member) in CONTAINERS:
            yield step, member, positions_below(branches, step) if shared is None else shared


class Matcher:
    """It remembers containers by their `id`, so use one for one value."""

    def __init__(self) -> None:
        self._costs: dict[tuple[int, Branch], _Cost] = {}
        self.outcomes: dict[tuple[int, Position], tuple[Any, Sequence[Issue]]] = {}

    def fitting(self, branches: Iterable[Branch], container: Any) -> list[Branch]:
        """The branches that a whole object or array may mean, best first.

        If it fits none, these are the ones with the fewest wrong tags, closest first.
        """
        found = by_tags(branches, container)
        if len(found) > 1:
            complete = [each for each in found if each.lenient or not each.missing(container)]
            found = complete or found
        if len(found) < 2:
            return found
        costs = {branch: self._cost(branch, container) for branch in found}
        fit = [branch for branch in found if costs[branch][0] == 0]
        return sorted(fit or found, key=lambda branch: sum(costs[branch]))

    def best(self, positions: Sequence[Position], container: Any) -> list[Branch]:
        """The best branch, and any that are as good."""
        found = self.fitting(branches_of(positions), container)
        if len(found) < 2:
            return found
        least = self._cost(found[0], container)
        return [branch for branch in found if self._cost(branch, container) == least]

    def fits(self, branch: Branch, container: Any) -> bool:
        """Whether an object or array of this branch's JSON type has no misfit under it."""
        misfits, _ = self._cost(branch, container)
        return misfits == 0

    def _cost(self, branch: Branch, container: Any) -> _Cost:
        if branch.lenient:
            return _FREE
        known = self._costs.get((id(container), branch))
        if known is not None:
            return known
        misfits = _misfits_of_shape(branch, container)
        losses = 0
        members, rest = branch.members, branch.rest
        for step, member in members_of(container):
            position = branch.below(step) if branch.patterns else members.get(step, rest)
            if position is None:
                misfits += 1
            elif position is rest and not branch.expects_rest and step not in members:
                losses += 1
            elif type(member) not in position.unchecked:
                its_misfits, its_losses = self._cost_of_member(branch, step, position, member)
                misfits += its_misfits
                losses += its_losses
        self._costs[id(container), branch] = misfits, losses
        return misfits, losses

    def _cost_of_member(
        self, branch: Branch, step: str | int, position: Position, member: Any
    ) -> _Cost:
        if type(position) is Unchecked or position.lenient or step in branch.spare_keys:
            return _FREE
        if type(member) in CONTAINERS:
            inner = self.fitting(position.branches, member)
            return self._cost(inner[0], member) if inner else _ONE_MISFIT
        is_misfit = not admits(branch, step, member)
        is_loss = type(member) is int and _is_rounded(member) and _is_float(position)
        return int(is_misfit), int(is_loss)


def _misfits_of_shape(branch: Branch, container: Any) -> int:
    """Counts what is wrong with a container's keys or length, whatever its values are."""
    misfits = len(branch.missing(container))
    if len(container) < branch.min_items:
        misfits += 1
    if branch.max_items is not None and len(container) > branch.max_items:
        misfits += 1
    if not branch.required and branch.members and branch.drops_every_key(container):
        misfits += 1
    return misfits


def _is_float(position: Position) -> bool:
    return {each.native for each in position.branches if each.kind == "number"} == {float}


def _is_rounded(integer: int) -> bool:
    return float(Decimal(integer)) != integer  # float() of a vast int would raise.


class Union(Position):
    """Several positions, of which the best one that accepts a value reads it."""

    def __init__(self, options: Sequence[Position]) -> None:
        self.options = options

    def read_branches(self) -> Iterable[Branch]:
        return branches_of(self.options)

    def json_schema(self) -> JSONSchema | None:
        schemas = [dict(option.json_schema() or {}) for option in self.options]
        definitions: JSONSchema = {}
        for schema in schemas:
            definitions |= schema.pop("$defs", {})
        if definitions:
            return {"anyOf": schemas, "$defs": definitions}
        return {"anyOf": schemas}

    def validate(self, text: str) -> Any:
        value = _values.load_exact(text)
        return self.read(value, lambda option, _: option.validate(text), Matcher())

    def check(self, scalar: Any) -> None:
        self.read(scalar, lambda option, _: option.check(scalar), Matcher())

    def convert(self, scalar: Any) -> Any:
        return self.read(scalar, lambda option, _: option.convert(scalar), Matcher())

    @functools.cached_property
    def by_kind(self) -> dict[str, list[Position]]:
        """The options that may take a value of each JSON type."""
        return {
            kind: [option for option in self.options if _takes(option, kind)]
            for kind in _values.ALL_KINDS
        }

    def read(self, value: Any, read_as: Callable[[Any, Any], Any], matcher: Matcher) -> Any:
        """`read_as(option, value)` for the best option that takes it, or the closest's issues."""
        options = self._ranked(value, matcher)
        if len(options) == 1:
            return read_as(options[0], value)
        # Without this, a recursive union would read a value once for each way down to it.
        outcomes = matcher.outcomes if type(value) in CONTAINERS else {}
        key = id(value), self
        if key not in outcomes:
            # This loop stays here, since a helper would use one more frame at each level.
            failures: dict[Position, tuple[Issue, ...]] = {}
            for option in dict.fromkeys(options):
                try:
                    outcomes[key] = read_as(option, value), ()
                    break
                except SchemaValidationError as error:
                    failures[option] = error.issues
            else:
                outcomes[key] = None, _most_telling([*failures.values()])
        result, issues = outcomes[key]
        if issues:
            raise SchemaValidationError(issues)
        return result

    def _ranked(self, value: Any, matcher: Matcher) -> list[Position]:
        """The options to try, best first. Raises if the value's type or tag rules them all out."""
        options = self.by_kind[kind_of(value)]
        if not options:
            wanted = _values.any_kind(branch.kind for branch in self.branches)
            raise _values.expected(wanted, value)
        if type(value) is int and (self._has_int or _is_rounded(value)):
            return self._floats_last  # `float | int` reads 3 as an int.
        found = matcher.fitting(self.branches, value) if type(value) in CONTAINERS else []
        if type(value) is dict and (error := unknown_tag(found, value)):
            raise error
        return [option for branch in found for option in self._owners[branch]] or options

    @functools.cached_property
    def _has_int(self) -> bool:
        return any(branch.native is int for branch in self.branches)

    @functools.cached_property
    def _floats_last(self) -> list[Position]:
        return sorted(self.by_kind["number"], key=_is_float)

    @functools.cached_property
    def _owners(self) -> dict[Branch, list[Position]]:
        """The options that a branch speaks for. A lenient one may take anything."""
        return {
            branch: [each for each in self.options if branch in each.branches or each.lenient]
            for branch in self.branches
        }


def _takes(position: Position, kind: str) -> bool:
    is_scalar = kind not in ("object", "array")
    return any(
        branch.kind == kind or branch.lenient or (branch.coerces and is_scalar)
        for branch in position.branches
    )


def _most_telling(failures: list[tuple[Issue, ...]]) -> tuple[Issue, ...]:
    """The issues of the first option that got inside the value, or else what each one expected."""
    for issues in failures:
        if len(issues) > 1 or issues[0].path:
            return issues
    messages = dict.fromkeys(issues[0].message for issues in failures)
    return (Issue((), "; or ".join(messages)),)
