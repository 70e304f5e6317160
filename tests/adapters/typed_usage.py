"""What a type checker must infer for the adapters' users. test_typing.py checks it."""

from collections.abc import AsyncIterator, Iterator
from http.client import HTTPResponse
from typing import Any, assert_type

import attrs

from streamfold import (
    END,
    NEED_DATA,
    Invalid,
    ObjectStream,
    Options,
    Reply,
    ReplyDone,
    ServerSentEvent,
    SSEParser,
    StreamfoldError,
    TextDelta,
    ToolCall,
    Valid,
)
from streamfold.call import Call
from streamfold_io import asyncio, sync, trio
from streamfold_io.testing import ScriptedModel


@attrs.frozen
class Row:
    name: str


class Echo:
    def stream(self, messages: str, options: Options) -> Iterator[str]:
        yield messages


class AsyncEcho:
    async def stream(self, messages: str, options: Options) -> AsyncIterator[str]:
        yield messages


def use_sync(chunks: list[bytes]) -> None:
    with sync.stream_object(model="ollama:m", messages="Hi", schema=Row, retries=0) as stream:
        for event in stream:
            if event.type == "done" and event.valid is True:
                assert_type(event.value, Row)

    done = sync.collect_stream_object(
        sync.stream_object(model=Echo(), messages="Hi", schema=list[Row], watch=["[*]"])
    )
    assert_type(done, Valid[list[Row]] | Invalid)
    if isinstance(done, Invalid):
        assert_type(done.error, StreamfoldError)

    one = sync.stream_object(model=Echo(), messages="Hi", schema=Row, reasks=2, system="Be brief.")
    assert_type(one.result(), Row)
    with sync.stream_object(model="ollama:m", messages="Hi", schema=list[Row]) as rows:
        assert_type(sync.collect_stream_object(event for event in rows), Valid[list[Row]] | Invalid)
    assert_type(rows.result(), list[Row])
    assert_type(sync.stream_reply(model="ollama:m", messages="Hi").result(), Reply)
    assert_type(sync.drive(ObjectStream(Row, dialect="text"), chunks).result(), Row)

    untyped = sync.stream_object(model=ScriptedModel("1"), messages="Hi", schema={"type": "number"})
    assert_type(sync.collect_stream_object(untyped), Valid[Any] | Invalid)
    assert_type(untyped.result(), Any)

    for reply_event in sync.stream_reply(model="ollama:m", messages=[{"role": "user"}]):
        if isinstance(reply_event, ReplyDone):
            assert_type(reply_event.reply, Reply)

    assert_type(next(sync.drive(SSEParser(), chunks)), ServerSentEvent)


async def use_asyncio(chunks: AsyncIterator[bytes]) -> None:
    async with asyncio.stream_object(model=AsyncEcho(), messages="Hi", schema=list[Row]) as stream:
        async for event in stream:
            if isinstance(event, Valid):
                assert_type(event.value, list[Row])
    assert_type(await stream.result(), list[Row])
    assert_type(await asyncio.stream_reply(model="ollama:m", messages="Hi").result(), Reply)

    assert_type(await anext(asyncio.drive(SSEParser(), chunks)), ServerSentEvent)


async def use_trio() -> None:
    stream = trio.stream_object(model=ScriptedModel("[]"), messages="Hi", schema=list[Row])
    done = await trio.collect_stream_object(stream)
    if done.valid is True:
        assert_type(done.value, list[Row])
    assert_type(await stream.result(), list[Row])


def use_machines(data: bytes, call: ToolCall) -> None:
    stream = ObjectStream(list[Row], dialect="anthropic", watch=["[*]"])
    stream.receive_data(data)
    for event in stream.events():
        match event:
            case Valid(value=rows):
                assert_type(rows, list[Row])
            case TextDelta(delta):
                assert_type(delta, str)
    parsed = SSEParser().next_event()
    if parsed is not NEED_DATA and parsed is not END:
        assert_type(parsed, ServerSentEvent)
    assert_type(call.parse(Row), Row)


def use_http_client(call: Call, response: HTTPResponse) -> None:
    call.receive_response(response.status, response.headers)


def use_call(bare: Call) -> None:
    assert_type(Call(model="ollama:m", messages="Hi", resumes=1, jitter=0.5).result(), Reply)
    assert_type(Call(model=Echo(), messages="Hi", schema=Row, reasks=1).result(), Row)
    assert_type(Call(model="ollama:m", messages="Hi", schema=list[Row]).result(), list[Row])
    assert_type(bare.result(), Any)
    Call(SSEParser())
