"""The messages that an AG-UI client posts."""

from typing import Final

from .._reply import ReasoningPart, TextPart, ToolCall
from ..prompt import MediaPart
from ..prompt._internal import Fields, read_chat_call, read_content
from ._conversation import ADJACENT, Conversation
from ._ids import SPAN_ID

# The field of `MediaPart` for each type of source.
_SOURCES: Final = {"data": "data", "url": "url", "file": "file_id"}
# And for each key of a binary part, which was the only form before version 1.0.
_BINARY_KEYS: Final = {
    "data": "data",
    "url": "url",
    "id": "file_id",
    "mimeType": "media_type",
    "filename": "name",
}


def read_message(message: Fields, conversation: Conversation) -> None:
    id = message.text("id")
    role = message.text("role")
    if role in ("reasoning", "assistant"):
        _read_piece_of_reply(message, id, role, conversation)
    elif role == "tool":
        _read_result(message, conversation)
    elif role == "activity":
        message.leave_out()
    else:
        conversation.say(role, read_content(message, "content", _read_file), message)


def _read_piece_of_reply(message: Fields, id: str, role: str, conversation: Conversation) -> None:
    # The messages that we wrote for one reply share the start of their ids. A result may stand
    # between them.
    our_id = SPAN_ID.fullmatch(id)
    reply = conversation.assistant(message, our_id[1] if our_id else ADJACENT)
    reply.name = message.text("name") or reply.name
    text = message.text("content")
    said = ReasoningPart(text) if role == "reasoning" else TextPart(text)
    reply.add_with_token(said, message, "encryptedValue")
    for posted in message.objects("toolCalls"):
        call = read_chat_call(posted)
        without_vendor_data = ToolCall(posted.required("id"), call.name, call.arguments)
        reply.add_call(without_vendor_data, posted, "encryptedValue")


def _read_result(message: Fields, conversation: Conversation) -> None:
    error = message.text("error")
    content = read_content(message, "content", _read_file)
    is_error = bool(error or message.object("metadata").take("isError"))
    if error not in content:
        content += (error,)
    conversation.result(message, message.required("toolCallId"), content, is_error)


def _read_file(part: Fields) -> list[MediaPart]:
    kind = part.text("type")
    if kind == "binary":
        given = {name: part.text(key) for key, name in _BINARY_KEYS.items()}
        return [part.file("document", ("id" if given["file_id"] else "url",), **given)]
    if kind not in ("image", "audio", "video", "document"):
        part.unknown("type")
    source = part.object("source")
    form = source.text("type")
    if form not in _SOURCES:
        source.unknown("type", "a type of source")
    given = {_SOURCES[form]: source.text("value"), "media_type": source.text("mimeType")}
    return [part.file(kind, ("source", "value"), **given)]
