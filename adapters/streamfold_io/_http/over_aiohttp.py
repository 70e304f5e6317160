"""The transport over the caller's `aiohttp.ClientSession`."""

import asyncio
import io
import os
from contextlib import suppress
from typing import Any, Self

import aiohttp
import attrs
from aiohttp.http import HttpProcessingError
from yarl import URL

from streamfold import MisuseError

from ..transport import AsyncResponse, Attempt
from .sockets import hang_up

_WATCH_SECONDS = 0.25


@attrs.frozen
class AiohttpTransport:
    failures = (aiohttp.ClientError, HttpProcessingError, OSError)
    disconnects = (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError)
    _session: aiohttp.ClientSession

    async def send(self, attempt: Attempt) -> AsyncResponse:
        attempt.hide("", self._session.headers.items())
        _close_kept_connections_with_leftovers(self._session)
        try:
            response = await self._session.post(
                URL(attempt.url, encoded=attempt.url.isascii()),  # As it was signed.
                headers=attempt.headers,
                data=io.BytesIO(attempt.body),  # aiohttp warns of large `bytes`.
                # Its default would end any request after five minutes, however well it goes.
                timeout=aiohttp.ClientTimeout(total=None, sock_connect=attempt.timeouts.connect),
                allow_redirects=False,
                raise_for_status=False,
                auto_decompress=True,
            )
        except aiohttp.ClientResponseError as error:
            # Not chained: it holds the request's URL and headers.
            attempt.hide(str(error.request_info.url), error.request_info.headers.items())
            failure: Exception = aiohttp.ClientConnectionError(error.message)
        except ValueError as error:
            if isinstance(error, self.failures):  # A bad certificate is both.
                raise
            failure = MisuseError(f"aiohttp refuses the request: {error}")
        else:
            attempt.hide(str(response.url), response.request_info.headers.items())
            body = _AiohttpBody(response)
            return AsyncResponse(response.status, response.headers, body, body.aclose)
        raise failure


def _close_kept_connections_with_leftovers(session: aiohttp.ClientSession) -> None:
    """aiohttp gives the next request a response that came while the connection was idle.

    That happens when a proxy writes one twice. The idle connections have no public name.
    """
    for kept in getattr(session.connector, "_conns", {}).values():
        for protocol, _ in kept:
            if protocol.should_close:
                protocol.close()


class _AiohttpBody:
    """Works round two habits of aiohttp's reader, either of which would spoil a reply."""

    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response
        self._content: Any = response.content
        self._is_waiting = False
        self._process_id = os.getpid()
        self._watch(was_stuck=False)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        self._is_waiting = True
        try:
            chunk: bytes = await self._content.readany()
        except AiohttpTransport.failures as failure:
            # aiohttp raises a failure ahead of the bytes that came before it.
            chunk = b""
            # `set_exception` is not documented. Without it, only these last bytes are lost.
            with suppress(Exception):
                self._content.set_exception(None)
                chunk = self._content.read_nowait()
                self._content.set_exception(failure)
            if not chunk:
                raise
        finally:
            self._is_waiting = False
        if not chunk:
            raise StopAsyncIteration
        return chunk

    async def aclose(self) -> None:
        self._timer.cancel()
        connection = self._response.connection  # At the body's end, it went back to the pool.
        transport = None if connection is None else connection.transport
        if transport is not None and self._process_id == os.getpid():
            hang_up(transport.get_extra_info("socket"))
        self._response.close()

    def _watch(self, was_stuck: bool) -> None:
        """At a bad chunk size, aiohttp hangs up, but leaves the body's reader waiting."""
        connection: Any = self._response.connection
        is_stuck = self._is_waiting and connection is not None and connection.closed
        if is_stuck and was_stuck:  # A proper ending reaches the reader within one period.
            with suppress(Exception):  # Not documented either. Without it, the cause is vaguer.
                self._content.set_exception(connection.protocol.exception())
            self._response.close()
        else:
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(_WATCH_SECONDS, self._watch, is_stuck)
