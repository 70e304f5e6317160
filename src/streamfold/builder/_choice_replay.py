"""Folds the events of one choice back into its builder. `_replay.py` has the rules."""

from __future__ import annotations

from typing import final

import attrs

from .._base.edits import Items, RemovedText
from .._deltas import ReasoningDelta, TextDelta, ToolCallDelta, _Delta
from .._errors import MisuseError
from .._events import PartEnd, Reset, ToolCallStart
from .._reply import Choice, OtherContent, Part, PartKind, TextPart, ToolCall, VendorData, kind_of
from ._blocks import COMMENTARY, REASONING, REFUSAL, TEXT, Block, CallBlock, TextBlock
from ._choice import MANY_PARTS, ChoiceBuilder

_CITATION_WORDS = ("citation", "annotation", "grounding")


@final
class ChoiceReplay:
    def __init__(self, builder: ChoiceBuilder) -> None:
        self.blocks: dict[int | None, Block] = {}
        """By the number that each has in the events that come out."""
        self.calls: dict[int, CallBlock] = {}
        """By the index that each has in the events that come in."""
        self.citations: list[OtherContent] = []
        """Those that wait until the text that they may quote is known to be unedited."""
        self._builder = builder
        self._numbered: dict[int, Block] = {}
        """By the number that each has in the events that come in."""
        self._unclaimed: dict[PartKind, dict[TextBlock, None]] = {}
        """The blocks of deltas that had no number, until a `PartEnd` claims them."""
        self._started: set[CallBlock] = set()
        self._cleared_early: set[Block] = set()
        """The blocks that were cleared with many others, whose own `Reset` is yet to come."""
        self._has_part_ends = False
        self._removed = RemovedText()
        self._items = Items()

    def add_delta(self, event: _Delta) -> None:
        if isinstance(event, TextDelta):
            self.add_text(COMMENTARY if event.commentary else TEXT, event)
        elif isinstance(event, ToolCallDelta):
            self._add_arguments(event)
        else:
            self.add_text(REASONING if isinstance(event, ReasoningDelta) else REFUSAL, event)

    def add_text(self, kind: PartKind, event: _Delta) -> None:
        number = event.part_index
        if number is None:
            block = self._builder.add_text(_plain(event.delta), kind)
            self._unclaimed.setdefault(kind, {})[block] = None
            self.blocks[block.part_index] = block
        else:
            block = self._text_block(kind, number)
            block.item_id = event.item_id
            block.append(_plain(event.delta))

    def end_text(self, end: PartEnd, was_started: bool) -> None:
        self._has_part_ends = True
        block = self._block_ended_by(end)
        if block is not None:
            self._end_block(block, end.part.text, end.part.vendor)
        elif not end.part.text or not was_started:
            # Readers number their parts, so this one was made by hand and never had deltas.
            self.add_whole(end.part, True)

    def start_call(self, start: ToolCallStart) -> None:
        number = self._free(start.part_index)
        # Any other default would be arguments that no delta has carried.
        default = "{}" if start.default else ""
        call = self._builder.open_tool_call(None, None, default, part_index=number)
        self.calls[start.index] = call
        self._started.add(call)
        self._register(call, start.part_index)
        call.item_id = start.item_id
        # A stream that numbers its parts also says which calls are whole. Brackets can't tell.
        call.expect_more(start.part_index is not None)
        call.identify(start.id, start.name)

    def end_call(self, index: int, whole: ToolCall) -> None:
        call = self.calls.get(index)
        if call is None or self._is_another_call(call, whole):
            call = self.calls[index] = self._open_call_without_start(whole)
        call.identify(whole.id, whole.name)
        if whole.name != call.name and whole.name.startswith(call.name):
            call.rename(whole.name)  # The name came in pieces.
        was_numbered = self._numbered.get(call.part_index or 0) is call
        if call.is_empty() and not was_numbered:
            call.append(_plain(whole.arguments))  # It was made by hand, and never had deltas.
        call.vendor = whole.vendor
        call.expect_more(not whole.complete)
        if not whole.complete:
            return
        if whole.vendor is not None and whole.arguments == call.render():
            # Free text may leave a quote open, and the source has said that it is whole.
            call.is_json = False
        call.end()

    def add_other(self, other: OtherContent, holds_citations: bool = False) -> None:
        if not other.transient:
            number = self._free(other.part_index)
            block = self._builder.add_other(
                other.kind, other.native, other.vendor, part_index=number
            )
            self._register(block, other.part_index)
            if other.vendor is not None:
                self._items.checked(block.part_index or 0, other.vendor.data)
        elif holds_citations and any(word in other.kind for word in _CITATION_WORDS):
            self.citations.append(other)
        else:
            self._builder.announce(other.kind, other.native)

    def release_citations(self, is_text_intact: bool = True) -> None:
        citations, self.citations = self.citations, []
        for citation in citations:
            if is_text_intact and not self._removed.is_quoted_in(citation.native):
                self._builder.announce(citation.kind, citation.native)

    def add_whole(self, part: Part, emits_end: bool) -> None:
        """Add a part that no delta has carried."""
        if isinstance(part, ToolCall):
            self.end_call(-1 - len(self.calls), part)
        elif isinstance(part, OtherContent):
            self.add_other(attrs.evolve(part, part_index=None))
        else:
            block = self._builder.open_text(kind_of(part))
            self._register(block, None)
            block.append(_plain(part.text))
            block.end_with(part.vendor, emits_end or part.vendor is not None)

    def reset(self, reset: Reset) -> None:
        if reset.kind == "tool-call":
            self._reset_call(reset)
        elif reset.part_index is not None:
            self._reset_part(reset, reset.part_index)
        elif reset.kind != "other" and reset.kind != "preview":
            self._reset_kind(PartKind(reset.kind), reset.kept)

    def finish(self, given: Choice) -> None:
        """Take what only the `ReplyDone` says of this choice."""
        builder = self._builder
        if self.citations:
            said = [part.text for part in given.parts if isinstance(part, TextPart)]
            shown = [block.render() for block in builder.blocks if block.kind in (TEXT, COMMENTARY)]
            self._removed.add_parts(said, shown)
        self._settle_calls(given.tool_calls)
        self._add_nameless_calls(given.tool_calls)
        builder.continuation_token = given.continuation_token
        if given.finish_reason or given.native_finish_reason:
            builder.finish(given.native_finish_reason, given.finish_reason)

    def restore(self, replayed: Choice, given: Choice | None) -> Choice:
        """Deltas alone carry no vendor data. If they say what `given` does, it has the parts."""
        if given is None or _content(given) != _content(replayed):
            return replayed
        if self._has_part_ends and all(call.name for call in given.tool_calls):
            return replayed
        return attrs.evolve(replayed, parts=given.parts)

    # Texts

    def _block_ended_by(self, end: PartEnd) -> TextBlock | None:
        """The block with the part's number, or else the oldest one whose deltas had no number."""
        kind = kind_of(end.part)
        number = end.part_index
        unclaimed = self._unclaimed.get(kind)
        if unclaimed and end.part.text and number not in self._numbered:
            block = next(iter(unclaimed))
            del unclaimed[block]
            return block
        return None if number is None else self._text_block(kind, number)

    def _end_block(self, block: TextBlock, original: str, vendor: VendorData | None) -> None:
        """`original` is the part's text before any edit, which is what `vendor` is good for."""
        is_intact = block.render() == original
        if block.kind is TEXT or block.kind is COMMENTARY:
            self._removed.add(original, block.render())
            self.release_citations(is_intact)
        number = block.part_index or 0
        if vendor is not None and is_intact:
            vendor = self._without_copies_of_edits(number, vendor)
        elif vendor is not None:
            self._items.note(number)
        if is_intact or block.size() > 0:
            block.end_with(vendor, True)

    def _without_copies_of_edits(self, number: int, vendor: VendorData) -> VendorData:
        """An intact part's data may quote an earlier part that was edited."""
        data = self._removed.checked(self._items.checked(number, vendor.data))
        return vendor if data is vendor.data else attrs.evolve(vendor, data=data)

    # Calls

    def _add_arguments(self, delta: ToolCallDelta) -> None:
        call = self.calls.get(delta.index)
        if call is None:
            raise MisuseError(f"a ToolCallDelta names call {delta.index}, which never started")
        call.append(_plain(delta.delta))

    def _is_another_call(self, earlier: CallBlock, whole: ToolCall) -> bool:
        """Ends that are made by hand may all have the index 0. A reader may repeat an end."""
        is_repeated_end = earlier in self._started and earlier.id == whole.id
        return earlier.has_ended() and not is_repeated_end

    def _open_call_without_start(self, whole: ToolCall) -> CallBlock:
        call = self._builder.open_tool_call(None, None)
        self._register(call, None)
        item_id = None if whole.vendor is None else whole.vendor.data.get("id")
        call.item_id = item_id if isinstance(item_id, str) else None
        return call

    def _settle_calls(self, listed_calls: tuple[ToolCall, ...]) -> None:
        """The reply says which calls are whole, and has any signature that came after an end."""
        by_identity = {(listed.id, listed.name): listed for listed in listed_calls}
        for call in self.calls.values():
            listed = by_identity.get((call.id, call.name))
            if listed is None:
                continue
            call.expect_more(not listed.complete)
            if listed.vendor is not None and listed.arguments == call.render():
                call.sign(listed.vendor)

    def _add_nameless_calls(self, listed_calls: tuple[ToolCall, ...]) -> None:
        """A call with no name has no events. Without it, the reply would look whole."""
        has_them_already = not all(call.name for call in self.calls.values())
        for listed in listed_calls:
            if not (listed.name or has_them_already):
                self._builder.open_tool_call(listed.id, None)

    # Resets

    def _reset_kind(self, kind: PartKind, kept: str) -> None:
        for block in [block for block in self._builder.blocks if block.kind is kind]:
            self._withdraw(block, None)
        # A reply that starts again uses the same numbers for other parts.
        numbered = self._numbered.items()
        self._numbered = {number: each for number, each in numbered if each.kind is not kind}
        self.add_text(kind, TextDelta(kept))

    def _reset_call(self, reset: Reset) -> None:
        index = reset.index or 0
        call = self.calls.get(index)
        if call is None:
            return
        if reset.remains is None:
            del self.calls[index]
            self._withdraw(call, reset.part_index)
            return
        call.void()
        # Text after a call's end voids it, and has no delta. It stays only with unedited arguments.
        streamed = call.render()
        if streamed and reset.remains.startswith(streamed):
            call.append(reset.remains[len(streamed) :])

    def _reset_part(self, reset: Reset, number: int) -> None:
        # Deltas that lost their numbers on the way are given the same ones again, as a rule.
        block = self._numbered.get(number) or self.blocks.get(number)
        if block is None or block.kind != reset.kind:
            return
        if isinstance(block, TextBlock) and self._begins_mass_revision(reset, block):
            self._cleared_early.update(self._builder.clear_all(block.kind))
        was_cleared = block in self._cleared_early
        self._cleared_early.discard(block)
        if not isinstance(block, TextBlock) or reset.remains is None:
            self._withdraw(block, number)
        elif reset.remains and reset.voided in ("", block.render()):
            # Readers send the new text as deltas. Text here has passed no filter, so it may only
            # replace text that was not edited.
            self._builder.correct(block, _plain(reset.remains))
        elif not was_cleared or block.size() > 0:
            self._builder.clear(block)

    def _begins_mass_revision(self, reset: Reset, block: TextBlock) -> bool:
        """Whether, in a reply of many parts, a reader says that no text of this kind stands."""
        voids_all = reset.voided != "" and reset.kept == "" and not reset.remains
        return voids_all and block.size() > 0 and len(self._builder.blocks) > MANY_PARTS

    def _withdraw(self, block: Block, number: int | None) -> None:
        if number is not None:
            self._numbered.pop(number, None)
        if isinstance(block, TextBlock):
            self._unclaimed.get(block.kind, {}).pop(block, None)
        self._builder.withdraw(block)

    # Numbers

    def _text_block(self, kind: PartKind, number: int) -> TextBlock:
        block = self._numbered.get(number)
        if not isinstance(block, TextBlock) or block.kind is not kind:
            block = self._builder.open_text(kind, part_index=self._free(number))
            self._register(block, number)
        return block

    def _free(self, number: int | None) -> int | None:
        """A part keeps its number, unless one that came without a number has taken it."""
        return None if number in self.blocks else number

    def _register(self, block: Block, number: int | None) -> None:
        self.blocks[block.part_index] = block
        if number is not None:
            self._numbered[number] = block


def _plain(text: str) -> str:
    """msgspec refuses a subclass of `str`, such as LangChain's `chunk.text`, so none is kept."""
    return text if type(text) is str else str.__str__(text)


def _content(choice: Choice) -> tuple[object, ...]:
    """What a choice says, however its text is split into parts."""
    others = [part for part in choice.parts if isinstance(part, OtherContent)]
    calls = [call for call in choice.tool_calls if call.name]
    return choice.text, choice.reasoning, choice.refusal, calls, others
