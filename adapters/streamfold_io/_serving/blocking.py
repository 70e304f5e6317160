"""`serve` for blocking servers.

A thread reads the stream, so that the server's own thread can send a keep-alive or a late preview
while the model is silent.
"""

import contextvars
import logging
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, nullcontext
from functools import partial
from time import monotonic
from typing import Any, TypeVar

import streamfold
from streamfold.pacing import Finish, Pacer, Wait

from .._driver.shared import before_waiting

EventT = TypeVar("EventT")

CLEAN_UP_SECONDS = 5.0  # For the app's generator to finish its own work, once the body is closed.
WAKING_SECONDS = 0.25  # For a reader to notice that it is done. A wait in the app may never end.
# A WSGI server learns that a client has left only when a write fails, usually the second.
_PROBE_SECONDS = 1.0

_log = logging.getLogger("streamfold_io.serve")


def log_failures(pacer: Pacer[Any]) -> None:
    """The client was told only the kind of error. Raising it now would break a finished body."""
    if pacer.peer_error is not None:
        _log.warning("a streamed response failed: %r", pacer.peer_error)
    if pacer.app_error is not None:
        _log.error("the app raised while it streamed a response", exc_info=pacer.app_error)


class _Reader:
    """Gives a stream's events to a pacer, which it shares with the server's thread."""

    def __init__(self, events: Iterator[Any], pacer: Pacer[Any]) -> None:
        self._pacer = pacer
        self._changed = threading.Condition()
        self._stream: Any = None
        """The stream that the thread last waited for. Closing it ends the wait."""
        read = partial(contextvars.copy_context().run, self._read, events)
        self._thread = threading.Thread(target=read, name="streamfold-serve", daemon=True)
        self._thread.start()

    def take(self) -> Any:
        """Wait for the `Head`, and after it for the next bytes."""
        try:
            with self._changed:
                while isinstance(step := self._pacer.next_step(now := monotonic()), Wait):
                    self._changed.wait(min(step.until - now, threading.TIMEOUT_MAX))
                self._changed.notify_all()  # There is room again.
            if isinstance(step, Finish):
                raise step.error or StopIteration
            return step
        except BaseException:
            self.stop(WAKING_SECONDS)
            raise

    def abandon(self) -> None:
        self._give(self._pacer.receive_disconnect)
        if self._stream is not None and not self._pacer.wants_events:
            self._stream.close()

    def stop(self, seconds_for_the_app: float) -> None:
        self.abandon()
        self._thread.join(seconds_for_the_app if self._pacer.wants_events else WAKING_SECONDS)

    def _note_wait(self, stream: Any) -> None:
        """A running generator can't be closed from outside, so this reaches a stream in one."""
        self._stream = stream
        if not self._pacer.wants_events:
            stream.close()

    def _read(self, events: Any) -> None:
        before_waiting.set(self._note_wait)
        try:
            with closing(events) if hasattr(events, "close") else nullcontext():
                for event in events:
                    self._give(self._pacer.receive_event, event)
                    if not self._pacer.wants_events:
                        break
        except Exception as error:
            self._give(self._pacer.receive_failure, error)
        finally:
            self._give(self._pacer.receive_eof)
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

    def __init__(self, reader: _Reader) -> None:
        self._reader = reader
        weakref.finalize(self, reader.abandon).atexit = False

    def __next__(self) -> bytes:
        data: bytes = self._reader.take()
        return data

    def close(self) -> None:
        """Any thread may call this, any number of times. A WSGI server does so by itself."""
        self._reader.stop(CLEAN_UP_SECONDS)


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
    reader = _Reader(iter(stream), pacer)
    head = reader.take()
    if keep_alive is not None:
        pacer.keep_alive = min(keep_alive, _PROBE_SECONDS)
    return head.status, head.headers, Body(reader)
