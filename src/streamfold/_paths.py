"""Places in a JSON value, as tuples and as text such as `rows[0].name`."""

import json
from types import EllipsisType
from typing import TypeAlias

Path: TypeAlias = tuple[str | int, ...]
"""The keys and indexes that lead from the root to one value."""

Pattern: TypeAlias = tuple[str | int | EllipsisType, ...]
"""A path in which `...` stands for every element of an array or member of an object."""


def format_path(path: Pattern) -> str:
    """Spell a path as `watch` takes it. The root is `$`."""
    return "".join(map(_format_step, path)).removeprefix(".") or "$"


def _format_step(step: str | int | EllipsisType) -> str:
    if isinstance(step, EllipsisType):
        return "[*]"
    if isinstance(step, str) and step.isidentifier():
        return f".{step}"
    return f"[{json.dumps(step)}]"
