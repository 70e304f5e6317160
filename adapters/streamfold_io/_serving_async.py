"""`serve` for asyncio and trio, and the two loops that it shares with `StreamResponse`."""

import asyncio
import contextvars
import math
import weakref
from collections.abc import AsyncIterable, AsyncIterator, Callable
from contextlib import suppress
from typing import Any, TypeVar

import anyio

from streamfold import MisuseError, Writer
from streamfold.pacing import Finish, Head, Pacer, Wait

from ._serving import CLEAN_UP_SECONDS, WAKING_SECONDS, log_failures

EventT = TypeVar("EventT")

_readers: set[asyncio.Task[None]] = set()  # asyncio refers to its tasks only weakly.


class Relay:
    """A pacer between two tasks: one runs `read`, and the other sends each `next_step`."""

    def __init__(self, stream: AsyncIterable[Any], pacer: Pacer[Any]) -> None:
        self.pacer = pacer
        self._stream = stream
        self._reading = anyio.CancelScope()
        self._alarm = anyio.CancelScope()
        self._changed: anyio.Event | None = None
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
        while isinstance(step := self.pacer.next_step(anyio.current_time()), Wait):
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

    async def _wait(self) -> None:
        self._changed = self._changed or anyio.Event()
        await self._changed.wait()

    def _notify(self) -> None:
        if self._changed is not None:
            self._changed.set()
            self._changed = None


class AsyncBody(AsyncIterator[bytes]):
    """A response's bytes, as they become due.

    Closing it closes the stream. So does dropping it, or cancelling a task that waits for it.
    """

    def __init__(self, relay: Relay, abandon_soon: Callable[[], None]) -> None:
        self._relay = relay
        self._abandon_soon = weakref.finalize(self, abandon_soon)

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
        self._abandon_soon()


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
    relay = Relay(stream, Pacer(writer, frame_rate=frame_rate, keep_alive=keep_alive))
    body = AsyncBody(relay, _start_reading(relay))
    try:
        head = await relay.next_step()
        if isinstance(head, Finish) and head.error is not None:
            raise head.error
    except BaseException:
        await body.aclose()
        raise
    assert isinstance(head, Head)
    return head.status, head.headers, body


def _start_reading(relay: Relay) -> Callable[[], None]:
    """Read in a task that outlives the caller. Returns a way to abandon it from any thread."""

    async def read() -> None:
        await relay.read()
        log_failures(relay.pacer)

    def abandon_soon() -> None:
        with suppress(RuntimeError):  # The event loop has ended, and the reader with it.
            call_soon(relay.abandon)

    call_soon: Callable[[Callable[[], None]], object]
    if anyio.get_cancelled_exc_class() is asyncio.CancelledError:
        _readers.add(task := asyncio.create_task(read()))
        task.add_done_callback(_readers.discard)
        call_soon = task.get_loop().call_soon_threadsafe
    else:
        from trio import lowlevel

        lowlevel.spawn_system_task(read, context=contextvars.copy_context())
        call_soon = lowlevel.current_trio_token().run_sync_soon
    return abandon_soon
