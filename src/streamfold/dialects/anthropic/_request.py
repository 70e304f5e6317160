"""Writes a Messages request."""

from collections.abc import Iterator
from typing import Any

from ...prompt import AssistantTurn, Image, PastCall, Prompt, Tool, ToolResult, ToolTurn, UserTurn
from .._dialect import Draft
from .._encoding import (
    JSONObject,
    alternating,
    function_of,
    parts_of,
    present,
    text_block,
    without_trailing,
)

_VERSION = "2026-10-21"
_LAST_VERSION_WITH_TEMPERATURE = "2023-06-01"
_DEFAULT_MAX_TOKENS = 16_384  # The API has no default.


def encode(prompt: Prompt) -> Draft:
    output = prompt.output
    body = present(
        model=prompt.model,
        max_tokens=prompt.max_tokens or _DEFAULT_MAX_TOKENS,
        system=prompt.system,
        messages=alternating(_messages(prompt)),
        stream=True,
        temperature=prompt.temperature,
        output_config=output and {"format": {"type": "json_schema", "schema": output.json_schema}},
        tools=[_tool(tool, prompt) for tool in prompt.tools],
        tool_choice=_tool_choice(prompt.tool_choice),
    )
    version = _VERSION if prompt.temperature is None else _LAST_VERSION_WITH_TEMPERATURE
    return Draft("/v1/messages", body, {"anthropic-version": prompt.api_version or version})


def _tool(tool: Tool, prompt: Prompt) -> JSONObject:
    # Otherwise each argument is held back until it is whole, and an answer has no previews.
    eager = {"eager_input_streaming": True} if tool.name == prompt.answer_tool else {}
    return function_of(tool, "input_schema") | eager


def _tool_choice(choice: str | Tool | None) -> JSONObject:
    if isinstance(choice, Tool):
        return {"type": "tool", "name": choice.name}
    return present(type="any" if choice == "required" else choice)


def _messages(prompt: Prompt) -> Iterator[tuple[str, list[JSONObject]]]:
    for turn in prompt.turns:
        match turn:
            case UserTurn(content):
                yield "user", parts_of(content, text_block, _image)
            case AssistantTurn(native={"content": blocks, **envelope}):
                yield "assistant", _replay(turn, blocks, envelope.get("stop_reason"))
            case AssistantTurn(text):
                said = [text_block(text)] if text.strip() else []
                yield "assistant", [*said, *map(_call, turn.calls)]
            case ToolTurn(results):
                yield "user", [_result(result) for result in results]


def _image(image: Image) -> JSONObject:
    if image.url:
        return {"type": "image", "source": {"type": "url", "url": image.url}}
    source = {"type": "base64", "media_type": image.media_type, "data": image.data}
    return {"type": "image", "source": source}


def _call(call: PastCall) -> JSONObject:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": call.input}


def _result(result: ToolResult) -> JSONObject:
    return present(
        type="tool_result",
        tool_use_id=result.call.id,
        content=parts_of(result.content, text_block, _image),
        is_error=result.is_error or None,
    )


def _replay(turn: AssistantTurn, content: Any, stop_reason: object) -> list[JSONObject]:
    paired = turn.pair(content, lambda block: block.get("type") == "tool_use")
    blocks = [block | _call(call) if call else block for block, call in paired]
    # After these two stops, a server-side tool that has no result yet runs in the next turn.
    resumes = stop_reason in ("pause_turn", "tool_use")
    answered = [block.get("tool_use_id") for block in blocks]

    def is_whole(block: JSONObject) -> bool:
        match block.get("type"):
            case "text":
                return bool(str(block.get("text") or "").strip())
            case "thinking":
                return bool(block.get("signature"))
            case "server_tool_use" | "mcp_tool_use":
                return resumes or block.get("id") in answered
        return True

    return without_trailing(list(filter(is_whole, blocks)), _is_thinking)


def _is_thinking(block: JSONObject) -> bool:
    return block.get("type") in ("thinking", "redacted_thinking")
