"""Gemini's streamGenerateContent."""

from ...prompt import Rules
from .._dialect import Dialect
from .._encoding import GOOGLE_RULES, JSONObject
from .._subsets import GEMINI
from ._fold import GeminiFold
from ._request import encode, resume

__all__ = ["DIALECT"]


def _recognizes(payload: JSONObject, kind: str) -> bool:
    return "candidates" in payload or "promptFeedback" in payload


DIALECT = Dialect(
    "gemini",
    GeminiFold,
    recognizes=_recognizes,
    encode=encode,
    resume=resume,
    subset=GEMINI,
    base_url="https://generativelanguage.googleapis.com",
    key_header="x-goog-api-key",
    strict_only=True,
    rules=Rules(
        **GOOGLE_RULES,
        effort_field="thinkingConfig.thinkingLevel",
        efforts=("low", "low", "medium", "high", "high"),
        reasoning_on={"thinkingConfig.includeThoughts": True},
    ),
)
