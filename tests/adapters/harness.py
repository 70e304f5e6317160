"""Lets one test, written once as a coroutine, run against all three adapters, and aiohttp."""

import functools
import inspect
import runpy
import time
from contextlib import asynccontextmanager, nullcontext
from pathlib import Path

import aiohttp
import anyio
import anyio.to_thread
import httpx2
import pytest

import streamfold_io.asyncio
import streamfold_io.sync
import streamfold_io.trio
from streamfold import Model

from .server import PATIENCE

DOCS = Path(__file__).parents[2] / "docs"
KEY = "sk-test-0123456789abcdef"
MESSAGES = [{"role": "user", "content": "Hello"}]


def example(name, function="ask"):
    return runpy.run_path(str(DOCS / "examples" / "transports" / f"{name}.py"))[function]


def chat_model(server):
    return Model("openai-chat", "m", base_url=f"{server.url}/v1", api_key=KEY)


class AsyncAdapter:
    client_type = httpx2.AsyncClient
    connect_error = httpx2.ConnectError

    def __init__(self, module, backend):
        self.module = module
        self.backend = backend
        self.defaults = {}

    def running(self):
        """Lasts for one test, on its event loop."""
        return nullcontext()

    def new_client(self, *, headers=None, cookies=None, impatient=False):
        """The caller's own client, with defaults that must not apply."""
        timeout = 0.001 if impatient else 5
        return self.client_type(
            headers=headers, cookies=cookies, timeout=timeout, follow_redirects=True, verify=False
        )

    def wrap(self, stream):
        return stream

    def stream_reply(self, model, **keywords):
        keywords = self.defaults | keywords
        return self.wrap(self.module.stream_reply(model=model, messages=MESSAGES, **keywords))

    def stream_object(self, model, schema, **keywords):
        stream = self.module.stream_object(
            model=model, messages=MESSAGES, schema=schema, **self.defaults | keywords
        )
        return self.wrap(stream)

    def drive(self, machine, source):
        return self.wrap(self.module.drive(machine, source))

    async def collect(self, stream):
        return await self.module.collect_stream_object(stream)

    def source(self, chunks):
        """The chunks as this adapter reads them. Closing it closes `chunks`, if a generator."""
        return AsyncChunks(iter(chunks))

    async def close(self, closeable):
        await closeable.aclose()


class AsyncChunks:
    def __init__(self, chunks):
        self.chunks = chunks

    def __aiter__(self):
        return self

    async def __anext__(self):
        for chunk in self.chunks:
            return chunk
        raise StopAsyncIteration

    async def aclose(self):
        if inspect.isgenerator(self.chunks):
            self.chunks.close()


class AiohttpAdapter(AsyncAdapter):
    connect_error = aiohttp.ClientConnectorError

    @asynccontextmanager
    async def running(self):
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
            self.defaults = {"client": session}
            try:
                yield
            finally:
                self.defaults = {}

    def new_client(self, *, headers=None, cookies=None, impatient=False):
        timeout = aiohttp.ClientTimeout(total=0.001 if impatient else 5)
        return aiohttp.ClientSession(
            headers=headers,
            cookies=cookies,
            timeout=timeout,
            raise_for_status=True,
            auto_decompress=False,
        )

    async def close(self, closeable):
        await closeable.close()


class SyncAdapter(AsyncAdapter):
    client_type = httpx2.Client

    def wrap(self, stream):
        return InThreads(stream)

    async def collect(self, stream):
        return await in_thread(self.module.collect_stream_object, stream.stream)

    def source(self, chunks):
        yield from chunks

    async def close(self, closeable):
        closeable.close()


class InThreads:
    """A sync stream with an async face. Each call runs in a worker thread."""

    def __init__(self, stream):
        self.stream = stream

    def __getattr__(self, name):
        return getattr(self.stream, name)

    async def __aenter__(self):
        await in_thread(self.stream.__enter__)
        return self

    async def __aexit__(self, *exc_info):
        self.stream.__exit__(*exc_info)

    def __aiter__(self):
        return self

    async def __anext__(self):
        if (event := await in_thread(next, self.stream, None)) is None:
            raise StopAsyncIteration
        return event

    async def result(self, **keywords):
        return await in_thread(functools.partial(self.stream.result, **keywords))

    async def aclose(self):
        self.stream.close()


async def in_thread(function, *arguments):
    return await anyio.to_thread.run_sync(function, *arguments, abandon_on_cancel=True)


ADAPTERS = {
    "sync": SyncAdapter(streamfold_io.sync, "asyncio"),
    "asyncio": AsyncAdapter(streamfold_io.asyncio, "asyncio"),
    "trio": AsyncAdapter(streamfold_io.trio, "trio"),
    "aiohttp": AiohttpAdapter(streamfold_io.asyncio, "asyncio"),
}

without_aiohttp = pytest.mark.parametrize("adapter", ["sync", "asyncio", "trio"], indirect=True)
"""For what concerns httpx2 alone, or no HTTP at all."""


def on_its_loop(test):
    """Run a coroutine test on the event loop of its `adapter` fixture."""

    async def bounded(fixtures):
        with anyio.fail_after(10 * PATIENCE):
            async with fixtures["adapter"].running():
                await test(**fixtures)

    @functools.wraps(test)
    def run(**fixtures):
        anyio.run(bounded, fixtures, backend=fixtures["adapter"].backend)

    return run


async def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        await anyio.sleep(0.002)


async def read_all(stream):
    return [event async for event in stream]


async def first_text(stream):
    """Read up to and including the first text delta."""
    while (event := await anext(stream)).type != "text-delta":
        pass
    return event


def text_of(events):
    return "".join(event.delta for event in events if event.type == "text-delta")
