"""Makes calls through an adapter of any shape, on a thread that can be left behind if one hangs."""

import inspect
import queue
import threading
import time
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    AsyncExitStack,
    ExitStack,
)
from functools import cached_property, partial
from typing import Any, Self

import anyio
import attrs
from anyio.from_thread import BlockingPortal, start_blocking_portal

from streamfold import MisuseError

_POLL_SECONDS = 0.004
_SET_UP_SECONDS = 10
_SHAPES = (
    "an adapter is either run(show, **keywords), which gives each event to show, "
    "or stream(**keywords), which returns an iterable of the events"
)


def wait_for(condition: Callable[[], object], seconds: float) -> bool:
    """Whether it came true. This counts naps and reads no clock, so load makes it more patient."""
    for _ in range(round(seconds / _POLL_SECONDS)):
        if condition():
            return True
        time.sleep(_POLL_SECONDS)
    return bool(condition())


class CallerError(Exception):
    """What the check raises where an adapter's caller might, to stop reading."""


@attrs.define
class Caller:
    """Stands for the code that calls an adapter. It takes the events, and sees the call end."""

    is_busy: Callable[[], object] = lambda: False
    """After a text, the caller does not come back for more while this holds."""
    wants_to_cancel: Callable[[], object] = lambda: False
    """When to cancel an async adapter's task."""
    wants_to_stop: bool = False
    """Raise a `CallerError` after the next text."""

    events: list[Any] = attrs.Factory(list)
    has_text: bool = False
    error: BaseException | None = None
    was_cancelled: bool = False
    has_given_up: bool = False
    stream: object = None
    """Kept, as the error's frames are, so that no finalizer closes what the adapter left open."""

    @property
    def text(self) -> str:
        return "".join(event.delta for event in self.events if _is_text(event))

    def show(self, event: object) -> None:
        for seconds in self.take(event):
            time.sleep(seconds)

    def take(self, event: object) -> Iterator[float]:
        """Note an event, and yield each nap that the caller takes over it."""
        if self.has_given_up:
            raise CallerError("the check has given up on this call")
        self.events.append(event)
        if not _is_text(event):
            return
        self.has_text = True
        while self.is_busy():
            yield _POLL_SECONDS
        if self.wants_to_stop:
            raise CallerError("the caller stops reading")

    def give_up(self) -> None:
        self.is_busy = lambda: False
        self.wants_to_cancel = lambda: True
        self.has_given_up = True


def _is_text(event: object) -> bool:
    return getattr(event, "type", None) == "text-delta"


class Host:
    """The adapter's thread, and its event loop if it turns out to need one.

    Everything of the adapter's happens there, since Qt's objects belong to one thread and
    aiohttp's to one loop.
    """

    def __init__(self, adapter: object, backend: str, patience: float) -> None:
        self.patience = patience
        self.is_async = False
        self._adapter: Any = adapter
        self._takes_show = False
        self._backend = backend
        self._opened = ExitStack()
        self._jobs: queue.SimpleQueue[tuple[Callable[[], object], Future[object]] | None]
        self._jobs = queue.SimpleQueue()
        self._last_job: Future[object] = Future()
        self._thread = threading.Thread(target=self._work, name="check_adapter", daemon=True)

    @property
    def is_idle(self) -> bool:
        return self._last_job.done()

    def start_call(self, caller: Caller, **keywords: object) -> None:
        self._start(partial(self._call, caller, keywords))

    def __enter__(self) -> Self:
        self._thread.start()
        try:
            self._finish(self._open, "setting the adapter up")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exc_info: object) -> None:
        try:
            if self.is_idle:
                self._finish(self._opened.close, "closing the adapter")
            else:
                self._start(self._opened.close)  # In case the call that hangs ever returns.
        finally:
            self._jobs.put(None)
            if self.is_idle:
                self._thread.join()

    def _start(self, job: Callable[[], object]) -> None:
        self._last_job = Future()
        self._jobs.put((job, self._last_job))

    def _finish(self, job: Callable[[], object], doing: str) -> None:
        self._start(job)
        seconds = max(self.patience, _SET_UP_SECONDS)
        if not wait_for(self._last_job.done, seconds):
            raise TimeoutError(f"{doing} took more than {seconds:g} s")
        self._last_job.result()

    # On the adapter's thread

    def _work(self) -> None:
        for job, outcome in iter(self._jobs.get, None):
            try:
                outcome.set_result(job())
            except BaseException as error:
                outcome.set_exception(error)

    @cached_property
    def _portal(self) -> BlockingPortal:
        return self._opened.enter_context(start_blocking_portal(self._backend))

    def _open(self) -> None:
        if isinstance(self._adapter, AbstractAsyncContextManager):
            self._adapter = self._portal.wrap_async_context_manager(self._adapter)
        if isinstance(self._adapter, AbstractContextManager):
            self._adapter = self._opened.enter_context(self._adapter)
        if not callable(self._adapter):
            raise MisuseError(
                f"{_SHAPES}; not {type(self._adapter).__name__}. "
                "For a transport, check functools.partial(stream_reply, client=transport)"
            )
        self._takes_show = "show" in inspect.signature(self._adapter).parameters

    def _call(self, caller: Caller, keywords: dict[str, object]) -> None:
        if self._takes_show:
            keywords = {**keywords, "show": caller.show}
        try:
            returned = caller.stream = self._adapter(**keywords)
            if isinstance(returned, Awaitable | AsyncIterable):
                self.is_async = True
                self._portal.call(self._await_or_cancel, caller, returned)
            elif not self._takes_show:
                _read(caller, returned)
        except BaseException as error:
            caller.error = error

    # On the adapter's event loop

    async def _await_or_cancel(self, caller: Caller, returned: Any) -> None:
        async def cancel_when_wanted() -> None:
            while not caller.wants_to_cancel():
                await anyio.sleep(_POLL_SECONDS)
            call_scope.cancel()

        call_scope = anyio.CancelScope()
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(cancel_when_wanted)
            with call_scope:
                try:
                    await self._await(caller, returned)
                except Exception as error:
                    caller.error = error  # The task group would wrap it.
            tasks.cancel_scope.cancel()
        caller.was_cancelled = call_scope.cancelled_caught

    async def _await(self, caller: Caller, returned: Any) -> None:
        if not isinstance(returned, AsyncIterable):
            returned = caller.stream = await returned
        if not self._takes_show:
            await _read_async(caller, returned)


def _read(caller: Caller, stream: object) -> None:
    if not isinstance(stream, Iterable):
        raise MisuseError(f"{_SHAPES}; this one returned {type(stream).__name__}")
    with ExitStack() as opened:
        if isinstance(stream, AbstractContextManager):
            opened.enter_context(stream)
        elif hasattr(stream, "close"):
            opened.callback(stream.close)
        for event in stream:
            caller.show(event)


async def _read_async(caller: Caller, stream: object) -> None:
    if not isinstance(stream, AsyncIterable):
        raise MisuseError(f"{_SHAPES}; this one returned {type(stream).__name__}")
    async with AsyncExitStack() as opened:
        if isinstance(stream, AbstractAsyncContextManager):
            await opened.enter_async_context(stream)
        elif hasattr(stream, "aclose"):
            opened.push_async_callback(stream.aclose)
        async for event in stream:
            for seconds in caller.take(event):
                await anyio.sleep(seconds)
