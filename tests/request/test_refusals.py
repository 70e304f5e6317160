"""Requests that a vendor would refuse or mishandle. Each test names the source for that.

PAI is pydantic-ai-slim 2.85.0, whose notes record calls to the live services.
"""

import base64
import json
import re

import attrs
import pydantic
import pytest

from streamfold import MisuseError, Model, Tool
from tests.support.searching import objects_in, values_at

from .support import (
    QUESTION,
    Place,
    body_of,
    chat_reply,
    claude_reply,
    model_of,
    read_reply,
    results_for,
    system_text,
)

KEYS = dict.fromkeys(["OPENAI_API_KEY", "AZURE_OPENAI_API_KEY", "GEMINI_API_KEY"], "k")
TOOLS = {"tools": [Tool("weather", Place), Tool("clock")]}
THINKING = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
CALL = {"type": "tool_use", "id": "t1", "name": "clock", "input": {}}
CHAT_CALL = {
    "tool_calls": [{"index": 0, "id": "c1", "function": {"name": "clock", "arguments": "{}"}}]
}
PDF = {"type": "document", "data": b"%PDF-1"}
DROP = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
BETA = "thinking-binding-controls-2026-08-01"


def at(host, name, dialect="openai-chat"):
    return Model(dialect, name, base_url=f"https://{host}")


def after(reply):
    return [QUESTION, reply, *results_for(reply)]


@pytest.mark.parametrize(
    ("string", "environ", "dialect"),
    [
        ("openai:gpt-5.6", {}, "openai-responses"),
        ("openai:gpt-5.6", {"OPENAI_BASE_URL": "https://eu.api.openai.com/v1"}, "openai-responses"),
        ("openai:gpt-5.6", {"OPENAI_BASE_URL": "https://proxy.test/v1"}, "openai-chat"),
        ("openai:gpt-audio", {}, "openai-chat"),
        ("openai-chat:gpt-5.6", {}, "openai-chat"),
        ("azure:prod", {"AZURE_OPENAI_ENDPOINT": "https://r.openai.azure.com"}, "openai-responses"),
        ("azure:grok-4", {"AZURE_OPENAI_ENDPOINT": "https://r.openai.azure.com"}, "openai-chat"),
        (
            "azure:gpt-6",
            {"AZURE_OPENAI_ENDPOINT": "https://r.services.ai.azure.com"},
            "openai-responses",
        ),
        ("azure:prod", {"AZURE_OPENAI_ENDPOINT": "https://r.services.ai.azure.com"}, "openai-chat"),
    ],
)
def test_openais_own_models_are_asked_through_responses(string, environ, dialect):
    """PAI providers/openai.py; Microsoft's pages on the Responses API and on the v1 API."""
    assert Model.from_string(string, KEYS | environ).dialect.name == dialect


def test_chat_takes_tools_only_with_reasoning_off():
    """BerriAI/litellm#34569; PAI providers/openai.py, which also notes how GPT-5.5 differs."""
    assert body_of(model_of("openai-chat", "gpt-5.6"), options=TOOLS)["reasoning_effort"] == "none"
    assert "reasoning_effort" not in body_of(model_of("openai-chat", "gpt-5.6"))
    assert "reasoning_effort" not in body_of(model_of("openai-chat", "gpt-5.4"), options=TOOLS)
    assert "reasoning_effort" not in body_of(model_of("openai-chat", "gpt-5.5"), options=TOOLS)
    low = {"reasoning": "low"}
    for name, options in [("gpt-5.5", low), ("gpt-5.6", low), ("gpt-6.3-astra", {}), ("gpt-7", {})]:
        with pytest.raises(MisuseError, match="use openai-responses"):
            body_of(model_of("openai-chat", name), options=TOOLS | options)


@pytest.mark.parametrize(
    ("dialect", "name", "reasoning", "sent"),
    [
        ("openai-responses", "gpt-5-mini", None, []),
        ("openai-responses", "gpt-5.4", None, [0.5, 0.9]),
        ("openai-responses", "gpt-5.4", "low", []),
        ("openai-chat", "gpt-5.6", "none", [0.5, 0.9]),
        ("openai-chat", "gpt-4o", "high", [0.5, 0.9]),
        ("openai-chat", "Qwen3-8B-GPTQ", None, [0.5, 0.9]),
        ("anthropic", "claude-opus-4-7", None, []),
        ("anthropic", "claude-sonnet-4-6", None, [0.5]),
        ("bedrock", "anthropic.claude-haiku-4-5-20251001-v1:0", "low", []),
    ],
)
def test_sampling_is_left_out_where_it_is_refused(dialect, name, reasoning, sent):
    """PAI profiles/openai.py and profiles/anthropic.py."""
    options = {"temperature": 0.5, "top_p": 0.9, "reasoning": reasoning}
    body = body_of(model_of(dialect, name), options=options)
    assert values_at(body, "temperature", "top_p", "topP") == sent


@pytest.mark.parametrize(
    ("dialect", "name"),
    [("openai-responses", "gpt-4.1"), ("openai-chat", "gpt-6-luna"), ("bedrock", "xai.grok-4.6")],
)
def test_a_stop_that_would_not_hold_is_an_error(dialect, name):
    """openai 3.77 completion_create_params.py; PAI providers/bedrock.py."""
    with pytest.raises(MisuseError, match="takes no stop"):
        body_of(model_of(dialect, name), options={"stop": "END"})


@pytest.mark.parametrize(
    "name", ["claude-opus-5-5", "claude-fable-5-1", "claude-haiku-5-5", "claude-x"]
)
def test_thinking_under_a_changed_prefix_is_dropped_and_not_refused(name):
    """Anthropic's page on preserved thinking; PAI profiles/anthropic.py."""
    model = model_of("anthropic", name, headers={"anthropic-beta": "mine"})
    assert "thinking" not in body_of(model, options=TOOLS | {"tool_choice": "required"})
    request = model.request(after(claude_reply(THINKING, CALL)), TOOLS)
    body = json.loads(request.body)
    assert body["thinking"] == DROP
    assert body["messages"][1]["content"] == [THINKING, CALL]
    assert request.headers["anthropic-beta"] == f"mine,{BETA}"


def test_bedrock_is_asked_to_drop_stale_thinking():
    """Amazon's page on preserved thinking; PAI models/anthropic."""
    thinking = {"reasoningContent": {"reasoningText": {"text": "Hm.", "signature": "c2ln"}}}
    message = {"role": "assistant", "content": [thinking, {"text": "Hi"}]}
    reply = read_reply("bedrock", {"output": {"message": message}, "stopReason": "end_turn"})
    options = {"extra_body": {"additionalModelRequestFields": {"anthropic_beta": ["mine"]}}}
    model = model_of("bedrock", "us.anthropic.claude-opus-5-5")
    body = body_of(model, [QUESTION, reply, QUESTION], options)
    assert body["messages"][1] == message
    assert body["additionalModelRequestFields"] == {
        "thinking": DROP,
        "anthropic_beta": [BETA, "mine"],
    }


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (model_of("anthropic", "claude-sonnet-5-5"), {"reasoning": "none"}),
        (
            model_of("anthropic", "claude-haiku-5-5"),
            {"extra_body": {"thinking": {"type": "disabled"}}},
        ),
        (at("r.services.ai.azure.com/anthropic", "claude-opus-5-5", "anthropic"), {}),
    ],
)
def test_bound_thinking_stays_out_where_it_cannot_be_dropped(model, options):
    """PAI models/anthropic: only adaptive thinking takes `block_binding`, and Foundry does not."""
    body = body_of(model, after(claude_reply(THINKING, CALL)), TOOLS | options)
    assert body["messages"][1]["content"] == [CALL]
    assert values_at(body, "block_binding") == []


def test_older_claude_gets_no_binding():
    """PAI profiles/anthropic.py, `anthropic_binds_thinking_blocks`."""
    request = model_of("anthropic", "claude-opus-5").request(after(claude_reply(THINKING, CALL)))
    assert "anthropic-beta" not in request.headers
    assert b"block_binding" not in request.body


def test_a_thinking_budget_goes_only_where_claude_takes_one():
    """anthropic 2.25 ThinkingConfigEnabledParam; openai/openai-agents-python#765."""
    model = model_of("anthropic", "claude-haiku-4-5")

    def thinking(messages=(QUESTION,), **options):
        return body_of(model, messages, {"reasoning": "max", **options}).get("thinking")

    assert thinking()["budget_tokens"] == 32_000
    assert thinking(max_tokens=1_500)["budget_tokens"] == 1_024
    assert thinking(max_tokens=1_024) is None
    assert thinking(after(claude_reply(CALL))) is None
    assert thinking(after(claude_reply(THINKING, CALL)) + after(claude_reply(CALL))[1:])
    assert "tool_choice" not in body_of(model, options={"reasoning": "low"}, schema=Place, tool="t")


@pytest.mark.parametrize(
    ("name", "cap"),
    [
        ("us.anthropic.claude-sonnet-5", [64_000]),
        ("anthropic.claude-sonnet-4-20250514-v1:0", [16_384]),
        ("anthropic.claude-3-haiku-20240307-v1:0", [4_096]),
        ("amazon.nova-pro-v1:0", []),
    ],
)
def test_bedrock_does_not_cut_claude_short(name, cap):
    """BerriAI/litellm#41529."""
    assert values_at(body_of(model_of("bedrock", name)), "maxTokens") == cap


@pytest.mark.parametrize(
    ("name", "takes"),
    [
        ("us.amazon.nova-2-lite-v1:0", False),
        ("xai.grok-4.6", False),
        ("us.anthropic.claude-opus-4-1-20250805-v1:0", False),
        ("global.anthropic.claude-fable-5", False),
        ("meta.llama4-scout-17b-instruct-v1:0", False),
        ("global.anthropic.claude-sonnet-4-6", True),
        ("mistral.mistral-large-3-675b-instruct", True),
    ],
)
def test_bedrocks_output_config_is_per_model(name, takes):
    """PAI providers/bedrock.py."""
    body = body_of(model_of("bedrock", name), options={"reasoning": "low"}, schema=Place)
    assert ("outputConfig" in body) is takes
    assert ("JSON Schema" in system_text(body)) is not takes


@pytest.mark.parametrize(
    ("name", "asked", "sent", "said"),
    [
        ("meta.llama3-3-70b-instruct-v1:0", "required", [], "You must call one of the tools."),
        ("meta.llama3-3-70b-instruct-v1:0", "auto", [{"auto": {}}], ""),
        (
            "mistral.mistral-large-2407-v1:0",
            "clock",
            [{"any": {}}],
            "You must call the tool clock.",
        ),
        ("mistral.mistral-large-2407-v1:0", "required", [{"any": {}}], ""),
    ],
)
def test_bedrocks_tool_choice_is_per_model(name, asked, sent, said):
    """langchain-aws 1.10.6 bedrock_converse.py, `supports_tool_choice_values`."""
    body = body_of(model_of("bedrock", name), options=TOOLS | {"tool_choice": asked})
    assert (values_at(body, "toolChoice"), system_text(body)) == (sent, said)


def test_claude_on_bedrock_can_be_told_to_call_nothing_more():
    """PAI models/bedrock.py, `bedrock_tool_choice_none_variant`."""
    model = model_of("bedrock", "us.anthropic.claude-sonnet-5")
    body = body_of(model, after(claude_reply(CALL)), TOOLS | {"tool_choice": "none"})
    assert body["additionalModelRequestFields"] == {"tool_choice": {"type": "none"}}
    assert list(body["toolConfig"]) == ["tools"]


@pytest.mark.parametrize("content", ["", " \n"])
def test_bedrock_gets_no_empty_tool_result(content):
    """langchain-aws 1.10.6 bedrock_converse.py, `EMPTY_CONTENT`."""
    messages = [QUESTION, claude_reply(CALL), {"role": "tool", "content": content}]
    [result] = values_at(body_of("bedrock", messages), "toolResult")
    assert result["content"] == [{"text": "(no output)"}]


def test_bedrocks_documents_have_plain_distinct_names_and_some_text():
    """botocore 1.45's service model for bedrock-runtime: DocumentBlock and Message."""
    names = ["Q1  report_v1.2.pdf", "a.pdf", "a.pdf", "a (2).pdf", "請求書.pdf", None]
    files = [{"type": "document", "data": b"%PDF-1", "name": name} for name in names]
    body = body_of("bedrock", [{"role": "user", "content": files}])
    sent = values_at(body, "name")
    assert sent == ["Q1 report v1 2", "a", "a (2)", "a (2) (2)", "document", "document (2)"]
    assert "text" in body["messages"][0]["content"][-1]


@pytest.mark.parametrize("dialect", ["openai-chat", "openai-responses", "anthropic"])
@pytest.mark.parametrize("host", ["api.deepseek.com", "gateway.test"])
def test_deepseek_is_forced_only_with_thinking_off(host, dialect):
    """deepseek-ai/DeepSeek-V3#1376; PAI providers/deepseek.py."""
    model = at(host, "deepseek-v4-pro", dialect)
    body = body_of(model, schema=Place, tool="report")
    assert "tool_choice" not in body
    assert "calling the tool report" in system_text(body)
    body = body_of(model, options={"reasoning": "none"}, schema=Place, tool="report")
    assert "report" in json.dumps(body["tool_choice"])


def test_deepseek_gets_reasoning_beside_every_call():
    """deepseek-ai/DeepSeek-V3#1376; PAI providers/deepseek.py."""
    chat = at("api.deepseek.com", "deepseek-flash")
    own = chat_reply({"reasoning_content": "Hm."}, CHAT_CALL)
    assert values_at(body_of(chat, after(own)), "reasoning_content") == ["Hm."]
    assert values_at(body_of(chat, after(claude_reply(CALL))), "reasoning_content") == [""]

    messages = at("api.deepseek.com/anthropic", "deepseek-flash", "anthropic")
    unsigned = THINKING | {"signature": ""}
    body = body_of(messages, after(claude_reply(unsigned, CALL)))
    assert body["messages"][1]["content"] == [unsigned, CALL]


def test_unsigned_thinking_goes_back_to_any_server_but_claude():
    """deepseek-ai/DeepSeek-V3#1376; anthropic 2.25, ThinkingBlockParam."""
    messages = after(claude_reply({"type": "thinking", "thinking": "Hm."}, CALL))
    assert values_at(body_of(at("local.test", "qwen3", "anthropic"), messages), "thinking") == [
        "Hm."
    ]
    for model in [model_of("anthropic"), at("gateway.test", "claude-opus-5", "anthropic")]:
        assert values_at(body_of(model, messages), "thinking") == []


def test_claudes_rules_hold_behind_a_chat_gateway():
    """openai/openai-agents-python#765; litellm 1.115 llms/anthropic/common_utils.py."""
    model = at("gateway.test", "anthropic/claude-opus-5.5")
    assert "tool_choice" not in body_of(model, options=TOOLS | {"tool_choice": "required"})
    reply = chat_reply({"reasoning_content": "Hm.", "thinking_blocks": [THINKING]}, CHAT_CALL)
    body = body_of(model, after(reply), TOOLS)
    assert body["messages"][1]["thinking_blocks"] == [THINKING]
    assert body["thinking"] == DROP
    assert values_at(body_of(model, after(reply), {"reasoning": "none"}), "thinking_blocks") == []


@pytest.mark.parametrize(
    ("name", "options", "sent"),
    [
        ("openai/gpt-oss-20b", {}, "json_schema"),
        ("qwen/qwen3.8-27b", {}, "json_schema"),
        ("llama-3.3-70b-versatile", {}, "json_object"),
        ("openai/gpt-oss-20b", TOOLS, None),
        ("llama-3.3-70b-versatile", TOOLS, None),
    ],
)
def test_groq_gets_a_schema_only_where_it_takes_one(name, options, sent):
    """Groq's page on structured outputs; PAI profiles/groq.py and providers/groq.py."""
    body = body_of(at("api.groq.com", name), options=options, schema=Place)
    assert body.get("response_format", {}).get("type") == sent
    assert ("JSON Schema" in system_text(body)) is (sent != "json_schema")


@pytest.mark.parametrize(
    ("host", "name", "field"),
    [
        ("r.services.ai.azure.com", "gpt-5", "max_completion_tokens"),
        ("r.services.ai.azure.com", "Mistral-Large-3", "max_tokens"),
        ("r.openai.azure.us", "gpt-5", "max_completion_tokens"),
        ("r.openai.azure.com", "mistral-medium-2505", "max_tokens"),
    ],
)
def test_azures_token_cap_follows_the_model(host, name, field):
    """PAI providers/azure.py."""
    assert body_of(at(host, name), options={"max_tokens": 5})[field] == 5


def test_mistral_gets_its_own_fields():
    """mistralai 3.14: ChatCompletionStreamRequest, DocumentURLChunk and UserMessage."""
    linked = {"type": "document", "url": "https://files.test/a.pdf"}
    message = {"role": "user", "content": [linked], "name": "ada"}
    body = body_of(at("api.mistral.ai", "mistral-large-latest"), [message], {"seed": 7})
    sent = {"type": "document_url", "document_url": linked["url"]}
    assert body["messages"] == [{"role": "user", "content": [sent]}]
    assert (body["random_seed"], body.get("seed")) == (7, None)


@pytest.mark.parametrize("provider", ["gemini", "gemini-interactions"])
def test_a_latest_alias_goes_to_the_version_that_has_it(provider):
    """google-genai 3.12's README."""
    assert (
        "/v1beta/" in Model.from_string(f"{provider}:gemini-flash-latest", KEYS).request("Hi").url
    )
    assert "/v1/" in Model.from_string(f"{provider}:gemini-3-flash", KEYS).request("Hi").url


@pytest.mark.parametrize(
    ("name", "native"), [("gemini-2.5-flash", False), ("gemini-3-flash", True)]
)
def test_gemini_2_takes_no_json_type_beside_tools(name, native):
    """PAI profiles/google.py, `google_supports_tool_combination`."""
    body = body_of(model_of("gemini", name), options=TOOLS, schema=Place)
    assert bool(values_at(body, "responseMimeType")) is native
    assert ("JSON Schema" in system_text(body)) is not native
    search = {"extra_body": {"tools": [{"googleSearch": {}}]}}
    body = body_of(model_of("gemini", name), options=search, schema=Place)
    assert bool(values_at(body, "responseMimeType")) is native


def test_a_file_linked_for_gemini_has_its_type():
    """google-genai 3.12, `Part.from_uri`."""

    def sent(kind, url):
        message = {"role": "user", "content": [{"type": kind, "url": url}]}
        return values_at(body_of("gemini", [message]), "mimeType")

    assert sent("image", "https://files.test/a.JPG?size=2") == ["image/jpeg"]
    assert sent("video", "https://youtu.be/abc") == []
    with pytest.raises(MisuseError, match="give its media_type"):
        sent("image", "https://files.test/a")


def test_responses_gets_back_the_encrypted_reasoning_of_the_items_own_end():
    """openai 3.77, ResponseReasoningItem.encrypted_content."""
    done = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "first"}
    call = {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "f", "arguments": "{}"}
    final = {"status": "completed", "output": [done | {"encrypted_content": "anew"}, call]}
    reply = read_reply(
        "openai-responses",
        {"type": "response.output_item.done", "output_index": 0, "item": done},
        {"type": "response.output_item.done", "output_index": 1, "item": call},
        {"type": "response.completed", "response": final},
    )
    assert body_of("openai-responses", after(reply))["input"][1:3] == [done, call]


@attrs.frozen
class Trip:
    start: Place
    span: tuple[int, int]


def parameters(model, schema):
    body = body_of(model, options={"tools": [Tool("t", schema)]})
    return values_at(body, "parameters", "input_schema")[0]


def test_a_tuple_has_items():
    """AnswerDotAI/fastcore#798."""
    assert parameters("openai-responses", Trip)["properties"]["span"]["items"] == {
        "type": "integer"
    }


def test_a_union_at_a_tools_root_becomes_one_object():
    """anomalyco/opencode#47543."""
    fields = {"route": {"type": "string"}, "file": {"type": "string"}}
    either = [{"required": ["route"]}, {"required": ["file"]}]
    sent = parameters("anthropic", {"type": "object", "properties": fields, "anyOf": either})
    assert (sent["type"], list(sent["properties"])) == ("object", ["route", "file"])
    assert not sent.keys() & {"anyOf", "oneOf", "allOf"}


@pytest.mark.parametrize("model", ["ollama", at("vllm.test", "qwen3")])
def test_a_parameter_is_never_only_a_reference(model):
    """vllm-project/vllm#46924; ollama/ollama#11444."""
    sent = parameters(model, Trip)
    assert values_at(sent, "$ref") == []
    assert "city" in sent["properties"]["start"]["properties"]


class Code(pydantic.BaseModel):
    code: str = pydantic.Field(pattern="AB[0-9]")


@pytest.mark.parametrize("target", [{}, {"tool": "t"}])
def test_a_pattern_is_anchored_for_a_server_that_may_be_llama_cpp(target):
    """ollama/ollama#12726; llama.cpp 9222, which the live tests ask."""
    for model in ["ollama", at("local.test", "m")]:
        [pattern] = values_at(body_of(model, schema=Code, **target), "pattern")
        assert (pattern[0], pattern[-1]) == ("^", "$")
        assert [bool(re.search(pattern, text)) for text in ("xAB1y", "AB")] == [True, False]
    assert values_at(body_of("openai-chat", schema=Code, **target), "pattern") == ["AB[0-9]"]


@pytest.mark.parametrize(
    "model",
    [
        model_of("ollama", "gpt-oss:120b-cloud"),
        model_of("ollama", "glm-5:cloud"),
        at("ollama.com", "m"),
    ],
)
def test_ollamas_cloud_gets_the_schema_in_words(model):
    """PAI models/ollama.py, which cites ollama/ollama#12362."""
    body = body_of(model, schema=Place)
    assert values_at(body, "format", "response_format") == []
    assert "JSON Schema" in system_text(body)


def test_tools_stay_strict_only_within_claudes_limits():
    """PAI profiles/anthropic.py: 20 strict tools and 24 optional parameters a request."""

    def strict_count(parameters, **target):
        tools = [Tool(f"t{number}", parameters, strict=True) for number in range(30)]
        body = body_of(
            model_of("anthropic", "claude-sonnet-4-6"), options={"tools": tools}, **target
        )
        return sum(found.get("strict", False) for found in objects_in(body))

    fields = {name: attrs.field(type=int, default=0) for name in "abcdefghij"}
    optional = {name: {"type": "string"} for name in "abcde"}
    assert strict_count(Place) == 20
    assert strict_count({"type": "object", "properties": optional}) == 4
    assert strict_count(Place, schema=attrs.make_class("Wide", fields)) == 14


@pytest.mark.parametrize(
    ("name", "sent"),
    [
        ("gpt-3.5-turbo", []),
        ("gpt-4-turbo-2024-04-09", []),
        ("gpt-4o-2024-05-13", ["json_object"]),
        ("gpt-4o-mini", ["json_schema"]),
        ("gpt-4.1", ["json_schema"]),
    ],
)
def test_an_older_gpt_gets_its_schema_in_words(name, sent):
    """LiteLLM 1.115's model list, `supports_response_schema`."""
    body = body_of(model_of("openai-responses", name), schema=Place)
    assert [found["type"] for found in values_at(body, "format")] == sent
    assert ("JSON Schema" in system_text(body)) is (sent != ["json_schema"])


def test_grok_gets_only_the_efforts_that_it_has_and_no_stop():
    """PAI profiles/grok.py."""
    names = ["grok-4.3", "grok-4.7", "grok-4.20-0309-reasoning"]
    bodies = [body_of(at("api.x.ai", name), options={"reasoning": "none"}) for name in names]
    assert [body.get("reasoning_effort") for body in bodies] == ["none", "low", None]
    assert body_of(at("api.x.ai", "grok-4.20-non-reasoning"), options={"stop": "x"})["stop"]
    for name in ["grok-4.7", "grok-4-1-fast-non-reasoning"]:
        with pytest.raises(MisuseError, match="takes no stop"):
            body_of(at("api.x.ai", name), options={"stop": "x"})


@pytest.mark.parametrize(
    ("model", "part", "apart"),
    [
        (at("api.mistral.ai", "mistral-large-latest"), "Go on.", True),
        (model_of("bedrock", "us.meta.llama3-3-70b-instruct-v1:0"), "Go on.", True),
        (model_of("bedrock", "us.anthropic.claude-sonnet-5"), PDF, True),
        (model_of("bedrock", "us.anthropic.claude-sonnet-5"), "Go on.", False),
        (model_of("anthropic", "claude-sonnet-5"), PDF, False),
    ],
)
def test_a_message_is_set_apart_from_results_that_it_may_not_follow(model, part, apart):
    """PAI models/mistral.py, and `bedrock_tool_result_colocatable_content`."""
    messages = [*after(claude_reply(CALL)), {"role": "user", "content": [part]}]
    *_, before, last = body_of(model, messages, TOOLS)["messages"]
    assert (before["role"], last["role"]) == ("assistant", "user")
    assert ("OK." in json.dumps(before)) is apart


def test_interactions_gets_a_placeholder_for_a_turn_with_no_signature():
    """PAI models/google_interactions."""
    model = model_of("gemini-interactions", "gemini-3-flash")
    steps = [
        {"type": "thought", "signature": "c2ln"},
        {"type": "function_call", "id": "c1", "name": "clock", "arguments": {}},
    ]
    own = read_reply(
        "gemini-interactions", {"id": "i", "status": "requires_action", "steps": steps}
    )
    assert values_at(body_of(model, after(own)), "signature") == ["c2ln"]
    edited = {"role": "assistant", "content": list(own.tool_calls)}
    foreign = claude_reply(CALL, CALL | {"id": "t2"})
    for messages in ([QUESTION, edited, *results_for(own)], after(foreign)):
        [signature] = values_at(body_of(model, messages), "signature")
        assert base64.b64decode(signature) == b"skip_thought_signature_validator"


@pytest.mark.parametrize("dialect", ["anthropic", "bedrock"])
def test_claude_gets_no_block_of_blanks(dialect):
    """langchain-aws 1.10.6 bedrock_converse.py; Anthropic's 400, as its clients quote it."""
    asked = {"role": "user", "content": ["One", "\n", "Two"]}
    messages = [asked, claude_reply(CALL), {"role": "tool", "content": "\n"}]
    texts = values_at(body_of(dialect, messages), "text")
    assert texts[:2] == ["One", "Two"]
    assert all(text.strip() for text in texts)


def test_a_speakers_name_has_no_spaces():
    """OpenAI's 400 for `messages[0].name`, as many of its clients quote it."""
    body = body_of("openai-chat", [QUESTION | {"name": "Zoë <A/B> Li"}])
    assert values_at(body, "name") == ["Zoë_A_B_Li"]


def test_chat_gets_a_text_file_as_text():
    """PAI models/openai, which does the same: Chat's files are PDFs."""
    table = {"type": "document", "data": b"\xef\xbb\xbfa,b\r\n", "name": "rows.csv"}
    [message] = body_of("openai-chat", [{"role": "user", "content": [table]}])["messages"]
    assert message["content"] == "rows.csv:\na,b\r\n"
