"""What the sync and async drivers have in common: everything but the waiting."""

import abc
import inspect
import os
import random
import sys
from collections.abc import AsyncIterable, Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from operator import attrgetter
from time import monotonic, time
from typing import Any, Generic, TypeVar

import attrs

from streamfold import (
    Done,
    Invalid,
    MisuseError,
    ObjectEvent,
    Options,
    Reply,
    StreamfoldError,
    ToolCall,
    ToolOutput,
    TransportError,
    Usage,
    Valid,
    find_request_id,
)
from streamfold.call import Ask, Call, Close, Send, Sleep

from .._http.credentials import choose_signer
from .._telemetry import as_parent, end_span, start_span
from ..transport import Attempt

EventT = TypeVar("EventT")
T = TypeVar("T")

_ONE_CHUNK = (str, bytes, bytearray)

SILENCE: Any = object()
"""Stands in for a chunk when a read has timed out."""
EOF: Any = object()
"""Stands in for a chunk when the source has ended."""

before_waiting: ContextVar[Callable[[Any], None] | None] = ContextVar("waiting", default=None)
"""Is given a sync stream before each wait, and an async one before its first.

A response sets it, to know what the app's generator is waiting for when the client leaves.
"""


class TimedChunks(abc.ABC):
    """The chunks of a custom model that can give up a wait. In sync code, nothing else can."""

    @abc.abstractmethod
    def next_within(self, seconds: float | None) -> Any:
        """As `next`, but it returns `SILENCE` once the seconds are up."""


def new_call(model: Any, messages: Any, keywords: Mapping[str, Any], **schema: object) -> Call[Any]:
    if "schema" in keywords:
        raise TypeError("stream_reply takes no schema; use stream_object")
    keywords = {"model": model, "messages": messages, **keywords, **schema}
    call: Call[Any] = Call(environ=os.environ, jitter=random.random(), **keywords)
    return call


def check_machine_factory(new_machine: object) -> None:
    if not callable(new_machine):
        raise MisuseError(
            "drive_turns takes a function that makes a machine for each turn, such as "
            f"lambda: ReplyStream('openai-responses'), and not a {type(new_machine).__name__}"
        )


class BaseTurn:
    """The pieces of one reply in the source of `drive_turns`. A tool's result ends them."""

    def __init__(self, first: Any, rest: Any) -> None:
        if isinstance(first, (bytes, bytearray, memoryview)):
            raise MisuseError(
                "drive_turns takes decoded payloads or events, and not bytes, since one chunk may "
                "hold two replies. Give each response's bytes to a drive of its own"
            )
        self.output: ToolOutput | None = None
        """The result that ended a reply with no last piece of its own, as in Chat Completions."""
        self._first = [first]
        self._rest = rest

    def _unless_output(self, piece: Any, ending: type[Exception]) -> Any:
        if isinstance(piece, ToolOutput):
            self.output = piece
            raise ending
        return piece


def _as_transport(client: Any, *, is_async: bool) -> Any:
    """The transport for a call's `client=`."""
    if client is None:
        from .._http.default_client import AsyncDefaultTransport, DefaultTransport

        return AsyncDefaultTransport() if is_async else DefaultTransport()
    if _is_instance(client, "httpx2", "AsyncClient" if is_async else "Client"):
        from .._http.over_httpx2 import AsyncHTTPX2Transport, HTTPX2Transport

        return AsyncHTTPX2Transport(client) if is_async else HTTPX2Transport(client)
    if is_async and _is_instance(client, "aiohttp", "ClientSession"):
        from .._http.over_aiohttp import AiohttpTransport

        return AiohttpTransport(client)
    send = getattr(client, "send", None)
    has_shape = callable(send) and isinstance(getattr(client, "failures", None), tuple)
    if has_shape and inspect.iscoroutinefunction(send) == is_async:
        return client
    kinds = "an httpx2.Client or a Transport"
    if is_async:
        kinds = "an httpx2.AsyncClient, an aiohttp.ClientSession or an AsyncTransport"
    given = f"{type(client).__module__}.{type(client).__name__}"
    raise MisuseError(f"client must be {kinds} (see streamfold_io.transport), not {given}")


def _is_instance(client: object, library: str, class_name: str) -> bool:
    """Whoever has a library's client has imported the library."""
    return isinstance(client, getattr(sys.modules.get(library), class_name, ()))


class BaseSource:
    """A transport's response, a custom model's iterator, or the iterable that `drive` borrows.

    It does not refer to its stream, so that the stream's finalizer can close it.
    """

    is_async: bool
    # The steps that wait. In async code they are coroutines. The stream itself reads.
    _send: Callable[[Attempt], Any]
    _sleep: Callable[[float], Any]
    close: Callable[[], Any]

    def __init__(self, call: Call, client: Any = None, borrowed: Any = None) -> None:
        is_http = call.request is not None
        self._transport: Any = _as_transport(client, is_async=self.is_async) if is_http else None
        self._signer = choose_signer(call.model) if is_http else None
        self._span: Any = None
        self._close: Callable[[], Any] | None = None
        self.call = call
        self.chunks: Any = self._iterate(borrowed) if call.model is None else None
        self.failures: tuple[type[Exception], ...] = getattr(self._transport, "failures", ())
        """The exceptions that are for the call to judge. Any other passes through."""
        self.started: float | None = None
        self.stopped: float | None = None

    def perform(self, step: object) -> Any:
        """Any step but the stream's own. Async code awaits what this returns, unless `None`."""
        match step:
            case Send(url, headers, body, timeouts):
                # A transport gives every read the same time, but the step's is only for the head.
                usual = self.call.timeouts
                if timeouts is not usual:
                    usual = attrs.evolve(usual, connect=timeouts.connect)
                hide = self.call.hide
                return self._send(Attempt(url, headers, body, usual, hide, timeouts.read))
            case Ask(model, messages, options):
                self._ask(model, messages, options)
            case Sleep(seconds):
                return self._sleep(seconds)
            case Close():
                return self.close()
        return None

    def stop(self, error: BaseException | None = None) -> None:
        """The call is over, or `error` is on its way to the caller. Only the first time counts."""
        if self.stopped is None:
            self.stopped = monotonic()
            if self.call.model is not None:  # The machine of `drive` is the caller's to feed on.
                self.call.close()
            if self._span is not None:
                failure = error if isinstance(error, Exception) else self.call.error
                end_span(self._span, self.call, failure)

    @contextmanager
    def _sending(self, expected: type[StreamfoldError] = TransportError) -> Iterator[None]:
        """Tells the call of a failure to send. The signer raises a `TransportError`."""
        failures = (expected, *self.failures)
        self._span = self._span or start_span(self.call)
        try:
            with as_parent(self._span):
                yield
        except MisuseError:
            raise
        except failures as cause:
            hung_up = type(cause) in getattr(self._transport, "disconnects", ())
            self.call.receive_failure(cause, hung_up=hung_up)

    def _ask(self, model: Any, messages: Any, options: Options) -> None:
        with self._sending(StreamfoldError):
            self.chunks = self._iterate(model.stream(messages, options))
            self._close = getattr(self.chunks, "aclose" if self.is_async else "close", None)
            self.call.receive_response(now=monotonic())

    def _sign(self, attempt: Attempt) -> None:
        """Add a cloud's signature or token. Finding the credentials may block."""
        if self._signer is not None:
            signature = self._signer(attempt.url, attempt.body)
            attempt.hide("", signature.items())
            added = {name.lower(): value for name, value in signature.items()}
            attempt.headers = added | attempt.headers

    def _take_response(self, response: Any) -> None:
        self._close = response.aclose if self.is_async else response.close
        self.chunks = self._iterate(response.chunks)
        # The caller may enter `with` long before it asks for the first event.
        self.call.receive_response(
            response.status, response.headers, unix_time=time(), now=monotonic()
        )

    def _iterate(self, chunks: Any) -> Any:
        is_async = isinstance(chunks, AsyncIterable)
        is_sync = isinstance(chunks, Iterable) and not isinstance(chunks, _ONE_CHUNK)
        given = type(chunks).__name__
        if self.is_async:
            if is_async:
                return aiter(chunks)
            advice = "; use streamfold_io.sync" if is_sync else ""
            raise MisuseError(f"expected an async iterable of chunks, not {given}{advice}")
        if is_sync:
            return iter(chunks)
        advice = "; use an async adapter" if is_async else ""
        raise MisuseError(f"expected an iterable of chunks, not {given}{advice}")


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
    """The HTTP requests so far: retries, continuations, resumes and reasks included."""
    answers: int = _of_the_call("answers")
    """The answers asked for so far: the first, and one for each reask."""
    seconds_to_first_token: float | None = _of_the_call("seconds_to_first_token")
    """From the start, through any retries, until a call's first content, or else `None`."""
    pending_calls: tuple[ToolCall, ...] = _of_the_call("pending_calls")
    """The calls to run before asking again. Empty before the end, and after a failure."""

    def __init__(self, source: BaseSource) -> None:
        self._source = source
        self._call = source.call
        self._events: Iterator[EventT] = iter(())
        # Only the reader changes the call. Another thread or task sets this, and wakes the reader.
        self._closed = False
        self._is_iterated = False
        """A loop takes its events, as opposed to `result()`."""

    @property
    def _is_open(self) -> bool:
        return self._source.stopped is None

    @property
    def _has_failed(self) -> bool:
        return self._call.error is not None

    def _report(self, chunk: Any) -> None:
        """Tell the call what a read has brought."""
        if chunk is SILENCE:
            self._call.receive_timeout()
        elif chunk is not EOF:
            self._call.receive_data(chunk)
        elif not self._closed:  # Being woken can look like EOF, which may end a reply.
            self._call.receive_eof()

    @property
    def request_id(self) -> str | None:
        """The id that the provider gave the latest request, for its support and its logs."""
        return find_request_id(self.headers)

    @property
    def seconds(self) -> float:
        """From the start until the stream ended or was closed, or until now."""
        if self._source.started is None:
            return 0.0
        return (self._source.stopped or monotonic()) - self._source.started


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
