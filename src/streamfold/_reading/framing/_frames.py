"""The frames of the three formats, which are Structs since each token has one, and `encode_sse`."""

import re
from typing import Any

import msgspec

from ..._errors import MisuseError

_LINE_END = re.compile(r"\r\n|\r|\n")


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


def encode_sse(
    data: str, *, event: str | None = None, id: str | None = None, retry: int | None = None
) -> bytes:
    """Frame one event. No text in `data` can start a field or an event of its own.

    The format has one kind of line break, so CR and CRLF arrive as LF; JSON text has neither.
    Raises `MisuseError` for an `event`, `id` or `retry` that the format cannot carry.
    """
    if retry is not None and (type(retry) is not int or retry < 0):
        raise MisuseError(f"an SSE retry is a count of milliseconds, not {retry!r}")
    lines = []
    for name, value in (("event", event), ("id", id), ("retry", retry)):
        if value is not None:
            if re.search(r"[\r\n\0]", str(value)):
                raise MisuseError(f"an SSE {name} cannot hold a line break or NUL: {value!r}")
            lines.append(f"{name}: {value}\n")
    lines += [f"data: {line}\n" for line in _LINE_END.split(data)]
    # Half a surrogate pair has no UTF-8 form. Its backslash escape is also its JSON form.
    return "".join([*lines, "\n"]).encode("utf-8", "backslashreplace")
