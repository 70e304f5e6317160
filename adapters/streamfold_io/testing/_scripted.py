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

from .._driver.shared import SILENCE, TimedChunks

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
      A `FinishReason` in it says why the reply ends.

    `chunk_size` is one size, or several to cycle through. `delay` is the seconds before each chunk,
    which the call's `timeouts` apply to.
    """

    takes_timeouts = True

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

    def stream(self, messages: Any, options: Options) -> "_Playback":
        script = self._scripts[min(len(self.calls), len(self._scripts) - 1)]
        # A chat loop goes on to append to the same list.
        asked = list(messages) if isinstance(messages, list | tuple | Iterator) else messages
        _check_request(asked, options)
        self.calls.append(RecordedCall(asked, options))
        if isinstance(script, Exception):
            raise script
        return _Playback(self._play(script, options), self._delay)

    def _prepare(self, script: object) -> Any:
        """Values become JSON now, so that one without a JSON form is refused at once."""
        if isinstance(script, Exception):
            return script
        if isinstance(script, str | bytes) and not isinstance(script, enum.Enum):
            return list(self._cut(script))
        is_list_of_pieces = isinstance(script, list) and not self._is_array(script)
        pieces: Any = script if is_list_of_pieces else [script]
        return [_ScriptedJSON(_to_json(each)) if self._is_value(each) else each for each in pieces]

    def _is_array(self, script: list[object]) -> bool:
        """A list of values is one answer, as `[row, row]` is. Any other is played in turn."""
        return len(script) > 0 and all(map(self._is_value, script))

    def _is_value(self, piece: object) -> bool:
        if isinstance(piece, enum.Enum):
            return not isinstance(piece, FinishReason)
        is_payload = self.dialect != "text" and isinstance(piece, Mapping)
        return not (is_payload or isinstance(piece, _NOT_VALUES))

    def _play(self, script: list[Any], options: Options) -> Iterator[Piece]:
        pieces = [self._as_chosen(piece, options) for piece in script]
        call_indexes = itertools.count(sum(isinstance(each, ToolCallStart) for each in pieces))
        for piece in pieces:
            match piece:
                case _ScriptedJSON(text):
                    yield from self._cut(text)
                case ToolCall():
                    yield from self._call_events(piece, next(call_indexes))
                case Reply():
                    yield ReplyDone(piece)
                case Exception() if not isinstance(piece, StreamfoldError):
                    raise piece
                case _:
                    yield piece
        yield from self._ending(pieces)

    def _as_chosen(self, piece: object, options: Options) -> Any:
        """`stream_object` makes its `tool` the choice, and a value is then a call to it."""
        if isinstance(piece, _ScriptedJSON) and options.tool_choice not in _OPEN_CHOICES:
            return ToolCall(f"call_{len(self.calls)}", str(options.tool_choice), piece.json)
        return piece

    def _call_events(self, call: ToolCall, index: int) -> Iterator[Piece]:
        arguments: object = call.arguments
        text = arguments if isinstance(arguments, str) else _to_json(arguments)
        yield ToolCallStart(index, call.id, call.name)
        for delta in self._cut(text):
            yield ToolCallDelta(delta, index)
        yield ToolCallEnd(attrs.evolve(call, arguments=text), index)

    def _ending(self, pieces: list[Any]) -> Iterator[Piece]:
        """A script of events or payloads has its own ending, or is meant to lack one."""
        given = [each for each in pieces if isinstance(each, FinishReason)]
        is_text = all(isinstance(each, (str, _ScriptedJSON, Usage)) for each in pieces)
        if given:
            choice = Choice(finish_reason=given[-1], native_finish_reason=given[-1].value)
        elif any(isinstance(each, ToolCall) for each in pieces):
            choice = Choice(finish_reason=FinishReason.TOOL_CALLS)
        elif is_text and self.dialect == "text":
            choice = Choice(finish_reason=FinishReason.STOP)
        else:
            return
        yield ReplyDone(Reply(choices=(choice,)))

    def _cut(self, whole: Any) -> Iterator[Any]:
        start = 0
        for size in itertools.cycle(self._sizes):
            if start >= len(whole):
                return
            yield whole[start : start + size]
            start += size


@attrs.frozen
class _ScriptedJSON:
    json: str


class _Playback(TimedChunks, Iterator[Piece], AsyncIterator[Piece]):
    def __init__(self, pieces: Iterator[Piece], delay: float) -> None:
        self._pieces = pieces
        self._delay = delay

    def __next__(self) -> Piece:
        piece = next(self._pieces)
        if self._delay:
            time.sleep(self._delay)
        return piece

    def next_within(self, seconds: float | None) -> Any:
        if seconds is None or self._delay <= seconds:
            return next(self)
        next(self._pieces)  # The script's end takes no time.
        time.sleep(seconds)
        return SILENCE

    async def __anext__(self) -> Piece:
        for piece in self._pieces:
            await anyio.sleep(self._delay)  # Even with no delay, other tasks get their turn.
            return piece
        raise StopAsyncIteration


def _check_request(messages: Any, options: Options) -> None:
    """A test must not pass with messages or options that every real model would be refused."""
    # A real request wraps an answer that is no object, so the answer's tool may have any schema.
    tools = [
        Tool(tool.name) if tool.parameters is options.response_schema else tool
        for tool in options.tools
    ]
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
