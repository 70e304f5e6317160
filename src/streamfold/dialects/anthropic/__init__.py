"""Anthropic's Messages API."""

from .._dialect import Dialect, JSONObject
from .._subsets import ANTHROPIC
from ._fold import AnthropicFold


def _recognizes(payload: JSONObject, kind: str) -> bool:
    is_event = kind.startswith(("message_", "content_block_"))
    looks_whole = isinstance(payload.get("content"), list) and "stop_reason" in payload
    return is_event or looks_whole or payload.get("type") == "message"


DIALECT = Dialect(
    "anthropic",
    AnthropicFold,
    recognizes=_recognizes,
    subset=ANTHROPIC,
    base_url="https://api.anthropic.com",
    strict_only=True,
)
