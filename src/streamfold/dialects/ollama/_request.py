"""Writes a request for Ollama's own chat endpoint."""

from ..._base.json.fields import present
from ..._reply import ReasoningPart
from ...prompt import AssistantTurn, Content, Prompt, Rules, ToolTurn, UserTurn, text_of
from .._dialect import Draft
from .._encoding import JSONObject, flagged, function_of, media_in, refuse_file, settings_of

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
    messages: list[JSONObject] = []
    for turn in prompt.turns:
        if isinstance(turn, ToolTurn):
            for result in turn.results:
                message = _message(prompt, "tool", flagged(result))
                messages.append(message | {"tool_name": result.call.name})
        elif not isinstance(turn, AssistantTurn):
            role = "user" if isinstance(turn, UserTurn) else "system"
            messages.append(_message(prompt, role, turn.content))
        elif turn.text or turn.calls:
            thoughts = [part.text for part in turn.parts if isinstance(part, ReasoningPart)]
            calls = [{"function": {"name": c.name, "arguments": c.input}} for c in turn.calls]
            said = present(thinking="".join(thoughts) or None, tool_calls=calls or None)
            messages.append({"role": "assistant", "content": turn.text, **said})
    tools = () if prompt.tool_choice == "none" else prompt.tools
    body = present(
        model=prompt.model,
        messages=messages,
        stream=True,
        # By default Ollama drops what its context can't hold, and says nothing: part of the prompt
        # before it answers (`truncate`), and more of it while it writes (`shift`).
        truncate=False,
        shift=False,
        format="json" if prompt.json_mode else prompt.output and prompt.output.json_schema,
        options=settings_of(prompt, max_tokens="num_predict") or None,
        tools=[{"type": "function", "function": function_of(tool)} for tool in tools] or None,
        **prompt.reasoning,
    )
    return Draft("/api/chat", body)


def _message(prompt: Prompt, role: str, content: Content) -> JSONObject:
    images = media_in(content)
    for image in images:
        if not image.data:
            refuse_file(prompt, image, "pass the image's data")
    return present(role=role, content=text_of(content), images=[i.data for i in images] or None)
