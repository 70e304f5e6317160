"""Writes a Responses request."""

from collections.abc import Iterator
from typing import Any

from ...prompt import (
    AssistantTurn,
    Content,
    Image,
    OutputSchema,
    PastCall,
    Prompt,
    Tool,
    ToolTurn,
    UserTurn,
    has_images,
    text_of,
)
from .._dialect import Draft
from .._encoding import JSONObject, flagged, function_of, parts_of, present, without_trailing


def encode(prompt: Prompt) -> Draft:
    choice = prompt.tool_choice
    body = present(
        model=prompt.model,
        instructions=prompt.system,
        input=list(_items(prompt)),
        stream=True,
        store=prompt.store,
        temperature=prompt.temperature,
        max_output_tokens=prompt.max_tokens,
        text=prompt.output and _text_format(prompt.output),
        # Unless told otherwise, this API makes a tool strict and so every parameter required.
        tools=[{"type": "function", **function_of(tool), "strict": False} for tool in prompt.tools],
        tool_choice={"type": "function", "name": choice.name}
        if isinstance(choice, Tool)
        else choice,
    )
    return Draft("/responses", body)


def _text_format(output: OutputSchema) -> JSONObject:
    schema = {"name": output.name, "schema": output.json_schema, "strict": output.strict}
    return {"format": {"type": "json_schema", **schema}}


def _items(prompt: Prompt) -> Iterator[JSONObject]:
    for turn in prompt.turns:
        match turn:
            case UserTurn(content):
                yield {"role": "user", "content": _content(content)}
            case AssistantTurn(native={"output": output, **envelope}):
                items = _replay(turn, output, prompt.store)
                was_cut = envelope.get("status") != "completed"
                yield from without_trailing(items, _is_reasoning) if was_cut else items
            case AssistantTurn(text):
                if text:
                    # OpenAI infers the type, but llama.cpp needs it.
                    yield {"type": "message", "role": "assistant", "content": text}
                yield from map(_call, turn.calls)
            case ToolTurn(results):
                for result in results:
                    yield {
                        "type": "function_call_output",
                        "call_id": result.call.id,
                        "output": _content(flagged(result)),
                    }


def _content(content: Content) -> str | list[JSONObject]:
    return parts_of(content, _text, _image) if has_images(content) else text_of(content)


def _text(text: str) -> JSONObject:
    return {"type": "input_text", "text": text}


def _image(image: Image) -> JSONObject:
    return {"type": "input_image", "image_url": image.as_url(), "detail": image.detail or "auto"}


def _call(call: PastCall) -> JSONObject:
    return {
        "type": "function_call",
        "call_id": call.id,
        "name": call.name,
        "arguments": call.arguments,
    }


def _replay(turn: AssistantTurn, output: Any, stored: bool) -> list[JSONObject]:
    items = []
    lost_reasoning = False
    for item, call in turn.pair(output, lambda item: item.get("type") == "function_call"):
        if _is_reasoning(item):
            # A bare id refers to stored reasoning, and is a 404 if nothing was stored.
            if stored or item.get("encrypted_content") or item.get("content"):
                items.append(item)
            else:
                lost_reasoning = True
        elif call or item.get("type") == "message":
            # An item's id ties it to the reasoning before it, which must then be there.
            kept = present(**item | {"id": None}) if lost_reasoning else item
            if call or kept.get("content"):
                items.append(kept | _call(call) if call else kept)
        elif item.get("status") != "in_progress":
            items.append(item)
    return items


def _is_reasoning(item: JSONObject) -> bool:
    return item.get("type") == "reasoning"
