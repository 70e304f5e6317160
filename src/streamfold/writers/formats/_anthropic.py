"""Anthropic Messages, one block at a time."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any, assert_never

from ..._errors import ProtocolError
from ..._events import ReplyStart
from ..._json.fields import present
from ..._reply import FinishReason, PartKind, Usage
from .._faults import Fault
from .._frames import frame
from .._span import Span
from .._values import Ending
from ._format import (
    HOLE,
    BuiltInFormat,
    check_ending,
    has_cut_call,
    has_json_arguments,
    set_template,
)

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


class AnthropicFormat(BuiltInFormat):
    id_prefix = "msg_"
    native_content = DIALECT
    no_arguments = ""  # A call's block begins with an empty input.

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
                delta = {"type": "text_delta", "text": HOLE}
            case PartKind.REASONING:
                block = {"type": "thinking", "thinking": "", "signature": ""}
                delta = {"type": "thinking_delta", "thinking": HOLE}
            case PartKind.TOOL_CALL:
                block = {"type": "tool_use", "id": span.call_id, "name": span.name, "input": {}}
                delta = {"type": "input_json_delta", "partial_json": HOLE}
            case PartKind.OTHER:
                return b""
            case _:
                assert_never(span.kind)
        name = "content_block_delta"
        set_template(span, {"type": name, "index": len(self._blocks), "delta": delta}, name)
        return self._start(block)

    def close(self, span: Span) -> bytes:
        own, text, deltas = span.own_data(DIALECT), span.text[span.start :], []
        match span.kind:
            case PartKind.TEXT | PartKind.COMMENTARY | PartKind.REFUSAL:
                citations = own["citations"] if own and type(own.get("citations")) is list else []
                self._blocks[-1] |= present(text=text, citations=citations or None)
                deltas = [{"type": "citations_delta", "citation": cited} for cited in citations]
            case PartKind.REASONING:
                signature = self.part_token(span) if own is None else own.get("signature")
                self._blocks[-1] |= {"thinking": text, "signature": signature or ""}
                if signature or own is not None:
                    self.note_carried(span)
                deltas = [{"type": "signature_delta", "signature": signature}] if signature else []
            case PartKind.TOOL_CALL:
                if span.part is not None:
                    # The SDKs would repair such arguments into ones that the model never wrote.
                    if not has_json_arguments(span):
                        raise ProtocolError(f"the call to {span.name!r} has no JSON arguments")
                    self._blocks[-1]["input"] = json.loads(span.text or "{}")
            case PartKind.OTHER:
                self.note_carried(span)
                # A delta of an unknown type is kept as it came, and is no block.
                if span.content.kind.endswith("_delta"):
                    return b""
                return self._start(span.content.native) + self._event("stop")
            case _:
                assert_never(span.kind)
        return b"".join(self._event("delta", delta=each) for each in deltas) + self._event("stop")

    def end_reply(self, ending: Ending) -> bytes:
        token = self.reply_token(ending)
        block = {"type": "redacted_thinking", "data": token}
        return self._start(block) + self._event("stop") if token else b""

    def end(self, endings: Sequence[Ending]) -> bytes:
        delta = {"stop_reason": _stop_reason(endings[0]), "stop_sequence": None}
        last = _event("message_delta", delta=delta, usage=_usage(endings[0].usage))
        return last + _event("message_stop")

    def whole(self, endings: Sequence[Ending]) -> dict[str, Any]:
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

    def _start(self, block: dict[str, Any]) -> bytes:
        self._blocks.append(block)
        return self._event("start", content_block=block)

    def _event(self, action: str, /, **fields: object) -> bytes:
        """An event of the last block."""
        return _event(f"content_block_{action}", index=len(self._blocks) - 1, **fields)


def _event(name: str, /, **fields: object) -> bytes:
    return frame({"type": name, **fields}, name)


def _stop_reason(ending: Ending) -> str:
    is_own_unknown = ending.reason is FinishReason.OTHER and ending.dialect == DIALECT
    if ending.word and (is_own_unknown or (ending.reason, ending.word) in _FINER_WORDS):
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
