"""What the sync and async drivers have in common: everything but the waiting."""

from collections.abc import Callable, Iterator, Mapping
from time import monotonic
from typing import Any, Generic, TypeVar

from streamfold import (
    Machine,
    MisuseError,
    ObjectStream,
    Reply,
    ReplyStream,
    Signal,
    StreamfoldError,
    Timeouts,
    TruncatedError,
)

EventT = TypeVar("EventT")

EOF = object()
"""Stands in for a chunk when the source has no more."""

NO_DONE = "the stream has no Valid or Invalid left: it was read before, or is not an object stream"


class BaseStream(Generic[EventT]):
    """A machine, and what the outcome of each read means to it.

    Only the reader touches the machine. Closing sets a flag and wakes the reader, so that another
    thread or task can do it.
    """

    def __init__(
        self, machine: Machine[EventT], receive: Callable[[Any], None], timeouts: Timeouts | None
    ) -> None:
        self._machine = machine
        self._events: Iterator[EventT] = machine.events()
        self._reply_machine = machine if isinstance(machine, ReplyStream | ObjectStream) else None
        self._receive = receive
        self._closed = False
        self._timeouts = timeouts
        self._progress = 0
        self._stalled = 0.0

    @property
    def reply(self) -> Reply:
        """The reply so far. It stays readable after a fault, a cancellation or a close."""
        if self._reply_machine is None:
            raise MisuseError(f"a {type(self._machine).__name__} builds no reply")
        return self._reply_machine.reply

    def _take(self, chunk: Any, started: float) -> None:
        """Feed the machine from a read that began at the monotonic time `started`."""
        if chunk is EOF:
            # Waking a reader can look like EOF, which is a proper ending in some dialects.
            if not self._closed:
                self._machine.receive_eof()
            return
        self._receive(chunk)
        if self._timeouts is None or self._reply_machine is None:
            return
        progress = self._reply_machine.progress
        if progress != self._progress:
            self._progress = progress
            self._stalled = 0.0
            return
        self._stalled += monotonic() - started
        if error := self._timeouts.progress_error(self._stalled):
            self._machine.receive_failure(error)

    def _take_failure(self, cause: Exception) -> None:
        if not self._closed:  # Otherwise the failure is only an effect of the close.
            self._machine.receive_failure(cause)

    def _take_failure_to_open(self, error: StreamfoldError) -> None:
        """Raise the error, and keep it for anyone who iterates regardless."""
        if not self._closed:
            self._machine.receive_failure(error)
            raise error

    def _refill(self) -> bool:
        """Look for more events without reading. Returns False if the stream has had its last."""
        if not self._machine.finished:
            self._machine.receive_failure(TruncatedError("the stream was closed before its end"))
        event = self._machine.next_event()
        if isinstance(event, Signal):
            return False
        self._events = iter([event])
        return True


def wire_receiver(machine: Machine[Any]) -> Callable[[Any], None]:
    """Feeds bytes to any machine, and decoded payloads to those that take them."""
    if not isinstance(machine, ReplyStream | ObjectStream):
        return machine.receive_data

    def receive(chunk: Any) -> None:
        if type(chunk) is not bytes and isinstance(chunk, Mapping):
            machine.receive_payload(chunk)
        else:
            machine.receive_data(chunk)

    return receive
