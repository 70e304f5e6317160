"""Writes what a client posted as the dicts that an app would have written."""

from typing import Any

from .._reply import TextPart
from ..prompt import CacheMark, Content, MediaPart, Place
from ..prompt._internal import FILE_KEYS, GivenResult, PostedMessage


def text_message(place: Place, role: str, text: str) -> PostedMessage:
    return _message(place, role, text, "")


def said_message(place: Place, role: str, content: Content, name: str) -> PostedMessage:
    """A message of the user or the system."""
    parts: list[Any] = [part for part in content if part]
    cache = _take_last_mark(parts)
    text_or_dicts = "".join(parts) if _is_plain_text(parts) else _as_dicts(parts)
    return _message(place, role, text_or_dicts, name, cache)


def assistant_message(place: Place, parts: list[Any], name: str) -> PostedMessage:
    return _message(place, "assistant", parts, name, _take_last_mark(parts))


def result_message(result: GivenResult) -> PostedMessage:
    parts: list[Any] = [part for part in result.content if part]
    cache = _take_last_mark(parts)
    content = "".join(parts) if _is_plain_text(parts) else _as_objects(parts)
    message = _message(result.place, "tool", content, result.name, cache)
    message["tool_call_id"] = result.call_id
    if result.is_error:
        message["is_error"] = True
    return message


def _message(
    place: Place, role: str, content: object, name: str, cache: bool | str = False
) -> PostedMessage:
    message = PostedMessage()
    message.place = place
    message["role"] = role
    message["content"] = content
    if name:
        message["name"] = name
    if cache:
        message["cache"] = cache
    return message


def _take_last_mark(parts: list[Any]) -> bool | str:
    """A cache mark at the end of the parts becomes their message's `cache`."""
    if parts and type(parts[-1]) is CacheMark:
        return parts.pop().ttl or True
    return False


def _as_objects(parts: list[Any]) -> list[Any]:
    """In a result, dicts and strings may be data. An object is surely a part."""
    return [TextPart(part) if isinstance(part, str) else part for part in parts]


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
