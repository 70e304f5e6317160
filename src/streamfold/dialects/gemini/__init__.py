"""Gemini's streamGenerateContent."""

from .._dialect import Dialect, JSONObject
from .._subsets import GEMINI
from ._fold import GeminiFold


def _recognizes(payload: JSONObject, kind: str) -> bool:
    return "candidates" in payload or "promptFeedback" in payload or "usageMetadata" in payload


DIALECT = Dialect(
    "gemini",
    GeminiFold,
    recognizes=_recognizes,
    subset=GEMINI,
    base_url="https://generativelanguage.googleapis.com",
    key_header="x-goog-api-key",
    strict_only=True,
)
