"""Vendor data as a string, which rides in another format's opaque field and comes back.

A *part token* stands on the part that it is for. What has no such place, or came after its part
was closed, goes in one *reply token* at the end, which lists every part. That also restores the
order and the bounds of parts that the format joined.

Anyone can read or forge a plain token, so it holds only what `_allowed` lets pass. Its checksums
notice an edit, and no more. A sealed token is encrypted by the app, holds the rest, and is trusted.
"""

import base64
import hashlib
import json
import zlib
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Protocol

import msgspec

from .._errors import MisuseError
from .._reply import OtherContent, Part, ReasoningPart, TextPart, ToolCall, or_no_arguments
from ._allowed import allowed_content, allowed_data, squeezed
from ._frames import encode_json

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


class TokenMaker:
    """Makes one response's tokens. Give it parts as the client was shown them, ids included."""

    def __init__(self, seal: Seal | None = None) -> None:
        check_seal(seal)
        self._seal = seal

    def for_part(self, part: Part) -> str:
        """The token for one part, or "" if it needs none."""
        entry = self._entry(part, shown_reasoning([part]))
        return self._pack(Token([entry])) if _says_something(entry) else ""

    def for_reply(self, parts: Sequence[Part], *, quote_reasoning: bool = False) -> str:
        """The token for all parts of a reply, or "" if it would give nothing back."""
        reasoning = shown_reasoning(parts)
        entries = [self._entry(part, reasoning) for part in parts]
        for entry, part in zip(entries, parts, strict=True):
            if quote_reasoning and isinstance(part, ReasoningPart) and part.vendor:
                entry.content = part.text
        return self._pack(Token(entries, True)) if any(map(_says_something, entries)) else ""

    def for_approval(self, call: ToolCall) -> str:
        """The id of a request for approval. Sealed, it proves that the server asked."""
        if self._seal is None:
            return f"approval-{call.id}"
        return self._pack(Token([approval_entry(call)]))

    def _entry(self, part: Part, reasoning: str) -> Entry:
        vendor = part.vendor
        if isinstance(part, OtherContent):
            native = part.native
            if vendor and self._seal is None:
                native = allowed_content(vendor.dialect, part.kind, native)
            if vendor is None or native is None:
                return Entry("other", dialect=vendor.dialect if vendor else None)
            entry = Entry("other", name=part.kind, content=native)
        elif isinstance(part, ToolCall):
            entry = Entry("tool-call", name=part.id or "")
        else:
            is_commentary = isinstance(part, TextPart) and part.commentary
            entry = Entry("commentary" if is_commentary else part.type, len(part.text))
        if vendor is not None:
            vendor = allowed_data(vendor, reasoning) if self._seal is None else vendor
            entry.dialect, entry.field, entry.data = vendor.dialect, vendor.field, vendor.data
            entry.checksum = checksum(part)
        return entry

    def _pack(self, token: Token) -> str:
        if self._seal is None:
            return PREFIX + base64.b64encode(encode_json(token)).decode()
        return SEALED_PREFIX + base64.b64encode(self._seal.encrypt(encode_json(token))).decode()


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


def approval_entry(call: ToolCall) -> Entry:
    """A checksum could be matched by other arguments, so an approval holds a digest."""
    digest = hashlib.sha256(_as_seen(call).encode(errors="replace")).hexdigest()
    return Entry("tool-call", name=call.id or "", content=digest)


def checksum(part: Part) -> int:
    return zlib.crc32(_as_seen(part).encode(errors="replace"))


def _as_seen(part: Part) -> str:
    """What a client sees of a part. It may parse a call's arguments and write them its own way."""
    if not isinstance(part, ToolCall):
        return "" if isinstance(part, OtherContent) else part.text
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
    return data.get("type") == "custom" or any(
        _has_substance(value) if isinstance(value, dict) else value and value != "final_answer"
        for key, value in data.items()
        if key not in _INCIDENTAL
    )
