"""Reads the caller's messages into turns.

A `Reply` and an assistant's dict both become a list of parts first, and share one way from there.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias, get_args

import attrs

from .._errors import MisuseError
from .._reply import (
    FinishReason,
    OtherContent,
    Part,
    ReasoningPart,
    RefusalPart,
    Reply,
    TextPart,
    ToolCall,
    VendorData,
)
from ._calls import UnansweredCalls
from ._checks import check_keys, dump_json, expect, expect_mapping, text_field
from ._media import MEDIA_KINDS, MediaPart
from ._prompt import AssistantPart, AssistantTurn, CacheMark, Content, SystemTurn, Turn, UserTurn

Message: TypeAlias = Mapping[str, Any] | Reply
"""A dict with a `role` and `content`, or an earlier reply."""
Messages: TypeAlias = str | Iterable[Message]
"""A conversation. A string is one user message."""

_AnyPart: TypeAlias = str | Part | MediaPart | CacheMark
_READY = (str, *get_args(Part), MediaPart)
"""What needs no reading."""

_MESSAGE_KEYS = ("role", "content", "name", "cache")
_MEDIA_KEYS = ("data", "url", "file_id", "media_type", "name", "detail")

# An assistant's message as the openai SDK dumps it, from any compatible server.
_CHAT = "openai-chat"
_REASONING_KEYS = ("reasoning_content", "reasoning", "reasoning_text", "thinking")
_OPAQUE_KEYS = ("reasoning_details", "reasoning_opaque", "thinking_blocks", "extra_content")
# These repeat or annotate the content, and no server takes them back.
_OUTPUT_KEYS = ("annotations", "parsed", "provider_specific_fields")
_THOUGHT_KEYS = frozenset((*_REASONING_KEYS, *_OPAQUE_KEYS))
_ASSISTANT_KEYS = (
    *_MESSAGE_KEYS,
    "tool_calls",
    "refusal",
    "audio",
    *_REASONING_KEYS,
    *_OPAQUE_KEYS,
    *_OUTPUT_KEYS,
)
_CALL_KEYS = ("id", "name", "arguments", "function", "custom", "type", "index", "extra_content")


def read_turns(messages: Messages, dialect: str) -> tuple[Turn, ...]:
    """Check a conversation that is bound for `dialect`. Raises `MisuseError`."""
    if isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]
    if isinstance(messages, Mapping) or not isinstance(messages, Iterable):
        raise MisuseError(f"messages must be a list or a string, not {type(messages).__name__}")

    turns: list[Turn] = []
    calls = UnansweredCalls()
    has_answered = False
    for index, message in enumerate(messages):
        where = f"messages[{index}]"
        if isinstance(message, Reply):
            turns += (*calls.close(), _read_reply(message, calls, dialect))
            has_answered = True
        elif not isinstance(message, Mapping):
            raise MisuseError(f"{where} must be a dict or a Reply, not {type(message).__name__}")
        elif message.get("role") == "tool":
            _read_result(message, calls, where, of_stored_call=not has_answered)
        elif message.get("role") == "assistant":
            turns += calls.close()
            parts, foreign = _to_send(_read_assistant(message, where), None, calls, dialect)
            name = text_field(message, "name", where) or None
            turns.append(AssistantTurn(parts, name=name, foreign=foreign))
            has_answered = True
        else:
            turns += (*calls.close(), *_read_message(message, where))
    turns += calls.close()
    if not turns:
        raise MisuseError("messages is empty")
    return tuple(turns)


def _read_message(message: Mapping[str, Any], where: str) -> list[Turn]:
    role = message.get("role")
    if role not in ("system", "developer", "user"):
        raise MisuseError(
            f"{where} has the role {role!r}; the roles are system, user, assistant and tool"
        )
    check_keys(message, _MESSAGE_KEYS, where)
    name = text_field(message, "name", where) or None
    content = _read_content(message.get("content"), f"{where}.content")
    marked = (*content, *_cache_mark(message, where))
    if role != "user":
        if any(isinstance(part, MediaPart) for part in content):
            raise _misplaced_file(where)
        return [SystemTurn(marked, name)] if content else []
    if not content:
        raise MisuseError(f"{where}.content is empty")
    return [UserTurn(marked, name)]


# Content


def _read_content(given: object, where: str) -> Content:
    """Text and files. Empty text is left out, as most vendors refuse it."""
    if isinstance(given, str):
        return (given,) if given else ()
    content: list[str | MediaPart | CacheMark] = []
    for part in _read_parts(given, where):
        said = part.text if isinstance(part, TextPart) else part
        if not isinstance(said, str | MediaPart | CacheMark):
            kind = type(part).__name__
            raise MisuseError(f"{where} has a {kind}, which only an assistant's message can hold")
        if said != "" and (content or not isinstance(said, CacheMark)):
            content.append(said)
    return tuple(content)


def _read_parts(given: object, where: str) -> Iterator[_AnyPart]:
    if isinstance(given, _READY):
        given = [given]
    if not isinstance(given, list | tuple):
        raise MisuseError(
            f"{where} must be a string or a list of parts, not {type(given).__name__}"
        )
    for index, part in enumerate(given):
        if isinstance(part, _READY):
            yield part
        else:
            yield _read_part(part, f"{where}[{index}]")
            yield from _cache_mark(part, f"{where}[{index}]")


def _read_part(part: Any, where: str) -> _AnyPart:
    kind = part.get("type") if isinstance(part, Mapping) else None
    if kind in MEDIA_KINDS:
        check_keys(part, ("type", *_MEDIA_KEYS, "cache"), where)
        return _media(kind, where, **{key: part.get(key) for key in _MEDIA_KEYS})
    if kind not in ("text", "refusal", "image_url", "input_audio", "file"):
        raise MisuseError(
            f"{where} must be a string, or a dict whose type is one of text, "
            f"{', '.join(MEDIA_KINDS)}, or a part such as TextPart"
        )
    # The rest are OpenAI's forms, each of which has its value under its type's name.
    check_keys(part, ("type", kind, "cache"), where)
    value, where = part.get(kind), f"{where}.{kind}"
    if kind in ("text", "refusal"):
        text = expect(value, str, where)
        return text if kind == "text" else RefusalPart(text)
    return _read_openai_file(kind, value, where)


def _read_openai_file(kind: str, value: object, where: str) -> MediaPart:
    if kind == "image_url":
        image = value if isinstance(value, Mapping) else {"url": value}
        check_keys(image, _MEDIA_KEYS, where)
        return _media("image", where, **{key: image.get(key) for key in _MEDIA_KEYS})
    file = expect_mapping(value, where)
    if kind == "input_audio":
        check_keys(file, ("data", "format"), where)
        ending = text_field(file, "format", where)
        return _media(
            "audio", where, data=file.get("data"), media_type=ending and f"audio/{ending}"
        )
    check_keys(file, ("file_data", "file_id", "filename"), where)
    data = text_field(file, "file_data", where)
    source = {"url" if ":" in data[:8] else "data": data}  # Base64 has no colon.
    return _media(
        "document", where, file_id=file.get("file_id"), name=file.get("filename"), **source
    )


def _media(kind: Any, where: str, **fields: Any) -> MediaPart:
    try:
        return MediaPart(kind, **{key: value or None for key, value in fields.items()})
    except MisuseError as error:
        raise MisuseError(f"{where}: {error}") from None


def _cache_mark(given: Mapping[str, Any], where: str) -> list[CacheMark]:
    cache = given.get("cache")
    return [CacheMark()] if cache and expect(cache, bool, f"{where}.cache") else []


def _misplaced_file(where: str) -> MisuseError:
    return MisuseError(f"{where}.content has a file, which only user and tool messages can hold")


# The assistant's turns


def _read_reply(reply: Reply, calls: UnansweredCalls, dialect: str) -> AssistantTurn:
    parts, foreign = _to_send(reply.parts, reply.dialect or "", calls, dialect)
    if reply.dialect != dialect:
        return AssistantTurn(parts, foreign=foreign)
    paused = reply.finish_reason is FinishReason.UNFINISHED
    return AssistantTurn(parts, paused=paused, native=reply.native or None)


def _to_send(
    parts: Sequence[Part | CacheMark], origin: str | None, calls: UnansweredCalls, dialect: str
) -> tuple[tuple[AssistantPart, ...], bool]:
    """The parts that `dialect` gets, and whether they are foreign to it.

    `origin` is the dialect of the reply that the parts are from, if they are from one.
    """
    origins = {p.vendor.dialect for p in parts if not isinstance(p, CacheMark) and p.vendor}
    if origin is not None:
        origins.add(origin)
    foreign = dialect not in origins
    kept: list[AssistantPart] = []
    for part in _portable(parts) if foreign else _own(parts, dialect):
        if not isinstance(part, ToolCall):
            kept.append(part)
        elif call := calls.add(part, foreign=foreign and bool(origins)):
            kept.append(call)
    return tuple(kept), foreign


def _own(parts: Iterable[Part | CacheMark], dialect: str) -> Iterator[Part | CacheMark]:
    for part in parts:
        if isinstance(part, CacheMark) or part.vendor is None:
            if not isinstance(part, OtherContent):  # An unknown event was never in the message.
                yield part
        elif part.vendor.dialect != dialect:
            if not isinstance(part, ReasoningPart | OtherContent):
                yield attrs.evolve(part, vendor=None)
        elif isinstance(part, ReasoningPart) and part.vendor.field == "text":
            # The server wrote it into the text. After an edit, its marks are no longer known.
            if marks := part.vendor.data:
                before, after = (text_field(marks, at, "vendor data") for at in ("before", "after"))
                yield TextPart(before + part.text + after)
        else:
            yield part


def _portable(parts: Sequence[Part | CacheMark]) -> list[Part | CacheMark]:
    """What every vendor takes: one text, and then the calls."""
    answer, refusal, calls, marks = [], [], [], []
    for part in parts:
        if isinstance(part, TextPart):
            answer.append(part.text)
        elif isinstance(part, RefusalPart):
            refusal.append(part.text)
        elif isinstance(part, ToolCall):
            calls.append(attrs.evolve(part, vendor=None) if part.vendor else part)
        elif isinstance(part, CacheMark):
            marks = [part]
    text = "".join(answer) or "".join(refusal)
    return [*([TextPart(text)] if text else []), *calls, *marks]


def _read_assistant(message: Mapping[str, Any], where: str) -> list[Part | CacheMark]:
    check_keys(message, _ASSISTANT_KEYS, where)
    content = message.get("content") or ""
    if not content and (audio := message.get("audio")):
        content = text_field(expect_mapping(audio, f"{where}.audio"), "transcript", where)
    parts: list[Part | CacheMark] = [*_read_chat_reasoning(message, where)]
    follows_string = False
    for part in _read_parts(content, f"{where}.content"):
        if isinstance(part, MediaPart):
            raise _misplaced_file(where)
        if not isinstance(part, str):
            parts.append(part)
        elif part:
            parts.append(TextPart("\n\n" * follows_string + part))  # Strings are paragraphs.
            follows_string = True
    if refusal := text_field(message, "refusal", where):
        parts.append(RefusalPart(refusal))
    listed = message.get("tool_calls") or ()
    if not isinstance(listed, list | tuple):
        raise MisuseError(f"{where}.tool_calls must be a list, not {type(listed).__name__}")
    parts += [_read_call(call, f"{where}.tool_calls[{n}]") for n, call in enumerate(listed)]
    return parts + _cache_mark(message, where)


def _read_chat_reasoning(message: Mapping[str, Any], where: str) -> list[ReasoningPart]:
    """The part that reading this message from a stream would have given."""
    if _THOUGHT_KEYS.isdisjoint(message):
        return []
    field, *also = [key for key in _REASONING_KEYS if message.get(key)] or [""]
    item = {key: value for key in _OPAQUE_KEYS if (value := message.get(key))}
    if not field and not item:
        return []
    data = {"position": 0, "item": item | ({"also": also} if also else {})}
    text = text_field(message, field, where) if field else ""
    return [ReasoningPart(text, vendor=VendorData(_CHAT, data, field or None))]


def _read_call(given: object, where: str) -> ToolCall:
    if isinstance(given, ToolCall):
        return given
    call = expect_mapping(given, where)
    check_keys(call, _CALL_KEYS, where)
    extras = {"extra_content": call["extra_content"]} if call.get("extra_content") else {}
    if call.get("custom"):
        called = expect_mapping(call["custom"], f"{where}.custom")
        arguments, extras = called.get("input") or "", extras | {"type": "custom"}
    else:
        called = expect_mapping(call.get("function", call), f"{where}.function")
        arguments = called.get("arguments") or ""
    return ToolCall(
        text_field(call, "id", where) or None,
        expect(called.get("name"), str, f"{where}.name"),
        arguments if isinstance(arguments, str) else dump_json(arguments, f"{where}.arguments"),
        vendor=VendorData(_CHAT, extras) if extras else None,
    )


# Tool results


def _read_result(
    message: Mapping[str, Any], calls: UnansweredCalls, where: str, *, of_stored_call: bool
) -> None:
    check_keys(message, (*_MESSAGE_KEYS, "tool_call_id", "is_error"), where)
    if "content" not in message:
        raise MisuseError(f"{where} has no content")
    call_id, name = text_field(message, "tool_call_id", where), text_field(message, "name", where)
    if call_id and of_stored_call:
        calls.add(ToolCall(call_id, name, ""), foreign=False)
    content = (*_read_output(message["content"], f"{where}.content"), *_cache_mark(message, where))
    calls.answer(call_id, name, content, bool(message.get("is_error")), where)


def _read_output(output: object, where: str) -> Content:
    """A tool returns text, parts, or any other data, which is sent as JSON text."""
    rows = output if isinstance(output, list | tuple) else ()
    if isinstance(output, str | TextPart | MediaPart) or any(map(_cannot_be_data, rows)):
        return _read_content(output, where)
    dicts = [row for row in rows if not isinstance(row, str)]
    # Beside a string, only a file's data shows that the list is of parts.
    is_meant = len(dicts) == len(rows) or any(map(_is_inline, dicts))
    if dicts and is_meant and all(map(_may_be_part, dicts)):
        try:
            return _read_content(output, where)
        except MisuseError:
            pass  # They are rows that happen to have a key named "type".
    return (dump_json(output, where),)


def _cannot_be_data(row: object) -> bool:
    holds_bytes = isinstance(row, Mapping) and isinstance(row.get("data"), bytes | bytearray)
    return holds_bytes or isinstance(row, TextPart | MediaPart)


def _may_be_part(row: object) -> bool:
    """A search hit may well be `{"type": "video", "url": ...}`, which nobody is to fetch."""
    if not isinstance(row, Mapping):
        return False
    is_bare_image = row.get("type") == "image" and not (row.get("name") or row.get("file_id"))
    return is_bare_image or _is_inline(row) or row.get("type") in ("text", "image_url")


def _is_inline(row: object) -> bool:
    return isinstance(row, Mapping) and row.get("type") in MEDIA_KINDS and bool(row.get("data"))
