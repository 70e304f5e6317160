"""Anthropic's Messages API."""

from .._dialect import Dialect
from .._subsets import ANTHROPIC
from ._fold import AnthropicFold
from ._request import encode, resume

__all__ = ["DIALECT"]

DIALECT = Dialect(
    "anthropic",
    AnthropicFold,
    recognizes=lambda payload, kind: (
        kind.startswith(("message_", "content_block_")) or payload.get("type") == "message"
    ),
    encode=encode,
    resume=resume,
    subset=ANTHROPIC,
    base_url="https://api.anthropic.com",
    strict_only=True,
)
