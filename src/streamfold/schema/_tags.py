"""A union's tags, such as `kind: Literal["approve"] = "approve"`, even where they have defaults.

The model is told to write them, and an answer that leaves one out is not guessed at. A member that
holds a tag, as `meta` does in `{"meta": {"kind": "approve"}}`, counts as a tag too.
"""

import contextlib
import itertools
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from .._base.json.paths import Path
from ._json_schema._budget import Budget, OverBudgetError
from ._match import Matcher, parts_within
from ._positions import Branch, Position, branches_of, positions_above, positions_below
from ._values import MISSING, refuse

_MAX_STEPS = 5_000_000  # Unions inside unions can combine in very many ways.

_Pair: TypeAlias = tuple[Branch, Branch]


def telling_keys(one: Branch, other: Branch) -> list[str]:
    """The keys under which no constant fits both branches."""
    shared = (key for key in one.tags if key in other.tags)
    return [key for key in shared if one.tags[key].keys().isdisjoint(other.tags[key])]


def _steps_to_compare(branch: Branch) -> int:
    """What one branch adds to the cost of each pair that it is in."""
    return 1 + len(branch.members) // 8 + sum(1 + len(each) // 50 for each in branch.tags.values())


class TagFinder:
    """Finds the keys that tell two objects apart. Raises `OverBudgetError` past its budget."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._known: dict[_Pair, list[str]] = {}

    def deciding_keys(self, one: Branch, other: Branch) -> list[str]:
        """The telling keys or, failing those, the keys of objects that have such keys inside."""
        keys = telling_keys(one, other)
        if keys or one is other:
            return keys
        if (one, other) not in self._known:
            self._known[one, other] = keys  # A pair that meets itself sees the keys found so far.
            self._budget.work(1 + len(one.members))
            for key, member in one.members.items():
                if key in other.members and self._holds_a_tag(member, other.members[key]):
                    keys.append(key)
        return self._known[one, other]

    def _holds_a_tag(self, one: Position, other: Position) -> bool:
        """Whether, null aside, both hold only objects, and each pair of those is told apart."""
        self._budget.work(2 + (len(one.branches) + len(other.branches)) // 8)
        ones = [branch for branch in one.branches if branch.kind != "null"]
        others = [branch for branch in other.branches if branch.kind != "null"]
        if not ones or not others:
            return False
        for first, second in itertools.product(ones, others):
            if first.kind != "object":
                return False
            self._budget.work(_steps_to_compare(first))
            if not self.deciding_keys(first, second):
                return False
        return True


def rivals(root: Position, budget: Budget) -> Iterator[_Pair]:
    """Each pair of objects that can stand in one place, as in `A | B` or `list[A] | list[B]`.

    The places nearest the root come first. Raises `OverBudgetError` past the budget.
    """
    places = [[root]]
    seen = {frozenset([root])}
    for positions in places:
        branches = branches_of(positions)
        pairs = _pairs_with_members(branches, budget)
        yield from (pair for pair in pairs if pair[0].kind == "object")
        for place in _places_below(branches, pairs, budget):
            if frozenset(place) not in seen:
                seen.add(frozenset(place))
                places.append(place)


def _pairs_with_members(branches: Sequence[Branch], budget: Budget) -> list[_Pair]:
    """Each two objects, and each two tuples."""
    listing = [branch for branch in branches if branch.members]
    budget.work(5 + len(branches))
    if len(listing) < 2:
        return []
    budget.work((len(listing) - 1) * sum(map(_steps_to_compare, listing)))
    pairs = itertools.combinations(listing, 2)
    return [(one, other) for one, other in pairs if one.kind == other.kind]


def _places_below(
    branches: Sequence[Branch], pairs: list[_Pair], budget: Budget
) -> Iterator[list[Position]]:
    """The positions that a value inside these branches could be at, for each such value."""
    for branch in branches:
        below = branch.all_below()
        budget.work(len(below))
        yield from ([position] for position in below)
    for kind in ("object", "array"):
        yield [branch.rest for branch in branches if branch.rest and branch.kind == kind]
    # Once a tag has told two objects apart, what is inside one is no rival to the other's.
    untagged = {branch: None for pair in pairs if not telling_keys(*pair) for branch in pair}
    steps = dict.fromkeys(step for branch in untagged for step in branch.members)
    budget.work(len(steps) * sum(1 + len(branch.patterns) for branch in untagged))
    for step in steps:
        yield positions_below(untagged, step)


class TagCheck:
    """Refuses an object that reads as either of two classes because it leaves out their tag."""

    def __init__(self, root: Position, parents: Mapping[Position, list[Position]]) -> None:
        """`parents` has each position of the schema, with the positions just above it."""
        self._finder = TagFinder(Budget(max_steps=sys.maxsize, max_chars=0))
        classes = {each for each in branches_of(parents) if each.cls and _defaulted_tags(each)}
        confusable = self._confusable(root, classes) if len(classes) > 1 else set()
        self.is_needed = bool(confusable)
        self._optional_tags: dict[Position, set[str]] = {}
        """An object that has all of these keys needs no closer look."""
        for position in parents:
            for branch in confusable.intersection(position.branches):
                self._optional_tags.setdefault(position, set()).update(_defaulted_tags(branch))
        self._above = positions_above(self._optional_tags, parents)
        """Only these positions have such an object inside, so `check` descends into no other."""

    def _confusable(self, root: Position, classes: set[Branch]) -> set[Branch]:
        """The classes that an answer with no tag could not tell from a rival."""
        found: set[Branch] = set()
        with contextlib.suppress(OverBudgetError):
            for pair in rivals(root, Budget(max_steps=_MAX_STEPS, max_chars=0)):
                is_new = classes.issuperset(pair) and not found.issuperset(pair)
                if is_new and _undecided(*pair, (), self._finder):
                    found.update(pair)
        return found

    def check(self, positions: list[Position], value: Any, path: Path, matcher: Matcher) -> None:
        if type(value) is dict and self._may_lack_a_tag(positions, value):
            self._refuse_a_tie(matcher.best(positions, value), value, path)
        if not self._above.isdisjoint(positions):
            for step, member, below in parts_within(matcher.best(positions, value), value):
                self.check(below, member, (*path, step), matcher)

    def _may_lack_a_tag(self, positions: list[Position], value: dict[str, Any]) -> bool:
        tags = self._optional_tags
        return any(not tags[each] <= value.keys() for each in positions if each in tags)

    def _refuse_a_tie(self, best: list[Branch], value: dict[str, Any], path: Path) -> None:
        classes = [branch for branch in best if branch.cls and not branch.lenient]
        for one, other in itertools.combinations(classes, 2):
            key = _undecided(one, other, value, self._finder)
            if key:
                names = " from ".join(each.cls.__name__ for each in (one, other) if each.cls)
                raise refuse(f"{MISSING} to tell {names}", *path, key)


def _defaulted_tags(branch: Branch) -> list[str]:
    """The keys of all the fields that could be tags, and that an answer may leave out."""
    return _left_out(branch, present=())


def _left_out(branch: Branch, present: Collection[str]) -> list[str]:
    """The keys of the fields that could be tags, and whose defaults would be taken."""
    required = {key for keys in branch.required for key in keys}
    absent = _absent_fields(branch, present)
    return [key for key in absent if key not in required and _could_be_tag(branch, key)]


def _absent_fields(branch: Branch, present: Collection[str]) -> Iterator[str]:
    """The first key of each field that is there under none of its keys."""
    for paths in branch.fields.values():
        keys = [str(path[0]) for path in paths if path]
        if keys and not any(key in present for key in keys):
            yield keys[0]


def _could_be_tag(branch: Branch, key: str) -> bool:
    """Whether the member is a constant, or has members of its own that may be."""
    if key not in branch.members:
        return False
    return key in branch.tags or any(inner.members for inner in branch.members[key].branches)


def _undecided(
    one: Branch, other: Branch, present: Collection[str], finder: TagFinder
) -> str | None:
    """A tag that was left out, and that would have told two classes apart."""
    ones = _left_out(one, present)
    others = _left_out(other, present)
    for key in finder.deciding_keys(one, other):
        if key in ones and key in others:
            return key
    # Tags may also have different names: `approved: Literal[True] = True` and `rejected: ...`.
    own_tags = _tags_only_of(one, other, ones)
    if own_tags and _tags_only_of(other, one, others):
        return own_tags[0]
    return None


def _tags_only_of(branch: Branch, rival: Branch, keys: list[str]) -> list[str]:
    """The keys that have just one possible value in `branch`, and that `rival` lacks."""
    fixed = [key for key in keys if len(branch.tags.get(key, ())) == 1]
    return [key for key in fixed if key not in rival.members]
