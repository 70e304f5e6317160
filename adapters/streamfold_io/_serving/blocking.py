"""`serve` for blocking servers.

A thread reads the stream, so that the server's own thread can send a keep-alive or a late preview
while the model is silent.
"""

import contextvars
import math
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, nullcontext
from functools import partial
from time import monotonic
from typing import Any, TypeVar

import streamfold
from streamfold.pacing import Finish, Head, Pacer, Wait

from .._driver.shared import before_waiting
from .clean_up import (
    CLEAN_UP_SECONDS,
    CLOSING_SECONDS,
    WAKING_SECONDS,
    Activity,
    log_failures,
    log_overrun,
)

EventT = TypeVar("EventT")

# A WSGI server learns that a client has left only when a write fails, usually the second.
_PROBE_SECONDS = 1.0


class _EventReader:
    """Gives a stream's events to a pacer, which it shares with the server's thread.

    A running generator can't be closed from outside. So to interrupt one, this closes the model's
    stream that it waits for. That happens once, so that a call in its `finally` works.
    """

    def __init__(self, events: Iterator[Any], pacer: Pacer[Any]) -> None:
        self._pacer = pacer
        self._changed = threading.Condition()
        self._activity = Activity(pacer)
        self._has_read = False
        self._was_interrupted = False
        self._overrun_timer: threading.Timer | None = None
        read = partial(contextvars.copy_context().run, self._read, events)
        self._thread = threading.Thread(target=read, name="streamfold-serve", daemon=True)
        self._thread.start()

    def take(self) -> Any:
        """Wait for the `Head`, and after it for the next bytes."""
        try:
            step = self._next_step()
            if isinstance(step, Finish):
                raise step.error or StopIteration
            return step
        except BaseException:
            self.close(WAKING_SECONDS)
            raise

    def stop(self) -> None:
        self._activity.is_stopped = True
        self._end_early(self._pacer.receive_stop)

    def abandon(self) -> None:
        self._end_early(self._pacer.receive_disconnect)

    def close(self, seconds_for_the_app: float) -> None:
        self.abandon()
        self._thread.join(seconds_for_the_app if self._pacer.wants_events else WAKING_SECONDS)

    def _next_step(self) -> Head | bytes | Finish:
        with self._changed:
            while True:
                now = monotonic()
                step = self._pacer.next_step(now)
                if not isinstance(step, Wait):
                    self._changed.notify_all()  # There is room again.
                    return step
                self._changed.wait(min(step.until - now, threading.TIMEOUT_MAX))

    def _end_early(self, tell_the_pacer: Callable[[], None]) -> None:
        with self._changed:
            self._give(tell_the_pacer)
            if self._pacer.wants_events or self._has_read or self._overrun_timer is not None:
                return
            self._overrun_timer = threading.Timer(CLEAN_UP_SECONDS, self._end_overrun)
            self._overrun_timer.daemon = True
            self._overrun_timer.start()
        self._interrupt_if_due()

    def _interrupt_if_due(self) -> None:
        with self._changed:
            if self._pacer.wants_events or self._was_interrupted:
                return
            stream = self._activity.open_stream()
            if stream is None or self._activity.grace_seconds() == math.inf:
                return
            self._was_interrupted = True
        stream.close()

    def _end_overrun(self) -> None:
        log_overrun()
        if (stream := self._activity.open_stream()) is not None:
            stream.close()

    def _note_wait(self, stream: Any) -> None:
        if not hasattr(stream, "close"):
            return  # An async one, in an event loop that the generator runs.
        with self._changed:
            self._activity.note_stream(stream)
        if not self._pacer.wants_events:
            self._interrupt_if_due()

    def _read(self, events: Any) -> None:
        before_waiting.set(self._note_wait)
        try:
            with closing(events) if hasattr(events, "close") else nullcontext():
                for event in events:
                    self._activity.is_cleaning_up = False
                    self._give(self._pacer.receive_event, event)
                    if not self._pacer.wants_events:
                        self._was_interrupted = True  # By being closed at its `yield`.
                        break
        except Exception as error:
            self._give(self._pacer.receive_failure, error)
        finally:
            with self._changed:
                self._has_read = True
                self._give(self._pacer.receive_eof)
            if self._overrun_timer is not None:
                self._overrun_timer.cancel()
            log_failures(self._pacer)

    def _give(self, receive: Callable[..., None], *arguments: object) -> None:
        with self._changed:
            receive(*arguments)
            if self._pacer.has_news:
                self._changed.notify_all()
                while self._pacer.is_full:
                    self._changed.wait()


class Body(Iterator[bytes]):
    """A response's bytes, as they become due. Closing or dropping it closes the stream."""

    def __init__(self, reader: _EventReader) -> None:
        self._reader = reader
        weakref.finalize(self, reader.abandon).atexit = False

    def __next__(self) -> bytes:
        data: bytes = self._reader.take()
        return data

    def stop(self) -> None:
        """End the answer early, with the format's clean ending. Any thread may call this."""
        self._reader.stop()

    def close(self) -> None:
        """Any thread may call this, any number of times. A WSGI server does so by itself."""
        self._reader.close(CLOSING_SECONDS)


def serve(
    stream: Iterable[EventT],
    writer: "streamfold.Writer[EventT]",
    *,
    frame_rate: float = 30,
    keep_alive: float | None = 15,
) -> tuple[int, dict[str, str], Body]:
    """The status, headers and body of a response that writes `stream` through `writer`.

    It waits for the first event or keep-alive, so that a failure before then is an HTTP error, and
    the app's own exception is raised here. Later keep-alives come each second, to notice a client
    that has left. `stream` is any iterable of events, and is read in a thread of its own.
    """
    if not isinstance(stream, Iterable):
        raise streamfold.MisuseError(
            "streamfold_io.sync.serve takes a stream of streamfold_io.sync, "
            f"or another iterable of events, not {type(stream).__name__}"
        )
    pacer = Pacer(writer, frame_rate=frame_rate, keep_alive=keep_alive)
    reader = _EventReader(iter(stream), pacer)
    head = reader.take()
    if keep_alive is not None:
        pacer.keep_alive = min(keep_alive, _PROBE_SECONDS)
    return head.status, head.headers, Body(reader)
