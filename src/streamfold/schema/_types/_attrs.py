"""Runs the converters and validators of attrs fields one by one, on a draft of the instance."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import attrs

from ..._errors import Issue, SchemaValidationError
from .._positions import Branch, NeedsContextError, Position
from .._values import JSONSchema, issues_of
from ._constraints import split_validator


class AttrsField(Position):
    """A type, and then a field's own validators. With `converts`, its converter comes between."""

    def __init__(self, inner: Position, cls: type, field: Any, *, converts: bool) -> None:
        self.inner = inner
        self._cls = cls
        self._field = field
        self._converts = converts

    def read_branches(self) -> Iterable[Branch]:
        return self.inner.branches

    def json_schema(self) -> JSONSchema | None:
        return self.inner.json_schema()

    def check(self, scalar: Any) -> None:
        self.inner.check(scalar)

    def convert(self, scalar: Any) -> Any:
        return self.inner.convert(scalar)

    def validate(self, text: str) -> Any:
        value, field = self.inner.validate(text), self._field
        draft: object = object.__new__(self._cls)
        try:
            value = _initial_value(draft, field, {field.name: value}) if self._converts else value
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
    steps += [(field, each) for field, _ in steps for each in split_validator(field.validator)]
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
