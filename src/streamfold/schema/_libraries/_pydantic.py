"""pydantic models and the types that hold them, by pydantic's rules for JSON.

pydantic would read a `Decimal` from JSON through a float. So a number that a float would respell,
such as `1.10`, is handed over in a box: a string such as `"box-7f3a:1.10"`. A copy of the validator
opens a box wherever it arrives. A `Decimal` gets the digits, and all else gets the float, so it is
still pydantic that picks a union's branch.
"""

import functools
import re
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from decimal import Decimal
from typing import Any, Self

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
from .._types._inspect import name_of
from .._values import MAX_ISSUES, JSONSchema, dump_exact, load_exact, load_plain, too_deep
from ._pydantic_branches import BELOW, CLASSES, SCALARS, Core, CoreReader, for_scalars, rebuilt

_MAX_DEPTH = 200  # pydantic's JSON parser goes no deeper.
_MAX_ERRORS = 100 * MAX_ISSUES  # pydantic hands over all of its errors or none.

_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789E", b"000000000e")
_is_open = ContextVar("is_open", default=False)
_BOX = f"box-{id(_is_open):x}:"  # No model knows the address, so no string of its own is a box.
_DIGITS_IN = re.compile(rf"{_BOX}(-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?)").fullmatch
_INSIDE = {*BELOW, "definitions", "fields", "extras_schema"} - {"keys_schema"}
_SEE_INPUT = ("function-before", "function-wrap")


def root_of(hint: Any, context: Any) -> Position:
    """Raises `MisuseError` for a type that pydantic can't read from JSON."""
    try:
        adapter: pydantic.TypeAdapter[Any] = pydantic.TypeAdapter(hint)
        adapter.rebuild(raise_errors=True)
        described = adapter.json_schema(schema_generator=_Describer)
    except (pydantic.PydanticUserError, pydantic.PydanticUndefinedAnnotation) as error:
        raise MisuseError(f"pydantic cannot read {name_of(hint)} from JSON: {error}") from error
    root = CoreReader(adapter.core_schema, functools.partial(_Position, context)).root
    # What pydantic has already built for the whole type takes the place of the cached properties.
    vars(root).update(_validator=adapter.validator, _described=described)
    return root


class _Describer(GenerateJsonSchema):
    """The formats of times demand an offset, which a naive type refuses."""

    def datetime_schema(self, schema: Any) -> JSONSchema:
        return _without_offset(super().datetime_schema(schema), schema)

    def time_schema(self, schema: Any) -> JSONSchema:
        return _without_offset(super().time_schema(schema), schema)


def _without_offset(described: JSONSchema, schema: Core) -> JSONSchema:
    if schema.get("tz_constraint") == "naive" and "format" in described:
        described["pattern"] = LOCAL_PATTERNS[described.pop("format")]
    return described


@attrs.define(eq=False, slots=False)
class _Position(Position):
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
        given = _boxed(text) if self._has_decimal else text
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
        kinds: set[str] = set()
        rebuilt(self._alone, lambda each: kinds.add(each["type"]), _INSIDE)
        return "decimal" in kinds

    @functools.cached_property
    def _validator(self) -> SchemaValidator:
        return SchemaValidator(self._alone, self._config)  # type: ignore[arg-type]

    @functools.cached_property
    def _validate_boxed(self) -> Callable[..., Any]:
        """A `validate_json` that also takes boxes."""
        schema, config = self._alone, self._config

        class Whole(pydantic.BaseModel, defer_build=True):
            @classmethod
            def __get_pydantic_core_schema__(cls, *_: Any) -> Any:
                whole = _taking_boxes(_copied(schema), config)
                named = whole.get("definitions", [])
                inner = whole["schema"] if named else whole
                own = core_schema.model_schema(cls, inner, root_model=True, config=_copied(config))
                return core_schema.definitions_schema(own, named)

        # Only a forced rebuild reads nested models' schemas, and does not reuse their validators.
        Whole.model_rebuild(force=True)

        def validate(text: str, context: Any) -> Any:
            token = _is_open.set(False)  # A validator may be the caller.
            try:
                return vars(Whole.model_validate_json(text, context=context))["root"]
            finally:
                _is_open.reset(token)

        return validate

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
        return _Position(None, self._reader, schema, self._config, "")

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
    tags: dict[int, set[Any]] = {}  # By an object's `id`, its values that could be a union's tag.
    for each in details:
        path = _path(value, each["loc"], each["type"].startswith("missing"), tags)
        yield Issue(path, each["msg"])


def _path(value: Any, location: Path, missing: bool, tags: dict[int, set[Any]]) -> Path:
    """pydantic's locations also name the branches of unions. Keep the steps that the data has."""
    steps, last = (location[:-1], location[-1:]) if missing else (location, ())
    path: list[str | int] = []
    for index, step in enumerate(steps):
        if _has(value, step):
            # A union's tag can also be a key, as in {"type": "text", "text": ...}.
            if type(value) is dict and id(value) not in tags:
                tags[id(value)] = {each for each in value.values() if isinstance(each, str | int)}
            is_tag = step in tags.get(id(value), ())
            following = location[index + 1 : index + 2]
            if is_tag and following and (_has(value, following[0]) or following == last):
                continue
            path.append(step)
            value = value[step]
    return (*path, *last)


def _has(value: Any, step: str | int) -> bool:
    if type(value) is list:
        return isinstance(step, int) and step < len(value)
    return type(value) is dict and step in value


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


class _SpeltFloat(float):
    """A user's function may pass this on to a `Decimal`, which pydantic makes from its `str`."""

    __slots__ = ("literal",)
    literal: str

    def __new__(cls, literal: str) -> Self:
        number = super().__new__(cls, literal)
        number.literal = literal
        return number

    def __str__(self) -> str:
        return self.literal

    def __reduce__(self) -> tuple[Any, ...]:
        return float, (float(self),)


class _ReadDecimal(Decimal):
    """In a union, pydantic ranks a subclass as it does a JSON number: below a float only."""


def _boxed(text: str) -> str:
    """The text with its boxes, or the very same text if it needs none."""
    respelt: list[str] = []

    def box(literal: str) -> object:
        # pydantic writes 2.0 as 2, and 1e+16 in full.
        if repr(float(literal)) == literal and "e" not in literal and literal[-1] != "0":
            return float(literal)
        respelt.append(literal)
        return _BOX + literal

    value = load_exact(text, box)
    return dump_exact(value) if respelt else text


def _copied(part: Any) -> Any:
    """pydantic changes a schema in place, and this one belongs to the user's classes."""
    if type(part) is dict:
        return {key: _copied(each) for key, each in part.items()}
    return type(part)(map(_copied, part)) if type(part) in (list, tuple) else part


def _taking_boxes(whole: Any, config: Core) -> Any:
    def change(schema: Any) -> Any:
        kind, ref = schema["type"], schema.get("ref")
        bare = {key: value for key, value in schema.items() if key != "ref"}
        own = schema.get("config", config)
        takes_extras = (schema.get("extra_behavior") or own.get("extra_fields_behavior")) == "allow"
        if kind == "any":
            return core_schema.no_info_after_validator_function(_as_floats, bare, ref=ref)
        if kind in SCALARS:
            build = _as_decimal if kind == "decimal" else float
            lax = bare | {"strict": False} if kind == "enum" else bare  # Or it wants a member.
            opened = core_schema.no_info_before_validator_function(
                functools.partial(_unboxed, build=build), lax
            )
            choices = {"[box]": opened, "[other]": bare}
            return core_schema.tagged_union_schema(choices, _box_or_other, ref=ref)
        is_opaque = kind != "definition-ref" and _INSIDE.isdisjoint(schema)
        if kind in ("model-fields", "typed-dict") and takes_extras:
            bare.setdefault("extras_schema", core_schema.any_schema())
        if callable(choose := schema.get("discriminator")):
            bare["discriminator"] = lambda value: choose(_unboxed(value))
        bare |= {key: _taking_boxes(bare[key], own) for key in _INSIDE & bare.keys()}
        sees_input = kind in _SEE_INPUT or schema.get("custom_init")
        if is_opaque or sees_input or (kind == "dataclass" and takes_extras):
            return core_schema.no_info_wrap_validator_function(_opening, bare, ref=ref)
        return schema | bare

    return rebuilt(whole, change)


def _opening(value: Any, validate: Callable[[Any], Any]) -> Any:
    """Only the outermost function needs to open the boxes, and a model may hold itself."""
    given = value if _is_open.get() else _unboxed(value)
    token = _is_open.set(True)
    try:
        return validate(given)
    finally:
        _is_open.reset(token)


def _box_or_other(value: Any) -> str:
    is_box = type(value) is _SpeltFloat or (type(value) is str and _DIGITS_IN(value))
    return "[box]" if is_box else "[other]"


def _as_decimal(literal: str) -> Decimal:
    return _ReadDecimal(_values.to_decimal(literal))


def _as_floats(value: Any) -> Any:
    return value if _is_open.get() else _unboxed(value, float)


def _unboxed(value: Any, build: Callable[[str], Any] = _SpeltFloat) -> Any:
    """Changes the value in place. pydantic has just built it from the JSON."""
    if type(value) is str and (digits := _DIGITS_IN(value)):
        return build(digits[1])
    if type(value) is _SpeltFloat:
        return build(value.literal)
    if type(value) in _values.CONTAINERS:
        for step, member in _values.members_of(value):
            value[step] = _unboxed(member, build)
    return value
