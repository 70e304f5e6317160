"""Strict cattrs hooks, which accept what a type's JSON Schema does, unknown keys aside.

Every hook raises `SchemaValidationError`, with what is wrong below its value. A container stops
reading once it has more than `MAX_ISSUES`.
"""

import datetime as dt
import functools
import itertools
import math
import re
import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextvars import ContextVar
from decimal import Decimal, InvalidOperation
from types import NoneType
from typing import Any, TypeAlias
from uuid import UUID

import msgspec

from ..._errors import Issue, SchemaValidationError
from .. import _values
from .._keywords import DATE, TIME, KeywordCheck
from .._match import Hook, Matcher, Union
from .._values import MAX_ISSUES, JSONSchema, Number, expected, identity, issues_of, kind_of, refuse

_FLOAT_DIGITS = sys.float_info.max_10_exp + 1

current_matcher: ContextVar[Matcher | None] = ContextVar("current_matcher", default=None)
"""That of the value which is being validated. cattrs passes a hook nothing but its value."""


def any_hook(value: Any, _: Any) -> Any:
    return _values.with_floats(value)


def constants_hook(members: Mapping[Hashable, Any], constants: list[Any]) -> Hook:
    wanted = _values.one_of(constants)

    def structure(value: Any, _: Any) -> Any:
        try:
            return members[value if type(value) is str else identity(value)]
        except KeyError:
            raise expected(wanted, value) from None

    return structure


def array_hook(item: Hook | Sequence[Hook], build: Callable[[list[Any]], Any]) -> Hook:
    """`item` is the hook of every element, or one for each place of a tuple."""
    hooks = itertools.repeat(item) if callable(item) else item
    size = None if callable(item) else len(item)
    is_set = build in (set, frozenset)

    def structure(value: Any, _: Any) -> Any:
        if type(value) is not list:
            raise expected("an array", value)
        issues: list[Issue] = []
        if size is not None and len(value) != size:
            issues.append(Issue((), f"expected {size} items, got {len(value)}"))
        if is_set and len(set(map(identity, value))) < len(value):
            issues.append(Issue((), "must not have duplicate items"))
        items: list[Any] = []
        for element, hook in zip(value, hooks, strict=False):
            try:
                items.append(hook(element, None))
            except SchemaValidationError as error:
                issues += issues_of(error, len(items))
                items.append(None)
                if len(issues) > MAX_ISSUES:
                    break
        if issues:
            raise SchemaValidationError(issues)
        try:
            return items if build is list else build(items)
        except TypeError as error:
            raise refuse(f"cannot be a set: {error}") from None

    return structure


def dictionary_hook(key_hook: Hook, value_hook: Hook, build: Callable[[], Any]) -> Hook:
    def structure(value: Any, _: Any) -> Any:
        if type(value) is not dict:
            raise expected("an object", value)
        issues: list[Issue] = []
        members = build()
        for key, member in value.items():
            try:
                slot = key_hook(key, None)
            except SchemaValidationError as error:
                slot = key
                issues += (Issue((key,), f"bad key: {each.message}") for each in error.issues)
            try:
                members[slot] = value_hook(member, None)
            except SchemaValidationError as error:
                issues += issues_of(error, key)
            if len(issues) > MAX_ISSUES:
                break
        if issues:
            raise SchemaValidationError(issues)
        return members

    return structure


def union_hook(union: Union) -> Hook:
    @functools.cache  # Not at once, since an option may be a type that is still being read.
    def only_hook(kind: str) -> Any:
        options: Any = union.by_kind[kind]
        return options[0].hook if len(options) == 1 else None

    def structure(value: Any, _: Any) -> Any:
        hook = only_hook(kind_of(value))
        if hook is not None:
            return hook(value, None)
        matcher = current_matcher.get() or Matcher()
        return union.read(value, lambda option, _: option.hook(value, None), matcher)

    return structure


def refined_hook(hook: Hook, keywords: KeywordCheck, tests: Sequence[tuple[Any, str]]) -> Hook:
    def structure(value: Any, _: Any) -> Any:
        issues = [Issue((), message) for message in keywords.failures(value)]
        try:
            result = hook(value, None)
            if tests and result is not None:
                issues += (Issue((), message) for test, message in tests if not test(result))
        except Exception as error:
            inner = issues_of(error)
            # A value of the wrong type is reported as that, and not as out of bounds.
            issues = issues + inner if inner[0].path else inner
        if issues:
            raise SchemaValidationError(issues)
        return result

    return structure if keywords or tests else hook


Scalar: TypeAlias = tuple[JSONSchema, Hook]
"""The JSON Schema of a scalar type, beside the hook that accepts the same values."""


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
    number = _values.to_decimal(value) if type(value) is Number else None
    if number is None or number != number.to_integral_value():
        raise expected("an integer", value)
    # An exponent must not make a few characters cost as much as thousands of digits.
    if number and (number.is_infinite() or number.adjusted() >= max(len(value), _FLOAT_DIGITS)):
        raise refuse("the number is too large for an integer")
    return int(number)


def _structure_float(value: Any, _: Any) -> float:
    if type(value) is not Number and type(value) is not int:
        raise expected("a number", value)
    number = float(value if type(value) is Number else Decimal(value))  # A vast int would raise.
    if math.isinf(number):
        raise refuse(_values.FLOAT_OVERFLOW)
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
    return {"type": "string", **rule}, structure


def _parse_duration(text: str) -> dt.timedelta:
    if text.endswith("W"):
        text = f"P{int(text[1:-1]) * 7}D"
    return msgspec.convert(text, dt.timedelta)


_OFFSET = r"(Z|[+-]\d{2}:[0-5]\d)"
_UUID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_DURATION = r"P(\d+W|(\d+D)?(T(\d+H)?(\d+M)?(\d+S)?)?)"

SCALARS: dict[type, Scalar] = {
    NoneType: ({"type": "null"}, _exactly(NoneType, "null")),
    bool: ({"type": "boolean"}, _exactly(bool, "a boolean")),
    str: ({"type": "string"}, _exactly(str, "a string")),
    int: ({"type": "integer"}, _structure_int),
    float: ({"type": "number"}, _structure_float),
    Decimal: ({"type": "number"}, _structure_decimal),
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
