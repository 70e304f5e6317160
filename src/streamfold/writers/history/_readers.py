"""One message of each format. A field that says nothing to a model is passed over."""

from __future__ import annotations

import base64
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from ..._reply import (
    CHAT_SIGNED_KEYS,
    OtherContent,
    ReasoningPart,
    RefusalPart,
    TextPart,
    ToolCall,
    VendorData,
)
from ..formats._ag_ui import SPAN_ID
from ._conversation import ADJACENT, Content, Conversation, text_content
from ._node import Node
from ._screen import is_models_own
from ._turn import Turn, is_token

MediaReader = Callable[[Node, Conversation], Content]


def _parts(content: Node) -> Iterator[Node]:
    """A string stands for one text part."""
    if isinstance(content.value, str):
        return iter([Node({"type": "text", "text": content.value}, content.path)])
    return content.each_if_any()


def _content(content: Node, conversation: Conversation, read_media: MediaReader | None) -> Content:
    return [read for part in _parts(content) for read in _part(part, conversation, read_media)]


def _part(part: Node, conversation: Conversation, read_media: MediaReader | None) -> Content:
    if part["type"].text() == "text":
        return text_content(part["text"].text())
    if read_media is None:
        _refuse_part(part)
    return read_media(part, conversation)


def _refuse_part(part: Node) -> NoReturn:
    part["type"].unknown("a type of content that this message can hold")


def _call(call: Node, vendor: VendorData | None = None) -> ToolCall:
    function = call["function"]
    name, arguments = function["name"].name(), function["arguments"].text_if_any()
    return ToolCall(call["id"].name(), name, arguments, vendor=vendor)


# OpenAI Chat Completions

_CHAT_REASONING = ("reasoning_content", "reasoning", "reasoning_text")


def read_chat(message: Node, conversation: Conversation) -> None:
    role, content = message["role"], message["content"]
    match role.text():
        case "system" | "developer":
            conversation.system(_content(content, conversation, None), role)
        case "user":
            conversation.user(_content(content, conversation, _chat_media), content)
        case "tool":
            output = _content(content, conversation, _chat_media)
            conversation.result(message["tool_call_id"], output, False)
        case "assistant":
            _chat_assistant(message, conversation.assistant())
        case _:
            role.unknown("a role")


def _chat_assistant(message: Node, turn: Turn) -> None:
    item = {name: message[name].plain() for name in CHAT_SIGNED_KEYS if message[name]}
    turn.take_token(message.dig("extra_content", "streamfold"))
    for detail in message["reasoning_details"].each_if_any():
        if turn.take_token(detail.dig("data")):
            item.pop("reasoning_details", None)
    if isinstance(extra := item.get("extra_content"), dict) and extra.keys() == {"streamfold"}:
        del item["extra_content"]
    field = next((name for name in _CHAT_REASONING if message[name]), None)
    vendor = VendorData("openai-chat", {"position": 0, "item": item} if item else {}, field)
    turn.add(ReasoningPart(message[field].text() if field else "", vendor=vendor))

    for part in _parts(message["content"]):
        match part["type"].text():
            case "text":
                turn.add(TextPart(part["text"].text()))
            case "refusal":
                turn.add(RefusalPart(part["refusal"].text()))
            case _:
                _refuse_part(part)
    turn.add(RefusalPart(message["refusal"].text_if_any()))
    if message["function_call"]:
        message["function_call"].refuse("is not supported: send tool_calls")
    for call in message["tool_calls"].each_if_any():
        extra, token = call["extra_content"], call.dig("extra_content", "streamfold")
        own = VendorData("openai-chat", {"extra_content": extra.plain()}) if extra else None
        turn.add_call(_call(call, None if token else own), call, token)


def _chat_media(part: Node, conversation: Conversation) -> Content:
    match part["type"].text():
        case "image_url" if isinstance(part["image_url"].value, str):
            media = conversation.media("image", part, url=part["image_url"])
        case "image_url":
            image = part["image_url"]
            media = conversation.media("image", part, url=image["url"], detail=image["detail"])
        case "input_audio":
            audio = part["input_audio"]
            media_type = Node(f"audio/{audio['format'].name()}")
            media = conversation.media("audio", part, data=audio["data"], media_type=media_type)
        case "file":
            file = part["file"]
            # OpenAI documents base64 here, and shows a data: URL.
            source = "url" if file["file_data"].text_if_any().startswith("data:") else "data"
            given = {source: file["file_data"], "file_id": file["file_id"]}
            media = conversation.media("document", part, name=file["filename"], **given)
        case _:
            _refuse_part(part)
    return [media]


# Anthropic Messages


def read_anthropic(message: Node, conversation: Conversation) -> None:
    role, content = message["role"], message["content"]
    match role.text():
        case "system":
            conversation.system(_content(content, conversation, None), role)
        case "user":
            _anthropic_user(content, conversation)
        case "assistant":
            turn = conversation.assistant()
            for block in _parts(content):
                _anthropic_block(block, turn)
        case _:
            role.unknown("a role")
    if any(block["cache_control"] for block in _parts(content)):
        conversation.cache()


def _anthropic_user(content: Node, conversation: Conversation) -> None:
    said: Content = []
    has_results = False
    for block in _parts(content):
        if block["type"].text() == "tool_result":
            output = _content(block["content"], conversation, _anthropic_media)
            conversation.result(block["tool_use_id"], output, bool(block["is_error"]))
            has_results = True
        else:
            said += _part(block, conversation, _anthropic_media)
    if said or not has_results:
        conversation.user(said, content)


def _anthropic_block(block: Node, turn: Turn) -> None:
    def own(*names: str) -> VendorData | None:
        data = {name: block[name].plain() for name in names if block[name]}
        return VendorData("anthropic", data) if data else None

    match kind := block["type"].text():
        case "text":
            turn.add(TextPart(block["text"].text(), vendor=own("citations")))
        case "thinking":
            vendor = None if is_token(block["signature"]) else own("signature")
            turn.add(ReasoningPart(block["thinking"].text(), vendor=vendor), block["signature"])
        case "tool_use":
            id, name = block["id"].name(), block["name"].name()
            vendor = own("caller", "toolset_name")
            turn.add_call(ToolCall(id, name, _input(block["input"]), vendor=vendor), block)
        case "redacted_thinking" if is_token(block["data"]):
            turn.take_token(block["data"])
        case _ if is_models_own("anthropic", kind, block.value):
            native = {key: value for key, value in block.plain().items() if value is not None}
            native.pop("cache_control", None)
            turn.add(OtherContent(kind, native, vendor=VendorData("anthropic")))
        case _:
            _refuse_part(block)


def _anthropic_media(block: Node, conversation: Conversation) -> Content:
    kind = block["type"].text()
    if kind not in ("image", "document"):
        _refuse_part(block)
    source = block["source"]
    given = {"name": block["title"], "media_type": source["media_type"]}
    match source["type"].text():
        case "base64":
            given["data"] = source["data"]
        case "text":
            given["data"] = Node(base64.b64encode(source["data"].text().encode()).decode())
        case "url":
            given["url"] = source["url"]
        case "file":
            given["file_id"] = source["file_id"]
        case "content" if "source" not in block.path:
            return _content(source["content"], conversation, _anthropic_media)
        case _:
            source["type"].unknown("a type of source")
    return [conversation.media(kind, block, **given)]


def _input(value: Node) -> str:
    return "{}" if value.value is None else value.as_json()


# Vercel's UI messages


def read_vercel(message: Node, conversation: Conversation) -> None:
    role, parts = message["role"], message["parts"]
    match role.text():
        case "system":
            conversation.system(_content(parts, conversation, None), role)
        case "user":
            conversation.user(_content(parts, conversation, _vercel_media), parts)
        case "assistant":
            _vercel_assistant(parts, conversation)
        case _:
            role.unknown("a role")


def _vercel_assistant(parts: Node, conversation: Conversation) -> None:
    turn = conversation.assistant()
    for part in parts.each():
        kind = part["type"].text()
        token = part.dig("providerMetadata", "streamfold", "token")
        if kind == "step-start":
            turn = conversation.assistant()
        elif kind == "text":
            turn.add(TextPart(part["text"].text()), token)
        elif kind == "reasoning":
            turn.add(ReasoningPart(part["text"].text()), token)
        elif kind == "dynamic-tool" or kind.startswith("tool-"):
            _vercel_call(part, turn, conversation)


def _vercel_call(part: Node, turn: Turn, conversation: Conversation) -> None:
    id, state, given = part["toolCallId"], part["state"].text(), part["input"]
    if state == "input-streaming":
        return
    kind = part["type"].text()
    name = part["toolName"] if kind == "dynamic-tool" else Node(kind[5:], part["type"].path)
    # Input that was not JSON is kept as its text.
    is_raw = state == "output-error" and isinstance(given.value, str)
    call = ToolCall(id.name(), name.name(), given.text() if is_raw else _input(given))
    turn.add_call(call, part, part.dig("callProviderMetadata", "streamfold", "token"))
    if state == "output-available":
        # As text, or else a request would take a list in it for parts, and open their files.
        output = part["output"]
        text = output.text() if isinstance(output.value, str) else output.as_json()
        conversation.result(id, text_content(text), False)
    elif state == "output-error":
        conversation.result(id, text_content(part["errorText"].text_if_any()), True)
    elif state == "output-denied" or part.dig("approval", "approved").value is False:
        reason = part.dig("approval", "reason").text_if_any() or "The user denied this call."
        conversation.result(id, text_content(reason), True)


def _vercel_media(part: Node, conversation: Conversation) -> Content:
    kind = part["type"].text()
    if kind.startswith("data-"):
        return []
    if kind != "file":
        _refuse_part(part)
    given = {"url": part["url"], "media_type": part["mediaType"], "name": part["filename"]}
    return [conversation.media("document", part, **given)]


# AG-UI

_AG_UI_SOURCES = {"data": "data", "url": "url", "file": "file_id"}


def read_ag_ui(message: Node, conversation: Conversation) -> None:
    role, content = message["role"], message["content"]
    match role.text():
        case "system" | "developer":
            conversation.system(_content(content, conversation, None), role)
        case "user":
            conversation.user(_content(content, conversation, _ag_ui_media), content)
        case "tool":
            error = message["error"].text_if_any()
            output = _content(content, conversation, _ag_ui_media) or text_content(error)
            is_error = bool(error or message.dig("metadata", "isError"))
            conversation.result(message["toolCallId"], output, is_error)
        case "reasoning" | "assistant":
            # The messages of one reply share the start of their ids. A result may stand between.
            ours = SPAN_ID.fullmatch(message["id"].text_if_any())
            turn = conversation.assistant(ours[1] if ours else ADJACENT)
            make = ReasoningPart if role.value == "reasoning" else TextPart
            turn.add(make(content.text_if_any()), message["encryptedValue"])
            for call in message["toolCalls"].each_if_any():
                turn.add_call(_call(call), call, call["encryptedValue"])
        case "activity":
            pass
        case _:
            role.unknown("a role")


def _ag_ui_media(part: Node, conversation: Conversation) -> Content:
    kind = part["type"].text()
    given: dict[str, Any]
    if kind == "binary":
        # The form before version 1.0.
        given = {"data": part["data"], "url": part["url"], "file_id": part["id"]}
        given |= {"media_type": part["mimeType"], "name": part["filename"]}
        return [conversation.media("document", part, **given)]
    if kind not in ("image", "audio", "video", "document"):
        _refuse_part(part)
    source = part["source"]
    field = _AG_UI_SOURCES.get(source["type"].text()) or source["type"].unknown("a type of source")
    given = {field: source["value"], "media_type": source["mimeType"]}
    return [conversation.media(kind, part, **given)]
