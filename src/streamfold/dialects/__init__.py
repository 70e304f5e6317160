"""The wire formats. Each is a package of its own, imported when it is first named."""

import functools
import importlib

from .._errors import MisuseError
from .._machine import refuse_subclasses
from ._dialect import Dialect, Draft
from ._fields import count_at, label_at, object_at, objects_at, text_at

__all__ = [
    "DIALECT_NAMES",
    "Dialect",
    "Draft",
    "as_dialect",
    "count_at",
    "label_at",
    "object_at",
    "objects_at",
    "text_at",
]

DIALECT_NAMES = (
    "openai-chat",
    "openai-responses",
    "anthropic",
    "gemini",
    "gemini-interactions",
    "bedrock",
    "ollama",
    "text",
)
"""The names of the built-in dialects."""


def as_dialect(dialect: str | Dialect) -> Dialect:
    """Look up a built-in dialect by name, or pass a `Dialect` through."""
    if isinstance(dialect, Dialect):
        return dialect
    if dialect not in DIALECT_NAMES:
        raise MisuseError(
            f"unknown dialect {dialect!r}; pass a Dialect or one of {', '.join(DIALECT_NAMES)}"
        )
    return _built_in(dialect)


@functools.cache
def _built_in(name: str) -> Dialect:
    found: Dialect = importlib.import_module(f"{__name__}.{name.replace('-', '_')}").DIALECT
    refuse_subclasses(found.fold)
    return found
