"""Stream from a model under asyncio, or under anyio on asyncio."""

import asyncio
import math
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from streamfold import MisuseError
from streamfold.call import AsyncCustomModel

from ._driver.asynchronous import AsyncFunctions, AsyncStream, Hooks, collect_stream_object
from ._serving.asynchronous import AsyncBody, serve

__all__ = [
    "AsyncBody",
    "AsyncCustomModel",
    "AsyncStream",
    "collect_stream_object",
    "drive",
    "drive_turns",
    "serve",
    "stream_object",
    "stream_reply",
]

# The loop refers to its tasks only weakly.
_cleanups: set[asyncio.Task[None]] = set()


class _AsyncioHooks(Hooks):
    """Ends a wait as `asyncio.timeout` does, by cancelling the task and taking that back.

    A timer for each wait would cost more than parsing what the wait brings. So there is one for
    the stream, which on firing moves itself to the deadline of whichever wait is then under way.
    """

    def __init__(self) -> None:
        if (loop := _running_loop()) is None:
            raise MisuseError("asyncio is not running: under trio, use streamfold_io.trio")
        self._loop = loop
        self._task: asyncio.Task[Any] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._due = math.inf
        self._deadline = 0.0
        self._earlier_cancels = 0
        self._interrupted = False

    def __enter__(self) -> None:
        self._task = task = asyncio.current_task(self._loop)
        assert task is not None
        self._earlier_cancels = task.cancelling()
        if self.patience is not None:
            self._deadline = self._loop.time() + self.patience
            if self._deadline < self._due:
                self.stop()
                self._set_timer()

    def __exit__(self, kind: type[BaseException] | None, error: object, traceback: object) -> bool:
        task = self._task
        self._task = None
        if not self._interrupted or task is None:
            return False
        self._interrupted = False
        # If someone else cancelled the task meanwhile, the exception is theirs too.
        return task.uncancel() <= self._earlier_cancels and kind is asyncio.CancelledError

    def interrupt(self) -> None:
        if self._task is not None and not self._interrupted:
            self._interrupted = True
            self._task.cancel()

    def spawn(self, cleanup: Callable[[], Coroutine[Any, Any, None]]) -> None:
        def start() -> None:
            task = self._loop.create_task(cleanup())
            _cleanups.add(task)
            task.add_done_callback(_cleanups.discard)

        if _running_loop() is self._loop:
            # At once, so that the task still gets to start if `main()` is about to return.
            start()
        else:
            with suppress(RuntimeError):  # The loop is closed.
                self._loop.call_soon_threadsafe(start)

    def stop(self) -> None:
        if self._timer is not None:
            self._timer.cancel()

    def _set_timer(self) -> None:
        self._due = self._deadline
        self._timer = self._loop.call_at(self._due, self._check_deadline)

    def _check_deadline(self) -> None:
        due = self._due
        self._due = math.inf
        self._timer = None
        if self.patience is None:
            return
        if self._deadline <= due:
            self.interrupt()
        elif self._task is not None:
            self._set_timer()


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


_functions = AsyncFunctions(_AsyncioHooks)
drive = _functions.drive
"""As `streamfold_io.sync.drive`, from an async iterable. Gives an `AsyncStream`."""
drive_turns = _functions.drive_turns
"""As `streamfold_io.sync.drive_turns`, from an async iterable. Gives an async iterator."""
stream_reply = _functions.stream_reply
"""As `streamfold_io.sync.stream_reply`, with an async client or model. Gives an `AsyncStream`."""
stream_object = _functions.stream_object
"""As `streamfold_io.sync.stream_object`, with an async client or model. Gives an `AsyncStream`."""
