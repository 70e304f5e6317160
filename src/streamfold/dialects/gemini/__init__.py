"""Gemini's streamGenerateContent."""

from ...prompt import Rules
from .._dialect import Dialect
from .._encoding import GOOGLE_RULES
from .._subsets import GEMINI
from ._fold import GeminiFold
from ._request import encode, resume

DIALECT = Dialect(
    "gemini",
    GeminiFold,
    recognizes=lambda payload, kind: "candidates" in payload or "promptFeedback" in payload,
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
