"""`Streams`: starting, following and stopping an answer, the same for every store."""

import asyncio
import math
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Self, TypeVar

from streamfold import MisuseError, Writer
from streamfold.pacing import Head, Pacer

from .._serving.clean_up import CLEAN_UP_SECONDS, CLOSING_SECONDS, log
from .._serving.relay import check_stream, is_asyncio
from ._answer import Answer
from ._following import LiveRecording
from ._store import MemoryStore, Store

if TYPE_CHECKING:
    from redis.asyncio import Redis

EventT = TypeVar("EventT")

_STOP_CHECK_SECONDS = 0.05
_SMALLEST_MAX_BYTES = 1024  # The format's error must fit.


class Streams:
    """Runs each answer to its end, and keeps its bytes for any page that asks for its key.

    With no argument it works in one process. Given a `redis.asyncio.Redis`, it works across every
    worker that has the same server and `prefix`. An answer can be followed until `keep` seconds
    after its end, and fails past `max_bytes`. A process runs at most `max_answers` at a time.
    """

    def __init__(
        self,
        redis: "Redis | None" = None,
        *,
        keep: float = 60,
        max_bytes: int = 16 * 1024 * 1024,
        max_answers: int = 1000,
        prefix: str = "streamfold",
    ) -> None:
        if not 0 <= keep < math.inf:
            raise MisuseError(f"keep must be a number of seconds, not {keep!r}")
        if not max_bytes >= _SMALLEST_MAX_BYTES:
            raise MisuseError(f"max_bytes must be {_SMALLEST_MAX_BYTES} or more, not {max_bytes!r}")
        if not max_answers >= 1:
            raise MisuseError(f"max_answers must be 1 or more, not {max_answers!r}")
        self._keep = keep
        self._max_bytes = max_bytes
        self._max_answers = max_answers
        self._running: dict[Answer, asyncio.Task[None]] = {}
        self._claiming: dict[str, Answer] = {}
        """By key, an answer that has been started, and that the store does not have yet."""
        self._is_closed = False
        self._store: Store
        if redis is None:
            self._store = MemoryStore(keep, max_answers)
        else:
            from ._redis import RedisStore

            self._store = RedisStore(redis, prefix, keep, max_answers)

    async def start(
        self,
        key: str,
        events: AsyncIterable[EventT],
        writer: Writer[EventT],
        *,
        frame_rate: float = 30,
        keep_alive: float | None = 15,
    ) -> tuple[int, dict[str, str], AsyncGenerator[bytes, None]]:
        """As `serve`, but the answer goes on if the body is closed or this call is cancelled.

        If an answer is running under `key`, that one is stopped before `events` is read.
        """
        _check_call(key)
        check_stream(events)
        pacer = Pacer(writer, frame_rate=frame_rate, keep_alive=keep_alive)
        answer = Answer(key, events, writer, pacer, self._max_bytes)
        if self._is_closed:
            answer.refuse("the server is shutting down")
        elif not self._has_room_for(key):
            log.warning(
                "Streams refused an answer: max_answers (%d) are running", self._max_answers
            )
            answer.refuse("the server is running too many answers")
        if answer.is_refused():
            await answer.record()
            return await answer.response_for_starter()
        self._claiming[key] = answer
        self._running[answer] = asyncio.create_task(self._run(answer))
        try:
            return await answer.response_for_starter()
        finally:
            if answer.is_refused():
                await self._store.flush()  # A page that reloads at this error must find no answer.

    async def follow(self, key: str) -> tuple[int, dict[str, str], AsyncGenerator[bytes, None]]:
        """The key's response from its first byte, or a 204 if it has none.

        It waits for the status, as `start` does. If Redis can't be reached, that is a 503.
        """
        _check_call(key)
        try:
            recording = await self._find(key)
        except ConnectionError as error:
            log.warning("Streams could not follow an answer: %s", error)
            recording = LiveRecording()
            recording.lose()
        await recording.wait_for_head()
        return recording.response()

    async def stop(self, key: str) -> bool:
        """Stop the key's answer, on whichever worker it runs. Returns whether one was running.

        It waits up to 5 seconds for the app's generator to clean up. If Redis can't be reached and
        the answer does not run in this process, it raises `ConnectionError`.
        """
        _check_call(key)
        here = [answer for answer in self._running if answer.key == key]
        for answer in here:  # First, since this works even while Redis is away.
            answer.stop()
        try:
            current = await self._store.current(key)
            was_running = await self._stop_anywhere(current)
        except ConnectionError:
            if not here:
                raise
            await self._wait_for(here, CLOSING_SECONDS)
            return True
        return was_running or bool(here)

    async def aclose(self) -> None:
        """Stop this process's answers, and wait for their clean-up. The Redis client stays open."""
        self._is_closed = True
        for answer in self._running:
            answer.stop()
        await self._wait_for(list(self._running), CLEAN_UP_SECONDS)
        await self._store.aclose()

    async def __aenter__(self) -> Self:
        self._is_closed = False
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()

    @asynccontextmanager
    async def lifespan(self, app: object) -> AsyncIterator[None]:
        """`async with streams`, in the shape that Starlette and FastAPI take as `lifespan=`."""
        async with self:
            yield

    def _has_room_for(self, key: str) -> bool:
        """An answer may take the place of the one that it stops."""
        if len(self._running) < self._max_answers:
            return True
        return sum(answer.key == key for answer in self._running) == 1

    async def _run(self, answer: Answer) -> None:
        try:
            try:
                older = await self._claim(answer)
                await self._stop_anywhere(older)
            except ConnectionError as error:
                log.warning("Streams could not start an answer: %s", error)
                answer.refuse("the server cannot keep the answer now")
            await answer.record()
        finally:
            answer.settle()
            self._store.release(answer)
            del self._running[answer]

    async def _claim(self, answer: Answer) -> str | None:
        try:
            return await self._store.claim(answer)
        finally:
            if self._claiming.get(answer.key) is answer:
                del self._claiming[answer.key]

    async def _find(self, key: str) -> LiveRecording:
        if key in self._claiming:
            return self._claiming[key].recording
        id = await self._store.current(key)
        status = None if id is None else await self._store.status(id)
        if id is not None and status is not None and status.can_be_followed(self._keep):
            return self._store.open(id, status)
        nothing = LiveRecording()
        nothing.refuse(Head(204, {}), b"")
        return nothing

    async def _wait_for(self, answers: list[Answer], seconds: float) -> None:
        tasks = [self._running[answer] for answer in answers if answer in self._running]
        if tasks:
            await asyncio.wait(tasks, timeout=seconds)

    async def _stop_anywhere(self, id: str | None) -> bool:
        """Returns whether the answer was running."""
        if id is None or not await self._is_running(id):
            return False
        with suppress(TimeoutError):
            async with asyncio.timeout(CLOSING_SECONDS):
                while True:
                    await self._store.ask_to_stop(id)  # Each time, in case a request was lost.
                    await asyncio.sleep(_STOP_CHECK_SECONDS)
                    if not await self._is_running(id):
                        break
        return True

    async def _is_running(self, id: str) -> bool:
        status = await self._store.status(id)
        return status is not None and status.is_running


def _check_call(key: object) -> None:
    if not isinstance(key, str):
        raise MisuseError(f"a key must be a str, not {type(key).__name__}")
    if not is_asyncio():
        raise MisuseError("Streams needs asyncio")
