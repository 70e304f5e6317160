"""The transports for a call that names no client: httpcore2's connections, on our own sockets.

httpcore2's pool walks all its connections at the start and end of each request, which is quadratic
for many streams at once. So it only makes the connections here. An attempt has one to itself, and
only idle ones are pooled.
"""

import atexit
import functools
import os
import socket
import threading
from collections.abc import AsyncGenerator, Generator, Iterable, Iterator
from contextlib import AsyncExitStack, ExitStack, aclosing, closing, contextmanager, suppress
from typing import Any, Self

import httpcore2
import httpx2
from anyio.lowlevel import current_token

from streamfold import find_secrets

from ..transport import AsyncResponse, Attempt, Response
from .over_httpx2 import HTTPX2Errors, decompress, decompress_async, sending, shut_down
from .routes import Route, find_route, name_proxy

_MAX_IDLE_CONNECTIONS = 100
_HEADERS = {"accept": "*/*", "user-agent": "streamfold"}
# Seconds until the first probe, as macOS and the others call it; seconds between probes; and
# probes. A NAT may forget a silent connection after a few minutes, while a model still thinks.
_KEEP_ALIVE = {"TCP_KEEPALIVE": 60, "TCP_KEEPIDLE": 60, "TCP_KEEPINTVL": 60, "TCP_KEEPCNT": 5}


class DefaultTransport(HTTPX2Errors):
    def send(self, attempt: Attempt) -> Response:
        pool = _process_pool(os.getpid())
        url, route = find_route(attempt.url)
        while True:  # Until a connection takes the request. The server may have closed a kept one.
            with ExitStack() as cleanup, suppress(httpcore2.ConnectionNotAvailable):
                link = pool.take(route) or _BlockingLink(route, httpcore2.ConnectionPool)
                cleanup.callback(pool.give_back, link)
                link.limit_reads(None)
                attempt.on_interrupt(link.interrupt)
                cleanup.callback(attempt.on_interrupt, None)
                with _prepare(attempt, url, route, attempt.timeouts.read) as request:
                    response = link.connection.handle_request(request)
                cleanup.callback(response.close)
                chunks = _read(response.stream)
                cleanup.callback(chunks.close)
                headers = httpx2.Headers(response.headers)
                body, close = decompress(chunks, headers), cleanup.pop_all().close
                return Response(response.status, headers, body, close, limit_reads=link.limit_reads)


class AsyncDefaultTransport(HTTPX2Errors):
    async def send(self, attempt: Attempt) -> AsyncResponse:
        pool = await _loop_pool()
        url, route = find_route(attempt.url)
        while True:
            async with AsyncExitStack() as cleanup:
                cleanup.enter_context(suppress(httpcore2.ConnectionNotAvailable))
                link = pool.take(route) or _AsyncLink(route, httpcore2.AsyncConnectionPool)
                cleanup.callback(pool.give_back, link)
                with _prepare(attempt, url, route, None) as request:  # The driver times the reads.
                    response = await link.connection.handle_async_request(request)
                cleanup.push_async_callback(response.aclose)
                chunks = _read_async(response.stream)
                cleanup.push_async_callback(chunks.aclose)
                headers = httpx2.Headers(response.headers)
                body = decompress_async(chunks, headers, cleanup)
                return AsyncResponse(response.status, headers, body, cleanup.pop_all().aclose)


@contextmanager
def _prepare(
    attempt: Attempt, url: httpcore2.URL, route: Route, read_timeout: float | None
) -> Iterator[httpcore2.Request]:
    """Gives the request to send inside the block."""
    length = str(len(attempt.body))
    headers = {"host": route.authority, "content-length": length, **_HEADERS, **attempt.headers}
    timeouts = {"connect": attempt.timeouts.connect, "read": read_timeout, "write": read_timeout}
    request = httpcore2.Request(
        b"POST",
        url,
        headers=[(name.encode(), text.encode()) for name, text in headers.items()],
        content=attempt.body,
        extensions={"timeout": timeouts},
    )
    if route.proxy is not None:
        attempt.hide(route.proxy, ())

    def secrets() -> tuple[str, ...]:
        in_proxy = find_secrets(route.proxy or "", ())
        return find_secrets(attempt.url, attempt.headers.items()) + in_proxy

    with sending(secrets), _as_httpx2_errors(route.proxy):
        yield request


def _read(body: Iterable[bytes]) -> Generator[bytes]:
    with _as_httpx2_errors():
        yield from body


async def _read_async(body: Any) -> AsyncGenerator[bytes]:
    with _as_httpx2_errors():
        async with aclosing(aiter(body)) as chunks:
            async for chunk in chunks:
                yield chunk


@contextmanager
def _as_httpx2_errors(proxy: str | None = None) -> Iterator[None]:
    """A caller sees the same classes as on a client of its own. They have httpcore2's names."""
    try:
        yield
    except (
        httpcore2.NetworkError,
        httpcore2.ProtocolError,
        httpcore2.ProxyError,
        httpcore2.TimeoutException,
    ) as cause:
        error = getattr(httpx2, type(cause).__name__, httpx2.TransportError)(str(cause))
        if proxy is not None:
            error.add_note(f"a proxy is set in {name_proxy(proxy)}")
        raise error from cause


class _Link:
    """One of httpcore2's connections, and its network back end, which holds the socket.

    Through that it is closed, since httpcore2 leaves it open when a SOCKS handshake fails.
    """

    _stream: Any = httpcore2.NetworkStream()  # Until it connects, one that has no socket.

    def __init__(self, route: Route, pool_type: type) -> None:
        self.route = route
        self.connection = route.connect(pool_type, backend=self)

    def close(self) -> None:
        """It never waits, so no cancellation can leave a socket open."""
        if hasattr(self._stream, "abort"):  # asyncio must hear of it first.
            self._stream.abort()
        elif (opened := self._stream.get_extra_info("socket")) is not None:
            opened.close()

    def _hold(self, stream: Any) -> None:
        self._stream, opened = stream, stream.get_extra_info("socket")
        with suppress(OSError):  # It has closed already, and the request will say so.
            opened.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for name, value in _KEEP_ALIVE.items():
                if hasattr(socket, name):
                    opened.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


class _AsyncLink(_Link):
    async def connect_tcp(self, *arguments: Any, **keywords: Any) -> Any:
        import asyncio  # Here, so that sync code starts sooner.

        from .asyncio_backend import connect_tcp

        is_asyncio = isinstance(current_token().native_token, asyncio.AbstractEventLoop)
        connect = connect_tcp if is_asyncio else httpcore2.TrioBackend().connect_tcp
        self._hold(await connect(*arguments, **keywords))
        return self._stream


class _BlockingLink(_Link):
    """It is its connection's network stream too, so that another thread can interrupt it."""

    _read_timeout: float | None = None
    _is_interrupted = False
    _unsent = b""

    def interrupt(self) -> None:
        self._is_interrupted = True  # For a socket that is still connecting.
        if (opened := self._stream.get_extra_info("socket")) is not None:
            shut_down(opened)

    def limit_reads(self, seconds: float | None) -> None:
        """httpcore2 itself fixes the time-out of a body's reads when the body begins."""
        self._read_timeout = seconds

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
        if unsent := self._unsent:
            self._unsent = b""
            if self._is_interrupted:
                raise ConnectionAbortedError("the stream was closed")
            with suppress(httpcore2.WriteError):  # The server may have answered early, as with 413.
                self._stream.write(unsent, timeout)
        return self._stream.read(max_bytes, self._read_timeout or timeout)

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)


class _Pool:
    """The idle connections, oldest first.

    There is no lock, since a finalizer may give a connection back at any point in any thread. A
    connection belongs to whoever pops it from the dict.
    """

    def __init__(self) -> None:
        self._idle: dict[_Link, bool] = {}
        self._capacity = _MAX_IDLE_CONNECTIONS

    def take(self, route: Route) -> Any:
        for link in reversed(self._idle.copy()):
            is_usable = link.route == route and not link.connection.has_expired()
            if is_usable and self._idle.pop(link, False):
                return link
        return None

    def give_back(self, link: _Link) -> None:
        if link.connection.is_available():
            self._idle[link] = True
            self._evict()
        else:
            link.close()

    def close(self) -> None:
        """Connections that are still in use close as they come back."""
        self._capacity = 0
        self._evict()

    def _evict(self) -> None:
        for link in self._idle.copy():
            if len(self._idle) <= self._capacity and not link.connection.has_expired():
                break
            if self._idle.pop(link, False):
                link.close()


@functools.cache
def _process_pool(process_id: int) -> _Pool:
    """One for each process: a forked child must not write to its parent's connections."""
    pool = _Pool()
    atexit.register(pool.close)
    return pool


_thread = threading.local()


async def _loop_pool() -> _Pool:
    """Each thread has the pool of the event loop that last ran in it."""
    owner = (os.getpid(), current_token().native_token)
    if getattr(_thread, "owner", None) != owner:
        pool = _Pool()
        _thread.owner, _thread.pool, _thread.keeper = owner, pool, _keep_until_shutdown(pool)
        await anext(_thread.keeper)
    return _thread.pool  # type: ignore[no-any-return]


async def _keep_until_shutdown(pool: _Pool) -> AsyncGenerator[None]:
    """asyncio and trio have one exit hook in common: both close suspended async generators."""
    with closing(pool):
        yield
