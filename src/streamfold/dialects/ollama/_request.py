"""Writes a request for Ollama's own chat endpoint."""

from collections.abc import Iterator

from ..._json.fields import present
from ..._reply import ReasoningPart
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
from .._encoding import JSONObject, flagged, function_of, media_in, settings_of, unsendable


def encode(prompt: Prompt) -> Draft:
    tools = () if prompt.tool_choice == "none" else prompt.tools
    body = present(
        model=prompt.model,
        messages=list(_messages(prompt)),
        stream=True,
        format="json" if prompt.json_mode else prompt.output and prompt.output.json_schema,
        options=settings_of(prompt, max_tokens="num_predict") or None,
        tools=[{"type": "function", "function": function_of(tool)} for tool in tools] or None,
        **prompt.reasoning,
    )
    return Draft("/api/chat", body)


def _messages(prompt: Prompt) -> Iterator[JSONObject]:
    for turn in prompt.turns:
        match turn:
            case SystemTurn(content):
                yield _message("system", content)
            case UserTurn(content):
                yield _message("user", content)
            case AssistantTurn() if turn.text or turn.calls:
                thoughts = [part.text for part in turn.parts if isinstance(part, ReasoningPart)]
                yield _message("assistant", (turn.text,)) | present(
                    thinking="".join(thoughts) or None,
                    tool_calls=[_call(call) for call in turn.calls] or None,
                )
            case ToolTurn(results):
                for result in results:
                    yield _message("tool", flagged(result)) | {"tool_name": result.call.name}


def _message(role: str, content: Content) -> JSONObject:
    images = media_in(content)
    for image in images:
        if not image.data:
            raise unsendable(image, "pass the image's data")
    return present(role=role, content=text_of(content), images=[i.data for i in images] or None)


def _call(call: PastCall) -> JSONObject:
    return {"function": {"name": call.name, "arguments": call.input}}
