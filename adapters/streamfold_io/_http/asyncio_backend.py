"""The default client's sockets under asyncio, as httpcore2 network streams.

httpcore2's own go through anyio, which opens a cancel scope and registers the socket with the
event loop again for every read. That costs more than parsing what the read brings. asyncio's
`StreamReader` won't do either: after a reset, it drops the bytes that came before.
"""

import asyncio
import functools
import math
import os
import socket
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from typing import Any

import aiohappyeyeballs
import httpcore2

_READ_BYTES = 16 * 1024
_MAX_UNREAD_BYTES = 64 * 1024
_NEXT_ADDRESS_SECONDS = 0.25  # RFC 8305.


async def connect_tcp(host: str, port: int, timeout: float | None) -> "_AsyncioStream":
    loop = asyncio.get_running_loop()
    async with _connecting(timeout):
        addresses = await _look_up(host, port)
        opened = await aiohappyeyeballs.start_connection(
            addresses, happy_eyeballs_delay=_NEXT_ADDRESS_SECONDS
        )
        stream = _AsyncioStream(opened)
        stream.transport, _ = await loop.create_connection(lambda: stream, sock=opened)
    return stream


async def _look_up(host: str, port: int) -> Any:
    """Not with `loop.getaddrinfo`, which waits its turn behind the app's own `to_thread` work."""
    look_up = functools.partial(socket.getaddrinfo, host, port, type=socket.SOCK_STREAM)
    with suppress(socket.gaierror):  # An IP address needs no thread.
        return look_up(flags=socket.AI_NUMERICHOST)
    return await asyncio.get_running_loop().run_in_executor(_resolver(os.getpid()), look_up)


@functools.cache
def _resolver(process_id: int) -> ThreadPoolExecutor:
    """One for each process, since threads don't survive a fork."""
    return ThreadPoolExecutor(thread_name_prefix="streamfold-resolver")


@asynccontextmanager
async def _connecting(timeout: float | None) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(timeout):
            yield
    except TimeoutError as error:
        raise httpcore2.ConnectTimeout("timed out") from error
    except OSError as error:
        raise httpcore2.ConnectError(error) from error


class _AsyncioStream(httpcore2.AsyncNetworkStream, asyncio.BufferedProtocol):
    """To httpcore2 it is a stream, and to asyncio a protocol."""

    transport: asyncio.Transport

    def __init__(self, opened: socket.socket) -> None:
        self.socket = opened
        self._loop = asyncio.get_running_loop()
        self._buffer = memoryview(bytearray(_READ_BYTES))
        self._unread = b""
        self._is_paused = False
        self._has_ended = False
        self._failure: str | None = None
        self._reader: asyncio.Future[None] | None = None

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._buffer

    def buffer_updated(self, nbytes: int) -> None:
        self._unread += self._buffer[:nbytes]
        if len(self._unread) >= _MAX_UNREAD_BYTES and not self._is_paused:
            self._is_paused = True
            self.transport.pause_reading()
        self._wake_reader()

    def eof_received(self) -> None:
        self._has_ended = True
        self._wake_reader()

    def connection_lost(self, exc: Exception | None) -> None:
        self._failure = None if exc is None else str(exc)
        self.eof_received()

    def _wake_reader(self) -> None:
        if self._reader is not None and not self._reader.done():
            self._reader.set_result(None)

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        if not (self._unread or self._has_ended):
            self._reader = self._loop.create_future()
            if self._is_paused:
                self._is_paused = False
                self.transport.resume_reading()
            if timeout is None:
                await self._reader
            else:  # Only a SOCKS handshake has one. The driver times all other reads.
                async with _connecting(timeout):
                    await self._reader
        data = self._unread[:max_bytes]
        self._unread = self._unread[max_bytes:]
        if not data and self._failure is not None:
            raise httpcore2.ReadError(self._failure)
        return data

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        """It need not wait for the bytes to leave, since the whole request is in memory anyway."""
        if self.transport.is_closing():
            raise httpcore2.WriteError("the connection has closed")
        self.transport.write(buffer)

    def abort(self) -> None:
        if self.socket.fileno() >= 0:
            self.transport.abort()

    async def start_tls(
        self, ssl_context: Any, server_hostname: str | None = None, timeout: float | None = None
    ) -> "_AsyncioStream":
        # A new stream, so that nothing which came in clear can pass for the server's.
        secure = _AsyncioStream(self.socket)
        async with _connecting(timeout):
            transport = None
            if not self.transport.is_closing():
                transport = await self._loop.start_tls(
                    self.transport,
                    secure,
                    ssl_context,
                    server_hostname=server_hostname,
                    ssl_handshake_timeout=math.inf,
                )
            if transport is None:
                raise ConnectionResetError("the connection closed during the TLS handshake")
        secure.transport = transport
        return secure

    def get_extra_info(self, info: str) -> Any:
        if info != "is_readable":
            return self.transport.get_extra_info(info)
        try:  # The event loop may not have turned since the server hung up.
            self.socket.recv(1, socket.MSG_PEEK)
        except BlockingIOError:
            return bool(self._unread) or self._has_ended
        except OSError:
            pass
        return True
