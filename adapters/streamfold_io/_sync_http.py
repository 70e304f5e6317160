"""A response body over a sync httpx2 client."""

import atexit
import functools
import os
import socket
import threading
from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import Any

import httpx2

from streamfold import MAX_ERROR_BODY_BYTES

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
        self._pool: Pool[httpx2.Client] | None = None
        self._lease: Lease[httpx2.Client] | None = None
        self._response: httpx2.Response | None = None
        self._body: Generator[bytes] | None = None
        self._breaker: _Breaker | None = None
        self._interrupted = threading.Event()

    def open(self) -> Iterator[bytes]:
        if self._client is None:
            self._pool = _default_pool(os.getpid())
            self._lease = self._pool.lease(self._exchange.origin)
        else:
            self._lease = Lease(self._client, self._exchange.origin)
        while (delay := self._attempt(self._lease)) is not None:
            if self._interrupted.wait(delay):
                return iter(())
        assert self._body is not None
        return self._body

    def interrupt(self) -> None:
        self._interrupted.set()
        if self._breaker is not None:
            self._breaker.trip()

    def drain(self) -> None:
        if self._breaker is not None and self._breaker.armed:
            self._read_briefly(DRAIN_BYTES, DRAIN_SECONDS)

    def close(self) -> None:
        try:
            self._close_response()
        finally:
            if self._pool is not None and self._lease is not None:
                for client in self._pool.give_back(self._lease):
                    client.close()

    def _attempt(self, lease: Lease[httpx2.Client]) -> float | None:
        """Send once. Returns `None` on success, or else the wait before the next attempt."""
        exchange = self._exchange
        request = exchange.build_attempt(
            lease.client, exchange.sign(), read_timeout=exchange.timeouts.read
        )
        self._breaker = breaker = _Breaker(lease)
        if self._interrupted.is_set():
            return 0
        request.extensions["trace"] = breaker.follow
        try:
            self._response = response = lease.client.send(
                request, stream=True, follow_redirects=False
            )
        except NETWORK_FAILURES as error:
            cause = error
        else:
            breaker.attach(response.extensions.get("network_stream"))
            self._body = self._read_body(response)
            if response.is_success:
                return None
            body = self._read_briefly(MAX_ERROR_BODY_BYTES, ERROR_BODY_SECONDS)
            self._close_response()
            return exchange.delay_after_status(response, body)
        return exchange.delay_after_failure(cause)

    def _read_body(self, response: httpx2.Response) -> Generator[bytes]:
        try:
            yield from response.iter_bytes()
        except httpx2.ReadTimeout as error:
            raise self._exchange.timeouts.read_error() from error

    def _read_briefly(self, max_bytes: int, seconds: float) -> bytes:
        """What comes of the body's remainder within these bounds. A failure just ends it."""
        assert self._body is not None
        assert self._breaker is not None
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


class _Breaker:
    """Lets another thread end one attempt, by shutting its socket down.

    That is safe only while the attempt has the socket to itself: on HTTP/1.1, from the first
    header until the connection returns to its pool. httpcore2's trace events mark both moments.
    """

    def __init__(self, lease: Lease[httpx2.Client]) -> None:
        self.armed = False
        self._lease = lease
        self._tripped = False
        self._lock = threading.RLock()

    def follow(self, event: str, details: dict[str, Any]) -> None:
        with self._lock:
            if event.endswith((".connect_tcp.complete", ".start_tls.complete")):
                self.attach(details["return_value"])
            elif event == "http11.send_request_headers.started":
                self.armed = True
                self._shut_down_if_due()
            elif event == "http11.response_closed.started":
                self.armed = False

    def attach(self, network_stream: Any) -> None:
        if network_stream is not None:
            with self._lock:
                self._lease.last_socket = network_stream.get_extra_info("socket")
                self._shut_down_if_due()

    def trip(self) -> None:
        with self._lock:
            self._tripped = True
            self._shut_down_if_due()

    def _shut_down_if_due(self) -> None:
        if self._tripped and self.armed and self._lease.last_socket is not None:
            with suppress(OSError):
                # SSLSocket's own method would also drop the TLS layer under the reader.
                socket.socket.shutdown(self._lease.last_socket, socket.SHUT_RDWR)


@functools.cache
def _default_pool(process_id: int) -> Pool[httpx2.Client]:
    """One for each process: a forked child must not write to its parent's connections."""
    pool = Pool(httpx2.Client)

    @atexit.register
    def close_idle_clients() -> None:
        for client in pool.retire():
            client.close()

    return pool
