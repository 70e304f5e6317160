"""An effort is sent where it can be, and never turns reasoning on or off."""

import pytest

from streamfold import MisuseError, Tool
from tests.support.searching import values_at

from .support import body_of, model_of


def sent(dialect, name, **options):
    return body_of(model_of(dialect, name), options=options)


@pytest.mark.parametrize(
    ("name", "reasoning", "thinking"),
    [
        ("claude-sonnet-4-6", None, None),
        ("claude-sonnet-4-6", "none", {"type": "disabled"}),
        ("claude-sonnet-5-5", "none", {"type": "between_tools"}),
        ("claude-opus-5-6", "none", None),
    ],
)
def test_claude_takes_an_effort_apart_from_its_thinking(name, reasoning, thinking):
    body = sent("anthropic", name, effort="medium", reasoning=reasoning)
    assert body["output_config"] == {"effort": "medium"}
    assert body.get("thinking") == thinking


def test_bedrock_has_a_field_of_its_own_for_claudes_effort():
    body = sent("bedrock", "anthropic.claude-sonnet-4-6", effort="max")
    assert body["outputConfig"] == {"effort": "max"}
    assert values_at(body, "thinking") == []


def test_a_level_of_reasoning_takes_its_place():
    body = sent("anthropic", "claude-sonnet-4-6", effort="low", reasoning="high")
    assert body["output_config"] == {"effort": "high"}


def test_a_model_that_reasons_unasked_gets_it_as_its_level():
    assert sent("openai-chat", "gpt-5", effort="low")["reasoning_effort"] == "low"


@pytest.mark.parametrize(
    ("dialect", "name", "options"),
    [
        ("anthropic", "claude-haiku-4-5", {}),
        ("openai-chat", "gpt-5.1", {}),
        ("openai-chat", "gpt-5", {"reasoning": "none"}),
        ("openai-chat", "gpt-6-sol", {"tools": [Tool("look")]}),
        ("ollama", "qwen3", {}),
    ],
)
def test_it_is_left_out_where_it_would_turn_reasoning_on(dialect, name, options):
    assert sent(dialect, name, effort="high", **options) == sent(dialect, name, **options)


def test_none_is_no_effort():
    with pytest.raises(MisuseError, match="effort must be one of low, medium, high, max"):
        sent("anthropic", "claude-sonnet-5", effort="none")
