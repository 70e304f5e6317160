"""Gemini's streamGenerateContent."""

from typing import Any

from .._dialect import Dialect
from .._subsets import GEMINI
from ._request import encode

__all__ = ["DIALECT"]


def _new_fold(builder: Any) -> Any:
    from ._fold import GeminiFold

    return GeminiFold(builder)


DIALECT = Dialect(
    "gemini",
    _new_fold,
    encode=encode,
    subset=GEMINI,
    base_url="https://generativelanguage.googleapis.com",
    key_header="x-goog-api-key",
    strict_only=True,
)
