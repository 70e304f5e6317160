"""Gemini's Interactions API."""

from .._dialect import Dialect
from .._subsets import INTERACTIONS
from ._fold import InteractionsFold
from ._request import encode, resume

__all__ = ["DIALECT"]

DIALECT = Dialect(
    "gemini-interactions",
    InteractionsFold,
    recognizes=lambda payload, kind: (
        kind.startswith(("interaction.", "step.")) or "steps" in payload
    ),
    encode=encode,
    resume=resume,
    subset=INTERACTIONS,
    base_url="https://generativelanguage.googleapis.com",
    key_header="x-goog-api-key",
    strict_only=True,
)
