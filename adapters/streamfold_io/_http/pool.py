"""The default client's idle connections, with one pool for each process and each event loop.

httpcore2's pool walks all its connections at the start and end of each request, which is quadratic
for many streams at once. Here an attempt has a connection to itself, and only idle ones are pooled.
"""

import atexit
import functools
import os
import threading
from collections.abc import AsyncGenerator
from contextlib import closing
from typing import Any

from anyio.lowlevel import current_token

from .links import Link
from .routes import Route

_MAX_IDLE_CONNECTIONS = 100


class Pool:
    """The idle connections, oldest first.

    There is no lock, since a finalizer may give a connection back at any point in any thread. A
    connection belongs to whoever pops it from the dict.
    """

    def __init__(self) -> None:
        self._idle: dict[Link, bool] = {}
        self._capacity = _MAX_IDLE_CONNECTIONS

    def take(self, route: Route) -> Any:
        for link in reversed(self._idle.copy()):
            is_usable = link.route == route and not link.connection.has_expired()
            if is_usable and self._idle.pop(link, False):
                return link
        return None

    def give_back(self, link: Link) -> None:
        if link.is_reusable():
            self._idle[link] = True
            self._evict()
        else:
            link.close()

    def close(self) -> None:
        """Connections that are still in use close as they come back."""
        self._capacity = 0
        self._evict()

    def _evict(self) -> None:
        for link in self._idle.copy():
            if len(self._idle) <= self._capacity and not link.connection.has_expired():
                break
            if self._idle.pop(link, False):
                link.close()


@functools.cache
def process_pool(process_id: int) -> Pool:
    """One for each process: a forked child must not write to its parent's connections."""
    pool = Pool()
    atexit.register(pool.close)
    return pool


_thread = threading.local()


async def loop_pool() -> Pool:
    """Each thread has the pool of the event loop that last ran in it."""
    owner = (os.getpid(), current_token().native_token)
    if getattr(_thread, "owner", None) != owner:
        _thread.owner = owner
        _thread.pool = Pool()
        _thread.keeper = _keep_until_shutdown(_thread.pool)
        await anext(_thread.keeper)
    return _thread.pool  # type: ignore[no-any-return]


async def _keep_until_shutdown(pool: Pool) -> AsyncGenerator[None]:
    """asyncio and trio have one exit hook in common: both close suspended async generators."""
    with closing(pool):
        yield
