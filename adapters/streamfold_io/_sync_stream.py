"""The sync driver: it reads, feeds the machine, hands over events and closes."""

import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from time import monotonic
from typing import Any, Self

from streamfold import Machine, MisuseError, StreamfoldError, Timeouts

from ._stream import EOF, BaseStream, EventT


class Source:
    """Where a `Stream` reads. This one borrows the caller's iterable, and so closes nothing."""

    timeouts: Timeouts | None = None
    failures: tuple[type[Exception], ...] = ()
    """The exceptions of a read that end the machine. Any other passes through."""

    def __init__(self, start: Callable[[], Iterable[Any]]) -> None:
        self._start = start

    def open(self) -> Iterator[Any]:
        chunks = self._start()
        if not isinstance(chunks, Iterable) or isinstance(chunks, str | bytes | bytearray):
            raise MisuseError(
                f"streamfold_io.sync reads an iterable of chunks, not {type(chunks).__name__}"
            )
        return iter(chunks)

    def interrupt(self) -> None:
        """End a blocked `open` or read, if that is possible. Any thread may call this."""

    def drain(self) -> None:
        """Read on briefly after the machine's ending, if that saves a connection."""

    def close(self) -> None:
        """Let go of whatever `open` acquired."""


class CustomModelSource(Source):
    """The iterator of a custom model, which was made for this stream and ends with it."""

    _pieces: Iterator[Any] | None = None

    def open(self) -> Iterator[Any]:
        self._pieces = super().open()
        return self._pieces

    def close(self) -> None:
        if close := getattr(self._pieces, "close", None):
            close()


class Stream(BaseStream[EventT]):
    """An iterator of events, and a context manager that closes it.

    The source opens on entering, or else at the first event. It closes before the last event, on
    any exception, on `close()`, and when the stream is collected.
    """

    def __init__(
        self, machine: Machine[EventT], receive: Callable[[Any], None], source: Source
    ) -> None:
        super().__init__(machine, receive, source.timeouts)
        self._source = source
        self._chunks: Iterator[Any] | None = None
        self._in_use = threading.Lock()
        self._release = weakref.finalize(self, source.close)
        self._release.atexit = False  # A daemon thread may still be reading.

    def __enter__(self) -> Self:
        if self._chunks is None:
            self._use_source(self._open)
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> EventT:
        while (event := next(self._events, None)) is None:
            if not (self._closed or self._machine.finished):
                self._use_source(self._open if self._chunks is None else self._read)
                self._events = self._machine.events()
            elif not self._refill():
                raise StopIteration
        return event

    def close(self) -> None:
        """Close the source. Any thread may call this, any number of times.

        A reader gets the events that had arrived and then, unless they include the last one, a
        `TruncatedError`. In `stream_object` that error comes inside an `Invalid`.
        """
        self._closed = True
        self._source.interrupt()
        # A reader that holds the lock sees the flag when it lets go, and releases in our place.
        if self._in_use.acquire(blocking=False):
            try:
                self._release()
            finally:
                self._in_use.release()

    def _use_source(self, step: Callable[[], None]) -> None:
        try:
            with self._in_use:
                if not self._closed:
                    step()
        except BaseException:
            self.close()
            raise
        if self._closed or self._machine.finished:
            self.close()

    def _open(self) -> None:
        try:
            self._chunks = self._source.open()
        except StreamfoldError as error:
            self._take_failure_to_open(error)

    def _read(self) -> None:
        assert self._chunks is not None
        started = monotonic()
        try:
            chunk = next(self._chunks, EOF)
        except self._source.failures as cause:
            self._take_failure(cause)
            return
        self._take(chunk, started)
        if self._machine.finished:
            self._source.drain()
