"""The messages that tell a model why its answer was not accepted."""

from typing import Any

from .._errors import (
    PendingCallsError,
    RefusalError,
    SchemaValidationError,
    StreamfoldError,
    TokenLimitError,
)
from .._reply import Reply

_MAX_ISSUES = 50


def feedback_on(error: StreamfoldError, text: str, reply: Reply, tool: str | None) -> list[Any]:
    """The model's own turn and then ours. Vendors insist on a result for each whole call."""
    calls = [call for call in reply.tool_calls if call.complete]
    how = "as JSON alone" if tool is None else f"in one call to the tool {tool}"
    complaint = f"{_describe(error)}\nGive the whole answer again, {how}."
    messages: list[Reply | dict[str, Any]] = []
    if calls or reply.text.strip() or reply.refusal:
        messages.append(reply)
    for call in calls:
        content = complaint if call.name == tool else "This call was not run."
        naming = {"tool_call_id": call.id} if call.id else {"name": call.name}
        messages.append({"role": "tool", **naming, "content": content, "is_error": True})
    if any(call.name == tool for call in calls):
        return messages
    if tool is not None and text.strip():
        # A call that was cut short cannot be sent back.
        complaint = f"You began a call to {tool} with:\n{text.strip()}\n\n{complaint}"
    elif not messages and not isinstance(error, SchemaValidationError | TokenLimitError):
        return []
    return [*messages, {"role": "user", "content": complaint}]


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
