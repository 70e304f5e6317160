"""The base of the formats, and what several of them need."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from ..._errors import MisuseError, StreamfoldError
from ..._events import ReplyStart
from ..._json.fields import present
from ..._reply import Choice, FinishReason, Reply, ToolCall, Usage
from ...partial._strict import check_json
from ...prompt import json_text
from .._faults import ErrorResponse, Fault, plain_body
from .._frames import SSE_COMMENT, encode_json, frame, raw_json
from .._span import CALL, Span
from .._values import CustomEvent, Ending, ToolOutput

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

    def custom(self, event: CustomEvent) -> bytes:
        """The app's own event, which may come at any time. By default it is dropped."""
        return b""

    def end(self, endings: Sequence[Ending]) -> bytes:
        """The response is whole. There is an ending for each choice of its last reply."""
        raise NotImplementedError

    def fail(self, fault: Fault) -> bytes:
        """The response has failed. Spans may still be open."""
        raise NotImplementedError

    def keep_alive(self) -> bytes:
        """Bytes that a client ignores."""
        return SSE_COMMENT

    def error_body(self, fault: Fault) -> object:
        """The JSON body of an HTTP error."""
        return plain_body(fault)

    def error_response(self, fault: Fault, headers: dict[str, str]) -> ErrorResponse:
        """The HTTP error. `headers` has its content type, and says whether and when to retry."""
        return ErrorResponse(fault.status, headers, encode_json(self.error_body(fault)))


def set_template(span: Span, payload: object, event: str = "") -> None:
    """Have the writer make the span's deltas by itself. `HOLE` is the payload's last string."""
    span.prefix, _, span.suffix = frame(payload, event).rpartition(encode_json(HOLE))


def check_ending(ending: Ending) -> None:
    """Raise the error for an ending that is no success, and that the format has no word for."""
    calls = tuple(span.part for span in ending.spans if isinstance(span.part, ToolCall))
    Reply(choices=(Choice(0, calls, ending.reason, ending.word),)).check()


def is_success(ending: Ending) -> bool:
    """Whether the model said all that it meant to. A refusal in words counts."""
    needed = {FinishReason.TOOL_CALLS: CALL, FinishReason.REFUSAL: "refusal"}.get(ending.reason)
    shown = [span.kind for span in ending.spans if span.openings]
    return ending.reason is FinishReason.STOP or needed in shown


def has_cut_call(ending: Ending) -> bool:
    return any(span.kind == CALL and span.part is None for span in ending.spans)


def is_json(arguments: str) -> bool:
    try:
        check_json(arguments)
    except StreamfoldError:
        return False
    return True


def output_text(result: ToolOutput) -> str:
    return result.output if isinstance(result.output, str) else output_json(result)


def output_json(result: ToolOutput) -> str:
    """As a request would write it, so that the next turn shows the model the same result."""
    return json_text(result.output, "a tool's output")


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


_OPENAI_TYPES = {400: "invalid_request_error", 413: "invalid_request_error"}
_OPENAI_ERRORS = {
    "context-length": ("invalid_request_error", "context_length_exceeded"),
    "quota": ("insufficient_quota", "insufficient_quota"),
    "rate-limit": ("rate_limit_error", "rate_limit_exceeded"),
    "overloaded": ("server_error", "server_is_overloaded"),
}


def openai_error(fault: Fault) -> dict[str, Any]:
    other = _OPENAI_TYPES.get(fault.status, "server_error"), fault.code
    kind, code = _OPENAI_ERRORS.get(fault.provider_kind, other)
    return {"message": fault.message, "type": kind, "param": None, "code": code}
