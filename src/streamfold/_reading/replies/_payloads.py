"""Takes payloads from any framing, runs the dialect's fold on them, and finds the ending."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Final, final

import attrs

from ..._base.limits import Limits
from ..._base.machine import EndOfResponse, Outbox, Sink
from ..._base.provider_errors import provider_error
from ..._errors import MisuseError, ProtocolError, ProviderError, TruncatedError
from ..._events import KeepAlive, ReplyStart
from ..._reply import Reply, Usage
from ...builder import ReplyBuilder
from ...builder._internal import build_reply, plain_usage, render, snapshot
from ...dialects import Dialect, for_reading
from ...dialects._internal import Fold, JSONObject
from ...dialects.text import TextFold
from ._decoding import copy_payload, decode, invoked_text
from ._diagnosis import KEEP_ALIVES, check_unknown, dialect_of, reports_error, stated_kind
from ._hold import Checkpoint
from ._template import Templates
from ._undecided import AUTO, Undecided

_KEEP_ALIVE: Final = KeepAlive()
# A fold knows nothing of what the events held, so it would read the same parts a second time.
_MIXED_INPUT: Final = "a stream takes reply events or a response, and not both"


@final
class PayloadReader:
    """Events go to `sink`. It raises `EndOfResponse`, and any fault."""

    def __init__(self, dialect: Dialect | None, limits: Limits, sink: Sink) -> None:
        """With no dialect, the payloads decide. Until then the fold is one that reads nothing."""
        self.builder = ReplyBuilder(limits=limits)
        shared = self.builder.shared
        self._shared = shared
        self._name: str = AUTO
        self._new_fold: Callable[[ReplyBuilder], Fold] = Fold
        self._undecided: Undecided | None = None
        if dialect is None:
            self._undecided = Undecided(limits)
        else:
            shared.dialect = self._name = dialect.name
            self._new_fold = dialect.fold
        self.fold: Fold = self._new_fold(self.builder)
        self.is_plain_text = isinstance(self.fold, TextFold)
        self.limits = limits
        self.stray = ""
        """The first text that was no part of the format, for an error to quote."""
        self._sink = sink
        # Events wait here for the `ReplyStart`, which needs all of the first payload.
        self._early: Outbox | None = None if self.is_plain_text else Outbox()
        shared.sink = self._early or sink
        shared.emits_part_ends = not self.is_plain_text
        self._has_folded = False
        self._has_replayed = False
        self.is_known = False
        """The current response has had a payload of this dialect."""
        self._has_unknown = False
        self.has_ended_early = False
        self._templates = Templates(shared.budget)
        self.checkpoint: Checkpoint | None = None
        self.expected_choices: object = None
        """How many the request asked for, if a `Call` wants to know when `is_finished`."""
        self._size_when_finished: int | None = None

    def reply(self, usage: Usage | None, is_last: bool) -> Reply:
        fold = self.fold
        if self._has_folded:
            fold.summarize()
        if not is_last:
            kept = snapshot(fold.assemble_native(), self._shared.logs)
            return build_reply(self.builder, usage, partial(render, kept))
        # Nothing will change, so the reply can keep the fold. It must not keep the machine too.
        self._shared.sink = Sink()
        return build_reply(self.builder, usage, lambda: render(fold.assemble_native()))

    def usage(self) -> Usage | None:
        read = self.fold.read_usage() if self._has_folded else None
        usage = read or plain_usage(self.builder.usage)
        if usage is None or self.builder.is_usage_final or not self.has_ended_early:
            return usage
        # Anthropic says 1 output token until its last events, however many have come.
        return attrs.evolve(
            usage, output_tokens=None, total_tokens=None, reasoning_tokens=None, cost=None
        )

    def is_finished(self) -> bool:
        """Each choice has its finish reason, and nothing has been added since.

        Some servers put a finish reason in every chunk, where it tells nothing.
        """
        return self._size_when_finished is not None and self._size_when_finished == self._size()

    def _note_finish(self) -> None:
        if self._size_when_finished is not None or not self.builder.all_finished():
            return
        if len(self.builder.choices()) == self.expected_choices:
            self._size_when_finished = self._size()

    def _size(self) -> int:
        budget = self._shared.budget
        return budget.text_size + budget.parts

    def keep_alive(self) -> None:
        self._sink.put(_KEEP_ALIVE)

    def take_text(self, event: str, text: str) -> None:
        if self._templates.apply(event, text):
            return
        if not text.startswith("{") and self._take_word(event, text.strip()):
            return
        try:
            payload = decode(text, self.limits)
        except ValueError as error:
            raise ProtocolError(f"a payload is not JSON ({error}): {text!r:.200}") from None
        if event == "chunk" and (inner := invoked_text(payload)) is not None:
            self.take_text("", inner)
            return
        self._take(event, payload)
        repeat = self.fold.repeat
        if repeat is not None and isinstance(payload, dict) and self._shared.tag_scanners == 0:
            self._templates.learn(event, text, payload, repeat)
        else:
            self._templates.forget()

    def take_decoded(self, payload: object) -> None:
        plain = copy_payload(payload, self.limits)
        inner = invoked_text(plain.get("chunk"))
        if inner is None:
            self._templates.forget()
            self._take("", plain)
        else:
            self.take_text("", inner)

    def _take(self, event: str, payload: object) -> None:
        self.fold.repeat = None
        if isinstance(payload, list):
            for element in payload:
                self._take(event, element)
            return
        if not isinstance(payload, dict):
            raise ProtocolError(f"a payload is not a JSON object: {payload!r:.200}")
        if self._has_replayed:
            raise MisuseError(_MIXED_INPUT)
        self._has_folded = True
        if self._undecided is not None:
            self._take_undecided(self._undecided, event, payload)
            return
        if reports_error(payload, event):
            # The same payload may carry the last text and the usage.
            with suppress(ProtocolError):
                self.fold.receive(payload, event)
            raise provider_error(payload)
        if self.fold.receive(payload, event) is False:
            self._take_unknown(event, payload)
            return
        self.is_known = True
        if self.checkpoint is not None:
            self.checkpoint.update(self.builder)
        if self.expected_choices is not None:
            self._note_finish()
        if self._early is not None and self.builder.has_choices():
            self._start()
        if self._shared.has_ended:
            self._shared.has_ended = False
            raise EndOfResponse

    def _take_undecided(self, undecided: Undecided, event: str, payload: JSONObject) -> None:
        name = dialect_of(payload, event)
        if name is not None:
            self._decide(for_reading(name))
            self._take_held(undecided)
            self._take(event, payload)
        elif reports_error(payload, event):
            raise provider_error(payload)
        else:
            self._take_unknown(event, payload)

    def _decide(self, dialect: Dialect) -> None:
        self._undecided = None
        self._shared.dialect = self._name = dialect.name
        self._new_fold = dialect.fold
        self.fold = self._new_fold(self.builder)

    def _take_held(self, undecided: Undecided) -> None:
        for event, payload in undecided.take_held():
            if isinstance(payload, str):
                self._keep_unknown(event, payload)
            else:
                self._take(event, payload)

    def _take_unknown(self, event: str, payload: JSONObject) -> None:
        """What the fold does not know is a keep-alive, a fault, or a new kind of event."""
        if not payload or stated_kind(payload, event) in KEEP_ALIVES:
            self.keep_alive()
        else:
            check_unknown(payload, event, self._name, not self.is_known)
            self._keep_unknown(event, payload)

    def begin_replay(self, has_start: bool) -> None:
        """Prepare for a reply event, which may be a `ReplyStart` that stands in for ours."""
        if self._has_folded:
            raise MisuseError(_MIXED_INPUT)
        self._has_replayed = True
        self._start(has_start)

    def _start(self, is_given: bool = False) -> None:
        """Emit the `ReplyStart` if it is still due, and the events that waited for it."""
        early = self._early
        if early is None:
            return
        self._early = None
        self._shared.sink = self._sink
        if not is_given:
            if self._has_folded:
                self.fold.summarize()
            builder = self.builder
            dialect = self._shared.dialect
            self._sink.put(ReplyStart(builder.id, builder.model, self.usage(), dialect=dialect))
        for event in early.events:
            self._sink.put(event)

    def end(self, saw_done: bool, is_one_object: bool = False) -> None:
        """The input is over: at EOF, or at `[DONE]` if `saw_done`."""
        if self._undecided is not None:
            self._undecided.refuse_other_format(self.stray)
        quoted = f": {self.stray!r}" if self.stray else ""
        if not self.is_known and (self.stray or self._has_unknown):
            raise ProtocolError(f"the body holds no event of the dialect {self._name!r}{quoted}")
        if is_one_object and self.is_known:
            self.fold.take_as_unstreamed()
        if not self.fold.is_complete(saw_done):
            empty = "" if self.is_known else ", with no event at all"
            after = f", after the text{quoted}" if quoted else ""
            raise TruncatedError(f"the stream stopped before its ending{empty}{after}")
        raise EndOfResponse

    def close(self) -> None:
        """End the reply's parts, since it has reached its ending."""
        self._start()
        self.fold.conclude()
        self.builder.close()
        words = [choice.native_finish_reason for choice in self.builder.choices()]
        self.has_ended_early = None in words

    def break_off(self) -> None:
        """The response has failed, perhaps in the middle of its first or last payload."""
        self.has_ended_early = True
        self._shared.has_ended = False
        if self.builder.has_choices():
            self._start()

    def abandon(self) -> None:
        """Hand out what is still held back, since the stream has failed."""
        if self._undecided is not None:
            for event, payload in self._undecided.take_held():
                self._add_unknown(event, payload)
        self.break_off()
        self.fold.conclude()
        for choice in self.builder.choices():
            choice.abandon()

    def expect_continuation(self) -> None:
        self.stray = ""
        self.is_known = False
        self._has_unknown = False
        self.has_ended_early = False
        self._size_when_finished = None
        self._templates.forget()
        self.fold.expect_continuation()
        for choice in self.builder.choices():
            choice.finish_reason = None
            choice.native_finish_reason = None
            choice.continuation_token = None

    def use_new_fold(self) -> None:
        """The next response is a message of its own, whose text goes on with this reply."""
        builder = self.builder
        self.fold.summarize()
        builder.native = {}
        builder.usage = None
        builder.is_usage_final = True
        self.fold = self._new_fold(builder)

    def as_error(self, text: str, code: str | None = None) -> ProviderError:
        """The error for a report that may be JSON or plain text."""
        try:
            body = decode(text, self.limits)
        except ValueError:
            body = text
        return provider_error(body, code=code)

    def _take_word(self, event: str, text: str) -> bool:
        """Deal with data that is not meant as a payload, such as `[DONE]`. False if it is."""
        if text == "[DONE]":
            self.end(saw_done=True)
        elif event == "error":
            raise self.as_error(text)
        elif text in ("", "null") or event in KEEP_ALIVES or text in KEEP_ALIVES:
            self.keep_alive()
        elif event not in ("", "message") and not text.startswith("{"):
            self._keep_unknown(event, text)
        else:
            return False
        return True

    def _keep_unknown(self, event: str, native: JSONObject | str) -> None:
        self._templates.forget()
        self._has_unknown = True
        if self._undecided is None:
            self._add_unknown(event, native)
        else:
            self._undecided.hold(event, native)

    def _add_unknown(self, event: str, native: JSONObject | str) -> None:
        kind = event if isinstance(native, str) else stated_kind(native, event)
        self.builder.first_choice().add_other(kind or "unknown", native)
