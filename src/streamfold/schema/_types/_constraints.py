"""`msgspec.Meta` and annotated-types, read as JSON Schema keywords."""

from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from typing import Any

import attrs
import msgspec

from .._keywords import BOUNDS, SIZES

BOUND_KEYWORDS = {compare.__name__: keyword for keyword, (compare, _) in BOUNDS.items()}
"""The keyword for each of `ge`, `gt`, `le` and `lt`."""

_PLAIN = {
    "multiple_of": "multipleOf",
    "min_length": "minLength",
    "max_length": "maxLength",
    "pattern": "pattern",
    "title": "title",
    "description": "description",
    "documentation": "description",
    "examples": "examples",
}
_LENGTHS = {kind: suffix for suffix, (kind, _) in SIZES.items()}


@attrs.frozen(eq=False)
class Keywords:
    """Metadata for `Annotated` that is already JSON Schema. `minLength` is any minimum size."""

    values: dict[str, Any]


@attrs.define
class Constraints:
    """What the metadata of one `Annotated` asks for."""

    keywords: dict[str, Any] = attrs.Factory(dict)
    tests: list[tuple[Callable[[Any], Any], str]] = attrs.Factory(list)
    """What JSON Schema cannot say: a test of the built value, and the message if it fails."""
    naive: bool = False
    """Times have no offset."""


def read_constraints(metadata: Iterable[Any], kinds: Iterable[str]) -> Constraints:
    """Read the metadata of a type whose values have these JSON types."""
    found = Constraints()
    for item in _ungrouped(metadata):
        if isinstance(item, Keywords):
            tighten(found.keywords, item.values)
        elif isinstance(item, str):
            found.keywords["description"] = item
        elif isinstance(item, msgspec.Meta) or _is_annotated_type(item):
            _read_attributes(item, found)
    for bound in ("min", "max"):
        if (size := found.keywords.pop(f"{bound}Length", None)) is not None:
            found.keywords |= {bound + _LENGTHS[kind]: size for kind in kinds if kind in _LENGTHS}
    return found


def _ungrouped(metadata: Iterable[Any]) -> Iterator[Any]:
    for item in metadata:
        if getattr(item, "__is_annotated_types_grouped_metadata__", False):
            yield from _ungrouped(item)
        else:
            yield item


def _is_annotated_type(item: Any) -> bool:
    # Doc belongs to typing_extensions, and annotated-types hands it on.
    return type(item).__module__ == "annotated_types" or type(item).__name__ in ("Doc", "DocInfo")


def _read_attributes(item: Any, found: Constraints) -> None:
    """msgspec and annotated-types give their constraints the same names."""
    for name, keyword in BOUND_KEYWORDS.items():
        compare, words = BOUNDS[keyword]
        if is_number(bound := getattr(item, name, None)):
            tighten(found.keywords, {keyword: bound})
        elif bound is not None:
            found.tests.append((_comparison(compare, bound), f"must be {words} {bound}"))
    for name, keyword in _PLAIN.items():
        if (value := getattr(item, name, None)) is not None:
            tighten(found.keywords, {keyword: value})
    found.keywords |= getattr(item, "extra_json_schema", None) or {}
    if test := getattr(item, "func", None):
        found.tests.append((test, f"must satisfy {getattr(test, '__name__', test)}"))
    if hasattr(item, "tz"):
        found.naive |= item.tz is (False if isinstance(item, msgspec.Meta) else None)


def _comparison(compare: Callable[[Any, Any], Any], bound: Any) -> Callable[[Any], Any]:
    return lambda value: compare(value, bound)


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and Decimal(value).is_finite()


def tighten(keywords: dict[str, Any], more: dict[str, Any]) -> None:
    """Add keywords so that those already there still hold."""
    for keyword, value in more.items():
        if keywords.get(keyword, value) == value or keyword in ("title", "description", "examples"):
            keywords[keyword] = value
        elif "min" in keyword.lower():
            keywords[keyword] = max(keywords[keyword], value)
        elif "max" in keyword.lower():
            keywords[keyword] = min(keywords[keyword], value)
        else:
            keywords["allOf"] = [*keywords.get("allOf", ()), {keyword: value}]
