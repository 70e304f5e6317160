"""Checks the paths that a caller gives, as to `watch=` and `is_complete`."""

from typing import Any

from ..._base.json.paths import Pattern, parse_pattern
from ..._errors import MisuseError


def as_pattern(path: Any) -> Pattern:
    """Take a caller's path, as text or as steps. Raises `MisuseError`."""
    if isinstance(path, str):
        try:
            path = parse_pattern(path)
        except ValueError as error:
            raise MisuseError(str(error)) from None
    if not isinstance(path, (tuple, list)) or not all(_is_step(step) for step in path):
        raise MisuseError(f"a path is text, or a tuple of keys and indexes, not {path!r}")
    return tuple(path)


def _is_step(step: Any) -> bool:
    return step is ... or isinstance(step, str) or (type(step) is int and step >= 0)
