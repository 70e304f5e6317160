"""Amazon Bedrock's ConverseStream."""

from ...prompt import MEDIA_KINDS, MEDIA_TYPES, Rules
from .._dialect import Dialect
from .._subsets import BEDROCK
from ._fold import BedrockFold
from ._request import encode

_FORMATS = "png jpeg gif webp pdf csv doc docx xls xlsx html txt md"

DIALECT = Dialect(
    "bedrock",
    BedrockFold,
    recognizes=lambda payload, kind: (
        kind.startswith(("messageSt", "contentBlock")) or "stopReason" in payload
    ),
    encode=encode,
    subset=BEDROCK,
    strict_only=True,
    rules=Rules(
        settings=("temperature", "top_p", "stop"),
        tool_choices=("auto", "required", "named"),
        strict_tools=True,
        tool_names="[A-Za-z0-9_-]{1,64}",
        call_ids="[A-Za-z0-9_.:-]{1,64}",
        media=MEDIA_KINDS,
        media_types=("audio", "video", *(MEDIA_TYPES[ending] for ending in _FORMATS.split())),
        result_media=("image",),
        prefill="continued",
        user_first=True,
        blank_text=False,
        message_names=False,
    ),
)
