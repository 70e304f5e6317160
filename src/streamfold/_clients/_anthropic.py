"""Anthropic Messages."""

import json
import re
from typing import Any, Final

from .._reply import ReasoningPart, TextPart, ToolCall, VendorData
from ..prompt import Content, MediaPart
from ..prompt._internal import Fields, read_cache_mark, read_content
from ._client import names_a_file
from ._conversation import Conversation
from ._posted_reply import PostedReply, token_at

_DIALECT: Final = "anthropic"
# What only Claude makes: encrypted reasoning, a summary, and the work of the provider's own tools.
_NATIVE: Final = re.compile(
    r"redacted_thinking|compaction|fallback|mcp_tool_listing|(server|mcp)_tool_use|\w+_tool_result"
)
# These point into blocks that go on as plain text.
_LOST_CITATIONS: Final = ("search_result_location", "content_block_location")
# The field that holds a file, for each type of source.
_SOURCE_KEYS: Final = {"base64": "data", "text": "data", "url": "url", "file": "file_id"}


def read_message(message: Fields, conversation: Conversation) -> None:
    role = message.text("role")
    if role == "assistant":
        _read_reply(message, conversation)
        return
    content = read_content(message, "content", lambda block: _read_said(block, role, conversation))
    has_only_results = role == "user" and len(conversation.results) > 0 and not any(content)
    if role == "system":
        _add_system_message(message, content, conversation)
    elif not has_only_results:
        conversation.say(role, content, message)
    if role == "user":
        conversation.clear_passing_messages()


# What the user and the system say


def _add_system_message(message: Fields, content: Content, conversation: Conversation) -> None:
    """Its text may be for one turn only. Its effort and its changes of tools always last."""
    clear_at = message.text("clear_at")
    if clear_at == "next_user_message":
        conversation.say_in_passing(content, message)
    elif clear_at in ("", "never"):
        conversation.say("system", content, message)
    else:
        message.unknown("clear_at", "a time to clear a message")
    conversation.options.read_output_effort(message.object("output_config"))


def _read_said(block: Fields, role: str, conversation: Conversation) -> Content:
    """A block that is not text. Results and changes of tools add no content to their message."""
    kind = block.text("type")
    if kind == "tool_result" and role == "user":
        output = read_content(block, "content", read_block) + read_cache_mark(block)
        is_error = bool(block.take("is_error"))
        conversation.result(block, block.required("tool_use_id"), output, is_error)
        return ()
    if kind in ("tool_addition", "tool_removal") and role == "system":
        _read_tool_change(block, conversation)
        return ()
    return read_block(block)


def _read_tool_change(change: Fields, conversation: Conversation) -> None:
    tools = conversation.options.tools
    tool = change.object("tool")
    if tool.text("type") == "tool_definition":
        tools.read_one(tool.object("definition"))
    elif tool.text("type") != "tool_reference":
        change.leave_out()  # It is about an MCP server's tools, which are not passed on.
    elif change.text("type") == "tool_removal":
        tools.withdraw(tool.required("name"))
    else:
        tools.offer_again(tool.required("name"))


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
    about: dict[str, Any] = {
        "name": block.text("title"),
        "context": block.text("context"),
        "citations": block.object("citations").optional("enabled", bool),
    }
    if kind == "search_result":
        about["context"] = block.text("source")
        return _read_document_of_blocks(block, block, about)
    source = block.object("source")
    if kind == "document" and source.text("type") == "content":
        return _read_document_of_blocks(block, source, about)
    return (_read_file(block, source, about),)


def _read_file(block: Fields, source: Fields, about: dict[str, Any]) -> MediaPart:
    """`source` is such as `{"type": "base64", "media_type": "image/png", "data": "iVBOR"}`."""
    form = source.text("type")
    if form not in _SOURCE_KEYS:
        source.unknown("type", "a type of source")
    key = _SOURCE_KEYS[form]
    media_type = source.text("media_type")
    given: dict[str, Any] = {key: source.text(key), "media_type": media_type}
    if form == "text":
        given = {key: source.text(key).encode(), "media_type": media_type or "text/plain"}
    return block.file(block.text("type"), ("source", key), **about, **given)


def _read_document_of_blocks(block: Fields, holder: Fields, about: dict[str, Any]) -> Content:
    """The texts and images in `holder`. They stay a document only if Claude is to cite them."""
    content = read_content(holder, "content", _read_image)
    text = "\n\n".join([part for part in content if isinstance(part, str)])
    if not about["citations"] or not text.strip():
        return (about["name"], about["context"], *content)
    document = block.file("document", (), data=text.encode(), media_type="text/plain", **about)
    return (document, *[part for part in content if not isinstance(part, str)])


def _read_image(block: Fields) -> Content:
    if block.text("type") != "image":
        block.unknown("type", "text or an image")
    return read_block(block)


# What the assistant said


def _read_reply(message: Fields, conversation: Conversation) -> None:
    reply = conversation.assistant(message)
    reply.name = message.text("name")
    if isinstance(message.value.get("content"), str):
        reply.shown.append(TextPart(message.text("content")))
        return
    for block in message.objects("content"):
        marks = read_cache_mark(block)
        _read_reply_block(block, reply, conversation)
        reply.shown += marks


def _read_reply_block(block: Fields, reply: PostedReply, conversation: Conversation) -> None:
    kind = block.text("type")
    if kind == "text":
        block.ignore("parsed_output")  # The SDK's helpers add this.
        vendor = _read_citations(block, conversation)
        reply.shown.append(TextPart(block.text("text"), vendor=vendor))
    elif kind == "thinking":
        reply.add_with_token(_read_thinking(block), block, "signature")
    elif kind == "tool_use":
        reply.add_call(_read_call(block), block)
    elif kind == "redacted_thinking" and token_at(block, "data"):
        reply.add_with_token(None, block, "data")
    elif _NATIVE.fullmatch(kind):
        _read_claudes_own_block(block, reply, conversation)
    else:
        for part in read_block(block):
            reply.shown.append(TextPart(part) if isinstance(part, str) else part)


def _read_thinking(block: Fields) -> ReasoningPart:
    signature = "" if token_at(block, "signature") else block.text("signature")
    vendor = VendorData(_DIALECT, {"signature": signature}) if signature else None
    return ReasoningPart(block.text("thinking"), vendor=vendor)


def _read_call(block: Fields) -> ToolCall:
    data: dict[str, object] = {}
    if block.value.get("caller"):
        caller = block.object("caller")
        data["caller"] = {key: caller.text(key) for key in ("type", "tool_id") if caller.text(key)}
    if toolset := block.text("toolset_name"):
        data["toolset_name"] = toolset
    arguments = "{}" if block.take("input") is None else block.json("input")
    vendor = VendorData(_DIALECT, data) if data else None
    return ToolCall(block.required("id"), block.required("name"), arguments, vendor=vendor)


def _read_claudes_own_block(block: Fields, reply: PostedReply, conversation: Conversation) -> None:
    """Claude takes a summary or an MCP block only beside a setting that a client can't pass on."""
    kind = block.text("type")
    lacks_setting = conversation.client.gives_whole_request
    if kind == "compaction" and lacks_setting:
        for change in block.objects("tool_changes"):  # Those of the messages that it stands for
            _read_tool_change(change, conversation)
    if kind == "compaction" and lacks_setting and block.text("content"):
        reply.shown.append(TextPart(block.text("content")))
        return
    is_left_out = kind == "mcp_tool_listing" or (kind.startswith("mcp_") and lacks_setting)
    reply.add_native(_DIALECT, block, is_allowed=not is_left_out)


def _read_citations(block: Fields, conversation: Conversation) -> VendorData | None:
    if not block.elements("citations"):
        return None
    posted = json.loads(block.json("citations"))
    allow_files = conversation.client.allow_files
    kept = [citation for citation in posted if _can_go_back(citation, allow_files)]
    if kept != posted:
        block.unread["citations"] = posted
    return VendorData(_DIALECT, {"citations": kept}) if kept else None


def _can_go_back(citation: object, allow_files: bool) -> bool:
    if not isinstance(citation, dict) or citation.get("type") in _LOST_CITATIONS:
        return False
    return allow_files or not names_a_file(citation)
