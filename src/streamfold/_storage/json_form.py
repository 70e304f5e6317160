"""The JSON form of replies, their events and conversations.

The table below names the members, so that renaming a field can't change the format unseen. Reading
builds only what the table lists, and checks every member against its field's annotation.
"""

import base64
import json
import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from types import NoneType, UnionType
from typing import Any, Final, Literal, get_args, get_origin, get_type_hints

from .. import _events, _reply
from .._deltas import ReasoningDelta, RefusalDelta, TextDelta, ToolCallDelta, _Delta
from .._errors import MisuseError, ProtocolError
from .._events import ReplyEvent, ResetKind
from .._reply import Choice, FinishReason, Part, Reply, TextPart, Usage, VendorData
from ..prompt import CacheMark, MediaPart, Message, Place, ToolOutput
from ..prompt._internal import JsonText, json_text, read_result

VERSION: Final = 1

_USAGE_MEMBERS: Final = (
    "input_tokens output_tokens total_tokens cache_read_tokens cache_write_tokens "
    "reasoning_tokens native cost"
)
# Each type, its class, and its members in order.
_TABLE: Final[dict[str, tuple[Any, str]]] = {
    "reply": (Reply, "id model choices usage dialect native"),
    "choice": (Choice, "index parts finish_reason native_finish_reason continuation_token"),
    "usage": (Usage, _USAGE_MEMBERS),
    "vendor": (VendorData, "dialect data field checksum"),
    "text": (TextPart, "text commentary vendor is_object"),
    "reasoning": (_reply.ReasoningPart, "text vendor"),
    "refusal": (_reply.RefusalPart, "text vendor"),
    "tool-call": (_reply.ToolCall, "id name arguments complete vendor"),
    "other": (_reply.OtherContent, "kind native transient choice part_index vendor"),
    "media": (MediaPart, "data url file_id media_type name detail kind context citations"),
    "cache-mark": (CacheMark, "ttl"),
    "tool-output": (ToolOutput, "call output is_error"),
    "reply-start": (_events.ReplyStart, "id model usage dialect"),
    "text-delta": (TextDelta, "delta commentary choice part_index item_id"),
    "reasoning-delta": (ReasoningDelta, "delta choice part_index item_id"),
    "refusal-delta": (RefusalDelta, "delta choice part_index item_id"),
    "part-end": (_events.PartEnd, "part choice part_index"),
    "tool-call-start": (
        _events.ToolCallStart,
        "index id name default choice part_index item_id reply_dialect",
    ),
    "tool-call-delta": (ToolCallDelta, "delta index choice part_index"),
    "tool-call-end": (_events.ToolCallEnd, "call index choice"),
    "keep-alive": (_events.KeepAlive, ""),
    "reset": (_events.Reset, "kind voided kept index remains choice part_index"),
    "reply-done": (_events.ReplyDone, "reply was_streamed"),
}
# Compiled deltas have no annotations. The members that `ToolCallStart` has too are of its types.
_DELTA_HINTS: Final = get_type_hints(_events.ToolCallStart) | {"delta": str, "commentary": bool}
# Members that came after the form did. They are written only if they have a value.
_OPTIONAL: Final = frozenset(
    ["context", "citations", "cost", "was_streamed", "reply_dialect", "is_object"]
)
_TYPES: Final[dict[type, str]] = {form[0]: name for name, form in _TABLE.items()}
_ANY_TYPE: Final = " ".join(_TABLE)
_SCALARS: Final[dict[type, str]] = {
    str: "str",
    int: "int",
    float: "float",
    bool: "bool",
    NoneType: "null",
}
_WORDS: Final[dict[Any, str]] = {dict: "object", Any: "any", Literal: "str", FinishReason: "str"}
# In data, an object with just one of these keys stands for what JSON has no word for.
_ESCAPES: Final = frozenset(["$bytes", "$float", "$object", "$value"])


def _allowed(annotation: Any) -> str:
    """What a member may be. `*` means a list, and `object` and `any` hold data of any shape."""
    origin = get_origin(annotation) or annotation
    if origin is tuple:
        return f"* {_allowed(get_args(annotation)[0])}"
    if origin is float:
        return "float int"  # A database may store 1.0 as 1.
    if origin is UnionType:
        return " ".join([_allowed(each) for each in get_args(annotation)])
    return _TYPES.get(origin) or _SCALARS.get(origin) or _WORDS[origin]


def _members(cls: Any, keys: str) -> dict[str, str]:
    hints = _DELTA_HINTS if issubclass(cls, _Delta) else get_type_hints(cls)
    return {key: _allowed(hints[key]) for key in keys.split()}


_FORMS: Final = {name: (cls, _members(cls, keys)) for name, (cls, keys) in _TABLE.items()}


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
        _take_version(stored)
        if stored.get("type") != "messages":
            return _read(stored, _ANY_TYPE, "$")
        messages = stored.get("messages")
        if not isinstance(messages, list):
            raise ValueError("$.messages is not a list")
        return [_read_message(each, f"$.messages[{index}]") for index, each in enumerate(messages)]
    except (ValueError, RecursionError, MisuseError) as error:
        raise ProtocolError(f"the stored form is damaged: {error}") from None


def _take_version(stored: Any) -> None:
    """Remove the version, and raise unless this release reads it."""
    version = stored.pop("version", None) if isinstance(stored, dict) else None
    if type(version) is not int or version < 1:
        raise ValueError("it has no version, so to_json did not write it")
    if version > VERSION:
        raise ProtocolError(
            f"the stored form has version {version}, and this streamfold reads up to version "
            f"{VERSION}; upgrade streamfold to open it"
        )


def _write_message(message: Any) -> dict[str, Any]:
    if not isinstance(message, (Mapping, Reply, ToolOutput)):
        name = type(message).__name__
        raise TypeError(f"a message is a dict, a Reply or a ToolOutput, not a {name}")
    try:
        if isinstance(message, Mapping):
            return {"type": "message", "fields": _write_data(message)}
        return _write(message)
    except TypeError:
        if isinstance(message, ToolOutput):
            output, is_error = _storable_result(message.output)
            return _write(ToolOutput(message.call, output, is_error or message.is_error))
        if isinstance(message, Reply) or message.get("role") != "tool":
            raise
        output, is_error = _storable_result(message.get("content"))
        flag = {"is_error": True} if is_error else {}
        return {"type": "message", "fields": _write_data({**message, "content": output, **flag})}


def _storable_result(output: object) -> tuple[object, bool]:
    """A result of the app's or MCP's own classes in a form that JSON has, and if it is an error.

    A page gets it as plain data, so that is stored if a model gets the same from it. Otherwise the
    model's text and files are.
    """
    place = Place((), root=("a result",))
    result = read_result(place, "", "", output)
    with suppress(MisuseError):  # It holds bytes, which only a file can.
        plain = json.loads(json_text(output, "a result"))
        if read_result(place, "", "", plain) == result:
            return plain, False  # If it is an error, the data says so.
        if isinstance(plain, str):
            return JsonText(json_text(plain, "a result")), False
    if len(result.content) == 1 and isinstance(result.content[0], str):
        return result.content[0], result.is_error
    parts = [TextPart(part) if isinstance(part, str) else part for part in result.content]
    return parts, result.is_error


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
        elif member is not None and not isinstance(member, (str, int, float)):
            member = _write(member)
        is_unset = member is None or member is False or member == ""
        if not (is_unset and key in _OPTIONAL):
            stored[key] = member
    return stored


def _read(stored: Any, allowed: str, where: str) -> Any:
    """The value at the path `where`. `allowed` names its types, as in "str null" or "* choice"."""
    if allowed == "any" or (allowed == "object" and isinstance(stored, dict)):
        return _read_data(stored, where)
    if allowed.startswith("*"):
        return _read_list(stored, allowed.removeprefix("* "), where)
    types = allowed.split()
    if isinstance(stored, dict):
        name = stored.get("type")
        if name in types and name in _FORMS:
            return _read_object(stored, str(name), where)
    elif _SCALARS.get(type(stored)) in types:
        return stored
    raise ValueError(f"{where} should be {' or '.join(types)}, but it is {stored!a:.80}")


def _read_list(stored: Any, allowed: str, where: str) -> tuple[Any, ...]:
    if not isinstance(stored, list):
        raise ValueError(f"{where} should be a list, but it is {stored!a:.80}")
    return tuple([_read(each, allowed, f"{where}[{index}]") for index, each in enumerate(stored)])


def _read_object(stored: dict[str, Any], name: str, where: str) -> Any:
    cls, members = _FORMS[name]
    keys = [key for key in members if key in stored or key not in _OPTIONAL]
    _check_keys(stored, keys, where)
    fields = {key: _read(stored[key], members[key], f"{where}.{key}") for key in keys}
    if name == "choice" and fields["finish_reason"] is not None:
        fields["finish_reason"] = FinishReason(fields["finish_reason"])
    if name == "reset" and fields["kind"] not in get_args(ResetKind):
        raise ValueError(f"{where}.kind is {fields['kind']!a:.80}")
    return cls(**fields)


def _check_keys(stored: dict[str, Any], expected: list[str], where: str) -> None:
    wrong = sorted(stored.keys() ^ {"type", *expected})
    if wrong:
        verb = "lacks" if wrong[0] in expected else "has"
        raise ValueError(f"{where} {verb} the key {wrong[0]!a:.80}")


def _write_data(value: object) -> Any:
    if isinstance(value, JsonText):
        return {"$value": json.loads(value)}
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
        if escape != "$object" or not isinstance(inner, dict):
            return _read_escaped(escape, inner, where)
        members = inner
    return {key: _read_data(member, where) for key, member in members.items()}


def _read_escaped(escape: str, inner: object, where: str) -> Any:
    """What an object such as `{"$float": "-inf"}` stands for."""
    if escape == "$value" and isinstance(inner, str):
        return JsonText(json_text(inner, where))
    if escape == "$value":
        return _read(inner, _ANY_TYPE, where)
    if escape == "$float" and isinstance(inner, str):
        return float(inner)
    if escape == "$bytes" and isinstance(inner, str):
        return base64.b64decode(inner, validate=True)
    raise ValueError(f"{where} has a {escape} of {inner!a:.80}")


def _is_escape(members: dict[str, Any]) -> bool:
    return len(members) == 1 and next(iter(members)) in _ESCAPES
