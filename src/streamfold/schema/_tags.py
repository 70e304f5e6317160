"""A union's tags, such as `kind: Literal["approve"] = "approve"`, even where they have defaults.

The model is told to write them, and an answer that leaves one out is not guessed at. A member that
holds a tag, as `meta` does in `{"meta": {"kind": "approve"}}`, counts as a tag too.
"""

import functools
import itertools
import json
from collections.abc import Collection, Iterator
from typing import Any, TypeAlias

from .._base.json.paths import Path
from ._json_schema._positions import read_schema
from ._match import Matcher, parts_within
from ._positions import Branch, Position, branches_of, positions_below, reachable
from ._values import MISSING, JSONSchema, identity, refuse

_MAX_PAIRS = 1_000_000  # Unions inside unions can combine in very many ways.

_Known: TypeAlias = dict[tuple[Branch, Branch], list[str]]


def telling_keys(one: Branch, other: Branch) -> list[str]:
    """The keys under which no constant fits both branches."""
    shared = (key for key in one.tags if key in other.tags)
    return [key for key in shared if one.tags[key].keys().isdisjoint(other.tags[key])]


def _deciding_keys(one: Branch, other: Branch, known: _Known) -> list[str]:
    """The telling keys or, failing those, the keys of objects that have such keys inside."""
    if (keys := telling_keys(one, other)) or one is other or (one, other) in known:
        return keys or known.get((one, other), [])
    known[one, other] = keys
    for key in (key for key in one.members if key in other.members):
        inner = itertools.product(one.members[key].branches, other.members[key].branches)
        pairs = [(a, b) for a, b in inner if "null" not in (a.kind, b.kind)]
        if pairs and all(a.kind == "object" and _deciding_keys(a, b, known) for a, b in pairs):
            keys.append(key)
    return keys


@functools.lru_cache(maxsize=256)
def with_tags_required(schema_text: str) -> str:
    """A JSON Schema in which a model can't leave out what tells the branches of a union apart."""
    schema = json.loads(schema_text)
    originals: dict[int, JSONSchema] = {}
    root = read_schema(schema, originals)

    def is_required(branch: Any, key: str) -> bool:
        return any(key in originals[id(part)].get("required", ()) for part in branch.parts)

    def require(branch: Any, keys: list[str]) -> None:
        for key in (key for key in keys if not is_required(branch, key)):
            # The last part is the branch's own, where an earlier one may be shared with others.
            owner = [originals[id(p)] for p in branch.parts if key in p.get("properties", ())][-1]
            owner["required"] = [*owner.get("required", ()), key]

    for branch in (each for each in branches_of(reachable(root)) if each.kind == "object"):
        require(branch, [key for key in branch.tags if _is_fixed(branch.members[key])])
    known: _Known = {}
    for pair in _rivals(root):
        keys = _deciding_keys(*pair, known)
        if not any(all(is_required(branch, key) for branch in pair) for key in keys):
            for branch in pair:
                require(branch, keys[:1])
    return json.dumps(schema)


def _is_fixed(member: Any) -> bool:
    """Whether a member has one value, and has that value too when it is left out."""
    parts = (part for branch in member.branches for part in branch.parts if "default" in part)
    return any({identity(part["default"])} == member.constants.keys() for part in parts)


def _rivals(root: Position) -> Iterator[tuple[Branch, Branch]]:
    """Each pair of objects that can stand in one place, as in `A | B` or `list[A] | list[B]`."""
    places = [[root]]
    seen = {frozenset([root])}
    room = _MAX_PAIRS
    for positions in places:
        branches = branches_of(positions)
        listing = [branch for branch in branches if branch.members]
        if (room := room - len(listing) ** 2 - 10) < 0:
            return
        pairs = [(a, b) for a, b in itertools.combinations(listing, 2) if a.kind == b.kind]
        yield from (pair for pair in pairs if pair[0].kind == "object")
        below = [[position] for branch in branches for position in branch.all_below()]
        below += ([b.rest for b in branches if b.rest and b.kind == k] for k in ("object", "array"))
        # Once a tag has told two objects apart, what is inside one is no rival to the other's.
        untagged = {branch: None for pair in pairs if not telling_keys(*pair) for branch in pair}
        steps = dict.fromkeys(step for branch in untagged for step in branch.members)
        for each in (*below, *(positions_below(untagged, step) for step in steps)):
            if frozenset(each) not in seen:
                seen.add(frozenset(each))
                places.append(each)


class TagCheck:
    """Refuses an object that reads as either of two classes because it leaves out their tag."""

    def __init__(self, root: Position) -> None:
        parents = reachable(root)
        self._known: _Known = {}
        classes = {each for each in branches_of(parents) if each.cls and _left_out(each, ())}
        rivals: set[Branch] = set()
        for pair in _rivals(root) if len(classes) > 1 else ():
            if classes >= {*pair} and not rivals >= {*pair} and _undecided(*pair, (), self._known):
                rivals.update(pair)
        self._keys = {
            position: {key for b in position.branches if b in rivals for key in _left_out(b, ())}
            for position in (parents if rivals else ())
        }
        self._above: set[Position] = set()
        """The positions that have such an object somewhere below them."""
        pending = [position for position, keys in self._keys.items() if keys]
        for position in pending:
            fresh = set(parents[position]) - self._above
            self._above |= fresh
            pending += fresh
        self.is_needed = bool(rivals)

    def check(self, positions: list[Position], value: Any, path: Path, matcher: Matcher) -> None:
        keys = value.keys() if type(value) is dict else None
        if keys is not None and not all(self._keys.get(p, frozenset()) <= keys for p in positions):
            classes = [b for b in matcher.best(positions, value) if b.cls and not b.lenient]
            for one, other in itertools.combinations(classes, 2):
                if key := _undecided(one, other, value, self._known):
                    names = " from ".join(each.cls.__name__ for each in (one, other) if each.cls)
                    raise refuse(f"{MISSING} to tell {names}", *path, key)
        if not self._above.isdisjoint(positions):
            for step, member, below in parts_within(matcher.best(positions, value), value):
                self.check(below, member, (*path, step), matcher)


def _left_out(branch: Branch, present: Collection[str]) -> list[str]:
    """The fields that could be tags, and whose defaults would be taken."""
    required = {key for keys in branch.required for key in keys}
    names = ([str(path[0]) for path in paths if path] for paths in branch.fields.values())
    absent = (keys[0] for keys in names if keys and not any(k in present for k in keys))
    optional = (key for key in absent if key in branch.members and key not in required)
    nesting = {key for key, each in branch.members.items() if any(b.members for b in each.branches)}
    return [key for key in optional if key in branch.tags or key in nesting]


def _undecided(one: Branch, other: Branch, present: Collection[str], known: _Known) -> str | None:
    """A tag that was left out, and that would have told two classes apart."""
    ones, others = _left_out(one, present), _left_out(other, present)
    shared = [key for key in _deciding_keys(one, other, known) if key in ones and key in others]
    # Tags may also have different names: `approved: Literal[True] = True` and `rejected: ...`.
    own = [key for key in ones if len(one.tags.get(key, ())) == 1 and key not in other.members]
    rival = [key for key in others if len(other.tags.get(key, ())) == 1 and key not in one.members]
    return next(iter(shared or (own if rival else ())), None)
