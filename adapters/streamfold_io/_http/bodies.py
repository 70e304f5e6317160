"""The body of a response to the default client, read with h11.

httpcore2 would pass each HTTP chunk, which is often one token, through three generators. Here all
that one read brought is one piece. And the usual read, which holds only whole chunks, skips h11,
since h11 takes longer over a token than all of streamfold's own parsing does.
"""

import re
from collections.abc import Awaitable, Callable
from typing import Self

import h11
import httpcore2

_READ_BYTES = 64 * 1024
# Not of the last chunk, whose size is 0, nor of one with extensions. Those are left to h11.
_CHUNK_SIZE = re.compile(rb"([1-9a-fA-F][0-9a-fA-F]{0,7})\r\n")


def _data_of_whole_chunks(received: bytes) -> bytes:
    r"""`b"2\r\nHi\r\n1\r\n!\r\n"` gives `b"Hi!"`. Anything but whole chunks gives nothing."""
    pieces = []
    position = 0
    while position < len(received):
        size = _CHUNK_SIZE.match(received, position)
        if size is None:
            return b""
        start = size.end()
        end = start + int(size[1], 16)
        position = end + 2
        if received[end:position] != b"\r\n":
            return b""
        pieces.append(received[start:end])
    return b"".join(pieces)


class _H11Body:
    def __init__(self, parser: h11.Connection, response: httpcore2.Response) -> None:
        self._parser = parser
        # A decompressor gives nothing of a piece that has damage, so good ones must stay apart.
        self._may_join = all(name.lower() != b"content-encoding" for name, _ in response.headers)
        self._needs_data = False  # Some may have come with the head.
        self._has_ended = False
        self._is_between_chunks = False
        self._failure: h11.RemoteProtocolError | None = None

    def _take(self, received: bytes) -> bytes:
        """The part of the body that one read completes."""
        whole_chunks = _data_of_whole_chunks(received) if self._may_join else b""
        if whole_chunks and self._is_between_chunks:
            return whole_chunks
        self._parser.receive_data(received)
        events = self._next_data_events()
        piece = _joined(events)
        # h11 does not tell where it stands. But if it has just read the same whole chunks as we
        # did, it is between two, and will never miss those that we take from there on.
        agrees = bool(whole_chunks) and piece == whole_chunks
        self._is_between_chunks = agrees and events[0].chunk_start
        return piece

    def _next_data_events(self) -> list[h11.Data]:
        """What h11 has of the body. A fault is raised only after the bytes before it."""
        if self._failure is not None:
            raise httpcore2.RemoteProtocolError(self._failure)
        self._needs_data = False
        events = []
        try:
            while isinstance(event := self._parser.next_event(), h11.Data):
                events.append(event)
                if not self._may_join:
                    return events
        except h11.RemoteProtocolError as failure:
            self._failure = failure.with_traceback(None)
            return events
        self._needs_data = event is h11.NEED_DATA
        self._has_ended = not self._needs_data
        return events


def _joined(events: list[h11.Data]) -> bytes:
    return b"".join([event.data for event in events])


class BlockingBody(_H11Body):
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
                piece = self._take(self._read(_READ_BYTES))
            else:
                piece = _joined(self._next_data_events())
            if piece:
                return piece
        raise StopIteration


class AwaitedBody(_H11Body):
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
                piece = self._take(await self._read(_READ_BYTES))
            else:
                piece = _joined(self._next_data_events())
            if piece:
                return piece
        raise StopAsyncIteration
