"""attrs validators: what JSON Schema can say of them, and running them all."""

import enum
import re
from collections.abc import Iterator, Mapping
from typing import Any

import attrs

from ._constraints import BOUND_KEYWORDS, is_number, tighten


def validator_keywords(validator: Any) -> dict[str, Any]:
    """What JSON Schema can say of an attrs validator. attrs still runs the validator itself."""
    keywords: dict[str, Any] = {}
    for each in _split(validator):
        tighten(keywords, _single_validator_keywords(each))
    return keywords


def _split(validator: Any) -> list[Any]:
    """The validators that `and_`, or a list, joined."""
    if type(validator).__name__ == "_AndValidator":
        return [each for part in validator._validators for each in _split(part)]
    return [] if validator is None else [validator]


def _single_validator_keywords(validator: Any) -> dict[str, Any]:
    # attrs has no public way to look inside its validators. The tests pin these names.
    match type(validator).__name__:
        case "_NumberValidator" if is_number(validator.bound):
            return {BOUND_KEYWORDS[validator.compare_func.__name__]: validator.bound}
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
            return (
                keywords | {"enum": [*keywords["enum"], None]} if "enum" in keywords else keywords
            )
    return {}


def _membership_keywords(options: Any) -> dict[str, Any]:
    if isinstance(options, range) and options.step == 1:
        return {"minimum": options.start, "maximum": options.stop - 1}
    if not isinstance(options, list | tuple | frozenset | enum.EnumType):
        return {}
    labels = [each.value if isinstance(each, enum.Enum) else each for each in options]
    plain = all(type(label) in (str, int, float, bool, type(None)) for label in labels)
    return {"enum": labels} if plain else {}


def validator_issues(
    cls: Any, values: Mapping[str, Any], failed: set[str]
) -> Iterator[tuple[str, BaseException]]:
    """Run every converter and validator of an attrs class; its `__init__` stops at the first.

    They run on a draft that lacks the `failed` fields. One that needs such a field is skipped.
    """
    draft = object.__new__(cls)
    ready = []
    for field in attrs.fields(cls):
        if field.name not in failed and (
            field.name in values or field.default is not attrs.NOTHING
        ):
            try:
                object.__setattr__(draft, field.name, _initial_value(draft, field, values))
                ready.append(field)
            except AttributeError:
                pass
            except Exception as error:
                yield field.name, error
    for field in ready:
        for validator in _split(field.validator):
            try:
                validator(draft, field, getattr(draft, field.name))
            except AttributeError:
                pass
            except Exception as error:
                yield field.name, error


def _initial_value(draft: Any, field: Any, values: Mapping[str, Any]) -> Any:
    value = values.get(field.name, field.default)
    if field.name not in values and hasattr(value, "factory"):
        value = value.factory(draft) if value.takes_self else value.factory()
    converter = field.converter
    if hasattr(converter, "takes_field"):
        context = [draft] * converter.takes_self + [field] * converter.takes_field
        return converter.converter(value, *context)
    return converter(value) if converter else value
