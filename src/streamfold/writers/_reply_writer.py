"""The machine that writes reply events in a client's format.

Each event goes through the builder, so what is written is what the deltas carried, however the
events were edited. `ChoiceWriter` orders the parts, and a `ReplyFormat` makes the bytes.
"""

import re
from collections.abc import Callable
from typing import Any, Final, cast, final

import attrs

from .._base.json.encode import encode_strictly, to_builtins
from .._base.limits import NO_LIMITS
from .._base.machine import Outbox
from .._clients.tokens import Seal
from .._deltas import _Delta, is_same_part
from .._errors import MisuseError, ProviderError, StreamfoldError, TruncatedError
from .._events import KeepAlive, ReplyDone, ReplyEvent, ReplyStart, Reset
from .._reply import Choice, FinishReason, Reply, Usage
from ..builder import Block, ReplyBuilder
from ..builder._internal import GrowingBlock, Replay
from ._choice import NO_START, ChoiceWriter, Message
from ._faults import Fault
from ._formats._format import Ending, ReplyFormat, Settings, Span
from ._values import ApprovalRequest, ClientContext, CustomEvent, ToolOutput
from ._writer import Writer

_NO_CONTEXT: Final = ClientContext()
_UNFINISHED: Final = FinishReason.UNFINISHED
# A server can put anything in its finish reason, such as a key. A client gets only a plain word.
_PLAIN_WORD: Final = re.compile("[A-Za-z_]{1,40}")


@final
class _Run:
    """Deltas in a row for one open span. Most events are these, so the builder gets them joined."""

    def __init__(self, first: _Delta, span: Span, block: Block) -> None:
        self.first, self.span, self.block = first, span, cast(GrowingBlock, block)
        self.prefix, self.suffix = span.prefix, span.suffix
        self.texts: list[str] = []

    def flush(self) -> None:
        """Give the builder the texts that it has not had."""
        texts, self.texts = self.texts, []
        if texts:
            self.block.append_quietly("".join(texts))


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
        """The reply that has begun and not ended."""
        self._latest: _Reply | None = None
        self._endings: list[Ending] = []
        self._run: _Run | None = None

    @property
    def reply(self) -> Reply:
        """The latest reply as the client got it, after the app's edits, also before its end."""
        run = self._run
        if run is not None:
            run.flush()
        return _unfinished(Reply()) if self._latest is None else self._latest.as_sent()

    def whole(self, reply: Reply) -> dict[str, Any]:
        """The JSON body for a client that did not ask for a stream, in the three vendor formats.

        Where a stream would end in an error, this raises it. Give that to `error_response`.
        """
        message = Message(self._given_format, self._message.settings)
        body = message.format.whole(_Reply(message, _start_of(reply)).end(ReplyDone(reply), None))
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
        if run is not None and isinstance(event, _Delta) and is_same_part(run.first, event):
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
        message, format = self._message, self._format
        if isinstance(event, KeepAlive):
            if format.begins_to_keep_alive:
                message.begin(NO_START)
            return message.take() + format.keep_alive()
        self._end_run()
        if isinstance(event, ReplyDone):
            reply = self._open_reply(_start_of(event.reply))
            self._reply, self._endings = None, reply.end(event, self._usage())
            message.write(b"" if format.several_replies else self._end())
        elif isinstance(event, ReplyEvent):
            start = event if isinstance(event, ReplyStart) else NO_START
            reply = self._open_reply(start)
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

    def _end_run(self) -> None:
        if self._run is not None:
            self._run.flush()
            self._run = None

    def _open_reply(self, start: ReplyStart) -> "_Reply":
        if self._reply is None:
            self._reply = self._latest = _Reply(self._message, start)
        return self._reply

    def _usage(self) -> Usage | None:
        """Of the replies that have ended."""
        return self._endings[0].usage if self._endings else None

    def _write_stop(self) -> bytes:
        self._end_run()
        message = self._message
        if self._reply is None and self._format.several_replies:
            message.begin(NO_START)
            self._endings = [_stopped(Ending(message.new_id(), _UNFINISHED, usage=self._usage()))]
        else:
            self._endings = self._open_reply(NO_START).stop(self._usage())
        message.write(self._end())
        return message.take()

    def _error_frame(self, fault: Fault) -> bytes:
        return self._format.error_frame(fault)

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
        self._is_done = False
        self._last_shown: Reply | None = None
        """The reply before a `Reset` that the client could not be told of."""

    def as_sent(self) -> Reply:
        if self._last_shown is not None:
            return self._last_shown
        reply = self.replay.complete(self._builder.build())
        choices = reply.choices if self._message.format.several_choices else reply.choices[:1]
        reply = attrs.evolve(reply, choices=choices)
        return reply if self._is_done else _unfinished(reply)

    def take(self, event: object) -> Span | None:
        """Write an event. For a delta, returns its span if more text can go straight out."""
        if isinstance(event, ReplyStart) and self._choices:
            raise TruncatedError("a reply began before the last one had ended")
        if isinstance(event, Reset) and event.kind != "tool-call":
            self._last_shown = self.as_sent()
        self.replay.take(event)
        span = self._write_built()
        self._last_shown = None
        return span

    def _write_built(self) -> Span | None:
        events, self._built.events = self._built.events, []
        span, several = None, self._message.format.several_choices
        for built in events:
            if not isinstance(built, ReplyStart):
                writer = self._choice(built.choice)
                while self._begun in self._choices and (several or self._begun == 0):
                    self._begin(self._choices[self._begun])
                span = writer.take(built)
        return span

    def end(self, done: ReplyDone, earlier: Usage | None) -> list[Ending]:
        """`earlier` is the usage of the message's other replies."""
        given = done.reply
        written = slice(None if self._message.format.several_choices else 1)
        for choice in given.choices[written]:
            if choice.finish_reason is FinishReason.ERROR:
                word = choice.native_finish_reason
                raise ProviderError(f"the provider says that the output is unusable ({word})")
        self.replay.take(done)
        self.replay.conclude()
        self._is_done = True
        return self._end_choices(given, earlier)

    def stop(self, earlier: Usage | None) -> list[Ending]:
        self.replay.break_off()
        return self._end_choices(Reply(dialect=self._builder.shared.dialect), earlier)

    def _end_choices(self, given: Reply, earlier: Usage | None) -> list[Ending]:
        message, usage = self._message, given.usage if earlier is None else earlier + given.usage
        written = slice(None if message.format.several_choices else 1)
        self._builder.close()
        self._write_built()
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
            ending = Ending(id, reason, word, given.dialect, usage, writer.position, spans)
            endings.append(ending if self._is_done else _stopped(ending))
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


def _unfinished(reply: Reply) -> Reply:
    """With no finish reason at all, `check` would take the reply for whole."""
    choices = reply.choices or (Choice(),)
    marked = [attrs.evolve(choice, finish_reason=FinishReason.OTHER) for choice in choices]
    return attrs.evolve(reply, choices=tuple(marked))


def _stopped(ending: Ending) -> Ending:
    return attrs.evolve(ending, reason=_UNFINISHED, word="cancelled", stopped=True)


def _ends_in_half(text: str) -> bool:
    """The builder then holds half a surrogate pair, and must see the next delta."""
    return 0xD800 <= ord(text[-1]) <= 0xDBFF


def _start_of(reply: Reply) -> ReplyStart:
    if not isinstance(reply, Reply):
        raise MisuseError(f"expected a Reply, not {type(reply).__name__}")
    return ReplyStart(reply.id, reply.model, dialect=reply.dialect)
