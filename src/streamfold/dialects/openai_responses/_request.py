"""Writes a Responses request."""

from collections import defaultdict
from collections.abc import Iterator

from ..._json.fields import present
from ..._reply import OtherContent, ReasoningPart, RefusalPart, TextPart
from ...prompt import (
    AssistantPart,
    AssistantTurn,
    CacheMark,
    Content,
    MediaPart,
    PastCall,
    Prompt,
    Rules,
    Tool,
    ToolTurn,
    UserTurn,
)
from .._dialect import Draft
from .._encoding import (
    JSONObject,
    file_name,
    flagged,
    function_of,
    mark_in,
    media_in,
    settings_of,
    text_or_blocks,
    unsendable,
)
from .._way_back import Group, data_of, extras_of, field_of, groups_of, native_of

_CUSTOM_CALL = "custom_tool_call"


def encode(prompt: Prompt) -> Draft:
    choice = prompt.tool_choice
    items = list(_items(prompt))
    # `instructions` is a bare string, which can hold no cache mark, and it needs some input.
    system = prompt.system_content
    is_item = mark_in(system) or not prompt.rules.cached_instructions or not items
    if system and is_item:
        items.insert(0, {"role": "system", "content": _content(system, prompt.rules)})
    body = present(
        model=prompt.model,
        instructions=None if is_item else prompt.system,
        input=items,
        stream=True,
        store=prompt.store,
        **settings_of(prompt, max_tokens="max_output_tokens"),
        text=present(format=_text_format(prompt)) or None,
        tools=_tools(prompt) or None,
        tool_choice={"type": "function", "name": choice.name} if type(choice) is Tool else choice,
        parallel_tool_calls=prompt.parallel_tool_calls,
        **prompt.reasoning,
    )
    return Draft("/responses", body)


def _text_format(prompt: Prompt) -> JSONObject | None:
    if output := prompt.output:
        schema = {"name": output.name, "schema": output.json_schema, "strict": output.strict}
        return {"type": "json_schema", **schema}
    return {"type": "json_object"} if prompt.json_mode else None


def _tools(prompt: Prompt) -> list[JSONObject]:
    # Unless told otherwise, this API makes a tool strict and so every parameter required.
    tools = [{"type": "function", **function_of(t), "strict": t.strict} for t in prompt.tools]
    asked = (turn.content for turn in prompt.turns if isinstance(turn, UserTurn))
    if any(part.kind == "video" for content in asked for part in media_in(content)):
        # The model sees it no other way.
        tools.append({"type": "video_read", "execution": "server"})
    return tools


def _items(prompt: Prompt) -> Iterator[JSONObject]:
    for turn in prompt.turns:
        match turn:
            case UserTurn(content):
                yield {"role": "user", "content": _content(content, prompt.rules)}
            case AssistantTurn():
                yield from _said(turn, prompt)
            case ToolTurn(results):
                for result in results:
                    kind = _CUSTOM_CALL if _is_custom(result.call) else "function_call"
                    yield {
                        "type": f"{kind}_output",
                        "call_id": result.call.id,
                        "output": _content(flagged(result), prompt.rules),
                    }


def _is_custom(call: PastCall) -> bool:
    return data_of(call).get("type") == _CUSTOM_CALL


def _content(content: Content, rules: Rules) -> object:
    return text_or_blocks(content, _text, _media, rules)


def _text(text: str) -> JSONObject:
    return {"type": "input_text", "text": text}


def _media(part: MediaPart) -> JSONObject:
    uploaded = present(file_id=part.file_id)
    match part.kind:
        case "image":
            source = uploaded or {"image_url": part.as_url()}
            return {"type": "input_image", **source, "detail": part.detail or "auto"}
        case "document" if part.data:
            return {"type": "input_file", "filename": file_name(part), "file_data": part.as_url()}
        case "document":
            return {"type": "input_file", **(uploaded or {"file_url": part.url})}
        case "audio" if not part.url:
            return {"type": "input_audio", **(uploaded or {"audio_url": part.as_url()})}
        case "video" if uploaded:
            return {"type": "input_video_reference", **uploaded, "execution": "server"}
    raise unsendable(part, "upload it, and pass its file_id")


def _said(turn: AssistantTurn, prompt: Prompt) -> list[JSONObject]:
    """A reasoning item and the item after it are tied by their ids: both go back, or neither does.

    Once reasoning is lost, the turn's other items go without ids, as new input.
    """
    if turn.foreign:
        return [_item(Group([part]), prompt) for part in turn.parts if type(part) is not CacheMark]
    sent: list[JSONObject] = []
    held: list[JSONObject] = []
    is_tied = True
    for item in filter(_is_whole, (_item(group, prompt) for group in groups_of(turn.parts))):
        if item.get("type") == "reasoning":
            # A bare id refers to stored reasoning, and is a 404 if nothing was stored.
            is_stored = prompt.store and item.get("id")
            if is_stored or item.get("encrypted_content") or item.get("content"):
                held.append(item)
            else:
                is_tied = False
            continue
        if item.get("type") in ("message", "function_call"):
            if item.pop("after", None) != (held[-1].get("id") if held else None):
                is_tied = False
                held = list(filter(_stands_alone, held))
            item = item if is_tied else present(**item | {"id": None})
        sent += [*held, item]
        held = []
    return [*sent, *filter(_stands_alone, held)] if sent else []


def _stands_alone(reasoning: JSONObject) -> bool:
    """Other vendors' reasoning has no tie: it is plain text, or has OpenRouter's `format`."""
    is_openai = str(reasoning.get("format", "openai")).startswith(("openai", "azure"))
    return not is_openai or bool(
        reasoning.get("content") and not reasoning.get("encrypted_content")
    )


def _is_whole(item: JSONObject) -> bool:
    if item.get("type") == "message":
        return bool(item.get("content"))
    return item.get("type") in ("function_call", "reasoning") or item.get("status") != "in_progress"


def _item(group: Group, prompt: Prompt) -> JSONObject:
    part = group.parts[0]
    if isinstance(part, PastCall):
        call = {**data_of(part), "call_id": part.id, "name": part.name}
        if _is_custom(part):
            return call | {"input": part.made.arguments}
        return call | {"type": "function_call", "arguments": part.arguments}
    if group.item is not None:
        # Vendor data may have come back through a client, so it has no say in who spoke.
        thought = {"type": "reasoning", "summary": []}
        said = {"type": "message", "role": "assistant"}
        pieces = defaultdict(list)
        for member in group.parts:
            if piece := _piece(member):
                pieces["summary" if field_of(member) == "summary" else "content"].append(piece)
        return {**group.item, **(thought if isinstance(part, ReasoningPart) else said), **pieces}
    if isinstance(part, (TextPart, RefusalPart)):
        # OpenAI infers the type, but llama.cpp needs it.
        message = {"type": "message", "role": "assistant", "content": part.text}
        is_commentary = isinstance(part, TextPart) and part.commentary
        return message | {"phase": "commentary"} if is_commentary else message
    if isinstance(part, OtherContent):
        return native_of(part) if field_of(part) is None else {"type": "message"}
    if isinstance(part, ReasoningPart) and prompt.rules.unsigned_reasoning == "needed":
        return {"type": "reasoning", "summary": [], "content": [_reasoning_text(part.text)]}
    return {"type": "reasoning"}


def _piece(part: AssistantPart) -> JSONObject | None:
    match part:
        case OtherContent():
            return native_of(part)
        case TextPart(text) if text:
            return {"type": "output_text", **extras_of(part), "text": text}
        case RefusalPart(text) if text:
            return {"type": "refusal", **extras_of(part), "refusal": text}
        case ReasoningPart(text) if text and field_of(part) == "summary":
            return {"type": "summary_text", **extras_of(part), "text": text}
        case ReasoningPart(text) if text:
            return _reasoning_text(text) | extras_of(part)
    return None


def _reasoning_text(text: str) -> JSONObject:
    return {"type": "reasoning_text", "text": text}
