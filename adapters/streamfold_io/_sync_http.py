"""A response body over a sync httpx2 client."""

import atexit
import functools
import os
import threading
from collections.abc import Generator, Iterator
from contextlib import ExitStack, suppress

import httpx2

from streamfold import MAX_ERROR_BODY_BYTES

from ._breaker import Breaker
from ._exchange import (
    DRAIN_BYTES,
    DRAIN_SECONDS,
    ERROR_BODY_SECONDS,
    NETWORK_FAILURES,
    Exchange,
    check_client,
)
from ._pool import Lease, Pool
from ._sync_stream import Source


class HTTPSource(Source):
    failures = NETWORK_FAILURES

    def __init__(self, exchange: Exchange, client: httpx2.Client | None) -> None:
        check_client(client, httpx2.Client)
        self.timeouts = exchange.timeouts
        self._exchange = exchange
        self._client = client
        self._lease: Lease[httpx2.Client] | None = None
        self._response: httpx2.Response | None = None
        self._body: Generator[bytes] | None = None
        self._breaker = Breaker(None)
        self._interrupted = threading.Event()
        self._cleanup = ExitStack()

    def open(self) -> Iterator[bytes]:
        client = self._client
        if client is None:
            pool = _default_pool(os.getpid())
            self._lease = pool.lease(self._exchange.origin)
            self._cleanup.callback(_give_back, pool, self._lease)
            client = self._lease.client
        while (delay := self._attempt(client)) is not None:
            if self._interrupted.wait(delay):
                return iter(())
        assert self._body is not None
        return self._body

    def interrupt(self) -> None:
        self._interrupted.set()
        self._breaker.trip()

    def drain(self) -> None:
        if self._breaker.armed:
            self._read_briefly(DRAIN_BYTES, DRAIN_SECONDS)

    def close(self) -> None:
        with self._cleanup:
            self._close_response()

    def _attempt(self, client: httpx2.Client) -> float | None:
        """Send once. Returns `None` on success, or else the wait before the next attempt."""
        self._breaker = Breaker(self._lease)
        if self._interrupted.is_set():  # It tripped the previous breaker, and not this one.
            return 0
        response = self._send(client)
        if isinstance(response, Exception):
            return self._exchange.delay_after_failure(response)
        self._response = response
        self._body = self._read_body(response)
        self._breaker.attach(response.extensions.get("network_stream"))
        if response.is_success:
            return None
        report = self._read_briefly(MAX_ERROR_BODY_BYTES, ERROR_BODY_SECONDS)
        self._close_response()
        return self._exchange.delay_after_status(response, report)

    def _send(self, client: httpx2.Client) -> httpx2.Response | Exception:
        exchange = self._exchange
        request = exchange.build_attempt(
            client, exchange.sign(), read_timeout=exchange.timeouts.read
        )
        request.extensions["trace"] = self._breaker.follow
        try:
            return client.send(request, stream=True, follow_redirects=False)
        except NETWORK_FAILURES as cause:
            return cause

    def _read_body(self, response: httpx2.Response) -> Generator[bytes]:
        try:
            yield from response.iter_bytes()
        except httpx2.ReadTimeout as error:
            raise self._exchange.timeouts.read_error() from error

    def _read_briefly(self, max_bytes: int, seconds: float) -> bytes:
        """What comes of the body's remainder within these bounds. A failure just ends it."""
        assert self._body is not None
        data = bytearray()
        # httpcore2 fixes the read time-out when the body starts, so a shorter one needs a timer.
        timer = threading.Timer(seconds, self._breaker.trip)
        timer.start()
        try:
            with suppress(*NETWORK_FAILURES):
                for chunk in self._body:
                    data += chunk
                    if len(data) >= max_bytes:
                        break
        finally:
            timer.cancel()
        return bytes(data)

    def _close_response(self) -> None:
        with suppress(*NETWORK_FAILURES):
            if self._body is not None:
                self._body.close()
            if self._response is not None:
                self._response.close()


def _give_back(pool: Pool[httpx2.Client], lease: Lease[httpx2.Client]) -> None:
    for client in pool.give_back(lease):
        client.close()


@functools.cache
def _default_pool(process_id: int) -> Pool[httpx2.Client]:
    """One for each process: a forked child must not write to its parent's connections."""
    pool = Pool(httpx2.Client)

    @atexit.register
    def close_idle_clients() -> None:
        for client in pool.retire():
            client.close()

    return pool
