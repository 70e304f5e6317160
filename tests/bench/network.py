"""Many paced streams at once over loopback, under asyncio."""

import asyncio
import contextlib

import aiohttp
import httpx2
import openai

from streamfold import Model, ReplyStream, TextDelta
from streamfold_io.asyncio import drive, stream_reply

from . import bodies, documents, sdks
from .report import comparison_header, comparison_row, duration, target
from .server import paced_server
from .timing import Contender, race

STREAMS = 80
PACE = 60


def network(settings):
    pair = documents.both(200 if settings.quick else 700, settings.seed)
    reads = {document.name: bodies.chat(document.deltas, settings.seed) for document in pair}
    streamed = pair * (STREAMS // 2)
    texts = [document.text for document in streamed]
    whole_bodies = [b"".join(reads[document.name]) for document in streamed]
    events = sum(len(reads[document.name]) for document in streamed)

    with paced_server(reads, PACE) as url, asyncio.Runner() as runner:
        clients = contextlib.AsyncExitStack()
        readers = runner.run(_open_readers(clients, url, list(reads)))

        def contender(name, expected):
            async def gather():
                return await asyncio.gather(*(readers[name](each.name) for each in streamed))

            return Contender(name, lambda: runner.run(gather()), expected)

        names = ("default", "httpx2", "session", "aiohttp", "openai", "chunks")
        contenders = [*(contender(name, texts) for name in names), contender("bytes", whole_bodies)]
        try:
            times = race(contenders, settings, fewest_rounds=3)
        finally:
            runner.run(clients.aclose())

    costs = [seconds / events for seconds in times]
    default, on_httpx2, on_session, on_aiohttp, helper, iterator, floor = costs
    yield (
        f"{STREAMS} streams at once, half on each document, each of about {events // STREAMS} "
        f"events at {PACE} a second. Costs include the requests. httpx2 alone, reading the bytes "
        f"and parsing nothing, takes {duration(floor)} an event."
    )
    yield comparison_header("an event")
    peer = "`AsyncOpenAI`'s `stream()`"
    yield comparison_row("`stream_reply`, default client", "both", default, peer, helper, target(2))
    yield comparison_row("the same", "both", default, "its chunk iterator", iterator, target(1.5))
    name = "`stream_reply` on an httpx2 client"
    yield comparison_row(name, "both", on_httpx2, peer, helper, target(2))
    name = "`stream_reply` on an aiohttp session"
    yield comparison_row(name, "both", on_session, peer, helper, target(5))
    yield comparison_row("`drive` on aiohttp", "both", on_aiohttp, peer, helper, target(4))


async def _open_readers(clients, url, names):
    def new_client():
        # Every stream keeps its connection between rounds, as aiohttp's do by default.
        limits = httpx2.Limits(max_keepalive_connections=STREAMS, keepalive_expiry=60)
        client = httpx2.AsyncClient(trust_env=False, limits=limits, timeout=60)
        return clients.enter_async_context(client)

    our_client, sdk_client, bare_client = [await new_client() for _ in range(3)]
    connector = aiohttp.TCPConnector(keepalive_timeout=60)
    session = await clients.enter_async_context(aiohttp.ClientSession(connector=connector))
    addresses = {name: {"base_url": f"{url}/{name}", "api_key": "unused"} for name in names}
    models = {name: Model("openai-chat", "bench", **addresses[name]) for name in names}
    sdk = {name: openai.AsyncOpenAI(http_client=sdk_client, **addresses[name]) for name in names}

    async def on_aiohttp(name):
        request = models[name].request(sdks.MESSAGES)
        async with session.post(
            request.url, headers=request.headers, data=request.body
        ) as response:
            text = await join_text(drive(ReplyStream("openai-chat"), response.content.iter_any()))
            await response.read()
            return text

    async def only_bytes(name):
        async with bare_client.stream("POST", f"{url}/{name}/", json={}) as response:
            return b"".join([read async for read in response.aiter_bytes()])

    async def sdk_chunks(name):
        create = sdk[name].chat.completions.create
        chunks = await create(model="bench", messages=sdks.MESSAGES, stream=True)
        deltas = [choice.delta.content async for chunk in chunks for choice in chunk.choices]
        return "".join(filter(None, deltas))

    return {
        "default": lambda name: join_text(stream_reply(model=models[name], messages=sdks.MESSAGES)),
        "chunks": sdk_chunks,
        "httpx2": lambda name: join_text(
            stream_reply(model=models[name], messages=sdks.MESSAGES, client=our_client)
        ),
        "session": lambda name: join_text(
            stream_reply(model=models[name], messages=sdks.MESSAGES, client=session)
        ),
        "aiohttp": on_aiohttp,
        "openai": lambda name: sdks.openai_text_async(sdk[name]),
        "bytes": only_bytes,
    }


async def join_text(stream):
    async with stream:
        return "".join([event.delta async for event in stream if isinstance(event, TextDelta)])
