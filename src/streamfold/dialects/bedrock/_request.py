"""Writes a ConverseStream request."""

import json
from collections.abc import Iterator
from typing import Any

from ..._errors import MisuseError
from ...prompt import (
    AssistantTurn,
    Image,
    OutputSchema,
    PastCall,
    Prompt,
    Tool,
    ToolResult,
    ToolTurn,
    UserTurn,
)
from .._dialect import Draft
from .._encoding import JSONObject, alternating, parts_of, path_segment, present, without_trailing


def encode(prompt: Prompt) -> Draft:
    body = present(
        system=prompt.system and [_text(prompt.system)],
        messages=alternating(_messages(prompt)),
        inferenceConfig=present(temperature=prompt.temperature, maxTokens=prompt.max_tokens),
        outputConfig=prompt.output and _output_config(prompt.output),
        toolConfig=_tool_config(prompt),
    )
    return Draft(f"/model/{path_segment(prompt.model)}/converse-stream", body)


def _output_config(output: OutputSchema) -> JSONObject:
    json_schema = {"name": output.name, "schema": json.dumps(output.json_schema)}
    return {"textFormat": {"type": "json_schema", "structure": {"jsonSchema": json_schema}}}


def _tool_config(prompt: Prompt) -> JSONObject:
    """Bedrock refuses a conversation that has tool calls but declares no tools."""
    turns = [turn for turn in prompt.turns if isinstance(turn, AssistantTurn)]
    called = dict.fromkeys(call.name for turn in turns for call in turn.calls)
    if prompt.tool_choice == "none":
        if called:
            raise MisuseError("bedrock has no tool_choice 'none' once a tool has been called")
        return {}
    tools = prompt.tools or [Tool(name, {"type": "object"}) for name in called]
    return present(tools=[_tool(tool) for tool in tools], toolChoice=_choice(prompt.tool_choice))


def _tool(tool: Tool) -> JSONObject:
    spec = present(
        name=tool.name, description=tool.description or None, inputSchema={"json": tool.parameters}
    )
    return {"toolSpec": spec}


def _choice(choice: str | Tool | None) -> JSONObject:
    if isinstance(choice, Tool):
        return {"tool": {"name": choice.name}}
    return {"any" if choice == "required" else choice: {}} if choice else {}


def _messages(prompt: Prompt) -> Iterator[tuple[str, list[JSONObject]]]:
    for turn in prompt.turns:
        match turn:
            case UserTurn(content):
                yield "user", parts_of(content, _text, _image)
            case AssistantTurn(native={"output": {"message": {"content": blocks}}}):
                yield "assistant", _replay(turn, blocks)
            case AssistantTurn(text):
                said = [_text(text)] if text.strip() else []
                yield "assistant", [*said, *map(_call, turn.calls)]
            case ToolTurn(results):
                yield "user", [_result(result) for result in results]


def _text(text: str) -> JSONObject:
    return {"text": text}


def _image(image: Image) -> JSONObject:
    if image.media_type is None or not (image.data or image.as_url().startswith("s3://")):
        raise MisuseError("bedrock takes an image as data or an s3:// url, with a media_type")
    source = {"s3Location": {"uri": image.url}} if image.url else {"bytes": image.data}
    return {"image": {"format": image.media_type.removeprefix("image/"), "source": source}}


def _call(call: PastCall) -> JSONObject:
    return {"toolUse": {"toolUseId": call.id, "name": call.name, "input": call.input}}


def _result(result: ToolResult) -> JSONObject:
    outcome = {"toolUseId": result.call.id, "content": parts_of(result.content, _text, _image)}
    # Only some models accept a status, so success goes without one.
    return {"toolResult": outcome | ({"status": "error"} if result.is_error else {})}


def _replay(turn: AssistantTurn, content: Any) -> list[JSONObject]:
    paired = list(turn.pair(content, _is_call))
    answered = [
        block["toolResult"].get("toolUseId") for block, _ in paired if "toolResult" in block
    ]

    def is_whole(block: JSONObject) -> bool:
        match block:
            case {"text": text}:
                return bool(text.strip())
            case {"toolUse": server_side}:
                return server_side.get("toolUseId") in answered
        return True

    blocks = [_call(call) if call else block for block, call in paired if call or is_whole(block)]
    return without_trailing(blocks, lambda block: "reasoningContent" in block)


def _is_call(block: JSONObject) -> bool:
    return "toolUse" in block and block["toolUse"].get("type") != "server_tool_use"
