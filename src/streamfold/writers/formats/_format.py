"""The base of the formats, and what several of them need."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import attrs

from ..._errors import MisuseError, StreamfoldError
from ..._events import ReplyStart
from ..._json.fields import present
from ..._reply import (
    Choice,
    FinishReason,
    OtherContent,
    PartKind,
    Reply,
    ToolCall,
    Usage,
    VendorData,
)
from ...partial._parser import check_json
from ...prompt import json_text
from .._faults import Fault, plain_body
from .._frames import SSE_COMMENT, encode_json, frame, raw_json
from .._span import Span
from .._tokens import Seal, TokenMaker, needs_token
from .._values import ClientContext, CustomEvent, Ending, ToolOutput

HOLE = "\0"
"""Stands for the delta in a frame that is given to `set_template`."""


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
    native_content: ClassVar[str | None] = None
    """The dialect whose `OtherContent` gets spans."""
    no_arguments: ClassVar[str] = "{}"
    """What is sent for a call whose arguments are blank or `null`."""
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
        """The response is whole. There is an ending for each choice of its last reply."""
        raise NotImplementedError

    def whole(self, endings: Sequence[Ending]) -> dict[str, Any]:
        """Called in place of `end` for a reply that is not streamed. Returns its JSON body."""
        raise MisuseError("this format is only ever streamed, and has no whole body")

    def fail(self, fault: Fault) -> bytes:
        """The response has failed. Spans may still be open."""
        raise NotImplementedError

    def keep_alive(self) -> bytes:
        """Bytes that a client ignores."""
        return SSE_COMMENT

    def error_body(self, fault: Fault) -> object:
        """The JSON body of an HTTP error."""
        return plain_body(fault)


@attrs.frozen
class Settings:
    """The arguments of `ReplyWriter` that a built-in format reads."""

    id: str | None = None
    model: str | None = None
    thread_id: str | None = None
    created: int = 0
    seal: Seal | None = None
    context: ClientContext = attrs.Factory(ClientContext)


class BuiltInFormat(ReplyFormat):
    """Keeps track of the vendor data that the client has, so that a reply token holds the rest."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.tokens = TokenMaker(settings.seal)
        self._carried: dict[Span, VendorData | None] = {}

    def note_carried(self, span: Span) -> None:
        self._carried[span] = span.part.vendor if span.part else None

    def part_token(self, span: Span) -> str:
        """The token for a span that is being closed, or "" if it needs none."""
        token = "" if span.part is None or span.start else self.tokens.for_part(span.part)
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
        return self.tokens.for_reply(as_sent, quote_reasoning=quote_reasoning)


def set_template(span: Span, payload: object, event: str = "") -> None:
    """Have the writer make the span's deltas by itself. `HOLE` is the payload's last string."""
    span.prefix, _, span.suffix = frame(payload, event).rpartition(encode_json(HOLE))


def check_ending(ending: Ending) -> None:
    """Raise the error for an ending that is no success, and that the format has no word for."""
    calls = tuple(span.part for span in ending.spans if isinstance(span.part, ToolCall))
    Reply(choices=(Choice(0, calls, ending.reason, ending.word),)).check()


def is_success(ending: Ending) -> bool:
    """Whether the model said all that it meant to. A refusal in words counts."""
    kinds = {FinishReason.TOOL_CALLS: PartKind.TOOL_CALL, FinishReason.REFUSAL: PartKind.REFUSAL}
    shown = {span.kind for span in ending.spans if span.rank}
    return ending.reason is FinishReason.STOP or kinds.get(ending.reason) in shown


def has_cut_call(ending: Ending) -> bool:
    return any(span.kind is PartKind.TOOL_CALL and span.part is None for span in ending.spans)


def has_json_arguments(call: Span) -> bool:
    try:
        check_json(call.text or "{}")
    except StreamfoldError:
        return False
    return True


def output_text(result: ToolOutput) -> str:
    """As a request would write it, so that the next turn shows the model the same result."""
    output = result.output
    return output if isinstance(output, str) else json_text(output, "a tool's output")


def custom_data(event: CustomEvent) -> object:
    """The data of the app's own event, ready for `frame`."""
    return raw_json(json_text(event.data, "a CustomEvent's data"))


def browser_usage(usage: Usage) -> dict[str, int]:
    return present(
        inputTokens=usage.input_tokens,
        outputTokens=usage.output_tokens,
        totalTokens=usage.total_tokens,
        reasoningTokens=usage.reasoning_tokens,
        cachedInputTokens=usage.cache_read_tokens,
        cacheWriteInputTokens=usage.cache_write_tokens,
    )
