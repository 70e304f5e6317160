"""The UI message stream of Vercel's AI SDK, which `useChat` reads. A reply is one step."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar
from urllib.parse import quote

from ..._clients.tokens import Token, approval_entry, pack
from ..._errors import StreamfoldError
from ..._events import ReplyStart
from ..._reading.partial import check_json
from ..._reply import FinishReason, OtherContent, PartKind, ToolCall
from ...prompt._internal import generated_url, json_text
from .._faults import Fault
from .._values import CustomEvent, ToolOutput
from .._writer import SSE_DONE, raw_json, sse
from ._format import CUT_CALL, BrowserFormat, Ending, Settings, Span, custom_data

# The kinds of content, and the fields of vendor data, that name sources.
_HOLDERS = re.compile(
    r"citations?|(output_text\.)?annotation(s|\.added)?|(citation|grounding)Metadata"
    r"|search_results|web_search_(call|tool_result)"
)
# A page puts it in `href`, where `javascript:` would run and `https://bank@evil` would deceive.
_WEB_LINK = re.compile(r"https?://[^\s/?#@\\]+([/?#].*)?", re.IGNORECASE)
_UNQUOTED = re.compile(r'[\x00-\x20\x7f"<>`]')
# Not SVG, which runs scripts when it is opened.
_PICTURE = re.compile(r"data:(image/(?:png|jpeg|gif|webp|avif|heic|heif));base64,[^\s\"'<>`]+")


class VercelFormat(BrowserFormat):
    headers: ClassVar[Mapping[str, str]] = {"x-vercel-ai-ui-message-stream": "v1"}

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._extras: list[bytes] = []
        """The step's sources, files and data, which a restart would take from the page."""

    def begin(self, start: ReplyStart) -> bytes:
        self._id = start.id
        self._sources: set[str | None] = set()
        denied = [sse("tool-output-denied", toolCallId=i) for i in self.settings.context.denied]
        # Without an id the client makes one, or goes on with the message whose calls it answered.
        return sse("start", messageId=self.settings.id) + b"".join(denied)

    def begin_reply(self, choice: int) -> bytes:
        self._extras.clear()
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
        input, metadata = raw_json(span.text), _metadata(self.part_token(span))
        return sse("tool-input-available", **call, input=input, providerMetadata=metadata)

    def other(self, content: OtherContent) -> bytes:
        files = []
        for native in content.native if isinstance(content.native, list) else [content.native]:
            url = generated_url(content.kind, native) or ""
            if picture := _PICTURE.fullmatch(url):
                files.append(self._extra("file", url=url, mediaType=picture[1]))
            elif link := _web_link(url):
                files.append(self._extra("file", url=link, mediaType="image/*"))
        return b"".join(files) + self._cite(content.kind, content.native)

    def restart(self) -> bytes:
        return sse("reset-step") + b"".join(self._extras)

    def end_reply(self, ending: Ending) -> bytes:
        # A reply that was stored has its citations only in its parts.
        vendors = [span.part.vendor for span in ending.spans if span.part and span.part.vendor]
        data = b"".join(self._cite(*field) for each in vendors for field in each.data.items())
        if token := self.reply_token(ending):
            # The AI SDK's own providers carry redacted reasoning in the same way.
            data += sse("reasoning-start", id="vendor-data")
            data += sse("reasoning-end", id="vendor-data", providerMetadata=_metadata(token))
        return data + sse("finish-step")

    def result(self, call: Span, result: ToolOutput) -> bytes:
        id = call.call_id
        if result.is_error:
            return sse("tool-output-error", toolCallId=id, errorText=self.output_text(result))
        output = raw_json(json_text(result.output, "a tool's output"))
        return sse("tool-output-available", toolCallId=id, output=output)

    def ask_approval(self, call: Span) -> bytes:
        if _problem_with(call):
            return b""  # The page shows it as failed, so there is nothing to approve.
        id, seal = f"approval-{call.call_id}", self.settings.seal
        if seal is not None:  # The id then proves that the server asked.
            id = pack(Token([approval_entry(ToolCall(call.call_id, call.name, call.text))]), seal)
        return sse("tool-approval-request", approvalId=id, toolCallId=call.call_id)

    def custom(self, event: CustomEvent) -> bytes:
        kind, data = "data-" + event.name, custom_data(event)
        if event.transient:
            return sse(kind, data=data, id=event.id, transient=True)
        return self._extra(kind, data=data, id=event.id)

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
        """The sources that some content names, without the text that it quotes from them."""
        if not _HOLDERS.fullmatch(kind):
            return b""
        if isinstance(native, list):  # Perplexity lists bare links.
            native = [{"url": each} if isinstance(each, str) else each for each in native]
        chunks = []
        for url, title in _sources(native):
            if (url or title) not in self._sources:
                self._sources.add(url or title)
                source = {"sourceId": f"{self._id}_{len(self._sources)}", "title": title}
                if url:
                    chunks.append(self._extra("source-url", **source, url=url))
                else:
                    chunks.append(self._extra("source-document", **source, mediaType="text/plain"))
        return b"".join(chunks)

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


def _sources(value: object) -> list[tuple[str | None, str | None]]:
    """Links and titles, at any depth: `{"title": "A", "location": {"web": {"url": "..."}}}`."""
    if isinstance(value, list):
        return [source for element in value for source in _sources(element)]
    if not isinstance(value, dict):
        return []
    names = (value.get(key) for key in ("title", "document_title", "filename"))
    title = next((name for name in names if name and isinstance(name, str)), None)
    links = (_web_link(value.get(key)) for key in ("url", "uri", "source"))
    link = next(filter(None, links), None)
    found = [(link, title)] if link else _sources(list(value.values()))
    return [(url, own or title) for url, own in found] or ([(None, title)] if title else [])


def _web_link(url: object) -> str | None:
    if not (isinstance(url, str) and _WEB_LINK.fullmatch(url)):
        return None
    return _UNQUOTED.sub(lambda match: quote(match[0]), url)
