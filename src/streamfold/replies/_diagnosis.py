"""Says what a body or a payload is, when it is not the stream that was expected."""

import json
import re
from typing import Any

from .._errors import ProtocolError, StreamfoldError
from .._provider_errors import provider_error
from ..dialects import DIALECT_NAMES, for_reading
from ..dialects._fields import details_at, label_at

_KEEP_ALIVES = ("ping", "keepalive", "keep_alive", "keep-alive", "heartbeat")
_OPENINGS = {
    b"<": "an HTML or XML page",
    b"\x1f\x8b": "still compressed with gzip",
    b"HTTP/": "preceded by its HTTP headers",
    b"\xff\xfe": "UTF-16, not UTF-8",
    b"\xfe\xff": "UTF-16, not UTF-8",
}
LONGEST_OPENING = 5

_FIELD = re.compile(r"(?P<name>[\w-]*):(?P<value>.*)", re.ASCII)
_JSON_DEBRIS = re.compile(r'\{\s*"|"\s*:|[\]}"]\s*\}\s*$')


def check_opening(opening: bytes) -> None:
    """Raise if the first bytes of a body show that it is no stream."""
    for start, what in _OPENINGS.items():
        if opening.startswith(start):
            raise ProtocolError(f"the body is {what}, and not a model's stream")


def hides_data(line: str) -> bool:
    """Whether a line that SSE would skip is a damaged one, with part of the answer in it."""
    if '"' not in line and "}" not in line:
        return False
    field = _FIELD.fullmatch(line)
    if field is None:
        return _JSON_DEBRIS.search(line) is not None
    name, value = field["name"].lower(), field["value"].strip()
    # A letter of "data" was lost, changed or doubled.
    if 0 < len(name) <= 5 and len(set(name) - set("data")) <= 1 and "a" in name:
        return value.startswith("{")
    try:
        payload = json.loads(value[max(value.find("{"), 0) :])
    except (ValueError, RecursionError):
        return False
    return isinstance(payload, dict) and _dialect_of(payload, "") is not None


def is_keep_alive(name: object) -> bool:
    return name in _KEEP_ALIVES


def reports_error(payload: dict[str, Any], event: str) -> bool:
    return (
        event == "error"
        or bool(payload.get("error"))
        or label_at(payload, "type") == "error"
        or label_at(payload, "object") == "error"
        or label_at(payload, "event_type") == "error"
        or ("base_resp" in payload and _reports_minimax_error(payload))
    )


def _reports_minimax_error(payload: dict[str, Any]) -> bool:
    """MiniMax sends `"base_resp": {"status_code": 0}` when all is well."""
    return details_at(payload, "base_resp").get("status_code") not in (None, 0, "0")


def diagnose(
    payload: dict[str, Any], event: str, dialect: str, is_first: bool
) -> StreamfoldError | None:
    """The fault behind a payload that the fold did not know, or `None` if it is merely new."""
    if _is_bare_error(payload, is_first):
        return provider_error(payload)
    if not is_first:
        return None
    if "custom_id" in payload:
        return ProtocolError(
            "this is a line of a batch's results; pass the reply in it, "
            "which is its response.body or its result.message"
        )
    other = _dialect_of(payload, event)
    if other is None or other == dialect:
        return None
    return ProtocolError(f"this looks like a reply in the dialect {other!r}, not {dialect!r}")


def _is_bare_error(payload: dict[str, Any], is_first: bool) -> bool:
    if "type" not in payload and (payload.get("detail") or (is_first and payload.get("errors"))):
        return True
    message = payload.get("message") or payload.get("Message") or payload.get("msg")
    has_code = any(key in payload for key in ("code", "status", "status_code", "statusCode"))
    # An unknown event may have a type and a message, so an error needs more than that.
    kind = payload.get("type")
    if isinstance(kind, str):
        is_error = "error" in kind.lower() or (is_first and has_code) or "code" in payload
        return isinstance(message, str) and is_error
    return isinstance(message, str) and (is_first or has_code)


def _dialect_of(payload: dict[str, Any], event: str) -> str | None:
    kind = str(payload.get("type") or payload.get("event_type") or event or next(iter(payload), ""))
    for name in DIALECT_NAMES:
        recognizes = for_reading(name).recognizes
        if recognizes is not None and recognizes(payload, kind):
            return name
    return None
