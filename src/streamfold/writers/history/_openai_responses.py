"""OpenAI's Responses. The items from one reply stand in a row, until a result or a message."""

from __future__ import annotations

import re
from typing import Any

import attrs

from ..._reply import ReasoningPart, RefusalPart, TextPart, ToolCall, VendorData
from ...prompt import CacheMark, Content, MediaPart
from ...prompt._fields import Fields
from ...prompt._messages import read_cache_mark, read_openai_file
from .._allowed import allowed_data
from ._anthropic import blocks_at
from ._conversation import ADJACENT, Conversation
from ._openai_chat import read_tool_choice, refuse_any
from ._reply import PostedReply, token_at

_DIALECT = "openai-responses"
_STORED = "names what the provider has stored: send the content itself"
_TEXTS = ("input_text", "output_text", "text")
# Built-in tools that the client runs, and where a call has its arguments. They go on as functions.
_CLIENT_CALLS = {
    "apply_patch_call": ("operation",),
    "computer_call": ("action", "actions"),
    "local_shell_call": ("action",),
    "shell_call": ("action",),
    "tool_search_call": ("arguments",),
}
_RESULTS = {f"{call}_output" for call in ("function_call", "custom_tool_call", *_CLIENT_CALLS)}
# The work of the provider's own tools. Only a call that holds its own result goes back: the rest
# may declare tools or approve calls.
_NATIVE = re.compile(r"\w+_call(_output)?|mcp_\w+|program\w*|compaction")
_SELF_CONTAINED = re.compile(r"(?!video|clock|tool_search)\w+_call|compaction")


def read_message(item: Fields, conversation: Conversation) -> None:
    kind = item.text("type") or ("message" if "role" in item.value else "item_reference")
    item.ignore("id", "status")
    is_hosted = kind.startswith("tool_search") and item.text("execution") != "client"
    if kind in ("additional_tools", "tool_search_output"):
        item.ignore("role")
        names = _read_tools(item, conversation)
        if kind == "tool_search_output" and not is_hosted:
            found = f"These tools are available: {', '.join(names) or 'none'}."
            conversation.result(item, item.text("call_id"), (found,))
        elif kind == "tool_search_output":
            conversation.client.leave_out(item)
    elif kind == "message":
        _read_said(item, conversation)
    elif kind == "agent_message":  # One of Codex's agents writes to another.
        heading = f"From {item.text('author')} to {item.text('recipient')}:"
        conversation.user((heading, *_content(item.objects("content"))), item)
    elif kind == "reasoning":
        _read_reasoning(item, conversation)
    elif kind in ("function_call", "custom_tool_call", *_CLIENT_CALLS) and not is_hosted:
        _read_call(item, kind, conversation)
    elif kind in _RESULTS:
        _read_result(item, conversation)
    elif _NATIVE.fullmatch(kind):
        is_tied = item.value.get("role") or item.value.get("approval_request_id")
        is_allowed = bool(_SELF_CONTAINED.fullmatch(kind)) and not is_tied
        conversation.assistant(item, ADJACENT).add_native(_DIALECT, item, is_allowed=is_allowed)
    elif kind == "configuration_update":
        refuse_any(item, dict.fromkeys(["tools", "text"], "can be set only for the whole request"))
        conversation.settings.read_effort(item.object("reasoning"), "effort")
    elif kind in ("current_time_reminder", "reasoning_deadline"):
        conversation.client.leave_out(item)
    elif kind == "item_reference":
        item.refuse(f"is an item_reference, which {_STORED}")
    else:
        item.unknown("type", "a type of item")


def _content(parts: list[Fields]) -> Content:
    content: list[str | MediaPart | CacheMark] = []
    for part in parts:
        if part.text("type") in _TEXTS:
            content.append(part.text("text"))
        elif part.text("type") == "computer_screenshot":
            key = "file_id" if part.value.get("file_id") else "image_url"
            content.append(
                part.file("image", (key,), **{key.removeprefix("image_"): part.text(key)})
            )
        else:
            content.append(read_openai_file(part))
        content += read_cache_mark(part)
    return tuple(content)


def _read_said(item: Fields, conversation: Conversation) -> None:
    role, parts = item.text("role"), blocks_at(item, "content")
    if role == "user":
        conversation.user(_content(parts) + read_cache_mark(item), item)
    elif role in ("system", "developer"):
        conversation.system(_content(parts) + read_cache_mark(item), item)
    elif role == "assistant":
        reply = conversation.assistant(item, ADJACENT)
        said: list[TextPart | RefusalPart] = []
        for part in parts:
            part.ignore("logprobs", "parsed")
            if part.text("type") == "refusal":
                said.append(RefusalPart(part.text("refusal")))
            elif part.text("type") in _TEXTS:
                said.append(TextPart(part.text("text"), item.text("phase") == "commentary"))
            else:
                reply.add(read_openai_file(part))
        if item.text("id"):
            own = _own(item, reply, "id", "status", "phase", type="message")
            said = _as_item([(part, "content") for part in said], own)
        reply.add(*said, *(mark for part in parts for mark in read_cache_mark(part)))
    else:
        item.unknown("role", "a role")


def _read_reasoning(item: Fields, conversation: Conversation) -> None:
    reply = conversation.assistant(item, ADJACENT)
    pieces = []
    for field in ("summary", "content"):
        for piece in item.objects(field):
            piece.ignore("type")
            pieces.append((ReasoningPart(piece.text("text")), field))
    if token_at(item, "encrypted_content"):
        text = "".join(part.text for part, _ in pieces)
        reply.add_with_token(ReasoningPart(text), item, "encrypted_content")
        if reply.entries is not None:
            conversation.end_reply()
    else:
        keys = ("id", "encrypted_content", "format", "signature")
        own = {"type": "reasoning"} | {key: item.text(key) for key in keys if item.text(key)}
        reply.add(*_as_item(pieces or [(ReasoningPart(""), "summary")], own))


def _own(item: Fields, reply: PostedReply, *keys: str, **more: str) -> dict[str, Any]:
    """An item's own fields. OpenAI takes reasoning only with the item that it led to."""
    fields = {key: item.text(key) for key in keys} | more
    last = reply.shown[-1] if reply.shown else None
    if isinstance(last, ReasoningPart) and last.vendor and last.vendor.dialect == _DIALECT:
        fields["after"] = last.vendor.data.get("item", {}).get("id")
    return {key: value for key, value in fields.items() if value}


def _as_item(pieces: list[tuple[Any, str]], item: dict[str, Any]) -> list[Any]:
    """The parts that reading this item from a stream would have given."""
    parts = []
    for position, (part, field) in enumerate(pieces):
        data: dict[str, Any] = {"annotations": []} if isinstance(part, TextPart) else {}
        data |= {"position": position, "item": item if position == len(pieces) - 1 else None}
        vendor = allowed_data(VendorData(_DIALECT, data, field), None)
        parts.append(attrs.evolve(part, vendor=vendor))
    return parts


def _read_call(item: Fields, kind: str, conversation: Conversation) -> None:
    reply, settings = conversation.assistant(item, ADJACENT), conversation.settings
    item.ignore("parsed_arguments")
    data = _own(item, reply, *(() if settings.is_request else ("namespace",)))
    if kind in _CLIENT_CALLS:
        given = {key: item.take(key) for key in _CLIENT_CALLS[kind] if item.value.get(key)}
        name, arguments = kind.removesuffix("_call"), item.author.dump(given, item.path)
    else:
        name = item.required("name") and settings.name_at(item)
        arguments = item.text("arguments" if kind == "function_call" else "input")
        data |= _own(item, reply, "id", type="" if kind == "function_call" else kind)
    vendor = VendorData(_DIALECT, data) if data else None
    call = ToolCall(item.text("call_id") or item.text("id") or None, name, arguments, vendor=vendor)
    reply.add_call(settings.as_function(call), item)


def _read_result(item: Fields, conversation: Conversation) -> None:
    kind, output = item.text("type"), item.take("output")
    if kind == "computer_call_output":
        content = _content([item.object("output")])
    elif isinstance(output, str | None) or (isinstance(output, list) and "shell" not in kind):
        content = _content(blocks_at(item, "output"))
    else:
        content = (item.json("output"),)
    id, is_error = item.text("call_id") or item.text("id"), item.text("status") == "failed"
    conversation.result(item, id, content, is_error, conversation.settings.name_at(item))


def _read_tools(holder: Fields, conversation: Conversation, namespace: str = "") -> list[str]:
    settings = conversation.settings
    names: list[str] = []
    # A namespace's description goes with its first tool.
    preface = f"{about}\n\n" if namespace and (about := holder.text("description")) else ""
    for tool in holder.objects("tools"):
        kind, own_preface = tool.text("type"), "" if names else preface
        if kind == "function":
            names.append(settings.add_function(tool, "parameters", namespace, own_preface))
        elif kind == "custom":
            names.append(settings.add_custom(tool, namespace, own_preface))
        elif kind == "namespace" and not namespace:
            names += _read_tools(tool, conversation, tool.required("name"))
        else:
            settings.leave_out_tool(tool)
    return names


def read_settings(body: Fields, conversation: Conversation) -> None:
    settings = conversation.settings
    refuse_any(body, dict.fromkeys(["previous_response_id", "conversation", "prompt"], _STORED))
    if instructions := body.text("instructions"):
        conversation.system((instructions,), body, "instructions")
    settings.copy(
        body, "temperature", "top_p", "parallel_tool_calls", max_output_tokens="max_tokens"
    )
    reasoning = body.object("reasoning")
    settings.read_effort(reasoning, "effort")
    if reasoning.value.get("effort"):
        reasoning.ignore("summary")  # Asking for an effort asks for the summary too.
    settings.read_format(body.object("text"), "format")
    if body.value.get("include") == ["reasoning.encrypted_content"]:
        body.ignore("include")
    _read_tools(body, conversation)
    read_tool_choice(body, conversation)
