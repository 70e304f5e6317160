"""Stream from a model in ordinary blocking code."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar, Unpack, overload

import httpx2

from streamfold import (
    Done,
    Invalid,
    Limits,
    Machine,
    Messages,
    MisuseError,
    Model,
    ObjectEvent,
    ReplyEvent,
    RetryPolicy,
    Schema,
    Timeouts,
    Valid,
)

from ._call import (
    DEFAULT_LIMITS,
    DEFAULT_RETRIES,
    DEFAULT_TIMEOUTS,
    Call,
    CustomModel,
    ObjectKeywords,
    OptionsLike,
    Planner,
    Watch,
)
from ._exchange import Exchange
from ._stream import NO_DONE, EventT, wire_receiver
from ._sync_http import HTTPSource
from ._sync_stream import CustomModelSource, Source, Stream

__all__ = [
    "CustomModel",
    "Stream",
    "collect_stream_object",
    "drive",
    "stream_object",
    "stream_reply",
]

T = TypeVar("T")


def drive(
    machine: Machine[EventT], source: Iterable[bytes | bytearray | memoryview | Mapping[str, Any]]
) -> Stream[EventT]:
    """Feed any machine from an iterable of bytes or decoded payloads.

    The source stays the caller's to close, and its exceptions pass through.
    """
    return Stream(machine, wire_receiver(machine), Source(lambda: source))


def stream_reply(
    *,
    model: str | Model | CustomModel,
    messages: Messages,
    options: OptionsLike = None,
    limits: Limits = DEFAULT_LIMITS,
    client: httpx2.Client | None = None,
    timeouts: Timeouts = DEFAULT_TIMEOUTS,
    retries: int | RetryPolicy = DEFAULT_RETRIES,
) -> Stream[ReplyEvent]:
    """Call a model and stream its reply. The last event is a `ReplyDone`; a failure raises."""
    planner = Planner(model, messages, options, limits, timeouts, retries)
    return _stream(planner.plan_reply(), client)


@overload
def stream_object(
    *,
    model: str | Model | CustomModel,
    messages: Messages,
    schema: type[T] | Schema[T],
    **keywords: Unpack[ObjectKeywords[httpx2.Client]],
) -> Stream[ObjectEvent[T]]: ...
@overload
def stream_object(
    *,
    model: str | Model | CustomModel,
    messages: Messages,
    schema: object,
    **keywords: Unpack[ObjectKeywords[httpx2.Client]],
) -> Stream[ObjectEvent[Any]]: ...
def stream_object(
    *,
    model: str | Model | CustomModel,
    messages: Messages,
    schema: object,
    options: OptionsLike = None,
    watch: Watch = (),
    tool: str | None = None,
    limits: Limits = DEFAULT_LIMITS,
    client: httpx2.Client | None = None,
    timeouts: Timeouts = DEFAULT_TIMEOUTS,
    retries: int | RetryPolicy = DEFAULT_RETRIES,
) -> Stream[ObjectEvent[Any]]:
    """Call a model and stream an object that fits `schema`.

    A failure before the response body raises. After that, the last event is always a `Valid` or
    an `Invalid`.
    """
    planner = Planner(model, messages, options, limits, timeouts, retries)
    return _stream(planner.plan_object(schema, watch, tool), client)


def collect_stream_object(stream: Stream[ObjectEvent[T]]) -> Done[T]:
    """Read a stream to its end, close it, and return only the `Valid` or `Invalid`."""
    with stream:
        for event in stream:
            if isinstance(event, (Valid, Invalid)):
                return event
    raise MisuseError(NO_DONE)


def _stream(call: Call[Any], client: httpx2.Client | None) -> Stream[Any]:
    source = (
        HTTPSource(call.origin, client)
        if isinstance(call.origin, Exchange)
        else CustomModelSource(call.origin)
    )
    return Stream(call.machine, call.receive, source)
