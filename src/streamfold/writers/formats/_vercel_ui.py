"""The UI message stream of Vercel's AI SDK, which `useChat` reads. A reply is one step."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import msgspec

from ..._events import ReplyStart
from ..._json.fields import present
from ..._reply import FinishReason, ToolCall
from .._faults import Fault
from .._frames import SSE_DONE, frame
from .._span import CALL, Span
from .._tokens import input_of, part_token, reply_token
from .._values import CustomEvent, Ending, ToolOutput
from ._format import (
    HOLE,
    ReplyFormat,
    browser_usage,
    custom_data,
    is_json,
    output_json,
    output_text,
    set_template,
)

_WORDS = {
    FinishReason.STOP: "stop",
    FinishReason.TOOL_CALLS: "tool-calls",
    FinishReason.LENGTH: "length",
    FinishReason.CONTINUATION: "length",
    FinishReason.CONTENT_FILTER: "content-filter",
    FinishReason.REFUSAL: "content-filter",
}


class VercelFormat(ReplyFormat):
    headers: ClassVar[Mapping[str, str]] = {"x-vercel-ai-ui-message-stream": "v1"}
    overlapping_calls = True
    several_replies = True

    def __init__(self, id: str | None) -> None:
        # Without an id the client makes one, or goes on with the message whose calls it answered.
        self._id = id

    def begin(self, start: ReplyStart) -> bytes:
        return _chunk("start", messageId=self._id)

    def begin_reply(self, choice: int) -> bytes:
        return _chunk("start-step")

    def open(self, span: Span) -> bytes:
        if span.kind == CALL:
            call = {"toolCallId": span.call_id}
            set_template(span, {"type": "tool-input-delta", **call, "inputTextDelta": HOLE})
            return _chunk("tool-input-start", **call, toolName=span.name)
        set_template(span, {"type": f"{_subject(span)}-delta", "id": span.id, "delta": HOLE})
        return _chunk(f"{_subject(span)}-start", id=span.id)

    def close(self, span: Span) -> bytes:
        if span.kind != CALL:
            metadata = _metadata(part_token(span))
            return _chunk(f"{_subject(span)}-end", id=span.id, providerMetadata=metadata)
        call = {"toolCallId": span.call_id, "toolName": span.name}
        if not isinstance(span.part, ToolCall):
            return _chunk("tool-input-error", **call, input={}, errorText="the call was cut off")
        text = input_of(span.part)
        if not is_json(text):
            return _chunk("tool-input-error", **call, input=text, errorText="the input is not JSON")
        metadata = _metadata(part_token(span))
        return _chunk("tool-input-available", **call, input=_raw(text), providerMetadata=metadata)

    def restart(self) -> bytes:
        return _chunk("reset-step")

    def end_reply(self, ending: Ending) -> bytes:
        data = b""
        if token := reply_token(ending.spans):
            # The AI SDK's own providers carry redacted reasoning in the same way.
            data = _chunk("reasoning-start", id="vendor-data")
            data += _chunk("reasoning-end", id="vendor-data", providerMetadata=_metadata(token))
        return data + _chunk("finish-step")

    def result(self, call: Span, result: ToolOutput) -> bytes:
        id = call.call_id
        if result.is_error:
            return _chunk("tool-output-error", toolCallId=id, errorText=output_text(result))
        return _chunk("tool-output-available", toolCallId=id, output=_raw(output_json(result)))

    def custom(self, event: CustomEvent) -> bytes:
        fields = {"id": event.id, "transient": event.transient or None}
        return _chunk(f"data-{event.name}", data=custom_data(event), **fields)

    def end(self, endings: Sequence[Ending]) -> bytes:
        ending = endings[0]
        metadata = ending.usage and {"usage": browser_usage(ending.usage)}
        reason = _WORDS.get(ending.reason, "other")
        return _chunk("finish", finishReason=reason, messageMetadata=metadata) + SSE_DONE

    def fail(self, fault: Fault) -> bytes:
        return _chunk("error", errorText=fault.message) + SSE_DONE


def _chunk(kind: str, /, **fields: object) -> bytes:
    return frame(present(type=kind, **fields))


def _raw(text: str) -> msgspec.Raw:
    """JSON text as it is, so that no digit is lost. A line break in it is only a blank."""
    line = text.replace("\r", " ").replace("\n", " ")
    return msgspec.Raw(line.encode(errors="backslashreplace"))


def _subject(span: Span) -> str:
    return "reasoning" if span.kind == "reasoning" else "text"


def _metadata(token: str) -> dict[str, Any] | None:
    return {"streamfold": {"token": token}} if token else None
