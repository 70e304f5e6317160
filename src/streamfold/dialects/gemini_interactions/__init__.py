"""Gemini's Interactions API."""

from typing import Any

from .._dialect import Dialect
from .._subsets import INTERACTIONS
from ._request import encode

__all__ = ["DIALECT"]


def _new_fold(builder: Any) -> Any:
    from ._fold import InteractionsFold

    return InteractionsFold(builder)


DIALECT = Dialect(
    "gemini-interactions",
    _new_fold,
    encode=encode,
    subset=INTERACTIONS,
    base_url="https://generativelanguage.googleapis.com",
    key_header="x-goog-api-key",
    strict_only=True,
)
