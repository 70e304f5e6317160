"""`stop` on plain `serve` and `StreamResponse`: a clean ending, and the model is closed."""

import contextlib
from functools import partial

import anyio
import pytest

import streamfold_io.asyncio
import streamfold_io.sync
import streamfold_io.trio
from streamfold import CustomEvent, Model, ProviderError, ReplyWriter
from streamfold_io.asgi import StreamResponse
from streamfold_io.testing import ScriptedModel
from tests.adapters import server as provider
from tests.adapters.server import wait_until

ENDING = b'data: {"type":"abort"}\n\ndata: [DONE]\n\n'


@pytest.fixture
def model(server):
    server.play([provider.head(), provider.send(provider.text("Hello")), provider.stall])
    return Model("openai-chat", "m", base_url=server.url)


def test_a_sync_body(model, server, caplog):
    writer, stored, sent = ReplyWriter("vercel-ui"), [], b""

    def events():
        try:
            yield from streamfold_io.sync.stream_reply(model=model, messages="?")
        finally:
            stored.append(writer.reply.text)

    _, _, body = streamfold_io.sync.serve(events(), writer)
    for chunk in body:
        sent += chunk
        if b"Hello" in sent:
            body.stop()
    assert sent.endswith(ENDING)
    wait_until(lambda: stored == ["Hello"] and server.all_closed())
    assert caplog.text == ""


@pytest.mark.parametrize("loop", ["asyncio", "trio"])
def test_an_async_body_from_another_thread(model, server, caplog, loop):
    async def main():
        io, sent = getattr(streamfold_io, loop), b""
        stream = io.stream_reply(model=model, messages="?")
        _, _, body = await io.serve(stream, ReplyWriter("vercel-ui"))
        async for chunk in body:
            sent += chunk
            if b"Hello" in sent:
                await anyio.to_thread.run_sync(body.stop)
        await anyio.to_thread.run_sync(wait_until, server.all_closed)
        return sent

    assert anyio.run(main, backend=loop).endswith(ENDING)
    assert caplog.text == ""


@pytest.mark.parametrize("loop", ["asyncio", "trio"])
@pytest.mark.parametrize("at_once", [False, True])
def test_a_response(model, server, caplog, loop, at_once):
    messages = []

    async def main():
        stream = getattr(streamfold_io, loop).stream_reply(model=model, messages="?")
        response = StreamResponse(stream, ReplyWriter("vercel-ui"))

        async def send(message):
            messages.append(message)
            if b"Hello" in message.get("body", b""):
                response.stop()

        if at_once:
            response.stop()
        await response({"type": "http"}, anyio.sleep_forever, send)

    anyio.run(main, backend=loop)
    assert messages[0]["status"] == 200
    assert b"".join(message["body"] for message in messages[1:]).endswith(ENDING)
    assert "more_body" not in messages[-1]
    assert len(server.requests) == (0 if at_once else 1)
    wait_until(lambda: at_once or server.all_closed())
    assert caplog.text == ""


@pytest.fixture(params=[provider.answer("Draft"), provider.failure(400)], ids=["reply", "failure"])
def then_silent(request, server):
    """A model whose second call says nothing."""
    server.play(request.param, [provider.head(), provider.stall])
    return Model("openai-chat", "m", base_url=server.url)


def test_a_second_call_that_is_silent_is_closed_in_sync_code(then_silent, server):
    ask = partial(streamfold_io.sync.stream_reply, messages="?")
    titles = []

    def events():
        try:
            yield CustomEvent("begun")
            try:
                yield from ask(model=then_silent)
            except ProviderError:
                yield from ask(model=then_silent)
            yield from ask(model=then_silent)
        finally:
            titles.extend(event.type for event in ask(model=ScriptedModel("Hi")))

    _, _, body = streamfold_io.sync.serve(events(), ReplyWriter("vercel-ui"))
    wait_until(lambda: len(server.requests) == 2)
    body.stop()
    assert b"".join(body).endswith(ENDING)
    wait_until(lambda: "reply-done" in titles)


@pytest.mark.parametrize("loop", ["asyncio", "trio"])
def test_a_second_call_that_is_silent_is_closed_in_async_code(then_silent, server, loop):
    io, stored = getattr(streamfold_io, loop), []

    async def events():
        try:
            yield CustomEvent("begun")
            for _ in range(2):
                with contextlib.suppress(ProviderError):
                    async for event in io.stream_reply(model=then_silent, messages="?"):
                        yield event
        finally:
            await anyio.sleep(0.01)
            stored.append(True)

    async def main():
        _, _, body = await io.serve(events(), ReplyWriter("vercel-ui"))
        await anyio.to_thread.run_sync(wait_until, lambda: len(server.requests) == 2)
        body.stop()
        await anyio.to_thread.run_sync(wait_until, lambda: stored)

    anyio.run(main, backend=loop)
