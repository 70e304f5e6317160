"""Puts a file in a form that a model takes."""

import base64
import codecs
import contextlib
import operator
import re
from collections.abc import Iterable
from typing import NoReturn

import attrs

from .._errors import MisuseError
from .._reply import OtherContent
from ._given import Given, GivenReply
from ._media import MediaPart, ending_of, essence_of
from ._options import Options
from ._place import Place, place_of_option
from ._rules import Rules

OVERRIDE_HINT = "If the model does take it, say so with Model.with_rules"

_MAY_BE_TEXT = re.compile(r"^(text|message)/|/x-|(jsonl?|xml|yaml|toml|script|sql|csv|rtf|stream)$")
_source = operator.attrgetter("data", "url", "file_id")
# Python also has codecs such as punycode, whose cost is quadratic.
_CHARSET = re.compile(r'(?i)charset="?((?:utf|iso|latin|windows|cp|shift|euc|gb|big|koi)[\w-]*)')


class UnsendableError(MisuseError):
    """An encoder has no field for this file, or for the option of this name."""

    def __init__(self, subject: MediaPart | str, reason: str) -> None:
        super().__init__(reason)
        self.subject = subject

    def refuse(self, conversation: Iterable[Given], options: Options) -> NoReturn:
        """Raise the error for the place where the file or the option was given."""
        if isinstance(self.subject, str):
            place_of_option(options, self.subject).refuse(str(self))
        for message in conversation:
            for part in message.parts if isinstance(message, GivenReply) else message.content:
                if isinstance(part, MediaPart) and _source(part) == _source(self.subject):
                    message.place.of(part).refuse(str(self))
        raise MisuseError(f"a message {self}")


def fit_file(file: MediaPart, rules: Rules, place: Place) -> list[str | MediaPart]:
    """The file, or the text that stands for it, after any context that has no field of its own."""
    essence, types = essence_of(file.media_type), rules.media_types
    takes_kind = file.kind in rules.media
    notes = [file.context] if file.context else []
    if file.data and (text := _text_in(file, place)) is not None:
        if not (text and takes_kind and "text/plain" in types):
            return [*notes, f"{file.name}:\n{text}" if file.name else text or "(empty file)"]
        media_type = essence if essence in types else "text/plain"
        file = attrs.evolve(file, data=text.encode(errors="replace"), media_type=media_type)
    elif not takes_kind:
        place.refuse(f"has a file, and this model takes no {file.kind}", OVERRIDE_HINT)
    # The provider finds out what a linked document is.
    elif (file.data or file.kind == "image") and essence and not {file.kind, essence} & set(types):
        taken = ", ".join(ending_of(each) or each for each in types)
        place.refuse(f"has a file, and this model takes no {essence}: only {taken}", OVERRIDE_HINT)
    if (rules.citations and file.kind == "document") or not (notes or file.citations):
        return [file]
    return [*notes, attrs.evolve(file, context=None, citations=False)]


def _text_in(file: MediaPart, place: Place) -> str | None:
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
        place.refuse(f"has a text file that is not {encoding}: save it as UTF-8")
    return None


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


def generated_files(part: OtherContent) -> list[MediaPart]:
    """Chat lists a message's `images` in one part."""
    files = []
    for native in part.native if isinstance(part.native, list) else [part.native]:
        with contextlib.suppress(MisuseError):  # It is no file, or it was cut off.
            files.append(MediaPart(url=generated_url(part.kind, native)))
    return files
