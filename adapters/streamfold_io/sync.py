"""Stream from a model in ordinary blocking code."""

from __future__ import annotations

import threading
import weakref
from collections.abc import AsyncIterable, Callable, Iterable, Iterator
from contextlib import suppress
from time import monotonic
from typing import TYPE_CHECKING, Any, Self, TypeVar, Unpack, overload

from streamfold import (
    END,
    Machine,
    Messages,
    MisuseError,
    Model,
    ObjectEvent,
    Reply,
    ReplyEvent,
    StreamfoldError,
)
from streamfold.call import (
    Ask,
    Call,
    CallState,
    Close,
    CustomModel,
    Deliver,
    ObjectKeywords,
    Piece,
    Read,
    ReplyKeywords,
    Send,
    Sleep,
)

from ._http import Client, as_transport
from ._serving_sync import note_reading, serve
from ._stream import (
    BaseSource,
    BaseStream,
    EventT,
    collect_stream_object,
    drive_call,
    object_call,
    reply_call,
)
from .transport import Attempt, Response

if TYPE_CHECKING:
    from streamfold import Schema

__all__ = [
    "CustomModel",
    "Stream",
    "collect_stream_object",
    "drive",
    "serve",
    "stream_object",
    "stream_reply",
]

T = TypeVar("T")

_EOF: Any = object()
_READING, _DONE = CallState.READING, CallState.DONE  # An enum is slow to give a member.


class _Source(BaseSource):
    """A transport's response, a custom model's iterator, or the iterable that `drive` borrows."""

    def __init__(self, call: Call[Any], client: Client | None = None) -> None:
        super().__init__(call, None if call.request is None else as_transport(client))
        self.chunks: Iterator[Any] = iter(())
        self._close: Callable[[], object] | None = None
        self._attempt: Attempt | None = None
        self._response: Response | None = None
        self._interrupted = threading.Event()

    def perform(self, step: Send | Ask | Read | Sleep | Close) -> None:
        match step:
            case Send():
                self._send(step)
            case Ask():
                self._ask(step)
            case Read(seconds):
                self._read_briefly(seconds or 0)
            case Sleep(seconds):
                self._interrupted.wait(seconds)
            case Close():
                self.close()

    def interrupt(self) -> None:
        """End a blocked step, if that is possible. Any thread may call this."""
        self._interrupted.set()
        if (attempt := self._attempt) is not None:
            attempt.interrupt()

    def close(self) -> None:
        if self._attempt is not None:
            self._attempt.on_interrupt(None)  # The connection may pass to another stream.
        close, self._close, self._response, self.chunks = self._close, None, None, iter(())
        if close is not None:
            with suppress(*self.failures):
                close()

    def release(self) -> None:
        self.stop_clock()
        self.close()

    def _send(self, step: Send) -> None:
        try:
            with self._traced():
                signature = self._signer(step.url, step.body) if self._signer else {}
                self._attempt = self._build_attempt(step, signature)
                if self._interrupted.is_set():  # It came before there was an attempt to end.
                    return
                self._response = response = self._transport.send(self._attempt)
        except self._send_failures as cause:
            self.close()
            self._report_failure_to_send(cause)
        else:
            self._close, self.chunks = response.close, iter(response.chunks)
            self._report_response(response)

    def _ask(self, step: Ask) -> None:
        try:
            with self._traced():
                self.chunks = _iterate(step.model.stream(step.messages, step.options))
        except MisuseError:
            raise
        except StreamfoldError as error:
            self.call.receive_failure(error)
        else:
            self._close = getattr(self.chunks, "close", None)
            self.call.receive_response()

    def _read_briefly(self, seconds: float) -> None:
        """Read an error's body, or the end of a reply's, which must not take long."""
        assert self._attempt is not None
        assert self._response is not None
        chunk, timer = _EOF, None
        if self._response.limit_reads is not None:
            self._response.limit_reads(seconds)
        elif self._attempt.interruptible:
            timer = threading.Timer(seconds, self._attempt.interrupt)
            timer.start()
        elif self.call.state is CallState.DRAINING:  # A connection is not worth an endless wait.
            self.chunks = iter(())
        try:
            with suppress(*self.failures):
                chunk = next(self.chunks, _EOF)
        finally:
            if timer is not None:
                timer.cancel()
        if chunk is _EOF:
            self.call.receive_eof()
        else:
            self.call.receive_data(chunk)


def _iterate(chunks: Iterable[Any]) -> Iterator[Any]:
    if not isinstance(chunks, Iterable) or isinstance(chunks, str | bytes | bytearray):
        advice = "; use an async adapter" if isinstance(chunks, AsyncIterable) else ""
        raise MisuseError(
            f"streamfold_io.sync reads an iterable of chunks, not {type(chunks).__name__}{advice}"
        )
    return iter(chunks)


class Stream(BaseStream[EventT]):
    """An iterator of events, and a context manager that closes it.

    The request is sent on entering, or else at the first event. The response closes before the
    last event, on any exception, on `close()`, and when the stream is collected.
    """

    _source: _Source

    def __init__(self, source: _Source) -> None:
        super().__init__(source.call)
        self._source = source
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
    def result(self: Stream[ReplyEvent]) -> Reply: ...
    @overload
    def result(self: Stream[ObjectEvent[T]]) -> T: ...
    def result(self: Stream[Any]) -> Any:
        """Read what is left, close the stream, and return the object or the checked `Reply`.

        Every failure raises. It also works after a loop over the stream, and more than once.
        """
        for _ in self:
            pass
        return self._call.result()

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
        note_reading(self)
        try:
            with self._in_use:
                while call.state is not until:
                    if self._closed:
                        source.stop_clock()
                        call.close()
                    step = call.next_step(monotonic())
                    if type(step) is Deliver:
                        self._events = step.events
                        break
                    if step is END:
                        return False
                    if call.state is not _READING:
                        source.perform(step)  # type: ignore[arg-type]
                        continue
                    try:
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
            source.stop_clock(error)
            raise
        finally:
            if self._closed or call.state is _DONE:
                self.close()
        return True


def drive(machine: Machine[EventT], source: Iterable[Piece]) -> Stream[EventT]:
    """Feed any machine from an iterable of bytes, decoded payloads or text deltas.

    The source stays the caller's to close, and its exceptions pass through.
    """
    borrowed = _Source(drive_call(machine))
    borrowed.chunks = _iterate(source)
    return Stream(borrowed)


def stream_reply(
    *,
    model: str | Model | CustomModel,
    messages: Messages,
    client: Client | None = None,
    **keywords: Unpack[ReplyKeywords],
) -> Stream[ReplyEvent]:
    """Call a model and stream its reply. The last event is a `ReplyDone`; a failure raises."""
    return Stream(_Source(reply_call(model, messages, keywords), client))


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
    return Stream(_Source(object_call(model, messages, schema, keywords), client))
