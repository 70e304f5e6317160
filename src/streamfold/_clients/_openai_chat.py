"""OpenAI's Chat Completions. It stands on the reader of the app's own dicts, and adds tokens."""

import attrs

from .._reply import ReasoningPart, ToolCall, VendorData
from ..prompt import Content
from ..prompt._internal import Fields, read_assistant, read_cache_mark, read_content
from ._allow_list import allowed_data
from ._conversation import Conversation
from .tokens import PREFIX


def read_message(message: Fields, conversation: Conversation) -> None:
    role = message.text("role")
    if role == "assistant":
        _read_reply(message, conversation)
    elif role == "tool":
        id = message.text("tool_call_id")
        name = message.text("name")
        is_error = bool(message.take("is_error"))
        conversation.result(message, id, read_output(message, "content"), is_error, name)
    else:
        conversation.say(role, read_content(message, "content") + read_cache_mark(message), message)


def read_output(result: Fields, key: str) -> Content:
    """A tool's result is text or a list of parts. Anything else goes on as its JSON."""
    output = result.value.get(key)
    if output is None or isinstance(output, str) or _is_list_of_parts(output):
        return read_content(result, key) + read_cache_mark(result)
    return (result.json(key), *read_cache_mark(result))


def _is_list_of_parts(output: object) -> bool:
    if not isinstance(output, list):
        return False
    return all(isinstance(part, dict) and "type" in part for part in output)


def _read_reply(message: Fields, conversation: Conversation) -> None:
    message.forbid("function_call", "is not supported: send tool_calls")
    parts = read_assistant(message)
    reply = conversation.assistant(message)
    reply.name = message.text("name")
    reply.takes_quotes = True
    reply.add_with_token(None, message, "extra_content", "streamfold")
    details = _objects_already_read(message, "reasoning_details")
    posted_calls = iter(_objects_already_read(message, "tool_calls"))
    for detail in details:
        reply.add_with_token(None, detail, "data")
    for part in parts:
        if isinstance(part, (ReasoningPart, ToolCall)) and part.vendor:
            part = attrs.evolve(part, vendor=_without_tokens(part.vendor))
        if isinstance(part, ToolCall):
            call = conversation.options.tools.as_function(part)
            reply.add_call(call, next(posted_calls, message), "extra_content", "streamfold")
        else:
            reply.shown.append(part)


def _objects_already_read(message: Fields, key: str) -> list[Fields]:
    """The shared reader has been through them, so none of their keys is listed again."""
    if key not in message.value:
        return []
    objects = message.objects(key)
    for fields in objects:
        fields.unread.clear()
    return objects


def _without_tokens(vendor: VendorData) -> VendorData | None:
    """What a Chat server itself put on a message or a call."""
    allowed = allowed_data(vendor, None)
    # A message's fields are under `item`, and a call's are at the top.
    fields = allowed.data.get("item", allowed.data)
    details = fields.get("reasoning_details", [])
    details[:] = [detail for detail in details if not detail.get("data", "").startswith(PREFIX)]
    for empty_key in [key for key, value in fields.items() if not value]:
        del fields[empty_key]
    if fields:
        return allowed
    return VendorData(vendor.dialect, {}, vendor.field) if vendor.field else None
