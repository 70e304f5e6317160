"""Reads the caller's messages, and with them those that a Chat Completions client posts.

The caller's dicts are Chat's messages with a few more forms: parts as objects, files as
`{"type": "image", "data": ...}`, and the keys `cache` and `is_error`.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias, get_args

from .._errors import MisuseError
from .._reply import (
    CHAT_REASONING_KEYS,
    CHAT_SIGNED_KEYS,
    FinishReason,
    Part,
    ReasoningPart,
    RefusalPart,
    Reply,
    TextPart,
    ToolCall,
    VendorData,
)
from ._fields import Author, Fields
from ._given import Given, GivenMessage, GivenReply, GivenResult, ToolOutput
from ._media import MEDIA_KINDS, MediaPart
from ._place import Place, PostedMessage, Sender
from ._prompt import CacheMark, Content, cache_marks
from ._results import read_result

_AnyPart: TypeAlias = str | Part | MediaPart | CacheMark
_READY = (str, *get_args(Part), MediaPart, CacheMark)
"""What needs no reading."""

_CHAT = "openai-chat"
_THINKING_KEYS = frozenset((*CHAT_REASONING_KEYS, *CHAT_SIGNED_KEYS))
_CACHE_KEYS = frozenset(("cache", "cache_control", "prompt_cache_breakpoint"))
FILE_KEYS = ("data", "url", "file_id", "media_type", "name", "detail", "context", "citations")
_LINKED_FILES = {f"{kind}_url": kind for kind in MEDIA_KINDS} | {"file_url": "document"}


def read_given(messages: object) -> list[Given]:
    """Read a conversation, and repair nothing. Raises `MisuseError`."""
    if isinstance(messages, str):
        return [GivenMessage(Place((0,)), "user", (messages,))]
    if isinstance(messages, Mapping) or not isinstance(messages, Iterable):
        raise MisuseError(f"messages must be a list or a string, not {type(messages).__name__}")
    app = Author()
    conversation: list[Given] = []
    for index, message in enumerate(messages):
        place = message.place if isinstance(message, PostedMessage) else Place((index,))
        if isinstance(message, (dict, Mapping)):
            conversation.append(read_chat_message(Fields(message, (index,), app), place))
        elif isinstance(message, Reply):
            paused = message.finish_reason is FinishReason.UNFINISHED
            conversation.append(
                GivenReply(place, message.parts, None, message.dialect or "", paused)
            )
        elif isinstance(message, ToolOutput):
            call = message.call
            id, name = (call.id or "", call.name) if isinstance(call, ToolCall) else (call, "")
            conversation.append(read_result(place, id, name, message.output, message.is_error))
        else:
            place.refuse(f"must be a dict, a Reply or a ToolOutput, not {type(message).__name__}")
    for path in app.unread_keys():
        app.refuse(path[:-1], f"has the unknown key {path[-1]!r}")
    return conversation


def read_chat_message(message: Fields, place: Place) -> Given:
    role, name = message.text("role"), message.text("name")
    if role == "assistant":
        return GivenReply(place, _read_assistant(message), name or None)
    if role == "tool":
        return _read_result(message, place, name)
    if role not in ("system", "developer", "user"):
        message.unknown("role", "a role")
    content = _read_content(message) + read_cache_mark(message)
    return GivenMessage(place, "user" if role == "user" else "system", content, name or None)


def read_cache_mark(fields: Fields) -> tuple[CacheMark, ...]:
    """The mark that a message or a part ends with, in our spelling, Anthropic's or OpenAI's."""
    if _CACHE_KEYS.isdisjoint(fields.value):
        return ()
    cache = fields.take("cache")
    key = "cache"
    for vendors_key in ("cache_control", "prompt_cache_breakpoint"):
        if fields.value.get(vendors_key):
            mark, key = fields.object(vendors_key), vendors_key
            mark.ignore("type", "mode")
            cache = mark.text("ttl") or True
    try:
        return cache_marks(cache, "")
    except MisuseError:
        fields.refuse('must be a bool, or a time such as "5m" or "1h"', key)


# Content


def _read_content(message: Fields) -> Content:
    """Text, files and cache marks."""
    given = message.take("content")
    if isinstance(given, str):
        return (given,)
    content: list[str | MediaPart | CacheMark] = []
    for part in _read_parts(message, given):
        said = part.text if isinstance(part, TextPart) else part
        if not isinstance(said, (str, MediaPart, CacheMark)):
            kind = type(part).__name__
            message.refuse(f"has a {kind}, which only an assistant's message can hold", "content")
        content.append(said)
    return tuple(content)


def _read_parts(message: Fields, given: object) -> list[_AnyPart]:
    if isinstance(given, _READY):
        return [given]
    if not isinstance(given, (list, tuple)):
        message.refuse("must be a string or a list of parts", "content")
    parts: list[_AnyPart] = []
    for index, part in enumerate(given):
        if isinstance(part, _READY):
            parts.append(part)
        else:
            fields = Fields(part, (*message.path, "content", index), message.author)
            parts += (_read_part(fields), *read_cache_mark(fields))
    return parts


def _read_part(part: Fields) -> _AnyPart:
    kind = part.text("type")
    if kind == "text":
        return part.text("text")
    if kind == "refusal":
        return RefusalPart(part.text("refusal"))
    if kind == "thinking" and isinstance(part.value.get(kind), list):  # Mistral's
        pieces = part.objects(kind)
        part.ignore("closed")
        text = "".join(piece.text("text") for piece in pieces if piece.text("type") == "text")
        data = {"position": 0, "item": {"thinking_part": {"type": kind}}}
        return ReasoningPart(text, vendor=VendorData(_CHAT, data, "content"))
    if kind == "thinking":  # Claude's own block, as LiteLLM takes it
        vendor = VendorData("anthropic", {"signature": part.text("signature")})
        return ReasoningPart(part.text(kind), vendor=vendor)
    if kind in MEDIA_KINDS:
        return part.file(kind, (), **{key: part.take(key) for key in FILE_KEYS})
    return read_openai_file(part)


def read_openai_file(part: Fields) -> MediaPart:
    """Chat puts a file's fields in an object under the part's type, and Responses in the part."""
    kind = part.text("type")
    if kind in _LINKED_FILES and isinstance(part.value.get(kind), str):
        url, name = part.take(kind), part.take("document_name")
        return part.file(_LINKED_FILES[kind], (kind,), url=url, name=name)
    if kind not in (*_LINKED_FILES, "file", "input_file", "input_image", "input_audio"):
        part.unknown("type", "a type of content that this message can hold")
    file = part.object(kind) if kind in part.value else part
    values = {key: file.take(key) for key in FILE_KEYS}
    values["name"] = values["name"] or file.take("filename")
    source = "file_id" if values["file_id"] else "url"
    for key in ("image_url", "audio_url", "file_url", "file_data"):
        if text := file.text(key):
            # OpenAI documents `file_data` as base64, which has no colon, and shows a data: URL.
            is_base64 = key == "file_data" and ":" not in text[:8]
            values["data" if is_base64 else "url"], source = text, key
    if isinstance(ending := file.take("format"), str) and ending:
        values["media_type"] = ending if "/" in ending else f"audio/{ending}"
    family = {"input_image": "image", "input_audio": "audio", **_LINKED_FILES}.get(kind, "document")
    return part.file(family, (source,) if file is part else (kind, source), **values)


# The assistant's messages


def _read_assistant(message: Fields) -> tuple[Part | MediaPart | CacheMark, ...]:
    # These repeat or annotate the content, and no server takes them back.
    message.ignore("annotations", "parsed", "provider_specific_fields")
    content = message.take("content") or ""
    if message.value.get("audio"):
        audio = message.object("audio")
        audio.ignore("id", "data", "expires_at")
        content = content or audio.required("transcript")
    parts: list[Part | MediaPart | CacheMark] = [*_read_reasoning(message)]
    follows_string = False
    for part in _read_parts(message, content):
        if not isinstance(part, str):
            parts.append(part)
        elif part:
            parts.append(TextPart("\n\n" * follows_string + part))  # Strings are paragraphs.
            follows_string = True
    if refusal := message.text("refusal"):
        parts.append(RefusalPart(refusal))
    for index, call in enumerate(message.elements("tool_calls")):
        if isinstance(call, ToolCall):
            parts.append(call)
        else:
            fields = Fields(call, (*message.path, "tool_calls", index), message.author)
            parts += (read_chat_call(fields), *read_cache_mark(fields))
    return (*parts, *read_cache_mark(message))


def _read_reasoning(message: Fields) -> list[ReasoningPart]:
    """The part that reading this message from a stream would have given."""
    if _THINKING_KEYS.isdisjoint(message.value):
        return []
    field, *also = [key for key in CHAT_REASONING_KEYS if message.take(key)] or [""]
    item = {key: value for key in CHAT_SIGNED_KEYS if (value := message.take(key))}
    if not field and not item:
        return []
    data = {"position": 0, "item": item | ({"also": also} if also else {})}
    text = message.text(field) if field else ""
    return [ReasoningPart(text, vendor=VendorData(_CHAT, data, field or None))]


def read_chat_call(call: Fields) -> ToolCall:
    call.ignore("type", "index")
    data: dict[str, Any] = {}
    if extra := call.take("extra_content"):
        data["extra_content"] = extra
    if call.value.get("custom"):
        called, key = call.object("custom"), "input"
        data["type"] = "custom"
    else:
        called, key = call.object("function") if "function" in call.value else call, "arguments"
    called.ignore("parsed_arguments")  # The openai SDK's helpers add this.
    arguments = called.take(key) or ""
    return ToolCall(
        call.text("id") or None,
        called.required("name"),
        arguments if isinstance(arguments, str) else called.json(key),
        vendor=VendorData(_CHAT, data) if data else None,
    )


def _read_result(message: Fields, place: Place, name: str) -> GivenResult:
    if "content" not in message.value:
        message.refuse("has no content")
    id, output = message.text("tool_call_id"), message.take("content")
    is_error = bool(message.take("is_error"))
    if message.author.sender is Sender.APP:
        result = read_result(place, id, name, output, is_error)
    elif isinstance(output, str) or _is_list_of_parts(output):
        result = GivenResult(place, id, name, _read_content(message), is_error)
    else:
        text = "" if output is None else message.json("content")
        result = GivenResult(place, id, name, (text,), is_error)
    result.content += read_cache_mark(message)
    return result


def _is_list_of_parts(output: object) -> bool:
    return isinstance(output, list) and all(isinstance(p, dict) and "type" in p for p in output)
