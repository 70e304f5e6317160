"""What the dialects' requests have in common."""

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias
from urllib.parse import quote

from .._errors import MisuseError
from .._json.fields import present
from ..prompt import (
    MEDIA_KINDS,
    CacheMark,
    Content,
    MediaPart,
    Prompt,
    Rules,
    Tool,
    ToolResult,
    UnsendableError,
    ending_of,
    text_of,
)

JSONObject: TypeAlias = dict[str, Any]
_Text: TypeAlias = Callable[[str], JSONObject]
_Media: TypeAlias = Callable[[MediaPart], JSONObject]

_SETTINGS = ("temperature", "top_p", "seed", "stop", "max_tokens")
_GOOGLE_RESULTS = ("image/png", "image/jpeg", "image/webp", "application/pdf", "text/plain")
GOOGLE_RULES: dict[str, Any] = {
    "settings": ("temperature", "top_p", "seed", "stop"),
    "strict_tools": True,
    "tool_names": "[A-Za-z_][A-Za-z0-9_.:-]{0,127}",
    "media": MEDIA_KINDS,
    "media_types": ("image", "audio", "video", "text/csv", "text/html", *_GOOGLE_RESULTS),
    "result_media": _GOOGLE_RESULTS,
    "user_first": True,
    "message_names": False,
}
"""What Gemini's two formats share."""

_CACHE_VALUES = {
    "cache_control": {"type": "ephemeral"},
    "cachePoint": {"type": "default"},
    "prompt_cache_breakpoint": {"mode": "explicit"},
}
_YOUTUBE = ("https://www.youtube.com/", "https://youtube.com/", "https://youtu.be/")
_GOOGLE_FILES = "https://generativelanguage.googleapis.com/"


def path_segment(name: str, safe: str = "") -> str:
    """A model's name as one segment of a URL's path, whatever characters it has."""
    if not name.strip("."):  # Clients resolve "." and "..", even when percent-encoded.
        raise MisuseError(f"{name!r} is not a model's name")
    return quote(name, safe=safe)


def vertex_resource(model: str, parent: str, publisher: str) -> str:
    """The path of a model on Vertex AI, from any of the names that Google's SDK takes."""
    segments = model.split("/")
    if segments[0] not in ("projects", "publishers", "endpoints", "models"):
        *owner, name = model.split("/", 1)
        segments = ["publishers", *(owner or [publisher]), "models", name]
    path = "".join(f"/{path_segment(segment, '@')}" for segment in segments)
    return path if segments[0] == "projects" else parent + path


def settings_of(prompt: Prompt, **names: str) -> JSONObject:
    """The sampling settings and the token cap that are set. `names` has the format's own names."""
    values = {name: getattr(prompt, name) for name in _SETTINGS}
    return {names.get(name, name): v for name, v in values.items() if v not in (None, ())}


def function_of(tool: Tool, schema_field: str = "parameters") -> JSONObject:
    return present(name=tool.name, description=tool.description) | {schema_field: tool.parameters}


def text_block(text: str) -> JSONObject:
    return {"type": "text", "text": text}


def blocks_of(content: Content, text: _Text, media: _Media, rules: Rules) -> list[JSONObject]:
    blocks: list[JSONObject] = []
    for part in content:
        if isinstance(part, CacheMark):
            mark_last(blocks, rules, part.ttl)
        else:
            blocks.append(text(part) if isinstance(part, str) else media(part))
    return blocks


def mark_last(blocks: list[JSONObject], rules: Rules, ttl: bool | str | None) -> None:
    """End a prefix to cache at the last block. Bedrock's mark is a block of its own."""
    if not blocks or rules.cache_field is None or rules.cache_field in blocks[-1]:
        return
    lifetime = {"ttl": ttl} if isinstance(ttl, str) else {}
    mark = {rules.cache_field: _CACHE_VALUES[rules.cache_field] | lifetime}
    if rules.cache_field == "cachePoint":
        blocks.append(mark)
    else:
        blocks[-1] = blocks[-1] | mark


def text_or_blocks(content: Content, text: _Text, media: _Media, rules: Rules) -> object:
    """A bare string where that says all, as every server takes one."""
    for part in content:
        if not isinstance(part, str):
            return blocks_of(content, text, media, rules)
    return text_of(content)


def mark_in(parts: Iterable[object]) -> CacheMark | None:
    return next((part for part in parts if isinstance(part, CacheMark)), None)


def media_in(content: Content) -> list[MediaPart]:
    return [part for part in content if isinstance(part, MediaPart)]


def unmarked(content: Content) -> Content:
    return tuple([part for part in content if not isinstance(part, CacheMark)])


def flagged(result: ToolResult) -> Content:
    """A result's content for a format that has no error flag, so that the model still knows."""
    if not result.is_error:
        return result.content
    others = [part for part in result.content if not isinstance(part, str)]
    return (f"Error: {text_of(result.content)}", *others)


def unsendable(part: MediaPart, advice: str) -> UnsendableError:
    source = "data" if part.data else "a url" if part.url else "a file_id"
    reason = f"has a file, and this model takes no {part.media_type or part.kind} as {source}"
    return UnsendableError(part, f"{reason}; {advice}")


def file_name(part: MediaPart) -> str:
    """OpenAI needs a name beside a file's data, and reads the file's type from its ending."""
    ending = "." + ending_of(part.media_type)
    name = part.name or "document"
    return name if name.lower().endswith(ending) or ending == "." else name + ending


def google_uri(part: MediaPart) -> str | None:
    """Where a file that is not inline is. Google knows the type only of its own files."""
    if part.file_id:
        name = path_segment(part.file_id.removeprefix("files/"))
        return part.file_id if "://" in part.file_id else f"{_GOOGLE_FILES}v1beta/files/{name}"
    if part.url and not part.media_type and not part.url.startswith((_GOOGLE_FILES, *_YOUTUBE)):
        raise unsendable(part, "give its media_type too")
    return part.url


def alternating(messages: Iterable[tuple[str, list[JSONObject]]]) -> list[JSONObject]:
    """Messages from roles and their blocks: none is empty, and no role follows itself."""
    merged: list[JSONObject] = []
    for role, blocks in messages:
        if merged and merged[-1]["role"] == role:
            merged[-1]["content"] += blocks
        elif blocks:
            merged.append({"role": role, "content": list(blocks)})
    return merged
