"""Anthropic Messages."""

import json
import re
from typing import Any, Final

from .._reply import ReasoningPart, TextPart, ToolCall, VendorData
from ..prompt import Content
from ..prompt._internal import Fields, read_cache_mark, read_content
from ._client import names_a_file
from ._conversation import Conversation, PostedReply, token_at

_DIALECT: Final = "anthropic"
# What only Claude makes: encrypted reasoning, a summary, and the work of the provider's own tools.
_NATIVE = re.compile(
    r"redacted_thinking|compaction|fallback|mcp_tool_listing|(server|mcp)_tool_use|\w+_tool_result"
)
# These point into blocks that go on as plain text.
_LOST_CITATIONS = ("search_result_location", "content_block_location")
_SOURCE_KEYS = {"base64": "data", "text": "data", "url": "url", "file": "file_id"}


def read_message(message: Fields, conversation: Conversation) -> None:
    role = message.text("role")
    if role == "assistant":
        reply = conversation.assistant(message)
        reply.name = message.text("name")
        if isinstance(message.value.get("content"), str):
            reply.shown.append(TextPart(message.text("content")))
        else:
            for block in message.objects("content"):
                marks = read_cache_mark(block)
                _read_answered(block, reply, conversation)
                reply.shown += marks
        return
    content = read_content(message, "content", lambda block: _read_said(block, role, conversation))
    if any(content) or role != "user" or not conversation.results:
        conversation.say(role, content, message)
    if role == "system":
        conversation.settings.read_effort(message.object("output_config"), "effort")


def _read_said(block: Fields, role: str, conversation: Conversation) -> Content:
    """A block of a user's or a system message. Some are no content of that message."""
    kind = block.text("type")
    if kind == "tool_result" and role == "user":
        output = read_content(block, "content", read_block) + read_cache_mark(block)
        is_error = bool(block.take("is_error"))
        conversation.result(block, block.required("tool_use_id"), output, is_error)
    elif kind in ("tool_addition", "tool_removal") and role == "system":
        if (tool := block.object("tool")).text("type") == "tool_definition":
            conversation.settings.read_tool(tool.object("definition"))
        else:
            block.leave_out()
    else:
        return read_block(block)
    return ()


def read_block(block: Fields) -> Content:
    """A block of content that is not text."""
    kind = block.text("type")
    if kind == "tool_reference":  # A tool search found it. Here every tool is loaded already.
        return (f"The tool {block.required('tool_name')} is available.",)
    if kind == "browser_state":
        block.ignore("tabs", "state_changes")
        return (block.author.dump(block.value, block.path),)
    if kind not in ("image", "document", "search_result"):
        block.unknown("type")
    about: dict[str, Any] = {"name": block.text("title"), "context": block.text("context")}
    citations = block.object("citations").optional("enabled", bool)
    if kind == "search_result":
        source, form, about["context"] = block, "content", block.text("source")
    else:
        source = block.object("source")
        form = source.text("type")
    if form in _SOURCE_KEYS:
        key, media_type = _SOURCE_KEYS[form], source.text("media_type")
        about[key] = source.text(key).encode() if form == "text" else source.text(key)
        about["media_type"] = media_type or ("text/plain" if form == "text" else "")
        return (block.file(kind, ("source", key), citations=citations, **about),)
    if form != "content" or kind == "image":
        source.unknown("type", "a type of source")
    content = read_content(source, "content", _read_image)
    text = "\n\n".join([part for part in content if isinstance(part, str)])
    if not citations or not text.strip():
        return (*about.values(), *content)
    # Claude cites only a document.
    about |= {"data": text.encode(), "media_type": "text/plain", "citations": True}
    return (block.file("document", (), **about), *[p for p in content if not isinstance(p, str)])


def _read_image(block: Fields) -> Content:
    if block.text("type") != "image":
        block.unknown("type", "text or an image")
    return read_block(block)


def _read_answered(block: Fields, reply: PostedReply, conversation: Conversation) -> None:
    kind = block.text("type")
    if kind == "text":
        block.ignore("parsed_output")  # The SDK's helpers add this.
        vendor = _citations(block, conversation) if block.elements("citations") else None
        reply.shown.append(TextPart(block.text("text"), vendor=vendor))
    elif kind == "thinking":
        signature = "" if token_at(block, "signature") else block.text("signature")
        vendor = VendorData(_DIALECT, {"signature": signature}) if signature else None
        reply.add_with_token(ReasoningPart(block.text(kind), vendor=vendor), block, "signature")
    elif kind == "tool_use":
        data: dict[str, object] = {}
        if block.value.get("caller"):
            caller = block.object("caller")
            data["caller"] = {k: caller.text(k) for k in ("type", "tool_id") if caller.text(k)}
        if toolset := block.text("toolset_name"):
            data["toolset_name"] = toolset
        arguments = "{}" if block.take("input") is None else block.json("input")
        vendor = VendorData(_DIALECT, data) if data else None
        call = ToolCall(block.required("id"), block.required("name"), arguments, vendor=vendor)
        reply.add_call(call, block)
    elif kind == "redacted_thinking" and token_at(block, "data"):
        reply.add_with_token(None, block, "data")
    elif kind == "compaction" and conversation.settings.is_request and block.text("content"):
        # Claude takes the block only beside a setting that is not passed on, as with MCP below.
        reply.shown.append(TextPart(block.text("content")))
    elif _NATIVE.fullmatch(kind):
        needs_server = conversation.settings.is_request or kind.endswith("listing")
        reply.add_native(_DIALECT, block, is_allowed=not (kind.startswith("mcp_") and needs_server))
    else:
        reply.shown += [TextPart(p) if isinstance(p, str) else p for p in read_block(block)]


def _citations(block: Fields, conversation: Conversation) -> VendorData | None:
    posted = json.loads(block.json("citations"))
    kept = [
        citation
        for citation in posted
        if isinstance(citation, dict) and citation.get("type") not in _LOST_CITATIONS
        if conversation.client.allow_files or not names_a_file(citation)
    ]
    if kept != posted:
        block.unread["citations"] = posted
    return VendorData(_DIALECT, {"citations": kept}) if kept else None
