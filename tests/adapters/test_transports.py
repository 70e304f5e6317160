"""The seam for other HTTP libraries, and what is particular to aiohttp."""

import gzip
import threading
from typing import Any

import aiohttp
import anyio
import pytest
import urllib3

from streamfold import (
    MisuseError,
    RetryPolicy,
    TransportError,
    TruncatedError,
)
from streamfold_io.sync import collect_stream_object, stream_object, stream_reply
from streamfold_io.transport import AsyncResponse

from .harness import ADAPTERS, KEY, example, first_text, on_its_loop, read_all, text_of
from .server import (
    ENDING,
    answer,
    drop,
    failure,
    finish,
    head,
    send,
    stall,
    text,
    until,
    wait_until,
)

AT_ONCE = RetryPolicy(first_delay=0)


@pytest.fixture
def ask(model):
    with urllib3.PoolManager() as pool:
        client = example("own_transport", "Urllib3Transport")(pool)
        yield lambda **keywords: stream_object(
            model=model, messages="Hi", schema=Any, client=client, **keywords
        )


def test_the_example_retries_streams_and_keeps_its_connection(server, ask):
    zipped = [head(content_encoding="gzip"), finish(gzip.compress(text("[2]") + ENDING))]
    server.play([drop], failure(429), answer("[", "1]", x_request_id="r1"), zipped)
    stream = ask(retries=AT_ONCE)
    assert collect_stream_object(stream).value == [1]
    assert (stream.attempts, stream.status, stream.request_id) == (3, 200, "r1")
    assert collect_stream_object(ask()).value == [2]
    assert server.accepted == 2


def test_the_example_wakes_its_reader(server, ask):
    server.play([head(), stall])
    with ask() as stream:
        threading.Timer(0.05, stream.close).start()
        assert "closed" in str(collect_stream_object(stream).error)
    wait_until(server.all_closed)


class Canned:
    """An async transport that raises or answers with each outcome in turn."""

    failures = (ConnectionError,)

    def __init__(self, *outcomes):
        self.outcomes = list(outcomes)
        self.closes = 0

    async def send(self, attempt):
        if isinstance(outcome := self.outcomes.pop(0), Exception):
            raise outcome
        self.body = self.read(outcome[1])
        return AsyncResponse(outcome[0], {"Request-Id": "r2"}, self.body, self.aclose)

    async def read(self, body):
        yield body

    async def aclose(self):
        self.closes += 1
        await self.body.aclose()


@pytest.mark.parametrize("adapter", ["asyncio", "trio"], indirect=True)
@on_its_loop
async def test_an_async_transport(adapter, model):
    client = Canned(ConnectionError(), (503, b"busy"), (200, text("ok") + ENDING), KeyError("bug"))
    stream = adapter.stream_reply(model, client=client, retries=AT_ONCE)
    assert text_of(await read_all(stream)) == "ok"
    await stream.aclose()
    assert (stream.attempts, stream.headers["request-id"], client.closes) == (3, "r2", 2)
    with pytest.raises(KeyError, match="bug"):
        await read_all(adapter.stream_reply(model, client=client))
    with pytest.raises(TransportError, match=r"to \[redacted\]"):
        await read_all(
            adapter.stream_reply(model, client=Canned(ConnectionError(f"to {KEY}")), retries=0)
        )


def test_a_transport_of_the_other_kind_is_refused(model):
    with pytest.raises(MisuseError, match="Client or a Transport"):
        stream_reply(model=model, messages="Hi", client=Canned())


@pytest.mark.parametrize("adapter", ["aiohttp"], indirect=True)
@on_its_loop
async def test_bad_framing_ends_a_body_without_aiohttps_internals(
    adapter, server, model, monkeypatch
):
    reading = threading.Event()
    bad_size = [until(reading.is_set), lambda peer: peer.write(b"nonsense\r\n"), stall]
    server.play([head(), send(text("a")), *bad_size])
    stream = adapter.stream_reply(model)
    await first_text(stream)
    monkeypatch.delattr(aiohttp.connector.Connection, "protocol")
    reading.set()
    with pytest.raises(TruncatedError, match="closed"):
        await read_all(stream)


def test_a_session_adds_its_headers_and_stays_open(server, model):
    async def main():
        async with aiohttp.ClientSession(headers={"x-team": "blue"}) as session:
            await read_all(ADAPTERS["asyncio"].stream_reply(model, client=session))
            return session.closed

    server.play(answer("ok"))
    assert anyio.run(main) is False
    assert server.requests[0].headers["x-team"] == "blue"
