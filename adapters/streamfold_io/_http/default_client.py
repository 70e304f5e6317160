"""The transports for a call that names no client.

Each request passes through httpx2's own transport class, since that is what tools such as vcrpy and
OpenTelemetry patch. Beneath it, an exchange takes the place of httpx2's connection pool.
"""

import os
from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager, suppress
from typing import Any

import httpcore2
import httpx2

from streamfold import find_secrets

from ..transport import AsyncResponse, Attempt, Response
from .common import HTTPX2Errors, decompress, decompress_async, hiding_secrets
from .links import AsyncLink, BlockingLink
from .pool import Pool, loop_pool, process_pool
from .routes import Route, find_route, name_proxy

_HEADERS = {"accept": "*/*", "user-agent": "streamfold"}


class DefaultTransport(HTTPX2Errors):
    def send(self, attempt: Attempt) -> Response:
        url, route = find_route(attempt.url)
        with ExitStack() as cleanup:
            exchange = _BlockingExchange(process_pool(os.getpid()), route, attempt, cleanup)
            with _prepare(attempt, url, route, attempt.timeouts.read) as request:
                response = _Patchable(exchange).handle_request(request)
            assert isinstance(response.stream, httpx2.SyncByteStream)
            chunks = iter(response.stream)
            if isinstance(chunks, Generator):
                cleanup.callback(chunks.close)
            return Response(
                response.status_code,
                response.headers,
                decompress(chunks, response.headers),
                cleanup.pop_all().close,
                limit_reads=exchange.limit_reads,
            )


class AsyncDefaultTransport(HTTPX2Errors):
    async def send(self, attempt: Attempt) -> AsyncResponse:
        url, route = find_route(attempt.url)
        async with AsyncExitStack() as cleanup:
            exchange = _AsyncExchange(await loop_pool(), route, cleanup)
            with _prepare(attempt, url, route, None) as request:  # The driver times the reads.
                response = await _AsyncPatchable(exchange).handle_async_request(request)
            assert isinstance(response.stream, httpx2.AsyncByteStream)
            chunks = aiter(response.stream)
            if isinstance(chunks, AsyncGenerator):
                cleanup.push_async_callback(chunks.aclose)
            body = decompress_async(chunks, response.headers, cleanup)
            aclose = cleanup.pop_all().aclose
            return AsyncResponse(response.status_code, response.headers, body, aclose)


class _Patchable(httpx2.HTTPTransport):
    """It inherits `handle_request`, with any patch. That sends by way of `_pool`."""

    def __init__(self, exchange: Any) -> None:
        self._pool = exchange


class _AsyncPatchable(httpx2.AsyncHTTPTransport):
    def __init__(self, exchange: Any) -> None:
        self._pool = exchange


class _BlockingExchange:
    """Sends one request on a kept link or a new one. `cleanup` gives the link back.

    A tool that replays a recording never calls it.
    """

    def __init__(self, pool: Pool, route: Route, attempt: Attempt, cleanup: ExitStack) -> None:
        self._pool = pool
        self._route = route
        self._attempt = attempt
        self._cleanup = cleanup
        self._link: BlockingLink | None = None

    def handle_request(self, request: httpcore2.Request) -> httpcore2.Response:
        while True:  # Until a link takes the request. The server may have closed a kept one.
            link = self._pool.take(self._route) or BlockingLink(self._route)
            self._link = link
            self._cleanup.callback(self._pool.give_back, link)
            self._attempt.on_interrupt(link.interrupt)
            self._cleanup.callback(self._attempt.on_interrupt, None)
            with suppress(httpcore2.ConnectionNotAvailable):
                return link.send(request, self._cleanup)

    def limit_reads(self, seconds: float) -> None:
        if self._link is not None:
            self._link.limit_reads(seconds)


class _AsyncExchange:
    """As `_BlockingExchange`."""

    def __init__(self, pool: Pool, route: Route, cleanup: AsyncExitStack) -> None:
        self._pool = pool
        self._route = route
        self._cleanup = cleanup

    async def handle_async_request(self, request: httpcore2.Request) -> httpcore2.Response:
        while True:
            link = self._pool.take(self._route) or AsyncLink(self._route)
            await self._cleanup.enter_async_context(_giving_back(self._pool, link))
            with suppress(httpcore2.ConnectionNotAvailable):
                return await link.send(request, self._cleanup)


@asynccontextmanager
async def _giving_back(pool: Pool, link: AsyncLink) -> AsyncIterator[None]:
    """A generator, since an event loop that ends closes those, and so a stream that was dropped."""
    try:
        yield
    finally:
        pool.give_back(link)


@contextmanager
def _prepare(
    attempt: Attempt, url: httpx2.URL, route: Route, read_timeout: float | None
) -> Iterator[httpx2.Request]:
    """Gives the request to send inside the block, and adds advice to a failure there."""
    headers = _HEADERS | attempt.headers
    timeouts = {"connect": attempt.timeouts.connect, "read": read_timeout, "write": read_timeout}
    request = httpx2.Request(
        "POST",
        url,
        headers=[(name.encode(), text.encode()) for name, text in headers.items()],
        content=attempt.body,
        extensions={"timeout": timeouts},
    )
    proxy = route.proxy or ""
    if proxy:
        attempt.hide(proxy, ())

    def secrets() -> tuple[str, ...]:
        return find_secrets(attempt.url, attempt.headers.items()) + find_secrets(proxy, ())

    try:
        with hiding_secrets(secrets):
            yield request
    except httpx2.TransportError as error:
        if proxy:
            error.add_note(f"a proxy is set in {name_proxy(proxy)}")
        raise
