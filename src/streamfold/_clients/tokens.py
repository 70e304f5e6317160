"""Vendor data as a string, which rides in another format's opaque field and comes back.

A *part token* stands on the part that it is for. What has no such place, or came after its part
was closed, goes in one *reply token* at the end, which lists every part. That also restores the
order and the bounds of parts that the format joined.

Anyone can read or forge a plain token, and a provider acts on its data with the server's rights. So
an allow-list, applied on the way out and in, passes only opaque strings, ids, and copies of
reasoning that the client has. Its checksums notice an edit, and no more. A sealed token is
encrypted by the app, holds the rest, and is trusted.
"""

import base64
import hashlib
import json
import re
import zlib
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Protocol, TypeAlias

import msgspec

from .._base.json.encode import encode_json
from .._base.json.tags import CLOSING_TAGS
from .._errors import MisuseError
from .._reply import (
    CHAT_REASONING_KEYS,
    OtherContent,
    Part,
    ReasoningPart,
    TextPart,
    ToolCall,
    VendorData,
    or_no_arguments,
)

# No vendor's signature has a full stop, since base64 has none.
PREFIX = "streamfold1."
SEALED_PREFIX = f"{PREFIX}sealed."

# What a vendor says about a text or a call, and does not need back.
_INCIDENTAL = frozenset(
    ["annotations", "citations", "id", "index", "logprobs", "position", "role", "status", "type"]
)
# An object's fields, a list's one rule, the strings that match a pattern, or a type.
_Rule: TypeAlias = "dict[str, _Rule] | list[_Rule] | re.Pattern[str] | type"

_ID = re.compile(r"\S*")
_REASONING_FIELD = re.compile("|".join(CHAT_REASONING_KEYS))
_FIELD = re.compile(f"{_REASONING_FIELD.pattern}|content|summary|text")
_SIGNATURES: dict[str, _Rule] = dict.fromkeys(
    ["signature", "thoughtSignature", "thought_signature", "encrypted_content", "reasoning_opaque"],
    str,
)
_COMMON: dict[str, _Rule] = {
    **_SIGNATURES,
    **dict.fromkeys(["id", "format"], _ID),
    "status": re.compile("completed|incomplete|in_progress"),
    "phase": re.compile("commentary|final_answer"),
    "extra_content": {**_SIGNATURES, "google": _SIGNATURES},
    "provider_specific_fields": _SIGNATURES,
    "function": _SIGNATURES,
}
# Chat servers repeat the reasoning beside its signature, under these keys.
_COPIES = ("text", "summary", "thinking")
_DETAIL: dict[str, _Rule] = {
    **_COMMON,
    **dict.fromkeys([*_COPIES, "data"], str),
    "type": re.compile(r"reasoning\.(text|summary|encrypted)|(redacted_)?thinking"),
    "index": int,
}
_DETAIL_LISTS = ("reasoning_details", "thinking_blocks")
_DATA: dict[str, _Rule] = {
    **_COMMON,
    **dict.fromkeys(["after", "namespace", "toolset_name"], _ID),
    "type": re.compile("custom|custom_tool_call|function|tool_use"),
    "position": int,
    # Any other caller is a server tool, whose work does not pass.
    "caller": {"type": re.compile("direct")},
    # The list is required in Responses. Its entries quote sources, so none passes.
    "annotations": [],
    "item": {
        **_COMMON,
        **{key: [_DETAIL] for key in _DETAIL_LISTS},
        "after": _ID,
        "type": re.compile("message|reasoning|thought|model_output"),
        "role": re.compile("assistant"),
        "also": [_REASONING_FIELD],
        "thinking_part": {"type": re.compile("thinking"), "closed": bool},
    },
}
_ENCRYPTED_REASONING: dict[tuple[str | None, str], dict[str, _Rule]] = {
    ("anthropic", "redacted_thinking"): {"type": re.compile("redacted_thinking"), "data": str},
    ("bedrock", "redactedContent"): {"redactedContent": str},
}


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
    if isinstance(part, OtherContent):
        native = part.native
        if vendor and seal is None:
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
        vendor = allowed_data(vendor, reasoning) if seal is None else vendor
        entry.dialect, entry.field, entry.data = vendor.dialect, vendor.field, vendor.data
        entry.checksum = checksum(part)
    return entry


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


def allowed_data(vendor: VendorData, reasoning: str | None) -> VendorData:
    """What may pass of a part's vendor data.

    `reasoning` is what the client has of the reply's reasoning, `squeezed`. It is `None` if the
    data is no more hidden from the client than the reasoning is.
    """
    field = vendor.field if vendor.field and _FIELD.fullmatch(vendor.field) else None
    if field == "text":
        return VendorData(vendor.dialect, _think_tags(vendor.data), field)
    data = _matching(vendor.data, _DATA) or {}
    for key in _DETAIL_LISTS if reasoning is not None else ():
        details = data.get("item", {}).get(key, ())
        copy = "".join(detail.get(name, "") for detail in details for name in _COPIES)
        if copy and not (reasoning or "").startswith(squeezed(copy)):
            data["item"][key] = [each for each in details if each.keys().isdisjoint(_COPIES)]
    return VendorData(vendor.dialect, data, field)


def allowed_content(dialect: str | None, kind: str, native: object) -> dict[str, Any] | None:
    """Encrypted reasoning. Other content, such as a search's results, stays on the server."""
    rule = _ENCRYPTED_REASONING.get((dialect, kind))
    kept = rule and _matching(native, rule)
    return kept if rule and kept and kept.keys() == rule.keys() else None


def _think_tags(data: dict[str, Any]) -> dict[str, Any]:
    """`{"before": "<think>\\n", "after": "</think>"}` goes back as text, so it is only tags."""
    before, after = data.get("before"), data.get("after")
    if not (isinstance(before, str) and isinstance(after, str)):
        return {}
    opening, closing = before.strip().lower(), after.strip().lower()
    is_pair = opening in CLOSING_TAGS and closing in ("", CLOSING_TAGS[opening])
    # Some chat templates write the opening tag themselves.
    is_closing = not opening and closing in CLOSING_TAGS.values()
    return {"before": before, "after": after} if is_pair or is_closing else {}


def squeezed(text: str) -> str:
    """Without white space, in which a server's copies of its reasoning differ."""
    return "".join(text.split())


def _matching(value: Any, rule: _Rule) -> Any:
    """The part of `value` that the rule allows, or `None`."""
    if isinstance(rule, dict):
        if not isinstance(value, dict):
            return None
        members = ((key, _matching(value[key], rule[key])) for key in value if key in rule)
        kept = {key: member for key, member in members if member is not None}
        # An object of another type means something else by its other fields.
        return None if "type" in rule and "type" in value and "type" not in kept else kept
    if isinstance(rule, list):
        if not isinstance(value, list):
            return None
        elements = (_matching(element, each) for each in rule for element in value)
        return [element for element in elements if element is not None]
    if isinstance(rule, re.Pattern):
        return value if isinstance(value, str) and rule.fullmatch(value) else None
    is_text = rule is str and isinstance(value, str)
    return value if is_text or type(value) is rule else None
