"""OpenAI's Responses API, in the shape that the Open Responses specification also takes."""

from collections.abc import Sequence
from typing import Any, assert_never

from ..._base.json.encode import encode_json
from ..._base.json.fields import present
from ..._events import ReplyStart
from ..._reply import FinishReason, OtherContent, PartKind, ReasoningPart, Usage
from .._faults import Fault
from .._writer import SSE_DONE, frame
from ._format import Ending, OpenAIFormat, Span

DIALECT = "openai-responses"

_NULL_FIELDS = """completed_at error incomplete_details instructions max_output_tokens
    max_tool_calls previous_response_id prompt_cache_key reasoning safety_identifier usage"""
_STOPPED_SHORT = {"length": "max_output_tokens", "content_filter": "content_filter"}
_WRITTEN = ("id", "type", "status", "role", "call_id", "name", "arguments", "after")
# For a kind of span: what its events are called, and the field that holds its text.
_TEXTS = {
    PartKind.TEXT: ("output_text", "text"),
    PartKind.COMMENTARY: ("output_text", "text"),
    PartKind.REFUSAL: ("refusal", "refusal"),
    PartKind.REASONING: ("reasoning_summary_text", "text"),
    PartKind.TOOL_CALL: ("function_call_arguments", "arguments"),
}


class ResponsesFormat(OpenAIFormat):
    id_prefix = "resp_"
    native_content = DIALECT
    begins_to_keep_alive = True  # The SDKs' helpers refuse any event before `response.created`.

    def begin(self, start: ReplyStart) -> bytes:
        self._start = start
        self._sequence = -1
        self._output: list[dict[str, Any]] = []
        self._items: dict[Span, dict[str, Any]] = {}
        self._parts: dict[Span, dict[str, Any]] = {}
        self._open_item: tuple[PartKind, str | None] | None = None
        """While the last item is open, the kind and the `item_id` of a span that can join it."""
        self._own_ids: set[str] = set()
        response = self._response("in_progress")
        return b"".join(self._event(name, response=response) for name in ("created", "in_progress"))

    def open(self, span: Span) -> bytes:
        data, is_custom = b"", self.tool_of(span).is_custom
        kind = PartKind.TEXT if span.kind is PartKind.REFUSAL else span.kind
        own_id = span.item_id or (span.own_data(DIALECT) or {}).get("item", {}).get("id")
        if self._open_item != (kind, own_id):
            item = self._new_item(span)
            # OpenAI takes its items back only under their own ids. The SDKs refuse one twice.
            if own_id and own_id not in self._own_ids and not is_custom:
                self._own_ids.add(own_id)
                item["id"] = own_id
            data = self._end_item() + self._add_item(item, kind, own_id)
        item = self._items[span] = self._output[-1]
        if kind is PartKind.OTHER:
            return data
        # Each event of the open span has these ids and indexes.
        self._place = {"item_id": item["id"], "output_index": len(self._output) - 1}
        if kind is not PartKind.TOOL_CALL:
            holder = "summary" if kind is PartKind.REASONING else "content"
            self._place[f"{holder}_index"] = len(item[holder])
            # Reasoning that is only encrypted has no part.
            if span.part != ReasoningPart(""):
                part = self._parts[span] = _part(span, "")
                item[holder].append(part)
                data += self._part_event(span, "added")
        name = f"response.{_TEXTS[span.kind][0]}.delta"
        self._fields = {**self._place, "logprobs": []} if "output_text" in name else self._place
        head = frame({"type": name, **self._fields, "delta": ""}, name).rpartition(b'""')[0]
        # A custom call's input is unwrapped when it is whole, so its deltas are not sent.
        self._delta_head = b"" if is_custom else head
        return data

    def delta(self, span: Span, text: str) -> bytes:
        if not self._delta_head:
            return b""
        self._sequence = number = self._sequence + 1
        return b'%b%b,"sequence_number":%d}\n\n' % (self._delta_head, encode_json(text), number)

    def close(self, span: Span) -> bytes:
        if span.kind is PartKind.OTHER:
            self.note_carried(span)
            return self._end_item(None)
        if span.kind is PartKind.TOOL_CALL:
            return self._close_call(span)
        data = b""
        if span in self._parts:
            subject, field = _TEXTS[span.kind]
            text = span.text[span.start :]
            self._parts[span] |= _part(span, text)
            fields = {**self._fields, field: text}
            data = self._event(f"{subject}.done", **fields) + self._part_event(span, "done")
        is_last, item = self._restore(span), self._items[span]
        # Raw reasoning goes out as a summary, and DeepSeek needs it back as `content`.
        is_raw = span.part and span.part.vendor and span.part.vendor.field == "content"
        needs_token = span.own_data(DIALECT) is None or (is_raw and "encrypted_content" not in item)
        if span.kind is PartKind.REASONING and needs_token:
            item |= present(encrypted_content=self.part_token(span) or None)
            is_last = True
        return data + self._end_item() if is_last else data

    def correct(self, span: Span, text: str) -> bool:
        # OpenAI revises a summary in its last copy, but many clients show an answer by its deltas.
        if span.kind is not PartKind.REASONING or span not in self._parts:
            return False
        self._parts[span]["text"] = text
        return True

    def end_reply(self, ending: Ending) -> bytes:
        for span in self._items:
            self._restore(span)
        if not ending.is_success:
            return self._end_item("incomplete")
        data = self._end_item()
        if ending.dialect != DIALECT and (token := self.reply_token(ending)):
            id = f"rs_{ending.id}"
            item = {"id": id, "type": "reasoning", "summary": [], "encrypted_content": token}
            data += self._add_item(item, PartKind.REASONING, None) + self._end_item()
        return data

    def end(self, endings: Sequence[Ending]) -> bytes:
        ending, response = endings[0], self.whole(endings)
        details = response["incomplete_details"]
        # An event may give a reason that the SDKs' type for a whole body lacks.
        if ending.stopped:
            details["reason"] = "interrupted"  # Codex takes any other reason for an error.
        elif ending.reason is FinishReason.UNFINISHED and ending.has_cut_call:
            details["reason"] = "incomplete_tool_call"
        elif details and details["reason"] is None:
            details["reason"] = ending.word or ending.reason.value
        return self._event(response["status"], response=response) + SSE_DONE

    def whole(self, endings: Sequence[Ending]) -> dict[str, Any]:
        ending, usage = endings[0], endings[0].usage and _usage(endings[0].usage)
        if ending.is_success:
            return self._response("completed", usage=usage)
        details = {"reason": _STOPPED_SHORT.get(ending.common_reason)}
        return self._response("incomplete", usage=usage, incomplete_details=details)

    def fail(self, fault: Fault) -> bytes:
        error = self.error_body(fault)["error"]
        self._sequence += 1
        payload = _error_event(error) | {"sequence_number": self._sequence}
        # Codex skips that event, and decides by this code whether to compact, wait or give up.
        code = "invalid_prompt" if fault.status < 500 else "server_error"
        code = code if fault.provider_kind in ("other", "auth") else error["code"]
        if self._open_item is not None and "status" in self._output[-1]:
            self._output[-1]["status"] = "incomplete"
        response = self._response("failed", error={"code": code, "message": fault.message})
        return frame(payload, "error") + self._event("failed", response=response) + SSE_DONE

    def error_frame(self, fault: Fault) -> bytes:
        """With no `response.failed`, which needs the response's id, and no sequence number."""
        return frame(_error_event(self.error_body(fault)["error"]), "error") + SSE_DONE

    def keep_alive(self) -> bytes:
        """OpenAI's own event. A comment would not do, since Codex's idle timer counts events."""
        self._sequence += 1
        return frame({"type": "keepalive", "sequence_number": self._sequence}, "keepalive")

    def _new_item(self, span: Span) -> dict[str, Any]:
        match span.kind:
            case PartKind.TEXT | PartKind.COMMENTARY | PartKind.REFUSAL:
                phase = "commentary" if span.kind is PartKind.COMMENTARY else None
                item = present(id=f"msg_{span.id}", type="message", role="assistant", phase=phase)
                return {**item, "content": [], "status": "in_progress"}
            case PartKind.TOOL_CALL:
                tool = self.tool_of(span)
                item = {"id": f"fc_{span.id}", "type": "function_call", "arguments": ""}
                if tool.is_custom:
                    item = {"id": f"ctc_{span.id}", "type": "custom_tool_call", "input": ""}
                call = present(call_id=span.call_id, name=tool.name, namespace=tool.namespace)
                return {**item, **call, "status": "in_progress"}
            case PartKind.REASONING:
                return {"id": f"rs_{span.id}", "type": "reasoning", "summary": []}
            case PartKind.OTHER:
                assert isinstance(span.part, OtherContent)
                return dict(span.part.native)
            case _:
                assert_never(span.kind)

    def _close_call(self, span: Span) -> bytes:
        item, place, text = self._items[span], self._place, self.input_of(span)
        is_custom = self.tool_of(span).is_custom
        item["input" if is_custom else "arguments"] = text
        self._restore(span)
        if span.part is None and is_custom:
            self._open_item = None  # Codex runs an item that is done, and cut text looks whole.
            item["status"] = "incomplete"
        if span.part is None:
            return self._end_item("incomplete")
        if is_custom:
            data = self._event("custom_tool_call_input.delta", **place, delta=text)
            data += self._event("custom_tool_call_input.done", **place, input=text)
        else:
            fields = {"name": item["name"], "arguments": text}
            data = self._event("function_call_arguments.done", **place, **fields)
        return data + self._end_item()

    def _restore(self, span: Span) -> bool:
        """Give OpenAI's own item the fields that come with its last part. Is this that part?"""
        own = span.own_data(DIALECT)
        if own is None:
            return False
        self.note_carried(span)
        fields = own if span.kind is PartKind.TOOL_CALL else own.get("item")
        if fields is not None:
            self._items[span] |= {k: v for k, v in fields.items() if v and k not in _WRITTEN}
        return fields is not None

    def _response(self, status: str, **fields: object) -> dict[str, Any]:
        return {
            "id": self._start.id,
            "object": "response",
            "created_at": self.settings.created,
            "model": self._start.model or self.reply_start.model or "",
            "status": status,
            "output": self._output,
            # The specification requires the rest. Most echo the request, which a writer never sees.
            **dict.fromkeys(_NULL_FIELDS.split()),
            **dict.fromkeys(["presence_penalty", "frequency_penalty", "top_logprobs"], 0),
            **dict.fromkeys(["temperature", "top_p"], 1),
            **dict.fromkeys(["store", "background"], False),
            "tools": [],
            "tool_choice": "auto",
            "truncation": "disabled",
            "parallel_tool_calls": True,
            "text": {"format": {"type": "text"}},
            "service_tier": "default",
            "metadata": {},
            **fields,
        }

    def _event(self, action: str, /, **fields: object) -> bytes:
        name = f"response.{action}"
        self._sequence += 1
        return frame({"type": name, **fields, "sequence_number": self._sequence}, name)

    def _part_event(self, span: Span, action: str) -> bytes:
        subject = "reasoning_summary_part" if span.kind is PartKind.REASONING else "content_part"
        return self._event(f"{subject}.{action}", **self._place, part=self._parts[span])

    def _add_item(self, item: dict[str, Any], kind: PartKind, own_id: str | None) -> bytes:
        self._output.append(item)
        self._open_item = kind, own_id
        return self._event("output_item.added", output_index=len(self._output) - 1, item=item)

    def _end_item(self, status: str | None = "completed") -> bytes:
        if self._open_item is None:
            return b""
        self._open_item = None
        item = self._output[-1]
        if status and item.get("status") == "in_progress":
            item["status"] = status
        return self._event("output_item.done", output_index=len(self._output) - 1, item=item)


def _error_event(error: dict[str, Any]) -> dict[str, Any]:
    """The event is declared flat and sent nested, and clients read one or the other."""
    return {**error, "type": "error", "error": error}


def _part(span: Span, text: str) -> dict[str, Any]:
    if span.kind is PartKind.REASONING:
        return {"type": "summary_text", "text": text}
    if span.kind is PartKind.REFUSAL:
        return {"type": "refusal", "refusal": text}
    annotations = (span.own_data(DIALECT) or {}).get("annotations") or []
    return {"type": "output_text", "text": text, "annotations": annotations, "logprobs": []}


def _usage(usage: Usage) -> dict[str, Any]:
    # The SDKs' types require every count, and Codex drops the whole event if one is missing.
    counts = usage.input_tokens or 0, usage.output_tokens or 0
    return {
        "input_tokens": counts[0],
        "input_tokens_details": {
            "cached_tokens": usage.cache_read_tokens or 0,
            "cache_write_tokens": usage.cache_write_tokens or 0,
        },
        "output_tokens": counts[1],
        "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens or 0},
        "total_tokens": usage.total_tokens or sum(counts),
    }
