"""Makes a union's tags required, so that a model can't leave out what tells the branches apart."""

import contextlib
import json
from collections.abc import Iterator
from typing import Any

from .._tags import TagFinder, rivals
from .._values import JSONSchema, identity
from ._budget import Allowance, Budget, InexpressibleError
from ._bundle import bundle
from ._cache import SizedCache
from ._positions import ExactPosition, SchemaBranch, SchemaPosition, SchemaReader
from ._subschemas import walk

_texts: SizedCache[str] = SizedCache(lambda text: 2 * len(text))


def with_tags_required(text: str) -> str:
    """The same as `require_tags`, from one schema's text to another's."""

    def make() -> str:
        schema = json.loads(text)
        require_tags(schema, Allowance(len(text)).stage())
        return json.dumps(schema)

    return _texts.get(text, make)


def require_tags(schema: JSONSchema, budget: Budget) -> None:
    """Changes the schema in place, from the root down and as far as the budget goes.

    A tag that stays optional is no risk: an answer that leaves it out is not guessed at.
    """
    if not any("const" in each or "enum" in each for each in walk(schema)):
        return
    originals: dict[int, JSONSchema] = {}
    with contextlib.suppress(InexpressibleError, RecursionError):
        source = bundle(schema, budget, originals)
        root = SchemaReader(source, budget, ExactPosition).root
        editor = _RequiredKeys(originals, budget)
        _require_fixed_members(root, editor)
        _require_deciding_keys(root, editor, budget)


class _RequiredKeys:
    """Reads and changes `required` in the schema as it was given, for a branch of its bundle."""

    def __init__(self, originals: dict[int, JSONSchema], budget: Budget) -> None:
        self._originals = originals
        self._budget = budget

    def has(self, branch: SchemaBranch, key: str) -> bool:
        lists = [self._originals[id(part)].get("required", ()) for part in branch.parts]
        self._budget.work(len(lists) + sum(map(len, lists)) // 50)
        return any(isinstance(keys, list) and key in keys for keys in lists)

    def add(self, branch: SchemaBranch, key: str) -> None:
        if not self.has(branch, key):
            # The last part is the branch's own, where an earlier one may be shared with others.
            listing = [part for part in branch.parts if key in part.get("properties", ())]
            owner = self._originals[id(listing[-1])]
            owner["required"] = [*owner.get("required", ()), key]


def _require_fixed_members(root: SchemaPosition, required: _RequiredKeys) -> None:
    for branch in _objects_from(root):
        for key in branch.tags:
            if _is_fixed(branch.members[key]):
                required.add(branch, key)


def _objects_from(root: SchemaPosition) -> Iterator[SchemaBranch]:
    """Each is read only when it is reached, so those near the root come before the budget ends."""
    pending: list[Any] = [root]
    seen = set(pending)
    for position in pending:
        for branch in position.branches:
            if branch.kind == "object":
                yield branch
            unseen = [each for each in dict.fromkeys(branch.all_below()) if each not in seen]
            seen.update(unseen)
            pending += unseen


def _is_fixed(member: SchemaPosition) -> bool:
    """Whether a member has one value, and has that value too when it is left out."""
    constants = member.constants or {}
    if len(constants) != 1:
        return False
    parts = [part for branch in member.branches for part in branch.parts]
    member.reader.budget.work(len(parts))
    return any(identity(part["default"]) in constants for part in parts if "default" in part)


def _require_deciding_keys(root: SchemaPosition, required: _RequiredKeys, budget: Budget) -> None:
    """Of each two objects that can stand in one place, both must require a key that decides."""
    finder = TagFinder(budget)
    for one, other in rivals(root, budget):
        assert isinstance(one, SchemaBranch)
        assert isinstance(other, SchemaBranch)
        keys = finder.deciding_keys(one, other)
        is_decided = any(required.has(one, key) and required.has(other, key) for key in keys)
        if keys and not is_decided:
            required.add(one, keys[0])
            required.add(other, keys[0])
