"""A loopback HTTP/1.1 server that misbehaves to order, and sees every socket open and close.

It runs on an event loop in a thread of its own, so that any adapter can call it.
"""

import asyncio
import json
import socket
import struct
import threading
import time
import zlib

import attrs

PATIENCE = 20
"""Seconds for anything that must happen. Only a failing test waits that long."""


def chat_event(delta, finish_reason=None):
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    chunk = {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    return b"data: %b\n\n" % json.dumps({**chunk, "choices": [choice]}).encode()


def text(delta):
    return chat_event({"content": delta})


ENDING = chat_event({}, "stop") + b"data: [DONE]\n\n"
KEEP_ALIVE = b": still here\n\n"


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.002)


@attrs.frozen
class Received:
    target: str
    headers: dict
    body: bytes
    time: float = attrs.field(factory=time.monotonic)


class Peer:
    """One connection. A script is a list of steps, each an async function of the peer."""

    def __init__(self, reader, writer):
        self.reader = reader
        self.writer = writer
        self.chunked = True
        self.request = None

    async def write(self, data):
        self.writer.write(data)
        await self.writer.drain()

    async def send(self, data):
        await self.write(b"%x\r\n%b\r\n" % (len(data), data) if self.chunked else data)


def head(status=200, *, chunked=True, **headers):
    fields = {"content_type": "text/event-stream", **headers}
    fields |= {"transfer_encoding": "chunked"} if chunked else {"connection": "close"}
    lines = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in fields.items())

    async def step(peer):
        peer.chunked = chunked
        await peer.write(f"HTTP/1.1 {status} Status\r\n{lines}\r\n".encode())

    return step


def send(*chunks):
    async def step(peer):
        for chunk in chunks:
            await peer.send(chunk)

    return step


def pause(seconds):
    return lambda peer: asyncio.sleep(seconds)


def until(condition):
    async def step(peer):
        while not condition():
            await asyncio.sleep(0.005)

    return step


def repeat(chunk, every=0.0):
    async def step(peer):
        while True:
            await peer.send(chunk)
            await asyncio.sleep(every)

    return step


async def end(peer):
    await peer.write(b"0\r\n\r\n")


async def stall(peer):
    """Send nothing until the client hangs up."""
    await peer.reader.read()
    raise ConnectionError


async def drop(peer):
    raise ConnectionError


async def reset(peer):
    linger_for_no_time = struct.pack("ii", 1, 0)
    peer.writer.get_extra_info("socket").setsockopt(
        socket.SOL_SOCKET, socket.SO_LINGER, linger_for_no_time
    )
    raise ConnectionError


def finish(last=ENDING):
    """The last chunk and the body's end in one packet, so that no drain can miss the end."""
    return lambda peer: peer.write(b"%x\r\n%b\r\n0\r\n\r\n" % (len(last), last))


def answer(*deltas, **headers):
    return [head(**headers), send(*map(text, deltas)), finish()]


def failure(status, message="no", **headers):
    body = json.dumps({"error": {"message": message}}).encode()
    return [head(status, content_type="application/json", **headers), finish(body)]


def gzipped(*chunks):
    """Each chunk as it leaves a compressor that flushes after every write."""
    compressor = zlib.compressobj(wbits=31)
    flushed = [compressor.compress(chunk) + compressor.flush(zlib.Z_SYNC_FLUSH) for chunk in chunks]
    return [*flushed, compressor.flush()]


class Server:
    """Answers each request with the next script, and repeats the last."""

    def __init__(self, tls=None):
        self.requests = []
        self.keeps_requests = True
        self.accepted = 0
        self.closed = 0
        self._scripts = []
        self._tasks = set()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._listener = self._run(
            asyncio.start_server(self._serve, "127.0.0.1", 0, ssl=tls, backlog=2048)
        )
        port = self._listener.sockets[0].getsockname()[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{port}"

    def play(self, *scripts):
        self._scripts = list(scripts)

    def all_closed(self):
        return self.closed == self.accepted > 0

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        self._run(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(PATIENCE)

    async def _stop(self):
        # asyncio leaks a connection that it is part way through accepting when the listener closes.
        self._loop.remove_reader(self._listener.sockets[0].fileno())
        for _ in range(5):
            await asyncio.sleep(0)
        self._listener.close()
        while tasks := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        await asyncio.sleep(0)

    async def _serve(self, reader, writer):
        self.accepted += 1
        self._tasks.add(asyncio.current_task())
        peer = Peer(reader, writer)
        try:
            while True:
                peer.request = await self._read_request(reader, writer)
                script = self._scripts.pop(0) if len(self._scripts) > 1 else self._scripts[0]
                if self.keeps_requests:
                    self.requests.append(peer.request)
                for step in script:
                    await step(peer)
        except (OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            pass
        finally:
            writer.transport.abort()
            self._tasks.discard(asyncio.current_task())
            self._loop.call_soon(self._count_close)  # The socket closes on the next turn too.

    def _count_close(self):
        self.closed += 1

    async def _read_request(self, reader, writer):
        first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        fields = (line.split(": ", 1) for line in lines)
        headers = {name.lower(): value for name, value in fields}
        body = await reader.readexactly(int(headers.get("content-length", 0)))
        return Received(first.split()[1], headers, body)
