"""Every decision of a call: what to send, how long to wait, when to try again, and when to stop.

A `receive_` method only takes note. `next_step` knows the time, and draws the conclusions.

An error that was raised holds the caller's frames, and through them the call. So the call keeps
only copies of the errors that it raises, and is freed without the cycle collector.
"""

import enum
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar, Final, Literal, TypeAlias, cast, final

from .._base.machine import END, Machine, Signal, State, refuse_subclasses
from .._base.secrets import redact
from .._errors import (
    MisuseError,
    SchemaValidationError,
    StreamfoldError,
    TransportError,
    TruncatedError,
    copy_error,
)
from .._events import Invalid, KeepAlive, PartEnd, ReplyDone, ReplyStart, Reset, Valid
from .._reading.objects import ObjectStream
from .._reading.replies import ResponseMachine
from .._reply import FinishReason, Reply, Usage
from .._requests import MAX_ERROR_BODY_BYTES, continuation, find_secrets
from ._attempt import Ask, Attempt, Close, Headers, Read, Send, Sleep
from ._plan import Piece, Plan, as_list, feed_piece, make_plan

_ERROR_BODY_SECONDS = 5.0
_DRAIN_SECONDS = 0.25
_NO_CONTENT = (ReplyStart, KeepAlive, PartEnd, ReplyDone, Valid, Invalid)


@final
class Deliver:  # One is made for each read, so it is here, where it is compiled.
    """Hand these events, if any, to the caller. The time that takes counts toward no time-out."""

    __match_args__: ClassVar = ("events",)

    def __init__(self, events: Iterator[Any]) -> None:
        self.events = events


Step: TypeAlias = Send | Ask | Read | Sleep | Close | Deliver | Literal[Signal.END]
"""What `Call.next_step` returns."""


class CallState(enum.Enum):
    """Where a call is. Each request goes down this list, and another one starts at the top."""

    READY = enum.auto()
    """A request is to be sent, perhaps after a wait."""
    SENT = enum.auto()
    READING = enum.auto()
    DRAINING = enum.auto()
    """A short wait for an error's body, or for the end of a reply's, which keeps the connection."""
    CLOSING = enum.auto()
    CLOSED = enum.auto()
    """The request is over, and what follows it is to be decided."""
    DONE = enum.auto()
    """Only the last events, or the failure, are left to hand over."""


_READING: Final = CallState.READING  # An enum is slow to give a member.
_OPEN: Final = State.OPEN


@final
class Call:
    """A call to a model, from its first request to its last event. It does no IO.

    Do what `next_step` says, and report the outcome to a `receive_` method. The keywords are those
    of `stream_reply`, or with a `schema` those of `stream_object`, but for `client`. `environ` is
    a mapping with the providers' keys and addresses. `jitter=random.random()` shortens the waits
    before retries by up to a quarter, so that many clients don't retry at the same moment.

    `Call(machine)` sends nothing, and only reads one response into a machine of your own.
    """

    def __init__(
        self, machine: Any = None, /, *, jitter: float | None = None, **keywords: Any
    ) -> None:
        if isinstance(machine, Machine) == bool(keywords):
            raise MisuseError(
                "give a machine first, such as ReplyStream('text'), or else only keywords; "
                f"not {type(machine).__name__}"
            )
        self._plan = plan = make_plan(**keywords) if keywords else Plan()
        self._machine: Machine[Any] = machine or plan.build_machine()
        has_reply = isinstance(machine, ResponseMachine)
        self._takes_text = machine is None or (has_reply and self.reply.dialect == "text")
        self._jitter = jitter or 0.0
        self._read = Read(plan.timeouts.read)
        self._secrets = list(plan.request.secrets if plan.request else ())

        self.model, self.options, self.request = plan.model, plan.options, plan.request
        self.wants_object = isinstance(self._machine, ObjectStream)
        self.state = CallState.READY if machine is None else _READING
        self.attempts, self.answers = 0, 1
        self.seconds_to_first_chunk: float | None = None
        self.seconds_to_first_token: float | None = None
        self.error: Exception | None = None
        """Why the call failed, or why its answer is `Invalid`."""
        self.is_whole = False
        """The model has stopped of its own accord."""

        self._attempt = Attempt(is_success=machine is not None)
        self._failures = 0
        """Of the current request. Each continuation and reask has retries of its own."""
        self._delay = 0.0
        self._started: float | None = None
        # A machine that was handed in may hold events already, so it starts as if after a read.
        self._wait_began = None if machine is None else 0.0
        self._progress = 0
        self._stalled = 0.0
        """The seconds spent waiting since the reply last grew."""
        self._has_data = False
        self._earlier_usage: Usage | None = None
        self._ready: list[Any] = []
        self._success: ReplyDone | Valid[Any] | None = None
        self._has_begun = machine is not None
        """A successful response has come, so a failure is the last event and is not raised."""
        self._has_shown = False
        """The caller has events of this answer, so its request can't be sent again."""
        self._has_content = machine is not None
        """From then until this answer's last event, its events need no look."""
        self._is_closed = False

    @property
    def reply(self) -> Reply:
        return self._reply_machine().reply

    @property
    def usage(self) -> Usage | None:
        return self._reply_machine().usage

    @property
    def status(self) -> int | None:
        return self._attempt.status

    @property
    def headers(self) -> Mapping[str, str]:
        return self._attempt.headers

    def next_step(self, now: float) -> Step:
        """What to do next, or `END`. `now` is in seconds, on any clock that does not jump.

        A failure is raised from here, and only when no response is left open.
        """
        if self.state is _READING:
            if (began := self._wait_began) is None:
                self._wait_began = now
                return self._read
            self._wait_began, machine = None, self._machine
            if self.request is not None and isinstance(machine, ResponseMachine):
                if (progress := machine.progress) != self._progress:
                    self._progress, self._stalled = progress, 0.0
                elif machine.state is _OPEN:
                    self._stalled += now - began
                    if error := self._plan.timeouts.progress_error(self._stalled):
                        self.receive_failure(error)
            if self._has_content and machine.state is _OPEN:
                return Deliver(machine.events())
        while (step := self._decide(now)) is None:
            pass
        return step

    def receive_response(
        self,
        status: int | None = None,
        headers: Mapping[str, str] | Any = None,
        *,
        unix_time: float | None = None,
    ) -> None:
        """The response has begun. After an `Ask` there is no status.

        `headers` is anything with `items()`, such as `http.client`'s. A `Retry-After` that is a
        date counts from `unix_time`, or else from the `Date` header.
        """
        if self.state is not CallState.SENT or (status is None) != (self.request is None):
            raise MisuseError("receive_response follows a Send, with a status, or else an Ask")
        is_success = status is None or 200 <= status < 300
        self._attempt = Attempt(
            status, Headers({} if headers is None else headers), unix_time, is_success
        )
        self.state, self._wait_began = _READING if is_success else CallState.DRAINING, None
        self._has_begun |= is_success

    def receive_data(self, data: Piece | Any) -> None:
        """Take the body's next bytes, or whatever a custom model has yielded."""
        if self.state is _READING:
            self._has_data = True
            if isinstance(data, bytes) or not isinstance(self._machine, ResponseMachine):
                self._machine.receive_data(cast(Any, data))
            elif isinstance(data, str) and self._takes_text:
                self._machine.receive_event(data)
            else:
                feed_piece(self._machine, data)
        elif self.state is CallState.SENT:
            raise MisuseError("receive_response comes before any of the body")
        elif isinstance(data, bytes | bytearray | memoryview):
            self._attempt.rest += data

    def receive_eof(self) -> None:
        """The body has ended. The call decides whether it was cut short."""
        if self.state is _READING and not self._has_no_body():
            self._machine.receive_eof()
        self.receive_failure(EOFError("the response is empty"))  # A finished machine ignores it.

    def receive_timeout(self) -> None:
        """Nothing came in the time that the `Send` or the `Read` allowed."""
        timeouts = self._plan.timeouts
        self.receive_failure(timeouts.read_error() if timeouts.read else TimeoutError())

    def receive_failure(self, cause: Exception, *, hung_up: bool = False) -> None:
        """Sending or reading failed. `hung_up` says that the server closed the connection."""
        if self.state in (CallState.SENT, _READING, CallState.DRAINING):
            self._attempt.failure, self._attempt.hung_up = cause, hung_up
            self.state = CallState.CLOSING

    def hide(self, url: str, headers: Iterable[tuple[str, str]]) -> None:
        """Keep the secrets of a URL and headers out of errors, if you add any to a `Send`'s."""
        self._secrets = list(dict.fromkeys([*self._secrets, *find_secrets(url, headers)]))
        self._reply_machine().hide(self._secrets)

    def close(self) -> None:
        """Give up. The steps that remain close the response, and deliver what had arrived.

        Unless the reply had ended, they then report a `TruncatedError`.
        """
        self._is_closed = True
        if not self._machine.finished:
            self._machine.receive_failure(TruncatedError("the stream was closed before its end"))
        if self.state is CallState.READY:
            self.state = CallState.CLOSED
        self.receive_failure(EOFError())

    def result(self, *, check: bool = True) -> Any:
        """After the last step: the object, or the checked `Reply`. Every failure raises."""
        if self.error is not None:
            raise self._give_up_error()
        if isinstance(self._success, Valid):
            return self._success.value
        reply = self.reply
        if self._success is None:
            raise MisuseError("the call has no result: it has not ended, or was read before")
        try:
            if check:
                reply.check()
        except StreamfoldError as error:
            error.reply = reply
            redact(error, self._secrets)
            raise
        return reply

    def _decide(self, now: float) -> Step | None:
        """The next step, or `None` after a move to another state."""
        attempt, machine = self._attempt, self._machine
        match self.state:
            case CallState.READY | CallState.DONE if self._ready:
                return self._deliver()
            case CallState.READY:
                return self._send(now)
            case CallState.SENT:
                raise MisuseError("the call awaits receive_response, receive_failure or a time-out")
            case CallState.READING:
                self._collect(now)
                if machine.state is _OPEN:
                    return self._deliver()
                # Only a model that has stopped is worth waiting for. One that goes on costs tokens.
                may_drain = self.request is not None and (
                    self.is_whole or machine.state is State.PAUSED
                )
                self.state = CallState.DRAINING if may_drain else CallState.CLOSING
            case CallState.DRAINING:
                seconds = _DRAIN_SECONDS if attempt.is_success else _ERROR_BODY_SECONDS
                attempt.deadline = attempt.deadline or now + seconds
                if now < attempt.deadline and len(attempt.rest) < MAX_ERROR_BODY_BYTES:
                    return Read(attempt.deadline - now)
                self.state = CallState.CLOSING
            case CallState.CLOSING:
                self.state = CallState.CLOSED
                return Close()
            case CallState.CLOSED:
                self._conclude(now)
                if self.error is not None and not (self._has_begun or self._is_closed):
                    raise self._give_up_error()
            case CallState.DONE:
                machine.next_event()  # Raises its fault, if it has one.
                return END
        return None

    def _send(self, now: float) -> Send | Ask | Sleep:
        if self._delay:
            seconds, self._delay = self._delay, 0.0
            return Sleep(seconds)
        self._started = now if self._started is None else self._started
        self.state, self._attempt, self._wait_began = CallState.SENT, Attempt(), now
        self._stalled, self._has_data = 0.0, False
        if (request := self.request) is None:
            return Ask(self.model, self._plan.messages, self.options)
        self.attempts += 1
        self._reply_machine().hide(self._secrets)
        # A compressing proxy tends to hold tokens back until it has filled a block.
        headers = {"accept-encoding": "identity", **request.headers}
        return Send(request.url, headers, request.body, self._plan.timeouts)

    def _deliver(self) -> Deliver:
        events, self._ready = self._ready, []
        return Deliver(iter(events))

    def _collect(self, now: float) -> None:
        """Move the machine's events to `_ready`, and note the first content and the ending."""
        seconds = now - (self._started or 0.0)
        if self.seconds_to_first_chunk is None and self._has_data:
            self.seconds_to_first_chunk = seconds
        try:
            self._ready += self._machine.events()  # It keeps the events that precede a fault.
        except StreamfoldError as fault:  # The machine raises it again, in its turn.
            self.error = copy_error(fault.with_traceback(None))
        except Exception as mistake:  # The caller's own, such as a validator's.
            self.error = mistake
        for event in self._ready:
            if self._has_content:
                break
            self._has_shown |= not isinstance(event, (KeepAlive, Invalid))
            is_progress_report = getattr(event, "transient", False)
            self._has_content = not (isinstance(event, _NO_CONTENT) or is_progress_report)
            if self._has_content and self.seconds_to_first_token is None:
                self.seconds_to_first_token = seconds
        last = self._ready[-1] if self._ready else None
        if isinstance(last, (ReplyDone, Valid)):
            self._success, self.is_whole = last, True
        elif isinstance(last, Invalid):
            self.error, self.is_whole = last.error, last.reply.finish_reason is not None

    def _conclude(self, now: float) -> None:
        """Decide what follows a request: a retry, a continuation, a reask or the end."""
        attempt, machine, plan = self._attempt, self._machine, self._plan
        self.state = CallState.DONE
        if self.request is not None:
            waited = 0.0 if self._wait_began is None else now - self._wait_began
            attempt.explain_failure(plan.timeouts, waited)
        if self._is_closed:
            self._collect(now)
        elif self._has_no_body():
            error = attempt.take_error(self.request.url if self.request else "", self._secrets)
            if not self._retry(error):
                machine.receive_failure(copy_error(redact(error, self._secrets)))
                self._collect(now)
                if not self._has_begun:  # To be raised, with the traceback of a custom model.
                    error.reply, self.error = self.reply, error
        elif machine.state is State.PAUSED and plan.request is not None:
            self._collect(now)
            self.request = continuation(plan.request, self.reply)
            self._reply_machine().resume()
            self.state, self._failures, self._has_shown = CallState.READY, 0, True
        else:
            if machine.state is State.PAUSED:
                unsent = "the reply needs a continuation, which drive cannot send"
                machine.receive_failure(TruncatedError(unsent))
            elif machine.state is _OPEN and attempt.failure is not None:
                machine.receive_failure(attempt.failure)
            self._collect(now)
            self._try_again()
        if self.answers > 1 and isinstance(self.error, StreamfoldError):
            self.error.answers = self.answers
            self.error.args = (f"{self.error} ({self.answers} answers were tried)",)

    def _has_no_body(self) -> bool:
        """The machine has had nothing from this attempt, and could read another in its place."""
        is_continuation = self.request is not self._plan.request
        return not self._attempt.is_success or (is_continuation and not self._has_data)

    def _try_again(self) -> None:
        """After a failure in a body: repeat a request of which the caller saw nothing, or reask."""
        if not isinstance(error := self.error, StreamfoldError):
            return
        done = self._ready[-1] if self.wants_object and self._ready else None
        # To the policy, a body that breaks this early is a connection that failed.
        cause = TransportError() if type(error) is TruncatedError and not self.is_whole else error
        resets = []
        if self._has_shown or not self._retry(cause):
            if not (isinstance(done, Invalid) and self._may_reask(done)):
                return
            self._plan.ask([*as_list(self._plan.messages), *done.feedback()])
            self.request = self._plan.request
            self.state, self._failures, self._earlier_usage = CallState.READY, 0, done.usage
            self.answers += 1
            resets = [Reset("reasoning", done.reply.reasoning)] if done.reply.reasoning else []
            resets.append(Reset("text", done.text))
        if done is not None:
            self._ready[-1:] = resets
        self._machine = self._plan.build_machine()
        self._reply_machine().add_usage(self._earlier_usage)
        self.error, self._progress = None, 0
        self.is_whole = self._has_shown = self._has_content = False

    def _may_reask(self, done: Invalid) -> bool:
        """The answer is not JSON or does not fit, and nothing else stood in the model's way."""
        return (
            self.answers <= self._plan.reasks
            and isinstance(self.error, SchemaValidationError)
            and done.reply.finish_reason is not FinishReason.LENGTH
            and not done.reply.refusal
            and all(call.name == done.tool for call in done.reply.tool_calls)
        )

    def _retry(self, error: StreamfoldError) -> bool:
        """Get ready to send the request again, if the policy allows that."""
        self._failures += 1
        seconds = self._plan.retries.delay(error, attempts=self._failures, jitter=self._jitter)
        if seconds is None or self.request is None:
            return False
        # Most likely the server had closed a kept connection, as llama.cpp does after each stream.
        was_stale = self._failures == 1 and self._attempt.hung_up and self.status is None
        self.state, self._delay = CallState.READY, 0.0 if was_stale else seconds
        return True

    def _give_up_error(self) -> Exception:
        """`error`, to be raised. A copy takes its place."""
        error = self.error
        assert error is not None
        self.error = copy_error(error) if isinstance(error, StreamfoldError) else error
        return error

    def _reply_machine(self) -> ResponseMachine[Any]:
        if not isinstance(self._machine, ResponseMachine):
            raise MisuseError(f"a {type(self._machine).__name__} builds no reply")
        return self._machine


refuse_subclasses(Call, Deliver)
