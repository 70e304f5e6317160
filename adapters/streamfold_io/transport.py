"""The seam between the adapters and an HTTP library. Pass a transport as `client=`.

A transport sends one attempt and gives back the response. Retries, time-outs, limits, closing and
the hiding of keys stay with the adapter.
"""

import threading
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Protocol, TypeAlias

import attrs

from streamfold import Timeouts

if TYPE_CHECKING:
    import aiohttp
    import httpx2

__all__ = [
    "AsyncClient",
    "AsyncResponse",
    "AsyncTransport",
    "Attempt",
    "Client",
    "Response",
    "Transport",
]


@attrs.define(eq=False, repr=False)
class Attempt:
    """POST `body` to `url` with `headers`. Follow no redirect, and try only once.

    Apply `timeouts.connect`. A blocking transport also gives each read `timeouts.read`.
    """

    url: str
    headers: dict[str, str]
    body: bytes
    timeouts: Timeouts
    hide: Callable[[str, Iterable[tuple[str, str]]], object]
    """Takes the URL and headers as the library sends them, if it adds secrets of its own."""
    head_seconds: float | None = attrs.Factory(lambda self: self.timeouts.read, takes_self=True)
    """The time for the response's headers, which `first_token` or `total` can make shorter than a
    read's. If the attempt is `interruptible`, the adapter sees to it."""

    _wake: Callable[[], object] | None = attrs.field(default=None, init=False)
    _interrupted: bool = attrs.field(default=False, init=False)
    # Reentrant, since a finalizer may close a stream at any point in any thread.
    _lock: threading.RLock = attrs.field(factory=threading.RLock, init=False)

    def on_interrupt(self, wake: Callable[[], object] | None) -> None:
        """Say how another thread can end a blocked send or read, or `None` if it no longer may."""
        with self._lock:
            self._wake = wake
            if self._interrupted:
                self.interrupt()

    def interrupt(self) -> None:
        """End the attempt, now or once the transport says how. The sync adapter calls this."""
        with self._lock:
            self._interrupted = True
            if self._wake is not None:
                with suppress(Exception):  # The connection has ended by itself.
                    self._wake()

    @property
    def interruptible(self) -> bool:
        """Whether `interrupt` would take effect at once."""
        return self._wake is not None


@attrs.frozen(repr=False)
class Response:
    """A response of any status. `chunks` is its body as it arrives, with no compression left.

    `close` is called once. It frees the connection, and must not read the rest of the body.
    """

    status: int
    headers: Mapping[str, str]
    chunks: Iterable[bytes]
    close: Callable[[], object]
    limit_reads: Callable[[float], object] | None = attrs.field(default=None, kw_only=True)
    """Makes each later read fail after so many seconds. Without it, that takes a timer thread."""


@attrs.frozen(repr=False)
class AsyncResponse:
    """As `Response`, for asyncio and trio."""

    status: int
    headers: Mapping[str, str]
    chunks: AsyncIterable[bytes]
    aclose: Callable[[], Awaitable[object]]


class Transport(Protocol):
    """An HTTP library under the sync adapter."""

    @property
    def failures(self) -> tuple[type[Exception], ...]:
        """What sending and reading raise when the network fails. All else passes through."""

    def send(self, attempt: Attempt, /) -> Response:
        """Return once the response's headers have come."""


class AsyncTransport(Protocol):
    """An HTTP library under the asyncio or trio adapter, which ends a wait by cancelling it."""

    @property
    def failures(self) -> tuple[type[Exception], ...]:
        """What sending and reading raise when the network fails. All else passes through."""

    async def send(self, attempt: Attempt, /) -> AsyncResponse:
        """Return once the response's headers have come."""


Client: TypeAlias = "httpx2.Client | Transport"
"""What `client=` takes in sync code."""

AsyncClient: TypeAlias = "httpx2.AsyncClient | aiohttp.ClientSession | AsyncTransport"
"""What `client=` takes in async code."""
