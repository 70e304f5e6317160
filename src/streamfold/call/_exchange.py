"""One request and its response: what came, and the error if that was no reply."""

import sys
import zlib
from collections import UserDict
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import urlsplit

import attrs

from .._errors import MisuseError, StreamfoldError, TransportError, walk_chain
from .._requests import MAX_ERROR_BODY_BYTES, http_error

_CERTIFICATE_ADVICE = (
    "if a private authority signed the certificate, set SSL_CERT_FILE to the path of its bundle"
)

# The first byte of a body in each encoding. No model's stream starts with either.
_COMPRESSED_STARTS = {"gzip": b"\x1f", "x-gzip": b"\x1f", "deflate": b"\x78"}
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_INFLATED_BYTES = 64 * 1024


class Headers(UserDict[str, str]):
    """A response's headers, by names in any case. It takes a mapping or pairs, of text or bytes."""

    def __init__(self, fields: Any = None) -> None:
        pairs = fields.items() if hasattr(fields, "items") else fields or ()
        try:
            self.data = {_as_text(name).lower(): _as_text(value) for name, value in pairs}
        except (TypeError, ValueError):
            raise MisuseError(
                "headers must be a mapping or a list of (name, value) pairs, of str or bytes"
            ) from None

    def __getitem__(self, name: str) -> str:
        return self.data[name.lower()]

    def __contains__(self, name: object) -> bool:
        return str(name).lower() in self.data


def _as_text(field: Any) -> str:
    if isinstance(field, str):
        # aiohttp keeps bytes that are not UTF-8 as half surrogates, which can't be printed.
        return field.encode(errors="replace").decode()
    return str(memoryview(field), errors="replace")


@attrs.define(repr=False)
class Exchange:
    """One request's outcome, filled in as the adapter reports it."""

    status: int | None = None
    headers: Mapping[str, str] = attrs.Factory(dict)
    unix_time: float | None = None
    is_success: bool = False
    has_data: bool = False
    rest: bytearray = attrs.Factory(bytearray)
    """An error's body, or what follows the reply's ending. It is read until `deadline`."""
    deadline: float | None = None
    failure: Exception | None = None
    hung_up: bool = False
    inflater: Any = None
    """Set if the adapter hands over the body still compressed."""

    def note_first_bytes(self, data: bytes) -> None:
        """Find out whether the body is still compressed.

        The header can't tell, since most libraries leave it in place when they decompress. Qt does
        not decompress at all once the request has an `accept-encoding` of the caller's.
        """
        self.has_data = True
        encoding = self.headers.get("content-encoding", "").strip().lower()
        if data[:1] == _COMPRESSED_STARTS.get(encoding):
            self.inflater = zlib.decompressobj(_GZIP_OR_ZLIB)

    def inflate(self, data: bytes) -> Iterator[bytes]:
        """The bytes of the body in small pieces, so that the reader can stop a body that swells."""
        if self.inflater is None:
            yield data
            return
        while piece := self.inflater.decompress(data, _INFLATED_BYTES):
            yield piece
            data = self.inflater.unconsumed_tail

    def keep_rest(self, data: bytes) -> None:
        for piece in self.inflate(data):
            if len(self.rest) >= MAX_ERROR_BODY_BYTES:
                return
            self.rest += piece

    def explain_failure(self, timeout: TimeoutError | None) -> None:
        """Each library has its own error for a time-out. `timeout` is ours, if the time is up."""
        cause = self.failure
        if cause is None:
            return
        # The frames hold the request and the stream. The error that the caller handles is not ours.
        for link in walk_chain(cause, skip=sys.exception()):
            link.with_traceback(None)
        if timeout is None or isinstance(cause, StreamfoldError):
            return
        if cause.args != timeout.args:
            timeout.__cause__ = cause
        self.failure = timeout

    def take_error(self, url: str | None, secrets: list[str]) -> StreamfoldError:
        """Why no body came: an error status, or else the transport's failure."""
        parts = urlsplit(url or "")
        origin = f"{parts.scheme}://{parts.netloc}" if url else "the model"
        cause = self.failure
        self.failure = None
        if self.status is None or self.is_success:
            assert cause is not None
            return _no_response_error(origin, cause)
        body = bytes(self.rest)
        error = http_error(self.status, self.headers, body, secrets=secrets, now=self.unix_time)
        if self.status in (404, 405):
            # The usual cause is a wrong base URL or dialect, which the server can't know.
            error.args = (f"{error} (from POST {origin}{parts.path})",)
        return error


def _no_response_error(origin: str, cause: Exception) -> StreamfoldError:
    if isinstance(cause, StreamfoldError):
        return cause
    links = list(walk_chain(cause))
    # Under trio, the layers above an SSLError have no message.
    messages = [str(link) for link in links if str(link)]
    message = messages[0] if messages else type(cause).__name__
    has_bad_certificate = any(map(_is_bad_certificate, links))
    advice = [_CERTIFICATE_ADVICE] if has_bad_certificate else []
    explanation = "; ".join([message, *advice, *getattr(cause, "__notes__", ())])
    error = TransportError(f"no response from {origin}: {explanation}")
    error.__cause__ = cause
    if has_bad_certificate:
        error.retryable = False
    return error


def _is_bad_certificate(error: BaseException) -> bool:
    """By its name, since `ssl` is for IO, and some builds of Python lack it."""
    return any(kind.__name__ == "SSLCertVerificationError" for kind in type(error).__mro__)
