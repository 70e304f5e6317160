"""The default client's sockets, as httpcore2 network back ends.

Each connection has a back end of its own, through which its socket can be interrupted and closed.
httpcore2 itself leaves the socket open when a SOCKS handshake fails.
"""

import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, Self

import httpcore2

# Seconds until the first probe, as macOS and the others call it; seconds between probes; and
# probes. A NAT may forget a silent connection after a few minutes, while a model still thinks.
_KEEP_ALIVE = {"TCP_KEEPALIVE": 60, "TCP_KEEPIDLE": 60, "TCP_KEEPINTVL": 60, "TCP_KEEPCNT": 5}


def _keep_alive(opened: socket.socket) -> None:
    with suppress(OSError):  # It has closed already, and the request will say so.
        opened.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in _KEEP_ALIVE.items():
            if hasattr(socket, name):
                opened.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


def shut_down(opened: socket.socket) -> None:
    """Wakes a thread that is blocked on the socket. `SSLSocket.shutdown` would also drop TLS."""
    socket.socket.shutdown(opened, socket.SHUT_RDWR)


class BlockingSocket(httpcore2.NetworkBackend, httpcore2.NetworkStream):
    """The back end of one connection, and then its stream. Another thread can interrupt it."""

    def __init__(self) -> None:
        self._stream = httpcore2.NetworkStream()
        self._read_timeout: float | None = None
        self._is_interrupted = False

    def interrupt(self) -> None:
        self._is_interrupted = True  # For a socket that is still connecting.
        if (opened := self._stream.get_extra_info("socket")) is not None:
            shut_down(opened)

    def limit_reads(self, seconds: float | None) -> None:
        """httpcore2 itself fixes the time-out of a body's reads when the body begins."""
        self._read_timeout = seconds

    def connect_tcp(self, *arguments: Any, **keywords: Any) -> Self:
        self._stream = httpcore2.SyncBackend().connect_tcp(*arguments, **keywords)
        _keep_alive(self._stream.get_extra_info("socket"))
        return self

    def start_tls(self, *arguments: Any, **keywords: Any) -> Self:
        self._stream = self._stream.start_tls(*arguments, **keywords)
        return self

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        if self._is_interrupted:
            raise ConnectionAbortedError("the stream was closed")
        self._stream.write(buffer, timeout)

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        return self._stream.read(max_bytes, self._read_timeout or timeout)

    def close(self) -> None:
        if self._stream.get_extra_info("socket") is not None:
            self._stream.close()

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)


class AsyncSocket(httpcore2.AsyncNetworkBackend):
    """The back end of one connection, under asyncio or trio."""

    def __init__(self, connect: Callable[..., Awaitable[httpcore2.AsyncNetworkStream]]) -> None:
        self._connect = connect
        self._stream: httpcore2.AsyncNetworkStream | None = None

    async def connect_tcp(self, *arguments: Any, **keywords: Any) -> httpcore2.AsyncNetworkStream:
        self._stream = await self._connect(*arguments, **keywords)
        _keep_alive(self._stream.get_extra_info("socket"))
        return self._stream

    async def aclose(self) -> None:
        if self._stream is not None:
            await self._stream.aclose()
