"""What a format is given, and what it must do."""

import copy
import enum
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import attrs

from ..._errors import MisuseError
from ..._events import ReplyStart
from ..._reply import Choice, FinishReason, OtherContent, Part, PartKind, Reply, ToolCall, Usage
from .._faults import Fault, plain_body
from .._values import CustomEvent, ToolOutput
from .._writer import SSE_COMMENT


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

    @property
    def was_shown(self) -> bool:
        return self.rank > 0

    def set_template(self, frame: bytes) -> None:
        """Set `prefix` and `suffix` from the frame of an empty delta, which is its last string."""
        self.prefix, _, self.suffix = frame.rpartition(b'""')

    def own_data(self, dialect: str) -> dict[str, Any] | None:
        """The finished part's vendor data, if it came from `dialect` and opened only once."""
        if self.part is None or self.start > 0:
            return None
        vendor = self.part.vendor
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
        shown = {span.kind for span in self.spans if span.was_shown}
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

    def withdraw_other(self) -> bytes:
        """Every part of the reply has been withdrawn, so take back what `other` has sent of it."""
        return b""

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
