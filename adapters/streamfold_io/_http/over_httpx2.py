"""The transports over the caller's own httpx2 client.

httpx2 shows neither the socket nor the HTTP version until the response has come. Its `trace` hook
is told of each step before that, so both are taken from there.
"""

from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterator
from contextlib import AsyncExitStack, ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import anyio
import attrs
import httpx2

from streamfold import MisuseError, find_secrets

from ..transport import AsyncResponse, Attempt, Response
from .borrowed import BorrowedConnection
from .common import HTTPX2Errors, decompress, decompress_async, hiding_secrets, parse_url, shut_down

# More than httpcore2 can have buffered: it reads 64 KiB at a time.
_UNWIND_BYTES = 128 * 1024


@attrs.frozen
class HTTPX2Transport(HTTPX2Errors):
    _client: httpx2.Client

    def send(self, attempt: Attempt) -> Response:
        connection = BorrowedConnection()
        with ExitStack() as cleanup:
            cleanup.callback(attempt.on_interrupt, None)
            with _prepare(self._client, attempt, attempt.head_seconds) as request:
                request.extensions["trace"] = partial(_follow_sync_step, attempt, connection)
                response = self._client.send(request, stream=True, follow_redirects=False)
            cleanup.callback(response.close)
            connection.take_response(response)
            # httpcore2 looks the limit up again when the body begins.
            request.extensions["timeout"]["read"] = attempt.timeouts.read
            attempt.hide(str(response.url), response.request.headers.multi_items())
            if response.is_stream_consumed:  # An event hook or a mock has read and decoded it.
                chunks = response.iter_bytes()
            else:
                _allow_interrupt(attempt, response.extensions.get("network_stream"))
                # `iter_bytes` would hand the connection on at the body's end, while another
                # thread could still interrupt it.
                assert isinstance(response.stream, httpx2.SyncByteStream)
                chunks = iter(response.stream)
                if isinstance(chunks, Generator):
                    cleanup.callback(chunks.close)
                chunks = decompress(chunks, response.headers)
            return Response(response.status_code, response.headers, chunks, cleanup.pop_all().close)


@attrs.frozen
class AsyncHTTPX2Transport(HTTPX2Errors):
    _client: httpx2.AsyncClient

    async def send(self, attempt: Attempt) -> AsyncResponse:
        connection = BorrowedConnection()
        # httpx2's read time-out would set a timer for every read. The driver's costs far less.
        with _prepare(self._client, attempt, None) as request:
            request.extensions["trace"] = partial(_follow_async_step, connection)
            response = await self._client.send(request, stream=True, follow_redirects=False)
        connection.take_response(response)
        attempt.hide(str(response.url), response.request.headers.multi_items())
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        was_decoded = response.is_stream_consumed  # By an event hook or a mock.
        chunks = response.aiter_bytes() if was_decoded else aiter(response.stream)
        cleanup = AsyncExitStack()
        if isinstance(chunks, AsyncGenerator):
            cleanup.push_async_callback(chunks.aclose)
        cleanup.push_async_callback(_unwind, chunks)
        cleanup.push_async_callback(response.aclose)
        if not was_decoded:
            chunks = decompress_async(chunks, response.headers, cleanup)
        return AsyncResponse(response.status_code, response.headers, chunks, cleanup.aclose)


@contextmanager
def _prepare(
    client: httpx2.Client | httpx2.AsyncClient, attempt: Attempt, read_timeout: float | None
) -> Iterator[httpx2.Request]:
    """Gives the request to send inside the block, and hides the secrets that the client adds."""
    url = parse_url(attempt.url)
    request = client.build_request(
        "POST",
        url,
        # Named again, since a client's own parameters would otherwise replace the query.
        params=url.params if client.params else None,
        headers=attempt.headers,
        content=attempt.body,
        timeout=httpx2.Timeout(read_timeout, connect=attempt.timeouts.connect),
    )
    try:
        with hiding_secrets(lambda: find_secrets(str(request.url), request.headers.multi_items())):
            yield request
    except httpx2.RequestError as failure:  # It carries the request, with its headers and query.
        failure.request = httpx2.Request("POST", url.copy_with(query=None))
        raise
    finally:  # Only now does the request have the client's `auth`.
        attempt.hide(str(request.url), request.headers.multi_items())


def _refuse_http2(step: str) -> None:
    if step == "http2.send_request_headers.started":
        raise MisuseError(
            "this httpx2 client speaks HTTP/2 to the server, and httpx2 cannot cancel an HTTP/2 "
            "stream: after an early close, the model would go on writing at your cost. Make the "
            "client without http2=True"
        )


def _follow_sync_step(
    attempt: Attempt, connection: BorrowedConnection, step: str, details: dict[str, Any]
) -> None:
    _refuse_http2(step)
    connection.follow(step, details)
    # A new socket is the attempt's own until a response's headers come. That response may be only
    # a step in the client's authentication, after which the connection goes back to its pool.
    if (result := details.get("return_value")) is not None:
        _allow_interrupt(attempt, result)


async def _follow_async_step(
    connection: BorrowedConnection, step: str, details: dict[str, Any]
) -> None:
    _refuse_http2(step)
    connection.follow(step, details)


def _allow_interrupt(attempt: Attempt, network_stream: Any) -> None:
    """Given anything but one of httpcore2's network streams, it forbids interrupts."""
    opened = None
    if hasattr(network_stream, "get_extra_info"):
        opened = network_stream.get_extra_info("socket")
    attempt.on_interrupt(partial(shut_down, opened) if opened else None)


async def _unwind(chunks: AsyncIterator[bytes]) -> None:
    """Closing httpx2's generator would drop httpcore2's unfinished, and trio warns of that.

    A read that is cancelled at once unwinds them all.
    """
    size = 0
    with anyio.move_on_after(0), suppress(*HTTPX2Errors.failures):
        async for chunk in chunks:
            size += len(chunk)
            if size >= _UNWIND_BYTES:
                break
