"""Ollama's own chat endpoint."""

from ..._lazy_names import LazyFunction
from ..._subset import Subset
from .._dialect import Dialect
from ._fold import OllamaFold

__all__ = ["DIALECT"]

DIALECT = Dialect(
    "ollama",
    OllamaFold,
    encode=LazyFunction(f"{__name__}._request", "encode"),
    subset=Subset(),
    base_url="http://127.0.0.1:11434",
)
