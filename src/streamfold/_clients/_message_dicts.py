"""Writes what a client posted as the dicts that an app would have written."""

from typing import Any

from .._reply import TextPart
from ..prompt import CacheMark, Content, MediaPart, Place
from ..prompt._internal import FILE_KEYS, GivenResult, PostedMessage


def said_message(place: Place, role: str, content: Content, name: str) -> PostedMessage:
    """A message of the user or the system."""
    message = _message(place, role, _not_empty(content), name)
    parts = message["content"]
    message["content"] = "".join(parts) if _is_plain_text(parts) else _as_dicts(parts)
    return message


def assistant_message(place: Place, parts: list[Any], name: str) -> PostedMessage:
    return _message(place, "assistant", parts, name)


def result_message(result: GivenResult) -> PostedMessage:
    message = _message(result.place, "tool", _not_empty(result.content), result.name)
    parts = message["content"]
    if _is_plain_text(parts):
        message["content"] = "".join(parts)
    else:
        # In a result, dicts and strings may be data. An object is surely a part.
        message["content"] = [TextPart(part) if isinstance(part, str) else part for part in parts]
    message["tool_call_id"] = result.call_id
    if result.is_error:
        message["is_error"] = True
    return message


def _message(place: Place, role: str, parts: list[Any], name: str) -> PostedMessage:
    """A cache mark at the end of `parts` becomes the message's `cache`."""
    message = PostedMessage(role=role, content=parts)
    message.place = place
    if name:
        message["name"] = name
    if parts and type(parts[-1]) is CacheMark:
        message["cache"] = parts.pop().ttl or True
    return message


def _not_empty(content: Content) -> list[Any]:
    return [part for part in content if part]


def _is_plain_text(parts: list[Any]) -> bool:
    return not parts or (len(parts) == 1 and isinstance(parts[0], str))


def _as_dicts(parts: list[str | MediaPart | CacheMark]) -> list[dict[str, Any]]:
    dicts: list[dict[str, Any]] = []
    for part in parts:
        if isinstance(part, str):
            dicts.append({"type": "text", "text": part})
        elif isinstance(part, MediaPart):
            fields = {key: getattr(part, key) for key in FILE_KEYS if getattr(part, key)}
            dicts.append({"type": part.kind, **fields})
        elif dicts:
            dicts[-1]["cache"] = part.ttl or True
    return dicts
