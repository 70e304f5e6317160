"""Validation and JSON Schema. This package knows no bytes, provider or IO.

A program that uses no schema never imports it, and each library loads with its first type.
"""

import functools
import importlib.util
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar, get_origin, overload

from .._base.json.cursor import Cursor
from .._base.json.paths import Pattern, format_path
from .._base.subset import Subset
from .._errors import MisuseError, SchemaValidationError
from ._cursor import root_cursor
from ._json_schema._cache import SizedCache
from ._json_schema._positions import bytes_held, root_of
from ._json_schema._required_tags import with_tags_required
from ._json_schema._rewrite import Rewrite, rewrite_schema
from ._json_schema._stand_ins import drop_stand_ins
from ._json_schema._tools import tool_schema
from ._positions import ANY, SCALAR_BRANCHES, Branch, NeedsContextError, Position
from ._schema import BuiltinSchema, CattrsSchema, PydanticSchema, Schema, given_text

__all__ = [
    "CattrsSchema",
    "PydanticSchema",
    "Rewrite",
    "Schema",
    "Subset",
    "as_schema",
    "rewrite_schema",
    "schema_at",
    "tool_schema",
    "validate_arguments",
]


T = TypeVar("T")

_ANY = BuiltinSchema[Any](ANY)

_dict_schemas: SizedCache[BuiltinSchema[Any]] = SizedCache(
    lambda schema: bytes_held(schema._text, schema.root)
)


@overload
def as_schema(spec: type[T]) -> Schema[T]: ...
@overload
def as_schema(spec: Schema[T]) -> Schema[T]: ...
@overload
def as_schema(spec: object, *, parse_float: Callable[[str], Any] = float) -> Schema[Any]: ...
def as_schema(spec: Any, *, parse_float: Callable[[str], Any] = float) -> Schema[Any]:
    """The schema for a type or a JSON Schema dict. A `Schema` is returned as it is.

    For a dict, `parse_float` builds the numbers that have a fraction, as in `json.loads`. Raises
    `MisuseError` for a type that can't be read from JSON, or a bad JSON Schema.
    """
    if parse_float is not float and not isinstance(spec, Mapping):
        raise MisuseError("parse_float is for a JSON Schema dict; a type can say Decimal itself")
    if spec is Any:
        return _ANY
    if isinstance(spec, type):
        return _type_schema(spec, "")
    if hasattr(spec, "validate") and hasattr(spec, "json_schema") and get_origin(spec) is None:
        schema: Schema[Any] = spec
        return schema
    if isinstance(spec, Mapping):
        text = given_text(spec)
        return _dict_schemas.get((text, parse_float), lambda: _dict_schema(text, parse_float))
    try:
        hash(spec)
    except TypeError:
        return _type_schema.__wrapped__(spec, "")
    # Unions are equal in any order, but their order decides which branch wins.
    return _type_schema(spec, repr(spec))


@functools.lru_cache(maxsize=512)
def _type_schema(hint: Any, spelling: str) -> Schema[Any]:
    from ._types._survey import library_for

    library = library_for(hint)
    if library == "msgspec":
        from ._libraries._msgspec import MsgspecSchema

        return MsgspecSchema(hint)
    return PydanticSchema(hint) if library == "pydantic" else CattrsSchema(hint)


def _dict_schema(text: str, parse_float: Callable[[str], Any]) -> BuiltinSchema[Any]:
    if importlib.util.find_spec("jsonschema_rs") is None:
        raise MisuseError("a JSON Schema dict needs an extra: pip install 'streamfold[jsonschema]'")
    from ._libraries._jsonschema import DictSchema

    return DictSchema(json.loads(text), parse_float)


def schema_at(schema: Schema[Any], pattern: Pattern) -> Schema[Any]:
    """The schema of the values at a path, in which `...` is every element or member.

    Raises `MisuseError` if the schema has no such path.
    """
    if not pattern:
        return schema
    if not hasattr(schema, "at"):
        name = type(schema).__name__
        raise MisuseError(f"cannot watch {format_path(pattern)}: {name} has no at() method")
    return as_schema(schema.at(pattern))


@overload
def validate_arguments(schema: type[T] | Schema[T], text: str) -> T: ...
@overload
def validate_arguments(schema: object, text: str) -> Any: ...
def validate_arguments(schema: Any, text: str) -> Any:
    """Validate a tool call's arguments, which must be strict JSON. Raises `SchemaValidationError`.

    A strict tool writes null for an optional member that it leaves out. If the arguments are not
    valid as they are, such nulls are dropped wherever the schema does not allow a null.
    """
    schema = as_schema(schema)
    try:
        return schema.validate(text)
    except SchemaValidationError:
        restored = _without_stand_ins(schema, text)
        if restored is text:
            raise
    return schema.validate(restored)


def _without_stand_ins(schema: Schema[Any], text: str) -> str:
    """The text without the nulls that mean "left out", or the very same text if it has none."""
    if "null" not in text:
        return text
    described = _text_of(schema)
    if described == "null":
        return text
    return drop_stand_ins([root_of(with_tags_required(described), as_sent=True)], text)


def _text_of(schema: Schema[Any]) -> str:
    return schema._text if isinstance(schema, BuiltinSchema) else json.dumps(schema.json_schema())


def cursor_of(
    schema: Schema[Any], rewrite: Rewrite | None = None, watch: Sequence[Pattern] = ()
) -> Cursor:
    """The cursor at a schema's root, inside any wrapper.

    Raises `MisuseError` for a watched path that the schema does not have.
    """
    source = None if rewrite is None else rewrite.nullable_source
    watched = [(pattern, schema_at(schema, pattern)) for pattern in ((), *watch)]
    if not isinstance(schema, BuiltinSchema):
        # Where several patterns match one value, the most exact decides.
        root = _Watched(sorted(watched, key=lambda each: each[0].count(...)))
        return root_cursor(root, _text_of(schema), source)
    if source not in schema._cursors:
        schema._cursors[source] = root_cursor(schema.root, schema._text, source)
    return schema._cursors[source]


class _Watched(Position):
    """A position in a user's own schema, which answers only for the watched patterns."""

    def __init__(self, watched: list[tuple[Pattern, Schema[Any]]]) -> None:
        self._watched = watched
        """What remains of each pattern that leads here, with its schema."""

    def validate(self, text: str) -> Any:
        for rest, schema in self._watched:
            if not rest:
                return schema.validate(text)
        raise NeedsContextError

    def convert(self, scalar: Any) -> Any:
        return ANY.convert(scalar)

    def read_branches(self) -> Iterator[Branch]:
        steps = {rest[0] for rest, _ in self._watched if rest and rest[0] is not ...}
        members = {step: self._below(step) for step in steps}
        for kind in ("object", "array"):
            yield Branch(kind, members=members, rest=self._below(...))
        yield from SCALAR_BRANCHES

    def _below(self, step: object) -> Position:
        watched = []
        for rest, schema in self._watched:
            if rest and rest[0] in (step, ...):
                watched.append((rest[1:], schema))
        return _Watched(watched) if watched else ANY
