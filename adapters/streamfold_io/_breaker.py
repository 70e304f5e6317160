"""Lets another thread end a blocked sync request, by shutting its socket down.

That is safe only while the request has the socket to itself: on HTTP/1.1, from its first header
until the connection returns to the pool. httpcore2's trace events mark both moments. They name
the socket of a new connection. That of a reused one is known from its lease, or else once the
response arrives.
"""

import socket
import threading
from contextlib import suppress
from typing import Any

import httpx2

from ._pool import Lease


class Breaker:
    """Serves one attempt. `lease` is `None` for the caller's own client."""

    def __init__(self, lease: Lease[httpx2.Client] | None) -> None:
        self.armed = False
        self._lease = lease
        self._socket = None if lease is None else lease.last_socket
        self._tripped = False
        self._lock = threading.RLock()

    def follow(self, event: str, details: dict[str, Any]) -> None:
        """The callback for httpcore2's `trace` extension."""
        with self._lock:
            if event.endswith((".connect_tcp.complete", ".start_tls.complete")):
                self.attach(details["return_value"])
            elif event == "http11.send_request_headers.started":
                self.armed = True
                self._shut_down_if_due()
            elif event == "http11.response_closed.started":
                self.armed = False
                self._socket = None

    def attach(self, network_stream: Any) -> None:
        if network_stream is None:  # A mock has none.
            return
        with self._lock:
            self._socket = network_stream.get_extra_info("socket")
            if self._lease is not None:
                self._lease.last_socket = self._socket
            self._shut_down_if_due()

    def trip(self) -> None:
        """End the attempt now, or as soon as that is safe."""
        with self._lock:
            self._tripped = True
            self._shut_down_if_due()

    def _shut_down_if_due(self) -> None:
        if self._tripped and self.armed and self._socket is not None:
            with suppress(OSError):
                # SSLSocket's own method would also drop the TLS layer under the reader.
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)
