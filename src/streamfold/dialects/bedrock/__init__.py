"""Amazon Bedrock's ConverseStream."""

from .._dialect import Dialect
from .._subsets import BEDROCK
from ._fold import BedrockFold
from ._request import encode

__all__ = ["DIALECT"]

DIALECT = Dialect(
    "bedrock",
    BedrockFold,
    recognizes=lambda payload, kind: (
        kind.startswith(("messageSt", "contentBlock")) or "stopReason" in payload
    ),
    encode=encode,
    subset=BEDROCK,
    strict_only=True,
)
