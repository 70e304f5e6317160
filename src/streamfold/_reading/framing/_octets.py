"""Bytes held as Latin-1 text, one character for each byte.

mypyc searches and slices `str` directly, but not `bytes`. Lengths still count bytes.
"""

from typing import Final

from ..._errors import ProtocolError

BOM: Final = "\xef\xbb\xbf"


def from_octets(octets: str, is_strict: bool = False) -> str:
    """Decode as UTF-8. Invalid bytes become U+FFFD, or if `is_strict`, a `ProtocolError`."""
    if octets.isascii():
        return octets
    try:
        return octets.encode("latin-1").decode("utf-8", "strict" if is_strict else "replace")
    except UnicodeDecodeError as error:
        around = error.object[max(error.start - 80, 0) : error.end + 80]
        raise ProtocolError(f"a payload is not valid UTF-8: {around!r}") from None
