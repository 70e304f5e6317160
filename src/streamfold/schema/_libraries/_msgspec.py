"""msgspec Structs and the types that hold them, by msgspec's rules."""

import datetime as dt
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from typing import Any, get_origin

import attrs
import msgspec

from ..._base.json.paths import Path
from ..._errors import Issue, MisuseError, SchemaValidationError
from .. import _values
from .._json_schema._positions import read_schema
from .._match import Matcher
from .._positions import IGNORED, Branch, Position
from .._schema import BuiltinSchema
from .._set_order import with_sets_ordered
from .._tags import telling_keys
from .._types._generics import name_of
from .._types._inspect import fields_of
from .._types._reader import TypePosition, TypeReader
from .._values import CONTAINERS, MAX_ISSUES, MISSING, REFUSALS, JSONSchema, dump_exact, load_exact


class MsgspecSchema(BuiltinSchema[Any]):
    def __init__(self, hint: Any) -> None:
        self._hint = hint
        try:
            msgspec.json.Decoder(hint)
            super().__init__(_Reader().root(hint))
            self.json_schema()
        except (TypeError, NameError) as error:
            raise MisuseError(f"msgspec cannot read {name_of(hint)} from JSON: {error}") from error

    def __reduce__(self) -> tuple[Any, ...]:
        return MsgspecSchema, (self._hint,)


@attrs.frozen(eq=False, kw_only=True, slots=False)
class _TimeBranch(Branch):
    keywords: JSONSchema


class _Reader(TypeReader):
    def new(self, hint: Any, *fields: Any, **more: Any) -> TypePosition:
        return _MsgspecPosition(self.definitions, hint, *fields, **more)

    def leaf(self, hint: Any, naive: bool) -> TypePosition:
        position = super().leaf(hint, naive)
        if hint in (dt.datetime, dt.time):
            branch = _TimeBranch("string", is_atomic=True, keywords=position.schema)
            position.own_branches = [branch]
        elif hint is Decimal:  # It can be a string.
            position.own_branches = [Branch("number", is_atomic=True, coerces=True)]
        return position

    def positional(self, hint: Any, hints: Sequence[Any], names: Sequence[str]) -> TypePosition:
        position = super().positional(hint, hints, names)
        config = getattr(get_origin(hint) or hint, "__struct_config__", None)
        changes: dict[str, Any] = {"min_items": 0} if names else {}  # Fields may have defaults.
        if config is not None and not config.forbid_unknown_fields:
            changes |= {"max_items": None, "rest": IGNORED, "expects_rest": False}
        position.own_branches = [attrs.evolve(each, **changes) for each in position.own_branches]
        return position

    def refined(self, hint: Any, metadata: Sequence[Any], naive: bool) -> TypePosition:
        # Unlike the rest of a Meta, its extra_json_schema is not checked.
        metas = (each for each in metadata if isinstance(each, msgspec.Meta))
        checked = [meta for meta in metas if not meta.extra_json_schema]
        position = super().refined(hint, checked, naive)
        if position.schema.keys() & {"uniqueItems", "$ref"}:
            # The bound of a set counts what is left once repeats are gone.
            position.own_branches = (
                attrs.evolve(branch, max_items=None) for branch in position.own_branches
            )
        return position


class _MsgspecPosition(TypePosition):
    reads_repeats = True

    def json_schema(self) -> JSONSchema:
        schema = msgspec.json.schema(self.hint)
        originals: dict[int, JSONSchema] = {}
        for branch, twin in _twins(self, read_schema(schema, originals)):
            if not getattr(twin, "parts", None):
                continue
            described = originals.get(id(twin.parts[-1]), {})
            # msgspec describes a datetime as any string, but a model needs the format to write one.
            if isinstance(branch, _TimeBranch):
                described.update(branch.keywords | described)
            elif branch.cls is not None:
                for part in twin.parts:
                    _order_defaults(originals.get(id(part), {}), branch.cls)
        return schema

    def check(self, scalar: Any, _: Any = None) -> None:
        self.decode(dump_exact(scalar))

    def convert(self, scalar: Any) -> Any:
        return self.converter(scalar) if self.converter else self.decode(dump_exact(scalar))

    def decode(self, text: str) -> Any:
        try:
            return self._decode(text)
        except REFUSALS as error:
            raise SchemaValidationError(self._issues(load_exact(text), (), Matcher())) from error

    @functools.cached_property
    def _decode(self) -> Callable[[str], Any]:
        return msgspec.json.Decoder(self.hint).decode

    def _issues(self, value: Any, path: Path, matcher: Matcher) -> list[Issue]:
        """msgspec stops at the first issue and hides dict keys, so ask it again about each part."""
        try:
            self._decode(dump_exact(value))
            return []
        except REFUSALS as error:
            whole = Issue(path, str(error).replace(" - at `", " at `", 1))
        issues: list[Issue] = []
        branches = matcher.fitting(self.branches, value) if type(value) in CONTAINERS else []
        if len(branches) == 1:
            for step, member in _values.members_of(value):
                below = branches[0].below(step)
                if isinstance(below, _MsgspecPosition):
                    issues += below._issues(member, (*path, step), matcher)
                if len(issues) > MAX_ISSUES:
                    return issues
            issues += (Issue((*path, key), MISSING) for key in branches[0].missing(value))
        return issues or [whole]


def _order_defaults(described: JSONSchema, cls: type) -> None:
    """Order the sets in the defaults that msgspec wrote for a class's fields."""
    if issubclass(cls, msgspec.Struct):
        defaults = {field.encode_name: field.default for field in msgspec.structs.fields(cls)}
    else:
        defaults = {field.key: field.default for field in fields_of(cls, cls)}
    for key, member in described.get("properties", {}).items():
        if "default" in member:
            member["default"] = with_sets_ordered(member["default"], defaults.get(key))


def _twins(typed: Position, described: Position) -> Iterator[tuple[Branch, Any]]:
    """Each branch of a type, with the branch of its JSON Schema that stands for it."""
    pending = [(typed, described)]
    seen = {*pending}
    for one, other in pending:
        for branch, twin in itertools.product(one.branches, other.branches):
            if branch.kind == twin.kind and not telling_keys(branch, twin):
                yield branch, twin
                fresh = [pair for pair in _pairs_below(branch, twin) if pair not in seen]
                seen.update(fresh)
                pending += fresh


def _pairs_below(branch: Branch, twin: Branch) -> list[tuple[Position, Position]]:
    members = [(member, twin.below(step)) for step, member in branch.members.items()]
    pairs = dict.fromkeys([*members, (branch.rest, twin.rest)])
    return [(typed, described) for typed, described in pairs if typed and described]
