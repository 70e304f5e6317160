"""Stream from a model in ordinary blocking code."""

from __future__ import annotations

import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from time import monotonic
from typing import TYPE_CHECKING, Any, Self, Unpack, overload

from streamfold import END, Machine, Messages, Model, ObjectEvent, Reply, ReplyEvent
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

from ._driver.shared import (
    BaseSource,
    BaseStream,
    EventT,
    T,
    before_waiting,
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
    "serve",
    "stream_object",
    "stream_reply",
]

_EOF: Any = object()
_READING, _DONE = CallState.READING, CallState.DONE  # An enum is slow to give a member.


class _Source(BaseSource):
    is_async = False
    _attempt: Attempt | None = None
    _limit_reads: Callable[[float], object] | None = None
    _timer: threading.Timer | None = None

    def __init__(self, call: Call, client: Client | None = None, borrowed: Any = None) -> None:
        super().__init__(call, client, borrowed)
        self._interrupted = threading.Event()
        self._sleep = self._interrupted.wait

    def interrupt(self) -> None:
        """End a blocked step, if that is possible. Any thread may call this."""
        self._interrupted.set()
        if (attempt := self._attempt) is not None:
            attempt.interrupt()

    def close(self) -> None:
        if self._attempt is not None:
            self._attempt.on_interrupt(None)  # The connection may pass to another stream.
        if self._timer is not None:
            self._timer.cancel()
        close, self._close, self.chunks = self._close, None, None
        self._limit_reads = self._timer = None
        if close is not None:
            with suppress(*self.failures):
                close()

    def release(self) -> None:
        self.stop()
        self.close()

    def _send(self, attempt: Attempt) -> None:
        self._attempt = attempt
        with self._sending():
            self._sign(attempt)
            if not self._interrupted.is_set():  # It may have come before there was an attempt.
                response = self._transport.send(attempt)
                self._limit_reads = response.limit_reads
                self._take_response(response)

    def limit_reads(self, seconds: Any) -> None:
        """Draining has less time than the limit that was fixed when the request was sent."""
        assert self._attempt is not None
        if self._limit_reads is not None:
            self._limit_reads(seconds)
        elif self._attempt.interruptible:
            if self._timer is None:  # Each later read has the same deadline.
                self._timer = threading.Timer(seconds, self._attempt.interrupt)
                self._timer.start()
        elif self.call.status in range(200, 300):  # A connection is not worth a long wait.
            self.chunks = iter(())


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
        deque(self, maxlen=0)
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
        call, source = self._call, self._source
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
                    try:
                        if call.state is not _READING:
                            source.limit_reads(step.seconds)
                        chunk = next(source.chunks, _EOF)
                    except source.failures as cause:
                        call.receive_failure(cause)
                        continue
                    if chunk is not _EOF:
                        call.receive_data(chunk)
                    elif not self._closed:  # Being woken can look like EOF, which may end a reply.
                        call.receive_eof()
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

    The source stays the caller's to close, and its exceptions pass through.
    """
    return Stream(_Source(Call(machine), borrowed=source))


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
