"""Anthropic Messages, one block at a time."""

from collections.abc import Sequence
from typing import Any, assert_never

import msgspec

from ..._base.json.fields import present
from ..._errors import ProtocolError, StreamfoldError
from ..._events import ReplyStart
from ..._reading.partial import check_json
from ..._reply import FinishReason, OtherContent, PartKind, Usage
from .._faults import Fault
from .._writer import frame
from ._built_in import BuiltInFormat
from ._format import Ending, Span

DIALECT = "anthropic"

# The usual word comes first. Any other is passed on if the model gave it.
_WORDS = {
    FinishReason.STOP: ["end_turn", "stop_sequence"],
    FinishReason.TOOL_CALLS: ["tool_use"],
    FinishReason.LENGTH: ["max_tokens", "model_context_window_exceeded"],
    FinishReason.UNFINISHED: ["pause_turn", "compaction"],
    FinishReason.CONTENT_FILTER: ["refusal"],
}
_ERRORS = {
    400: "invalid_request_error",
    413: "request_too_large",
    429: "rate_limit_error",
    503: "overloaded_error",
}


class AnthropicFormat(BuiltInFormat):
    id_prefix = "msg_"
    native_content = DIALECT

    def begin(self, start: ReplyStart) -> bytes:
        self._blocks: list[dict[str, Any]] = []
        self._message: dict[str, Any] = {
            "id": start.id,
            "type": "message",
            "role": "assistant",
            "model": start.model or "",
            "content": self._blocks,
            "stop_reason": None,
            "stop_sequence": None,
            "usage": {"input_tokens": 0, **_usage(start.usage)},
        }
        return _event("message_start", message=self._message)

    def open(self, span: Span) -> bytes:
        match span.kind:
            case PartKind.TEXT | PartKind.COMMENTARY | PartKind.REFUSAL:
                block: dict[str, Any] = {"type": "text", "text": ""}
                delta = {"type": "text_delta", "text": ""}
            case PartKind.REASONING:
                block = {"type": "thinking", "thinking": "", "signature": ""}
                delta = {"type": "thinking_delta", "thinking": ""}
            case PartKind.TOOL_CALL:
                block = {"type": "tool_use", "id": span.call_id, "name": span.name, "input": {}}
                delta = {"type": "input_json_delta", "partial_json": ""}
            case PartKind.OTHER:
                return b""
            case _:
                assert_never(span.kind)
        data = self._start(block)
        span.set_template(self._event("delta", delta=delta))
        return data

    def close(self, span: Span) -> bytes:
        if isinstance(span.part, OtherContent):
            return self._native_block(span, span.part)
        last_deltas = b""
        if span.kind is PartKind.TOOL_CALL:
            self._finish_call(span)
        elif span.kind is PartKind.REASONING:
            last_deltas = self._finish_thinking(span)
        else:
            last_deltas = self._finish_text(span)
        return last_deltas + self._event("stop")

    def end_reply(self, ending: Ending) -> bytes:
        token = self.reply_token(ending)
        block = {"type": "redacted_thinking", "data": token}
        return self._start(block) + self._event("stop") if token else b""

    def end(self, endings: Sequence[Ending]) -> bytes:
        delta = {"stop_reason": _stop_reason(endings[0]), "stop_sequence": None}
        last = _event("message_delta", delta=delta, usage=_usage(endings[0].usage))
        return last + _event("message_stop")

    def whole(self, endings: Sequence[Ending]) -> dict[str, Any]:
        if not all(isinstance(block.get("input", {}), dict) for block in self._blocks):
            raise ProtocolError("the arguments of a call are not a JSON object")
        usage = {"input_tokens": 0, **_usage(endings[0].usage)}
        return {**self._message, "stop_reason": _stop_reason(endings[0]), "usage": usage}

    def fail(self, fault: Fault) -> bytes:
        return frame(self.error_body(fault), "error")

    def keep_alive(self) -> bytes:
        return _event("ping")

    def error_body(self, fault: Fault) -> object:
        is_spent = fault.provider_kind == "quota"
        kind = "billing_error" if is_spent else _ERRORS.get(fault.status, "api_error")
        return {"type": "error", "error": {"type": kind, "message": fault.message}}

    def _native_block(self, span: Span, content: OtherContent) -> bytes:
        self.note_carried(span)
        if content.kind.endswith("_delta"):
            return b""  # A delta of an unknown type is kept as it came, and is no block.
        return self._start(content.native) + self._event("stop")

    def _finish_text(self, span: Span) -> bytes:
        block = self._blocks[-1]
        block["text"] = span.text[span.start :]
        citations = (span.own_data(DIALECT) or {}).get("citations")
        if not citations or type(citations) is not list:
            return b""
        block["citations"] = citations
        deltas = [{"type": "citations_delta", "citation": cited} for cited in citations]
        return b"".join(self._event("delta", delta=delta) for delta in deltas)

    def _finish_thinking(self, span: Span) -> bytes:
        """Anthropic's own signature goes as it is. A token stands for another vendor's."""
        own = span.own_data(DIALECT)
        if own is None:
            signature = self.part_token(span)
        else:
            signature = own.get("signature") or ""
            self.note_carried(span)
        self._blocks[-1] |= {"thinking": span.text[span.start :], "signature": signature}
        if not signature:
            return b""
        return self._event("delta", delta={"type": "signature_delta", "signature": signature})

    def _finish_call(self, span: Span) -> None:
        if span.part is None:
            return
        try:
            check_json(span.text)
            self._blocks[-1]["input"] = msgspec.json.decode(span.text)
        except (StreamfoldError, msgspec.DecodeError):
            # The SDKs would repair such arguments into ones that the model never wrote.
            raise ProtocolError(f"the call to {span.name!r} has no JSON arguments") from None

    def _start(self, block: dict[str, Any]) -> bytes:
        self._blocks.append(block)
        return self._event("start", content_block=block)

    def _event(self, action: str, /, **fields: object) -> bytes:
        """An event of the last block."""
        return _event(f"content_block_{action}", index=len(self._blocks) - 1, **fields)


def _event(name: str, /, **fields: object) -> bytes:
    return frame({"type": name, **fields}, name)


def _stop_reason(ending: Ending) -> str:
    if ending.stopped:
        return "max_tokens"  # After `pause_turn`, an agent would ask for the rest by itself.
    reason = ending.common_reason
    if reason is FinishReason.OTHER and ending.dialect == DIALECT and ending.word:
        return ending.word
    # A client sends a paused turn back, and its SDK would repair the cut arguments.
    if reason not in _WORDS or (reason is FinishReason.UNFINISHED and ending.has_cut_call):
        ending.check()
    return ending.word if ending.word in _WORDS[reason] else _WORDS[reason][0]


def _usage(usage: Usage | None) -> dict[str, Any]:
    usage = usage or Usage()
    cached = (usage.cache_read_tokens or 0) + (usage.cache_write_tokens or 0)
    # Anthropic's count of the input leaves out the cached tokens.
    uncached = None if usage.input_tokens is None else max(usage.input_tokens - cached, 0)
    return present(
        input_tokens=uncached,
        output_tokens=usage.output_tokens or 0,
        cache_read_input_tokens=usage.cache_read_tokens,
        cache_creation_input_tokens=usage.cache_write_tokens,
        output_tokens_details=present(thinking_tokens=usage.reasoning_tokens) or None,
    )
