"""Ends a connection whose socket belongs to an HTTP library."""

import socket
from contextlib import suppress
from typing import Any


def hang_up(opened: Any) -> None:
    """Tell the server that the connection is over, even if a forked child has a copy of it.

    It works on a duplicate, since uvloop's stand-in for a socket refuses `shutdown`.
    """
    if opened is None:
        return
    with suppress(OSError), socket.fromfd(opened.fileno(), opened.family, opened.type) as duplicate:
        duplicate.shutdown(socket.SHUT_RDWR)
