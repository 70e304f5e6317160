"""Custom models: what they are given, and what they and other sources may yield."""

import inspect
from collections.abc import AsyncIterable, Iterable, Mapping
from typing import Any, Protocol, TypeAlias

import attrs

from .._errors import MisuseError, StreamfoldError, copy_error
from .._events import ReplyEvent
from .._reading.replies import ResponseMachine
from .._reply import FinishReason, Usage
from ..prompt import Options, Tool

Piece: TypeAlias = (
    str
    | ReplyEvent
    | Usage
    | FinishReason
    | bytes
    | bytearray
    | memoryview
    | Mapping[str, Any]
    | StreamfoldError
)
"""What a custom model yields: text, events and usage, or the bytes or payloads of a dialect.

A `FinishReason` says why the reply ends. An error ends the stream as one inside a provider's
response does.
"""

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


def check_custom_model(model: Any) -> None:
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


def describe_answer(options: Options, schema: object, tool: str | None) -> Options:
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
    """Give the machine what a source has yielded, other than bytes or an answer's text."""
    if isinstance(piece, Mapping):
        machine.receive_payload(piece)
    elif isinstance(piece, ReplyEvent | Usage | FinishReason):
        machine.receive_event(piece)
    elif isinstance(piece, str):  # A body that was decoded to text must not pass for the answer.
        dialect = machine.reply.dialect or "auto"
        raise MisuseError(
            f"the dialect {dialect!r} reads bytes or payloads, not str: give "
            "the body undecoded, or use the dialect 'text' for the answer's own text"
        )
    elif isinstance(piece, StreamfoldError):
        machine.receive_failure(copy_error(piece))  # A script may yield the same one again.
    else:
        raise MisuseError(
            f"a source yields bytes, text, dicts or reply events, not {type(piece).__name__}. "
            "For an SDK's chunk, yield chunk.model_dump(mode='json', by_alias=True, "
            "exclude_unset=True) and name its dialect; for LangChain's, yield chunk.text in the "
            "dialect 'text'"
        )
