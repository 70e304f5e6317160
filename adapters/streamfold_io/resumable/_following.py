"""Reading a recording while it grows. Each page has its own place, so none waits for another."""

import asyncio
from collections.abc import AsyncGenerator

from streamfold import TruncatedError

from ._recording import BodyEnding, Recording

Served = tuple[int, dict[str, str], AsyncGenerator[bytes, None]]

_MAX_CHUNK_BYTES = 64 * 1024


class LiveRecording(Recording):
    """A recording that tasks can wait for. Whoever changes it calls `notify`."""

    def __init__(self) -> None:
        super().__init__()
        self._waiters: set[asyncio.Future[None]] = set()

    def notify(self) -> None:
        for waiter in self._waiters:
            if not waiter.done():
                waiter.set_result(None)

    async def wait(self) -> None:
        waiter = asyncio.get_running_loop().create_future()
        self._waiters.add(waiter)
        try:
            await waiter
        finally:
            self._waiters.remove(waiter)

    async def wait_for_head(self) -> None:
        while self.head is None:
            await self.wait()

    def response(self, offset: int = 0) -> Served:
        assert self.head is not None
        return self.head.status, dict(self.head.headers), self._chunks_from(offset)

    async def _chunks_from(self, offset: int) -> AsyncGenerator[bytes, None]:
        while True:
            if offset < len(self.body):
                chunk = bytes(self.body[offset : offset + _MAX_CHUNK_BYTES])
                offset += len(chunk)
                yield chunk
            elif self.ending is None:
                await self.wait()
            elif self.ending is BodyEnding.BROKEN:
                raise TruncatedError("the answer failed in a format that has no error of its own")
            else:
                return
