"""The one cursor into a schema. `_base.json.cursor` says what each of its methods promises.

A cursor holds the positions that may apply at a place: one for each branch that is open above it.
Beside it moves a second cursor, over the JSON Schema that the model was sent, which knows the
stand-in nulls. Cursors are made as documents reach them and then kept, so a step is a look-up.
"""

from __future__ import annotations

import collections
import contextlib
import functools
from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from .._base.json.cursor import Misfit, NoValue
from .._base.json.paths import Path
from .._errors import SchemaValidationError
from ._json_schema._positions import root_of
from ._json_schema._stand_ins import drop_stand_ins
from ._match import Matcher, admits
from ._parts import read_key
from ._positions import IGNORED, Branch, Position, branches_of, each_branch_within, positions_below
from ._schema import BuiltinSchema
from ._settled import NOT_IN_SCHEMA, Settled, outcome_of
from ._values import MISSING, NOT_ALLOWED, Number, any_kind, load_exact, refuse

_MAX_KEPT = 4096  # Tags, and the patterns of patternProperties, can combine in very many ways.
_MAX_KEPT_TAG_CHARS = 256
_NO_SCALARS = ("object", "array", "null")


class _CursorState(NamedTuple):
    """All that tells one cursor from another."""

    positions: tuple[Position, ...]

    sent: SchemaCursor | None = None
    """The cursor at the same place in the JSON Schema that the model was sent."""

    lenient: bool = False
    """A user's code may change this value before it is validated."""

    refusal: str | None = None
    """Why no value may stand here."""

    nulls: frozenset[bool] = frozenset()
    """For each open branch, whether a null here is a stand-in."""

    tags: frozenset[tuple[str | int, frozenset[Branch]]] = frozenset()
    """For each tag that has arrived, the branches that it allows."""


def root_cursor(root: Position, described: str, nullable_source: str | None) -> SchemaCursor:
    """`described` is the JSON Schema's text, and `nullable_source` is that of its `Rewrite`."""
    nullable = nullable_source is not None
    sent_text = nullable_source or described
    sent = None
    if sent_text != "null":
        sent_root = root_of(sent_text, as_sent=nullable)
        sent = SchemaCursor(_CursorState((sent_root,)), {}, nullable)
    return SchemaCursor(_CursorState((root,), sent), {}, nullable)


class SchemaCursor:
    """It works out its answers when it is made, since a parser asks for them on every token."""

    def __init__(
        self, state: _CursorState, kept: dict[_CursorState, SchemaCursor], nullable: bool
    ) -> None:
        self._state = state
        self._kept = kept
        self._nullable = nullable
        self._children: dict[Hashable, SchemaCursor] = {}
        self._narrowed: dict[Hashable, SchemaCursor] = {}

        self._all_branches = branches_of(state.positions)
        self._sent_branches: Sequence[Branch] = state.sent._all_branches if state.sent else ()
        self._branches = self._allowed(state.tags)
        """Those that the tags so far leave open."""
        self._arrays = [branch for branch in self._branches if branch.kind == "array"]
        self._objects = [branch for branch in self._branches if branch.kind == "object"]

        self._prepare_steps()
        self._prepare_items()
        self._prepare_misfits()
        self._prepare_previews()
        self._prepare_views()

    def _prepare_steps(self) -> None:
        both = [*self._all_branches, *self._sent_branches]
        self._listed = {step for branch in both for step in branch.members}
        self._patterned = any(branch.patterns for branch in both)
        self._tag_steps: set[str | int] = _steps_that_narrow(self._all_branches)
        if self._state.sent is not None:
            self._tag_steps |= self._state.sent._tag_steps

    def _prepare_items(self) -> None:
        positions = self._state.positions
        self._schemas = [BuiltinSchema[Any](position) for position in positions]
        self._is_sure = len(positions) == 1 and not self._state.lenient
        """The final validation will give this very value to this one position."""

    def _prepare_misfits(self) -> None:
        positions = self._state.positions
        self._lenient = self._state.lenient or any(position.lenient for position in positions)
        self._unchecked = {each for position in positions for each in position.unchecked}
        self._max_items = _most_items(self._arrays)
        self._kinds = {branch.kind for branch in self._branches}
        if any(branch.coerces for branch in self._branches):
            self._kinds.add("string")

    def _prepare_previews(self) -> None:
        sent = self._state.sent
        self._nulls: frozenset[bool] = sent._nulls if sent else self._state.nulls
        self.hides_null = True in self._nulls
        self.is_atomic: bool = any(branch.is_atomic for branch in self._branches)
        if sent is not None:
            self.is_atomic |= sent.is_atomic

    def _prepare_views(self) -> None:
        self._fields = _paths_by_field(self._branches)
        self._is_opaque = any(branch.is_opaque for branch in self._objects)
        self._natives = {each.native for each in self._branches if each.kind not in _NO_SCALARS}
        self.is_text = str in self._natives
        self.is_instance = any(branch.cls for branch in self._objects)
        self.is_mapping = any(branch.cls is None for branch in self._objects)
        self.is_array = bool(self._arrays)

    @functools.cached_property
    def is_plain(self) -> bool:
        below = each_branch_within(*self._state.positions)
        if self.hides_null:
            return False
        if any(branch.is_atomic or branch.constants or branch.stand_ins for branch in below):
            return False
        sent = self._state.sent
        return sent is None or sent.is_plain

    @functools.cached_property
    def named_keys(self) -> frozenset[str]:
        below = each_branch_within(*self._state.positions)
        steps = [step for branch in below for step in branch.members]
        keys = frozenset(step for step in steps if isinstance(step, str))
        sent = self._state.sent
        return keys if sent is None else keys | sent.named_keys

    # Steps

    def child(self, step: str | int) -> SchemaCursor:
        # Steps that no branch lists share an entry: one for such keys, one for such indexes, and
        # one for the indexes past `maxItems`.
        group: Hashable = step
        if step not in self._listed:
            if isinstance(step, int):
                is_past_the_end = self._max_items is not None and step >= self._max_items
                group = None, is_past_the_end
            elif self._patterned:
                return self._step(step)
            else:
                group = None
        child = self._children.get(group)
        if child is None:
            child = self._children[group] = self._step(step)
        return child

    def after(self, step: str | int, value: object) -> SchemaCursor:
        if step not in self._tag_steps or isinstance(value, dict | list):
            return self
        key = step, type(value), value
        known = self._narrowed.get(key)
        if known is not None:
            return known
        state = self._state_after(step, value)
        narrowed = self if state == self._state else self._cursor(state)
        # The keys of this cache come from the answer, so only its own size bounds it.
        if len(self._narrowed) < _MAX_KEPT and len(str(value)) <= _MAX_KEPT_TAG_CHARS:
            self._narrowed[key] = narrowed
        return narrowed

    def _state_after(self, step: str | int, value: object) -> _CursorState:
        """The state once a tag has this value, in place of any that it had before."""
        sent = self._state.sent
        tags = self._tags_other_than(step)
        allowed = _admitting(self._all_branches, step, _scalar(value, ""))
        is_left_out = sent is not None and value is None and self.child(step).hides_null
        if allowed and not is_left_out:
            tags.add((step, allowed))
        if sent is not None:
            sent = sent.after(step, value)
        return self._state._replace(sent=sent, tags=frozenset(tags))

    def _step(self, step: str | int) -> SchemaCursor:
        # A key that comes again overrides itself, so its first value does not narrow its second.
        branches = self._allowed(self._tags_other_than(step))
        positions = positions_below(branches, step)
        lenient = self._lenient or any(step in branch.spare_keys for branch in branches)
        refusal = None if lenient else self._refusal_of(step, positions)
        nulls = frozenset(step in branch.stand_ins for branch in _having(branches, step))
        sent = self._state.sent.child(step) if self._state.sent else None
        return self._cursor(_CursorState(tuple(positions), sent, lenient, refusal, nulls))

    def _refusal_of(self, step: str | int, positions: list[Position]) -> str | None:
        if isinstance(step, int) and self._max_items is not None and step >= self._max_items:
            return f"is past the {_items(self._max_items)} allowed"
        return None if positions else NOT_ALLOWED

    def _tags_other_than(self, step: str | int) -> set[tuple[str | int, frozenset[Branch]]]:
        return {(tag, allowed) for tag, allowed in self._state.tags if tag != step}

    def _allowed(self, tags: Iterable[tuple[Any, frozenset[Branch]]]) -> Sequence[Branch]:
        branches = self._all_branches
        for _, allowed in tags:
            branches = [branch for branch in branches if branch in allowed]
        return branches or self._all_branches

    def _cursor(self, state: _CursorState) -> SchemaCursor:
        cursor = self._kept.get(state) or SchemaCursor(state, self._kept, self._nullable)
        if len(self._kept) < _MAX_KEPT:
            self._kept[state] = cursor
        return cursor

    # Items

    def validate(self, text: str) -> object:
        if self.hides_null and text == "null":
            return NoValue.PENDING if False in self._nulls else NoValue.OMITTED
        restored = self._restored(text)
        if restored is None:
            return NoValue.PENDING
        if not self._schemas:
            return refuse(NOT_IN_SCHEMA)
        outcomes = [outcome_of(each, restored, is_sure=self._is_sure) for each in self._schemas]
        return outcomes[0] if _all_agree(outcomes) else NoValue.PENDING

    def validate_within(self, text: str, paths: Sequence[Path]) -> list[object] | None:
        if len(self._schemas) != 1:
            return None
        restored = self._restored(text)
        if restored is None:
            return None
        whole = outcome_of(self._schemas[0], restored, is_sure=self._is_sure)
        if whole is NoValue.PENDING:
            return None
        settled = Settled(self._state.positions, load_exact(restored), whole, Matcher())
        return [functools.reduce(Settled.below, path, settled).item() for path in paths]

    def overridden(self, keys: Collection[str]) -> list[str]:
        if not all(branch.keys or branch.spare_keys for branch in self._objects):
            return []
        found = [_overridden(branch, keys) for branch in self._objects]
        return list(set.intersection(*found)) if found else []

    def _restored(self, text: str) -> str | None:
        """The text without its stand-in nulls, or `None` if open branches differ on them."""
        if not self._nullable or self._state.sent is None:
            return text
        texts = {drop_stand_ins([each], text) for each in self._state.sent._state.positions}
        if len(texts) > 1:
            return None
        return texts.pop() if texts else text

    # Misfits

    def start_misfit(self, kind: str) -> Misfit | None:
        if self._state.refusal:
            return (), self._state.refusal
        if self._lenient or kind in self._kinds:
            return None
        wanted = any_kind(branch.kind for branch in self._branches) or "no value"
        return (), f"expected {wanted}, got {any_kind([kind])}"

    def scalar_misfit(self, value: object, literal: str = "") -> Misfit | None:
        if (value is None and self.hides_null) or self._state.lenient:
            return None
        if self._state.refusal:
            return (), self._state.refusal
        if type(value) in self._unchecked:
            return None
        messages = []
        for position in self._state.positions:
            message = position.misfit(_scalar(value, literal))
            if message is None:
                return None
            messages.append(message)
        return (), "; or ".join(dict.fromkeys(messages))

    def end_misfit(self, keys: Collection[str] | int) -> Misfit | None:
        if self._lenient:
            return None
        if isinstance(keys, int):
            return self._too_few_items(keys)
        return self._missing_member(keys)

    def _too_few_items(self, count: int) -> Misfit | None:
        least = min((branch.min_items for branch in self._arrays), default=0)
        if count >= least:
            return None
        return (), f"must have at least {_items(least)}"

    def _missing_member(self, keys: Collection[str]) -> Misfit | None:
        """What the first open branch lacks, unless some branch lacks nothing."""
        misfit = None
        for branch in reversed(self._objects):
            missing = [key for key in branch.missing(keys) if not self._may_be_hidden(key)]
            if not missing:
                return None
            misfit = (missing[0],), MISSING
        return misfit

    def _may_be_hidden(self, key: str) -> bool:
        """A null that was hidden for one branch's sake, before the tag, may be another's member."""
        return any(key in branch.stand_ins for branch in self._sent_branches)

    # Views

    def paths_of(self, name: str) -> tuple[Path, ...]:
        paths = self._fields.get(name, ())
        # Tools probe objects for names such as `__array__` and `_repr_html_`.
        if not paths and self._is_opaque and not name.startswith("_"):
            return ((name,),)
        return paths

    def convert(self, value: object, literal: str = "") -> object:
        # An integer could also be a float, and any scalar could be of a type that converts.
        rivals = (None, float) if type(value) is int else (None,)
        if value is None or (type(value) in self._natives and self._natives.isdisjoint(rivals)):
            return value
        results = []
        for position in self._state.positions:
            if position is not IGNORED:
                with contextlib.suppress(SchemaValidationError):
                    results.append(position.convert(_scalar(value, literal)))
        return results[0] if results and _all_agree(results) else None

    def convert_key(self, key: str) -> object:
        return read_key(self._branches, key, validates=False)


def _steps_that_narrow(branches: Sequence[Branch]) -> set[str | int]:
    """The tags of the branches that have a rival of their own JSON type."""
    counts = collections.Counter(branch.kind for branch in branches)
    return {step for branch in branches if counts[branch.kind] > 1 for step in branch.tags}


def _most_items(arrays: list[Branch]) -> int | None:
    """The length that none of these arrays may pass, if each has a bound."""
    bounds = [branch.max_items for branch in arrays if branch.max_items is not None]
    return max(bounds, default=None) if len(bounds) == len(arrays) else None


def _paths_by_field(branches: Sequence[Branch]) -> dict[str, tuple[Path, ...]]:
    """For each field's name, every place where one of the branches looks for it."""
    merged: dict[str, tuple[Path, ...]] = {}
    for branch in branches:
        for name, paths in branch.fields.items():
            earlier = merged.get(name, ())
            merged[name] = tuple(dict.fromkeys(earlier + paths))
    return merged


def _having(branches: Sequence[Branch], step: str | int) -> list[Branch]:
    """The branches in which a value may stand at this key or index."""
    return [branch for branch in branches if positions_below([branch], step)]


def _admitting(branches: Sequence[Branch], step: str | int, scalar: object) -> frozenset[Branch]:
    return frozenset(branch for branch in _having(branches, step) if admits(branch, step, scalar))


def _scalar(value: object, literal: str) -> object:
    """A scalar from the parser, as `load_exact` would have given it."""
    is_number = type(value) is float or (literal and type(value) is not int)
    return Number(literal or repr(value)) if is_number else value


def _overridden(branch: Branch, keys: Collection[str]) -> set[str]:
    if branch.keys is None:
        return branch.overridden(set(keys))
    # In a `dict[int, ...]`, "1" and "01" name one slot, and the one that is read last fills it.
    order = keys if branch.keys.reads_repeats else dict.fromkeys(keys)
    last_by_slot = {read_key([branch], key, validates=True): key for key in order}
    return set(keys) - set(last_by_slot.values())


def _items(count: int) -> str:
    return "1 item" if count == 1 else f"{count} items"


def _all_agree(outcomes: list[Any]) -> bool:
    return len(outcomes) == 1 or all(_agree(outcomes[0], other) for other in outcomes[1:])


def _agree(one: object, other: object) -> bool:
    if isinstance(one, SchemaValidationError):
        return isinstance(other, SchemaValidationError)
    with contextlib.suppress(TypeError, ValueError, ArithmeticError):  # As numpy's `==` raises.
        # 1, 1.0, True and Decimal(1) are all equal, at any depth.
        return bool(one == other) and repr(one) == repr(other)
    return False
