"""Folds reply events back into a builder, for `receive_event` and for the writers.

Events may have been filtered or edited on the way, so the deltas decide what a part says. An event
that repeats the part whole adds only its vendor data, which the part drops if the text differs.
The builder emits the events again, numbered and consistent with each other.
"""

from __future__ import annotations

from typing import final

import attrs

from .._base.edits import Items, RemovedText
from .._deltas import ReasoningDelta, TextDelta, ToolCallDelta, _Delta
from .._errors import MisuseError
from .._events import KeepAlive, PartEnd, ReplyDone, ReplyStart, Reset, ToolCallEnd, ToolCallStart
from .._reply import (
    Choice,
    FinishReason,
    OtherContent,
    Part,
    PartKind,
    Reply,
    TextPart,
    ToolCall,
    Usage,
    kind_of,
    without_stale_citations,
)
from ._blocks import COMMENTARY, REASONING, REFUSAL, TEXT, Block, CallBlock, TextBlock
from ._builder import ReplyBuilder
from ._choice import ChoiceBuilder

_CITATION_WORDS = ("citation", "annotation", "grounding")


@final
class Replay:
    def __init__(self, builder: ReplyBuilder, holds_citations: bool = False) -> None:
        self._builder = builder
        self._holds_citations = holds_citations
        self._choices: dict[int, _ChoiceReplay] = {}
        self._given: Reply | None = None
        self._was_started = False
        self._finish_reason: FinishReason | None = None
        """It waits for the end of the input, since the usage may follow it."""

    def take(self, event: object) -> bool:
        """Take text, an event, a `Usage` or a `FinishReason`. True if it was the `ReplyDone`."""
        if type(event) is FinishReason:  # It is a `str` too.
            self._finish_reason = event
        elif isinstance(event, str):
            self._choice(0).add_text(TEXT, TextDelta(event))
        elif isinstance(event, _Delta):
            self._choice(event.choice).add_delta(event)
        elif isinstance(event, PartEnd):
            self._choice(event.choice).end_text(event, self._was_started)
        elif isinstance(event, ToolCallStart):
            self._choice(event.choice).start_call(event)
        elif isinstance(event, ToolCallEnd):
            self._choice(event.choice).end_call(event.index, event.call)
        elif isinstance(event, OtherContent):
            self._choice(event.choice).add_other(event, self._holds_citations)
        elif isinstance(event, Reset):
            self._choice(event.choice).reset(event)
        elif isinstance(event, KeepAlive):
            self._builder.shared.sink.put(event)
        elif isinstance(event, Usage):
            self._builder.usage = event
            self._builder.is_usage_final = True
        elif isinstance(event, ReplyStart):
            self._start(event)
        elif isinstance(event, ReplyDone):
            self._take_ending(event)
            return True
        else:
            raise MisuseError(f"expected text, a reply event or Usage, not {type(event).__name__}")
        return False

    def block(self, choice: int, part_index: int | None) -> Block:
        """The block that has this number in the events that come out."""
        return self._choices[choice].blocks[part_index]

    def conclude(self) -> None:
        """Events that began with a `ReplyStart` and have no `ReplyDone` may have been cut off."""
        for choice in self._choices.values():
            choice.release_citations()
        if self._given is not None:
            return
        for choice in self._choices.values():
            for call in choice.calls.values():
                call.expect_more(self._was_started)
        reason = self._finish_reason
        if self._was_started or reason is not None:
            word = None if reason is None else reason.value
            for builder in self._builder.choices() or [self._builder.choice()]:
                builder.finish(word, reason)

    def break_off(self) -> None:
        """No more events will come, though the model had not finished."""
        for choice in self._choices.values():
            choice.citations.clear()  # Nothing will say whether the text they quote was edited.
        self.conclude()
        for builder in self._builder.choices():
            builder.finish(None)

    def complete(self, reply: Reply) -> Reply:
        """The replayed reply, with what only the `ReplyDone` had, unless events were edited."""
        given = self._given
        if given is None:
            return reply
        originals = {choice.index: choice for choice in given.choices}
        restored = [
            self._choice(choice.index).restore(choice, originals.get(choice.index))
            for choice in reply.choices
        ]
        choices = without_stale_citations(tuple(restored), given.choices)
        return attrs.evolve(reply, choices=choices, native=given.native)

    def _choice(self, index: int) -> _ChoiceReplay:
        choice = self._choices.get(index)
        if choice is None:
            choice = self._choices[index] = _ChoiceReplay(self._builder.choice(index))
        return choice

    def _identify(self, source: ReplyStart | Reply) -> None:
        builder = self._builder
        builder.id = source.id or builder.id
        builder.model = source.model or builder.model
        builder.usage = source.usage or builder.usage
        builder.shared.dialect = source.dialect or builder.shared.dialect

    def _start(self, start: ReplyStart) -> None:
        builder = self._builder
        self._was_started = True
        self._identify(start)
        builder.is_usage_final = start.usage is None
        if not any(choice.blocks for choice in builder.choices()):
            builder.shared.emits_part_ends = True
            builder.shared.sink.put(start)

    def _take_ending(self, done: ReplyDone) -> None:
        builder, reply = self._builder, done.reply
        has_content = any(choice.blocks for choice in builder.choices())
        had_events = self._was_started or len(self._choices) > 0 or has_content
        # A stream of plain text has no other event, so a filter may have left only this one.
        stands_alone = not (had_events or done.was_streamed)
        self._given = reply
        self._identify(reply)
        builder.is_usage_final = True
        for given in reply.choices:
            choice = self._choice(given.index)
            if stands_alone:
                for part in given.parts:
                    choice.add_whole(part, builder.shared.emits_part_ends)
            choice.finish(given)


@final
class _ChoiceReplay:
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
        self._has_part_ends = False
        self._removed = RemovedText()
        self._items = Items()

    def add_delta(self, event: _Delta) -> None:
        if isinstance(event, TextDelta):
            self.add_text(COMMENTARY if event.commentary else TEXT, event)
        elif not isinstance(event, ToolCallDelta):
            self.add_text(REASONING if isinstance(event, ReasoningDelta) else REFUSAL, event)
        elif event.index in self.calls:
            self.calls[event.index].append(_plain(event.delta))
        else:
            raise MisuseError(f"a ToolCallDelta names call {event.index}, which never started")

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
        part, number = end.part, end.part_index
        kind = kind_of(part)
        self._has_part_ends = True
        unclaimed = self._unclaimed.get(kind)
        if number is not None and (number in self._numbered or not (unclaimed and part.text)):
            block = self._text_block(kind, number)
        elif unclaimed and part.text:
            block = next(iter(unclaimed))
            del unclaimed[block]
        elif not part.text or not was_started:
            # Readers number their parts, so this one was made by hand and never had deltas.
            self.add_whole(part, True)
            return
        else:
            return
        is_intact = block.render() == part.text
        if kind is TEXT or kind is COMMENTARY:
            self._removed.add(part.text, block.render())
            self.release_citations(is_intact)
        vendor = part.vendor
        if vendor is not None and is_intact:
            data = self._removed.checked(self._items.checked(block.part_index or 0, vendor.data))
            vendor = vendor if data is vendor.data else attrs.evolve(vendor, data=data)
        elif vendor is not None:
            self._items.note(block.part_index or 0)
        if is_intact or block.size() > 0:
            block.end_with(vendor, True)

    def start_call(self, start: ToolCallStart) -> None:
        number = self._free(start.part_index)
        call = self._builder.open_tool_call(None, None, start.default and "{}", part_index=number)
        self.calls[start.index] = call
        self._started.add(call)
        self._register(call, start.part_index)
        call.item_id = start.item_id
        # A stream that numbers its parts also says which calls are whole. Brackets can't tell.
        call.expect_more(start.part_index is not None)
        call.identify(start.id, start.name)

    def end_call(self, index: int, whole: ToolCall) -> None:
        call = self.calls.get(index)
        if call is None or (
            call.has_ended() and (call not in self._started or call.id != whole.id)
        ):
            call = self.calls[index] = self._builder.open_tool_call(None, None)
            self._register(call, None)
            item_id = whole.vendor and whole.vendor.data.get("id")
            call.item_id = item_id if isinstance(item_id, str) else None
        call.identify(whole.id, whole.name)
        if whole.name != call.name and whole.name.startswith(call.name):
            call.rename(whole.name)
        if call.is_empty() and self._numbered.get(call.part_index or 0) is not call:
            call.append(_plain(whole.arguments))  # It was made by hand, and never had deltas.
        call.vendor = whole.vendor
        if whole.complete:
            # Free text may leave a quote open, and the source has said that it is whole.
            call.is_json = call.is_json and not (whole.vendor and whole.arguments == call.render())
            call.expect_more(False)
            call.end()
        else:
            call.expect_more(True)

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
            kind = PartKind(reset.kind)
            for block in [block for block in self._builder.blocks if block.kind is kind]:
                self._withdraw(block, None)
            # A reply that starts again uses the same numbers for other parts.
            numbered = self._numbered.items()
            self._numbered = {number: each for number, each in numbered if each.kind is not kind}
            self.add_text(kind, TextDelta(reset.kept))

    def finish(self, given: Choice) -> None:
        builder = self._builder
        if self.citations:
            said = [part.text for part in given.parts if isinstance(part, TextPart)]
            shown = [block.render() for block in builder.blocks if block.kind in (TEXT, COMMENTARY)]
            self._removed.add_parts(said, shown)
        finals = {(call.id, call.name): call for call in given.tool_calls}
        for call in self.calls.values():
            final = finals.get((call.id, call.name))
            if final is not None:
                call.expect_more(not final.complete)
                if final.vendor is not None and final.arguments == call.render():
                    call.sign(final.vendor)  # A signature can come after the call's end.
        if all(call.name for call in self.calls.values()):
            # A call with no name has no events. Without it, the reply would look whole.
            for final in given.tool_calls:
                if not final.name:
                    builder.open_tool_call(final.id, None)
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

    def _reset_call(self, reset: Reset) -> None:
        call = self.calls.get(reset.index or 0)
        if call is None:
            return
        if reset.remains is None:
            del self.calls[reset.index or 0]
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
        if not isinstance(block, TextBlock) or reset.remains is None:
            self._withdraw(block, number)
        elif reset.remains and reset.voided in ("", block.render()):
            # Readers send the new text as deltas. Text here has passed no filter, so it may only
            # replace text that was not edited.
            self._builder.correct(block, _plain(reset.remains))
        else:
            self._builder.clear(block)

    def _withdraw(self, block: Block, number: int | None) -> None:
        if number is not None:
            self._numbered.pop(number, None)
        if isinstance(block, TextBlock):
            self._unclaimed.get(block.kind, {}).pop(block, None)
        self._builder.withdraw(block)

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
