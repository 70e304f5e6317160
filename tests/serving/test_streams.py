"""`Streams`, in memory and on a real Redis. Two of them on one server stand for two workers."""

import asyncio
import contextlib
import contextvars
import gc
import json
import signal
import sys
import types
import uuid
import weakref

import httpx2
import pytest
import redis.asyncio
from fastapi import FastAPI

from streamfold import (
    MisuseError,
    Model,
    ObjectWriter,
    ProviderError,
    Reply,
    ReplyDone,
    ReplyWriter,
    TextDelta,
    TruncatedError,
)
from streamfold_io import asyncio as aio
from streamfold_io.asgi import to_response
from streamfold_io.resumable import Streams
from streamfold_io.testing import ScriptedModel
from tests.adapters import server as provider
from tests.adapters.server import PATIENCE, wait_until
from tests.asgi import servers
from tests.support.redis_server import redis_server

pytestmark = pytest.mark.anyio

FORMATS = ["vercel-ui", "ag-ui", "openai-chat", "openai-responses", "anthropic"]
ABORT = b'"type":"abort"'
ERROR = b'"type":"error"'


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
def shared_redis():
    with redis_server() as server:
        yield server


@pytest.fixture(autouse=True)
def quick_ticks(monkeypatch):
    monkeypatch.setattr("streamfold_io.resumable._redis._TICK_SECONDS", 0.005)
    monkeypatch.setattr("streamfold_io.resumable._streams._STOP_CHECK_SECONDS", 0.005)


@pytest.fixture
async def on_redis():
    """Makes two workers on a Redis server, and closes them afterwards."""
    async with contextlib.AsyncExitStack() as stack:

        async def on_redis(server, client_keywords=None, **keywords):
            prefix = uuid.uuid4().hex
            workers = []
            for _ in range(2):
                client = redis.asyncio.from_url(server.url, **(client_keywords or {}))
                stack.push_async_callback(client.aclose)
                streams = Streams(client, prefix=prefix, **keywords)
                workers.append(await stack.enter_async_context(streams))
            return types.SimpleNamespace(a=workers[0], b=workers[1], client=client, prefix=prefix)

        yield on_redis


@pytest.fixture(params=["memory", "redis"])
async def workers(request, on_redis):
    """Makes the workers `a` and `b`. In memory they are one."""
    server = request.getfixturevalue("shared_redis") if request.param == "redis" else None
    async with contextlib.AsyncExitStack() as stack:

        async def workers(**keywords):
            if server is not None:
                return await on_redis(server, **keywords)
            streams = await stack.enter_async_context(Streams(**keywords))
            return types.SimpleNamespace(a=streams, b=streams)

        yield workers


class Speaker:
    """An app's generator that says what the test tells it to, and stores it at the end."""

    def __init__(self, *words):
        self._queue = asyncio.Queue()
        self.began = False
        self.stored = None
        self.say(*words)

    def say(self, *words):
        """`None` ends the reply, and an exception is raised."""
        for word in words:
            self._queue.put_nowait(word)

    async def __aiter__(self):
        self.began = True
        said = ""
        try:
            while (word := await self._queue.get()) is not None:
                if isinstance(word, Exception):
                    raise word
                said += word
                yield TextDelta(word)
            yield ReplyDone(Reply())
        finally:
            await asyncio.sleep(0.01)
            self.stored = said


def start(streams, speaker, key="chat", format="vercel-ui"):
    return streams.start(key, speaker, ReplyWriter(format))


async def read(body, until=None):
    data = b""
    async with asyncio.timeout(PATIENCE):
        async for chunk in body:
            data += chunk
            if until is not None and until in data:
                return data
    assert until is None
    return data


async def whole(call):
    _, _, body = await call
    return await read(body)


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not condition():
            await asyncio.sleep(0.002)


@pytest.mark.parametrize("format", FORMATS)
async def test_every_page_gets_the_bytes_that_serve_would_have_sent(workers, format):
    def events():
        return aio.stream_reply(model=ScriptedModel("Blåbær 🫐 and more"), messages="?")

    w = await workers()
    *expected, body = await aio.serve(events(), ReplyWriter(format, id="m"))
    expected.append(await read(body))
    started = await w.a.start("chat", events(), ReplyWriter(format, id="m"))
    for status, headers, body in (started, await w.a.follow("chat"), await w.b.follow("chat")):
        assert [status, headers, await read(body)] == expected


async def test_a_page_that_loads_at_any_moment_gets_it_whole_from_one_call(workers, server):
    words = [provider.send(provider.text("word ")), provider.pause(0.002)] * 30
    server.play([provider.pause(0.02), provider.head(), *words, provider.finish()])
    w = await workers()
    began = asyncio.Event()

    async def events():
        began.set()
        model = Model("openai-chat", "m", base_url=server.url)
        async with aio.stream_reply(model=model, messages="?") as stream:
            async for event in stream:
                yield event

    first = asyncio.create_task(whole(start(w.a, events())))
    await began.wait()
    pages = []
    while not first.done():
        pages.append(asyncio.create_task(whole(w.b.follow("chat"))))
        await asyncio.sleep(0.003)
    assert first.result().count(b"word ") == 30
    assert {*await asyncio.gather(*pages, whole(w.b.follow("chat")))} == {first.result()}
    assert len(server.requests) == 1


async def test_it_runs_to_its_end_with_nobody_listening(workers):
    w, speaker = await workers(), Speaker()
    starting = asyncio.create_task(start(w.a, speaker))
    await until(lambda: speaker.began)
    starting.cancel()
    speaker.say("Hello", None)
    await until(lambda: speaker.stored == "Hello")
    assert b'"type":"finish"' in await whole(w.b.follow("chat"))


async def test_a_page_that_reads_nothing_holds_up_nobody(workers):
    w, speaker = await workers(), Speaker("Hello")
    _, _, idle = await start(w.a, speaker)
    _, _, slow = await w.b.follow("chat")
    speaker.say(*["x" * 50_000] * 20, None)
    body = await whole(w.b.follow("chat"))
    assert len(body) > 1_000_000
    assert await read(slow) == await read(idle) == body


async def test_with_no_answer_there_is_nothing_to_follow_or_stop(workers):
    w = await workers()
    status, headers, body = await w.b.follow("chat")
    assert (status, headers, await read(body)) == (204, {}, b"")
    assert await w.b.stop("chat") is False


async def test_stop_closes_the_model_and_waits_until_the_app_has_stored(workers, server, caplog):
    server.play([provider.head(), provider.send(provider.text("Hello")), provider.stall])
    w, writer, stored = await workers(), ReplyWriter("vercel-ui"), []

    async def events():
        try:
            model = Model("openai-chat", "m", base_url=server.url)
            async for event in aio.stream_reply(model=model, messages="?"):
                yield event
        finally:
            await asyncio.sleep(0.05)
            stored.append(writer.reply.text)

    _, _, body = await w.a.start("chat", events(), writer)
    opening = await read(body, until=b"Hello")
    _, _, follower = await w.b.follow("chat")
    assert await w.b.stop("chat") is True
    assert stored == ["Hello"]
    await until(server.all_closed)
    sent = opening + await read(body)
    assert ABORT in sent
    assert ERROR not in sent
    assert await read(follower) == sent
    assert await w.b.stop("chat") is False
    assert caplog.text == ""


async def test_stop_before_the_first_event_is_a_clean_ending_too(workers):
    w, speaker = await workers(), Speaker()
    starting = asyncio.create_task(whole(start(w.a, speaker)))
    await until(lambda: speaker.began)
    assert await w.b.stop("chat")
    assert ABORT in await starting


async def test_starting_a_running_key_stops_the_older_answer_first(workers):
    w, older = await workers(), Speaker("Old")
    _, _, body = await start(w.a, older)

    async def newer():
        yield TextDelta(f"After {older.stored}")
        yield ReplyDone(Reply())

    sent = await whole(start(w.b, newer()))
    assert b"After Old" in sent
    assert ABORT in await read(body)
    assert await whole(w.a.follow("chat")) == sent


async def test_of_many_starts_at_once_one_is_left_running(workers):
    w = await workers()
    speakers = [Speaker(f"Answer {number}") for number in range(6)]
    starts = [start((w.a, w.b)[number % 2], each) for number, each in enumerate(speakers)]
    responses = await asyncio.gather(*starts)
    await until(lambda: sum(each.began and each.stored is None for each in speakers) == 1)
    for speaker in speakers:
        speaker.say(None)
    bodies = [await read(body) for _, _, body in responses]
    assert [body for body in bodies if ABORT not in body] == [await whole(w.b.follow("chat"))]


async def test_a_failure_before_the_first_event_is_an_http_error(workers):
    w, speaker = await workers(), Speaker()
    starting = asyncio.create_task(start(w.a, speaker))
    await until(lambda: speaker.began)
    following = asyncio.create_task(w.b.follow("chat"))
    await asyncio.sleep(0.05)
    speaker.say(ProviderError("org-1234", status=429, retry_after=7))
    status, headers, body = await starting
    assert (status, headers["retry-after"]) == (429, "7")
    assert json.loads(await read(body))["error"]["code"] == "rate-limit"
    assert (await following)[0] in (429, 204)  # On a busy machine it may have come too late.
    assert (await w.b.follow("chat"))[0] == 204


async def test_a_page_that_reloads_at_the_apps_error_finds_no_answer(workers, monkeypatch):
    monkeypatch.setattr("streamfold_io.resumable._redis._TICK_SECONDS", 0.1)
    monkeypatch.setattr("streamfold_io.resumable._redis._FLUSH_SECONDS", PATIENCE)
    w = await workers()
    with pytest.raises(KeyError):
        await start(w.a, Speaker(KeyError("early")))
    assert (await w.b.follow("chat"))[0] == 204


async def test_a_follow_just_after_start_was_called_gets_the_new_answer(workers):
    w = await workers()
    await whole(start(w.a, Speaker("Old", None)))
    new = start(w.a, Speaker("New", None))
    sent, followed = await asyncio.gather(whole(new), whole(w.a.follow("chat")))
    assert followed == sent


async def test_the_apps_exception_is_raised_before_the_first_event_and_logged_after(
    workers, caplog
):
    w = await workers()
    with pytest.raises(KeyError, match="early"):
        await start(w.a, Speaker(KeyError("early")))
    sent = await whole(start(w.a, Speaker("Hello", KeyError("password"))))
    assert b"ServerError" in sent
    assert b"password" not in sent
    assert await whole(w.b.follow("chat")) == sent
    await until(lambda: "password" in caplog.text)
    assert "early" not in caplog.text


async def test_the_apps_exception_is_logged_if_the_starter_has_left(workers, caplog):
    w, speaker = await workers(), Speaker()
    starting = asyncio.create_task(start(w.a, speaker))
    await until(lambda: speaker.began)
    starting.cancel()
    speaker.say(KeyError("early"))
    await until(lambda: "KeyError: 'early'" in caplog.text)


async def test_a_failure_in_a_format_with_no_error_breaks_every_body(workers):
    w = await workers()
    stream = aio.stream_object(model=ScriptedModel('{"a": "b'), messages="?", schema=dict[str, str])
    started = await w.a.start("chat", stream, ObjectWriter("vercel-object"))
    for _, _, body in (started, await w.b.follow("chat")):
        with pytest.raises(TruncatedError):
            await read(body)


async def test_an_answer_past_max_bytes_fails_and_its_model_is_closed(workers, caplog):
    w, speaker = await workers(max_bytes=2000), Speaker("Hello")
    _, _, body = await start(w.a, speaker)
    sent = await read(body, until=b"Hello")
    speaker.say("x" * 5000)
    sent += await read(body)
    assert len(sent) <= 2000
    assert b"LimitError: the answer exceeds the max_bytes of Streams (2,000)" in sent
    assert await whole(w.b.follow("chat")) == sent
    await until(lambda: speaker.stored)
    assert "max_bytes" in caplog.text


async def test_past_max_answers_a_new_key_is_refused_and_a_running_one_is_replaced(workers):
    w, refused = await workers(max_answers=2), Speaker("Three")
    await start(w.a, Speaker("One"), "1")
    await start(w.a, Speaker("Two"), "2")
    status, _, body = await start(w.a, refused, "3")
    assert (status, refused.began) == (503, False)
    assert b"too many answers" in await read(body)
    assert (await start(w.a, Speaker("Again"), "2"))[0] == 200
    await w.a.stop("1")
    assert (await start(w.a, Speaker("Three"), "3"))[0] == 200


async def test_in_memory_the_answer_that_ended_first_makes_room():
    async with Streams(max_answers=2) as streams:
        for key in "123":
            await whole(start(streams, Speaker("Hi", None), key))
            await streams.stop(key)
        assert [(await streams.follow(key))[0] for key in "123"] == [204, 200, 200]


async def test_an_ended_answer_expires(workers):
    w = await workers(keep=0.05)
    await whole(start(w.a, Speaker("Hi", None)))
    await w.b.stop("chat")
    await asyncio.sleep(0.1)
    assert (await w.b.follow("chat"))[0] == 204


async def test_nothing_of_an_expired_answer_is_held(workers):
    w, writer = await workers(keep=0), ReplyWriter("vercel-ui")
    speaker = Speaker("Hello")
    _, _, body = await w.a.start("chat", speaker, writer)
    _, _, follower = await w.b.follow("chat")
    recordings = [each.ag_frame.f_locals["self"] for each in (body, follower)]
    references = [weakref.ref(each) for each in (speaker, *recordings)]
    speaker.say(None)
    assert await read(body) == await read(follower)
    del speaker, recordings

    def all_are_collected():
        gc.collect()
        return not any(reference() for reference in references)

    await asyncio.sleep(0.05)
    await until(all_are_collected)


def test_the_clean_up_runs_when_the_event_loop_ends_without_aclose():
    speaker = Speaker("Hello")
    asyncio.run(start(Streams(), speaker))
    assert speaker.stored == "Hello"


async def test_a_key_is_only_data(workers):
    keys = ["", "*", "a", "a:1", "{a}", "A", "a\r\nFLUSHALL\r\n", "\ud800", "x" * 100_000]
    w = await workers()
    for number, key in enumerate(keys):
        await start(w.a, Speaker(f"<{number}>", None), key)
    for number, key in enumerate(keys):
        assert b"<%d>" % number in await whole(w.b.follow(key))


async def test_shutting_down_stops_the_answers_cleanly(workers):
    w, speaker = await workers(), Speaker("Hello")
    _, _, body = await start(w.a, speaker)
    followers = [await w.a.follow("chat"), await w.b.follow("chat")]
    await w.a.aclose()
    assert speaker.stored == "Hello"
    sent = await read(body)
    assert ABORT in sent
    assert [await read(body) for _, _, body in followers] == [sent, sent]
    assert (await start(w.a, Speaker("Late")))[0] == 503


async def test_a_follower_gets_the_recap_and_the_starter_does_not(workers):
    w, writer = await workers(), ReplyWriter("vercel-ui")
    writer.recap = b": what came before\n\n"
    sent = await whole(w.a.start("chat", Speaker("Hi", None), writer))
    assert await whole(w.b.follow("chat")) == writer.recap + sent


async def test_the_generator_has_the_requests_context(workers):
    user = contextvars.ContextVar("user")

    async def events():
        yield TextDelta(user.get())

    w = await workers()
    user.set("ada")
    assert b"ada" in await whole(start(w.a, events()))


async def test_misuse_is_named():
    with pytest.raises(MisuseError, match=r"redis\.asyncio\.Redis, not builtins\.str"):
        Streams("a URL")
    for name in ("keep", "max_bytes", "max_answers"):
        with pytest.raises(MisuseError, match=name):
            Streams(**{name: -1})
    with pytest.raises(MisuseError, match="not int"):
        await Streams().follow(7)
    with pytest.raises(MisuseError, match="async iterable"):
        await start(Streams(), [])


@pytest.mark.parametrize("protocol", [2, 3])
@pytest.mark.parametrize("decodes", [False, True])
async def test_any_client_settings_work(on_redis, shared_redis, protocol, decodes, caplog):
    w = await on_redis(shared_redis, {"protocol": protocol, "decode_responses": decodes})
    _, _, body = await start(w.a, Speaker("Blåbær"))
    _, _, follower = await w.b.follow("chat")
    assert await w.b.stop("chat")
    assert await read(follower) == await read(body)
    assert caplog.text == ""


async def test_every_name_in_redis_expires(on_redis, shared_redis):
    w = await on_redis(shared_redis)
    await start(w.a, Speaker("Hello"), "stopped")
    await w.b.stop("stopped")
    await start(w.a, Speaker("Hello"), "running")
    lives = [await w.client.ttl(name) for name in await w.client.keys(f"{w.prefix}:*")]
    assert len(lives) >= 4
    assert -1 not in lives


async def test_many_answers_and_followers_need_few_connections(on_redis, shared_redis):
    w = await on_redis(shared_redis, {"max_connections": 20})
    keys = [str(number) for number in range(60)]
    speakers = {key: Speaker(key) for key in keys}
    await asyncio.gather(*(start(w.a, speakers[key], key) for key in keys))
    followers = await asyncio.gather(*(w.b.follow(key) for key in keys))
    for speaker in speakers.values():
        speaker.say(None)
    assert all([b'"finish"' in await read(body) for _, _, body in followers])


async def test_a_worker_stops_reading_an_answer_that_nobody_follows(on_redis, shared_redis):
    w = await on_redis(shared_redis)
    await start(w.a, Speaker("Hello"))
    await w.b.follow("chat")
    gc.collect()
    await until(w.b._store._ticking.done)


async def test_a_long_answer_is_read_in_several_batches(on_redis, shared_redis, monkeypatch):
    monkeypatch.setattr("streamfold_io.resumable._redis._MAX_UPDATES_READ", 2)
    w, speaker = await on_redis(shared_redis), Speaker("Hello")
    _, _, body = await start(w.a, speaker)
    for word in [*"abcdef", None]:
        await asyncio.sleep(0.02)
        speaker.say(word)
    assert await read(body) == await whole(w.b.follow("chat"))


@pytest.mark.slow
async def test_a_silent_answer_is_not_lost_and_does_not_grow(on_redis, shared_redis):
    w, speaker = await on_redis(shared_redis), Speaker("Hello")
    _, _, body = await start(w.a, speaker)
    _, _, follower = await w.b.follow("chat")
    await asyncio.sleep(6)
    [stream] = await w.client.keys(f"{w.prefix}:answer:*")
    assert await w.client.xlen(stream) <= 4
    speaker.say(None)
    assert await read(follower) == await read(body)


@pytest.mark.slow
@pytest.mark.parametrize("how", ["killed", "frozen"])
async def test_when_redis_goes_away_followers_get_an_error_and_the_answer_goes_on(on_redis, how):
    with redis_server() as server:
        w, speaker = await on_redis(server), Speaker("Hello")
        _, _, body = await start(w.a, speaker)
        followers = [(await worker.follow("chat"))[2] for worker in (w.a, w.b)]
        server.process.send_signal(signal.SIGKILL if how == "killed" else signal.SIGSTOP)
        for follower in followers:
            assert b"TruncatedError" in await read(follower)
        speaker.say(" again", None)
        assert b'"finish"' in await read(body)
        assert speaker.stored == "Hello again"


async def snapshot(w):
    return {name: await w.client.dump(name) for name in await w.client.keys(f"{w.prefix}:*")}


async def go_back_to(w, saved):
    """What a restart of Redis does to the data."""
    async with w.client.pipeline() as pipeline:
        pipeline.flushall()
        for name, value in saved.items():
            pipeline.restore(name, 60_000, value)
        await pipeline.execute()


@pytest.mark.parametrize("saved_when", ["never", "in an older answer", "in this answer"])
async def test_an_answer_that_redis_lost_is_written_again(on_redis, shared_redis, saved_when):
    w, speaker = await on_redis(shared_redis), Speaker("Hello")
    await start(w.a, Speaker("Old"))
    saved = {"never": {}, "in an older answer": await snapshot(w)}
    _, _, body = await start(w.a, speaker)
    saved["in this answer"] = await snapshot(w)
    _, _, follower = await w.b.follow("chat")
    speaker.say(" there")
    followed = await read(follower, until=b" there")

    await go_back_to(w, saved[saved_when])
    speaker.say(" again")
    followed += await read(follower, until=b" again")
    await w.a._store.flush()
    assert await w.b.stop("chat")
    sent = await read(body)
    assert ABORT in sent
    assert followed + await read(follower) == sent
    assert await whole(w.b.follow("chat")) == sent
    assert -1 not in [await w.client.ttl(name) for name in await w.client.keys(f"{w.prefix}:*")]


async def test_an_answer_stops_if_its_key_was_taken_while_redis_had_lost_it(on_redis, shared_redis):
    w = await on_redis(shared_redis)
    _, _, older = await start(w.a, Speaker("Old"))
    w.a._store._ticking.cancel()  # So that the newer one gets to Redis first.
    await go_back_to(w, {})
    sent = await whole(start(w.b, Speaker("New", None)))
    w.a._store._keep_ticking()
    assert ABORT in await read(older)
    assert await whole(w.a.follow("chat")) == sent


@pytest.mark.slow
async def test_without_redis_a_request_fails_at_once_and_a_local_answer_still_stops(on_redis):
    with redis_server() as server:
        w, running, refused = await on_redis(server), Speaker("Hello"), Speaker("Hello")
        await start(w.a, running)
    started, followed, stopped_elsewhere, stopped_here = await asyncio.gather(
        start(w.b, refused, "other"),
        w.b.follow("chat"),
        w.b.stop("chat"),
        w.a.stop("chat"),
        return_exceptions=True,
    )
    assert (started[0], followed[0], refused.began) == (503, 503, False)
    assert isinstance(stopped_elsewhere, ConnectionError)
    assert (stopped_here, running.stored) == (True, "Hello")


@pytest.mark.slow
async def test_a_pause_of_redis_loses_and_repeats_nothing(on_redis, monkeypatch):
    monkeypatch.setattr("streamfold_io.resumable._redis._TIMEOUT_SECONDS", 0.5)
    with redis_server() as server:
        w, speaker = await on_redis(server), Speaker("Hello")
        _, _, body = await start(w.a, speaker)
        _, _, follower = await w.b.follow("chat")
        speaker.say(" there")
        await asyncio.sleep(0)
        server.process.send_signal(signal.SIGSTOP)
        await asyncio.sleep(1)
        speaker.say(" again", None)
        server.process.send_signal(signal.SIGCONT)
        assert await read(follower) == await read(body)


WORKER = """
import asyncio, sys, redis.asyncio
from streamfold import ReplyWriter, TextDelta
from streamfold_io.resumable import Streams

async def events():
    yield TextDelta("Hello")
    await asyncio.sleep(60)

async def main():
    streams = Streams(redis.asyncio.from_url(sys.argv[1]), prefix=sys.argv[2])
    await streams.start("chat", events(), ReplyWriter("vercel-ui"))
    print("started", flush=True)
    await asyncio.sleep(60)

asyncio.run(main())
"""


@pytest.mark.slow
async def test_when_the_worker_dies_followers_get_an_error(on_redis, shared_redis):
    w = await on_redis(shared_redis)
    arguments = ["-c", WORKER, shared_redis.url, w.prefix]
    worker = await asyncio.create_subprocess_exec(
        sys.executable, *arguments, stdout=asyncio.subprocess.PIPE
    )
    try:
        await worker.stdout.readline()
        _, _, follower = await w.b.follow("chat")
        sent = await read(follower, until=b"Hello")
    finally:
        worker.kill()
        await worker.communicate()
    sent += await read(follower)
    assert ERROR in sent
    assert await whole(w.a.follow("chat")) == sent
    assert await w.a.stop("chat") is False
    assert b"New" in await whole(start(w.a, Speaker("New", None)))


def test_routes_on_a_real_server():
    streams, speaker = Streams(), Speaker("Hello")
    api = FastAPI(lifespan=streams.lifespan)

    @api.post("/")
    async def send():
        return to_response(await start(streams, speaker))

    @api.get("/")
    async def reload():
        return to_response(await streams.follow("chat"))

    with (
        servers.serve(api, lifespan="on") as url,
        httpx2.Client(base_url=url, trust_env=False, timeout=PATIENCE) as http,
    ):
        assert http.get("/").status_code == 204
        for method in ("POST", "GET"):
            with http.stream(method, "/") as response:
                assert response.headers["x-vercel-ai-ui-message-stream"] == "v1"
                assert any("Hello" in line for line in response.iter_lines())
        assert speaker.stored is None
    wait_until(lambda: speaker.stored == "Hello")
