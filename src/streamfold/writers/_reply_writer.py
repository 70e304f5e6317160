"""The machine that writes reply events in a client's format.

Each event goes through the builder, so what is written is what the deltas carried, however the
events were edited. `ChoiceWriter` orders the parts, and a `ReplyFormat` makes the bytes.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, Final, final

from .._deltas import TextDelta, _Delta, is_same_part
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
from .._machine import Outbox
from .._reply import Choice, FinishReason, OtherContent, Reply, Usage
from ..builder._replay import replay_into
from ._choice import ChoiceWriter, Message
from ._faults import Fault
from ._frames import encode_strictly
from ._span import Span
from ._tokens import Seal
from ._values import ApprovalRequest, ClientContext, CustomEvent, Ending, ToolOutput
from ._writer import Writer
from .formats import ReplyFormat, Settings

_IN_A_REPLY: Final = (_Delta, PartEnd, ToolCallStart, ToolCallEnd, OtherContent, Reset, ReplyStart)
_NO_START: Final = ReplyStart()
# A server can put anything in its finish reason, such as a key. A client gets only a plain word.
_PLAIN_WORD: Final = re.compile("[A-Za-z_]{1,40}")


@final
class ReplyWriter(Writer[ReplyEvent | ToolOutput | ApprovalRequest | CustomEvent]):
    """Writes reply events as "openai-chat", "anthropic", "openai-responses", "vercel-ui", "ag-ui".

    `id` and `model` replace the reply's own. `thread_id` is AG-UI's, and `created` is the time in
    OpenAI's formats. `describe_error` gives the words that a client sees for a failure. `seal`
    encrypts the tokens. `context` is what the client asked for, which `asked.writer()` fills in.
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
        seal: Seal | None = None,
        context: ClientContext | None = None,
    ) -> None:
        super().__init__(describe_error)
        self._given_format = format
        self._settings = Settings(id, model, thread_id, created, seal, context or ClientContext())
        self._message = Message(format, self._settings)
        self._format = self._message.format
        self.headers.update(self._format.headers)
        self._reply: _Reply | None = None
        self._endings: list[Ending] = []
        # The last delta that the builder took, its span if that is open, and the texts since.
        self._last: _Delta = TextDelta("")
        self._growing: Span | None = None
        self._run: list[str] = []

    def whole(self, reply: Reply) -> dict[str, Any]:
        """The JSON body for a client that did not ask for a stream, in the three vendor formats.

        Where a stream would end in an error, this raises it. Give that to `error_response`.
        """
        message = Message(self._given_format, self._settings)
        return message.format.whole(_Reply(message, _start_of(reply)).end(reply, None))

    def close(self) -> bytes:
        """End the body. Before the last event, that is a failure. After the ending, it is empty."""
        if self.finished or self._reply is not None or not self._endings:
            return super().close()
        try:
            return self._end()
        except StreamfoldError as error:
            return self.fail(error)

    def _write(self, event: object) -> bytes:
        span = self._growing
        try:
            # Most events only continue the last one's part, so the builder gets their text later.
            if span is not None and isinstance(event, _Delta) and is_same_part(self._last, event):
                text = event._delta
                try:
                    encoded: bytes = encode_strictly(text)
                except UnicodeEncodeError:
                    text = ""  # The builder holds half a character until its other half comes.
                if len(text) > 0:
                    self._run.append(text)
                    if len(span.prefix) > 0:
                        return b"%b%b%b" % (span.prefix, encoded, span.suffix)
                    return self._format.delta(span, text)
            if self._reply is not None and self._run:
                self._reply.replay.extend("".join(self._run))
                self._run.clear()
            self._growing = None
            self._take(event)
        except MisuseError:
            raise
        except StreamfoldError as error:
            return self._give_up(error)
        return self._message.take()

    def _take(self, event: object) -> None:
        message, format = self._message, self._format
        if isinstance(event, _IN_A_REPLY):
            start = event if isinstance(event, ReplyStart) else _NO_START
            self._reply = self._reply or _Reply(message, start)
            span = self._reply.take(event)
            if isinstance(event, _Delta):
                self._growing, self._last = span, event
        elif isinstance(event, ReplyDone):
            reply = self._reply or _Reply(message, _start_of(event.reply))
            earlier = self._endings[0].usage if self._endings else None
            self._reply, self._endings = None, reply.end(event.reply, earlier)
            message.pieces.append(b"" if format.several_replies else self._end())
        elif isinstance(event, KeepAlive):
            message.pieces.append(format.keep_alive())
        elif isinstance(event, CustomEvent):
            message.add(format.custom(event))
        elif isinstance(event, ToolOutput):
            message.add(format.result(message.answer(event.call), event))
        elif isinstance(event, ApprovalRequest):
            message.add(format.ask_approval(message.answer(event.call)))
        else:
            raise MisuseError(f"a ReplyWriter takes reply events, not {type(event).__name__}")

    def _end(self) -> bytes:
        data = self._format.end(self._endings)
        self._finish()
        return data

    def _write_fault(self, fault: Fault) -> bytes:
        self._message.begin(_NO_START)
        return self._message.take() + self._format.fail(fault)

    def _write_keep_alive(self) -> bytes:
        return self._format.keep_alive()

    def _error_body(self, fault: Fault) -> object:
        return self._format.error_body(fault)


@final
class _Reply:
    """One reply: its builder, and a writer for each of its choices."""

    def __init__(self, message: Message, start: ReplyStart) -> None:
        message.begin_reply(start)
        self._message = message
        self._built = Outbox()
        self.replay = replay_into(self._built)
        self._choices: dict[int, ChoiceWriter] = {}
        self._begun = 0

    def take(self, event: object) -> Span | None:
        """Write an event. For a delta, returns its span if more text can go straight out."""
        if isinstance(event, ReplyStart) and self._choices:
            raise TruncatedError("a reply began before the last one had ended")
        self.replay.take(event)
        return self._write_built()

    def end(self, given: Reply, earlier: Usage | None) -> list[Ending]:
        """`earlier` is the usage of the message's other replies."""
        message, usage = self._message, given.usage if earlier is None else earlier + given.usage
        written = slice(None if message.format.several_choices else 1)
        for choice in given.choices[written]:
            if choice.finish_reason is FinishReason.ERROR:
                word = choice.native_finish_reason
                raise ProviderError(f"the provider says that the output is unusable ({word})")
        self.replay.take(ReplyDone(given))
        choices = self.replay.finish().choices or (Choice(),)
        self._write_built()
        cut = {each.index for each in given.choices if not all(c.complete for c in each.tool_calls)}
        endings: list[Ending] = []
        for choice in choices[written]:
            writer = self._choice(choice.index)
            if writer.position < 0:
                self._begin(writer)  # It never had its turn, so it takes the next free index.
            reason = writer.finish(choice, choice.index in cut)
            said = choice.native_finish_reason
            word = said if isinstance(said, str) and _PLAIN_WORD.fullmatch(said) else None
            id, spans = message.new_id(), tuple(writer.spans)
            endings.append(Ending(id, reason, word, given.dialect, usage, writer.position, spans))
            message.pieces.append(message.format.end_reply(endings[-1]))
        return endings

    def _write_built(self) -> Span | None:
        events, self._built.events = self._built.events, []
        span, several = None, self._message.format.several_choices
        for event in events:
            if not isinstance(event, ReplyStart):
                writer = self._choice(event.choice)
                while self._begun in self._choices and (several or self._begun == 0):
                    self._begin(self._choices[self._begun])
                span = writer.take(event)
        return span

    def _choice(self, index: int) -> ChoiceWriter:
        if index not in self._choices:
            self._choices[index] = ChoiceWriter(self._message, self.replay, index)
        return self._choices[index]

    def _begin(self, writer: ChoiceWriter) -> None:
        if self._begun > 0:
            self._message.pieces.append(self._message.format.begin_reply(self._begun))
        writer.begin(self._begun)
        self._begun += 1


def _start_of(reply: Reply) -> ReplyStart:
    if not isinstance(reply, Reply):
        raise MisuseError(f"expected a Reply, not {type(reply).__name__}")
    return ReplyStart(reply.id, reply.model, dialect=reply.dialect)
