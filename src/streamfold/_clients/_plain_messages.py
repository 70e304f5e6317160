"""A short way for the messages that make up most of a long history: text, calls and results.

A message is *plain* if it has exactly the keys of one of the shapes below, with values of the right
types. Then no key of it can be unread and no mistake needs naming, so it needs no `Fields`. Each
reader adds such a message as its format's full reader would, and returns `False` for any other.
"""

from typing import Any, Final

from .._base.json.paths import Path
from .._reply import TextPart, ToolCall
from ._conversation import ADJACENT, Conversation
from ._ids import original_id

_SAID: Final = frozenset(["role", "content"])
_TEXT_BLOCK: Final = frozenset(["type", "text"])
_TOOL_USE: Final = frozenset(["type", "id", "name", "input"])
_TOOL_RESULT: Final = frozenset(["type", "tool_use_id", "content"])
_CHAT_CALLS: Final = frozenset(["role", "content", "tool_calls"])
_CHAT_CALL: Final = frozenset(["id", "type", "function"])
_CHAT_FUNCTION: Final = frozenset(["name", "arguments"])
_CHAT_RESULT: Final = frozenset(["role", "tool_call_id", "content"])
_CALL_ITEM: Final = frozenset(["type", "call_id", "name", "arguments"])
_RESULT_ITEM: Final = frozenset(["type", "call_id", "output"])


def read_anthropic(message: dict[Any, Any], path: Path, conversation: Conversation) -> bool:
    if message.keys() != _SAID:
        return False
    if _read_text_message(message, path, conversation, None):
        return True
    blocks = message["content"]
    if type(blocks) is not list or not blocks:
        return False
    if message["role"] == "assistant":
        return _read_anthropic_reply(blocks, path, conversation)
    return message["role"] == "user" and _read_anthropic_results(blocks, path, conversation)


def _read_anthropic_reply(blocks: list[Any], path: Path, conversation: Conversation) -> bool:
    for block in blocks:
        if not (_is_tool_use(block) or _text_of_block(block)):
            return False
    client = conversation.client
    reply = conversation.plain_assistant(path, None)
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            reply.shown.append(TextPart(block["text"]))
            continue
        call_path = (*path, "content", index)
        arguments = client.dump(block["input"], (*call_path, "input"))
        client.call_paths[block["id"]] = call_path
        reply.shown.append(ToolCall(block["id"], block["name"], arguments))
    return True


def _is_tool_use(block: Any) -> bool:
    if not (_has_shape(block, _TOOL_USE) and block["type"] == "tool_use"):
        return False
    return _is_id(block["id"]) and _is_text(block["name"]) and type(block["input"]) is dict


def _read_anthropic_results(blocks: list[Any], path: Path, conversation: Conversation) -> bool:
    for block in blocks:
        is_result = _has_shape(block, _TOOL_RESULT) and block["type"] == "tool_result"
        if not (is_result and _is_id(block["tool_use_id"]) and _text_of(block["content"])):
            return False
    for index, block in enumerate(blocks):
        text = _text_of(block["content"])
        conversation.plain_result((*path, "content", index), block["tool_use_id"], text)
    conversation.clear_passing_messages()
    return True


def read_chat(message: dict[Any, Any], path: Path, conversation: Conversation) -> bool:
    keys = message.keys()
    if keys == _SAID:
        return _read_text_message(message, path, conversation, None)
    if keys == _CHAT_CALLS:
        return message["role"] == "assistant" and _read_chat_calls(message, path, conversation)
    if keys != _CHAT_RESULT or message["role"] != "tool":
        return False
    return _read_result(message["tool_call_id"], message["content"], path, conversation)


def _read_chat_calls(message: dict[Any, Any], path: Path, conversation: Conversation) -> bool:
    text = message["content"]
    calls = message["tool_calls"]
    if not (text is None or type(text) is str) or type(calls) is not list:
        return False
    for call in calls:
        if not _is_chat_call(call):
            return False
    reply = conversation.plain_assistant(path, None)
    if text:
        reply.shown.append(TextPart(text))
    for index, call in enumerate(calls):
        call_path = (*path, "tool_calls", index)
        reply.shown.append(_call(call["id"], call["function"], call_path, conversation))
    return True


def _is_chat_call(call: Any) -> bool:
    if not (_has_shape(call, _CHAT_CALL) and _has_shape(call["function"], _CHAT_FUNCTION)):
        return False
    return _is_id(call["id"]) and _is_function(call["function"])


def read_responses(item: dict[Any, Any], path: Path, conversation: Conversation) -> bool:
    keys = item.keys()
    if keys == _SAID:
        return _read_text_message(item, path, conversation, ADJACENT)
    if keys == _RESULT_ITEM and item["type"] == "function_call_output":
        return _read_result(item["call_id"], item["output"], path, conversation)
    if keys != _CALL_ITEM or item["type"] != "function_call":
        return False
    # A call that follows reasoning is tied to it, which the full reader sees to.
    if not (_is_id(item["call_id"]) and _is_function(item) and conversation.is_reply_plain):
        return False
    reply = conversation.plain_assistant(path, ADJACENT)
    reply.shown.append(_call(item["call_id"], item, path, conversation))
    return True


def _read_text_message(
    message: dict[Any, Any], path: Path, conversation: Conversation, key: str | None
) -> bool:
    text = _text_of(message["content"])
    if not text:
        return False
    if message["role"] == "user":
        conversation.plain_question(path, text)
    elif message["role"] == "assistant":
        conversation.plain_assistant(path, key).shown.append(TextPart(text))
    else:
        return False
    return True


def _read_result(id: Any, content: Any, path: Path, conversation: Conversation) -> bool:
    text = _text_of(content)
    if not (text and _is_id(id)):
        return False
    conversation.plain_result(path, id, text)
    return True


def _call(id: str, function: dict[Any, Any], path: Path, conversation: Conversation) -> ToolCall:
    conversation.client.check_depth(function["arguments"], path)
    conversation.client.call_paths[id] = path
    return ToolCall(id, function["name"], function["arguments"])


def _text_of(content: Any) -> str:
    """The text of `"Hi"` or of `[{"type": "text", "text": "Hi"}]`, and "" for anything else."""
    if type(content) is str:
        return content
    if type(content) is list and len(content) == 1:
        return _text_of_block(content[0])
    return ""


def _text_of_block(block: Any) -> str:
    if _has_shape(block, _TEXT_BLOCK) and block["type"] == "text" and type(block["text"]) is str:
        return block["text"]
    return ""


def _has_shape(value: Any, keys: frozenset[str]) -> bool:
    return type(value) is dict and value.keys() == keys


def _is_function(function: dict[Any, Any]) -> bool:
    return _is_text(function["name"]) and type(function["arguments"]) is str


def _is_text(value: Any) -> bool:
    return type(value) is str and value != ""


def _is_id(value: Any) -> bool:
    return _is_text(value) and original_id(value) == value
