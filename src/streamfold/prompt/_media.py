"""The one kind of part that only a caller makes: an image, a document, audio or video."""

import base64
import codecs
import contextlib
import re
import string
from collections.abc import Callable
from typing import ClassVar, Literal, NoReturn, TypeAlias, get_args
from urllib.parse import unquote, unquote_to_bytes

import attrs

from .._errors import MisuseError
from .._reply import Stored
from ._checks import expect

MediaKind: TypeAlias = Literal["image", "document", "audio", "video"]
MEDIA_KINDS: tuple[MediaKind, ...] = get_args(MediaKind)

_DATA_URL = re.compile(r"data:([^;,]*+)([^,]*+),", re.IGNORECASE)
# The types that a link's ending implies. `mimetypes` reads the system's files, and so differs
# between machines.
MEDIA_TYPES = {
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
    "svg": "image/svg+xml",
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
UNKNOWN_TYPE = "application/octet-stream"
# A file's first bytes say what it is better than its name does, and vendors check them.
_SIGNATURES = {
    rb"%PDF-": "application/pdf",
    rb"\x89PNG": "image/png",
    rb"\xff\xd8\xff": "image/jpeg",
    rb"GIF8[79]a": "image/gif",
    rb"RIFF....WEBP": "image/webp",
    rb"\0...ftyphei[cx]": "image/heic",
    rb"\0...ftypavif": "image/avif",
    rb"II\*\0|MM\0\*": "image/tiff",
    rb"BM....\0\0\0\0": "image/bmp",
    rb"<svg": "image/svg+xml",
    rb"RIFF....WAVE": "audio/wav",
    rb"ID3[\2-\4]|\xff[\xf2\xf3\xfb]": "audio/mpeg",
    rb"OggS\0": "audio/ogg",
    rb"fLaC\0": "audio/flac",
}
_BASE64_DIGITS = f"{string.ascii_letters}{string.digits}+/".encode()
_LONGEST_WORD = 30  # A shorter text is more likely a name than a file.
_MAY_BE_TEXT = re.compile(r"^(text|message)/|/x-|(jsonl?|xml|yaml|toml|script|sql|csv|rtf|stream)$")
# Python also has codecs such as punycode, whose cost is quadratic.
_CHARSET = re.compile(r'(?i)charset="?((?:utf|iso|latin|windows|cp|shift|euc|gb|big|koi)[\w-]*)')
_FROM_URL_SAFE = bytes.maketrans(b"-_", b"+/")


def _as_base64(data: bytes | bytearray | memoryview | str | None) -> str | None:
    if not data:
        return None
    if isinstance(data, bytes | bytearray | memoryview):
        return base64.b64encode(data).decode()
    if isinstance(data, str) and data.isascii():
        # Base64 also comes in lines, in the alphabet for URLs, and without its padding.
        text = data.strip().encode().translate(_FROM_URL_SAFE, b"\r\n")
        text += b"=" * (-len(text) % 4 if len(text) > _LONGEST_WORD else 0)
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
        if self.kind not in MEDIA_KINDS:
            raise MisuseError(f"kind must be one of {', '.join(MEDIA_KINDS)}, not {self.kind!r}")
        for field in ("url", "file_id", "media_type", "name", "detail", "context"):
            if getattr(self, field) is not None:
                expect(getattr(self, field), str, field)
        cites: object = self.citations  # Claude's own form is {"enabled": true}.
        self._set(citations=bool(cites) and cites != {"enabled": False})
        if bool(self.data) + bool(self.url) + bool(self.file_id) != 1:
            raise MisuseError("a file needs either a url or data or a file_id, not empty")
        if self.url and self.url[:5].lower() == "data:":
            self._read_data_url(self.url)
        if media_type := self._type_by_content() or self._type_by_name():
            essence = essence_of(media_type)
            kind = essence.partition("/")[0]
            if essence == UNKNOWN_TYPE and not (self.data and self.kind == "image"):
                kind = self.kind
            elif kind not in MEDIA_KINDS or (self.data and essence == MEDIA_TYPES["svg"]):
                kind = "document"  # No model takes an SVG as a picture, but all can read its text.
            self._set(media_type=media_type, kind=kind)
        elif self.data:
            raise MisuseError("data needs a media_type, such as 'image/png'")

    def as_url(self) -> str:
        """The link, or else the data as a `data:` URL."""
        return self.url or f"data:{self.media_type};base64,{self.data}"

    def _read_data_url(self, url: str) -> None:
        head = _DATA_URL.match(url)
        if head is None or head.end() == len(url):
            raise MisuseError("a data: url must have the form data:image/png;base64,...")
        text, is_base64 = url[head.end() :], head[2].lower().endswith(";base64")
        data = unquote(text) if is_base64 else unquote_to_bytes(text.encode(errors="replace"))
        charset = "".join(re.findall(r"(?i);\s*charset=(?!utf-?8)[^;]+", head[2]))
        media_type = head[1] or self.media_type or "text/plain"
        self._set(data=_as_base64(data), url=None, media_type=media_type + charset)

    def _type_by_content(self) -> str | None:
        start = base64.b64decode((self.data or "")[:16])
        is_text = essence_of(self.media_type).startswith("text/") and start[:1].isascii()
        for signature, media_type in _SIGNATURES.items() if start else ():
            if re.match(signature, start, re.DOTALL) and (not is_text or signature == b"%PDF-"):
                return media_type
        # Windows calls every .csv file Excel, as many exports call themselves, and .ts a video.
        match essence_of(self._type_by_name()), (self.name or "").lower().rpartition(".")[2]:
            case "application/vnd.ms-excel", _ if start[:2] not in (b"", b"\xd0\xcf", b"PK"):
                return "text/csv"
            case "image/png" | "image/jpeg" | "image/gif" | "image/webp", _ if start[:1] == b"<":
                return "text/plain"  # An SVG, or the error page of a download that failed.
            case "video/mp2t" | "video/vnd.dlna.mpeg-tts", "ts" if start[:1] != b"G":
                return "text/plain"
        return None

    def _type_by_name(self) -> str | None:
        if self.media_type and essence_of(self.media_type) != UNKNOWN_TYPE:
            return self.media_type
        path = re.split("[?#]", re.sub("^[^/]*//[^/]*", "", self.url or ""), maxsplit=1)[0]
        endings = [n.rpartition(".")[2].lower() for n in (self.name or "", path) if "." in n]
        if found := next(filter(None, map(MEDIA_TYPES.get, endings)), None):
            if self.kind == "audio":  # A container such as WebM holds either.
                found = found.replace("video/", "audio/")
            # A link such as "chart.html" may serve a picture all the same.
            if self.data or self.kind == "document" or not found.startswith("text/"):
                return found
        return self.media_type or (UNKNOWN_TYPE if self.data and self.name else None)

    def _set(self, **fields: object) -> None:
        for name, value in fields.items():
            object.__setattr__(self, name, value)


def ending_of(media_type: str | None) -> str:
    """The usual file name ending for a media type, which several vendors call its format."""
    essence = essence_of(media_type)
    known = (ending for ending, listed in MEDIA_TYPES.items() if listed == essence)
    return next(known, essence.partition("/")[2].removeprefix("x-"))


def essence_of(media_type: str | None) -> str:
    """A media type in its usual spelling, without parameters such as `charset`."""
    bare = (media_type or "").partition(";")[0].strip().lower()
    return _OTHER_SPELLINGS.get(bare, bare)


def file_name(part: MediaPart) -> str:
    """OpenAI needs a name beside a file's data, and reads the file's type from its ending."""
    ending = "." + ending_of(part.media_type)
    name = part.name or "document"
    return name if name.lower().endswith(ending) or ending == "." else name + ending


def generated_url(kind: str, native: object) -> str | None:
    """The link or `data:` URL of a file that a model made, from the fields of `OtherContent`."""
    match native:
        case {"inlineData": {"data": str(data), "mimeType": media_type}, **rest}:  # Gemini
            data = "" if rest.get("thought") else data  # It is only a draft.
        case {"type": "image", "data": str(data), "mime_type": media_type}:  # Interactions
            pass
        case {"type": "image_generation_call", "result": str(data), **rest}:  # Responses
            media_type = f"image/{rest.get('output_format') or 'png'}"
        case {"format": ending, "source": {"bytes": str(data)}} if kind == "image":  # Bedrock
            media_type = f"image/{ending}"
        case {"type": "image_url", "image_url": {"url": str(url)}}:  # OpenRouter's Chat
            return url
        case _:
            return None
    return f"data:{media_type};base64,{data}" if data else None


def text_in(file: MediaPart, refuse: Callable[[str], NoReturn]) -> str | None:
    """The text of a document that is text, such as a CSV file, an SVG or source code."""
    essence = essence_of(file.media_type)
    if file.kind != "document" or not _MAY_BE_TEXT.search(essence):
        return None
    data = base64.b64decode(file.data or "")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    else:
        charset = _CHARSET.search(file.media_type or "")
        encoding = charset[1] if charset else "utf-8"
    is_text = essence.startswith("text/")
    with contextlib.suppress(UnicodeError, LookupError):
        text = data.decode(encoding).removeprefix("\ufeff")
        # UTF-16 with no byte order mark can pass for UTF-8, with a NUL in every other place.
        if not re.search("\0.\0.\0" if is_text else "[\0-\x08]", text):
            return text
    if is_text:
        refuse(f"has a text file that is not {encoding}: save it as UTF-8")
    return None
