"""Anthropic Messages, one block at a time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..._errors import ProtocolError
from ..._events import ReplyStart
from ..._json.fields import present
from ..._reply import FinishReason, OtherContent, ToolCall, Usage
from .._faults import Fault
from .._frames import encode_json, frame
from .._span import CALL, Span
from .._tokens import input_of, part_token, reply_token
from .._values import Ending
from ._format import HOLE, ReplyFormat, check_ending, has_cut_call, is_json, set_template

DIALECT = "anthropic"

_WORDS = {
    FinishReason.STOP: "end_turn",
    FinishReason.TOOL_CALLS: "tool_use",
    FinishReason.LENGTH: "max_tokens",
    FinishReason.CONTINUATION: "max_tokens",
    FinishReason.UNFINISHED: "pause_turn",
    FinishReason.CONTENT_FILTER: "refusal",
    FinishReason.REFUSAL: "refusal",
}
_FINER_WORDS = {
    (FinishReason.STOP, "stop_sequence"),
    (FinishReason.LENGTH, "model_context_window_exceeded"),
    (FinishReason.UNFINISHED, "compaction"),
}
_ERRORS = {
    400: "invalid_request_error",
    413: "request_too_large",
    429: "rate_limit_error",
    503: "overloaded_error",
}


class AnthropicFormat(ReplyFormat):
    id_prefix = "msg_"
    native_content = DIALECT

    def __init__(self) -> None:
        self._index = -1
        self._held: list[str] = []
        self._said = ""

    def begin(self, start: ReplyStart) -> bytes:
        message: dict[str, Any] = {
            "id": start.id,
            "type": "message",
            "role": "assistant",
            "model": start.model or "",
            "content": [],
            "stop_reason": None,
            "stop_sequence": None,
            "usage": {"input_tokens": 0, **_usage(start.usage)},
        }
        return _event("message_start", message=message)

    def open(self, span: Span) -> bytes:
        if isinstance(span.part, OtherContent):
            span.carried = True
            # A delta of an unknown type is kept as it came, and is no block.
            is_block = not span.part.kind.endswith("_delta")
            return self._start(span.part.native) + self._stop() if is_block else b""
        if span.kind == CALL:
            self._held, self._said = [], ""
            block = {"type": "tool_use", "id": span.call_id, "name": span.name, "input": {}}
            return self._start(block)
        if span.kind == "reasoning":
            start = self._start({"type": "thinking", "thinking": "", "signature": ""})
            self._template(span, {"type": "thinking_delta", "thinking": HOLE})
        else:
            start = self._start({"type": "text", "text": ""})
            self._template(span, {"type": "text_delta", "text": HOLE})
        return start

    def delta(self, span: Span, text: str) -> bytes:
        # Only a call's first deltas come here. Blanks or `null` alone are no input for the SDKs.
        self._held.append(text)
        self._said += text.strip()
        if "null".startswith(self._said):
            return b""
        self._template(span, {"type": "input_json_delta", "partial_json": HOLE})
        return span.prefix + encode_json("".join(self._held)) + span.suffix

    def close(self, span: Span) -> bytes:
        part = span.part
        if isinstance(part, OtherContent):
            return b""
        # The SDKs would repair such arguments into ones that the model never wrote.
        if isinstance(part, ToolCall) and not is_json(input_of(part)):
            raise ProtocolError(f"the arguments of the call to {part.name!r} are not JSON")
        own = span.own_data(DIALECT)
        deltas = []
        if span.kind == "reasoning":
            span.carried = own is not None
            signature = part_token(span) if own is None else own.get("signature")
            deltas = [{"type": "signature_delta", "signature": signature}] if signature else []
        elif own and isinstance(own.get("citations"), list):
            deltas = [{"type": "citations_delta", "citation": cited} for cited in own["citations"]]
        events = [_event("content_block_delta", index=self._index, delta=delta) for delta in deltas]
        return b"".join([*events, self._stop()])

    def end_reply(self, ending: Ending) -> bytes:
        token = reply_token(ending.spans)
        block = {"type": "redacted_thinking", "data": token}
        return self._start(block) + self._stop() if token else b""

    def end(self, endings: Sequence[Ending]) -> bytes:
        ending = endings[0]
        delta = {"stop_reason": _stop_reason(ending), "stop_sequence": None}
        last = _event("message_delta", delta=delta, usage=_usage(ending.usage))
        return last + _event("message_stop")

    def fail(self, fault: Fault) -> bytes:
        return frame(self.error_body(fault), "error")

    def keep_alive(self) -> bytes:
        return _event("ping")

    def error_body(self, fault: Fault) -> object:
        kind = _ERRORS.get(fault.status, "api_error")
        return {"type": "error", "error": {"type": kind, "message": fault.message}}

    def _start(self, block: object) -> bytes:
        self._index += 1
        return _event("content_block_start", index=self._index, content_block=block)

    def _stop(self) -> bytes:
        return _event("content_block_stop", index=self._index)

    def _template(self, span: Span, delta: dict[str, str]) -> None:
        name = "content_block_delta"
        set_template(span, {"type": name, "index": self._index, "delta": delta}, name)


def _event(name: str, /, **fields: object) -> bytes:
    return frame({"type": name, **fields}, name)


def _stop_reason(ending: Ending) -> str | None:
    is_own_unknown = ending.reason is FinishReason.OTHER and ending.dialect == DIALECT
    if is_own_unknown or (ending.reason, ending.word) in _FINER_WORDS:
        return ending.word
    # A client sends a paused turn back, and its SDK would repair the cut arguments.
    is_unsafe = ending.reason is FinishReason.UNFINISHED and has_cut_call(ending)
    if is_unsafe or ending.reason not in _WORDS:
        check_ending(ending)
    return _WORDS[ending.reason]


def _usage(usage: Usage | None) -> dict[str, Any]:
    usage = usage or Usage()
    cached = (usage.cache_read_tokens or 0) + (usage.cache_write_tokens or 0)
    return present(
        input_tokens=None if usage.input_tokens is None else max(usage.input_tokens - cached, 0),
        output_tokens=usage.output_tokens or 0,
        cache_read_input_tokens=usage.cache_read_tokens,
        cache_creation_input_tokens=usage.cache_write_tokens,
        output_tokens_details=present(thinking_tokens=usage.reasoning_tokens) or None,
    )
