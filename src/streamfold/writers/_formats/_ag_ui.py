"""AG-UI. A response is one run, and a reply is its reasoning messages and assistant messages."""

import re
from collections.abc import Sequence
from typing import assert_never

from ..._base.json.fields import present
from ..._errors import TruncatedError
from ..._events import ReplyStart
from ..._reply import PartKind
from .._faults import Fault
from .._values import CustomEvent, ToolOutput
from .._writer import sse
from ._built_in import CUT_CALL, BrowserFormat, custom_data
from ._format import Ending, Span

_COUNTED_ID = re.compile(r"(?:.*[\W_]|call|tool)?\d{1,3}")


class AgUiFormat(BrowserFormat):
    id_prefix = "run_"

    def begin(self, start: ReplyStart) -> bytes:
        self._run = {"threadId": self.arguments.thread_id or start.id, "runId": start.id}
        self._message = ""
        """The assistant message that the next call belongs to."""
        self._last_message = ""
        """The reply's last assistant message, which carries its token."""
        self._is_text_open = False
        """Texts in a row share a message, since a sentence with a citation is several parts."""
        self._usage: list[dict[str, object]] | None = None
        return sse("RUN_STARTED", **self._run)

    def call_id(self, span: Span, id: str) -> str:
        # Ids such as "call_0" come again in a thread, and the client would overwrite the old call.
        is_models = bool(self.reply_start.dialect)
        may_repeat = id == span.name or _COUNTED_ID.fullmatch(id)
        if self.arguments.thread_id and is_models and may_repeat:
            return "~".join([id, span.id])
        return id

    def open(self, span: Span) -> bytes:
        match span.kind:
            case PartKind.TEXT | PartKind.COMMENTARY | PartKind.REFUSAL:
                return self._open_text(span)
            case PartKind.REASONING:
                return self._open_reasoning(span)
            case PartKind.TOOL_CALL:
                return self._open_call(span)
            case PartKind.OTHER:
                return b""
            case _:
                assert_never(span.kind)

    def close(self, span: Span) -> bytes:
        if span.kind is PartKind.REASONING:
            return _end_reasoning(span.id, self.part_token(span))
        # A client runs a call that ends, so one that was cut off stays open and the run fails.
        if span.kind is not PartKind.TOOL_CALL or span.part is None:
            return b""
        value = _encrypted("tool-call", span.call_id, self.part_token(span))
        return value + sse("TOOL_CALL_END", toolCallId=span.call_id)

    def end_reply(self, ending: Ending) -> bytes:
        self._count(ending)
        if ending.has_cut_call and not ending.stopped:
            ending.check()
            raise TruncatedError("a tool call was cut off")
        data = self._end_text() + b"".join(map(self._call_off, ending.cut_calls))
        token = self.reply_token(ending)
        if self._last_message:
            data += _encrypted("message", self._last_message, token)
        elif token:
            data += _start_reasoning(ending.id) + _end_reasoning(ending.id, token)
        self._message = self._last_message = ""
        return data

    def result(self, call: Span, result: ToolOutput) -> bytes:
        return sse(
            "TOOL_CALL_RESULT",
            messageId=f"result_{call.id}",
            toolCallId=call.call_id,
            content=self.output_text(result),
            role="tool",
            metadata={"isError": True} if result.is_error else None,
        )

    def custom(self, event: CustomEvent) -> bytes:
        return sse("CUSTOM", name=event.name, value=custom_data(event))

    def end(self, endings: Sequence[Ending]) -> bytes:
        ending = endings[0]
        # No field holds a finish reason, so a reply that was stopped would pass for a whole one.
        if not (ending.is_success or ending.stopped):
            ending.check()
        self._count(ending)
        outcome = {"type": "cancelled"} if ending.stopped else None
        return sse("RUN_FINISHED", **self._run, outcome=outcome, usage=self._usage)

    def fail(self, fault: Fault) -> bytes:
        return sse("RUN_ERROR", message=fault.message, code=fault.code, usage=self._usage)

    def error_frame(self, fault: Fault) -> bytes:
        return sse("RUN_ERROR", message=fault.message, code=fault.code)

    def _open_text(self, span: Span) -> bytes:
        data = b""
        if not self._is_text_open:
            self._is_text_open = True
            self._message = self._last_message = span.id
            data = sse("TEXT_MESSAGE_START", messageId=span.id, role="assistant")
        span.set_template(sse("TEXT_MESSAGE_CONTENT", messageId=self._message, delta=""))
        return data

    def _open_reasoning(self, span: Span) -> bytes:
        self._message = ""
        span.set_template(sse("REASONING_MESSAGE_CONTENT", messageId=span.id, delta=""))
        return self._end_text() + _start_reasoning(span.id)

    def _open_call(self, span: Span) -> bytes:
        text_end = self._end_text()
        self._message = self._last_message = self._message or span.id
        span.set_template(sse("TOOL_CALL_ARGS", toolCallId=span.call_id, delta=""))
        call = {"toolCallId": span.call_id, "toolCallName": span.name}
        return text_end + sse("TOOL_CALL_START", **call, parentMessageId=self._message)

    def _call_off(self, call: Span) -> bytes:
        """A run can't finish with an open call. One that has its result is not left to run."""
        failure = self.result(call, ToolOutput(call.call_id, CUT_CALL, is_error=True))
        return failure + sse("TOOL_CALL_END", toolCallId=call.call_id)

    def _count(self, ending: Ending) -> None:
        if ending.usage is not None:
            model = self.arguments.model or self.reply_start.model
            self._usage = [present(model=model, **self.counts(ending.usage))]

    def _end_text(self) -> bytes:
        if not self._is_text_open:
            return b""
        self._is_text_open = False
        return sse("TEXT_MESSAGE_END", messageId=self._last_message)


def _encrypted(subtype: str, id: str, token: str) -> bytes:
    event = sse("REASONING_ENCRYPTED_VALUE", subtype=subtype, entityId=id, encryptedValue=token)
    return event if token else b""


def _start_reasoning(id: str) -> bytes:
    start = sse("REASONING_MESSAGE_START", messageId=id, role="reasoning")
    return sse("REASONING_START", messageId=id) + start


def _end_reasoning(id: str, token: str) -> bytes:
    end = sse("REASONING_MESSAGE_END", messageId=id) + _encrypted("message", id, token)
    return end + sse("REASONING_END", messageId=id)
