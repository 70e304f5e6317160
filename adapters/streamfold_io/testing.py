"""A model for your own tests, which replays a script under sync code, asyncio and trio."""

import enum
import itertools
import json
import time
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Any

import anyio
import attrs
import msgspec

from streamfold import (
    Choice,
    Dialect,
    FinishReason,
    MisuseError,
    Model,
    Options,
    Part,
    Reply,
    ReplyDone,
    ReplyEvent,
    StreamfoldError,
    Tool,
    ToolCall,
    ToolCallDelta,
    ToolCallEnd,
    ToolCallStart,
    Usage,
    as_schema,
    to_plain,
)
from streamfold.call import Piece

__all__ = ["RecordedCall", "ScriptedModel"]

# Whatever else a script holds is a value, to be written as the answer's JSON.
_NOT_VALUES = str | bytes | bytearray | ReplyEvent | Usage | Part | Reply | Exception

_OPEN_CHOICES = (None, "auto", "none", "required")
_ENCODER = msgspec.json.Encoder(decimal_format="number")

# Between them, these take every kind of part and every option.
_CHECKERS = [
    Model(dialect, "scripted", base_url="http://scripted.invalid")
    for dialect in ("openai-chat", "openai-responses", "anthropic", "gemini")
]


@attrs.frozen
class RecordedCall:
    """What a `ScriptedModel` was asked."""

    messages: Any
    options: Options


class ScriptedModel:
    """Answers each call with the next script, and repeats the last one from then on.

    A script is one of these:

    - a `str`: the answer's text, cut into chunks;
    - a dict, a model instance or a list of them: the answer, as JSON;
    - a `ToolCall`, or a whole `Reply`;
    - `bytes`: a response body in `dialect`, cut into chunks;
    - an exception, which the call raises before any event;
    - a list of these, or of reply events, handed over one by one. Its texts and bytes are not
      cut, its dicts are payloads if there is a `dialect`, and an error ends the stream there.

    `chunk_size` is one size, or several to cycle through. `delay` is the seconds before each chunk.
    """

    def __init__(
        self,
        *scripts: object,
        dialect: str | Dialect = "text",
        chunk_size: int | Iterable[int] = 4,
        delay: float = 0,
    ) -> None:
        sizes = tuple(chunk_size) if isinstance(chunk_size, Iterable) else (chunk_size,)
        if not sizes or any(type(size) is not int or size < 1 for size in sizes):
            raise MisuseError(f"chunk_size must be one or more positive integers, not {sizes!r}")
        if not delay >= 0:
            raise MisuseError(f"delay must be 0 or more seconds, not {delay!r}")
        if not scripts:
            raise MisuseError("a ScriptedModel needs at least one script")
        if dialect != "text" and any(isinstance(script, str) for script in scripts):
            raise MisuseError("a str script is the answer's text: give a recorded body as bytes")
        self.dialect = dialect
        self.calls: list[RecordedCall] = []
        self._sizes = sizes
        self._delay = delay
        self._scripts = [self._prepare(script) for script in scripts]

    def stream(self, messages: Any, options: Options) -> "_Replay":
        script = self._scripts[min(len(self.calls), len(self._scripts) - 1)]
        # A chat loop goes on to append to the same list.
        asked = list(messages) if isinstance(messages, list | tuple | Iterator) else messages
        _check_request(asked, options)
        self.calls.append(RecordedCall(asked, options))
        if isinstance(script, Exception):
            raise script
        return _Replay(self._play(script, options), self._delay)

    def _prepare(self, script: object) -> Any:
        """Values become JSON now, so that one without a JSON form is refused at once."""
        if isinstance(script, str | bytes | Exception) and not self._is_value(script):
            return script if isinstance(script, Exception) else list(self._cut(script))
        if not isinstance(script, list) or (script and all(map(self._is_value, script))):
            script = [script]
        return [_Answer(_to_json(each)) if self._is_value(each) else each for each in script]

    def _is_value(self, piece: object) -> bool:
        is_payload = self.dialect != "text" and isinstance(piece, Mapping)
        return isinstance(piece, enum.Enum) or not (is_payload or isinstance(piece, _NOT_VALUES))

    def _play(self, script: list[Any], options: Options) -> Iterator[Piece]:
        first_index = index = sum(isinstance(each, ToolCallStart) for each in script)
        for piece in script:
            # `stream_object` makes its `tool` the choice.
            if type(piece) is _Answer and options.tool_choice not in _OPEN_CHOICES:
                piece = ToolCall(f"call_{len(self.calls)}", str(options.tool_choice), piece.json)
            match piece:
                case str() | bytes():
                    yield piece
                case _Answer(text):
                    yield from self._cut(text)
                case ToolCall(call_id, name, arguments):
                    text = arguments if isinstance(arguments, str) else _to_json(arguments)
                    yield ToolCallStart(index, call_id, name)
                    yield from (ToolCallDelta(delta, index) for delta in self._cut(text))
                    yield ToolCallEnd(attrs.evolve(piece, arguments=text), index)
                    index += 1
                case Reply():
                    yield ReplyDone(piece)
                case Exception() if not isinstance(piece, StreamfoldError):
                    raise piece
                case _:
                    yield piece
        # A script of events or payloads has its own ending, or is meant to lack one.
        is_answer = all(isinstance(each, (str, _Answer, Usage)) for each in script)
        if index > first_index or (is_answer and self.dialect == "text"):
            reason = FinishReason.TOOL_CALLS if index > first_index else FinishReason.STOP
            yield ReplyDone(Reply(choices=(Choice(finish_reason=reason),)))

    def _cut(self, whole: Any) -> Iterator[Any]:
        start = 0
        for size in itertools.cycle(self._sizes):
            if start >= len(whole):
                return
            yield whole[start : start + size]
            start += size


@attrs.frozen
class _Answer:
    json: str


class _Replay(Iterator[Piece], AsyncIterator[Piece]):
    def __init__(self, pieces: Iterator[Piece], delay: float) -> None:
        self._pieces = pieces
        self._delay = delay

    def __next__(self) -> Piece:
        piece = next(self._pieces)
        if self._delay:
            time.sleep(self._delay)
        return piece

    async def __anext__(self) -> Piece:
        for piece in self._pieces:
            await anyio.sleep(self._delay)  # Even with no delay, other tasks get their turn.
            return piece
        raise StopAsyncIteration


def _check_request(messages: Any, options: Options) -> None:
    """A test must not pass with messages or options that every real model would be refused."""
    # A real request wraps an answer that is no object, so the answer's tool may have any schema.
    tools = [Tool(t.name) if t.parameters is options.response_schema else t for t in options.tools]
    options = attrs.evolve(options, tools=tools)
    refusals = []
    for checker in _CHECKERS:
        try:
            checker.request(messages, options)
            return
        except MisuseError as refusal:
            refusals.append(refusal)
    raise refusals[0]


def _to_json(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_to_json, value))}]"
    try:
        # With its schema, each field goes under the key that it would be read from.
        schema = as_schema(Any if isinstance(value, Mapping | tuple | None) else type(value))
        plain = to_plain(value, schema, keep=(Decimal,))
        json.dumps(plain, allow_nan=False, default=str)  # msgspec would write NaN as null.
        return msgspec.json.format(_ENCODER.encode(plain).decode(), indent=0)
    except (TypeError, ValueError, MisuseError) as error:
        raise MisuseError(f"a script has no JSON form: {error}") from None
