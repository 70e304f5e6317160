"""Stream from a model under trio, or under anyio on trio."""

import math
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

try:
    import trio
except ModuleNotFoundError as error:
    error.add_note("streamfold_io.trio needs an extra: pip install 'streamfold[trio]'")
    raise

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

_kept_alive = trio.lowlevel.RunVar[object]("streamfold_io.trio.kept_alive")


class _TrioHooks(Hooks):
    """Each wait is a cancel scope."""

    checkpoint = staticmethod(trio.lowlevel.checkpoint_if_cancelled)

    def __init__(self) -> None:
        if not trio.lowlevel.in_trio_task():
            raise MisuseError("trio is not running: under asyncio, use streamfold_io.asyncio")
        self._token = trio.lowlevel.current_trio_token()
        self._scope = trio.CancelScope()

    def __enter__(self) -> None:
        self._scope = trio.CancelScope(relative_deadline=self.patience or math.inf)
        self._scope.__enter__()

    def __exit__(self, *exc_info: Any) -> bool:
        return self._scope.__exit__(*exc_info)

    def interrupt(self) -> None:
        self._scope.cancel()

    def spawn(self, cleanup: Callable[[], Coroutine[Any, Any, None]]) -> None:
        def start() -> None:
            try:
                trio.lowlevel.spawn_system_task(cleanup)
            except RuntimeError:
                # The run is ending and takes no more tasks. Its last act is to close the async
                # generators that are still alive, and with them the source.
                _kept_alive.set((cleanup, _kept_alive.get(None)))

        with suppress(trio.RunFinishedError):
            self._token.run_sync_soon(start)


_functions = AsyncFunctions(_TrioHooks)
drive = _functions.drive
"""As `streamfold_io.sync.drive`, from an async iterable. Gives an `AsyncStream`."""
drive_turns = _functions.drive_turns
"""As `streamfold_io.sync.drive_turns`, from an async iterable. Gives an async iterator."""
stream_reply = _functions.stream_reply
"""As `streamfold_io.sync.stream_reply`, with an async client or model. Gives an `AsyncStream`."""
stream_object = _functions.stream_object
"""As `streamfold_io.sync.stream_object`, with an async client or model. Gives an `AsyncStream`."""
