"""The messages that tell a model why its answer was not accepted."""

from typing import Any

from .._errors import (
    PendingCallsError,
    RefusalError,
    SchemaValidationError,
    StreamfoldError,
    TokenLimitError,
)
from .._reply import Reply, ToolCall

_MAX_ISSUES = 50


def feedback_on(error: StreamfoldError, text: str, reply: Reply, tool: str | None) -> list[Any]:
    """The model's own turn and then ours. `tool` is the one whose call was to hold the answer."""
    how = "as JSON alone" if tool is None else f"in one call to the tool {tool}"
    complaint = f"{_describe(error)}\nGive the whole answer again, {how}."
    calls = [call for call in reply.tool_calls if call.complete]

    messages: list[Reply | dict[str, Any]] = []
    if calls or reply.text.strip() or reply.refusal:
        messages.append(reply)
    # Vendors insist on a result for each whole call.
    messages += [_failed_result(call, tool, complaint) for call in calls]
    if any(call.name == tool for call in calls):  # Its result has the complaint.
        return messages

    if tool is not None and text.strip():
        # A call that was cut short cannot be sent back, so the complaint quotes it.
        complaint = f"You began a call to {tool} with:\n{text.strip()}\n\n{complaint}"
    elif not messages and not isinstance(error, SchemaValidationError | TokenLimitError):
        return []  # The stream failed before the model said anything.
    return [*messages, {"role": "user", "content": complaint}]


def _failed_result(call: ToolCall, tool: str | None, complaint: str) -> dict[str, Any]:
    content = complaint if call.name == tool else "This call was not run."
    naming = {"tool_call_id": call.id} if call.id else {"name": call.name}
    return {"role": "tool", **naming, "content": content, "is_error": True}


def _describe(error: StreamfoldError) -> str:
    if isinstance(error, SchemaValidationError):
        lines = [f"- {issue}" for issue in error.issues[:_MAX_ISSUES]]
        if len(error.issues) > _MAX_ISSUES:
            lines.append(f"- and {len(error.issues) - _MAX_ISSUES} more")
        return "\n".join(["Your answer is not valid:", *lines])
    if isinstance(error, TokenLimitError):
        return "Your answer was cut off, because it was too long. Be briefer."
    if isinstance(error, PendingCallsError | RefusalError):
        return "You gave no answer."
    # The words of a provider or transport are not for the model.
    return "Your answer did not arrive whole."
