"""Writes an Interactions request."""

import base64
from collections.abc import Iterator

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
from .._encoding import Encoder, JSONObject, function_of, settings_of, streamed_tools
from .._google import GOOGLE_RULES, continuation_token, google_mode, google_uri
from .._way_back import FOREIGN_SIGNATURE, data_of, extras_of, field_of, groups_of, native_of

RULES = Rules(
    **GOOGLE_RULES,
    streams_arguments=True,
    effort_field="thinking_level",
    reasoning_on={"thinking_summaries": "auto"},
)


def encode(prompt: Prompt) -> Draft:
    response_format = None
    if prompt.output or prompt.json_mode:
        schema = prompt.output and prompt.output.json_schema
        response_format = present(type="text", mime_type="application/json", schema=schema)
    choice: object = google_mode(prompt)
    if isinstance(prompt.tool_choice, Tool):
        choice = {"allowed_tools": {"mode": choice, "tools": [prompt.tool_choice.name]}}
    config = present(
        **settings_of(prompt, stop="stop_sequences", max_tokens="max_output_tokens"),
        tool_choice=choice,
        # Otherwise the arguments arrive whole, and an answer has no previews.
        stream_function_call_arguments=True
        if prompt.answer_tool or streamed_tools(prompt)
        else None,
        **prompt.reasoning,
    )
    body = present(
        model=prompt.model,
        system_instruction=prompt.system,
        input=_Encoder(prompt).messages(),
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
        steps = [step for step in _said(turn) if any(step[key] for key in step.keys() - {"type"})]
        # A turn's first call needs a signature: its own, or that of a thought before it.
        for step in steps if self.rules.signed_calls else ():
            if step.get("type") == "function_call" and not step.get("signature"):
                step["signature"] = base64.b64encode(FOREIGN_SIGNATURE.encode()).decode()
            if step.get("signature"):
                break
        return steps


def _said(turn: AssistantTurn) -> Iterator[JSONObject]:
    for parts, item in groups_of(turn.parts):
        part = parts[0]
        if isinstance(part, PastCall):
            call = {"id": part.id, "name": part.name, "arguments": part.input}
            yield {**data_of(part), "type": "function_call", **call}
        elif isinstance(part, OtherContent) and field_of(part) is None:
            yield native_of(part)
        elif item is not None:
            pieces = [piece for piece in map(_piece, parts) if piece] or None
            if item.get("type") == "thought":
                yield {**item, **present(summary=pieces)}
            else:
                yield {**item, **present(type="model_output", content=pieces)}
        elif not isinstance(part, ReasoningPart) and field_of(part) != "summary":
            # A thought is nothing without its signature, but output needs none.
            yield {"type": "model_output", "content": list(filter(None, [_piece(part)]))}


def _piece(part: AssistantPart) -> JSONObject:
    if isinstance(part, OtherContent):
        return native_of(part)
    text = getattr(part, "text", "")
    return extras_of(part) | {"type": "text", "text": text} if text else {}
