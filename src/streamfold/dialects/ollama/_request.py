"""Writes a request for Ollama's own chat endpoint."""

from collections.abc import Iterator

from ..._errors import MisuseError
from ...prompt import (
    AssistantTurn,
    Content,
    PastCall,
    Prompt,
    SystemTurn,
    ToolTurn,
    UserTurn,
    text_of,
)
from .._dialect import Draft
from .._encoding import JSONObject, flagged, function_of, images_of, present


def encode(prompt: Prompt) -> Draft:
    tools = () if prompt.tool_choice == "none" else prompt.tools
    body = present(
        model=prompt.model,
        messages=list(_messages(prompt)),
        stream=True,
        format=prompt.output and prompt.output.json_schema,
        options=present(temperature=prompt.temperature, num_predict=prompt.max_tokens),
        tools=[{"type": "function", "function": function_of(tool)} for tool in tools],
    )
    return Draft("/api/chat", body)


def can_force_tools(model: str) -> bool:
    """The endpoint has no tool choice."""
    return False


def _messages(prompt: Prompt) -> Iterator[JSONObject]:
    for turn in prompt.turns:
        match turn:
            case SystemTurn(text):
                yield {"role": "system", "content": text}
            case UserTurn(content):
                yield _message("user", content)
            case AssistantTurn(text) if text or turn.calls:
                native = (turn.native or {}).get("message") or {}
                yield _message("assistant", (text,)) | present(
                    thinking=native.get("thinking") or None,
                    tool_calls=[_call(call) for call in turn.calls],
                )
            case ToolTurn(results):
                for result in results:
                    yield _message("tool", flagged(result)) | {"tool_name": result.call.name}


def _message(role: str, content: Content) -> JSONObject:
    images = images_of(content)
    if any(image.url for image in images):
        raise MisuseError("ollama fetches no image from a url; pass the image's data")
    return present(role=role, content=text_of(content), images=[image.data for image in images])


def _call(call: PastCall) -> JSONObject:
    return {"function": {"name": call.name, "arguments": call.input}}
