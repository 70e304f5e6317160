"""Anthropic's Messages API."""

from .._claude import can_force_claude
from .._dialect import Dialect
from .._subsets import ANTHROPIC
from ._fold import AnthropicFold
from ._request import encode

__all__ = ["DIALECT"]

DIALECT = Dialect(
    "anthropic",
    AnthropicFold,
    encode=encode,
    subset=ANTHROPIC,
    base_url="https://api.anthropic.com",
    strict_only=True,
    can_force_tools=can_force_claude,
)
