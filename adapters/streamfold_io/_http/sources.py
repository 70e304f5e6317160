"""A response body as a stream's source: send until an attempt succeeds, then read, then close."""

import threading
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import suppress
from time import monotonic
from typing import Protocol

import anyio

from streamfold import MAX_ERROR_BODY_BYTES, TransportError

from .._sources import CLOSE_SECONDS, AsyncSource, Source
from ..transport import AsyncResponse, Attempt, Response
from . import as_async_transport, as_transport
from .exchange import Exchange

# The wait for the end of the body after the reply's own ending, to keep the connection.
_DRAIN_SECONDS = 0.25
_DRAIN_BYTES = 64 * 1024
_ERROR_BODY_SECONDS = 5.0


class AiohttpSession(Protocol):
    """Stands for `aiohttp.ClientSession` in annotations, since aiohttp may not be installed."""

    @property
    def cookie_jar(self) -> object: ...
    @property
    def connector_owner(self) -> bool: ...


class HTTPSource(Source):
    def __init__(self, exchange: Exchange, client: object) -> None:
        self._transport = as_transport(client)
        self.failures = self._transport.failures
        self._exchange = exchange
        self._attempt: Attempt | None = None
        self._response: Response | None = None
        self._chunks: Iterator[bytes] = iter(())
        self._interrupted = threading.Event()

    def open(self) -> Iterator[bytes]:
        while (delay := self._try_once()) is not None:
            if self._interrupted.wait(delay):
                break
        return self._chunks

    def interrupt(self) -> None:
        self._interrupted.set()
        if (attempt := self._attempt) is not None:
            attempt.interrupt()

    def drain(self) -> None:
        if self._attempt is not None and self._attempt.interruptible:
            self._read_briefly(_DRAIN_BYTES, _DRAIN_SECONDS)

    def close(self) -> None:
        if self._attempt is not None:
            self._attempt.on_interrupt(None)  # The connection may pass to another stream.
        response, self._response, self._chunks = self._response, None, iter(())
        if response is not None:
            with suppress(*self.failures):
                response.close()

    def _try_once(self) -> float | None:
        """Returns `None` on success, or else the wait before the next attempt."""
        exchange = self._exchange
        self.close()
        started = monotonic()
        try:
            self._attempt = exchange.build_attempt(exchange.sign())
            if self._interrupted.is_set():  # It reached the previous attempt, and not this one.
                return 0
            started = monotonic()
            with exchange.quiet_logs():
                self._response = response = self._transport.send(self._attempt)
        except TransportError as error:
            return exchange.delay_after_failure(error, self._transport)
        except self.failures as cause:
            self.close()
            return exchange.delay_after_failure(self.explain(cause, started), self._transport)
        self._chunks = iter(response.chunks)
        if exchange.accept(response.status, response.headers):
            return None
        report = self._read_briefly(MAX_ERROR_BODY_BYTES, _ERROR_BODY_SECONDS)
        self.close()
        return exchange.delay_after_status(report)

    def explain(self, cause: Exception, started: float) -> Exception:
        """Each library has its own error for a time-out. The time that passed tells it in all."""
        timeouts = self._exchange.timeouts
        if timeouts.read is None or monotonic() - started < timeouts.read:
            return cause
        error = timeouts.read_error()
        error.__cause__ = cause
        return error

    def _read_briefly(self, max_bytes: int, seconds: float) -> bytes:
        """What comes of the body's remainder within these bounds. A failure just ends it."""
        assert self._attempt is not None
        data = bytearray()
        deadline = monotonic() + seconds
        # The read time-out was fixed when the request was sent, so a shorter one needs a timer.
        timer = threading.Timer(seconds, self._attempt.interrupt)
        timer.start()
        try:
            with suppress(*self.failures):
                for chunk in self._chunks:
                    data += chunk
                    if len(data) >= max_bytes or monotonic() > deadline:
                        break
        finally:
            timer.cancel()
        return bytes(data)


class AsyncHTTPSource(AsyncSource):
    def __init__(self, exchange: Exchange, client: object) -> None:
        self._transport = as_async_transport(client)
        self.failures = self._transport.failures
        self._exchange = exchange
        self._response: AsyncResponse | None = None
        self._chunks: AsyncIterator[bytes] | None = None

    async def open(self) -> AsyncIterator[bytes]:
        while (delay := await self._try_once()) is not None:
            await anyio.sleep(delay)
        assert self._chunks is not None
        return self._chunks

    async def drain(self) -> None:
        await self._read_briefly(_DRAIN_BYTES, _DRAIN_SECONDS)

    async def aclose(self) -> None:
        response, self._response, self._chunks = self._response, None, None
        if response is not None:
            with anyio.move_on_after(CLOSE_SECONDS, shield=True), suppress(*self.failures):
                await response.aclose()

    async def _try_once(self) -> float | None:
        """Returns `None` on success, or else the wait before the next attempt."""
        exchange = self._exchange
        await self.aclose()
        try:
            attempt = exchange.build_attempt(await self._sign())
            with exchange.quiet_logs(), anyio.move_on_after(exchange.timeouts.read):
                self._response = await self._transport.send(attempt)
        except TransportError as error:
            return exchange.delay_after_failure(error, self._transport)
        except self.failures as cause:
            return exchange.delay_after_failure(cause, self._transport)
        if (response := self._response) is None:
            return exchange.delay_after_failure(exchange.timeouts.read_error(), self._transport)
        self._chunks = aiter(response.chunks)
        if exchange.accept(response.status, response.headers):
            return None
        report = await self._read_briefly(MAX_ERROR_BODY_BYTES, _ERROR_BODY_SECONDS)
        await self.aclose()
        return exchange.delay_after_status(report)

    async def _sign(self) -> Mapping[str, str]:
        if self._exchange.signer is None:
            return {}
        from anyio.to_thread import run_sync  # Here, so that sync code starts sooner.

        return await run_sync(self._exchange.sign, abandon_on_cancel=True)

    async def _read_briefly(self, max_bytes: int, seconds: float) -> bytes:
        """What comes of the body's remainder within these bounds. A failure just ends it."""
        assert self._chunks is not None
        data = bytearray()
        with anyio.move_on_after(seconds), suppress(*self.failures):
            async for chunk in self._chunks:
                data += chunk
                if len(data) >= max_bytes:
                    break
        return bytes(data)
