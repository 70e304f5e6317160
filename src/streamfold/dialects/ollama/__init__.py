"""Ollama's own chat endpoint."""

from ..._subset import Subset
from ...prompt import Rules
from .._dialect import Dialect
from ._fold import OllamaFold
from ._request import encode

DIALECT = Dialect(
    "ollama",
    OllamaFold,
    recognizes=lambda payload, kind: "done" in payload and "model" in payload,
    encode=encode,
    subset=Subset(),
    base_url="http://127.0.0.1:11434",
    rules=Rules(
        settings=("temperature", "top_p", "seed", "stop"),
        tool_choices=("auto",),
        anchored_patterns=True,
        effort_field="think",
        efforts=(None, "low", "medium", "high", "high"),
        reasoning_off={"think": False},
        prefill="continued",
        message_names=False,
    ),
)
