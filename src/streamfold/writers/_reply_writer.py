"""The machine that writes reply events in a client's format."""

from __future__ import annotations

import hashlib
import uuid
from collections.abc import Callable
from typing import Any, final

from .._deltas import ReasoningDelta, RefusalDelta, TextDelta, ToolCallDelta, _Delta
from .._errors import MisuseError, ProviderError, StreamfoldError, TruncatedError
from .._events import (
    KeepAlive,
    PartEnd,
    ReplyDone,
    ReplyEvent,
    ReplyStart,
    Reset,
    ToolCallEnd,
    ToolCallStart,
)
from .._reply import Choice, FinishReason, OtherContent, Reply, ToolCall, Usage
from ._choice import ChoiceWriter, Output
from ._faults import ErrorResponse, Fault
from ._frames import encode_json
from ._span import Span
from ._values import CustomEvent, Ending, ToolOutput
from ._writer import Writer
from .formats import ReplyFormat, format_named

_IN_A_CHOICE = (
    TextDelta,
    ReasoningDelta,
    RefusalDelta,
    ToolCallDelta,
    PartEnd,
    ToolCallStart,
    ToolCallEnd,
    OtherContent,
    Reset,
)


@final
class ReplyWriter(Writer[ReplyEvent | ToolOutput | CustomEvent]):
    """Writes reply events as "openai-chat", "anthropic", "openai-responses", "vercel-ui", "ag-ui".

    `id` and `model` replace the reply's own. `thread_id` is AG-UI's, and `created` is the time in
    OpenAI's formats. `describe_error` gives the words that a client sees for a failure.
    """

    def __init__(
        self,
        format: str | ReplyFormat,
        *,
        id: str | None = None,
        model: str | None = None,
        thread_id: str | None = None,
        created: int = 0,
        describe_error: Callable[[BaseException], str] | None = None,
    ) -> None:
        super().__init__(describe_error)
        if isinstance(format, str):
            format = format_named(format, id, thread_id, created)
        self.headers.update(format.headers)
        self._format = format
        self._output = Output(format)
        self._id = id
        self._model = model
        self._key = ""
        self._replies = 0
        self._in_reply = False
        self._choices: list[ChoiceWriter] = []
        self._early: dict[int, list[Any]] = {}
        """The events of choices that wait for a lower one, since clients need them in order."""
        self._endings: list[Ending] = []
        self._usage: Usage | None = None
        # The open span that the last event extended, if that was a delta.
        self._hot: Span | None = None
        self._hot_type: object = None

    def _write(self, event: ReplyEvent | ToolOutput | CustomEvent) -> bytes:
        span = self._hot
        if span is not None and type(event) is self._hot_type:
            text = _continuation(span, event)
            if len(text) > 0:
                span.size += len(text)
                return span.prefix + encode_json(text) + span.suffix
        self._hot = None
        try:
            self._take(event)
        except MisuseError:
            raise
        except StreamfoldError as error:
            return self._give_up(error)
        return self._output.take()

    def _take(self, event: Any) -> None:
        if isinstance(event, _IN_A_CHOICE):
            if not self._in_reply:
                self._start_reply(ReplyStart())
            self._route(event)
        elif isinstance(event, ReplyStart):
            if not self._in_reply:
                self._start_reply(event)
            elif any(choice.spans for choice in self._choices):
                raise TruncatedError("a reply began before the last one had ended")
        elif isinstance(event, ReplyDone):
            self._end_reply(event.reply)
        elif isinstance(event, KeepAlive):
            self._output.pieces.append(self._format.keep_alive())
        elif isinstance(event, CustomEvent):
            data = self._format.custom(event)
            if data and not self._key:
                self._begin(ReplyStart())
            self._output.pieces.append(data)
        elif isinstance(event, ToolOutput):
            self._write_result(event)
        else:
            raise MisuseError(f"a ReplyWriter takes reply events, not {type(event).__name__}")

    def _route(self, event: Any) -> None:
        index: int = event.choice
        if index < len(self._choices):
            self._apply(self._choices[index], event)
        elif self._format.several_choices:
            self._early.setdefault(index, []).append(event)
        # Choice 0 is there from the start, so only its content shows that the reply has one.
        while len(self._choices) in self._early and self._choices[0].spans:
            self._catch_up(len(self._choices), len(self._choices))

    def _catch_up(self, index: int, source: int) -> None:
        """Write, as the choice at `index`, the events that waited under the index `source`."""
        if index == len(self._choices):
            self._add_choice(index)
        for event in self._early.pop(source, []):
            self._apply(self._choices[index], event)

    def _apply(self, choice: ChoiceWriter, event: Any) -> None:
        if isinstance(event, TextDelta):
            kind = "commentary" if event.commentary else "text"
            span = choice.add_text(kind, event)
        elif isinstance(event, ReasoningDelta):
            span = choice.add_text("reasoning", event)
        elif isinstance(event, RefusalDelta):
            span = choice.add_text("refusal", event)
        elif isinstance(event, ToolCallDelta):
            span = choice.add_arguments(event.index, event.delta)
        else:
            self._hot = None
            if isinstance(event, PartEnd):
                choice.end_text(event.part, event.part_index)
            elif isinstance(event, ToolCallStart):
                choice.start_call(event)
            elif isinstance(event, ToolCallEnd):
                choice.end_call(event.index, event.call)
            elif isinstance(event, OtherContent):
                choice.add_other(event)
            else:
                choice.reset(event)
            return
        self._hot = span if span.is_open and len(span.prefix) > 0 else None
        self._hot_type = type(event)

    def _add_choice(self, index: int) -> None:
        self._choices.append(ChoiceWriter(self._output, index))
        self._output.pieces.append(self._format.begin_reply(index))

    def _begin(self, start: ReplyStart) -> None:
        # A message that spans replies is not named after its first, which may come again.
        id = self._id or (None if self._format.several_replies else start.id)
        seed = id.encode(errors="replace") if id else uuid.uuid4().bytes
        self._key = hashlib.sha256(seed).hexdigest()[:16]
        id = id or self._format.id_prefix + self._key
        named = ReplyStart(id, self._model or start.model, start.usage, dialect=start.dialect)
        self._output.pieces.append(self._format.begin(named))

    def _start_reply(self, start: ReplyStart) -> None:
        if not self._key:
            self._begin(start)
        self._replies += 1
        self._output.stem = f"{self._key}_{self._replies}"
        self._in_reply = True
        self._choices = []
        self._add_choice(0)

    def _end_reply(self, reply: Reply) -> None:
        if not self._in_reply:
            self._start_reply(ReplyStart(reply.id, reply.model, dialect=reply.dialect))
        self._usage = reply.usage if self._usage is None else self._usage + reply.usage
        choices = list(reply.choices if self._format.several_choices else reply.choices[:1])
        # A hand-made reply may list fewer choices than its events had.
        begun = [at for at, writer in enumerate(self._choices) if writer.spans]
        choices += map(Choice, ([*begun, *sorted(self._early)] or [0])[len(choices) :])
        self._endings = []
        # A choice that never had its turn takes the next free index.
        for index, choice in enumerate(choices):
            self._catch_up(index, choice.index)
            writer = self._choices[index]
            word = choice.native_finish_reason
            if choice.finish_reason is FinishReason.ERROR:
                raise ProviderError(f"the provider says that the output is unusable ({word})")
            reason = writer.finish(choice)
            said = None if word is None else str(word)
            id, spans = self._output.new_id(), tuple(writer.spans)
            ending = Ending(id, reason, said, reply.dialect, self._usage, index, spans)
            self._endings.append(ending)
            self._output.pieces.append(self._format.end_reply(ending))
        self._in_reply = False
        self._hot = None
        if not self._format.several_replies:
            self._output.pieces.append(self._format.end(self._endings))
            self._finish()

    def _write_result(self, result: ToolOutput) -> None:
        span = self._choices[0].answer(result.call) if self._choices else None
        if span is None:
            name = result.call.name if isinstance(result.call, ToolCall) else result.call
            raise MisuseError(f"no call {name!r} in the last reply is waiting for a result")
        self._output.pieces.append(self._format.result(span, result))

    def _is_whole(self) -> bool:
        return self._replies > 0 and not self._in_reply

    def _write_ending(self) -> bytes:
        try:
            data = self._format.end(self._endings)
        except StreamfoldError as error:
            return self.fail(error)
        self._finish()
        return data

    def _write_fault(self, fault: Fault) -> bytes:
        if not self._key:
            self._begin(ReplyStart())
        self._output.pieces.append(self._format.fail(fault))
        return self._output.take()

    def _write_keep_alive(self) -> bytes:
        return self._format.keep_alive()

    def _refusal(self, fault: Fault, headers: dict[str, str]) -> ErrorResponse:
        return self._format.error_response(fault, headers)


def _continuation(span: Span, event: object) -> str:
    """The text of a delta of the span's own type, if it is for that span."""
    # This runs once per token, so it reads the slots behind the events' read-only properties.
    if isinstance(event, ToolCallDelta):
        is_same = event._index == span.call_index and event._choice == span.choice
        return event._delta if is_same else ""
    if isinstance(event, TextDelta) and event._commentary != (span.kind != "text"):
        return ""
    assert isinstance(event, _Delta)
    is_same = event._part_index == span.part_index and event._choice == span.choice
    return event._delta if is_same else ""
