"""Scalar types: the JSON Schema of each, beside the hook that accepts the same values."""

import datetime as dt
import math
import re
import sys
from collections.abc import Callable
from decimal import Decimal, InvalidOperation
from types import NoneType
from typing import Any, NamedTuple
from uuid import UUID

import msgspec

from .._keywords import DATE, TIME
from .._match import Hook
from .._values import FLOAT_OVERFLOW, JSONSchema, Number, expected, refuse, to_decimal

_FLOAT_DIGITS = sys.float_info.max_10_exp + 1


class Scalar(NamedTuple):
    schema: JSONSchema
    hook: Hook


def _exactly(cls: type, wanted: str) -> Hook:
    def structure(value: Any, _: Any) -> Any:
        if type(value) is cls:
            return value
        raise expected(wanted, value)

    return structure


def _structure_int(value: Any, _: Any) -> int:
    if type(value) is int:
        return value
    # In JSON Schema, 1.0 and 1e3 are integers.
    if type(value) is Number and (number := to_decimal(value)) == number.to_integral_value():
        # An exponent must not make a few characters cost as much as thousands of digits.
        most_digits = max(len(value), _FLOAT_DIGITS)
        if number and (number.is_infinite() or number.adjusted() >= most_digits):
            raise refuse("the number is too large for an integer")
        return int(number)
    raise expected("an integer", value)


def _structure_float(value: Any, _: Any) -> float:
    if type(value) is not Number and type(value) is not int:
        raise expected("a number", value)
    try:
        number = float(value)
    except OverflowError:
        number = math.inf
    if math.isinf(number):
        raise refuse(FLOAT_OVERFLOW)
    return number


def _structure_decimal(value: Any, _: Any) -> Decimal:
    if type(value) is not Number and type(value) is not int:
        raise expected("a number", value)
    try:
        return Decimal(value)
    except InvalidOperation:
        raise refuse("the exponent is too large for a Decimal") from None


def _text(format: str | None, pattern: str, parse: Callable[[str], Any], wanted: str) -> Scalar:
    """A value spelled as a string. Python's parsers alone take more spellings than the format."""
    matches = re.compile(pattern, re.ASCII | re.IGNORECASE).fullmatch

    def structure(value: Any, _: Any) -> Any:
        if type(value) is str and matches(value):
            try:
                return parse(value.upper())
            except (ValueError, msgspec.ValidationError):
                pass
        raise expected(wanted, value)

    rule = {"format": format} if format else {"pattern": f"^{pattern}$"}
    return Scalar({"type": "string", **rule}, structure)


def _parse_duration(text: str) -> dt.timedelta:
    if text.endswith("W"):
        text = f"P{int(text[1:-1]) * 7}D"
    return msgspec.convert(text, dt.timedelta)


_OFFSET = r"(Z|[+-]\d{2}:[0-5]\d)"
_UUID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_DURATION = r"P(\d+W|(\d+D)?(T(\d+H)?(\d+M)?(\d+S)?)?)"

SCALARS: dict[type, Scalar] = {
    NoneType: Scalar({"type": "null"}, _exactly(NoneType, "null")),
    bool: Scalar({"type": "boolean"}, _exactly(bool, "a boolean")),
    str: Scalar({"type": "string"}, _exactly(str, "a string")),
    int: Scalar({"type": "integer"}, _structure_int),
    float: Scalar({"type": "number"}, _structure_float),
    Decimal: Scalar({"type": "number"}, _structure_decimal),
    UUID: _text("uuid", _UUID, UUID, "a UUID"),
    dt.date: _text("date", DATE, dt.date.fromisoformat, "a date such as 2024-12-31"),
    dt.time: _text(
        "time", TIME + _OFFSET, dt.time.fromisoformat, "a time with an offset, such as 14:30:00Z"
    ),
    dt.datetime: _text(
        "date-time",
        f"{DATE}T{TIME}{_OFFSET}",
        dt.datetime.fromisoformat,
        "a date and time with an offset, such as 2024-12-31T14:30:00Z",
    ),
    dt.timedelta: _text("duration", _DURATION, _parse_duration, "a duration such as P1DT2H30M"),
}

NAIVE_SCALARS: dict[type, Scalar] = {
    dt.time: _text(None, TIME, dt.time.fromisoformat, "a time such as 14:30:00"),
    dt.datetime: _text(
        None,
        f"{DATE}T{TIME}",
        dt.datetime.fromisoformat,
        "a date and time such as 2024-12-31T14:30:00",
    ),
}

INTEGER_KEY = _text(None, "(0|-?[1-9][0-9]*)", int, "an integer as the key")
"""The keys of a `dict[int, ...]`, which JSON makes strings."""
