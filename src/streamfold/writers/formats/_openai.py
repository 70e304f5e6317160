"""What OpenAI's two formats have in common."""

from __future__ import annotations

import json
from typing import Any

from .._faults import Fault
from .._span import Span
from .._values import DeclaredTool
from ._format import BuiltInFormat

_ERRORS = {
    "context-length": ("invalid_request_error", "context_length_exceeded"),
    "quota": ("insufficient_quota", "insufficient_quota"),
    "rate-limit": ("rate_limit_error", "rate_limit_exceeded"),
    "overloaded": ("server_error", "server_is_overloaded"),
}


class OpenAIFormat(BuiltInFormat):
    def error_body(self, fault: Fault) -> dict[str, Any]:
        other = "invalid_request_error" if fault.status < 500 else "server_error", fault.code
        kind, code = _ERRORS.get(fault.provider_kind, other)
        return {"error": {"message": fault.message, "type": kind, "param": None, "code": code}}

    def tool_of(self, call: Span) -> DeclaredTool:
        return self.settings.context.tools.get(call.name) or DeclaredTool(call.name)

    def is_custom(self, call: Span) -> bool:
        return call.name in self.settings.context.tools and self.tool_of(call).is_custom


def custom_input(call: Span) -> str:
    """The free text of a custom call, which the model wrote as `{"input": "..."}`.

    Other arguments pass as they are, so that the tool can tell the model what is wrong with them.
    """
    try:
        # Models often leave the line breaks of a patch unescaped.
        text = json.loads(call.text, strict=False)["input"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return call.text
    return text if isinstance(text, str) else call.text
