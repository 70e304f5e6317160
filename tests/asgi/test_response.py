"""`StreamResponse` between a real client, a real ASGI server and a provider on loopback."""

import contextlib
import contextvars
import json
import threading
import time
import types
from http.client import HTTPConnection

import anyio
import fastapi
import httpx2
import pytest
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.routing import Route

import streamfold_io.asyncio
import streamfold_io.sync
import streamfold_io.trio
from streamfold import (
    KeepAlive,
    MisuseError,
    Model,
    ObjectWriter,
    PartialParser,
    ProviderError,
    ReplyWriter,
    Reset,
    TextDelta,
    read_messages,
)
from streamfold_io.asgi import StreamResponse
from streamfold_io.testing import ScriptedModel
from tests.adapters import server as provider
from tests.adapters.server import PATIENCE, stall, wait_until
from tests.writers.objects import FAILED, Client, events_of, frames, outcome

from .servers import serve, serve_on_trio
from .support import City, read_until

LOOPS = {"asyncio": (serve, streamfold_io.asyncio), "trio": (serve_on_trio, streamfold_io.trio)}


@pytest.fixture(scope="module", params=LOOPS)
def site(request):
    """One FastAPI app. A test sets `site.route`, whose result each of its paths returns."""
    serving, io = LOOPS[request.param]
    site = types.SimpleNamespace(io=io, route=None, ended=threading.Event(), raised=[], jobs=[])
    api = fastapi.FastAPI()

    @api.post("/")
    async def plain(jobs: fastapi.BackgroundTasks):
        jobs.add_task(site.jobs.append, "ran")
        return site.route()

    @api.post("/sync")
    def in_a_thread():
        return site.route()

    behind_middleware = fastapi.FastAPI()
    behind_middleware.middleware("http")(lambda request, call_next: call_next(request))
    behind_middleware.post("/")(plain)
    api.mount("/middleware", behind_middleware)
    api.mount("/starlette", Starlette(routes=[Route("/", in_starlette(site), methods=["POST"])]))

    async def app(scope, receive, send):
        ended, raised = site.ended, site.raised
        try:
            await api(scope, receive, send)
        except Exception as error:
            raised.append(error)
            raise
        finally:
            ended.set()

    limits = httpx2.Limits(max_keepalive_connections=0)
    with (
        serving(app) as url,
        httpx2.Client(base_url=url, trust_env=False, timeout=PATIENCE, limits=limits) as site.http,
    ):
        yield site


def in_starlette(site):
    async def endpoint(request):
        return site.route()

    return endpoint


@pytest.fixture
def ask(site):
    """Opens the response that `route()` makes. On leaving, the app must come to its end."""

    @contextlib.contextmanager
    def ask(route, path="/"):
        site.route, site.ended, site.raised, site.jobs = route, threading.Event(), [], []
        with site.http.stream("POST", path) as response:
            yield response
        assert site.ended.wait(PATIENCE)

    return ask


@pytest.fixture
def city(site, server):
    """Makes a route that streams a `City` from the provider."""
    model = Model("openai-chat", "m", base_url=server.url)

    def route(format="patches", **keywords):
        stream = site.io.stream_object(model=model, messages="?", schema=City, retries=0)
        return lambda: StreamResponse(stream, ObjectWriter(format), **keywords)

    return route


def serving(events, format="patches", **keywords):
    """A route for an async generator function, or for a list of events and exceptions."""

    async def replay():
        for event in events:
            if isinstance(event, Exception):
                raise event
            yield event

    writer = ObjectWriter if format in ("patches", "vercel-object") else ReplyWriter
    return lambda: StreamResponse(
        events() if callable(events) else replay(), writer(format), **keywords
    )


@pytest.mark.parametrize("path", ["/", "/sync", "/starlette/", "/middleware/"])
def test_a_pydantic_value_reaches_the_client(ask, city, server, site, path):
    server.play(provider.answer('{"name"', ': "Oslo"}'))
    with ask(city(headers={"x-mine": "1", "cache-control": "no-store"}), path) as response:
        assert outcome("patches", response.read()) == {"name": "Oslo", "is_capital": False}
    assert response.headers["content-type"].startswith("text/event-stream")
    assert response.headers.get_list("cache-control") == ["no-store"]
    assert response.headers["x-mine"] == "1"
    assert site.raised == []


def test_text_flows_while_the_model_stalls_and_leaving_closes_its_stream(ask, server, site):
    def route():
        model = Model("openai-chat", "m", base_url=server.url)
        return StreamResponse(
            site.io.stream_reply(model=model, messages="?"), ReplyWriter("anthropic")
        )

    server.play([provider.head(), provider.send(provider.text("Hello")), stall])
    with ask(route) as response:
        read_until(chunks := response.iter_bytes(), b"Hello")
        assert not server.all_closed()
        chunks.close()
    wait_until(server.all_closed)
    assert (site.raised, site.jobs) == ([], ["ran"])


@pytest.mark.parametrize("path", ["/", "/middleware/"])
@pytest.mark.parametrize("script", [[], [provider.head()]], ids=["no headers", "no event"])
def test_leaving_before_the_first_event_closes_the_models_stream(city, server, site, script, path):
    server.play([*script, stall])
    site.route, site.ended, site.raised = city(), threading.Event(), []
    with contextlib.closing(HTTPConnection("127.0.0.1", site.http.base_url.port)) as connection:
        connection.request("POST", path)
        wait_until(lambda: server.requests)
    wait_until(server.all_closed)
    assert site.ended.wait(PATIENCE)
    assert site.raised == []


def test_previews_come_at_the_frame_rate_and_the_last_shows_during_a_stall(ask, city, server):
    letters = [provider.send(provider.text("x")), provider.pause(0.001)] * 60
    opening, last = provider.text('{"name": "'), provider.text("!")
    server.play([provider.head(), provider.send(opening), *letters, provider.send(last), stall])
    started = time.monotonic()
    with ask(city(frame_rate=20)) as response:
        body = read_until(response.iter_bytes(), b"!")
    (client := Client("patches")).read(body)
    assert client.shown == {"name": "x" * 60 + "!"}
    assert len(frames(body)) <= 1 + 20 * (time.monotonic() - started)


def test_items_wait_for_the_preview_that_shows_them(ask):
    with ask(serving(events_of("[1, 2, 3]", watch=["[*]"]))) as response:
        assert [name for name, _ in frames(response.read())] == ["patch", *["item"] * 3, "done"]


def test_a_reset_drops_what_was_not_sent(ask):
    draft, answer = events_of('["draft",', watch=["[*]"])[:-1], events_of('["final"]')
    with ask(serving([*draft, Reset("text"), *answer], "vercel-object")) as response:
        assert response.read() == b'["final"]'


def test_keep_alives_fill_a_silence_before_the_first_event_and_after_it(ask, city, server):
    heard = threading.Event()
    opening = provider.send(provider.text('{"name": "Os'))
    server.play([provider.until(heard.is_set), provider.head(), opening, stall])
    with ask(city(keep_alive=0.01)) as response:
        chunks = response.iter_bytes()
        read_until(chunks, b": keep-alive\n\n" * 2)
        heard.set()
        read_until(chunks, b"Os")
        read_until(chunks, b": keep-alive\n\n" * 2)


@pytest.mark.parametrize("format", ["patches", "ag-ui", "vercel-object"])
@pytest.mark.parametrize(
    ("script", "status"),
    [
        (provider.failure(429, "org-1234"), 429),
        (provider.failure(401, "org-1234"), 502),
        ([provider.drop], 502),
        ([provider.head(), provider.finish(b'data: {"error": {"message": "org-1234"}}\n\n')], 502),
    ],
)
def test_a_failure_before_the_first_event_is_an_http_error(
    ask, city, server, site, caplog, format, script, status
):
    server.play(script)
    with ask(city(format, headers={"x-mine": "1"})) as response:
        error = json.loads(response.read())["error"]
    assert (response.status_code, response.headers["x-mine"]) == (status, "1")
    assert response.headers["content-type"] == "application/json"
    assert "org-1234" not in response.text
    assert error["type"] in caplog.text
    assert site.raised == []


def test_a_providers_keep_alive_is_no_first_event(ask):
    with ask(serving([KeepAlive(), ProviderError("busy", status=529)])) as response:
        assert response.status_code == 503


@pytest.mark.parametrize("format", ["patches", "ag-ui"])
def test_a_later_failure_follows_all_that_arrived(ask, city, server, site, format):
    server.play([provider.head(), provider.send(provider.text('{"name": "Os')), provider.drop])
    with ask(city(format)) as response:
        (client := Client(format)).read(response.read())
    assert (response.status_code, client.shown, client.outcome) == (200, {"name": "Os"}, FAILED)
    assert "TruncatedError" in response.text
    assert (site.raised, site.jobs) == ([], ["ran"])


def test_bare_json_that_ends_invalid_is_aborted(ask, city, server):
    server.play(provider.answer('{"name": ', "12}"))
    with ask(city("vercel-object")) as response, pytest.raises(httpx2.TransportError):
        response.read()


def test_bare_json_is_spoiled_where_a_middleware_hides_the_abort(ask, city, server):
    server.play(provider.answer('{"name": "Os'))
    client, body = Client("vercel-object"), b""
    route = city("vercel-object")
    with ask(route, "/middleware/") as response, contextlib.suppress(httpx2.TransportError):
        for chunk in response.iter_bytes():
            body += chunk
    client.read(body)
    assert body.startswith(b'{"name":"Os')
    assert client.outcome is FAILED


def test_an_iterable_that_stops_early_is_a_failure(ask):
    with ask(serving(events_of('{"a": 1}')[:-1])) as response:
        assert frames(response.read())[-1][1]["valid"] is False


def test_an_apps_exception_before_the_first_event_goes_to_its_handlers(ask):
    with ask(serving([fastapi.HTTPException(404, "no such city")])) as response:
        assert json.loads(response.read()) == {"detail": "no such city"}
    assert response.status_code == 404


def test_bad_history_is_a_400(ask):
    async def events():
        yield read_messages("vercel-ui", [{"role": "boss"}])

    with ask(serving(events, "vercel-ui")) as response:
        assert b"messages[0]" in response.read()
    assert response.status_code == 400


def test_an_apps_later_exception_is_raised_and_the_client_learns_only_its_kind(ask, site):
    bug = KeyError("password")
    with ask(serving([TextDelta("Hello"), bug], "vercel-ui")) as response:
        body = response.read()
    assert body.index(b"Hello") < body.index(b"ServerError")
    assert b"password" not in body
    assert site.raised == [bug]


def test_a_generator_finishes_its_work_after_the_ending(ask, site):
    saved, has_left = [], threading.Event()
    user = contextvars.ContextVar("user")

    async def events():
        async for event in site.io.stream_reply(model=ScriptedModel("Hello"), messages="?"):
            yield event
        await anyio.to_thread.run_sync(has_left.wait, PATIENCE)
        await anyio.sleep(0.02)
        saved.append(user.get())

    def route():
        user.set("ada")
        return serving(events, "openai-chat")()

    with ask(route) as response:
        assert response.read().endswith(b"data: [DONE]\n\n")
        has_left.set()
    assert saved == ["ada"]


def test_reading_stops_when_the_writer_gives_up(ask):
    reached = []

    async def events():
        yield TextDelta("Hello")
        yield Reset("text", voided="Hello")
        reached.append("more tokens")

    with ask(serving(events, "openai-chat")) as response:
        assert b'"error"' in response.read()
    assert reached == []


def test_a_slow_client_slows_the_reading_and_leaving_closes_the_generator(ask):
    sent, closed = [], []

    async def events():
        try:
            while True:
                sent.append(time.monotonic())
                yield KeepAlive() if len(sent) > 2000 else TextDelta("x" * 50_000)
                await anyio.sleep(0)
        finally:
            closed.append(True)

    with ask(serving(events, "vercel-ui")) as response:
        wait_until(lambda: time.monotonic() - sent[-1] > 0.2)
        paused_at = len(sent)
        assert paused_at < 1000  # What the sockets' buffers hold, and not 100 MB.
        chunks = response.iter_raw()
        while len(sent) == paused_at:
            next(chunks)
    assert closed == [True]


@pytest.mark.parametrize("loop", LOOPS)
def test_a_blocked_send_skips_previews_and_one_that_fails_closes_the_stream(loop):
    sent, closed, jobs = [], [], []

    async def main():
        parser, has_written = PartialParser(), anyio.Event()

        async def events():
            try:
                for piece in ['["', *"abcdefgh"]:
                    yield parser.feed(piece)
                    await anyio.sleep(0.002)
                has_written.set()
                await anyio.sleep_forever()
            finally:
                closed.append(True)

        async def send(message):
            await has_written.wait()
            sent.append(message.get("body", b""))
            if b'h"' in sent[-1].split(b"value")[-1]:
                raise OSError

        job = BackgroundTask(jobs.append, "ran")
        response = StreamResponse(events(), ObjectWriter("patches"), frame_rate=1e4, background=job)
        with anyio.fail_after(PATIENCE):
            await response({"type": "http"}, anyio.sleep_forever, send)

    anyio.run(main, backend=loop)
    assert len(frames(b"".join(sent))) <= 3
    assert (closed, jobs) == ([True], ["ran"])


def test_misuse_is_named():
    arguments = {"model": ScriptedModel("1"), "messages": "?", "schema": int}
    stream, writer = streamfold_io.asyncio.stream_object(**arguments), ObjectWriter("patches")
    with pytest.raises(MisuseError, match="async iterable"):
        StreamResponse(streamfold_io.sync.stream_object(**arguments), writer)
    with pytest.raises(MisuseError, match="not 'patches'"):
        StreamResponse(stream, "patches")
    for name in ("frame_rate", "keep_alive"):
        with pytest.raises(MisuseError, match=name):
            StreamResponse(stream, writer, **{name: 0})
