"""Files, cache marks, reasoning, sampling and the other clouds, against the vendors' SDKs.

The openai and anthropic SDKs pass on whatever they are given, so each body is also validated
against their types. Google's, Amazon's and Ollama's check their input themselves.
"""

import base64
import json
import typing

import anthropic
import httpx
import ollama
import openai
import pydantic
import pytest
from anthropic.types import MessageParam, TextBlockParam, ToolParam
from google import genai
from google.genai import types
from google.oauth2.credentials import Credentials
from openai.types.chat import ChatCompletionMessageParam

from streamfold import MediaPart, Model, Options, Tool

from .wire import KEY, Wire, bedrock_client, google_client

PDF, WAV, MP4 = b"%PDF-1.7 scan", b"RIFF sound", b"ftyp moving"
PDF64, WAV64, MP464 = (base64.b64encode(data).decode() for data in (PDF, WAV, MP4))
DOCUMENT = {"type": "document", "data": PDF, "media_type": "application/pdf", "name": "scan.pdf"}
LINKED = {"type": "document", "url": "https://files.test/scan.pdf"}
UPLOADED = {"type": "document", "file_id": "file-1"}
AUDIO = {"type": "audio", "data": WAV, "media_type": "audio/wav"}
VIDEO = MediaPart("video", data=MP4, media_type="video/mp4")
SYSTEM = {"role": "system", "content": "Be brief.", "cache": True}
READ = {"type": "text", "text": "Read.", "cache": True}
CITY = {
    "type": "object",
    "properties": {"city": {"type": "string"}},
    "required": ["city"],
    "additionalProperties": False,
}
TOOLS = [Tool("weather", CITY, strict=True, cache=True)]
SETTINGS = {"top_p": 0.5, "seed": 7, "max_tokens": 9_000, "tools": TOOLS}
EPHEMERAL = {"cache_control": {"type": "ephemeral"}}
BREAKPOINT = {"prompt_cache_breakpoint": {"mode": "explicit"}}


def ours(dialect, name, parts, settings=None, **options):
    model = Model(dialect, name, api_key=KEY, **settings or {})
    return model.request([SYSTEM, {"role": "user", "content": parts}], Options(**options))


def fits(values, kind):
    """Whether the SDK's type knows every key and value: validation drops what it doesn't."""

    def plain(value):
        if isinstance(value, dict):
            return {key: plain(member) for key, member in value.items()}
        is_list = isinstance(value, typing.Iterable) and not isinstance(value, str)
        return [plain(member) for member in value] if is_list else value

    adapter = pydantic.TypeAdapter(list[kind])
    return plain(adapter.validate_python(values)) == values


def test_chat():
    wire = Wire()
    pdf = {"filename": "scan.pdf", "file_data": f"data:application/pdf;base64,{PDF64}"}
    content = [
        {"type": "file", "file": pdf},
        {"type": "file", "file": {"file_id": "file-1"}},
        {"type": "input_audio", "input_audio": {"data": WAV64, "format": "wav"}},
        {"type": "text", "text": "Read.", **BREAKPOINT},
    ]
    messages = [
        {"role": "system", "content": [{"type": "text", "text": "Be brief.", **BREAKPOINT}]},
        {"role": "user", "content": content},
    ]
    assert fits(messages, ChatCompletionMessageParam)
    function = {"name": "weather", "parameters": CITY, "strict": True}
    openai.OpenAI(api_key=KEY, http_client=wire.client()).chat.completions.create(
        model="gpt-5.6",
        messages=messages,
        stream=True,
        stream_options={"include_usage": True},
        store=False,
        top_p=0.5,
        seed=7,
        max_completion_tokens=9_000,
        reasoning_effort="none",
        tools=[{"type": "function", "function": function}],
        parallel_tool_calls=False,
    )
    parts = [DOCUMENT, UPLOADED, AUDIO, READ]
    options = SETTINGS | {"reasoning": "none", "parallel_tool_calls": False}
    wire.check(ours("openai-chat", "gpt-5.6", parts, **options))


def test_chat_with_a_stop_and_a_name():
    wire = Wire()
    messages = [{"role": "user", "content": "Hi", "name": "ada"}]
    openai.OpenAI(api_key=KEY, http_client=wire.client()).chat.completions.create(
        model="gpt-4.1",
        messages=messages,
        stream=True,
        stream_options={"include_usage": True},
        store=False,
        stop=["END"],
    )
    options = {"stop": "END", "reasoning": "high"}  # This model takes no effort.
    wire.check(Model("openai-chat", "gpt-4.1", api_key=KEY).request(messages, options))


def test_responses():
    wire = Wire()
    pdf = {"filename": "scan.pdf", "file_data": f"data:application/pdf;base64,{PDF64}"}
    content = [
        {"type": "input_file", **pdf},
        {"type": "input_file", "file_url": LINKED["url"]},
        {"type": "input_file", "file_id": "file-1"},
        {"type": "input_image", "file_id": "file-2", "detail": "auto"},
        {"type": "input_audio", "audio_url": f"data:audio/wav;base64,{WAV64}"},
        {"type": "input_video_reference", "file_id": "file-3", "execution": "server"},
        {"type": "input_text", "text": "Read.", **BREAKPOINT},
    ]
    kinds = openai.types.responses
    assert fits(
        content,
        kinds.ResponseInputContentParam
        | kinds.ResponseInputAudioContentParam
        | kinds.ResponseHostedVideoReferenceParam,
    )
    system = [{"type": "input_text", "text": "Be brief.", **BREAKPOINT}]
    openai.OpenAI(api_key=KEY, http_client=wire.client()).responses.create(
        model="gpt-6.3-astra",
        input=[{"role": "system", "content": system}, {"role": "user", "content": content}],
        stream=True,
        store=False,
        max_output_tokens=9_000,
        reasoning={"effort": "max", "summary": "auto"},
        tools=[
            {"type": "function", "name": "weather", "parameters": CITY, "strict": True},
            {"type": "video_read", "execution": "server"},
        ],
        parallel_tool_calls=False,
    )
    files = [MediaPart("image", file_id="file-2"), AUDIO, MediaPart("video", file_id="file-3")]
    options = SETTINGS | {"reasoning": "max", "parallel_tool_calls": False}
    parts = [DOCUMENT, LINKED, UPLOADED, *files, READ]
    wire.check(ours("openai-responses", "gpt-6.3-astra", parts, **options))


ADAPTIVE = {
    "thinking": {"type": "adaptive", "display": "summarized"},
    "output_config": {"effort": "low"},
}
BUDGET = {"thinking": {"type": "enabled", "budget_tokens": 2_048}}


def ask_claude(client, name, **reasoning):
    pdf = {"type": "base64", "media_type": "application/pdf", "data": PDF64}
    text = {"type": "text", "media_type": "text/plain", "data": "a,b"}
    content = [
        {"type": "document", "source": pdf, "title": "scan.pdf"},
        {"type": "document", "source": {"type": "url", "url": LINKED["url"]}},
        {"type": "document", "source": {"type": "file", "file_id": "file-1"}},
        {"type": "document", "source": text, "title": "t.csv"},
        {"type": "text", "text": "Read.", **EPHEMERAL},
    ]
    messages = [{"role": "user", "content": content}]
    system = [{"type": "text", "text": "Be brief.", **EPHEMERAL}]
    tools = [{"name": "weather", "input_schema": CITY, "strict": True, **EPHEMERAL}]
    assert fits(messages, MessageParam)
    assert fits(system, TextBlockParam)
    assert fits(tools, ToolParam)
    client.messages.create(
        model=name,
        system=system,
        messages=messages,
        stream=True,
        max_tokens=9_000,
        stop_sequences=["END"],
        tools=tools,
        tool_choice={"type": "auto", "disable_parallel_tool_use": True},
        **reasoning,
    )


def our_claude(model):
    parts = [DOCUMENT, LINKED, UPLOADED, MediaPart("document", data=b"a,b", name="t.csv"), READ]
    options = SETTINGS | {"reasoning": "low", "stop": ["END"], "parallel_tool_calls": False}
    return model.request([SYSTEM, {"role": "user", "content": parts}], options)


@pytest.mark.parametrize(
    ("name", "reasoning"), [("claude-opus-5-5", ADAPTIVE), ("claude-haiku-4-5", BUDGET)]
)
def test_anthropic(name, reasoning):
    wire = Wire()
    ask_claude(anthropic.Anthropic(api_key=KEY, http_client=wire.client()), name, **reasoning)
    wire.check(our_claude(Model("anthropic", name, api_key=KEY)))


@pytest.mark.parametrize("region", ["global", "us", "europe-west1"])
def test_claude_on_vertex(region):
    wire, name = Wire(), "claude-sonnet-4-5@20250929"
    client = anthropic.AnthropicVertex(
        project_id="p-1", region=region, access_token=KEY, http_client=wire.client()
    )
    ask_claude(client, name, **BUDGET)
    environ = {"ANTHROPIC_VERTEX_PROJECT_ID": "p-1", "CLOUD_ML_REGION": region}
    wire.check(our_claude(Model.from_string(f"vertex:{name}", environ)))


def test_claude_on_foundry():
    wire = Wire()
    client = anthropic.AnthropicFoundry(api_key=KEY, resource="r-1", http_client=wire.client())
    ask_claude(client, "claude-opus-5", **ADAPTIVE)
    environ = {"ANTHROPIC_FOUNDRY_API_KEY": KEY, "ANTHROPIC_FOUNDRY_RESOURCE": "r-1"}
    request = our_claude(Model.from_string("foundry:claude-opus-5", environ))
    assert (request.headers["x-api-key"], request.headers["api-key"]) == (KEY, KEY)
    wire.check(request)


def vertex_client(wire, location):
    return genai.Client(
        vertexai=True,
        project="p-1",
        location=location,
        credentials=Credentials(KEY),
        http_options=types.HttpOptions(httpx_client=wire.client()),
    )


@pytest.mark.parametrize(
    ("name", "location", "thinking"),
    [
        ("gemini-3-flash", None, {"thinking_level": "LOW"}),
        ("gemini-2.5-flash", None, {"thinking_budget": 2_048}),
        ("gemini-3-flash", "global", {"thinking_level": "LOW"}),
        ("gemini-3-flash", "eu", {"thinking_level": "LOW"}),
        ("gemini-3-flash", "us-central1", {"thinking_level": "LOW"}),
    ],
)
def test_gemini(name, location, thinking):
    wire = Wire()
    uploaded = "https://generativelanguage.googleapis.com/v1beta/files/f1"
    parts = [
        types.Part.from_bytes(data=PDF, mime_type="application/pdf"),
        types.Part.from_uri(file_uri=LINKED["url"]),
        types.Part.from_uri(file_uri=uploaded, mime_type="application/pdf"),
        types.Part.from_bytes(data=WAV, mime_type="audio/wav"),
        types.Part.from_bytes(data=MP4, mime_type="video/mp4"),
        "Read.",
    ]
    declaration = types.FunctionDeclaration(name="weather", parameters_json_schema=CITY)
    config = types.GenerateContentConfig(
        system_instruction="Be brief.",
        top_p=0.5,
        seed=7,
        stop_sequences=["END"],
        max_output_tokens=9_000,
        thinking_config=types.ThinkingConfig(include_thoughts=True, **thinking),
        tools=[types.Tool(function_declarations=[declaration])],
        tool_config={"function_calling_config": {"mode": "VALIDATED"}},
    )
    with vertex_client(wire, location) if location else google_client(wire) as client:
        list(client.models.generate_content_stream(model=name, contents=parts, config=config))
    wire.in_camel_case("mime_type", "file_uri", "parameters_json_schema", "include_thoughts")
    wire.in_camel_case(*thinking)

    environ = {"GOOGLE_API_KEY": KEY, "GOOGLE_CLOUD_PROJECT": "p-1"}
    provider = "vertex" if location else "gemini"
    model = Model.from_string(f"{provider}:{name}", environ | {"GOOGLE_CLOUD_LOCATION": location})
    file = MediaPart(file_id="files/f1", media_type="application/pdf")
    messages = [SYSTEM, {"role": "user", "content": [DOCUMENT, LINKED, file, AUDIO, VIDEO, READ]}]
    wire.check(model.request(messages, SETTINGS | {"reasoning": "low", "stop": "END"}))


@pytest.mark.parametrize("location", [None, "global"])
def test_interactions(location):
    wire = Wire()
    content = [
        {"type": "document", "data": PDF64, "mime_type": "application/pdf"},
        {"type": "document", "uri": LINKED["url"], "mime_type": "application/pdf"},
        {"type": "audio", "data": WAV64, "mime_type": "audio/wav"},
        {"type": "video", "data": MP464, "mime_type": "video/mp4"},
        {"type": "text", "text": "Read."},
    ]
    with vertex_client(wire, location) if location else google_client(wire) as client:
        client.interactions.create(
            model="gemini-3-flash",
            system_instruction="Be brief.",
            input=[{"type": "user_input", "content": content}],
            stream=True,
            store=False,
            generation_config={
                "top_p": 0.5,
                "seed": 7,
                "stop_sequences": ["END"],
                "max_output_tokens": 9_000,
                "tool_choice": "validated",
                "thinking_level": "low",
                "thinking_summaries": "auto",
            },
            tools=[{"type": "function", "name": "weather", "parameters": CITY}],
        )
    provider = "vertex-interactions" if location else "gemini-interactions"
    environ = {"GOOGLE_API_KEY": KEY, "GOOGLE_CLOUD_PROJECT": "p-1"}
    messages = [SYSTEM, {"role": "user", "content": [DOCUMENT, LINKED, AUDIO, VIDEO, READ]}]
    model = Model.from_string(f"{provider}:gemini-3-flash", environ)
    wire.check(model.request(messages, SETTINGS | {"reasoning": "low", "stop": "END"}))


POINT = {"cachePoint": {"type": "default"}}
BEDROCK_TOOL = {"toolSpec": {"name": "weather", "inputSchema": {"json": CITY}}}
REGION = {"aws_region": "eu-west-1"}


def test_claude_on_bedrock(monkeypatch):
    wire, name = Wire(), "eu.anthropic.claude-sonnet-5"
    document = {"document": {"format": "pdf", "name": "scan", "source": {"bytes": PDF}}}
    bedrock_client(wire, monkeypatch).converse_stream(
        modelId=name,
        system=[{"text": "Be brief."}, POINT],
        messages=[{"role": "user", "content": [document, {"text": "Read."}, POINT]}],
        inferenceConfig={"maxTokens": 9_000, "stopSequences": ["END"]},
        toolConfig={"tools": [{"toolSpec": BEDROCK_TOOL["toolSpec"] | {"strict": True}}, POINT]},
        outputConfig={"effort": "low"},
        additionalModelRequestFields={"thinking": ADAPTIVE["thinking"]},
    )
    options = SETTINGS | {"reasoning": "low", "stop": "END"}
    wire.check(ours("bedrock", name, [DOCUMENT, READ], REGION, **options))


def test_nova_on_bedrock(monkeypatch):
    wire, name = Wire(), "eu.amazon.nova-pro-v1:0"
    stored = {"s3Location": {"uri": "s3://bucket/t.xlsx"}}
    content = [
        {"document": {"format": "xlsx", "name": "document", "source": stored}},
        {"audio": {"format": "wav", "source": {"bytes": WAV}}},
        {"video": {"format": "mp4", "source": {"bytes": MP4}}},
        {"text": "Read."},
        POINT,
    ]
    bedrock_client(wire, monkeypatch).converse_stream(
        modelId=name,
        system=[{"text": "Be brief."}, POINT],
        messages=[{"role": "user", "content": content}],
        inferenceConfig={"maxTokens": 9_000, "topP": 0.5},
        toolConfig={"tools": [BEDROCK_TOOL]},
    )
    parts = [{"type": "document", "url": "s3://bucket/t.xlsx"}, AUDIO, VIDEO, READ]
    wire.check(ours("bedrock", name, parts, REGION, **SETTINGS))


@pytest.mark.parametrize(("reasoning", "think"), [("none", False), ("low", "low"), ("max", "high")])
def test_ollama(reasoning, think, monkeypatch):
    monkeypatch.setenv("OLLAMA_API_KEY", KEY)
    wire = Wire(httpx)
    stream = ollama.Client(transport=wire.transport).chat(
        model="qwen3",
        messages=[{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Read."}],
        stream=True,
        think=think,
        options={"top_p": 0.5, "seed": 7, "stop": ["END"]},
    )
    list(stream)
    wire.body = json.dumps({key: v for key, v in json.loads(wire.body).items() if v != []})
    request = ours("ollama", "qwen3", [READ], top_p=0.5, seed=7, stop="END", reasoning=reasoning)
    wire.check(request, truncate=False, shift=False)
