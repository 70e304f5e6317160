"""What the dialects have in common in sending a reply's parts back to their vendor.

A part that was edited has lost its vendor data. Whatever was signed together with it is then left
out too, so that the vendor never gets a signature that no longer holds.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias

from .._errors import MisuseError
from .._reply import OtherContent, ReasoningPart
from ..prompt import AssistantPart, AssistantTurn, CacheMark, PastCall, ToolTurn
from ..prompt._internal import expect_mapping
from ._encoding import Encoder, JSONObject

_Group: TypeAlias = tuple[list[AssistantPart], JSONObject | None]

FOREIGN_SIGNATURE = "skip_thought_signature_validator"
"""What Gemini takes in place of a signature, on a call that it did not make."""

THINKING_BUDGET: dict[str, Any] = {
    "effort_field": "thinking.budget_tokens",
    "efforts": (None, 2_048, 8_192, 16_384, 32_768),
    "reasoning_on": {"thinking.type": "enabled"},
    "reasoning_off": {"thinking.type": "disabled"},
}
"""The rules of a Claude that thinks by budget, which other Messages servers copy."""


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


def groups_of(parts: Iterable[AssistantPart]) -> Iterator[_Group]:
    """Put together again the items whose parts are all there, unchanged and in order.

    Each comes with its other fields, which may be signed over its text. A loose part has `None`.
    """
    run: list[AssistantPart] = []  # The parts so far of the item that is being put together.
    for part in parts:
        if isinstance(part, CacheMark):
            continue
        data = {} if isinstance(part, PastCall) else data_of(part)
        position = data.get("position")
        if position != len(run):  # A part is missing, so that item can't be whole.
            yield from _as_loose(run)
            run = []
            if position != 0:
                yield [part], None
                continue
        run.append(part)
        item = data.get("item")
        if isinstance(item, Mapping):  # An item's last part holds its other fields.
            yield run, dict(item)
            run = []
    yield from _as_loose(run)


def _as_loose(parts: list[AssistantPart]) -> list[_Group]:
    return [([part], None) for part in parts]


# Claude's thinking, in the three dialects that carry it


class BlockEncoder(Encoder):
    """Anthropic's format and Bedrock's: the roles alternate, each with a list of blocks."""

    def messages(self) -> list[JSONObject]:
        return alternating(super().messages())

    def results(self, turn: ToolTurn) -> list[JSONObject]:
        return [{"role": "user", "content": super().results(turn)}]

    def drop_trailing_thinking(self, blocks: list[JSONObject]) -> None:
        """Claude refuses thinking that led to nothing, as after a cut-off."""
        while blocks and _is_thinking(blocks[-1]):
            blocks.pop()

    def mark(self, blocks: list[JSONObject], ttl: bool | str | None) -> None:
        if blocks and not _is_thinking(blocks[-1]):
            super().mark(blocks, ttl)

    def valid_parts(self, turn: AssistantTurn) -> Iterable[AssistantPart]:
        """The turn's parts, less thinking that the server would refuse.

        Claude checks a turn's thinking as a sequence, so one void block takes the rest with it.
        """
        unsigned = self.rules.unsigned_reasoning
        if turn.foreign and unsigned != "needed":
            return turn.parts
        parts = list(turn.parts)
        while parts and is_thought(parts[-1]) and not turn.paused:
            parts.pop()  # Cut off, it has no signature, and must not void the blocks before it.
        thoughts = [part for part in parts if isinstance(part, ReasoningPart)]
        if not self._takes_back(thoughts):
            return [part for part in parts if not is_thought(part)]
        if unsigned == "needed" and turn.calls and not thoughts:
            return [ReasoningPart(""), *parts]
        return parts

    def _takes_back(self, thoughts: list[ReasoningPart]) -> bool:
        if self.rules.stale_reasoning == "refused":
            return False
        signatures = [data_of(thought).get("signature") for thought in thoughts]
        if self.rules.unsigned_reasoning == "refused":
            return all(signatures)
        if self.rules.unsigned_reasoning == "taken":
            # An empty signature is how it came. With none at all it was edited, and may have
            # needed the one that it had.
            return None not in signatures
        return True

    def reasoning(self, messages: list[JSONObject]) -> tuple[JSONObject, list[str]]:
        """The fields for Claude's reasoning, and the betas that they need."""
        fields = dict(self.prompt.reasoning)
        has_budget = "budget_tokens" in fields.get("thinking", {})
        if has_budget and _is_in_a_tool_loop_without_thinking(messages):
            fields = {}  # Claude refuses a budget there.
        if self.rules.stale_reasoning == "dropped" and self._sends_own_thinking(messages):
            return dropping_stale_thinking(fields), ["thinking-binding-controls-2026-08-01"]
        return fields, []

    def _sends_own_thinking(self, messages: list[JSONObject]) -> bool:
        turns = [turn for turn in self.prompt.turns if isinstance(turn, AssistantTurn)]
        if not any(turn.parts and not turn.foreign for turn in turns):
            return False
        return any(_is_thinking(block) for message in messages for block in message["content"])


def alternating(messages: list[JSONObject]) -> list[JSONObject]:
    """Merge messages in place, so that none is empty and no role follows itself."""
    merged: list[JSONObject] = []
    for message in messages:
        if merged and merged[-1]["role"] == message["role"]:
            merged[-1]["content"] += message["content"]
        elif message["content"]:
            merged.append(message)
    return merged


def _is_in_a_tool_loop_without_thinking(messages: list[JSONObject]) -> bool:
    """Whether the assistant has begun to answer the user's last words, and not by thinking."""
    opening: JSONObject | None = None
    for message in reversed(messages):
        first_block = message["content"][0]
        if message["role"] == "assistant":
            opening = first_block
        elif not _is_result(first_block):
            break
    return opening is not None and not _is_thinking(opening)


def _is_result(block: JSONObject) -> bool:
    return block.get("type") == "tool_result" or "toolResult" in block


def dropping_stale_thinking(fields: JSONObject) -> JSONObject:
    """Have Claude drop, and not refuse, thinking that was signed under another prompt."""
    binding = {"block_binding": {"prefix_mismatch_behavior": "drop_block"}}
    return fields | {"thinking": {"type": "adaptive", **fields.get("thinking", {}), **binding}}


def _is_thinking(block: JSONObject) -> bool:
    return block.get("type") in ("thinking", "redacted_thinking") or "reasoningContent" in block


def is_thought(part: object) -> bool:
    """Whether a part is reasoning, in words or encrypted as Claude's `redacted_thinking` is."""
    is_hidden = isinstance(part, OtherContent) and part.kind.startswith("redacted")
    return is_hidden or isinstance(part, ReasoningPart)
