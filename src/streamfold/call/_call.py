"""One call to a model, as the steps that an adapter takes and the reports that it makes.

A `receive_` method only takes note. `next_step` knows the time, and draws the conclusions.

`Call` takes each request through the states of `CallState`. What comes of it is noted in an
`Exchange`, its time-outs are the `CallClock`'s, and `Answering` decides what follows it.

An error that was raised holds the caller's frames, and through them the call. So the call keeps
only copies of the errors that it raises, and is freed without the cycle collector.
"""

from __future__ import annotations

import enum
import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import (
    TYPE_CHECKING,
    Any,
    ClassVar,
    Final,
    Generic,
    Literal,
    TypeAlias,
    Unpack,
    cast,
    final,
    overload,
)

from .._base.machine import END, Machine, Signal, State, refuse_subclasses
from .._base.secrets import redact
from .._errors import (
    MisuseError,
    PendingCallsError,
    StreamfoldError,
)
from .._events import ReplyDone, Valid
from .._reading.replies import ResponseMachine
from .._reply import Reply, ToolCall, Usage
from .._requests import MAX_ERROR_BODY_BYTES, Model, Request, Timeouts, find_secrets
from ..prompt import Messages, Options
from ._answering import Answering, Standing
from ._clock import CallClock
from ._custom import AsyncCustomModel, CustomModel, Piece, feed_piece
from ._exchange import Exchange, Headers
from ._keywords import ObjectKeywords, ReplyKeywords, ResultT
from ._plan import CallPlan, make_plan
from ._steps import Ask, Close, Read, Send, Sleep

if TYPE_CHECKING:
    from ..schema import Schema

_ERROR_BODY_SECONDS = 5.0
_DRAIN_SECONDS = 0.25


@final
class Deliver:  # One is made for each read, so it is here, where it is compiled.
    """Hand these events, if any, to the caller. Of the time-outs, only `total` runs meanwhile."""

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


# An enum is slow to give a member.
_READING: Final = CallState.READING
_CONTENT: Final = Standing.CONTENT
_OPEN: Final = State.OPEN


@final
class Call(Generic[ResultT]):
    """A call to a model, from its first request to its last event. It does no IO.

    Do what `next_step` says, and report the outcome to a `receive_` method. The keywords are those
    of `stream_reply`, or with a `schema` those of `stream_object`, but for `client`. `environ` is
    a mapping with the providers' keys and addresses. `jitter=random.random()` shortens the waits
    before retries by up to a quarter, so that many clients don't retry at the same moment.

    `Call(machine)` sends nothing, and only reads one response into a machine of your own.
    """

    @overload
    def __init__(
        self: Call[Reply],
        *,
        model: str | Model | CustomModel | AsyncCustomModel,
        messages: Messages,
        environ: Mapping[str, str] = ...,
        jitter: float | None = None,
        **keywords: Unpack[ReplyKeywords],
    ) -> None: ...

    @overload
    def __init__(
        self,
        *,
        model: str | Model | CustomModel | AsyncCustomModel,
        messages: Messages,
        schema: type[ResultT] | Schema[ResultT],
        environ: Mapping[str, str] = ...,
        jitter: float | None = None,
        **keywords: Unpack[ObjectKeywords],
    ) -> None: ...

    @overload
    def __init__(
        self: Call[Any],
        *,
        model: str | Model | CustomModel | AsyncCustomModel,
        messages: Messages,
        schema: object,
        environ: Mapping[str, str] = ...,
        jitter: float | None = None,
        **keywords: Unpack[ObjectKeywords],
    ) -> None: ...

    @overload
    def __init__(self: Call[Any], machine: Machine[Any], /) -> None: ...

    # mypy takes a positional parameter here for a clash with the overloads' `Unpack`.
    def __init__(  # type: ignore[misc]
        self, machine: Any = None, /, *, jitter: float | None = None, **keywords: Any
    ) -> None:
        if isinstance(machine, Machine) == bool(keywords):
            raise MisuseError(
                "give a machine first, such as ReplyStream('text'), or else only keywords; "
                f"not {type(machine).__name__}"
            )
        plan = make_plan(**keywords) if keywords else CallPlan()
        self.model: Any = plan.model
        self.options: Options = plan.options
        self.timeouts: Timeouts = plan.timeouts
        self.state = CallState.READY
        self.seconds_to_first_chunk: float | None = None
        self._plan = plan
        self._clock = CallClock(plan.timeouts)
        self._exchange = Exchange()
        self._is_body_plain = False
        """Its first bytes have shown that the rest can go straight to the machine."""
        self._answering = Answering(plan, self._clock, jitter or 0.0, machine)
        self.wants_object = self._answering.wants_object()
        self._takes_text = plan.reads_plain_text if machine is None else _reads_plain_text(machine)
        if machine is not None:
            # It may hold events already, so the call starts as if after a read.
            self.state = _READING
            self._exchange.is_success = True
            self._clock.is_waiting = True

    @property
    def reply(self) -> Reply:
        return self._answering.reply_machine().reply

    @property
    def usage(self) -> Usage | None:
        return self._answering.reply_machine().usage

    @property
    def request(self) -> Request | None:
        return self._answering.request

    @property
    def status(self) -> int | None:
        return self._exchange.status

    @property
    def headers(self) -> Mapping[str, str]:
        return self._exchange.headers

    @property
    def attempts(self) -> int:
        return self._answering.attempts

    @property
    def answers(self) -> int:
        return self._answering.answers

    @property
    def seconds_to_first_token(self) -> float | None:
        return self._answering.seconds_to_first_token

    @property
    def error(self) -> Exception | None:
        """Why the call failed, or why its answer is `Invalid`."""
        return self._answering.error

    @property
    def is_whole(self) -> bool:
        """The model has stopped of its own accord."""
        return self._answering.is_whole()

    @property
    def pending_calls(self) -> tuple[ToolCall, ...]:
        """The calls to run before asking again. Empty before the end, and after a failure."""
        if isinstance(self.error, PendingCallsError):
            return self.reply.tool_calls
        ending = self._answering.ending
        if not isinstance(ending, ReplyDone):
            return ()
        try:
            ending.reply.check()
        except StreamfoldError:
            return ()
        return ending.reply.tool_calls

    def next_step(self, now: float) -> Step:
        """What to do next, or `END`. `now` is in seconds, on any clock that does not jump.

        A failure is raised from here, and only when no response is left open.
        """
        if self.state is _READING:
            clock = self._clock
            if not clock.is_waiting:
                return clock.begin_read(now)
            answering = self._answering
            may_be_late = clock.end_wait(now, answering.has_grown(), answering.has_finish_reason())
            # Once content has come, events go to the caller without being inspected.
            has_content = answering.standing is _CONTENT and not clock.awaits_token
            if has_content and answering.machine.state is _OPEN:
                if may_be_late:
                    self._check_time(now)
                return Deliver(answering.machine.events())
        while (step := self._decide(now)) is None:
            pass
        return step

    def receive_response(
        self,
        status: int | None = None,
        headers: Mapping[str, str] | Iterable[tuple[str | bytes, str | bytes]] | Any = None,
        *,
        unix_time: float | None = None,
        now: float | None = None,
    ) -> None:
        """The response has begun. After an `Ask` there is no status, and a 1xx is ignored.

        `headers` is anything with `items()`, such as `http.client`'s, or a list of pairs. A
        `Retry-After` that is a date counts from `unix_time`, or else from the `Date` header. Give
        `now` if the next step may not follow at once, so that the gap counts toward no time-out.
        """
        if self._has_given_up_request():
            return
        if self.state is not CallState.SENT or (status is None) != (self.request is None):
            raise MisuseError("receive_response follows a Send, with a status, or else an Ask")
        if status is not None and _is_interim(status):
            return
        is_success = status is None or 200 <= status < 300
        self._exchange = Exchange(status, Headers(headers), unix_time, is_success)
        self._is_body_plain = False
        self._clock.note_response(now)
        self.state = _READING if is_success else CallState.DRAINING
        if is_success and self._answering.standing is Standing.UNANSWERED:
            self._answering.standing = Standing.NO_CONTENT

    def receive_data(self, data: Piece | Any) -> None:
        """Take the body's next bytes, or whatever a custom model has yielded."""
        if self.state is _READING:
            self._clock.is_waiting = True  # A host with callbacks may have asked for no `Read`.
        elif self.state is CallState.SENT:
            raise MisuseError("receive_response comes before any of the body")
        if isinstance(data, bytes):
            self._receive_bytes(data)
        elif isinstance(data, (bytearray, memoryview)):
            self._receive_bytes(bytes(data))
        elif self.state is _READING:
            self._receive_piece(data)
        elif isinstance(data, str) and self.request is not None:
            raise MisuseError("a response's body is bytes, not str: give it undecoded")

    def receive_eof(self) -> None:
        """The body has ended. The call decides whether it was cut short."""
        if self.state is _READING and not self._answering.has_no_body(self._exchange):
            self._answering.machine.receive_eof()
        self.receive_failure(EOFError("the response is empty"))  # A finished machine ignores it.

    def receive_timeout(self) -> None:
        """Nothing came in the time that the `Send` or the `Read` allowed."""
        self.receive_failure(self._clock.timeout())

    def receive_failure(self, cause: Exception, *, hung_up: bool = False) -> None:
        """Sending or reading failed. `hung_up` says that the server closed the connection."""
        if self.state in (CallState.SENT, _READING, CallState.DRAINING):
            self._exchange.failure = cause
            self._exchange.hung_up = hung_up
            self.state = CallState.CLOSING

    def hide(self, url: str, headers: Iterable[tuple[str, str]]) -> None:
        """Keep the secrets of a URL and headers out of errors, if you add any to a `Send`'s."""
        answering = self._answering
        answering.secrets = list(dict.fromkeys([*answering.secrets, *find_secrets(url, headers)]))
        answering.reply_machine().hide(answering.secrets)

    def close(self) -> None:
        """Give up. The steps that remain close the response, and deliver what had arrived.

        Unless the reply had ended, they then report a `TruncatedError`.
        """
        self._answering.abandon()
        if self.state is CallState.READY:
            self.state = CallState.CLOSED
        self.receive_failure(EOFError())

    def result(self, *, check: bool = True) -> ResultT:
        """After the last step: the object, or the checked `Reply`. Every failure raises."""
        answering = self._answering
        if answering.error is not None:
            raise answering.give_up_error()
        if isinstance(answering.ending, Valid):
            return cast(ResultT, answering.ending.value)
        reply = self.reply
        if answering.ending is None:
            raise MisuseError("the call has no result: it has not ended, or was read before")
        try:
            if check:
                reply.check()
        except StreamfoldError as error:
            error.reply = reply
            answering.say_how_often(error)
            redact(error, answering.secrets)
            raise
        return cast(ResultT, reply)

    # Steps

    def _decide(self, now: float) -> Step | None:
        """The next step, or `None` after a move to another state."""
        match self.state:
            case CallState.READY | CallState.DONE if self._answering.ready:
                return self._deliver()
            case CallState.READY:
                return self._send(now)
            case CallState.SENT:
                raise MisuseError("the call awaits receive_response, receive_failure or a time-out")
            case CallState.READING:
                return self._after_read(now)
            case CallState.DRAINING:
                return self._drain(now)
            case CallState.CLOSING:
                self.state = CallState.CLOSED
                return Close()
            case CallState.CLOSED:
                self._conclude(now)
                return None
            case CallState.DONE:
                self._raise_any_fault()
                return END

    def _send(self, now: float) -> Send | Ask | Sleep | None:
        answering = self._answering
        if answering.delay:
            sleep = Sleep(answering.delay)
            answering.delay = 0.0
            return sleep
        if not self._clock.has_time_for(0.0, now):
            self._exchange = Exchange(failure=self._clock.error_for("total"))
            self.state = CallState.CLOSED
            return None
        self.state = CallState.SENT
        self._exchange = Exchange()
        timeouts = self._clock.begin_request(now)
        request = answering.request
        if request is None:
            return Ask(self.model, self._plan.messages, self.options)
        answering.attempts += 1
        answering.reply_machine().hide(answering.secrets)
        # A compressing proxy tends to hold tokens back until it has filled a block.
        headers = {"accept-encoding": "identity", **request.headers}
        return Send(request.url, headers, request.body, timeouts)

    def _after_read(self, now: float) -> Deliver | None:
        answering = self._answering
        self._note_first_chunk(now)
        answering.collect(now)
        if answering.machine.state is _OPEN or answering.resumer.pending is not None:
            self._check_time(now)
            return self._deliver()
        # Only a model that has stopped is worth waiting for. One that goes on costs tokens.
        may_drain = answering.request is not None and answering.has_model_stopped()
        self.state = CallState.DRAINING if may_drain else CallState.CLOSING
        return None

    def _drain(self, now: float) -> Read | None:
        exchange = self._exchange
        if exchange.deadline is None:
            seconds = _DRAIN_SECONDS if exchange.is_success else _ERROR_BODY_SECONDS
            exchange.deadline = now + min(seconds, self._clock.seconds_left(now))
        if now < exchange.deadline and len(exchange.rest) < MAX_ERROR_BODY_BYTES:
            return Read(exchange.deadline - now)
        self.state = CallState.CLOSING
        return None

    def _conclude(self, now: float) -> None:
        answering = self._answering
        self.state = CallState.DONE
        self._note_first_chunk(now)
        if answering.request is not None:
            self._exchange.explain_failure(self._clock.timeout_if_due(now))
        answering.follow(self._exchange, now)
        if answering.delay is not None:
            self.state = CallState.READY
        elif answering.standing is Standing.UNANSWERED:
            raise answering.give_up_error()

    def _deliver(self) -> Deliver:
        events = self._answering.ready
        self._answering.ready = []
        return Deliver(iter(events))

    def _raise_any_fault(self) -> None:
        answering = self._answering
        if answering.resumer.spent > 0 and answering.ending is None and answering.error is not None:
            # Unlike the machine's own, this error says how often the call tried.
            raise answering.give_up_error()
        answering.machine.next_event()

    def _check_time(self, now: float) -> None:
        overrun = self._clock.overrun(now)
        if overrun is not None:
            self.receive_failure(overrun)

    def _note_first_chunk(self, now: float) -> None:
        has_chunk = self._exchange.is_success and self._exchange.has_data
        if has_chunk and self.seconds_to_first_chunk is None:
            self.seconds_to_first_chunk = self._clock.seconds_since_start(now)

    # Reports

    def _has_given_up_request(self) -> bool:
        """Whatever a library still reports of the last request is of no more use."""
        if self.state is CallState.READY:
            return self.attempts > 0
        return self.state in (CallState.CLOSING, CallState.CLOSED, CallState.DONE)

    def _receive_bytes(self, data: bytes) -> None:
        if self.state is _READING and self._is_body_plain:
            self._answering.machine.receive_data(data)
            return
        if not data or self._has_given_up_request():
            return
        exchange = self._exchange
        if not exchange.has_data:
            exchange.note_first_bytes(data)
        try:
            if self.state is _READING:
                self._read_unusual_bytes(data)
            else:
                exchange.keep_rest(data)
        except zlib.error as damage:
            self.receive_failure(damage)

    def _read_unusual_bytes(self, data: bytes) -> None:
        """Read a response's first bytes, those of a probe, or compressed ones."""
        answering = self._answering
        for piece in self._exchange.inflate(data):
            if answering.resumer.take_if_probe(piece):
                continue
            answering.join_resumption()
            self._is_body_plain = self._exchange.inflater is None
            answering.machine.receive_data(piece)
            if answering.machine.state is not _OPEN:
                return

    def _receive_piece(self, piece: Any) -> None:
        answering = self._answering
        if not self._exchange.has_data:
            self._exchange.has_data = True
            answering.join_resumption()
        machine = answering.machine
        if not isinstance(machine, ResponseMachine):
            machine.receive_data(piece)  # It says that it takes only bytes.
        elif self._takes_text and isinstance(piece, str):
            machine.receive_event(piece)
        else:
            feed_piece(machine, piece)


def _reads_plain_text(machine: Machine[Any]) -> bool:
    return isinstance(machine, ResponseMachine) and machine.reply.dialect == "text"


def _is_interim(status: int) -> bool:
    """Such as `100 Continue` or `103 Early Hints`. After a 101, no other response follows."""
    return 100 <= status < 200 and status != 101


refuse_subclasses(Call, Deliver)
