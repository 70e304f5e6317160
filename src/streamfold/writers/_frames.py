"""JSON and SSE frames as bytes. JSON text has no line break, so no text can start a frame."""

import json
from typing import Final

import msgspec

from .._json.fields import present

SSE_COMMENT: Final = b": keep-alive\n\n"
SSE_DONE: Final = b"data: [DONE]\n\n"

encode_strictly: Final = msgspec.json.Encoder().encode
"""Raises `UnicodeEncodeError` for half a surrogate pair."""


def encode_json(value: object) -> bytes:
    """Compact JSON. An infinity is written as null, and half a surrogate pair as its escape."""
    try:
        return encode_strictly(value)
    except UnicodeEncodeError:
        escaped = json.dumps(
            msgspec.to_builtins(value, enc_hook=lambda raw: json.loads(bytes(raw)))
        )
        return json.dumps(json.loads(escaped, parse_constant=lambda name: None)).encode()


def frame(value: object, event: str = "") -> bytes:
    """One server-sent event whose data is `value` as JSON."""
    head = b"event: " + event.encode() + b"\ndata: " if event else b"data: "
    return head + encode_json(value) + b"\n\n"


def sse(kind: str, /, **fields: object) -> bytes:
    """An event of a browser's format, where a field that is `None` must be left out."""
    return frame(present(type=kind, **fields))


def raw_json(text: str) -> msgspec.Raw:
    """JSON text to put in a frame as it is, so that no digit is lost."""
    line = text.replace("\r", " ").replace("\n", " ")  # In JSON, a line break is only a blank.
    return msgspec.Raw(line.encode(errors="backslashreplace"))
