"""Checks the arguments of `stream_reply` and `stream_object`, and plans the call. Nothing is sent.

All three adapters start here, so a caller's mistake raises at once and in the same way.
"""

import os
from collections.abc import AsyncIterable, Callable, Iterable, Mapping
from functools import partial
from types import EllipsisType
from typing import Any, Generic, Protocol, TypeAlias, TypedDict, TypeVar

import attrs

from streamfold import (
    Limits,
    Messages,
    MisuseError,
    Model,
    ObjectStream,
    Options,
    ReplyEvent,
    ReplyStream,
    Request,
    RetryPolicy,
    Timeouts,
    Usage,
    as_options,
    as_schema,
)

from ._exchange import Exchange

ClientT = TypeVar("ClientT")
MachineT = TypeVar("MachineT", bound=ReplyStream | ObjectStream[Any])

Watch: TypeAlias = str | Iterable[str | tuple[str | int | EllipsisType, ...]]
OptionsLike: TypeAlias = Options | Mapping[str, Any] | None
Piece: TypeAlias = str | ReplyEvent | Usage | bytes | Mapping[str, Any]
"""What a custom model yields: text, events and usage, or the bytes or payloads of its `dialect`."""

DEFAULT_LIMITS = Limits()
DEFAULT_TIMEOUTS = Timeouts()
DEFAULT_RETRIES = RetryPolicy()


class CustomModel(Protocol):
    """A model that does its own IO, for the sync adapter."""

    def stream(self, messages: Any, options: Options, /) -> Iterable[Piece]: ...


class AsyncCustomModel(Protocol):
    """A model that does its own IO, for the asyncio and trio adapters."""

    def stream(self, messages: Any, options: Options, /) -> AsyncIterable[Piece]: ...


class ObjectKeywords(TypedDict, Generic[ClientT], total=False):
    """The optional keywords of `stream_object`, which its overloads share."""

    options: OptionsLike
    watch: Watch
    tool: str | None
    limits: Limits
    client: ClientT | None
    timeouts: Timeouts
    retries: int | RetryPolicy


@attrs.frozen
class Call(Generic[MachineT]):
    """A machine, and where its input comes from: an HTTP exchange or a custom model."""

    machine: MachineT
    receive: Callable[[Any], None]
    origin: Exchange | Callable[[], Any]


@attrs.frozen
class Planner:
    """The arguments that `stream_reply` and `stream_object` have in common."""

    model: str | Model | CustomModel | AsyncCustomModel
    messages: Messages
    options: OptionsLike
    limits: Limits
    timeouts: Timeouts
    retries: int | RetryPolicy

    def __attrs_post_init__(self) -> None:
        for name, kind in [("limits", Limits), ("timeouts", Timeouts)]:
            if not isinstance(given := getattr(self, name), kind):
                raise MisuseError(
                    f"{name} must be a streamfold.{kind.__name__}, not {type(given).__name__}"
                )

    def plan_reply(self) -> Call[ReplyStream]:
        if not isinstance(self.model, str | Model):
            return self._custom_call(ReplyStream(self._custom_dialect, limits=self.limits))
        model = _resolve(self.model)
        request = model.request(self.messages, self.options)
        return self._http_call(ReplyStream(model.dialect, limits=self.limits), model, request)

    def plan_object(
        self, schema: object, watch: Watch, tool: str | None
    ) -> Call[ObjectStream[Any]]:
        if tool is not None and not isinstance(tool, str):
            raise MisuseError(f"tool takes a tool's name, not {type(tool).__name__}")
        build = partial(ObjectStream, schema, watch=watch, limits=self.limits)
        if not isinstance(self.model, str | Model):
            return self._custom_call(build(dialect=self._custom_dialect, tool=tool), schema)
        model = _resolve(self.model)
        request = model.request(self.messages, self.options, schema=schema, tool=tool)
        machine = build(dialect=model.dialect, tool=request.tool, rewrite=request.rewrite)
        return self._http_call(machine, model, request)

    def _http_call(self, machine: MachineT, model: Model, request: Request) -> Call[MachineT]:
        retries = self.retries
        policy = retries if isinstance(retries, RetryPolicy) else RetryPolicy(retries)
        exchange = Exchange(model, request, self.timeouts, policy, machine.hide)
        return Call(machine, machine.receive_data, exchange)

    @property
    def _custom_dialect(self) -> Any:
        return getattr(self.model, "dialect", "text")

    def _custom_call(self, machine: MachineT, schema: object = Any) -> Call[MachineT]:
        stream = getattr(self.model, "stream", None)
        if not callable(stream):
            raise MisuseError(
                'model must be a "provider:name" string, a Model, or an object with a method '
                f"stream(messages, options), not {type(self.model).__name__}"
            )

        def receive(piece: Any) -> None:
            if isinstance(piece, (bytes, bytearray, memoryview)):
                machine.receive_data(piece)
            elif isinstance(piece, Mapping):
                machine.receive_payload(piece)
            else:
                machine.receive_event(piece)

        options = as_options(self.options)
        if options.response_schema is None and schema is not Any:
            options = attrs.evolve(options, response_schema=as_schema(schema).json_schema())
        return Call(machine, receive, partial(stream, self.messages, options))


def _resolve(model: str | Model) -> Model:
    if isinstance(model, str):
        model = Model.from_string(model, os.environ)
    return model.with_environ(os.environ)
