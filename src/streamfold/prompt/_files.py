"""Fits a file to a model: it goes as it is, goes as its text, or is refused."""

import base64
import codecs
import re
from collections.abc import Sequence
from contextlib import suppress

import attrs

from .._errors import MisuseError
from .._reply import OtherContent
from ._media import MediaPart, generated_url
from ._media_types import ending_of, essence_of
from ._place import Place
from ._rules import OVERRIDE_HINT, Rules

_MAY_BE_TEXT = re.compile(r"^(text|message)/|/x-|(jsonl?|xml|yaml|toml|script|sql|csv|rtf|stream)$")
# Python also has codecs such as punycode, whose cost is quadratic.
_CHARSET = re.compile(r'(?i)charset="?((?:utf|iso|latin|windows|cp|shift|euc|gb|big|koi)[\w-]*)')
# UTF-16 with no byte order mark can pass for UTF-8, with a NUL in every other place.
_UNMARKED_UTF_16 = re.compile("\0.\0.\0")
_CONTROL_CHARACTER = re.compile("[\0-\x08]")


def fit_file(file: MediaPart, rules: Rules, place: Place) -> list[str | MediaPart]:
    """The file, or the text that stands for it, after any context that has no field of its own."""
    context = [file.context] if file.context else []
    text = _text_in(file, place)
    if text is None:
        _check_is_taken(file, rules, place)
    elif text and file.kind in rules.media and "text/plain" in rules.media_types:
        file = _as_utf8_document(file, text, rules)
    elif file.name:
        return [*context, f"{file.name}:\n{text}"]
    else:
        return [*context, text or "(empty file)"]

    has_fields_for_notes = rules.citations and file.kind == "document"
    if has_fields_for_notes or not (file.context or file.citations):
        return [file]
    return [*context, attrs.evolve(file, context=None, citations=False)]


def is_among(file: MediaPart, taken: Sequence[str]) -> bool:
    """`taken` has kinds of file, and media types that are taken as data."""
    return file.kind in taken or (bool(file.data) and essence_of(file.media_type) in taken)


def generated_files(part: OtherContent) -> list[MediaPart]:
    """The whole files, if any, that a model made in this part of its reply."""
    # Chat lists all of a message's `images` in one part.
    natives = part.native if isinstance(part.native, list) else [part.native]
    files = []
    for native in natives:
        with suppress(MisuseError):  # It is no file, or it was cut off.
            files.append(MediaPart(url=generated_url(part.kind, native)))
    return files


def _check_is_taken(file: MediaPart, rules: Rules, place: Place) -> None:
    if file.kind not in rules.media:
        place.refuse(f"has a file, and this model takes no {file.kind}", OVERRIDE_HINT)
    if not file.data and file.kind != "image":
        return  # The provider finds out what a linked document is.
    essence = essence_of(file.media_type)
    if essence and file.kind not in rules.media_types and essence not in rules.media_types:
        taken = ", ".join(ending_of(each) or each for each in rules.media_types)
        place.refuse(f"has a file, and this model takes no {essence}: only {taken}", OVERRIDE_HINT)


def _as_utf8_document(file: MediaPart, text: str, rules: Rules) -> MediaPart:
    essence = essence_of(file.media_type)
    media_type = essence if essence in rules.media_types else "text/plain"
    return attrs.evolve(file, data=text.encode(errors="replace"), media_type=media_type)


def _text_in(file: MediaPart, place: Place) -> str | None:
    """The text of a document that is text, such as a CSV file, an SVG or source code."""
    essence = essence_of(file.media_type)
    if not file.data or file.kind != "document" or not _MAY_BE_TEXT.search(essence):
        return None
    data = base64.b64decode(file.data)
    encoding = _encoding_of(data, file.media_type or "")
    is_called_text = essence.startswith("text/")
    sign_of_binary = _UNMARKED_UTF_16 if is_called_text else _CONTROL_CHARACTER
    with suppress(UnicodeError, LookupError):
        text = data.decode(encoding).removeprefix("\ufeff")
        if not sign_of_binary.search(text):
            return text
    if is_called_text:
        place.refuse(f"has a text file that is not {encoding}: save it as UTF-8")
    return None


def _encoding_of(data: bytes, media_type: str) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    charset = _CHARSET.search(media_type)
    return charset[1] if charset else "utf-8"
