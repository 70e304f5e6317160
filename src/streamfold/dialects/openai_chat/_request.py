"""Writes a Chat Completions request."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from ..._base.json.fields import present
from ..._reply import CHAT_REASONING_KEYS, CHAT_SIGNED_KEYS, ReasoningPart, RefusalPart, TextPart
from ...prompt import (
    AssistantTurn,
    CacheMark,
    MediaPart,
    PastCall,
    Prompt,
    Rules,
    SystemTurn,
    Tool,
    ToolResult,
    UserTurn,
)
from ...prompt._internal import MEDIA_KINDS, ending_of, expect, expect_mapping, file_name
from .._dialect import Draft
from .._encoding import (
    Encoder,
    JSONObject,
    flagged,
    function_of,
    mark_in,
    refuse_file,
    settings_of,
    streamed_tools,
)
from .._way_back import FOREIGN_SIGNATURE, data_of, dropping_stale_thinking, field_of, groups_of

_NOT_IN_NAME = re.compile(r"[\s<|\\/>]+")

RULES = Rules(
    settings=("temperature", "top_p", "seed", "stop", "parallel_tool_calls"),
    strict_tools=True,
    anchored_patterns=True,
    effort_field="reasoning_effort",
    reasoning_back=(*CHAT_REASONING_KEYS, *CHAT_SIGNED_KEYS),
    media=MEDIA_KINDS,
    media_types=MEDIA_KINDS,
    result_media=(),
)


def encode(prompt: Prompt) -> Draft:
    rules, encoder = prompt.rules, _Encoder(prompt)
    messages = encoder.messages()
    if rules.prefill == "echoed" and messages and messages[-1]["role"] == "assistant":
        messages[-1]["prefix"] = True
    reasoning = prompt.reasoning
    # Only LiteLLM has this field, and it passes `thinking` on with the header that it needs.
    if rules.stale_reasoning == "dropped" and any("thinking_blocks" in each for each in messages):
        reasoning = dropping_stale_thinking(reasoning)
    choice = prompt.tool_choice
    body = present(
        model=prompt.model,
        messages=messages,
        stream=True,
        stream_options={"include_usage": True} if rules.stream_options else None,
        store=prompt.store if prompt.store or rules.stores_by_default else None,
        response_format=encoder.openai_format(nested=True),
        tools=_tools(prompt) or None,
        tool_choice=_function({"name": choice.name}) if isinstance(choice, Tool) else choice,
        parallel_tool_calls=prompt.parallel_tool_calls,
        **settings_of(prompt, max_tokens=rules.token_cap_field, seed=rules.seed_field),
        **reasoning,
    )
    return Draft("/chat/completions", body)


def _tools(prompt: Prompt) -> list[JSONObject]:
    streamed = streamed_tools(prompt)
    tools = []
    for tool in prompt.tools:
        declared = _function(function_of(tool) | present(strict=tool.strict or None))
        if tool.name in streamed:
            declared["eager_input_streaming"] = True  # OpenRouter passes it on to Claude.
        tools.append(declared)
    return tools


def _function(function: JSONObject) -> JSONObject:
    return {"type": "function", "function": function}


class _Encoder(Encoder):
    def media(self, part: MediaPart) -> JSONObject:
        if part.kind == "document":
            return self._document(part)
        if part.file_id or (part.kind == "audio" and part.url):
            refuse_file(self.prompt, part, "pass its data")
        if part.kind == "audio":
            audio = {"data": part.data, "format": ending_of(part.media_type)}
            return {"type": "input_audio", "input_audio": audio}
        kind = f"{part.kind}_url"
        return {"type": kind, kind: present(url=part.as_url(), detail=part.detail)}

    def system(self, turn: SystemTurn) -> list[JSONObject]:
        return [self._message("system", self.text_or_blocks(turn.content), turn.name)]

    def user(self, turn: UserTurn) -> list[JSONObject]:
        return [self._message("user", self.text_or_blocks(turn.content), turn.name)]

    def result(self, result: ToolResult) -> JSONObject:
        content = self.text_or_blocks(flagged(result))
        return {"role": "tool", "tool_call_id": result.call.id, "content": content}

    def assistant(self, turn: AssistantTurn) -> list[JSONObject]:
        rules, text = self.rules, turn.text
        calls = [self._call(part) for part in turn.parts if type(part) is PastCall]
        if not text and not calls:
            return []
        message = self._message("assistant", text or None, turn.name)
        if text and rules.cache_field and mark_in(turn.parts):
            said = [p for p in turn.parts if isinstance(p, (TextPart, RefusalPart, CacheMark))]
            content = (p if isinstance(p, CacheMark) else p.text for p in said)
            message["content"] = self.text_or_blocks(tuple(filter(None, content)))
        if calls:
            message["tool_calls"] = calls
        if calls and rules.signed_calls:
            signature = {"google": {"thought_signature": FOREIGN_SIGNATURE}}
            calls[0].setdefault("extra_content", signature)
        taken: JSONObject = {}
        if not turn.foreign and rules.stale_reasoning != "refused":
            reasoning = _reasoning(turn)
            extras = expect_mapping(reasoning.pop("thinking_part", None) or {}, "vendor data")
            if reasoning.pop("content", None) and "content" in rules.reasoning_back:
                message["content"] = list(self._thinking_and_text(turn, dict(extras)))
            taken = self._taken_back(reasoning)
        if calls and rules.unsigned_reasoning == "needed" and not taken:
            taken = {"reasoning_content": ""}
        return [message | taken]

    def _message(self, role: str, content: object, name: str | None) -> JSONObject:
        message = {"role": role, "content": content}
        if name and self.rules.message_names:
            message["name"] = _NOT_IN_NAME.sub("_", name)
        return message

    def _document(self, part: MediaPart) -> JSONObject:
        if self.rules.document_part == "document_url":
            if part.file_id:
                return {"type": "file", "file_id": part.file_id}
            return present(type="document_url", document_url=part.as_url(), document_name=part.name)
        if part.file_id:
            return {"type": "file", "file": {"file_id": part.file_id}}
        if part.url and self.rules.document_part == "file":
            refuse_file(self.prompt, part, "pass its data")
        return {"type": "file", "file": {"filename": file_name(part), "file_data": part.as_url()}}

    def _thinking_and_text(self, turn: AssistantTurn, extras: JSONObject) -> Iterator[JSONObject]:
        for part in turn.parts:
            if isinstance(part, ReasoningPart) and field_of(part) == "content":
                yield {**extras, "type": "thinking", "thinking": [self.text(part.text)]}
            elif isinstance(part, (TextPart, RefusalPart)) and part.text:
                yield self.text(part.text)

    def _call(self, call: PastCall) -> JSONObject:
        data = data_of(call)
        if data.get("type") == "custom":  # Its input is free text, and not JSON.
            called = {"type": "custom", "custom": {"name": call.name, "input": call.made.arguments}}
        else:
            called = _function({"name": call.name, "arguments": call.arguments})
        return {"id": call.id, **called, **(data and self._taken_back(data))}

    def _taken_back(self, fields: Mapping[str, object]) -> JSONObject:
        taken = self.rules.reasoning_back
        return {key: v for key, v in fields.items() if key in taken and (v or v == "")}


def _reasoning(turn: AssistantTurn) -> JSONObject:
    """The message's reasoning fields. Opaque ones repeat the text, so an edit ends them."""
    parts = [part for part in turn.parts if isinstance(part, ReasoningPart)]
    texts = defaultdict(list)
    for part in parts:
        texts[field_of(part)].append(part.text)
    fields = {field: "".join(pieces) for field, pieces in texts.items() if field and any(pieces)}
    groups = list(groups_of(parts))
    if len(groups) != 1 or (item := groups[0][1]) is None:
        return fields
    also = map(str, expect(item.pop("also", []), list, "vendor data"))
    echoes = dict.fromkeys(also, "".join(part.text for part in parts))
    return echoes | fields | item
