"""Chat Completions. Its messages have the reader of the app's own dicts, and then their tokens."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import attrs

from ..._reply import ReasoningPart, ToolCall, VendorData
from ...prompt._fields import Fields
from ...prompt._given import GivenMessage, GivenReply, GivenResult
from ...prompt._messages import read_chat_message
from .._allowed import allowed_data
from .._tokens import PREFIX
from ._conversation import Conversation

_TOKEN = ("extra_content", "streamfold")


def read_message(message: Fields, conversation: Conversation) -> None:
    match read_chat_message(message, conversation.client.place(message.path)):
        case GivenMessage(role="user", content=content):
            conversation.user(content, message)
        case GivenMessage(content=content):
            conversation.system(content, message)
        case GivenResult(_, id, name, content, is_error):
            conversation.result(message, id, content, is_error, name)
        case GivenReply() as given:
            _read_assistant(given, message, conversation)


def _read_assistant(given: GivenReply, message: Fields, conversation: Conversation) -> None:
    reply = conversation.assistant(message, takes_quotes=True)
    reply.name = given.name
    refuse_any(message, {"function_call": "is not supported: send tool_calls"})
    reply.add_with_token(None, message, *_TOKEN)
    for detail in _again(message, "reasoning_details"):
        reply.add_with_token(None, detail, "data")
    calls = iter(_again(message, "tool_calls"))
    for part in given.parts:
        if isinstance(part, (ReasoningPart, ToolCall)) and part.vendor:
            part = attrs.evolve(part, vendor=_without_tokens(part.vendor))
        if isinstance(part, ToolCall):
            reply.add_call(conversation.settings.as_function(part), next(calls), *_TOKEN)
        else:
            reply.add(part)


def _again(message: Fields, key: str) -> list[Fields]:
    """Objects that the shared reader has been through."""
    objects = message.objects(key) if key in message.value else []
    for fields in objects:
        fields.unread.clear()
    return objects


def _without_tokens(vendor: VendorData) -> VendorData | None:
    """What a Chat server itself put on a message or a call."""
    allowed = allowed_data(vendor, None)
    data: dict[str, Any] = allowed.data
    holder = data.get("item", data)
    details = holder.get("reasoning_details", [])
    details[:] = [each for each in details if not each.get("data", "").startswith(PREFIX)]
    for key in [key for key, value in holder.items() if not value]:
        del holder[key]
    if holder:
        return allowed
    return VendorData(vendor.dialect, {}, vendor.field) if vendor.field else None


def read_settings(body: Fields, conversation: Conversation) -> None:
    settings = conversation.settings
    refuse_any(body, {"functions": "is not supported: send tools"})
    if body.optional("n", int) not in (None, 1):
        body.refuse("must be 1, since a reply is passed on with one choice", "n")
    settings.copy(body, "temperature", "top_p", "seed", "stop", "max_tokens", random_seed="seed")
    settings.copy(body, "parallel_tool_calls", max_completion_tokens="max_tokens")
    for key in ("thinking", "reasoning"):
        if isinstance(body.value.get(key), Mapping):
            settings.read_thinking(body, key)
    settings.read_effort(body, "reasoning_effort")
    settings.read_format(body, "response_format")
    settings.include_usage = bool(body.object("stream_options").optional("include_usage", bool))
    for tool in body.objects("tools"):
        kind = tool.text("type") or ("function" if "function" in tool.value else "")
        if kind not in ("function", "custom"):
            settings.leave_out_tool(tool)
            continue
        inner = tool.object(kind) if kind in tool.value else tool
        name = settings.add_function(inner) if kind == "function" else settings.add_custom(inner)
        settings.cache_tool(name, inner)
        settings.cache_tool(name, tool)
    read_tool_choice(body, conversation)


def refuse_any(body: Fields, reasons: Mapping[str, str]) -> None:
    """Refuse the fields without which the answer would be wrong."""
    for key, reason in reasons.items():
        if body.value.get(key):
            body.refuse(reason, key)


def read_tool_choice(body: Fields, conversation: Conversation) -> None:
    """Chat has a choice's fields in an object under its type, and Responses beside the type."""
    settings, word = conversation.settings, body.value.get("tool_choice")
    if word is None or isinstance(word, str):
        word = body.text("tool_choice") or None
        # Mistral says "any", as Anthropic does.
        settings.put("tool_choice", "required" if word == "any" else word, body, "tool_choice")
        return
    choice = body.object("tool_choice")
    kind = choice.text("type")
    inner = choice.object(kind) if kind in choice.value else choice
    if kind == "allowed_tools":
        settings.allow_only(inner)
    elif kind in ("function", "custom"):
        settings.put("tool_choice", settings.name_at(inner), body, "tool_choice")
    else:
        conversation.client.leave_out(choice)
