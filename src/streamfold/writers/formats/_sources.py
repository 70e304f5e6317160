"""Finds a reply's sources and images in the vendors' shapes, in a form that is safe in a page."""

from __future__ import annotations

import re
from collections.abc import Iterator
from urllib.parse import quote

from ..._reply import OtherContent
from ...prompt import generated_url

Source = tuple[str | None, str | None]
"""A link and a title. A document has only a title."""

# The kinds of content, and the fields of vendor data, that name sources.
_HOLDERS = re.compile(
    r"citations?|(output_text\.)?annotation(s|\.added)?|(citation|grounding)Metadata"
    r"|search_results|web_search_(call|tool_result)"
)
# A page puts it in `href`, where `javascript:` would run and `https://bank@evil` would deceive.
_WEB_LINK = re.compile(r"https?://[^\s/?#@\\]+([/?#].*)?", re.IGNORECASE)
_UNQUOTED = re.compile(r'[\x00-\x20\x7f"<>`]')
# Not SVG, which runs scripts when it is opened.
_PICTURE = re.compile(r"data:(image/(?:png|jpeg|gif|webp|avif|heic|heif));base64,[^\s\"'<>`]+")


def sources_in(kind: str, native: object) -> list[Source]:
    """The sources that some content names, without the text that it quotes from them."""
    if not _HOLDERS.fullmatch(kind):
        return []
    if isinstance(native, list):  # Perplexity lists bare links.
        native = [{"url": each} if isinstance(each, str) else each for each in native]
    return _sources(native)


def images_in(content: OtherContent) -> Iterator[tuple[str, str]]:
    """The media type and the URL of each image that the model made."""
    for native in content.native if isinstance(content.native, list) else [content.native]:
        url = generated_url(content.kind, native) or ""
        if picture := _PICTURE.fullmatch(url):
            yield picture[1], url
        elif link := _web_link(url):
            yield "image/*", link


def _sources(value: object) -> list[Source]:
    """A link may be nested at any depth: `{"title": "A", "location": {"web": {"url": "..."}}}`."""
    if isinstance(value, list):
        return [source for element in value for source in _sources(element)]
    if not isinstance(value, dict):
        return []
    names = (value.get(key) for key in ("title", "document_title", "filename"))
    title = next((name for name in names if name and isinstance(name, str)), None)
    links = (_web_link(value.get(key)) for key in ("url", "uri", "source"))
    link = next(filter(None, links), None)
    found = [(link, title)] if link else _sources(list(value.values()))
    return [(url, own or title) for url, own in found] or ([(None, title)] if title else [])


def _web_link(url: object) -> str | None:
    if not (isinstance(url, str) and _WEB_LINK.fullmatch(url)):
        return None
    return _UNQUOTED.sub(lambda match: quote(match[0]), url)
