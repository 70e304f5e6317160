"""`serve` for asyncio and trio, and the two loops that it shares with `StreamResponse`."""

import asyncio
import contextvars
import math
import weakref
from collections.abc import AsyncIterable, AsyncIterator, Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

import anyio

from streamfold import MisuseError, Writer
from streamfold.pacing import Finish, Head, Pacer, Wait

from ._serving import CLOSE_SECONDS, log_failures

EventT = TypeVar("EventT")

# The loop refers to its tasks only weakly.
_readers: set[asyncio.Task[None]] = set()


class _AsyncioLoop:
    """One task's sleep, which another can end, and the two things that anyio has no call for.

    A timer for each sleep would cost more than writing the event that ends it. So a timer stays
    set, and may end a later sleep early.
    """

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self.time = self._loop.time
        self._woken = self._loop.create_future()
        self._timer: asyncio.TimerHandle | None = None
        self._timer_due = math.inf

    async def sleep_until(self, deadline: float) -> None:
        if deadline < self._timer_due:
            self._timer_due = deadline
            if self._timer is not None:
                self._timer.cancel()
            self._timer = self._loop.call_at(deadline, self._ring, context=contextvars.Context())
        self._woken = self._loop.create_future()
        await self._woken

    def wake(self) -> None:
        if not self._woken.done():
            self._woken.set_result(None)

    def spawn(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        task = self._loop.create_task(work())
        _readers.add(task)
        task.add_done_callback(_readers.discard)

    def call_from_any_thread(self, function: Callable[[], None]) -> None:
        self._loop.call_soon_threadsafe(function)

    def _ring(self) -> None:
        self._timer_due = math.inf
        self.wake()


class _TrioLoop:
    def __init__(self) -> None:
        import trio

        self._trio = trio
        self.time = trio.current_time
        self.call_from_any_thread = trio.lowlevel.current_trio_token().run_sync_soon
        self._woken = trio.Event()

    async def sleep_until(self, deadline: float) -> None:
        self._woken = self._trio.Event()
        with self._trio.move_on_at(deadline):
            await self._woken.wait()

    def wake(self) -> None:
        self._woken.set()

    def spawn(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        self._trio.lowlevel.spawn_system_task(work, context=contextvars.copy_context())


class Relay:
    """A pacer between two tasks: one runs `read`, and the other sends each `next_step`."""

    def __init__(self, stream: AsyncIterable[Any], pacer: Pacer[Any]) -> None:
        is_asyncio = anyio.get_cancelled_exc_class() is asyncio.CancelledError
        self.loop = _AsyncioLoop() if is_asyncio else _TrioLoop()
        self._stream = stream
        self._pacer = pacer
        self._reading = anyio.CancelScope()
        self._has_room: anyio.Event | None = None
        self._has_read = anyio.Event()

    async def read(self) -> None:
        try:
            with self._reading:
                await self._read(aiter(self._stream))
        except Exception as error:
            self._pacer.receive_failure(error)
        finally:
            self._pacer.receive_eof()
            self.loop.wake()
            self._has_read.set()

    async def next_step(self) -> Head | bytes | Finish:
        while isinstance(step := self._pacer.next_step(self.loop.time()), Wait):
            await self.loop.sleep_until(step.until)
        self._make_room()
        return step

    def abandon(self) -> None:
        self._pacer.receive_disconnect()
        self._make_room()
        self.loop.wake()
        if not self._pacer.wants_events:
            self._reading.cancel()

    def abandon_soon(self) -> None:
        with suppress(RuntimeError):  # The event loop has ended, and the reader with it.
            self.loop.call_from_any_thread(self.abandon)

    async def stop(self) -> None:
        """Abandon the response, and wait for the stream to close, even under cancellation."""
        self.abandon()
        if not self._pacer.wants_events:
            with anyio.move_on_after(CLOSE_SECONDS, shield=True):
                await self._has_read.wait()

    async def _read(self, events: AsyncIterator[Any]) -> None:
        pacer = self._pacer
        try:
            async for event in events:
                pacer.receive_event(event)
                if pacer.has_news:
                    self.loop.wake()
                while pacer.is_full:
                    self._has_room = anyio.Event()
                    await self._has_room.wait()
                if not pacer.wants_events:
                    break
        finally:
            if aclose := getattr(events, "aclose", None):
                with anyio.move_on_after(CLOSE_SECONDS, shield=True):
                    await aclose()

    def _make_room(self) -> None:
        if self._has_room is not None:
            self._has_room.set()
            self._has_room = None


class AsyncBody(AsyncIterator[bytes]):
    """A response's bytes, as they become due.

    Closing it closes the stream. So does dropping it, or cancelling a task that waits for it.
    """

    def __init__(self, relay: Relay) -> None:
        self._relay = relay
        self._abandon = weakref.finalize(self, relay.abandon_soon)
        self._abandon.atexit = False

    async def __anext__(self) -> bytes:
        try:
            step = await self._relay.next_step()
        except BaseException:
            await self.aclose()
            raise
        if isinstance(step, bytes):
            return step
        assert isinstance(step, Finish)
        await self.aclose()
        raise step.error or StopAsyncIteration

    async def aclose(self) -> None:
        """Close the stream, and wait until it has closed."""
        self._abandon.detach()
        await self._relay.stop()

    def close(self) -> None:
        """Start to close the stream, from any thread or callback. Django does so by itself."""
        self._abandon()


def check_stream(stream: object) -> None:
    if not isinstance(stream, AsyncIterable):
        raise MisuseError(
            "async code serves a stream of streamfold_io.asyncio or streamfold_io.trio, "
            f"or another async iterable of events, not {type(stream).__name__}"
        )


async def serve(
    stream: AsyncIterable[EventT],
    writer: Writer[EventT],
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

    relay.loop.spawn(read)
    try:
        head = await relay.next_step()
        if isinstance(head, Finish) and head.error is not None:
            raise head.error
    except BaseException:
        await relay.stop()
        raise
    assert isinstance(head, Head)
    return head.status, head.headers, AsyncBody(relay)
