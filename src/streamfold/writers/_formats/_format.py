"""What a format is given and must do, and what several of the built-in ones need."""

import copy
import enum
import json
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import attrs

from ..._base.json.fields import present
from ..._clients.tokens import Seal, Token, check_seal, entry_of, needs_token, pack, shown_reasoning
from ..._errors import MisuseError
from ..._events import ReplyStart
from ..._reply import Choice, FinishReason, OtherContent, Part, PartKind, Reply, ToolCall, Usage
from ...prompt._internal import json_text
from .._faults import Fault, plain_body
from .._values import ClientContext, CustomEvent, DeclaredTool, ToolOutput
from .._writer import SSE_COMMENT, raw_json

_OPENAI_ERRORS = {
    "context-length": ("invalid_request_error", "context_length_exceeded"),
    "quota": ("insufficient_quota", "insufficient_quota"),
    "rate-limit": ("rate_limit_error", "rate_limit_exceeded"),
    "overloaded": ("server_error", "server_is_overloaded"),
}


CUT_CALL = "the call was cut off"


class SpanState(enum.Enum):
    """Only the writer changes it. A closed span waits again if its part grows."""

    NEW = enum.auto()
    WAITING = enum.auto()
    BLANK = enum.auto()
    """An open call whose arguments are held back, since they may yet turn out to be `null`."""
    OPEN = enum.auto()
    CLOSED = enum.auto()


@attrs.define(eq=False)
class Span:
    """One part of a reply, as a `ReplyFormat` sees it between `open` and `close`."""

    kind: PartKind
    choice: int = 0
    id: str = ""
    """Unique to this span, in every response."""
    call_id: str = ""
    """The model's id for a call, or a made-up one if that was missing or taken."""
    name: str = ""
    """The tool that a call is for."""
    item_id: str | None = None
    """The vendor's id for the item that holds the part, if it has one."""
    part: Part | None = None
    """The finished part. A call that is closed without one was cut off, and must not run."""
    text: str = ""
    """From `close` on, all of the part's text or arguments that has been sent."""
    start: int = 0
    """Where in `text` the last `open` came. A part that another interrupts opens again."""
    rank: int = 0
    """The place in the order of opening, from 1. It is 0 for a part that showed nothing."""
    prefix: bytes = b""
    """If `open` sets this, each delta goes as JSON between it and `suffix`, without `delta`."""
    suffix: bytes = b""
    _state: SpanState = SpanState.NEW
    _part_index: int = 0
    _model_id: str | None = None
    _held: list[str] = attrs.Factory(list)

    def set_template(self, frame: bytes) -> None:
        """Set `prefix` and `suffix` from the frame of an empty delta, which is its last string."""
        self.prefix, _, self.suffix = frame.rpartition(b'""')

    def own_data(self, dialect: str) -> dict[str, Any] | None:
        """The finished part's vendor data, if it came from `dialect` and opened only once."""
        vendor = None if self.part is None or self.start else self.part.vendor
        return vendor.data if vendor is not None and vendor.dialect == dialect else None


@attrs.frozen
class Ending:
    """How one choice of a reply ended. `reason` agrees with the calls and refusals it had."""

    id: str
    """Unique, like a span's, for whatever the format adds at the end."""
    reason: FinishReason
    word: str | None = None
    """The vendor's own word for the reason."""
    dialect: str | None = None
    usage: Usage | None = None
    """Of all the replies in the message so far."""
    choice: int = 0
    spans: tuple[Span, ...] = attrs.field(default=(), repr=False)
    """In the order of the reply's parts, those that showed nothing included."""
    stopped: bool = attrs.field(default=False, kw_only=True)
    """The app called the writer's `stop`. The reason is then `UNFINISHED`."""

    @property
    def common_reason(self) -> FinishReason:
        """As most formats have it: a continuation is `LENGTH`, and a refusal `CONTENT_FILTER`."""
        if self.reason is FinishReason.CONTINUATION:
            return FinishReason.LENGTH
        return FinishReason.CONTENT_FILTER if self.reason is FinishReason.REFUSAL else self.reason

    @property
    def is_success(self) -> bool:
        """The model said all that it meant to. A refusal in words counts."""
        shown = {span.kind for span in self.spans if span.rank}
        if self.reason is FinishReason.REFUSAL:
            return PartKind.REFUSAL in shown
        has_calls = self.reason is FinishReason.TOOL_CALLS and PartKind.TOOL_CALL in shown
        return has_calls or self.reason is FinishReason.STOP

    @property
    def cut_calls(self) -> list[Span]:
        calls = [span for span in self.spans if span.kind is PartKind.TOOL_CALL]
        return [call for call in calls if call.part is None]

    @property
    def has_cut_call(self) -> bool:
        return len(self.cut_calls) > 0

    def check(self) -> None:
        """Raise what `Reply.check` would, for a reason that the format has no word for."""
        calls = tuple(span.part for span in self.spans if isinstance(span.part, ToolCall))
        Reply(choices=(Choice(0, calls, self.reason, self.word),)).check()


class ReplyFormat:
    """The base of a format of your own. Give `ReplyWriter` a new instance for each response.

    The writer calls `begin`; for each reply `begin_reply`, then `open`, `delta` and `close` for
    each part, then `end_reply`; and last `end` or `fail`. Each returns the bytes to send. One that
    raises a `StreamfoldError` makes the writer fail with it.
    """

    headers: ClassVar[Mapping[str, str]] = {}
    """Added to those of an event stream, or in their place."""
    id_prefix: ClassVar[str] = ""
    """What a made-up id for the response begins with."""
    overlapping_calls: ClassVar[bool] = False
    """Other spans may open while a call is open. If not, they wait for it."""
    several_choices: ClassVar[bool] = False
    """If not, only the first choice is written."""
    several_replies: ClassVar[bool] = False
    """A message goes on after a reply, with results and more replies, until `close()`."""
    begins_to_keep_alive: ClassVar[bool] = False
    """A keep-alive cannot come first, so one that is due before any event begins the response."""
    native_content: ClassVar[str | None] = None
    """The dialect whose `OtherContent` gets spans."""
    reply_start: ReplyStart = ReplyStart()
    """The present reply's own start. A response may begin before it, with the app's events."""

    def begin(self, start: ReplyStart) -> bytes:
        """The response begins. `start.id` is always set."""
        return b""

    def begin_reply(self, choice: int) -> bytes:
        """A choice of a reply begins. Choices begin in order, from 0."""
        return b""

    def call_id(self, span: Span, id: str) -> str:
        """The id to send for a call, given the model's."""
        return id

    def open(self, span: Span) -> bytes:
        """A part begins."""
        return b""

    def delta(self, span: Span, text: str) -> bytes:
        """More text or arguments for an open span."""
        raise NotImplementedError

    def close(self, span: Span) -> bytes:
        """No more is to come in this span."""
        return b""

    def other(self, content: OtherContent) -> bytes:
        """Content that gets no span, such as a citation or another vendor's image."""
        return b""

    def correct(self, span: Span, text: str) -> bool:
        """Take `text` as all of a span's text so far. False means that the format can't."""
        return False

    def restart(self) -> bytes | None:
        """Make the client forget the reply so far. `None` means that the format can't."""
        return None

    def end_reply(self, ending: Ending) -> bytes:
        """A choice of a reply is over, and all its spans are closed."""
        return b""

    def result(self, call: Span, result: ToolOutput) -> bytes:
        """What the tool of a closed span returned."""
        raise MisuseError("this format has no place for a tool's result")

    def ask_approval(self, call: Span) -> bytes:
        """Ask the user whether the call of a closed span may run."""
        raise MisuseError('this format has no way to ask for approval; "vercel-ui" has')

    def custom(self, event: CustomEvent) -> bytes:
        """The app's own event, which may come at any time. By default it is dropped."""
        return b""

    def end(self, endings: Sequence[Ending]) -> bytes:
        """The response is over. There is an ending for each choice of its last reply."""
        raise NotImplementedError

    def whole(self, endings: Sequence[Ending]) -> dict[str, Any]:
        """Called in place of `end` for a reply that is not streamed. Returns its JSON body."""
        raise MisuseError("this format is only ever streamed, and has no whole body")

    def fail(self, fault: Fault) -> bytes:
        """The response has failed. Spans may still be open."""
        raise NotImplementedError

    def error_frame(self, fault: Fault) -> bytes:
        """An error that may follow any frame, and changes no state. By default, a copy's `fail`."""
        twin = copy.deepcopy(self)
        twin.begin(ReplyStart(self.id_prefix))
        return twin.fail(fault)

    def keep_alive(self) -> bytes:
        """Bytes that a client ignores."""
        return SSE_COMMENT

    def error_body(self, fault: Fault) -> object:
        """The JSON body of an HTTP error."""
        return plain_body(fault)


class Settings(NamedTuple):
    """The arguments of `ReplyWriter` that a built-in format reads."""

    id: str | None = None
    model: str | None = None
    thread_id: str | None = None
    created: int = 0
    seal: Seal | None = None
    context: ClientContext = ClientContext()


class BuiltInFormat(ReplyFormat):
    """Keeps track of the vendor data that the client has, so that a reply token holds the rest."""

    def __init__(self, settings: Settings) -> None:
        check_seal(settings.seal)
        self.settings = settings
        self._carried: dict[Span, object] = {}

    def error_frame(self, fault: Fault) -> bytes:
        return self.fail(fault)

    def note_carried(self, span: Span) -> None:
        self._carried[span] = span.part.vendor if span.part else None

    def part_token(self, span: Span) -> str:
        """The token for a span that is being closed, or "" if it needs none."""
        part, seal = span.part, self.settings.seal
        if part is None or span.start:
            return ""
        token = pack(Token([entry_of(part, shown_reasoning([part]), seal)]), seal)
        if token:
            self.note_carried(span)
        return token

    def reply_token(self, ending: Ending, *, quote_reasoning: bool = False) -> str:
        """The token for a finished reply, or "" if its vendor needs nothing more than was sent."""
        parts = {span: span.part for span in ending.spans if span.part is not None}
        ranks = [span.rank for span in ending.spans if span.rank]
        is_needed = ranks != sorted(ranks) or any(
            self._carried[span] != part.vendor if span in self._carried else needs_token(part)
            for span, part in parts.items()
        )
        if not is_needed:
            return ""
        as_sent = [
            attrs.evolve(part, id=span.call_id) if isinstance(part, ToolCall) else part
            for span, part in parts.items()
        ]
        reasoning, seal = shown_reasoning(as_sent), self.settings.seal
        entries = [entry_of(part, reasoning, seal) for part in as_sent]
        for entry, part in zip(entries, as_sent, strict=True):
            if quote_reasoning and part.type == "reasoning" and part.vendor:
                entry.content = part.text
        return pack(Token(entries, True), seal)


class OpenAIFormat(BuiltInFormat):
    def error_body(self, fault: Fault) -> dict[str, Any]:
        other = "invalid_request_error" if fault.status < 500 else "server_error", fault.code
        kind, code = _OPENAI_ERRORS.get(fault.provider_kind, other)
        return {"error": {"message": fault.message, "type": kind, "param": None, "code": code}}

    def tool_of(self, call: Span) -> DeclaredTool:
        return self.settings.context.tools.get(call.name) or DeclaredTool(call.name)

    def input_of(self, call: Span) -> str:
        """A call's arguments, or the text of a custom call, which came as `{"input": "..."}`."""
        try:
            # Models often leave the line breaks of a patch unescaped.
            text = self.tool_of(call).is_custom and json.loads(call.text, strict=False)["input"]
        except (ValueError, LookupError, TypeError, RecursionError):
            return call.text  # The tool can tell the model what is wrong with it.
        return text if isinstance(text, str) else call.text


class BrowserFormat(BuiltInFormat):
    overlapping_calls = True
    several_replies = True

    def output_text(self, result: ToolOutput) -> str:
        """As a request would write it, so that the next turn shows the model the same result."""
        output = result.output
        return output if isinstance(output, str) else json_text(output, "a tool's output")

    def counts(self, usage: Usage) -> dict[str, int]:
        return present(
            inputTokens=usage.input_tokens,
            outputTokens=usage.output_tokens,
            totalTokens=usage.total_tokens,
            reasoningTokens=usage.reasoning_tokens,
            cachedInputTokens=usage.cache_read_tokens,
            cacheWriteInputTokens=usage.cache_write_tokens,
        )


def custom_data(event: CustomEvent) -> object:
    """The data of the app's own event, ready for `frame`."""
    return raw_json(json_text(event.data, "a CustomEvent's data"))
