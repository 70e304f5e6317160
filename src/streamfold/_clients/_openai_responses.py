"""OpenAI's Responses. The items from one reply stand in a row, until a result or a message."""

import re
from typing import Any, Final

import attrs

from .._reply import ReasoningPart, RefusalPart, TextPart, ToolCall, VendorData
from ..prompt import Content
from ..prompt._internal import Fields, read_content, read_file, read_parts
from . import _openai_chat
from ._allow_list import allowed_data
from ._conversation import ADJACENT, Conversation
from ._posted_reply import PostedReply, token_at
from ._refusals import STORED

_DIALECT: Final = "openai-responses"
# Built-in tools that the client runs. Their calls go on as calls to functions.
_BUILT_IN: Final = ("apply_patch", "computer", "local_shell", "shell", "tool_search")
_CALLS: Final = {f"{tool}_call" for tool in ("function", "custom_tool", *_BUILT_IN)}
_RESULTS: Final = {f"{call}_output" for call in _CALLS}
# The work of the provider's own tools. Only a call that holds its own result goes back: the rest
# may declare tools or approve calls.
_NATIVE: Final = re.compile(r"\w+_call(_output)?|mcp_\w+|program\w*|compaction")
_SELF_CONTAINED: Final = re.compile(r"(?!video|clock|tool_search)\w+_call|compaction")


def as_items(input: object) -> object:
    """`input` may be missing, or be the user's text alone."""
    if input is None:
        return []
    return [{"role": "user", "content": input}] if isinstance(input, str) else input


def read_item(item: Fields, conversation: Conversation) -> None:
    kind = _kind_of(item)
    item.ignore("id", "status")
    if kind == "message":
        _read_message(item, conversation)
    elif kind in _CALLS and not _is_hosted_search(item, kind):
        _read_call(item, kind, conversation)
    elif kind in _RESULTS:
        _read_result(item, kind, conversation)
    elif kind == "reasoning":
        _read_reasoning(item, conversation)
    elif kind == "item_reference":
        _read_reference(item, conversation)
    elif kind in ("additional_tools", "tool_search_output"):
        _read_new_tools(item, kind, conversation)
    elif kind == "agent_message":  # One of Codex's agents writes to another.
        heading = f"From {item.text('author')} to {item.text('recipient')}:"
        conversation.say("user", (heading, *read_content(item, "content")), item)
    elif _NATIVE.fullmatch(kind):
        _read_providers_work(item, kind, conversation)
    elif kind == "configuration_update":
        _read_configuration(item, conversation)
    elif kind in ("current_time_reminder", "reasoning_deadline"):
        item.leave_out()
    else:
        item.unknown("type", "a type of item")


def _kind_of(item: Fields) -> str:
    """A message and a reference may leave their type out."""
    if kind := item.text("type"):
        return kind
    return "message" if "role" in item.value else "item_reference"


def _is_hosted_search(item: Fields, kind: str) -> bool:
    return kind.startswith("tool_search") and item.text("execution") != "client"


def _read_message(item: Fields, conversation: Conversation) -> None:
    if item.text("role") != "assistant":
        _openai_chat.read_message(item, conversation)
        return
    reply = conversation.assistant(item, ADJACENT)
    is_commentary = item.text("phase") == "commentary"
    given = read_parts(item, "content")
    parts = [TextPart(part, is_commentary) if isinstance(part, str) else part for part in given]
    if item.text("id"):
        said = [(part, "content") for part in parts if isinstance(part, (TextPart, RefusalPart))]
        rest = [part for part in parts if not isinstance(part, (TextPart, RefusalPart))]
        fields = _own_fields(item, reply, "id", "status", "phase") | {"type": "message"}
        parts = _parts_of_item(said, fields) + rest
    reply.shown += parts


def _read_reasoning(item: Fields, conversation: Conversation) -> None:
    reply = conversation.assistant(item, ADJACENT)
    pieces: list[tuple[Any, str]] = []
    for field in ("summary", "content"):
        texts = read_parts(item, field, _read_text)
        pieces += [(ReasoningPart(text), field) for text in texts if isinstance(text, str)]
    if token_at(item, "encrypted_content"):
        whole = ReasoningPart("".join([part.text for part, _ in pieces]))
        reply.add_with_token(whole, item, "encrypted_content")
        if reply.has_reply_token:
            conversation.end_reply()
    else:
        fields = _texts_at(item, "id", "encrypted_content", "format", "signature")
        pieces = pieces or [(ReasoningPart(""), "summary")]
        reply.shown += _parts_of_item(pieces, {"type": "reasoning"} | fields)


def _read_text(piece: Fields) -> list[str]:
    return [piece.text("text")]


def _read_reference(item: Fields, conversation: Conversation) -> None:
    if not item.text("id").startswith("rs_"):
        # The AI SDK's `createOpenAI()` sends these for its earlier answers, unless it is told.
        how = "`store: false`, which in the AI SDK is providerOptions: { openai: { store: false } }"
        item.refuse(f"is an item_reference, which {STORED}. Clients do that with {how}")
    _read_reasoning(item, conversation)
    item.leave_out()  # A model can answer without its stored reasoning.


def _read_call(item: Fields, kind: str, conversation: Conversation) -> None:
    reply = conversation.assistant(item, ADJACENT)
    tools = conversation.options.tools
    item.ignore("parsed_arguments")
    name = kind.removesuffix("_call")
    if name in _BUILT_IN:
        arguments = _arguments_of_built_in(item)
        data = _own_fields(item, reply)
    else:
        item.required("name")
        name = tools.name_at(item)
        arguments = item.text("arguments" if kind == "function_call" else "input")
        if conversation.client.gives_whole_request:  # The namespace is then in the tool's name.
            data = _own_fields(item, reply, "id")
        else:
            data = _own_fields(item, reply, "id", "namespace")
        if kind != "function_call":
            data["type"] = kind
    vendor = VendorData(_DIALECT, data) if data else None
    call = ToolCall(_call_id(item) or None, name, arguments, vendor=vendor)
    reply.add_call(tools.as_function(call), item)


def _arguments_of_built_in(item: Fields) -> str:
    """A `shell_call` gives `{"action": {"commands": ["ls"]}}`."""
    keys = ("operation", "action", "actions", "arguments")
    arguments = {key: item.take(key) for key in keys if item.value.get(key)}
    return item.author.dump(arguments, item.path)


def _read_result(item: Fields, kind: str, conversation: Conversation) -> None:
    content: Content
    if kind == "computer_call_output":
        content = (read_file(item.object("output")),)
    else:
        content = _openai_chat.read_output(item, "output")
    id = _call_id(item)
    is_error = item.text("status") == "failed"
    conversation.result(item, id, content, is_error, conversation.options.tools.name_at(item))


def _call_id(item: Fields) -> str:
    """A local shell's items have only an `id`."""
    return item.text("call_id") or item.text("id")


def _read_new_tools(item: Fields, kind: str, conversation: Conversation) -> None:
    item.ignore("role")
    is_hosted = _is_hosted_search(item, kind)
    names = conversation.options.tools.read_list(item)
    if is_hosted:
        item.leave_out()
    elif kind == "tool_search_output":
        found = f"These tools are available: {', '.join(names) or 'none'}."
        conversation.result(item, item.text("call_id"), (found,))


def _read_providers_work(item: Fields, kind: str, conversation: Conversation) -> None:
    # With a role it could pass for a message, and an approval's request is left out.
    needs_more = item.value.get("role") or item.value.get("approval_request_id")
    is_allowed = _SELF_CONTAINED.fullmatch(kind) is not None and not needs_more
    conversation.assistant(item, ADJACENT).add_native(_DIALECT, item, is_allowed=is_allowed)


def _read_configuration(item: Fields, conversation: Conversation) -> None:
    for key in ("tools", "text"):
        item.forbid(key, "can be set only for the whole request")
    conversation.options.read_reasoning_effort(item.object("reasoning"), "effort")


def _texts_at(item: Fields, *keys: str) -> dict[str, Any]:
    """Those of the item's strings that are not empty."""
    return {key: item.text(key) for key in keys if item.text(key)}


def _own_fields(item: Fields, reply: PostedReply, *keys: str) -> dict[str, Any]:
    """The item's fields at `keys`, and as `after` the id of the reasoning that led to it.

    OpenAI takes a reasoning item only with the item that it led to.
    """
    fields = _texts_at(item, *keys)
    before = reply.shown[-1] if reply.shown else None
    if isinstance(before, ReasoningPart) and before.vendor and before.vendor.dialect == _DIALECT:
        reasoning_id = before.vendor.data.get("item", {}).get("id")
        if reasoning_id:
            fields["after"] = reasoning_id
    return fields


def _parts_of_item(pieces: list[tuple[Any, str]], fields: dict[str, Any]) -> list[Any]:
    """The parts that reading this item from a stream would have given.

    Each piece is a part and the item's field that held it. The last one carries the `fields`.
    """
    parts = []
    for position, (part, field) in enumerate(pieces):
        data: dict[str, Any] = {"annotations": []} if isinstance(part, TextPart) else {}
        data["position"] = position
        if position == len(pieces) - 1:
            data["item"] = fields
        vendor = allowed_data(VendorData(_DIALECT, data, field), None)
        parts.append(attrs.evolve(part, vendor=vendor))
    return parts
