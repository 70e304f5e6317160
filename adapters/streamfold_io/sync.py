"""Stream from a model in ordinary blocking code."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from time import monotonic
from typing import TYPE_CHECKING, Any, Self, Unpack, overload

from streamfold import END, Machine, Messages, Model, ObjectEvent, Reply, ReplyEvent, ToolOutput
from streamfold.call import (
    Call,
    CallState,
    CustomModel,
    Deliver,
    ObjectKeywords,
    Piece,
    Read,
    ReplyKeywords,
)

from ._driver.alarm import Alarm
from ._driver.shared import (
    EOF,
    SILENCE,
    BaseSource,
    BaseStream,
    BaseTurn,
    EventT,
    T,
    TimedChunks,
    before_waiting,
    check_machine_factory,
    collect_stream_object,
    new_call,
)
from ._serving.blocking import Body, serve
from .transport import Attempt, Client

if TYPE_CHECKING:
    from streamfold import Schema

__all__ = [
    "Body",
    "CustomModel",
    "Stream",
    "collect_stream_object",
    "drive",
    "drive_turns",
    "serve",
    "stream_object",
    "stream_reply",
]

# An enum is slow to give a member.
_READING = CallState.READING
_DONE = CallState.DONE
_LONGEST_READ = 2_000_000.0
"""Stands for no limit. It is about the most seconds that a socket takes."""


class _Source(BaseSource):
    is_async = False
    _attempt: Attempt | None = None
    _limit_reads: Callable[[float], object] | None = None
    _alarm: Alarm | None = None

    def __init__(self, call: Call, client: Client | None = None, borrowed: Any = None) -> None:
        super().__init__(call, client, borrowed)
        self._interrupted = threading.Event()
        self._sleep = self._interrupted.wait
        self.transport_seconds = call.timeouts.read if call.request else None
        """The limit that a read has without our help."""

    def interrupt(self) -> None:
        """End a blocked step, if that is possible. Any thread may call this."""
        self._interrupted.set()
        if (attempt := self._attempt) is not None:
            attempt.interrupt()

    def close(self) -> None:
        if self._attempt is not None:
            self._attempt.on_interrupt(None)  # The connection may pass to another stream.
        if self._alarm is not None:
            self._alarm.stop()
        close = self._close
        self._close = self.chunks = self._limit_reads = self._alarm = None
        if close is not None:
            with suppress(*self.failures):
                close()

    def release(self) -> None:
        self.stop()
        self.close()

    def read_within(self, seconds: float | None) -> Any:
        """The next chunk, `EOF` or `SILENCE`, under another limit than the transport's own."""
        attempt = self._attempt
        if isinstance(self.chunks, TimedChunks):
            with suppress(StopIteration):
                return self.chunks.next_within(seconds)
            return EOF
        if attempt is None or seconds is None:
            return next(self.chunks, EOF)
        if self._limit_reads is not None:
            self._limit_reads(seconds)
            chunk = next(self.chunks, EOF)
            self._limit_reads(self.transport_seconds or _LONGEST_READ)
            return chunk
        if attempt.interruptible:
            return self._read_under_alarm(attempt, seconds)
        if self.call.state is CallState.DRAINING and self.call.status in range(200, 300):
            return EOF  # A connection is not worth a long wait.
        return next(self.chunks, EOF)

    def _read_under_alarm(self, attempt: Attempt, seconds: float) -> Any:
        alarm = self._alarm = self._alarm or Alarm(attempt.interrupt)
        with alarm.after(seconds):
            chunk = next(self.chunks, EOF)
        # Being woken can look like EOF, which may end a reply.
        return SILENCE if chunk is EOF and alarm.has_rung else chunk

    def _send(self, attempt: Attempt) -> None:
        self._attempt = attempt
        with self._sending(), self._limit_head(attempt):
            self._sign(attempt)
            if not self._interrupted.is_set():  # It may have come before there was an attempt.
                response = self._transport.send(attempt)
                self._limit_reads = response.limit_reads
                self._take_response(response)

    def _limit_head(self, attempt: Attempt) -> AbstractContextManager[None]:
        if attempt.head_seconds is None or attempt.head_seconds == self.transport_seconds:
            return nullcontext()
        self._alarm = Alarm(attempt.interrupt)
        return self._alarm.after(attempt.head_seconds)


class Stream(BaseStream[EventT]):
    """An iterator of events, and a context manager that closes it.

    The request is sent on entering, or else at the first event. The response closes before the
    last event, on any exception, on `close()`, and when the stream is collected.
    """

    _source: _Source

    def __init__(self, source: _Source) -> None:
        super().__init__(source)
        self._in_use = threading.Lock()
        self._release = weakref.finalize(self, source.release)
        self._release.atexit = False  # A daemon thread may still be reading.

    def __enter__(self) -> Self:
        if self._source.started is None and not self._closed:
            self._advance(until=_READING)
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def __iter__(self) -> Self:
        self._is_iterated = True
        return self

    def __next__(self) -> EventT:
        while (event := next(self._events, None)) is None:
            if not self._advance():
                raise StopIteration
        return event

    @overload
    def result(self: Stream[ReplyEvent], *, check: bool = True) -> Reply: ...
    @overload
    def result(self: Stream[ObjectEvent[T]]) -> T: ...
    def result(self: Stream[Any], *, check: bool = True) -> Any:
        """Read what is left, close the stream, and return the object or the checked `Reply`.

        Every failure raises. It also works after a loop over the stream, and more than once.
        With `check=False`, a reply that ended in a refusal or at a token limit is returned too.
        """
        while next(self, None) is not None:
            pass
        return self._call.result(check=check)

    def close(self) -> None:
        """Close the response. Any thread may call this, any number of times.

        A reader gets the events that had arrived and then, unless they include the last one, a
        `TruncatedError`. In `stream_object` that error comes inside an `Invalid`.
        """
        self._closed = True
        # A reader that holds the lock sees the flag when it wakes, and releases in our place.
        if self._in_use.acquire(blocking=False):
            try:
                self._release()
            finally:
                self._in_use.release()
        else:
            self._source.interrupt()

    def _advance(self, until: CallState | None = None) -> bool:
        """Do as the call says, up to its next events or to a state. Returns false at its end."""
        call = self._call
        source = self._source
        if source.started is None and not self._closed:
            source.started = monotonic()
        if (note := before_waiting.get()) is not None:
            note(self)
        try:
            with self._in_use:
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
                        source.perform(step)
                        continue
                    # Here, since another method call would slow each read.
                    try:
                        if step.seconds == source.transport_seconds:
                            chunk = next(source.chunks, EOF)
                        else:
                            chunk = source.read_within(step.seconds)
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
            if self._closed or call.state is _DONE:
                self.close()
        return True


def drive(machine: Machine[EventT], source: Iterable[Piece]) -> Stream[EventT]:
    """Feed any machine from an iterable of bytes, decoded payloads or text deltas.

    It reads one reply, and leaves the rest of the source unread: for several, use `drive_turns`.
    The source stays the caller's to close, and its exceptions pass through.
    """
    return Stream(_Source(Call(machine), borrowed=source))


class _DrivenTurn(BaseTurn, Iterator[Piece]):
    def __next__(self) -> Any:
        piece = self._first.pop() if self._first else next(self._rest)
        return self._unless_output(piece, StopIteration)


def drive_turns(
    new_machine: Callable[[], Machine[EventT]], source: Iterable[Piece | ToolOutput]
) -> Iterator[EventT | ToolOutput]:
    """`drive`, for a source with several replies: each goes to a new machine, until it ends.

    The source has decoded payloads or events. A `ToolOutput` in it ends a reply, and is passed on.
    """
    check_machine_factory(new_machine)
    pieces = iter(source)
    for first in pieces:
        if isinstance(first, ToolOutput):
            yield first
            continue
        turn = _DrivenTurn(first, pieces)
        with drive(new_machine(), turn) as stream:
            yield from stream
        if turn.output is not None:
            yield turn.output


def stream_reply(
    *,
    model: str | Model | CustomModel,
    messages: Messages,
    client: Client | None = None,
    **keywords: Unpack[ReplyKeywords],
) -> Stream[ReplyEvent]:
    """Call a model and stream its reply. The last event is a `ReplyDone`; a failure raises."""
    return Stream(_Source(new_call(model, messages, keywords), client))


@overload
def stream_object(
    *,
    model: str | Model | CustomModel,
    messages: Messages,
    schema: type[T] | Schema[T],
    client: Client | None = None,
    **keywords: Unpack[ObjectKeywords],
) -> Stream[ObjectEvent[T]]: ...
@overload
def stream_object(
    *,
    model: str | Model | CustomModel,
    messages: Messages,
    schema: object,
    client: Client | None = None,
    **keywords: Unpack[ObjectKeywords],
) -> Stream[ObjectEvent[Any]]: ...
def stream_object(
    *,
    model: str | Model | CustomModel,
    messages: Messages,
    schema: object,
    client: Client | None = None,
    **keywords: Unpack[ObjectKeywords],
) -> Stream[ObjectEvent[Any]]:
    """Call a model and stream an object that fits `schema`.

    A failure before the response body raises. After that, the last event is always a `Valid` or
    an `Invalid`.
    """
    return Stream(_Source(new_call(model, messages, keywords, schema=schema), client))
