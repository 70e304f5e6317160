"""Responses: what pacing costs or saves, beside a generator that writes each event as it comes.

The events are ready, and each comes in a turn of its own, as from a socket. No server runs.
"""

import asyncio
import json
import time
from functools import partial
from typing import Any

from starlette.responses import StreamingResponse

import streamfold_io.asyncio
import streamfold_io.sync
from streamfold import ObjectStream, ObjectWriter, ReplyStream, ReplyWriter
from streamfold_io.asgi import StreamResponse

from . import bodies, documents, ours
from .report import comparison_header, comparison_row, size
from .timing import Contender, race


def serving(settings):
    yield "The peer has no frame rate, keep-alives or HTTP errors."
    yield comparison_header("a response")
    for length in (300, 20_000 if settings.quick else 200_000):
        document = documents.records(length, settings.seed)
        for format, events, writer, expected, digest in cases(document, settings.seed):
            for name, way, peer_name, peer in WAYS:
                contenders = [
                    Contender(name, partial(each, events, writer), expected, digest)
                    for each in (way, peer)
                ]
                our_time, peer_time = race(contenders, settings, patience=0.5)
                work = f"{name}, `{format}`"
                yield comparison_row(work, size(length), our_time, peer_name, peer_time, None)


def cases(document, seed):
    reads = bodies.chat(document.deltas, seed)
    events = _events(ReplyStream("openai-chat"), reads)
    digest = partial(ours.join_deltas, "anthropic")
    yield "anthropic", events, partial(ReplyWriter, "anthropic"), document.text, digest
    events = _events(ObjectStream(Any, dialect="openai-chat"), reads)
    yield "patches", events, partial(ObjectWriter, "patches"), document.value, _last_value


def _events(machine, reads):
    events = []
    for read in reads:
        machine.receive_data(read)
        events += machine.events()
    return events


def _last_value(sent):
    return json.loads(b"".join(sent).rpartition(b"\ndata: ")[2])["value"]


def _blocking(events):
    for event in events:
        time.sleep(0)
        yield event


async def _awaiting(events):
    for event in events:
        await asyncio.sleep(0)
        await asyncio.sleep(0)
        yield event


def _call(response):
    sent = []

    async def send(message):
        sent.append(message.get("body", b""))

    asyncio.run(response({"type": "http"}, asyncio.Event().wait, send))
    return sent


def stream_response(events, writer):
    return _call(StreamResponse(_awaiting(events), writer()))


def async_serve(events, writer):
    async def read():
        _, _, body = await streamfold_io.asyncio.serve(_awaiting(events), writer())
        sent.extend([chunk async for chunk in body])

    sent = []
    asyncio.run(read())
    return sent


def sync_serve(events, writer):
    return list(streamfold_io.sync.serve(_blocking(events), writer())[2])


def _streaming_response(events, writer):
    send = writer().send
    return _call(StreamingResponse(data async for e in _awaiting(events) if (data := send(e))))


def _generator(events, writer):
    return list(filter(None, map(writer().send, _blocking(events))))


WAYS = [
    ("`StreamResponse`", stream_response, "`StreamingResponse`", _streaming_response),
    ("async `serve`", async_serve, "`StreamingResponse`", _streaming_response),
    ("sync `serve`", sync_serve, "a generator", _generator),
]
