"""Serve a stream from a Starlette or FastAPI route, under asyncio or trio."""

import logging
from collections.abc import AsyncIterable, Mapping
from contextlib import suppress
from functools import partial
from typing import TypeVar

import anyio

try:
    from starlette.background import BackgroundTask
    from starlette.responses import Response, StreamingResponse
    from starlette.types import Message, Receive, Scope, Send
except ModuleNotFoundError as error:
    error.add_note("streamfold_io.asgi needs an extra: pip install 'streamfold[asgi]'")
    raise

from streamfold import MisuseError, Writer
from streamfold.pacing import Finish, Head, Pacer

from ._serving.relay import Relay, check_stream

__all__ = ["StreamResponse", "to_response"]

EventT = TypeVar("EventT")

_CLIENT_LEFT = 499  # nginx's status for it. Only the access log sees this one.
_log = logging.getLogger(__name__)


class StreamResponse(Response):
    """A response that writes `stream`, or any async iterable of events, through `writer`.

    Previews go out at most `frame_rate` times a second, and a keep-alive after `keep_alive` seconds
    of silence. A slow client slows the reading, and one that leaves closes the stream. A failure
    before the first event is an HTTP error, and a later one is the format's own error.
    """

    def __init__(
        self,
        stream: AsyncIterable[EventT],
        writer: Writer[EventT],
        *,
        headers: Mapping[str, str] | None = None,
        background: BackgroundTask | None = None,
        frame_rate: float = 30,
        keep_alive: float | None = 15,
    ) -> None:
        check_stream(stream)
        self._stream = stream
        self._pacer = Pacer(writer, frame_rate=frame_rate, keep_alive=keep_alive)
        self._relay: Relay | None = None
        self._is_stopped = False
        self._has_head = False
        self._finish: Finish | None = None
        self.status_code = 200
        self.background = background
        self.init_headers(writer.headers)
        self.headers.update(headers or {})

    def stop(self) -> None:
        """End the answer early, with the format's clean ending. Any thread may call this."""
        self._is_stopped = True
        if self._relay is not None:
            self._relay.stop_soon()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._relay is not None:
            raise MisuseError("the writer has ended: each response needs a new one")
        relay = Relay(self._stream, self._pacer)
        self._relay = relay
        if self._is_stopped:
            relay.stop()
        send_step = partial(self._send_step, relay, send)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._respond, relay, receive, send)
            # In this task, so that the app's generator sees the request's context variables.
            await relay.read(send_step)

        if self._pacer.peer_error is not None:  # The client was told less.
            _log.warning("a streamed response failed: %r", self._pacer.peer_error)
        if self._pacer.app_error is not None:
            raise self._pacer.app_error  # For the server's log.
        if self.background is not None and self._has_head:
            await self.background()
        if self._finish is not None and self._finish.error is not None:
            raise self._finish.error

    async def _respond(self, relay: Relay, receive: Receive, send: Send) -> None:
        with relay.overseeing():
            await self._send_steps(relay, receive, send)
            relay.abandon()
            await self._send_end(send)
            await relay.wait_for_reader()

    async def _send_steps(self, relay: Relay, receive: Receive, send: Send) -> None:
        """Ends at the pacer's `Finish`, or when the client leaves."""
        async with anyio.create_task_group() as sending:
            sending.start_soon(_cancel_on_disconnect, receive, sending.cancel_scope)
            while not isinstance(step := await relay.next_step(), Finish):
                await self._send_step(relay, send, step)
            self._finish = step
            sending.cancel_scope.cancel()

    async def _send_step(self, relay: Relay, send: Send, step: Head | bytes) -> None:
        try:
            await send(self._message(step))
        except OSError:  # Since ASGI 2.4, a send to a client that has left raises it.
            relay.abandon()

    async def _send_end(self, send: Send) -> None:
        # A server reports a disconnect during the last send too, so that one is not cancelled.
        with suppress(OSError):
            if self._finish is None and not self._has_head:
                # BaseHTTPMiddleware raises if its app returns without a response.
                await send(self._message(Head(_CLIENT_LEFT, {})))
                await send({"type": "http.response.body", "body": b""})
            elif self._finish is not None and self._finish.error is None:
                await send({"type": "http.response.body", "body": b""})

    def _message(self, step: Head | bytes) -> Message:
        if isinstance(step, bytes):
            return {"type": "http.response.body", "body": step, "more_body": True}
        if step.status != 200:
            # What the app set on this response, such as a cookie, goes with an error too.
            self.status_code = step.status
            self.headers.update(step.headers)
        self._has_head = True
        return {
            "type": "http.response.start",
            "status": self.status_code,
            "headers": self.raw_headers,
        }


def to_response(served: tuple[int, Mapping[str, str], AsyncIterable[bytes]]) -> Response:
    """The response for a status, headers and body, as `Streams.start` and `follow` give them."""
    status, headers, body = served
    if status == 204:
        return Response(status_code=status, headers=headers)
    return StreamingResponse(body, status, headers)


async def _cancel_on_disconnect(receive: Receive, sending: anyio.CancelScope) -> None:
    # A send would tell too, but while the model is silent there is none.
    while (await receive())["type"] != "http.disconnect":
        pass
    sending.cancel()
