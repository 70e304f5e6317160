"""Reads what a tool returned: text, files, an MCP server's result, or data.

A result often holds rows from the web or a database. So a dict in it is never a link for the
provider to fetch, whatever its keys: only a `MediaPart` links to a file.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from .._errors import MisuseError
from .._reply import TextPart
from ._checks import json_text
from ._given import GivenResult
from ._media import MEDIA_KINDS, UNKNOWN_TYPE, MediaPart
from ._place import Place
from ._prompt import CacheMark, Content, cache_marks

# MCP's keys, as its JSON spells them and as the `mcp` package names them.
_MCP_ERROR = ("isError", "is_error")
_MCP_DATA = ("structuredContent", "structured_content")
_MCP_RESULT = {"content", *_MCP_ERROR, *_MCP_DATA, "_meta", "meta", "resultType", "result_type"}
_MCP_BLOCKS = ("text", "image", "audio", "resource", "resource_link")
_MEDIA_TYPE = ("media_type", "mimeType", "mime_type", "mediaType")
_TEXT_KEYS = {"type", "text", "cache", "cache_control", "annotations", "_meta", "meta"}
_FILE_NOTES = ("name", "detail", "context", "citations")
_FILE_KEYS = {*_TEXT_KEYS - {"text"}, *_MEDIA_TYPE, *_FILE_NOTES, "data"}


def read_result(
    place: Place, call_id: str, name: str, output: object, is_error: bool = False
) -> GivenResult:
    """Read the `content` of a tool's message. An MCP result may say itself that it is an error."""
    if isinstance(output, str):
        return GivenResult(place, call_id, name, (output,), is_error)
    where = f"{place}.content"
    if (result := _mcp_result(output)) is not None:
        content = _read_parts(result["content"], where, surely=True)
        # A server that gives structured data should repeat it as text, but not all do.
        data = _first(result, _MCP_DATA)
        if data is not None and not any(isinstance(part, str) for part in content):
            content += (json_text(data, where),)
        if rest := {key: value for key, value in result.items() if key not in _MCP_RESULT}:
            content += (json_text(rest, where),)
        is_error = is_error or _first(result, _MCP_ERROR) is True
    else:
        rows = output if isinstance(output, list | tuple) else [output]
        is_text_row = isinstance(output, Mapping) and output.get("type") == "text"
        content = (() if is_text_row else _read_parts(rows, where)) or (json_text(output, where),)
    return GivenResult(place, call_id, name, content, is_error)


def _mcp_result(output: object) -> Mapping[str, Any] | None:
    """An object is known by its attributes, since `mcp` is no dependency."""
    if isinstance(output, Mapping) and "jsonrpc" in output:  # The server's whole response.
        output = output.get("result")
    if not isinstance(output, Mapping):
        output = {key: getattr(output, key) for key in _MCP_RESULT if hasattr(output, key)}
        if output.keys().isdisjoint(_MCP_ERROR):
            return None
    blocks = output.get("content")
    if not isinstance(blocks, list):
        return None
    kinds = [_fields_of(row).get("type") for row in blocks]
    # `{"content": []}` or `{"content": [...], "meta": {"page": 2}}` may be the app's own data.
    is_flagged = not output.keys().isdisjoint((*_MCP_ERROR, *_MCP_DATA))
    is_plain = output.keys() <= _MCP_RESULT and all(kind in _MCP_BLOCKS for kind in kinds)
    if is_plain and (is_flagged or (blocks and not output.get("meta"))):
        return output
    # A server may add keys and blocks of its own. Its files must still not go as base64 text.
    has_file = MediaPart in map(type, _read_parts(blocks, "content"))
    return output if has_file or ("isError" in output and all(kinds)) else None


def _read_parts(rows: Sequence[Any], where: str, *, surely: bool = False) -> Content:
    """Empty if the rows are data. One file shows that they are parts, as does nothing but text."""
    found: list[tuple[object, ...] | None] = []
    for index, row in enumerate(rows):
        if isinstance(row, TextPart | MediaPart | CacheMark):
            found.append((row.text if isinstance(row, TextPart) else row,))
            surely = True
        elif (fields := _fields_of(row)) and (parts := _parts_in(fields, f"{where}[{index}]")):
            mark = fields.get("cache_control")
            cache = fields.get("cache") or (mark and (_fields_of(mark).get("ttl") or True))
            found.append(parts + cache_marks(cache, f"{where}[{index}]"))
            surely = surely or isinstance(parts[0], MediaPart)
        else:
            found.append(None)
    if not surely and not all(found):
        return ()
    content: list[Any] = []
    for index, (row, read) in enumerate(zip(rows, found, strict=True)):
        content += read or [row if isinstance(row, str) else json_text(row, f"{where}[{index}]")]
    return tuple(content)


def _fields_of(row: Any) -> Mapping[str, Any]:
    if getattr(row, "type", None) in _MCP_BLOCKS and hasattr(row, "model_dump"):
        return dict(row.model_dump(mode="json"))
    return row if isinstance(row, Mapping) else {}


def _parts_in(row: Mapping[str, Any], where: str) -> tuple[str | MediaPart, ...]:
    """The text or the file's data that a row holds, if it is a part."""
    match row:
        case {"type": "text", "text": str(text)} if row.keys() <= _TEXT_KEYS:
            return (text,)
        case {"type": "resource", "resource": {"uri": uri, "text": str(text)}}:
            return (f"{uri}:\n{text}",)
        case {"type": "resource_link", "uri": _}:
            link = {key: value for key, value in row.items() if value is not None}
            return (json_text(link, where),)
        case {"type": "resource", "resource": {"uri": uri, "blob": blob} as file}:
            name = str(uri).rpartition("/")[2] or "file"
            return _file("document", where, blob, _first(file, _MEDIA_TYPE), name=name)
        case {"type": kind, "source": {"type": "base64", "data": data} as file}:  # Anthropic's
            return _file(kind, where, data, file.get("media_type"), name=row.get("title"))
        case {"image_url": {"url": str(url)} | str(url), "type": "image_url" | "input_image"}:
            detail = row.get("detail") or _fields_of(row["image_url"]).get("detail")
            return _file("image", where, url, None, detail=detail) if url[:5] == "data:" else ()
        case {"type": "file", "file": {"file_data": str(data)} as file}:  # Chat's
            return _file("document", where, data, None, name=file.get("filename"))
        case {"type": kind, "data": data} if kind in MEDIA_KINDS:
            notes = {key: row[key] for key in _FILE_NOTES if key in row}
            parts = _file(kind, where, data, _first(row, _MEDIA_TYPE), **notes)
            if parts and isinstance(data, str) and parts[0].media_type == UNKNOWN_TYPE:
                return ()  # Any word of four letters is base64.
            rest = {key: value for key, value in row.items() if key not in _FILE_KEYS}
            return (*parts, json_text(rest, where)) if parts and rest else parts
    return ()


def _file(kind: Any, where: str, data: Any, media_type: Any, **rest: Any) -> tuple[MediaPart, ...]:
    rest["url" if isinstance(data, str) and data[:5] == "data:" else "data"] = data
    try:
        return (MediaPart(kind, media_type=media_type, **rest),)
    except MisuseError as error:
        if isinstance(data, bytes | bytearray):
            raise MisuseError(f"{where}: {error}") from None
        return ()  # It is a row that happens to have these keys.


def _first(fields: Mapping[str, Any], spellings: tuple[str, ...]) -> Any:
    return next((fields[key] for key in spellings if fields.get(key) is not None), None)
