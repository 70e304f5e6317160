"""Anthropic Messages."""

from __future__ import annotations

import json
import re

from ..._reply import ReasoningPart, TextPart, ToolCall, VendorData
from ...prompt import CacheMark, Content, MediaPart
from ...prompt._fields import Fields
from ...prompt._messages import read_cache_mark
from ._client import names_a_file
from ._conversation import Conversation
from ._reply import PostedReply, token_at

_DIALECT = "anthropic"
# What only Claude makes: encrypted reasoning, a summary, and the work of the provider's own tools.
_NATIVE = re.compile(
    r"redacted_thinking|compaction|fallback|mcp_tool_listing|(server|mcp)_tool_use|\w+_tool_result"
)
# These point into blocks that go on as plain text.
_LOST_CITATIONS = ("search_result_location", "content_block_location")
_CHOICES = {"auto": "auto", "any": "required", "none": "none"}


def read_message(message: Fields, conversation: Conversation) -> None:
    role, blocks = message.text("role"), blocks_at(message, "content")
    if role == "assistant":
        reply = conversation.assistant(message)
        reply.name = message.text("name") or None
        for block in blocks:
            marks = read_cache_mark(block)
            _read_assistant_block(block, reply, conversation)
            reply.add(*marks)
    elif role == "user":
        said = []
        for block in blocks:
            if block.text("type") != "tool_result":
                said.append(block)
            else:
                output = _content(blocks_at(block, "content")) + read_cache_mark(block)
                is_error = bool(block.take("is_error"))
                conversation.result(block, block.required("tool_use_id"), output, is_error)
        if ((content := _content(said)) and any(content)) or len(said) == len(blocks):
            conversation.user(content, message)
    elif role == "system":
        texts = [block for block in blocks if not _change_tools(block, conversation)]
        conversation.system(_content(texts), message)
        conversation.settings.read_effort(message.object("output_config"), "effort")
    else:
        message.unknown("role", "a role")


def blocks_at(holder: Fields, key: str) -> list[Fields]:
    """A string stands for one text block."""
    text = holder.take(key)
    if isinstance(text, str):
        return [Fields({"type": "text", "text": text}, (*holder.path, key), holder.author)]
    return holder.objects(key)


def _content(blocks: list[Fields]) -> Content:
    content: list[str | MediaPart | CacheMark] = []
    for block in blocks:
        match block.text("type"):
            case "text":
                content.append(block.text("text"))
            case "image" | "document" | "search_result":
                content += _read_file(block)
            case "tool_reference":  # A tool search found it. Here every tool is loaded already.
                content.append(f"The tool {block.required('tool_name')} is available.")
            case "browser_state":
                content.append(block.author.dump(block.value, block.path))
                block.ignore("tabs", "state_changes")
            case _:
                block.unknown("type", "a type of content that this message can hold")
        content += read_cache_mark(block)
    return tuple(content)


def _read_file(block: Fields) -> Content:
    kind = block.text("type")
    about = {"name": block.text("title"), "context": block.text("context")}
    citations = block.object("citations").optional("enabled", bool)
    if kind == "search_result":
        source, source_kind, about["context"] = block, "content", block.text("source")
    else:
        source = block.object("source")
        source_kind = source.text("type")
    if source_kind == "content":
        inner = blocks_at(source, "content")
        for each in inner:
            if each.text("type") not in ("text", "image") or "source" in block.path:
                source.refuse("can hold only text and images", "type")
        content = _content(inner)
        texts = [part for part in content if isinstance(part, str)]
        if not citations or not any(texts):
            return (*about.values(), *content)
        # Claude cites only a document.
        data = "\n\n".join(texts).encode()
        file = block.file(
            "document", (), data=data, media_type="text/plain", citations=True, **about
        )
        return (file, *(part for part in content if not isinstance(part, str)))
    keys = {"base64": "data", "text": "data", "url": "url", "file": "file_id"}
    key = keys.get(source_kind) or source.unknown("type", "a type of source")
    given: dict[str, object] = {key: source.text(key), "media_type": source.text("media_type")}
    if source_kind == "text":
        given = {key: source.text(key).encode(), "media_type": given["media_type"] or "text/plain"}
    return (block.file(kind, ("source", key), citations=citations, **about, **given),)


def _read_assistant_block(block: Fields, reply: PostedReply, conversation: Conversation) -> None:
    kind, is_request = block.text("type"), conversation.settings.is_request
    if kind == "text":
        block.ignore("parsed_output")  # The SDK's helpers add this.
        reply.add(TextPart(block.text("text"), vendor=_citations(block, conversation)))
    elif kind == "thinking":
        signature = "" if token_at(block, "signature") else block.text("signature")
        vendor = VendorData(_DIALECT, {"signature": signature}) if signature else None
        reply.add_with_token(ReasoningPart(block.text(kind), vendor=vendor), block, "signature")
    elif kind == "tool_use":
        data: dict[str, object] = {}
        if block.value.get("caller"):
            caller = block.object("caller")
            data["caller"] = {
                key: caller.text(key) for key in ("type", "tool_id") if caller.text(key)
            }
        if toolset := block.text("toolset_name"):
            data["toolset_name"] = toolset
        arguments = "{}" if block.take("input") is None else block.json("input")
        vendor = VendorData(_DIALECT, data) if data else None
        call = ToolCall(block.required("id"), block.required("name"), arguments, vendor=vendor)
        reply.add_call(call, block)
    elif kind == "redacted_thinking" and token_at(block, "data"):
        reply.add_with_token(None, block, "data")
    elif kind == "compaction" and is_request and block.text("content"):
        # Claude takes the block only beside a setting that is not passed on, as with MCP below.
        reply.add(TextPart(block.text("content")))
    elif _NATIVE.fullmatch(kind):
        is_mcp = kind.startswith("mcp_") and (is_request or kind.endswith("listing"))
        reply.add_native(_DIALECT, block, is_allowed=not is_mcp)
    elif kind in ("image", "document"):
        reply.add(*(TextPart(p) if isinstance(p, str) else p for p in _read_file(block)))
    else:
        block.unknown("type", "a type of content that this message can hold")


def _citations(block: Fields, conversation: Conversation) -> VendorData | None:
    if not block.elements("citations"):
        return None
    posted = json.loads(block.json("citations"))
    kept = [
        citation
        for citation in posted
        if isinstance(citation, dict) and citation.get("type") not in _LOST_CITATIONS
        if conversation.client.allow_files or not names_a_file(citation)
    ]
    if kept != posted:
        block.leave("citations")
    return VendorData(_DIALECT, {"citations": kept}) if kept else None


def _change_tools(block: Fields, conversation: Conversation) -> bool:
    """Take a system block that adds or removes a tool. False if it is any other."""
    kind, settings = block.text("type"), conversation.settings
    if kind not in ("tool_addition", "tool_removal"):
        return False
    tool = block.object("tool")
    if tool.text("type") == "tool_definition":
        _read_tool(tool.object("definition"), conversation)
    elif tool.text("type") != "tool_reference":
        conversation.client.leave_out(tool)
    elif kind == "tool_removal":
        settings.barred.add(tool.required("name"))
    else:
        settings.barred.discard(tool.required("name"))
    return True


def _read_tool(tool: Fields, conversation: Conversation) -> None:
    settings = conversation.settings
    if tool.text("type") in ("", "custom"):
        settings.cache_tool(settings.add_function(tool, "input_schema"), tool)
    else:
        settings.leave_out_tool(tool)


def read_settings(body: Fields, conversation: Conversation) -> None:
    settings = conversation.settings
    if body.object("thread").value.get("previous_message_id"):
        body.refuse("names a stored conversation: send the messages themselves", "thread")
    if body.value.get("system"):
        conversation.system(_content(blocks_at(body, "system")), body, "system")
    settings.copy(body, "temperature", "top_p", "max_tokens", stop_sequences="stop")
    output = body.object("output_config")
    settings.read_effort(output, "effort")
    settings.read_thinking(body, "thinking")
    settings.read_format(body, "output_format")
    settings.read_format(output, "format")
    for tool in body.objects("tools"):
        _read_tool(tool, conversation)
    choice = body.object("tool_choice")
    if kind := choice.text("type"):
        name = choice.required("name") if kind == "tool" else _CHOICES.get(kind)
        settings.put("tool_choice", name or choice.unknown("type", "a choice"), body, "tool_choice")
    if choice.optional("disable_parallel_tool_use", bool):
        settings.put("parallel_tool_calls", False, choice, "disable_parallel_tool_use")
