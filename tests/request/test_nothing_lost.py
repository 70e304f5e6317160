"""Writing a request loses none of the conversation, and changes none of its input."""

import copy
import json
import pickle

import pytest

from streamfold import (
    MediaPart,
    ProviderError,
    RefusalPart,
    TextPart,
    Tool,
    http_error,
    read_request,
)
from tests.support.dialects import DIALECTS

from .support import (
    QUESTION,
    Place,
    body_of,
    chat_reply,
    claude_reply,
    model_of,
    read_reply,
    responses_reply,
    results_for,
)

SAID, REFUSED = "Here is the first half.", "I can't help with the rest."
PIECES = [{"type": "output_text", "text": SAID}, {"type": "refusal", "refusal": REFUSED}]
AS_DICT = {"role": "assistant", "content": SAID, "refusal": REFUSED}
THINKING = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
TURNS_THAT_REFUSE = {
    "a dict": AS_DICT,
    "with a mark": AS_DICT | {"cache": True},
    "with reasoning": AS_DICT | {"reasoning_content": "Hm."},
    "with Mistral's thinking": AS_DICT | {"content": [THINKING, SAID]},
    "parts": {"role": "assistant", "content": [TextPart(SAID), RefusalPart(REFUSED)]},
    "from Chat": chat_reply({"content": SAID}, {"refusal": REFUSED}),
    "from Responses": responses_reply({"type": "message", "id": "m", "content": PIECES}),
    "posted": read_request("openai-chat", {"messages": [QUESTION, AS_DICT]}).messages[1],
}
MISTRAL = model_of("openai-chat", "magistral-small", base_url="https://api.mistral.ai/v1")


@pytest.mark.parametrize("model", [*DIALECTS, MISTRAL], ids=[*DIALECTS, "mistral"])
@pytest.mark.parametrize("turn", TURNS_THAT_REFUSE)
def test_a_refusal_beside_text_goes_back(model, turn):
    sent = json.dumps(body_of(model, [QUESTION, TURNS_THAT_REFUSE[turn], QUESTION]))
    assert sent.count(SAID) == sent.count(REFUSED) == 1
    assert sent.index(SAID) < sent.index(REFUSED)
    assert SAID + REFUSED not in sent


def test_a_refusal_keeps_its_place_among_the_texts():
    parts = [RefusalPart("No"), RefusalPart("."), TextPart("But "), TextPart("see this.")]
    body = body_of("openai-chat", [QUESTION, {"role": "assistant", "content": parts}, QUESTION])
    assert body["messages"][1]["content"] == "No.\n\nBut see this."


def test_ollama_is_told_to_drop_none_of_the_prompt():
    body = body_of("ollama")
    assert (body["truncate"], body["shift"]) == (False, False)


FROM_LLAMA_CPP = {
    "error": {
        "code": 400,
        "message": "request (2622 tokens) exceeds the available context size (512 tokens)",
        "type": "exceed_context_size_error",
    }
}


@pytest.mark.parametrize(
    "words", ["the input length exceeds the context length", json.dumps(FROM_LLAMA_CPP)]
)
def test_ollamas_error_says_how_to_raise_its_context(words):
    body = json.dumps({"error": words}).encode()
    with pytest.raises(ProviderError) as in_stream:
        read_reply("ollama", {"error": words})
    for error in (http_error(400, {}, body), in_stream.value):
        assert error.kind == "context-length"
        assert '{"extra_body": {"options": {"num_ctx": ' in str(error)
        assert "num_ctx" not in error.message
        assert str(pickle.loads(pickle.dumps(error))) == str(error)


def test_llama_cpps_own_error_says_nothing_of_ollama():
    assert "num_ctx" not in str(http_error(400, {}, json.dumps(FROM_LLAMA_CPP).encode()))


def test_ollamas_context_is_raised_beside_the_other_options():
    extra = {"options": {"num_ctx": 16384}}
    body = body_of("ollama", options={"max_tokens": 9, "extra_body": extra})
    assert body["options"] == {"num_predict": 9, "num_ctx": 16384}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_nested_reasoning_fields_are_merged_and_never_written_to(dialect):
    on = {"thinkingConfig.deep.a": 1, "thinkingConfig": {"deep": {"b": [2]}}}
    off = {"thinkingConfig": {"thinkingLevel": "off"}}
    field = "thinkingConfig.thinkingLevel"
    model = model_of(dialect).with_rules(effort_field=field, reasoning_on=on, reasoning_off=off)
    model = model.with_rules(efforts=("none", "low", "medium", "high", "high"))
    before = copy.deepcopy((on, off))
    sent = model.request("Hi", {"reasoning": "low"}).body
    assert b'"thinkingconfig":{"deep":{"a":1,"b":[2]},"thinkinglevel":"low"}' in sent.lower()
    model.request("Hi", {"reasoning": "none"})
    assert (on, off) == (model.rules.reasoning_on, model.rules.reasoning_off) == before


@pytest.mark.parametrize("name", ["claude-opus-5-6", "claude-haiku-4-5", "gemini-3-flash", "gpt-6"])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_request_changes_nothing_that_it_is_given(dialect, name):
    call = {"id": "c1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    replies = [
        chat_reply({"reasoning_content": "Hm."}, {"tool_calls": [{"index": 0, **call}]}),
        claude_reply(
            {"type": "thinking", "thinking": "Hm.", "signature": "s"},
            {"type": "text", "text": "So: ", "citations": [{"type": "char_location"}]},
            {"type": "tool_use", "id": "c2", "name": "look", "input": {"a": [1]}},
        ),
        responses_reply(
            {"type": "reasoning", "id": "r", "summary": [], "encrypted_content": "e"},
            {"type": "message", "id": "m", "content": PIECES},
        ),
    ]
    picture = MediaPart(data=b"\x89PNG....")
    messages = [{"role": "user", "content": ["Look.", picture], "cache": True}]
    for reply in replies:
        messages += [reply, *(result | {"cache": True} for result in results_for(reply)), QUESTION]
    schema = {"type": "object", "properties": {"a": {"type": "array", "items": {}}}}
    options = {
        "tools": [Tool("look", schema, strict=True, cache=True, stream_arguments=True)],
        "reasoning": "high",
        "extra_body": {"thinking": {"x": 1}, "tools": [{"type": "web_search"}]},
        "extra_headers": {"anthropic-beta": "mine"},
    }
    model = model_of(dialect, name).with_rules(refused_while_reasoning=())
    before = copy.deepcopy((messages, options, model.rules))
    first = model.request(messages, options, schema=Place)
    assert (messages, options, model.rules) == before
    assert model.request(messages, options, schema=Place) == first
