"""Reply events to object events. It picks out the answer, and ends in a `Valid` or `Invalid`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Final, TypeAlias, final

import attrs

from ..._base.machine import Sink
from ..._base.secrets import redact
from ..._deltas import ReasoningDelta, TextDelta, ToolCallDelta, of_object
from ..._errors import (
    InvalidJSONError,
    LimitError,
    MisuseError,
    SchemaValidationError,
    StreamfoldError,
    TokenLimitError,
    TruncatedError,
    drop_frames,
)
from ..._events import (
    Invalid,
    KeepAlive,
    ReplyDone,
    ReplyStart,
    Reset,
    ToolCallEnd,
    ToolCallStart,
    Valid,
)
from ..._reply import Reply, TextPart, or_no_arguments
from ..partial import check_json
from ._endings import check_ending, has_only_a_broken_call, has_said_stop
from ._finder import Finder
from ._preview import Previewer
from ._repair import Repair, find_broken_answer, was_split

if TYPE_CHECKING:
    from ...schema import Rewrite, Schema

_Parts: TypeAlias = list[tuple[int, str]]
"""The index and the text of each part that the answer is in."""

_NO_PART: Final = -1
_NO_CALL: Final = -1
# What reading an answer can raise. Any other of our errors comes from the user's validator.
_FAULTS_OF_THE_ANSWER: Final = (SchemaValidationError, LimitError)
_WAYS_OUT: Final = (
    "To ask the model again, pass reasks=1. To mend the text, pass repair=, "
    "such as json_repair.repair_json"
)


@final
class ObjectReader(Sink):
    """Reads the answer from choice 0: `prefix` and its text, or its call to `tool`.

    It sees only reply events, so it goes on across the responses of a continued answer.
    """

    def __init__(
        self,
        preview: Previewer,
        schema: Schema[Any],
        rewrite: Rewrite | None,
        tool: str | None,
        prefix: str,
        repair: Repair | None,
    ) -> None:
        self.secrets: list[str] = []
        self.validator_error: StreamfoldError | None = None
        """What a validator or `repair` raised when it called another model, and not this one."""
        self._outbox = preview.outbox
        self._schema = schema
        self._rewrite = rewrite
        self._repair = repair
        self._tool = tool
        self._prefix = prefix if tool is None else ""  # It starts the text, and never a call.
        self._answer_call = _NO_CALL
        """The index of the call that holds the answer."""
        self._other_calls: dict[int, None] = {}  # An empty set is three times as large.
        self._dialect: str | None = None
        self._resets = 0
        self._is_over = False
        self._endless_blanks: TokenLimitError | None = None
        """The error with which we stopped a model that wrote nothing but white space."""
        self._begin_text(preview, has_reasoning=False)

    def _begin_text(self, preview: Previewer, has_reasoning: bool) -> None:
        self._preview = preview
        self._finder = Finder(preview, has_reasoning)
        self._finder.stops_at_bad_syntax = self._repair is None
        self._part = _NO_PART
        self._part_starts: list[tuple[int, int]] = []
        """The index of each text part, and where it starts in the text."""

    # While the reply is written

    def put(self, event: object) -> None:
        """Raises a `StreamfoldError` to end the stream early. It then goes to `fail`."""
        if self._is_over:
            return
        if isinstance(event, TextDelta):
            self._put_text(event)
        elif isinstance(event, ToolCallDelta):
            self._put_arguments(event)
        elif isinstance(event, ReasoningDelta):
            self._put_reasoning(event)
        elif isinstance(event, KeepAlive):
            self._outbox.put(event)
        elif isinstance(event, ToolCallStart):
            self._start_call(event)
        elif isinstance(event, ToolCallEnd):
            self._end_call(event)
        elif isinstance(event, Reset):
            self._put_reset(event)
        elif isinstance(event, ReplyDone):
            self._conclude(event.reply)
        elif isinstance(event, ReplyStart):
            self._dialect = event.dialect

    def _put_text(self, delta: TextDelta) -> None:
        if self._tool is None and delta.choice == 0 and not delta.commentary:
            part = delta.part_index
            self._add(delta, 0 if part is None else part)

    def _put_arguments(self, delta: ToolCallDelta) -> None:
        """The arguments of the call that holds the answer go out as its text."""
        if delta.choice != 0:
            return
        if delta.index == self._answer_call and len(delta.delta) > 0:
            self._add(TextDelta(delta.delta), 0)
        elif delta.index in self._other_calls:
            self._outbox.put(delta)

    def _put_reasoning(self, delta: ReasoningDelta) -> None:
        if delta.choice == 0:
            self._finder.has_reasoning = True
            self._outbox.put(of_object(delta))

    def _start_call(self, start: ToolCallStart) -> None:
        if start.choice != 0:
            return
        if start.name != self._tool:
            self._other_calls[start.index] = None
            self._outbox.put(attrs.evolve(start, reply_dialect=self._dialect))
        elif self._answer_call == _NO_CALL:
            self._answer_call = start.index

    def _end_call(self, end: ToolCallEnd) -> None:
        if end.choice == 0 and end.index in self._other_calls:
            self._outbox.put(end)

    def _add(self, delta: TextDelta, part: int) -> None:
        if self._part == _NO_PART and self._prefix:
            self._outbox.put(of_object(TextDelta(self._prefix)))
            self._finder.feed_prefix(self._prefix)
        self._outbox.put(of_object(delta))
        self._feed(delta.delta, part)

    def _feed(self, text: str, part: int) -> None:
        try:
            if part != self._part:
                self._begin_part(part)
            self._finder.feed(text)
        except StreamfoldError as error:
            self._is_over = True
            # A token limit of another model, which a validator called, has that model's reply.
            if isinstance(error, TokenLimitError) and error.reply is None:
                self._endless_blanks = error
            elif not isinstance(error, _FAULTS_OF_THE_ANSWER):
                self.validator_error = error
            raise

    def _begin_part(self, part: int) -> None:
        if self._part != _NO_PART:
            self._finder.end_part()
        self._part = part
        self._part_starts.append((part, self._preview.text.size()))

    def certain_fault(self) -> SchemaValidationError | None:
        """Why no further text can make the answer valid: what `fail_fast` would have stopped at."""
        finder = Finder(self._preview.checking_copy(), self._finder.has_reasoning)
        finder.stops_at_bad_syntax = self._repair is None
        try:
            if self._prefix:
                finder.feed_prefix(self._prefix)
            for position, (_, text) in enumerate(self._parts_so_far()):
                if position > 0:
                    finder.end_part()
                finder.feed(text)
        except SchemaValidationError as fault:
            drop_frames(fault)
            return fault
        return None

    # When the provider takes something back

    def _put_reset(self, reset: Reset) -> None:
        if reset.choice != 0:
            return
        if reset.kind == "reasoning":
            self._outbox.put(reset)
        elif reset.kind == "tool-call":
            self._void_call(reset)
        elif reset.kind == "text" and self._tool is None:
            with_prefix = attrs.evolve(reset, kept=self._prefix + reset.kept)
            self._restart(with_prefix, self._parts_kept_by(reset))

    def _void_call(self, reset: Reset) -> None:
        if reset.index == self._answer_call:
            self._answer_call = _NO_CALL
            self._restart(reset, [])
        elif reset.index in self._other_calls:
            # The answer stands, but the caller drops its previews at this event. Send them again.
            self._restart(reset, self._parts_so_far())

    def _parts_kept_by(self, reset: Reset) -> _Parts:
        """`reset.kept`, divided into parts as it came. It is one part if that is not known."""
        parts = [(index, text) for index, text in self._parts_so_far() if index != reset.part_index]
        if reset.part_index is not None and reset.remains:
            parts.append((reset.part_index, reset.remains))
            parts.sort()
        return parts if _join(parts) == reset.kept else [(0, reset.kept)]

    def _parts_so_far(self) -> _Parts:
        text = self._preview.text
        parts: _Parts = []
        stop = text.size()
        for index, start in reversed(self._part_starts):
            parts.append((index, text.slice(start, stop)))
            stop = start
        parts.reverse()
        return parts

    def _restart(self, reset: Reset, parts: _Parts) -> None:
        """Send the reset, and read the answer afresh from these parts."""
        self._resets += 1
        max_resets = self._preview.limits.max_resets
        if self._resets > max_resets and len(parts) > 0:
            raise LimitError("max_resets", max_resets)
        self._outbox.put(reset)
        had_text = self._part != _NO_PART
        self._begin_text(self._preview.blank_copy(), self._finder.has_reasoning)
        if had_text and self._prefix:
            self._finder.feed_prefix(self._prefix)
            if not parts:  # With no part begun, the next delta would bring the prefix again.
                self._feed("", 0)
        for part, text in parts:
            self._feed(text, part)

    # At the end

    def fail(self, error: StreamfoldError, reply: Reply) -> None:
        """The stream ended without a `ReplyDone`."""
        if error is self._endless_blanks:
            self._conclude(reply)  # A whole object may have come before the blanks.
        else:
            self._name_ways_out(error)
            text = redact(self._preview.text.text(), self.secrets)  # As the reply was.
            self._end(Invalid(error, text, reply, tool=self._tool))

    def _conclude(self, reply: Reply) -> None:
        try:
            done = self._read_answer(reply)
        except StreamfoldError as error:
            if error is self.validator_error or isinstance(error, MisuseError):
                raise
            self._name_ways_out(error)
            drop_frames(error)
            error.reply = reply
            redact(error, self.secrets)
            self._end(Invalid(error, self._preview.text.text(), reply, tool=self._tool))
        else:
            self._end(done)

    def _end(self, done: Valid[Any] | Invalid) -> None:
        self._outbox.put(done)
        self._is_over = True
        self._endless_blanks = None
        self._finder.release()

    def _name_ways_out(self, error: StreamfoldError) -> None:
        """Only the message gets the advice. The issues go to the model, in a reask."""
        is_broken = isinstance(error, InvalidJSONError) and self._finder.has_broken_json()
        if is_broken and self._repair is None:
            error.args = (f"{error}. {_WAYS_OUT}",)

    def _read_answer(self, reply: Reply) -> Valid[Any]:
        """Raises the cause if there is no valid answer."""
        doubt = self._settle_text(reply)
        if doubt is not None:
            return self._validate(self._json_despite(doubt), reply)
        try:
            json = self._finder.finish()
        except InvalidJSONError as error:
            drop_frames(error)  # Or this frame and the error would keep each other alive.
            fault = error
        else:
            return self._validate(json, reply)
        if self._repair is None:
            raise fault
        broken = self._broken_answer(reply, fault)
        return self._validate(self._repaired(self._repair, broken, fault), reply, is_repaired=True)

    def _settle_text(self, reply: Reply) -> TruncatedError | None:
        """Read the text to its end. Returns why the model may not have finished, if it may not."""
        doubt: TruncatedError | None = self._endless_blanks
        if doubt is not None:
            if reply.tool_calls and self._answer_call == _NO_CALL:
                raise doubt
            return doubt
        if self._repair is None or not has_only_a_broken_call(reply, self._tool):
            doubt = check_ending(reply, self._tool)
        self._catch_up(self._final_parts(reply))
        return doubt

    def _broken_answer(self, reply: Reply, fault: InvalidJSONError) -> str:
        """The one candidate for repair. Raises `fault`, or a cut call's error, if there is none."""
        is_complete = all(call.complete for call in reply.tool_calls)
        may_be_unclosed = has_said_stop(reply) and is_complete
        broken = find_broken_answer(self._finder, self._preview, may_be_unclosed)
        if broken is None:
            check_ending(reply, self._tool)
            raise fault
        return broken

    def _repaired(self, repair: Repair, broken: str, error: InvalidJSONError) -> str:
        """What `repair` makes of the answer. Raises `error` if that is no JSON either."""
        try:
            json: object = repair(broken)
        except StreamfoldError as own_error:
            self.validator_error = own_error
            raise
        if not isinstance(json, str):
            raise MisuseError(f"repair must return JSON text, not {type(json).__name__}")
        try:
            check_json(json, self._preview.limits)
        except InvalidJSONError as second_error:
            error.args = (f"{error}. What repair returned is {second_error}",)
            raise error from None
        json = json.strip()
        if was_split(broken, json) and not self._preview.shape.takes_only_objects():
            error.args = (f"{error}. What repair returned is a list, and not this object",)
            raise error
        return json

    def _json_despite(self, doubt: TruncatedError) -> str:
        """The answer of a model that may not have finished. Raises `doubt` unless it is certain."""
        try:
            json = self._finder.finish()
        except InvalidJSONError as error:
            if self._finder.has_reasoning and self._finder.is_blank():
                doubt.args = (f"{doubt}, and wrote only reasoning",)
            raise doubt from error
        # Only a closing bracket proves that nothing is missing, and prose may yet take it back.
        if self._finder.found.has_prose or not json.startswith(("{", "[")):
            raise doubt
        return json

    def _validate(self, json: str, reply: Reply, is_repaired: bool = False) -> Valid[Any]:
        preview = self._preview
        try:
            if is_repaired:
                preview = preview.replaced_by(json)
            else:
                self._finder.preview_answer(json)
            preview.show()
            rewrite = self._rewrite
            restored = json if rewrite is None else rewrite.restore(rewrite.unwrap(json))
            value = self._schema.validate(restored)
            preview.settle_repeated_keys(json)
        except StreamfoldError as error:
            if not isinstance(error, _FAULTS_OF_THE_ANSWER):
                self.validator_error = error
            raise
        text = self._preview.text.text()
        return Valid(value, text, reply, json=restored, schema=self._schema, repaired=is_repaired)

    def _final_parts(self, reply: Reply) -> _Parts:
        if self._tool is not None:
            call = next(call for call in reply.tool_calls if call.name == self._tool)
            return [(0, or_no_arguments(call.arguments))]
        texts = [part for part in reply.parts if isinstance(part, TextPart) and not part.commentary]
        if not texts:
            return [(0, "")]
        return [(index, part.text) for index, part in enumerate(texts)]

    def _catch_up(self, parts: _Parts) -> None:
        """Read the finished reply's text, if the deltas gave none or another.

        Its parts may have interleaved, or its first choice may not have the index 0.
        """
        if self._part == _NO_PART:
            for part, text in parts:
                is_prefix_due = self._prefix != "" and self._part == _NO_PART
                if text or is_prefix_due:
                    self._add(TextDelta(text), part)
            return
        followed = self._preview.text.text()
        final = self._prefix + _join(parts)
        if final != followed:
            self._restart(Reset("text", followed, final), parts)


def _join(parts: _Parts) -> str:
    return "".join([text for _, text in parts])
