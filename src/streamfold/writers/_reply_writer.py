"""The machine that writes reply events in a client's format.

`OutgoingReply` rebuilds each reply from its events, `ChoiceWriter` orders the parts, and a
`ReplyFormat` makes the bytes. Deltas in a row skip all but the last of those.
"""

from collections.abc import Callable
from typing import Any, Final, cast, final

from .._base.json.encode import encode_strictly, to_builtins
from .._clients.tokens import Seal
from .._deltas import ReasoningDelta, TextDelta, _Delta, is_same_part
from .._errors import MisuseError, PendingCallsError, StreamfoldError
from .._events import (
    Invalid,
    Item,
    KeepAlive,
    ObjectEvent,
    ReplyDone,
    ReplyEvent,
    ReplyStart,
    Reset,
    ToolCallStart,
    Valid,
)
from .._reading.partial import Partial
from .._reply import FinishReason, Reply, Usage
from ..builder import Block
from ..builder._internal import GrowingBlock
from ._faults import Fault
from ._formats._built_in import BrowserFormat, WriterArguments
from ._formats._format import Ending, ReplyFormat, Span
from ._formats._vercel_ui import VercelFormat
from ._message import NO_START, OutgoingMessage
from ._objects._answer import ObjectAnswer, as_finished, missing_events
from ._objects._data_part import DataPart
from ._objects._shared_state import SharedState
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
class ReplyWriter(
    Writer[ReplyEvent | ObjectEvent[Any] | ToolOutput | ApprovalRequest | CustomEvent]
):
    """Writes reply events as "openai-chat", "anthropic", "openai-responses", "vercel-ui", "ag-ui".

    The last two also take an object stream's events, and send the object as a data part or state.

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
        self._earlier_replies: list[Reply] = []
        self._endings: list[Ending] = []
        """Of the last reply that ended."""
        self._run: _DeltaRun | None = None
        self._takes_objects = isinstance(self._format, BrowserFormat)
        self._answer: ObjectAnswer | None = None
        """The latest reply's, if it comes from an object stream."""
        self._reasoning: ReasoningDelta | None = None
        """The first delta of the reasoning that is open in an object stream."""

    @property
    def reply(self) -> Reply:
        """The latest reply as the client got it, after the app's edits, also before its end."""
        run = self._run
        if run is not None:
            run.flush()
        latest = self._latest_reply
        reply = as_unfinished(Reply()) if latest is None else latest.as_sent()
        return reply if self._answer is None else self._answer.added_to(reply)

    @property
    def replies(self) -> tuple[Reply, ...]:
        """Each reply that the client got any of, in order. The last one is `reply`."""
        if self._latest_reply is None:
            return ()
        return (*self._earlier_replies, self.reply)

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
        message = self._message
        if isinstance(event, (Partial, Item)):
            self._write_preview(event)
            return message.take_bytes()
        self._end_run()
        if isinstance(event, _Delta):
            if event._is_of_object and self._takes_objects:
                self._take_delta_of_object(event)
            else:
                self._extend_reply(event)
        elif isinstance(event, ReplyDone):
            self._end_reply(event)
        elif isinstance(event, ToolCallStart):
            self._start_call(event)
        elif isinstance(event, Reset):
            self._reset(event)
        elif isinstance(event, ReplyEvent):
            self._extend_reply(event)
        elif isinstance(event, Valid):
            self._end_with_object(event)
        elif isinstance(event, Invalid):
            self._end_without_object(event)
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
            if self._latest_reply is not None:
                self._earlier_replies.append(self.reply)
            self._open_reply = self._latest_reply = OutgoingReply(self._message, start)
            self._answer = None
            self._reasoning = None
        return self._open_reply

    def _extend_reply(self, event: object) -> None:
        reply = self._reply_for(event if isinstance(event, ReplyStart) else NO_START)
        span = reply.take(event)
        if span is not None and isinstance(event, _Delta) and not _ends_in_half(event.delta):
            self._run = _DeltaRun(event, span, reply.replay.block(event.choice, span._part_index))

    def _start_call(self, start: ToolCallStart) -> None:
        self._reply_for(NO_START)
        if start.reply_dialect is not None:
            self._format.reply_start = ReplyStart(dialect=start.reply_dialect)
        self._write_held_words()
        self._extend_reply(start)

    def _reset(self, reset: Reset) -> None:
        self._reply_for(NO_START)
        answer = self._answer
        if answer is not None and reset.kind != "reasoning":
            self._message.write(answer.void_previews())
        if answer is not None and reset.kind == "text":
            answer.take_words()
            reset = Reset("text")  # What it keeps is the answer's JSON, which is not for the page.
        self._extend_reply(reset)

    def _end_reply(self, done: ReplyDone) -> None:
        reply = self._reply_for(_start_of(done.reply))
        self._endings = reply.end(done, self._earlier_usage())
        self._open_reply = None
        if not self._format.several_replies:
            self._message.write(self._end_message())

    # An object stream's events

    def _open_answer(self, event: object) -> ObjectAnswer:
        if not self._takes_objects:
            raise MisuseError(
                f"this format has no place for an object stream's {type(event).__name__}: use "
                'ReplyWriter("vercel-ui"), ReplyWriter("ag-ui") or an ObjectWriter'
            )
        self._reply_for(NO_START)
        if self._answer is None:
            is_data_part = isinstance(self._format, VercelFormat)
            view = DataPart(self._message.new_id()) if is_data_part else SharedState()
            self._answer = ObjectAnswer(view)
        return self._answer

    def _write_preview(self, event: Partial | Item) -> None:
        """The run of deltas is left alone, since `serve` sends previews from another thread."""
        answer = self._open_answer(event)
        if isinstance(event, Partial):
            self._message.write(answer.preview(event))

    def _take_delta_of_object(self, delta: _Delta) -> None:
        answer = self._open_answer(delta)
        if self._reasoning is not None and not is_same_part(self._reasoning, delta):
            self._reasoning = None
            self._reply_for(NO_START).end_reasoning()
        if isinstance(delta, TextDelta):
            answer.hold(delta)
        elif isinstance(delta, ReasoningDelta):
            self._reasoning = delta
            self._extend_reply(delta)

    def _write_held_words(self) -> None:
        """The model calls a tool, so the text before the call was not its answer."""
        if self._answer is not None:
            reply = self._reply_for(NO_START)
            for delta in self._answer.take_words():
                reply.take(delta)

    def _end_with_object(self, done: Valid[Any]) -> None:
        self._message.write(self._open_answer(done).finish(done))
        self._end_step(as_finished(done.reply), has_words=False)

    def _end_without_object(self, done: Invalid) -> None:
        answer = self._open_answer(done)
        if not isinstance(done.error, PendingCallsError):
            self._gave_up = True
            self._message.write(self.fail(done.error))
            return
        self._message.write(answer.void_previews())  # It guessed, before it had the results.
        self._write_held_words()
        self._end_step(done.reply, has_words=answer.had_words)

    def _end_step(self, given: Reply, has_words: bool) -> None:
        self._format.reply_start = _start_of(given)
        reply = self._reply_for(NO_START)
        for event in missing_events(given, has_words):
            reply.take(event)
        self._end_reply(ReplyDone(given, was_streamed=True))

    # Endings

    def _catch_up(self) -> None:
        """A page that gets no valid object keeps the last preview."""
        if self._answer is not None:
            self._message.write(self._answer.catch_up())

    def _earlier_usage(self) -> Usage | None:
        """Of the replies that have ended."""
        return self._endings[0].usage if self._endings else None

    def _end_message(self) -> bytes:
        data = self._format.end(self._endings)
        self.finished = True
        return data

    def _write_stop(self) -> bytes:
        self._end_run()
        self._catch_up()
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
        self._catch_up()
        return self._message.take_bytes() + self._format.fail(fault)


def _ends_in_half(text: str) -> bool:
    """The builder then holds half a surrogate pair, and must see the next delta."""
    return 0xD800 <= ord(text[-1]) <= 0xDBFF


def _start_of(reply: Reply) -> ReplyStart:
    if not isinstance(reply, Reply):
        raise MisuseError(f"expected a Reply, not {type(reply).__name__}")
    return ReplyStart(reply.id, reply.model, dialect=reply.dialect)
