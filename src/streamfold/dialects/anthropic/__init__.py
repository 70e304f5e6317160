"""Anthropic's Messages API."""

from ...prompt import Rules
from .._dialect import Dialect
from .._subsets import ANTHROPIC
from .._way_back import THINKING_BUDGET
from ._fold import AnthropicFold
from ._request import encode, resume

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
    rules=Rules(
        settings=("temperature", "top_p", "stop", "parallel_tool_calls"),
        strict_tools=True,
        anchored_patterns=True,
        call_ids="[A-Za-z0-9_-]{1,64}",
        default_max_tokens=16_384,
        **THINKING_BUDGET,
        cache_field="cache_control",
        caches_tools=True,
        cache_ttl=True,
        media=("image", "document"),
        media_types=("image", "application/pdf"),
        prefill="continued",
        user_first=True,
        blank_text=False,
        message_names=False,
    ),
)
