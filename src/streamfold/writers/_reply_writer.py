"""The machine that writes reply events in a client's format.

Each event goes through the builder, so what is written is what the deltas carried, however the
events were edited. `ChoiceWriter` orders the parts, and a `ReplyFormat` makes the bytes.
"""

from __future__ import annotations

import hashlib
import re
import uuid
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
from .._reply import Choice, FinishReason, OtherContent, PartKind, Reply, Usage
from ..builder._replay import replay_into
from ._choice import ChoiceWriter, Output
from ._faults import Fault
from ._frames import encode_text
from ._span import Span
from ._tokens import Seal
from ._values import ApprovalRequest, ClientContext, CustomEvent, Ending, ToolOutput
from ._writer import Writer
from .formats import FORMATS, ReplyFormat
from .formats._format import Settings

_NO_DELTA: Final = TextDelta("")
_IN_A_CHOICE: Final = (_Delta, PartEnd, ToolCallStart, ToolCallEnd, OtherContent, Reset)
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
        self._message = _Message(format, self._settings)
        self._format = self._message.output.format
        self.headers.update(self._format.headers)
        # The last delta that the builder took, its span if that is open, and the texts since.
        self._last: _Delta = _NO_DELTA
        self._growing: Span | None = None
        self._run: list[str] = []

    def whole(self, reply: Reply) -> dict[str, Any]:
        """The JSON body for a client that did not ask for a stream, in the three vendor formats.

        Where a stream would end in an error, this raises it. Give that to `error_response`.
        """
        if not isinstance(reply, Reply):
            raise MisuseError(f"whole takes a Reply, not {type(reply).__name__}")
        message = _Message(self._given_format, self._settings)
        message.take(ReplyDone(reply))
        return message.output.format.whole(message.endings)

    def _write(self, event: object) -> bytes:
        message, span = self._message, self._growing
        try:
            # Most events only continue the last one's part, so the builder gets their text later.
            if span is not None and isinstance(event, _Delta) and is_same_part(self._last, event):
                data = _more_of(span, event._delta, self._format)
                if data is not None:
                    self._run.append(event._delta)
                    return data
            self._growing = None
            if message.reply is not None and self._run:
                message.reply.replay.extend("".join(self._run))
                self._run.clear()
            span = message.take(event)
            if isinstance(event, _Delta):
                self._growing, self._last = span, event
            elif message.endings and not self._format.several_replies:
                message.output.pieces.append(self._format.end(message.endings))
                self._finish()
        except MisuseError:
            raise
        except StreamfoldError as error:
            return self._give_up(error)
        return message.output.take()

    def _is_whole(self) -> bool:
        return len(self._message.endings) > 0 and self._message.reply is None

    def _write_ending(self) -> bytes:
        return self._format.end(self._message.endings)

    def _write_fault(self, fault: Fault) -> bytes:
        self._message.begin(ReplyStart())
        return self._message.output.take() + self._format.fail(fault)

    def _write_keep_alive(self) -> bytes:
        return self._format.keep_alive()

    def _error_body(self, fault: Fault) -> object:
        return self._format.error_body(fault)


@final
class _Message:
    """One response. In a browser's format it may hold several replies, with results between."""

    def __init__(self, format: str | ReplyFormat, settings: Settings) -> None:
        if not isinstance(format, ReplyFormat):
            if format not in FORMATS:
                names = ", ".join(FORMATS)
                raise MisuseError(f"there is no reply format {format!r}; the formats are {names}")
            format = FORMATS[format](settings)
        self.output = Output(format)
        self.reply: _Reply | None = None
        self.endings: list[Ending] = []
        """Those of the last reply that ended."""
        self._format = format
        self._settings = settings
        self._key = ""
        self._replies = 0
        for call in settings.context.approved:
            span = Span(PartKind.TOOL_CALL)
            span.id = span.call_id = call.id or ""
            span.name, span.part, span.text = call.name, call, call.arguments
            self.output.unanswered[call.id] = [span]

    def take(self, event: object) -> Span | None:
        """Write an event. For a delta, returns its span if more text can go straight out."""
        output, format = self.output, self._format
        if isinstance(event, _IN_A_CHOICE):
            return (self.reply or self._start_reply(ReplyStart())).take(event)
        if isinstance(event, ReplyStart):
            reply = self.reply or self._start_reply(event)
            if any(choice.spans for choice in reply.choices.values()):
                raise TruncatedError("a reply began before the last one had ended")
            reply.take(event)
        elif isinstance(event, ReplyDone):
            given = event.reply
            start = ReplyStart(given.id, given.model, dialect=given.dialect)
            earlier = self.endings[0].usage if self.endings else None
            usage = given.usage if earlier is None else earlier + given.usage
            self.endings = (self.reply or self._start_reply(start)).end(event, usage)
            self.reply = None
        elif isinstance(event, KeepAlive):
            output.pieces.append(format.keep_alive())
        elif isinstance(event, CustomEvent):
            self._add(format.custom(event))
        elif isinstance(event, ToolOutput):
            self._add(format.result(output.answer(event.call), event))
        elif isinstance(event, ApprovalRequest):
            self._add(format.ask_approval(output.answer(event.call)))
        else:
            raise MisuseError(f"a ReplyWriter takes reply events, not {type(event).__name__}")
        return None

    def begin(self, start: ReplyStart) -> None:
        if self._key:
            return
        # A message that spans replies is not named after its first, which may come again.
        id = self._settings.id or (None if self._format.several_replies else start.id)
        seed = id.encode(errors="replace") if id else uuid.uuid4().bytes
        self._key = hashlib.sha256(seed).hexdigest()[:16]
        id, model = id or self._format.id_prefix + self._key, self._settings.model or start.model
        named = ReplyStart(id, model, start.usage, dialect=start.dialect)
        self.output.pieces.append(self._format.begin(named))

    def _add(self, data: bytes) -> None:
        if data:
            self.begin(ReplyStart())
            self.output.pieces.append(data)

    def _start_reply(self, start: ReplyStart) -> _Reply:
        self.begin(start)
        self._replies += 1
        self._format.reply_start = start
        self.output.stem = f"{self._key}_{self._replies}"
        self.output.unanswered.clear()
        self.output.pieces.append(self._format.begin_reply(0))
        self.reply = _Reply(self.output)
        return self.reply


@final
class _Reply:
    """One reply: its builder, and a writer for each of its choices."""

    def __init__(self, output: Output) -> None:
        self._output = output
        self._built = Outbox()
        self.replay = replay_into(self._built)
        self.choices: dict[int, ChoiceWriter] = {}
        self._begun = 0

    def take(self, event: object) -> Span | None:
        self.replay.take(event)
        span = self._write_built()
        while self._begun in self.choices and self._output.format.several_choices:
            self._begin(self.choices[self._begun])
        return span

    def end(self, done: ReplyDone, usage: Usage | None) -> list[Ending]:
        output, given = self._output, done.reply
        for choice in given.choices if output.format.several_choices else given.choices[:1]:
            if choice.finish_reason is FinishReason.ERROR:
                word = choice.native_finish_reason
                raise ProviderError(f"the provider says that the output is unusable ({word})")
        self.replay.take(done)
        choices = self.replay.finish().choices or (Choice(),)
        # The first choice begins now, so that a whole reply's images keep their place in its text.
        self._begin(self._choice(choices[0].index))
        self._write_built()
        cut = {each.index for each in given.choices if not all(c.complete for c in each.tool_calls)}
        endings: list[Ending] = []
        # Choices that never had their turn take the next free indexes.
        for choice in choices if output.format.several_choices else choices[:1]:
            writer = self._choice(choice.index)
            self._begin(writer)
            reason = writer.finish(choice, choice.index in cut)
            said = choice.native_finish_reason
            word = said if isinstance(said, str) and _PLAIN_WORD.fullmatch(said) else None
            id, spans = output.new_id(), tuple(writer.spans)
            endings.append(Ending(id, reason, word, given.dialect, usage, writer.position, spans))
            output.pieces.append(output.format.end_reply(endings[-1]))
        return endings

    def _write_built(self) -> Span | None:
        events, self._built.events = self._built.events, []
        span = None
        for event in events:
            if not isinstance(event, ReplyStart):
                writer = self._choice(event.choice)
                if event.choice == 0:
                    self._begin(writer)
                span = writer.take(event)
        return span

    def _choice(self, index: int) -> ChoiceWriter:
        if index not in self.choices:
            self.choices[index] = ChoiceWriter(self._output, self.replay, index)
        return self.choices[index]

    def _begin(self, writer: ChoiceWriter) -> None:
        if writer.position < 0:
            if self._begun > 0:
                self._output.pieces.append(self._output.format.begin_reply(self._begun))
            self._begun += 1
            writer.begin(self._begun - 1)


def _more_of(span: Span, text: str, format: ReplyFormat) -> bytes | None:
    """The bytes for more text in an open span, or `None` if the builder must see it first."""
    try:
        encoded = encode_text(text)
    except UnicodeEncodeError:
        return None  # Half a character waits for its other half.
    if len(text) == 0:
        return None
    return span.prefix + encoded + span.suffix if span.prefix else format.delta(span, text)
