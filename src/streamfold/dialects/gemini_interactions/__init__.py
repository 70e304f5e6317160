"""Gemini's Interactions API."""

from ...prompt import Rules
from .._dialect import Dialect
from .._encoding import GOOGLE_RULES, JSONObject
from .._subsets import INTERACTIONS
from ._fold import InteractionsFold
from ._request import encode, resume

__all__ = ["DIALECT"]


def _recognizes(payload: JSONObject, kind: str) -> bool:
    return kind.startswith(("interaction.", "step.")) or "steps" in payload


DIALECT = Dialect(
    "gemini-interactions",
    InteractionsFold,
    recognizes=_recognizes,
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
