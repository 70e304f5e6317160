"""msgspec Structs and the types that hold them, by msgspec's rules."""

import datetime as dt
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

import attrs
import msgspec

from ..._errors import Issue, MisuseError, SchemaValidationError
from ..._json.paths import Path
from .._json_schema._positions import read_schema
from .._match import Matcher
from .._positions import IGNORED, Branch, Position
from .._schema import BuiltinSchema
from .._tags import telling_keys
from .._types._inspect import name_of
from .._types._positions import Alias, Leaf, Options, Positional, Refined, TypePosition
from .._types._reader import TypeReader
from .._values import (
    CONTAINERS,
    MAX_ISSUES,
    MISSING,
    REFUSALS,
    JSONSchema,
    dump_exact,
    load_literal,
    members_of,
    refuse,
)

T = TypeVar("T")


class MsgspecSchema(BuiltinSchema[T]):
    def __init__(self, hint: Any) -> None:
        self._hint = hint
        try:
            msgspec.json.Decoder(hint)
            reader = _Reader()
            super().__init__(reader.validated(reader.position(hint)))
            self.json_schema()
        except (TypeError, NameError) as error:
            raise MisuseError(f"msgspec cannot read {name_of(hint)} from JSON: {error}") from error

    def __reduce__(self) -> tuple[Any, ...]:
        return MsgspecSchema, (self._hint,)


@attrs.frozen(eq=False, kw_only=True, slots=False)
class _TimeBranch(Branch):
    keywords: JSONSchema


class _Reader(TypeReader):
    def __init__(self) -> None:
        super().__init__()
        self.validated = functools.cache(_Decoded)  # type: ignore[method-assign]

    def read(self, hint: Any, naive: bool) -> TypePosition:
        if get_origin(hint) is Annotated:
            # Unlike the rest of a Meta, its extra_json_schema is not checked.
            inner, *metadata = get_args(hint)
            own = [m for m in metadata if isinstance(m, msgspec.Meta) and not m.extra_json_schema]
            return Refined(self, hint, inner, own, naive)
        return super().read(hint, naive)

    def adjusted(self, position: TypePosition, branch: Branch) -> Branch:
        if isinstance(position, Leaf):
            if position.scalar and position.hint in (dt.datetime, dt.time):
                return _TimeBranch("string", is_atomic=True, keywords=position.scalar.schema)
            # A Decimal can be a string.
            is_atomic = branch.is_atomic or position.hint is Decimal
            return attrs.evolve(branch, coerces=branch.native is None, is_atomic=is_atomic)
        if isinstance(position, Positional) and position.names:
            config = getattr(get_origin(position.hint) or position.hint, "__struct_config__", None)
            if config is not None and not config.forbid_unknown_fields:
                branch = attrs.evolve(branch, max_items=None, rest=IGNORED, expects_rest=False)
            return attrs.evolve(branch, min_items=0)  # The last fields may have defaults.
        if isinstance(position, Refined) and getattr(_bare(position), "is_set", False):
            return attrs.evolve(branch, max_items=None)  # It counts what is left without repeats.
        return branch


def _bare(position: TypePosition) -> TypePosition:
    return _bare(position.parts[0]) if isinstance(position, Refined | Alias) else position


class _Decoded(Position):
    def __init__(self, typed: TypePosition) -> None:
        self._typed = typed

    def read_branches(self) -> Iterable[Branch]:
        return self._typed.branches

    def json_schema(self) -> JSONSchema | None:
        schema = msgspec.json.schema(self._typed.hint)
        originals: dict[int, JSONSchema] = {}
        # msgspec describes a datetime as any string, but a model needs the format to write one.
        for branch, twin in _twins(self, read_schema(schema, originals)):
            if isinstance(branch, _TimeBranch) and getattr(twin, "parts", None):
                described = originals[id(twin.parts[-1])]
                described.update(branch.keywords | described)
        return schema

    def convert(self, scalar: Any) -> Any:
        try:
            return self._decode_unbounded(dump_exact(scalar))
        except REFUSALS as error:
            raise refuse(str(error)) from None

    def validate(self, text: str) -> Any:
        try:
            return self._decode(text)
        except REFUSALS as error:
            raise SchemaValidationError(self._issues(load_literal(text), (), Matcher())) from error

    @functools.cached_property
    def _decode(self) -> Callable[[str], Any]:
        return msgspec.json.Decoder(self._typed.hint).decode

    @functools.cached_property
    def _decode_unbounded(self) -> Callable[[str], Any]:
        return msgspec.json.Decoder(_unbounded(self._typed)).decode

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
            for step, member in members_of(value):
                below = branches[0].below(step)
                if isinstance(below := getattr(below, "inner", below), _Decoded):
                    issues += below._issues(member, (*path, step), matcher)
                if len(issues) > MAX_ISSUES:
                    return issues
            issues += (Issue((*path, key), MISSING) for key in branches[0].missing(value))
        return issues or [whole]


def _unbounded(position: TypePosition) -> Any:
    position = _bare(position)
    is_union = isinstance(position, Options)
    return Union[tuple(map(_unbounded, position.parts))] if is_union else position.hint  # noqa: UP007


def _twins(typed: Position, described: Position) -> Iterator[tuple[Branch, Any]]:
    """Each branch of a type, with the branch of its JSON Schema that stands for it."""
    pending = [(typed, described)]
    seen = {*pending}
    for one, other in pending:
        for branch, twin in itertools.product(one.branches, other.branches):
            if branch.kind == twin.kind and not telling_keys(branch, twin):
                yield branch, twin
                below = [(each, twin.below(step)) for step, each in branch.members.items()]
                fresh = {(a, b) for a, b in (*below, (branch.rest, twin.rest)) if a and b} - seen
                seen |= fresh
                pending += fresh
