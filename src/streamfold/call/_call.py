"""Every decision of a call: what to send, how long to wait, when to try again, and when to stop.

A `receive_` method only takes note. `next_step` knows the time, and draws the conclusions.

An error that was raised holds the caller's frames, and through them the call. So the call keeps
only copies of the errors that it raises, and is freed without the cycle collector.
"""

from __future__ import annotations

import enum
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Final, Generic, TypeVar, Unpack, final, overload

from .._chain import copy_error, walk_chain
from .._errors import MisuseError, StreamfoldError, TransportError, TruncatedError
from .._events import (
    Invalid,
    KeepAlive,
    ObjectEvent,
    PartEnd,
    ReplyDone,
    ReplyEvent,
    ReplyStart,
    Reset,
    Valid,
)
from .._feedback import is_worth_reasking
from .._machine import END, Machine, State
from .._provider_errors import find_request_id
from .._reply import OtherContent, Reply, Usage
from .._secrets import redact
from ..objects import ObjectStream
from ..prompt import Messages, Options
from ..replies import ReplyStream
from ..request import MAX_ERROR_BODY_BYTES, Model, Request, Timeouts, continuation, find_secrets
from ._attempt import Attempt, Headers
from ._plan import (
    AsyncCustomModel,
    CustomModel,
    ObjectKeywords,
    Piece,
    Plan,
    ReplyKeywords,
    ReplyMachine,
    feed_piece,
)
from ._steps import Ask, Close, Deliver, Read, Send, Sleep, Step

if TYPE_CHECKING:
    from ..schema import Schema

EventT = TypeVar("EventT")
T = TypeVar("T")

_ERROR_BODY_SECONDS = 5.0
_DRAIN_SECONDS = 0.25
_DRAIN_BYTES = 64 * 1024
_NO_TIMEOUTS = Timeouts(connect=None, silence=None, progress=None)


class CallState(enum.Enum):
    """Where a call is. Each request goes down this list, and another one starts at the top."""

    READY = enum.auto()
    """A request is to be sent, perhaps after a wait."""
    SENT = enum.auto()
    """The response's headers are awaited."""
    READING = enum.auto()
    """The body of a success is being read."""
    READING_ERROR = enum.auto()
    """The body of an error status is being read."""
    DRAINING = enum.auto()
    """The reply has ended. If the body soon ends too, the connection can be used again."""
    CLOSING = enum.auto()
    """The response is to be closed."""
    CLOSED = enum.auto()
    """The request is over, and what follows it is to be decided."""
    DONE = enum.auto()
    """Only the last events, or the failure, are left to hand over."""


# An enum is slow to give a member.
_READING: Final = CallState.READING
_OPEN: Final = State.OPEN


@final
class Call(Generic[EventT]):
    """A call to a model, from its first request to its last event. It does no IO.

    Do what `next_step` says, and report the outcome to a `receive_` method. The arguments are
    those of the adapters' `stream_reply`, or with a `schema` those of `stream_object`. `environ`
    has the keys and addresses of providers. `jitter` is a random number from 0 to 1, which keeps
    many clients from retrying at the same moment.

    `Call(machine)` sends nothing, and only reads one response into a machine of your own.
    """

    @overload
    def __init__(self, machine: Machine[EventT]) -> None: ...
    @overload
    def __init__(
        self: Call[ObjectEvent[T]],
        *,
        model: str | Model | CustomModel | AsyncCustomModel,
        messages: Messages,
        schema: type[T] | Schema[T],
        environ: Mapping[str, str] = ...,
        jitter: float = ...,
        **keywords: Unpack[ObjectKeywords],
    ) -> None: ...
    @overload
    def __init__(
        self: Call[ObjectEvent[Any]],
        *,
        model: str | Model | CustomModel | AsyncCustomModel,
        messages: Messages,
        schema: object,
        environ: Mapping[str, str] = ...,
        jitter: float = ...,
        **keywords: Unpack[ObjectKeywords],
    ) -> None: ...
    @overload
    def __init__(
        self: Call[ReplyEvent],
        *,
        model: str | Model | CustomModel | AsyncCustomModel,
        messages: Messages,
        environ: Mapping[str, str] = ...,
        jitter: float = ...,
        **keywords: Unpack[ReplyKeywords],
    ) -> None: ...
    def __init__(self, machine: Any = None, **keywords: Any) -> None:
        self._jitter: float = keywords.pop("jitter", 0)
        self._plan = plan = Plan(**keywords) if machine is None else None
        self._machine: Any = machine if plan is None else plan.build_machine()
        self._has_reply = isinstance(self._machine, (ReplyStream, ObjectStream))
        self._takes_text = plan is not None or (self._has_reply and self.reply.dialect == "text")
        self._request = None if plan is None else plan.request
        self._timeouts = _NO_TIMEOUTS if plan is None or plan.request is None else plan.timeouts
        self._read = Read(self._timeouts.read)
        self._secrets: list[str] = [] if self._request is None else list(self._request.secrets)

        self.state = _READING if plan is None else CallState.READY
        """Where the call is."""
        self.attempts = 0
        """The HTTP requests so far: retries, continuations and reasks included."""
        self.answers = 1
        """The answers asked for so far: the first, and one for each reask."""
        self.seconds_to_first_chunk: float | None = None
        """From the first step, through any retries, until the first bytes of a reply."""
        self.seconds_to_first_token: float | None = None
        """From the first step, through any retries, until the first content."""
        self.error: Exception | None = None
        """Why the call failed, or why its answer is `Invalid`."""
        self.is_whole = False
        """The model has stopped of its own accord."""

        self._attempt = Attempt(is_answered=plan is None)
        self._failures = 0
        """Of the current request. Each continuation and reask has retries of its own."""
        self._delay = 0.0
        self._started = 0.0
        # A machine that was handed in may hold events already, so it starts as if after a read.
        self._wait_began: float | None = 0.0 if plan is None else None
        self._progress = 0
        self._stalled = 0.0
        self._deadline = 0.0
        self._drained = 0
        self._earlier_usage: Usage | None = None
        self._ready: list[Any] = []
        self._success: ReplyDone | Valid[Any] | None = None
        self._has_begun = False
        """A successful response has come, so a failure is the last event and is not raised."""
        self._has_shown = False
        """The caller has events of this answer, so its request can't be sent again."""
        self._is_under_way = plan is None
        """Until this answer's last event, there is no more to learn from its events."""
        self._is_closed = False

    @property
    def model(self) -> Model | CustomModel | AsyncCustomModel | None:
        """The model, with its key and address filled in from `environ`."""
        return None if self._plan is None else self._plan.model

    @property
    def options(self) -> Options:
        """The options that the caller gave."""
        return Options() if self._plan is None else self._plan.options

    @property
    def request(self) -> Request | None:
        """The request that is being sent or answered. A custom model has none."""
        return self._request

    @property
    def wants_object(self) -> bool:
        return isinstance(self._machine, ObjectStream)

    @property
    def reply(self) -> Reply:
        """The current answer so far. It stays readable after a failure or a close."""
        return self._reply_machine().reply

    @property
    def usage(self) -> Usage | None:
        """The tokens reported so far, over all requests. Reading it takes constant time."""
        return self._reply_machine().usage

    @property
    def status(self) -> int | None:
        """The HTTP status of the latest attempt, or `None` if that has had no response."""
        return self._attempt.status

    @property
    def headers(self) -> Mapping[str, str]:
        """That response's headers, by names in any case. Empty without a response."""
        return self._attempt.headers

    @property
    def request_id(self) -> str | None:
        """The id that the provider gave that request, for its support and its logs."""
        return find_request_id(self.headers)

    def next_step(self, now: float) -> Step[EventT]:
        """What to do next, or `END`. `now` is in seconds, on any clock that does not jump.

        A failure is raised from here, and only when no response is left open.
        """
        if self.state is _READING:
            if (began := self._wait_began) is None:
                self._wait_began = now
                return self._read
            self._wait_began = None
            machine = self._machine
            if self._request is not None:
                if (progress := machine.progress) != self._progress:
                    self._progress, self._stalled = progress, 0.0
                else:
                    self._note_stall(now - began)
            if self._is_under_way and machine.state is _OPEN and self.state is _READING:
                return Deliver(machine.events())
        step = None
        while step is None:
            step = self._decide(now)
        return step

    def receive_response(
        self,
        status: int | None = None,
        headers: Mapping[str, str] | None = None,
        *,
        unix_time: float | None = None,
    ) -> None:
        """The response has begun. After an `Ask` there is no status.

        A `Retry-After` that is a date counts from `unix_time`, or else from the `Date` header.
        """
        if self.state is not CallState.SENT or (status is None) != (self._request is None):
            raise MisuseError("receive_response follows a Send, with a status, or else an Ask")
        self._attempt = Attempt(status, Headers(headers or {}), unix_time, is_answered=True)
        self._wait_began = None
        if status is None or self._attempt.is_success:
            self.state, self._has_begun = _READING, True
        else:
            self.state = CallState.READING_ERROR

    def receive_data(self, data: Piece) -> None:
        """Take the body's next bytes, or whatever a custom model has yielded."""
        if self.state is _READING:
            self._attempt.has_data = True
            try:
                if isinstance(data, bytes) or not self._has_reply:
                    self._machine.receive_data(data)
                else:
                    feed_piece(self._machine, data, self._takes_text)
            except Exception as mistake:
                self._keep_mistake(mistake)
        elif not isinstance(data, (bytes, bytearray, memoryview)):
            raise MisuseError(f"a response's body is bytes, not {type(data).__name__}")
        elif self.state is CallState.READING_ERROR:
            self._attempt.error_body += data
        else:
            self._drained += len(data)

    def receive_eof(self) -> None:
        """The body has ended. The call decides whether it was cut short."""
        if self.state is not _READING:
            self._stop_reading()
        elif self._is_continuation() and not self._attempt.has_data:
            self.receive_failure(EOFError("the body was empty"))
        else:
            try:
                self._machine.receive_eof()
            except Exception as mistake:
                self._keep_mistake(mistake)
            self._attempt.has_ended = True

    def receive_timeout(self) -> None:
        """Nothing came in the time that the `Send` or the `Read` allowed."""
        self.receive_failure(self._timeouts.read_error() if self._read.seconds else TimeoutError())

    def receive_failure(self, cause: Exception, *, hung_up: bool = False) -> None:
        """Sending or reading failed. `hung_up` says that the server closed the connection."""
        if self.state is _READING or self.state is CallState.SENT:
            self._attempt.failure, self._attempt.hung_up = cause, hung_up
        self._stop_reading()

    def hide(self, url: str, headers: Iterable[tuple[str, str]]) -> None:
        """Keep the secrets of a URL and headers out of errors, if you add any to a `Send`'s."""
        self._secrets = list(dict.fromkeys([*self._secrets, *find_secrets(url, headers)]))
        self._reply_machine().hide(self._secrets)

    def close(self) -> None:
        """Give up. The steps that remain close the response, and deliver what had arrived.

        Unless the reply had ended, they then report a `TruncatedError`.
        """
        self._is_closed = True
        self._stop_reading()
        if self.state is CallState.READY:
            self.state = CallState.CLOSED

    @overload
    def result(self: Call[ReplyEvent]) -> Reply: ...
    @overload
    def result(self: Call[ObjectEvent[T]]) -> T: ...
    def result(self) -> Any:
        """After the last step: the object, or the checked `Reply`. Every failure raises."""
        self._reply_machine()
        if self.error is not None:
            raise self._give_up_error()
        if self._success is None:
            raise MisuseError("the call has no result: it has not ended, or was read before")
        if isinstance(self._success, Valid):
            return self._success.value
        try:
            self._success.reply.check()
        except StreamfoldError as error:
            error.reply = self._success.reply
            redact(error, self._secrets)
            raise
        return self._success.reply

    def _decide(self, now: float) -> Step[EventT] | None:
        """The next step, or `None` after a move to another state."""
        match self.state:
            case CallState.READY | CallState.DONE if self._ready:
                return self._deliver()
            case CallState.READY:
                return self._send(now)
            case CallState.SENT:
                raise MisuseError("the call awaits receive_response, receive_failure or a time-out")
            case CallState.READING:
                return self._after_read(now)
            case CallState.READING_ERROR:
                self._deadline = self._deadline or now + _ERROR_BODY_SECONDS
                return self._read_on(now, len(self._attempt.error_body) < MAX_ERROR_BODY_BYTES)
            case CallState.DRAINING:
                return self._read_on(now, self._drained < _DRAIN_BYTES)
            case CallState.CLOSING:
                self._explain_failure(now)
                self.state = CallState.CLOSED
                return Close()
            case CallState.CLOSED:
                self._explain_failure(now)
                if self._conclude(now):
                    raise self._give_up_error()
                if self.answers > 1 and isinstance(self.error, StreamfoldError):
                    self.error.answers = self.answers
                    self.error.args = (f"{self.error} ({self.answers} answers were tried)",)
                return None
            case CallState.DONE:
                self._machine.next_event()  # Raises its fault, if it has one.
                return END

    def _send(self, now: float) -> Send | Ask | Sleep:
        assert self._plan is not None
        if self._delay:
            seconds, self._delay = self._delay, 0.0
            return Sleep(seconds)
        if self.attempts == 0 and self.answers == 1:
            self._started = now
        self.state, self._attempt, self._wait_began = CallState.SENT, Attempt(), now
        self._stalled, self._deadline, self._drained = 0.0, 0.0, 0
        if (request := self._request) is None:
            return Ask(self._plan.model, self._plan.messages, self._plan.options)
        self.attempts += 1
        self.hide(request.url, request.headers.items())
        # A compressing proxy tends to hold tokens back until it has filled a block.
        headers = {"accept-encoding": "identity", **request.headers}
        return Send(request.url, headers, request.body, self._timeouts)

    def _note_stall(self, seconds: float) -> None:
        self._stalled += seconds
        if self._machine.state is _OPEN and (error := self._timeouts.progress_error(self._stalled)):
            self.receive_failure(error)

    def _after_read(self, now: float) -> Step[EventT] | None:
        if self.seconds_to_first_chunk is None and self._attempt.has_data:
            self.seconds_to_first_chunk = now - self._started
        self._collect(now)
        if self._machine.state is _OPEN:
            return self._deliver()
        # Only a model that has stopped is worth waiting for. One that goes on costs tokens.
        has_stopped = self.is_whole or self._machine.state is State.PAUSED
        if has_stopped and self._request is not None and not self._attempt.has_ended:
            self.state, self._deadline = CallState.DRAINING, now + _DRAIN_SECONDS
        else:
            self.state = CallState.CLOSING
        return None

    def _read_on(self, now: float, has_room: bool) -> Read | None:
        if has_room and now < self._deadline:
            return Read(self._deadline - now)
        self.state = CallState.CLOSING
        return None

    def _stop_reading(self) -> None:
        if self.state is CallState.SENT:
            self.state = CallState.CLOSED
        elif self.state in (_READING, CallState.READING_ERROR, CallState.DRAINING):
            self.state = CallState.CLOSING

    def _deliver(self) -> Deliver[EventT]:
        events, self._ready = self._ready, []
        return Deliver(iter(events))

    def _collect(self, now: float) -> None:
        """Move the machine's events to `_ready`, and note the first content and the ending."""
        count = len(self._ready)
        try:
            for event in self._machine.events():
                self._ready.append(event)  # One by one, since a fault may follow them.
        except StreamfoldError as fault:  # The machine raises it again, in its turn.
            self.error = copy_error(fault.with_traceback(None))
        except Exception as mistake:
            self.error = mistake
        for event in self._ready[count:]:
            if self._is_under_way:
                break
            self._has_shown |= not isinstance(event, (KeepAlive, Invalid))
            self._is_under_way = _is_content(event)
            if self._is_under_way and self.seconds_to_first_token is None:
                self.seconds_to_first_token = now - self._started
        last = self._ready[-1] if self._ready else None
        if isinstance(last, (ReplyDone, Valid)):
            self._success, self.is_whole = last, True
        elif isinstance(last, Invalid):
            self.error, self.is_whole = last.error, last.reply.finish_reason is not None

    def _keep_mistake(self, mistake: Exception) -> None:
        """The caller's own exception, such as a validator's, waits until the response is closed."""
        if not self._machine.finished:
            with suppress(MisuseError):
                self._machine.receive_failure(mistake)

    def _explain_failure(self, now: float) -> None:
        """Each library has its own error for a time-out. The time that passed tells it in all."""
        began, self._wait_began = self._wait_began, None
        cause, limit = self._attempt.failure, self._read.seconds
        if cause is None or began is None or self._request is None:
            return
        # Frames hold the request and the stream. Those of the caller's own error are not ours.
        for link in walk_chain(cause, skip=sys.exception()):
            link.with_traceback(None)
        if limit is not None and now - began >= limit and not isinstance(cause, StreamfoldError):
            self._attempt.failure = self._timeouts.read_error()
            if cause.args != self._attempt.failure.args:
                self._attempt.failure.__cause__ = cause

    def _conclude(self, now: float) -> bool:
        """Decide what follows a request. Returns whether to raise `error` at once."""
        attempt, machine = self._attempt, self._machine
        self.state = CallState.DONE
        if self._is_closed:
            self._end(TruncatedError("the stream was closed before its end"), now)
        elif self._has_no_body():
            url = "" if self._request is None else self._request.url
            error = attempt.build_error(url, self._secrets)
            attempt.failure = None
            if not self._retry(error):
                self._end(copy_error(redact(error, self._secrets)), now)
                if not self._has_begun:
                    error.reply, self.error = self.reply, error
                    return True
        elif machine.state is State.PAUSED and self._plan and self._plan.request:
            self._request = continuation(self._plan.request, machine.reply)
            machine.resume()
            self.state, self._failures, self._has_shown = CallState.READY, 0, True
        else:
            if machine.state is State.PAUSED:
                unsent = "the reply needs a continuation, which drive cannot send"
                attempt.failure = TruncatedError(unsent)
            self._end(attempt.failure, now)
            self._try_again()
        return False

    def _has_no_body(self) -> bool:
        """The machine has had nothing from this attempt, so it can read another in its place."""
        attempt = self._attempt
        if self._request is None:
            return attempt.failure is not None and not attempt.is_answered
        return not attempt.is_success or (self._is_continuation() and not attempt.has_data)

    def _is_continuation(self) -> bool:
        return self._plan is not None and self._request is not self._plan.request

    def _end(self, failure: Exception | None, now: float) -> None:
        if failure is not None and not self._machine.finished:
            self._machine.receive_failure(failure)
        self._collect(now)

    def _try_again(self) -> None:
        """After a failure: repeat a request of which the caller saw nothing, or else reask."""
        plan, error = self._plan, self.error
        if plan is None or not isinstance(error, StreamfoldError):
            return
        done = self._ready[-1] if self._ready and isinstance(self._ready[-1], Invalid) else None
        # To the policy, a body that breaks this early is a connection that failed.
        cause = TransportError() if type(error) is TruncatedError and not self.is_whole else error
        may_reask = self.answers <= plan.reasks
        if not self._has_shown and self._retry(cause):
            resets = []
        elif done and may_reask and is_worth_reasking(error, done.reply, done.tool):
            plan.add_feedback(done.feedback())
            self._request, self._earlier_usage = plan.request, done.usage
            self.state, self._failures = CallState.READY, 0
            self.answers += 1
            resets = [Reset("reasoning", done.reply.reasoning)] if done.reply.reasoning else []
            resets.append(Reset("text", done.text))
        else:
            return
        if done is not None:
            self._ready[-1:] = resets
        self._machine = plan.build_machine()
        self._machine.add_usage(self._earlier_usage)
        self.error, self._progress = None, 0
        self.is_whole = self._has_shown = self._is_under_way = False

    def _retry(self, error: StreamfoldError) -> bool:
        """Get ready to send the request again, if the policy allows that."""
        if self._plan is None or self._request is None:
            return False
        self._failures += 1
        seconds = self._plan.retries.delay(error, attempts=self._failures, jitter=self._jitter)
        if seconds is not None:
            # Most likely the server had closed a kept connection, as llama.cpp does each time.
            was_stale = self._failures == 1 and self._attempt.hung_up and self.status is None
            self.state, self._delay = CallState.READY, 0.0 if was_stale else seconds
        return seconds is not None

    def _give_up_error(self) -> Exception:
        """`error`, to be raised. A copy takes its place."""
        error = self.error
        assert error is not None
        if isinstance(error, StreamfoldError):
            self.error = copy_error(error)
        return error

    def _reply_machine(self) -> ReplyMachine:
        if not self._has_reply:
            raise MisuseError(f"a {type(self._machine).__name__} builds no reply")
        machine: ReplyMachine = self._machine
        return machine


def _is_content(event: object) -> bool:
    if isinstance(event, OtherContent):
        return not event.transient
    return not isinstance(event, (ReplyStart, KeepAlive, PartEnd, ReplyDone, Valid, Invalid))
