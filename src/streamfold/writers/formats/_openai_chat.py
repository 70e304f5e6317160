"""OpenAI Chat Completions.

Python's helper joins what is sent twice, and Node's keeps only the last copy of a field that it
does not know. So each opaque field is sent once, whole, and a reply token quotes the reasoning.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..._events import ReplyStart
from ..._json.fields import present
from ..._reply import FinishReason, ReasoningPart, Usage
from .._faults import Fault
from .._frames import SSE_DONE, frame
from .._span import CALL, Span
from .._tokens import part_token, reply_token
from .._values import Ending
from ._format import HOLE, ReplyFormat, check_ending, is_success, openai_error, set_template

DIALECT = "openai-chat"
OPAQUE_FIELDS = ("reasoning_details", "reasoning_opaque", "thinking_blocks", "extra_content")
"""Where Chat servers put a message's signatures."""

_FIELDS = {"reasoning": "reasoning_content", "refusal": "refusal"}
_WORDS = {
    FinishReason.STOP: "stop",
    FinishReason.TOOL_CALLS: "tool_calls",
    FinishReason.LENGTH: "length",
    FinishReason.CONTINUATION: "length",
    FinishReason.UNFINISHED: "length",
    FinishReason.CONTENT_FILTER: "content_filter",
    FinishReason.REFUSAL: "content_filter",
}


class ChatFormat(ReplyFormat):
    id_prefix = "chatcmpl-"
    overlapping_calls = True
    several_choices = True

    def __init__(self, created: int) -> None:
        self._envelope: dict[str, Any] = {"object": "chat.completion.chunk", "created": created}
        self._calls: dict[int, dict[Span, int]] = {}

    def begin(self, start: ReplyStart) -> bytes:
        self._envelope = {"id": start.id, **self._envelope, "model": start.model or ""}
        return b""

    def begin_reply(self, choice: int) -> bytes:
        self._calls[choice] = {}
        return frame(self._chunk(choice, {"role": "assistant"}))

    def open(self, span: Span) -> bytes:
        if span.kind != CALL:
            set_template(span, self._chunk(span.choice, {_FIELDS.get(span.kind, "content"): HOLE}))
            return b""
        calls = self._calls[span.choice]
        calls[span] = len(calls)
        set_template(span, self._call_chunk(span, function={"arguments": HOLE}))
        function = {"name": span.name, "arguments": ""}
        return frame(self._call_chunk(span, id=span.call_id, type="function", function=function))

    def close(self, span: Span) -> bytes:
        if span.kind != CALL:
            return b""
        fields = span.own_data(DIALECT) or {}
        if fields.keys() == {"extra_content"}:
            span.carried = True
        elif token := part_token(span):
            fields = {"extra_content": {"streamfold": token}}
        else:
            return b""
        # Python's helper fails on a fragment with no function.
        return frame(self._call_chunk(span, function={"arguments": ""}, **fields))

    def end_reply(self, ending: Ending) -> bytes:
        delta: dict[str, Any] = {}
        for span in ending.spans:
            item = (span.own_data(DIALECT) or {}).get("item", {})
            own = {name: item[name] for name in OPAQUE_FIELDS if name in item}
            if not _only_restates(own.get("reasoning_details", []), ending):
                del own["reasoning_details"]  # The token has them.
            delta |= own
            if own and own == item and span.part == ReasoningPart(""):
                span.carried = True
        token = reply_token(ending.spans, quote_reasoning=True)
        if token and (delta or ending.dialect == DIALECT):
            # A Chat server's own details stay as that server wants them back.
            extra = delta.get("extra_content")
            delta["extra_content"] = {**(extra if type(extra) is dict else {}), "streamfold": token}
        elif token:
            detail = {"type": "reasoning.encrypted", "data": token, "format": "unknown", "index": 0}
            delta["reasoning_details"] = [detail]
        return frame(self._chunk(ending.choice, delta)) if delta else b""

    def end(self, endings: Sequence[Ending]) -> bytes:
        chunks = [self._chunk(ending.choice, {}, **_finish(ending)) for ending in endings]
        # A chunk with no choice would break a client that did not ask for usage.
        if endings[-1].usage is not None:
            chunks[-1]["usage"] = _usage(endings[-1].usage)
        return b"".join([*map(frame, chunks), SSE_DONE])

    def fail(self, fault: Fault) -> bytes:
        return frame(self.error_body(fault))

    def error_body(self, fault: Fault) -> object:
        return {"error": openai_error(fault)}

    def _chunk(self, index: int, delta: dict[str, Any], **finish: str) -> dict[str, Any]:
        choice = {"index": index, "delta": delta, "finish_reason": None, **finish}
        return {**self._envelope, "choices": [choice]}

    def _call_chunk(self, span: Span, **fields: object) -> dict[str, Any]:
        call = {"index": self._calls[span.choice][span], **fields}
        return self._chunk(span.choice, {"tool_calls": [call]})


def _only_restates(details: Any, ending: Ending) -> bool:
    """A reader takes details for more reasoning, unless their text is a copy of what streamed."""
    if not isinstance(details, list) or not all(isinstance(each, dict) for each in details):
        return False
    copy = "".join(str(each.get("text") or each.get("summary") or "") for each in details)
    streamed = "".join(s.part.text for s in ending.spans if isinstance(s.part, ReasoningPart))
    return not copy or "".join(copy.split()) == "".join(streamed.split())


def _finish(ending: Ending) -> dict[str, str]:
    reason = ending.reason
    if reason is FinishReason.REFUSAL and is_success(ending):
        return {"finish_reason": "stop"}
    if reason is FinishReason.OTHER and ending.dialect == DIALECT and ending.word:
        return {"finish_reason": ending.word}
    if reason not in _WORDS:
        check_ending(ending)
    if reason in (FinishReason.CONTINUATION, FinishReason.UNFINISHED, FinishReason.REFUSAL):
        # The nearest word, with the true one where OpenRouter puts it.
        return present(finish_reason=_WORDS[reason], native_finish_reason=ending.word)
    return {"finish_reason": _WORDS[reason]}


def _usage(usage: Usage) -> dict[str, Any]:
    cache = present(
        cached_tokens=usage.cache_read_tokens, cache_write_tokens=usage.cache_write_tokens
    )
    return present(
        prompt_tokens=usage.input_tokens,
        completion_tokens=usage.output_tokens,
        total_tokens=usage.total_tokens,
        prompt_tokens_details=cache or None,
        completion_tokens_details=present(reasoning_tokens=usage.reasoning_tokens) or None,
    )
