"""Runs an attrs class's converters and validators one by one, on a draft of the instance."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import attrs

from ..._errors import Issue, SchemaValidationError
from .._positions import NeedsContextError
from .._values import issues_of


def split_validator(validator: Any) -> list[Any]:
    """The validators that `and_`, or a list, joined."""
    if type(validator).__name__ == "_AndValidator":
        return [each for part in validator._validators for each in split_validator(part)]
    return [] if validator is None else [validator]


def validated_field(cls: type, field: Any, converts: bool, value: Any) -> Any:
    """Run one field's validators. If it `converts`, its converter comes first."""
    draft: object = object.__new__(cls)
    try:
        if converts:
            value = _initial_value(draft, field, {field.name: value})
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
    known = [field for field in attrs.fields(cls) if _has_a_value(field, values, failed)]
    for field in known:
        try:
            object.__setattr__(draft, field.name, _initial_value(draft, field, values))
        except Exception as error:
            yield from _issues_unless_a_crash(error, field.name)
    for field in known:
        for validator in split_validator(field.validator):
            try:
                validator(draft, field, getattr(draft, field.name))
            except Exception as error:
                yield from _issues_unless_a_crash(error, field.name)


def _has_a_value(field: Any, values: Mapping[str, Any], failed: set[str]) -> bool:
    return field.name not in failed and (field.name in values or field.default is not attrs.NOTHING)


def _issues_unless_a_crash(error: Exception, name: str) -> list[Issue]:
    with contextlib.suppress(Exception):
        return issues_of(error, name)
    return []


def _initial_value(draft: Any, field: Any, values: Mapping[str, Any]) -> Any:
    value = values.get(field.name, field.default)
    if field.name not in values and hasattr(value, "factory"):
        value = value.factory(draft) if value.takes_self else value.factory()
    converter = field.converter
    if hasattr(converter, "takes_field"):
        context = [draft] * converter.takes_self + [field] * converter.takes_field
        return converter.converter(value, *context)
    return converter(value) if converter else value
