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
from ._media import MEDIA_KINDS, MediaPart
from ._media_types import UNKNOWN_TYPE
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
    mcp_result = _as_mcp_result(output)
    if mcp_result is None:
        return GivenResult(place, call_id, name, _read_output(output, where), is_error)
    is_error = is_error or _first(mcp_result, _MCP_ERROR) is True
    return GivenResult(place, call_id, name, _read_mcp_content(mcp_result, where), is_error)


def _read_output(output: object, where: str) -> Content:
    """The parts that an output holds, or else its JSON text."""
    # Outside a list, {"type": "text", "text": ...} is more likely a record than a part.
    is_record = isinstance(output, Mapping) and output.get("type") == "text"
    rows = output if isinstance(output, list | tuple) else [output]
    if not is_record and (content := _read_rows(rows, where)):
        return content
    return (json_text(output, where),)


# MCP


def _as_mcp_result(output: object) -> Mapping[str, Any] | None:
    """The fields of an MCP result, if this is one. `mcp` is no dependency, so its shape decides."""
    if isinstance(output, Mapping) and "jsonrpc" in output:  # The server's whole response.
        output = output.get("result")
    if not isinstance(output, Mapping):
        output = {key: getattr(output, key) for key in _MCP_RESULT if hasattr(output, key)}
        if output.keys().isdisjoint(_MCP_ERROR):
            return None
    blocks = output.get("content")
    if not isinstance(blocks, list):
        return None
    is_mcp = _is_standard_mcp(output, blocks) or _is_extended_mcp(output, blocks)
    return output if is_mcp else None


def _is_standard_mcp(result: Mapping[str, Any], blocks: list[Any]) -> bool:
    """Whether it has only MCP's keys and blocks, and some sign that this is no accident."""
    if not result.keys() <= _MCP_RESULT:
        return False
    if not all(_fields_of(block).get("type") in _MCP_BLOCKS for block in blocks):
        return False
    has_telling_key = not result.keys().isdisjoint((*_MCP_ERROR, *_MCP_DATA))
    # `{"content": []}` or `{"content": [...], "meta": {"page": 2}}` may be the app's own data.
    return has_telling_key or (bool(blocks) and not result.get("meta"))


def _is_extended_mcp(result: Mapping[str, Any], blocks: list[Any]) -> bool:
    """A server may add keys and blocks of its own. Its files must still not go as base64 text."""
    if any(isinstance(part, MediaPart) for part in _read_rows(blocks, "content")):
        return True
    return "isError" in result and all(_fields_of(block).get("type") for block in blocks)


def _read_mcp_content(result: Mapping[str, Any], where: str) -> Content:
    content = _read_rows(result["content"], where, are_parts=True)
    # A server that gives structured data should repeat it as text, but not all do.
    data = _first(result, _MCP_DATA)
    if data is not None and not any(isinstance(part, str) for part in content):
        content += (json_text(data, where),)
    added_by_server = {key: value for key, value in result.items() if key not in _MCP_RESULT}
    if added_by_server:
        content += (json_text(added_by_server, where),)
    return content


# A list, whose rows may be parts or data


def _read_rows(rows: Sequence[Any], where: str, *, are_parts: bool = False) -> Content:
    """The rows as content, or nothing if they are data.

    One file or one of our own classes shows that they are parts, and so does a list in which
    every row is a part. Any other row among parts goes as its JSON text.
    """
    parts_of_rows: list[Content] = []
    for index, row in enumerate(rows):
        parts = _read_row(row, f"{where}[{index}]")
        parts_of_rows.append(parts)
        if isinstance(row, TextPart | CacheMark) or (parts and isinstance(parts[0], MediaPart)):
            are_parts = True
    if not are_parts and not all(parts_of_rows):
        return ()
    content: list[str | MediaPart | CacheMark] = []
    for index, row in enumerate(rows):
        if parts_of_rows[index]:
            content += parts_of_rows[index]
        elif isinstance(row, str):
            content.append(row)
        else:
            content.append(json_text(row, f"{where}[{index}]"))
    return tuple(content)


def _read_row(row: object, where: str) -> Content:
    """What a row holds if it is a part, with its cache mark. Otherwise nothing."""
    if isinstance(row, TextPart):
        return (row.text,)
    if isinstance(row, MediaPart | CacheMark):
        return (row,)
    fields = _fields_of(row)
    if "type" not in fields:
        return ()
    parts = _text_in(fields, where) or _vendors_file_in(fields, where) or _file_in(fields, where)
    if not parts:
        return ()
    return parts + cache_marks(_cache_asked_in(fields), where)


def _fields_of(row: Any) -> Mapping[str, Any]:
    """A dict, or the fields of one of the `mcp` package's blocks. Anything else has none."""
    if getattr(row, "type", None) in _MCP_BLOCKS and hasattr(row, "model_dump"):
        return dict(row.model_dump(mode="json"))
    return row if isinstance(row, Mapping) else {}


def _cache_asked_in(row: Mapping[str, Any]) -> object:
    """Our `cache` key, or Anthropic's `cache_control` in its terms."""
    if row.get("cache"):
        return row["cache"]
    if row.get("cache_control"):
        return _fields_of(row["cache_control"]).get("ttl") or True
    return False


def _text_in(row: Mapping[str, Any], where: str) -> Content:
    match row:
        case {"type": "text", "text": str(text)} if row.keys() <= _TEXT_KEYS:
            return (text,)
        case {"type": "resource", "resource": {"uri": uri, "text": str(text)}}:
            return (f"{uri}:\n{text}",)
        case {"type": "resource_link", "uri": _}:
            link = {key: value for key, value in row.items() if value is not None}
            return (json_text(link, where),)
    return ()


def _vendors_file_in(row: Mapping[str, Any], where: str) -> Content:
    """A file's data, in the form of MCP's resources or of a vendor's API."""
    match row:
        case {"type": "resource", "resource": {"uri": uri, "blob": blob} as file}:
            name = str(uri).rpartition("/")[2] or "file"
            return _file("document", where, blob, _first(file, _MEDIA_TYPE), name=name)
        case {"type": kind, "source": {"type": "base64", "data": data} as file}:  # Anthropic's
            return _file(kind, where, data, file.get("media_type"), name=row.get("title"))
        case {"image_url": {"url": str(url)} | str(url), "type": "image_url" | "input_image"}:
            if not url.startswith("data:"):
                return ()
            detail = row.get("detail") or _fields_of(row["image_url"]).get("detail")
            return _file("image", where, url, None, detail=detail)
        case {"type": "file", "file": {"file_data": str(data)} as file}:  # Chat's
            return _file("document", where, data, None, name=file.get("filename"))
    return ()


def _file_in(row: Mapping[str, Any], where: str) -> Content:
    """A row such as `{"type": "image", "data": ...}`, and then any other keys as JSON text."""
    if row.get("type") not in MEDIA_KINDS or "data" not in row:
        return ()
    notes = {key: row[key] for key in _FILE_NOTES if key in row}
    files = _file(row["type"], where, row["data"], _first(row, _MEDIA_TYPE), **notes)
    if not files:
        return ()
    if isinstance(row["data"], str) and files[0].media_type == UNKNOWN_TYPE:
        return ()  # Any word of four letters is base64.
    others = {key: value for key, value in row.items() if key not in _FILE_KEYS}
    return (*files, json_text(others, where)) if others else files


def _file(kind: Any, where: str, data: Any, media_type: Any, **rest: Any) -> tuple[MediaPart, ...]:
    """The one file with this data, or none if the row only happens to have a file's keys."""
    is_data_url = isinstance(data, str) and data.startswith("data:")
    source = {"url": data} if is_data_url else {"data": data}
    try:
        return (MediaPart(kind, media_type=media_type, **source, **rest),)
    except MisuseError as error:
        if isinstance(data, bytes | bytearray):  # Bytes can be nothing but a file.
            raise MisuseError(f"{where}: {error}") from None
        return ()


def _first(fields: Mapping[str, Any], spellings: tuple[str, ...]) -> Any:
    return next((fields[key] for key in spellings if fields.get(key) is not None), None)
