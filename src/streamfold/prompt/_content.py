"""A message's content: text and images."""

from __future__ import annotations

import base64
import re
from collections.abc import Mapping
from typing import Any, TypeAlias

import attrs

from .._errors import MisuseError
from ._checks import check_keys, expect

_DATA_URL = re.compile(r"data:([^;,]+)[^,]*;base64,(.*)", re.DOTALL)
_PART_TYPES = ("text", "image", "image_url")


@attrs.frozen(kw_only=True)
class Image:
    """An image, either inline as base64 `data` with its `media_type`, or at a `url`."""

    data: str | None = attrs.field(default=None, repr=False)
    url: str | None = None
    media_type: str | None = None
    detail: str | None = None
    """OpenAI's resolution setting. Other vendors don't get it."""

    def as_url(self) -> str:
        return self.url or f"data:{self.media_type};base64,{self.data}"


Content: TypeAlias = tuple[str | Image, ...]


def text_of(content: Content) -> str:
    """The text parts, as paragraphs."""
    return "\n\n".join(part for part in content if isinstance(part, str))


def has_images(content: Content) -> bool:
    return any(isinstance(part, Image) for part in content)


def is_part(value: object) -> bool:
    return isinstance(value, Mapping) and value.get("type") in _PART_TYPES


def read_content(content: object, where: str) -> Content:
    """Read a string or a list of parts. Empty text is left out, as most vendors refuse it."""
    if isinstance(content, str):
        content = [content]
    if not isinstance(content, list | tuple):
        raise MisuseError(
            f"{where} must be a string or a list of parts, not {type(content).__name__}"
        )
    parts = (_read_part(part, f"{where}[{index}]") for index, part in enumerate(content))
    return tuple(part for part in parts if part != "")


def _read_part(part: Any, where: str) -> str | Image:
    if isinstance(part, str):
        return part
    if not is_part(part):
        raise MisuseError(f"{where} must be a string, or a dict whose type is 'text' or 'image'")
    if part["type"] == "text":
        check_keys(part, ("type", "text"), where)
        return expect(part.get("text"), str, f"{where}.text")
    if part["type"] == "image":
        return _read_image(part, where)
    check_keys(part, ("type", "image_url"), where)
    source = part.get("image_url")
    return _read_image(source if isinstance(source, Mapping) else {"url": source}, where)


def _read_image(part: Mapping[str, Any], where: str) -> Image:
    check_keys(part, ("type", "url", "data", "media_type", "detail"), where)
    url, data, media_type = part.get("url"), part.get("data"), part.get("media_type")
    if bool(url) == bool(data):
        raise MisuseError(f"{where} needs either a url or data")
    if url and expect(url, str, f"{where}.url").startswith("data:"):
        inline = _DATA_URL.fullmatch(url)
        if inline is None:
            raise MisuseError(f"{where}.url must have the form data:image/png;base64,...")
        url, media_type, data = None, inline[1], inline[2]
    if data and not media_type:
        raise MisuseError(f"{where} needs a media_type, such as 'image/png'")
    return Image(
        data=None if url else _as_base64(data, f"{where}.data"),
        url=url or None,
        media_type=expect(media_type, str, f"{where}.media_type") if media_type else None,
        detail=part.get("detail"),
    )


def _as_base64(data: Any, where: str) -> str:
    if isinstance(data, bytes | bytearray | memoryview):
        return base64.b64encode(data).decode()
    try:
        base64.b64decode(data, validate=True)
    except (TypeError, ValueError):
        raise MisuseError(f"{where} must be the image's bytes, or their base64 text") from None
    return str(data)
