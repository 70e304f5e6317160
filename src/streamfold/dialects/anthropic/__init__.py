"""Anthropic's Messages API."""

from typing import Any

from .._dialect import Dialect
from .._encoding import can_force_claude
from .._subsets import ANTHROPIC
from ._request import encode

__all__ = ["DIALECT"]


def _new_fold(builder: Any) -> Any:
    from ._fold import AnthropicFold

    return AnthropicFold(builder)


DIALECT = Dialect(
    "anthropic",
    _new_fold,
    encode=encode,
    subset=ANTHROPIC,
    base_url="https://api.anthropic.com",
    strict_only=True,
    can_force_tools=can_force_claude,
)
