"""From what hooks, constructors and attrs validators raise to issues with paths."""

from collections.abc import Iterator, Mapping
from typing import Any

import attrs
from cattrs import BaseValidationError
from cattrs.errors import AttributeValidationNote, IterableValidationNote

from .._errors import Issue, SchemaValidationError
from ._constraints import split_validator
from ._issues import MAX_ISSUES, message_of


def issues_of(error: BaseException, *prefix: str | int) -> list[Issue]:
    """What an exception says is wrong, below the path `prefix`."""
    if isinstance(error, SchemaValidationError):
        enough = error.issues[: MAX_ISSUES + 1]
        return [Issue((*prefix, *issue.path), issue.message) for issue in enough]
    if isinstance(error, BaseValidationError):
        return [
            issue for each in error.exceptions for issue in issues_of(each, *prefix, *step_of(each))
        ]
    return [Issue(prefix, message_of(error))]


def step_of(error: BaseException) -> tuple[str | int, ...]:
    """The attribute or index that cattrs noted on an exception, if any."""
    for note in reversed(getattr(error, "__notes__", ())):
        if isinstance(note, AttributeValidationNote):
            return (note.name,)
        if isinstance(note, IterableValidationNote):
            return (note.index,)
    return ()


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
        for validator in split_validator(field.validator):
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
