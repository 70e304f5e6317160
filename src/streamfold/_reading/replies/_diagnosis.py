"""Says what a line or a payload is, when it is not the stream that was expected."""

import json
import re

from ..._base.provider_errors import provider_error
from ..._errors import ProtocolError
from ...dialects import DIALECT_NAMES, for_reading, label_at
from ...dialects._internal import JSONObject, details_at

KEEP_ALIVES = ("ping", "keepalive", "keep_alive", "keep-alive", "heartbeat")
_FIELD = re.compile(r"(?P<name>[\w-]*):(?P<value>.*)", re.ASCII)
_JSON_DEBRIS = re.compile(r'\{\s*"|"\s*:|[\]}"]\s*\}\s*$')


def hides_data(line: str) -> bool:
    """Whether a line that SSE would skip is a damaged one, with part of the answer in it."""
    if '"' not in line and "}" not in line:
        return False
    field = _FIELD.fullmatch(line)
    if field is None:
        return _JSON_DEBRIS.search(line) is not None
    value = field["value"].strip()
    if _is_misspelt_data(field["name"].lower()):
        return value.startswith("{")
    brace = value.find("{")
    if brace < 0:
        return False
    try:
        payload = json.loads(value[brace:])
    except (ValueError, RecursionError):
        return False
    return isinstance(payload, dict) and dialect_of(payload, "") is not None


def _is_misspelt_data(name: str) -> bool:
    """Whether this is "data" with a letter lost, changed or doubled, as in "ata" or "dbta"."""
    other_letters = set(name) - set("data")
    return "a" in name and len(name) <= 5 and len(other_letters) <= 1


def stated_kind(payload: JSONObject, event: str) -> str:
    """The payload's type, or else the name of its event."""
    return str(payload.get("type") or payload.get("event_type") or event)


def reports_error(payload: JSONObject, event: str) -> bool:
    return (
        event == "error"
        or bool(payload.get("error"))
        or label_at(payload, "type") == "error"
        or label_at(payload, "object") == "error"
        or label_at(payload, "event_type") == "error"
        # MiniMax sends `"base_resp": {"status_code": 0}` when all is well.
        or details_at(payload, "base_resp").get("status_code") not in (None, 0, "0")
    )


def check_unknown(payload: JSONObject, event: str, dialect: str, is_first: bool) -> None:
    """Raise the fault behind a payload that the fold did not know, unless it is merely new."""
    if _is_bare_error(payload, is_first):
        raise provider_error(payload)
    if not is_first:
        return
    if "custom_id" in payload:
        raise ProtocolError(
            "this is a line of a batch's results; pass the reply in it, "
            "which is its response.body or its result.message"
        )
    other = dialect_of(payload, event)
    if other is not None and other != dialect:
        raise ProtocolError(f"this looks like a reply in the dialect {other!r}, not {dialect!r}")


def _is_bare_error(payload: JSONObject, is_first: bool) -> bool:
    """Whether this is a report with no `error` key, such as `{"message": "No", "code": 400}`."""
    if "type" not in payload and _lists_issues(payload, is_first):
        return True
    message = payload.get("message") or payload.get("Message") or payload.get("msg")
    if not isinstance(message, str):
        return False
    has_code = any(key in payload for key in ("code", "status", "status_code", "statusCode"))
    kind = payload.get("type")
    if not isinstance(kind, str):
        return is_first or has_code
    # An unknown event may have a type and a message, so an error needs more than that.
    return "error" in kind.lower() or "code" in payload or (is_first and has_code)


def _lists_issues(payload: JSONObject, is_first: bool) -> bool:
    """As FastAPI does in `detail`, and others in `errors`."""
    return bool(payload.get("detail") or (is_first and payload.get("errors")))


def dialect_of(payload: JSONObject, event: str) -> str | None:
    """The name of the first built-in dialect that recognizes the payload."""
    kind = stated_kind(payload, event) or _wrapping_key(payload)
    for name in DIALECT_NAMES:
        recognizes = for_reading(name).recognizes
        if recognizes is not None and recognizes(payload, kind):
            return name
    return None


def _wrapping_key(payload: JSONObject) -> str:
    """boto3 wraps a payload in the name of its event: `{"messageStart": {"role": "assistant"}}`."""
    key = next(iter(payload), "")
    return key if len(payload) == 1 and isinstance(payload[key], dict) else ""
