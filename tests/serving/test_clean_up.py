"""When the client leaves, the `finally` of the app's generator runs, with its awaits and calls."""

import threading
import time
import types
from functools import partial

import anyio
import httpx2
import pytest
from starlette.applications import Starlette
from starlette.responses import StreamingResponse
from starlette.routing import Route

import streamfold_io.asyncio
import streamfold_io.sync
import streamfold_io.trio
from streamfold import Model, ProviderError, ReplyWriter, TextDelta, ToolCall, TruncatedError
from streamfold_io.asgi import StreamResponse
from streamfold_io.testing import ScriptedModel
from tests.adapters import server as provider
from tests.adapters.server import PATIENCE, stall, wait_until
from tests.asgi import servers

HELLO = [provider.head(), provider.send(provider.text("Hello"))]
LOOPS = {
    "uvicorn": (servers.serve, streamfold_io.asyncio),
    "hypercorn-trio": (servers.serve_on_trio, streamfold_io.trio),
}


@pytest.fixture(scope="module", params=LOOPS)
def site(request):
    serving, io = LOOPS[request.param]
    site = types.SimpleNamespace(io=io, events=None)

    async def with_response(request):
        return StreamResponse(site.events(), ReplyWriter("vercel-ui"))

    async def with_serve(request):
        status, headers, body = await io.serve(site.events(), ReplyWriter("vercel-ui"))
        return StreamingResponse(body, status, headers)

    app = Starlette(routes=[Route("/response", with_response), Route("/serve", with_serve)])
    limits = httpx2.Limits(max_keepalive_connections=0)
    with (
        serving(app) as url,
        httpx2.Client(base_url=url, trust_env=False, timeout=PATIENCE, limits=limits) as site.http,
    ):
        yield site


@pytest.fixture(params=["/response", "/serve"])
def leave(request, site):
    """Serves `events()` to a client that leaves once it has seen `text`, and `when()` is true."""

    def leave(events, text=b"Hello", when=lambda: True):
        site.events = events
        with site.http.stream("GET", request.param) as response:
            chunks, body = response.iter_bytes(), b""
            while text not in body:
                body += next(chunks)
            wait_until(when)

    return leave


@pytest.fixture
def model(server):
    return Model("openai-chat", "m", base_url=server.url)


@pytest.fixture
def little_time(monkeypatch):
    for module in ("relay", "blocking"):
        monkeypatch.setattr(f"streamfold_io._serving.{module}.CLEAN_UP_SECONDS", 0.05)


@pytest.mark.parametrize(
    "rest", [stall, provider.repeat(provider.text("."), 0.002)], ids=["silent", "writing"]
)
def test_the_clean_up_awaits_and_calls_a_model(leave, site, server, model, caplog, rest):
    saved = []

    async def events():
        stream = site.io.stream_reply(model=model, messages="?")
        try:
            async with stream:
                async for event in stream:
                    yield event
        finally:
            await anyio.sleep(0.02)
            title = await site.io.stream_reply(model=ScriptedModel("Hi"), messages="?").result()
            await anyio.to_thread.run_sync(saved.append, (title.text, stream.reply.text[:5]))

    server.play([*HELLO, rest])
    leave(events)
    wait_until(lambda: saved == [("Hi", "Hello")] and server.all_closed())
    assert [record for record in caplog.records if record.levelname != "INFO"] == []


@pytest.mark.parametrize("last", [provider.finish(), provider.drop], ids=["ended", "failed"])
def test_a_clean_up_that_is_under_way_is_not_interrupted(leave, site, server, model, last):
    steps = []

    async def events():
        try:
            async for event in site.io.stream_reply(model=model, messages="?"):
                yield event
        finally:
            steps.append("storing")
            await anyio.sleep(0.1)
            steps.append("stored")

    server.play([*HELLO, last])
    leave(events, when=lambda: steps)
    wait_until(lambda: steps == ["storing", "stored"])


def test_a_tool_that_hangs_is_cancelled_and_the_clean_up_follows(leave, site):
    steps = []

    async def events():
        try:
            caller = ScriptedModel(ToolCall("c1", "clock", "{}"))
            async for event in site.io.stream_reply(model=caller, messages="?"):
                yield event
            async with anyio.create_task_group() as tools:
                tools.start_soon(anyio.sleep_forever)
                steps.append("running")
        finally:
            await anyio.sleep(0.01)
            steps.append("stored")

    leave(events, b"clock", when=lambda: steps)
    wait_until(lambda: steps == ["running", "stored"])


@pytest.mark.parametrize("error", [KeyError("db"), ProviderError("db"), TruncatedError("db")])
def test_a_failure_in_the_clean_up_is_logged(leave, caplog, error):
    async def events():
        try:
            yield TextDelta("Hello")
            await anyio.sleep_forever()
        finally:
            await anyio.sleep(0)
            raise error

    leave(events)
    wait_until(lambda: "db" in caplog.text and type(error).__name__ in caplog.text)


def test_a_clean_up_that_overruns_is_cancelled_and_logged(leave, caplog, little_time):
    async def events():
        try:
            yield TextDelta("Hello")
            await anyio.sleep_forever()
        finally:
            await anyio.sleep_forever()

    leave(events)
    wait_until(lambda: "still cleaning up" in caplog.text)


@pytest.mark.parametrize("loop", ["asyncio", "trio"])
def test_the_clean_up_runs_when_the_response_itself_is_cancelled(loop):
    saved = []

    async def main():
        async def events():
            try:
                yield TextDelta("Hello")
                request.cancel()
                await anyio.sleep_forever()
            finally:
                await anyio.sleep(0.01)
                saved.append(True)

        response = StreamResponse(events(), ReplyWriter("vercel-ui"))
        with anyio.CancelScope() as request:
            await response({"type": "http"}, anyio.sleep_forever, lambda _: anyio.sleep(0))

    anyio.run(main, backend=loop)
    assert saved == [True]


def test_a_generator_that_never_rests_is_still_interrupted():
    async def main():
        async def events():
            try:
                yield TextDelta("Hello")
                with anyio.CancelScope(shield=True):
                    await anyio.sleep(0.02)
                    steps.append("shielded")
                while True:
                    await anyio.sleep(0)
            finally:
                await anyio.sleep(0.01)
                steps.append("stored")

        _, _, body = await streamfold_io.asyncio.serve(events(), ReplyWriter("vercel-ui"))
        await body.aclose()

    steps = []
    anyio.run(main)
    assert steps == ["shielded", "stored"]


def leave_in_sync_code(events, text=b"Hello", when=lambda: True):
    _, _, body = streamfold_io.sync.serve(events, ReplyWriter("vercel-ui"))
    while text not in next(body):
        pass
    wait_until(when)
    body.close()


@pytest.mark.parametrize(
    ("rest", "requests"),
    [
        (stall, 1),
        (provider.repeat(provider.text("."), 0.002), 1),
        (provider.finish(), 2),
        (provider.drop, 2),
    ],
    ids=["silent", "writing", "ended", "failed"],
)
def test_a_sync_clean_up_calls_a_model(server, model, rest, requests):
    ask = partial(streamfold_io.sync.stream_reply, model=model, messages="?")
    titles, has_left = [], threading.Event()

    def events():
        try:
            with ask() as stream:
                yield from stream
        finally:
            titles.append(ask().result().text)

    server.play([*HELLO, rest], [provider.until(has_left.is_set), *provider.answer("Hi")])

    leave_in_sync_code(events(), when=lambda: len(server.requests) == requests)
    has_left.set()
    wait_until(lambda: titles == ["Hi"])


def test_a_sync_call_that_begins_after_the_client_left_is_closed(server, model, caplog):
    titles, has_left = [], threading.Event()

    def events():
        try:
            yield TextDelta("Hello")
            has_left.wait(PATIENCE)
            yield from streamfold_io.sync.stream_reply(model=model, messages="?")
        finally:
            title = streamfold_io.sync.stream_reply(model=ScriptedModel("Hi"), messages="?")
            titles.append(title.result().text)

    leave_in_sync_code(events())
    has_left.set()
    wait_until(lambda: titles == ["Hi"])
    assert (server.requests, caplog.text) == ([], "")


def test_a_sync_call_that_fails_in_the_clean_up_is_logged(server, model, caplog):
    def events():
        try:
            yield from streamfold_io.sync.stream_reply(model=model, messages="?")
        finally:
            streamfold_io.sync.stream_reply(model=model, messages="?", retries=0).result()

    server.play([*HELLO, stall], [*HELLO, provider.drop])
    leave_in_sync_code(events())
    wait_until(lambda: "TruncatedError" in caplog.text)


def test_a_sync_clean_up_that_overruns_is_logged(caplog, little_time):
    def events():
        yield TextDelta("Hello")
        while "still cleaning up" not in caplog.text:
            time.sleep(0.005)

    leave_in_sync_code(events())
    wait_until(lambda: "still cleaning up" in caplog.text)
