"""The transports over the caller's own httpx2 client, and what the default client shares with them.

httpx2 shows neither the socket nor the HTTP version until the response has come. Its `trace` hook
is told of each step before that, so both are taken from there.
"""

import logging
import re
import socket
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Generator, Iterable, Iterator
from contextlib import AsyncExitStack, ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

import anyio
import attrs
import httpx2

from streamfold import MisuseError, find_secrets, redact

from ..transport import AsyncResponse, Attempt, Response

# More than httpcore2 can have buffered: it reads 64 KiB at a time.
_UNWIND_BYTES = 128 * 1024

_find_secrets: ContextVar[Callable[[], Iterable[str]]] = ContextVar("streamfold_io.find_secrets")
"""Set while this thread or task sends one of our requests."""


class HTTPX2Errors:
    failures = (httpx2.RequestError, OSError)  # OSError includes TimeoutError and ssl.SSLError.
    disconnects = (httpx2.RemoteProtocolError, httpx2.ReadError)


@attrs.frozen
class HTTPX2Transport(HTTPX2Errors):
    _client: httpx2.Client

    def send(self, attempt: Attempt) -> Response:
        with ExitStack() as cleanup:
            cleanup.callback(attempt.on_interrupt, None)
            with _prepare(self._client, attempt, attempt.timeouts.read) as request:
                request.extensions["trace"] = partial(_follow_step, attempt)
                response = self._client.send(request, stream=True, follow_redirects=False)
            cleanup.callback(response.close)
            attempt.hide(str(response.url), response.request.headers.multi_items())
            if response.is_stream_consumed:  # An event hook or a mock has read and decoded it.
                chunks = response.iter_bytes()
            else:
                _allow_interrupt(attempt, response.extensions.get("network_stream"))
                # `iter_bytes` would hand the connection on at the body's end, while another
                # thread could still interrupt it.
                assert isinstance(response.stream, httpx2.SyncByteStream)
                if isinstance(chunks := iter(response.stream), Generator):
                    cleanup.callback(chunks.close)
                chunks = decompress(chunks, response.headers)
            return Response(response.status_code, response.headers, chunks, cleanup.pop_all().close)


@attrs.frozen
class AsyncHTTPX2Transport(HTTPX2Errors):
    _client: httpx2.AsyncClient

    async def send(self, attempt: Attempt) -> AsyncResponse:
        # httpx2's read time-out would set a timer for every read. The driver's costs far less.
        with _prepare(self._client, attempt, None) as request:
            request.extensions["trace"] = partial(_follow_async_step, attempt)
            response = await self._client.send(request, stream=True, follow_redirects=False)
        attempt.hide(str(response.url), response.request.headers.multi_items())
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        was_read = response.is_stream_consumed
        chunks = raw = response.aiter_bytes() if was_read else aiter(response.stream)
        cleanup = AsyncExitStack()
        if isinstance(raw, AsyncGenerator):
            cleanup.push_async_callback(raw.aclose)
        cleanup.push_async_callback(_unwind, raw)
        cleanup.push_async_callback(response.aclose)
        if not was_read:
            chunks = decompress_async(raw, response.headers, cleanup)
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
        with sending(lambda: find_secrets(str(request.url), request.headers.multi_items())):
            yield request
    except httpx2.RequestError as failure:  # It carries the request, with its headers and query.
        failure.request = httpx2.Request("POST", url.copy_with(query=None))
        raise
    finally:  # Only now does the request have the client's `auth`.
        attempt.hide(str(request.url), request.headers.multi_items())


def _follow_step(attempt: Attempt, step: str, details: dict[str, Any]) -> None:
    if step == "http2.send_request_headers.started":
        raise MisuseError(
            "this httpx2 client speaks HTTP/2 to the server, and httpx2 cannot cancel an HTTP/2 "
            "stream: after an early close, the model would go on writing at your cost. Make the "
            "client without http2=True"
        )
    # A new socket is the attempt's own until a response's headers come. That response may be only
    # a step in the client's authentication, after which the connection goes back to its pool.
    if (result := details.get("return_value")) is not None:
        _allow_interrupt(attempt, result)


async def _follow_async_step(attempt: Attempt, step: str, details: dict[str, Any]) -> None:
    _follow_step(attempt, step, {})  # A wait is cancelled, so the socket is not needed.


def _allow_interrupt(attempt: Attempt, network_stream: Any) -> None:
    """Given anything but one of httpcore2's network streams, it forbids interrupts."""
    own = hasattr(network_stream, "get_extra_info") and network_stream.get_extra_info("socket")
    attempt.on_interrupt(partial(shut_down, own) if own else None)


def shut_down(opened: socket.socket) -> None:
    """Wakes a thread that is blocked on the socket. `SSLSocket.shutdown` would also drop TLS."""
    socket.socket.shutdown(opened, socket.SHUT_RDWR)


async def _unwind(chunks: AsyncIterator[bytes]) -> None:
    """Closing httpx2's generator would drop httpcore2's unfinished, and trio warns of that.

    A read that is cancelled at once unwinds them all.
    """
    size = 0
    with anyio.move_on_after(0), suppress(*HTTPX2Errors.failures):
        async for chunk in chunks:
            if (size := size + len(chunk)) >= _UNWIND_BYTES:
                break


def parse_url(url: str) -> httpx2.URL:
    try:
        parsed = httpx2.URL(url)
        parsed.raw_host.decode().encode("idna")  # As the resolver will. It refuses "api..test".
        return parsed
    except (httpx2.InvalidURL, UnicodeError) as error:
        raise MisuseError(f"the model's base URL is not valid: {error}") from None


@contextmanager
def sending(find_secrets: Callable[[], Iterable[str]]) -> Iterator[None]:
    """Keeps a request's secrets out of the libraries' logs, and out of their complaints."""
    token = _find_secrets.set(find_secrets)
    try:
        yield
    except httpx2.LocalProtocolError as error:
        # h11 quotes what it refuses, as in "Illegal header value b'sk-123\n'".
        reason = re.split(r" \w*[('\"]", str(error))[0]
        try:
            raise MisuseError(f"the request is not valid HTTP: {reason}")
        except MisuseError as misuse:
            misuse.__context__ = None  # `from None` would only hide it from tracebacks.
            raise
    finally:
        _find_secrets.reset(token)


def decompress(chunks: Iterator[bytes], headers: httpx2.Headers) -> Iterator[bytes]:
    if "content-encoding" not in headers:
        return chunks
    return httpx2.Response(200, headers=headers, content=chunks).iter_bytes()


def decompress_async(
    chunks: AsyncIterator[bytes], headers: httpx2.Headers, cleanup: AsyncExitStack
) -> AsyncIterator[bytes]:
    if "content-encoding" not in headers:
        return chunks
    decoded = httpx2.Response(200, headers=headers, content=chunks).aiter_bytes()
    cleanup.push_async_callback(decoded.aclose)
    return decoded


def _hide_in_log(record: logging.LogRecord) -> bool:
    """Leaves alone the records of every request that is not ours."""
    if (find_secrets := _find_secrets.get(None)) is not None:
        if isinstance(record.args, tuple):
            record.args = tuple(
                each.copy_with(query=None) if isinstance(each, httpx2.URL) else each
                for each in record.args
            )
        message = record.getMessage()
        if (hidden := redact(message, find_secrets())) != message:
            record.msg, record.args = hidden, ()
    return True


for _logger in ("httpx2", "httpcore2.http11", "httpcore2.socks"):
    logging.getLogger(_logger).addFilter(_hide_in_log)
