"""Pacing: events in, an HTTP response out, with the time as an argument and no IO.

An adapter has two loops. One gives the stream's events to a `Pacer`. The other asks for
`next_step` whenever the client can take more, and does what the step says.
"""

from __future__ import annotations

import enum
import math
from collections.abc import Callable
from typing import Any, Final, Generic, TypeAlias, TypeVar, final

import attrs

from ._errors import MisuseError
from ._events import Invalid, Item, KeepAlive, ReplyDone, Reset, Valid
from .partial import Partial
from .writers import CustomEvent, ObjectWriter, Writer
from .writers._faults import fault_of

__all__ = ["Finish", "Head", "Pacer", "ResponseStep", "Wait"]

EventT = TypeVar("EventT")

_MAX_UNSENT_BYTES: Final = 64 * 1024


@attrs.frozen
class Head:
    """Send this status line and these headers."""

    status: int
    headers: dict[str, str] = attrs.field(hash=False)


@attrs.define
class Wait:
    """Ask again at the time `until`, which may be infinite, or as soon as the pacer `has_news`."""

    until: float


@attrs.frozen
class Finish:
    """End the response. With an `error`, raise that to the web framework instead.

    Before the `Head`, it is the app's own exception, for the app's handlers to answer. After it,
    raising breaks the connection, which is how a format with no error of its own fails.
    """

    error: BaseException | None = None


ResponseStep: TypeAlias = Head | bytes | Wait | Finish
"""What `Pacer.next_step` asks for. Bytes are the next piece of the body."""


class _Response(enum.Enum):
    UNDECIDED = enum.auto()
    """No event has come and no keep-alive was due, so a failure can still set the status."""
    STREAM = enum.auto()
    HTTP_ERROR = enum.auto()
    LEFT_TO_THE_APP = enum.auto()
    """The app's own code raised before the first event."""
    ABANDONED = enum.auto()


_UNDECIDED: Final = _Response.UNDECIDED  # An enum is slow to give a member.


@final
class Pacer(Generic[EventT]):
    """Decides what one response writes through `writer`, and when. It is not thread-safe.

    Previews go out at most `frame_rate` times a second, and a keep-alive after `keep_alive` seconds
    of silence. A failure before the first event is an HTTP error, and a later one is the format's
    own error.
    """

    def __init__(
        self, writer: Writer[EventT], *, frame_rate: float = 30, keep_alive: float | None = 15
    ) -> None:
        if not isinstance(writer, Writer):
            raise MisuseError(f"writer must be a ReplyWriter or an ObjectWriter, not {writer!r}")
        if writer.finished:
            raise MisuseError("the writer has ended: each response needs a new one")
        if not frame_rate > 0:
            raise MisuseError(f"frame_rate must be above 0, not {frame_rate!r}")
        if keep_alive is not None and not keep_alive > 0:
            raise MisuseError(f"keep_alive must be above 0 seconds, or None, not {keep_alive!r}")
        self._writer: Writer[Any] = writer
        self._frame_seconds = 1 / frame_rate
        self._keep_alive_seconds = keep_alive or math.inf
        self._response: _Response = _UNDECIDED
        self._wants_events = True
        self._head: Head | None = None
        self._unsent = bytearray()
        # The latest preview, and the items that came after the first preview that it replaced.
        # They wait together, so that a client never hears of a value that it has not been shown.
        self._held: list[Partial | Item] = []
        self._next_frame = -math.inf
        self._next_keep_alive: float | None = None
        self._waits_until = math.inf
        self._peer_error: BaseException | None = None
        self._app_error: BaseException | None = None

    @property
    def wants_events(self) -> bool:
        """False once further events would be wasted. Then close the stream.

        It stays true after the last event, so that an app's generator can finish its own work.
        """
        return self._wants_events

    @property
    def is_full(self) -> bool:
        """The client is behind. Read no more events until `next_step` has taken some bytes."""
        return len(self._unsent) > _MAX_UNSENT_BYTES and not self._writer.finished

    @property
    def has_news(self) -> bool:
        """The last `Wait` no longer holds, so ask for the next step now."""
        if self._unsent or self._head or self._writer.finished:
            return True
        return bool(self._held) and self._next_frame < self._waits_until

    @property
    def peer_error(self) -> BaseException | None:
        """The provider's, model's or client's failure, with all that the client was not told."""
        return self._peer_error

    @property
    def app_error(self) -> BaseException | None:
        """What the app's own code raised too late for a `Finish` to hand it to the framework."""
        return None if self._response is _Response.LEFT_TO_THE_APP else self._app_error

    def receive_event(self, event: EventT) -> None:
        """Take the stream's next event. What the writer raises counts as the app's failure."""
        if isinstance(event, KeepAlive) or not self._wants_events:
            return  # Our keep-alives follow the client's silence, and not the provider's.
        if isinstance(event, Partial):
            self._held[:1] = [event]
        elif self._held and isinstance(event, Item):
            self._held.append(event)
        else:
            if self._held:
                self._settle_held(event)
            self._write(event)
        if self._response is _UNDECIDED:
            self._begin_stream()

    def receive_eof(self) -> None:
        """The stream has no more events. Before its last event, that is a failure."""
        self._write_held()
        self._end_body(self._writer.close)

    def receive_failure(self, error: BaseException) -> None:
        """The stream raised `error`. What had arrived is still sent."""
        self._write_held()
        self._end_body(lambda: self._writer.fail(error))
        self._note_failure(error)

    def receive_disconnect(self) -> None:
        """Nothing more can be sent: the client has left, or the response is over."""
        if self._response is not _Response.LEFT_TO_THE_APP:
            self._response = _Response.ABANDONED
        self._held.clear()
        if not self._writer.finished:
            self._end_body(self._writer.close)
        self._head = None
        self._unsent.clear()

    def next_step(self, now: float) -> ResponseStep:
        """What to do at the time `now`, in seconds on any steady clock. `Finish` repeats."""
        if self._held and now >= self._next_frame:
            self._next_frame = now + self._frame_seconds
            self._write_held()
        if self._unsent or self._next_keep_alive is None:
            self._next_keep_alive = now + self._keep_alive_seconds
        elif now >= self._next_keep_alive:
            self._next_keep_alive = now + self._keep_alive_seconds
            if self._response is _UNDECIDED:
                self._begin_stream()
            self._unsent += self._writer.keep_alive()

        if self._head is not None:
            head, self._head = self._head, None
            return head
        if self._unsent:
            data = bytes(self._unsent)
            self._unsent.clear()
            return data
        if self._writer.finished:
            return self._finish()
        self._waits_until = min(self._next_keep_alive, self._next_frame if self._held else math.inf)
        return Wait(self._waits_until)

    def _finish(self) -> Finish:
        if self._response is _Response.LEFT_TO_THE_APP:
            return Finish(self._app_error)
        must_abort = isinstance(self._writer, ObjectWriter) and self._writer.must_abort
        is_streaming = self._response is _Response.STREAM
        return Finish(self._writer.error if must_abort and is_streaming else None)

    def _begin_stream(self) -> None:
        self._response = _Response.STREAM
        self._head = Head(200, dict(self._writer.headers))

    def _settle_held(self, event: object) -> None:
        """Send or drop the preview that waits, if `event` must not overtake it."""
        if isinstance(event, (Valid, Invalid, CustomEvent)):
            self._write_held()
        elif isinstance(event, Reset) and event.kind != "reasoning":
            self._held.clear()

    def _write_held(self) -> None:
        held, self._held = self._held, []
        for event in held:
            if not self._writer.finished:
                self._write(event)

    def _write(self, event: object) -> None:
        try:
            self._unsent += self._writer.send(event)
        except Exception as error:
            self.receive_failure(error)
            return
        if (failure := self._writer.error) is not None:
            # If the writer gave up in mid-reply, the model's further tokens would be wasted.
            self._wants_events &= isinstance(event, (ReplyDone, Valid, Invalid))
            self._note_failure(failure)

    def _end_body(self, write_ending: Callable[[], bytes]) -> None:
        self._wants_events = False
        if self._writer.finished:
            return
        try:
            self._unsent += write_ending()
        except Exception as error:  # From the app's `describe_error`.
            self._note_failure(error)
        if self._writer.error is not None:
            self._note_failure(self._writer.error)

    def _note_failure(self, error: BaseException) -> None:
        """Keep the first failure of each side. One that comes before any event sets the status."""
        if fault_of(error).status == 500:
            self._app_error = self._app_error or error
        elif self._response is not _Response.ABANDONED:  # Then it is the effect of our closing.
            self._peer_error = self._peer_error or error
        if self._response is not _UNDECIDED:
            return
        self._response = _Response.LEFT_TO_THE_APP
        self._unsent.clear()
        if self._app_error is None:
            refusal = self._writer.error_response(error)
            self._response = _Response.HTTP_ERROR
            length = {"content-length": str(len(refusal.body))}
            self._head = Head(refusal.status, refusal.headers | length)
            self._unsent += refusal.body
