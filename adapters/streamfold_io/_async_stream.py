"""The async driver: it reads, feeds the machine, hands over events and closes.

No cancel scope or timer is open while the consumer has control. What asyncio and trio do
differently on the way of each read is in their `Hooks`; everything else goes through anyio.
"""

import abc
import weakref
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import suppress
from functools import partial
from time import monotonic
from types import TracebackType
from typing import Any, Self

import anyio

from streamfold import Machine, MisuseError, StreamfoldError, Timeouts

from ._stream import EOF, BaseStream, EventT

CLOSE_SECONDS = 5.0
_INTERRUPTED = object()


class Hooks(abc.ABC):
    """One stream's tie to the running event loop, and a context manager around each of its waits.

    A wait ends early, with no exception, after `patience` seconds or on `interrupt()`.
    """

    patience: float | None = None

    checkpoint: Callable[[], Awaitable[None]] | None = None
    """Awaited before each event, if the library expects that of an iterator."""

    @abc.abstractmethod
    def __enter__(self) -> None: ...

    @abc.abstractmethod
    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> bool: ...

    @abc.abstractmethod
    def interrupt(self) -> None:
        """End the current wait."""

    @abc.abstractmethod
    def spawn(self, cleanup: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Run `cleanup` in a task of its own. A finalizer calls this, from any thread."""

    def stop(self) -> None:  # noqa: B027
        """No more waits will come."""


class AsyncSource:
    """Where an `AsyncStream` reads. This one borrows the caller's iterable, and closes nothing."""

    timeouts: Timeouts | None = None
    failures: tuple[type[Exception], ...] = ()
    """The exceptions of a read that end the machine. Any other passes through."""

    def __init__(self, start: Callable[[], AsyncIterable[Any]]) -> None:
        self._start = start

    async def open(self) -> AsyncIterator[Any]:
        chunks = self._start()
        if not isinstance(chunks, AsyncIterable):
            raise MisuseError(
                f"an async adapter reads an async iterable of chunks, not {type(chunks).__name__}"
            )
        return aiter(chunks)

    async def drain(self) -> None:
        """Read on briefly after the machine's ending, if that saves a connection."""

    async def aclose(self) -> None:
        """Let go of whatever `open` acquired."""


class AsyncCustomModelSource(AsyncSource):
    """The iterator of a custom model, which was made for this stream and ends with it."""

    _pieces: AsyncIterator[Any] | None = None

    async def open(self) -> AsyncIterator[Any]:
        self._pieces = await super().open()
        return self._pieces

    async def aclose(self) -> None:
        if aclose := getattr(self._pieces, "aclose", None):
            await aclose()


class AsyncStream(BaseStream[EventT]):
    """An async iterator of events, and an async context manager that closes it.

    The source opens on entering, or else at the first event. It closes before the last event, on
    any exception or cancellation, on `aclose()`, and when the stream is collected.
    """

    _hooks: Hooks

    def __init__(
        self,
        machine: Machine[EventT],
        receive: Callable[[Any], None],
        source: AsyncSource,
        hooks_type: type[Hooks],
    ) -> None:
        super().__init__(machine, receive, source.timeouts)
        self._source = source
        self._hooks_type = hooks_type
        self._checkpoint: Callable[[], Awaitable[None]] | None = None
        self._chunks: AsyncIterator[Any] | None = None
        self._finalizer: weakref.finalize[..., Any] | None = None
        self._waiting = False
        self._released: anyio.Event | None = None

    async def __aenter__(self) -> Self:
        if self._finalizer is None and not self._closed:
            await self._use_source(self._open)
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> EventT:
        if self._checkpoint is not None:
            try:
                await self._checkpoint()
            except BaseException:
                await self.aclose()
                raise
        while (event := next(self._events, None)) is None:
            if not (self._closed or self._machine.finished):
                await self._use_source(self._open if self._chunks is None else self._read)
                self._events = self._machine.events()
            elif not self._refill():
                raise StopAsyncIteration
        return event

    async def aclose(self) -> None:
        """Close the source, even under cancellation. Any task may call this, any number of times.

        A reader gets the events that had arrived and then, unless they include the last one, a
        `TruncatedError`. In `stream_object` that error comes inside an `Invalid`.
        """
        self._closed = True
        if self._waiting:
            # The reader is inside the source. It releases on its way out.
            if self._released is None:
                self._released = anyio.Event()
                self._hooks.interrupt()
            with anyio.move_on_after(CLOSE_SECONDS, shield=True):
                await self._released.wait()
        elif self._finalizer is not None and self._finalizer.detach():
            try:
                await _release(self._source, self._hooks)
            finally:
                if self._released is not None:
                    self._released.set()

    async def _use_source(self, step: Callable[[], Awaitable[None]]) -> None:
        if self._waiting:
            raise MisuseError("another task is already reading this stream")
        self._waiting = True
        try:
            await step()
        except BaseException:
            self._closed = True
            raise
        finally:
            self._waiting = False
            if self._closed or self._machine.finished:
                await self.aclose()

    async def _open(self) -> None:
        self._hooks = hooks = self._hooks_type()
        self._checkpoint = hooks.checkpoint
        cleanup = partial(_release_abandoned, self._source, hooks)
        self._finalizer = weakref.finalize(self, hooks.spawn, cleanup)
        self._finalizer.atexit = False
        try:
            with hooks:
                self._chunks = await self._source.open()
        except StreamfoldError as error:
            self._take_failure_to_open(error)
        if self._timeouts is not None:
            hooks.patience = self._timeouts.read

    async def _read(self) -> None:
        assert self._chunks is not None
        started = monotonic()
        chunk = _INTERRUPTED
        try:
            with self._hooks:
                chunk = await self._chunks.__anext__()
        except StopAsyncIteration:
            chunk = EOF
        except self._source.failures as cause:
            self._take_failure(cause)
            return
        if chunk is not _INTERRUPTED:
            self._take(chunk, started)
            if self._machine.finished and not self._closed:
                with self._hooks:
                    await self._source.drain()
        elif not self._closed:
            assert self._timeouts is not None
            self._take_failure(self._timeouts.read_error())


async def _release(source: AsyncSource, hooks: Hooks) -> None:
    hooks.stop()
    with anyio.move_on_after(CLOSE_SECONDS, shield=True):
        await source.aclose()


async def _release_abandoned(source: AsyncSource, hooks: Hooks) -> None:
    with suppress(Exception):  # No caller is left to tell, and it would bring down a trio run.
        await _release(source, hooks)
