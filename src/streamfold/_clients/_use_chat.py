"""The two browser formats. A page gives its messages, and in AG-UI its own tools, and no more."""

from .._reply import ReasoningPart, TextPart, ToolCall
from ..prompt import MediaPart
from ..prompt._internal import Fields, HistoryError, read_chat_call, read_content
from ._conversation import ADJACENT, Conversation, PostedReply
from ._ids import SPAN_ID
from .tokens import SEALED_PREFIX, approval_entry

# Vercel's UI messages


def read_vercel_message(message: Fields, conversation: Conversation) -> None:
    message.ignore("id", "metadata")
    conversation.approved, conversation.denied = [], []
    if (role := message.text("role")) != "assistant":
        conversation.say(role, read_content(message, "parts", _read_vercel_file), message)
        return
    reply = conversation.assistant(message)
    for part in message.objects("parts"):
        kind, state = part.text("type"), part.text("state")
        part.ignore("id")
        if kind == "step-start":
            reply = conversation.assistant(message)
        elif kind in ("text", "reasoning"):
            said = (TextPart if kind == "text" else ReasoningPart)(part.text("text"))
            reply.add_with_token(said, part, "providerMetadata", "streamfold", "token")
        elif kind == "file":
            try:
                reply.shown += _read_vercel_file(part)
            except HistoryError:  # The page keeps what it was sent, and the chat must survive.
                part.leave_out()
        elif (kind == "dynamic-tool" or kind.startswith("tool-")) and state != "input-streaming":
            _read_vercel_call(part, reply, conversation)
        else:  # Sources and data parts are for the page, and so is a call that was cut off.
            part.leave_out()


def _read_vercel_file(part: Fields) -> tuple[MediaPart, ...]:
    if part.text("type").startswith("data-"):
        part.leave_out()
        return ()
    if part.text("type") != "file":
        part.unknown("type")
    about = {"media_type": part.text("mediaType"), "name": part.text("filename")}
    return (part.file("document", ("url",), url=part.text("url"), **about),)


def _read_vercel_call(part: Fields, reply: PostedReply, conversation: Conversation) -> None:
    id, kind, state = part.required("toolCallId"), part.text("type"), part.text("state")
    name = kind.removeprefix("tool-") if kind.startswith("tool-") else ""
    given = part.take("input")
    # Input that was not JSON is kept as its text.
    is_raw = state == "output-error" and isinstance(given, str)
    arguments = given if is_raw else "{}" if given is None else part.json("input")
    call = ToolCall(id, name or part.required("toolName"), arguments)
    reply.add_call(call, part, "callProviderMetadata", "streamfold", "token")
    approval = part.object("approval")
    approval.ignore("id", "reason")
    is_approved = approval.optional("approved", bool)
    if state == "output-available":
        # Always as text, so that nothing in it is taken for a file.
        output = part.take("output")
        conversation.result(part, id, (output if isinstance(output, str) else part.json("output"),))
    elif state == "output-error":
        conversation.result(part, id, (part.text("errorText"),), True)
    elif state == "output-denied" or is_approved is False:
        reason = approval.text("reason")
        conversation.result(part, id, (f"The user denied this call. {reason}".strip(),), True)
        if state != "output-denied":
            conversation.denied.append(id)
    elif is_approved:
        conversation.approved.append(call)
        if conversation.client.seal is not None:
            proof, path = approval.text("id"), (*approval.path, "id")
            token = proof.startswith(SEALED_PREFIX) and conversation.client.open_token(proof, path)
            if not token or token.entries != [approval_entry(call)]:
                approval.refuse("is not what the server asked about this call", "id")


# AG-UI

_AG_UI_SOURCES = {"data": "data", "url": "url", "file": "file_id"}


def read_ag_ui_message(message: Fields, conversation: Conversation) -> None:
    id, role = message.text("id"), message.text("role")
    if role in ("reasoning", "assistant"):
        # The messages of one reply share the start of their ids. A result may stand between.
        ours = SPAN_ID.fullmatch(id)
        reply = conversation.assistant(message, ours[1] if ours else ADJACENT)
        reply.name = message.text("name") or reply.name
        said = (ReasoningPart if role == "reasoning" else TextPart)(message.text("content"))
        reply.add_with_token(said, message, "encryptedValue")
        for posted in message.objects("toolCalls"):
            call = read_chat_call(posted)
            plain = ToolCall(posted.required("id"), call.name, call.arguments)
            reply.add_call(plain, posted, "encryptedValue")
    elif role == "tool":
        error, content = message.text("error"), read_content(message, "content", _read_ag_ui_file)
        is_error = bool(error or message.object("metadata").take("isError"))
        content += () if error in content else (error,)
        conversation.result(message, message.required("toolCallId"), content, is_error)
    elif role == "activity":
        message.leave_out()
    else:
        conversation.say(role, read_content(message, "content", _read_ag_ui_file), message)


def _read_ag_ui_file(part: Fields) -> list[MediaPart]:
    kind = part.text("type")
    if kind == "binary":  # The form before version 1.0.
        keys = {"data": "data", "url": "url", "id": "file_id", "mimeType": "media_type"}
        given = {name: part.text(key) for key, name in (keys | {"filename": "name"}).items()}
        return [part.file("document", ("id" if given["file_id"] else "url",), **given)]
    if kind not in ("image", "audio", "video", "document"):
        part.unknown("type")
    source = part.object("source")
    name = _AG_UI_SOURCES.get(source.text("type")) or source.unknown("type", "a type of source")
    given = {name: source.text("value"), "media_type": source.text("mimeType")}
    return [part.file(kind, ("source", "value"), **given)]
