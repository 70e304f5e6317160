"""Writes an Interactions request."""

from collections.abc import Iterator
from typing import Any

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
    has_images,
    text_of,
)
from .._dialect import Draft
from .._encoding import JSONObject, function_of, parts_of, present, text_block


def encode(prompt: Prompt) -> Draft:
    body = present(
        model=prompt.model,
        system_instruction=prompt.system,
        input=list(_steps(prompt)),
        stream=True,
        store=prompt.store,
        generation_config=present(
            temperature=prompt.temperature,
            max_output_tokens=prompt.max_tokens,
            tool_choice=_tool_choice(prompt.tool_choice),
            # Otherwise the arguments arrive whole, and an answer has no previews.
            stream_function_call_arguments=True if prompt.answer_tool else None,
        ),
        response_format=prompt.output and _response_format(prompt.output),
        tools=[{"type": "function", **function_of(tool)} for tool in prompt.tools],
    )
    return Draft(f"/{prompt.api_version or 'v1'}/interactions", body)


def _response_format(output: OutputSchema) -> JSONObject:
    return {"type": "text", "mime_type": "application/json", "schema": output.json_schema}


def _tool_choice(choice: str | Tool | None) -> str | JSONObject | None:
    if isinstance(choice, Tool):
        return {"allowed_tools": {"mode": "any", "tools": [choice.name]}}
    return "any" if choice == "required" else choice


def _steps(prompt: Prompt) -> Iterator[JSONObject]:
    for turn in prompt.turns:
        match turn:
            case UserTurn(content):
                yield {"type": "user_input", "content": parts_of(content, text_block, _image)}
            case AssistantTurn(native={"steps": steps}):
                yield from _replay(turn, steps)
            case AssistantTurn(text):
                if text:
                    yield {"type": "model_output", "content": [text_block(text)]}
                yield from map(_call, turn.calls)
            case ToolTurn(results):
                yield from map(_result, results)


def _image(image: Image) -> JSONObject:
    return present(type="image", uri=image.url, data=image.data, mime_type=image.media_type)


def _call(call: PastCall) -> JSONObject:
    return {"type": "function_call", "id": call.id, "name": call.name, "arguments": call.input}


def _result(result: ToolResult) -> JSONObject:
    content = result.content
    return present(
        type="function_result",
        call_id=result.call.id,
        name=result.call.name or None,
        result=parts_of(content, text_block, _image) if has_images(content) else text_of(content),
        is_error=result.is_error or None,
    )


def _replay(turn: AssistantTurn, steps: Any) -> Iterator[JSONObject]:
    for step, call in turn.pair(steps, lambda step: step.get("type") == "function_call"):
        if call:
            yield step | _call(call)
        elif any(value for field, value in step.items() if field != "type"):
            yield step
