"""Ends a connection of the caller's httpx2 client where httpcore2 alone would not.

httpcore2 keeps a connection that has bytes left over, as when a proxy writes a response twice, and
the next call takes them for its reply. And it only closes a socket, which tells the server nothing
while a forked child has a copy.
"""

import os
from typing import Any

import h11
import httpx2

from .sockets import hang_up


class BorrowedConnection:
    """Follows one attempt by the steps that httpx2's `trace` hook is told of."""

    def __init__(self) -> None:
        self._process_id = os.getpid()
        self._network_stream: Any = None
        self._parser: h11.Connection | None = None
        self._has_body_ended = False

    def follow(self, step: str, details: dict[str, Any]) -> None:
        if step.endswith((".connect_tcp.complete", ".start_tls.complete")):
            self._network_stream = details["return_value"]
        elif step == "http11.receive_response_body.complete":
            self._has_body_ended = True
        elif step == "http11.response_closed.started":
            if not self._has_body_ended or self._has_leftovers():
                self._hang_up()
            self._forget()  # The client's authentication may send the request again.

    def take_response(self, response: httpx2.Response) -> None:
        self._network_stream = response.extensions.get("network_stream")
        self._parser = _find_parser(response.stream)
        if self._parser is None or not response.is_closed:
            return
        # An event hook has read it, so the connection is back in the pool, and may be in use.
        if self._has_leftovers() and self._parser.our_state is h11.IDLE:
            self._hang_up()

    def _has_leftovers(self) -> bool:
        """httpcore2 notices those that are still in the socket, but not those in a buffer."""
        if self._parser is not None and self._parser.trailing_data[0]:
            return True
        secure_stream = getattr(self._network_stream, "_stream", None)
        # anyio's and trio's names for what TLS has taken from the socket and not yet decrypted.
        buffers = [getattr(secure_stream, name, None) for name in ("_read_bio", "_incoming")]
        return any(buffer.pending for buffer in buffers if buffer is not None)

    def _hang_up(self) -> None:
        """The pool then finds the connection closed. A forked child leaves it to its parent."""
        if self._network_stream is not None and self._process_id == os.getpid():
            hang_up(self._network_stream.get_extra_info("socket"))

    def _forget(self) -> None:
        self._network_stream = None
        self._parser = None
        self._has_body_ended = False


def _find_parser(body: Any) -> h11.Connection | None:
    """The parser beneath a body's wrappers, for which there is no public name. A mock has none."""
    while body is not None:
        parser = getattr(getattr(body, "_connection", None), "_h11_state", None)
        if isinstance(parser, h11.Connection):
            return parser
        attributes = getattr(body, "__dict__", {})
        body = attributes.get("_stream", attributes.get("_httpcore_stream"))
    return None
