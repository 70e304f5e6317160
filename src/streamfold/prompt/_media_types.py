"""Media types: their usual spellings, and what a file's first bytes and its name say of its own."""

import re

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
_OLE_OR_ZIP = (b"\xd0\xcf", b"PK")  # How the two kinds of real Excel file start.
_COMMON_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_TRANSPORT_STREAMS = ("video/mp2t", "video/vnd.dlna.mpeg-tts")


def ending_of(media_type: str | None) -> str:
    """The usual file name ending for a media type, which several vendors call its format."""
    essence = essence_of(media_type)
    known = (ending for ending, listed in MEDIA_TYPES.items() if listed == essence)
    return next(known, essence.partition("/")[2].removeprefix("x-"))


def essence_of(media_type: str | None) -> str:
    """A media type in its usual spelling, without parameters such as `charset`."""
    bare = (media_type or "").partition(";")[0].strip().lower()
    return _OTHER_SPELLINGS.get(bare, bare)


def type_by_signature(start: bytes, declared: str | None) -> str | None:
    """The type that a file's first bytes show.

    A text may start with "ID3" or "<svg" by chance. So where a file is declared as text and
    starts as text could, only a PDF's signature counts.
    """
    may_be_text = essence_of(declared).startswith("text/") and start[:1].isascii()
    for signature, media_type in _SIGNATURES.items():
        is_believed = not may_be_text or media_type == "application/pdf"
        if is_believed and re.match(signature, start, re.DOTALL):
            return media_type
    return None


def type_by_ending(name: str | None, url: str | None) -> str | None:
    """The type that the ending of a file's name implies, or else that of its link's path."""
    after_host = re.sub("^[^/]*//[^/]*", "", url or "")
    path = re.split("[?#]", after_host, maxsplit=1)[0]
    for text in (name or "", path):
        _, dot, ending = text.rpartition(".")
        if dot and ending.lower() in MEDIA_TYPES:
            return MEDIA_TYPES[ending.lower()]
    return None


def type_of_mislabelled_text(label: str | None, name: str | None, start: bytes) -> str | None:
    """The true type of a text file, if `label` is one that such files are often wrongly given."""
    essence = essence_of(label)
    # Windows calls every .csv file Excel, as many exports call themselves.
    if essence == MEDIA_TYPES["xls"] and start and not start.startswith(_OLE_OR_ZIP):
        return "text/csv"
    # An SVG, or the error page of a download that failed.
    if essence in _COMMON_PICTURES and start.startswith(b"<"):
        return "text/plain"
    # Windows calls TypeScript a video. A real transport stream starts with "G".
    ending = (name or "").lower().rpartition(".")[2]
    if essence in _TRANSPORT_STREAMS and ending == "ts" and not start.startswith(b"G"):
        return "text/plain"
    return None
