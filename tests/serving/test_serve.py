"""`serve` between a real client, each framework's real server, and a provider on loopback."""

import contextlib
import contextvars
import gc
import inspect
import json
import threading
import time
import types
from http.client import HTTPConnection

import anyio
import httpx2
import pytest

import streamfold_io.asyncio
import streamfold_io.sync
import streamfold_io.trio
from streamfold import KeepAlive, MisuseError, Model, ObjectWriter, ReplyWriter, TextDelta
from streamfold_io.testing import ScriptedModel
from tests.adapters import server as provider
from tests.adapters.server import PATIENCE, stall, wait_until
from tests.asgi.support import City, read_until
from tests.writers.objects import FAILED, FORMATS, Client, events_of, frames, outcome

from . import frameworks

SITES = {
    "flask": (frameworks.on_flask, streamfold_io.sync),
    "django-wsgi": (frameworks.on_django_wsgi, streamfold_io.sync),
    "django-asgi": (frameworks.on_django_asgi, streamfold_io.asyncio),
    "tornado": (frameworks.on_tornado, streamfold_io.asyncio),
    "trio": (frameworks.on_starlette_under_trio, streamfold_io.trio),
}
OPENING = [provider.head(), provider.send(provider.text('{"name": "Os'))]


@pytest.fixture(scope="module", params=SITES)
def site(request):
    running, io = SITES[request.param]
    site = types.SimpleNamespace(io=io, is_sync=io is streamfold_io.sync, respond=None)
    limits = httpx2.Limits(max_keepalive_connections=0)
    with (
        running(lambda: site.respond()) as url,
        httpx2.Client(base_url=url, trust_env=False, timeout=PATIENCE, limits=limits) as site.http,
    ):
        yield site


@pytest.fixture
def ask(site):
    """Opens the response for the events that `make()` gives."""

    def ask(make, format="patches", **keywords):
        writer = ObjectWriter if format in FORMATS else ReplyWriter
        site.respond = lambda: site.io.serve(adapted(make()), writer(format), **keywords)
        return site.http.stream("POST", "/")

    def adapted(events):
        return asynchronous(events) if inspect.isgenerator(events) and not site.is_sync else events

    return ask


async def asynchronous(events):
    with contextlib.closing(events):
        for event in events:
            yield event
            await anyio.sleep(0)


@pytest.fixture
def city(site, server):
    model = Model("openai-chat", "m", base_url=server.url)
    return lambda **keywords: site.io.stream_object(
        model=model, messages="?", schema=City, retries=0, **keywords
    )


def test_a_value_reaches_the_client(ask, city, server):
    server.play(provider.answer('{"name"', ': "Oslo"}'))
    with ask(city) as response:
        assert outcome("patches", response.read()) == {"name": "Oslo", "is_capital": False}
    assert response.headers.get_list("content-type") == ["text/event-stream; charset=utf-8"]
    assert response.headers["x-accel-buffering"] == "no"


@pytest.mark.parametrize("format", ["vercel-ui", "openai-chat", "openai-responses", "anthropic"])
def test_a_reply_reaches_the_client(ask, site, format):
    with ask(lambda: site.io.stream_reply(model=ScriptedModel("Hi"), messages="?"), format) as got:
        assert b'"Hi"' in got.read()
    assert got.status_code == 200


def test_a_429_stays_a_429_and_only_the_log_has_its_words(ask, city, server, caplog):
    server.play(provider.failure(429, "org-1234", retry_after="7"))
    with ask(city) as response:
        assert json.loads(response.read())["error"]["type"] == "ProviderError"
    assert (response.status_code, response.headers["retry-after"]) == (429, "7")
    assert response.headers.get_list("content-type") == ["application/json"]
    assert "org-1234" not in response.text
    wait_until(lambda: "org-1234" in caplog.text)


def test_a_later_failure_follows_all_that_arrived(ask, city, server):
    server.play([*OPENING, provider.drop])
    with ask(city) as response:
        (client := Client("patches")).read(response.read())
    assert (response.status_code, client.shown, client.outcome) == (200, {"name": "Os"}, FAILED)


def test_bare_json_that_fails_cannot_be_repaired(ask, city, server):
    server.play([*OPENING, provider.drop])
    client, body = Client("vercel-object"), b""
    with ask(city, "vercel-object") as response, contextlib.suppress(httpx2.TransportError):
        for chunk in response.iter_bytes():
            body += chunk
    client.read(body)
    assert body.startswith(b'{"name":"Os')
    assert client.outcome is FAILED


def test_previews_come_at_the_frame_rate_and_the_last_shows_during_a_stall(ask, city, server):
    letters = [provider.send(provider.text("x")), provider.pause(0.001)] * 40
    server.play([*OPENING, *letters, provider.send(provider.text("!")), stall])
    started = time.monotonic()
    with ask(city, frame_rate=20) as response:
        body = read_until(response.iter_bytes(), b"!")
    assert len(frames(body)) <= 1 + 20 * (time.monotonic() - started)


def test_keep_alives_fill_a_silence_before_the_first_event_and_after_it(ask, city, server):
    heard = threading.Event()
    server.play([provider.until(heard.is_set), *OPENING, stall])
    with ask(city, keep_alive=0.01) as response:
        read_until(chunks := response.iter_bytes(), b": keep-alive\n\n" * 2)
        heard.set()
        read_until(chunks, b"Os")
        read_until(chunks, b": keep-alive\n\n" * 2)
    wait_until(server.all_closed)


@pytest.mark.parametrize("in_a_generator", [False, True])
def test_leaving_while_the_model_is_silent_closes_its_stream(
    ask, city, server, site, caplog, in_a_generator
):
    def blocking():
        yield from city()

    async def awaiting():
        async with city() as stream:
            async for event in stream:
                yield event

    server.play([*OPENING, stall])
    make = city if not in_a_generator else blocking if site.is_sync else awaiting
    # A WSGI server learns of it only when a write fails.
    with ask(make, keep_alive=0.02 if site.is_sync else None) as response:
        read_until(chunks := response.iter_bytes(), b"Os")
        assert not server.all_closed()
        chunks.close()
    wait_until(server.all_closed)
    assert [record for record in caplog.records if record.name == "streamfold_io.serve"] == []


@pytest.mark.slow
def test_with_default_settings_a_client_that_left_is_noticed_in_seconds(ask, city, server):
    server.play([*OPENING, stall])
    with ask(city) as response:
        read_until(response.iter_bytes(), b"Os")
    wait_until(server.all_closed)


@pytest.mark.slow
def test_a_429_that_is_slower_than_the_probes_stays_a_429(server):
    server.play([provider.pause(1.2), *provider.failure(429, "no")])
    model = Model("openai-chat", "m", base_url=server.url)
    stream = streamfold_io.sync.stream_reply(model=model, messages="?", retries=0)
    assert streamfold_io.sync.serve(stream, ReplyWriter("openai-chat"))[0] == 429


def test_leaving_before_the_first_event_closes_the_models_stream(city, server, site):
    server.play([stall])
    site.respond = lambda: site.io.serve(city(), ObjectWriter("patches"), keep_alive=0.05)
    with contextlib.closing(HTTPConnection("127.0.0.1", site.http.base_url.port)) as connection:
        connection.request("POST", "/")
        wait_until(lambda: server.requests)
    wait_until(server.all_closed)


def test_a_slow_client_slows_the_reading_and_leaving_closes_the_generator(ask):
    sent, closed = [], threading.Event()

    def events():
        try:
            while True:
                sent.append(time.monotonic())
                yield KeepAlive() if len(sent) > 2000 else TextDelta("x" * 50_000)
        finally:
            closed.set()

    with ask(events, "vercel-ui") as response:
        wait_until(lambda: time.monotonic() - sent[-1] > 0.2)
        paused_at = len(sent)
        assert paused_at < 1000  # What the sockets' buffers hold, and not 100 MB.
        chunks = response.iter_raw()
        while len(sent) == paused_at:
            next(chunks)
    assert closed.wait(PATIENCE)


@pytest.mark.parametrize(("before", "status"), [([], 500), ([TextDelta("Hello")], 200)])
def test_the_apps_exception_is_logged_and_not_sent(ask, caplog, before, status):
    def events():
        yield from before
        raise KeyError("password")

    with ask(events, "vercel-ui") as response:
        assert b"password" not in response.read()
    assert response.status_code == status
    assert ("ServerError: the server failed" in response.text) == bool(before)
    wait_until(lambda: "KeyError: 'password'" in caplog.text)


def test_a_generator_has_the_requests_context_and_finishes_its_work(ask):
    user, saved = contextvars.ContextVar("user"), []

    def events():
        yield from events_of("[1]")
        saved.append(user.get())

    def make():
        user.set("ada")
        return events()

    with ask(make) as response:
        assert outcome("patches", response.read()) == [1]
    wait_until(lambda: saved == ["ada"])


@pytest.mark.parametrize("format", FORMATS)
def test_a_reask_starts_the_answer_again(ask, city, server, format):
    def has_been_shown():
        return b"Os" in body

    body = b""
    rest = provider.send(provider.text('lo", "is_capital": "very"}'))
    wrong = [*OPENING, provider.until(has_been_shown), rest, provider.finish()]
    server.play(wrong, provider.answer('{"name": "Bern", ', '"is_capital": true}'))
    with ask(lambda: city(reasks=1), format) as response:
        for chunk in response.iter_bytes():
            body += chunk
    assert outcome(format, body) == {"name": "Bern", "is_capital": True}


def stalled(io, server):
    server.play([*OPENING, stall])
    model = Model("openai-chat", "m", base_url=server.url)
    return io.stream_object(model=model, messages="?", schema=City)


def test_another_thread_may_close_a_body_whose_stream_was_opened_before(server):
    with stalled(streamfold_io.sync, server) as stream:
        _, _, body = streamfold_io.sync.serve(stream, ObjectWriter("patches"))
        read_until(body, b"Os")
        threading.Timer(0.01, body.close).start()
        assert list(body) == []
        wait_until(server.all_closed)


def test_dropping_a_body_closes_its_stream(server):
    streamfold_io.sync.serve(stalled(streamfold_io.sync, server), ObjectWriter("patches"))
    gc.collect()
    wait_until(server.all_closed)


@pytest.mark.parametrize("loop", ["asyncio", "trio"])
@pytest.mark.parametrize("how", ["aclose", "close", "cancel", "drop"])
def test_every_way_to_give_up_an_async_body_closes_its_stream(server, loop, how):
    async def main():
        io = getattr(streamfold_io, loop)
        _, _, body = await io.serve(stalled(io, server), ObjectWriter("patches"))
        if how == "aclose":
            await body.aclose()
        elif how == "close":
            await anyio.to_thread.run_sync(body.close)
        elif how == "cancel":
            with anyio.move_on_after(0.02):
                [chunk async for chunk in body]
        else:
            del body
        await anyio.to_thread.run_sync(wait_until, server.all_closed)

    anyio.run(main, backend=loop)


def test_a_stream_of_the_wrong_adapter_is_named():
    arguments = {"model": ScriptedModel("1"), "messages": "?", "schema": int}
    writer = ObjectWriter("patches")
    with pytest.raises(MisuseError, match=r"a stream of streamfold_io\.sync"):
        streamfold_io.sync.serve(streamfold_io.asyncio.stream_object(**arguments), writer)
    with pytest.raises(MisuseError, match="async iterable"):
        anyio.run(
            streamfold_io.asyncio.serve, streamfold_io.sync.stream_object(**arguments), writer
        )
