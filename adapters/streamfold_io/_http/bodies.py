"""The body of a response to the default client, read with h11.

httpcore2 would pass each HTTP chunk, which is often one token, through three generators. Here all
that one read brought is one piece.
"""

from collections.abc import Awaitable, Callable
from typing import Self

import h11
import httpcore2

_READ_BYTES = 64 * 1024


class _Body:
    def __init__(self, parser: h11.Connection, response: httpcore2.Response) -> None:
        self._parser = parser
        # A decompressor gives nothing of a piece that has damage, so good ones must stay apart.
        self._may_join = all(name.lower() != b"content-encoding" for name, _ in response.headers)
        self._needs_data = False  # Some may have come with the head.
        self._has_ended = False
        self._failure: h11.RemoteProtocolError | None = None

    def _parse(self) -> bytes:
        """All of the body that has come. A fault is raised only after the bytes before it."""
        if self._failure is not None:
            raise httpcore2.RemoteProtocolError(self._failure)
        pieces = []
        try:
            while type(event := self._parser.next_event()) is h11.Data:
                if not self._may_join:
                    self._needs_data = False
                    return bytes(event.data)
                pieces.append(event.data)
        except h11.RemoteProtocolError as failure:
            self._failure = failure.with_traceback(None)
            self._needs_data = False
        else:
            self._needs_data = event is h11.NEED_DATA
            self._has_ended = not self._needs_data
        return b"".join(pieces)


class BlockingBody(_Body):
    def __init__(
        self, parser: h11.Connection, response: httpcore2.Response, read: Callable[[int], bytes]
    ) -> None:
        super().__init__(parser, response)
        self._read = read

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> bytes:
        while not self._has_ended:
            if self._needs_data:
                self._parser.receive_data(self._read(_READ_BYTES))
            if piece := self._parse():
                return piece
        raise StopIteration


class AwaitedBody(_Body):
    def __init__(
        self,
        parser: h11.Connection,
        response: httpcore2.Response,
        read: Callable[[int], Awaitable[bytes]],
    ) -> None:
        super().__init__(parser, response)
        self._read = read

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        while not self._has_ended:
            if self._needs_data:
                self._parser.receive_data(await self._read(_READ_BYTES))
            if piece := self._parse():
                return piece
        raise StopAsyncIteration
