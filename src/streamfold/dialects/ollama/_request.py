"""Writes a request for Ollama's own chat endpoint."""

from ..._base.json.fields import present
from ..._reply import ReasoningPart
from ...prompt import AssistantTurn, Content, Prompt, Rules, SystemTurn, ToolTurn, UserTurn, text_of
from .._dialect import Draft
from .._encoding import (
    JSONObject,
    function_of,
    media_in,
    output_schema_of,
    refuse_file,
    settings_of,
    with_error_in_words,
)

RULES = Rules(
    settings=("temperature", "top_p", "seed", "stop"),
    tool_choices=("auto",),
    anchored_patterns=True,
    effort_field="think",
    efforts=(None, "low", "medium", "high", "high"),
    reasoning_off={"think": False},
    prefill="continued",
    message_names=False,
)


def encode(prompt: Prompt) -> Draft:
    tools = () if prompt.tool_choice == "none" else prompt.tools
    body = present(
        model=prompt.model,
        messages=_messages(prompt),
        stream=True,
        # By default Ollama drops what its context can't hold, and says nothing: part of the prompt
        # before it answers (`truncate`), and more of it while it writes (`shift`).
        truncate=False,
        shift=False,
        format="json" if prompt.json_mode else output_schema_of(prompt),
        options=settings_of(prompt, max_tokens="num_predict") or None,
        tools=[{"type": "function", "function": function_of(tool)} for tool in tools] or None,
        **prompt.reasoning,
    )
    return Draft("/api/chat", body)


def _messages(prompt: Prompt) -> list[JSONObject]:
    messages: list[JSONObject] = []
    for turn in prompt.turns:
        if isinstance(turn, SystemTurn):
            messages.append(_message(prompt, "system", turn.content))
        elif isinstance(turn, UserTurn):
            messages.append(_message(prompt, "user", turn.content))
        elif isinstance(turn, ToolTurn):
            for result in turn.results:
                message = _message(prompt, "tool", with_error_in_words(result))
                messages.append(message | {"tool_name": result.call.name})
        elif turn.text or turn.calls:
            messages.append(_assistant_message(turn))
    return messages


def _assistant_message(turn: AssistantTurn) -> JSONObject:
    thinking = "".join(part.text for part in turn.parts if isinstance(part, ReasoningPart))
    calls = [{"function": {"name": call.name, "arguments": call.input}} for call in turn.calls]
    return present(
        role="assistant", content=turn.text, thinking=thinking or None, tool_calls=calls or None
    )


def _message(prompt: Prompt, role: str, content: Content) -> JSONObject:
    images = media_in(content)
    for image in images:
        if not image.data:
            refuse_file(prompt, image, "pass the image's data")
    encoded_images = [image.data for image in images]
    return present(role=role, content=text_of(content), images=encoded_images or None)
