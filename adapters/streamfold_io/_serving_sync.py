"""`serve` for blocking servers.

A thread reads the stream, so that the server's own thread can send a keep-alive or a late preview
while the model is silent.
"""

import contextvars
import threading
import weakref
from collections.abc import Iterable, Iterator
from time import monotonic
from typing import Any, Protocol, TypeVar
from wsgiref.util import is_hop_by_hop

from streamfold import MisuseError, Writer
from streamfold.pacing import Finish, Head, Pacer, Wait

from ._serving import CLOSE_SECONDS, log_failures

EventT = TypeVar("EventT")

# A stream that was closed wakes its reader at once. A wait in the app's own code may not end.
_WAKING_SECONDS = 0.25


class _Closable(Protocol):
    def close(self) -> None: ...


class _Reader(threading.Thread):
    """Gives a stream's events to a pacer, which it shares with the server's thread."""

    def __init__(self, events: Iterator[Any], pacer: Pacer[Any]) -> None:
        super().__init__(name="streamfold-serve", daemon=True)
        self._events = events
        self._pacer = pacer
        self._changed = threading.Condition()
        self._request_context = contextvars.copy_context()
        self._waiting_stream: _Closable | None = None

    def run(self) -> None:
        try:
            self._request_context.run(self._read)
        except Exception as error:
            with self._changed:
                self._pacer.receive_failure(error)
        finally:
            with self._changed:
                self._pacer.receive_eof()
                self._changed.notify_all()
            log_failures(self._pacer)

    def next_step(self) -> Head | bytes | Finish:
        with self._changed:
            while isinstance(step := self._pacer.next_step(now := monotonic()), Wait):
                self._changed.wait(min(step.until - now, threading.TIMEOUT_MAX))
            self._changed.notify_all()  # There is room again.
        return step

    def note_wait(self, stream: _Closable) -> None:
        self._waiting_stream = stream
        if not self._pacer.wants_events:
            stream.close()

    def abandon(self) -> None:
        with self._changed:
            self._pacer.receive_disconnect()
            self._changed.notify_all()
        if not self._pacer.wants_events and (stream := self._waiting_stream) is not None:
            stream.close()

    def stop(self, seconds_for_the_app: float) -> None:
        """Abandon the response, and wait a while for a generator that has had its last event."""
        self.abandon()
        if self is not threading.current_thread():
            self.join(seconds_for_the_app if self._pacer.wants_events else _WAKING_SECONDS)

    def _read(self) -> None:
        pacer, changed = self._pacer, self._changed
        try:
            for event in self._events:
                with changed:
                    pacer.receive_event(event)
                    if pacer.has_news:
                        changed.notify_all()
                    while pacer.is_full:
                        changed.wait()
                if not pacer.wants_events:
                    break
        finally:
            if close := getattr(self._events, "close", None):
                close()


def note_reading(stream: _Closable) -> None:
    """A stream is about to block. If `serve` runs this thread, it may then close the stream.

    A running generator can't be closed from outside, so this is the only way to a stream in one.
    """
    if isinstance(thread := threading.current_thread(), _Reader):
        thread.note_wait(stream)


class Body(Iterator[bytes]):
    """A response's bytes, as they become due. Closing or dropping it closes the stream."""

    def __init__(self, reader: _Reader) -> None:
        self._reader = reader
        weakref.finalize(self, reader.abandon).atexit = False

    def __next__(self) -> bytes:
        step = self._reader.next_step()
        if isinstance(step, bytes):
            return step
        assert isinstance(step, Finish)
        self._reader.stop(_WAKING_SECONDS)
        raise step.error or StopIteration

    def close(self) -> None:
        """Any thread may call this, any number of times. A WSGI server does so by itself."""
        self._reader.stop(CLOSE_SECONDS)


def serve(
    stream: Iterable[EventT],
    writer: Writer[EventT],
    *,
    frame_rate: float = 30,
    keep_alive: float | None = 15,
) -> tuple[int, dict[str, str], Body]:
    """The status, headers and body of a response that writes `stream` through `writer`.

    It waits for the first event or keep-alive, so that a failure before then is an HTTP error, and
    the app's own exception is raised here. `stream` is any iterable of events. It is read in a
    thread, with a copy of the caller's context variables.
    """
    if not isinstance(stream, Iterable):
        raise MisuseError(
            "streamfold_io.sync.serve takes a stream of streamfold_io.sync, "
            f"or another iterable of events, not {type(stream).__name__}"
        )
    reader = _Reader(iter(stream), Pacer(writer, frame_rate=frame_rate, keep_alive=keep_alive))
    reader.start()
    try:
        head = reader.next_step()
        if isinstance(head, Finish) and head.error is not None:
            raise head.error
    except BaseException:
        reader.stop(_WAKING_SECONDS)
        raise
    assert isinstance(head, Head)
    # PEP 3333 leaves headers such as `Connection` to the server, which refuses them from an app.
    headers = {name: value for name, value in head.headers.items() if not is_hop_by_hop(name)}
    return head.status, headers, Body(reader)
