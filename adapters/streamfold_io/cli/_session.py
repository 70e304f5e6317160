"""Follows one stream to its end, and decides how it went."""

from collections.abc import Iterable, Iterator
from time import monotonic
from typing import Any, TypeAlias

import attrs

import streamfold
from streamfold import Invalid, Issue, Reply, SchemaValidationError

Event: TypeAlias = streamfold.ReplyEvent | streamfold.ObjectEvent[Any]


@attrs.define
class Session:
    """Iterate over it inside `with`, which keeps a failure or a Ctrl-C in `failure`."""

    _events: Iterable[Event]
    _source: Any
    """The machine or stream, which has the reply so far."""
    last: Event | None = None
    failure: BaseException | None = None
    started: float = attrs.Factory(monotonic)
    first_token: float | None = None

    @property
    def reply(self) -> Reply:
        return self._source.reply  # type: ignore[no-any-return]

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        self.failure = error
        return isinstance(error, streamfold.StreamfoldError | KeyboardInterrupt)

    def __iter__(self) -> Iterator[Event]:
        """After the last event, it raises if the answer is not whole and valid."""
        for event in self._events:
            has_token = event.type not in ("keep-alive", "reply-start", "done")
            if has_token and self.first_token is None:
                self.first_token = monotonic()
            self.last = event
            yield event
        if isinstance(self.last, Invalid):
            raise self.last.error
        if isinstance(self.last, streamfold.ReplyDone):
            self.reply.check()
            _check_arguments(self.reply)


def _check_arguments(reply: Reply) -> None:
    for call in reply.tool_calls:
        try:
            call.parse()
        except SchemaValidationError as error:
            raise invalid_answer(f"the call to {call.name!r}: {error}") from error


def invalid_answer(message: str) -> SchemaValidationError:
    return SchemaValidationError([Issue((), message)])
