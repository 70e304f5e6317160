"""`msgspec.Meta`, annotated-types and attrs validators, as JSON Schema keywords.

attrs validators can also be run one by one, on a draft of the instance.
"""

import contextlib
import enum
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Any

import attrs
import msgspec

from ..._errors import Issue, SchemaValidationError
from .._keywords import BOUNDS, SIZES
from .._positions import NeedsContextError
from .._values import is_scalar, issues_of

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
            _tighten(found.keywords, item.values)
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
    for name, keyword in _BOUND_KEYWORDS.items():
        compare, words = BOUNDS[keyword]
        if _is_number(bound := getattr(item, name, None)):
            _tighten(found.keywords, {keyword: bound})
        elif bound is not None:
            found.tests.append((_comparison(compare, bound), f"must be {words} {bound}"))
    for name, keyword in _PLAIN.items():
        if (value := getattr(item, name, None)) is not None:
            _tighten(found.keywords, {keyword: value})
    found.keywords |= getattr(item, "extra_json_schema", None) or {}
    if test := getattr(item, "func", None):
        found.tests.append((test, f"must satisfy {getattr(test, '__name__', test)}"))
    if hasattr(item, "tz"):
        found.naive |= item.tz is (False if isinstance(item, msgspec.Meta) else None)


def _comparison(compare: Callable[[Any, Any], Any], bound: Any) -> Callable[[Any], Any]:
    return lambda value: compare(value, bound)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and Decimal(value).is_finite()


def _tighten(keywords: dict[str, Any], more: dict[str, Any]) -> None:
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


def validator_keywords(validator: Any) -> dict[str, Any]:
    """What JSON Schema can say of an attrs validator. attrs still runs the validator itself."""
    keywords: dict[str, Any] = {}
    for each in _split_validator(validator):
        _tighten(keywords, _single_validator_keywords(each))
    return keywords


def _split_validator(validator: Any) -> list[Any]:
    """The validators that `and_`, or a list, joined."""
    if type(validator).__name__ == "_AndValidator":
        return [each for part in validator._validators for each in _split_validator(part)]
    return [] if validator is None else [validator]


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
            return _membership_keywords(validator.options)
        case "_OptionalValidator":
            keywords = validator_keywords(validator.validator)
            with_null = {"enum": [*keywords["enum"], None]} if "enum" in keywords else {}
            return keywords | with_null
    return {}


def _membership_keywords(options: Any) -> dict[str, Any]:
    if isinstance(options, range) and options.step == 1:
        return {"minimum": options.start, "maximum": options.stop - 1}
    if not isinstance(options, list | tuple | frozenset | enum.EnumType):
        return {}
    constants = [each.value if isinstance(each, enum.Enum) else each for each in options]
    return {"enum": constants} if all(map(is_scalar, constants)) else {}


def validated_field(cls: type, field: Any, converts: bool, value: Any) -> Any:
    """Run one field's validators. If it `converts`, its converter comes first."""
    draft: object = object.__new__(cls)
    try:
        value = _initial_value(draft, field, {field.name: value}) if converts else value
        object.__setattr__(draft, field.name, value)
        if field.validator is not None and not attrs.validators.get_disabled():
            field.validator(draft, field, value)
    except AttributeError:
        raise NeedsContextError from None
    except Exception as error:
        raise SchemaValidationError(issues_of(error)) from error
    return value


def all_issues(cls: Any, values: Mapping[str, Any], failed: set[str]) -> Iterator[Issue]:
    """What every converter and validator of a class says, by field. `__init__` stops at the first.

    The draft lacks the `failed` fields, and may hold values that `__init__` would never have got
    to. So a validator that crashes on it is passed over: the object is invalid anyway.
    """
    draft = object.__new__(cls)
    known = (f for f in attrs.fields(cls) if f.name in values or f.default is not attrs.NOTHING)
    steps = [(field, None) for field in known if field.name not in failed]
    steps += [(field, each) for field, _ in steps for each in _split_validator(field.validator)]
    for field, validator in steps:
        with contextlib.suppress(Exception):
            try:
                if validator is None:
                    object.__setattr__(draft, field.name, _initial_value(draft, field, values))
                else:
                    validator(draft, field, getattr(draft, field.name))
            except Exception as error:
                yield from issues_of(error, field.name)


def _initial_value(draft: Any, field: Any, values: Mapping[str, Any]) -> Any:
    value = values.get(field.name, field.default)
    if field.name not in values and hasattr(value, "factory"):
        value = value.factory(draft) if value.takes_self else value.factory()
    converter = field.converter
    if hasattr(converter, "takes_field"):
        context = [draft] * converter.takes_self + [field] * converter.takes_field
        return converter.converter(value, *context)
    return converter(value) if converter else value
