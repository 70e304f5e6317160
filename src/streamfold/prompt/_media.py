"""The one kind of part that only a caller makes: an image, a document, audio or video."""

from __future__ import annotations

import base64
import re
import string
from typing import ClassVar, Literal, TypeAlias, get_args

import attrs

from .._errors import MisuseError
from .._reply import Stored
from ._checks import expect

MediaKind: TypeAlias = Literal["image", "document", "audio", "video"]
MEDIA_KINDS: tuple[MediaKind, ...] = get_args(MediaKind)

_DATA_URL = re.compile(r"data:([^;,]++)[^,]*;base64,", re.IGNORECASE)
# The types that a link's ending implies. `mimetypes` reads the system's files, and so differs
# between machines.
_ENDINGS = {
    "pdf": "application/pdf",
    "txt": "text/plain",
    "md": "text/markdown",
    "csv": "text/csv",
    "html": "text/html",
    "doc": "application/msword",
    "docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    "xls": "application/vnd.ms-excel",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "png": "image/png",
    "jpeg": "image/jpeg",
    "jpg": "image/jpeg",
    "gif": "image/gif",
    "webp": "image/webp",
    "wav": "audio/wav",
    "mp3": "audio/mpeg",
    "m4a": "audio/mp4",
    "aac": "audio/aac",
    "ogg": "audio/ogg",
    "flac": "audio/flac",
    "mp4": "video/mp4",
    "mov": "video/quicktime",
    "mkv": "video/x-matroska",
    "webm": "video/webm",
    "mpeg": "video/mpeg",
    "flv": "video/x-flv",
    "wmv": "video/x-ms-wmv",
    "3gp": "video/3gpp",
}
_OTHER_SPELLINGS = {
    "image/jpg": "image/jpeg",
    "audio/mp3": "audio/mpeg",
    "audio/x-wav": "audio/wav",
    "audio/wave": "audio/wav",
}
_UNKNOWN = "application/octet-stream"
# "%PDF-" in base64, as far as five bytes settle it.
_PDF_START = "JVBERi"
_BASE64_DIGITS = f"{string.ascii_letters}{string.digits}+/".encode()


def _as_base64(data: bytes | bytearray | memoryview | str | None) -> str | None:
    if not data:
        return None
    if isinstance(data, bytes | bytearray | memoryview):
        return base64.b64encode(data).decode()
    if isinstance(data, str) and data.isascii() and len(data) % 4 == 0:
        # Four times as fast as decoding it.
        padding = data.encode().translate(None, _BASE64_DIGITS).decode()
        if padding in ("", "=", "==") and data.endswith(padding):
            return data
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
        if self.kind not in MEDIA_KINDS:
            raise MisuseError(f"kind must be one of {', '.join(MEDIA_KINDS)}, not {self.kind!r}")
        for field in ("url", "file_id", "media_type", "name", "detail"):
            if getattr(self, field) is not None:
                expect(getattr(self, field), str, field)
        if bool(self.data) + bool(self.url) + bool(self.file_id) != 1:
            raise MisuseError("a file needs either a url or data or a file_id, not empty")
        if self.url and self.url[:5].lower() == "data:":
            inline = _DATA_URL.match(self.url)
            if inline is None or inline.end() == len(self.url):
                raise MisuseError("a data: url must have the form data:image/png;base64,...")
            self._set(data=_as_base64(self.url[inline.end() :]), url=None, media_type=inline[1])
        media_type = self._find_media_type()
        if media_type:
            family = essence_of(media_type).partition("/")[0]
            other = self.kind if media_type == _UNKNOWN else "document"
            self._set(media_type=media_type, kind=family if family in MEDIA_KINDS else other)
        elif self.data:
            raise MisuseError("data needs a media_type, such as 'image/png'")

    def as_url(self) -> str:
        """The link, or else the data as a `data:` URL."""
        return self.url or f"data:{self.media_type};base64,{self.data}"

    def _find_media_type(self) -> str | None:
        if self.data and self.data.startswith(_PDF_START) and self.kind in ("image", "document"):
            return _ENDINGS["pdf"]
        if self.media_type and essence_of(self.media_type) != _UNKNOWN:
            return self.media_type
        path = re.split("[?#]", re.sub("^[^/]*//[^/]*", "", self.url or ""), maxsplit=1)[0]
        if found := _type_by_ending(self.name or "") or _type_by_ending(path):
            if self.kind == "audio":  # A container such as WebM holds either.
                found = found.replace("video/", "audio/")
            # A link such as "chart.html" may serve a picture all the same.
            if self.data or self.kind == "document" or not found.startswith("text/"):
                return found
        return self.media_type

    def _set(self, **fields: str | None) -> None:
        for name, value in fields.items():
            object.__setattr__(self, name, value)


def _type_by_ending(name: str) -> str | None:
    _, dot, ending = name.rpartition(".")
    return _ENDINGS.get(ending.lower()) if dot else None


def ending_of(media_type: str | None) -> str:
    """The usual file name ending for a media type, which several vendors call its format."""
    essence = essence_of(media_type)
    known = (ending for ending, listed in _ENDINGS.items() if listed == essence)
    return next(known, essence.partition("/")[2].removeprefix("x-"))


def essence_of(media_type: str | None) -> str:
    """A media type in its usual spelling, without parameters such as `charset`."""
    bare = (media_type or "").partition(";")[0].strip().lower()
    return _OTHER_SPELLINGS.get(bare, bare)
