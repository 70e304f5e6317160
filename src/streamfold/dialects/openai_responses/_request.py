"""Writes a Responses request."""

from collections import defaultdict

from ..._base.json.fields import present
from ..._reply import OtherContent, ReasoningPart, RefusalPart, TextPart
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
    UserTurn,
)
from ...prompt._internal import MEDIA_KINDS, file_name
from .._dialect import Draft
from .._encoding import Encoder, JSONObject, flagged, function_of, mark_in, refuse_file, settings_of
from .._way_back import data_of, extras_of, field_of, groups_of, native_of

_CUSTOM_CALL = "custom_tool_call"

RULES = Rules(
    settings=("temperature", "top_p", "parallel_tool_calls"),
    strict_tools=True,
    anchored_patterns=True,
    effort_field="reasoning.effort",
    reasoning_on={"reasoning.summary": "auto"},
    media=MEDIA_KINDS,
    media_types=MEDIA_KINDS,
    result_media=("image", "document"),
    message_names=False,
)


def encode(prompt: Prompt) -> Draft:
    choice = prompt.tool_choice
    encoder = _Encoder(prompt)
    items = encoder.messages()
    # `instructions` is a bare string, which can hold no cache mark, and it needs some input.
    system = prompt.system_content
    is_item = mark_in(system) or not prompt.rules.cached_instructions or not items
    if system and is_item:
        items.insert(0, {"role": "system", "content": encoder.text_or_blocks(system)})
    # Unless told otherwise, this API makes a tool strict and so every parameter required.
    tools = [{"type": "function", **function_of(t), "strict": t.strict} for t in prompt.tools]
    if encoder.has_video:  # The model sees it no other way.
        tools.append({"type": "video_read", "execution": "server"})
    body = present(
        model=prompt.model,
        instructions=None if is_item else prompt.system,
        input=items,
        stream=True,
        store=prompt.store,
        **settings_of(prompt, max_tokens="max_output_tokens"),
        text=present(format=encoder.openai_format(nested=False)) or None,
        tools=tools or None,
        tool_choice={"type": "function", "name": choice.name} if type(choice) is Tool else choice,
        parallel_tool_calls=prompt.parallel_tool_calls,
        **prompt.reasoning,
    )
    return Draft("/responses", body)


class _Encoder(Encoder):
    has_video = False

    def text(self, text: str) -> JSONObject:
        return {"type": "input_text", "text": text}

    def media(self, part: MediaPart) -> JSONObject:
        uploaded = present(file_id=part.file_id)
        match part.kind:
            case "image":
                source = uploaded or {"image_url": part.as_url()}
                return {"type": "input_image", **source, "detail": part.detail or "auto"}
            case "document" if part.data:
                source = {"filename": file_name(part), "file_data": part.as_url()}
                return {"type": "input_file", **source}
            case "document":
                return {"type": "input_file", **(uploaded or {"file_url": part.url})}
            case "audio" if not part.url:
                return {"type": "input_audio", **(uploaded or {"audio_url": part.as_url()})}
            case "video" if uploaded:
                self.has_video = True
                return {"type": "input_video_reference", **uploaded, "execution": "server"}
        return refuse_file(self.prompt, part, "upload it, and pass its file_id")

    def user(self, turn: UserTurn) -> list[JSONObject]:
        return [{"role": "user", "content": self.text_or_blocks(turn.content)}]

    def result(self, result: ToolResult) -> JSONObject:
        is_custom = data_of(result.call).get("type") == _CUSTOM_CALL
        return {
            "type": "custom_tool_call_output" if is_custom else "function_call_output",
            "call_id": result.call.id,
            "output": self.text_or_blocks(flagged(result)),
        }

    def assistant(self, turn: AssistantTurn) -> list[JSONObject]:
        """A reasoning item and the next are tied by their ids: both go back, or neither does.

        Once reasoning is lost, the turn's other items go without ids, as new input.
        """
        if turn.foreign:
            return [_item([p], None, self.rules) for p in turn.parts if type(p) is not CacheMark]
        sent: list[JSONObject] = []
        held: list[JSONObject] = []
        is_tied = True
        items = (_item(*group, self.rules) for group in groups_of(turn.parts))
        for item in filter(_is_whole, items):
            if item.get("type") == "reasoning":
                # A bare id refers to stored reasoning, and is a 404 if nothing was stored.
                is_stored = self.prompt.store and item.get("id")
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
    is_plain = reasoning.get("content") and not reasoning.get("encrypted_content")
    return not is_openai or bool(is_plain)


def _is_whole(item: JSONObject) -> bool:
    if item.get("type") == "message":
        return bool(item.get("content"))
    return item.get("type") in ("function_call", "reasoning") or item.get("status") != "in_progress"


def _item(parts: list[AssistantPart], item: JSONObject | None, rules: Rules) -> JSONObject:
    part = parts[0]
    if isinstance(part, PastCall):
        call = {**data_of(part), "call_id": part.id, "name": part.name}
        if call.get("type") == _CUSTOM_CALL:
            return call | {"input": part.made.arguments}
        return call | {"type": "function_call", "arguments": part.arguments}
    if item is not None:
        # Vendor data may have come back through a client, so it has no say in who spoke.
        thought = {"type": "reasoning", "summary": []}
        said = {"type": "message", "role": "assistant"}
        pieces = defaultdict(list)
        for member in parts:
            if piece := _piece(member):
                pieces["summary" if field_of(member) == "summary" else "content"].append(piece)
        return {**item, **(thought if isinstance(part, ReasoningPart) else said), **pieces}
    if isinstance(part, (TextPart, RefusalPart)):
        # OpenAI infers the type, but llama.cpp needs it.
        message = {"type": "message", "role": "assistant", "content": part.text}
        is_commentary = isinstance(part, TextPart) and part.commentary
        return message | {"phase": "commentary"} if is_commentary else message
    if isinstance(part, OtherContent):
        return native_of(part) if field_of(part) is None else {"type": "message"}
    if isinstance(part, ReasoningPart) and rules.unsigned_reasoning == "needed":
        content = [{"type": "reasoning_text", "text": part.text}]
        return {"type": "reasoning", "summary": [], "content": content}
    return {"type": "reasoning"}


def _piece(part: AssistantPart) -> JSONObject | None:
    match part:
        case OtherContent():
            return native_of(part)
        case TextPart(text) if text:
            return {"type": "output_text", **extras_of(part), "text": text}
        case RefusalPart(text) if text:
            return {"type": "refusal", **extras_of(part), "refusal": text}
        case ReasoningPart(text) if text:
            kind = "summary_text" if field_of(part) == "summary" else "reasoning_text"
            return {"type": kind, **extras_of(part), "text": text}
    return None
