"""`serve` for blocking servers.

A thread reads the stream, so that the server's own thread can send a keep-alive or a late preview
while the model is silent.
"""

import contextvars
import threading
import weakref
from collections.abc import Iterable, Iterator
from time import monotonic
from typing import TYPE_CHECKING, Any, TypeVar

from streamfold import MisuseError
from streamfold.pacing import Finish, Head, Pacer, Wait

from ._serving import CLEAN_UP_SECONDS, WAKING_SECONDS, log_failures
from ._stream import before_waiting

if TYPE_CHECKING:
    from streamfold import Writer

EventT = TypeVar("EventT")


class _Reader(threading.Thread):
    """Gives a stream's events to a pacer, which it shares with the server's thread."""

    def __init__(self, events: Iterator[Any], pacer: Pacer[Any]) -> None:
        super().__init__(name="streamfold-serve", daemon=True)
        self.pacer = pacer
        self.stream: Any = None
        """The stream that this thread last waited for. Closing it ends the wait."""
        self._changed = threading.Condition()
        self._events = events
        self._request_context = contextvars.copy_context()

    def run(self) -> None:
        try:
            self._request_context.run(self._read)
        except Exception as error:
            with self._changed:
                self.pacer.receive_failure(error)
        finally:
            with self._changed:
                self.pacer.receive_eof()
                self._changed.notify_all()
            log_failures(self.pacer)

    def next_step(self) -> Head | bytes | Finish:
        with self._changed:
            while isinstance(step := self.pacer.next_step(now := monotonic()), Wait):
                self._changed.wait(min(step.until - now, threading.TIMEOUT_MAX))
            self._changed.notify_all()  # There is room again.
        return step

    def abandon(self) -> None:
        with self._changed:
            self.pacer.receive_disconnect()
            self._changed.notify_all()
        if self.stream is not None and not self.pacer.wants_events:
            self.stream.close()

    def stop(self, seconds_for_the_app: float) -> None:
        """Abandon the response, and wait a while for the reader."""
        self.abandon()
        self.join(seconds_for_the_app if self.pacer.wants_events else WAKING_SECONDS)

    def _note_wait(self, stream: Any) -> None:
        """A running generator can't be closed from outside, so this reaches a stream in one."""
        self.stream = stream
        if not self.pacer.wants_events:
            stream.close()

    def _read(self) -> None:
        before_waiting.set(self._note_wait)
        try:
            for event in self._events:
                with self._changed:
                    self.pacer.receive_event(event)
                    if self.pacer.has_news:
                        self._changed.notify_all()
                        while self.pacer.is_full:
                            self._changed.wait()
                if not self.pacer.wants_events:
                    break
        finally:
            if close := getattr(self._events, "close", None):
                close()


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
        self._reader.stop(WAKING_SECONDS)
        raise step.error or StopIteration

    def close(self) -> None:
        """Any thread may call this, any number of times. A WSGI server does so by itself."""
        self._reader.stop(CLEAN_UP_SECONDS)


def serve(
    stream: Iterable[EventT],
    writer: "Writer[EventT]",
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
        reader.stop(WAKING_SECONDS)
        raise
    assert isinstance(head, Head)
    return head.status, head.headers, Body(reader)
