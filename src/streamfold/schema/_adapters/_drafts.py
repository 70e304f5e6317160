"""jsonschema's validators, with exact `multipleOf`, linear `uniqueItems` and a cap on errors."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import jsonschema

from .._issues import MAX_ISSUES
from .._json import identity, show, to_decimal
from .._keywords import is_multiple


def validator_of(draft: Any, schema: dict[str, Any], registry: Any) -> Any:
    # Given $schema, jsonschema would go back to its own class at each reference to the root.
    bare = {keyword: value for keyword, value in schema.items() if keyword != "$schema"}
    return _amended(draft)(bare, registry=registry)


@functools.cache
def _amended(draft: Any) -> Any:
    checks = draft.VALIDATORS | {"multipleOf": _multiple_of, "uniqueItems": _unique_items}
    capped = {keyword: _capped(check) for keyword, check in checks.items()}
    return jsonschema.validators.extend(draft, capped)  # type: ignore[no-untyped-call]


def _capped(check: Callable[..., Any]) -> Callable[..., Any]:
    """Every keyword is capped, because `anyOf` and `oneOf` keep all the errors of each branch."""
    return lambda *arguments: itertools.islice(check(*arguments) or (), MAX_ISSUES + 1)


def _multiple_of(validator: Any, step: Any, value: Any, _: Any) -> Iterator[Exception]:
    if validator.is_type(value, "number") and not is_multiple(to_decimal(value), to_decimal(step)):
        yield jsonschema.ValidationError(f"{show(value)} is not a multiple of {step}")


def _unique_items(validator: Any, unique: Any, value: Any, _: Any) -> Iterator[Exception]:
    if unique and type(value) is list and len(set(map(identity, value))) < len(value):
        yield jsonschema.ValidationError("must not have duplicate items")
