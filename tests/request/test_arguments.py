"""Asking for a call's arguments in pieces."""

import pickle

import pytest

from streamfold import MisuseError, Model, Tool
from tests.support.dialects import DIALECTS
from tests.support.searching import values_at

from .support import QUESTION, Place, body_of, model_of

BETA = "fine-grained-tool-streaming-2025-05-14"
PLAIN = Tool("read", Place)
STREAMED = Tool("write", Place, stream_arguments=True)
ON_VERTEX = {"google_project": "p", "google_location": "global"}
ON_OPENROUTER = {"base_url": "https://openrouter.ai/api/v1"}


def with_tools(model, *tools, **options):
    return body_of(model, options={"tools": tools, **options})


@pytest.mark.parametrize(
    "model",
    [
        model_of("anthropic", "claude-sonnet-5"),
        model_of("anthropic", "claude-sonnet-5", **ON_VERTEX),
        model_of("openai-chat", "anthropic/claude-sonnet-5", **ON_OPENROUTER),
    ],
)
def test_claude_gets_a_flag_on_that_tool_alone(model):
    plain, streamed = with_tools(model, PLAIN, STREAMED)["tools"]
    assert "eager_input_streaming" not in plain
    assert streamed["eager_input_streaming"] is True


def test_claude_on_bedrock_gets_the_beta_beside_the_callers_own():
    model = model_of("bedrock", "us.anthropic.claude-sonnet-5-v1:0")
    extra = {"additionalModelRequestFields": {"anthropic_beta": ["mine"]}}
    body = with_tools(model, PLAIN, STREAMED, extra_body=extra)
    assert body["additionalModelRequestFields"] == {"anthropic_beta": [BETA, "mine"]}
    assert values_at(body, "eager_input_streaming") == []
    assert "additionalModelRequestFields" not in with_tools(model, PLAIN)


@pytest.mark.parametrize(
    ("model", "field"),
    [
        (model_of("gemini-interactions", "gemini-3-flash"), "stream_function_call_arguments"),
        (model_of("gemini", "gemini-3-flash", **ON_VERTEX), "streamFunctionCallArguments"),
    ],
)
def test_gemini_gets_a_flag_for_the_request(model, field):
    assert values_at(with_tools(model, PLAIN, STREAMED), field) == [True]
    assert values_at(with_tools(model, PLAIN), field) == []


@pytest.mark.parametrize(
    "model",
    [
        model_of("openai-chat", "gpt-4.1"),
        model_of("openai-chat", "openai/gpt-4.1", **ON_OPENROUTER),
        model_of("openai-responses", "gpt-5"),
        model_of("gemini", "gemini-3-flash"),
        model_of("gemini", "gemini-2.5-flash", **ON_VERTEX),
        model_of("bedrock", "amazon.nova-2-lite-v1:0"),
        model_of("ollama", "qwen3"),
        model_of("anthropic", "claude-sonnet-5").with_rules(streams_arguments=False),
    ],
)
def test_a_model_that_cannot_be_asked_gets_nothing(model):
    assert with_tools(model, STREAMED) == with_tools(model, Tool("write", Place))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_dict_asks_as_a_tool_does(dialect):
    as_dict = {"name": "write", "parameters": Place, "stream_arguments": True}
    model = model_of(dialect, "claude-sonnet-5")
    assert with_tools(model, as_dict) == with_tools(model, STREAMED)


def test_the_flag_must_be_a_bool():
    with pytest.raises(MisuseError, match="stream_arguments must be a bool"):
        Tool("write", stream_arguments="yes")


def test_a_tool_that_was_stored_without_the_flag_opens():
    old = Tool.__new__(Tool)
    old.__setstate__({"name": "a", "parameters": None, "description": None, "strict": True})
    assert old == Tool("a", strict=True)
    assert pickle.loads(pickle.dumps(STREAMED)) == STREAMED
    assert b'"name":"a"' in Model("anthropic", "m").request([QUESTION], {"tools": [old]}).body
