"""The machine that writes reply events in a client's format.

`OutgoingReply` rebuilds each reply from its events, `ChoiceWriter` orders the parts, and a
`ReplyFormat` makes the bytes. Deltas in a row skip all but the last of those.
"""

from collections.abc import Callable
from typing import Any, Final, cast, final

from .._base.json.encode import encode_strictly, to_builtins
from .._clients.tokens import Seal
from .._deltas import _Delta, is_same_part
from .._errors import MisuseError, StreamfoldError
from .._events import KeepAlive, ReplyDone, ReplyEvent, ReplyStart
from .._reply import FinishReason, Reply, Usage
from ..builder import Block
from ..builder._internal import GrowingBlock
from ._faults import Fault
from ._formats._built_in import WriterArguments
from ._formats._format import Ending, ReplyFormat, Span
from ._message import NO_START, OutgoingMessage
from ._outgoing_reply import OutgoingReply, as_stopped, as_unfinished
from ._values import ApprovalRequest, ClientContext, CustomEvent, ToolOutput
from ._writer import Writer

_NO_CONTEXT: Final = ClientContext()


@final
class _DeltaRun:
    """Deltas in a row for one open span. Most events are these, so the builder gets them joined."""

    def __init__(self, first: _Delta, span: Span, block: Block) -> None:
        self.first = first
        self.span = span
        self.prefix = span.prefix
        self.suffix = span.suffix
        self.texts: list[str] = []
        self._block = cast(GrowingBlock, block)

    def flush(self) -> None:
        """Give the builder the texts that it has not had."""
        texts = self.texts
        self.texts = []
        if texts:
            self._block.append_quietly("".join(texts))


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
        arguments = WriterArguments(id, model, thread_id, created, seal, context or _NO_CONTEXT)
        self._message = OutgoingMessage(format, arguments)
        self._format = self._message.format
        self._error_body = self._format.error_body
        self.headers.update(self._format.headers)
        self._open_reply: OutgoingReply | None = None
        """The reply that has begun and not ended."""
        self._latest_reply: OutgoingReply | None = None
        self._endings: list[Ending] = []
        """Of the last reply that ended."""
        self._run: _DeltaRun | None = None

    @property
    def reply(self) -> Reply:
        """The latest reply as the client got it, after the app's edits, also before its end."""
        run = self._run
        if run is not None:
            run.flush()
        latest = self._latest_reply
        return as_unfinished(Reply()) if latest is None else latest.as_sent()

    def whole(self, reply: Reply) -> dict[str, Any]:
        """The JSON body for a client that did not ask for a stream, in the three vendor formats.

        Where a stream would end in an error, this raises it. Give that to `error_response`.
        """
        message = OutgoingMessage(self._given_format, self._message.arguments)
        endings = OutgoingReply(message, _start_of(reply)).end(ReplyDone(reply), None)
        body = message.format.whole(endings)
        return dict(to_builtins(body))  # A copy, since it holds the reply's vendor data.

    def close(self) -> bytes:
        """End the body. Before the last event, that is a failure. After the ending, it is empty."""
        is_between_replies = self._open_reply is None and len(self._endings) > 0
        if self.finished or not is_between_replies:
            return super().close()
        try:
            return self._end_message()
        except StreamfoldError as error:
            return self.fail(error)

    def _write(self, event: object) -> bytes:
        run = self._run
        if run is None or not isinstance(event, _Delta) or not is_same_part(run.first, event):
            return self._write_event(event)
        text = event._delta
        if len(text) == 0:
            return b""
        try:
            encoded: bytes = encode_strictly(text)
        except UnicodeEncodeError:
            # The builder holds half a character until its other half comes.
            return self._write_event(event)
        run.texts.append(text)
        if len(run.prefix) > 0:
            return b"%b%b%b" % (run.prefix, encoded, run.suffix)
        return self._format.delta(run.span, text)

    def _write_event(self, event: object) -> bytes:
        """Write any event that does not go on with the run of deltas."""
        if isinstance(event, KeepAlive):
            return self._keep_alive()
        self._end_run()
        message = self._message
        if isinstance(event, ReplyDone):
            self._end_reply(event)
        elif isinstance(event, ReplyEvent):
            self._extend_reply(event)
        elif isinstance(event, CustomEvent):
            message.write(self._format.custom(event))
        elif isinstance(event, ToolOutput):
            message.write(self._format.result(message.take_unanswered(event.call), event))
        elif isinstance(event, ApprovalRequest):
            message.write(self._format.ask_approval(message.take_unanswered(event.call)))
        else:
            raise MisuseError(f"a ReplyWriter takes reply events, not {type(event).__name__}")
        return message.take_bytes()

    def _keep_alive(self) -> bytes:
        if self._format.begins_to_keep_alive:
            self._message.begin(NO_START)
        return self._message.take_bytes() + self._format.keep_alive()

    def _end_run(self) -> None:
        if self._run is not None:
            self._run.flush()
            self._run = None

    def _reply_for(self, start: ReplyStart) -> OutgoingReply:
        """The open reply, or else a new one that begins with `start`."""
        if self._open_reply is None:
            self._open_reply = self._latest_reply = OutgoingReply(self._message, start)
        return self._open_reply

    def _extend_reply(self, event: object) -> None:
        reply = self._reply_for(event if isinstance(event, ReplyStart) else NO_START)
        span = reply.take(event)
        if span is not None and isinstance(event, _Delta) and not _ends_in_half(event.delta):
            self._run = _DeltaRun(event, span, reply.replay.block(event.choice, span._part_index))

    def _end_reply(self, done: ReplyDone) -> None:
        reply = self._reply_for(_start_of(done.reply))
        self._endings = reply.end(done, self._earlier_usage())
        self._open_reply = None
        if not self._format.several_replies:
            self._message.write(self._end_message())

    def _earlier_usage(self) -> Usage | None:
        """Of the replies that have ended."""
        return self._endings[0].usage if self._endings else None

    def _end_message(self) -> bytes:
        data = self._format.end(self._endings)
        self.finished = True
        return data

    def _write_stop(self) -> bytes:
        self._end_run()
        message = self._message
        usage = self._earlier_usage()
        if self._open_reply is None and self._format.several_replies:
            message.begin(NO_START)
            ending = Ending(message.new_id(), FinishReason.UNFINISHED, usage=usage)
            self._endings = [as_stopped(ending)]
        else:
            self._endings = self._reply_for(NO_START).stop(usage)
        message.write(self._end_message())
        return message.take_bytes()

    def _error_frame(self, fault: Fault) -> bytes:
        return self._format.error_frame(fault)

    def _write_fault(self, fault: Fault) -> bytes:
        self._message.begin(NO_START)
        return self._message.take_bytes() + self._format.fail(fault)


def _ends_in_half(text: str) -> bool:
    """The builder then holds half a surrogate pair, and must see the next delta."""
    return 0xD800 <= ord(text[-1]) <= 0xDBFF


def _start_of(reply: Reply) -> ReplyStart:
    if not isinstance(reply, Reply):
        raise MisuseError(f"expected a Reply, not {type(reply).__name__}")
    return ReplyStart(reply.id, reply.model, dialect=reply.dialect)
