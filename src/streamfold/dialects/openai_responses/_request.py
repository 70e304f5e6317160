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
from .._encoding import (
    Encoder,
    JSONObject,
    function_of,
    mark_in,
    refuse_file,
    settings_of,
    with_error_in_words,
)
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
    system_is_an_item = bool(mark_in(system)) or not prompt.rules.cached_instructions or not items
    if system and system_is_an_item:
        items.insert(0, {"role": "system", "content": encoder.text_or_blocks(system)})
    # Unless told otherwise, this API makes a tool strict and so every parameter required.
    tools = [
        {"type": "function", **function_of(tool), "strict": tool.strict} for tool in prompt.tools
    ]
    if encoder.has_video:  # The model sees it no other way.
        tools.append({"type": "video_read", "execution": "server"})
    body = present(
        model=prompt.model,
        instructions=None if system_is_an_item else prompt.system,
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
            "output": self.text_or_blocks(with_error_in_words(result)),
        }

    def assistant(self, turn: AssistantTurn) -> list[JSONObject]:
        """The items of an earlier reply, as the server sent them wherever that can be done.

        A foreign turn was written by the app or in another dialect, so it has no items to rebuild.
        Each of its parts becomes a new one.
        """
        if turn.foreign:
            parts = [part for part in turn.parts if not isinstance(part, CacheMark)]
            return [self._item([part], None) for part in parts]
        items = [self._item(parts, fields) for parts, fields in groups_of(turn.parts)]
        return self._with_ties_kept([item for item in items if _is_finished(item)])

    def _with_ties_kept(self, items: list[JSONObject]) -> list[JSONObject]:
        """A reasoning item and the next are tied by their ids: both go back, or neither does.

        Once reasoning is lost, the turn's other items go without ids, as new input.
        """
        sent: list[JSONObject] = []
        held: list[JSONObject] = []  # Reasoning that waits for the item after it.
        are_ties_whole = True
        for item in items:
            if item.get("type") == "reasoning":
                if self._can_go_back(item):
                    held.append(item)
                else:
                    are_ties_whole = False
                continue
            if item.get("type") in ("message", "function_call"):
                # `after` is our note of the reasoning that the item followed in the reply.
                followed = item.pop("after", None)
                now_follows = held[-1].get("id") if held else None
                if followed != now_follows:
                    are_ties_whole = False
                    held = [each for each in held if _stands_alone(each)]
                if not are_ties_whole:
                    item = _without_id(item)
            sent += [*held, item]
            held = []
        if not sent:
            return []
        return sent + [each for each in held if _stands_alone(each)]

    def _can_go_back(self, reasoning: JSONObject) -> bool:
        # A bare id refers to stored reasoning, and is a 404 if nothing was stored.
        is_stored = self.prompt.store and reasoning.get("id")
        return bool(is_stored or reasoning.get("encrypted_content") or reasoning.get("content"))

    def _item(self, parts: list[AssistantPart], fields: JSONObject | None) -> JSONObject:
        """The item for parts that are whole and have its other `fields`, or for one loose part."""
        part = parts[0]
        if isinstance(part, PastCall):
            return _call_item(part)
        if fields is not None:
            return _rebuilt_item(parts, fields)
        if isinstance(part, (TextPart, RefusalPart)):
            return _new_message(part)
        if isinstance(part, OtherContent):
            is_an_item_itself = field_of(part) is None
            return native_of(part) if is_an_item_itself else {"type": "message"}
        if isinstance(part, ReasoningPart) and self.rules.unsigned_reasoning == "needed":
            content = [{"type": "reasoning_text", "text": part.text}]
            return {"type": "reasoning", "summary": [], "content": content}
        return {"type": "reasoning"}  # This can't go back, and so breaks the ties after it.


def _without_id(item: JSONObject) -> JSONObject:
    return {key: value for key, value in item.items() if key != "id" and value is not None}


def _stands_alone(reasoning: JSONObject) -> bool:
    """Other vendors' reasoning has no tie: it is plain text, or has OpenRouter's `format`."""
    is_openai = str(reasoning.get("format", "openai")).startswith(("openai", "azure"))
    is_plain = reasoning.get("content") and not reasoning.get("encrypted_content")
    return not is_openai or bool(is_plain)


def _is_finished(item: JSONObject) -> bool:
    """False for a message with no content, and for a hosted tool's work that was cut off."""
    if item.get("type") == "message":
        return bool(item.get("content"))
    return item.get("type") in ("function_call", "reasoning") or item.get("status") != "in_progress"


def _call_item(call: PastCall) -> JSONObject:
    item = {**data_of(call), "call_id": call.id, "name": call.name}
    if item.get("type") == _CUSTOM_CALL:
        return item | {"input": call.made.arguments}
    return item | {"type": "function_call", "arguments": call.arguments}


def _rebuilt_item(parts: list[AssistantPart], fields: JSONObject) -> JSONObject:
    # Vendor data may have come back through a client, so it has no say in who spoke.
    if isinstance(parts[0], ReasoningPart):
        item = fields | {"type": "reasoning", "summary": []}
    else:
        item = fields | {"type": "message", "role": "assistant"}
    pieces: defaultdict[str, list[JSONObject]] = defaultdict(list)
    for part in parts:
        if piece := _piece(part):
            pieces["summary" if field_of(part) == "summary" else "content"].append(piece)
    return {**item, **pieces}


def _new_message(part: TextPart | RefusalPart) -> JSONObject:
    # OpenAI infers the type, but llama.cpp needs it.
    message = {"type": "message", "role": "assistant", "content": part.text}
    if isinstance(part, TextPart) and part.commentary:
        message["phase"] = "commentary"
    return message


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
