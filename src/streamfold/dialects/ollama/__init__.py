"""Ollama's own chat endpoint."""

from typing import Any

from ...schema import Subset
from .._dialect import Dialect
from ._request import can_force_tools, encode

__all__ = ["DIALECT"]


def _new_fold(builder: Any) -> Any:
    from ._fold import OllamaFold

    return OllamaFold(builder)


DIALECT = Dialect(
    "ollama",
    _new_fold,
    encode=encode,
    subset=Subset(),
    base_url="http://127.0.0.1:11434",
    can_force_tools=can_force_tools,
)
