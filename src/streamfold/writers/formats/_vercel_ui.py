"""The UI message stream of Vercel's AI SDK, which `useChat` reads. A reply is one step."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from ..._events import ReplyStart
from ..._json.fields import present
from ..._reply import FinishReason, OtherContent, PartKind, ToolCall
from ...prompt import json_text
from .._faults import Fault
from .._frames import SSE_DONE, frame, raw_json
from .._span import Span
from .._values import CustomEvent, Ending, ToolOutput
from ._format import (
    HOLE,
    BuiltInFormat,
    Settings,
    browser_usage,
    custom_data,
    has_json_arguments,
    output_text,
    set_template,
)
from ._sources import images_in, sources_in

_WORDS = {
    FinishReason.STOP: "stop",
    FinishReason.TOOL_CALLS: "tool-calls",
    FinishReason.LENGTH: "length",
    FinishReason.CONTINUATION: "length",
    FinishReason.CONTENT_FILTER: "content-filter",
    FinishReason.REFUSAL: "content-filter",
}


class VercelFormat(BuiltInFormat):
    headers: ClassVar[Mapping[str, str]] = {"x-vercel-ai-ui-message-stream": "v1"}
    overlapping_calls = True
    several_replies = True

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._sources: set[str | None] = set()
        self._extras: list[bytes] = []
        """The step's sources, files and data, which a restart would take from the page."""

    def begin(self, start: ReplyStart) -> bytes:
        self._id = start.id
        denied = [_chunk("tool-output-denied", toolCallId=i) for i in self.settings.context.denied]
        # Without an id the client makes one, or goes on with the message whose calls it answered.
        return _chunk("start", messageId=self.settings.id) + b"".join(denied)

    def begin_reply(self, choice: int) -> bytes:
        self._extras.clear()
        return _chunk("start-step")

    def open(self, span: Span) -> bytes:
        if span.kind is PartKind.TOOL_CALL:
            call = {"toolCallId": span.call_id}
            set_template(span, {"type": "tool-input-delta", **call, "inputTextDelta": HOLE})
            return _chunk("tool-input-start", **call, toolName=span.name)
        set_template(span, {"type": f"{_subject(span)}-delta", "id": span.id, "delta": HOLE})
        return _chunk(f"{_subject(span)}-start", id=span.id)

    def close(self, span: Span) -> bytes:
        if span.kind is not PartKind.TOOL_CALL:
            metadata = _metadata(self.part_token(span))
            return _chunk(f"{_subject(span)}-end", id=span.id, providerMetadata=metadata)
        call = {"toolCallId": span.call_id, "toolName": span.name}
        if span.part is None:
            return _chunk("tool-input-error", **call, input={}, errorText="the call was cut off")
        if not has_json_arguments(span):
            reason = "the input is not JSON"
            return _chunk("tool-input-error", **call, input=span.text, errorText=reason)
        input, metadata = raw_json(span.text), _metadata(self.part_token(span))
        return _chunk("tool-input-available", **call, input=input, providerMetadata=metadata)

    def other(self, content: OtherContent) -> bytes:
        files = [self._extra("file", url=url, mediaType=kind) for kind, url in images_in(content)]
        return b"".join(files) + self._cite(content.kind, content.native)

    def restart(self) -> bytes:
        return _chunk("reset-step") + b"".join(self._extras)

    def end_reply(self, ending: Ending) -> bytes:
        # A reply that was stored has its citations only in its parts.
        vendors = [span.part.vendor for span in ending.spans if span.part and span.part.vendor]
        data = b"".join(self._cite(*field) for each in vendors for field in each.data.items())
        if token := self.reply_token(ending):
            # The AI SDK's own providers carry redacted reasoning in the same way.
            data += _chunk("reasoning-start", id="vendor-data")
            data += _chunk("reasoning-end", id="vendor-data", providerMetadata=_metadata(token))
        return data + _chunk("finish-step")

    def result(self, call: Span, result: ToolOutput) -> bytes:
        id = call.call_id
        if result.is_error:
            return _chunk("tool-output-error", toolCallId=id, errorText=output_text(result))
        output = raw_json(json_text(result.output, "a tool's output"))
        return _chunk("tool-output-available", toolCallId=id, output=output)

    def ask_approval(self, call: Span) -> bytes:
        if not has_json_arguments(call):
            return b""  # The page shows it as failed, so there is nothing to approve.
        id = self.tokens.for_approval(ToolCall(call.call_id, call.name, call.text))
        return _chunk("tool-approval-request", approvalId=id, toolCallId=call.call_id)

    def custom(self, event: CustomEvent) -> bytes:
        kind, data = f"data-{event.name}", custom_data(event)
        if event.transient:
            return _chunk(kind, data=data, id=event.id, transient=True)
        return self._extra(kind, data=data, id=event.id)

    def end(self, endings: Sequence[Ending]) -> bytes:
        ending = endings[0]
        metadata = ending.usage and {"usage": browser_usage(ending.usage)}
        reason = _WORDS.get(ending.reason, "other")
        return _chunk("finish", finishReason=reason, messageMetadata=metadata) + SSE_DONE

    def fail(self, fault: Fault) -> bytes:
        return _chunk("error", errorText=fault.message) + SSE_DONE

    def _cite(self, kind: str, native: object) -> bytes:
        chunks = []
        for url, title in sources_in(kind, native):
            if (url or title) not in self._sources:
                self._sources.add(url or title)
                source = {"sourceId": f"{self._id}_{len(self._sources)}", "title": title}
                if url:
                    chunks.append(self._extra("source-url", **source, url=url))
                else:
                    chunks.append(self._extra("source-document", **source, mediaType="text/plain"))
        return b"".join(chunks)

    def _extra(self, kind: str, /, **fields: object) -> bytes:
        self._extras.append(_chunk(kind, **fields))
        return self._extras[-1]


def _chunk(kind: str, /, **fields: object) -> bytes:
    return frame(present(type=kind, **fields))


def _subject(span: Span) -> str:
    return "reasoning" if span.kind is PartKind.REASONING else "text"


def _metadata(token: str) -> dict[str, Any] | None:
    return {"streamfold": {"token": token}} if token else None
