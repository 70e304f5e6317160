"""The one kind of part that only a caller makes: an image, a document, audio or video."""

import base64
import re
import string
from typing import ClassVar, Literal, TypeAlias, get_args
from urllib.parse import unquote, unquote_to_bytes

import attrs

from .._errors import MisuseError
from .._reply import Stored
from ._checks import expect
from ._media_types import (
    MEDIA_TYPES,
    UNKNOWN_TYPE,
    ending_of,
    essence_of,
    type_by_ending,
    type_by_signature,
    type_of_mislabelled_text,
)

MediaKind: TypeAlias = Literal["image", "document", "audio", "video"]
MEDIA_KINDS: tuple[MediaKind, ...] = get_args(MediaKind)

_DATA_URL = re.compile(r"data:(?P<type>[^;,]*+)(?P<parameters>[^,]*+),", re.IGNORECASE)
_OTHER_CHARSET = re.compile(r";\s*charset=(?!utf-?8)[^;]+", re.IGNORECASE)
_BASE64_DIGITS = f"{string.ascii_letters}{string.digits}+/".encode()
_LONGEST_WORD = 30  # A shorter text is more likely a name than a file.
_FROM_URL_SAFE = bytes.maketrans(b"-_", b"+/")


def _as_base64(data: bytes | bytearray | memoryview | str | None) -> str | None:
    if not data:
        return None
    if isinstance(data, bytes | bytearray | memoryview):
        return base64.b64encode(data).decode()
    if isinstance(data, str) and data.isascii():
        # Base64 also comes in lines, in the alphabet for URLs, and without its padding.
        text = data.strip().encode().translate(_FROM_URL_SAFE, b"\r\n")
        if len(text) > _LONGEST_WORD:
            text += b"=" * (-len(text) % 4)
        padding = text.translate(None, _BASE64_DIGITS)  # Four times as fast as decoding it.
        if len(text) % 4 == 0 and padding in (b"", b"=", b"==") and text.endswith(padding):
            return text.decode()
    raise MisuseError("data must be the file's bytes, or their base64 text")


@attrs.frozen(getstate_setstate=False)
class MediaPart(Stored):
    """An image, a document, audio or video, given by one of `data`, `url` and `file_id`.

    `data` takes bytes or base64, and holds base64. A `data:` URL becomes `data`. Where the media
    type is known it settles `kind`, so a PDF is a document whatever it was called.
    """

    type: ClassVar[Literal["media"]] = "media"

    kind: MediaKind = "image"
    data: str | None = attrs.field(default=None, kw_only=True, converter=_as_base64, repr=False)
    url: str | None = attrs.field(default=None, kw_only=True)
    file_id: str | None = attrs.field(default=None, kw_only=True)
    """What the provider called the file when it was uploaded."""
    media_type: str | None = attrs.field(default=None, kw_only=True)
    name: str | None = attrs.field(default=None, kw_only=True)
    """A document's file name or title, which the model sees."""
    detail: str | None = attrs.field(default=None, kw_only=True)
    """OpenAI's resolution setting for an image. Other vendors don't get it."""
    context: str | None = attrs.field(default=None, kw_only=True)
    """What the model should know about a document, such as where it came from."""
    citations: bool = attrs.field(default=False, kw_only=True)
    """Ask Claude to cite a document. Other models don't get it."""

    def __attrs_post_init__(self) -> None:
        self._check_fields()
        cites: object = self.citations  # Claude's own form is {"enabled": true}.
        self._set(citations=bool(cites) and cites != {"enabled": False})
        if self.url and self.url[:5].lower() == "data:":
            self._read_data_url(self.url)
        if media_type := self._find_media_type():
            self._set(media_type=media_type, kind=self._kind_for(media_type))
        elif self.data:
            raise MisuseError("data needs a media_type, such as 'image/png'")

    def as_url(self) -> str:
        """The link, or else the data as a `data:` URL."""
        return self.url or f"data:{self.media_type};base64,{self.data}"

    def _check_fields(self) -> None:
        if self.kind not in MEDIA_KINDS:
            raise MisuseError(f"kind must be one of {', '.join(MEDIA_KINDS)}, not {self.kind!r}")
        for field in ("url", "file_id", "media_type", "name", "detail", "context"):
            if getattr(self, field) is not None:
                expect(getattr(self, field), str, field)
        sources = [source for source in (self.data, self.url, self.file_id) if source]
        if len(sources) != 1:
            raise MisuseError("a file needs either a url or data or a file_id, not empty")

    def _read_data_url(self, url: str) -> None:
        head = _DATA_URL.match(url)
        if head is None or head.end() == len(url):
            raise MisuseError("a data: url must have the form data:image/png;base64,...")
        payload = url[head.end() :]
        if head["parameters"].lower().endswith(";base64"):
            data = _as_base64(unquote(payload))
        else:
            data = _as_base64(unquote_to_bytes(payload.encode(errors="replace")))
        media_type = head["type"] or self.media_type or "text/plain"
        charset = "".join(_OTHER_CHARSET.findall(head["parameters"]))
        self._set(data=data, url=None, media_type=media_type + charset)

    def _find_media_type(self) -> str | None:
        """The file's first bytes count for more than its label."""
        start = base64.b64decode((self.data or "")[:16])
        if shown := type_by_signature(start, self.media_type):
            return shown
        label = self._label()
        return type_of_mislabelled_text(label, self.name, start) or label

    def _label(self) -> str | None:
        """The media type that the file was given, or else the one that its name or link implies."""
        if self.media_type and essence_of(self.media_type) != UNKNOWN_TYPE:
            return self.media_type
        if implied := self._implied_type():
            return implied
        if self.data and self.name:
            return self.media_type or UNKNOWN_TYPE
        return self.media_type or None

    def _implied_type(self) -> str | None:
        implied = type_by_ending(self.name, self.url)
        if implied is None:
            return None
        if implied.startswith("text/") and not self.data and self.kind != "document":
            return None  # A link such as "chart.html" may serve a picture all the same.
        if self.kind == "audio":  # A container such as WebM holds either.
            return implied.replace("video/", "audio/")
        return implied

    def _kind_for(self, media_type: str) -> str:
        essence = essence_of(media_type)
        if essence == UNKNOWN_TYPE:
            # "image" is only the default, and a picture's data would have shown its type.
            return "document" if self.data and self.kind == "image" else self.kind
        if self.data and essence == MEDIA_TYPES["svg"]:
            return "document"  # No model takes an SVG as a picture, but all can read its text.
        family = essence.partition("/")[0]
        return family if family in MEDIA_KINDS else "document"

    def _set(self, **fields: object) -> None:
        for name, value in fields.items():
            object.__setattr__(self, name, value)


def file_name(part: MediaPart) -> str:
    """OpenAI needs a name beside a file's data, and reads the file's type from its ending."""
    ending = ending_of(part.media_type)
    name = part.name or "document"
    if not ending or name.lower().endswith(f".{ending}"):
        return name
    return f"{name}.{ending}"


def generated_url(kind: str, native: object) -> str | None:
    """The link or `data:` URL of a file that a model made, from the fields of `OtherContent`."""
    match native:
        case {"inlineData": {"data": str(data), "mimeType": media_type}, **rest}:  # Gemini
            is_draft = rest.get("thought")
            return None if is_draft else _data_url(media_type, data)
        case {"type": "image", "data": str(data), "mime_type": media_type}:  # Interactions
            return _data_url(media_type, data)
        case {"type": "image_generation_call", "result": str(data), **rest}:  # Responses
            return _data_url(f"image/{rest.get('output_format') or 'png'}", data)
        case {"format": ending, "source": {"bytes": str(data)}} if kind == "image":  # Bedrock
            return _data_url(f"image/{ending}", data)
        case {"type": "image_url", "image_url": {"url": str(url)}}:  # OpenRouter's Chat
            return url
    return None


def _data_url(media_type: object, base64_data: str) -> str | None:
    return f"data:{media_type};base64,{base64_data}" if base64_data else None
