"""Ollama's own chat endpoint."""

from ..._base.subset import Subset
from .._dialect import Dialect, JSONObject
from ._fold import OllamaFold


def _recognizes(payload: JSONObject, kind: str) -> bool:
    has_own_key = "model" in payload or "message" in payload or "response" in payload
    return has_own_key and isinstance(payload.get("done"), bool)


DIALECT = Dialect(
    "ollama",
    OllamaFold,
    recognizes=_recognizes,
    subset=Subset(),
    base_url="http://127.0.0.1:11434",
)
