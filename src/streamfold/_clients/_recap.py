"""Writes a posted `useChat` message as a stream again, for a page that joins its continuation.

A page that reconnects empties the message at the first `start`. The response to an approval begins
with the result of a call that an earlier response made, so by itself it would fail there. A second
`start` empties nothing, so the recap and then the response give the whole message.
"""

from collections.abc import Mapping
from typing import Any

import msgspec

from .._base.json.encode import encode_json
from ..writers._internal import is_safe_link, sse

_AS_THEY_ARE = ("file", "source-url", "source-document")

_Part = Mapping[str, Any]


def recap_of(message: Mapping[str, Any]) -> bytes:
    """Give it a message that `read_request` has accepted."""
    frames = [sse("start", messageId=message.get("id"), messageMetadata=message.get("metadata"))]
    for index, part in enumerate(message.get("parts") or ()):
        frames.append(_write_part(part, f"recap-{index}"))
    return b"".join(frames)


def _write_part(part: _Part, id: str) -> bytes:
    kind = part.get("type") or ""
    if kind == "step-start":
        return sse("start-step")
    if kind in ("text", "reasoning"):
        return _write_text(part, kind, part.get("id") or id)
    if kind == "dynamic-tool" or kind.startswith("tool-"):
        return _write_call(part, kind) + _write_approval(part) + _write_outcome(part)
    if kind.startswith("data-"):
        return sse(kind, id=part.get("id"), data=_as_json(part.get("data")))
    # The other pages of a chat may be other people's, so a posted link is checked.
    if kind in _AS_THEY_ARE and ("url" not in part or is_safe_link(part["url"])):
        keys = ("sourceId", "url", "title", "mediaType", "filename")
        return sse(kind, **{key: part.get(key) for key in keys})
    return b""


def _write_text(part: _Part, kind: str, id: str) -> bytes:
    start = sse(f"{kind}-start", id=id, providerMetadata=part.get("providerMetadata"))
    delta = sse(f"{kind}-delta", id=id, delta=part.get("text") or "")
    return start + delta + sse(f"{kind}-end", id=id)


def _write_call(part: _Part, kind: str) -> bytes:
    """There is no `tool-input-available`, at which the page would run its own tool again."""
    id = part.get("toolCallId")
    is_dynamic = kind == "dynamic-tool"
    start = sse(
        "tool-input-start",
        toolCallId=id,
        toolName=part.get("toolName") if is_dynamic else kind.removeprefix("tool-"),
        dynamic=is_dynamic or None,
        providerMetadata=part.get("callProviderMetadata"),
    )
    arguments = encode_json(part.get("input", {})).decode()
    return start + sse("tool-input-delta", toolCallId=id, inputTextDelta=arguments)


def _write_approval(part: _Part) -> bytes:
    approval = part.get("approval")
    if not isinstance(approval, Mapping):
        return b""
    id = approval.get("id")
    request = sse("tool-approval-request", approvalId=id, toolCallId=part.get("toolCallId"))
    if approval.get("approved") is None:
        return request
    answer = {"approved": approval["approved"], "reason": approval.get("reason")}
    return request + sse("tool-approval-response", approvalId=id, **answer)


def _write_outcome(part: _Part) -> bytes:
    id = part.get("toolCallId")
    match part.get("state"):
        case "output-available":
            return sse("tool-output-available", toolCallId=id, output=_as_json(part.get("output")))
        case "output-error":
            return sse("tool-output-error", toolCallId=id, errorText=part.get("errorText") or "")
        case "output-denied":
            return sse("tool-output-denied", toolCallId=id)
        case _:
            return b""


def _as_json(value: object) -> msgspec.Raw:
    """`sse` would leave out a field whose value is `None`, and these must be there as null."""
    return msgspec.Raw(encode_json(value))
