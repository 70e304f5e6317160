"""What the dialects have in common in sending a reply's parts back to their vendor.

A part that was edited has lost its vendor data. Whatever was signed together with it is then left
out too, so that the vendor never gets a signature that no longer holds.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import attrs

from .._errors import MisuseError, ProtocolError
from .._reply import OtherContent, ReasoningPart, Reply
from ..prompt import (
    AssistantPart,
    AssistantTurn,
    CacheMark,
    PastCall,
    Prompt,
    Rules,
    expect_mapping,
)
from ._encoding import JSONObject

FOREIGN_SIGNATURE = "skip_thought_signature_validator"
"""What Gemini takes in place of a signature, on a call that it did not make."""

THINKING_BUDGET: dict[str, Any] = {
    "effort_field": "thinking.budget_tokens",
    "efforts": (None, 2_048, 8_192, 16_384, 32_768),
    "reasoning_on": {"thinking.type": "enabled"},
    "reasoning_off": {"thinking.type": "disabled"},
}
"""The rules of a Claude that thinks by budget, which other Messages servers copy."""

BINDING_BETA = "thinking-binding-controls-2026-08-01"


def continuation_token(reply: Reply) -> str:
    if reply.choices and (token := reply.choices[0].continuation_token):
        return token
    raise ProtocolError("the provider asks for a continuation, but sent no token for it")


def data_of(part: AssistantPart) -> Mapping[str, Any]:
    """A part's vendor data. It is empty if the part was edited."""
    return {} if isinstance(part, CacheMark) or part.vendor is None else part.vendor.data


def native_of(part: OtherContent) -> JSONObject:
    """A piece of the vendor's message. It may have come back through a client, changed."""
    native = expect_mapping(part.native, f"the native of the part {part.kind!r}")
    is_input = native.get("type") in ("user_input", "system_input")
    if is_input or native.get("role") not in (None, "assistant"):
        raise MisuseError(f"the part {part.kind!r} is not something that the assistant said")
    return dict(native)


def field_of(part: AssistantPart) -> str | None:
    return None if isinstance(part, CacheMark) or part.vendor is None else part.vendor.field


def extras_of(part: AssistantPart) -> JSONObject:
    """The vendor's own fields of a part, without what says where the part stood."""
    return {key: value for key, value in data_of(part).items() if key not in ("position", "item")}


@attrs.frozen
class Group:
    """Parts that the vendor sent as one item, or one part that stands alone."""

    parts: list[AssistantPart]
    item: Mapping[str, Any] | None = None
    """The item's other fields, which may be signed over its text. None after an edit."""


def groups_of(parts: Iterable[AssistantPart]) -> Iterator[Group]:
    """Put together again the items whose parts are all there, unchanged and in order."""
    run: list[AssistantPart] = []
    for part in parts:
        if isinstance(part, CacheMark):
            continue
        data = {} if isinstance(part, PastCall) else data_of(part)
        if data.get("position") != len(run):
            yield from (Group([loose]) for loose in run)
            run = []
        if data.get("position") != len(run):
            yield Group([part])
        elif isinstance(data.get("item"), Mapping):
            yield Group([*run, part], data["item"])
            run = []
        else:
            run.append(part)
    yield from (Group([loose]) for loose in run)


# Claude's thinking, in the three dialects that carry it


def is_thinking(block: JSONObject) -> bool:
    """Of a block of Anthropic's or of Bedrock's."""
    return block.get("type") in ("thinking", "redacted_thinking") or "reasoningContent" in block


def without_trailing_thinking(blocks: list[JSONObject]) -> list[JSONObject]:
    """Drop thinking that led to nothing, as after a cut-off: Claude refuses it."""
    while blocks and is_thinking(blocks[-1]):
        blocks.pop()
    return blocks


def with_valid_thinking(turn: AssistantTurn, rules: Rules) -> list[AssistantPart]:
    """The turn's parts, less thinking that the server would refuse.

    Claude checks a turn's thinking blocks as a sequence, so one void block takes the rest with it.
    """
    parts = list(turn.parts)
    if turn.foreign and rules.unsigned_reasoning != "needed":
        return parts
    while parts and _is_thought(parts[-1]) and not turn.paused:
        parts.pop()  # Cut off, it has no signature, and must not void the blocks before it.
    if rules.unsigned_reasoning != "needed" and not any(map(_is_thought, parts)):
        return parts
    signatures = [
        data_of(part).get("signature") for part in parts if isinstance(part, ReasoningPart)
    ]
    is_valid = {
        "refused": all(signatures),
        "taken": None not in signatures,  # Else it was edited, and may have needed its signature.
        "needed": True,
    }[rules.unsigned_reasoning]
    if not is_valid or rules.stale_reasoning == "refused":
        return [part for part in parts if not _is_thought(part)]
    if rules.unsigned_reasoning == "needed" and turn.calls and not signatures:
        return [ReasoningPart(""), *parts]
    return parts


def _is_thought(part: AssistantPart) -> bool:
    is_hidden = isinstance(part, OtherContent) and part.kind.startswith("redacted")
    return is_hidden or isinstance(part, ReasoningPart)


def dropping_stale_thinking(fields: JSONObject) -> JSONObject:
    """Have Claude drop, and not refuse, thinking that was signed under another prompt."""
    binding = {"block_binding": {"prefix_mismatch_behavior": "drop_block"}}
    return fields | {"thinking": {"type": "adaptive", **fields.get("thinking", {}), **binding}}


def reasoning_for(prompt: Prompt, messages: list[JSONObject]) -> tuple[JSONObject, bool]:
    """The fields for Claude's reasoning, and whether they need `BINDING_BETA`."""
    fields = dict(prompt.reasoning)
    if "budget_tokens" in fields.get("thinking", {}):
        # Claude refuses a budget inside a tool loop that does not begin with thinking.
        opening = None
        for message in reversed(messages):
            first = message["content"][0]
            if message["role"] == "assistant":
                opening = first
            elif "toolResult" not in first and first.get("type") != "tool_result":
                break
        fields = fields if opening is None or is_thinking(opening) else {}
    blocks = (block for message in messages for block in message["content"])
    binds = prompt.rules.stale_reasoning == "dropped" and any(map(is_thinking, blocks))
    return dropping_stale_thinking(fields) if binds else fields, binds
