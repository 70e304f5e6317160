"""The transports for a call that names no client: httpcore2's connections, on our own sockets.

httpcore2's pool walks all its connections at the start and end of each request, which is quadratic
for many streams at once. So it only makes the connections here. An attempt has one to itself, and
only idle ones are pooled.
"""

import atexit
import functools
import os
import threading
from collections.abc import AsyncGenerator, Generator, Iterable, Iterator
from contextlib import AsyncExitStack, ExitStack, aclosing, contextmanager, suppress
from typing import Any

import attrs
import httpcore2
import httpx2

from streamfold import find_secrets

from ..transport import AsyncResponse, Attempt, Response
from .backends import AsyncSocket, BlockingSocket
from .httpx2_shared import DISCONNECTS, FAILURES, decompress, decompress_async, sending
from .routes import Route, find_route, name_proxy

_MAX_IDLE_CONNECTIONS = 100
_HEADERS = {"accept": "*/*", "user-agent": "streamfold"}
_HTTPCORE2_FAILURES = (
    httpcore2.NetworkError,
    httpcore2.ProtocolError,
    httpcore2.ProxyError,
    httpcore2.TimeoutException,
)


class DefaultTransport:
    failures = FAILURES
    disconnects = DISCONNECTS

    def send(self, attempt: Attempt) -> Response:
        pool = _process_pool(os.getpid())
        url, route = find_route(attempt.url)
        while True:  # Until a connection takes the request. The server may have closed a kept one.
            with ExitStack() as cleanup, suppress(httpcore2.ConnectionNotAvailable):
                if (link := pool.take(route)) is None:
                    backend = BlockingSocket()
                    link = _Link(route, route.connect(httpcore2.ConnectionPool, backend), backend)
                cleanup.callback(_release, pool, link)
                link.backend.limit_reads(None)
                attempt.on_interrupt(link.backend.interrupt)
                cleanup.callback(attempt.on_interrupt, None)
                with _prepare(attempt, url, route, attempt.timeouts.read) as request:
                    response = link.connection.handle_request(request)
                cleanup.callback(response.close)
                chunks = _read(response.stream)
                cleanup.callback(chunks.close)
                headers = httpx2.Headers(response.headers)
                return Response(
                    response.status,
                    headers,
                    decompress(chunks, headers),
                    cleanup.pop_all().close,
                    limit_reads=link.backend.limit_reads,
                )


class AsyncDefaultTransport:
    failures = FAILURES
    disconnects = DISCONNECTS

    async def send(self, attempt: Attempt) -> AsyncResponse:
        pool, connect = await _loop_pool()
        url, route = find_route(attempt.url)
        while True:
            async with AsyncExitStack() as cleanup:
                cleanup.enter_context(suppress(httpcore2.ConnectionNotAvailable))
                if (link := pool.take(route)) is None:
                    backend = AsyncSocket(connect)
                    connection = route.connect(httpcore2.AsyncConnectionPool, backend)
                    link = _Link(route, connection, backend)
                cleanup.push_async_callback(_release_async, pool, link)
                with _prepare(attempt, url, route, None) as request:  # The driver times the reads.
                    response = await link.connection.handle_async_request(request)
                cleanup.push_async_callback(response.aclose)
                chunks = _read_async(response.stream)
                cleanup.push_async_callback(chunks.aclose)
                headers = httpx2.Headers(response.headers)
                decoded = decompress_async(chunks, headers, cleanup)
                return AsyncResponse(response.status, headers, decoded, cleanup.pop_all().aclose)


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

    with sending(secrets):
        try:
            yield request
        except _HTTPCORE2_FAILURES as cause:
            raise _as_httpx2_error(cause, route) from cause


def _read(body: Iterable[bytes]) -> Generator[bytes]:
    try:
        yield from body
    except _HTTPCORE2_FAILURES as cause:
        raise _as_httpx2_error(cause) from cause


async def _read_async(body: Any) -> AsyncGenerator[bytes]:
    try:
        async with aclosing(aiter(body)) as chunks:
            async for chunk in chunks:
                yield chunk
    except _HTTPCORE2_FAILURES as cause:
        raise _as_httpx2_error(cause) from cause


def _as_httpx2_error(cause: Exception, route: Route | None = None) -> Exception:
    """A caller sees the same classes as on a client of its own. They have httpcore2's names."""
    error: Exception = getattr(httpx2, type(cause).__name__, httpx2.TransportError)(str(cause))
    if route is not None and route.proxy is not None:
        error.add_note(f"a proxy is set in {name_proxy(route.proxy)}")
    return error


@attrs.frozen(eq=False)
class _Link:
    """One of httpcore2's connections, sync or async, with what it was made from."""

    route: Route
    connection: Any
    backend: Any


class _Pool:
    """The idle connections, oldest first.

    There is no lock, since a finalizer may give a connection back at any point in any thread. A
    connection belongs to whoever pops it from the dict.
    """

    def __init__(self) -> None:
        self._idle: dict[_Link, bool] = {}
        self._capacity = _MAX_IDLE_CONNECTIONS

    def take(self, route: Route) -> _Link | None:
        for link in reversed(self._idle.copy()):
            is_usable = link.route == route and not link.connection.has_expired()
            if is_usable and self._idle.pop(link, False):
                return link
        return None

    def give_back(self, link: _Link) -> list[_Link]:
        """Returns those that are broken, too old or too many, for the caller to close."""
        if not link.connection.is_available():
            return [link]
        self._idle[link] = True
        return self._evict()

    def retire(self) -> list[_Link]:
        """Keep nothing from now on. Returns the idle connections, for the caller to close."""
        self._capacity = 0
        return self._evict()

    def _evict(self) -> list[_Link]:
        evicted = []
        for link in self._idle.copy():
            if len(self._idle) <= self._capacity and not link.connection.has_expired():
                break
            if self._idle.pop(link, False):
                evicted.append(link)
        return evicted


def _release(pool: _Pool, link: _Link | None) -> None:
    """Give `link` back, or without one close the pool."""
    for each in pool.retire() if link is None else pool.give_back(link):
        each.connection.close()
        each.backend.close()


async def _release_async(pool: _Pool, link: _Link | None) -> None:
    async with AsyncExitStack() as closing:  # Under cancellation, each close may raise.
        for each in pool.retire() if link is None else pool.give_back(link):
            closing.push_async_callback(each.backend.aclose)
            closing.push_async_callback(each.connection.aclose)


@functools.cache
def _process_pool(process_id: int) -> _Pool:
    """One for each process: a forked child must not write to its parent's connections."""
    pool = _Pool()
    atexit.register(_release, pool, None)
    return pool


class _LoopState(threading.local):
    """The pool of the event loop that last ran in this thread. The next loop replaces it."""

    owner: object = None
    pool: _Pool
    keeper: AsyncGenerator[None]


_state = _LoopState()


async def _loop_pool() -> tuple[_Pool, Any]:
    """The running event loop's pool, and its function that opens a socket."""
    # Imported here, so that sync code starts sooner.
    import asyncio

    from anyio.lowlevel import current_token

    from .asyncio_backend import connect_tcp

    loop = current_token().native_token
    if _state.owner != (os.getpid(), loop):
        _state.owner = (os.getpid(), loop)
        _state.pool = _Pool()
        _state.keeper = _keep_until_shutdown(_state.pool)
        await anext(_state.keeper)
    is_asyncio = isinstance(loop, asyncio.AbstractEventLoop)
    return _state.pool, connect_tcp if is_asyncio else httpcore2.TrioBackend().connect_tcp


async def _keep_until_shutdown(pool: _Pool) -> AsyncGenerator[None]:
    """asyncio and trio have one exit hook in common: both close suspended async generators."""
    try:
        yield
    finally:
        await _release_async(pool, None)
