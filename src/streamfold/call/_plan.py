"""A call's keywords, and the request and the reading machine that follow from them."""

import inspect
from collections.abc import AsyncIterable, Iterable, Iterator, Mapping
from types import EllipsisType, NoneType
from typing import Any, Protocol, TypeAlias, TypedDict

import attrs

from .._base.limits import Limits
from .._errors import MisuseError, StreamfoldError, copy_error
from .._events import ReplyEvent
from .._reading.objects import ObjectStream
from .._reading.replies import ReplyStream, ResponseMachine
from .._reply import Usage
from .._requests import Model, Request, RetryPolicy, Timeouts
from ..prompt import Options, OptionsLike, Tool, as_options

Piece: TypeAlias = (
    str | ReplyEvent | Usage | bytes | bytearray | memoryview | Mapping[str, Any] | StreamfoldError
)
"""What a custom model yields: text, events and usage, or the bytes or payloads of a dialect.

An error ends the stream as one inside a provider's response does.
"""

_DEFAULT_TIMEOUTS = Timeouts()
_NO_TIMEOUTS = Timeouts(connect=None, silence=None, progress=None)
_KINDS: dict[str, tuple[type, ...]] = {
    "system": (str, NoneType),
    "tool": (str, NoneType),
    "limits": (Limits,),
    "timeouts": (Timeouts,),
}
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


@attrs.define(repr=False)
class Plan:
    """The checked arguments of a call, and its conversation. Those of `drive` are the defaults."""

    model: Any = None
    messages: Any = ()
    options: Options = attrs.field(default=Options())
    timeouts: Timeouts = _NO_TIMEOUTS
    retries: RetryPolicy = attrs.field(default=RetryPolicy())
    reasks: int = 0
    settings: dict[str, Any] = attrs.Factory(dict)
    """The keywords of the machine that reads the reply."""
    request: Request | None = None
    """The first request for the current answer. A custom model has none."""

    def ask(self, messages: Any) -> None:
        """Plan the next answer. The last list stays as it is, since a custom model may keep it."""
        self.messages = messages
        if isinstance(self.model, Model):
            schema, tool = self.settings.get("schema"), self.settings.get("tool")
            self.request = self.model.request(messages, self.options, schema=schema, tool=tool)

    def build_machine(self) -> ResponseMachine[Any]:
        settings = {**self.settings, "dialect": getattr(self.model, "dialect", "text")}
        if "schema" not in settings:
            return ReplyStream(**settings)
        if (request := self.request) is not None:
            settings |= {"tool": request.tool, "rewrite": request.rewrite, "prefix": request.prefix}
        return ObjectStream(**settings)


def make_plan(model: Any, messages: Any, environ: Mapping[str, str] = {}, **keywords: Any) -> Plan:
    """Raises `MisuseError` for a bad argument."""
    known = ObjectKeywords if "schema" in keywords else ReplyKeywords
    for name, given in keywords.items():
        if name != "schema" and name not in known.__optional_keys__:
            names = ", ".join(known.__annotations__)
            raise TypeError(f"unexpected keyword argument {name!r}; this call takes {names}")
        if name in _KINDS and not isinstance(given, kind := _KINDS[name]):
            raise MisuseError(f"{name} must be a {kind[0].__name__}, not {type(given).__name__}")
    if isinstance(keywords.get("watch"), Iterator):  # It would be empty for the second answer.
        keywords["watch"] = list(keywords["watch"])
    options = as_options(keywords.pop("options", None))
    timeouts = keywords.pop("timeouts", _DEFAULT_TIMEOUTS)
    if not isinstance(retries := keywords.pop("retries", 2), RetryPolicy):
        retries = RetryPolicy(retries)
    if type(reasks := keywords.pop("reasks", 0)) is not int or reasks < 0:
        raise MisuseError(f"reasks must be an integer, 0 or more, not {reasks!r}")
    if system := keywords.pop("system", None):
        messages = [{"role": "system", "content": system}, *as_list(messages)]
    elif reasks and not isinstance(messages, str):
        messages = as_list(messages)  # The caller may go on to change its own list.

    continuations = keywords.pop("continuations", 8)
    if isinstance(model, str):
        model = Model.from_string(model, environ)
    if isinstance(model, Model):
        model, keywords["continuations"] = model.with_environ(environ), continuations
    else:
        _check_custom_model(model)
        timeouts = _NO_TIMEOUTS
        options = _describe_answer(options, keywords.get("schema", Any), keywords.get("tool"))
    plan = Plan(model, (), options, timeouts, retries, reasks, keywords)
    plan.ask(messages)
    return plan


def _describe_answer(options: Options, schema: object, tool: str | None) -> Options:
    """A custom model learns of the schema, and of the tool for the answer, from its options."""
    if options.response_schema is None and schema is not Any:
        from ..schema import as_schema  # A program with no schema never loads it.

        options = attrs.evolve(options, response_schema=as_schema(schema).json_schema())
    if tool is None:
        return options
    tools = list(options.tools)
    if all(each.name != tool for each in tools):
        tools.append(Tool(tool, options.response_schema))
    return attrs.evolve(options, tools=tools, tool_choice=options.tool_choice or tool)


def feed_piece(machine: ResponseMachine[Any], piece: object) -> None:
    """Give the machine what a source has yielded, other than `bytes` or an answer's text."""
    if isinstance(piece, str):  # A body that was decoded to text must not pass for the answer.
        raise MisuseError(
            f"the dialect {machine.reply.dialect!r} reads bytes or payloads, not str: give "
            "the body undecoded, or use the dialect 'text' for the answer's own text"
        )
    if isinstance(piece, Mapping):
        machine.receive_payload(piece)
    elif isinstance(piece, (bytearray, memoryview)):
        machine.receive_data(piece)
    elif isinstance(piece, ReplyEvent | Usage):
        machine.receive_event(piece)
    elif isinstance(piece, StreamfoldError):
        machine.receive_failure(copy_error(piece))  # A script may yield the same one again.
    else:
        raise MisuseError(
            f"a source yields bytes, text, dicts or reply events, not {type(piece).__name__}. "
            "For an SDK's chunk, yield chunk.model_dump(mode='json', by_alias=True, "
            "exclude_unset=True) and name its dialect; for LangChain's, yield chunk.text in the "
            "dialect 'text'"
        )


def as_list(messages: Any) -> list[Any]:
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
