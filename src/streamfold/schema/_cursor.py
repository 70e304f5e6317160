"""The one cursor into a schema. `_json.cursor` says what each of its methods promises.

A cursor holds the positions that may apply at a place: one for each branch that is open above it.
Beside it moves a second cursor, over the JSON Schema that the model was sent, which knows the
stand-in nulls. Cursors are made as documents reach them and then kept, so a step is a look-up.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import re
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from .._base.json.cursor import Misfit, NoValue
from .._base.json.paths import Path
from .._errors import Issue, SchemaValidationError
from . import _positions
from ._json_schema._positions import root_of
from ._json_schema._stand_ins import drop_stand_ins
from ._match import Matcher, Union, admits, by_tags
from ._positions import IGNORED, Branch, NeedsContextError, Position, branches_of, positions_below
from ._schema import BuiltinSchema
from ._values import MISSING, NOT_ALLOWED, Number, any_kind, dump_exact, load_exact, refuse

_MAX_KEPT = 4096  # Tags, and the patterns of patternProperties, can combine in very many ways.
_NO_SCALARS = ("object", "array", "null")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,99})(\.[0-9]{1,100})?([eE][-+]?[0-9]{1,2})?").fullmatch
_UNKNOWN = object()


class _State(NamedTuple):
    """All that tells one cursor from another."""

    positions: tuple[Position, ...]
    sent: SchemaCursor | None = None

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
    nullable, text = nullable_source is not None, nullable_source or described
    sent = None if text == "null" else root_of(text, as_sent=nullable)
    beside = None if sent is None else SchemaCursor(_State((sent,)), {}, nullable)
    return SchemaCursor(_State((root,), beside), {}, nullable)


class SchemaCursor:
    def __init__(self, state: _State, kept: dict[_State, SchemaCursor], nullable: bool) -> None:
        self._state = state
        self._kept = kept
        self._nullable = nullable
        self._all_branches = branches_of(state.positions)
        self._branches = branches = self._allowed(state.tags)
        self._lenient = state.lenient or any(position.lenient for position in state.positions)
        self._nulls: frozenset[bool] = state.sent._nulls if state.sent else state.nulls
        self._schemas = [BuiltinSchema[Any](position) for position in state.positions]
        self._is_sure = len(state.positions) == 1 and not state.lenient
        """The final validation will give this very value to this one position."""
        self._children: dict[Hashable, SchemaCursor] = {}
        self._narrowed: dict[Hashable, SchemaCursor] = {}

        self._arrays = [branch for branch in branches if branch.kind == "array"]
        self._objects = [branch for branch in branches if branch.kind == "object"]
        bounds = [branch.max_items for branch in self._arrays if branch.max_items is not None]
        self._max_items = max(bounds) if bounds and len(bounds) == len(self._arrays) else None
        self._kinds = {branch.kind for branch in branches}
        self._kinds |= {"string" for branch in branches if branch.coerces}
        self._unchecked = {each for position in state.positions for each in position.unchecked}
        self._natives = {branch.native for branch in branches if branch.kind not in _NO_SCALARS}
        both = [*self._all_branches, *(state.sent._all_branches if state.sent else ())]
        self._listed = {step for branch in both for step in branch.members}
        self._patterned = any(branch.patterns for branch in both)
        counts = collections.Counter(branch.kind for branch in self._all_branches)
        self._tag_steps: set[str | int] = {
            step for b in self._all_branches if counts[b.kind] > 1 for step in b.tags
        }
        self._fields: dict[str, tuple[Path, ...]] = {}
        for name, paths in (field for branch in branches for field in branch.fields.items()):
            self._fields[name] = tuple(dict.fromkeys((*self._fields.get(name, ()), *paths)))
        self.is_atomic: bool = any(branch.is_atomic for branch in branches)
        if state.sent is not None:
            self.is_atomic |= state.sent.is_atomic
            self._tag_steps |= state.sent._tag_steps
        self.hides_null = True in self._nulls
        self.is_text = str in self._natives
        self.is_instance = any(branch.cls for branch in self._objects)
        self.is_mapping = any(branch.cls is None for branch in self._objects)
        self.is_array = bool(self._arrays)

    @functools.cached_property
    def is_plain(self) -> bool:
        below = branches_of(_positions.reachable(*self._state.positions))
        return not (
            self.hides_null
            or any(branch.is_atomic or branch.constants or branch.stand_ins for branch in below)
            or (self._state.sent is not None and not self._state.sent.is_plain)
        )

    @functools.cached_property
    def named_keys(self) -> frozenset[str]:
        below = branches_of(_positions.reachable(*self._state.positions))
        steps = [step for branch in below for step in branch.members]
        keys = frozenset(step for step in steps if isinstance(step, str))
        sent = self._state.sent
        return keys if sent is None else keys | sent.named_keys

    # Steps

    def child(self, step: str | int) -> SchemaCursor:
        group: Hashable = step
        if step not in self._listed:
            if isinstance(step, int):
                group = None, self._max_items is not None and step >= self._max_items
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
        if (known := self._narrowed.get(key)) is not None:
            return known
        state = self._state
        tags = {tag for tag in state.tags if tag[0] != step}
        alike = (branch for branch in self._all_branches if positions_below([branch], step))
        allowed = frozenset(branch for branch in alike if admits(branch, step, _scalar(value, "")))
        if allowed and not (state.sent and value is None and self.child(step).hides_null):
            tags.add((step, allowed))
        sent = state.sent and state.sent.after(step, value)
        changed = state._replace(sent=sent, tags=frozenset(tags))
        narrowed = self if changed == state else self._cursor(changed)
        # The keys of this cache come from the answer, so only its own size bounds it.
        if len(self._narrowed) < _MAX_KEPT and len(str(value)) <= 256:
            self._narrowed[key] = narrowed
        return narrowed

    def _step(self, step: str | int) -> SchemaCursor:
        # A key that comes again overrides itself, so its first value does not narrow its second.
        branches = self._allowed(tag for tag in self._state.tags if tag[0] != step)
        positions = positions_below(branches, step)
        refusal = None if positions else NOT_ALLOWED
        if isinstance(step, int) and self._max_items is not None and step >= self._max_items:
            refusal = f"is past the {_items(self._max_items)} allowed"
        lenient = self._lenient or any(step in branch.spare_keys for branch in branches)
        refusal = None if lenient else refusal
        nulls = frozenset(step in b.stand_ins for b in branches if positions_below([b], step))
        sent = self._state.sent and self._state.sent.child(step)
        return self._cursor(_State(tuple(positions), sent, lenient, refusal, nulls))

    def _allowed(self, tags: Iterable[tuple[Any, frozenset[Branch]]]) -> Sequence[Branch]:
        branches = self._all_branches
        for _, allowed in tags:
            branches = [branch for branch in branches if branch in allowed]
        return branches or self._all_branches

    def _cursor(self, state: _State) -> SchemaCursor:
        cursor = self._kept.get(state) or SchemaCursor(state, self._kept, self._nullable)
        if len(self._kept) < _MAX_KEPT:
            self._kept[state] = cursor
        return cursor

    # Items

    def validate(self, text: str) -> object:
        if self.hides_null and text == "null":
            return NoValue.PENDING if False in self._nulls else NoValue.OMITTED
        if (restored := self._restored(text)) is None:
            return NoValue.PENDING
        if not self._schemas:
            return refuse("is not in the schema")
        first, *others = [_outcome_of(each, restored, self._is_sure) for each in self._schemas]
        return first if not others or all(_agree(first, o) for o in others) else NoValue.PENDING

    def validate_within(self, text: str, paths: Sequence[Path]) -> list[object] | None:
        if len(self._schemas) != 1 or (restored := self._restored(text)) is None:
            return None
        if (whole := _outcome_of(self._schemas[0], restored, self._is_sure)) is NoValue.PENDING:
            return None
        settled = _Settled(self._state.positions, load_exact(restored), whole)
        return [functools.reduce(_Settled.below, path, settled).item() for path in paths]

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
        return None if len(texts) > 1 else next(iter(texts), text)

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
            if (message := position.misfit(_scalar(value, literal))) is None:
                return None
            messages.append(message)
        return (), "; or ".join(dict.fromkeys(messages))

    def end_misfit(self, keys: Collection[str] | int) -> Misfit | None:
        if self._lenient:
            return None
        if isinstance(keys, int):
            least = min((branch.min_items for branch in self._arrays), default=0)
            return ((), f"must have at least {_items(least)}") if keys < least else None
        # A null that was hidden for one branch's sake, before the tag, may be another's member.
        sent = self._state.sent._all_branches if self._state.sent else ()
        misfit = None
        for branch in reversed(self._objects):
            missing = [k for k in branch.missing(keys) if not any(k in b.stand_ins for b in sent)]
            if not missing:
                return None
            misfit = (missing[0],), MISSING
        return misfit

    # Views

    def paths_of(self, name: str) -> tuple[Path, ...]:
        return self._fields.get(name, ())

    def convert(self, value: object, literal: str = "") -> object:
        # An integer could also be a float, and any scalar could be of a type that converts.
        rivals = (None, float) if type(value) is int else (None,)
        if value is None or (type(value) in self._natives and self._natives.isdisjoint(rivals)):
            return value
        results = []
        for position in (each for each in self._state.positions if each is not IGNORED):
            with contextlib.suppress(SchemaValidationError):
                results.append(position.convert(_scalar(value, literal)))
        return results[0] if results and all(_agree(results[0], o) for o in results[1:]) else None

    def convert_key(self, key: str) -> object:
        return _read_key(self._branches, key, validates=False)


def _scalar(value: object, literal: str) -> object:
    """A scalar from the parser, as `load_exact` would have given it."""
    is_number = type(value) is float or (literal and type(value) is not int)
    return Number(literal or repr(value)) if is_number else value


def _overridden(branch: Branch, keys: Collection[str]) -> set[str]:
    if branch.keys is not None:
        order = keys if branch.keys.reads_repeats else dict.fromkeys(keys)
        last = {_read_key([branch], key, validates=True): key for key in order}
        return {*keys} - {*last.values()}
    keys = set(keys)
    read: set[str] = set()
    unread: set[str] = set()
    for paths in branch.fields.values():
        given = [path for path in paths if path and path[0] in keys]
        # A longer path may lead nowhere, and pydantic then tries the next.
        count = 1 if all(len(path) == 1 for path in given[:1]) else len(given)
        read |= {str(path[0]) for path in given[:count]}
        unread |= {str(path[0]) for path in given[count:]}
    return unread - read


def _items(count: int) -> str:
    return f"{count} item{'' if count == 1 else 's'}"


def _outcome_of(schema: BuiltinSchema[Any], text: str, is_sure: bool = True) -> object:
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


def _agree(one: object, other: object) -> bool:
    if isinstance(one, SchemaValidationError):
        return isinstance(other, SchemaValidationError)
    with contextlib.suppress(TypeError, ValueError, ArithmeticError):  # As numpy's `==` raises.
        # 1, 1.0, True and Decimal(1) are all equal, at any depth.
        return bool(one == other) and repr(one) == repr(other)
    return False


def _read_key(branches: Iterable[Branch], key: str, *, validates: bool) -> object:
    """A mapping's key as its declared type, or as it is if it is not of that type."""
    for position in filter(None, (branch.keys for branch in branches)):
        for scalar in (key, *([load_exact(key)] if _NUMBER(key) else [])):
            with contextlib.suppress(SchemaValidationError, NeedsContextError):
                if validates:
                    return position.validate(dump_exact(scalar))
                return position.convert(scalar)
    return key


class _Settled:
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
        self._children: dict[str | int, _Settled] = {}
        self._matcher = Matcher()

    def item(self) -> object:
        if self._outcome is not _UNKNOWN and not isinstance(self._outcome, SchemaValidationError):
            return self._outcome
        positions = [position for position in self._positions if position is not IGNORED]
        if not positions:
            return NoValue.OMITTED if self._positions else refuse("is not in the schema")
        alone = _outcome_of(BuiltinSchema(Union(positions)), dump_exact(self._data), is_sure=False)
        if alone is not NoValue.PENDING:
            return alone
        if self._outcome is _UNKNOWN:
            return refuse("cannot be validated, since the object around it is invalid")
        return self._outcome

    def below(self, step: str | int) -> _Settled:
        if step not in self._children:
            self._children[step] = self._find(step)
            self._children[step]._matcher = self._matcher
        return self._children[step]

    def _find(self, step: str | int) -> _Settled:
        data = self._data
        # A stand-in null has been dropped, and a repeated key may have replaced a container.
        is_there = type(data) is (dict if isinstance(step, str) else list)
        is_there = is_there and step in (data if type(data) is dict else range(len(data)))
        if not is_there or self._outcome is NoValue.OMITTED:
            return _Settled((), None, NoValue.OMITTED)
        if isinstance(self._outcome, SchemaValidationError):
            issues = self._issues.get(step)
            outcome = SchemaValidationError(issues) if issues else _UNKNOWN
        else:
            outcome = self._part(step)
        return _Settled(positions_below(self._branches, step), data[step], outcome)

    def _part(self, step: str | int) -> Any:
        value = self._value
        names = [name for b in self._branches for name, at in b.fields.items() if (step,) in at]
        with contextlib.suppress(LookupError, AttributeError):
            if isinstance(value, Mapping):
                key = _read_key(self._branches, str(step), validates=True)
                return value.get(names[0] if names else key, NoValue.OMITTED)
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
