"""Replies and objects that arrive whole, and bodies that break on the way."""

import json
import traceback
import tracemalloc
import zlib

import attrs
import pytest

from streamfold import (
    LimitError,
    Limits,
    MisuseError,
    Model,
    Options,
    ProviderError,
    RetryPolicy,
    SchemaValidationError,
    StreamfoldError,
    Timeouts,
    TruncatedError,
)
from streamfold.call import _call

from .harness import KEY, MESSAGES, eventually, first_text, on_its_loop, read_all, text_of
from .server import (
    answer,
    chat_event,
    drop,
    end,
    finish,
    head,
    pause,
    send,
    stall,
    text,
)


@attrs.frozen
class City:
    name: str
    population: int


@on_its_loop
async def test_streams_a_reply(adapter, server, model):
    server.play(answer("Hel", "lo"))
    async with adapter.stream_reply(model, options=Options(temperature=0.5)) as stream:
        events = await read_all(stream)
    kinds = ["reply-start", "text-delta", "text-delta", "part-end", "reply-done"]
    assert [event.type for event in events] == kinds
    assert events[-1].reply.text == stream.reply.text == "Hello"

    [request] = server.requests
    body = json.loads(request.body)
    assert request.target == "/v1/chat/completions"
    assert request.headers["authorization"] == f"Bearer {KEY}"
    assert (body["messages"], body["temperature"]) == (MESSAGES, 0.5)


@on_its_loop
async def test_streams_an_object(adapter, server, model):
    server.play(answer('{"name": "Os', 'lo", "population"', ": 700000}"))
    events = await read_all(adapter.stream_object(model, City))
    partials = [event.value for event in events if event.type == "partial"]
    assert partials == [{"name": "Os"}, {"name": "Oslo"}, {"name": "Oslo", "population": 700000}]
    assert events[-1].value == City("Oslo", 700000)
    sent = json.loads(server.requests[0].body)["response_format"]["json_schema"]["schema"]
    assert list(sent["properties"]) == ["name", "population"]


@on_its_loop
async def test_undoes_the_requests_rewrite_and_watches_the_callers_paths(adapter, server):
    def wrapped_list(peer):
        schema = json.loads(peer.request.body)["response_format"]["json_schema"]["schema"]
        [key] = schema["properties"]
        return peer.send(text(json.dumps({key: [1, 2]})))

    server.play([head(), wrapped_list, finish()])
    model = Model("openai-chat", "m", base_url=server.url)
    events = await read_all(adapter.stream_object(model, list[int], watch=["[*]"]))
    assert [event.value for event in events if event.type == "item"] == [1, 2]
    assert events[-1].value == [1, 2]


@on_its_loop
async def test_reads_an_object_from_a_tool_call(adapter, server, model):
    function = {"name": "city", "arguments": '{"name": "Oslo", "population": 1}'}
    call = chat_event({"tool_calls": [{"index": 0, "id": "t1", "function": function}]})
    server.play([head(), send(call), finish()])
    done = await adapter.collect(adapter.stream_object(model, City, tool="city"))
    assert done.value == City("Oslo", 1)


@on_its_loop
async def test_fail_fast_closes_the_connection_at_once(adapter, server, model, monkeypatch):
    monkeypatch.setattr(_call, "_DRAIN_SECONDS", 3600)
    server.play([head(), send(text('{"name": "Oslo", "population": "many",')), stall])
    done = await adapter.collect(adapter.stream_object(model, City, fail_fast=True))
    assert [issue.path for issue in done.error.issues] == [("population",)]
    await eventually(server.all_closed)


@on_its_loop
async def test_reasoning_tags(adapter, server, model):
    server.play(answer("<think>Big", "?</think>", '{"name": "Oslo", "population": 1}'))
    for stream in (
        adapter.stream_reply(model, reasoning_tags=True),
        adapter.stream_object(model, City, reasoning_tags=True),
    ):
        reply = (await read_all(stream))[-1].reply
        assert (reply.reasoning, reply.text[:7]) == ("Big?", '{"name"')


@on_its_loop
async def test_a_reply_that_was_not_streamed(adapter, server, model):
    choice = {"index": 0, "message": {"content": "Hi"}, "finish_reason": "stop"}
    body = json.dumps({"object": "chat.completion", "choices": [choice]}).encode()
    server.play([head(content_type="application/json"), finish(body)])
    assert text_of(await read_all(adapter.stream_reply(model))) == "Hi"


@on_its_loop
async def test_collects_only_the_done(adapter, server, model):
    server.play(answer('{"name": 1}'))
    stream = adapter.stream_object(model, City)
    done = await adapter.collect(stream)
    assert isinstance(done.error, SchemaValidationError)
    with pytest.raises(MisuseError, match="read before"):
        await adapter.collect(stream)


@on_its_loop
async def test_a_provider_string_reads_the_environment(adapter, server, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", server.url)
    line = {"message": {"role": "assistant", "content": "Hi"}, "done": True}
    server.play([head(), finish(json.dumps(line).encode() + b"\n")])
    assert text_of(await read_all(adapter.stream_reply("ollama:qwen3"))) == "Hi"
    assert server.requests[0].target == "/api/chat"


@pytest.mark.parametrize(
    ("keywords", "complaint"),
    [
        ({"schema": complex}, "complex"),
        ({"watch": ["rows["]}, r"rows\["),
        ({"model": "openai:gpt"}, "OPENAI_API_KEY"),
        ({"model": 42}, "not int"),
        ({"options": {"heat": 1}}, "heat"),
        ({"client": object()}, "httpx2"),
        ({"timeouts": 5}, "Timeouts"),
        ({"limits": None}, "Limits"),
        ({"retries": -1}, "retries"),
        ({"continuations": -1}, "continuations"),
    ],
)
def test_a_callers_mistake_raises_at_the_call(adapter, server, model, keywords, complaint):
    with pytest.raises(MisuseError, match=complaint):
        adapter.stream_object(**{"model": model, "schema": City, **keywords})
    assert server.accepted == 0


@on_its_loop
async def test_a_cut_reply_goes_on_failing_and_never_looks_finished(adapter, server, model):
    server.play([head(), send(text("so far")), drop])
    stream = adapter.stream_reply(model)
    await first_text(stream)
    for _ in range(2):
        with pytest.raises(TruncatedError) as caught:
            await anext(stream)
    assert caught.value.reply.text == "so far"


@on_its_loop
async def test_a_stalled_object_is_invalid(adapter, server, model):
    server.play([head(), send(text("[1,")), stall])
    # The first text must arrive within the limit too, so a busy machine gets further attempts.
    persistent = RetryPolicy(30, first_delay=0)
    timeouts = Timeouts(progress=0.1)
    stream = adapter.stream_object(model, list[int], timeouts=timeouts, retries=persistent)
    done = await adapter.collect(stream)
    assert isinstance(done.error, TruncatedError)
    assert isinstance(done.error.__cause__, TimeoutError)
    assert "Timeouts.progress" in str(done.error.__cause__)
    assert done.text == "[1,"


@pytest.mark.parametrize("chunked", [True, False])
@on_its_loop
async def test_a_cut_object_is_invalid_even_if_its_json_is_whole(adapter, server, model, chunked):
    whole = '{"name": "Oslo", "population": 1}'
    server.play([head(chunked=chunked), send(text(whole)), drop])
    done = await adapter.collect(adapter.stream_object(model, City))
    assert isinstance(done.error, TruncatedError)
    assert done.text == whole


@pytest.fixture(scope="module")
def gzip_bomb():
    """One endless event of 60 MB, which fits in a single read."""
    return zlib.compress(b"data: " + b"x" * 60_000_000, wbits=31)


@pytest.mark.parametrize(("status", "error"), [(200, LimitError), (400, ProviderError)])
@on_its_loop
async def test_a_compressed_body_stays_bounded(adapter, server, model, gzip_bomb, status, error):
    server.play([head(status, content_encoding="gzip"), send(gzip_bomb), stall])
    tracemalloc.start()
    try:
        with pytest.raises(error):
            await read_all(adapter.stream_reply(model, limits=Limits(max_event_bytes=2_000_000)))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 25_000_000
    await eventually(server.all_closed)


@pytest.mark.parametrize("report", [json.dumps({"error": {"message": f"Bad {KEY}"}}), f"Bad {KEY}"])
@on_its_loop
async def test_a_key_quoted_inside_the_stream_is_hidden(adapter, server, model, report):
    server.play([head(), send(f"data: {report}\n\n".encode()), end])
    error = (await adapter.collect(adapter.stream_object(model, City))).error
    assert "Bad [redacted]" in str(error)
    assert KEY not in repr([error, vars(error)])


@on_its_loop
async def test_a_404_names_the_url(adapter, server, model):
    server.play([head(404), end])
    with pytest.raises(ProviderError, match=f"POST {server.url}/v1/chat/completions"):
        await read_all(adapter.stream_reply(model))


# Python 3.15 warns on printing a frame of a compiled module.
@pytest.mark.filterwarnings("ignore:Module globals:DeprecationWarning")
@pytest.mark.parametrize(
    "before",
    [[], [head()], [head(), send(text("Hi")), pause(0.05)]],
    ids=["status line", "chunk header", "later chunk header"],
)
@on_its_loop
async def test_a_key_echoed_in_broken_http_is_hidden_in_the_traceback(
    adapter, server, model, before
):
    server.play([*before, lambda peer: peer.write(f"{KEY}\r\n\r\n".encode())])
    with pytest.raises(StreamfoldError) as caught:
        await read_all(adapter.stream_reply(model, retries=0))
    printed = "".join(traceback.format_exception(caught.value))
    assert "[redacted]" in printed or adapter.defaults  # aiohttp may not quote the line.
    assert KEY not in printed
