"""Turns a payload's text, or a caller's mapping, into plain JSON values within the limits."""

import binascii
import json
from collections.abc import Mapping
from typing import Any, Final

import msgspec

from ..._base.json.scan import BracketScanner
from ..._base.limits import Limits
from ..._errors import LimitError, MisuseError, ProtocolError

# A payload wraps the answer's values in an envelope, which tight limits must still let through.
ENVELOPE_DEPTH: Final = 16
_ENVELOPE_VALUES: Final = 10_000
# Copying the native message recurses, so its depth stays well under the interpreter's limit.
_DEEPEST: Final = 400

_decode: Final = msgspec.json.Decoder().decode


def decode(text: str, limits: Limits) -> Any:
    """Raises `ValueError` if the text is not JSON."""
    # A value takes two characters at least, and so does a level. Short texts need no check.
    if len(text) > 2 * (limits.max_values + _ENVELOPE_VALUES):
        brackets = BracketScanner()
        brackets.scan_all(text)
        if brackets.values > limits.max_values + _ENVELOPE_VALUES:
            raise LimitError("max_values", limits.max_values)
    max_depth = min(limits.max_depth, _DEEPEST)
    try:
        try:
            payload = _decode(text)
        except ValueError:
            # Real servers send half a surrogate pair, a raw control character, or a logprob of
            # -Infinity. msgspec refuses them all.
            payload = json.loads(text, strict=False)
    except RecursionError:
        raise LimitError("max_depth", max_depth) from None
    deepest = max_depth + ENVELOPE_DEPTH
    if len(text) > 2 * deepest and is_deeper(payload, deepest):
        raise LimitError("max_depth", max_depth)
    return payload


def copy_payload(payload: Any, limits: Limits) -> Any:
    """A copy that a fold may keep and change. Bytes, as boto3 gives them, become base64."""
    if not isinstance(payload, Mapping):
        raise MisuseError(
            f"receive_payload takes a mapping, not {type(payload).__name__}; "
            "an SDK's object may offer model_dump() or to_dict()"
        )
    max_depth = min(limits.max_depth, _DEEPEST)
    try:
        plain = msgspec.to_builtins(payload, str_keys=True, enc_hook=_as_dict)
    except RecursionError:
        raise LimitError("max_depth", max_depth) from None
    except TypeError as error:
        raise MisuseError(f"a payload must hold JSON values: {error}") from None
    if is_deeper(plain, max_depth + ENVELOPE_DEPTH):
        raise LimitError("max_depth", max_depth)
    return plain


def invoked_text(chunk: object) -> str | None:
    """The payload in a chunk of Bedrock's InvokeModel, which wraps a vendor's own stream."""
    encoded = chunk.get("bytes") if isinstance(chunk, dict) else None
    if not isinstance(encoded, str):
        return None
    try:
        return binascii.a2b_base64(encoded, strict_mode=True).decode()
    except ValueError as error:
        raise ProtocolError(f"a chunk's bytes are not UTF-8 in base64 ({error})") from None


def _as_dict(value: Any) -> Any:
    if not isinstance(value, Mapping):
        raise TypeError(f"it has a {type(value).__name__}")
    return dict(value)


def is_deeper(value: object, depth: int) -> bool:
    if not isinstance(value, (dict, list)):
        return False
    # No generator, which would take a second Python frame for each level.
    for member in value.values() if isinstance(value, dict) else value:
        if depth > 0 and is_deeper(member, depth - 1):
            return True
    return depth == 0
