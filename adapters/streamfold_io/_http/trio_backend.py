"""The default client's sockets under trio, as httpcore2 network streams.

httpcore2's own send the whole request before they read. If the server answers early and hangs up,
as with a 413, the failed send breaks trio's TLS stream, and the answer is lost.
"""

import math
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import httpcore2
import trio


async def connect_tcp(host: str, port: int, timeout: float | None) -> "_TrioStream":
    with _connecting(timeout):
        wire = _Wire(await trio.open_tcp_stream(host, port))
    return _TrioStream(wire, wire)


@contextmanager
def _connecting(timeout: float | None) -> Iterator[None]:
    try:
        with trio.fail_after(math.inf if timeout is None else timeout):
            yield
    except trio.TooSlowError as error:
        raise httpcore2.ConnectTimeout("timed out") from error
    except (OSError, trio.BrokenResourceError) as error:
        raise httpcore2.ConnectError(error) from error


class _Wire(trio.abc.Stream):
    """A socket that holds what is sent until the next read, and sends only until it is answered."""

    def __init__(self, stream: trio.SocketStream) -> None:
        self._stream = stream
        self.socket = stream.socket
        self.unsent = bytearray()

    async def send_all(self, data: bytes | bytearray | memoryview) -> None:
        self.unsent += data

    async def receive_some(self, max_bytes: int | None = None) -> bytes | bytearray:
        if self.unsent:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._cancel_when_answered, nursery.cancel_scope)
                await self._send_unsent()
                nursery.cancel_scope.cancel()
        return await self._stream.receive_some(max_bytes)

    async def wait_send_all_might_not_block(self) -> None:
        await trio.lowlevel.checkpoint()

    async def aclose(self) -> None:
        await self._stream.aclose()

    async def _send_unsent(self) -> None:
        with suppress(OSError, trio.ClosedResourceError):  # The read will tell what happened.
            while self.unsent:
                sent = await self.socket.send(self.unsent)
                del self.unsent[:sent]

    async def _cancel_when_answered(self, scope: trio.CancelScope) -> None:
        with suppress(OSError, trio.ClosedResourceError):
            await trio.lowlevel.wait_readable(self.socket)
        scope.cancel()


class _TrioStream(httpcore2.AsyncNetworkStream):
    """The wire, beneath any layers of TLS."""

    def __init__(self, top: trio.abc.Stream, wire: _Wire) -> None:
        self._top = top
        self._wire = wire
        self.socket = wire.socket

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        if timeout is not None:  # Only a SOCKS handshake has one. The driver times all other reads.
            with _connecting(timeout):
                return await self.read(max_bytes)
        try:
            return bytes(await self._top.receive_some(max_bytes))
        except (trio.BrokenResourceError, trio.ClosedResourceError) as error:
            raise httpcore2.ReadError(error) from error

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        try:
            await self._top.send_all(buffer)
        except (trio.BrokenResourceError, trio.ClosedResourceError) as error:
            raise httpcore2.WriteError(error) from error

    def abort(self) -> None:
        self.socket.close()

    async def start_tls(
        self,
        ssl_context: ssl.SSLContext,
        server_hostname: str | None = None,
        timeout: float | None = None,
    ) -> "_TrioStream":
        secure = trio.SSLStream(
            self._top, ssl_context, server_hostname=server_hostname, https_compatible=True
        )
        with _connecting(timeout):
            await secure.do_handshake()
        return _TrioStream(secure, self._wire)

    def get_extra_info(self, info: str) -> Any:
        if info == "socket":
            return self.socket
        if info == "is_readable":
            return self.socket.is_readable() or self._has_leftovers()
        return None

    def _has_leftovers(self) -> bool:
        """Part of the last request, or bytes that TLS took from the socket and has not given us."""
        layer: Any = self._top
        while isinstance(layer, trio.SSLStream):
            if layer._incoming.pending:  # trio has no public name for its buffer.
                return True
            layer = layer.transport_stream
        return bool(self._wire.unsent)
