"""OpenAI's Responses API, in the shape that the Open Responses specification also takes.

The format repeats each part when it ends, and every item in its last event. So this is the one
format that holds the reply's text.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..._events import ReplyStart
from ..._json.fields import present
from ..._json.text import TextBuffer
from ..._reply import FinishReason, OtherContent, Usage
from .._faults import Fault
from .._frames import SSE_DONE, encode_json, frame
from .._span import CALL, Span
from .._tokens import part_token, reply_token
from .._values import Ending
from ._format import HOLE, ReplyFormat, has_cut_call, is_success, openai_error

DIALECT = "openai-responses"

# The specification requires these. They echo the request, which a writer never sees.
_ECHOES: dict[str, Any] = {
    "completed_at": None,
    "previous_response_id": None,
    "instructions": None,
    "tools": [],
    "tool_choice": "auto",
    "truncation": "disabled",
    "parallel_tool_calls": True,
    "text": {"format": {"type": "text"}},
    "top_p": 1,
    "presence_penalty": 0,
    "frequency_penalty": 0,
    "top_logprobs": 0,
    "temperature": 1,
    "reasoning": None,
    "max_output_tokens": None,
    "max_tool_calls": None,
    "store": False,
    "background": False,
    "service_tier": "default",
    "metadata": {},
    "safety_identifier": None,
    "prompt_cache_key": None,
}
_STOPPED_SHORT = {
    FinishReason.LENGTH: "max_output_tokens",
    FinishReason.CONTINUATION: "max_output_tokens",
    FinishReason.CONTENT_FILTER: "content_filter",
    FinishReason.REFUSAL: "content_filter",
}
_WRITTEN = ("id", "type", "status", "role", "call_id", "name", "arguments", "after")
# For a kind of span: what its events are called, and the field that holds its text.
_TEXTS = {
    "text": ("output_text", "text"),
    "commentary": ("output_text", "text"),
    "refusal": ("refusal", "refusal"),
    "reasoning": ("reasoning_summary_text", "text"),
    CALL: ("function_call_arguments", "arguments"),
}


class ResponsesFormat(ReplyFormat):
    id_prefix = "resp_"
    native_content = DIALECT

    def __init__(self, created: int) -> None:
        self._envelope: dict[str, Any] = {"object": "response", "created_at": created}
        self._sequence = 0
        self._output: list[dict[str, Any]] = []
        self._items: dict[Span, dict[str, Any]] = {}
        self._parts: dict[Span, dict[str, Any]] = {}
        self._open_kind: str | None = None
        """The kind of span that can still join the last item, which is open until then."""
        self._own_id: str | None = None
        self._ids: set[str] = set()
        self._place: dict[str, Any] = {}
        self._text = TextBuffer()
        self._head = b""

    def begin(self, start: ReplyStart) -> bytes:
        self._envelope = {"id": start.id, **self._envelope, "model": start.model or ""}
        response = self._response("in_progress")
        return self._event("created", response=response) + self._event(
            "in_progress", response=response
        )

    def open(self, span: Span) -> bytes:
        data = b""
        kind = "text" if span.kind == "refusal" else span.kind
        own_id = span.item_id or (span.own_data(DIALECT) or {}).get("item", {}).get("id")
        if kind != self._open_kind or kind == CALL or own_id != self._own_id:
            item = _new_item(span)
            # OpenAI takes its items back only under their own ids. The SDKs refuse one twice.
            if own_id and own_id not in self._ids:
                self._ids.add(own_id)
                item["id"] = own_id
            self._own_id = own_id
            data = self._end_item() + self._add_item(item, kind)
        item = self._items[span] = self._output[-1]
        if isinstance(span.part, OtherContent):
            return data
        self._place = {"item_id": item["id"], "output_index": len(self._output) - 1}
        if kind != CALL:
            holder = "summary" if kind == "reasoning" else "content"
            self._place[f"{holder}_index"] = len(item[holder])
        name = f"response.{_TEXTS[span.kind][0]}.delta"
        payload = {"type": name, **self._place, **_logprobs(span), "delta": HOLE}
        self._head = frame(payload, name).rpartition(encode_json(HOLE))[0]
        return data

    def delta(self, span: Span, text: str) -> bytes:
        # The part is announced with its first text, since reasoning that has none has no part.
        added = b""
        if self._text.size() == 0 and span.kind != CALL:
            added = self._part_event(span, "added", _part(span, ""))
        self._text.append(text)
        self._sequence += 1
        number = self._sequence - 1
        return b'%b%b%b,"sequence_number":%d}\n\n' % (added, self._head, encode_json(text), number)

    def close(self, span: Span) -> bytes:
        item, text, data = self._output[-1], self._text.take(), b""
        if isinstance(span.part, OtherContent):
            span.carried = True
            return self._end_item(None)
        subject, field = _TEXTS[span.kind]
        if span.kind == CALL:
            item["arguments"] = text
            _restore(span, item)
            if span.part is None:
                return self._end_item("incomplete")
            done = self._event(f"{subject}.done", **self._place, name=span.name, arguments=text)
            return done + self._end_item()
        if text:
            part = self._parts[span] = _part(span, text)
            item["summary" if span.kind == "reasoning" else "content"].append(part)
            data = self._event(f"{subject}.done", **self._place, **_logprobs(span), **{field: text})
            data += self._part_event(span, "done", part)
        is_last = _restore(span, item)
        if span.kind == "reasoning" and span.own_data(DIALECT) is None:
            item |= present(encrypted_content=part_token(span) or None)
            is_last = True
        return data + self._end_item() if is_last else data

    def correct(self, span: Span, text: str) -> bool:
        # OpenAI revises a summary in its last copy, but many clients show an answer by its deltas.
        if span.kind != "reasoning":
            return False
        if span in self._parts:
            self._parts[span]["text"] = text
            return True
        if not span.is_open or self._text.size() == 0:
            return False
        self._text.take()
        self._text.append(text)
        return True

    def end_reply(self, ending: Ending) -> bytes:
        for span, item in self._items.items():
            _restore(span, item)
        if not is_success(ending):
            return self._end_item("incomplete")
        data = self._end_item()
        if ending.dialect != DIALECT and (token := reply_token(ending.spans)):
            id = f"rs_{ending.id}"
            item = {"id": id, "type": "reasoning", "summary": [], "encrypted_content": token}
            data += self._add_item(item, "reasoning") + self._end_item()
        return data

    def end(self, endings: Sequence[Ending]) -> bytes:
        ending = endings[0]
        status, details = "completed", None
        if not is_success(ending):
            status, details = "incomplete", {"reason": _why_incomplete(ending)}
        response = self._response(status, incomplete_details=details, usage=_usage(ending.usage))
        return self._event(status, response=response) + SSE_DONE

    def fail(self, fault: Fault) -> bytes:
        error = openai_error(fault)
        # The event is declared flat and sent nested, and clients read one or the other.
        payload = {**error, "type": "error", "error": error, "sequence_number": self._sequence}
        self._sequence += 1
        code = "rate_limit_exceeded" if fault.status == 429 else "server_error"
        if self._open_kind is not None and "status" in self._output[-1]:
            self._output[-1]["status"] = "incomplete"
        response = self._response("failed", error={"code": code, "message": fault.message})
        return frame(payload, "error") + self._event("failed", response=response) + SSE_DONE

    def error_body(self, fault: Fault) -> object:
        return {"error": openai_error(fault)}

    def _response(self, status: str, **fields: object) -> dict[str, Any]:
        unset = {"error": None, "incomplete_details": None, "usage": None}
        state = {"status": status, "output": self._output, **unset, **fields}
        return {**self._envelope, **state, **_ECHOES}

    def _event(self, action: str, /, **fields: object) -> bytes:
        name = f"response.{action}"
        self._sequence += 1
        return frame({"type": name, **fields, "sequence_number": self._sequence - 1}, name)

    def _part_event(self, span: Span, action: str, part: dict[str, Any]) -> bytes:
        subject = "reasoning_summary_part" if span.kind == "reasoning" else "content_part"
        return self._event(f"{subject}.{action}", **self._place, part=part)

    def _add_item(self, item: dict[str, Any], kind: str) -> bytes:
        self._output.append(item)
        self._open_kind = kind
        return self._event("output_item.added", output_index=len(self._output) - 1, item=item)

    def _end_item(self, status: str | None = "completed") -> bytes:
        if self._open_kind is None:
            return b""
        self._open_kind = None
        item = self._output[-1]
        if status and item.get("status") == "in_progress":
            item["status"] = status
        return self._event("output_item.done", output_index=len(self._output) - 1, item=item)


def _why_incomplete(ending: Ending) -> str:
    if ending.reason is FinishReason.UNFINISHED and has_cut_call(ending):
        return "incomplete_tool_call"
    return _STOPPED_SHORT.get(ending.reason) or ending.word or ending.reason.value


def _new_item(span: Span) -> dict[str, Any]:
    if isinstance(span.part, OtherContent):
        return dict(span.part.native)
    if span.kind == "reasoning":
        return {"id": f"rs_{span.id}", "type": "reasoning", "summary": []}
    if span.kind == CALL:
        call = {"call_id": span.call_id, "name": span.name, "arguments": ""}
        return {"id": f"fc_{span.id}", "type": "function_call", "status": "in_progress", **call}
    message = {"role": "assistant", "content": []}
    phase = {"phase": "commentary"} if span.kind == "commentary" else {}
    return {"id": f"msg_{span.id}", "type": "message", "status": "in_progress", **message, **phase}


def _restore(span: Span, item: dict[str, Any]) -> bool:
    """Give an item of OpenAI's own the fields that come with its last part, if this is that."""
    own = span.own_data(DIALECT)
    if own is None:
        return False
    span.carried = True
    fields = own if span.kind == CALL else own.get("item")
    if fields is not None:
        item |= {key: value for key, value in fields.items() if value and key not in _WRITTEN}
    return fields is not None


def _part(span: Span, text: str) -> dict[str, Any]:
    if span.kind == "reasoning":
        return {"type": "summary_text", "text": text}
    if span.kind == "refusal":
        return {"type": "refusal", "refusal": text}
    annotations = (span.own_data(DIALECT) or {}).get("annotations") or []
    return {"type": "output_text", "text": text, "annotations": annotations, "logprobs": []}


def _logprobs(span: Span) -> dict[str, list[object]]:
    return {"logprobs": []} if _TEXTS[span.kind][0] == "output_text" else {}


def _usage(usage: Usage | None) -> dict[str, Any] | None:
    if usage is None:
        return None
    # Codex drops the whole event if a count is missing.
    counts = usage.input_tokens or 0, usage.output_tokens or 0
    return {
        "input_tokens": counts[0],
        "input_tokens_details": present(
            cached_tokens=usage.cache_read_tokens or 0, cache_write_tokens=usage.cache_write_tokens
        ),
        "output_tokens": counts[1],
        "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens or 0},
        "total_tokens": usage.total_tokens or sum(counts),
    }
