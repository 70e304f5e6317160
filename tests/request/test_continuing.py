"""A prefill that the model goes on with, and the request after a provider's pause."""

import json

import pytest

from streamfold import MisuseError, Model, ObjectStream, ProtocolError, continuation
from tests.support.searching import values_at

from .support import QUESTION, Place, claude_reply, model_of, read_reply, system_text

PREFILL = [QUESTION, {"role": "assistant", "content": '{"city": '}]
SEARCH = {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {"query": "Oslo"}}


def last_message(request):
    return json.loads(request.body)["messages"][-1]


@pytest.mark.parametrize(
    "model",
    [
        model_of("anthropic", "claude-haiku-4-5"),
        model_of("bedrock", "amazon.nova-2-lite-v1:0"),
        model_of("bedrock", "anthropic.claude-sonnet-4-5-20250929-v1:0"),
        model_of("ollama"),
        Model("openai-chat", "anthropic/claude-haiku-4.5", base_url="https://openrouter.ai/api/v1"),
    ],
)
def test_a_prefill_is_the_prefix_and_the_schema_does_not_start_it_afresh(model):
    request = model.request(PREFILL, schema=Place)
    assert request.prefix == '{"city":'
    assert request.prefix in values_at(last_message(request), "text", "content")
    assert (request.rewrite, b"JSON Schema" in request.body) == (None, True)
    assert model.request([*PREFILL, QUESTION], schema=Place).prefix == ""
    assert model.request(PREFILL, schema=Place, tool="t").prefix == ""


@pytest.mark.parametrize("dialect", ["openai-chat", "openai-responses", "gemini"])
def test_a_format_that_starts_anew_has_no_prefix(dialect):
    request = model_of(dialect).request(PREFILL, schema=Place)
    assert (request.prefix, request.rewrite is None) == ("", False)


def test_mistral_repeats_a_prefill_so_it_is_no_prefix():
    """mistralai 3.14, AssistantMessage.prefix; @ai-sdk/mistral's notes on the repeat."""
    request = Model("openai-chat", "m", base_url="https://api.mistral.ai/v1").request(PREFILL)
    assert (last_message(request)["prefix"], request.prefix) == (True, "")


@pytest.mark.parametrize(
    ("name", "options"), [("claude-sonnet-5", {}), ("claude-haiku-4-5", {"reasoning": "low"})]
)
def test_a_model_that_refuses_a_prefill_is_asked_in_words(name, options):
    """LiteLLM 1.115's model list, `supports_assistant_prefill`."""
    model = model_of("anthropic", name)
    going_on = model.request(PREFILL, options)
    assert (last_message(going_on)["role"], going_on.prefix) == ("user", '{"city": ')
    enforced = model.request(PREFILL, options, schema=Place)
    assert (last_message(enforced)["role"], enforced.prefix) == ("user", "")
    assert "format" in json.loads(enforced.body)["output_config"]


def test_a_reply_that_went_on_from_a_prefill_is_part_of_the_next_prefix():
    reply = claude_reply({"type": "text", "text": '"Os'}, stop_reason="max_tokens")
    assert model_of("anthropic").request([*PREFILL, reply]).prefix == '{"city": "Os'


@pytest.mark.parametrize("name", ["claude-haiku-4-5", "claude-opus-5"])
def test_a_paused_turn_goes_back_as_the_last_message(name):
    blocks = [{"type": "text", "text": "Looking."}, SEARCH]
    reply = claude_reply(*blocks, stop_reason="pause_turn")
    model = model_of("anthropic", name, api_key="k")
    first = model.request([QUESTION], schema=Place)
    second = continuation(first, reply)
    assert last_message(second) == {"role": "assistant", "content": blocks}
    assert second == model.request([QUESTION, reply], schema=Place)
    assert (second.secrets, system_text(json.loads(first.body))) == (("k",), "")


def test_a_reply_that_was_cut_inside_its_wrapper_goes_on_there():
    model = model_of("anthropic", "claude-haiku-4-5")
    wrapper = model.request([QUESTION], schema=list[int]).rewrite.wrapper
    for start, rest in [(f'{{"{wrapper}": [1,', "2]}"), ("[1,", "2]")]:
        cut = claude_reply({"type": "text", "text": start}, stop_reason="max_tokens")
        request = model.request([QUESTION, cut], schema=list[int])
        stream = ObjectStream(
            list[int], dialect="text", rewrite=request.rewrite, prefix=request.prefix
        )
        stream.receive_data(rest.encode())
        stream.receive_eof()
        *_, done = stream.events()
        assert done.value == [1, 2]


def test_a_paused_turn_keeps_its_container():
    """pydantic-ai 2.85 models/anthropic, `_get_container`."""
    paused = {
        "type": "message",
        "role": "assistant",
        "content": [SEARCH],
        "container": {"id": "c1"},
    }
    reply = read_reply("anthropic", paused | {"stop_reason": "pause_turn"})
    request = continuation(model_of("anthropic").request([QUESTION]), reply)
    assert json.loads(request.body)["container"] == "c1"


def test_a_paused_turn_joins_its_prefill():
    first = model_of("anthropic").request(PREFILL)
    second = continuation(first, claude_reply(SEARCH, stop_reason="pause_turn"))
    assert last_message(second)["content"] == [*last_message(first)["content"], SEARCH]
    assert second.prefix == first.prefix


def gemini_reply(**ending):
    candidate = {"content": {"parts": [{"text": "One"}]}, **ending}
    return read_reply("gemini", {"candidates": [candidate]})


def test_gemini_gets_the_same_request_with_its_token():
    first = model_of("gemini").request([QUESTION])
    second = continuation(
        first, gemini_reply(finishReason="CONTINUATION", continuationToken="dG9r")
    )
    assert json.loads(second.body) == json.loads(first.body) | {"continuationToken": "dG9r"}
    assert (second.url, second.headers) == (first.url, first.headers)


@pytest.mark.parametrize("store", [False, True])
def test_a_stored_interaction_is_named_in_place_of_its_input(store):
    """google-genai 3.12, _interactions_continuation.py."""
    ending = {"id": "i1", "status": "requires_continuation", "continuation_token": "dG9r"}
    reply = read_reply(
        "gemini-interactions", {"event_type": "interaction.completed", "interaction": ending}
    )
    first = model_of("gemini-interactions").request([QUESTION], {"store": store})
    body = json.loads(continuation(first, reply).body)
    assert body["continuation_token"] == "dG9r"
    assert ("input" in body, body.get("previous_interaction_id")) == (
        not store,
        "i1" if store else None,
    )


def test_only_a_paused_reply_has_a_continuation():
    request = model_of("gemini").request([QUESTION])
    with pytest.raises(MisuseError, match="'STOP' has no continuation"):
        continuation(request, gemini_reply(finishReason="STOP"))
    with pytest.raises(MisuseError, match="reply must be a Reply"):
        continuation(request, None)
    with pytest.raises(ProtocolError, match="no token"):
        continuation(request, gemini_reply(finishReason="CONTINUATION"))
