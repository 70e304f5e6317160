"""`serve` for asyncio and trio, and the two loops that it shares with `StreamResponse`."""

import asyncio
import contextvars
import math
import weakref
from collections.abc import AsyncIterable, AsyncIterator, Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import anyio

from streamfold import MisuseError
from streamfold.pacing import Finish, Head, Pacer, Wait

from ._serving import CLEAN_UP_SECONDS, WAKING_SECONDS, log_failures

if TYPE_CHECKING:
    from streamfold import Writer

EventT = TypeVar("EventT")

_readers: set[asyncio.Task[None]] = set()  # asyncio refers to its tasks only weakly.


class _Asyncio:
    """What anyio lacks, and two things that it takes a third of an event's cost to look up."""

    def __init__(self) -> None:
        loop = asyncio.get_running_loop()
        self.time, self.new_event = loop.time, asyncio.Event
        self.call_from_any_thread = loop.call_soon_threadsafe

    def spawn(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        _readers.add(task := asyncio.create_task(work()))
        task.add_done_callback(_readers.discard)


class _Trio:
    def __init__(self) -> None:
        import trio

        self.time, self.new_event = trio.current_time, trio.Event
        self.call_from_any_thread = trio.lowlevel.current_trio_token().run_sync_soon
        self.spawn = partial(trio.lowlevel.spawn_system_task, context=contextvars.copy_context())


class Relay:
    """A pacer between two tasks: one runs `read`, and the other sends each `next_step`."""

    def __init__(self, stream: AsyncIterable[Any], pacer: Pacer[Any]) -> None:
        is_asyncio = anyio.get_cancelled_exc_class() is asyncio.CancelledError
        self.loop = _Asyncio() if is_asyncio else _Trio()
        self.pacer = pacer
        self._stream = stream
        self._reading = anyio.CancelScope()
        self._alarm = anyio.CancelScope()
        self._changed: Any = None
        self._has_read = False

    async def read(self) -> None:
        try:
            with self._reading:
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(self._ring_alarms)
                    try:
                        await self._read(aiter(self._stream))
                    except Exception as error:
                        self.pacer.receive_failure(error)
                    self._reading.cancel()
        finally:
            self.pacer.receive_eof()
            self._has_read = True
            self._notify()

    async def next_step(self) -> Head | bytes | Finish:
        while isinstance(step := self.pacer.next_step(self.loop.time()), Wait):
            # A timer for each wait would cost more than the event that ends it.
            if step.until < self._alarm.deadline:
                self._alarm.deadline = step.until
            await self._wait()
        self._notify()  # There is room again.
        return step

    def abandon(self) -> None:
        self.pacer.receive_disconnect()
        self._notify()
        if not self.pacer.wants_events:
            self._reading.cancel()

    def abandon_soon(self) -> None:
        with suppress(RuntimeError):  # The event loop has ended, and the reader with it.
            self.loop.call_from_any_thread(self.abandon)

    async def stop(self, seconds: float) -> None:
        """Abandon the response, and wait a while for the reader, even under cancellation."""
        self.abandon()
        with anyio.move_on_after(seconds, shield=True):
            while not self._has_read:
                await self._wait()

    async def _read(self, events: AsyncIterator[Any]) -> None:
        try:
            async for event in events:
                self.pacer.receive_event(event)
                if self.pacer.has_news:
                    self._notify()
                    while self.pacer.is_full:
                        await self._wait()
                if not self.pacer.wants_events:
                    break
        finally:
            if aclose := getattr(events, "aclose", None):
                with anyio.move_on_after(CLEAN_UP_SECONDS, shield=True):
                    await aclose()

    async def _ring_alarms(self) -> None:
        while True:
            with self._alarm:
                await anyio.sleep(math.inf)
            self._alarm = anyio.CancelScope()
            self._notify()

    def _wait(self) -> Any:
        if self._changed is None:
            self._changed = self.loop.new_event()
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
        weakref.finalize(self, relay.abandon_soon)

    async def __anext__(self) -> bytes:
        try:
            step = await self._relay.next_step()
            if isinstance(step, bytes):
                return step
            assert isinstance(step, Finish)
            raise step.error or StopAsyncIteration
        except BaseException:
            await self._relay.stop(WAKING_SECONDS)
            raise

    async def aclose(self) -> None:
        """Close the stream, and wait until it has closed."""
        await self._relay.stop(CLEAN_UP_SECONDS)

    def close(self) -> None:
        """Start to close the stream, from any thread or callback. Django does so by itself."""
        self._relay.abandon_soon()


def check_stream(stream: object) -> None:
    if not isinstance(stream, AsyncIterable):
        raise MisuseError(
            "async code serves a stream of streamfold_io.asyncio or streamfold_io.trio, "
            f"or another async iterable of events, not {type(stream).__name__}"
        )


async def serve(
    stream: AsyncIterable[EventT],
    writer: "Writer[EventT]",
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
    relay = Relay(stream, Pacer(writer, frame_rate=frame_rate, keep_alive=keep_alive))

    async def read() -> None:
        await relay.read()
        log_failures(relay.pacer)

    relay.loop.spawn(read)
    try:
        head = await relay.next_step()
        if isinstance(head, Finish) and head.error is not None:
            raise head.error
    except BaseException:
        await relay.stop(WAKING_SECONDS)
        raise
    assert isinstance(head, Head)
    return head.status, head.headers, AsyncBody(relay)
