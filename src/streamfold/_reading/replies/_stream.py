"""`ReplyStream`, and what it shares with `ObjectStream`: every way to put a response in."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, TypeVar, final

import attrs

from ..._base.limits import DEFAULT_LIMITS, Limits
from ..._base.machine import Framer, Machine, Outbox, Sink, State
from ..._base.secrets import redact, redact_reply, worth_hiding
from ..._errors import MisuseError, StreamfoldError
from ..._events import KeepAlive, ReplyDone, ReplyEvent, ReplyStart
from ..._reply import Reply, Usage
from ...builder._internal import EventReplay
from ...dialects import Dialect, for_reading
from ._body import BodyReader, TextReader
from ._hold import Hold
from ._payloads import PayloadReader
from ._tools import DeclaredTools
from ._undecided import AUTO

EventT = TypeVar("EventT")


class ResponseMachine(Machine[EventT]):
    """Reads a response into reply events, and puts them in `sink`."""

    def __init__(
        self,
        dialect: Any,
        limits: Limits,
        sink: Sink,
        outbox: Outbox,
        continuations: Any = 0,
        reasoning_tags: Any = False,
        tools: Any = None,
    ) -> None:
        if type(continuations) is not int or continuations < 0:
            raise MisuseError(f"continuations must be 0 or more, not {continuations!r}")
        named = None if dialect == AUTO else for_reading(dialect)
        self._payloads = PayloadReader(named, limits, sink)
        self._payloads.builder.shared.has_reasoning_tags = bool(reasoning_tags)
        if tools:
            self._payloads.builder.shared.guide_for_tool = DeclaredTools(tools).guide_for
        self._sink = sink
        self._continuations: int = continuations
        self._earlier_usage: Usage | None = None
        self._has_uncounted_request = False
        self._replay: EventReplay | None = None
        self._secrets: list[str] = []
        self._last_reply: Reply | None = None
        self._hold: Hold | None = None
        super().__init__(outbox, self._new_reader())

    @property
    def reply(self) -> Reply:
        """The reply so far, also after a fault. Its cost grows with the parts, not the tokens."""
        return self._last_reply or self._build_reply(False)

    @property
    def usage(self) -> Usage | None:
        """The usage so far, at constant cost."""
        if self._last_reply is not None:
            return self._last_reply.usage
        usage = self._payloads.usage()
        is_uncounted = usage is None and self._payloads.is_known
        if self._earlier_usage is not None:
            usage = self._earlier_usage + usage
        if usage is not None and (is_uncounted or self._has_uncounted_request):
            # One response's cost and `native` must not pass for those of all.
            return attrs.evolve(usage, cost=None, native={})
        return usage

    @property
    def progress(self) -> int:
        """A count that grows when the reply does. Keep-alives and empty deltas leave it alone."""
        return self._payloads.builder.shared.budget.progress

    @property
    def paused(self) -> bool:
        """The provider asks for another request. Call `resume`, and feed its response."""
        return self._state is State.PAUSED

    def resume(self) -> None:
        """Read the next response as more of the same reply. Raises `MisuseError` unless paused."""
        if not self.paused:
            raise MisuseError("only a paused stream can resume")
        self._earlier_usage = self.usage
        if self._payloads.usage() is None:
            self.note_uncounted_request()
        self._payloads.expect_continuation()
        self._move("resume")
        self._framer = self._new_reader()

    def add_usage(self, earlier: Usage | None) -> None:
        """Count the tokens of earlier requests, such as for an answer that was asked for again."""
        if earlier is not None:
            self._earlier_usage = earlier + self._earlier_usage

    def note_uncounted_request(self) -> None:
        """Say that an earlier request gave no usage, which leaves the whole `cost` unknown."""
        self._has_uncounted_request = True

    def hide(self, secrets: Iterable[str | None]) -> None:
        """Keep these, such as the request's key, out of any error that quotes the peer."""
        self._secrets = worth_hiding(secrets)

    def receive_payload(self, payload: Mapping[str, Any] | Any) -> None:
        """Take one payload that is already decoded, as from a WebSocket or a vendor's SDK."""
        self._receive(payload, is_payload=True)

    def receive_event(self, event: str | ReplyEvent | Usage | Any) -> None:
        """Take text, a reply event, the `Usage` or the `FinishReason`, already parsed."""
        self._receive(event, is_payload=False)

    def _receive(self, item: object, is_payload: bool) -> None:
        has_ended = False
        if self._wants_input():
            try:
                if is_payload:
                    self._payloads.take_decoded(item)
                else:
                    has_ended = self._take_event(item)
            except BaseException as cause:
                has_ended = self._stop(cause)
        if has_ended:
            self._conclude()

    def _new_reader(self) -> Framer:
        payloads = self._payloads
        return TextReader(payloads) if payloads.is_plain_text else BodyReader(payloads)

    def _take_event(self, event: object) -> bool:
        if isinstance(event, KeepAlive):
            self._payloads.keep_alive()
            return False
        if not isinstance(event, Usage):
            self._payloads.begin_replay(isinstance(event, ReplyStart))
        self._replay = self._replay or EventReplay(self._payloads.builder)
        return self._replay.take(event)

    def _build_reply(self, is_last: bool) -> Reply:
        reply = self._payloads.reply(self.usage, is_last)
        return reply if self._replay is None else self._replay.complete(reply)

    def _end(self) -> None:
        if self._continuations > 0 and self._payloads.fold.asks_to_continue():
            self._continuations -= 1
            self._move("pause")
            return
        if self._hold is not None and self._hold.take_ending(self._payloads.builder):
            self._move("pause")
            return
        self._hold = None  # What goes wrong from here on, as in a validator, is no break.
        if self._replay is not None:
            self._replay.conclude()
        self._payloads.close()
        self._last_reply = redact_reply(self._build_reply(True), self._secrets)
        self._sink.put(ReplyDone(self._last_reply, was_streamed=self._payloads.is_plain_text))
        self._move("end")

    def _fail(self, error: BaseException) -> None:
        hold = self._hold
        if hold is not None and self._is_peers(error) and hold.take_fault(error):
            self._payloads.break_off()
            self._move("pause")
        else:
            super()._fail(error)

    def _is_peers(self, error: BaseException) -> bool:
        """Whether an error of ours tells of this response, and not of the caller's own code."""
        return True

    def _blame_peer(self, error: StreamfoldError) -> None:
        with suppress(StreamfoldError):  # The first fault stands.
            self._payloads.abandon()
        error.reply = self._last_reply or self._build_reply(True)
        redact(error, self._secrets)
        self._last_reply = error.reply
        self._report(error, error.reply)

    def _report(self, error: StreamfoldError, reply: Reply) -> None:
        self._outbox.fault = error


@final
class ReplyStream(ResponseMachine[ReplyEvent]):
    """Folds a response, streamed or not, into events and last `ReplyDone`. It raises faults.

    The dialect `"auto"` picks a built-in one from the body.
    `tools` is the request's `Options.tools`. The previews of their calls then go by their schemas.
    `reasoning_tags` turns the blocks such as `<think>` that lead a chat's text into reasoning.
    `continuations` is how often the stream may pause for another request, where it would end.
    """

    def __init__(
        self,
        dialect: str | Dialect,
        *,
        tools: Iterable[object] | None = None,
        limits: Limits = DEFAULT_LIMITS,
        reasoning_tags: bool = False,
        continuations: int = 0,
    ) -> None:
        outbox = Outbox()
        super().__init__(dialect, limits, outbox, outbox, continuations, reasoning_tags, tools)
