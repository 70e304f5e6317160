"""The UI messages that Vercel's `useChat` posts. Each step of an assistant's is one reply."""

from typing import Final

from .._reply import ReasoningPart, TextPart, ToolCall
from ..prompt import MediaPart
from ..prompt._internal import Fields, HistoryError, read_content
from ._conversation import Conversation
from ._posted_reply import PostedReply
from .tokens import SEALED_PREFIX, approval_entry

DENIED: Final = "The user denied this call."


def read_message(message: Fields, conversation: Conversation) -> None:
    message.ignore("id", "metadata")
    conversation.approved.clear()
    conversation.denied.clear()
    role = message.text("role")
    if role != "assistant":
        conversation.say(role, read_content(message, "parts", _read_file), message)
        return
    reply = conversation.assistant(message)
    for part in message.objects("parts"):
        part.ignore("id")
        if part.text("type") == "step-start":
            reply = conversation.assistant(message)
        else:
            _read_reply_part(part, reply, conversation)


def _read_reply_part(part: Fields, reply: PostedReply, conversation: Conversation) -> None:
    kind = part.text("type")
    state = part.text("state")
    is_call = kind == "dynamic-tool" or kind.startswith("tool-")
    if kind in ("text", "reasoning"):
        said = TextPart(part.text("text")) if kind == "text" else ReasoningPart(part.text("text"))
        reply.add_with_token(said, part, "providerMetadata", "streamfold", "token")
    elif kind == "file":
        try:
            reply.shown += _read_file(part)
        except HistoryError:  # The page keeps what it was sent, and the chat must survive.
            part.leave_out()
    elif is_call and state != "input-streaming":
        call = _read_call(part)
        reply.add_call(call, part, "callProviderMetadata", "streamfold", "token")
        _read_outcome(part, call, conversation)
    else:  # Sources and data parts are for the page, and so is a call that was cut off.
        part.leave_out()


def _read_file(part: Fields) -> list[MediaPart]:
    if part.text("type").startswith("data-"):
        part.leave_out()
        return []
    if part.text("type") != "file":
        part.unknown("type")
    about = {"media_type": part.text("mediaType"), "name": part.text("filename")}
    return [part.file("document", ("url",), url=part.text("url"), **about)]


def _read_call(part: Fields) -> ToolCall:
    """`{"type": "tool-pay", ...}`, or `{"type": "dynamic-tool", "toolName": "pay", ...}`."""
    id = part.required("toolCallId")
    kind = part.text("type")
    name = kind.removeprefix("tool-") if kind.startswith("tool-") else ""
    arguments = _read_arguments(part)
    return ToolCall(id, name or part.required("toolName"), arguments)


def _read_arguments(part: Fields) -> str:
    given = part.take("input")
    if given is None:
        return "{}"
    if isinstance(given, str) and part.text("state") == "output-error":
        return given  # The page keeps input that was not JSON as its text.
    return part.json("input")


def _read_outcome(part: Fields, call: ToolCall, conversation: Conversation) -> None:
    """Add the call's result, or the user's answer to whether it may run."""
    id = part.text("toolCallId")
    state = part.text("state")
    approval = part.object("approval")
    approval.ignore("id", "reason")
    is_approved = approval.optional("approved", bool)
    if state == "output-available":
        # Always as text, so that nothing in it is taken for a file.
        output = part.take("output")
        conversation.result(part, id, (output if isinstance(output, str) else part.json("output"),))
    elif state == "output-error":
        conversation.result(part, id, (part.text("errorText"),), is_error=True)
    elif state == "output-denied" or is_approved is False:
        denial = f"{DENIED} {approval.text('reason')}".strip()
        conversation.result(part, id, (denial,), is_error=True)
        if state != "output-denied":
            conversation.denied.append(id)
    elif is_approved:
        conversation.approved.append(call)
        if conversation.client.seal is not None:
            proof, path = approval.text("id"), (*approval.path, "id")
            token = proof.startswith(SEALED_PREFIX) and conversation.client.open_token(proof, path)
            if not token or token.entries != [approval_entry(call)]:
                approval.refuse("is not what the server asked about this call", "id")
