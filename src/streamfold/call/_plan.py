"""A call's keywords, and the request and the reading machine that follow from them."""

import inspect
from collections.abc import AsyncIterable, Iterable, Iterator, Mapping
from types import EllipsisType
from typing import Any, Protocol, TypeAlias, TypedDict

import attrs

from .._errors import MisuseError, StreamfoldError
from .._events import ReplyEvent
from .._limits import DEFAULT_LIMITS, Limits
from .._reply import Usage
from ..objects import ObjectStream
from ..prompt import Messages, Options, OptionsLike, Tool, as_options
from ..replies import ReplyStream
from ..request import Model, Request, RetryPolicy, Timeouts

Piece: TypeAlias = (
    str | ReplyEvent | Usage | bytes | bytearray | memoryview | Mapping[str, Any] | StreamfoldError
)
"""What a custom model yields: text, events and usage, or the bytes or payloads of a dialect.

An error ends the stream as one inside a provider's response does.
"""
ReplyMachine: TypeAlias = ReplyStream | ObjectStream[Any]

_EVENTS = ReplyEvent | Usage
_DEFAULT_TIMEOUTS = Timeouts()
_DEFAULT_RETRIES = RetryPolicy()
_DEFAULT_CONTINUATIONS = 8
_MODEL_KINDS = (
    'model must be a "provider:name" string, a Model, or an object with a method '
    "stream(messages, options)"
)


class CustomModel(Protocol):
    """A model that does its own IO, for the sync adapter."""

    def stream(self, messages: Any, options: Options, /) -> Iterable[Piece]: ...


class AsyncCustomModel(Protocol):
    """A model that does its own IO, for the asyncio and trio adapters."""

    def stream(self, messages: Any, options: Options, /) -> AsyncIterable[Piece]: ...


class ReplyKeywords(TypedDict, total=False):
    """The optional keywords of every call."""

    system: str | None
    """A first system message."""
    options: OptionsLike | None
    """An `Options`, or a dict of its fields."""
    reasoning_tags: bool
    """Read a leading block such as `<think>` as reasoning. Off by default."""
    limits: Limits
    """Bounds on what the server can make you hold."""
    timeouts: Timeouts
    """Bounds on how long the server can make you wait."""
    retries: int | RetryPolicy
    """How often a request that failed before its first event is sent again. The default is 2."""
    continuations: int
    """The most further requests for a reply that the provider paused. The default is 8."""


class ObjectKeywords(ReplyKeywords, total=False):
    """The optional keywords of a call that has a schema."""

    watch: str | Iterable[str | tuple[str | int | EllipsisType, ...]]
    """Paths, such as `"rows[*]"`, whose finished values come as `Item` events."""
    tool: str | None
    """Read the object from a call to the tool of this name."""
    fail_fast: bool
    """Stop an answer as soon as it can't be valid. Off by default."""
    reasks: int
    """How often an answer that is not JSON, or does not fit, is asked for again. 0 by default."""


class Plan:
    """The checked arguments of a call, and its conversation. Raises `MisuseError` for bad ones."""

    def __init__(
        self, *, model: Any, messages: Messages, environ: Mapping[str, str] = {}, **keywords: Any
    ) -> None:
        self.wants_object = "schema" in keywords
        self._schema = keywords.pop("schema", None)
        known = ObjectKeywords if self.wants_object else ReplyKeywords
        if unknown := keywords.keys() - known.__optional_keys__:
            names = ", ".join(known.__annotations__)
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}; a call takes {names}")
        self.options = as_options(keywords.get("options"))
        self.timeouts: Timeouts = _take(keywords, "timeouts", Timeouts, _DEFAULT_TIMEOUTS)
        retries = keywords.get("retries", _DEFAULT_RETRIES)
        self.retries = retries if isinstance(retries, RetryPolicy) else RetryPolicy(retries)
        self.reasks = keywords.get("reasks", 0)
        if type(self.reasks) is not int or self.reasks < 0:
            raise MisuseError(f"reasks must be an integer, 0 or more, not {self.reasks!r}")
        self._tool = _take(keywords, "tool", str, None)
        self._settings = {
            "limits": _take(keywords, "limits", Limits, DEFAULT_LIMITS),
            "reasoning_tags": keywords.get("reasoning_tags", False),
        }
        if self.wants_object:
            watch = _repeatable(keywords.get("watch", ()))
            self._settings |= {"watch": watch, "fail_fast": keywords.get("fail_fast", False)}

        self.messages = _repeatable(messages)
        if system := _take(keywords, "system", str, None):
            self.messages = [{"role": "system", "content": system}, *_as_list(self.messages)]
        elif self.reasks and not isinstance(messages, str):
            self.messages = _as_list(self.messages)  # The caller may go on to change its own list.

        if isinstance(model, str):
            model = Model.from_string(model, environ)
        if isinstance(model, Model):
            model = model.with_environ(environ)
            self._settings["continuations"] = keywords.get("continuations", _DEFAULT_CONTINUATIONS)
        else:
            _check_custom_model(model)
            if self.wants_object:
                self.options = self._describe_answer(self.options)
        self.model = model
        self.request = self._build_request(self.messages)
        """The first request for the current answer, or `None` for a custom model."""

    def add_feedback(self, feedback: list[Any]) -> None:
        """Plan to ask again. The list is new, since a custom model may have kept the last one."""
        self.messages = [*_as_list(self.messages), *feedback]
        self.request = self._build_request(self.messages)

    def _describe_answer(self, options: Options) -> Options:
        """A custom model learns of the schema, and of the tool for the answer, from its options."""
        if options.response_schema is None and self._schema is not Any:
            from ..schema import as_schema  # A program with no schema never loads it.

            json_schema = as_schema(self._schema).json_schema()
            options = attrs.evolve(options, response_schema=json_schema)
        if self._tool is None:
            return options
        tools = list(options.tools)
        if all(tool.name != self._tool for tool in tools):
            tools.append(Tool(self._tool, options.response_schema))
        return attrs.evolve(options, tools=tools, tool_choice=options.tool_choice or self._tool)

    def _build_request(self, messages: Messages) -> Request | None:
        if not isinstance(self.model, Model):
            return None
        return self.model.request(messages, self.options, schema=self._schema, tool=self._tool)

    def build_machine(self) -> ReplyMachine:
        dialect = getattr(self.model, "dialect", "text")
        if not self.wants_object:
            return ReplyStream(dialect, **self._settings)
        asked: dict[str, Any] = {"tool": self._tool}
        if (request := self.request) is not None:
            asked = {"tool": request.tool, "rewrite": request.rewrite, "prefix": request.prefix}
        return ObjectStream(self._schema, dialect=dialect, **asked, **self._settings)


def feed_piece(machine: ReplyMachine, piece: object, takes_text: bool) -> None:
    """Give the machine what a custom model, or the source of `drive`, has yielded."""
    if isinstance(piece, str):
        # Otherwise a body that was decoded to text would pass for the answer.
        if not takes_text:
            raise MisuseError(
                f"the dialect {machine.reply.dialect!r} reads bytes or payloads, not str: give "
                "the body undecoded, or use the dialect 'text' for the answer's own text"
            )
        machine.receive_event(piece)
    elif isinstance(piece, Mapping):
        machine.receive_payload(piece)
    elif isinstance(piece, (bytearray, memoryview)):
        machine.receive_data(piece)
    elif isinstance(piece, _EVENTS):
        machine.receive_event(piece)
    elif isinstance(piece, StreamfoldError):
        machine.receive_failure(piece)
    else:
        raise MisuseError(
            f"a source yields bytes, text, dicts or reply events, not {type(piece).__name__}. "
            "For an SDK's chunk, yield chunk.model_dump(mode='json', by_alias=True, "
            "exclude_unset=True) and name its dialect; for LangChain's, yield chunk.text in the "
            "dialect 'text'"
        )


def _take(keywords: Mapping[str, Any], name: str, kind: type, default: Any) -> Any:
    given = keywords.get(name, default)
    if given is not default and not isinstance(given, kind):
        raise MisuseError(f"{name} must be a {kind.__name__}, not {type(given).__name__}")
    return given


def _repeatable(given: Any) -> Any:
    """A generator would be empty for the second answer."""
    return list(given) if isinstance(given, Iterator) else given


def _as_list(messages: Any) -> list[Any]:
    if isinstance(messages, str):
        return [{"role": "user", "content": messages}]
    if isinstance(messages, Mapping) or not isinstance(messages, Iterable):
        raise MisuseError(f"messages must be a str or a list, not {type(messages).__name__}")
    return list(messages)


def _check_custom_model(model: Any) -> None:
    """Raises `MisuseError` for another library's model or client, which may have a `stream` too."""
    if isinstance(model, type):
        raise MisuseError(f"{_MODEL_KINDS}, not the class {model.__name__} itself")
    name = type(model).__name__
    if hasattr(model, "invoke") and hasattr(model, "with_config"):
        raise MisuseError(
            f"{_MODEL_KINDS}, not LangChain's {name}. To keep it, give its text to drive: "
            "drive(ObjectStream(schema, dialect='text'), (c.text for c in llm.stream(messages)))"
        )
    try:
        inspect.signature(model.stream).bind("messages", "options")
    except (AttributeError, TypeError):
        raise MisuseError(
            f"{_MODEL_KINDS}, not {name}. In place of an SDK's client, name its model, as in "
            "'openai:gpt-5', or give the client's stream to drive"
        ) from None
    except ValueError:  # Compiled code may have no signature to check.
        pass
