"""Vendor data as a string, which rides in another format's opaque field and comes back.

A *part token* stands on the part that it is for. What has no such place, or came after its part
was closed, goes in one *reply token* at the end, which lists every part. That also restores the
order and the bounds of parts that the format joined.

Anyone can read or forge a plain token, so it holds only what `_allow_list` passes. Its checksums
notice an edit, and no more. A sealed token is encrypted by the app, holds the rest, and is trusted.
"""

import base64
import json
import zlib
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Protocol

import msgspec

from .._base.json.encode import encode_json
from .._errors import MisuseError
from .._reply import (
    OtherContent,
    Part,
    ReasoningPart,
    TextPart,
    ToolCall,
    or_no_arguments,
)
from ._allow_list import allowed_content, allowed_data, squeezed

# No vendor's signature has a full stop, since base64 has none.
PREFIX = "streamfold1."
SEALED_PREFIX = f"{PREFIX}sealed."

# What a vendor says about a text or a call, and does not need back.
_INCIDENTAL = frozenset(
    ["annotations", "citations", "id", "index", "logprobs", "position", "role", "status", "type"]
)


class Seal(Protocol):
    """Authenticated encryption with the app's own key, such as `cryptography`'s `Fernet`."""

    def encrypt(self, data: bytes, /) -> bytes:
        """Give bytes that only `decrypt` can read."""

    def decrypt(self, data: bytes, /) -> bytes:
        """Give the bytes back. It must raise if `encrypt` did not make `data`."""


class Entry(msgspec.Struct, omit_defaults=True):
    """One part, without what the client can see of it."""

    kind: Literal["text", "commentary", "reasoning", "refusal", "tool-call", "other"]
    size: Annotated[int, msgspec.Meta(ge=0)] = 0
    name: str = ""
    """A call's id, or the kind of other content."""
    dialect: str | None = None
    field: str | None = None
    data: dict[str, Any] = {}
    checksum: int = 0
    content: Any = None
    """Other content, unless it was left out, or reasoning that a Chat client may not keep."""


class Token(msgspec.Struct, omit_defaults=True):
    entries: list[Entry]
    is_reply: bool = False


def pack(token: Token, seal: Seal | None) -> str:
    """The token as a string, or "" if it would give nothing back."""
    if not any(map(_says_something, token.entries)):
        return ""
    if seal is None:
        return PREFIX + base64.b64encode(encode_json(token)).decode()
    return SEALED_PREFIX + base64.b64encode(seal.encrypt(encode_json(token))).decode()


def entry_of(part: Part, reasoning: str, seal: Seal | None) -> Entry:
    """Give it a part as the client was shown it, id included."""
    vendor = part.vendor
    entry = _entry_without_data(part, is_sealed=seal is not None)
    if vendor is None:
        return entry
    entry.dialect = vendor.dialect
    if entry.kind == "other" and entry.content is None:
        return entry  # It only marks the place of content that stays on the server.
    if seal is None:
        vendor = allowed_data(vendor, reasoning)
    entry.field = vendor.field
    entry.data = vendor.data
    entry.checksum = checksum(part)
    return entry


def _entry_without_data(part: Part, *, is_sealed: bool) -> Entry:
    if isinstance(part, ToolCall):
        return Entry("tool-call", name=part.id or "")
    if isinstance(part, TextPart) and part.commentary:
        return Entry("commentary", len(part.text))
    if not isinstance(part, OtherContent):
        return Entry(part.type, len(part.text))
    if part.vendor is None:
        return Entry("other")
    native = part.native
    if not is_sealed:
        native = allowed_content(part.vendor.dialect, part.kind, native)
    return Entry("other") if native is None else Entry("other", name=part.kind, content=native)


def check_seal(seal: object) -> None:
    if seal is not None and not (hasattr(seal, "encrypt") and hasattr(seal, "decrypt")):
        raise MisuseError("seal must have encrypt and decrypt methods, as Fernet(key) has")


def needs_token(part: Part) -> bool:
    """Whether the vendor needs something of this part back that the client does not see."""
    if part.vendor is None:
        return False
    return isinstance(part, ReasoningPart | OtherContent) or _has_substance(part.vendor.data)


def shown_reasoning(parts: Sequence[Part]) -> str:
    return squeezed("".join(part.text for part in parts if isinstance(part, ReasoningPart)))


def checksum(part: Part) -> int:
    return zlib.crc32(as_seen(part).encode(errors="replace"))


def as_seen(part: Part) -> str:
    """What a client sees of a part. It may parse a call's arguments and write them its own way."""
    if isinstance(part, OtherContent):
        return ""
    if not isinstance(part, ToolCall):
        return part.text
    arguments = or_no_arguments(part.arguments).strip()
    try:
        value = json.loads(arguments, parse_int=_as_double, parse_float=_as_double)
        return f"{part.name}({json.dumps(value, sort_keys=True)})"
    except (ValueError, RecursionError):
        return f"{part.name}({arguments})"


def _as_double(number: str) -> float:
    # JavaScript has one kind of number, and writes -0 as 0.
    return float(number) + 0.0


def _says_something(entry: Entry) -> bool:
    is_reasoning = entry.kind == "reasoning" and entry.dialect is not None
    return is_reasoning or bool(entry.data) or entry.content is not None


def _has_substance(data: dict[str, Any]) -> bool:
    """Whether vendor data has more than the vendor would assume, such as a signature."""
    if data.get("type") == "custom":
        return True
    for key, value in data.items():
        if key in _INCIDENTAL or not value or value == "final_answer":
            continue
        if not isinstance(value, dict) or _has_substance(value):
            return True
    return False
