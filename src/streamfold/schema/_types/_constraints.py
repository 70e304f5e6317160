"""A type's constraints as JSON Schema keywords.

They come from `msgspec.Meta`, annotated-types and attrs validators.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Set
from decimal import Decimal
from enum import EnumType
from typing import Any

import attrs
import msgspec

from ..._base.json.order import in_fixed_order
from .._keywords import BOUNDS, SIZES
from .._values import is_scalar, json_value
from ._attrs_drafts import split_validator

NOTES = ("title", "description", "examples")
"""The keywords that describe a value, and constrain nothing."""

_BOUND_KEYWORDS = {compare.__name__: keyword for keyword, (compare, _) in BOUNDS.items()}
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


@attrs.define(eq=False)
class Constraints:
    """What the metadata of one `Annotated` asks for. As metadata, `minLength` is any size."""

    keywords: dict[str, Any] = attrs.Factory(dict)
    tests: list[tuple[Callable[[Any], Any], str]] = attrs.Factory(list)
    """What JSON Schema cannot say: a test of the built value, and the message if it fails."""
    naive: bool = False
    """Times have no offset."""


def read_constraints(metadata: Iterable[Any], kinds: Iterable[str]) -> Constraints:
    """Read the metadata of a type whose values have these JSON types."""
    found = Constraints()
    for item in _ungrouped(metadata):
        # Doc belongs to typing_extensions, and annotated-types hands it on.
        is_doc = type(item).__name__ in ("Doc", "DocInfo")
        if isinstance(item, Constraints):
            _tighten(found.keywords, item.keywords)
        elif isinstance(item, str):
            found.keywords["description"] = item
        elif isinstance(item, msgspec.Meta) or type(item).__module__ == "annotated_types" or is_doc:
            _read_attributes(item, found)
    for bound in ("min", "max"):
        size = found.keywords.pop(f"{bound}Length", None)
        if size is not None:  # It is `minItems` for an array, and so on.
            found.keywords |= {bound + _LENGTHS[kind]: size for kind in kinds if kind in _LENGTHS}
    return found


def _ungrouped(metadata: Iterable[Any]) -> Iterator[Any]:
    for item in metadata:
        if getattr(item, "__is_annotated_types_grouped_metadata__", False):
            yield from _ungrouped(item)
        else:
            yield item


def _read_attributes(item: Any, found: Constraints) -> None:
    """msgspec and annotated-types give their constraints the same names."""
    for name, keyword in _BOUND_KEYWORDS.items():
        compare, words = BOUNDS[keyword]
        bound = getattr(item, name, None)
        if _is_number(bound):
            _tighten(found.keywords, {keyword: bound})
        elif bound is not None:
            found.tests.append((_comparison(compare, bound), f"must be {words} {bound}"))
    for name, keyword in _PLAIN.items():
        value = getattr(item, name, None)
        if value is not None:
            _tighten(found.keywords, {keyword: value})
    found.keywords |= getattr(item, "extra_json_schema", None) or {}
    if test := getattr(item, "func", None):
        found.tests.append((test, f"must satisfy {getattr(test, '__name__', test)}"))
    if hasattr(item, "tz"):
        # `Meta(tz=False)` and annotated-types' `Timezone(None)` both mean "no offset".
        no_offset = False if isinstance(item, msgspec.Meta) else None
        found.naive |= item.tz is no_offset


def _comparison(compare: Callable[[Any, Any], Any], bound: Any) -> Callable[[Any], Any]:
    return lambda value: compare(value, bound)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and Decimal(value).is_finite()


def _tighten(keywords: dict[str, Any], more: dict[str, Any]) -> None:
    """Add keywords so that those already there still hold."""
    for keyword, value in more.items():
        if keywords.get(keyword, value) == value or keyword in NOTES:
            keywords[keyword] = value
        elif "min" in keyword.lower():
            keywords[keyword] = max(keywords[keyword], value)
        elif "max" in keyword.lower():
            keywords[keyword] = min(keywords[keyword], value)
        else:
            keywords["allOf"] = [*keywords.get("allOf", ()), {keyword: value}]


def validator_keywords(validator: Any) -> dict[str, Any]:
    """What JSON Schema can say of an attrs validator. attrs still runs the validator itself."""
    keywords: dict[str, Any] = {}
    for each in split_validator(validator):
        _tighten(keywords, _single_validator_keywords(each))
    return keywords


def _single_validator_keywords(validator: Any) -> dict[str, Any]:
    # attrs has no public way to look inside its validators. The tests pin these names.
    match type(validator).__name__:
        case "_NumberValidator" if _is_number(validator.bound):
            return {_BOUND_KEYWORDS[validator.compare_func.__name__]: validator.bound}
        case "_MinLengthValidator":
            return {"minLength": validator.min_length}
        case "_MaxLengthValidator":
            return {"maxLength": validator.max_length}
        case "_MatchesReValidator" if validator.pattern.flags == re.UNICODE:
            template = {"fullmatch": "^(?:{})$", "match": "^(?:{})", "search": "{}"}
            pattern = template[validator.match_func.__name__].format(validator.pattern.pattern)
            return {"pattern": pattern}
        case "_InValidator":
            return _options_keywords(validator)
        case "_OptionalValidator":
            keywords = validator_keywords(validator.validator)
            with_null = {"enum": [*keywords["enum"], None]} if "enum" in keywords else {}
            return keywords | with_null
    return {}


def _options_keywords(validator: Any) -> dict[str, Any]:
    """The keywords for `attrs.validators.in_`."""
    options = validator.options
    if isinstance(options, range) and options.step == 1:
        return {"minimum": options.start, "maximum": options.stop - 1}
    if not isinstance(options, list | tuple | frozenset | EnumType):
        return {}
    constants = list(map(json_value, options))
    if not all(map(is_scalar, constants)):
        return {}
    # attrs has already made a tuple of a set.
    is_set = isinstance(getattr(validator, "_original_options", options), Set)
    return {"enum": in_fixed_order(constants) if is_set else constants}
