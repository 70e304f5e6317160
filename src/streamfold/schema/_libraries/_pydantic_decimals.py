"""Keeps the digits of a `Decimal`, which pydantic would read from JSON through a float.

pydantic reads a string digit for digit, so a number that can only become a `Decimal` is handed over
in quotes. Where another branch or a user's code would see those, `1.10` is handed over in a box:
`{"streamfold-decimal": "1.10"}`. Only a `Decimal` takes a box, and on its way to a user's function
it becomes a float that remembers its digits. That function may move any number that it is given to
a `Decimal`, so all of those are boxed.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence
from contextvars import ContextVar
from typing import Any

import pydantic
from pydantic_core import core_schema

from .._match import Matcher, parts_within
from .._positions import IGNORED, Branch, Position, branches_of
from .._values import CONTAINERS, Number, members_of, to_decimal
from ._pydantic_branches import Core, DecimalBranch, rebuilt

_DIGITS = "streamfold-decimal"
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?").fullmatch
_BELOW = (
    *("schema", "json_schema", "lax_schema", "strict_schema", "choices", "steps"),
    *("definitions", "fields", "items_schema", "values_schema", "extras_schema"),
)
_SEE_INPUT = ("function-before", "function-wrap", "function-plain")
_is_open = ContextVar("is_open", default=False)


class DigitKeeper:
    """Rewrites the numbers of one value. `towards` are the positions that lead to a `Decimal`."""

    def __init__(self, towards: set[Position]) -> None:
        self._towards = towards
        # A number says nothing of the branch: once it is in quotes or a box, another may fit.
        self._matcher = Matcher(passed_over=Number)
        self.has_quoted = self.has_boxed = False

    def keep(self, positions: list[Position], value: Any, above: Collection[Branch] = ()) -> Any:
        """`above` are the lenient branches that this value is inside of."""
        if not above and self._towards.isdisjoint(positions):
            return value
        branches = branches_of([each for each in positions if each is not IGNORED])
        # Such a branch may take any JSON type, and `{"price": 1.10}` may come from `1.10`.
        above = {*above, *(branch for branch in branches if branch.lenient)}
        if type(value) is Number:
            return self._number(branches, value, above)
        if type(value) in CONTAINERS:
            unseen = [
                each for each in self._matcher.fitting(branches, value) if not each.sees_input
            ]
            for step, member, below in parts_within(unseen, value, (Number, *CONTAINERS)):
                value[step] = self.keep(below, member, above)
        return value

    def _number(self, branches: Sequence[Branch], number: Number, above: Collection[Branch]) -> Any:
        rivals = [branch for branch in branches if not isinstance(branch, DecimalBranch)]
        has_decimal = len(rivals) < len(branches)
        if has_decimal and not above and all(b.kind in ("null", "object", "array") for b in rivals):
            self.has_quoted = True
            return str(number)
        if not has_decimal and not any(branch.sees_input for branch in above):
            return number
        # pydantic prefers a float to a Decimal, and a box must fit no other branch.
        unseen = [branch for branch in rivals if not branch.sees_input]
        if has_decimal:
            is_taken = any(branch.native is float for branch in rivals)
        else:
            is_taken = any(branch.kind == "number" or branch.coerces for branch in unseen)
        is_taken |= any(branch.kind == "object" and not branch.required for branch in unseen)
        if is_taken or repr(float(number)) == number:
            return number
        self.has_boxed = True
        return {_DIGITS: str(number)}


class _SpeltFloat(float):
    """pydantic makes a `Decimal` from a float's `str`, which here is the number as it came."""

    __slots__ = ("literal",)
    literal: str

    def __str__(self) -> str:
        return self.literal

    def __reduce__(self) -> tuple[Any, ...]:
        return float, (float(self),)


def validator_for_boxes(schema: Core, definitions: list[Core], config: Core) -> Callable[..., Any]:
    """A `validate_json` for a core schema, which also takes boxes."""

    class Whole(pydantic.BaseModel, defer_build=True):
        @classmethod
        def __get_pydantic_core_schema__(cls, *_: Any) -> Any:
            inner, named = rebuilt(_copied([schema, definitions]), _taking_boxes, _BELOW)
            own = core_schema.model_schema(cls, inner, root_model=True, config=_copied(config))
            return core_schema.definitions_schema(own, named)

    # Only a forced rebuild reads the schemas of nested models, and does not reuse their validators.
    Whole.model_rebuild(force=True)

    def validate(text: str, context: Any) -> Any:
        token = _is_open.set(False)  # A validator may be the caller.
        try:
            return vars(Whole.model_validate_json(text, context=context))["root"]
        finally:
            _is_open.reset(token)

    return validate


def _copied(part: Any) -> Any:
    """pydantic changes a schema in place, and this one belongs to the user's classes."""
    if type(part) is dict:
        return {key: _copied(each) for key, each in part.items()}
    return type(part)(map(_copied, part)) if type(part) in (list, tuple) else part


def _taking_boxes(schema: Any) -> Any:
    bare = {key: value for key, value in schema.items() if key != "ref"}
    if schema["type"] == "decimal":
        boxed = core_schema.no_info_before_validator_function(
            lambda box: to_decimal(box[_DIGITS]), bare
        )
        return core_schema.tagged_union_schema(
            {True: boxed, False: bare}, _is_box, ref=schema.get("ref")
        )
    if schema["type"] in _SEE_INPUT or schema.get("custom_init"):
        return core_schema.no_info_wrap_validator_function(_opening, bare, ref=schema.get("ref"))
    if callable(choose := schema.get("discriminator")):
        choices = rebuilt(schema["choices"], _taking_boxes, _BELOW)
        return schema | {"choices": choices, "discriminator": lambda v: choose(_unboxed(v))}
    return None


def _opening(value: Any, validate: Callable[[Any], Any]) -> Any:
    """Only the outermost function needs to open the boxes, and a model may hold itself."""
    given = value if _is_open.get() else _unboxed(value)
    token = _is_open.set(True)
    try:
        return validate(given)
    finally:
        _is_open.reset(token)


def _is_box(value: Any) -> bool:
    digits = value.get(_DIGITS) if type(value) is dict else None
    return type(digits) is str and _NUMBER(digits) is not None


def _unboxed(value: Any) -> Any:
    """Changes the value in place. pydantic has just built it from the JSON."""
    if _is_box(value):
        number = _SpeltFloat(value[_DIGITS])
        number.literal = value[_DIGITS]
        return number
    if type(value) in CONTAINERS:
        for step, member in members_of(value):
            value[step] = _unboxed(member)
    return value
