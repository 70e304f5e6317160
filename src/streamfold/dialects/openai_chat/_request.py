"""Writes a Chat Completions request."""

import re
from collections import defaultdict
from collections.abc import Mapping

from ..._base.json.fields import present
from ..._reply import CHAT_REASONING_KEYS, CHAT_SIGNED_KEYS, ReasoningPart, RefusalPart, TextPart
from ...prompt import (
    AssistantTurn,
    CacheMark,
    Content,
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
    function_of,
    mark_in,
    refuse_file,
    settings_of,
    streamed_tools,
    with_error_in_words,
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
    rules = prompt.rules
    encoder = _Encoder(prompt)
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
        content = self.text_or_blocks(with_error_in_words(result))
        return {"role": "tool", "tool_call_id": result.call.id, "content": content}

    def assistant(self, turn: AssistantTurn) -> list[JSONObject]:
        text = turn.text
        calls = [self._call(part) for part in turn.parts if isinstance(part, PastCall)]
        if not text and not calls:
            return []
        message = self._message("assistant", text or None, turn.name)
        if text and self.rules.cache_field and mark_in(turn.parts):
            message["content"] = self.text_or_blocks(_words_and_marks(turn))
        if calls:
            message["tool_calls"] = calls
            if self.rules.signed_calls:
                signature = {"google": {"thought_signature": FOREIGN_SIGNATURE}}
                calls[0].setdefault("extra_content", signature)
        has_reasoning = self._add_reasoning(turn, message)
        if calls and self.rules.unsigned_reasoning == "needed" and not has_reasoning:
            message["reasoning_content"] = ""
        return [message]

    def _add_reasoning(self, turn: AssistantTurn, message: JSONObject) -> bool:
        """Put the turn's reasoning back where it came from. Says whether that added a field."""
        if turn.foreign or self.rules.stale_reasoning == "refused":
            return False
        fields = _reasoning_fields(turn)
        # Mistral has its reasoning among the content, in parts that may have other fields.
        part_fields = expect_mapping(fields.pop("thinking_part", None) or {}, "vendor data")
        was_in_content = bool(fields.pop("content", None))
        if was_in_content and "content" in self.rules.reasoning_back:
            message["content"] = self._thinking_and_text(turn, dict(part_fields))
        taken = self._taken_back(fields)
        message.update(taken)
        return bool(taken)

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

    def _thinking_and_text(self, turn: AssistantTurn, part_fields: JSONObject) -> list[JSONObject]:
        blocks: list[JSONObject] = []
        for part in turn.parts:
            if isinstance(part, ReasoningPart) and field_of(part) == "content":
                thinking = [self.text(part.text)]
                blocks.append({**part_fields, "type": "thinking", "thinking": thinking})
            elif isinstance(part, (TextPart, RefusalPart)) and part.text:
                blocks.append(self.text(part.text))
        return blocks

    def _call(self, call: PastCall) -> JSONObject:
        data = data_of(call)
        sent: JSONObject
        if data.get("type") == "custom":  # Its input is free text, and not JSON.
            custom = {"name": call.name, "input": call.made.arguments}
            sent = {"id": call.id, "type": "custom", "custom": custom}
        else:
            function = {"name": call.name, "arguments": call.arguments}
            sent = {"id": call.id, "type": "function", "function": function}
        if data:
            sent.update(self._taken_back(data))
        return sent

    def _taken_back(self, fields: Mapping[str, object]) -> JSONObject:
        """Those of the fields that this server takes, and that hold something or an empty text."""
        taken = self.rules.reasoning_back
        return {
            key: value for key, value in fields.items() if key in taken and (value or value == "")
        }


def _words_and_marks(turn: AssistantTurn) -> Content:
    content: list[str | CacheMark] = []
    for part in turn.parts:
        if isinstance(part, CacheMark):
            content.append(part)
        elif isinstance(part, (TextPart, RefusalPart)) and part.text:
            content.append(part.text)
    return tuple(content)


def _reasoning_fields(turn: AssistantTurn) -> JSONObject:
    """The message's reasoning fields. Opaque ones repeat the text, so an edit ends them."""
    parts = [part for part in turn.parts if isinstance(part, ReasoningPart)]
    texts: defaultdict[str, list[str]] = defaultdict(list)
    for part in parts:
        if field := field_of(part):
            texts[field].append(part.text)
    fields: JSONObject = {field: "".join(pieces) for field, pieces in texts.items() if any(pieces)}
    groups = list(groups_of(parts))
    opaque_fields = groups[0][1] if len(groups) == 1 else None
    if opaque_fields is None:
        return fields
    # `also` names the other fields in which the server sent the same text.
    also = expect(opaque_fields.pop("also", []), list, "vendor data")
    whole_text = "".join(part.text for part in parts)
    echoes: JSONObject = {str(field): whole_text for field in also}
    return echoes | fields | opaque_fields
