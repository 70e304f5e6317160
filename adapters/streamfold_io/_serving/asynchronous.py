"""`serve` for asyncio and trio."""

import weakref
from collections.abc import AsyncIterable, AsyncIterator
from typing import Any, TypeVar

import streamfold
from streamfold.pacing import Finish, Pacer

from .clean_up import CLOSING_SECONDS, WAKING_SECONDS, log_failures
from .relay import Relay, check_stream

EventT = TypeVar("EventT")


class AsyncBody(AsyncIterator[bytes]):
    """A response's bytes, as they become due.

    Closing it closes the stream. So does dropping it, or cancelling a task that waits for it.
    """

    def __init__(self, relay: Relay) -> None:
        self._relay = relay
        weakref.finalize(self, relay.abandon_soon).atexit = False

    async def __anext__(self) -> bytes:
        data: bytes = await _take(self._relay)
        return data

    def stop(self) -> None:
        """End the answer early, with the format's clean ending. Any thread may call this."""
        self._relay.stop_soon()

    async def aclose(self) -> None:
        """Close the stream, and wait until it has closed."""
        await self._relay.close(CLOSING_SECONDS)

    def close(self) -> None:
        """Start to close the stream, from any thread or callback. Django does so by itself."""
        self._relay.abandon_soon()


async def _take(relay: Relay) -> Any:
    """Wait for the `Head`, and after it for the next bytes."""
    try:
        step = await relay.next_step()
        if isinstance(step, Finish):
            raise step.error or StopAsyncIteration
        return step
    except BaseException:
        await relay.close(WAKING_SECONDS)
        raise


async def serve(
    stream: AsyncIterable[EventT],
    writer: "streamfold.Writer[EventT]",
    *,
    frame_rate: float = 30,
    keep_alive: float | None = 15,
) -> tuple[int, dict[str, str], AsyncBody]:
    """The status, headers and body of a response that writes `stream` through `writer`.

    It waits for the first event or keep-alive, so that a failure before then is an HTTP error, and
    the app's own exception is raised here. `stream` is any async iterable of events. It is read in
    a task of its own, with a copy of the caller's context variables.
    """
    check_stream(stream)
    pacer = Pacer(writer, frame_rate=frame_rate, keep_alive=keep_alive)
    relay = Relay(stream, pacer)

    async def read() -> None:
        await relay.read()
        log_failures(pacer)

    relay.spawn(read)
    head = await _take(relay)
    return head.status, head.headers, AsyncBody(relay)
