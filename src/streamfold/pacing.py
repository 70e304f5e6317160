"""Pacing: events in, an HTTP response out, with the time as an argument and no IO.

An adapter has two loops. One gives the stream's events to a `Pacer`. The other asks for
`next_step` whenever the client can take more, and does what the step says.
"""

import enum
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Final, Generic, TypeVar, final

import attrs

from ._errors import MisuseError, PendingCallsError, TruncatedError
from ._events import Invalid, Item, KeepAlive, ReplyDone, Reset, Valid
from ._reading.partial import Partial

if TYPE_CHECKING:  # Each adapter imports this module, but few programs need the writers.
    from .writers import Writer

__all__ = ["Finish", "Head", "Pacer", "Wait"]

EventT = TypeVar("EventT")

_MAX_UNSENT_BYTES: Final = 64 * 1024
_BETWEEN_REPLIES_SECONDS: Final = 0.5


@attrs.frozen
class Head:
    """Send this status and these headers."""

    status: int
    headers: dict[str, str] = attrs.field(hash=False)


@attrs.frozen
class Wait:
    """Ask again at the time `until`, which may be infinite, or as soon as the pacer `has_news`."""

    until: float


@attrs.frozen
class Finish:
    """End the response, or raise `error` to the web framework.

    Before the `Head`, the app's exception handlers then answer. After it, the connection breaks.
    """

    error: BaseException | None = None


class _ResponseState(enum.Enum):
    UNDECIDED = enum.auto()
    """No event has come and no keep-alive was due, so a failure can still set the status."""
    STREAMING = enum.auto()
    OVER = enum.auto()
    """Nothing more is written. What is unsent still goes out."""


# An enum is slow to give a member.
_UNDECIDED = _ResponseState.UNDECIDED
_STREAMING = _ResponseState.STREAMING
_OVER = _ResponseState.OVER


@final
class Pacer(Generic[EventT]):
    """Decides what one response writes through `writer`, and when. It is not thread-safe.

    Previews go out at most `frame_rate` times a second, and a keep-alive after `keep_alive` seconds
    of silence. A failure before the first event is an HTTP error, and a later one is the format's.
    """

    keep_alive: float
    """The seconds of silence before a keep-alive. It may be changed between steps."""
    wants_events: bool
    """False once further events would be wasted: close the stream. The last event leaves it true,
    so that an app's generator can finish its own work."""
    peer_error: BaseException | None
    """The provider's, model's or client's failure, with all that the client was not told."""
    app_error: BaseException | None
    """What the app's own code raised, unless a `Finish` hands it to the framework."""

    def __init__(
        self, writer: "Writer[EventT]", *, frame_rate: float = 30, keep_alive: float | None = 15
    ) -> None:
        from .writers import Writer

        if not isinstance(writer, Writer):
            raise MisuseError(f"writer must be a ReplyWriter or an ObjectWriter, not {writer!r}")
        if writer.finished:
            raise MisuseError("the writer has ended: each response needs a new one")
        if not frame_rate > 0:
            raise MisuseError(f"frame_rate must be above 0, not {frame_rate!r}")
        if keep_alive is not None and not keep_alive > 0:
            raise MisuseError(f"keep_alive must be above 0 seconds, or None, not {keep_alive!r}")
        self.keep_alive = keep_alive or math.inf
        self.wants_events = True
        self.peer_error = None
        self.app_error = None
        self._writer: Writer[Any] = writer
        self._frame_seconds = 1 / frame_rate
        self._response = _UNDECIDED
        self._head: Head | None = Head(200, dict(writer.headers))
        self._unsent = bytearray()
        self._finish = Finish()
        # The latest preview, and the items since the last one that was sent. They wait together,
        # so that a client never hears of a value that it has not been shown.
        self._held: list[Partial | Item] = []
        self._next_frame = -math.inf
        self._silent_since: float | None = None
        self._waits_until = math.inf
        self._last_event: object = None

    @property
    def is_full(self) -> bool:
        """The client is behind. Read no more events until `next_step` has taken some bytes."""
        return len(self._unsent) > _MAX_UNSENT_BYTES and self._response is not _OVER

    @property
    def has_news(self) -> bool:
        """The last `Wait` no longer holds, so ask for the next step now."""
        if self._unsent or self._response is _OVER:
            return True
        if self._head is not None and self._response is _STREAMING:
            return True
        return bool(self._held) and self._next_frame < self._waits_until

    @property
    def grace_seconds(self) -> float:
        """Once events are not wanted, how long to let the stream wait before interrupting it.

        In mid-reply it waits for the model, so this is 0. After the answer it can only be doing
        the app's own work, such as storing it, so this is infinite. In between it may be either.
        """
        event = self._last_event
        if _ends_the_answer(event):
            return math.inf
        if _is_between_replies(event):
            return _BETWEEN_REPLIES_SECONDS
        return 0

    def receive_event(self, event: EventT) -> None:
        """Take the stream's next event. What the writer raises counts as the app's failure."""
        if isinstance(event, KeepAlive):
            return  # Our keep-alives follow the client's silence, and not the provider's.
        if not self.wants_events:
            return
        self._last_event = event
        if isinstance(event, Partial) and self._response is not _OVER:
            self._held[:1] = [event]  # It takes the place of the preview before it.
        elif self._held and isinstance(event, Item):
            self._held.append(event)
        else:
            self._write_event(event)
        if self._response is _UNDECIDED:
            self._response = _STREAMING

    def receive_eof(self) -> None:
        """The stream has no more events. Before its last event, that is a failure."""
        self.wants_events = False
        self._write_held()
        if self._response is not _OVER:
            self._write(self._writer.close)

    def receive_failure(self, error: BaseException) -> None:
        """The stream raised `error`. What had arrived is still sent."""
        was_wanted = self.wants_events
        self.wants_events = False
        self._write_held()
        if self._response is not _OVER:
            self._write(self._writer.fail, error)
        elif not _is_the_peers(error):
            self.app_error = self.app_error or error
        elif was_wanted or not _is_the_effect_of_closing(error):
            self.peer_error = self.peer_error or error

    def receive_stop(self) -> None:
        """The user has stopped the answer. What had arrived is sent, and then a clean ending."""
        self._write_held()
        if self._response is not _OVER:
            self.wants_events = False
            self._write(self._writer.stop)

    def receive_disconnect(self) -> None:
        """Nothing more can be sent: the client has left, or has had the whole response."""
        if self._response is not _OVER:  # After the ending, a generator may finish its own work.
            self.wants_events = False
        self._response = _OVER
        self._head = None
        self._held.clear()
        self._unsent.clear()

    def next_step(self, now: float) -> Head | bytes | Wait | Finish:
        """What to do at the time `now`, in seconds on any steady clock. Bytes are for the body."""
        if self._held and now >= self._next_frame:
            self._next_frame = now + self._frame_seconds
            self._write_held()
        if self._unsent or self._silent_since is None:
            self._silent_since = now
        elif now >= self._silent_since + self.keep_alive and self._response is not _OVER:
            self._silent_since = now
            self._response = _STREAMING
            self._write(self._writer.keep_alive)

        if self._head is not None and self._response is not _UNDECIDED:
            head = self._head
            self._head = None
            return head
        if self._unsent:
            data = bytes(self._unsent)
            self._unsent.clear()
            return data
        if self._response is _OVER:
            return self._finish
        next_frame = self._next_frame if self._held else math.inf
        self._waits_until = min(self._silent_since + self.keep_alive, next_frame)
        return Wait(self._waits_until)

    def _write_event(self, event: object) -> None:
        if self._held:
            self._settle_held_before(event)
        self._write(self._writer.send, event)
        if self._response is _OVER and not isinstance(event, (ReplyDone, Valid, Invalid)):
            self.wants_events = False  # The writer gave up in mid-reply.

    def _settle_held_before(self, event: object) -> None:
        """A held preview goes out ahead of an event that follows from it, or a reset voids it."""
        if getattr(event, "type", None) in ("done", "custom"):
            self._write_held()
        elif isinstance(event, Reset) and event.kind != "reasoning":
            self._held.clear()

    def _write_held(self) -> None:
        held = self._held
        self._held = []
        for event in held:
            if self._response is not _OVER:
                self._write(self._writer.send, event)

    def _write(self, write: Callable[..., bytes], *arguments: object) -> None:
        try:
            self._unsent += write(*arguments)
            if self._writer.finished and self._response is not _OVER:
                self._end(self._writer.error)
        except Exception as error:
            if self._writer.finished and self._response is not _OVER:
                # The app's `describe_error` raised, so the body can't be given its ending.
                self._abort(error)
            else:
                self.receive_failure(error)

    def _end(self, error: BaseException | None) -> None:
        """The writer has written its ending, which is a failure if there is an `error`."""
        if error is not None and _is_the_peers(error):
            self.peer_error = error
        if self._response is _UNDECIDED and self.peer_error is not None:
            self._answer_with_http_error(self.peer_error)
        elif error is not None and (self._response is _UNDECIDED or self._writer.must_abort):
            self._abort(error)
        elif self.peer_error is None:
            self.app_error = error
        self._response = _OVER

    def _answer_with_http_error(self, error: BaseException) -> None:
        refusal = self._writer.error_response(error)
        length = {"content-length": str(len(refusal.body))}
        self._head = Head(refusal.status, refusal.headers | length)
        self._unsent[:] = refusal.body

    def _abort(self, error: BaseException) -> None:
        if self._response is _UNDECIDED:
            self._head = None
            self._unsent.clear()
        self._response = _OVER
        self._finish = Finish(error)


def _ends_the_answer(event: object) -> bool:
    """The model has said all, and has left no call for the app to run."""
    if isinstance(event, ReplyDone):
        return not event.reply.tool_calls
    if isinstance(event, Invalid):
        return not isinstance(event.error, PendingCallsError)
    return isinstance(event, Valid)


def _is_between_replies(last_event: object) -> bool:
    from .writers import ApprovalRequest, CustomEvent, ToolOutput

    if last_event is None:
        return True
    return isinstance(last_event, (ReplyDone, Invalid, ToolOutput, ApprovalRequest, CustomEvent))


def _is_the_effect_of_closing(error: BaseException) -> bool:
    """A stream that is closed raises a `TruncatedError`, and that is no news.

    One from a call in the app's `finally` is. Its context is the exception that began the clean-up.
    """
    if not isinstance(error, TruncatedError):
        return False
    context = error.__context__
    while isinstance(context, Exception) and not isinstance(context, TruncatedError):
        context = context.__context__
    return context is None


def _is_the_peers(error: BaseException) -> bool:
    from .writers._internal import fault_of

    return fault_of(error).status != 500
