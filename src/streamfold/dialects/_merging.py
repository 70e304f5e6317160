"""Ways to merge a piece of a payload into the native message."""

from typing import Any, Final

from .._base.json.text import TextBuffer
from .._reply import CHAT_REASONING_KEYS
from ..builder import ReplyBuilder
from ..builder._internal import OPEN_ENTRIES
from ._dialect import JSONObject

_CONSTANT_KEYS: Final = frozenset(["channel", "format", "id", "name", "role", "status", "type"])
_PROSE: Final = {"content", "data", "summary", "text", "transcript", *CHAT_REASONING_KEYS}
_ENTRY_PROSE: Final = ("summary", "text")


def overlay(builder: ReplyBuilder, target: JSONObject, source: JSONObject, *skip: str) -> None:
    """Later values replace earlier ones, but a null erases nothing."""
    for key, value in source.items():
        if key not in skip and (value is not None or key not in target):
            builder.keep(target, key, value)


def accumulate(builder: ReplyBuilder, target: JSONObject, key: str, value: Any) -> None:
    """Merge a delta: join strings, extend lists, and keep the first of anything else."""
    held = target.get(key)
    if isinstance(value, str) and key not in _CONSTANT_KEYS:
        _accumulate_text(builder, target, key, value)
    elif isinstance(value, dict):
        if not isinstance(held, dict):
            builder.keep(target, key, {})
        for name, member in value.items():
            accumulate(builder, target[key], name, member)
    elif isinstance(value, list):
        if held is None:
            builder.keep(target, key, [])
        for element in value:
            _accumulate_element(builder, target, key, element)
    elif value is not None and (held is None or held == ""):
        builder.keep(target, key, value)


def _accumulate_text(builder: ReplyBuilder, target: JSONObject, key: str, text: str) -> None:
    held = target.get(key)
    if text and (key in _PROSE or not _spells(held, text)):
        builder.extend(target, key, text)
    elif held is None:
        builder.keep(target, key, text)


def _spells(held: object, text: str) -> bool:
    """A value that comes with every delta, such as `"voice": "alloy"`, is kept only once."""
    if isinstance(held, TextBuffer):
        return held.size() == len(text) and held.text() == text
    return held == text


def _accumulate_element(builder: ReplyBuilder, target: JSONObject, key: str, element: Any) -> None:
    """Add an element to a list. `{"index": 0, "text": "b"}` may be more of an earlier entry."""
    entry = _entry_with_same_index(target[key], element)
    if entry is None or not _continues(entry, element):
        builder.log(target, key, element)
        return
    for name, value in element.items():
        if name in _ENTRY_PROSE:
            accumulate(builder, entry, name, value)
        elif value or entry.get(name) is None:
            builder.keep(entry, name, value)


def _entry_with_same_index(entries: object, element: object) -> JSONObject | None:
    """The latest entry that has the element's index, and its type if it states one."""
    if not isinstance(element, dict) or not isinstance(entries, list):
        return None
    index = element.get("index")
    if index is None:
        return None
    for entry in reversed(entries[-OPEN_ENTRIES:]):
        if not isinstance(entry, dict) or entry.get("index") != index:
            continue
        if element.get("type") in (None, entry.get("type")):
            return entry
    return None


def _continues(earlier: JSONObject, later: JSONObject) -> bool:
    """Whether a piece is more of an entry. Signed blocks and images may all have index 0."""
    for name, value in later.items():
        if not value or name == "format":
            continue
        if name in _ENTRY_PROSE:
            if earlier.get("signature") and not later.get("signature"):
                return False
        elif earlier.get(name) and earlier[name] != value:
            return False
    return True
