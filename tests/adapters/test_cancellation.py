"""Cancellation in each library's own terms, and Ctrl-C in sync code."""

import asyncio
import signal
import subprocess
import sys
import threading

import anyio
import pytest

from streamfold import MisuseError, Timeouts, TruncatedError

from .harness import ADAPTERS, MESSAGES, eventually, first_text, on_its_loop, read_all
from .server import PATIENCE, answer, head, send, stall, text, wait_until

UNFINISHED = [head(), send(text("[1")), stall]
ASYNCIO = ADAPTERS["asyncio"]
SYNC = ADAPTERS["sync"].module


@pytest.fixture(params=["asyncio", "trio", "aiohttp"])
def adapter(request):
    """On trio, an anyio cancel scope is trio's own."""
    return ADAPTERS[request.param]


@pytest.mark.parametrize("script", [[stall], UNFINISHED], ids=["headers", "body"])
@on_its_loop
async def test_a_cancel_scope_closes_even_a_bare_loop(adapter, server, model, script):
    server.play(script)
    stream = adapter.stream_object(model, list[int])
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(read_all, stream)
        await eventually(lambda: server.requests)
        await anyio.sleep(0.03)
        tasks.cancel_scope.cancel()
    await eventually(server.all_closed)
    assert isinstance((await adapter.collect(stream)).error, TruncatedError)


@on_its_loop
async def test_a_cancel_scope_in_the_consumers_own_await(adapter, server, model):
    server.play(UNFINISHED)
    with anyio.CancelScope() as scope:
        async with adapter.stream_reply(model) as stream:
            await anext(stream)
            scope.cancel()
            await anyio.sleep_forever()
    assert scope.cancelled_caught
    await eventually(server.all_closed)


@on_its_loop
async def test_cancelling_at_any_step_leaks_nothing(adapter, server, model):
    server.play(UNFINISHED)
    for steps in range(25):
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(read_all, adapter.stream_reply(model))
            for _ in range(steps):
                await anyio.sleep(0)
            tasks.cancel_scope.cancel()
    server.play(answer("ok", connection="close"))
    assert (await read_all(adapter.stream_reply(model)))[-1].reply.text == "ok"
    await eventually(server.all_closed)


@on_its_loop
async def test_a_second_reader_is_refused_and_the_first_reads_on(adapter, server, model):
    server.play([head(), stall])
    async with adapter.stream_object(model, list[int]) as stream:
        ends = []

        async def read():
            ends.append(await anext(stream))

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(read)
            await anyio.wait_all_tasks_blocked()
            with pytest.raises(MisuseError, match="another task"):
                await anext(stream)
            assert not ends
            await stream.aclose()
    assert not ends[0].valid


@on_its_loop
async def test_the_other_librarys_adapter_says_which_to_use(adapter, model):
    other = ADAPTERS["trio" if adapter.backend == "asyncio" else "asyncio"]
    with pytest.raises(MisuseError, match=f"use streamfold_io.{adapter.backend}"):
        await anext(other.stream_reply(model))


@pytest.mark.parametrize("adapter", ["trio"], indirect=True)
@on_its_loop
async def test_trio_notices_cancellation_between_buffered_events(adapter, server, model):
    server.play([head(), send(text("a") + text("b")), stall])
    seen = []
    with anyio.CancelScope() as scope:
        async for event in (stream := adapter.stream_reply(model)):
            if event.type == "text-delta":
                seen.append(event.delta)
                scope.cancel()
    assert (seen, stream.reply.text) == (["a"], "ab")
    await eventually(server.all_closed)


@pytest.mark.parametrize("also_closed", [False, True])
def test_asyncio_task_cancel(server, model, also_closed):
    async def main():
        stream = ASYNCIO.stream_object(model, list[int])
        await first_text(stream)
        task = asyncio.create_task(read_all(stream))
        await anyio.wait_all_tasks_blocked()
        task.cancel()
        if also_closed:  # The close must not swallow the cancellation along with its own.
            await stream.aclose()
        with pytest.raises(asyncio.CancelledError):
            await task
        await eventually(server.all_closed)

    server.play(UNFINISHED)
    asyncio.run(main())


def test_asyncio_task_cancel_at_any_step_leaks_nothing(server, model):
    async def main():
        for steps in range(25):
            task = asyncio.create_task(read_all(ASYNCIO.stream_reply(model)))
            for _ in range(steps):
                await asyncio.sleep(0)
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
        await eventually(server.all_closed)

    server.play(UNFINISHED)
    asyncio.run(main())


def test_asyncio_timeout_works_before_and_after_the_streams_own(server, model):
    async def main():
        stream = await ASYNCIO.stream_reply(model).__aenter__()
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(0.05):
                await read_all(stream)
        with pytest.raises(TruncatedError):
            await read_all(ASYNCIO.stream_reply(model, timeouts=Timeouts(silence=0.3)))
        assert asyncio.current_task().cancelling() == 0
        await eventually(server.all_closed)

    server.play(UNFINISHED)
    asyncio.run(main())


def test_ctrl_c_closes_a_bare_sync_loop(server, model):
    server.play(UNFINISHED)
    stream = SYNC.stream_reply(model=model, messages=MESSAGES)
    assert [next(stream).type for _ in range(2)] == ["reply-start", "text-delta"]
    ctrl_c = threading.Timer(0.1, signal.pthread_kill, [threading.get_ident(), signal.SIGUSR1])

    def wait_for_ctrl_c():
        ctrl_c.start()
        next(stream)

    # Not SIGINT itself, which a test runner in the background may ignore.
    previous = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            wait_for_ctrl_c()
    finally:
        signal.signal(signal.SIGUSR1, previous)
    wait_until(server.all_closed)


PROGRAM = """
import sys, {library}
from streamfold import Model
from streamfold_io.{library} import stream_reply

async def main():
    model = Model("openai-chat", "m", base_url=sys.argv[1])
    async for event in stream_reply(model=model, messages="Hi"):
        pass
    async for event in stream_reply(model=model, messages="Hi"):
        if event.type == "text-delta":
            print(event.delta)
            break

{library}.run({start})
"""


@pytest.mark.slow
@pytest.mark.parametrize(("library", "start"), [("asyncio", "main()"), ("trio", "main")])
def test_a_program_that_breaks_and_returns_exits_quietly(server, library, start):
    server.play(answer("a"), UNFINISHED)
    program = PROGRAM.format(library=library, start=start)
    command = [sys.executable, "-W", "error", "-c", program, server.url]
    run = subprocess.run(command, capture_output=True, text=True, timeout=3 * PATIENCE)
    assert (run.returncode, run.stdout, run.stderr) == (0, "[1\n", "")
