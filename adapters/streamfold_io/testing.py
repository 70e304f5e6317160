"""A model for your own tests, which replays a script under sync code, asyncio and trio."""

import itertools
import time
from collections.abc import AsyncIterator, Iterable, Iterator
from typing import Any, TypeAlias

import anyio
import attrs

from streamfold import Dialect, MisuseError, Model, Options
from streamfold.call import Piece

__all__ = ["RecordedCall", "ScriptedModel"]

Script: TypeAlias = str | bytes | list[Piece] | Exception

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
    - `bytes`: a response body in `dialect`, cut into chunks;
    - a list of text, reply events or payloads, handed over one by one;
    - an exception, which the call raises before any event.

    `chunk_size` is one size, or several to cycle through. `delay` is the seconds before each chunk.
    """

    def __init__(
        self,
        *scripts: Script,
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
        for script in scripts:
            _check_script(script, dialect)
        self.dialect = dialect
        self.calls: list[RecordedCall] = []
        self._scripts = scripts
        self._sizes = sizes
        self._delay = delay

    def stream(self, messages: Any, options: Options) -> "_Replay":
        _check_request(messages, options)
        script = self._scripts[min(len(self.calls), len(self._scripts) - 1)]
        # A chat loop goes on to append to the same list.
        asked = messages if isinstance(messages, str) else list(messages)
        self.calls.append(RecordedCall(asked, options))
        if isinstance(script, Exception):
            raise script
        pieces = iter(script) if isinstance(script, list) else _cut(script, self._sizes)
        return _Replay(pieces, self._delay)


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
    refusals = []
    for checker in _CHECKERS:
        try:
            checker.request(messages, options)
        except MisuseError as refusal:
            refusals.append(refusal)
        else:
            return
    raise refusals[0]


def _check_script(script: object, dialect: str | Dialect) -> None:
    if not isinstance(script, str | bytes | list | Exception):
        raise MisuseError(
            f"a script is a str, bytes, a list or an exception, not {type(script).__name__}"
        )
    if isinstance(script, str) and dialect != "text":
        raise MisuseError("a str script is the answer's text: give a recorded body as bytes")


def _cut(script: str | bytes, sizes: tuple[int, ...]) -> Iterator[Piece]:
    start = 0
    for size in itertools.cycle(sizes):
        if start >= len(script):
            return
        yield script[start : start + size]
        start += size
