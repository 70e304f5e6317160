"""The async driver, and the functions of the asyncio and trio adapters, written once.

No cancel scope or timer is open while the consumer has control. What asyncio and trio do
differently on the way of each read is in their `Hooks`; everything else goes through anyio.
"""

from __future__ import annotations

import abc
import weakref
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Coroutine, Iterable
from contextlib import AbstractContextManager, suppress
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Any, Self, Unpack, overload

import anyio
import anyio.to_thread

from streamfold import (
    END,
    Done,
    Invalid,
    Machine,
    Messages,
    MisuseError,
    Model,
    ObjectEvent,
    Reply,
    ReplyEvent,
    ToolOutput,
    Valid,
)
from streamfold.call import (
    AsyncCustomModel,
    Call,
    CallState,
    Deliver,
    ObjectKeywords,
    Piece,
    Read,
    ReplyKeywords,
)

from ..transport import AsyncClient, Attempt
from .shared import (
    EOF,
    SILENCE,
    BaseSource,
    BaseStream,
    BaseTurn,
    EventT,
    T,
    before_waiting,
    check_machine_factory,
    new_call,
)
from .shared import collect_stream_object as collect

if TYPE_CHECKING:
    from streamfold import Schema

_CLOSE_SECONDS = 5.0
"""How long clean-up is shielded from cancellation."""

_DONE = CallState.DONE  # An enum is slow to give a member.


class Hooks(AbstractContextManager[None, bool]):
    """One stream's tie to the running event loop, and a context manager around each of its waits.

    A wait ends early, with no exception, after `patience` seconds or on `interrupt()`.
    """

    patience: float | None = None

    checkpoint: Callable[[], Awaitable[None]] | None = None
    """Awaited before each event, if the library expects that of an iterator."""

    @abc.abstractmethod
    def interrupt(self) -> None:
        """End the current wait."""

    @abc.abstractmethod
    def spawn(self, cleanup: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Run `cleanup` in a task of its own. A finalizer calls this, from any thread."""

    def stop(self) -> None:
        """No more waits will come."""


class _Source(BaseSource):
    is_async = True
    hooks: Hooks

    async def close(self) -> None:
        aclose = self._close
        self._close = None
        self.chunks = None
        if aclose is not None:
            with anyio.move_on_after(_CLOSE_SECONDS, shield=True), suppress(*self.failures):
                await aclose()

    async def release(self, *ignored: type[Exception]) -> None:
        with suppress(*ignored):
            self.hooks.stop()
            self.stop()
            await self.close()

    async def _send(self, attempt: Attempt) -> None:
        self.hooks.patience = attempt.head_seconds
        with self._sending(), self.hooks:
            if self._signer is not None:
                await anyio.to_thread.run_sync(self._sign, attempt, abandon_on_cancel=True)
            self._take_response(await self._transport.send(attempt))
        if self.call.state is CallState.SENT:
            self.call.receive_timeout()

    async def _sleep(self, seconds: float) -> None:
        self.hooks.patience = None
        with self.hooks:
            await anyio.sleep(seconds)


class AsyncStream(BaseStream[EventT]):
    """An async iterator of events, and an async context manager that closes it.

    The request is sent on entering, or else at the first event. The response closes before the
    last event, on any exception or cancellation, on `aclose()`, and when the stream is collected.
    """

    _source: _Source

    def __init__(self, source: _Source, hooks_type: type[Hooks]) -> None:
        super().__init__(source)
        self._hooks_type = hooks_type
        self._checkpoint: Callable[[], Awaitable[None]] | None = None
        self._finalizer: weakref.finalize[..., Any] | None = None
        self._waiting = False
        self._released: anyio.Event | None = None

    async def __aenter__(self) -> Self:
        if self._finalizer is None and not self._closed:
            await self._advance(until=CallState.READING)
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()

    def __aiter__(self) -> Self:
        self._is_iterated = True
        return self

    async def __anext__(self) -> EventT:
        if self._checkpoint is not None:
            try:
                await self._checkpoint()
            except BaseException:
                await self.aclose()
                raise
        while (event := next(self._events, None)) is None:
            if not await self._advance():
                raise StopAsyncIteration
        return event

    @overload
    async def result(self: AsyncStream[ReplyEvent], *, check: bool = True) -> Reply: ...
    @overload
    async def result(self: AsyncStream[ObjectEvent[T]]) -> T: ...
    async def result(self: AsyncStream[Any], *, check: bool = True) -> Any:
        """Read what is left, close the stream, and return the object or the checked `Reply`.

        Every failure raises. It also works after a loop over the stream, and more than once.
        With `check=False`, a reply that ended in a refusal or at a token limit is returned too.
        """
        while await anext(self, None) is not None:  # A loop's variable would hold the error.
            pass
        return self._call.result(check=check)

    async def aclose(self) -> None:
        """Close the response, even under cancellation. Any task may call this, any number of times.

        A reader gets the events that had arrived and then, unless they include the last one, a
        `TruncatedError`. In `stream_object` that error comes inside an `Invalid`.
        """
        self._closed = True
        if self._waiting:
            # The reader is inside the source. It releases on its way out.
            if self._released is None:
                self._released = anyio.Event()
                self._source.hooks.interrupt()
            with anyio.move_on_after(_CLOSE_SECONDS, shield=True):
                await self._released.wait()
        elif self._finalizer is not None and self._finalizer.detach():
            try:
                await self._source.release()
            finally:
                if self._released is not None:
                    self._released.set()

    def _start(self) -> None:
        """Tie the stream to the running event loop, which closes it if it is collected."""
        hooks = self._source.hooks = self._hooks_type()
        self._checkpoint = hooks.checkpoint
        self._source.started = monotonic()
        # No caller is left to tell of an exception, and it would bring down a trio run.
        cleanup = partial(self._source.release, Exception)
        self._finalizer = weakref.finalize(self, hooks.spawn, cleanup)
        self._finalizer.atexit = False
        if (note := before_waiting.get()) is not None:
            note(self)

    async def _advance(self, until: CallState | None = None) -> bool:
        """Do as the call says, up to its next events or to a state. Returns false at its end."""
        if self._waiting:
            raise MisuseError("another task is already reading this stream")
        if self._finalizer is None:
            self._start()
        call = self._call
        source = self._source
        hooks = source.hooks
        self._waiting = True
        try:
            while call.state is not until:
                if self._closed:
                    source.stop()
                    call.close()
                step = call.next_step(monotonic())
                if type(step) is Deliver:
                    self._events = step.events
                    break
                if step is END:
                    return False
                if type(step) is not Read:
                    if waiting := source.perform(step):
                        await waiting
                    continue
                # Here, since another coroutine would slow each read.
                chunk = SILENCE
                hooks.patience = step.seconds
                try:
                    with hooks:
                        chunk = await source.chunks.__anext__()
                except StopAsyncIteration:
                    chunk = EOF
                except source.failures as cause:
                    call.receive_failure(cause)
                    continue
                if type(chunk) is bytes:
                    call.receive_data(chunk)
                else:
                    self._report(chunk)
        except BaseException as error:
            self._closed = True
            source.stop(error)
            raise
        finally:
            self._waiting = False
            if self._closed or call.state is _DONE:
                await self.aclose()
        return True


class _DrivenTurn(BaseTurn, AsyncIterator[Piece]):
    async def __anext__(self) -> Any:
        piece = self._first.pop() if self._first else await anext(self._rest)
        return self._unless_output(piece, StopAsyncIteration)


class AsyncFunctions:
    """Each adapter makes one with its own hooks, and exports the bound methods."""

    def __init__(self, hooks_type: type[Hooks]) -> None:
        self._hooks_type = hooks_type

    def drive(self, machine: Machine[EventT], source: AsyncIterable[Piece]) -> AsyncStream[EventT]:
        """Feed any machine from an async iterable of bytes, decoded payloads or text deltas.

        It reads one reply, and leaves the rest of the source unread: for several, use
        `drive_turns`. The source stays the caller's to close, and its exceptions pass through.
        """
        return AsyncStream(_Source(Call(machine), borrowed=source), self._hooks_type)

    async def drive_turns(
        self, new_machine: Callable[[], Machine[EventT]], source: AsyncIterable[Piece | ToolOutput]
    ) -> AsyncIterator[EventT | ToolOutput]:
        """`drive`, for a source with several replies: each goes to a new machine, until it ends."""
        check_machine_factory(new_machine)
        pieces = aiter(source)
        async for first in pieces:
            if isinstance(first, ToolOutput):
                yield first
                continue
            turn = _DrivenTurn(first, pieces)
            async with self.drive(new_machine(), turn) as stream:
                async for event in stream:
                    yield event
            if turn.output is not None:
                yield turn.output

    def stream_reply(
        self,
        *,
        model: str | Model | AsyncCustomModel,
        messages: Messages,
        client: AsyncClient | None = None,
        **keywords: Unpack[ReplyKeywords],
    ) -> AsyncStream[ReplyEvent]:
        """Call a model and stream its reply. The last event is a `ReplyDone`; a failure raises."""
        return AsyncStream(_Source(new_call(model, messages, keywords), client), self._hooks_type)

    @overload
    def stream_object(
        self,
        *,
        model: str | Model | AsyncCustomModel,
        messages: Messages,
        schema: type[T] | Schema[T],
        client: AsyncClient | None = None,
        **keywords: Unpack[ObjectKeywords],
    ) -> AsyncStream[ObjectEvent[T]]: ...
    @overload
    def stream_object(
        self,
        *,
        model: str | Model | AsyncCustomModel,
        messages: Messages,
        schema: object,
        client: AsyncClient | None = None,
        **keywords: Unpack[ObjectKeywords],
    ) -> AsyncStream[ObjectEvent[Any]]: ...
    def stream_object(
        self,
        *,
        model: str | Model | AsyncCustomModel,
        messages: Messages,
        schema: object,
        client: AsyncClient | None = None,
        **keywords: Unpack[ObjectKeywords],
    ) -> AsyncStream[ObjectEvent[Any]]:
        """Call a model and stream an object that fits `schema`.

        A failure before the response body raises. After that, the last event is always a `Valid`
        or an `Invalid`.
        """
        call = new_call(model, messages, keywords, schema=schema)
        return AsyncStream(_Source(call, client), self._hooks_type)


async def collect_stream_object(
    stream: AsyncIterable[ObjectEvent[T]] | Iterable[ObjectEvent[T]],
) -> Done[T]:
    """Read any iterable of events to its end, and return only the `Valid` or `Invalid`.

    A stream or a generator is closed afterwards.
    """
    if not isinstance(stream, AsyncIterable):
        return collect(stream)
    ends = []
    try:
        async for event in stream:
            if isinstance(event, (Valid, Invalid)):
                ends.append(event)
    finally:
        if aclose := getattr(stream, "aclose", None):
            with anyio.move_on_after(_CLOSE_SECONDS, shield=True):
                await aclose()
    return collect(ends)
