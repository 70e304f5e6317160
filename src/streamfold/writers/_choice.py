"""Puts the parts of one choice in an order that a client takes, as spans that open and close.

The events come from the builder, so they are numbered and agree with each other.

A text span closes when its part ends, or when a part of another kind begins. A span waits only
behind one that may still grow and that it can't overlap: an earlier text of its own kind, or, in a
format that has one block at a time, an unfinished call.
"""

from collections import deque
from typing import Final, final

from .._base.json.encode import encode_json
from .._deltas import _Delta
from .._errors import ProtocolError, TruncatedError
from .._events import PartEnd, Reset, ToolCallEnd, ToolCallStart
from .._reply import FinishReason, OtherContent, Part, ReasoningPart, or_no_arguments
from ..builder import CallBlock, ChoiceBuilder
from ..builder._internal import REASONING, REFUSAL, TOOL_CALL, EventReplay, GrowingBlock
from ._formats._format import Span, SpanState
from ._message import OutgoingMessage

_OPENED: Final = (SpanState.OPEN, SpanState.BLANK)


@final
class ChoiceWriter:
    """Holds everything back until it has a `position`: clients need choices to begin in order."""

    def __init__(self, message: OutgoingMessage, replay: EventReplay, index: int) -> None:
        self.position = -1
        """The index that the client is told."""
        self.spans: list[Span] = []
        self._message = message
        self._format = message.format
        self._replay = replay
        self._index = index
        self._by_part: dict[int | None, Span] = {}
        self._by_call: dict[int, Span] = {}
        self._waiting: deque[Span] = deque()
        self._current: Span | None = None
        """The open span that must close before another opens."""
        self._latest: dict[str, Span] = {}
        """The span of each kind that was opened last."""
        self._cleared: set[Span] = set()
        """Those that the format corrects in place. The next delta of each is its new text."""
        self._opened = 0
        self._has_restarted = False

    def take(self, event: object) -> Span | None:
        """Write an event. For a delta, returns its span if more text can go straight out."""
        if isinstance(event, _Delta):
            return self._take_delta(event)
        if isinstance(event, PartEnd):
            self._end(self._span(event.part_index), event.part)
        elif isinstance(event, ToolCallStart):
            self._start_call(event)
        elif isinstance(event, ToolCallEnd):
            self._end_call(event)
        elif isinstance(event, OtherContent):
            self._take_other(event)
        elif isinstance(event, Reset):
            self._reset(event)
        return None

    def finish(self, built: ChoiceBuilder, lists_cut_call: bool) -> FinishReason:
        """Write and close all that is left. Returns the reason, in view of what was written."""
        self.spans.sort(key=lambda span: span._part_index)
        calls = [block for block in built.blocks if isinstance(block, CallBlock)]
        for call in calls:
            if call.has_ended():
                self._by_call[call.index].part = call.part()  # A signature can come after its end.
        reason = _true_reason(built, calls, lists_cut_call)
        while self._waiting:
            self._open(self._waiting.popleft())
        for span in self.spans:
            self._close(span)
        return reason

    # The events

    def _take_delta(self, delta: _Delta) -> Span | None:
        span = self._span(delta.part_index)
        span.item_id = delta.item_id or span.item_id
        span.part = None
        self._extend(span, delta.delta)
        return span if span._state is SpanState.OPEN else None

    def _start_call(self, start: ToolCallStart) -> None:
        span = self._by_call[start.index] = self._span(start.part_index)
        span.name = start.name
        span.item_id = start.item_id
        span._model_id = start.id
        self._queue(span)

    def _end_call(self, end: ToolCallEnd) -> None:
        span = self._by_call[end.index]
        was_misnamed = span.was_shown and span.name != end.call.name
        span.name = end.call.name
        span._model_id = end.call.id
        if was_misnamed and not self._restart():
            raise ProtocolError("the name of a call changed after the client was sent it")
        self._end(span, end.call)

    def _take_other(self, content: OtherContent) -> None:
        if self.position == 0 and not self._is_native(content):
            self._message.write(self._format.other(content))
        goes_back_to_vendor = not content.transient and content.vendor is not None
        if goes_back_to_vendor:
            self._end(self._span(content.part_index), content)

    # A span's way from waiting to closed

    def _span(self, part_index: int | None) -> Span:
        if part_index not in self._by_part:
            kind = self._replay.block(self._index, part_index).kind
            self._by_part[part_index] = Span(kind, part_index=part_index or 0)
            self.spans.append(self._by_part[part_index])
        return self._by_part[part_index]

    def _is_native(self, content: OtherContent) -> bool:
        return content.vendor is not None and content.vendor.dialect == self._format.native_content

    def _extend(self, span: Span, text: str) -> None:
        if span in self._cleared:
            self._cleared.remove(span)
            span.text = text
            self._format.correct(span, text)
            return
        span._held.append(text)
        if span._state not in _OPENED:
            self._queue(span)
        elif span._state is SpanState.OPEN or not text.isspace():
            self._release(span)

    def _end(self, span: Span, part: Part) -> None:
        span.part = part
        self._close(span)
        # These get a block of their own though they have no text.
        is_signed = isinstance(part, ReasoningPart) and part.vendor is not None
        is_native = isinstance(part, OtherContent) and self._is_native(part)
        if span._state is SpanState.NEW and (is_signed or is_native):
            self._queue(span)
        self.advance()

    def _queue(self, span: Span) -> None:
        if span._state is SpanState.NEW:
            self._waiting.append(span)
        elif span._state is SpanState.CLOSED:
            self._waiting.appendleft(span)  # It goes on before those that wait for its end.
        span._state = SpanState.WAITING
        self.advance()

    def advance(self) -> None:
        while self._waiting and not self._must_wait(self._waiting[0]):
            self._open(self._waiting.popleft())

    def _must_wait(self, span: Span) -> bool:
        is_behind_call = self._current is not None and self._current.kind is TOOL_CALL
        if self.position < 0 or is_behind_call:
            return True
        if span.kind is TOOL_CALL:
            return False
        # Clients join the texts of a kind, so they must come in order.
        earlier = self._latest.get(span.kind, span)
        return earlier is not span and earlier.part is None

    def _open(self, span: Span) -> None:
        if span.was_shown and self._latest[span.kind] is not span:
            raise ProtocolError("a part grew after a later part of its kind was written")
        if self._current is not None:
            self._close(self._current)
        self._opened += 1
        span.id = self._message.new_id()
        span.choice = self.position
        span.rank = self._opened
        span.start = len(span.text)
        if span.kind is TOOL_CALL:
            span._state = SpanState.BLANK
            span.call_id = self._take_call_id(span)
        else:
            span._state = SpanState.OPEN
        if span.kind is not TOOL_CALL or not self._format.overlapping_calls:
            self._current = span
        self._latest[span.kind] = span
        self._message.write(self._format.open(span))
        self._release(span)
        if span.part is not None:
            self._close(span)

    def _take_call_id(self, span: Span) -> str:
        """Clients find a call by its id, and some servers give none, or every call the same."""
        id = self._format.call_id(span, span._model_id) if span._model_id else ""
        if not id or id in self._message.call_ids:
            id = f"call_{span.id}"
        self._message.call_ids.add(id)
        return id

    def _release(self, span: Span) -> None:
        """Write the text that the span holds, unless it is arguments that may still be `null`."""
        text = "".join(span._held)
        if span._state is not SpanState.OPEN and "null".startswith(text.strip()):
            return
        span._state = SpanState.OPEN
        span._held.clear()
        if not text:
            return
        if span.prefix:
            self._message.write(span.prefix + encode_json(text) + span.suffix)
        else:
            self._message.write(self._format.delta(span, text))

    def _close(self, span: Span) -> None:
        if span._state not in _OPENED:
            return
        span.text = self._text_of(span)
        if span._state is SpanState.BLANK:
            self._write_blank_arguments(span)
        span._state = SpanState.CLOSED
        if self._current is span:
            self._current = None
        if span.kind is TOOL_CALL:
            self._message.expect_result(span)
        self._message.write(self._format.close(span))

    def _write_blank_arguments(self, call: Span) -> None:
        """A whole call with no arguments, or with `null`, gets `{}`. A cut one stays as it came."""
        if call.part is not None:
            call.text = or_no_arguments(call.text)
        call._state = SpanState.OPEN
        call._held = [call.text]
        self._release(call)

    def _text_of(self, span: Span) -> str:
        if isinstance(span.part, ReasoningPart):
            return span.part.text  # A draft is no longer in the builder.
        block = self._replay.block(self._index, span._part_index)
        return block.render() if isinstance(block, GrowingBlock) else ""

    # Taking something back

    def _reset(self, reset: Reset) -> None:
        span = self._by_part.get(reset.part_index)
        if span is None or self._correct_in_place(span, reset):
            return
        del self._by_part[reset.part_index]
        # Each restart repeats the reply, so a revision of reasoning is not worth a second one.
        is_revision = span.kind is REASONING and reset.remains is not None
        is_worth_restart = not (is_revision and self._has_restarted)
        if not span.was_shown or (is_worth_restart and self._restart()):
            self.spans.remove(span)
            self._waiting = deque([each for each in self._waiting if each is not span])
        elif span.kind is REASONING:
            # Reasoning is not the answer, so its draft can stay, with the revision after it.
            self._end(span, ReasoningPart(reset.voided))
        else:
            raise ProtocolError("the model withdrew content that the client has already been sent")

    def resume_after_resets(self) -> None:
        if not self.spans and self.position == 0:
            self._message.write(self._format.withdraw_other())
        self.advance()

    def _correct_in_place(self, span: Span, reset: Reset) -> bool:
        """Whether the format has cleared the span's text, and takes the next delta in its place."""
        is_in_one_piece = span.was_shown and span.start == 0 and not span._held
        is_cleared = reset.remains == "" and span.kind is not TOOL_CALL
        if not (is_cleared and is_in_one_piece and self._format.correct(span, "")):
            return False
        self._cleared.add(span)
        span.part = None
        span.text = ""
        return True

    def _restart(self) -> bool:
        """Have the client forget the reply, and queue again what it had seen, if that can be."""
        seen = [span for span in self.spans if span.was_shown]
        may_have_run = any(span.kind is TOOL_CALL and span.part is not None for span in seen)
        restart = None if may_have_run else self._format.restart()
        if restart is None:
            return False
        self._message.write(restart)
        self._has_restarted = True
        self._current = None
        self._latest.clear()
        for span in seen:
            self._message.call_ids.discard(span.call_id)
            span._held = [self._text_of(span)]
            span._state = SpanState.WAITING
            span.rank = 0
            span.text = ""
        self._waiting = deque([span for span in self.spans if span._state is SpanState.WAITING])
        return True


def _true_reason(
    built: ChoiceBuilder, calls: list[CallBlock], lists_cut_call: bool
) -> FinishReason:
    """Servers say "stop" after a call or a refusal too, and even after a call that was cut off."""
    reason = built.finish_reason or FinishReason.STOP
    if reason is not FinishReason.STOP and reason is not FinishReason.TOOL_CALLS:
        return reason
    if lists_cut_call:
        return FinishReason.UNFINISHED
    if not all(call.has_ended() for call in calls):
        raise TruncatedError("a tool call was cut off, though the model is said to be done")
    if calls:
        return FinishReason.TOOL_CALLS
    return FinishReason.REFUSAL if built.text(REFUSAL) else reason
