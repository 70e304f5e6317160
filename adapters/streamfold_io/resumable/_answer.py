"""An answer that runs in this process: a response whose client is a recording."""

import uuid
from collections.abc import AsyncIterable
from time import monotonic
from typing import Any

import anyio

from streamfold import LimitError, TruncatedError, Writer
from streamfold.pacing import Finish, Head, Pacer

from .._serving.clean_up import log, log_failures
from .._serving.relay import Relay
from ._following import LiveRecording, Served
from ._recording import BodyEnding, Cut, server_error

# An error must fit after the last bytes, and a `LimitError` has more words than a cut.
_LONGER_MESSAGE_BYTES = 128


class Answer:
    def __init__(
        self,
        key: str,
        events: AsyncIterable[Any],
        writer: Writer[Any],
        pacer: Pacer[Any],
        max_bytes: int,
    ) -> None:
        self.key = key
        self.id = uuid.uuid4().hex
        self.recording = LiveRecording()
        self._writer = writer
        self._pacer = pacer
        self._relay = Relay(events, pacer)
        self._max_bytes = max_bytes
        self._if_lost = self._cut(TruncatedError("the worker or its store has gone"))
        self._room = max_bytes - len(self._if_lost.data) - _LONGER_MESSAGE_BYTES
        self._recap_bytes = 0
        self._refusal: Head | None = None
        self._starter_waits = True
        self._error_for_starter: BaseException | None = None

    async def response_for_starter(self) -> Served:
        """As `serve`: it waits for the status, and raises what the app raised before that."""
        try:
            await self.recording.wait_for_head()
        finally:
            self._starter_waits = False
        if self._error_for_starter is not None:
            raise self._error_for_starter
        # This page still has the earlier parts of a message that the answer continues.
        return self.recording.response(offset=self._recap_bytes)

    async def record(self) -> None:
        """Returns once the app's generator has finished its clean-up."""
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._record_steps)
            await self._relay.read(self._record_step)
        log_failures(self._pacer)

    def is_refused(self) -> bool:
        return self.recording.ending is BodyEnding.REFUSED

    def stop(self) -> None:
        self._relay.stop()

    def refuse(self, words: str) -> None:
        """Answer with a 503. `record` then only closes the app's generator."""
        self.recording.refuse(*server_error(503, words))
        self.recording.notify()
        self._pacer.receive_disconnect()

    def settle(self) -> None:
        self.recording.lose()  # It has its ending already, unless its task was cancelled.
        self.recording.settled_at = monotonic()
        self.recording.notify()

    async def _record_steps(self) -> None:
        with self._relay.overseeing():
            while not isinstance(step := await self._relay.next_step(), Finish):
                await self._record_step(step)
            self._finish(step.error)
            await self._relay.wait_for_reader()

    async def _record_step(self, step: Head | bytes) -> None:
        if isinstance(step, Head):
            self._record_head(step)
        elif self._refusal is not None:
            self.recording.refuse(self._refusal, step)
        else:
            self._record_bytes(step)
        self.recording.notify()

    def _record_head(self, head: Head) -> None:
        if head.status != 200:
            self._refusal = head  # It is shown together with its body, which comes next.
            return
        self.recording.head = head
        self.recording.if_lost = self._if_lost
        self._record_bytes(self._writer.recap)
        if self.recording.ending is None:
            self._recap_bytes = len(self._writer.recap)

    def _record_bytes(self, data: bytes) -> None:
        if len(self.recording.body) + len(data) <= self._room:
            self.recording.body += data
            return
        error = _too_long(self._max_bytes)
        log.warning("a streamed response failed: %r", error)
        cut = self._cut(error)
        self.recording.end(cut.ending, cut.data)
        self._relay.abandon()

    def _finish(self, error: BaseException | None) -> None:
        if error is None:
            self.recording.end(BodyEnding.WRITTEN)
        elif self.recording.head is None:
            self.recording.refuse(*server_error(500, "the server failed"))
            self._report(error)
        else:
            self.recording.end(BodyEnding.BROKEN)
            self._report(error)
        self.recording.notify()

    def _report(self, error: BaseException) -> None:
        """No framework is there to raise `error` to, unless `start` is still waiting."""
        if self._starter_waits and self.is_refused():
            self._error_for_starter = error
        elif error is not self._pacer.peer_error:
            self._pacer.app_error = error

    def _cut(self, error: BaseException) -> Cut:
        ending = BodyEnding.BROKEN if self._writer.aborts_on_failure else BodyEnding.WRITTEN
        return Cut(self._writer.error_frame(error), ending)


def _too_long(max_bytes: int) -> LimitError:
    error = LimitError("max_bytes", max_bytes)
    error.args = (f"the answer exceeds the max_bytes of Streams ({max_bytes:,})",)
    return error
