"""The machine that writes reply events in a client's format.

Each event goes through the builder, so what is written is what the deltas carried, however the
events were edited. `ChoiceWriter` orders the parts, and a `ReplyFormat` makes the bytes.
"""

import re
from collections.abc import Callable
from typing import Any, Final, cast, final

from .._base.json.encode import encode_strictly, to_builtins
from .._base.limits import NO_LIMITS
from .._base.machine import Outbox
from .._clients.tokens import Seal
from .._deltas import _Delta, is_same_part
from .._errors import MisuseError, ProviderError, StreamfoldError, TruncatedError
from .._events import KeepAlive, ReplyDone, ReplyEvent, ReplyStart
from .._reply import FinishReason, Reply, Usage
from ..builder import Block, ReplyBuilder
from ..builder._internal import GrowingBlock, Replay
from ._choice import NO_START, ChoiceWriter, Message
from ._faults import Fault
from ._formats._format import Ending, ReplyFormat, Settings, Span
from ._values import ApprovalRequest, ClientContext, CustomEvent, ToolOutput
from ._writer import Writer

_NO_CONTEXT: Final = ClientContext()
# A server can put anything in its finish reason, such as a key. A client gets only a plain word.
_PLAIN_WORD: Final = re.compile("[A-Za-z_]{1,40}")


@final
class _Run:
    """Deltas in a row for one open span. Most events are these, so the builder gets them joined."""

    def __init__(self, first: _Delta, span: Span, block: Block) -> None:
        self.first, self.span, self.block = first, span, cast(GrowingBlock, block)
        self.prefix, self.suffix = span.prefix, span.suffix
        self.texts: list[str] = []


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
        settings = Settings(id, model, thread_id, created, seal, context or _NO_CONTEXT)
        self._message = Message(format, settings)
        self._format = self._message.format
        self._error_body = self._format.error_body
        self.headers.update(self._format.headers)
        self._reply: _Reply | None = None
        self._endings: list[Ending] = []
        self._run: _Run | None = None

    def whole(self, reply: Reply) -> dict[str, Any]:
        """The JSON body for a client that did not ask for a stream, in the three vendor formats.

        Where a stream would end in an error, this raises it. Give that to `error_response`.
        """
        message = Message(self._given_format, self._message.settings)
        body = message.format.whole(_Reply(message, _start_of(reply)).end(reply, None))
        return dict(to_builtins(body))  # A copy, since it holds the reply's vendor data.

    def close(self) -> bytes:
        """End the body. Before the last event, that is a failure. After the ending, it is empty."""
        if self.finished or self._reply is not None or not self._endings:
            return super().close()
        try:
            return self._end()
        except StreamfoldError as error:
            return self.fail(error)

    def _write(self, event: object) -> bytes:
        run = self._run
        if run is not None:
            if isinstance(event, _Delta) and is_same_part(run.first, event):
                text = event._delta
                try:
                    encoded: bytes = encode_strictly(text)
                except UnicodeEncodeError:
                    text = ""  # The builder holds half a character until its other half comes.
                if len(text) > 0:
                    run.texts.append(text)
                    if len(run.prefix) > 0:
                        return b"%b%b%b" % (run.prefix, encoded, run.suffix)
                    return self._format.delta(run.span, text)
            if run.texts:
                run.block.append_quietly("".join(run.texts))
        message, format, self._run = self._message, self._format, None
        if isinstance(event, ReplyDone):
            reply = self._reply or _Reply(message, _start_of(event.reply))
            earlier = self._endings[0].usage if self._endings else None
            self._reply, self._endings = None, reply.end(event.reply, earlier)
            message.write(b"" if format.several_replies else self._end())
        elif isinstance(event, KeepAlive):
            if format.begins_to_keep_alive:
                message.begin(NO_START)
            return message.take() + format.keep_alive()
        elif isinstance(event, ReplyEvent):
            start = event if isinstance(event, ReplyStart) else NO_START
            reply = self._reply = self._reply or _Reply(message, start)
            span = reply.take(event)
            if span is not None and isinstance(event, _Delta) and not _ends_in_half(event.delta):
                self._run = _Run(event, span, reply.replay.block(event.choice, span._part_index))
        elif isinstance(event, CustomEvent):
            message.write(format.custom(event))
        elif isinstance(event, ToolOutput):
            message.write(format.result(message.answer(event.call), event))
        elif isinstance(event, ApprovalRequest):
            message.write(format.ask_approval(message.answer(event.call)))
        else:
            raise MisuseError(f"a ReplyWriter takes reply events, not {type(event).__name__}")
        return message.take()

    def _end(self) -> bytes:
        data = self._format.end(self._endings)
        self.finished = True
        return data

    def _write_fault(self, fault: Fault) -> bytes:
        self._message.begin(NO_START)
        return self._message.take() + self._format.fail(fault)


@final
class _Reply:
    """One reply: its builder, and a writer for each of its choices."""

    def __init__(self, message: Message, start: ReplyStart) -> None:
        message.begin_reply(start)
        self._message = message
        self._builder = ReplyBuilder(limits=NO_LIMITS)
        self._builder.shared.sink = self._built = Outbox()
        self.replay = Replay(self._builder, holds_citations=True)
        self._choices: dict[int, ChoiceWriter] = {}
        self._begun = 0

    def take(self, event: object) -> Span | None:
        """Write an event. For a delta, returns its span if more text can go straight out."""
        if isinstance(event, ReplyStart) and self._choices:
            raise TruncatedError("a reply began before the last one had ended")
        self.replay.take(event)
        if isinstance(event, ReplyDone):
            self.replay.conclude()
            self._builder.close()
        events, self._built.events = self._built.events, []
        span, several = None, self._message.format.several_choices
        for built in events:
            if not isinstance(built, ReplyStart):
                writer = self._choice(built.choice)
                while self._begun in self._choices and (several or self._begun == 0):
                    self._begin(self._choices[self._begun])
                span = writer.take(built)
        return span

    def end(self, given: Reply, earlier: Usage | None) -> list[Ending]:
        """`earlier` is the usage of the message's other replies."""
        message, usage = self._message, given.usage if earlier is None else earlier + given.usage
        written = slice(None if message.format.several_choices else 1)
        for choice in given.choices[written]:
            if choice.finish_reason is FinishReason.ERROR:
                word = choice.native_finish_reason
                raise ProviderError(f"the provider says that the output is unusable ({word})")
        self.take(ReplyDone(given))
        cut = {each.index for each in given.choices if not all(c.complete for c in each.tool_calls)}
        endings: list[Ending] = []
        for built in self._builder.choices()[written] or [self._builder.choice()]:
            writer = self._choice(built.index)
            if writer.position < 0:
                self._begin(writer)  # It never had its turn, so it takes the next free index.
            reason = writer.finish(built, built.index in cut)
            said = built.native_finish_reason
            word = said if isinstance(said, str) and _PLAIN_WORD.fullmatch(said) else None
            id, spans = message.new_id(), tuple(writer.spans)
            endings.append(Ending(id, reason, word, given.dialect, usage, writer.position, spans))
            message.write(message.format.end_reply(endings[-1]))
        return endings

    def _choice(self, index: int) -> ChoiceWriter:
        if index not in self._choices:
            self._choices[index] = ChoiceWriter(self._message, self.replay, index)
        return self._choices[index]

    def _begin(self, writer: ChoiceWriter) -> None:
        if self._begun > 0:
            self._message.write(self._message.format.begin_reply(self._begun))
        writer.position = self._begun
        writer.advance()
        self._begun += 1


def _ends_in_half(text: str) -> bool:
    """The builder then holds half a surrogate pair, and must see the next delta."""
    return 0xD800 <= ord(text[-1]) <= 0xDBFF


def _start_of(reply: Reply) -> ReplyStart:
    if not isinstance(reply, Reply):
        raise MisuseError(f"expected a Reply, not {type(reply).__name__}")
    return ReplyStart(reply.id, reply.model, dialect=reply.dialect)
