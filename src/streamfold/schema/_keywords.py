"""Checking the JSON Schema keywords that look at one value alone: bounds, sizes and enums."""

import operator
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeAlias

from ._values import identity, kind_of, one_of, show, to_decimal

Test: TypeAlias = Callable[[Any], Any]

BOUNDS = {
    "minimum": (operator.ge, "at least"),
    "exclusiveMinimum": (operator.gt, "greater than"),
    "maximum": (operator.le, "at most"),
    "exclusiveMaximum": (operator.lt, "less than"),
}
SIZES = {
    "Length": ("string", "character"),
    "Items": ("array", "item"),
    "Properties": ("object", "member"),
}

DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
TIME = r"([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](\.[0-9]+)?"
LOCAL_PATTERNS = {"time": f"^{TIME}$", "date-time": f"^{DATE}T{TIME}$"}
"""These formats demand an offset, so a time that must have none is described by a pattern."""

_ATOMIC_FORMATS = ("date", "time", "duration", "uuid")  # Prefixes: date-time and uuid4 count too.


class KeywordCheck:
    """The checks of one schema's keywords, prepared once. Each applies to one JSON type."""

    def __init__(self, keywords: Mapping[str, Any]) -> None:
        schemas = (keywords, *keywords.get("allOf", ()))
        checks = (_check(*item) for schema in schemas for item in schema.items())
        self._checks = [check for check in checks if check is not None]

    def __bool__(self) -> bool:
        return bool(self._checks)

    def failures(self, value: Any) -> list[str]:
        """A message for each keyword that the value fails."""
        kind = kind_of(value)
        messages = []
        for applies_to, test, message in self._checks:
            if applies_to in (None, kind) and not test(value):
                # A message about a size or a pattern gains nothing from the value itself.
                shows_value = applies_to in (None, "number")
                messages.append(f"{message}, got {show(value)}" if shows_value else message)
        return messages


def _check(keyword: str, limit: Any) -> tuple[str | None, Test, str] | None:
    """The JSON type that a keyword applies to (`None` for all), its test and its message."""
    if keyword in BOUNDS and not isinstance(limit, bool):
        compare, words = BOUNDS[keyword]
        bound = to_decimal(limit)
        return "number", lambda value: compare(to_decimal(value), bound), f"must be {words} {limit}"
    if keyword[:3] in ("min", "max") and keyword[3:] in SIZES:
        kind, unit = SIZES[keyword[3:]]
        compare, words = BOUNDS[f"{keyword[:3]}imum"]
        message = f"must have {words} {limit} {unit}{'' if limit == 1 else 's'}"
        return kind, lambda value: compare(len(value), limit), message
    if keyword == "multipleOf":
        step = to_decimal(limit)
        message = f"must be a multiple of {limit}"
        return "number", lambda value: _is_multiple(to_decimal(value), step), message
    if keyword == "pattern":
        return "string", re.compile(limit).search, f"must match the pattern {limit}"
    if keyword == "uniqueItems" and limit:
        message = "must not have duplicate items"
        return "array", lambda value: len(set(map(identity, value))) == len(value), message
    if keyword == "enum":
        allowed = set(map(identity, limit))
        return None, lambda value: identity(value) in allowed, f"expected {one_of(limit)}"
    return None


def _is_multiple(number: Decimal, step: Decimal) -> bool:
    if not number.is_finite() or not number:
        return not number
    if number.adjusted() < step.adjusted():
        return False
    # Further zeros can't change the answer, and 1e999999999 is too large to write out.
    _, digits, exponent = number.as_tuple()
    enough = step.adjusted() + 4 * len(step.as_tuple().digits)
    return Fraction(Decimal((0, digits, min(int(exponent), enough)))) % Fraction(step) == 0


def is_atomic(keywords: Mapping[str, Any]) -> bool:
    """Whether a string under these keywords misleads when cut, as `2024-1` or `un` does."""
    return (
        "enum" in keywords
        or "const" in keywords
        or str(keywords.get("format")).startswith(_ATOMIC_FORMATS)
        or keywords.get("pattern") in LOCAL_PATTERNS.values()
    )
