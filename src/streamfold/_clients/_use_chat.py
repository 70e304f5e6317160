"""The UI messages that Vercel's `useChat` posts. Each step of an assistant's is one reply."""

from typing import Final

from .._reply import ReasoningPart, TextPart, ToolCall
from ..prompt import MediaPart, ToolOutput
from ..prompt._internal import Fields, HistoryError, read_content
from ._client import Client
from ._conversation import Conversation
from ._posted_reply import PostedReply
from .approvals import call_asked_about
from .tokens import PREFIX, SEALED_PREFIX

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
        elif part.text("type") == "steering-message":  # The user spoke between two steps.
            conversation.say("user", read_content(part, "parts", _read_file), part)
            reply = conversation.assistant(message)
        elif _is_valid_object(part, message):
            reply.answer = TextPart(part.json("data"), is_object=True)
        else:
            _read_reply_part(part, reply, conversation)


def _is_valid_object(part: Fields, message: Fields) -> bool:
    """A writer sends an object as a data part, and says in the metadata when it is the answer."""
    if part.text("type") != "data-object":
        return False
    metadata = message.take("metadata")
    valid_parts = metadata.get("validParts") if isinstance(metadata, dict) else None
    id = part.take("id")
    return isinstance(valid_parts, dict) and isinstance(id, str) and id in valid_parts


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
        call = _with_exact_arguments(_read_call(part), part, conversation.client)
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
    has_failed = part.text("state") == "output-error"
    # Input that the server could not use was `rawInput` before version 7.
    key = "rawInput" if has_failed and part.take("input") is None else "input"
    part.ignore("rawInput")
    given = part.take(key)
    if given is None:
        return "{}"
    if isinstance(given, str) and has_failed:
        return given  # The page keeps input that was not JSON as its text.
    return part.json(key)


def _with_exact_arguments(posted: ToolCall, part: Fields, client: Client) -> ToolCall:
    """The call as the server asked about it, where the page has rounded its numbers.

    With a seal, refuse the approval of any other call.
    """
    if not part.value.get("approval"):
        return posted
    approval = part.object("approval")
    approval.unread.clear()  # `_read_outcome` lists what is unread in it.
    has_outcome = part.text("state") in ("output-available", "output-error", "output-denied")
    may_run = approval.value.get("approved") is True and not has_outcome
    needs_proof = may_run and client.seal is not None
    try:
        asked = _call_in_approval(approval, posted, client, must_be_sealed=needs_proof)
    except HistoryError:
        if needs_proof:
            raise
        return posted  # The id is the app's own, or its key has been retired.
    if asked is None and needs_proof:
        approval.refuse("is not what the server asked about this call", "id")
    return asked or posted


def _call_in_approval(
    approval: Fields, posted: ToolCall, client: Client, *, must_be_sealed: bool
) -> ToolCall | None:
    id = approval.text("id")
    if not id.startswith(SEALED_PREFIX if must_be_sealed else PREFIX):
        return None
    return call_asked_about(client.open_token(id, (*approval.path, "id")), posted)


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
            conversation.denied[id] = ToolOutput(call, denial, is_error=True)
    elif is_approved:
        conversation.approved.append(call)
