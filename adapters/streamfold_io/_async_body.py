"""Reads and closes the body of one async httpx2 response."""

from collections.abc import AsyncGenerator, AsyncIterator, Awaitable
from contextlib import AsyncExitStack, suppress
from typing import Self

import anyio
import httpx2

from ._exchange import NETWORK_FAILURES

# More than httpcore2 can have buffered: it reads 64 KiB at a time.
_UNWIND_BYTES = 128 * 1024


class AsyncBody:
    """`chunks` yields the decoded body."""

    def __init__(self, response: httpx2.Response) -> None:
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        self._response = response
        # Going to the stream itself saves a generator and its bookkeeping on every read.
        self._raw = self.chunks = aiter(response.stream)
        if response.is_stream_consumed:  # An event hook or a mock has read and decoded it.
            self._raw = self.chunks = response.aiter_bytes()
        elif "content-encoding" in response.headers:
            decoder = httpx2.Response(200, headers=response.headers, stream=_Borrowed(self._raw))
            self.chunks = decoder.aiter_bytes()

    async def read_briefly(self, max_bytes: int, seconds: float) -> bytes:
        """What comes of the remainder within these bounds. A failure just ends it."""
        return await _read_briefly(self.chunks, max_bytes, seconds)

    async def aclose(self) -> None:
        with suppress(*NETWORK_FAILURES):
            async with AsyncExitStack() as last_to_first:
                for chunks in (self._raw, self.chunks):
                    if isinstance(chunks, AsyncGenerator):
                        last_to_first.push_async_callback(chunks.aclose)
                # Closing httpx2's generator would drop httpcore2's unfinished, and trio warns of
                # that. A read that is cancelled at once unwinds them all.
                last_to_first.push_async_callback(_read_briefly, self._raw, _UNWIND_BYTES, 0)
                await self._response.aclose()


class _Borrowed(httpx2.AsyncByteStream):
    """Lends chunks to httpx2's decoders, without letting them close the generator."""

    def __init__(self, chunks: AsyncIterator[bytes]) -> None:
        self._chunks = chunks

    def __aiter__(self) -> Self:
        return self

    def __anext__(self) -> Awaitable[bytes]:
        return anext(self._chunks)


async def _read_briefly(chunks: AsyncIterator[bytes], max_bytes: int, seconds: float) -> bytes:
    data = bytearray()
    with anyio.move_on_after(seconds), suppress(*NETWORK_FAILURES):
        async for chunk in chunks:
            data += chunk
            if len(data) >= max_bytes:
                break
    return bytes(data)
