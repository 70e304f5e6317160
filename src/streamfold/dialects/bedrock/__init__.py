"""Amazon Bedrock's ConverseStream."""

from typing import Any

from .._dialect import Dialect
from .._encoding import can_force_claude
from .._subsets import BEDROCK
from ._request import encode

__all__ = ["DIALECT"]


def _new_fold(builder: Any) -> Any:
    from ._fold import BedrockFold

    return BedrockFold(builder)


DIALECT = Dialect(
    "bedrock",
    _new_fold,
    encode=encode,
    subset=BEDROCK,
    strict_only=True,
    can_force_tools=can_force_claude,
)
