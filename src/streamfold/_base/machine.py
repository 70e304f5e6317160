"""The shape that every machine shares: bytes in, events out, and no IO.

Input is parsed as it is received. Events wait in an outbox, and a fault waits behind them, so
neither depends on how the input was cut. Only the machine knows its state: what reads for it just
raises `EndOfResponse` or a fault, and is not called again.
"""

from __future__ import annotations

import enum
import weakref
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Final, Generic, Literal, TypeVar, final

from .._errors import MisuseError, StreamfoldError, TruncatedError, copy_error

if TYPE_CHECKING:
    from typing_extensions import Buffer

EventT = TypeVar("EventT")

_NO_EVENTS: Final[Iterator[Any]] = iter([])


class Signal(enum.Enum):
    """What `next_event()` returns when it has no event."""

    NEED_DATA = enum.auto()
    END = enum.auto()

    def __repr__(self) -> str:
        return self.name


NEED_DATA: Final[Literal[Signal.NEED_DATA]] = Signal.NEED_DATA
"""No event is ready: feed the machine."""
END: Final[Literal[Signal.END]] = Signal.END
"""The last event has been read."""


class State(enum.Enum):
    """Where a machine is in its input. Events that are ready can be read in any state."""

    OPEN = enum.auto()
    PAUSED = enum.auto()
    """The response is over, and the provider asks for another request to get the rest."""
    ENDED = enum.auto()
    FAILED = enum.auto()
    CLOSED = enum.auto()
    """It ended or failed, and then got EOF."""


TRANSITIONS: Final = {
    State.OPEN: {"end": State.ENDED, "fail": State.FAILED, "pause": State.PAUSED},
    State.PAUSED: {"resume": State.OPEN, "end": State.ENDED, "fail": State.FAILED},
    State.ENDED: {"eof": State.CLOSED},
    State.FAILED: {"eof": State.CLOSED},
}
_OPEN: Final = State.OPEN


class Sink:
    """Where events go. This one drops them."""

    def put(self, event: object) -> None:
        pass


@final
class Outbox(Sink):
    def __init__(self) -> None:
        self.events: list[Any] = []
        self.fault: BaseException | None = None
        self._raised: weakref.ref[BaseException] | None = None

    def put(self, event: object) -> None:
        self.events.append(event)

    def fault_to_raise(self) -> BaseException:
        """The same error for as long as the caller holds it, and after that a copy.

        A raised error holds the caller's frames, and so the machine. If the machine held it in
        turn, the reply would stay in memory until the cycle collector ran.
        """
        fault = self.fault
        assert fault is not None
        if not isinstance(fault, StreamfoldError):
            return fault
        raised = None if self._raised is None else self._raised()
        if raised is not None:
            return raised
        self.fault = copy_error(fault)
        self._raised = weakref.ref(fault)
        return fault


class EndOfResponse(Exception):
    """Raised by what reads for a machine, at the point where its format ends."""


class Framer:
    """The part of a machine that reads bytes. This one drops them."""

    def feed(self, data: bytes) -> None:
        pass

    def eof(self) -> None:
        pass


class Machine(Generic[EventT]):
    """Takes bytes through `receive_data` and `receive_eof`, and hands out events.

    A machine can't be subclassed, copied or pickled.
    """

    def __init__(self, outbox: Outbox, framer: Framer) -> None:
        self._outbox = outbox
        self._framer = framer
        self._unread = _NO_EVENTS
        self._state = _OPEN

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a machine can't be copied or pickled; its events and its reply can")

    @property
    def state(self) -> State:
        """Where the machine is in its input."""
        return self._state

    @property
    def finished(self) -> bool:
        """No more input is needed: the last event, or a fault, is ready or was read."""
        return self._state is not _OPEN and self._state is not State.PAUSED

    def receive_data(self, data: Buffer) -> None:
        """Take the next bytes. Empty data means nothing; a fault in it comes with the events.

        Raises `MisuseError` for text, or for data after EOF.
        """
        if not isinstance(data, bytes) and not isinstance(data, (bytearray, memoryview)):
            raise MisuseError(f"receive_data takes bytes, not {type(data).__name__}")
        chunk = data if isinstance(data, bytes) else bytes(data)
        has_ended = False
        if len(chunk) > 0 and self._wants_input():
            try:
                self._framer.feed(chunk)
            except BaseException as cause:
                has_ended = self._stop(cause)
        if has_ended:
            self._conclude()

    def receive_eof(self) -> None:
        """Say that the input ended. The machine decides whether it was cut short."""
        try:
            if self._state is _OPEN and self._read_eof():
                self._conclude()
        finally:
            self._move("eof")

    def receive_failure(self, cause: BaseException) -> None:
        """Say that the transport failed. Unless it has finished, the machine fails too.

        The fault is `cause` if that is a `StreamfoldError`, or else a `TruncatedError` from it.
        """
        fault = cause
        try:
            if not isinstance(cause, StreamfoldError):
                detail = f"{type(cause).__name__}: {cause}".removesuffix(": ")
                fault = TruncatedError(f"the transport failed before the stream ended ({detail})")
                fault.__cause__ = cause
            if not self.finished:
                self._fail(fault)
        finally:
            self._move("eof")

    def next_event(self) -> EventT | Literal[Signal.NEED_DATA, Signal.END]:
        """Return the next event, `NEED_DATA` or `END`. Raise a fault once its turn has come."""
        event: EventT | None = next(self._unread, None)
        if event is None:
            event = next(self._refill(), None)
        if event is not None:
            return event
        if self._state is _OPEN:
            return NEED_DATA
        if self._outbox.fault is not None:
            raise self._outbox.fault_to_raise()
        return END if self.finished else NEED_DATA

    def events(self) -> Iterator[EventT]:
        """Iterate over the events that are ready, then raise the fault if there is one.

        What a `break` leaves unread comes first from the next call.
        """
        if self._outbox.fault is not None:
            then_fault: Iterator[Any] = iter(self.next_event, END)
            return then_fault
        return self._refill()

    def _refill(self) -> Iterator[Any]:
        # A list's own iterator is the cheapest to loop over, and lets go of the list at its end.
        ready = self._outbox.events
        if len(ready) > 0:
            self._outbox.events = []
            skipped = next(self._unread, None)
            if skipped is not None:
                ready = [skipped, *self._unread, *ready]
            self._unread = iter(ready)
        return self._unread

    def _wants_input(self) -> bool:
        if self._state is _OPEN:
            return True
        if self._state is State.CLOSED:
            raise MisuseError("input was received after EOF")
        return False

    def _move(self, trigger: str) -> None:
        """Follow the table. A trigger that it doesn't list for this state changes nothing."""
        self._state = TRANSITIONS.get(self._state, {}).get(trigger, self._state)
        self._framer = Framer()  # Whatever the old one held is of no more use.

    def _read_eof(self) -> bool:
        try:
            self._framer.eof()
        except BaseException as cause:
            return self._stop(cause)
        return True

    def _stop(self, cause: BaseException) -> bool:
        """Fail, unless it was the response's end that interrupted the reading.

        Then return true. Call `_conclude` after the handler, or its errors get that as a context.
        """
        if isinstance(cause, EndOfResponse):
            return True
        if isinstance(cause, StreamfoldError) and not isinstance(cause, MisuseError):
            # The frames that it passed through hold the input, and say nothing of the peer.
            cause.__traceback__ = cause.__context__ = None
        self._fail(cause)
        return False

    def _conclude(self) -> None:
        try:
            self._end()
        except BaseException as error:
            self._stop(error)

    def _end(self) -> None:
        self._move("end")

    def _fail(self, error: BaseException) -> None:
        outbox = self._outbox
        try:
            if isinstance(error, MisuseError) or not isinstance(error, StreamfoldError):
                raise error
            self._blame_peer(error)
        except BaseException as mistake:
            # A caller's mistake, a bug in a dialect, or an interrupt: no fault of the peer's.
            outbox.fault = mistake
            raise
        finally:
            self._move("end" if outbox.fault is None else "fail")

    def _blame_peer(self, error: StreamfoldError) -> None:
        self._outbox.fault = error


def refuse_subclasses(*classes: Any) -> None:
    """Compiled classes can't be subclassed, so say so at the `class` statement in both builds."""
    for cls in classes:
        cls.__init_subclass__ = classmethod(_refuse_subclass)


def _refuse_subclass(cls: Any, /, **keywords: Any) -> None:
    if not cls.__module__.startswith("streamfold."):
        parents = [base for base in cls.__mro__[1:] if base.__module__.startswith("streamfold.")]
        name = parents[0].__name__
        raise TypeError(f"{name} can't be subclassed; keep one in an attribute instead")


refuse_subclasses(Machine)
