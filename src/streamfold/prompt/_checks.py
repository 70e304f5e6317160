"""Checks on the caller's input and its writing as JSON. The errors say where the mistake is."""

import json
import re
from collections.abc import Mapping
from typing import Any, NoReturn, TypeVar

import msgspec

from .._base.plain import to_plain
from .._errors import MisuseError
from .._reply import or_no_arguments

T = TypeVar("T")

_TTL = re.compile(r"[1-9][0-9]{0,3}[mh]")
_UNWRITABLE = (TypeError, ValueError, RecursionError)
_decode_object = msgspec.json.Decoder(dict[str, Any]).decode


def expect(value: object, kind: type[T], where: str) -> T:
    if not isinstance(value, kind):
        raise MisuseError(f"{where} must be a {kind.__name__}, not {type(value).__name__}")
    return value


def expect_mapping(value: object, where: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise MisuseError(f"{where} must be a dict, not {type(value).__name__}")
    return value


def check_cache(cache: object, where: str) -> None:
    if not (isinstance(cache, bool) or (isinstance(cache, str) and _TTL.fullmatch(cache))):
        raise MisuseError(f'{where} must be a bool, or a time such as "5m" or "1h"')


def json_text(value: object, where: str) -> str:
    """The JSON text of the caller's data, which may hold models, dataclasses and dates."""
    try:
        return _write_strictly(to_plain(value, keep=(bytes, bytearray, memoryview)))
    except _UNWRITABLE as error:
        raise MisuseError(f"{where} can't be written as JSON: {error}") from None


def body_bytes(body: object) -> bytes:
    """The bytes of a request's body. Half a surrogate pair, as from a cut emoji, becomes U+FFFD."""
    try:
        return msgspec.json.encode(body, enc_hook=to_plain)
    except _UNWRITABLE:  # `UnicodeEncodeError` is a `ValueError`.
        units = json_text(body, "the request").encode("utf-16", "surrogatepass")
        return units.decode("utf-16", "replace").encode()


def as_object(arguments: str) -> tuple[str, dict[str, Any]]:
    """Vendors refuse arguments that are not an object, even if their own model wrote them."""
    text = or_no_arguments(arguments)
    try:
        return text, _decode_object(text)
    except (ValueError, RecursionError):
        pass
    try:  # Only `json` reads half a surrogate pair, and writing it again replaces that.
        value = json.loads(text)
        json_text(value, "a call")  # This refuses NaN, which `json` reads too.
        text = body_bytes(value).decode()
        return text, _decode_object(text)
    except (ValueError, RecursionError, MisuseError):
        quoted = {"invalid_json": or_no_arguments(arguments)}
        return json_text(quoted, "a call"), quoted


def _refuse_bytes(_: object) -> NoReturn:
    # As base64 text, a file would cost many tokens and show the model nothing.
    raise TypeError("it holds bytes; a file goes in a part")


_write_strictly = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_refuse_bytes
).encode
