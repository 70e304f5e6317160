"""Writes JSON as bytes for a client."""

import json
from typing import Final

import msgspec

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
