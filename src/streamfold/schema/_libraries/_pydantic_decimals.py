"""Keeps every digit of a `Decimal` that pydantic reads from JSON.

pydantic would read a `Decimal` from JSON through a float. So a number that a float would respell,
such as `1.10`, is handed over in a box: a string such as `"box-7f3a:1.10"`. A copy of the validator
opens a box wherever it arrives. A `Decimal` gets the digits, and all else gets the float, so it is
still pydantic that picks a union's branch.
"""

import functools
import re
from collections.abc import Callable
from contextvars import ContextVar
from decimal import Decimal
from typing import Any, Self

import pydantic
from pydantic_core import core_schema

from .. import _values
from .._values import dump_exact, load_exact
from ._pydantic_branches import BELOW, SCALARS, Core, rebuilt

_is_open = ContextVar("is_open", default=False)
_BOX = f"box-{id(_is_open):x}:"  # No model knows the address, so no string of its own is a box.
_DIGITS_IN = re.compile(rf"{_BOX}(-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?)").fullmatch
_INSIDE = {*BELOW, "definitions", "fields", "extras_schema"} - {"keys_schema"}
_SEE_INPUT = ("function-before", "function-wrap")


def has_decimal(schema: Core) -> bool:
    kinds: set[str] = set()
    rebuilt(schema, lambda each: kinds.add(each["type"]), _INSIDE)
    return "decimal" in kinds


def validator_of_boxes(schema: Core, config: Core) -> Callable[..., Any]:
    """A `validate_json` that also takes boxes."""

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


def boxed(text: str) -> str:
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
    """A copy of a core schema in which each part opens the boxes that reach it."""

    def change(schema: Any) -> Any:
        if schema["type"] == "any":
            bare = _without_ref(schema)
            return core_schema.no_info_after_validator_function(
                _as_floats, bare, ref=schema.get("ref")
            )
        if schema["type"] in SCALARS:
            return _scalar_taking_boxes(schema)
        return _compound_taking_boxes(schema, schema.get("config", config))

    return rebuilt(whole, change)


def _without_ref(schema: Core) -> Any:
    """The name of a definition moves to the schema that is put around it."""
    return {key: value for key, value in schema.items() if key != "ref"}


def _scalar_taking_boxes(schema: Core) -> Any:
    bare = _without_ref(schema)
    build = _as_decimal if schema["type"] == "decimal" else float
    # After a function, a strict enum would want a member and not its value.
    lax = bare | {"strict": False} if schema["type"] == "enum" else bare
    opened = core_schema.no_info_before_validator_function(
        functools.partial(_unboxed, build=build), lax
    )
    choices = {"[box]": opened, "[other]": bare}
    return core_schema.tagged_union_schema(choices, _box_or_other, ref=schema.get("ref"))


def _compound_taking_boxes(schema: Any, config: Core) -> Any:
    kind = schema["type"]
    bare = _without_ref(schema)
    takes_extras = (schema.get("extra_behavior") or config.get("extra_fields_behavior")) == "allow"
    if kind in ("model-fields", "typed-dict") and takes_extras:
        bare.setdefault("extras_schema", core_schema.any_schema())
    choose = schema.get("discriminator")
    if callable(choose):
        bare["discriminator"] = lambda value: choose(_unboxed(value))
    bare |= {key: _taking_boxes(bare[key], config) for key in _INSIDE & bare.keys()}

    # Where no schema below would open the boxes in time, open them all first.
    has_no_parts = kind != "definition-ref" and _INSIDE.isdisjoint(schema)
    sees_input = kind in _SEE_INPUT or schema.get("custom_init")
    if has_no_parts or sees_input or (kind == "dataclass" and takes_extras):
        return core_schema.no_info_wrap_validator_function(_opening, bare, ref=schema.get("ref"))
    return schema | bare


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
