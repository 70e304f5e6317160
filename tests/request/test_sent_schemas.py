"""What each kind of server is told of a schema."""

import json

import pydantic
import pytest

from streamfold import Model, Tool, read_request
from tests.support.searching import values_at

from .support import QUESTION, body_of, model_of, system_text

INT = {"type": "integer"}
LOCAL = [
    model_of("ollama", "qwen3"),
    Model("openai-chat", "qwen3", base_url="http://local.test/v1"),
    Model("openai-chat", "gpt-oss:20b", base_url="http://local.test/v1"),
    Model("openai-responses", "qwen3", base_url="http://local.test/v1"),
    Model("anthropic", "qwen3", base_url="http://local.test"),
]


class Airport(pydantic.BaseModel):
    code: str = pydantic.Field(description="three capitals\n  that name it")
    gate: int


class Trip(pydantic.BaseModel):
    """A booking."""

    stops: list[Airport] = pydantic.Field(description="In order.")
    home: Airport | None
    seats: int
    onward: "Trip | None"


def record(**properties):
    return {"type": "object", "properties": properties}


@pytest.mark.parametrize("model", LOCAL[:4])
def test_a_local_model_is_told_what_the_fields_mean(model):
    assert system_text(body_of(model, schema=Trip)).splitlines() == [
        "Answer in JSON. What its fields mean:",
        "A booking.",
        '- "stops": In order.',
        '  - "code": three capitals that name it',
        '- "home": Like "stops".',
    ]


def test_with_no_descriptions_the_prompt_is_left_alone():
    assert body_of(LOCAL[0], schema=record(a=INT))["messages"] == [QUESTION]


@pytest.mark.parametrize(
    "model",
    [
        model_of("openai-chat", "m"),
        model_of("gemini", "gemini-3.8-flash"),
        Model("openai-chat", "gpt-5", base_url="http://gateway.test/v1"),
        LOCAL[0].with_rules(sees_descriptions=True),
    ],
)
def test_other_models_read_the_schema_itself(model):
    assert system_text(body_of(model, schema=Airport)) == ""


def test_the_descriptions_follow_the_callers_system_message():
    messages = [{"role": "system", "content": "Be brief."}, QUESTION]
    system, question = body_of(LOCAL[0], messages, schema=Airport)["messages"]
    assert system["content"].startswith("Be brief.")
    assert "three capitals" in system["content"]
    assert question == QUESTION


def test_the_caller_may_still_replace_the_messages():
    options = {"extra_body": {"messages": [QUESTION]}}
    assert body_of(LOCAL[0], options=options, schema=Airport)["messages"] == [QUESTION]


HARD = record(
    notes={"type": "array", "items": record(text={"type": "string", "maxLength": 2000})},
    tags={"type": "array", "items": INT, "uniqueItems": True},
)
LABELS = record(labels={"type": "object", "propertyNames": {"type": "string"}})


@pytest.mark.parametrize("model", LOCAL)
@pytest.mark.parametrize("schema", [HARD, LABELS])
def test_a_local_server_is_sent_only_what_it_compiles(model, schema):
    for target in (
        {"schema": schema},
        {"schema": schema, "tool": "answer"},
        {"options": {"tools": [Tool("t", schema)]}},
        {"options": {"tools": [Tool("t", schema, strict=True)]}},
        {"options": {"response_format": schema}},
    ):
        body = body_of(model, **target)
        assert values_at(body, "maxLength", "uniqueItems", "propertyNames") == [], target


def test_a_bound_that_is_left_out_reaches_a_local_model_in_words():
    assert '- "text": maxLength: 2000' in system_text(body_of(LOCAL[0], schema=HARD))


def test_a_vendor_is_sent_the_bound():
    assert values_at(body_of("openai-chat", schema=HARD), "maxLength") == [2000]


@pytest.mark.parametrize(
    "model",
    [
        model_of("gemini", "gemini-3.8-flash"),
        model_of("gemini-interactions", "gemini-3.8-flash"),
        Model("openai-chat", "google/gemini-3.8-flash", base_url="https://openrouter.ai/api/v1"),
    ],
)
def test_geminis_list_bounds_count_across_the_request(model):
    rows = record(rows={"type": "array", "items": INT, "maxItems": 300})
    assert values_at(body_of(model, schema=rows), "maxItems") == [300]
    tools = [Tool("t", rows)]
    assert values_at(body_of(model, options={"tools": tools}), "maxItems") == [300]
    assert values_at(body_of(model, options={"tools": tools}, schema=rows), "maxItems") == []


def posted_body(model, **fields):
    posted = read_request(
        "openai-chat", json.dumps({"model": "m", "messages": [QUESTION]} | fields)
    )
    return body_of(model, posted.messages, posted.options)


@pytest.mark.parametrize(("required", "strict"), [(["a"], True), ([], False)])
def test_a_clients_tool_is_strict_only_if_it_needs_no_nulls(required, strict):
    parameters = record(a=INT) | {"required": required}
    tool = {"type": "function", "function": {"name": "t", "parameters": parameters, "strict": True}}
    [sent] = posted_body("openai-chat", tools=[tool])["tools"]
    assert bool(sent["function"].get("strict")) is strict
    assert sent["function"]["parameters"]["properties"] == {"a": INT}


def test_a_clients_format_is_never_wrapped():
    asked = {"type": "json_schema", "json_schema": {"name": "n", "schema": {"items": INT}}}
    body = posted_body("openai-chat", response_format=asked)
    assert "response_format" not in body
    assert "JSON Schema" in system_text(body)


def test_unions_count_across_a_requests_strict_tools():
    unions = record(**{f"k{number}": {"type": ["integer", "string"]} for number in range(9)})
    tools = [Tool(name, unions, strict=True) for name in "ab"]
    sent = body_of(model_of("anthropic", "claude-opus-5"), options={"tools": tools})["tools"]
    assert [bool(tool.get("strict")) for tool in sent] == [True, False]


def test_a_malformed_verbatim_schema_beside_a_strict_tool():
    options = {"response_schema": {"properties": [1]}, "tools": [Tool("t", Airport, strict=True)]}
    [tool] = body_of(model_of("anthropic", "claude-opus-5"), options=options)["tools"]
    assert tool["strict"]


@pytest.mark.parametrize(("title", "name"), [("A trip!", "A_trip"), ("é", "response")])
def test_the_output_is_named_after_the_schema(title, name):
    body = body_of("openai-chat", schema=record(a=INT) | {"title": title})
    assert body["response_format"]["json_schema"]["name"] == name


def test_a_verbatim_schema_that_cannot_be_strict_is_not_called_so():
    body = body_of("openai-chat", options={"response_schema": record(a={})})
    assert not body["response_format"]["json_schema"].get("strict")


def test_a_model_with_no_strict_tools_is_sent_the_parameters_as_they_are():
    model = model_of("openai-chat").with_rules(strict_tools=False)
    [tool] = body_of(model, options={"tools": [Tool("t", record(a=INT), strict=True)]})["tools"]
    assert tool["function"] == {"name": "t", "parameters": record(a=INT)}


def test_only_a_described_definition_is_pointed_back_to():
    references = {name: {"$ref": f"#/$defs/{name[0]}"} for name in ("a1", "a2", "b1", "b2")}
    definitions = {"a": INT | {"description": "A count."}, "b": record(c=INT)}
    body = body_of(LOCAL[0], schema=record(**references) | {"$defs": definitions})
    assert system_text(body).splitlines()[1:] == ['- "a1": A count.', '- "a2": Like "a1".']
