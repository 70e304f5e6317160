"""Writes a ConverseStream request."""

import json
import re
from collections import Counter
from collections.abc import Iterator

from ..._json.fields import present
from ..._reply import OtherContent, ReasoningPart
from ...prompt import (
    AssistantTurn,
    CacheMark,
    Content,
    MediaPart,
    OutputSchema,
    PastCall,
    Prompt,
    Rules,
    Tool,
    ToolResult,
    ToolTurn,
    UnsendableError,
    UserTurn,
    ending_of,
)
from .._dialect import Draft
from .._encoding import (
    JSONObject,
    alternating,
    blocks_of,
    mark_in,
    mark_last,
    path_segment,
    settings_of,
    unmarked,
    unsendable,
)
from .._way_back import (
    BINDING_BETA,
    data_of,
    is_thinking,
    native_of,
    reasoning_for,
    with_valid_thinking,
    without_trailing_thinking,
)


def encode(prompt: Prompt) -> Draft:
    rules = prompt.rules
    messages = alternating(_messages(prompt))
    _name_documents(messages)
    additional, binds = reasoning_for(prompt, messages)
    if binds:
        additional["anthropic_beta"] = [BINDING_BETA]
    # Converse has a field for the effort, but only on models that take `outputConfig` at all.
    effort = additional.pop("output_config", {}) if rules.structured_output == "schema" else {}
    system = prompt.system_content
    if prompt.system and not mark_in(system):
        system = (prompt.system,)
    tool_config = _tool_config(prompt)
    if tool_config and prompt.tool_choice == "none":
        additional["tool_choice"] = {"type": "none"}
    settings = settings_of(prompt, top_p="topP", stop="stopSequences", max_tokens="maxTokens")
    output = effort | present(textFormat=prompt.output and _text_format(prompt.output))
    body = present(
        system=blocks_of(system, _text, _media, rules) or None,
        messages=messages,
        inferenceConfig=settings or None,
        outputConfig=output or None,
        toolConfig=tool_config or None,
        additionalModelRequestFields=additional or None,
    )
    return Draft(f"/model/{path_segment(prompt.model)}/converse-stream", body)


def _text_format(output: OutputSchema) -> JSONObject:
    json_schema = {"name": output.name, "schema": json.dumps(output.json_schema)}
    return {"type": "json_schema", "structure": {"jsonSchema": json_schema}}


def _tool_config(prompt: Prompt) -> JSONObject:
    """Bedrock refuses a conversation that has tool calls but declares no tools."""
    turns = [turn for turn in prompt.turns if isinstance(turn, AssistantTurn)]
    called = dict.fromkeys(call.name for turn in turns for call in turn.calls)
    if prompt.tool_choice == "none" and not called:
        return {}
    if prompt.tool_choice == "none" and "none" not in prompt.rules.tool_choices:
        reason = "is set, and this model has no tool_choice 'none' once a tool has been called"
        raise UnsendableError("tool_choice", reason)
    tools = []
    for tool in prompt.tools or [Tool(name, {"type": "object"}) for name in called]:
        tools.append(_tool(tool))
        if tool.cache:
            mark_last(tools, prompt.rules, tool.cache)
    return present(tools=tools or None, toolChoice=_choice(prompt.tool_choice))


def _tool(tool: Tool) -> JSONObject:
    spec = present(
        name=tool.name,
        description=tool.description or None,
        inputSchema={"json": tool.parameters},
        strict=tool.strict or None,
    )
    return {"toolSpec": spec}


def _choice(choice: str | Tool | None) -> JSONObject | None:
    if isinstance(choice, Tool):
        return {"tool": {"name": choice.name}}
    return {"auto": {"auto": {}}, "required": {"any": {}}}.get(choice or "")


def _messages(prompt: Prompt) -> Iterator[tuple[str, list[JSONObject]]]:
    rules = prompt.rules
    for turn in prompt.turns:
        match turn:
            case UserTurn(content):
                yield "user", _asked(content, rules)
            case AssistantTurn():
                yield "assistant", _said(turn, rules)
            case ToolTurn(results):
                blocks = [_result(result, rules) for result in results]
                # Nothing may stand between the results of one turn.
                if mark := mark_in(part for result in results for part in result.content):
                    mark_last(blocks, rules, mark.ttl)
                yield "user", blocks


def _asked(content: Content, rules: Rules) -> list[JSONObject]:
    blocks: list[JSONObject] = []
    for block in blocks_of(content, _text, _media, rules):
        # Bedrock moves these files elsewhere in the prompt, and refuses a mark after one.
        if "cachePoint" not in block or not _is_moved(blocks[-1]):
            blocks.append(block)
    if any("document" in block for block in blocks) and not any("text" in b for b in blocks):
        blocks.append(_text("See the document."))  # It is refused without some text.
    return blocks


def _is_moved(block: JSONObject) -> bool:
    return "video" in block or block.get("document", {}).get("format", "pdf") != "pdf"


def _text(text: str) -> JSONObject:
    return {"text": text}


def _media(part: MediaPart) -> JSONObject:
    if part.media_type is None or not (part.data or (part.url or "").startswith("s3://")):
        raise unsendable(part, "pass its data or an s3:// url, with a media_type")
    source = {"s3Location": {"uri": part.url}} if part.url else {"bytes": part.data}
    ending = ending_of(part.media_type)
    if part.kind != "document":
        return {part.kind: {"format": "three_gp" if ending == "3gp" else ending, "source": source}}
    stem = (part.name or "").removesuffix(f".{ending}")
    name = " ".join(re.findall(r"[A-Za-z0-9()\[\]-]+", stem))[:190].strip() or "document"
    notes = present(context=part.context, citations={"enabled": True} if part.citations else None)
    return {"document": {"format": ending, "name": name, "source": source, **notes}}


def _name_documents(messages: list[JSONObject]) -> None:
    """No two documents of a conversation may have the same name."""
    uses: Counter[str] = Counter()
    asked = (message["content"] for message in messages if message["role"] == "user")
    for block in (block for content in asked for block in content):
        for inner in block.get("toolResult", {}).get("content") or [block]:
            if document := inner.get("document"):
                name = stem = document["name"]
                while uses[name]:
                    uses[stem] += 1
                    name = f"{stem} ({uses[stem]})"
                uses[name] += 1
                document["name"] = name


def _result(result: ToolResult, rules: Rules) -> JSONObject:
    content = unmarked(result.content) or ("(no output)",)  # Empty is refused.
    outcome = {"toolUseId": result.call.id, "content": blocks_of(content, _text, _media, rules)}
    # Only some models accept a status, so success goes without one.
    return {"toolResult": outcome | ({"status": "error"} if result.is_error else {})}


def _said(turn: AssistantTurn, rules: Rules) -> list[JSONObject]:
    parts = with_valid_thinking(turn, rules)
    others = [part for part in parts if isinstance(part, OtherContent)]
    answered = {_use_id(part) for part in others if part.kind == "toolResult"}
    blocks: list[JSONObject] = []
    for part in parts:
        match part:
            case CacheMark():
                if blocks and not is_thinking(blocks[-1]):
                    mark_last(blocks, rules, part.ttl)
            case PastCall():
                call = {"toolUseId": part.id, "name": part.name, "input": part.input}
                blocks.append({"toolUse": call})
            case ReasoningPart():
                signed = present(text=part.text, signature=data_of(part).get("signature") or None)
                blocks.append({"reasoningContent": {"reasoningText": signed}})
            case OtherContent(kind="redactedContent"):
                blocks.append({"reasoningContent": part.native})
            case OtherContent():
                if part.kind != "toolUse" or _use_id(part) in answered:
                    blocks.append({part.kind: part.native})
            case _ if part.text.strip() or data_of(part).get("citations"):
                blocks.append(_cited(part.text, data_of(part).get("citations")))
    return without_trailing_thinking(blocks)


def _use_id(part: OtherContent) -> str:
    return str(native_of(part).get("toolUseId"))


def _cited(text: str, citations: object) -> JSONObject:
    if not citations:
        return _text(text)
    return {"citationsContent": {"content": [_text(text)], "citations": citations}}
