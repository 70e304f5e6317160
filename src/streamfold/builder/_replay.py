"""Folds reply events back into a builder, for `receive_event` and for the writers.

Events may have been filtered or edited on the way, so the deltas decide what a part says. An event
that repeats the part whole adds only its vendor data, which the part drops if the text differs.
The builder emits the events again, numbered and consistent with each other.
"""

from __future__ import annotations

from typing import final

import attrs

from .._deltas import TextDelta, _Delta
from .._errors import MisuseError
from .._events import KeepAlive, PartEnd, ReplyDone, ReplyStart, Reset, ToolCallEnd, ToolCallStart
from .._reply import (
    FinishReason,
    OtherContent,
    Reply,
    Usage,
    without_stale_citations,
)
from ._blocks import TEXT, Block
from ._builder import ReplyBuilder
from ._choice_replay import ChoiceReplay


@final
class EventReplay:
    def __init__(self, builder: ReplyBuilder, holds_citations: bool = False) -> None:
        self._builder = builder
        self._holds_citations = holds_citations
        self._choices: dict[int, ChoiceReplay] = {}
        self._given: Reply | None = None
        """What the `ReplyDone` had, once it has come."""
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

    def _choice(self, index: int) -> ChoiceReplay:
        choice = self._choices.get(index)
        if choice is None:
            choice = self._choices[index] = ChoiceReplay(self._builder.choice(index))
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
        builder = self._builder
        reply = done.reply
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
