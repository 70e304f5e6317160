"""Silence, and lack of progress while keep-alives flow."""

import threading

import anyio
import pytest

from streamfold import RetryPolicy, Timeouts, TransportError, TruncatedError

from .harness import eventually, first_text, on_its_loop, read_all
from .server import KEEP_ALIVE, finish, head, pause, repeat, send, stall, text, until

# The headers must arrive within this too, so a busy machine gets further attempts.
SHORT = 0.3
PERSISTENT = RetryPolicy(10, first_delay=0)


@on_its_loop
async def test_silence_before_the_headers_is_retried_and_then_raises(adapter, server, model):
    server.play([stall])
    stream = adapter.stream_reply(
        model, timeouts=Timeouts(silence=SHORT), retries=RetryPolicy(1, first_delay=0)
    )
    with pytest.raises(TransportError, match=r"Timeouts\.silence") as caught:
        await read_all(stream)
    assert isinstance(caught.value.__cause__, TimeoutError)
    await eventually(lambda: server.closed == 2)


@pytest.mark.parametrize(
    ("limit", "then"),
    [("silence", stall), ("progress", stall), ("progress", repeat(KEEP_ALIVE, every=0.01))],
    ids=["silence", "silence-is-no-progress", "keep-alives"],
)
@on_its_loop
async def test_a_stalled_body_is_a_cut(adapter, server, model, limit, then):
    server.play([head(), send(text("[1,")), then])
    timeouts = Timeouts(**{limit: SHORT})
    stream = adapter.stream_object(model, list[int], timeouts=timeouts, retries=PERSISTENT)
    done = await adapter.collect(stream)
    assert isinstance(done.error, TruncatedError)
    assert isinstance(done.error.__cause__, TimeoutError)
    assert f"Timeouts.{limit}" in str(done.error.__cause__)
    assert done.text == "[1,"
    await eventually(server.all_closed)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("limit", "filler"), [("silence", KEEP_ALIVE), ("progress", KEEP_ALIVE + text("."))]
)
@on_its_loop
async def test_a_slow_but_steady_reply_outlasts_the_limit(adapter, server, model, limit, filler):
    trickle = [send(filler), pause(0.02), send(KEEP_ALIVE), pause(0.02)] * 25
    server.play([head(), *trickle, finish()])
    stream = adapter.stream_reply(model, timeouts=Timeouts(**{limit: 0.8}), retries=PERSISTENT)
    assert (await read_all(stream))[-1].reply.finish_reason == "stop"


@on_its_loop
async def test_the_consumers_time_does_not_count(adapter, server, model):
    waiting = threading.Event()
    server.play([head(), send(text("a")), until(waiting.is_set), send(KEEP_ALIVE), finish()])
    timeouts = Timeouts(silence=SHORT, progress=SHORT)
    async with adapter.stream_reply(model, timeouts=timeouts, retries=PERSISTENT) as stream:
        await first_text(stream)
        waiting.set()
        await anyio.sleep(2 * SHORT)
        assert (await read_all(stream))[-1].reply.text == "a"


@pytest.mark.slow
@on_its_loop
async def test_silence_is_still_noticed_after_a_slow_consumer(adapter, server, model):
    server.play([head(), send(text("a")), stall])
    stream = adapter.stream_reply(model, timeouts=Timeouts(silence=SHORT), retries=PERSISTENT)
    await first_text(stream)
    await anyio.sleep(SHORT + 0.05)
    with pytest.raises(TruncatedError):
        await anext(stream)


@on_its_loop
async def test_the_clients_own_time_out_does_not_apply(adapter, server, model):
    client = adapter.new_client(impatient=True)
    server.play([pause(0.05), head(), pause(0.05), send(text("a")), finish()])
    unlimited = Timeouts(connect=None, silence=None, progress=None)
    events = await read_all(adapter.stream_reply(model, client=client, timeouts=unlimited))
    assert events[-1].reply.text == "a"
    await adapter.close(client)
