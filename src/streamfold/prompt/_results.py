"""Reads what a tool returned: text, files, an MCP server's result, or data.

A result often holds rows from the web or a database. So a dict in it is never a link for the
provider to fetch, whatever its keys: only a `MediaPart` links to a file.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._errors import MisuseError
from .._reply import TextPart
from ._checks import json_text
from ._given import GivenResult
from ._media import MEDIA_KINDS, MediaPart
from ._place import Place
from ._prompt import CacheMark, Content, cache_marks

# MCP's keys, as its JSON spells them and as the `mcp` package dumps them.
_MCP_NOTES = {"annotations", "_meta", "meta"}
_MCP_ERROR = ("isError", "is_error")
_MCP_DATA = ("structuredContent", "structured_content")
_MCP_RESULT = {"content", *_MCP_ERROR, *_MCP_DATA, "_meta", "meta", "resultType", "result_type"}
_MCP_BLOCKS = ("text", "image", "audio", "resource", "resource_link")
_MEDIA_TYPE = ("media_type", "mimeType", "mime_type")

_TEXT_KEYS = {"type", "text", "cache", *_MCP_NOTES}
_FILE_KEYS = {"type", "data", *_MEDIA_TYPE, "name", "detail", "cache", *_MCP_NOTES}


def read_result(
    place: Place, call_id: str, name: str, output: object, is_error: bool = False
) -> GivenResult:
    """Read the `content` of a tool's message. An MCP result may say itself that it is an error."""
    if isinstance(output, str):
        return GivenResult(place, call_id, name, (output,), is_error)
    where = f"{place}.content"
    is_one_part = isinstance(output, TextPart | MediaPart) or _is_mcp_block(output)
    output = [output] if is_one_part else _mcp_as_dict(output)
    if isinstance(output, Mapping) and _is_mcp_result(output):
        content = _read_parts(output["content"], where)
        # A server that gives structured data should repeat it as text, but not all do.
        data = _first(output, _MCP_DATA)
        if data is not None and not any(isinstance(part, str) for part in content):
            content += (json_text(data, where),)
        is_error = is_error or _first(output, _MCP_ERROR) is True
    elif isinstance(output, list | tuple) and _are_parts(output):
        content = _read_parts(output, where)
    else:
        content = (json_text(output, where),)
    return GivenResult(place, call_id, name, content, is_error)


def _is_from_mcp(value: object) -> bool:
    """Known by the module of its class, since `mcp` is no dependency."""
    return any(base.__module__.startswith(("mcp.", "mcp_types")) for base in type(value).__mro__)


def _is_mcp_block(value: object) -> bool:
    return getattr(value, "type", None) in _MCP_BLOCKS and _is_from_mcp(value)


def _mcp_as_dict(value: Any) -> Any:
    if hasattr(value, "model_dump") and _is_from_mcp(value):
        return value.model_dump(mode="json", by_alias=True, exclude_none=True)
    return value


def _is_mcp_result(output: Mapping[str, Any]) -> bool:
    blocks = output.get("content")
    if not (isinstance(blocks, list) and output.keys() <= _MCP_RESULT):
        return False
    # `{"content": []}` or `{"content": [...], "meta": {"page": 2}}` may be the app's own data.
    is_marked = any(key in output for key in (*_MCP_ERROR, *_MCP_DATA))
    if not is_marked and (not blocks or output.get("meta")):
        return False
    rows = map(_mcp_as_dict, blocks)
    return all(isinstance(row, Mapping) and row.get("type") in _MCP_BLOCKS for row in rows)


def _are_parts(rows: list[Any] | tuple[Any, ...]) -> bool:
    """One file shows that a list is of parts. Text parts show it only if there is nothing else."""
    all_texts = bool(rows)
    for row in rows:
        if isinstance(row, TextPart | MediaPart | CacheMark):
            return True
        if not isinstance(row, Mapping):
            if _is_mcp_block(row):
                return True
            all_texts = False
        elif isinstance(row.get("data"), bytes | bytearray) or _file_in(row, "") is not None:
            return True
        elif _text_in(row) is None:
            all_texts = False
    return all_texts


def _read_parts(rows: list[Any] | tuple[Any, ...], where: str) -> Content:
    content: list[str | MediaPart | CacheMark] = []
    for index, row in enumerate(map(_mcp_as_dict, rows)):
        at = f"{where}[{index}]"
        if isinstance(row, TextPart):
            content.append(row.text)
        elif isinstance(row, str | MediaPart | CacheMark):
            content.append(row)
        elif isinstance(row, Mapping) and (part := _file_in(row, at) or _text_in(row)) is not None:
            content += (part, *cache_marks(row.get("cache"), at))
        else:
            content.append(json_text(row, at))
    return tuple(content)


def _text_in(row: Mapping[str, Any]) -> str | None:
    kind, text, resource = row.get("type"), row.get("text"), row.get("resource")
    if kind == "text" and isinstance(text, str) and row.keys() <= _TEXT_KEYS:
        return text
    if kind == "resource" and isinstance(resource, Mapping):
        text = resource.get("text")
        return f"{resource.get('uri')}:\n{text}" if isinstance(text, str) else None
    return None


def _file_in(row: Mapping[str, Any], where: str) -> MediaPart | None:
    """The file whose data a row holds, if it is exactly that."""
    kind: Any = row.get("type")
    inner = row.get(kind) if kind in ("resource", "image_url") else None
    fields: dict[str, Any]
    if kind in MEDIA_KINDS and row.keys() <= _FILE_KEYS:
        fields = {key: row.get(key) for key in ("data", "name", "detail")}
        fields["media_type"] = _first(row, _MEDIA_TYPE)
    elif kind == "resource" and isinstance(inner, Mapping) and inner.get("blob"):
        kind, name = "document", str(inner.get("uri") or "").rpartition("/")[2] or None
        fields = {"data": inner["blob"], "media_type": _first(inner, _MEDIA_TYPE), "name": name}
    elif kind == "image_url":
        image = inner if isinstance(inner, Mapping) else {"url": inner}
        kind, fields = "image", {key: image.get(key) for key in ("url", "detail")}
        if not str(fields["url"]).startswith("data:"):
            return None
    else:
        return None
    try:
        return MediaPart(kind, **fields)
    except MisuseError as error:
        if where and isinstance(fields.get("data"), bytes | bytearray):
            raise MisuseError(f"{where}: {error}") from None
        return None  # It is a row that happens to have these keys.


def _first(fields: Mapping[str, Any], spellings: tuple[str, ...]) -> Any:
    return next((fields[key] for key in spellings if fields.get(key) is not None), None)
