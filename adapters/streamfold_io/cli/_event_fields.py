"""The JSON members that `--events` prints for an event or an error."""

from typing import Any

import attrs

import streamfold
from streamfold import Invalid, Item, ProviderError, Reply, SchemaValidationError, Valid

from ._json import plain_value
from ._status import status_of

# An event shows the fields that count for its equality, and these.
_EXTRA_FIELDS = ("dialect", "part_index", "remains", "transient")


def event_fields(event: Any, schema: object) -> dict[str, Any]:
    match event:
        case streamfold.PartEnd(part):
            return _public_fields(event) | {"part": {"type": part.type, **_public_fields(part)}}
        case Item(error=SchemaValidationError() as error):
            return {"path": event.path, "valid": False, "error": error_fields(error)}
        case Item():
            return {"path": event.path, "valid": True, "value": plain_value(event, schema)}
        case Valid():
            return {"valid": True, "value": plain_value(event), **_reply_fields(event.reply)}
        case Invalid():
            verdict = {"valid": False, "error": error_fields(event.error), "text": event.text}
            return verdict | _reply_fields(event.reply)
        case streamfold.ReplyDone(reply):
            return {"text": reply.text, **_reply_fields(reply)}
    if event.type.endswith("-delta"):  # For speed, these are not attrs classes.
        return _pick(event, *event.__match_args__, "part_index")
    return _public_fields(event)


def error_fields(failure: BaseException) -> dict[str, Any]:
    message = str(failure) or status_of(failure).in_words
    fields: dict[str, Any] = {"kind": type(failure).__name__, "message": message}
    if isinstance(failure, SchemaValidationError):
        fields["issues"] = [attrs.asdict(issue) for issue in failure.issues]
    elif isinstance(failure, ProviderError):
        fields["provider_kind"] = failure.kind
        fields |= _pick(failure, "status", "code", "retryable", "retry_after", "request_id")
    return fields


def _pick(value: object, *names: str) -> dict[str, Any]:
    return {name: getattr(value, name) for name in names}


def _public_fields(value: Any) -> dict[str, Any]:
    return attrs.asdict(value, filter=_is_public)


def _is_public(field: "attrs.Attribute[Any]", value: object) -> bool:
    return bool(field.eq) or field.name in _EXTRA_FIELDS


def _reply_fields(reply: Reply) -> dict[str, Any]:
    fields = _pick(reply, "id", "model", "finish_reason", "native_finish_reason")
    fields["usage"] = None if reply.usage is None else attrs.asdict(reply.usage)
    return fields
