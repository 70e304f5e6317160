"""What the transports on httpx2 share: its errors, URLs, compression, and secrets in its logs."""

import logging
import re
import socket
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import AsyncExitStack, contextmanager
from contextvars import ContextVar

import httpx2

from streamfold import MisuseError, redact

_find_secrets: ContextVar[Callable[[], Iterable[str]]] = ContextVar("streamfold_io.find_secrets")
"""Set while this thread or task sends one of our requests."""


class HTTPX2Errors:
    failures = (httpx2.RequestError, OSError)  # OSError includes TimeoutError and ssl.SSLError.
    disconnects = (httpx2.RemoteProtocolError, httpx2.ReadError)


def shut_down(opened: socket.socket) -> None:
    """Wakes a thread that is blocked on the socket. `SSLSocket.shutdown` would also drop TLS."""
    socket.socket.shutdown(opened, socket.SHUT_RDWR)


def parse_url(url: str) -> httpx2.URL:
    try:
        parsed = httpx2.URL(url)
        parsed.raw_host.decode().encode("idna")  # As the resolver will. It refuses "api..test".
        return parsed
    except (httpx2.InvalidURL, UnicodeError) as error:
        raise MisuseError(f"the model's base URL is not valid: {error}") from None


@contextmanager
def hiding_secrets(find_secrets: Callable[[], Iterable[str]]) -> Iterator[None]:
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
    # After damage, httpx2 closes what it reads from. `chunks` is for `cleanup` to close, with care.
    borrowed = (chunk async for chunk in chunks)
    decoded = httpx2.Response(200, headers=headers, content=borrowed).aiter_bytes()
    cleanup.push_async_callback(decoded.aclose)
    return decoded


def _hide_in_log(record: logging.LogRecord) -> bool:
    """Leaves alone the records of every request that is not ours."""
    find_secrets = _find_secrets.get(None)
    if find_secrets is None:
        return True
    if isinstance(record.args, tuple):
        record.args = tuple(map(_without_query, record.args))
    message = record.getMessage()
    hidden = redact(message, find_secrets())
    if hidden != message:
        record.msg = hidden
        record.args = ()
    return True


def _without_query(argument: object) -> object:
    return argument.copy_with(query=None) if isinstance(argument, httpx2.URL) else argument


for _logger in ("httpx2", "httpcore2.http11", "httpcore2.socks"):
    logging.getLogger(_logger).addFilter(_hide_in_log)
