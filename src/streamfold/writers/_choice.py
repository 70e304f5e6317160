"""Puts the parts of one choice in an order that a client takes, as spans that open and close.

The events come from the builder, so they are numbered and agree with each other.

A text span closes when its part ends, or when a part of another kind begins. A span waits only
behind one that may still grow and that it can't overlap: an earlier text of its own kind, or, in a
format that has one block at a time, an unfinished call.
"""

import hashlib
import uuid
from collections import deque
from typing import Final, final

from .._base.json.encode import encode_json
from .._deltas import _Delta
from .._errors import MisuseError, ProtocolError, TruncatedError
from .._events import PartEnd, ReplyStart, Reset, ToolCallEnd, ToolCallStart
from .._reply import FinishReason, OtherContent, Part, ReasoningPart, ToolCall, or_no_arguments
from ..builder import CallBlock, ChoiceBuilder
from ..builder._internal import REASONING, REFUSAL, TOOL_CALL, GrowingBlock, Replay
from ._formats._ag_ui import AgUiFormat
from ._formats._anthropic import AnthropicFormat
from ._formats._format import BuiltInFormat, ReplyFormat, Settings, Span, SpanState
from ._formats._openai_chat import ChatFormat
from ._formats._openai_responses import ResponsesFormat
from ._formats._vercel_ui import VercelFormat

_FORMATS: dict[str, type[BuiltInFormat]] = {
    "openai-chat": ChatFormat,
    "anthropic": AnthropicFormat,
    "openai-responses": ResponsesFormat,
    "vercel-ui": VercelFormat,
    "ag-ui": AgUiFormat,
}
NO_START: Final = ReplyStart()
_OPENED: Final = (SpanState.OPEN, SpanState.BLANK)


@final
class Message:
    """What the replies of one response share: the format, the bytes not yet taken, and ids."""

    def __init__(self, format: str | ReplyFormat, settings: Settings) -> None:
        if not isinstance(format, ReplyFormat) and format not in _FORMATS:
            names = ", ".join(_FORMATS)
            raise MisuseError(f"there is no reply format {format!r}; the formats are {names}")
        self.format = format if isinstance(format, ReplyFormat) else _FORMATS[format](settings)
        self.settings = settings
        self._pieces: list[bytes] = []
        self.call_ids: set[str] = set()
        self._key = ""
        self._replies = self._ids = 0
        self._unanswered: dict[object, dict[Span, None]] = {}
        """The calls that wait for a result, under each of the ways in which it can name them."""
        for call in settings.context.approved:
            span = Span(TOOL_CALL, name=call.name, part=call, model_id=call.id)
            span.id = span.call_id = call.id or ""
            self.expect_result(span)

    def begin(self, start: ReplyStart) -> None:
        if self._key:
            return
        # A message that spans replies is not named after its first, which may come again.
        id = self.settings.id or (None if self.format.several_replies else start.id)
        seed = id.encode(errors="replace") if id else uuid.uuid4().bytes
        self._key = hashlib.sha256(seed).hexdigest()[:16]
        id, model = id or self.format.id_prefix + self._key, self.settings.model or start.model
        self.write(self.format.begin(ReplyStart(id, model, start.usage, dialect=start.dialect)))

    def begin_reply(self, start: ReplyStart) -> None:
        self.begin(start)
        self._replies += 1
        self._unanswered.clear()
        self.format.reply_start = start
        self.write(self.format.begin_reply(0))

    def write(self, data: bytes) -> None:
        if data:
            self.begin(NO_START)  # The app's own events may come before the first reply.
            self._pieces.append(data)

    def take(self) -> bytes:
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)

    def new_id(self) -> str:
        self._ids += 1
        return f"{self._key}_{self._replies}_{self._ids}"

    def expect_result(self, call: Span) -> None:
        for key in _names_of(call):
            self._unanswered.setdefault(key, {})[call] = None

    def answer(self, call: ToolCall | str) -> Span:
        """Take the span that a result is for. Calls may share an id, or have none."""
        spans = self._unanswered.get(call)
        if not spans and isinstance(call, ToolCall):
            spans = self._unanswered.get((call.id, call.name))  # Its arguments were edited.
        if not spans:
            name = call.name if isinstance(call, ToolCall) else call
            raise MisuseError(f"no call {name!r} in the last reply is waiting for a result")
        span = next(iter(spans))
        for key in _names_of(span):
            self._unanswered.get(key, {}).pop(span, None)
        return span


@final
class ChoiceWriter:
    """Holds everything back until it has a `position`: clients need choices to begin in order."""

    def __init__(self, message: Message, replay: Replay, index: int) -> None:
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
            span = self._span(event.part_index)
            span.item_id = event.item_id or span.item_id
            span.part = None
            self._extend(span, event.delta)
            return span if span._state is SpanState.OPEN else None
        if isinstance(event, PartEnd):
            self._end(self._span(event.part_index), event.part)
        elif isinstance(event, ToolCallStart):
            span = self._by_call[event.index] = self._span(event.part_index)
            span.name, span.item_id, span._model_id = event.name, event.item_id, event.id
            self._queue(span)
        elif isinstance(event, ToolCallEnd):
            span = self._by_call[event.index]
            was_misnamed = span.rank > 0 and span.name != event.call.name
            span.name, span._model_id = event.call.name, event.call.id
            if was_misnamed and not self._restart():
                raise ProtocolError("the name of a call changed after the client was sent it")
            self._end(span, event.call)
        elif isinstance(event, OtherContent):
            if self.position == 0 and not self._is_native(event):
                self._message.write(self._format.other(event))
            if not event.transient and event.vendor is not None:
                self._end(self._span(event.part_index), event)
        elif isinstance(event, Reset) and event.part_index in self._by_part:
            self._reset(self._by_part[event.part_index], event)
        return None

    def finish(self, built: ChoiceBuilder, lists_cut_call: bool) -> FinishReason:
        """Write and close all that is left. Returns the reason, in view of what was written."""
        self.spans.sort(key=lambda span: span._part_index)
        calls = [block for block in built.blocks if isinstance(block, CallBlock)]
        complete = [call for call in calls if call.has_ended()]
        for call in complete:
            self._by_call[call.index].part = call.part()  # A signature can come after its end.

        reason = built.finish_reason or FinishReason.STOP
        if reason is FinishReason.STOP or reason is FinishReason.TOOL_CALLS:
            if lists_cut_call:
                reason = FinishReason.UNFINISHED
            elif len(complete) < len(calls):
                raise TruncatedError("a tool call was cut off, though the model is said to be done")
            elif complete:
                reason = FinishReason.TOOL_CALLS
            elif built.text(REFUSAL):
                reason = FinishReason.REFUSAL
        while self._waiting:
            self._open(self._waiting.popleft())
        for span in self.spans:
            self._close(span)
        return reason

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
        if self.position < 0 or (self._current is not None and self._current.kind is TOOL_CALL):
            return True
        earlier = self._latest.get(span.kind, span)
        return earlier is not span and earlier.part is None and span.kind is not TOOL_CALL

    def _open(self, span: Span) -> None:
        if span.rank > 0 and self._latest[span.kind] is not span:
            raise ProtocolError("a part grew after a later part of its kind was written")
        if self._current is not None:
            self._close(self._current)
        message = self._message
        self._opened += 1
        span.id, span.choice, span.rank = message.new_id(), self.position, self._opened
        span.start = len(span.text)
        span._state = SpanState.BLANK if span.kind is TOOL_CALL else SpanState.OPEN
        if span.kind is TOOL_CALL:
            # Clients find a call by its id, and some servers give every call the same one.
            id = span._model_id and self._format.call_id(span, span._model_id)
            span.call_id = id if id and id not in message.call_ids else f"call_{span.id}"
            message.call_ids.add(span.call_id)
        if span.kind is not TOOL_CALL or not self._format.overlapping_calls:
            self._current = span
        self._latest[span.kind] = span
        message.write(self._format.open(span))
        self._release(span)
        if span.part is not None:
            self._close(span)

    def _release(self, span: Span) -> None:
        text = "".join(span._held)
        if span._state is SpanState.OPEN or not "null".startswith(text.strip()):
            span._state = SpanState.OPEN
            span._held.clear()
            if text and span.prefix:
                self._message.write(span.prefix + encode_json(text) + span.suffix)
            elif text:
                self._message.write(self._format.delta(span, text))

    def _close(self, span: Span) -> None:
        if span._state not in _OPENED:
            return
        span.text = self._text_of(span)
        if span._state is SpanState.BLANK:
            span.text = span.text if span.part is None else or_no_arguments(span.text)
            span._state, span._held = SpanState.OPEN, [span.text]
            self._release(span)
        span._state = SpanState.CLOSED
        if self._current is span:
            self._current = None
        if span.kind is TOOL_CALL:
            self._message.expect_result(span)
        self._message.write(self._format.close(span))

    def _text_of(self, span: Span) -> str:
        if isinstance(span.part, ReasoningPart):
            return span.part.text  # A draft is no longer in the builder.
        block = self._replay.block(self._index, span._part_index)
        return block.render() if isinstance(block, GrowingBlock) else ""

    def _reset(self, span: Span, reset: Reset) -> None:
        is_in_one_piece = span.rank > 0 and span.start == 0 and not span._held
        is_cleared = reset.remains == "" and span.kind is not TOOL_CALL
        if is_cleared and is_in_one_piece and self._format.correct(span, ""):
            self._cleared.add(span)
            span.part, span.text = None, ""
            return
        del self._by_part[reset.part_index]
        # Each restart repeats the reply, so reasoning is not worth a second one.
        is_draft = span.kind is REASONING and self._has_restarted
        if span.rank == 0 or (not is_draft and self._restart()):
            self.spans.remove(span)
            self._waiting = deque([each for each in self._waiting if each is not span])
        elif span.kind is REASONING:
            # Reasoning is not the answer, so its draft can stay, with the revision after it.
            self._end(span, ReasoningPart(reset.voided))
        else:
            raise ProtocolError("the model withdrew content that the client has already been sent")
        self.advance()

    def _restart(self) -> bool:
        """Have the client forget the reply, and queue again what it had seen."""
        seen = [span for span in self.spans if span.rank > 0]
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
            span._state, span.rank, span.text = SpanState.WAITING, 0, ""
        self._waiting = deque([span for span in self.spans if span._state is SpanState.WAITING])
        return True


def _names_of(call: Span) -> tuple[object, ...]:
    """The ways in which a result can name a call."""
    return call.part, (call._model_id, call.name), call._model_id
