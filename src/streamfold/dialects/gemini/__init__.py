"""Gemini's streamGenerateContent."""

from .._dialect import Dialect
from .._subsets import GEMINI
from ._fold import GeminiFold
from ._request import encode, resume

__all__ = ["DIALECT"]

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
)
