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
        if value and (key in _PROSE or not _spells(held, value)):
            builder.extend(target, key, value)
        elif held is None:
            builder.keep(target, key, value)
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


def _spells(held: object, text: str) -> bool:
    """A value that comes with every delta, such as `"voice": "alloy"`, is kept only once."""
    if isinstance(held, TextBuffer):
        return held.size() == len(text) and held.text() == text
    return held == text


def _accumulate_element(builder: ReplyBuilder, target: JSONObject, key: str, element: Any) -> None:
    held = target[key]
    if isinstance(element, dict) and element.get("index") is not None and isinstance(held, list):
        recent = [
            entry
            for entry in held[-OPEN_ENTRIES:]
            if isinstance(entry, dict) and entry.get("index") == element["index"]
            if element.get("type") in (None, entry.get("type"))
        ]
        if recent and _continues(recent[-1], element):
            for name, value in element.items():
                if name in _ENTRY_PROSE:
                    accumulate(builder, recent[-1], name, value)
                elif value or recent[-1].get(name) is None:
                    builder.keep(recent[-1], name, value)
            return
    builder.log(target, key, element)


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
