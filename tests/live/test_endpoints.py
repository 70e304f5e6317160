"""Text, a tool call and its follow-up turn, on every endpoint of both servers."""

import attrs
import pytest

from streamfold import FinishReason, Model, Options, TextDelta, Tool, ToolCallEnd
from streamfold_io.sync import stream_reply

pytestmark = pytest.mark.live

ENDPOINTS = [
    ("ollama", "ollama", ""),
    ("ollama", "openai-chat", "/v1"),
    ("ollama", "openai-responses", "/v1"),
    ("ollama", "anthropic", ""),
    ("llama", "openai-chat", "/v1"),
    ("llama", "openai-responses", "/v1"),
    ("llama", "anthropic", ""),
]


@attrs.frozen
class Place:
    city: str


@pytest.fixture(params=ENDPOINTS, ids=lambda endpoint: "/".join(endpoint[:2]))
def model(request):
    server, dialect, path = request.param
    return Model(dialect, "smol", base_url=request.getfixturevalue(f"{server}_url") + path)


def ask(model, messages, **options):
    options = Options(temperature=0, max_tokens=60, **options)
    with stream_reply(model=model, messages=messages, options=options) as stream:
        *events, done = stream
    return events, done.reply


def question(city):
    return {"role": "user", "content": f"What is the weather in {city}?"}


def example(city, weather):
    """So small a model calls a tool only after it has seen that done."""
    call = {"id": f"call_{city}", "name": "weather", "arguments": {"city": city}}
    return [
        question(city),
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": weather},
        {"role": "assistant", "content": f"It is {weather} in {city}."},
    ]


def test_text(model):
    events, reply = ask(model, "What is the capital of France?")
    assert "Paris" in reply.text
    assert "".join(event.delta for event in events if isinstance(event, TextDelta)) == reply.text
    assert reply.usage.output_tokens > 0


def test_a_tool_call_and_the_turn_after_it(model):
    tools = [Tool("weather", Place, description="The weather in a city.")]
    messages = [
        *example("Paris", "sunny"),
        *example("Rome", "windy"),
        *example("Tokyo", "rainy"),
        question("Oslo"),
    ]
    events, reply = ask(model, messages, tools=tools)
    assert reply.finish_reason is FinishReason.TOOL_CALLS, reply
    [call] = reply.tool_calls
    assert (call.name, call.parse(Place)) == ("weather", Place("Oslo"))
    assert sum(isinstance(event, ToolCallEnd) for event in events) == 1

    messages += [reply, {"role": "tool", "tool_call_id": call.id, "content": "foggy"}]
    _, follow_up = ask(model, messages, tools=tools)
    assert "foggy" in follow_up.text
