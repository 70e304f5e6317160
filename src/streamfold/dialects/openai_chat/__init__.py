"""OpenAI's Chat Completions, and the many servers that copy it."""

from typing import Any

from .._dialect import Dialect
from .._subsets import OPENAI
from ._request import encode

__all__ = ["DIALECT"]


def _new_fold(builder: Any) -> Any:
    from ._fold import ChatFold

    return ChatFold(builder)


DIALECT = Dialect(
    "openai-chat", _new_fold, encode=encode, subset=OPENAI, base_url="https://api.openai.com/v1"
)
