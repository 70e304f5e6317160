"""The wire formats. Each is a package of its own, imported when it is first named."""

import functools
import importlib

import attrs

from .._base.machine import refuse_subclasses
from .._errors import MisuseError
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
    found = for_reading(dialect)
    return found if found is dialect or found.name == "text" else _with_requests(found.name)


def for_reading(dialect: str | Dialect) -> Dialect:
    """The same with no `encode`, `rules` or `resume`, whose code a reader need not load."""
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


@functools.cache
def _with_requests(name: str) -> Dialect:
    module = importlib.import_module(f"{__name__}.{name.replace('-', '_')}._request")
    resume = getattr(module, "resume", None)
    return attrs.evolve(_built_in(name), encode=module.encode, rules=module.RULES, resume=resume)
