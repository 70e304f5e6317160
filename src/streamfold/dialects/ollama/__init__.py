"""Ollama's own chat endpoint."""

from ..._subset import Subset
from .._dialect import Dialect
from ._fold import OllamaFold
from ._request import encode

__all__ = ["DIALECT"]

DIALECT = Dialect(
    "ollama",
    OllamaFold,
    recognizes=lambda payload, kind: "done" in payload and "model" in payload,
    encode=encode,
    subset=Subset(),
    base_url="http://127.0.0.1:11434",
)
