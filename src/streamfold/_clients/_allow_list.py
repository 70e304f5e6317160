"""What may pass in a plain token, which anyone can read or forge.

A provider acts on vendor data with the server's rights. So only opaque strings, ids, and copies of
reasoning that the client already has pass, on the way out and again on the way in.
"""

import re
from typing import Any, TypeAlias

from .._base.json.tags import CLOSING_TAGS, closes
from .._reply import CHAT_REASONING_KEYS, VendorData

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


def allowed_data(vendor: VendorData, reasoning: str | None) -> VendorData:
    """What may pass of a part's vendor data.

    `reasoning` is what the client has of the reply's reasoning, `squeezed`. It is `None` if the
    data is no more hidden from the client than the reasoning is.
    """
    if vendor.field == "text":
        return VendorData(vendor.dialect, _think_tags(vendor.data), vendor.field)
    field = vendor.field if vendor.field and _FIELD.fullmatch(vendor.field) else None
    data = _matching(vendor.data, _DATA) or {}
    if reasoning is not None and "item" in data:
        _drop_unseen_copies(data["item"], reasoning)
    return VendorData(vendor.dialect, data, field)


def allowed_content(dialect: str | None, kind: str, native: object) -> dict[str, Any] | None:
    """Encrypted reasoning. Other content, such as a search's results, stays on the server."""
    rule = _ENCRYPTED_REASONING.get((dialect, kind))
    if rule is None:
        return None
    kept = _matching_object(native, rule)
    return kept if kept is not None and kept.keys() == rule.keys() else None


def squeezed(text: str) -> str:
    """Without white space, in which a server's copies of its reasoning differ."""
    return "".join(text.split())


def _drop_unseen_copies(item: dict[str, Any], reasoning: str) -> None:
    """Drop details such as `{"text": "Hm.", "signature": "c2"}` if the client never saw "Hm."."""
    for key in _DETAIL_LISTS:
        details = item.get(key, ())
        copy = "".join(detail.get(name, "") for detail in details for name in _COPIES)
        if not reasoning.startswith(squeezed(copy)):
            item[key] = [detail for detail in details if detail.keys().isdisjoint(_COPIES)]


def _think_tags(data: dict[str, Any]) -> dict[str, Any]:
    """`{"before": "<think>\\n", "after": "</think>"}` goes back as text, so it is only tags."""
    before = data.get("before")
    after = data.get("after")
    if not (isinstance(before, str) and isinstance(after, str)):
        return {}
    opening = before.strip().lower()
    closing = after.strip().lower()
    is_pair = opening in CLOSING_TAGS and (not closing or closes(opening, closing))
    # Some chat templates write the opening tag themselves.
    is_closing = not opening and closing in CLOSING_TAGS.values()
    return {"before": before, "after": after} if is_pair or is_closing else {}


def _matching(value: Any, rule: _Rule) -> Any:
    """The part of `value` that the rule allows, or `None`."""
    if isinstance(rule, dict):
        return _matching_object(value, rule)
    if isinstance(rule, list):
        return _matching_list(value, rule)
    if isinstance(rule, re.Pattern):
        return value if isinstance(value, str) and rule.fullmatch(value) else None
    is_text = rule is str and isinstance(value, str)
    return value if is_text or type(value) is rule else None


def _matching_object(value: object, rules: dict[str, _Rule]) -> dict[str, Any] | None:
    if not isinstance(value, dict):
        return None
    members = {key: _matching(member, rules[key]) for key, member in value.items() if key in rules}
    if "type" in members and members["type"] is None:
        return None  # An object of another type means something else by its other fields.
    return {key: member for key, member in members.items() if member is not None}


def _matching_list(value: object, rules: list[_Rule]) -> list[Any] | None:
    """`rules` has the one rule for all elements. With no rule, no element passes."""
    if not isinstance(value, list):
        return None
    elements = [_matching(element, rule) for rule in rules for element in value]
    return [element for element in elements if element is not None]
