"""Writes an Interactions request."""

import base64
from collections.abc import Iterator

from ..._json.fields import present
from ..._reply import OtherContent, ReasoningPart, Reply
from ...prompt import (
    AssistantPart,
    AssistantTurn,
    CacheMark,
    MediaPart,
    PastCall,
    Prompt,
    Rules,
    Tool,
    ToolResult,
    ToolTurn,
    UserTurn,
)
from .._dialect import Draft
from .._encoding import (
    JSONObject,
    blocks_of,
    function_of,
    google_uri,
    settings_of,
    text_block,
    text_or_blocks,
)
from .._way_back import (
    FOREIGN_SIGNATURE,
    continuation_token,
    data_of,
    extras_of,
    field_of,
    groups_of,
    native_of,
)


def encode(prompt: Prompt) -> Draft:
    response_format = None
    if prompt.output or prompt.json_mode:
        schema = prompt.output and prompt.output.json_schema
        response_format = present(type="text", mime_type="application/json", schema=schema)
    config = present(
        **settings_of(prompt, stop="stop_sequences", max_tokens="max_output_tokens"),
        tool_choice=_tool_choice(prompt),
        # Otherwise the arguments arrive whole, and an answer has no previews.
        stream_function_call_arguments=True if prompt.answer_tool else None,
        **prompt.reasoning,
    )
    body = present(
        model=prompt.model,
        system_instruction=prompt.system,
        input=list(_steps(prompt)),
        stream=True,
        store=prompt.store,
        generation_config=config or None,
        response_format=response_format,
        tools=[{"type": "function", **function_of(tool)} for tool in prompt.tools] or None,
    )
    return Draft(f"/{prompt.api_version or 'v1'}{prompt.vertex_parent or ''}/interactions", body)


def resume(body: JSONObject, reply: Reply) -> JSONObject:
    """A stored interaction is named, in place of its input."""
    body = body | {"continuation_token": continuation_token(reply)}
    if body.get("store") is not False and reply.id:
        body.pop("input", None)
        body["previous_interaction_id"] = reply.id
    return body


def _tool_choice(prompt: Prompt) -> str | JSONObject | None:
    choice = prompt.tool_choice
    if isinstance(choice, Tool):
        return {"allowed_tools": {"mode": "any", "tools": [choice.name]}}
    if choice in (None, "auto") and any(tool.strict for tool in prompt.tools):
        return "validated"
    return "any" if choice == "required" else choice


def _steps(prompt: Prompt) -> Iterator[JSONObject]:
    for turn in prompt.turns:
        match turn:
            case UserTurn(content):
                blocks = blocks_of(content, text_block, _media, prompt.rules)
                yield {"type": "user_input", "content": blocks}
            case AssistantTurn():
                yield from _signed(list(filter(_says_something, _said(turn))), prompt.rules)
            case ToolTurn(results):
                yield from (_result(result, prompt.rules) for result in results)


def _media(part: MediaPart) -> JSONObject:
    return present(type=part.kind, uri=google_uri(part), data=part.data, mime_type=part.media_type)


def _result(result: ToolResult, rules: Rules) -> JSONObject:
    return present(
        type="function_result",
        call_id=result.call.id,
        name=result.call.name or None,
        result=text_or_blocks(result.content, text_block, _media, rules),
        is_error=result.is_error or None,
    )


def _said(turn: AssistantTurn) -> Iterator[JSONObject]:
    for group in groups_of(turn.parts):
        part = group.parts[0]
        if isinstance(part, PastCall):
            call = {"id": part.id, "name": part.name, "arguments": part.input}
            yield {**data_of(part), "type": "function_call", **call}
        elif isinstance(part, OtherContent) and field_of(part) is None:
            yield native_of(part)
        elif group.item is not None:
            pieces = [piece for piece in map(_piece, group.parts) if piece] or None
            if group.item.get("type") == "thought":
                yield {**group.item, **present(summary=pieces)}
            else:
                yield {**group.item, **present(type="model_output", content=pieces)}
        elif not isinstance(part, ReasoningPart) and field_of(part) != "summary":
            # A thought is nothing without its signature, but output needs none.
            yield {"type": "model_output", "content": list(filter(None, [_piece(part)]))}


def _signed(steps: list[JSONObject], rules: Rules) -> list[JSONObject]:
    """A turn's first call needs a signature: its own, or that of a thought before it."""
    for step in steps if rules.signed_calls else ():
        if step.get("type") == "function_call" and not step.get("signature"):
            step["signature"] = base64.b64encode(FOREIGN_SIGNATURE.encode()).decode()
        if step.get("signature"):
            break
    return steps


def _piece(part: AssistantPart) -> JSONObject:
    assert not isinstance(part, PastCall | CacheMark)
    if isinstance(part, OtherContent):
        return native_of(part)
    return extras_of(part) | text_block(part.text) if part.text else {}


def _says_something(step: JSONObject) -> bool:
    return any(value for field, value in step.items() if field != "type")
