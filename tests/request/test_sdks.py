"""Each request against what the vendor's SDK sends for the same call. Nothing is connected to."""

import base64
import json
from urllib.parse import urlsplit

import anthropic
import attrs
import httpx
import ollama
import openai
import pydantic
import pytest
from google.genai import types

from streamfold import Model, Options, Tool

from .wire import KEY, Wire, bedrock_client, google_client

PNG = b"\x89PNG\r\n\x1a\n-not-really"
PNG_TEXT = base64.b64encode(PNG).decode()
PNG_URL = f"data:image/png;base64,{PNG_TEXT}"
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
ANSWER = {
    "type": "object",
    "properties": {"coat": {"type": "boolean"}},
    "required": ["coat"],
    "additionalProperties": False,
}
FUNCTION = {"name": "weather", "description": "The forecast."}
OSLO = {"city": "Oslo"}
OSLO_TEXT = '{"city":"Oslo"}'

MESSAGES = [
    {"role": "system", "content": "Be brief."},
    {
        "role": "user",
        "content": [
            {"type": "text", "text": "Here?"},
            {"type": "image", "data": PNG, "media_type": "image/png"},
        ],
    },
    {
        "role": "assistant",
        "content": "Looking.",
        "tool_calls": [{"id": "c1", "name": "weather", "arguments": OSLO}],
    },
    {"role": "tool", "tool_call_id": "c1", "content": "Snow"},
]
OPTIONS = Options(
    temperature=0.5,
    max_tokens=99,
    tools=[Tool("weather", CITY, description="The forecast.")],
    tool_choice="weather",
)


def ours(dialect, name="m", options=OPTIONS, **settings):
    return Model(dialect, name, api_key=KEY, **settings).request(MESSAGES, options, schema=ANSWER)


@pytest.mark.parametrize("base_url", [None, "https://eu.api.openai.com/v1/"])
def test_chat(base_url):
    wire = Wire()
    client = openai.OpenAI(api_key=KEY, base_url=base_url, http_client=wire.client())
    function = {"name": "weather", "arguments": OSLO_TEXT}
    client.chat.completions.create(
        model="m",
        messages=[
            {"role": "system", "content": "Be brief."},
            {
                "role": "user",
                "content": [
                    {"type": "text", "text": "Here?"},
                    {"type": "image_url", "image_url": {"url": PNG_URL}},
                ],
            },
            {
                "role": "assistant",
                "content": "Looking.",
                "tool_calls": [{"id": "c1", "type": "function", "function": function}],
            },
            {"role": "tool", "tool_call_id": "c1", "content": "Snow"},
        ],
        stream=True,
        stream_options={"include_usage": True},
        store=False,
        temperature=0.5,
        max_completion_tokens=99,
        tools=[{"type": "function", "function": {**FUNCTION, "parameters": CITY}}],
        tool_choice={"type": "function", "function": {"name": "weather"}},
        response_format={
            "type": "json_schema",
            "json_schema": {"name": "response", "schema": ANSWER, "strict": True},
        },
    )
    wire.check(ours("openai-chat", base_url=base_url))


def test_responses():
    wire = Wire()
    openai.OpenAI(api_key=KEY, http_client=wire.client()).responses.create(
        model="m",
        instructions="Be brief.",
        input=[
            {
                "role": "user",
                "content": [
                    {"type": "input_text", "text": "Here?"},
                    {"type": "input_image", "image_url": PNG_URL, "detail": "auto"},
                ],
            },
            {"type": "message", "role": "assistant", "content": "Looking."},
            {"type": "function_call", "call_id": "c1", "name": "weather", "arguments": OSLO_TEXT},
            {"type": "function_call_output", "call_id": "c1", "output": "Snow"},
        ],
        stream=True,
        store=False,
        temperature=0.5,
        max_output_tokens=99,
        tools=[{"type": "function", **FUNCTION, "parameters": CITY, "strict": False}],
        tool_choice={"type": "function", "name": "weather"},
        text={
            "format": {"type": "json_schema", "name": "response", "schema": ANSWER, "strict": True}
        },
    )
    wire.check(ours("openai-responses"))


class Day(pydantic.BaseModel):
    high: float
    note: str | None


class Forecast(pydantic.BaseModel):
    """The week ahead."""

    days: list[Day]


def test_a_type_becomes_the_schema_that_openai_derives():
    wire = Wire()
    client = openai.OpenAI(api_key=KEY, http_client=wire.client())
    messages = [{"role": "user", "content": "Hi"}]
    usage = {"include_usage": True}
    with client.chat.completions.stream(
        model="m", messages=messages, response_format=Forecast, stream_options=usage, store=False
    ):
        wire.check(Model("openai-chat", "m", api_key=KEY).request(messages, schema=Forecast))


@pytest.mark.parametrize("base_url", [None, "https://gateway.test/anthropic"])
def test_anthropic(base_url):
    wire = Wire()
    image = {"type": "base64", "media_type": "image/png", "data": PNG_TEXT}
    snow = [{"type": "text", "text": "Snow"}]
    anthropic.Anthropic(api_key=KEY, base_url=base_url, http_client=wire.client()).messages.create(
        model="m",
        system="Be brief.",
        messages=[
            {
                "role": "user",
                "content": [{"type": "text", "text": "Here?"}, {"type": "image", "source": image}],
            },
            {
                "role": "assistant",
                "content": [
                    {"type": "text", "text": "Looking."},
                    {"type": "tool_use", "id": "c1", "name": "weather", "input": OSLO},
                ],
            },
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": "c1", "content": snow}],
            },
        ],
        stream=True,
        max_tokens=99,
        tools=[{**FUNCTION, "input_schema": CITY}],
        tool_choice={"type": "tool", "name": "weather"},
        output_config={"format": {"type": "json_schema", "schema": ANSWER}},
    )
    # This SDK has no temperature.
    options = attrs.evolve(OPTIONS, temperature=None)
    wire.check(ours("anthropic", options=options, base_url=base_url))


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("gemini-x", {}),
        ("models/gemini-x", {"api_version": "v1beta"}),
        ("tunedModels/mine", {"base_url": "https://gateway.test/google/"}),
    ],
)
def test_gemini(name, settings):
    wire = Wire()
    call = types.Part(
        function_call=types.FunctionCall(id="c1", name="weather", args=OSLO),
        thought_signature="skip_thought_signature_validator",
    )
    result = types.FunctionResponse(id="c1", name="weather", response={"output": "Snow"})
    declaration = types.FunctionDeclaration(**FUNCTION, parameters_json_schema=CITY)
    forced = types.FunctionCallingConfig(mode="ANY", allowed_function_names=["weather"])
    with google_client(wire, **settings) as client:
        stream = client.models.generate_content_stream(
            model=name,
            contents=[
                types.UserContent(
                    ["Here?", types.Part.from_bytes(data=PNG, mime_type="image/png")]
                ),
                types.ModelContent(["Looking.", call]),
                types.UserContent([types.Part(function_response=result)]),
            ],
            config=types.GenerateContentConfig(
                system_instruction="Be brief.",
                temperature=0.5,
                max_output_tokens=99,
                tools=[types.Tool(function_declarations=[declaration])],
                tool_config=types.ToolConfig(function_calling_config=forced),
                response_mime_type="application/json",
                response_json_schema=ANSWER | {"propertyOrdering": ["coat"]},
            ),
        )
        assert list(stream) == []
    wire.in_camel_case("mime_type", "parameters_json_schema", "allowed_function_names")
    wire.check(ours("gemini", name, **settings))


@pytest.mark.slow
def test_interactions():
    wire = Wire()
    image = {"type": "image", "data": PNG_TEXT, "mime_type": "image/png"}
    with google_client(wire) as client:
        client.interactions.create(
            model="m",
            system_instruction="Be brief.",
            input=[
                {"type": "user_input", "content": [{"type": "text", "text": "Here?"}, image]},
                {"type": "model_output", "content": [{"type": "text", "text": "Looking."}]},
                {"type": "function_call", "id": "c1", "name": "weather", "arguments": OSLO},
                {"type": "function_result", "call_id": "c1", "name": "weather", "result": "Snow"},
            ],
            stream=True,
            store=False,
            generation_config={
                "temperature": 0.5,
                "max_output_tokens": 99,
                "tool_choice": {"allowed_tools": {"mode": "any", "tools": ["weather"]}},
            },
            tools=[{"type": "function", **FUNCTION, "parameters": CITY}],
            response_format={"type": "text", "mime_type": "application/json", "schema": ANSWER},
        )
    wire.check(ours("gemini-interactions"))


@pytest.mark.parametrize("name", ["vendor.m-v1:0", "arn:aws:bedrock:eu-west-1:1:profile/m"])
def test_bedrock(name, monkeypatch):
    wire = Wire()
    client = bedrock_client(wire, monkeypatch)
    image = {"format": "png", "source": {"bytes": PNG}}
    call = {"toolUseId": "c1", "name": "weather", "input": OSLO}
    result = {"toolUseId": "c1", "content": [{"text": "Snow"}]}
    json_schema = {"name": "response", "schema": json.dumps(ANSWER)}
    client.converse_stream(
        modelId=name,
        system=[{"text": "Be brief."}],
        messages=[
            {"role": "user", "content": [{"text": "Here?"}, {"image": image}]},
            {"role": "assistant", "content": [{"text": "Looking."}, {"toolUse": call}]},
            {"role": "user", "content": [{"toolResult": result}]},
        ],
        inferenceConfig={"temperature": 0.5, "maxTokens": 99},
        toolConfig={
            "tools": [{"toolSpec": {**FUNCTION, "inputSchema": {"json": CITY}}}],
            "toolChoice": {"tool": {"name": "weather"}},
        },
        outputConfig={
            "textFormat": {"type": "json_schema", "structure": {"jsonSchema": json_schema}}
        },
    )
    wire.check(ours("bedrock", name, aws_region="eu-west-1"))


def test_ollama(monkeypatch):
    monkeypatch.setenv("OLLAMA_API_KEY", KEY)
    wire = Wire(httpx)
    call = {"function": {"name": "weather", "arguments": OSLO}}
    stream = ollama.Client(transport=wire.transport).chat(
        model="m",
        messages=[
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "Here?", "images": [PNG]},
            {"role": "assistant", "content": "Looking.", "tool_calls": [call]},
            {"role": "tool", "content": "Snow", "tool_name": "weather"},
        ],
        stream=True,
        options={"temperature": 0.5, "num_predict": 99},
        tools=[{"type": "function", "function": {**FUNCTION, "parameters": CITY}}],
        format=ANSWER,
    )
    assert list(stream) == []
    request = ours("ollama", options=attrs.evolve(OPTIONS, tool_choice=None))
    wire.check(request, truncate=False, shift=False)


@pytest.mark.parametrize(
    "host",
    ["box.test", "box.test:8", ":8", "0.0.0.0", "[::1]", "box.test/a/", "https://box.test:8/a"],
)
def test_ollama_host_means_what_it_does_to_the_sdk(host):
    wire = Wire(httpx)
    list(ollama.Client(host, transport=wire.transport).chat("m", stream=True))
    request = Model.from_string("ollama:m", {"OLLAMA_HOST": host}).request("Hi")
    assert urlsplit(request.url) == urlsplit(wire.url)
