"""The two loops of a `Pacer` under asyncio or trio, for every kind of async response."""

import asyncio
import math
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from functools import partial
from typing import Any

import anyio

from streamfold import MisuseError, Partial
from streamfold.pacing import Finish, Head, Pacer, Wait

from .._driver.asynchronous import Hooks
from .._driver.shared import before_waiting
from .clean_up import CLEAN_UP_SECONDS, WAKING_SECONDS, Activity, log_overrun

SendStep = Callable[[Head | bytes], Awaitable[None]]

_TOGETHER_SECONDS = 0.0005  # Events that are closer than this came in one read.
_CHECK_SECONDS = 0.05  # How often to look at a generator whose events are no longer wanted.


def check_stream(stream: object) -> None:
    if not isinstance(stream, AsyncIterable):
        raise MisuseError(
            "async code serves a stream of streamfold_io.asyncio or streamfold_io.trio, "
            f"or another async iterable of events, not {type(stream).__name__}"
        )


class _Interruption:
    """Cancels the code in its `with` block once, so that a `finally` there can still await.

    A cancel scope cancels every await in it. So there are two, and as soon as the outer has been
    cancelled, the inner shields the code from it. The inner's deadline limits the clean-up.
    """

    def __init__(self) -> None:
        self._outer = anyio.CancelScope()
        self._inner = anyio.CancelScope()
        self._task: asyncio.Task[Any] | None = None
        self._earlier_cancels = 0
        self.is_over = False
        """The code has been interrupted, or has begun its clean-up without that."""

    @contextmanager
    def around(self, *, shield: bool) -> Iterator[None]:
        if is_asyncio() and (task := asyncio.current_task()) is not None:
            self._task = task
            self._earlier_cancels = task.cancelling()
        self._outer.shield = shield
        with self._outer, self._inner:
            yield
        if self._inner.cancel_called:
            log_overrun()

    def attempt(self) -> None:
        """It misses a task that is shielded, or whose wait has just ended.

        asyncio shows that, so the caller can try again. Under trio the code runs to its next event.
        """
        if not self._was_cancelled():
            self._inner.shield = False
            self._outer.cancel()
            self._inner.shield = True
        if self._task is None or self._was_cancelled():
            self.begin_clean_up()

    def begin_clean_up(self) -> None:
        if not self.is_over:
            self.is_over = True
            self._inner.shield = True
            self._inner.deadline = anyio.current_time() + CLEAN_UP_SECONDS

    def _was_cancelled(self) -> bool:
        return self._task is not None and self._task.cancelling() > self._earlier_cancels


class Relay:
    """A pacer between two tasks: the reader runs `read`, and the sender sends each `next_step`."""

    def __init__(self, stream: AsyncIterable[Any], pacer: Pacer[Any]) -> None:
        self._stream = stream
        self._pacer = pacer
        self._activity = Activity(pacer)
        self._interruption = _Interruption()
        self._has_read = False
        self._is_winding_down = False
        self._changed: Any = None
        self._sender_is_asleep = False
        self._reader_is_sending = False
        self._last_event_time = -math.inf
        self._last_came_with_another = False
        # anyio would take a third of an event's cost to look up the clock and the class of `Event`.
        if is_asyncio():
            from ..asyncio import _AsyncioHooks

            self._hooks: Hooks = _AsyncioHooks()
            self._time = asyncio.get_running_loop().time
            self._new_event: Any = asyncio.Event
            self.spawn: Any = self._hooks.spawn
        else:
            import trio

            from ..trio import _TrioHooks

            self._hooks = _TrioHooks()
            self._time = trio.current_time
            self._new_event = trio.Event
            self.spawn = partial(trio.lowlevel.spawn_system_task, context=copy_context())

    async def read(self, send: SendStep | None = None) -> None:
        """Give the stream's events to the pacer, and close the stream.

        With `send`, the reader sends a lone delta itself, which saves waking the sender. It is then
        shielded from cancellation, and the sender must be `overseeing` it.
        """
        token = before_waiting.set(self._activity.note_stream)
        try:
            with self._interruption.around(shield=send is not None):
                await self._read_and_close(aiter(self._stream), send)
        except Exception as error:
            self._pacer.receive_failure(error)
        finally:
            before_waiting.reset(token)
            self._pacer.receive_eof()
            self._has_read = True
            self._notify()

    async def next_step(self) -> Head | bytes | Finish:
        while True:
            while self._reader_is_sending:
                await self._wait()
            now = self._time()
            step = self._pacer.next_step(now)
            if not isinstance(step, Wait):
                self._notify()  # There is room again.
                return step
            self._hooks.patience = step.until - now
            self._sender_is_asleep = True
            with self._hooks:
                await self._wait()
            self._sender_is_asleep = False

    @contextmanager
    def overseeing(self) -> Iterator[None]:
        """If the sender is cancelled or fails in this block, the reader is brought to an end."""
        try:
            yield
        finally:
            self.abandon()
            self._start_winding_down()

    def abandon(self) -> None:
        """Nothing more will be sent."""
        self._pacer.receive_disconnect()
        self._hooks.stop()
        self._end_early()

    def abandon_soon(self) -> None:
        """`abandon`, from any thread or finalizer."""
        self._call_soon(self.abandon)

    def stop(self) -> None:
        """End the response early, with the format's clean ending."""
        self._activity.is_stopped = True
        self._pacer.receive_stop()
        self._end_early()

    def stop_soon(self) -> None:
        """`stop`, from any thread."""
        self._call_soon(self.stop)

    async def close(self, seconds: float) -> None:
        """Abandon the response, and wait a while for the reader, even under cancellation."""
        self.abandon()
        with anyio.move_on_after(seconds, shield=True):
            await self.wait_for_reader()

    async def wait_for_reader(self) -> None:
        while not self._has_read:
            await self._wait()

    async def _read_and_close(self, events: AsyncIterator[Any], send: SendStep | None) -> None:
        pacer = self._pacer
        try:
            if not pacer.wants_events:
                return
            async for event in events:
                self._activity.is_cleaning_up = False
                pacer.receive_event(event)
                if pacer.has_news:
                    if send is not None and self._reader_should_send(event):
                        await self._send_from_reader(send)
                    else:
                        self._notify()
                    while pacer.is_full:
                        await self._wait()
                if not pacer.wants_events:
                    break
        finally:
            self._interruption.begin_clean_up()
            if aclose := getattr(events, "aclose", None):
                await aclose()

    def _reader_should_send(self, event: object) -> bool:
        """Events that come together are left to the sender, which makes one write of them.

        The first of a batch looks like a lone event, so it is judged by the batch before it.
        Previews are left too, so that the reader goes on and a slow client skips some.
        """
        if self._last_came_with_another and not self._sender_is_asleep:
            return False  # The batch goes on, so the cost of reading the clock is saved.
        now = self._time()
        came_with_another = now - self._last_event_time < _TOGETHER_SECONDS
        is_alone = not came_with_another and not self._last_came_with_another
        self._last_event_time = now
        self._last_came_with_another = came_with_another
        return is_alone and self._sender_is_asleep and not isinstance(event, Partial)

    async def _send_from_reader(self, send: SendStep) -> None:
        step = self._pacer.next_step(self._last_event_time)
        if isinstance(step, (Wait, Finish)):
            self._notify()
            return
        self._reader_is_sending = True
        try:
            await send(step)
        except BaseException:
            self._pacer.receive_disconnect()  # The bytes are lost, so no others may follow them.
            raise
        finally:
            self._reader_is_sending = False
        if self._pacer.has_news or not self._sender_is_asleep:
            self._notify()

    def _end_early(self) -> None:
        self._notify()
        if not self._pacer.wants_events:
            self._start_winding_down()

    def _start_winding_down(self) -> None:
        if not self._has_read and not self._is_winding_down:
            self._is_winding_down = True
            self._hooks.spawn(self._wind_down)

    async def _wind_down(self) -> None:
        """Interrupt the reader, unless it gets to an event or to its end within its grace."""
        started = self._time()
        while not self._has_read and not self._interruption.is_over:
            grace = self._activity.grace_seconds()
            if self._reader_is_sending:
                grace = WAKING_SECONDS  # A send that takes longer is to a client that is stuck.
            if self._time() - started >= min(grace, CLEAN_UP_SECONDS):
                self._interruption.attempt()
                if grace == math.inf and self._interruption.is_over:
                    log_overrun()
            with anyio.move_on_after(_CHECK_SECONDS):
                await self.wait_for_reader()

    def _call_soon(self, function: Callable[[], None]) -> None:
        async def call() -> None:
            function()

        if not self._has_read:
            self._hooks.spawn(call)

    def _wait(self) -> Any:
        if self._changed is None:
            self._changed = self._new_event()
        return self._changed.wait()

    def _notify(self) -> None:
        self._sender_is_asleep = False
        if self._changed is not None:
            self._changed.set()
            self._changed = None


def is_asyncio() -> bool:
    return anyio.get_cancelled_exc_class() is asyncio.CancelledError
