"""OpenAI Chat Completions.

Python's helper joins what is sent twice, and Node's keeps only the last copy of a field that it
does not know. So each opaque field is sent once, at the end, and a token quotes the reasoning.

Both helpers take a call for whole as soon as another begins, and with strict tools they parse it
then. So calls never overlap.
"""

from collections.abc import Sequence
from typing import Any

from ..._base.json.fields import present
from ..._events import ReplyStart
from ..._reply import CHAT_SIGNED_KEYS, FinishReason, PartKind, Usage
from .._faults import Fault
from .._writer import SSE_DONE, frame
from ._built_in import OpenAIFormat
from ._format import Ending, Span

DIALECT = "openai-chat"

_FIELDS = {
    PartKind.TEXT: "content",
    PartKind.COMMENTARY: "content",
    PartKind.REASONING: "reasoning_content",
    PartKind.REFUSAL: "refusal",
}


class ChatFormat(OpenAIFormat):
    id_prefix = "chatcmpl-"
    several_choices = True

    def begin(self, start: ReplyStart) -> bytes:
        self._envelope = {
            "id": start.id,
            "object": "chat.completion.chunk",
            "created": self.arguments.created,
            "model": start.model or "",
        }
        self._calls: dict[int, dict[Span, int]] = {}
        """For each choice, the index of each call."""
        self._opaque: dict[Span | int, dict[str, Any]] = {}
        """The fields that hold the signatures of a call, or of a choice's message."""
        return b""

    def begin_reply(self, choice: int) -> bytes:
        self._calls[choice] = {}
        return frame(self._chunk(choice, {"role": "assistant"}))

    def open(self, span: Span) -> bytes:
        if span.kind is not PartKind.TOOL_CALL:
            span.set_template(frame(self._chunk(span.choice, {_FIELDS[span.kind]: ""})))
            return b""
        calls = self._calls[span.choice]
        calls[span] = len(calls)
        if not self.tool_of(span).is_custom:
            span.set_template(self._fragment(span, self._input(span, "")))
        return self._fragment(span, self._call(span, ""))

    def delta(self, span: Span, text: str) -> bytes:
        return b""  # Only a custom call has no template. Its input is unwrapped when it is whole.

    def close(self, span: Span) -> bytes:
        if span.prefix:
            return b""
        return self._fragment(span, self._input(span, self.input_of(span)))

    def end_reply(self, ending: Ending) -> bytes:
        calls = [span for span in self._calls[ending.choice] if span.part is not None]
        for call in calls:
            self._sign_call(call)
        fields = self._opaque[ending.choice] = self._sign_message(ending, calls)
        # Python's helper fails on a fragment with no function.
        frames = [
            self._fragment(call, self._input(call, "") | self._opaque[call])
            for call in calls
            if call in self._opaque
        ]
        if fields:
            frames.append(frame(self._chunk(ending.choice, fields)))
        return b"".join(frames)

    def end(self, endings: Sequence[Ending]) -> bytes:
        chunks = [self._chunk(ending.choice, {}, **_finish(ending)) for ending in endings]
        # A chunk with no choice would break a client that did not ask for it.
        if self.arguments.context.include_usage:
            usage = _usage(endings[0].usage or Usage())
            chunks.append({**self._envelope, "choices": [], "usage": usage})
        elif endings[0].usage is not None:
            chunks[-1]["usage"] = _usage(endings[0].usage)
        return b"".join([*map(frame, chunks), SSE_DONE])

    def whole(self, endings: Sequence[Ending]) -> dict[str, Any]:
        choices = [
            {"index": each.choice, "message": self._message(each), "logprobs": None} | _finish(each)
            for each in endings
        ]
        body = {**self._envelope, "object": "chat.completion", "choices": choices}
        usage = endings[0].usage
        return body if usage is None else {**body, "usage": _usage(usage)}

    def fail(self, fault: Fault) -> bytes:
        return frame(self.error_body(fault))

    def _sign_call(self, call: Span) -> None:
        """A Chat server's own `extra_content` goes as it is, and other vendor data as a token."""
        fields = call.own_data(DIALECT) or {}
        if fields.keys() == {"extra_content"}:
            self.note_carried(call)
            self._opaque[call] = fields
        elif token := self.part_token(call):
            self._opaque[call] = _with_token({}, token)

    def _sign_message(self, ending: Ending, calls: list[Span]) -> dict[str, Any]:
        """The message's fields that hold its server's signatures, and the reply's token."""
        fields = _own_fields(ending)
        token = self.reply_token(ending, quote_reasoning=True)
        if not token:
            return fields
        if calls:  # Frameworks drop what they don't know of a message, but some keep a call's.
            self._opaque[calls[0]] = _with_token(self._opaque.get(calls[0], {}), token)
        if fields or ending.dialect == DIALECT:
            # A Chat server's own details stay as that server wants them back.
            return _with_token(fields, token)
        detail = {"type": "reasoning.encrypted", "data": token, "format": "unknown", "index": 0}
        return {"reasoning_details": [detail]}

    def _message(self, ending: Ending) -> dict[str, Any]:
        message: dict[str, Any] = {"role": "assistant", "content": None, "refusal": None}
        for field in ("content", "reasoning_content", "refusal"):
            text = "".join(span.text for span in ending.spans if _FIELDS.get(span.kind) == field)
            if text:
                message[field] = text
        calls = [
            self._call(span, self.input_of(span)) | self._opaque.get(span, {})
            for span in self._calls[ending.choice]
        ]
        if calls:
            message["tool_calls"] = calls
        return message | self._opaque[ending.choice]

    def _call(self, span: Span, text: str) -> dict[str, Any]:
        """`{"id": "c1", "type": "function", "function": {"name": "f", "arguments": text}}`"""
        [(kind, fields)] = self._input(span, text).items()
        return {"id": span.call_id, "type": kind, kind: {"name": self.tool_of(span).name} | fields}

    def _input(self, span: Span, text: str) -> dict[str, Any]:
        is_custom = self.tool_of(span).is_custom
        return {"custom": {"input": text}} if is_custom else {"function": {"arguments": text}}

    def _chunk(self, index: int, delta: dict[str, Any], **finish: str) -> dict[str, Any]:
        choice = {"index": index, "delta": delta, "finish_reason": None, **finish}
        return {**self._envelope, "choices": [choice]}

    def _fragment(self, span: Span, fields: dict[str, Any]) -> bytes:
        call = {"index": self._calls[span.choice][span], **fields}
        return frame(self._chunk(span.choice, {"tool_calls": [call]}))


def _with_token(fields: dict[str, Any], token: str) -> dict[str, Any]:
    extra = fields.get("extra_content")
    others = extra if isinstance(extra, dict) else {}
    return {**fields, "extra_content": {**others, "streamfold": token}}


def _own_fields(ending: Ending) -> dict[str, Any]:
    """The signatures that a Chat server put on its message."""
    items = [(span.own_data(DIALECT) or {}).get("item", {}) for span in ending.spans]
    fields = {name: item[name] for item in items for name in CHAT_SIGNED_KEYS if name in item}
    if "reasoning_details" in fields and not _only_restates(fields["reasoning_details"], ending):
        del fields["reasoning_details"]  # The token has them.
    return fields


def _only_restates(details: Any, ending: Ending) -> bool:
    """A reader takes details for more reasoning, unless their text is a copy of what streamed."""
    if not isinstance(details, list) or not all(isinstance(each, dict) for each in details):
        return False
    copy = "".join(str(each.get("text") or each.get("summary") or "") for each in details)
    streamed = "".join(span.text for span in ending.spans if span.kind is PartKind.REASONING)
    return not copy or "".join(copy.split()) == "".join(streamed.split())


def _finish(ending: Ending) -> dict[str, str]:
    reason = ending.reason
    if reason is FinishReason.REFUSAL and ending.is_success:
        return {"finish_reason": "stop"}
    if reason is FinishReason.OTHER and ending.dialect == DIALECT and ending.word:
        return {"finish_reason": ending.word}
    if reason is FinishReason.OTHER:
        ending.check()
    nearest = FinishReason.LENGTH if reason is FinishReason.UNFINISHED else ending.common_reason
    # Where Chat has no word for the reason, the true one goes where OpenRouter puts it.
    word = None if nearest is reason else ending.word
    return present(finish_reason=nearest.value, native_finish_reason=word)


def _usage(usage: Usage) -> dict[str, Any]:
    cache = present(
        cached_tokens=usage.cache_read_tokens, cache_write_tokens=usage.cache_write_tokens
    )
    # The SDKs' types require these three, so an unknown one is 0.
    input_tokens = usage.input_tokens or 0
    output_tokens = usage.output_tokens or 0
    return present(
        prompt_tokens=input_tokens,
        completion_tokens=output_tokens,
        total_tokens=usage.total_tokens or input_tokens + output_tokens,
        prompt_tokens_details=cache or None,
        completion_tokens_details=present(reasoning_tokens=usage.reasoning_tokens) or None,
    )
