"""One connection of the default client.

httpcore2 opens the connection, through any proxy, sends the request and reads the response's head.
The link is its network stream, so the socket stays in our hands.
"""

import os
import socket
import ssl
from contextlib import AsyncExitStack, ExitStack, suppress
from typing import Any, Self

import h11
import httpcore2
from anyio.lowlevel import current_token

from .bodies import AwaitedBody, BlockingBody
from .common import shut_down
from .routes import Route

# Seconds until the first probe, as macOS and the others call it; seconds between probes; and
# probes. A NAT may forget a silent connection after a few minutes, while a model still thinks.
_KEEP_ALIVE = {"TCP_KEEPALIVE": 60, "TCP_KEEPIDLE": 60, "TCP_KEEPINTVL": 60, "TCP_KEEPCNT": 5}


class Link:
    """One of httpcore2's connections, and its network back end, which holds the socket.

    Through that it is closed, since httpcore2 leaves it open when a SOCKS handshake fails.
    """

    _stream: Any = httpcore2.NetworkStream()  # Until it connects, one that has no socket.

    def __init__(self, route: Route, pool_type: type) -> None:
        self.route = route
        self.connection = route.connect(pool_type, backend=self)
        self._process_id = os.getpid()
        self._parser: h11.Connection | None = None

    def is_reusable(self) -> bool:
        """Not with bytes left over, as when a proxy writes a response twice.

        The next call would take them for its own reply.
        """
        if self._parser is None or not self.connection.is_available():
            return False
        left_over, _ = self._parser.trailing_data
        return not left_over

    def close(self) -> None:
        """It never waits, so no cancellation can leave a socket open."""
        # After a fork, two processes hold the socket, and closing it in one tells the server
        # nothing. Shutting it down ends it for both, so only the one that opened it may.
        if self._process_id == os.getpid():
            self._hang_up()

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)

    def _hang_up(self) -> None:
        """Shut the socket down, and close it."""
        raise NotImplementedError

    def _hold(self, stream: Any) -> None:
        self._stream = stream
        opened = stream.get_extra_info("socket")
        with suppress(OSError):  # It has closed already, and the request will say so.
            opened.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for name, value in _KEEP_ALIVE.items():
                if hasattr(socket, name):
                    opened.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)

    def _take_parser(self, unread: Any) -> h11.Connection:
        """httpcore2 has no public name for it, and only it knows of bytes left over."""
        parser: h11.Connection = unread._connection._h11_state
        self._parser = parser
        return parser


class BlockingLink(Link):
    """Another thread can interrupt it."""

    _read_timeout: float | None = None
    _is_interrupted = False
    _unsent = b""

    def __init__(self, route: Route) -> None:
        super().__init__(route, httpcore2.ConnectionPool)

    def send(self, request: httpcore2.Request, cleanup: ExitStack) -> httpcore2.Response:
        self._read_timeout = request.extensions["timeout"]["read"]
        response: httpcore2.Response = self.connection.handle_request(request)
        unread: Any = response.stream
        cleanup.callback(unread.close)
        response.stream = BlockingBody(self._take_parser(unread), response, self.read)
        return response

    def interrupt(self) -> None:
        self._is_interrupted = True  # For a socket that is still connecting.
        self._shut_down()

    def limit_reads(self, seconds: float | None) -> None:
        self._read_timeout = seconds

    # What httpcore2 asks of a back end and of a network stream.

    def connect_tcp(self, *arguments: Any, **keywords: Any) -> Self:
        self._hold(httpcore2.SyncBackend().connect_tcp(*arguments, **keywords))
        return self

    def start_tls(self, *arguments: Any, **keywords: Any) -> Self:
        self._stream = self._stream.start_tls(*arguments, **keywords)
        return self

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        """Held until the next read, so that a request's head and body take one send."""
        self._unsent += buffer

    def read(self, max_bytes: int, timeout: float | None = None) -> Any:
        if timeout is None:
            timeout = self._read_timeout
        if self._unsent:
            self._send_unsent(timeout)
        return self._stream.read(max_bytes, timeout)

    def get_extra_info(self, info: str) -> Any:
        if info == "is_readable":
            return self._has_spoken()
        return super().get_extra_info(info)

    def _send_unsent(self, timeout: float | None) -> None:
        unsent = self._unsent
        self._unsent = b""
        if self._is_interrupted:
            raise ConnectionAbortedError("the stream was closed")
        with suppress(httpcore2.WriteError):  # The server may have answered early, as with 413.
            self._stream.write(unsent, timeout)

    def _has_spoken(self) -> bool:
        """Whether an idle connection has ended or has stray bytes, which TLS may be holding."""
        try:
            self._stream.read(1, timeout=0)
        except httpcore2.ReadError as error:
            return not isinstance(error.__cause__, BlockingIOError | ssl.SSLWantReadError)
        return True

    def _shut_down(self) -> None:
        if (opened := self._stream.get_extra_info("socket")) is not None:
            with suppress(OSError):  # It has ended already.
                shut_down(opened)

    def _hang_up(self) -> None:
        self._shut_down()
        if (opened := self._stream.get_extra_info("socket")) is not None:
            opened.close()


class AsyncLink(Link):
    """The driver times its reads, and ends a wait by cancelling it."""

    _stream: Any = None

    def __init__(self, route: Route) -> None:
        super().__init__(route, httpcore2.AsyncConnectionPool)

    async def send(self, request: httpcore2.Request, cleanup: AsyncExitStack) -> httpcore2.Response:
        response: httpcore2.Response = await self.connection.handle_async_request(request)
        unread: Any = response.stream
        cleanup.push_async_callback(unread.aclose)
        response.stream = AwaitedBody(self._take_parser(unread), response, self._stream.read)
        return response

    # What httpcore2 asks of a back end and of a network stream.

    async def connect_tcp(
        self, host: str, port: int, timeout: float | None = None, **_: object
    ) -> Self:
        self._hold(await _backend().connect_tcp(host, port, timeout))
        return self

    async def start_tls(self, *arguments: Any, **keywords: Any) -> Self:
        self._stream = await self._stream.start_tls(*arguments, **keywords)
        return self

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        await self._stream.write(buffer)

    async def read(self, max_bytes: int, timeout: float | None = None) -> Any:
        return await self._stream.read(max_bytes, timeout)

    async def aclose(self) -> None:
        self.close()

    def _hang_up(self) -> None:
        if self._stream is not None:
            with suppress(OSError):  # It has ended already.
                self._stream.socket.shutdown(socket.SHUT_RDWR)
            self._stream.abort()


def _backend() -> Any:
    """The sockets of the running event loop. Imported here, so that sync code starts sooner."""
    import asyncio

    if isinstance(current_token().native_token, asyncio.AbstractEventLoop):
        from . import asyncio_backend

        return asyncio_backend
    from . import trio_backend

    return trio_backend
