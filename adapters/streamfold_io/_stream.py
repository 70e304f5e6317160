"""What the sync and async drivers have in common: everything but the waiting."""

import os
import random
from collections.abc import AsyncIterable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from time import monotonic, time
from typing import Any, Generic, TypeVar

from streamfold import (
    Done,
    Invalid,
    Machine,
    MisuseError,
    Model,
    ObjectEvent,
    Reply,
    TransportError,
    Usage,
    Valid,
)
from streamfold.call import Call, Send

from ._http import choose_signer
from ._meter import Meter
from .transport import AsyncResponse, Attempt, Response

EventT = TypeVar("EventT")
T = TypeVar("T")


def object_call(model: Any, messages: Any, schema: object, keywords: Any) -> Call[Any]:
    return _call(model=model, messages=messages, schema=schema, **keywords)


def reply_call(model: Any, messages: Any, keywords: Any) -> Call[Any]:
    if "schema" in keywords:
        raise TypeError("stream_reply takes no schema; use stream_object")
    return _call(model=model, messages=messages, **keywords)


def _call(**keywords: Any) -> Call[Any]:
    return Call(environ=os.environ, jitter=random.random(), **keywords)


def drive_call(machine: Machine[EventT]) -> Call[EventT]:
    if not isinstance(machine, Machine):
        raise MisuseError(
            "drive takes a machine first, such as ReplyStream('text'), and then its source; "
            f"not {type(machine).__name__}"
        )
    return Call(machine)


class BaseSource:
    """Where a stream reads. It does not refer to the stream, so the finalizer can close it."""

    def __init__(self, call: Call[Any], transport: Any) -> None:
        self.call = call
        self.failures: tuple[type[Exception], ...] = transport.failures if transport else ()
        """The exceptions that are for the call to judge. Any other passes through."""
        self._send_failures = (TransportError, *self.failures)  # The signer raises the first.
        self.started: float | None = None
        self.stopped: float | None = None
        self._transport = transport
        self._signer = choose_signer(call.model) if isinstance(call.model, Model) else None
        self._meter = None if call.model is None else Meter(call)

    def stop_clock(self, error: BaseException | None = None) -> None:
        """The call is over, or `error` is on its way to the caller. Only the first time counts."""
        if self.stopped is None:
            self.stopped = monotonic()
            if self._meter is not None:
                self._meter.stop(error if isinstance(error, Exception) else self.call.error)

    def _traced(self) -> AbstractContextManager[object]:
        return nullcontext() if self._meter is None else self._meter.running()

    def _build_attempt(self, step: Send, signature: Mapping[str, str]) -> Attempt:
        if signature:
            self.call.hide("", signature.items())
        headers = {name.lower(): value for name, value in signature.items()} | step.headers
        return Attempt(step.url, headers, step.body, step.timeouts, self.call.hide)

    def _report_response(self, response: Response | AsyncResponse) -> None:
        self.call.receive_response(response.status, response.headers, unix_time=time())

    def _report_failure_to_send(self, cause: Exception) -> None:
        hung_up = type(cause) in getattr(self._transport, "disconnects", ())
        self.call.receive_failure(cause, hung_up=hung_up)


class BaseStream(Generic[EventT]):
    """Only the reader changes the call. Closing sets a flag and wakes the reader, so that another
    thread or task can do it.
    """

    _source: BaseSource

    def __init__(self, call: Call[EventT]) -> None:
        self._call = call
        self._events: Iterator[EventT] = iter(())
        self._closed = False

    @property
    def reply(self) -> Reply:
        """The reply so far. It stays readable after a failure, a cancellation or a close."""
        return self._call.reply

    @property
    def usage(self) -> Usage | None:
        """The tokens reported so far, over all requests. Reading it takes constant time."""
        return self._call.usage

    @property
    def status(self) -> int | None:
        """The HTTP status of the latest attempt, or `None` if that has had no response."""
        return self._call.status

    @property
    def headers(self) -> Mapping[str, str]:
        """That response's headers, by names in any case. Empty without a response."""
        return self._call.headers

    @property
    def request_id(self) -> str | None:
        """The id that the provider gave that request, for its support and its logs."""
        return self._call.request_id

    @property
    def attempts(self) -> int:
        """The HTTP requests so far: retries, continuations and reasks included."""
        return self._call.attempts

    @property
    def answers(self) -> int:
        """The answers asked for so far: the first, and one for each reask."""
        return self._call.answers

    @property
    def seconds_to_first_token(self) -> float | None:
        """From the start, through any retries, until a call's first content, or else `None`."""
        return self._call.seconds_to_first_token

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
