"""One request: the steps that it takes, what came of it, and the error if that was no reply."""

import sys
from collections import UserDict
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

import attrs

from .._errors import StreamfoldError, TransportError, walk_chain
from .._requests import Timeouts, http_error
from ..prompt import Options


@attrs.frozen(repr=False)
class Send:
    """POST `body` to `url` with `headers`, once, and follow no redirect.

    Wait `timeouts.connect` for a connection and `timeouts.read` for the response's headers. Then
    call `receive_response`, `receive_timeout` or `receive_failure`.
    """

    url: str
    headers: dict[str, str] = attrs.field(hash=False)
    body: bytes
    timeouts: Timeouts


@attrs.frozen(repr=False, eq=False)
class Ask:
    """Call a custom model's `stream(messages, options)`, and then `receive_response()`."""

    model: Any
    messages: Any
    options: Options


@attrs.frozen
class Read:
    """Wait for the body's next bytes, for at most `seconds` unless that is `None`.

    Then call `receive_data`, `receive_eof`, `receive_timeout` or `receive_failure`.
    """

    seconds: float | None


@attrs.frozen
class Sleep:
    """Wait before the next request."""

    seconds: float


@attrs.frozen
class Close:
    """Let go of the request and of any response, unread. One follows each `Send` or `Ask`."""


class Headers(UserDict[str, str]):
    """A response's headers, by names in any case."""

    def __init__(self, fields: Mapping[str, str]) -> None:
        # aiohttp keeps bytes that are not UTF-8 as half surrogates, which can't be printed.
        self.data = {
            n.lower(): value.encode(errors="replace").decode() for n, value in fields.items()
        }

    def __getitem__(self, name: str) -> str:
        return self.data[name.lower()]

    def __contains__(self, name: object) -> bool:
        return str(name).lower() in self.data


@attrs.define(repr=False)
class Attempt:
    """One request's outcome, filled in as the adapter reports it."""

    status: int | None = None
    headers: Mapping[str, str] = attrs.Factory(dict)
    unix_time: float | None = None
    is_success: bool = False
    rest: bytearray = attrs.Factory(bytearray)
    """An error's body, or what follows the reply's ending. It is read until `deadline`."""
    deadline: float | None = None
    failure: Exception | None = None
    hung_up: bool = False

    def explain_failure(self, timeouts: Timeouts, waited: float) -> None:
        """Each library has its own error for a time-out. The time that passed tells it in all."""
        if (cause := self.failure) is None:
            return
        # The frames hold the request and the stream. The error that the caller handles is not ours.
        for link in walk_chain(cause, skip=sys.exception()):
            link.with_traceback(None)
        if timeouts.read and waited >= timeouts.read and not isinstance(cause, StreamfoldError):
            self.failure = timeouts.read_error()
            self.failure.__cause__ = None if cause.args == self.failure.args else cause

    def take_error(self, url: str, secrets: list[str]) -> StreamfoldError:
        """Why no body came: an error status, or else the transport's failure."""
        parts = urlsplit(url)
        origin = f"{parts.scheme}://{parts.netloc}"
        cause, self.failure = self.failure, None
        error: StreamfoldError
        if self.status is not None and not self.is_success:
            body = bytes(self.rest)
            error = http_error(self.status, self.headers, body, secrets=secrets, now=self.unix_time)
            if self.status in (404, 405):
                # The usual cause is a wrong base URL or dialect, which the server can't know.
                error.args = (f"{error} (from POST {origin}{parts.path})",)
            return error
        assert cause is not None
        if isinstance(cause, StreamfoldError):
            return cause
        # Under trio, the layers above an SSLError have no message.
        words = next(filter(None, map(str, walk_chain(cause))), type(cause).__name__)
        words = "; ".join([words, *getattr(cause, "__notes__", ())])
        error = TransportError(f"no response from {origin}: {words}")
        error.__cause__ = cause
        return error
