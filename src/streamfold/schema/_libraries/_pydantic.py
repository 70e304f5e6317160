"""pydantic models and the types that hold them, by pydantic's rules for JSON."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import attrs
import pydantic
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import SchemaValidator, core_schema

from ..._base.json.cursor import NoValue
from ..._base.json.paths import Path
from ..._errors import Issue, MisuseError
from .. import _values
from .._keywords import LOCAL_PATTERNS
from .._positions import Branch, NeedsContextError, Position
from .._set_order import with_sets_ordered
from .._types._generics import name_of
from .._values import MAX_ISSUES, JSONSchema, dump_exact, has_step, load_exact, load_plain, too_deep
from ._pydantic_branches import BELOW, CLASSES, Core, CoreReader, for_scalars, rebuilt
from ._pydantic_decimals import boxed, has_decimal, validator_of_boxes

_MAX_DEPTH = 200  # pydantic's JSON parser goes no deeper.
_MAX_ERRORS = 100 * MAX_ISSUES  # pydantic hands over all of its errors or none.

_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789E", b"000000000e")


def root_of(hint: Any, context: Any) -> Position:
    """Raises `MisuseError` for a type that pydantic can't read from JSON."""
    try:
        adapter: pydantic.TypeAdapter[Any] = pydantic.TypeAdapter(hint)
        adapter.rebuild(raise_errors=True)
        described = adapter.json_schema(schema_generator=_Describer)
    except (pydantic.PydanticUserError, pydantic.PydanticUndefinedAnnotation) as error:
        raise MisuseError(f"pydantic cannot read {name_of(hint)} from JSON: {error}") from error
    root = CoreReader(adapter.core_schema, functools.partial(_PydanticPosition, context)).root
    # What pydantic has already built for the whole type takes the place of the cached properties.
    vars(root).update(_validator=adapter.validator, _described=described)
    return root


class _Describer(GenerateJsonSchema):
    """Describes naive times truthfully, and writes sets in the same order in every process."""

    def encode_default(self, dft: Any) -> Any:
        return with_sets_ordered(super().encode_default(dft), dft)

    def model_schema(self, schema: Any) -> JSONSchema:
        return _with_notes_ordered(super().model_schema(schema), schema["cls"])

    def dataclass_schema(self, schema: Any) -> JSONSchema:
        return _with_notes_ordered(super().dataclass_schema(schema), schema["cls"])

    def datetime_schema(self, schema: Any) -> JSONSchema:
        return _without_offset(super().datetime_schema(schema), schema)

    def time_schema(self, schema: Any) -> JSONSchema:
        return _without_offset(super().time_schema(schema), schema)


def _with_notes_ordered(described: JSONSchema, cls: type) -> JSONSchema:
    """Order the sets in each field's `examples` and `json_schema_extra`, which are lists by now."""
    properties = described.get("properties", {})
    for name, field in getattr(cls, "__pydantic_fields__", {}).items():
        key = field.validation_alias if isinstance(field.validation_alias, str) else name
        written = properties.get(key, {})
        notes = {"examples": field.examples}
        if isinstance(field.json_schema_extra, dict):
            notes |= field.json_schema_extra
        for keyword in notes.keys() & written.keys():
            written[keyword] = with_sets_ordered(written[keyword], notes[keyword])
    return described


def _without_offset(described: JSONSchema, schema: Core) -> JSONSchema:
    """The formats of times demand an offset, which a naive type refuses."""
    if schema.get("tz_constraint") == "naive" and "format" in described:
        described["pattern"] = LOCAL_PATTERNS[described.pop("format")]
    return described


@attrs.define(eq=False, slots=False)
class _PydanticPosition(Position):
    _context: Any
    _reader: CoreReader
    _schema: Core
    _config: Core
    _name: str

    def read_branches(self) -> Iterator[Branch]:
        return self._reader.branches(self._schema, self._config, self._name)

    def json_schema(self) -> JSONSchema | None:
        return self._described

    def convert(self, scalar: Any) -> Any:
        return self._converter.validate(dump_exact(scalar))

    def check(self, scalar: Any) -> None:
        self._checker.validate(dump_exact(scalar))

    def validate(self, text: str) -> Any:
        # Finds every number that could overflow a float, and little else, faster than a regex.
        digits = text.encode(errors="surrogatepass").translate(_DIGITS_AS_ZEROS, b"+")
        if b"0e000" in digits or b"0" * 200 in digits:
            load_plain(text)  # This refuses what pydantic would turn into infinity.
        given = boxed(text) if self._has_decimal else text
        validate = self._validator.validate_json if given is text else self._validate_boxed
        try:
            return validate(given, context=self._context)
        except pydantic.ValidationError as error:
            raise _values.distinct_issues(_issues(error, text)) from error

    @functools.cached_property
    def _described(self) -> JSONSchema:
        return _Describer().generate(self._with_definitions(self._schema))

    @functools.cached_property
    def _has_decimal(self) -> bool:
        return has_decimal(self._alone)

    @functools.cached_property
    def _validator(self) -> SchemaValidator:
        return SchemaValidator(self._alone, self._config)  # type: ignore[arg-type]

    @functools.cached_property
    def _validate_boxed(self) -> Callable[..., Any]:
        return validator_of_boxes(self._alone, self._config)

    @functools.cached_property
    def _alone(self) -> Any:
        schema = self._schema
        if schema.get("on_error") == "omit":
            schema = {**schema, "on_error": "default", "default": NoValue.OMITTED}
        schema = self._with_definitions(schema)
        return _on_its_own(schema, self._name) if self._name else schema

    @functools.cached_property
    def _checker(self) -> Position:
        return self._for_scalars(keeps_bounds=True)

    @functools.cached_property
    def _converter(self) -> Position:
        return self._for_scalars(keeps_bounds=False)

    def _for_scalars(self, *, keeps_bounds: bool) -> Position:
        schema = for_scalars(self._schema, self._reader.definitions, keeps_bounds=keeps_bounds)
        return _PydanticPosition(None, self._reader, schema, self._config, "")

    def _with_definitions(self, schema: Any) -> Any:
        definitions: list[Any] = list(self._reader.definitions.values())
        if schema.get("ref") in self._reader.definitions:
            schema = core_schema.definition_reference_schema(schema["ref"])
        return core_schema.definitions_schema(schema, definitions) if definitions else schema


def _issues(error: pydantic.ValidationError, text: str) -> Iterator[Issue]:
    if (count := error.error_count()) > _MAX_ERRORS:
        yield Issue((), f"there are {count} issues, which is too many to list")
        return
    details = error.errors(include_url=False, include_context=False, include_input=False)
    if details[0]["type"] == "json_invalid" and "recursion limit" in details[0]["msg"]:
        raise too_deep(_MAX_DEPTH) from None
    value = load_exact(text)
    tags: dict[int, set[Any]] = {}
    for each in details:
        path = _path(value, each["loc"], each["type"].startswith("missing"), tags)
        yield Issue(path, each["msg"])


def _path(value: Any, location: Path, missing: bool, tags: dict[int, set[Any]]) -> Path:
    """pydantic's locations also name the branches of unions. Keep the steps that the data has."""
    absent = location[-1:] if missing else ()
    path: list[str | int] = []
    for index, step in enumerate(location[: len(location) - len(absent)]):
        if not has_step(value, step):
            continue
        # A union's tag can also be a key, as in {"type": "text", "text": ...}.
        following = location[index + 1 : index + 2]
        stays_here = bool(following) and (has_step(value, following[0]) or following == absent)
        if stays_here and step in _possible_tags(value, tags):
            continue
        path.append(step)
        value = value[step]
    return (*path, *absent)


def _possible_tags(container: Any, known: dict[int, set[Any]]) -> set[Any]:
    """The values of an object that could be a union's tag. `known` keeps them by its `id`."""
    if type(container) is not dict:
        return set()
    if id(container) not in known:
        known[id(container)] = {each for each in container.values() if isinstance(each, str | int)}
    return known[id(container)]


def _on_its_own(schema: Core, field_name: str) -> Any:
    """A field's schema, whose validators are told its name, and stop if they ask for the rest."""

    def call(function: Callable[..., Any], *arguments: Any) -> Any:
        return function(*arguments[:-1], _LoneInfo(arguments[-1], field_name))

    def change(each: Core) -> Core | None:
        if each["type"] in CLASSES:
            return each
        if each["type"].startswith("function-") and each["function"]["type"] == "with-info":
            function = functools.partial(call, each["function"]["function"])
            inner = {"schema": rebuilt(each["schema"], change)} if "schema" in each else {}
            return {**each, **inner, "function": each["function"] | {"function": function}}
        return None

    return rebuilt(schema, change, (*BELOW, "definitions"))


@attrs.frozen
class _LoneInfo:
    """A `ValidationInfo` for a field that is validated without the fields before it."""

    _info: Any
    field_name: str

    def __getattr__(self, name: str) -> Any:
        if name == "data":
            raise NeedsContextError
        return getattr(self._info, name)
