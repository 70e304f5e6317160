"""Finds the sources and pictures in any vendor's content, with links that are safe in a page."""

import re
from typing import Any
from urllib.parse import quote

import attrs

from ..._reply import OtherContent, Reply
from ...prompt._internal import generated_url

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


@attrs.frozen
class CitedSource:
    """It has a link, a title or both."""

    url: str | None
    title: str | None


@attrs.frozen
class Picture:
    url: str
    media_type: str


def pictures_in(content: OtherContent) -> list[Picture]:
    natives = content.native if isinstance(content.native, list) else [content.native]
    pictures = []
    for native in natives:
        url = generated_url(content.kind, native) or ""
        if inline := _PICTURE.fullmatch(url):
            pictures.append(Picture(url, inline[1]))
        elif link := _web_link(url):
            pictures.append(Picture(link, "image/*"))
    return pictures


def is_safe_link(url: object) -> bool:
    """Whether a source or a picture could have had just this link."""
    return isinstance(url, str) and (_web_link(url) == url or bool(_PICTURE.fullmatch(url)))


def sources_in(kind: str, native: object) -> list[CitedSource]:
    if not _HOLDERS.fullmatch(kind):
        return []
    if isinstance(native, list):  # Perplexity lists bare links.
        native = [{"url": each} if isinstance(each, str) else each for each in native]
    return _sources_at_any_depth(native)


def sources_beside_parts(reply: Reply) -> list[OtherContent]:
    """The events that named sources and left no part, as Gemini's do, made again from `native`."""
    holders = [reply.native]  # Perplexity's `citations` and `search_results`
    match reply.native:
        case {"candidates": [dict(candidate), *_]}:  # `groundingMetadata`
            holders.append(candidate)
        case {"choices": [{"message": dict(message)}, *_]}:  # `annotations`
            holders.append(message)
    fields = [field for holder in holders for field in holder.items()]
    events = [OtherContent(key, value) for key, value in fields if sources_in(key, value)]
    # A link is shown once. Bare links go last, as in a stream, so that one with a title wins.
    return sorted(events, key=lambda event: event.kind == "citations")


def without_unsent_sources(reply: Reply, sent: list[OtherContent]) -> Reply:
    """If the app filtered the events that named sources, `native` must not bring them back.

    `sent` has the reply's events that left no part. They then stand in its parts instead.
    """
    if _sources_of(sources_beside_parts(reply)) <= _sources_of(sent):
        return reply
    kept = [event for event in sent if sources_in(event.kind, event.native)]
    first = attrs.evolve(reply.choices[0], parts=(*reply.parts, *kept))
    return attrs.evolve(reply, choices=(first, *reply.choices[1:]), native={})


def _sources_of(events: list[OtherContent]) -> set[CitedSource]:
    return {source for event in events for source in sources_in(event.kind, event.native)}


def _sources_at_any_depth(value: object) -> list[CitedSource]:
    """A title may stand above its link: `{"title": "A", "location": {"web": {"url": "..."}}}`."""
    if isinstance(value, list):
        return [source for element in value for source in _sources_at_any_depth(element)]
    if not isinstance(value, dict):
        return []
    title = _title_of(value)
    if link := _link_of(value):
        return [CitedSource(link, title)]
    if inner := _sources_at_any_depth(list(value.values())):
        return [CitedSource(source.url, source.title or title) for source in inner]
    return [CitedSource(None, title)] if title else []


def _title_of(fields: dict[str, Any]) -> str | None:
    for key in ("title", "document_title", "filename"):
        title = fields.get(key)
        if title and isinstance(title, str):
            return title
    return None


def _link_of(fields: dict[str, Any]) -> str | None:
    for key in ("url", "uri", "source"):
        if link := _web_link(fields.get(key)):
            return link
    return None


def _web_link(url: object) -> str | None:
    if not (isinstance(url, str) and _WEB_LINK.fullmatch(url)):
        return None
    return _UNQUOTED.sub(lambda match: quote(match[0]), url)
