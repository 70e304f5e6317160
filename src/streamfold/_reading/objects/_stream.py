"""Bytes to previews, finished items and a validated object."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Final, TypeVar, final, overload

import attrs

from ..._base.json.paths import Pattern
from ..._base.limits import DEFAULT_LIMITS, Limits
from ..._base.machine import Outbox, Sink
from ..._base.secrets import redact
from ..._deltas import ReasoningDelta, TextDelta, ToolCallDelta
from ..._errors import (
    InvalidJSONError,
    Issue,
    LimitError,
    MisuseError,
    PendingCallsError,
    SchemaValidationError,
    StreamfoldError,
    TokenLimitError,
    TruncatedError,
    drop_frames,
)
from ..._events import (
    Invalid,
    KeepAlive,
    ObjectEvent,
    ReplyDone,
    Reset,
    ToolCallEnd,
    ToolCallStart,
    Valid,
)
from ..._reply import FinishReason, ReasoningPart, Reply, TextPart, or_no_arguments
from ...dialects import Dialect
from ..partial import as_pattern
from ..replies import ResponseMachine
from ._finder import Finder
from ._preview import Previewer

if TYPE_CHECKING:
    from ...schema import Rewrite, Schema

T = TypeVar("T")

_NO_PART: Final = -1
_STOP: Final = FinishReason.STOP
# After these the model says that more is to come, so not even a closed object is the answer.
_TO_BE_CONTINUED: Final = (FinishReason.CONTINUATION, FinishReason.UNFINISHED)


@final
class ObjectStream(ResponseMachine[ObjectEvent[T]]):
    """Folds a response into a `T`. The last event is a `Valid`, or an `Invalid` with the cause.

    `watch` lists the paths, such as `"rows[*]"`, whose values come as `Item`s when they close.
    `tool` takes the object from the call to that tool, in place of the text. `rewrite` is
    `Request.rewrite`: what the request did to the schema, to be undone in the answer. `prefix`
    is `Request.prefix`: the start of the answer, if the request supplied it. `fail_fast` ends the
    stream as soon as the value can no longer be valid. The rest are as for `ReplyStream`.
    """

    @overload
    def __init__(
        self,
        schema: type[T] | Schema[T],
        *,
        dialect: str | Dialect,
        watch: Iterable[str | Pattern] = (),
        tool: str | None = None,
        rewrite: Rewrite | None = None,
        limits: Limits = DEFAULT_LIMITS,
        fail_fast: bool = False,
        prefix: str = "",
        reasoning_tags: bool = False,
        continuations: int = 0,
    ) -> None: ...

    @overload
    def __init__(
        self: ObjectStream[Any],
        schema: object,
        *,
        dialect: str | Dialect,
        watch: Iterable[str | Pattern] = (),
        tool: str | None = None,
        rewrite: Rewrite | None = None,
        limits: Limits = DEFAULT_LIMITS,
        fail_fast: bool = False,
        prefix: str = "",
        reasoning_tags: bool = False,
        continuations: int = 0,
    ) -> None: ...

    def __init__(
        self,
        schema: object,
        *,
        dialect: str | Dialect,
        watch: Iterable[str | Pattern] = (),
        tool: str | None = None,
        rewrite: Rewrite | None = None,
        limits: Limits = DEFAULT_LIMITS,
        fail_fast: bool = False,
        prefix: str = "",
        reasoning_tags: bool = False,
        continuations: int = 0,
    ) -> None:
        paths: Any = [watch] if isinstance(watch, str) else watch or ()
        if not hasattr(paths, "__iter__"):
            raise MisuseError(f"watch takes a list of paths, not {type(watch).__name__}")
        patterns = [as_pattern(path) for path in paths]
        from ...schema import as_schema, cursor_of  # A program with no schema never loads them.

        outbox, adapted = Outbox(), as_schema(schema)
        cursor = cursor_of(adapted, rewrite, patterns)
        wrapper = None if rewrite is None else rewrite.wrapper
        preview = Previewer(outbox, limits, cursor, wrapper, patterns, fail_fast)
        self._reader = ObjectReader(preview, adapted, rewrite, tool, prefix)
        super().__init__(dialect, limits, self._reader, outbox, continuations, reasoning_tags)

    def hide(self, secrets: Iterable[str | None]) -> None:
        """Keep these, such as the request's key, out of any error that quotes the peer."""
        super().hide(secrets)
        self._reader.secrets = self._secrets

    def _blame_peer(self, error: StreamfoldError) -> None:
        if error is self._reader.validator_error:
            raise error
        super()._blame_peer(error)

    def _report(self, error: StreamfoldError, reply: Reply) -> None:
        self._reader.fail(error, reply)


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
    ) -> None:
        self.secrets: list[str] = []
        self.validator_error: StreamfoldError | None = None
        """What a validator raised when it called another model. It says nothing of this one."""
        self._outbox = preview.outbox
        self._schema = schema
        self._rewrite = rewrite
        self._tool = tool
        self._prefix = prefix if tool is None else ""  # It starts the text, and never a call.
        self._call = -1
        """The index of the call that holds the answer."""
        self._other_calls: dict[int, None] = {}  # An empty set is three times as large.
        self._resets = 0
        self._is_over = False
        self._stall: TokenLimitError | None = None
        self._use(preview, False)

    def _use(self, preview: Previewer, has_reasoning: bool) -> None:
        self._preview = preview
        self._finder = Finder(preview, has_reasoning)
        self._part = _NO_PART
        self._part_starts: list[tuple[int, int]] = []
        """The index of each text part, and where it starts in the text."""

    def put(self, event: object) -> None:
        """Raises a `StreamfoldError` to end the stream early. It then goes to `fail`."""
        if self._is_over:
            return
        if isinstance(event, TextDelta):
            if self._tool is None and event.choice == 0 and not event.commentary:
                part = event.part_index
                self._add(event, 0 if part is None else part)
        elif isinstance(event, ToolCallDelta):
            if event.choice == 0 and event.index == self._call and len(event.delta) > 0:
                self._add(TextDelta(event.delta), 0)
            elif event.choice == 0 and event.index in self._other_calls:
                self._outbox.put(event)
        elif isinstance(event, ReasoningDelta) and event.choice == 0:
            self._finder.has_reasoning = True
            self._outbox.put(event)
        elif isinstance(event, KeepAlive):
            self._outbox.put(event)
        elif isinstance(event, ToolCallStart):
            if event.choice == 0 and event.name != self._tool:
                self._other_calls[event.index] = None
                self._outbox.put(event)
            elif event.choice == 0 and self._call < 0:
                self._call = event.index
        elif isinstance(event, ToolCallEnd):
            if event.choice == 0 and event.index in self._other_calls:
                self._outbox.put(event)
        elif isinstance(event, Reset) and event.choice == 0:
            self._reset(event)
        elif isinstance(event, ReplyDone):
            self._conclude(event.reply, None)

    def fail(self, error: StreamfoldError, reply: Reply) -> None:
        """The stream ended without a `ReplyDone`."""
        if error is self._stall:
            self._conclude(reply, self._stall)
        else:
            text = redact(self._preview.text.text(), self.secrets)  # As the reply was.
            self._end(Invalid(error, text, reply, tool=self._tool))

    def _add(self, delta: TextDelta, part: int) -> None:
        if self._part == _NO_PART and self._prefix:
            self._outbox.put(TextDelta(self._prefix))
            self._finder.feed_prefix(self._prefix)
        self._outbox.put(delta)
        self._feed(delta.delta, part)

    def _feed(self, text: str, part: int) -> None:
        try:
            if part != self._part:
                if self._part != _NO_PART:
                    self._finder.end_part()
                self._part = part
                self._part_starts.append((part, self._preview.text.size()))
            self._finder.feed(text)
        except StreamfoldError as error:
            self._is_over = True
            if isinstance(error, TokenLimitError) and error.reply is None:
                self._stall = error
            elif not isinstance(error, (SchemaValidationError, LimitError)):
                self.validator_error = error
            raise

    def _reset(self, reset: Reset) -> None:
        """Whoever reads our events drops the previews at any `Reset` but one of reasoning."""
        if reset.kind == "reasoning":
            self._outbox.put(reset)
        elif reset.kind == "tool-call" and reset.index == self._call:
            self._call = -1
            self._restart(reset, [])
        elif reset.kind == "tool-call" and reset.index in self._other_calls:
            self._restart(reset, self._parts())
        elif reset.kind == "text" and self._tool is None:
            parts = [each for each in self._parts() if each[0] != reset.part_index]
            if reset.part_index is not None and reset.remains:
                parts = sorted([*parts, (reset.part_index, reset.remains)])
            if _join(parts) != reset.kept:
                parts = [(0, reset.kept)]
            self._restart(attrs.evolve(reset, kept=self._prefix + reset.kept), parts)

    def _parts(self) -> list[tuple[int, str]]:
        text = self._preview.text
        stops = [*[start for _, start in self._part_starts[1:]], text.size()]
        pairs = zip(self._part_starts, stops, strict=False)
        return [(part, text.slice(start, stop)) for (part, start), stop in pairs]

    def _restart(self, reset: Reset, parts: list[tuple[int, str]]) -> None:
        self._resets += 1
        if self._resets > self._preview.limits.max_resets and len(parts) > 0:
            raise LimitError("max_resets", self._preview.limits.max_resets)
        self._outbox.put(reset)
        had_text = self._part != _NO_PART
        self._use(self._preview.blank_copy(), self._finder.has_reasoning)
        if had_text and self._prefix:
            self._finder.feed_prefix(self._prefix)
            parts = parts or [(0, "")]
        for part, text in parts:
            self._feed(text, part)

    def _conclude(self, reply: Reply, stall: TokenLimitError | None) -> None:
        json = None
        try:
            json = self._trusted_json(reply, stall)
            self._preview.show()
            rewrite = self._rewrite
            restored = json if rewrite is None else rewrite.restore(rewrite.unwrap(json))
            value = self._schema.validate(restored)
            self._preview.settle_repeated_keys(json)
        except StreamfoldError as error:
            if json is not None and not isinstance(error, (SchemaValidationError, LimitError)):
                self.validator_error = error
            if error is self.validator_error or isinstance(error, MisuseError):
                raise
            drop_frames(error)
            error.reply = reply
            redact(error, self.secrets)
            self._end(Invalid(error, self._preview.text.text(), reply, tool=self._tool))
        else:
            text = self._preview.text.text()
            self._end(Valid(value, text, reply, json=restored, schema=self._schema))

    def _end(self, done: Valid[Any] | Invalid) -> None:
        self._outbox.put(done)
        self._is_over = True
        self._stall = None
        self._finder.release()

    def _trusted_json(self, reply: Reply, stall: TokenLimitError | None) -> str:
        """The answer's strict JSON, if the ending lets it stand. Raises the cause if not."""
        doubt: TruncatedError | None = stall
        if stall is None:
            if self._tool is not None or not _is_plain_stop(reply):
                doubt = _doubt_about(reply)
                self._check_calls(reply, doubt)
            self._catch_up(self._final_parts(reply))
        elif reply.tool_calls and self._call < 0:
            raise stall
        try:
            json = self._finder.finish()
        except InvalidJSONError as error:
            if doubt is None:
                raise
            if self._finder.has_reasoning and self._finder.is_blank():
                doubt.args = (f"{doubt}, and wrote only reasoning",)
            raise doubt from error
        # Only a closing bracket proves that nothing is missing, and prose may yet take it back.
        if doubt is not None and (self._finder.found.has_prose or not json.startswith(("{", "["))):
            raise doubt
        return json

    def _check_calls(self, reply: Reply, doubt: TruncatedError | None) -> None:
        calls = reply.tool_calls
        answers = [call for call in calls if call.name == self._tool]
        is_cut = not all(call.complete for call in answers or calls)
        if doubt is not None and (is_cut or (self._tool is not None and not calls)):
            raise doubt
        if calls and not answers:
            if isinstance(doubt, TokenLimitError):
                raise doubt
            # Any text came before the calls' results, so it is at most a guess.
            names = ", ".join(dict.fromkeys([repr(call.name) for call in calls]))
            raise PendingCallsError(f"the model called {names:.200} in place of answering")
        if self._tool is not None and len(answers) != 1:
            times = f"{len(answers)} times, and not once" if answers else "not at all"
            message = f"the model called the tool {self._tool!r} {times}"
            raise SchemaValidationError([Issue((), message)])

    def _final_parts(self, reply: Reply) -> list[tuple[int, str]]:
        if self._tool is not None:
            call = next(call for call in reply.tool_calls if call.name == self._tool)
            return [(0, or_no_arguments(call.arguments))]
        texts = [part for part in reply.parts if isinstance(part, TextPart) and not part.commentary]
        return [(index, part.text) for index, part in enumerate(texts)] or [(0, "")]

    def _catch_up(self, parts: list[tuple[int, str]]) -> None:
        """The reply decides. Its parts may have interleaved, or its first choice not be 0."""
        if self._part == _NO_PART:
            for part, text in parts:
                if text or (self._prefix and self._part == _NO_PART):
                    self._add(TextDelta(text), part)
            return
        followed = self._preview.text.text()
        final = self._prefix + _join(parts)
        if final != followed:
            self._restart(Reset("text", followed, final), parts)


def _is_plain_stop(reply: Reply) -> bool:
    """Most replies have no ending, refusal or call to look into."""
    if len(reply.choices) == 0:
        return False
    choice = reply.choices[0]
    has_stopped = choice.finish_reason is _STOP or choice.finish_reason is None
    return has_stopped and all(isinstance(part, (TextPart, ReasoningPart)) for part in choice.parts)


def _doubt_about(reply: Reply) -> TruncatedError | None:
    """Why the model may not have finished. Raises if the ending rules out any answer."""
    try:
        reply.check()
    except TruncatedError as error:
        if reply.finish_reason in _TO_BE_CONTINUED:
            raise
        return error
    return None


def _join(parts: list[tuple[int, str]]) -> str:
    return "".join([text for _, text in parts])
