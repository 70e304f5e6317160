"""Tells when a model wrote a tool call that its server passed on as plain text."""

import re
from typing import Final

# How Qwen, GLM, MiniMax, Seed, Kimi, Gemma, Mistral and DeepSeek begin a call.
_CALL_TAG: Final = r"(?i)<(\w+:)?tool_call>|<\|tool_call|<function=|\[tool_calls\]|<\uff5ctool▁call"
# The header of a gpt-oss message to a tool: `<|channel|>commentary to=functions.look<|message|>`.
_CALL_HEADER: Final = r"<\|(start|channel)\|>\w{1,20} {1,3}to=\w"


def has_call_tag(thought: str) -> bool:
    return re.search(_CALL_TAG, thought) is not None


def has_call_header(text: str) -> bool:
    return re.search(_CALL_HEADER, text) is not None


def opens_with_call_header(text: str) -> bool:
    """With no reasoning before it, a header later in the text may only be quoted."""
    return re.match(rf"\s*(<\|start\|>assistant)?{_CALL_HEADER}", text) is not None
