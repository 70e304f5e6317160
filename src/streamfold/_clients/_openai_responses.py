"""OpenAI's two formats. Both stand on the reader of the app's own dicts, and add the tokens."""

import re
from typing import Any, Final

import attrs

from .._reply import ReasoningPart, RefusalPart, TextPart, ToolCall, VendorData
from ..prompt import Content
from ..prompt._internal import (
    Fields,
    read_assistant,
    read_cache_mark,
    read_content,
    read_file,
    read_parts,
)
from ._conversation import ADJACENT, Conversation, PostedReply, token_at
from ._settings import STORED
from .tokens import PREFIX, allowed_data


def _read_output(result: Fields, key: str) -> Content:
    """A tool's result is text or a list of parts. Anything else goes on as its JSON."""
    output = result.value.get(key)
    is_parts = isinstance(output, list) and all(isinstance(p, dict) and "type" in p for p in output)
    is_text = output is None or isinstance(output, str)
    content = read_content(result, key) if is_text or is_parts else (result.json(key),)
    return content + read_cache_mark(result)


# Chat Completions


def read_chat(message: Fields, conversation: Conversation) -> None:
    role = message.text("role")
    if role == "assistant":
        _read_chat_reply(message, conversation)
    elif role == "tool":
        id, name = message.text("tool_call_id"), message.text("name")
        is_error = bool(message.take("is_error"))
        conversation.result(message, id, _read_output(message, "content"), is_error, name)
    else:
        conversation.say(role, read_content(message, "content") + read_cache_mark(message), message)


def _read_chat_reply(message: Fields, conversation: Conversation) -> None:
    message.forbid("function_call", "is not supported: send tool_calls")
    parts, reply = read_assistant(message), conversation.assistant(message)
    reply.name, reply.takes_quotes = message.text("name"), True
    reply.add_with_token(None, message, "extra_content", "streamfold")
    details, calls = message.objects("reasoning_details"), message.objects("tool_calls")
    for fields in details + calls:
        fields.unread.clear()  # The shared reader has been through them.
    for detail in details:
        reply.add_with_token(None, detail, "data")
    holders = iter(calls)
    for part in parts:
        if isinstance(part, (ReasoningPart, ToolCall)) and part.vendor:
            part = attrs.evolve(part, vendor=_without_tokens(part.vendor))
        if isinstance(part, ToolCall):
            call = conversation.settings.as_function(part)
            reply.add_call(call, next(holders, message), "extra_content", "streamfold")
        else:
            reply.shown.append(part)


def _without_tokens(vendor: VendorData) -> VendorData | None:
    """What a Chat server itself put on a message or a call."""
    allowed = allowed_data(vendor, None)
    holder = allowed.data.get("item", allowed.data)
    details = holder.get("reasoning_details", [])
    details[:] = [each for each in details if not each.get("data", "").startswith(PREFIX)]
    for key in [key for key, value in holder.items() if not value]:
        del holder[key]
    if holder:
        return allowed
    return VendorData(vendor.dialect, {}, vendor.field) if vendor.field else None


# Responses. The items from one reply stand in a row, until a result or a message.

_RESPONSES: Final = "openai-responses"
# Built-in tools that the client runs. Their calls go on as calls to functions.
_BUILT_IN = ("apply_patch", "computer", "local_shell", "shell", "tool_search")
_CALLS: Final = {f"{tool}_call" for tool in ("function", "custom_tool", *_BUILT_IN)}
# The work of the provider's own tools. Only a call that holds its own result goes back: the rest
# may declare tools or approve calls.
_NATIVE = re.compile(r"\w+_call(_output)?|mcp_\w+|program\w*|compaction")
_SELF_CONTAINED = re.compile(r"(?!video|clock|tool_search)\w+_call|compaction")


def read_item(item: Fields, conversation: Conversation) -> None:
    kind = item.text("type") or ("message" if "role" in item.value else "item_reference")
    item.ignore("id", "status")
    is_hosted = kind.startswith("tool_search") and item.text("execution") != "client"
    if kind == "message" and item.text("role") == "assistant":
        _read_answer(item, conversation.assistant(item, ADJACENT))
    elif kind == "message":
        read_chat(item, conversation)
    elif kind in _CALLS and not is_hosted:
        _read_call(item, kind, conversation)
    elif kind.endswith("_output") and kind.removesuffix("_output") in _CALLS:
        is_image = kind == "computer_call_output"
        content = (read_file(item.object("output")),) if is_image else _read_output(item, "output")
        id, is_error = item.text("call_id") or item.text("id"), item.text("status") == "failed"
        conversation.result(item, id, content, is_error, conversation.settings.name_at(item))
    elif kind == "reasoning" or (kind == "item_reference" and item.text("id").startswith("rs_")):
        _read_reasoning(item, conversation)
        if kind != "reasoning":
            item.leave_out()  # A model can answer without its stored reasoning.
    elif kind in ("additional_tools", "tool_search_output"):
        item.ignore("role")
        names = conversation.settings.read_tools(item)
        if is_hosted:
            item.leave_out()
        elif kind == "tool_search_output":
            found = f"These tools are available: {', '.join(names) or 'none'}."
            conversation.result(item, item.text("call_id"), (found,))
    elif kind == "agent_message":  # One of Codex's agents writes to another.
        heading = f"From {item.text('author')} to {item.text('recipient')}:"
        conversation.say("user", (heading, *read_content(item, "content")), item)
    elif _NATIVE.fullmatch(kind):
        is_tied = item.value.get("role") or item.value.get("approval_request_id")
        is_allowed = bool(_SELF_CONTAINED.fullmatch(kind)) and not is_tied
        conversation.assistant(item, ADJACENT).add_native(_RESPONSES, item, is_allowed=is_allowed)
    elif kind == "configuration_update":
        for key in ("tools", "text"):
            item.forbid(key, "can be set only for the whole request")
        conversation.settings.read_effort(item.object("reasoning"), "effort")
    elif kind in ("current_time_reminder", "reasoning_deadline"):
        item.leave_out()
    elif kind == "item_reference":
        item.refuse(f"is an item_reference, which {STORED}")
    else:
        item.unknown("type", "a type of item")


def _read_answer(item: Fields, reply: PostedReply) -> None:
    is_commentary, given = item.text("phase") == "commentary", read_parts(item, "content")
    parts = [TextPart(part, is_commentary) if isinstance(part, str) else part for part in given]
    if item.text("id"):
        said = [(part, "content") for part in parts if isinstance(part, (TextPart, RefusalPart))]
        rest = [part for part in parts if not isinstance(part, (TextPart, RefusalPart))]
        own = _own(item, reply, "id", "status", "phase") | {"type": "message"}
        parts = _as_item(said, own) + rest
    reply.shown += parts


def _read_reasoning(item: Fields, conversation: Conversation) -> None:
    reply = conversation.assistant(item, ADJACENT)
    pieces = [
        (ReasoningPart(text), field)
        for field in ("summary", "content")
        for text in read_parts(item, field, lambda piece: [piece.text("text")])
        if isinstance(text, str)
    ]
    if token_at(item, "encrypted_content"):
        whole = ReasoningPart("".join(part.text for part, _ in pieces))
        reply.add_with_token(whole, item, "encrypted_content")
        if reply.entries is not None:
            conversation.end_reply()
    else:
        keys = ("id", "encrypted_content", "format", "signature")
        own = {"type": "reasoning"} | {key: item.text(key) for key in keys if item.text(key)}
        reply.shown += _as_item(pieces or [(ReasoningPart(""), "summary")], own)


def _own(item: Fields, reply: PostedReply, *keys: str) -> dict[str, Any]:
    """An item's own fields. OpenAI takes reasoning only with the item that it led to."""
    fields: dict[str, Any] = {key: item.text(key) for key in keys}
    last = reply.shown[-1] if reply.shown else None
    if isinstance(last, ReasoningPart) and last.vendor and last.vendor.dialect == _RESPONSES:
        fields["after"] = last.vendor.data.get("item", {}).get("id")
    return {key: value for key, value in fields.items() if value}


def _as_item(pieces: list[tuple[Any, str]], item: dict[str, Any]) -> list[Any]:
    """The parts that reading this item from a stream would have given."""
    parts = []
    for position, (part, field) in enumerate(pieces):
        data: dict[str, Any] = {"annotations": []} if isinstance(part, TextPart) else {}
        data |= {"position": position, "item": item if position == len(pieces) - 1 else None}
        vendor = allowed_data(VendorData(_RESPONSES, data, field), None)
        parts.append(attrs.evolve(part, vendor=vendor))
    return parts


def _read_call(item: Fields, kind: str, conversation: Conversation) -> None:
    reply, settings = conversation.assistant(item, ADJACENT), conversation.settings
    item.ignore("parsed_arguments")
    if (name := kind.removesuffix("_call")) in _BUILT_IN:
        keys = ("operation", "action", "actions", "arguments")
        given = {key: item.take(key) for key in keys if item.value.get(key)}
        arguments, data = item.author.dump(given, item.path), _own(item, reply)
    else:
        name = item.required("name") and settings.name_at(item)
        arguments = item.text("arguments" if kind == "function_call" else "input")
        data = _own(item, reply, "id", *(() if settings.is_request else ("namespace",)))
        data |= {} if kind == "function_call" else {"type": kind}
    vendor = VendorData(_RESPONSES, data) if data else None
    call = ToolCall(item.text("call_id") or item.text("id") or None, name, arguments, vendor=vendor)
    reply.add_call(settings.as_function(call), item)
