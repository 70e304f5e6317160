"""`serve` for asyncio and trio, and the two loops that it shares with `StreamResponse`."""

import asyncio
import weakref
from collections.abc import AsyncIterable, AsyncIterator
from contextvars import copy_context
from functools import partial
from typing import Any, TypeVar

import anyio

import streamfold
from streamfold.pacing import Finish, Head, Pacer, Wait

from .._driver.asynchronous import Hooks
from .blocking import CLEAN_UP_SECONDS, WAKING_SECONDS, log_failures

EventT = TypeVar("EventT")


class Relay:
    """A pacer between two tasks: one runs `read`, and the other sends each `next_step`."""

    def __init__(self, stream: AsyncIterable[Any], pacer: Pacer[Any]) -> None:
        self._stream = stream
        self._pacer = pacer
        self._reading = anyio.CancelScope()
        self._has_read = False
        self._changed: Any = None
        # anyio would take a third of an event's cost to look up the clock and the class of `Event`.
        if anyio.get_cancelled_exc_class() is asyncio.CancelledError:
            from ..asyncio import _AsyncioHooks

            self._hooks: Hooks = _AsyncioHooks()
            self._time = asyncio.get_running_loop().time
            self._new_event: Any = asyncio.Event
            self.spawn: Any = self._hooks.spawn
        else:
            import trio

            from ..trio import _TrioHooks

            self._hooks, self._time, self._new_event = _TrioHooks(), trio.current_time, trio.Event
            self.spawn = partial(trio.lowlevel.spawn_system_task, context=copy_context())

    async def read(self) -> None:
        try:
            with self._reading:
                await self._read(aiter(self._stream))
        except Exception as error:
            self._pacer.receive_failure(error)
        finally:
            self._pacer.receive_eof()
            self._has_read = True
            self._notify()

    async def next_step(self) -> Head | bytes | Finish:
        while isinstance(step := self._pacer.next_step(now := self._time()), Wait):
            self._hooks.patience = step.until - now
            with self._hooks:
                await self._wait()
        self._notify()  # There is room again.
        return step

    async def take(self) -> Any:
        """Wait for the `Head`, and after it for the next bytes."""
        try:
            if isinstance(step := await self.next_step(), Finish):
                raise step.error or StopAsyncIteration
            return step
        except BaseException:
            await self.stop(WAKING_SECONDS)
            raise

    async def stop(self, seconds: float = 0) -> None:
        """Abandon the response, and wait a while for the reader, even under cancellation."""
        self._pacer.receive_disconnect()
        self._hooks.stop()
        self._notify()
        if not self._pacer.wants_events:
            self._reading.cancel()
        with anyio.move_on_after(seconds, shield=True):
            while not self._has_read:
                await self._wait()

    def stop_soon(self) -> None:
        if not self._has_read:
            self._hooks.spawn(self.stop)

    async def _read(self, events: AsyncIterator[Any]) -> None:
        try:
            async for event in events:
                self._pacer.receive_event(event)
                if self._pacer.has_news:
                    self._notify()
                    while self._pacer.is_full:
                        await self._wait()
                if not self._pacer.wants_events:
                    break
        finally:
            if aclose := getattr(events, "aclose", None):
                with anyio.move_on_after(CLEAN_UP_SECONDS, shield=True):
                    await aclose()

    def _wait(self) -> Any:
        if self._changed is None:
            self._changed = self._new_event()
        return self._changed.wait()

    def _notify(self) -> None:
        if self._changed is not None:
            self._changed.set()
            self._changed = None


class AsyncBody(AsyncIterator[bytes]):
    """A response's bytes, as they become due.

    Closing it closes the stream. So does dropping it, or cancelling a task that waits for it.
    """

    def __init__(self, relay: Relay) -> None:
        self._relay = relay
        weakref.finalize(self, relay.stop_soon).atexit = False

    async def __anext__(self) -> bytes:
        data: bytes = await self._relay.take()
        return data

    async def aclose(self) -> None:
        """Close the stream, and wait until it has closed."""
        await self._relay.stop(CLEAN_UP_SECONDS)

    def close(self) -> None:
        """Start to close the stream, from any thread or callback. Django does so by itself."""
        self._relay.stop_soon()


def check_stream(stream: object) -> None:
    if not isinstance(stream, AsyncIterable):
        raise streamfold.MisuseError(
            "async code serves a stream of streamfold_io.asyncio or streamfold_io.trio, "
            f"or another async iterable of events, not {type(stream).__name__}"
        )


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
    head = await relay.take()
    return head.status, head.headers, AsyncBody(relay)
