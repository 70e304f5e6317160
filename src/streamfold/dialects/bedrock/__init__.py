"""Amazon Bedrock's ConverseStream."""

from .._dialect import Dialect, JSONObject
from .._fields import details_at
from .._subsets import BEDROCK
from ._fold import BedrockFold


def _recognizes(payload: JSONObject, kind: str) -> bool:
    is_event = kind.startswith(("messageSt", "contentBlock"))
    is_whole = "stopReason" in payload or "message" in details_at(payload, "output")
    # As boto3 gives it: {"throttlingException": {"message": "Slow down"}}.
    is_exception = kind.endswith("Exception") and kind in payload
    return is_event or is_whole or is_exception


DIALECT = Dialect(
    "bedrock",
    BedrockFold,
    recognizes=_recognizes,
    subset=BEDROCK,
    strict_only=True,
)
