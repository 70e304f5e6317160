"""Passes an object stream on to a browser as server-sent events. It works for any schema."""

import asyncio
from typing import Any

import msgspec
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from streamfold import (
    Invalid,
    Item,
    ObjectEvent,
    Partial,
    Reset,
    StreamfoldError,
    Valid,
    encode_sse,
)
from streamfold_io.asyncio import AsyncStream

FRAME_SECONDS = 1 / 30


class Backlog:
    """What the browser has not been told yet. Any number of partials become one patch."""

    def __init__(self) -> None:
        self.ended = False
        self._latest: Partial | None = None
        self._sent: Partial | None = None
        self._before_patch = b""
        self._after_patch: list[bytes] = []

    def add(self, event: ObjectEvent[Any]) -> None:
        match event:
            case Partial():
                self._latest = event
            case Item(path=path, error=error):
                self._after_patch.append(_message("item", path=path, error=error and str(error)))
            case Reset(kind=kind) if kind != "reasoning":
                self._latest = self._sent = None
                self._before_patch = _message("reset")
                self._after_patch.clear()
            case Valid(value=value):
                self._end(valid=True, value=value)
            case Invalid(error=error):
                self.fail(error)

    def fail(self, error: StreamfoldError) -> None:
        # A provider's message can hold half a surrogate pair, which has no UTF-8 form.
        message = str(error).encode(errors="replace").decode()
        self._end(valid=False, error=f"{type(error).__name__}: {message}")

    def take(self) -> bytes:
        patch = b""
        if self._latest is not None and self._latest is not self._sent:
            patch = _message("patch", operations=self._latest.patch(since=self._sent))
        frame = b"".join([self._before_patch, patch, *self._after_patch])
        self._sent, self._before_patch, self._after_patch = self._latest, b"", []
        return frame

    def _end(self, **outcome: object) -> None:
        self._after_patch.append(_message("done", **outcome))
        self.ended = True


class Relay(Response):
    """A response that reads the model in one task and writes to the browser in another.

    So a stalled model holds back nothing that has arrived, and a slow browser gets fewer, larger
    patches. If the browser leaves, the model's stream is closed.
    """

    def __init__(self, stream: AsyncStream[ObjectEvent[Any]]) -> None:
        self.init_headers({"content-type": "text/event-stream", "cache-control": "no-store"})
        self._stream = stream
        self._backlog = Backlog()
        self._changed = asyncio.Event()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        async with asyncio.TaskGroup() as tasks:
            reader = tasks.create_task(self._read())
            writer = tasks.create_task(self._write(send))
            # ASGI reports a disconnect when the tab closes, and also once the response is whole.
            while (await receive())["type"] != "http.disconnect":
                pass
            reader.cancel()
            writer.cancel()

    async def _read(self) -> None:
        try:
            async with self._stream:
                async for event in self._stream:
                    self._backlog.add(event)
                    self._changed.set()
        except StreamfoldError as error:  # The call failed before its body, as with a bad key.
            self._backlog.fail(error)
            self._changed.set()

    async def _write(self, send: Send) -> None:
        more = True
        while more:
            await self._changed.wait()
            self._changed.clear()
            frame, more = self._backlog.take(), not self._backlog.ended
            if frame:
                await send({"type": "http.response.body", "body": frame, "more_body": more})
                await asyncio.sleep(FRAME_SECONDS)


def _message(name: str, /, **fields: object) -> bytes:
    # msgspec encodes dataclasses, and writes null for an infinity, which JSON.parse would refuse.
    return encode_sse(msgspec.json.encode(fields).decode(), event=name)
