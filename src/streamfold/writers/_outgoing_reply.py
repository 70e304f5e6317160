"""One reply while it is being written.

Each event goes through a builder, so what is written is what the deltas carried, however the events
were edited. The builder emits them again, numbered and consistent, for the `ChoiceWriter`s.
"""

import re
from typing import Final, final

import attrs

from .._base.limits import NO_LIMITS
from .._base.machine import Outbox
from .._errors import ProviderError, TruncatedError
from .._events import ReplyDone, ReplyStart, Reset
from .._reply import Choice, FinishReason, OtherContent, Reply, Usage
from ..builder import ChoiceBuilder, ReplyBuilder
from ..builder._internal import REASONING, EventReplay
from ._choice import ChoiceWriter
from ._formats._format import Ending, Span
from ._formats._links import without_unsent_sources
from ._message import OutgoingMessage

# A server can put anything in its finish reason, such as a key. A client gets only a plain word.
_PLAIN_WORD: Final = re.compile("[A-Za-z_]{1,40}")


@final
class OutgoingReply:
    def __init__(self, message: OutgoingMessage, start: ReplyStart) -> None:
        message.begin_reply(start)
        self._message = message
        self._builder = ReplyBuilder(limits=NO_LIMITS)
        self._built = Outbox()
        self._builder.shared.sink = self._built
        self.replay = EventReplay(self._builder, holds_citations=True)
        self._choices: dict[int, ChoiceWriter] = {}
        self._begun_choices = 0
        self._written_choices = slice(None if message.format.several_choices else 1)
        self._is_done = False
        self._content_without_part: list[OtherContent] = []
        """Such as a search's sources, which some dialects keep only in `native`."""
        self._last_shown: Reply | None = None
        """The reply before a `Reset` that the client could not be told of."""

    def as_sent(self) -> Reply:
        if self._last_shown is not None:
            return self._last_shown
        reply = self.replay.complete(self._builder.build())
        reply = attrs.evolve(reply, choices=reply.choices[self._written_choices])
        if not self._is_done:
            return as_unfinished(reply)
        return without_unsent_sources(reply, self._content_without_part)

    def take(self, event: object) -> Span | None:
        """Write an event. For a delta, returns its span if more text can go straight out."""
        if isinstance(event, ReplyStart) and self._has_content():
            raise TruncatedError("a reply began before the last one had ended")
        if isinstance(event, Reset) and event.kind != "tool-call":
            self._last_shown = self.as_sent()
        self.replay.take(event)
        span = self._write_built_events()
        self._last_shown = None
        return span

    def end_reasoning(self) -> None:
        """End the last reasoning, in a stream that has no `PartEnd` to say that it is over."""
        for block in reversed(self._builder.choice().blocks):
            if block.kind is REASONING:
                block.stop()
                break
        self._write_built_events()

    def end(self, done: ReplyDone, earlier_usage: Usage | None) -> list[Ending]:
        """`earlier_usage` is that of the message's other replies."""
        for choice in done.reply.choices[self._written_choices]:
            if choice.finish_reason is FinishReason.ERROR:
                word = choice.native_finish_reason
                raise ProviderError(f"the provider says that the output is unusable ({word})")
        self.replay.take(done)
        self.replay.conclude()
        self._is_done = True
        return self._end_choices(done.reply, earlier_usage)

    def stop(self, earlier_usage: Usage | None) -> list[Ending]:
        self.replay.break_off()
        return self._end_choices(Reply(dialect=self._builder.shared.dialect), earlier_usage)

    def _has_content(self) -> bool:
        """A reply may start again once a `Reset` has withdrawn all that it had."""
        blocks = [block for choice in self._builder.choices() for block in choice.blocks]
        return any(block.part() is not None for block in blocks)

    def _write_built_events(self) -> Span | None:
        events = self._built.events
        self._built.events = []
        span = None
        had_reset = False
        for event in events:
            kind = type(event)
            if kind is ReplyStart:
                continue
            if kind is Reset:
                had_reset = True
            elif kind is OtherContent and event.vendor is None and event.choice == 0:
                self._content_without_part.append(event)
            span = self._choice(event.choice).take(event)
        if had_reset:
            # Only now, or a restart would send again the parts that the next `Reset` withdraws.
            for writer in self._choices.values():
                writer.resume_after_resets()
        return span

    def _end_choices(self, given: Reply, earlier_usage: Usage | None) -> list[Ending]:
        self._builder.close()
        self._write_built_events()
        usage = given.usage if earlier_usage is None else earlier_usage + given.usage
        cut = {choice.index for choice in given.choices if _has_cut_call(choice)}
        choices = self._builder.choices()[self._written_choices] or [self._builder.choice()]
        return [self._end_choice(built, built.index in cut, given, usage) for built in choices]

    def _end_choice(
        self, built: ChoiceBuilder, lists_cut_call: bool, given: Reply, usage: Usage | None
    ) -> Ending:
        writer = self._choices.get(built.index) or self._add_choice(built.index)
        if writer.position < 0:
            self._begin_choice(writer)  # It never had its turn, so it takes the next free index.
        ending = Ending(
            reason=writer.finish(built, lists_cut_call),
            id=self._message.new_id(),
            word=_plain_word(built.native_finish_reason),
            dialect=given.dialect,
            usage=usage,
            choice=writer.position,
            spans=tuple(writer.spans),
        )
        if not self._is_done:
            ending = as_stopped(ending)
        self._message.write(self._message.format.end_reply(ending))
        return ending

    def _choice(self, index: int) -> ChoiceWriter:
        writer = self._choices.get(index)
        if writer is None:
            writer = self._add_choice(index)
            self._begin_choices_in_turn()
        return writer

    def _add_choice(self, index: int) -> ChoiceWriter:
        writer = self._choices[index] = ChoiceWriter(self._message, self.replay, index)
        return writer

    def _begin_choices_in_turn(self) -> None:
        """Clients need the choices to begin in order, so choice 1 waits for choice 0."""
        while self._begun_choices in self._choices:
            if self._begun_choices > 0 and not self._message.format.several_choices:
                return
            self._begin_choice(self._choices[self._begun_choices])

    def _begin_choice(self, writer: ChoiceWriter) -> None:
        if self._begun_choices > 0:  # The first began with the reply.
            self._message.write(self._message.format.begin_reply(self._begun_choices))
        writer.position = self._begun_choices
        writer.advance()
        self._begun_choices += 1


def as_unfinished(reply: Reply) -> Reply:
    """With no finish reason at all, `check` would take the reply for whole."""
    choices = reply.choices or (Choice(),)
    marked = [attrs.evolve(choice, finish_reason=FinishReason.OTHER) for choice in choices]
    return attrs.evolve(reply, choices=tuple(marked))


def as_stopped(ending: Ending) -> Ending:
    return attrs.evolve(ending, reason=FinishReason.UNFINISHED, word="cancelled", stopped=True)


def _has_cut_call(choice: Choice) -> bool:
    return not all(call.complete for call in choice.tool_calls)


def _plain_word(said: object) -> str | None:
    return said if isinstance(said, str) and _PLAIN_WORD.fullmatch(said) else None
