"""OpenAI's Chat Completions, and the many servers that copy it."""

from ..._reply import CHAT_REASONING_KEYS, CHAT_SIGNED_KEYS
from ...prompt import MEDIA_KINDS, Rules
from .._dialect import Dialect
from .._subsets import OPENAI
from ._fold import ChatFold
from ._request import encode

DIALECT = Dialect(
    "openai-chat",
    ChatFold,
    recognizes=lambda payload, kind: "choices" in payload,
    encode=encode,
    subset=OPENAI,
    base_url="https://api.openai.com/v1",
    rules=Rules(
        settings=("temperature", "top_p", "seed", "stop", "parallel_tool_calls"),
        strict_tools=True,
        anchored_patterns=True,
        effort_field="reasoning_effort",
        reasoning_back=(*CHAT_REASONING_KEYS, *CHAT_SIGNED_KEYS),
        media=MEDIA_KINDS,
        media_types=MEDIA_KINDS,
        result_media=(),
    ),
)
