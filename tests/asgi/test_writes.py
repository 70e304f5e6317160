"""Which task of a `StreamResponse` writes, and what shares a write."""

import anyio
import anyio.lowlevel
import pytest

from streamfold import Reply, ReplyDone, ReplyWriter, TextDelta
from streamfold_io.asgi import StreamResponse
from tests.adapters.server import PATIENCE

pytestmark = pytest.mark.anyio


@pytest.fixture(params=["asyncio", "trio"])
def anyio_backend(request):
    return request.param


async def respond(response, send):
    async def send_body(message):
        if message.get("body"):
            await send(message["body"])

    with anyio.fail_after(PATIENCE):
        await response({"type": "http"}, anyio.sleep_forever, send_body)


async def test_a_lone_delta_is_written_before_the_next_is_read(monkeypatch):
    monkeypatch.setattr("streamfold_io._serving.relay._TOGETHER_SECONDS", 0)
    writes = []

    async def events():
        yield TextDelta("Hello")
        for word in ("one", "two"):
            await anyio.wait_all_tasks_blocked()
            yield TextDelta(word)
            assert word.encode() in writes[-1]
        yield ReplyDone(Reply())

    async def send(data):
        writes.append(data)

    await respond(StreamResponse(events(), ReplyWriter("openai-chat")), send)


async def test_deltas_that_come_together_share_a_write_and_none_waits_for_more(monkeypatch):
    monkeypatch.setattr("streamfold_io._serving.relay._TOGETHER_SECONDS", PATIENCE)
    writes = []

    async def events():
        for batch in (1, 5, 3):
            for _ in range(batch):
                yield TextDelta("word")
            await anyio.wait_all_tasks_blocked()
            assert writes[-1].count(b"word") == batch
        yield ReplyDone(Reply())

    async def send(data):
        writes.append(data)

    await respond(StreamResponse(events(), ReplyWriter("openai-chat")), send)


async def test_a_keep_alive_never_overtakes_a_slow_write():
    under_way, writes = [], []

    async def events():
        for word in "abcde":
            await anyio.sleep(0.003)
            yield TextDelta(f"<{word}>")
        yield ReplyDone(Reply())

    async def send(data):
        under_way.append(data)
        await anyio.sleep(0.02 if b"<" in data else 0)
        assert under_way == [data]
        writes.append(under_way.pop())

    await respond(StreamResponse(events(), ReplyWriter("openai-chat"), keep_alive=0.01), send)
    assert b"".join(writes).count(b"<") == 5


async def test_stop_reaches_the_model_while_a_client_is_stuck(monkeypatch):
    monkeypatch.setattr("streamfold_io._serving.relay._TOGETHER_SECONDS", 0)
    closed = []

    async def events():
        try:
            yield TextDelta("Hello")
            await anyio.wait_all_tasks_blocked()
            yield TextDelta("stuck")
        finally:
            await anyio.lowlevel.checkpoint()
            closed.append(True)

    async def send(data):
        if b"stuck" in data:
            response.stop()
            await anyio.sleep_forever()

    response = StreamResponse(events(), ReplyWriter("openai-chat"))
    await respond(response, send)
    assert closed == [True]
