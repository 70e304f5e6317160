"""Gemini's Interactions API."""

from .._dialect import Dialect, JSONObject
from .._subsets import INTERACTIONS
from ._fold import InteractionsFold


def _recognizes(payload: JSONObject, kind: str) -> bool:
    is_whole = payload.get("object") == "interaction" or isinstance(payload.get("steps"), list)
    return is_whole or kind.startswith(("interaction.", "step."))


DIALECT = Dialect(
    "gemini-interactions",
    InteractionsFold,
    recognizes=_recognizes,
    subset=INTERACTIONS,
    base_url="https://generativelanguage.googleapis.com",
    key_header="x-goog-api-key",
    strict_only=True,
)
