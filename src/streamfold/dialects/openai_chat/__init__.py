"""OpenAI's Chat Completions, and the many servers that copy it."""

from .._dialect import Dialect
from .._subsets import OPENAI
from ._fold import ChatFold
from ._request import encode

__all__ = ["DIALECT"]

DIALECT = Dialect(
    "openai-chat",
    ChatFold,
    recognizes=lambda payload, kind: "choices" in payload,
    encode=encode,
    subset=OPENAI,
    base_url="https://api.openai.com/v1",
)
