"""Checks on the caller's input, whose errors say where the mistake is."""

import json
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from .._errors import MisuseError

T = TypeVar("T")


def expect(value: object, kind: type[T], where: str) -> T:
    if not isinstance(value, kind):
        raise MisuseError(f"{where} must be a {kind.__name__}, not {type(value).__name__}")
    return value


def expect_mapping(value: object, where: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise MisuseError(f"{where} must be a dict, not {type(value).__name__}")
    return value


def check_keys(given: Mapping[str, Any], known: Collection[str], where: str) -> None:
    """Refuse a key that would be lost. An empty one, as SDKs dump them, loses nothing."""
    for key, value in given.items():
        if key not in known and value not in (None, []):
            raise MisuseError(f"{where} has the unknown key {key!r}; it takes {', '.join(known)}")


def dump_json(value: object, where: str) -> str:
    try:
        return json.dumps(
            value, ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_as_dict
        )
    except (TypeError, ValueError, RecursionError) as error:
        raise MisuseError(f"{where} can't be written as JSON: {error}") from None


def _as_dict(value: object) -> dict[Any, Any]:
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"it holds a {type(value).__name__}")
