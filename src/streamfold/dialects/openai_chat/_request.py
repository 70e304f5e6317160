"""Writes a Chat Completions request."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from ..._json.fields import present
from ..._reply import ReasoningPart, RefusalPart, TextPart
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
    ToolTurn,
    ending_of,
    expect,
    expect_mapping,
)
from .._dialect import Draft
from .._encoding import (
    JSONObject,
    file_name,
    flagged,
    function_of,
    mark_in,
    settings_of,
    text_block,
    text_or_blocks,
    unsendable,
)
from .._way_back import FOREIGN_SIGNATURE, data_of, dropping_stale_thinking, field_of, groups_of

_NOT_IN_NAME = re.compile(r"[\s<|\\/>]+")


def encode(prompt: Prompt) -> Draft:
    rules = prompt.rules
    messages = list(_messages(prompt))
    if rules.prefill == "echoed" and messages and messages[-1]["role"] == "assistant":
        messages[-1]["prefix"] = True
    reasoning = prompt.reasoning
    # Only LiteLLM has this field, and it passes `thinking` on with the header that it needs.
    if rules.stale_reasoning == "dropped" and any("thinking_blocks" in each for each in messages):
        reasoning = dropping_stale_thinking(reasoning)
    choice = prompt.tool_choice
    functions = [function_of(tool) | present(strict=tool.strict or None) for tool in prompt.tools]
    body = present(
        model=prompt.model,
        messages=messages,
        stream=True,
        stream_options={"include_usage": True} if rules.stream_options else None,
        store=prompt.store if prompt.store or rules.stores_by_default else None,
        response_format=_response_format(prompt),
        tools=list(map(_function, functions)) or None,
        tool_choice=_function({"name": choice.name}) if isinstance(choice, Tool) else choice,
        parallel_tool_calls=prompt.parallel_tool_calls,
        **settings_of(prompt, max_tokens=rules.token_cap_field, seed=rules.seed_field),
        **reasoning,
    )
    return Draft("/chat/completions", body)


def _response_format(prompt: Prompt) -> JSONObject | None:
    if output := prompt.output:
        json_schema = {"name": output.name, "schema": output.json_schema, "strict": output.strict}
        return {"type": "json_schema", "json_schema": json_schema}
    return {"type": "json_object"} if prompt.json_mode else None


def _function(function: JSONObject) -> JSONObject:
    return {"type": "function", "function": function}


def _messages(prompt: Prompt) -> Iterator[JSONObject]:
    rules = prompt.rules
    for turn in prompt.turns:
        if isinstance(turn, ToolTurn):
            for result in turn.results:
                content = _content(flagged(result), rules)
                yield {"role": "tool", "tool_call_id": result.call.id, "content": content}
            continue
        if not isinstance(turn, AssistantTurn):
            role = "system" if isinstance(turn, SystemTurn) else "user"
            message = {"role": role, "content": _content(turn.content, rules)}
        elif not (message := _assistant(turn, rules)):
            continue
        if turn.name and rules.message_names:
            message["name"] = _NOT_IN_NAME.sub("_", turn.name)
        yield message


def _content(content: Content, rules: Rules) -> object:
    return text_or_blocks(content, text_block, lambda part: _media(part, rules), rules)


def _media(part: MediaPart, rules: Rules) -> JSONObject:
    if part.kind == "document":
        return _document(part, rules)
    if part.file_id or (part.kind == "audio" and part.url):
        raise unsendable(part, "pass its data")
    if part.kind == "audio":
        audio = {"data": part.data, "format": ending_of(part.media_type)}
        return {"type": "input_audio", "input_audio": audio}
    kind = f"{part.kind}_url"
    return {"type": kind, kind: present(url=part.as_url(), detail=part.detail)}


def _document(part: MediaPart, rules: Rules) -> JSONObject:
    if rules.document_part == "document_url":
        if part.file_id:
            return {"type": "file", "file_id": part.file_id}
        return present(type="document_url", document_url=part.as_url(), document_name=part.name)
    if part.file_id:
        return {"type": "file", "file": {"file_id": part.file_id}}
    if part.url and rules.document_part == "file":
        raise unsendable(part, "pass its data")
    return {"type": "file", "file": {"filename": file_name(part), "file_data": part.as_url()}}


def _assistant(turn: AssistantTurn, rules: Rules) -> JSONObject:
    """It is empty if the turn has nothing that Chat has a field for."""
    text, calls = turn.text, [_call(call, rules) for call in turn.calls]
    if not text and not calls:
        return {}
    message: JSONObject = {"role": "assistant", "content": text or None}
    if text and rules.cache_field and mark_in(turn.parts):
        said = [p for p in turn.parts if isinstance(p, (TextPart, RefusalPart, CacheMark))]
        content = tuple(p if isinstance(p, CacheMark) else p.text for p in said)
        message["content"] = _content(tuple(filter(None, content)), rules)
    if calls:
        message["tool_calls"] = calls
    if calls and rules.signed_calls:
        calls[0].setdefault("extra_content", {"google": {"thought_signature": FOREIGN_SIGNATURE}})
    taken: JSONObject = {}
    if not turn.foreign and rules.stale_reasoning != "refused":
        reasoning = _reasoning(turn)
        thinking_part = expect_mapping(reasoning.pop("thinking_part", None) or {}, "vendor data")
        if reasoning.pop("content", None) and "content" in rules.reasoning_back:
            message["content"] = list(_thinking_and_text(turn, thinking_part))
        taken = _taken_back(reasoning, rules)
    if calls and rules.unsigned_reasoning == "needed" and not taken:
        taken = {"reasoning_content": ""}
    return message | taken


def _reasoning(turn: AssistantTurn) -> JSONObject:
    """The message's reasoning fields. Opaque ones repeat the text, so an edit ends them."""
    parts = [part for part in turn.parts if isinstance(part, ReasoningPart)]
    if not parts:
        return {}
    texts = defaultdict(list)
    for part in parts:
        texts[field_of(part) or ""].append(part.text)
    fields: JSONObject = {field: "".join(pieces) for field, pieces in texts.items() if field}
    groups = list(groups_of(parts))
    if len(groups) != 1 or groups[0].item is None:
        return {field: text for field, text in fields.items() if text}
    item = dict(groups[0].item)
    also = map(str, expect(item.pop("also", []), list, "vendor data"))
    echoes = dict.fromkeys(also, "".join(part.text for part in parts))
    return echoes | {field: text for field, text in fields.items() if text} | item


def _thinking_and_text(turn: AssistantTurn, extras: Mapping[str, object]) -> Iterator[JSONObject]:
    for part in turn.parts:
        if isinstance(part, ReasoningPart) and field_of(part) == "content":
            yield {**extras, "type": "thinking", "thinking": [text_block(part.text)]}
        elif isinstance(part, TextPart) and part.text:
            yield text_block(part.text)


def _call(call: PastCall, rules: Rules) -> JSONObject:
    data = data_of(call)
    if data.get("type") == "custom":
        # A custom tool's input is free text, and not JSON.
        called = {"type": "custom", "custom": {"name": call.name, "input": call.made.arguments}}
    else:
        called = _function({"name": call.name, "arguments": call.arguments})
    return {"id": call.id, **called, **(data and _taken_back(data, rules))}


def _taken_back(fields: Mapping[str, object], rules: Rules) -> JSONObject:
    return {k: v for k, v in fields.items() if k in rules.reasoning_back and (v or v == "")}
