"""Writes a Chat Completions request."""

import hashlib
import re
from collections.abc import Iterator

from ..._errors import MisuseError
from ...prompt import (
    AssistantTurn,
    Content,
    Image,
    PastCall,
    Prompt,
    SystemTurn,
    Tool,
    ToolResult,
    ToolTurn,
    UserTurn,
    has_images,
    text_of,
)
from .._dialect import Draft
from .._encoding import JSONObject, flagged, function_of, parts_of, present, text_block
from ._habits import Habits, habits_of

_SHORT_ID = re.compile(r"[A-Za-z0-9]{9}")


def encode(prompt: Prompt) -> Draft:
    habits = habits_of(prompt.host)
    response_format: JSONObject | None = None
    if (output := prompt.output) and habits.takes_json_schema:
        json_schema = {"name": output.name, "schema": output.json_schema, "strict": output.strict}
        response_format = {"type": "json_schema", "json_schema": json_schema}
    elif output:
        prompt = prompt.with_schema_instruction(output.json_schema)
        response_format = {"type": "json_object"}
    choice = prompt.tool_choice
    body = present(
        model=prompt.model,
        messages=list(_messages(prompt, habits)),
        stream=True,
        stream_options={"include_usage": True} if habits.takes_stream_options else None,
        store=prompt.store if prompt.store or habits.stores_by_default else None,
        temperature=prompt.temperature,
        response_format=response_format,
        tools=[_function(function_of(tool)) for tool in prompt.tools],
        tool_choice=_function({"name": choice.name}) if isinstance(choice, Tool) else choice,
        **{habits.token_cap_field: prompt.max_tokens},
    )
    return Draft("/chat/completions", body)


def _function(function: JSONObject) -> JSONObject:
    return {"type": "function", "function": function}


def _messages(prompt: Prompt, habits: Habits) -> Iterator[JSONObject]:
    for turn in prompt.turns:
        match turn:
            case SystemTurn(text):
                yield {"role": "system", "content": text}
            case UserTurn(content):
                yield {"role": "user", "content": _content(content)}
            case AssistantTurn() if turn.text or turn.calls:
                yield _assistant(turn, habits)
            case ToolTurn(results):
                yield from (_result(result, habits) for result in results)


def _content(content: Content) -> str | list[JSONObject]:
    return parts_of(content, text_block, _image) if has_images(content) else text_of(content)


def _image(image: Image) -> JSONObject:
    return {"type": "image_url", "image_url": present(url=image.as_url(), detail=image.detail)}


def _assistant(turn: AssistantTurn, habits: Habits) -> JSONObject:
    choices = (turn.native or {}).get("choices") or [{}]
    native = choices[0].get("message") or {}
    paired = turn.pair(native.get("tool_calls"), lambda block: True)
    calls = [_call(call, block, habits) for block, call in paired if call]
    keeps_parts = habits.takes_thinking_parts and isinstance(native.get("content"), list)
    content = native["content"] if keeps_parts else turn.text or None
    return {
        "role": "assistant",
        "content": content,
        **present(tool_calls=calls),
        **_echo(native, habits),
    }


def _call(call: PastCall, native: JSONObject, habits: Habits) -> JSONObject:
    match native:
        case {"type": "custom", "function": {"arguments": text}}:
            # A custom tool's input is free text, and not JSON.
            called = {"type": "custom", "custom": {"name": call.name, "input": text}}
        case _:
            called = _function({"name": call.name, "arguments": call.arguments})
    return {"id": _call_id(call, habits), **called, **_echo(native, habits)}


def _echo(native: JSONObject, habits: Habits) -> JSONObject:
    return present(**{field: native.get(field) for field in habits.echoed_fields})


def _result(result: ToolResult, habits: Habits) -> JSONObject:
    if has_images(result.content):
        raise MisuseError("openai-chat takes no image in a tool result; put it in a user message")
    call_id = _call_id(result.call, habits)
    return {"role": "tool", "tool_call_id": call_id, "content": text_of(flagged(result))}


def _call_id(call: PastCall, habits: Habits) -> str:
    if habits.short_call_ids and not _SHORT_ID.fullmatch(call.id):
        return hashlib.sha256(call.id.encode(errors="replace")).hexdigest()[:9]
    return call.id
