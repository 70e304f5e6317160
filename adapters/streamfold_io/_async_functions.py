"""The public functions of the asyncio and trio adapters, written once."""

from collections.abc import AsyncIterable, Mapping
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

from ._async_http import AsyncHTTPSource
from ._async_stream import AsyncCustomModelSource, AsyncSource, AsyncStream, Hooks
from ._call import (
    DEFAULT_LIMITS,
    DEFAULT_RETRIES,
    DEFAULT_TIMEOUTS,
    AsyncCustomModel,
    Call,
    ObjectKeywords,
    OptionsLike,
    Planner,
    Watch,
)
from ._exchange import Exchange
from ._stream import NO_DONE, EventT, wire_receiver

T = TypeVar("T")


class AsyncFunctions:
    """Each adapter makes one with its own hooks, and exports the bound methods."""

    def __init__(self, hooks_type: type[Hooks]) -> None:
        self._hooks_type = hooks_type

    def drive(
        self,
        machine: Machine[EventT],
        source: AsyncIterable[bytes | bytearray | memoryview | Mapping[str, Any]],
    ) -> AsyncStream[EventT]:
        """Feed any machine from an async iterable of bytes or decoded payloads.

        The source stays the caller's to close, and its exceptions pass through.
        """
        borrowed = AsyncSource(lambda: source)
        return AsyncStream(machine, wire_receiver(machine), borrowed, self._hooks_type)

    def stream_reply(
        self,
        *,
        model: str | Model | AsyncCustomModel,
        messages: Messages,
        options: OptionsLike = None,
        limits: Limits = DEFAULT_LIMITS,
        client: httpx2.AsyncClient | None = None,
        timeouts: Timeouts = DEFAULT_TIMEOUTS,
        retries: int | RetryPolicy = DEFAULT_RETRIES,
    ) -> AsyncStream[ReplyEvent]:
        """Call a model and stream its reply. The last event is a `ReplyDone`; a failure raises."""
        planner = Planner(model, messages, options, limits, timeouts, retries)
        return self._stream(planner.plan_reply(), client)

    @overload
    def stream_object(
        self,
        *,
        model: str | Model | AsyncCustomModel,
        messages: Messages,
        schema: type[T] | Schema[T],
        **keywords: Unpack[ObjectKeywords[httpx2.AsyncClient]],
    ) -> AsyncStream[ObjectEvent[T]]: ...
    @overload
    def stream_object(
        self,
        *,
        model: str | Model | AsyncCustomModel,
        messages: Messages,
        schema: object,
        **keywords: Unpack[ObjectKeywords[httpx2.AsyncClient]],
    ) -> AsyncStream[ObjectEvent[Any]]: ...
    def stream_object(
        self,
        *,
        model: str | Model | AsyncCustomModel,
        messages: Messages,
        schema: object,
        options: OptionsLike = None,
        watch: Watch = (),
        tool: str | None = None,
        limits: Limits = DEFAULT_LIMITS,
        client: httpx2.AsyncClient | None = None,
        timeouts: Timeouts = DEFAULT_TIMEOUTS,
        retries: int | RetryPolicy = DEFAULT_RETRIES,
    ) -> AsyncStream[ObjectEvent[Any]]:
        """Call a model and stream an object that fits `schema`.

        A failure before the response body raises. After that, the last event is always a `Valid`
        or an `Invalid`.
        """
        planner = Planner(model, messages, options, limits, timeouts, retries)
        return self._stream(planner.plan_object(schema, watch, tool), client)

    def _stream(self, call: Call[Any], client: httpx2.AsyncClient | None) -> AsyncStream[Any]:
        source = (
            AsyncHTTPSource(call.origin, client)
            if isinstance(call.origin, Exchange)
            else AsyncCustomModelSource(call.origin)
        )
        return AsyncStream(call.machine, call.receive, source, self._hooks_type)


async def collect_stream_object(stream: AsyncStream[ObjectEvent[T]]) -> Done[T]:
    """Read a stream to its end, close it, and return only the `Valid` or `Invalid`."""
    async with stream:
        async for event in stream:
            if isinstance(event, (Valid, Invalid)):
                return event
    raise MisuseError(NO_DONE)
