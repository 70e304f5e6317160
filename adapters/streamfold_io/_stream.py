"""What the sync and async drivers have in common: everything but the waiting."""

import os
import random
from collections.abc import AsyncIterable, Callable, Iterable, Iterator, Mapping
from contextvars import ContextVar
from operator import attrgetter
from time import monotonic, time
from typing import Any, Generic, TypeVar

from streamfold import (
    Done,
    Invalid,
    Machine,
    MisuseError,
    ObjectEvent,
    Reply,
    StreamfoldError,
    TransportError,
    Usage,
    Valid,
    find_request_id,
)
from streamfold.call import Ask, Call, Send

from ._http.credentials import choose_signer
from ._meter import Meter
from .transport import Attempt

EventT = TypeVar("EventT")
T = TypeVar("T")

before_waiting: ContextVar[Callable[[Any], None] | None] = ContextVar("waiting", default=None)
"""Is given each sync stream that is about to block. `serve` sets it, so that it can close them."""


def new_call(model: Any, messages: Any, keywords: Mapping[str, Any], **schema: object) -> Call:
    if "schema" in keywords:
        raise TypeError("stream_reply takes no schema; use stream_object")
    keywords = {"model": model, "messages": messages, **keywords, **schema}
    return Call(environ=os.environ, jitter=random.random(), **keywords)


def drive_call(machine: Machine[Any]) -> Call:
    if not isinstance(machine, Machine):
        raise MisuseError(
            "drive takes a machine first, such as ReplyStream('text'), and then its source; "
            f"not {type(machine).__name__}"
        )
    return Call(machine)


class BaseSource:
    """A transport's response, a custom model's iterator, or the iterable that `drive` borrows.

    It does not refer to its stream, so that the stream's finalizer can close it.
    """

    iterate: Callable[[Any], Any]
    closing_method: str

    def __init__(self, call: Call, transport: Any, borrowed: Any) -> None:
        self.call = call
        self.chunks: Any = self.iterate(borrowed) if call.model is None else None
        self.failures: tuple[type[Exception], ...] = transport.failures if transport else ()
        """The exceptions that are for the call to judge. Any other passes through."""
        self.started: float | None = None
        self.stopped: float | None = None
        self._send_failures = (TransportError, *self.failures)  # The signer raises the first.
        self._transport = transport
        self._signer = choose_signer(call.model) if transport else None
        self._meter = Meter(call)
        self._close: Callable[[], Any] | None = None

    def stop(self, error: BaseException | None = None) -> None:
        """The call is over, or `error` is on its way to the caller. Only the first time counts."""
        if self.stopped is None:
            self.stopped = monotonic()
            if self.call.model is not None:  # The machine of `drive` is the caller's to feed on.
                self.call.close()
                self._meter.stop(error if isinstance(error, Exception) else self.call.error)

    def ask(self, step: Ask) -> None:
        try:
            with self._meter.running():
                self.chunks = self.iterate(step.model.stream(step.messages, step.options))
        except MisuseError:
            raise
        except StreamfoldError as error:
            self.call.receive_failure(error)
        else:
            self._close = getattr(self.chunks, self.closing_method, None)
            self.call.receive_response()

    def _build_attempt(self, step: Send, signature: Mapping[str, str]) -> Attempt:
        if signature:
            self.call.hide("", signature.items())
        headers = {name.lower(): value for name, value in signature.items()} | step.headers
        return Attempt(step.url, headers, step.body, step.timeouts, self.call.hide)

    def _take_response(self, response: Any) -> None:
        self._close = getattr(response, self.closing_method)
        self.chunks = self.iterate(response.chunks)
        self.call.receive_response(response.status, response.headers, unix_time=time())

    def _take_failure_to_send(self, cause: Exception) -> None:
        hung_up = type(cause) in getattr(self._transport, "disconnects", ())
        self.call.receive_failure(cause, hung_up=hung_up)


def _of_the_call(name: str) -> Any:
    return property(attrgetter(f"_call.{name}"))


class BaseStream(Generic[EventT]):
    reply: Reply = _of_the_call("reply")
    """The current answer so far. It stays readable after a failure, a cancellation or a close."""
    usage: Usage | None = _of_the_call("usage")
    """The tokens reported so far, over all requests. Reading it takes constant time."""
    status: int | None = _of_the_call("status")
    """The HTTP status of the latest attempt, or `None` if that has had no response."""
    headers: Mapping[str, str] = _of_the_call("headers")
    """That response's headers, by names in any case. Empty without a response."""
    attempts: int = _of_the_call("attempts")
    """The HTTP requests so far: retries, continuations and reasks included."""
    answers: int = _of_the_call("answers")
    """The answers asked for so far: the first, and one for each reask."""
    seconds_to_first_token: float | None = _of_the_call("seconds_to_first_token")
    """From the start, through any retries, until a call's first content, or else `None`."""

    def __init__(self, source: BaseSource) -> None:
        self._source = source
        self._call = source.call
        self._events: Iterator[EventT] = iter(())
        # Only the reader changes the call. Another thread or task sets this, and wakes the reader.
        self._closed = False

    @property
    def request_id(self) -> str | None:
        """The id that the provider gave the latest request, for its support and its logs."""
        return find_request_id(self.headers)

    @property
    def seconds(self) -> float:
        """From the start until the stream ended or was closed, or until now."""
        started, stopped = self._source.started, self._source.stopped
        return 0.0 if started is None else (stopped or monotonic()) - started


def collect_stream_object(stream: Iterable[ObjectEvent[T]]) -> Done[T]:
    """Read any iterable of events to its end, and return only the `Valid` or `Invalid`.

    A stream or a generator is closed afterwards.
    """
    if not isinstance(stream, Iterable):
        advice = "; use an async adapter's" if isinstance(stream, AsyncIterable) else ""
        raise MisuseError(f"expected an iterable of events, not {type(stream).__name__}{advice}")
    done = None
    try:
        for event in stream:
            if isinstance(event, (Valid, Invalid)):
                done = event
    finally:
        if close := getattr(stream, "close", None):
            close()
    if done is None:
        raise MisuseError(
            "the stream has no Valid or Invalid left: it was read before, or is no object stream"
        )
    return done
