"""OpenAI's Responses API."""

from ...prompt import MEDIA_KINDS, Rules
from .._dialect import Dialect
from .._subsets import OPENAI
from ._fold import ResponsesFold
from ._request import encode

DIALECT = Dialect(
    "openai-responses",
    ResponsesFold,
    recognizes=lambda payload, kind: (
        kind.startswith("response.") or payload.get("object") == "response"
    ),
    encode=encode,
    subset=OPENAI,
    base_url="https://api.openai.com/v1",
    rules=Rules(
        settings=("temperature", "top_p", "parallel_tool_calls"),
        strict_tools=True,
        anchored_patterns=True,
        effort_field="reasoning.effort",
        reasoning_on={"reasoning.summary": "auto"},
        media=MEDIA_KINDS,
        media_types=MEDIA_KINDS,
        result_media=("image", "document"),
        message_names=False,
    ),
)
