"""The events of the three framing machines. They are built once per token, so they are Structs."""

from typing import Any

import msgspec


class ServerSentEvent(msgspec.Struct, frozen=True, gc=False):
    """One event. `id` is the last event ID in force, which carries over from earlier events."""

    event: str = "message"
    data: str = ""
    id: str = ""


class JSONText(msgspec.Struct, frozen=True, gc=False):
    """The text of one JSON value. Invalid UTF-8 has become U+FFFD."""

    text: str


class EventStreamMessage(msgspec.Struct, frozen=True):
    """One frame. A timestamp header is in milliseconds, and a UUID header is its 16 bytes."""

    headers: dict[str, Any]
    payload: bytes
