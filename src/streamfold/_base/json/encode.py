"""Writes JSON as bytes for a client."""

import json
from typing import Any, Final

import msgspec


def _as_plain_text(value: object) -> str:
    """msgspec refuses a subclass of `str`, such as LangChain's `chunk.text`."""
    if isinstance(value, str):
        return str.__str__(value)
    raise TypeError(f"a {type(value).__name__} has no JSON form")


def _as_builtin(value: object) -> object:
    return json.loads(bytes(value)) if isinstance(value, msgspec.Raw) else _as_plain_text(value)


def to_builtins(value: object) -> Any:
    """A copy that has only the classes that `json` reads and writes."""
    return msgspec.to_builtins(value, enc_hook=_as_builtin)


encode_strictly: Final = msgspec.json.Encoder(enc_hook=_as_plain_text).encode
"""Raises `UnicodeEncodeError` for half a surrogate pair."""


def encode_json(value: object) -> bytes:
    """Compact JSON. An infinity is written as null, and half a surrogate pair as its escape."""
    try:
        return encode_strictly(value)
    except UnicodeEncodeError:
        escaped = json.dumps(to_builtins(value))
        return json.dumps(json.loads(escaped, parse_constant=lambda name: None)).encode()
