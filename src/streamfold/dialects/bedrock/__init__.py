"""Amazon Bedrock's ConverseStream."""

from .._dialect import Dialect, JSONObject
from .._subsets import BEDROCK
from ._fold import BedrockFold


def _recognizes(payload: JSONObject, kind: str) -> bool:
    return kind.startswith(("messageSt", "contentBlock")) or "stopReason" in payload


DIALECT = Dialect(
    "bedrock",
    BedrockFold,
    recognizes=_recognizes,
    subset=BEDROCK,
    strict_only=True,
)
