"""OpenAI's Chat Completions, and the many servers that copy it."""

from .._dialect import Dialect, JSONObject
from .._subsets import OPENAI
from ._fold import ChatFold


def _recognizes(payload: JSONObject, kind: str) -> bool:
    return "choices" in payload


DIALECT = Dialect(
    "openai-chat",
    ChatFold,
    recognizes=_recognizes,
    subset=OPENAI,
    base_url="https://api.openai.com/v1",
)
