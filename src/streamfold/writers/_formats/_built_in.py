"""What several of the built-in formats need."""

import json
from typing import Any

import attrs

from ..._base.json.fields import present
from ..._clients.tokens import Seal, Token, check_seal, entry_of, needs_token, pack, shown_reasoning
from ..._reply import Part, ReasoningPart, ToolCall, Usage
from ...prompt._internal import json_text
from .._faults import Fault
from .._values import ClientContext, CustomEvent, DeclaredTool, ToolOutput
from .._writer import raw_json
from ._format import Ending, ReplyFormat, Span

CUT_CALL = "the call was cut off"

# The `type` and the `code` of OpenAI's error, for each kind of provider's error that has its own.
_OPENAI_ERRORS = {
    "context-length": ("invalid_request_error", "context_length_exceeded"),
    "quota": ("insufficient_quota", "insufficient_quota"),
    "rate-limit": ("rate_limit_error", "rate_limit_exceeded"),
    "overloaded": ("server_error", "server_is_overloaded"),
}


@attrs.frozen
class WriterArguments:
    """The arguments of `ReplyWriter` that a built-in format reads."""

    id: str | None = None
    model: str | None = None
    thread_id: str | None = None
    created: int = 0
    seal: Seal | None = None
    context: ClientContext = attrs.Factory(ClientContext)


class BuiltInFormat(ReplyFormat):
    """Keeps track of the vendor data that the client has, so that a reply token holds the rest."""

    def __init__(self, arguments: WriterArguments) -> None:
        check_seal(arguments.seal)
        self.arguments = arguments
        self._carried: dict[Span, object] = {}
        """The vendor data that the client got with each span."""

    def error_frame(self, fault: Fault) -> bytes:
        return self.fail(fault)

    def note_carried(self, span: Span) -> None:
        self._carried[span] = span.part.vendor if span.part else None

    def part_token(self, span: Span) -> str:
        """The token for a span that is being closed, or "" if it needs none."""
        if span.part is None or span.start > 0:
            return ""
        seal = self.arguments.seal
        entry = entry_of(span.part, shown_reasoning([span.part]), seal)
        token = pack(Token([entry]), seal)
        if token:
            self.note_carried(span)
        return token

    def reply_token(self, ending: Ending, *, quote_reasoning: bool = False) -> str:
        """The token for a finished reply, or "" if its vendor needs nothing more than was sent."""
        was_reordered = not _opened_in_order(ending.spans)
        if not (was_reordered or any(map(self._client_lacks_data_of, ending.spans))):
            return ""
        parts = [_as_sent(span, span.part) for span in ending.spans if span.part is not None]
        reasoning = shown_reasoning(parts)
        entries = []
        for part in parts:
            entry = entry_of(part, reasoning, self.arguments.seal)
            if quote_reasoning and isinstance(part, ReasoningPart) and part.vendor:
                entry.content = part.text
            entries.append(entry)
        return pack(Token(entries, is_reply=True), self.arguments.seal)

    def _client_lacks_data_of(self, span: Span) -> bool:
        if span.part is None:
            return False
        if span in self._carried:
            return (
                self._carried[span] != span.part.vendor
            )  # A signature came after the span closed.
        return needs_token(span.part)


class OpenAIFormat(BuiltInFormat):
    def error_body(self, fault: Fault) -> dict[str, Any]:
        usual_kind = "invalid_request_error" if fault.status < 500 else "server_error"
        kind, code = _OPENAI_ERRORS.get(fault.provider_kind, (usual_kind, fault.code))
        return {"error": {"message": fault.message, "type": kind, "param": None, "code": code}}

    def tool_of(self, call: Span) -> DeclaredTool:
        return self.arguments.context.tools.get(call.name) or DeclaredTool(call.name)

    def input_of(self, call: Span) -> str:
        """A call's arguments, or the text of a custom call, which came as `{"input": "..."}`."""
        if not self.tool_of(call).is_custom:
            return call.text
        try:
            # Models often leave the line breaks of a patch unescaped.
            text = json.loads(call.text, strict=False)["input"]
        except (ValueError, LookupError, TypeError, RecursionError):
            return call.text  # The tool can tell the model what is wrong with it.
        return text if isinstance(text, str) else call.text


class BrowserFormat(BuiltInFormat):
    overlapping_calls = True
    several_replies = True

    def output_text(self, result: ToolOutput) -> str:
        """As a request would write it, so that the next turn shows the model the same result."""
        output = result.output
        return output if isinstance(output, str) else json_text(output, "a tool's output")

    def counts(self, usage: Usage) -> dict[str, int]:
        return present(
            inputTokens=usage.input_tokens,
            outputTokens=usage.output_tokens,
            totalTokens=usage.total_tokens,
            reasoningTokens=usage.reasoning_tokens,
            cachedInputTokens=usage.cache_read_tokens,
            cacheWriteInputTokens=usage.cache_write_tokens,
        )


def custom_data(event: CustomEvent) -> object:
    """The data of the app's own event, ready for `frame`."""
    return raw_json(json_text(event.data, "a CustomEvent's data"))


def _opened_in_order(spans: tuple[Span, ...]) -> bool:
    ranks = [span.rank for span in spans if span.was_shown]
    return ranks == sorted(ranks)


def _as_sent(span: Span, part: Part) -> Part:
    """A call may have gone out under another id than the model's."""
    return attrs.evolve(part, id=span.call_id) if isinstance(part, ToolCall) else part
