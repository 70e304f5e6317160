"""OpenAI's Responses API, in the shape that the Open Responses specification also takes."""

from collections.abc import Sequence
from typing import Any, assert_never

from ..._base.json.encode import encode_json
from ..._base.json.fields import present
from ..._events import ReplyStart
from ..._reply import FinishReason, OtherContent, PartKind, ReasoningPart, Usage
from .._faults import Fault
from .._writer import SSE_DONE, frame
from ._built_in import OpenAIFormat
from ._format import Ending, Span

DIALECT = "openai-responses"

_NULL_FIELDS = """completed_at error incomplete_details instructions max_output_tokens
    max_tool_calls previous_response_id prompt_cache_key reasoning safety_identifier usage"""
_STOPPED_SHORT = {"length": "max_output_tokens", "content_filter": "content_filter"}
# Of an item. The model's own values for these don't replace the writer's.
_OUR_FIELDS = ("id", "type", "status", "role", "call_id", "name", "arguments", "after")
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
        data = self._enter_item(span)
        item = self._items[span] = self._output[-1]
        if span.kind is PartKind.OTHER:
            return data
        # Each event of the open span has these ids and indexes.
        self._address = {"item_id": item["id"], "output_index": len(self._output) - 1}
        if span.kind is not PartKind.TOOL_CALL:
            data += self._add_part(span, item)
        self._prepare_deltas(span)
        return data

    def delta(self, span: Span, text: str) -> bytes:
        if not self._delta_head:
            return b""
        self._sequence += 1
        pieces = self._delta_head, encode_json(text), self._sequence
        return b'%b%b,"sequence_number":%d}\n\n' % pieces

    def close(self, span: Span) -> bytes:
        if span.kind is PartKind.OTHER:
            self.note_carried(span)
            return self._end_item(None)
        if span.kind is PartKind.TOOL_CALL:
            return self._close_call(span)
        data = self._close_part(span) if span in self._parts else b""
        is_last_of_item = self._restore(span)
        if span.kind is PartKind.REASONING and self._needs_token(span):
            if token := self.part_token(span):
                self._items[span]["encrypted_content"] = token
            is_last_of_item = True
        return data + self._end_item() if is_last_of_item else data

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
        ending = endings[0]
        response = self.whole(endings)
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
        ending = endings[0]
        usage = None if ending.usage is None else _usage(ending.usage)
        if ending.is_success:
            return self._response("completed", usage=usage)
        details = {"reason": _STOPPED_SHORT.get(ending.common_reason)}
        return self._response("incomplete", usage=usage, incomplete_details=details)

    def fail(self, fault: Fault) -> bytes:
        error = self.error_body(fault)["error"]
        self._sequence += 1
        payload = _error_event(error) | {"sequence_number": self._sequence}
        # Codex skips that event, and decides by this code whether to compact, wait or give up.
        code = error["code"]
        if fault.provider_kind in ("other", "auth"):
            code = "invalid_prompt" if fault.status < 500 else "server_error"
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

    def _enter_item(self, span: Span) -> bytes:
        """Begin an item for the span, unless it can join the open one."""
        kind = PartKind.TEXT if span.kind is PartKind.REFUSAL else span.kind
        own_item = (span.own_data(DIALECT) or {}).get("item", {})
        own_id = span.item_id or own_item.get("id")
        if self._open_item == (kind, own_id):
            return b""
        item = self._new_item(span)
        # OpenAI takes its items back only under their own ids. The SDKs refuse one twice.
        if own_id and own_id not in self._own_ids and not self.tool_of(span).is_custom:
            self._own_ids.add(own_id)
            item["id"] = own_id
        return self._end_item() + self._add_item(item, kind, own_id)

    def _add_part(self, span: Span, item: dict[str, Any]) -> bytes:
        holder = "summary" if span.kind is PartKind.REASONING else "content"
        self._address[f"{holder}_index"] = len(item[holder])
        if span.part == ReasoningPart(""):
            return b""  # Reasoning that is only encrypted has no part.
        part = self._parts[span] = _part(span, "")
        item[holder].append(part)
        return self._part_event(span, "added")

    def _prepare_deltas(self, span: Span) -> None:
        """Encode once what all of the span's deltas have before their text."""
        subject, _ = _TEXTS[span.kind]
        self._text_fields = dict(self._address)
        if subject == "output_text":
            self._text_fields["logprobs"] = []
        if self.tool_of(span).is_custom:
            # A custom call's input is unwrapped when it is whole, so its deltas are not sent.
            self._delta_head = b""
            return
        name = f"response.{subject}.delta"
        empty_delta = frame({"type": name, **self._text_fields, "delta": ""}, name)
        self._delta_head, _, _ = empty_delta.rpartition(b'""')

    def _close_part(self, span: Span) -> bytes:
        subject, field = _TEXTS[span.kind]
        text = span.text[span.start :]
        self._parts[span] |= _part(span, text)
        text_done = self._event(f"{subject}.done", **self._text_fields, **{field: text})
        return text_done + self._part_event(span, "done")

    def _needs_token(self, reasoning: Span) -> bool:
        if reasoning.own_data(DIALECT) is None:
            return True
        # Raw reasoning goes out as a summary, and DeepSeek needs it back as `content`.
        vendor = None if reasoning.part is None else reasoning.part.vendor
        is_raw = vendor is not None and vendor.field == "content"
        return is_raw and "encrypted_content" not in self._items[reasoning]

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
        item = self._items[span]
        text = self.input_of(span)
        is_custom = self.tool_of(span).is_custom
        item["input" if is_custom else "arguments"] = text
        self._restore(span)
        if span.part is None and is_custom:
            self._open_item = None  # Codex runs an item that is done, and cut text looks whole.
            item["status"] = "incomplete"
        if span.part is None:
            return self._end_item("incomplete")
        if is_custom:
            data = self._event("custom_tool_call_input.delta", **self._address, delta=text)
            data += self._event("custom_tool_call_input.done", **self._address, input=text)
        else:
            fields = {"name": item["name"], "arguments": text}
            data = self._event("function_call_arguments.done", **self._address, **fields)
        return data + self._end_item()

    def _restore(self, span: Span) -> bool:
        """Give OpenAI's own item the fields that come with its last part. Is this that part?"""
        own = span.own_data(DIALECT)
        if own is None:
            return False
        self.note_carried(span)
        fields = own if span.kind is PartKind.TOOL_CALL else own.get("item")
        if fields is None:
            return False
        for name, value in fields.items():
            if value and name not in _OUR_FIELDS:
                self._items[span][name] = value
        return True

    def _response(self, status: str, **fields: object) -> dict[str, Any]:
        return {
            "id": self._start.id,
            "object": "response",
            "created_at": self.arguments.created,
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
        return self._event(f"{subject}.{action}", **self._address, part=self._parts[span])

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
    input_tokens = usage.input_tokens or 0
    output_tokens = usage.output_tokens or 0
    return {
        "input_tokens": input_tokens,
        "input_tokens_details": {
            "cached_tokens": usage.cache_read_tokens or 0,
            "cache_write_tokens": usage.cache_write_tokens or 0,
        },
        "output_tokens": output_tokens,
        "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens or 0},
        "total_tokens": usage.total_tokens or input_tokens + output_tokens,
    }
