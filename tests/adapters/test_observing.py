"""What a call shows about itself: its response, its timings and its span."""

import json
import subprocess
import sys

import anyio
import attrs
import httpx2
import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes

from streamfold import Model, ProviderError, RetryPolicy, StreamfoldError
from streamfold_io import _telemetry
from streamfold_io.sync import stream_object, stream_reply
from streamfold_io.testing import ScriptedModel

from .harness import eventually, first_text, on_its_loop, read_all
from .server import (
    ENDING,
    KEEP_ALIVE,
    answer,
    chat_event,
    drop,
    failure,
    finish,
    head,
    pause,
    send,
    stall,
    text,
)

AT_ONCE = RetryPolicy(first_delay=0)
USAGE = (
    b'data: {"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 5, '
    b'"prompt_tokens_details": {"cached_tokens": 4}}}\n\n'
)
BILLED = [head(), send(text("private"), chat_event({}, "length")), finish(USAGE + ENDING[-14:])]


@on_its_loop
async def test_a_stream_shows_its_response(adapter, server, model):
    server.play(failure(503, x_request_id="r1"), [head(x_request_id="r2", x_left=7), *BILLED[1:]])
    stream = adapter.stream_reply(model, retries=AT_ONCE)
    assert (stream.status, stream.headers, stream.request_id) == (None, {}, None)
    assert (stream.attempts, stream.seconds, stream.usage) == (0, 0, None)
    async with stream:
        assert (stream.status, stream.request_id, stream.attempts) == (200, "r2", 2)
        await read_all(stream)
    assert (stream.headers["X-Left"], stream.usage.total_tokens) == ("7", 14)


@on_its_loop
async def test_a_failed_stream_shows_its_last_response(adapter, server, model):
    server.play(failure(429, retry_after=500))
    stream = adapter.stream_reply(model)
    with pytest.raises(ProviderError):
        await read_all(stream)
    assert (stream.status, stream.headers["retry-after"], stream.attempts) == (429, "500", 1)
    assert stream.seconds_to_first_token is None


@on_its_loop
async def test_only_content_is_a_first_token_and_the_clock_stops(adapter, server, model):
    opening = send(KEEP_ALIVE, chat_event({"role": "assistant", "content": ""}))
    server.play([head(), opening, pause(0.05), send(text("a")), stall])
    async with adapter.stream_reply(model) as stream:
        await first_text(stream)
        first = stream.seconds_to_first_token
        await anyio.sleep(0.02)
    seconds = stream.seconds
    assert 0.05 <= first == stream.seconds_to_first_token <= seconds - 0.015
    assert stream.seconds == seconds


@pytest.fixture
def spans(monkeypatch):
    """Gives the finished spans. The process's own provider can be set only once."""
    exporter, provider = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    return exporter.get_finished_spans


@on_its_loop
async def test_a_call_is_one_span_for_the_whole_stream(adapter, server, model, spans):
    server.play(failure(503), [*BILLED[:2], pause(0.05), BILLED[2]])
    options = {"temperature": 0.5, "max_tokens": 5}
    with trace.get_tracer("app").start_as_current_span("route") as parent:
        stream = adapter.stream_reply(model, options=options, retries=AT_ONCE)
        async for _ in stream:
            assert trace.get_current_span() is parent
    (span, _), first = spans(), stream.seconds_to_first_token
    assert (span.name, span.kind, span.parent) == ("chat m", trace.SpanKind.CLIENT, parent.context)
    assert span.end_time - span.start_time >= 0.05e9
    assert (span.status.status_code, span.events) == (trace.StatusCode.UNSET, ())
    assert dict(span.attributes) == {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "m",
        "gen_ai.request.stream": True,
        "gen_ai.request.max_tokens": 5,
        "gen_ai.request.temperature": 0.5,
        "gen_ai.response.id": "c1",
        "gen_ai.response.model": "m",
        "gen_ai.response.finish_reasons": ("length",),
        "gen_ai.response.time_to_first_chunk": pytest.approx(first, abs=0.04),
        "gen_ai.usage.input_tokens": 9,
        "gen_ai.usage.output_tokens": 5,
        "gen_ai.usage.cache_read.input_tokens": 4,
        "server.address": "127.0.0.1",
        "server.port": int(server.url.rpartition(":")[2]),
    }


@pytest.mark.parametrize(
    ("script", "kind", "reason"),
    [
        (failure(401, "private"), "401", "error"),
        ([drop], "TransportError", "error"),
        ([head(), send(text("[1")), drop], "TruncatedError", "error"),
        ([head(), finish(b'data: {"error": {"code": "busy"}}\n\n')], "busy", "error"),
        (answer('["private"]'), "SchemaValidationError", "stop"),
    ],
)
@on_its_loop
async def test_a_span_names_the_error_without_its_words(
    adapter, server, model, spans, script, kind, reason
):
    server.play(script)
    try:
        assert not (await adapter.collect(adapter.stream_object(model, list[int], retries=0))).valid
    except StreamfoldError as error:
        assert reason == "error", error  # noqa: PT017
    [span] = spans()
    assert span.status.status_code is trace.StatusCode.ERROR
    facts = ("error.type", "gen_ai.response.finish_reasons", "gen_ai.output.type")
    assert [span.attributes[name] for name in facts] == [kind, (reason,), "json"]
    assert "private" not in span.to_json()


@pytest.mark.parametrize("is_closed", [True, False], ids=["closed", "dropped"])
@on_its_loop
async def test_leaving_early_ends_the_span_with_no_error(adapter, server, model, spans, is_closed):
    server.play([head(), send(text("a")), stall])
    stream = adapter.stream_reply(model)
    await first_text(stream)
    assert not spans()
    if is_closed:
        await stream.aclose()
    del stream
    await eventually(spans)
    [span] = spans()
    assert "error.type" not in span.attributes
    assert span.attributes["gen_ai.response.finish_reasons"] == ("error",)


@pytest.mark.parametrize(
    ("dialect", "url", "provider", "name"),
    [
        ("gemini", "https://gateway.test", "gcp.gemini", "generate_content m"),
        ("anthropic", "https://us-east5-aiplatform.googleapis.com", "gcp.vertex_ai", "chat m"),
        ("anthropic", "https://aiplatform.eu.rep.googleapis.com", "gcp.vertex_ai", "chat m"),
        ("openai-chat", "https://a.cognitiveservices.azure.com", "azure.ai.openai", "chat m"),
        ("openai-responses", "https://a.openai.azure.us", "azure.ai.openai", "chat m"),
        ("anthropic", "https://a.services.ai.azure.com", "azure.ai.inference", "chat m"),
        ("openai-chat", "https://bedrock-mantle.us-east-1.api.aws", "aws.bedrock", "chat m"),
        ("openai-chat", "https://notapi.groq.com", "openai", "chat m"),
        ("openai-chat", "https://api.groq.com/openai/v1", "groq", "chat m"),
    ],
)
def test_the_provider_comes_from_the_host_or_the_dialect(spans, dialect, url, provider, name):
    def handler(request):
        trace.get_tracer("http").start_span("POST").end()
        return httpx2.Response(400)

    client = httpx2.Client(transport=httpx2.MockTransport(handler))
    model = Model(dialect, "m", base_url=url, api_key="fake-key")
    with pytest.raises(ProviderError):
        list(stream_reply(model=model, messages="Hi", client=client))
    inner, span = spans()
    assert (span.name, span.attributes["gen_ai.provider.name"]) == (name, provider)
    assert (inner.parent, span.attributes["server.port"]) == (span.context, 443)


@pytest.mark.parametrize(
    ("dialect", "name", "options", "sent"),
    [
        ("openai-responses", "gpt-5", {"temperature": 0.5, "seed": 1}, []),
        ("openai-chat", "m", {"top_p": 0.5, "extra_body": {"top_p": 0.9}}, ["top_p"]),
        ("anthropic", "claude-sonnet-4-5", {"seed": 1}, ["max_tokens"]),
    ],
)
def test_a_span_has_the_options_that_were_sent(spans, dialect, name, options, sent):
    def handler(request):
        bodies.append(json.loads(request.content))
        return httpx2.Response(400)

    bodies, client = [], httpx2.Client(transport=httpx2.MockTransport(handler))
    model = Model(dialect, name, api_key="fake-key")
    with pytest.raises(ProviderError):
        stream_reply(model=model, messages="Hi", options=options, client=client).result()
    [span] = spans()
    reported = {key: span.attributes.get(f"gen_ai.request.{key}") for key in _telemetry._SETTINGS}
    assert reported == {key: bodies[0].get(key) for key in _telemetry._SETTINGS}
    assert [key for key in reported if reported[key]] == sent


def test_the_first_chunk_need_not_hold_a_token(server, model, spans):
    opening = send(chat_event({"role": "assistant", "content": ""}))
    server.play([head(), opening, pause(0.1), *answer("a")[1:]])
    stream = stream_reply(model=model, messages="Hi")
    stream.result()
    first_chunk = spans()[0].attributes["gen_ai.response.time_to_first_chunk"]
    assert 0 < first_chunk < stream.seconds_to_first_token - 0.02


def test_a_span_counts_the_tokens_of_every_answer(server, model, spans):
    ending = [send(chat_event({}, "stop")), finish(USAGE + ENDING[-14:])]
    server.play(*[[head(), send(text(answer)), *ending] for answer in ('{"a": true}', '{"a": 1}')])
    schema = attrs.make_class("One", {"a": attrs.field(type=int)})
    assert stream_object(model=model, messages="Hi", schema=schema, reasks=1).result().a == 1
    [span] = spans()
    assert (span.attributes["gen_ai.usage.output_tokens"], span.status.is_ok) == (10, True)


def test_the_providers_names_are_the_conventions_own():
    known = {member.value for member in gen_ai_attributes.GenAiProviderNameValues}
    assert {
        *_telemetry._PROVIDERS_BY_HOST.values(),
        *_telemetry._PROVIDERS_BY_DIALECT.values(),
    } <= known


def test_a_custom_model_has_an_internal_span(spans):
    list(stream_reply(model=ScriptedModel("Hello"), messages="Hi"))
    [span] = spans()
    assert (span.name, span.kind) == ("chat", trace.SpanKind.INTERNAL)
    assert span.attributes["gen_ai.provider.name"] == "ScriptedModel"


def test_a_program_that_does_not_trace_imports_no_extra():
    program = (
        "import sys, streamfold_io.asyncio, streamfold_io.sync as s, streamfold_io.testing as t;"
        "list(s.stream_reply(model=t.ScriptedModel('a'), messages='Hi'));"
        "print(*{'opentelemetry', 'aiohttp', 'botocore', 'google.auth'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", program]) == b"\n"
