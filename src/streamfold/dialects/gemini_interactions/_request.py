"""Writes an Interactions request."""

import base64

from ..._base.json.fields import present
from ..._reply import OtherContent, ReasoningPart, Reply
from ...prompt import (
    AssistantPart,
    AssistantTurn,
    MediaPart,
    PastCall,
    Prompt,
    Rules,
    Tool,
    ToolResult,
    UserTurn,
)
from .._dialect import Draft
from .._encoding import (
    Encoder,
    JSONObject,
    function_of,
    output_schema_of,
    settings_of,
    streamed_tools,
)
from .._google import GOOGLE_RULES, continuation_token, google_mode, google_uri
from .._way_back import FOREIGN_SIGNATURE, data_of, extras_of, field_of, groups_of, native_of

RULES = Rules(
    **GOOGLE_RULES,
    streams_arguments=True,
    effort_field="thinking_level",
    reasoning_on={"thinking_summaries": "auto"},
)


def encode(prompt: Prompt) -> Draft:
    # Otherwise the arguments arrive whole, and an answer has no previews.
    wants_pieces = bool(prompt.answer_tool or streamed_tools(prompt))
    config = present(
        **settings_of(prompt, stop="stop_sequences", max_tokens="max_output_tokens"),
        tool_choice=_tool_choice(prompt),
        stream_function_call_arguments=wants_pieces or None,
        **prompt.reasoning,
    )
    body = present(
        model=prompt.model,
        system_instruction=prompt.system,
        input=_Encoder(prompt).messages(),
        stream=True,
        store=prompt.store,
        generation_config=config or None,
        response_format=_response_format(prompt),
        tools=[{"type": "function", **function_of(tool)} for tool in prompt.tools] or None,
    )
    return Draft(f"/{prompt.api_version or 'v1'}{prompt.vertex_parent or ''}/interactions", body)


def _tool_choice(prompt: Prompt) -> object:
    mode = google_mode(prompt)
    if isinstance(prompt.tool_choice, Tool):
        return {"allowed_tools": {"mode": mode, "tools": [prompt.tool_choice.name]}}
    return mode


def _response_format(prompt: Prompt) -> JSONObject | None:
    if prompt.output is None and not prompt.json_mode:
        return None
    return present(type="text", mime_type="application/json", schema=output_schema_of(prompt))


def resume(body: JSONObject, reply: Reply) -> JSONObject:
    """A stored interaction is named, in place of its input."""
    body = body | {"continuation_token": continuation_token(reply)}
    if body.get("store") is not False and reply.id:
        body.pop("input", None)
        body["previous_interaction_id"] = reply.id
    return body


class _Encoder(Encoder):
    def media(self, part: MediaPart) -> JSONObject:
        uri = google_uri(self.prompt, part)
        return present(type=part.kind, uri=uri, data=part.data, mime_type=part.media_type)

    def user(self, turn: UserTurn) -> list[JSONObject]:
        return [{"type": "user_input", "content": self.blocks(turn.content)}]

    def result(self, result: ToolResult) -> JSONObject:
        return present(
            type="function_result",
            call_id=result.call.id,
            name=result.call.name or None,
            result=self.text_or_blocks(result.content),
            is_error=result.is_error or None,
        )

    def assistant(self, turn: AssistantTurn) -> list[JSONObject]:
        steps = [_step(parts, item) for parts, item in groups_of(turn.parts)]
        steps = [step for step in steps if _has_content(step)]
        if self.rules.signed_calls:
            _sign_first_call(steps)
        return steps


def _has_content(step: JSONObject) -> bool:
    return any(value for key, value in step.items() if key != "type")


def _sign_first_call(steps: list[JSONObject]) -> None:
    """A turn's first call needs a signature: its own, or that of a thought before it."""
    for step in steps:
        if step.get("signature"):
            return
        if step.get("type") == "function_call":
            step["signature"] = base64.b64encode(FOREIGN_SIGNATURE.encode()).decode()
            return


def _step(parts: list[AssistantPart], item: JSONObject | None) -> JSONObject:
    """The step for a whole item with its other fields, or for one loose part. It may be empty."""
    part = parts[0]
    if isinstance(part, PastCall):
        call = {"id": part.id, "name": part.name, "arguments": part.input}
        return {**data_of(part), "type": "function_call", **call}
    if isinstance(part, OtherContent) and field_of(part) is None:  # It is a step by itself.
        return native_of(part)
    if item is None:
        # A thought is nothing without its signature, but output needs none.
        is_thought = isinstance(part, ReasoningPart) or field_of(part) == "summary"
        return {} if is_thought else {"type": "model_output", "content": _pieces(parts)}
    if item.get("type") == "thought":
        return {**item, **present(summary=_pieces(parts) or None)}
    return {**item, **present(type="model_output", content=_pieces(parts) or None)}


def _pieces(parts: list[AssistantPart]) -> list[JSONObject]:
    pieces = [_piece(part) for part in parts]
    return [piece for piece in pieces if piece]


def _piece(part: AssistantPart) -> JSONObject:
    if isinstance(part, OtherContent):
        return native_of(part)
    text = getattr(part, "text", "")
    if not text:
        return {}
    return extras_of(part) | {"type": "text", "text": text}
