"""Turns a payload's text, or a caller's mapping, into plain JSON values within the limits."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, Final, final

import msgspec

from .._brackets import BracketScanner
from .._errors import LimitError, MisuseError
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
        deepest = self._max_depth + ENVELOPE_DEPTH
        if len(text) > _ENVELOPE_VALUES or (
            len(text) > deepest and text.count("{") + text.count("[") > deepest
        ):
            brackets = BracketScanner()
            brackets.scan_all(text)
            if brackets.deepest > deepest:
                raise LimitError("max_depth", self._max_depth)
            if brackets.values > self._max_values + _ENVELOPE_VALUES:
                raise LimitError("max_values", self._max_values)
        try:
            return _decode(text)
        except ValueError:
            # Real servers send half a surrogate pair, a raw control character, or a logprob
            # of -Infinity. msgspec refuses them all.
            return json.loads(text, strict=False)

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
        if _is_deeper(plain, self._max_depth + ENVELOPE_DEPTH):
            raise LimitError("max_depth", self._max_depth)
        return plain


def _as_dict(value: Any) -> Any:
    if not isinstance(value, Mapping):
        raise TypeError(f"it has a {type(value).__name__}")
    return dict(value)


def _is_deeper(value: object, depth: int) -> bool:
    level = [value]
    for _ in range(depth):
        inner: list[object] = []
        for container in level:
            if isinstance(container, dict):
                inner.extend(container.values())
            elif isinstance(container, (list, tuple)):
                inner.extend(container)
        if not inner:
            return False
        level = inner
    return True
