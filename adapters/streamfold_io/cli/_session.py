"""Follows one stream to its end on behalf of a view, and decides how it went."""

import abc
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from time import monotonic
from typing import Any, TypeAlias

import attrs

from streamfold import (
    Invalid,
    KeepAlive,
    ObjectEvent,
    Reply,
    ReplyDone,
    ReplyEvent,
    StreamfoldError,
    Valid,
)

from ._escapes import visible_line
from ._failures import Failure, check_reply, status_of
from ._status import Status

Event: TypeAlias = ReplyEvent | ObjectEvent[Any]

# A shorter stream was read from a file or a buffer, and its rate says nothing about the model.
_MIN_SECONDS_FOR_A_RATE = 0.25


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
                if first_token is None and not isinstance(event, KeepAlive | Invalid):
                    first_token = monotonic() - started
                view.show(event)
        if isinstance(event, Invalid):
            raise event.error
        if isinstance(event, ReplyDone):
            check_reply(event.reply)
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
