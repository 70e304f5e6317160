"""Ollama's own chat endpoint."""

from ..._base.subset import Subset
from .._dialect import Dialect, JSONObject
from ._fold import OllamaFold


def _recognizes(payload: JSONObject, kind: str) -> bool:
    return "done" in payload and "model" in payload


DIALECT = Dialect(
    "ollama",
    OllamaFold,
    recognizes=_recognizes,
    subset=Subset(),
    base_url="http://127.0.0.1:11434",
)
