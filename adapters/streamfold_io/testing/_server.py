"""A loopback HTTP/1.1 server that misbehaves to order, and sees every socket open and close.

It answers a request with a script: a list of steps such as `[head(), send(text("a")), drop]`. It
runs on an event loop in a thread of its own, so that any adapter can call it.
"""

import asyncio
import json
import socket
import ssl
import struct
import sys
import threading
import time
import zlib
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any, Self, TypeAlias, TypeVar

import attrs
import h11

T = TypeVar("T")


def chat_event(delta: object, finish_reason: str | None = None) -> bytes:
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    chunk = {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    return b"data: %b\n\n" % json.dumps({**chunk, "choices": [choice]}).encode()


def text(delta: str) -> bytes:
    return chat_event({"content": delta})


ENDING = chat_event({}, "stop") + b"data: [DONE]\n\n"
KEEP_ALIVE = b": still here\n\n"


def gzipped(*chunks: bytes) -> list[bytes]:
    """Each chunk as it leaves a compressor that flushes after every write, and then the trailer."""
    compressor = zlib.compressobj(wbits=31)
    flushed = [compressor.compress(chunk) + compressor.flush(zlib.Z_SYNC_FLUSH) for chunk in chunks]
    return [*flushed, compressor.flush()]


@attrs.frozen
class Received:
    method: str
    target: str
    headers: dict[str, str]
    body: bytes
    time: float = attrs.field(factory=time.monotonic)


@attrs.define
class Peer:
    """One connection, and the request on it that is being answered."""

    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    request: Received
    keep_alive: bool
    chunked: bool = True

    async def write(self, data: bytes) -> None:
        self.writer.write(data)
        await self.writer.drain()

    async def send(self, data: bytes) -> None:
        """Write a piece of the body."""
        await self.write(b"%x\r\n%b\r\n" % (len(data), data) if self.chunked else data)


ScriptStep: TypeAlias = Callable[[Peer], Awaitable[object]]
Script: TypeAlias = Sequence[ScriptStep]


def head(status: int = 200, *, chunked: bool = True, **headers: object) -> ScriptStep:
    async def step(peer: Peer) -> None:
        peer.chunked = chunked
        fields = {"content_type": "text/event-stream", **headers}
        if chunked:
            fields["transfer_encoding"] = "chunked"
        if not (chunked and peer.keep_alive):
            fields["connection"] = "close"
        lines = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in fields.items())
        await peer.write(f"HTTP/1.1 {status} Status\r\n{lines}\r\n".encode())

    return step


def send(*chunks: bytes) -> ScriptStep:
    async def step(peer: Peer) -> None:
        for chunk in chunks:
            await peer.send(chunk)

    return step


def pause(seconds: float) -> ScriptStep:
    return lambda peer: asyncio.sleep(seconds)


def until(condition: Callable[[], object]) -> ScriptStep:
    async def step(peer: Peer) -> None:
        while not condition():
            await asyncio.sleep(0.005)

    return step


def repeat(chunk: bytes, every: float = 0.0) -> ScriptStep:
    async def step(peer: Peer) -> None:
        while True:
            await peer.send(chunk)
            await asyncio.sleep(every)

    return step


async def interim(peer: Peer) -> None:
    await peer.write(b"HTTP/1.1 100 Continue\r\n\r\n")


async def end(peer: Peer) -> None:
    await peer.write(b"0\r\n\r\n")


async def stall(peer: Peer) -> None:
    """Send nothing until the client hangs up."""
    await peer.reader.read()
    raise ConnectionError


async def drop(peer: Peer) -> None:
    raise ConnectionError


async def reset(peer: Peer) -> None:
    linger_for_no_time = struct.pack("HH" if sys.platform == "win32" else "ii", 1, 0)
    peer.writer.get_extra_info("socket").setsockopt(
        socket.SOL_SOCKET, socket.SO_LINGER, linger_for_no_time
    )
    raise ConnectionError


def finish(last: bytes = ENDING) -> ScriptStep:
    """The last chunk and the body's end in one packet, so that no drain can miss the end."""
    return lambda peer: peer.write(b"%x\r\n%b\r\n0\r\n\r\n" % (len(last), last))


def answer(*deltas: str, **headers: Any) -> list[ScriptStep]:
    return [head(**headers), send(*map(text, deltas)), finish()]


def error_body(message: str) -> bytes:
    return json.dumps({"error": {"message": message}}).encode()


def failure(status: int, message: str = "no", **headers: Any) -> list[ScriptStep]:
    return [head(status, content_type="application/json", **headers), finish(error_body(message))]


class Server:
    """Answers each request with the next script, and repeats the last.

    Without `keep_alive`, each response tells the client not to keep the connection.
    """

    def __init__(self, tls: ssl.SSLContext | None = None, *, keep_alive: bool = True) -> None:
        self.requests: list[Received] = []
        self.keeps_requests = True
        self.accepted = 0
        self.closed = 0
        self.in_use: set[asyncio.StreamWriter] = set()
        """The open connections that have had a request. Qt also opens spare ones."""
        self._keep_alive = keep_alive
        self._scripts: list[Script] = [[drop]]
        self._connections: set[asyncio.Task[Any] | None] = set()  # The loop holds them weakly.
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._listener = self._run(
            asyncio.start_server(self._serve, "127.0.0.1", 0, ssl=tls, backlog=2048)
        )
        port = self._listener.sockets[0].getsockname()[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{port}"

    def play(self, *scripts: Script) -> None:
        self._scripts = list(scripts)

    def all_closed(self) -> bool:
        return self.closed == self.accepted > 0

    def hang_up(self) -> None:
        """Drop every connection, and refuse later requests in a way that is not worth a retry."""
        self.play([*failure(400, "the check has given up on this call"), drop])
        self._run(self._cancel_connections())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._run(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _run(self, coroutine: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _cancel_connections(self) -> None:
        for connection in filter(None, self._connections):
            connection.cancel()

    async def _stop(self) -> None:
        # asyncio leaks a connection that it is part way through accepting when the listener closes.
        if isinstance(self._loop, asyncio.SelectorEventLoop):
            self._loop.remove_reader(self._listener.sockets[0].fileno())
        for _ in range(5):
            await asyncio.sleep(0)
        self._listener.close()
        while tasks := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        await asyncio.sleep(0)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.accepted += 1
        self._connections.add(asyncio.current_task())
        try:
            while True:
                request = await self._read_request(reader, writer)
                self.in_use.add(writer)
                script = self._scripts.pop(0) if len(self._scripts) > 1 else self._scripts[0]
                if self.keeps_requests:
                    self.requests.append(request)
                peer = Peer(reader, writer, request, self._keep_alive)
                for step in script:
                    await step(peer)
        except (OSError, EOFError, h11.RemoteProtocolError, asyncio.CancelledError):
            pass
        finally:
            writer.transport.abort()
            self._connections.discard(asyncio.current_task())
            self._loop.call_soon(
                self._count_close, writer
            )  # The socket closes on the next turn too.

    def _count_close(self, writer: asyncio.StreamWriter) -> None:
        self.in_use.discard(writer)
        self.closed += 1

    async def _read_request(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> Received:
        parser = h11.Connection(h11.SERVER)
        parser.receive_data(await reader.readuntil(b"\r\n\r\n"))
        request = parser.next_event()
        assert isinstance(request, h11.Request)
        if parser.they_are_waiting_for_100_continue:  # libcurl does, before a large body.
            writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        body = bytearray()
        while not isinstance(event := parser.next_event(), h11.EndOfMessage):
            if isinstance(event, h11.Data):
                body += event.data
            else:
                parser.receive_data(await reader.read(1 << 20))
        headers = {name.decode(): value.decode("latin-1") for name, value in request.headers}
        return Received(request.method.decode(), request.target.decode(), headers, bytes(body))
