"""What `Streams` needs of a store, and the store for one process."""

import asyncio
from time import monotonic
from typing import Protocol

from ._answer import Answer
from ._following import LiveRecording
from ._recording import Status


class Store(Protocol):
    """Any operation may raise `ConnectionError`. None waits for more than a few seconds."""

    async def claim(self, answer: Answer) -> str | None:
        """Make `answer` the one of its key, and keep it. Returns the id of the one before."""

    async def current(self, key: str) -> str | None:
        """The id of the key's answer."""

    async def status(self, id: str) -> Status | None:
        """`None` if the answer is not kept."""

    def open(self, id: str, status: Status) -> LiveRecording:
        """The recording of an answer whose status has just been read."""

    async def ask_to_stop(self, id: str) -> None:
        """Have `Answer.stop` called, wherever the answer runs."""

    async def flush(self) -> None:
        """Wait until other workers can see what has been recorded so far, or that has failed."""

    def release(self, answer: Answer) -> None:
        """The answer has settled, so its time to be kept begins."""

    async def aclose(self) -> None:
        """Write what is unwritten, and end the recordings that can get no more."""


class MemoryStore:
    """Past `max_answers`, the answer that ended first is dropped early."""

    def __init__(self, keep: float, max_answers: int) -> None:
        self._keep = keep
        self._max_answers = max_answers
        self._ids: dict[str, str] = {}
        self._recordings: dict[str, LiveRecording] = {}
        self._running: dict[str, Answer] = {}
        self._ended: dict[str, tuple[str, asyncio.TimerHandle]] = {}
        """By id, the key and the timer that drops it. The oldest is first."""

    async def claim(self, answer: Answer) -> str | None:
        older = self._ids.get(answer.key)
        if older is not None and older in self._ended:
            self._drop(older)
        self._ids[answer.key] = answer.id
        self._recordings[answer.id] = answer.recording
        self._running[answer.id] = answer
        while len(self._recordings) > self._max_answers and self._ended:
            self._drop(next(iter(self._ended)))
        return older

    async def current(self, key: str) -> str | None:
        return self._ids.get(key)

    async def status(self, id: str) -> Status | None:
        recording = self._recordings.get(id)
        return None if recording is None else recording.status(monotonic())

    def open(self, id: str, status: Status) -> LiveRecording:
        return self._recordings[id]

    async def ask_to_stop(self, id: str) -> None:
        self._running[id].stop()

    async def flush(self) -> None:
        """Followers read the recording itself."""

    def release(self, answer: Answer) -> None:
        if self._running.pop(answer.id, None) is None:
            return  # It was refused before it was claimed.
        if self._ids.get(answer.key) == answer.id:
            timer = asyncio.get_running_loop().call_later(self._keep, self._drop, answer.id)
            self._ended[answer.id] = (answer.key, timer)
        else:
            del self._recordings[answer.id]  # A newer answer has its key.

    async def aclose(self) -> None:
        for id in list(self._ended):
            self._drop(id)

    def _drop(self, id: str) -> None:
        key, timer = self._ended.pop(id)
        timer.cancel()
        del self._ids[key]
        del self._recordings[id]
