"""The JSON form of replies, their events and conversations.

The table below is the format, apart from the classes, so that renaming a field can't change it
unseen. Reading builds only what the table lists, and checks every member.
"""

from __future__ import annotations

import base64
import json
import math
from collections.abc import Iterable, Mapping
from typing import Any, Final, get_args

from ._deltas import ReasoningDelta, RefusalDelta, TextDelta, ToolCallDelta
from ._errors import MisuseError, ProtocolError
from ._events import (
    KeepAlive,
    PartEnd,
    ReplyDone,
    ReplyEvent,
    ReplyStart,
    Reset,
    ResetKind,
    ToolCallEnd,
    ToolCallStart,
)
from ._reply import (
    Choice,
    FinishReason,
    OtherContent,
    Part,
    ReasoningPart,
    RefusalPart,
    Reply,
    TextPart,
    ToolCall,
    Usage,
    VendorData,
)
from .prompt import CacheMark, MediaPart, Message, Place, ToolOutput
from .prompt._results import read_result

VERSION: Final = 1

_TEXTS: Final = "text reasoning refusal"
_COUNTS: Final = "input output total cache_read cache_write reasoning"
_PLACE: Final = {"choice": "int", "part_index": "int null"}
_ITEM: Final = {**_PLACE, "item_id": "str null"}
_VENDOR: Final = {"vendor": "vendor null"}

# Each type, its class, and what each member may be. `*` means a list, and `object` and `any` hold
# data of any shape.
_FORMS: Final[dict[str, tuple[Any, dict[str, str]]]] = {
    "reply": (
        Reply,
        {
            "id": "str null",
            "model": "str null",
            "choices": "* choice",
            "usage": "usage null",
            "dialect": "str null",
            "native": "object",
        },
    ),
    "choice": (
        Choice,
        {
            "index": "int",
            "parts": f"* {_TEXTS} tool-call other",
            "finish_reason": "str null",
            "native_finish_reason": "str int null",
            "continuation_token": "str null",
        },
    ),
    "usage": (
        Usage,
        {**{f"{name}_tokens": "int null" for name in _COUNTS.split()}, "native": "object"},
    ),
    "vendor": (
        VendorData,
        {"dialect": "str", "data": "object", "field": "str null", "checksum": "int null"},
    ),
    "text": (TextPart, {"text": "str", "commentary": "bool", **_VENDOR}),
    "reasoning": (ReasoningPart, {"text": "str", **_VENDOR}),
    "refusal": (RefusalPart, {"text": "str", **_VENDOR}),
    "tool-call": (
        ToolCall,
        {"id": "str null", "name": "str", "arguments": "str", "complete": "bool", **_VENDOR},
    ),
    "other": (
        OtherContent,
        {"kind": "str", "native": "any", "transient": "bool", **_PLACE, **_VENDOR},
    ),
    "media": (
        MediaPart,
        dict.fromkeys(["data", "url", "file_id", "media_type", "name", "detail"], "str null")
        | {"kind": "str", "context": "str null", "citations": "bool"},
    ),
    "cache-mark": (CacheMark, {"ttl": "str null"}),
    "tool-output": (ToolOutput, {"call": "tool-call str", "output": "any", "is_error": "bool"}),
    "reply-start": (
        ReplyStart,
        {"id": "str null", "model": "str null", "usage": "usage null", "dialect": "str null"},
    ),
    "text-delta": (TextDelta, {"delta": "str", "commentary": "bool", **_ITEM}),
    "reasoning-delta": (ReasoningDelta, {"delta": "str", **_ITEM}),
    "refusal-delta": (RefusalDelta, {"delta": "str", **_ITEM}),
    "part-end": (PartEnd, {"part": _TEXTS, **_PLACE}),
    "tool-call-start": (
        ToolCallStart,
        {"index": "int", "id": "str null", "name": "str", "default": "str", **_ITEM},
    ),
    "tool-call-delta": (ToolCallDelta, {"delta": "str", "index": "int", **_PLACE}),
    "tool-call-end": (ToolCallEnd, {"call": "tool-call", "index": "int", "choice": "int"}),
    "keep-alive": (KeepAlive, {}),
    "reset": (
        Reset,
        {
            "kind": "str",
            "voided": "str",
            "kept": "str",
            "index": "int null",
            "remains": "str null",
            **_PLACE,
        },
    ),
    "reply-done": (ReplyDone, {"reply": "reply"}),
}
# Members that came after the form did. They are written only if they have a value.
_OPTIONAL: Final = frozenset(["context", "citations"])
_TYPES: Final[dict[type, str]] = {form[0]: name for name, form in _FORMS.items()}
_ANY_TYPE: Final = " ".join(_FORMS)
_SCALARS: Final[dict[type, str]] = {str: "str", int: "int", bool: "bool", type(None): "null"}
# In data, an object with just one of these keys stands for what JSON has no word for.
_ESCAPES: Final = frozenset(["$bytes", "$float", "$object", "$value"])


def to_json(value: Reply | ReplyEvent | Part | Iterable[Message] | Any) -> str:
    """A reply, a reply event, a part or a list of messages, as JSON text that `from_json` reads.

    Raises `MisuseError` for anything else.
    """
    try:
        if type(value) in _TYPES:
            stored = _write(value)
        elif isinstance(value, (list, tuple)):
            stored = {"type": "messages", "messages": [_write_message(each) for each in value]}
        else:
            raise TypeError(f"it is a {type(value).__name__}")
        return json.dumps({"version": VERSION, **stored}, separators=(",", ":"), allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        wanted = "a reply, a reply event, a part or a list of messages"
        raise MisuseError(f"to_json takes {wanted}, and can't store this: {error}") from None


def from_json(text: str | bytes | Any) -> Any:
    """What `to_json` stored, in this or an earlier release. It runs nothing that the text names.

    Raises `ProtocolError` if the text is damaged, or has a newer version.
    """
    if not isinstance(text, (str, bytes, bytearray)):
        raise MisuseError(f"from_json takes text or bytes, not {type(text).__name__}")
    try:
        stored = json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text)
        version = stored.pop("version", None) if isinstance(stored, dict) else None
        if type(version) is not int or version < 1:
            raise ValueError("it has no version, so to_json did not write it")
        if version > VERSION:
            raise ProtocolError(
                f"the stored form has version {version}, and this streamfold reads up to version "
                f"{VERSION}; upgrade streamfold to open it"
            )
        if stored.get("type") != "messages":
            return _read(stored, _ANY_TYPE, "$")
        messages = stored.get("messages")
        if not isinstance(messages, list):
            raise ValueError("$.messages is not a list")
        return [_read_message(each, f"$.messages[{at}]") for at, each in enumerate(messages)]
    except (ValueError, RecursionError, MisuseError) as error:
        raise ProtocolError(f"the stored form is damaged: {error}") from None


def _write_message(message: Any) -> dict[str, Any]:
    if isinstance(message, Reply):
        return _write(message)
    if not isinstance(message, (Mapping, ToolOutput)):
        name = type(message).__name__
        raise TypeError(f"a message is a dict, a Reply or a ToolOutput, not a {name}")
    try:
        return _write_as_given(message)
    except TypeError:
        if isinstance(message, ToolOutput):
            output, is_error = _as_the_model_gets(message.output)
            return _write(ToolOutput(message.call, output, is_error or message.is_error))
        if message.get("role") != "tool":
            raise
        output, is_error = _as_the_model_gets(message.get("content"))
        flag = {"is_error": True} if is_error else {}
        return _write_as_given({**message, "content": output, **flag})


def _write_as_given(message: Any) -> dict[str, Any]:
    if isinstance(message, ToolOutput):
        return _write(message)
    return {"type": "message", "fields": _write_data(message)}


def _as_the_model_gets(output: object) -> tuple[object, bool]:
    """A result of the app's or MCP's own classes as text and files, and whether it is an error."""
    result = read_result(Place((), root=("a result",)), "", "", output)
    parts = [TextPart(part) if isinstance(part, str) else part for part in result.content]
    is_text = len(parts) == 1 and isinstance(parts[0], TextPart)
    return result.content[0] if is_text else parts, result.is_error


def _read_message(stored: Any, where: str) -> Any:
    if isinstance(stored, dict) and stored.get("type") == "message":
        return _read(stored.get("fields"), "object", f"{where}.fields")
    return _read(stored, "reply tool-output", where)


def _write(value: Any) -> dict[str, Any]:
    name = _TYPES.get(type(value))
    if name is None:
        raise TypeError(f"it holds a {type(value).__name__}")
    stored: dict[str, Any] = {"type": name}
    for key, allowed in _FORMS[name][1].items():
        member = getattr(value, key)
        if allowed == "object" or allowed == "any":
            member = _write_data(member)
        elif allowed.startswith("*"):
            member = [_write(element) for element in member]
        elif member is not None and not isinstance(member, (str, int)):
            member = _write(member)
        if member or key not in _OPTIONAL:
            stored[key] = member
    return stored


def _read(stored: Any, allowed: str, where: str) -> Any:
    if allowed == "any" or (allowed == "object" and isinstance(stored, dict)):
        return _read_data(stored, where)
    if allowed.startswith("*") and isinstance(stored, list):
        inner = allowed[2:]
        return tuple([_read(each, inner, f"{where}[{at}]") for at, each in enumerate(stored)])
    is_object = isinstance(stored, dict)
    name = stored.get("type") if is_object else _SCALARS.get(type(stored))
    if allowed.startswith("*") or name not in allowed.split() or is_object != (name in _FORMS):
        wanted = "a list" if allowed.startswith("*") else " or ".join(allowed.split())
        raise ValueError(f"{where} should be {wanted}, but it is {stored!a:.80}")
    if not is_object:
        return stored
    cls, members = _FORMS[str(name)]
    members = {key: members[key] for key in members if key in stored or key not in _OPTIONAL}
    odd = sorted(stored.keys() ^ {"type", *members})
    if odd:
        raise ValueError(
            f"{where} {'lacks' if odd[0] in members else 'has'} the key {odd[0]!a:.80}"
        )
    fields = {key: _read(stored[key], members[key], f"{where}.{key}") for key in members}
    if name == "choice" and fields["finish_reason"] is not None:
        fields["finish_reason"] = FinishReason(fields["finish_reason"])
    if name == "reset" and fields["kind"] not in get_args(ResetKind):
        raise ValueError(f"{where}.kind is {fields['kind']!a:.80}")
    return cls(**fields)


def _write_data(value: object) -> Any:
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else {"$float": repr(value)}
    if isinstance(value, dict):
        members: dict[str, Any] = {}
        for key, member in value.items():
            if not isinstance(key, str):
                raise TypeError(f"it has the key {key!r:.80}, which is not a string")
            members[key] = _write_data(member)
        return {"$object": members} if _is_escape(members) else members
    if isinstance(value, (list, tuple)):
        return [_write_data(element) for element in value]
    if isinstance(value, (bytes, bytearray, memoryview)):
        return {"$bytes": base64.b64encode(value).decode()}
    return _write_data(dict(value)) if isinstance(value, Mapping) else {"$value": _write(value)}


def _read_data(stored: object, where: str) -> Any:
    if isinstance(stored, list):
        return [_read_data(element, where) for element in stored]
    if not isinstance(stored, dict):
        return stored
    members: dict[str, Any] = stored
    if _is_escape(members):
        escape, inner = members.popitem()
        if escape == "$value":
            return _read(inner, _ANY_TYPE, where)
        if escape != "$object" and isinstance(inner, str):
            return float(inner) if escape == "$float" else base64.b64decode(inner, validate=True)
        if escape != "$object" or not isinstance(inner, dict):
            raise ValueError(f"{where} has a {escape} of {inner!a:.80}")
        members = inner
    return {key: _read_data(member, where) for key, member in members.items()}


def _is_escape(members: dict[str, Any]) -> bool:
    return len(members) == 1 and next(iter(members)) in _ESCAPES
