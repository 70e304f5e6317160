"""Turns a payload's text, or a caller's mapping, into plain JSON values within the limits."""

import binascii
import json
from collections.abc import Mapping
from typing import Any, Final, final

import msgspec

from .._errors import LimitError, MisuseError, ProtocolError
from .._json.scan import BracketScanner
from .._limits import Limits

# A payload wraps the answer's values in an envelope, which tight limits must still let through.
ENVELOPE_DEPTH: Final = 16
_ENVELOPE_VALUES: Final = 10_000
# Copying the native message recurses, so its depth stays well under the interpreter's limit.
_DEEPEST: Final = 400

_decode: Final = msgspec.json.Decoder().decode


@final
class PayloadDecoder:
    def __init__(self, limits: Limits) -> None:
        self._max_depth: int = min(limits.max_depth, _DEEPEST)
        self._max_values: int = limits.max_values

    def decode(self, text: str) -> Any:
        """Raises `ValueError` if the text is not JSON."""
        # A value takes two characters at least, and so does a level. Short texts need no check.
        if len(text) > 2 * (self._max_values + _ENVELOPE_VALUES):
            brackets = BracketScanner()
            brackets.scan_all(text)
            if brackets.values > self._max_values + _ENVELOPE_VALUES:
                raise LimitError("max_values", self._max_values)
        try:
            payload = _loads(text)
        except RecursionError:
            raise LimitError("max_depth", self._max_depth) from None
        if len(text) > 2 * (self._max_depth + ENVELOPE_DEPTH):
            self._check_depth(payload)
        return payload

    def copy(self, payload: Any) -> Any:
        """A copy that a fold may keep and change. Bytes, as boto3 gives them, become base64."""
        if not isinstance(payload, Mapping):
            raise MisuseError(
                f"receive_payload takes a mapping, not {type(payload).__name__}; "
                "an SDK's object may offer model_dump() or to_dict()"
            )
        try:
            plain = msgspec.to_builtins(payload, str_keys=True, enc_hook=_as_dict)
        except RecursionError:
            raise LimitError("max_depth", self._max_depth) from None
        except TypeError as error:
            raise MisuseError(f"a payload must hold JSON values: {error}") from None
        self._check_depth(plain)
        return plain

    def _check_depth(self, payload: object) -> None:
        if is_deeper(payload, self._max_depth + ENVELOPE_DEPTH):
            raise LimitError("max_depth", self._max_depth)


def invoked_text(chunk: object) -> str | None:
    """The payload in a chunk of Bedrock's InvokeModel, which wraps a vendor's own stream."""
    encoded = chunk.get("bytes") if isinstance(chunk, dict) else None
    if not isinstance(encoded, str):
        return None
    try:
        return binascii.a2b_base64(encoded, strict_mode=True).decode()
    except ValueError as error:
        raise ProtocolError(f"a chunk's bytes are not UTF-8 in base64 ({error})") from None


def _loads(text: str) -> Any:
    try:
        return _decode(text)
    except ValueError:
        # Real servers send half a surrogate pair, a raw control character, or a logprob of
        # -Infinity. msgspec refuses them all.
        return json.loads(text, strict=False)


def _as_dict(value: Any) -> Any:
    if not isinstance(value, Mapping):
        raise TypeError(f"it has a {type(value).__name__}")
    return dict(value)


def is_deeper(value: object, depth: int) -> bool:
    if isinstance(value, dict):
        if depth == 0:
            return True
        for member in value.values():
            if is_deeper(member, depth - 1):
                return True
    elif isinstance(value, list):
        if depth == 0:
            return True
        for element in value:
            if is_deeper(element, depth - 1):
                return True
    return False
