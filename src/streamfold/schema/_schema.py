"""What streamfold asks of a schema, and the schemas that it brings."""

from __future__ import annotations

import functools
import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar, overload, runtime_checkable

import attrs

from .._base.json.cursor import Cursor
from .._base.json.paths import Pattern, format_path
from .._errors import Issue, MisuseError, SchemaValidationError
from ._json_schema._positions import SchemaPosition
from ._json_schema._subschemas import walk
from ._match import Matcher, Union
from ._positions import Branch, NeedsContextError, Position, branches_of, positions_below, reachable
from ._set_order import set_as_array
from ._tags import TagCheck
from ._unread import UnreadCheck
from ._values import CONTAINERS, MAX_ISSUES, JSONSchema, load_exact, refuse, too_deep

if TYPE_CHECKING:
    import cattrs

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

_MORE = Issue((), f"there are more issues than the {MAX_ISSUES} listed")


@runtime_checkable
class Schema(Protocol[T_co]):
    """Turns JSON text into a value, and says what JSON it expects.

    To let paths be watched, add `at(pattern) -> Schema`, which gives the schema of a part.
    """

    def validate(self, text: str) -> T_co:
        """Read strict JSON text. Raises `SchemaValidationError`, with its issues."""
        ...

    def json_schema(self) -> JSONSchema | None:
        """The JSON Schema to send to a model, or `None` if any JSON will do."""
        ...


class BuiltinSchema(Generic[T_co]):
    """A schema whose positions streamfold can see."""

    def __init__(self, root: Position) -> None:
        self.root = root
        self._cursors: dict[str | None, Cursor] = {}

    def validate(self, text: str) -> T_co:
        """Read strict JSON text. Raises `SchemaValidationError`, with the first 1,000 issues.

        A validator's exception that is no validation error, such as an `OSError`, passes through.
        """
        try:
            value: T_co = self._read(text)
        except NeedsContextError:
            raise refuse("cannot be validated apart from the object around it") from None
        return value

    def json_schema(self) -> JSONSchema | None:
        """The JSON Schema to send to a model, as a new dict."""
        schema: JSONSchema | None = json.loads(self._text)
        return schema

    def at(self, pattern: Pattern) -> Schema[Any]:
        """The schema of the values at `pattern`. Raises `MisuseError` if there are none."""
        found = [self.root]
        for step in pattern:
            below = (_expected_below(branch, step) for branch in branches_of(found))
            found = list({position: None for each in below for position in each})
        if not found:
            raise MisuseError(f"the schema has no path {format_path(pattern)}")
        return BuiltinSchema(found[0] if len(found) == 1 else Union(found))

    def _read(self, text: str) -> Any:
        try:
            value = self.root.validate(text)
            self._refuse_guesses(text, value)
        except SchemaValidationError as error:
            if len(error.issues) > MAX_ISSUES:
                raise SchemaValidationError((*error.issues[:MAX_ISSUES], _MORE)) from None
            raise
        except RecursionError:
            raise too_deep() from None
        return value

    def _refuse_guesses(self, text: str, value: Any) -> None:
        """Refuse what a library accepted only because defaults filled in for the answer."""
        tags, unread = self._checks
        may_be_unread = unread.is_needed(text)
        if not (may_be_unread or tags.is_needed):
            return
        data = load_exact(text)
        if type(data) not in CONTAINERS:
            return
        if may_be_unread:
            unread.check(data, value)
        if tags.is_needed:
            tags.check([self.root], data, (), Matcher())

    @functools.cached_property
    def _checks(self) -> tuple[TagCheck, UnreadCheck]:
        # A JSON Schema has no classes, and a large one is costly to read whole.
        parents = {} if isinstance(self.root, SchemaPosition) else reachable(self.root)
        return TagCheck(self.root, parents), UnreadCheck(self.root, parents)

    @functools.cached_property
    def _text(self) -> str:
        """The JSON Schema as JSON: a key for caches, and nothing that a caller can alter."""
        schema = self.root.json_schema()
        for subschema in walk(schema):
            for note in subschema.keys() & {"default", "examples"}:
                try:
                    json.dumps(subschema[note], allow_nan=False, default=set_as_array)
                except ValueError:
                    del subschema[note]  # It holds inf or nan.
        return json.dumps(schema, default=set_as_array)


def _expected_below(branch: Branch, step: Any) -> list[Position]:
    expected = branch if branch.expects_rest else attrs.evolve(branch, rest=None)
    return expected.all_below() if step is ... else positions_below([expected], step)


class CattrsSchema(BuiltinSchema[T]):
    """Reads a type strictly: it accepts what its JSON Schema accepts, and ignores unknown keys.

    A `converter` adds its own hooks, renamed fields and `forbid_extra_keys`, and is never changed.
    Raises `MisuseError` for a type that can't be read from JSON.
    """

    @overload
    def __init__(self, type: type[T], converter: cattrs.BaseConverter | None = None) -> None: ...
    @overload
    def __init__(
        self: CattrsSchema[Any], type: object, converter: cattrs.BaseConverter | None = None
    ) -> None: ...
    def __init__(self, type: Any, converter: cattrs.BaseConverter | None = None) -> None:
        from ._libraries._cattrs import CattrsReader

        self.type = type
        self.converter = converter
        super().__init__(CattrsReader(converter).root(type))

    def __reduce__(self) -> tuple[Any, ...]:
        return CattrsSchema, (self.type, self.converter)


class PydanticSchema(BuiltinSchema[T]):
    """Reads a type by pydantic's rules. Validators get `context` as `info.context`, in items too.

    Raises `MisuseError` for a type that pydantic can't read from JSON.
    """

    @overload
    def __init__(self, type: type[T], *, context: Any = None) -> None: ...
    @overload
    def __init__(self: PydanticSchema[Any], type: object, *, context: Any = None) -> None: ...
    def __init__(self, type: Any, *, context: Any = None) -> None:
        from ._libraries._pydantic import root_of

        self.type = type
        self.context = context
        super().__init__(root_of(type, context))

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(PydanticSchema, context=self.context), (self.type,)


_dump_strictly = json.JSONEncoder(allow_nan=False).encode


def given_text(schema: Mapping[str, Any]) -> str:
    """The text of a user's schema. Raises `MisuseError` if it is not JSON."""
    try:
        return _dump_strictly(dict(schema))
    except (TypeError, ValueError, RecursionError) as error:
        raise MisuseError(f"the JSON Schema is not JSON: {error}") from error
