"""The answer of a call: its events, and what follows each request on the way to it.

After a request comes one of five things:

- a retry, if the request failed before it showed any content;
- a continuation, if the provider paused the reply;
- a resume, if the reply broke off or met its token limit;
- a reask, if the answer is wrong;
- the end.
"""

import enum
from typing import Any, Final, final

import attrs

from .._base.json.scan import is_closed
from .._base.machine import Machine, State
from .._base.secrets import redact
from .._errors import (
    MisuseError,
    ProviderError,
    SchemaValidationError,
    StreamfoldError,
    TransportError,
    TruncatedError,
    copy_error,
)
from .._events import Invalid, KeepAlive, PartEnd, ReplyDone, ReplyStart, Reset, Valid
from .._reading.objects import ObjectStream, certain_fault
from .._reading.replies import Breaks, ResponseMachine
from .._reply import FinishReason, OtherContent, Reply
from .._requests import Request, continuation
from ._clock import CallClock
from ._exchange import Exchange
from ._plan import CallPlan, as_list
from ._resuming import Resumer, Resumption, Way, is_at_token_limit, is_disguised_drop, was_declined

_NO_CONTENT: Final = (ReplyStart, KeepAlive, PartEnd, ReplyDone, Valid, Invalid)


class Standing(enum.Enum):
    """What the caller has had, which decides what a failure leads to."""

    UNANSWERED = enum.auto()
    """No response has been a success. A failure is retried, or else raised."""
    NO_CONTENT = enum.auto()
    """The current answer has shown no content. A failure is retried, or else is the last event."""
    CONTENT = enum.auto()
    """It has, so only a resume can follow a failure."""
    ABANDONED = enum.auto()
    """The caller has closed the call, and nothing follows."""


@final
class Answering:
    """Reads the responses of a call into one machine after another, and asks for more of them."""

    def __init__(
        self, plan: CallPlan, clock: CallClock, jitter: float, machine: Machine[Any] | None
    ) -> None:
        self.machine: Machine[Any] = machine or plan.build_machine()
        self.request: Request | None = plan.request
        """The one that is under way, or is to be sent next."""
        self.delay: float | None = 0.0
        """The seconds until the next request, or `None` if none is to follow."""
        self.standing = Standing.UNANSWERED if machine is None else Standing.CONTENT
        self.ready: list[Any] = []
        """The events that wait for a `Deliver`."""
        self.ending: ReplyDone | Valid[Any] | Invalid | None = None
        self.error: Exception | None = None
        self.answers = 1
        self.attempts = 0
        self.seconds_to_first_token: float | None = None
        self.secrets = list(plan.request.secrets if plan.request else ())
        self.resumer = Resumer(plan)
        self._plan = plan
        self._clock = clock
        self._jitter = jitter
        self._failures = 0
        """Of the current request. Each continuation, resume and reask has retries of its own."""
        self._progress = 0
        self._opening: ReplyStart | None = None
        self._breaks: Breaks | None = None
        """The hold on a machine of our own. One that was handed in fails as it would alone."""
        if machine is None:
            self._hold_breaks()

    def reply_machine(self) -> ResponseMachine[Any]:
        if not isinstance(self.machine, ResponseMachine):
            raise MisuseError(f"a {type(self.machine).__name__} builds no reply")
        return self.machine

    def wants_object(self) -> bool:
        return isinstance(self.machine, ObjectStream)

    def is_whole(self) -> bool:
        """The model has stopped of its own accord."""
        if isinstance(self.ending, Invalid):
            return self.ending.reply.finish_reason is not None
        return self.ending is not None

    def has_model_stopped(self) -> bool:
        """The response has reached its last marker, whatever is to follow."""
        is_paused = self.machine.state is State.PAUSED and self._held_fault() is None
        return is_paused or self.is_whole()

    def has_grown(self) -> bool:
        """Whether the reply has grown since this was last asked."""
        if self._breaks is None:
            return True
        before = self._progress
        self._progress = self._breaks.progress()
        return self._progress != before

    def has_finish_reason(self) -> bool:
        """The model has said why it stopped, and only the usage or a last marker is to come."""
        if self._breaks is None or not self._breaks.is_finished():
            return False
        return self.request is not None and self.resumer.pending is None

    def has_no_body(self, exchange: Exchange) -> bool:
        """The machine has had nothing from this request, and could read another in its place."""
        if not exchange.is_success or self.resumer.pending is not None:
            return True
        is_continuation = self.request is not self._plan.request
        return is_continuation and not exchange.has_data

    def abandon(self) -> None:
        self.standing = Standing.ABANDONED
        if self._held_fault() is not None and self.resumer.pending is None:
            self._own_breaks().release()  # The reply had failed already.
        if not self.machine.finished:
            error = TruncatedError("the stream was closed before its end")
            error.retryable = False
            self._fail(error)

    def give_up_error(self) -> Exception:
        """`error`, to be raised. A copy takes its place."""
        error = self.error
        assert error is not None
        if isinstance(error, StreamfoldError):
            spare = self.error = copy_error(error)
            if isinstance(self.ending, Invalid):
                self.ending = attrs.evolve(self.ending, error=spare)
        return error

    def say_how_often(self, error: StreamfoldError) -> None:
        resumes = self.resumer.spent
        if resumes > 0:
            times = "once" if resumes == 1 else f"{resumes} times"
            requests = f", in {self.attempts} attempts" if self.attempts > 1 else ""
            error.args = (f"{error} (the reply was resumed {times}{requests})",)
        if self.answers > 1:
            error.answers = self.answers
            error.args = (f"{error} ({self.answers} answers were tried)",)

    # Events

    def collect(self, now: float) -> None:
        """Move the machine's events to `ready`, and note the first content and the ending."""
        events: list[Any] = []
        try:
            events += self.machine.events()  # It keeps the events that precede a fault.
        except StreamfoldError as fault:  # The machine raises it again, in its turn.
            self.error = copy_error(fault.with_traceback(None))
        except Exception as mistake:  # The caller's own, such as a validator's.
            self.error = mistake
        if self._clock.awaits_token:
            events = self._without_second_opening(events)
            if any(_is_content(event) for event in events):
                self._note_content(now)
        self.ready += events
        if events and isinstance(events[-1], (ReplyDone, Valid, Invalid)):
            self.ending = events[-1]
        if isinstance(self.ending, Invalid):
            self.error = self.ending.error

    def _without_second_opening(self, events: list[Any]) -> list[Any]:
        """The caller sees one `ReplyStart`, however many responses the reply takes."""
        openings = [event for event in events if isinstance(event, ReplyStart)]
        if not openings:
            return events
        if self._opening is None:
            self._opening = openings[0]
            return events
        return [event for event in events if not isinstance(event, ReplyStart)]

    def _note_content(self, now: float) -> None:
        self._clock.awaits_token = False
        if self.standing is Standing.NO_CONTENT:
            self.standing = Standing.CONTENT
        if self.seconds_to_first_token is None:
            self.seconds_to_first_token = self._clock.seconds_since_start(now)

    # What follows a request

    def follow(self, exchange: Exchange, now: float) -> None:
        """Set `request` and `delay` if another request is to follow this one, or else finish."""
        self.delay = None
        if self.standing is Standing.ABANDONED:
            self.collect(now)
        elif self.has_no_body(exchange):
            self._after_no_body(exchange, now)
        else:
            self._after_body(exchange, now)
        self._complete_last_error()

    def _complete_last_error(self) -> None:
        # Not part of `follow`, where compiled code would take `delay` to be `None` still.
        if self.delay is None and isinstance(self.error, StreamfoldError):
            self.say_how_often(self.error)

    def _after_no_body(self, exchange: Exchange, now: float) -> None:
        resumer = self.resumer
        if resumer.judge_probe():
            self._choose_again(now)
            return
        url = None if self.request is None else self.request.url
        error = exchange.take_error(url, self.secrets)
        pending = resumer.pending
        if pending is not None and pending.way is not Way.RESTART and _is_bad_request(error):
            resumer.rule_out(pending.way)  # The server takes no prefill, or not this token.
            self._choose_again(now)
            return
        # Most likely the server had closed a kept connection, as llama.cpp does after each stream.
        was_stale = self._failures == 0 and exchange.hung_up and exchange.status is None
        if self._retry(error, now, at_once=was_stale):
            return
        is_midway = resumer.spent > 0 or self.request is not self._plan.request
        if is_midway and self._spend_resume(error, now):
            return
        self._fail(copy_error(redact(error, self.secrets)))
        self.collect(now)
        if self.standing is Standing.UNANSWERED:
            error.reply = self.reply_machine().reply
            self.error = error  # To be raised, with the traceback of a custom model.

    def _after_body(self, exchange: Exchange, now: float) -> None:
        machine = self.machine
        if machine.state is State.OPEN and exchange.failure is not None:
            machine.receive_failure(exchange.failure)
        if self._lacks_only_last_marker(exchange):
            self._own_breaks().end_reply()
        self.collect(now)
        if self._breaks is not None and self._breaks.is_holding():
            self._after_break(now)
        elif machine.state is State.PAUSED:
            self._continue(now)
        else:
            self._reask(now)

    def _lacks_only_last_marker(self, exchange: Exchange) -> bool:
        """The stream stalled after its finish reason. With resumes, a drop there is as good."""
        if not isinstance(self._held_fault(), TruncatedError) or not self.has_finish_reason():
            return False
        return self._plan.resumes > 0 or isinstance(exchange.failure, TimeoutError)

    def _after_break(self, now: float) -> None:
        """The machine holds a fault or a short ending back, in case another request can help."""
        breaks = self._own_breaks()
        reply = self.reply_machine().reply
        if breaks.was_prefill_ignored():
            self.resumer.rule_out(Way.PREFILL)
            breaks.undo_prefill()
            self._choose_again(now)
        elif was_declined(reply):
            self._let_break_stand(now)
        elif self._retry_unseen_body(now):
            self._start_again(counts_usage=False)
        elif (fault := self._fault_of_break(reply)) is not None:
            self._resume_after_fault(reply, fault, now)
        elif is_at_token_limit(reply):
            self._resume_at_token_limit(reply, now)
        else:
            self._let_break_stand(now)

    def _fault_of_break(self, reply: Reply) -> StreamfoldError | None:
        fault = self._held_fault()
        if fault is None and is_disguised_drop(reply, self.wants_object()):
            return TruncatedError()
        return fault

    def _let_break_stand(self, now: float) -> None:
        self._own_breaks().release()
        self.collect(now)
        self._reask(now)

    def _ask_next(self, request: Request | None) -> None:
        """Have a new request follow at once, with all of its retries before it."""
        self.request = request
        self.delay = 0.0
        self._failures = 0

    # Retries and continuations

    def _retry(self, error: StreamfoldError, now: float, at_once: bool = False) -> bool:
        """Have the request sent again, if the policy allows that."""
        self._failures += 1
        cause = _as_policy_sees(error)
        seconds = self._plan.retries.delay(cause, attempts=self._failures, jitter=self._jitter)
        if seconds is None or self.request is None:
            return False
        if at_once:
            seconds = 0.0
        if not self._clock.has_time_for(seconds, now):
            return False
        self.delay = seconds
        return True

    def _retry_unseen_body(self, now: float) -> bool:
        """`_retry`, for a body that failed before it showed any content."""
        fault = self._held_fault()
        if fault is None or self.standing is not Standing.NO_CONTENT:
            return False
        return self.request is self._plan.request and self._retry(fault, now)

    def _continue(self, now: float) -> None:
        """The provider has paused the reply, and asks for another request."""
        first = self._plan.request
        if first is None:
            self._fail(TruncatedError("the reply needs a continuation, which drive cannot send"))
            self.collect(now)
            return
        machine = self.reply_machine()
        self._ask_next(continuation(first, machine.reply))
        machine.resume()

    # Resumes

    def _resume_after_fault(self, reply: Reply, fault: StreamfoldError, now: float) -> None:
        resumer = self.resumer
        is_empty_resume = resumer.spent > 0 and self._clock.awaits_token
        may_ask = is_empty_resume or resumer.has_resume_left()
        resumption = self._resumption_after_fault(reply) if may_ask else None
        if resumption is None:
            self._let_break_stand(now)
            return
        is_retried = is_empty_resume and self._retry(fault, now)
        if is_retried or self._spend_resume(fault, now):
            self._take_up(resumption)
        else:
            self._let_break_stand(now)

    def _resumption_after_fault(self, reply: Reply) -> Resumption | None:
        if certain_fault(self.machine) is not None:  # The rest would be paid for in vain.
            return self.resumer.starting_again(reply, self._own_breaks())
        return self.resumer.choose(reply, self._own_breaks(), may_restart=True)

    def _resume_at_token_limit(self, reply: Reply, now: float) -> None:
        resumption = self.resumer.going_on(reply, self._own_breaks())
        has_brought_content = not self._clock.awaits_token
        if resumption is None or not has_brought_content:
            self._let_break_stand(now)
        elif self._end_decided_object(reply):
            self.collect(now)
            self._reask(now, can_pass_token_limit=True)
        elif self._spend_resume(None, now):
            self._take_up(resumption)
        else:
            self._let_break_stand(now)

    def _end_decided_object(self, reply: Reply) -> bool:
        """End an object that more text can't help: it is wrong already, or whole."""
        fault = certain_fault(self.machine)
        if fault is not None:
            self._fail(fault)
            return True
        prefix = "" if self._plan.request is None else self._plan.request.prefix
        if self.wants_object() and is_closed(prefix + reply.text):
            self._own_breaks().release()
            return True
        return False

    def _take_up(self, resumption: Resumption) -> None:
        self.resumer.pending = resumption
        self.request = resumption.request

    def _spend_resume(self, fault: StreamfoldError | None, now: float) -> bool:
        """Have one more request follow, after a back-off if the server may need one."""
        resumer = self.resumer
        if not resumer.has_resume_left():
            return False
        seconds = 0.0 if fault is None else self._wait_before_resume(fault)
        if seconds is None or not self._clock.has_time_for(seconds, now):
            return False
        resumer.spent += 1
        self._ask_next(self.request)
        self.delay = seconds
        return True

    def _wait_before_resume(self, fault: StreamfoldError) -> float | None:
        """No time after a mere drop, and else the back-off of a retry. `None` is to give up."""
        if not fault.retryable:
            return None
        if isinstance(fault, TruncatedError) and not self._clock.awaits_token:
            return 0.0
        policy = attrs.evolve(self._plan.retries, retries=self._plan.resumes)
        attempts = self.resumer.spent + 1
        return policy.delay(_as_policy_sees(fault), attempts=attempts, jitter=self._jitter)

    def _choose_again(self, now: float) -> None:
        """More is known of how the model can go on. This costs no further resume."""
        reply = self.reply_machine().reply
        may_restart = not is_at_token_limit(reply)
        resumption = self.resumer.choose(reply, self._own_breaks(), may_restart)
        self.resumer.pending = resumption
        if resumption is None:
            self._let_break_stand(now)
        else:
            self._ask_next(resumption.request)

    def join_resumption(self) -> None:
        """The first data of a response has come. If it resumes the reply, make the two meet."""
        pending = self.resumer.pending
        if pending is None:
            return
        self.resumer.pending = None
        if pending.way is Way.RESTART:
            self._start_again(counts_usage=True)
        elif pending.way is Way.TOKEN:
            self._own_breaks().go_on_from_token()
        else:
            is_echoed = self._plan.model.rules.prefill == "echoed"
            self._own_breaks().go_on_from_prefill(pending.prefill, is_echoed)

    def _start_again(self, counts_usage: bool) -> None:
        """Void all that the broken reply has shown, and read the next response from its start."""
        resets = self._own_breaks().withdrawals()
        self._fail(TruncatedError("the reply starts again"))
        if not self.wants_object():
            self.ready += resets
        elif self.standing is Standing.CONTENT:
            voided = list(self.machine.events())[-1]
            self.ready += self._resets_of_other_calls(resets)
            self.ready += _resets_of_answer(voided)
        self._replace_machine(counts_usage)

    def _resets_of_other_calls(self, resets: list[Reset]) -> list[Reset]:
        """An object stream shows the first choice's calls, but for those that hold the answer."""
        answers = self._own_breaks().calls_to(self._plan.answer_tool)
        calls = [reset for reset in resets if reset.kind == "tool-call" and reset.choice == 0]
        return [reset for reset in calls if reset.index not in answers]

    # Reasks

    def _reask(self, now: float, can_pass_token_limit: bool = False) -> None:
        """Have the answer asked for again, if it is wrong and a reask is left."""
        done = self.ending
        if not isinstance(done, Invalid) or self.answers > self._plan.reasks:
            return
        if done.reply.finish_reason is FinishReason.LENGTH and not can_pass_token_limit:
            return  # The next answer would stop there too.
        if not _is_worth_reasking(done) or not self._clock.has_time_for(0.0, now):
            return
        self.ready[-1:] = _resets_of_answer(done)  # In place of the `Invalid`.
        self._plan.ask([*as_list(self._plan.messages), *done.feedback()])
        self.answers += 1
        self.resumer = Resumer(self._plan)
        self._replace_machine(counts_usage=True)
        self._ask_next(self._plan.request)

    # The machine

    def _hold_breaks(self) -> None:
        plan = self._plan
        self._breaks = Breaks(self.reply_machine(), plan.choices, is_for_resumes=plan.resumes > 0)

    def _own_breaks(self) -> Breaks:
        """Only a machine of our own is ever held, or replaced."""
        assert self._breaks is not None
        return self._breaks

    def _held_fault(self) -> StreamfoldError | None:
        return None if self._breaks is None else self._breaks.fault()

    def _fail(self, error: StreamfoldError) -> None:
        if self._breaks is not None:
            self._breaks.let_go()
        self.machine.receive_failure(error)

    def _replace_machine(self, counts_usage: bool) -> None:
        """Begin an answer. `counts_usage` is false after a response that had no content."""
        machine = self._plan.build_machine()
        machine.hide(self.secrets)
        self._own_breaks().pass_usage_to(machine, counts_usage)
        self.machine = machine
        self._hold_breaks()
        self.standing = Standing.NO_CONTENT
        self.ending = None
        self.error = None
        self._progress = 0


def _resets_of_answer(done: Invalid) -> list[Reset]:
    reasoning = done.reply.reasoning
    of_reasoning = [Reset("reasoning", reasoning)] if reasoning else []
    return [*of_reasoning, Reset("text", done.text)]


def _is_content(event: object) -> bool:
    is_progress_report = isinstance(event, OtherContent) and event.transient
    return not (isinstance(event, _NO_CONTENT) or is_progress_report)


def _is_bad_request(error: StreamfoldError) -> bool:
    return isinstance(error, ProviderError) and error.status in (400, 422)


def _as_policy_sees(error: StreamfoldError) -> StreamfoldError:
    """To a `RetryPolicy`, a body that breaks is a connection that failed."""
    is_break = isinstance(error, TruncatedError) and error.retryable
    return TransportError() if is_break else error


def _is_worth_reasking(done: Invalid) -> bool:
    """The answer is not JSON or does not fit, and nothing else stood in the model's way."""
    reply = done.reply
    return (
        isinstance(done.error, SchemaValidationError)
        and not reply.refusal
        and all(call.name == done.tool for call in reply.tool_calls)
    )
