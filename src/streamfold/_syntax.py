"""Whether a text is one JSON value, decided without building it."""

from typing import Final

import msgspec

_skip: Final = msgspec.json.Decoder(msgspec.Raw).decode


def is_json(text: str) -> bool:
    try:
        _skip(text)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return False
    return True
