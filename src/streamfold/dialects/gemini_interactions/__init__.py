"""Gemini's Interactions API."""

from ...prompt import Rules
from .._dialect import Dialect
from .._encoding import GOOGLE_RULES
from .._subsets import INTERACTIONS
from ._fold import InteractionsFold
from ._request import encode, resume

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
    rules=Rules(
        **GOOGLE_RULES,
        effort_field="thinking_level",
        efforts=("low", "low", "medium", "high", "high"),
        reasoning_on={"thinking_summaries": "auto"},
    ),
)
