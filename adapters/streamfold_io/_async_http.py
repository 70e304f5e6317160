"""A response body over an async httpx2 client, on asyncio or trio."""

import os
import threading
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import AsyncExitStack

import anyio
import anyio.lowlevel
import anyio.to_thread
import httpx2

from streamfold import MAX_ERROR_BODY_BYTES

from ._async_body import AsyncBody
from ._async_stream import CLOSE_SECONDS, AsyncSource
from ._exchange import (
    DRAIN_BYTES,
    DRAIN_SECONDS,
    ERROR_BODY_SECONDS,
    NETWORK_FAILURES,
    Exchange,
    check_client,
)
from ._pool import Lease, Pool


class AsyncHTTPSource(AsyncSource):
    failures = NETWORK_FAILURES

    def __init__(self, exchange: Exchange, client: httpx2.AsyncClient | None) -> None:
        check_client(client, httpx2.AsyncClient)
        self.timeouts = exchange.timeouts
        self._exchange = exchange
        self._client = client
        self._body: AsyncBody | None = None
        self._cleanup = AsyncExitStack()

    async def open(self) -> AsyncIterator[bytes]:
        client = self._client
        if client is None:
            pool = await _default_pool()
            lease = pool.lease(self._exchange.origin)
            self._cleanup.push_async_callback(_give_back, pool, lease)
            client = lease.client
        while (delay := await self._attempt(client)) is not None:
            await anyio.sleep(delay)
        assert self._body is not None
        return self._body.chunks

    async def drain(self) -> None:
        assert self._body is not None
        await self._body.read_briefly(DRAIN_BYTES, DRAIN_SECONDS)

    async def aclose(self) -> None:
        async with self._cleanup:
            if self._body is not None:
                await self._body.aclose()

    async def _attempt(self, client: httpx2.AsyncClient) -> float | None:
        """Send once. Returns `None` on success, or else the wait before the next attempt."""
        response = await self._send(client)
        if isinstance(response, Exception):
            return self._exchange.delay_after_failure(response)
        self._body = AsyncBody(response)
        if response.is_success:
            return None
        report = await self._body.read_briefly(MAX_ERROR_BODY_BYTES, ERROR_BODY_SECONDS)
        with anyio.move_on_after(CLOSE_SECONDS, shield=True):
            await self._body.aclose()
        return self._exchange.delay_after_status(response, report)

    async def _send(self, client: httpx2.AsyncClient) -> httpx2.Response | Exception:
        exchange = self._exchange
        signature = (
            await anyio.to_thread.run_sync(exchange.sign, abandon_on_cancel=True)
            if exchange.signer is not None
            else {}
        )
        # httpx2's read time-out would set a timer for every read. The driver's costs far less.
        request = exchange.build_attempt(client, signature, read_timeout=None)
        with anyio.move_on_after(exchange.timeouts.read):
            try:
                return await client.send(request, stream=True, follow_redirects=False)
            except NETWORK_FAILURES as cause:
                return cause
        return exchange.timeouts.read_error()


async def _give_back(pool: Pool[httpx2.AsyncClient], lease: Lease[httpx2.AsyncClient]) -> None:
    for client in pool.give_back(lease):
        await client.aclose()


class _LoopState(threading.local):
    """The pool of the event loop that last ran in this thread. The next loop replaces it."""

    owner: object = None
    pool: Pool[httpx2.AsyncClient]
    keeper: AsyncGenerator[None]


_state = _LoopState()


async def _default_pool() -> Pool[httpx2.AsyncClient]:
    owner = (os.getpid(), anyio.lowlevel.current_token())
    if _state.owner != owner:
        _state.owner = owner
        _state.pool = Pool(httpx2.AsyncClient)
        _state.keeper = _keep_until_shutdown(_state.pool)
        await anext(_state.keeper)
    return _state.pool


async def _keep_until_shutdown(pool: Pool[httpx2.AsyncClient]) -> AsyncGenerator[None]:
    """asyncio and trio have one exit hook in common: both close suspended async generators."""
    try:
        yield
    finally:
        with anyio.CancelScope(shield=True):
            for client in pool.retire():
                await client.aclose()
