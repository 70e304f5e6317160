"""Writes a Messages request."""

import base64

from ..._base.json.fields import present
from ..._reply import OtherContent, ReasoningPart, RefusalPart, Reply, TextPart
from ...prompt import AssistantTurn, MediaPart, PastCall, Prompt, Rules, Tool, ToolResult
from ...prompt._internal import essence_of, fit_conversation, read_given
from .._dialect import Draft
from .._encoding import JSONObject, function_of, settings_of, streamed_tools
from .._google import vertex_resource
from .._way_back import THINKING_BUDGET, BlockEncoder, alternating, data_of, native_of

_VERSION = "2026-10-21"
_LAST_VERSION_WITH_SAMPLING = "2023-06-01"
_SERVER_CALLS = ("server_tool_use", "mcp_tool_use")

RULES = Rules(
    settings=("temperature", "top_p", "stop", "parallel_tool_calls"),
    streams_arguments=True,
    strict_tools=True,
    anchored_patterns=True,
    call_ids="[A-Za-z0-9_-]{1,64}",
    default_max_tokens=16_384,  # The API needs one.
    **THINKING_BUDGET,
    cache_field="cache_control",
    caches_tools=True,
    cache_ttl=True,
    media=("image", "document"),
    media_types=("image", "application/pdf"),
    prefill="continued",
    user_first=True,
    blank_text=False,
    message_names=False,
)


def encode(prompt: Prompt) -> Draft:
    encoder = _Encoder(prompt)
    messages = encoder.messages()
    reasoning, betas = encoder.reasoning(messages)
    headers = {"anthropic-beta": ",".join(betas)} if betas else {}
    if prompt.output:
        output = {"format": {"type": "json_schema", "schema": prompt.output.json_schema}}
        reasoning["output_config"] = reasoning.get("output_config", {}) | output
    settings = {"max_tokens": RULES.default_max_tokens} | settings_of(prompt, stop="stop_sequences")
    body = present(
        **settings,
        system=encoder.text_or_blocks(prompt.system_content) or None,
        messages=messages,
        stream=True,
        **reasoning,
        tools=encoder.tools() or None,
        tool_choice=_tool_choice(prompt) or None,
    )
    version = _api_version(prompt)
    if prompt.vertex_parent is None:
        headers["anthropic-version"] = version
        return Draft("/v1/messages", {"model": prompt.model, **body}, headers)
    # Vertex has a name of its own for the older version.
    body["anthropic_version"] = "vertex-2023-10-16" if version < _VERSION else version
    resource = vertex_resource(prompt.model, prompt.vertex_parent, "anthropic")
    return Draft(f"/v1{resource}:streamRawPredict", body, headers)


def _tool_choice(prompt: Prompt) -> JSONObject:
    choice = prompt.tool_choice
    if isinstance(choice, Tool):
        chosen: JSONObject = {"type": "tool", "name": choice.name}
    else:
        chosen = present(type="any" if choice == "required" else choice)
    if prompt.parallel_tool_calls is False and choice != "none":
        return {"type": "auto", **chosen, "disable_parallel_tool_use": True}
    return chosen


def _api_version(prompt: Prompt) -> str:
    if prompt.api_version:
        return prompt.api_version
    has_sampling = prompt.temperature is not None or prompt.top_p is not None
    return _LAST_VERSION_WITH_SAMPLING if has_sampling else _VERSION


def resume(body: JSONObject, reply: Reply) -> JSONObject:
    """A paused turn goes back as it is, as the last message, and its code runs on where it was."""
    body = present(container=reply.choices[0].continuation_token) | body
    encoder = _Encoder(Prompt(model="", host=""))
    fit_conversation(encoder.prompt, read_given([reply]), "anthropic")
    *earlier, last = body["messages"]
    if isinstance(last["content"], str):
        last["content"] = [encoder.text(last["content"])]
    return body | {"messages": earlier + alternating([last, *encoder.messages()])}


class _Encoder(BlockEncoder):
    def tools(self) -> list[JSONObject]:
        tools = []
        streamed = streamed_tools(self.prompt)
        for tool in self.prompt.tools:
            # Otherwise each argument is held back until it is whole, and an answer has no previews.
            eager = tool.name in streamed or tool.name == self.prompt.answer_tool
            flags = present(strict=tool.strict or None, eager_input_streaming=eager or None)
            tools.append(function_of(tool, "input_schema") | flags)
            if tool.cache:
                self.mark(tools, tool.cache)
        return tools

    def media(self, part: MediaPart) -> JSONObject:
        media_type = essence_of(part.media_type)
        source: JSONObject
        if part.file_id:
            source = {"type": "file", "file_id": part.file_id}
        elif part.url:
            source = {"type": "url", "url": part.url}
        elif part.kind == "image" or media_type == "application/pdf":
            source = {"type": "base64", "media_type": media_type, "data": part.data}
        else:
            text = base64.b64decode(part.data or "").decode(errors="replace")
            source = {"type": "text", "media_type": "text/plain", "data": text}
        if part.kind != "document":
            return {"type": part.kind, "source": source}
        cited = {"enabled": True} if part.citations else None
        notes = present(title=part.name, context=part.context, citations=cited)
        return {"type": "document", "source": source, **notes}

    def result(self, result: ToolResult) -> JSONObject:
        block: JSONObject = {"type": "tool_result", "tool_use_id": result.call.id}
        if result.content:
            block["content"] = self.blocks(result.content)
        if result.is_error:
            block["is_error"] = True
        for inner in block.get("content", ()):
            if "cache_control" in inner:  # The result has the mark, and not its parts.
                block.setdefault("cache_control", inner.pop("cache_control"))
        return block

    def assistant(self, turn: AssistantTurn) -> list[JSONObject]:
        blocks: list[JSONObject] = []
        for part in self.valid_parts(turn):
            if isinstance(part, PastCall):
                call = {"type": "tool_use", "id": part.id, "name": part.name, "input": part.input}
                blocks.append({**data_of(part), **call})
            elif isinstance(part, (TextPart, RefusalPart)):
                if part.text.strip():
                    blocks.append({**data_of(part), "type": "text", "text": part.text})
            elif isinstance(part, ReasoningPart):
                thinking = {"type": "thinking", "thinking": part.text}
                blocks.append({"signature": "", **data_of(part), **thinking})
            elif isinstance(part, OtherContent):
                blocks.append(native_of(part))
            else:
                self.mark(blocks, part.ttl)
        if not (turn.foreign or turn.paused):
            # After a pause or beside a call, a server's tool with no result runs in the next turn.
            if not turn.calls:
                blocks = _without_unanswered_server_calls(blocks)
            self.drop_trailing_thinking(blocks)
        return [{"role": "assistant", "content": blocks}]


def _without_unanswered_server_calls(blocks: list[JSONObject]) -> list[JSONObject]:
    answered = {str(block.get("tool_use_id")) for block in blocks}
    return [
        block
        for block in blocks
        if block.get("type") not in _SERVER_CALLS or str(block.get("id")) in answered
    ]
