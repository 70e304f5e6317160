"""Reads the caller's messages, and with them those that a Chat Completions client posts.

The caller's dicts are Chat's messages with a few more forms: parts as objects, files as
`{"type": "image", "data": ...}`, and the keys `cache` and `is_error`.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Final, get_args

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
from ._given import Given, GivenMessage, GivenReply, ToolOutput
from ._media import MEDIA_KINDS, MediaPart
from ._place import Place, PostedMessage
from ._prompt import CacheMark, Content, cache_marks
from ._results import read_result

_PartReader = Callable[[Fields], Iterable[Any]]
_READY: Final = (str, *get_args(Part), MediaPart, CacheMark)
"""What needs no reading."""

_CHAT: Final = "openai-chat"
_THINKING_KEYS: Final = frozenset((*CHAT_REASONING_KEYS, *CHAT_SIGNED_KEYS))
FILE_KEYS = ("data", "url", "file_id", "media_type", "name", "detail", "context", "citations")
_LINK_KEYS = [f"{kind}_url" for kind in (*MEDIA_KINDS, "file")]
# The kind of file for each type of part, such as "image", "image_url" and "input_image".
_FILE_KINDS = {"computer_screenshot": "image"} | {
    spelling: "document" if kind == "file" else kind
    for kind in (*MEDIA_KINDS, "file")
    for spelling in (kind, f"{kind}_url", f"input_{kind}")
}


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
            conversation.append(_read_message(Fields(message, (index,), app), place))
        elif isinstance(message, (Reply, ToolOutput)):
            conversation.append(_read_object(message, place))
        else:
            place.refuse(f"must be a dict, a Reply or a ToolOutput, not {type(message).__name__}")
    for path in app.unread_keys():
        app.refuse(path[:-1], f"has the unknown key {path[-1]!r}")
    return conversation


def _read_object(given: Any, place: Place) -> Given:
    """A `Reply` or a `ToolOutput`. Compiled code would hold an app to their fields' exact types."""
    if hasattr(given, "parts"):
        paused = given.finish_reason is FinishReason.UNFINISHED
        return GivenReply(place, tuple(given.parts), None, given.dialect or "", paused)
    call = given.call
    if isinstance(call, ToolCall):
        result = read_result(place, call.id or "", call.name, given.output, bool(given.is_error))
        result.call = call
        return result
    return read_result(place, str(call), "", given.output, bool(given.is_error))


def _read_message(message: Fields, place: Place) -> Given:
    role = message.text("role")
    name = message.text("name")
    if role == "assistant":
        return GivenReply(place, read_assistant(message), name or None)
    if role in ("system", "developer", "user"):
        content = read_content(message, "content") + read_cache_mark(message)
        return GivenMessage(place, "user" if role == "user" else "system", content, name or None)
    if role != "tool":
        message.unknown("role", "a role")
    if "content" not in message.value:
        message.refuse("has no content")
    call_id = message.text("tool_call_id")
    is_error = bool(message.take("is_error"))
    result = read_result(place, call_id, name, message.take("content"), is_error)
    result.content += read_cache_mark(message)
    return result


def read_cache_mark(fields: Fields) -> tuple[CacheMark, ...]:
    """Take the mark that a message or a part ends with: ours, Anthropic's or OpenAI's."""
    if not fields.unread or fields.author.is_browser:
        return ()
    key = "cache"
    cache = fields.unread.pop(key, None)
    for vendors_key in ("cache_control", "prompt_cache_breakpoint"):
        if fields.unread.get(vendors_key):
            key = vendors_key
            mark = fields.object(key)
            mark.ignore("type", "mode")
            cache = mark.text("ttl") or True
    try:
        return cache_marks(cache, "") if cache else ()
    except MisuseError:
        fields.refuse('must be a bool, or a time such as "5m" or "1h"', key)


# Content


def _read_openai_part(part: Fields) -> Iterable[Any]:
    kind = part.text("type")
    if kind == "refusal":
        return [RefusalPart(part.text("refusal"))]
    if kind != "thinking":
        return [read_file(part)]
    if isinstance(part.value.get("thinking"), list):
        return [_read_mistrals_thinking(part)]
    # Claude's own block, as LiteLLM takes it.
    vendor = VendorData("anthropic", {"signature": part.text("signature")})
    return [ReasoningPart(part.text("thinking"), vendor=vendor)]


def _read_mistrals_thinking(part: Fields) -> ReasoningPart:
    """`{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}], "closed": true}`"""
    part.ignore("closed")
    texts = [each.text("text") for each in part.objects("thinking") if each.text("type") == "text"]
    data = {"position": 0, "item": {"thinking_part": {"type": "thinking"}}}
    return ReasoningPart("".join(texts), vendor=VendorData(_CHAT, data, "content"))


def read_file(part: Fields) -> MediaPart:
    """Chat puts a file's fields in an object of their own. We and Responses do not."""
    part_type = part.text("type")
    if part_type not in _FILE_KINDS:
        part.unknown("type")
    kind = _FILE_KINDS[part_type]
    holder = _key_of_file_object(part, part_type)
    file = part.object(holder) if holder else part
    values = {key: file.take(key) for key in FILE_KEYS}
    values["name"] = values["name"] or file.take("filename") or part.take("document_name")
    source = _read_file_source(file, values)
    if ending := file.text("format"):
        values["media_type"] = ending if "/" in ending else f"{kind}/{ending}"
    return part.file(kind, (holder, source) if holder else (source,), **values)


def _key_of_file_object(part: Fields, part_type: str) -> str | None:
    """It is "file" in `{"type": "file", "file": {...}}`."""
    for key in (part_type, "image_url", "input_audio"):
        if isinstance(part.value.get(key), Mapping):
            return key
    return None


def _read_file_source(file: Fields, values: dict[str, Any]) -> str:
    """Put a vendor's link or data into `values`, and give the key at which the file is named."""
    source = "file_id" if values["file_id"] else "url"
    for key in (*_LINK_KEYS, "file_data", "input_audio"):
        if text := file.text(key):
            # OpenAI documents `file_data` as base64, which has no colon, and shows a data: URL.
            is_base64 = key not in _LINK_KEYS and ":" not in text[:8]
            values["data" if is_base64 else "url"] = text
            source = key
    return source


def read_parts(holder: Fields, key: str, read_other: _PartReader = _read_openai_part) -> list[Any]:
    """Text as strings, and what `read_other` makes of each other part, with their cache marks."""
    given = holder.take(key)
    if isinstance(given, _READY):
        return [given]
    if given is None and holder.author.is_client:
        return []  # Some clients write no key for an empty value.
    if not isinstance(given, (list, tuple)):
        holder.refuse("must be a string or a list of parts", key)
    parts: list[Any] = []
    for index, part in enumerate(given):
        if isinstance(part, _READY):
            parts.append(part)
            continue
        fields = Fields(part, (*holder.path, key, index), holder.author)
        if fields.text("type") in ("text", "input_text", "output_text"):
            parts.append(fields.text("text"))
        else:
            parts += read_other(fields)
        parts += read_cache_mark(fields)
    return parts


def read_content(holder: Fields, key: str, read_other: _PartReader = _read_openai_part) -> Content:
    """Text, files and cache marks."""
    given = holder.take(key)
    if isinstance(given, str):
        return (given,)
    content: list[Any] = []
    for part in read_parts(holder, key, read_other):
        if not isinstance(part, (str, TextPart, MediaPart, CacheMark)):
            kind = type(part).__name__
            holder.refuse(f"has a {kind}, which only an assistant's message can hold", key)
        content.append(part.text if isinstance(part, TextPart) else part)
    return tuple(content)


# The assistant's messages


def read_assistant(message: Fields) -> tuple[Any, ...]:
    # These repeat or annotate the content, and no server takes them back.
    message.ignore("annotations", "parsed", "provider_specific_fields")
    content = _read_content_or_transcript(message)
    parts: list[Any] = []
    if not _THINKING_KEYS.isdisjoint(message.value):
        parts += _read_reasoning(message)
    parts += _with_strings_as_paragraphs(content)
    if refusal := message.text("refusal"):
        parts.append(RefusalPart(refusal))
    for index, call in enumerate(message.elements("tool_calls")):
        if isinstance(call, ToolCall):
            parts.append(call)
        else:
            fields = Fields(call, (*message.path, "tool_calls", index), message.author)
            parts.append(read_chat_call(fields))
            parts += read_cache_mark(fields)
    parts += read_cache_mark(message)
    return tuple(parts)


def _read_content_or_transcript(message: Fields) -> list[Any]:
    """A message that the model spoke has its words in `audio`."""
    content = read_parts(message, "content") if message.take("content") else []
    if not message.value.get("audio"):
        return content
    audio = message.object("audio")
    audio.ignore("id", "data", "expires_at")
    return content or [audio.required("transcript")]


def _with_strings_as_paragraphs(content: list[Any]) -> list[Any]:
    """A reply's texts are joined as they are, so each string after the first gets a blank line."""
    parts: list[Any] = []
    gap = ""
    for part in content:
        if not isinstance(part, str):
            parts.append(part)
        elif part:
            parts.append(TextPart(gap + part))
            gap = "\n\n"
    return parts


def _read_reasoning(message: Fields) -> list[ReasoningPart]:
    """The part that reading this message from a stream would have given."""
    text_keys = [key for key in CHAT_REASONING_KEYS if message.take(key)]
    item = {key: message.value[key] for key in CHAT_SIGNED_KEYS if message.take(key)}
    if not text_keys and not item:
        return []
    if len(text_keys) > 1:  # Some servers send the same text in several fields.
        item["also"] = text_keys[1:]
    field = text_keys[0] if text_keys else None
    text = message.text(field) if field else ""
    return [ReasoningPart(text, vendor=VendorData(_CHAT, {"position": 0, "item": item}, field))]


def read_chat_call(call: Fields) -> ToolCall:
    call.ignore("type", "index")
    data: dict[str, Any] = {}
    if extra := call.take("extra_content"):
        data["extra_content"] = extra
    key = "arguments"
    if call.value.get("custom"):
        called = call.object("custom")
        key = "input"
        data["type"] = "custom"
    elif "function" in call.value:
        called = call.object("function")
    else:
        called = call  # Our own form is flat: {"id": ..., "name": ..., "arguments": ...}.
    called.ignore("parsed_arguments")  # The openai SDK's helpers add this.
    arguments: object = called.take(key) or ""
    return ToolCall(
        call.text("id") or None,
        called.required("name"),
        arguments if isinstance(arguments, str) else called.json(key),
        vendor=VendorData(_CHAT, data) if data else None,
    )
