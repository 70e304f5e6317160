"""Options, tools, and the ways in which a schema reaches the model."""

import json
import socket
from typing import Any

import attrs
import pytest

from streamfold import MisuseError, Model, ObjectStream, Options, Tool, ToolCall
from streamfold.schema import as_schema
from tests.support.dialects import DIALECTS, Feature, dialects_without
from tests.support.searching import objects_in, values_at

from .support import QUESTION, Place, body_of, model_of, system_text

every_dialect = pytest.mark.parametrize("dialect", DIALECTS)
WEATHER = Tool("weather", Place)
OUTPUT_FIELDS = ("response_format", "format", "responseJsonSchema", "outputConfig")
PARAMETER_FIELDS = ("parameters", "input_schema", "parametersJsonSchema", "json")


@attrs.frozen
class Tally:
    counts: dict[str, int]


@attrs.frozen
class Tree:
    children: list["Tree"]


def schema_in_prompt(body):
    return json.loads(system_text(body).partition("JSON Schema:\n")[2])


def chat_at(host):
    return Model("openai-chat", "m", base_url=f"https://{host}/v1")


@every_dialect
def test_a_temperature_is_sent_only_if_set(dialect):
    assert values_at(body_of(dialect, schema=Place), "temperature") == []
    assert values_at(body_of(dialect, options={"temperature": 0}), "temperature") == [0]


def test_a_temperature_selects_the_anthropic_version_that_accepts_one():
    def version(options, **settings):
        return model_of("anthropic", **settings).request("Hi", options).headers["anthropic-version"]

    assert version({}) == "2026-10-21"
    assert version({"temperature": 0}) == "2023-06-01"
    assert version({"temperature": 0}, api_version="2030-01-01") == "2030-01-01"


@pytest.mark.parametrize("dialect", ["openai-chat", "openai-responses", "gemini-interactions"])
def test_nothing_is_stored_unless_asked(dialect):
    assert body_of(dialect)["store"] is False
    assert body_of(dialect, options=Options(store=True))["store"] is True


@pytest.mark.parametrize(
    ("host", "fields"),
    [
        ("api.openai.com", {"max_completion_tokens", "stream_options", "store"}),
        ("r.openai.azure.com", {"max_completion_tokens", "stream_options", "store"}),
        ("api.mistral.ai", {"max_tokens"}),
        ("api.deepseek.com", {"max_tokens", "stream_options"}),
        ("not-api.openai.com.test", {"max_tokens", "stream_options"}),
    ],
)
def test_compatibles_get_the_fields_that_they_read(host, fields):
    body = body_of(chat_at(host), options={"max_tokens": 5})
    assert body.keys() - {"model", "messages", "stream"} == fields


def test_deepseek_gets_json_mode_and_the_schema_in_words():
    request = chat_at("api.deepseek.com").request([QUESTION], schema=list[int])
    body = json.loads(request.body)
    assert body["response_format"] == {"type": "json_object"}
    assert schema_in_prompt(body) == request.rewrite.json_schema


def test_extra_body_merges_adds_tools_and_removes():
    extra = {
        "generationConfig": {"seed": 7, "maxOutputTokens": None},
        "tools": [{"googleSearch": {}}],
        "labels": {"kept": None},
    }
    options = Options(temperature=1, max_tokens=5, tools=[WEATHER], extra_body=extra)
    body = body_of("gemini", options=options)
    assert body["generationConfig"] == {"temperature": 1, "seed": 7}
    assert [*map(list, body["tools"])] == [["functionDeclarations"], ["googleSearch"]]
    assert body["labels"] == {"kept": None}


def test_extra_body_never_mixes_two_schemas():
    options = {"extra_body": {"format": {"type": "array"}}}
    assert body_of("ollama", options=options, schema=Place)["format"] == {"type": "array"}


@pytest.mark.parametrize(
    ("dialect", "extra", "target", "lost"),
    [
        ("anthropic", {"system": "Be brief."}, {"schema": Tally}, "system message"),
        ("bedrock", {"system": [{"text": "Be brief."}]}, {"schema": Tally}, "system message"),
        ("ollama", {"messages": []}, {"schema": Place, "tool": "t"}, "system message"),
        ("gemini", {"tools": None}, {"schema": Place, "tool": "t"}, "the tool 't'"),
        ("openai-chat", {"response_format": {"type": "text"}}, {"schema": list[int]}, "wraps"),
        ("bedrock", {"outputConfig": None}, {"schema": list[int]}, "wraps"),
    ],
)
def test_extra_body_overwrites_nothing_that_the_answer_depends_on(dialect, extra, target, lost):
    with pytest.raises(MisuseError, match=rf"extra_body\['{next(iter(extra))}'\] .*{lost}"):
        body_of(dialect, options={"extra_body": extra}, **target)
    assert body_of(dialect, options={"extra_body": extra})  # With no schema, nothing is lost.


@every_dialect
def test_one_set_of_options_suits_every_dialect(dialect):
    tools = [Tool("weather", Place, strict=True, cache=True)]
    options = Options(
        top_p=0.5, seed=7, reasoning="low", tools=tools, parallel_tool_calls=False, max_tokens=9_000
    )
    body = body_of(dialect, options=options)
    assert values_at(body, "top_p", "topP") == [0.5]
    told = values_at(body, "parallel_tool_calls", "disable_parallel_tool_use")
    assert bool(told) is not (system_text(body) == "Call at most one tool at a time.")


def test_a_strict_tools_nulls_are_undone_by_parse():
    [tool] = body_of("openai-responses", options={"tools": [Tool("t", Place, strict=True)]})[
        "tools"
    ]
    assert (tool["strict"], tool["parameters"]["required"]) == (True, ["city", "days"])
    assert ToolCall("c1", "t", '{"city": "Oslo", "days": null}').parse(Place) == Place("Oslo", 1)


def test_a_strict_tool_that_gives_the_answer_has_its_nulls_undone():
    options = {"tools": [Tool("t", Place, strict=True)]}
    request = model_of("openai-chat").request("Hi", options, schema=Place, tool="t")
    stream = ObjectStream(Place, dialect="openai-chat", rewrite=request.rewrite, tool=request.tool)
    function = {"name": "t", "arguments": '{"city": "Oslo", "days": null}'}
    delta = {"tool_calls": [{"index": 0, "id": "c1", "function": function}]}
    stream.receive_payload({"choices": [{"delta": delta, "finish_reason": "tool_calls"}]})
    stream.receive_eof()
    *_, done = stream.events()
    assert done.value == Place("Oslo")


def test_extra_body_may_spell_geminis_fields_in_snake_case():
    options = {"max_tokens": 5, "extra_body": {"generation_config": {"topK": 3}}}
    body = body_of("gemini", options=options)
    assert body["generationConfig"] == {"maxOutputTokens": 5, "topK": 3}
    assert "generation_config" not in body
    options = {"schema_mode": "prompt", "extra_body": {"system_instruction": {"parts": []}}}
    with pytest.raises(MisuseError, match=r"'system_instruction'\] would overwrite"):
        body_of("gemini", options=options, schema=Place)


def test_reasoning_that_extra_body_turns_off_leaves_no_field_behind():
    options = {"reasoning": "high", "extra_body": {"thinking": {"type": "disabled"}}}
    body = body_of(model_of("anthropic", "claude-haiku-4-5"), options=options)
    assert body["thinking"] == {"type": "disabled"}


def test_a_subclass_of_a_number_or_a_text_is_sent_as_one():
    class Measured(float): ...

    class Markup(str): ...

    body = body_of("openai-chat", Markup("Hi"), {"temperature": Measured(0.5)})
    assert (values_at(body, "content"), body["temperature"]) == (["Hi"], 0.5)


@pytest.mark.parametrize("dialect", ["openai-chat", "anthropic"])
def test_a_tool_with_no_parameters_can_be_strict(dialect):
    body = body_of(dialect, options={"tools": [Tool("t", strict=True)]})
    assert values_at(body, "strict", "additionalProperties") == [True, False]


def test_a_tool_that_cannot_be_strict_is_sent_as_it_is():
    [tool] = body_of("openai-responses", options={"tools": [Tool("t", Tally, strict=True)]})[
        "tools"
    ]
    assert (tool["strict"], tool["parameters"]) == (False, as_schema(Tally).json_schema())


def test_extra_headers_win_whatever_their_case():
    model = model_of("anthropic", headers={"Anthropic-Beta": "a"})
    headers = model.request("Hi", {"extra_headers": {"ANTHROPIC-BETA": "b"}}).headers
    assert headers["anthropic-beta"] == "b"


@every_dialect
def test_a_schema_goes_to_structured_output(dialect):
    request = model_of(dialect).request([QUESTION], schema=Place)
    body = json.loads(request.body)
    sent = json.loads(*values_at(body, "schema")) if dialect == "bedrock" else body
    assert request.rewrite.json_schema in objects_in(sent)
    assert request.tool is None
    assert system_text(body) == ""


@every_dialect
def test_any_sends_no_schema(dialect):
    assert model_of(dialect).request("Hi", schema=Any) == model_of(dialect).request("Hi")


@pytest.mark.parametrize("options", [{}, {"response_schema": {"type": "object"}}])
def test_an_unsupported_type_is_refused(options):
    with pytest.raises(MisuseError, match="socket"):
        body_of("ollama", options=options, schema=socket.socket)


@every_dialect
def test_a_free_form_dict_stays_free(dialect):
    body = body_of(dialect, schema=Tally)
    if not DIALECTS[dialect].has(Feature.FREE_FORM_OBJECTS):
        assert values_at(body, *OUTPUT_FIELDS) == []
        body = schema_in_prompt(body)
    assert {"type": "integer"} in values_at(body, "additionalProperties")
    assert True not in values_at(body, "strict")


@every_dialect
def test_prompt_mode_adds_to_the_system_message(dialect):
    messages = [{"role": "system", "content": "Be brief."}, QUESTION]
    request = model_of(dialect).request(messages, {"schema_mode": "prompt"}, schema=list[Place])
    body = json.loads(request.body)
    assert system_text(body).startswith("Be brief.\n\n")
    assert schema_in_prompt(body) == as_schema(list[Place]).json_schema()
    assert values_at(body, *OUTPUT_FIELDS) == []
    assert request.rewrite is None


@pytest.mark.parametrize("strict", [True, False])
def test_an_override_is_sent_unchanged(strict):
    override = {"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"]}
    override |= {"additionalProperties": False} if strict else {}
    request = model_of("openai-chat").request("Hi", {"response_schema": override}, schema=Place)
    sent = json.loads(request.body)["response_format"]["json_schema"]
    assert (sent["schema"], sent["strict"], request.rewrite) == (override, strict, None)


@every_dialect
def test_tool_parameters_are_not_rewritten(dialect):
    body = body_of(dialect, options={"tools": [WEATHER]})
    assert values_at(body, *PARAMETER_FIELDS) == [as_schema(Place).json_schema()]
    assert True not in values_at(body, "strict")


@pytest.mark.parametrize("parameters", [None, Any, Tree, Tally, {"type": "object"}])
def test_tool_parameters_have_an_object_at_the_root(parameters):
    body = body_of("anthropic", options={"tools": [Tool("t", parameters)]})
    assert body["tools"][0]["input_schema"]["type"] == "object"


def test_a_tool_may_be_a_dict():
    flat = {"name": "weather", "parameters": Place}
    for tool in [flat, {"type": "function", "function": flat}]:
        assert Options(tools=[tool]).tools == (WEATHER,)


@pytest.mark.parametrize(
    ("dialect", "required", "none"),
    [
        ("openai-chat", "required", "none"),
        ("openai-responses", "required", "none"),
        ("anthropic", {"type": "any"}, {"type": "none"}),
        ("gemini", {"mode": "ANY"}, {"mode": "NONE"}),
        ("gemini-interactions", "any", "none"),
    ],
)
def test_tool_choice(dialect, required, none):
    for choice, sent in [("required", required), ("none", none)]:
        body = body_of(dialect, options={"tools": [WEATHER], "tool_choice": choice})
        assert values_at(body, "tool_choice", "functionCallingConfig") == [sent]


@pytest.mark.parametrize("dialect", dialects_without(Feature.TOOL_CHOICE_NONE))
def test_without_a_word_for_none_the_tools_are_left_out(dialect):
    assert body_of(dialect, options={"tools": [WEATHER], "tool_choice": "none"}) == body_of(dialect)


def test_a_choice_that_cannot_be_forced_is_asked_for():
    body = body_of("ollama", options={"tools": [WEATHER], "tool_choice": "weather"})
    assert system_text(body) == "You must call the tool weather."


@every_dialect
def test_an_answer_tool_is_declared_and_forced(dialect):
    request = model_of(dialect).request([QUESTION], schema=list[Place], tool="report")
    body = json.loads(request.body)
    assert request.tool == "report"
    assert values_at(body, *PARAMETER_FIELDS) == [request.rewrite.json_schema]
    assert request.rewrite.wrapper is not None
    assert values_at(body, *OUTPUT_FIELDS) == []
    choice = values_at(body, "tool_choice", "toolChoice", "functionCallingConfig")
    can_force = DIALECTS[dialect].has(Feature.FORCED_CALLS)
    assert "report" in (json.dumps(choice) if can_force else system_text(body))


def test_an_answer_tool_that_the_options_have_is_used_as_it_is():
    request = model_of("anthropic").request(
        "Hi", {"tools": [WEATHER]}, schema=Place, tool="weather"
    )
    assert [tool["name"] for tool in json.loads(request.body)["tools"]] == ["weather"]
    assert (request.tool, request.rewrite) == ("weather", None)


def test_tool_mode_names_the_tool_itself():
    model = model_of("openai-chat")
    assert model.request("Hi", {"schema_mode": "tool"}, schema=Place).tool == "answer"
    assert model.request("Hi", {"schema_mode": "tool"}).tool is None


@pytest.mark.parametrize(
    ("name", "options", "forced"),
    [
        ("claude-opus-4-5-20251101", {}, True),
        ("claude-sonnet-5", {}, True),
        ("claude-sonnet-5-20260601", {}, True),
        ("claude-haiku-5-5", {}, True),
        ("claude-opus-5-5", {}, False),
        ("us.anthropic.claude-fable-5-1-v1:0", {}, False),
        ("claude-sonnet-5", {"tool_choice": "auto"}, False),
    ],
)
def test_claude_is_forced_only_where_it_accepts_that(name, options, forced):
    body = body_of(model_of("anthropic", name), options=options, schema=Place, tool="report")
    assert (body.get("tool_choice") == {"type": "tool", "name": "report"}) is forced
    assert ("calling the tool report" in system_text(body)) is not forced


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top_k": 1}, "unknown option 'top_k'.*extra_body"),
        ({"top_p": "1"}, "top_p"),
        ({"seed": 1.5}, "seed"),
        ({"stop": ["end", ""]}, "stop"),
        ({"stop": 5}, "stop"),
        ({"reasoning": "some"}, "one of none, low, medium, high, max"),
        ({"parallel_tool_calls": "no"}, "parallel_tool_calls"),
        ({"tools": [{"name": "t", "strict": "yes"}]}, "strict"),
        ([("temperature", 1)], "options must be a dict"),
        ({"temperature": "0"}, "temperature"),
        ({"temperature": float("nan")}, "temperature"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"schema_mode": "json"}, "schema_mode"),
        ({"store": "no"}, "store"),
        ({"response_schema": Place}, "response_schema must be a dict"),
        ({"tools": WEATHER}, "tools must be a list"),
        ({"tools": [print]}, r"tools\[0\] must be a Tool"),
        ({"tools": [{"type": "web_search"}]}, "extra_body"),
        ({"tools": [{"name": "t", "schema": {"type": "object"}}]}, "'schema'"),
        ({"tools": [WEATHER, WEATHER]}, "two tools are named 'weather'"),
        ({"tools": [Tool("t", list[int])]}, "must describe one object"),
        ({"tools": [WEATHER], "tool_choice": "wether"}, "the tools are: weather"),
        ({"tool_choice": "required"}, "the tools are: none"),
        ({"schema_mode": "tool", "tool_choice": "none"}, "rules out a call to 'answer'"),
        ({"extra_body": {"seed": object()}}, "holds a"),
        ({"extra_body": {"top_k": float("nan")}}, "extra_body can't be written"),
        ({"response_schema": {"maximum": float("inf")}}, "response_schema can't be written"),
        ({"tools": [Tool("t", {"maximum": float("inf")})]}, "'t', whose parameters"),
        ({"tools": [{"name": "t", "description": ["x"]}]}, "description must be a str"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(MisuseError, match=message):
        body_of("openai-chat", options=options, schema=Place)
