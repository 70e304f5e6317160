"""Every way to leave a stream early closes its socket, as the server sees it."""

import gc
import threading

import anyio
import pytest

from streamfold import Model, Timeouts, TruncatedError

from .harness import eventually, first_text, on_its_loop, read_all, text_of
from .server import (
    ENDING,
    KEEP_ALIVE,
    answer,
    chat_event,
    failure,
    head,
    repeat,
    reset,
    send,
    stall,
    text,
    until,
)

UNFINISHED = [head(), send(text("[1")), stall]


@on_its_loop
async def test_break(adapter, server, model):
    server.play(UNFINISHED)
    async with adapter.stream_reply(model) as stream:
        async for event in stream:
            if event.type == "text-delta":
                break
    await eventually(server.all_closed)
    assert stream.reply.text == "[1"
    with pytest.raises(TruncatedError, match="closed"):
        await anext(stream)


@on_its_loop
async def test_an_exception_in_the_block(adapter, server, model):
    server.play(UNFINISHED)
    stream = adapter.stream_reply(model)
    with pytest.raises(ZeroDivisionError):
        async with stream:
            raise ZeroDivisionError
    await eventually(server.all_closed)


@on_its_loop
async def test_closing_before_the_start_sends_nothing(adapter, server, model):
    stream = adapter.stream_object(model, list[int])
    await stream.aclose()
    await stream.aclose()
    done = await adapter.collect(stream)
    assert isinstance(done.error, TruncatedError)
    assert server.accepted == 0


@pytest.mark.parametrize("in_cycle", [False, True])
@on_its_loop
async def test_an_abandoned_stream_closes_when_collected(adapter, server, model, in_cycle):
    server.play(UNFINISHED)
    holder = [adapter.stream_reply(model)]
    await anext(holder[0])
    if in_cycle:
        holder.append(holder)
    del holder
    await eventually(lambda: (gc.collect(), server.all_closed())[1])


@pytest.mark.parametrize("reused", [False, True], ids=["new", "reused"])
@pytest.mark.parametrize(
    "script",
    [[stall], [head(), stall], [head(500), stall], failure(429, retry_after=100)],
    ids=["headers", "body", "error-body", "back-off"],
)
@on_its_loop
async def test_closing_wakes_a_reader_in_another_task(adapter, server, model, script, reused):
    if reused:
        server.play(answer("warm"))
        await read_all(adapter.stream_reply(model))
        server.requests.clear()
    server.play(script)
    stream = adapter.stream_object(model, list[int])

    async def close_soon():
        await eventually(lambda: server.requests)
        await anyio.sleep(0.03)
        await stream.aclose()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(close_soon)
        [done] = await read_all(stream)
    assert isinstance(done.error, TruncatedError)
    assert "closed" in str(done.error)
    assert len(server.requests) == 1
    if stall in script:
        await eventually(server.all_closed)


@on_its_loop
async def test_a_close_is_not_taken_for_the_end_of_the_body(adapter, server, model):
    # With a finish reason and no chunked framing, EOF here would be a proper ending.
    server.play([head(chunked=False), send(chat_event({"content": "a"}, "stop")), stall])
    stream = adapter.stream_reply(model)
    await first_text(stream)

    async def close_soon():
        await anyio.sleep(0.03)
        await stream.aclose()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(close_soon)
        with pytest.raises(TruncatedError, match="closed"):
            await read_all(stream)


@on_its_loop
async def test_events_that_arrived_survive_a_close(adapter, server, model):
    server.play([head(), send(text("a") + text("b")), stall])
    stream = adapter.stream_reply(model)
    first = await first_text(stream)
    await stream.aclose()
    assert text_of([first, await anext(stream)]) == "ab"


@pytest.mark.parametrize("then", [reset, repeat(KEEP_ALIVE, every=0.01)], ids=["reset", "trickle"])
@on_its_loop
async def test_releases_before_the_last_event_whatever_follows(adapter, server, model, then):
    entered = threading.Event()
    server.play([head(), until(entered.is_set), send(text("a") + ENDING), then])
    stream = await adapter.stream_reply(model).__aenter__()
    entered.set()
    await first_text(stream)
    assert (await anext(stream)).type == "part-end"
    assert (await anext(stream)).reply.text == "a"
    await eventually(server.all_closed)
    assert await read_all(stream) == []


@on_its_loop
async def test_closing_during_the_tls_handshake(adapter, server, authority):
    async def say_nothing(reader, writer):
        server.requests.append(await reader.read(1))
        await reader.read()
        raise ConnectionError

    server._read_request = say_nothing
    model = Model("openai-chat", "m", base_url=server.url.replace("http", "https"))
    stream = adapter.stream_object(model, list[int], timeouts=Timeouts(connect=0.3))
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(read_all, stream)
        await eventually(lambda: server.requests)
        await stream.aclose()
    await eventually(server.all_closed)
    assert server.accepted == 1
