"""Writes a streamGenerateContent request."""

from collections.abc import Iterator
from typing import Any

from ...prompt import (
    AssistantTurn,
    Image,
    PastCall,
    Prompt,
    Tool,
    ToolResult,
    ToolTurn,
    UserTurn,
    text_of,
)
from .._dialect import Draft
from .._encoding import JSONObject, function_of, images_of, parts_of, path_segment, present

# Gemini refuses a turn whose first call has no signature. This one marks another model's call.
_FOREIGN_SIGNATURE = "skip_thought_signature_validator"
_MODES = {"auto": "AUTO", "none": "NONE", "required": "ANY"}


def encode(prompt: Prompt) -> Draft:
    functions = [function_of(tool, "parametersJsonSchema") for tool in prompt.tools]
    config = present(temperature=prompt.temperature, maxOutputTokens=prompt.max_tokens)
    if prompt.output:
        config["responseMimeType"] = "application/json"
        config["responseJsonSchema"] = prompt.output.json_schema
    body = present(
        systemInstruction=prompt.system and {"role": "user", "parts": [_text(prompt.system)]},
        contents=[{"role": role, "parts": parts} for role, parts in _contents(prompt) if parts],
        generationConfig=config,
        tools=functions and [{"functionDeclarations": functions}],
        toolConfig=present(functionCallingConfig=_calling_config(prompt.tool_choice)),
    )
    version = prompt.api_version or "v1"
    return Draft(f"/{version}/{_resource(prompt.model)}:streamGenerateContent?alt=sse", body)


def _resource(model: str) -> str:
    collection, _, name = model.partition("/")
    if collection in ("models", "tunedModels"):
        return f"{collection}/{path_segment(name)}"
    return f"models/{path_segment(model)}"


def _calling_config(choice: str | Tool | None) -> JSONObject:
    if isinstance(choice, Tool):
        return {"mode": "ANY", "allowedFunctionNames": [choice.name]}
    return {"mode": _MODES[choice]} if choice else {}


def _contents(prompt: Prompt) -> Iterator[tuple[str, list[JSONObject]]]:
    for turn in prompt.turns:
        match turn:
            case UserTurn(content):
                yield "user", parts_of(content, _text, _image)
            case AssistantTurn(native={"candidates": [{"content": {"parts": parts}}, *_]}):
                yield "model", _replay(turn, parts)
            case AssistantTurn(text):
                calls = [_call(call) for call in turn.calls]
                if calls:
                    calls[0]["thoughtSignature"] = _FOREIGN_SIGNATURE
                yield "model", [_text(text), *calls] if text else calls
            case ToolTurn(results):
                yield "user", [_result(result) for result in results]


def _text(text: str) -> JSONObject:
    return {"text": text}


def _image(image: Image) -> JSONObject:
    if image.url:
        return {"fileData": present(fileUri=image.url, mimeType=image.media_type)}
    return {"inlineData": {"data": image.data, "mimeType": image.media_type}}


def _label(call: PastCall) -> JSONObject:
    """Calls and results that have no id pair by their order."""
    return present(id=None if call.invented_id else call.id, name=call.name)


def _call(call: PastCall) -> JSONObject:
    return {"functionCall": _label(call) | {"args": call.input}}


def _result(result: ToolResult) -> JSONObject:
    outcome = present(
        response={"error" if result.is_error else "output": text_of(result.content)},
        parts=[_image(image) for image in images_of(result.content)],
    )
    return {"functionResponse": _label(result.call) | outcome}


def _replay(turn: AssistantTurn, parts: Any) -> list[JSONObject]:
    return [
        part | _call(call) if call else part
        for part, call in turn.pair(parts, lambda part: "functionCall" in part)
        if any(value for field, value in part.items() if field != "thought")
    ]
