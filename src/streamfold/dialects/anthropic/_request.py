"""Writes a Messages request."""

import base64
from collections.abc import Iterator

from ..._json.fields import present
from ..._reply import OtherContent, ReasoningPart, RefusalPart, Reply, TextPart
from ...prompt import (
    AssistantTurn,
    MediaPart,
    PastCall,
    Prompt,
    Rules,
    Tool,
    ToolResult,
    ToolTurn,
    UserTurn,
    essence_of,
    fit_turns,
    read_given,
)
from .._dialect import Draft
from .._encoding import (
    JSONObject,
    alternating,
    blocks_of,
    function_of,
    mark_in,
    mark_last,
    settings_of,
    text_block,
    text_or_blocks,
    unmarked,
    vertex_resource,
)
from .._way_back import (
    BINDING_BETA,
    data_of,
    is_thinking,
    native_of,
    reasoning_for,
    with_valid_thinking,
    without_trailing_thinking,
)

_VERSION = "2026-10-21"
_LAST_VERSION_WITH_SAMPLING = "2023-06-01"
_SERVER_CALLS = ("server_tool_use", "mcp_tool_use")
_DEFAULT_MAX_TOKENS = 16_384  # The API needs one.


def encode(prompt: Prompt) -> Draft:
    rules = prompt.rules
    messages = alternating(_messages(prompt))
    reasoning, binds = reasoning_for(prompt, messages)
    headers = {"anthropic-beta": BINDING_BETA} if binds else {}
    output_config = dict(reasoning.get("output_config", {}))
    if prompt.output:
        output_config["format"] = {"type": "json_schema", "schema": prompt.output.json_schema}
    body = present(
        **{"max_tokens": _DEFAULT_MAX_TOKENS} | settings_of(prompt, stop="stop_sequences"),
        system=text_or_blocks(prompt.system_content, text_block, _media, rules) or None,
        messages=messages,
        stream=True,
        **reasoning | {"output_config": output_config or None},
        tools=_tools(prompt) or None,
        tool_choice=_tool_choice(prompt) or None,
    )
    samples = prompt.temperature is not None or prompt.top_p is not None
    version = prompt.api_version or (_LAST_VERSION_WITH_SAMPLING if samples else _VERSION)
    if prompt.vertex_parent is None:
        headers["anthropic-version"] = version
        return Draft("/v1/messages", {"model": prompt.model, **body}, headers)
    # Vertex has a name of its own for the older version.
    body["anthropic_version"] = "vertex-2023-10-16" if version < _VERSION else version
    resource = vertex_resource(prompt.model, prompt.vertex_parent, "anthropic")
    return Draft(f"/v1{resource}:streamRawPredict", body, headers)


def resume(body: JSONObject, reply: Reply) -> JSONObject:
    """A paused turn goes back as it is, as the last message, and its code runs on where it was."""
    body = present(container=reply.choices[0].continuation_token) | body
    turn = fit_turns(read_given([reply]), "anthropic", Rules())[0]
    assert isinstance(turn, AssistantTurn)
    *earlier, last = body["messages"]
    said = last["content"]
    tail = [(last["role"], [text_block(said)] if isinstance(said, str) else said)]
    return body | {"messages": earlier + alternating([*tail, ("assistant", _said(turn, Rules()))])}


def _tools(prompt: Prompt) -> list[JSONObject]:
    tools = []
    for tool in prompt.tools:
        # Otherwise each argument is held back until it is whole, and an answer has no previews.
        eager = tool.name == prompt.answer_tool
        flags = present(strict=tool.strict or None, eager_input_streaming=eager or None)
        tools.append(function_of(tool, "input_schema") | flags)
        if tool.cache:
            mark_last(tools, prompt.rules, tool.cache)
    return tools


def _tool_choice(prompt: Prompt) -> JSONObject:
    choice = prompt.tool_choice
    if isinstance(choice, Tool):
        chosen = {"type": "tool", "name": choice.name}
    else:
        chosen = present(type="any" if choice == "required" else choice)
    if prompt.parallel_tool_calls is False and choice != "none":
        return {"type": "auto", **chosen, "disable_parallel_tool_use": True}
    return chosen


def _messages(prompt: Prompt) -> Iterator[tuple[str, list[JSONObject]]]:
    rules = prompt.rules
    for turn in prompt.turns:
        if isinstance(turn, AssistantTurn):
            yield "assistant", _said(turn, rules)
        elif isinstance(turn, UserTurn):
            yield "user", blocks_of(turn.content, text_block, _media, rules)
        elif isinstance(turn, ToolTurn):
            for result in turn.results:
                yield "user", _result(result, rules)


def _media(part: MediaPart) -> JSONObject:
    media_type = essence_of(part.media_type)
    source: JSONObject
    if part.file_id:
        source = {"type": "file", "file_id": part.file_id}
    elif part.url:
        source = {"type": "url", "url": part.url}
    elif part.kind == "image" or media_type == "application/pdf":
        source = {"type": "base64", "media_type": media_type, "data": part.data}
    else:
        text = base64.b64decode(part.data or "").decode(errors="replace")
        source = {"type": "text", "media_type": "text/plain", "data": text}
    if part.kind != "document":
        return {"type": part.kind, "source": source}
    cited = {"enabled": True} if part.citations else None
    notes = present(title=part.name, context=part.context, citations=cited)
    return {"type": "document", "source": source, **notes}


def _result(result: ToolResult, rules: Rules) -> list[JSONObject]:
    block = present(
        type="tool_result",
        tool_use_id=result.call.id,
        content=blocks_of(unmarked(result.content), text_block, _media, rules) or None,
        is_error=result.is_error or None,
    )
    blocks = [block]
    if mark := mark_in(result.content):
        mark_last(blocks, rules, mark.ttl)
    return blocks


def _said(turn: AssistantTurn, rules: Rules) -> list[JSONObject]:
    blocks: list[JSONObject] = []
    for part in with_valid_thinking(turn, rules):
        if isinstance(part, (TextPart, RefusalPart)):
            if part.text.strip():
                blocks.append({**data_of(part), "type": "text", "text": part.text})
        elif isinstance(part, PastCall):
            call = {"type": "tool_use", "id": part.id, "name": part.name, "input": part.input}
            blocks.append({**data_of(part), **call})
        elif isinstance(part, ReasoningPart):
            thinking = {"type": "thinking", "thinking": part.text}
            blocks.append({"signature": "", **data_of(part), **thinking})
        elif isinstance(part, OtherContent):
            blocks.append(native_of(part))
        elif blocks and not is_thinking(blocks[-1]):
            mark_last(blocks, rules, part.ttl)
    if turn.foreign or turn.paused:
        return blocks
    # After a pause or beside a call, a server-side tool with no result yet runs in the next turn.
    if not turn.calls:
        answered = {str(block.get("tool_use_id")) for block in blocks}
        blocks = [
            block
            for block in blocks
            if block.get("type") not in _SERVER_CALLS or str(block.get("id")) in answered
        ]
    return without_trailing_thinking(blocks)
