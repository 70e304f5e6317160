"""The default clients.

httpx2's pool walks all its connections at the start and end of each request, which is quadratic
for many streams at once. So each stream leases a client of its own, with a single connection, and
only idle ones are pooled. They all share one TLS context.
"""

import functools
import socket
import ssl
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Generic, TypeVar

import attrs
import httpx2

ClientT = TypeVar("ClientT", httpx2.Client, httpx2.AsyncClient)

_MAX_IDLE_LEASES = 100


@attrs.define(eq=False)
class Lease(Generic[ClientT]):
    """A client that serves one stream at a time, and only for one origin."""

    client: ClientT
    origin: str
    last_socket: socket.socket | None = None
    """Kept by sync code, which can only end a blocked read through its socket."""


class Pool(Generic[ClientT]):
    """The idle leases, oldest first.

    There is no lock, since a finalizer may give a lease back at any point in any thread. A lease
    belongs to whoever pops it from the dict.
    """

    def __init__(self, client_type: type[ClientT]) -> None:
        self._client_type: type[ClientT] = client_type
        self._idle: dict[Lease[ClientT], bool] = {}
        self._capacity = _MAX_IDLE_LEASES

    def lease(self, origin: str) -> Lease[ClientT]:
        for lease in reversed(self._idle.copy()):
            if lease.origin == origin and self._idle.pop(lease, False):
                return lease
        no_cookies = CookieJar(DefaultCookiePolicy(allowed_domains=[]))
        return Lease(self._client_type(verify=_tls_context(), cookies=no_cookies), origin)

    def give_back(self, lease: Lease[ClientT]) -> list[ClientT]:
        """Returns the clients that no longer fit, for the caller to close."""
        self._idle[lease] = True
        return self._evict()

    def retire(self) -> list[ClientT]:
        """Keep nothing from now on. Returns the idle clients, for the caller to close."""
        self._capacity = 0
        return self._evict()

    def _evict(self) -> list[ClientT]:
        idle = list(self._idle)
        surplus = idle[: max(0, len(idle) - self._capacity)]
        return [lease.client for lease in surplus if self._idle.pop(lease, False)]


@functools.cache
def _tls_context() -> ssl.SSLContext:
    """Loading the system's certificates takes tens of milliseconds, so it happens once."""
    return httpx2.create_ssl_context()
