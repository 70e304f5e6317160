"""Follows one stream to its end on behalf of a view, and decides how it went."""

import abc
import enum
import sys
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from time import monotonic
from typing import Any, TypeAlias

import attrs

from streamfold import (
    Invalid,
    InvalidJSONError,
    Issue,
    KeepAlive,
    MisuseError,
    ObjectEvent,
    PendingCallsError,
    ProviderError,
    RefusalError,
    Reply,
    ReplyDone,
    ReplyEvent,
    ReplyStart,
    SchemaValidationError,
    StreamfoldError,
    TransportError,
    TruncatedError,
    Valid,
)

from ._text import visible, visible_line


class Status(enum.IntEnum):
    OK = 0
    SYSTEM_ERROR = 1
    WRONG_USAGE = 2
    INVALID = 3
    CUT_OFF = 4
    PROVIDER_ERROR = 5
    REFUSED = 6
    UNREADABLE_STREAM = 7
    # What a shell reports for SIGINT and SIGPIPE.
    INTERRUPTED = 130
    CLOSED_PIPE = 141

    @property
    def in_words(self) -> str:
        return self.name.lower().replace("_", " ")


Failure: TypeAlias = StreamfoldError | KeyboardInterrupt

_STATUSES: dict[type[BaseException], Status] = {
    KeyboardInterrupt: Status.INTERRUPTED,
    MisuseError: Status.WRONG_USAGE,
    SchemaValidationError: Status.INVALID,
    PendingCallsError: Status.INVALID,
    TruncatedError: Status.CUT_OFF,
    ProviderError: Status.PROVIDER_ERROR,
    TransportError: Status.PROVIDER_ERROR,
    RefusalError: Status.REFUSED,
}

Event: TypeAlias = ReplyEvent | ObjectEvent[Any]

# A shorter stream was read from a file or a buffer, and its rate says nothing about the model.
_MIN_SECONDS_FOR_A_RATE = 0.25


def status_of(failure: Failure | None) -> Status:
    if failure is None:
        return Status.OK
    statuses = (status for kind, status in _STATUSES.items() if isinstance(failure, kind))
    return next(statuses, Status.UNREADABLE_STREAM)


def _check_arguments(reply: Reply) -> None:
    for call in reply.tool_calls:
        try:
            call.parse()
        except SchemaValidationError as error:
            issue = Issue((), f"the call to {call.name!r}: {error}")
            raise SchemaValidationError([issue]) from error


def report_failure(failure: Failure) -> None:
    note(": ".join(filter(None, [status_of(failure).in_words, describe(failure)])))


def note(message: str) -> None:
    print(f"streamfold: {visible(message)}", file=sys.stderr, flush=True)


def describe(failure: Failure) -> str:
    match failure:
        case SchemaValidationError(issues=issues) if not isinstance(failure, InvalidJSONError):
            lines = [visible_line(str(issue) if issue.path else issue.message) for issue in issues]
            return lines[0] if len(lines) == 1 else "\n  ".join([f"{len(lines)} issues", *lines])
        case ProviderError():
            facts = {"HTTP": failure.status, "code": failure.code, "request": failure.request_id}
            known = ", ".join(f"{name} {fact}" for name, fact in facts.items() if fact is not None)
            return f"{failure} ({known})" if known else str(failure)
    return str(failure)


@attrs.frozen
class Outcome:
    reply: Reply
    valid: Valid[Any] | None
    """The object, if one was asked for and there is no failure."""
    failure: Failure | None
    seconds: float
    seconds_to_first_token: float | None

    def summarize(self) -> list[str]:
        """The model, usage and timing, as far as they are known."""
        usage = self.reply.usage
        facts = [visible_line(self.reply.model)] if self.reply.model else []
        if usage is not None:
            facts += _count(usage.input_tokens, "in", usage.cache_read_tokens, "cached")
            facts += _count(usage.output_tokens, "out", usage.reasoning_tokens, "reasoning")
        if self.seconds_to_first_token is not None:
            facts.append(f"first token {self.seconds_to_first_token:.2f} s")
            streaming = self.seconds - self.seconds_to_first_token
            if usage and usage.output_tokens and streaming >= _MIN_SECONDS_FOR_A_RATE:
                facts.append(f"{usage.output_tokens / streaming:,.0f} tokens/s")
        return [*facts, f"total {self.seconds:.2f} s"]


class View(abc.ABC):
    """One way to print a stream."""

    def streaming(self) -> AbstractContextManager[object]:
        """Lasts for as long as events arrive."""
        return nullcontext()

    @abc.abstractmethod
    def show(self, event: Event) -> None: ...

    def check(self) -> None:  # noqa: B027
        """Raise if what was printed is wrong, although the stream itself ended well."""

    @abc.abstractmethod
    def finish(self, outcome: Outcome) -> None:
        """Print the result, or else the failure and what had arrived."""


def follow(events: Iterable[Event], reply_so_far: Callable[[], Reply], view: View) -> Status:
    started = monotonic()
    first_token: float | None = None
    event: Event | None = None
    failure: Failure | None = None
    try:
        with view.streaming():
            for event in events:
                if first_token is None and not isinstance(event, KeepAlive | ReplyStart | Invalid):
                    first_token = monotonic() - started
                view.show(event)
        if isinstance(event, Invalid):
            raise event.error
        if isinstance(event, ReplyDone):
            event.reply.check()
            _check_arguments(event.reply)
        view.check()
    except (StreamfoldError, KeyboardInterrupt) as error:
        failure = error
    valid = event if isinstance(event, Valid) and failure is None else None
    view.finish(Outcome(reply_so_far(), valid, failure, monotonic() - started, first_token))
    return status_of(failure)


def _count(tokens: int | None, direction: str, share: int | None, kind: str) -> list[str]:
    if tokens is None:
        return []
    return [f"{tokens:,} tokens {direction}" + (f" ({share:,} {kind})" if share else "")]
