"""What the default client and a caller's httpx2 client have in common: errors, logs, decoding."""

import logging
import re
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import AsyncExitStack, contextmanager
from contextvars import ContextVar

import httpx2

from streamfold import MisuseError, redact

# OSError includes TimeoutError and ssl.SSLError.
FAILURES = (httpx2.RequestError, OSError)
DISCONNECTS = (httpx2.RemoteProtocolError, httpx2.ReadError)

_find_secrets: ContextVar[Callable[[], Iterable[str]]] = ContextVar("streamfold_io.find_secrets")
"""Set while this thread or task sends one of our requests."""


def parse_url(url: str) -> httpx2.URL:
    try:
        return httpx2.URL(url)
    except httpx2.InvalidURL as error:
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
