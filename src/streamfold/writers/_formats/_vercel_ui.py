"""The UI message stream of Vercel's AI SDK, which `useChat` reads. A reply is one step."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from ..._clients.approvals import approval_id
from ..._errors import StreamfoldError
from ..._events import ReplyStart
from ..._reading.partial import check_json
from ..._reply import FinishReason, OtherContent, PartKind, ToolCall
from ...prompt._internal import JsonText, json_text
from .._faults import Fault
from .._values import CustomEvent, ToolOutput
from .._writer import SSE_DONE, raw_json, sse
from ._built_in import CUT_CALL, BrowserFormat, WriterArguments, custom_data
from ._format import Ending, Span
from ._links import CitedSource, pictures_in, sources_in


class VercelFormat(BrowserFormat):
    headers: ClassVar[Mapping[str, str]] = {"x-vercel-ai-ui-message-stream": "v1"}

    def __init__(self, arguments: WriterArguments) -> None:
        super().__init__(arguments)
        self._extras: list[bytes] = []
        """The step's sources, files and data, which a restart would take from the page."""
        self._own_data: list[bytes] = []
        """Those of them that are the app's own."""
        self._earlier_sources: set[str | None] = set()

    def begin(self, start: ReplyStart) -> bytes:
        self._id = start.id or ""
        self._sources: set[str | None] = set()
        denied_ids = self.arguments.context.denied
        denied = [sse("tool-output-denied", toolCallId=call_id) for call_id in denied_ids]
        # Without an id the client makes one, or goes on with the message whose calls it answered.
        message_id = self.arguments.context.continued_id or self.arguments.id
        return sse("start", messageId=message_id) + b"".join(denied)

    def begin_reply(self, choice: int) -> bytes:
        self._extras.clear()
        self._own_data.clear()
        self._earlier_sources = set(self._sources)
        return sse("start-step")

    def open(self, span: Span) -> bytes:
        if span.kind is PartKind.TOOL_CALL:
            id = span.call_id
            span.set_template(sse("tool-input-delta", toolCallId=id, inputTextDelta=""))
            return sse("tool-input-start", toolCallId=id, toolName=span.name)
        span.set_template(sse(f"{_subject(span)}-delta", id=span.id, delta=""))
        return sse(f"{_subject(span)}-start", id=span.id)

    def close(self, span: Span) -> bytes:
        if span.kind is not PartKind.TOOL_CALL:
            metadata = _metadata(self.part_token(span))
            return sse(f"{_subject(span)}-end", id=span.id, providerMetadata=metadata)
        call = {"toolCallId": span.call_id, "toolName": span.name}
        if problem := _problem_with(span):
            shown = {} if span.part is None else span.text
            return sse("tool-input-error", **call, input=shown, errorText=problem)
        input = raw_json(span.text)
        metadata = _metadata(self.part_token(span))
        return sse("tool-input-available", **call, input=input, providerMetadata=metadata)

    def other(self, content: OtherContent) -> bytes:
        files = [
            self._extra("file", url=picture.url, mediaType=picture.media_type)
            for picture in pictures_in(content)
        ]
        return b"".join(files) + self._cite(content.kind, content.native)

    def restart(self) -> bytes:
        return sse("reset-step") + b"".join(self._extras)

    def withdraw_other(self) -> bytes:
        if self._extras == self._own_data:
            return b""
        self._extras = list(self._own_data)
        self._sources = set(self._earlier_sources)
        return self.restart()

    def end_reply(self, ending: Ending) -> bytes:
        # A reply that was stored has its citations only in its parts.
        data = b"".join(self._cite_vendor_data(span) for span in ending.spans)
        if token := self.reply_token(ending):
            # The AI SDK's own providers carry redacted reasoning in the same way.
            data += sse("reasoning-start", id="vendor-data")
            data += sse("reasoning-end", id="vendor-data", providerMetadata=_metadata(token))
        return data + sse("finish-step")

    def result(self, call: Span, result: ToolOutput) -> bytes:
        id = call.call_id
        if result.is_error:
            return sse("tool-output-error", toolCallId=id, errorText=self.output_text(result))
        output = result.output
        text = output if isinstance(output, JsonText) else json_text(output, "a tool's output")
        return sse("tool-output-available", toolCallId=id, output=raw_json(text))

    def ask_approval(self, call: Span) -> bytes:
        if _problem_with(call):
            return b""  # The page shows it as failed, so there is nothing to approve.
        id = approval_id(ToolCall(call.call_id, call.name, call.text), self.arguments.seal)
        return sse("tool-approval-request", approvalId=id, toolCallId=call.call_id)

    def custom(self, event: CustomEvent) -> bytes:
        kind = "data-" + event.name
        data = custom_data(event)
        if event.transient:
            return sse(kind, data=data, id=event.id, transient=True)
        part = self._extra(kind, data=data, id=event.id)
        self._own_data.append(part)
        return part

    def end(self, endings: Sequence[Ending]) -> bytes:
        ending = endings[0]
        metadata = None if ending.usage is None else {"usage": self.counts(ending.usage)}
        if ending.stopped:
            usage = sse("message-metadata", messageMetadata=metadata) if metadata else b""
            return usage + sse("abort") + SSE_DONE
        is_paused = ending.reason is FinishReason.UNFINISHED
        reason = "other" if is_paused else ending.common_reason.replace("_", "-")
        return sse("finish", finishReason=reason, messageMetadata=metadata) + SSE_DONE

    def fail(self, fault: Fault) -> bytes:
        return sse("error", errorText=fault.message) + SSE_DONE

    def _cite(self, kind: str, native: object) -> bytes:
        """The sources that some content names, each once, without the text that it quotes."""
        parts = []
        for source in sources_in(kind, native):
            name = source.url or source.title
            if name not in self._sources:
                self._sources.add(name)
                parts.append(self._source_part(source))
        return b"".join(parts)

    def _cite_vendor_data(self, span: Span) -> bytes:
        if span.part is None or span.part.vendor is None:
            return b""
        return b"".join(self._cite(name, value) for name, value in span.part.vendor.data.items())

    def _source_part(self, source: CitedSource) -> bytes:
        id = "_".join([self._id, str(len(self._sources))])
        fields = {"sourceId": id, "title": source.title}
        if source.url:
            return self._extra("source-url", **fields, url=source.url)
        return self._extra("source-document", **fields, mediaType="text/plain")

    def _extra(self, kind: str, /, **fields: object) -> bytes:
        self._extras.append(sse(kind, **fields))
        return self._extras[-1]


def _problem_with(call: Span) -> str | None:
    if call.part is None:
        return CUT_CALL
    try:
        check_json(call.text)
    except StreamfoldError:
        return "the input is not JSON"
    return None


def _subject(span: Span) -> str:
    return "reasoning" if span.kind is PartKind.REASONING else "text"


def _metadata(token: str) -> dict[str, Any] | None:
    return {"streamfold": {"token": token}} if token else None
