"""Each file in docs/examples/transports, against a loopback server."""

import asyncio
import json
import struct
import zlib
from contextlib import closing

import boto3
import httpx2
import openai
import pytest
import requests
import trio
import urllib3
from websockets.asyncio.client import connect
from websockets.asyncio.server import serve

from streamfold import ProviderError, TruncatedError

from .harness import KEY, example, text_of
from .server import (
    ENDING,
    drop,
    end,
    failure,
    finish,
    head,
    send,
    text,
    until,
    wait_until,
)


def over_httpx2(model, show):
    with httpx2.Client(verify=False) as client:
        for event in example("with_httpx2")(client, model, "Hi"):
            show(event)


def over_requests(model, show):
    with requests.Session() as session:
        for event in example("with_requests")(session, model, "Hi"):
            show(event)


def over_trio_h11(model, show):
    trio.run(example("with_trio_h11"), model, "Hi", show)


def over_openai_sdk(model, show):
    with openai.OpenAI(base_url=model.base_url, api_key=KEY, max_retries=0) as client:
        for event in example("with_openai_sdk")(client, "m", "Hi"):
            show(event)


HTTP_CLIENTS = [over_httpx2, over_requests, over_trio_h11]


@pytest.mark.parametrize("chunked", [True, False])
@pytest.mark.parametrize("ask", [*HTTP_CLIENTS, over_openai_sdk])
def test_events_come_as_they_arrive(server, model, ask, chunked):
    events = []
    last = [finish()] if chunked else [send(ENDING), drop]
    server.play([head(chunked=chunked), send(text("a")), until(lambda: events), *last])
    ask(model, events.append)
    assert events[-1].reply.text == text_of(events) == "a"
    assert json.loads(server.requests[0].body)["messages"] == [{"role": "user", "content": "Hi"}]
    wait_until(server.all_closed)


@pytest.mark.parametrize("ask", [*HTTP_CLIENTS, over_openai_sdk])
def test_a_body_without_its_ending_is_a_cut(server, model, ask):
    server.play([head(), send(text("a")), end])
    with pytest.raises(TruncatedError):
        ask(model, lambda event: None)


@pytest.mark.parametrize(
    ("ask", "error"),
    [
        (over_httpx2, TruncatedError),
        (over_trio_h11, TruncatedError),
        (over_requests, urllib3.exceptions.ProtocolError),
    ],
)
def test_a_dropped_connection_raises(server, model, ask, error):
    events = []
    server.play([head(), send(text("a")), until(lambda: events), drop])
    with pytest.raises(error):
        ask(model, events.append)
    assert text_of(events) == "a"


@pytest.mark.parametrize("ask", HTTP_CLIENTS)
def test_an_http_error_is_a_provider_error(server, model, ask):
    server.play(failure(429, f"Slow down, {KEY}", x_request_id="r1"))
    with pytest.raises(ProviderError, match=r"Slow down, \[redacted\]") as caught:
        ask(model, lambda event: None)
    assert (caught.value.status, caught.value.request_id) == (429, "r1")


def responses_events(delta):
    place = {"output_index": 0, "content_index": 0, "item_id": "m1"}
    part = {"type": "output_text", "text": ""}
    item = {"type": "message", "id": "m1", "role": "assistant", "content": []}
    whole = {**item, "content": [{**part, "text": delta}]}
    return [
        {"type": "response.created", "response": {"id": "r1", "output": []}},
        {"type": "response.output_item.added", "output_index": 0, "item": item},
        {"type": "response.content_part.added", **place, "part": part},
        {"type": "response.output_text.delta", **place, "delta": delta},
        {"type": "response.output_item.done", "output_index": 0, "item": whole},
        {"type": "response.completed", "response": {"status": "completed", "output": [whole]}},
    ]


def test_a_websocket_carries_one_turn_after_another():
    async def shout(websocket):
        async for message in websocket:
            for event in responses_events(json.loads(message)["input"].upper()):
                await websocket.send(json.dumps(event))

    async def main():
        async with serve(shout, "127.0.0.1", 0) as server:
            port = server.sockets[0].getsockname()[1]
            async with connect(f"ws://127.0.0.1:{port}") as websocket:
                ask = example("with_websocket")
                return [await ask(websocket, "m", prompt, events.append) for prompt in "ab"]

    events = []
    assert [reply.text for reply in asyncio.run(main())] == ["A", "B"]
    assert text_of(events) == "AB"


def aws_frame(event_type, payload):
    fields = {":message-type": "event", ":event-type": event_type}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in fields.items()
    )
    body = json.dumps(payload).encode()
    frame = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
    frame += struct.pack(">I", zlib.crc32(frame)) + headers + body
    return frame + struct.pack(">I", zlib.crc32(frame))


def test_boto3(server):
    frames = [
        aws_frame("messageStart", {"role": "assistant"}),
        aws_frame("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": "Hello"}}),
        aws_frame("contentBlockStop", {"contentBlockIndex": 0}),
        aws_frame("messageStop", {"stopReason": "end_turn"}),
        aws_frame("metadata", {"usage": {"inputTokens": 3, "outputTokens": 1, "totalTokens": 4}}),
    ]
    server.play([head(content_type="application/vnd.amazon.eventstream"), send(*frames), end])
    session = boto3.Session("AKIDFAKE", "fake-secret", region_name="eu-west-1")
    with closing(session.client("bedrock-runtime", endpoint_url=server.url)) as client:
        *_, done = example("with_boto3")(client, "m", "Hi")
    assert (done.reply.text, done.reply.usage.total_tokens) == ("Hello", 4)
