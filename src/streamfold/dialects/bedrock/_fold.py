"""Amazon Bedrock's ConverseStream."""

from typing import Final, final

from ..._base.provider_errors import provider_error
from ..._reply import Usage
from ...builder import Block, CallBlock, ReplyBuilder, TextBlock
from .._dialect import JSONObject
from .._fields import arguments_at, details_at, index_at, label_at, object_at, objects_at, text_at
from .._fold import Fold
from .._merging import overlay
from .._usage import summed_usage

_COUNTS: Final = {
    "input_tokens": ["inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens"],
    "output_tokens": ["outputTokens"],
    "cache_read_tokens": ["cacheReadInputTokens"],
    "cache_write_tokens": ["cacheWriteInputTokens"],
}


@final
class _Content:
    """A content block: one member of Converse's union, and the block that it folds into."""

    def __init__(self, kind: str, fields: JSONObject, block: Block) -> None:
        self.kind = kind
        self.fields = fields
        self.block = block

    def describe(self) -> None:
        if isinstance(self.block, CallBlock):
            self.block.describe(self.fields, "toolUseId", "name", "input", "type")
        elif isinstance(self.block, TextBlock):
            # Unsigned reasoning gets `"signature": ""`. Edited reasoning has no such key.
            unsigned: JSONObject = {} if self.kind == "text" else {"signature": ""}
            self.block.describe(unsigned | self.fields)

    def native(self) -> JSONObject:
        if self.kind == "text":
            text = {"text": self.block}
            return {"citationsContent": {"content": [text], **self.fields}} if self.fields else text
        if self.kind == "reasoningText":
            return {"reasoningContent": {self.kind: {"text": self.block, **self.fields}}}
        return {"reasoningContent" if self.kind == "redactedContent" else self.kind: self.fields}


@final
class BedrockFold(Fold):
    def __init__(self, builder: ReplyBuilder) -> None:
        super().__init__(builder)
        self._contents: list[_Content] = []
        self._open: dict[int, _Content] = {}
        self._has_metadata = False

    def receive(self, payload: JSONObject, event: str) -> bool:
        if not self.builder.has_choices() and _is_whole(payload):
            self._read_whole(payload)
            return True
        if not event and len(payload) == 1:
            # boto3 wraps each payload in the name of its event: {"messageStop": {...}}.
            name = next(iter(payload))
            if name.endswith("Exception"):
                raise provider_error(payload[name], code=name)
            return self._read_event(name, details_at(payload, name))
        return self._read_event(event, payload)

    def _read_event(self, event: str, payload: JSONObject) -> bool:
        index = index_at(payload, "contentBlockIndex") or 0
        if event == "contentBlockDelta":
            self._read_delta(index, object_at(payload, "delta"))
        elif event == "contentBlockStart":
            start = object_at(payload, "start")
            for kind in start:
                self._start(index, kind, object_at(start, kind))
        elif event == "contentBlockStop":
            if index in self._open:
                self._open.pop(index).block.stop()
        elif event == "messageStop" or event == "metadata":
            self._read_ending(event, payload)
        elif event != "messageStart":
            return False
        self.builder.choice()  # The reply has begun, even if it has no content yet.
        return True

    def _read_ending(self, event: str, payload: JSONObject) -> None:
        """The reply ends once both of its last events have come, in either order."""
        overlay(self.builder, self.builder.native, payload, "p")  # "p" is padding.
        if event == "messageStop":
            self.builder.choice().finish(text_at(payload, "stopReason") or None)
        else:
            self._has_metadata = True
        if self._has_metadata and self.builder.all_finished():
            self.builder.end()

    def is_complete(self, saw_done: bool) -> bool:
        return self.builder.all_finished()

    def assemble_native(self) -> JSONObject:
        if not self.builder.has_choices():
            return self.builder.native
        message = {"role": "assistant", "content": [each.native() for each in self._contents]}
        return self.builder.native | {"output": {"message": message}}

    def read_usage(self) -> Usage | None:
        usage = details_at(self.builder.native, "usage")
        return summed_usage(usage, _COUNTS, [usage])

    def _read_whole(self, response: JSONObject) -> None:
        choice = self.builder.choice()
        overlay(self.builder, self.builder.native, response, "output")
        message = object_at(details_at(response, "output"), "message")
        for block in objects_at(message, "content"):
            for kind, value in block.items():
                if value is not None and kind != "type":
                    choice.stop_last()
                    self._open.clear()
                    self._read_block(kind, block)
        choice.finish_whole(text_at(response, "stopReason") or None)
        self.builder.end()

    def _read_block(self, kind: str, block: JSONObject) -> None:
        if kind == "text":
            self._add_text(0, kind, block)
        elif kind == "reasoningContent":
            reasoning = object_at(block, kind)
            self._read_reasoning(0, {**object_at(reasoning, "reasoningText"), **reasoning})
        elif kind == "citationsContent":
            cited = object_at(block, kind)
            for piece in objects_at(cited, "content"):
                self._add_text(0, "text", piece)
            for citation in objects_at(cited, "citations"):
                self._cite(0, citation)
        else:
            self._start(0, kind, object_at(block, kind))

    def _cite(self, index: int, citation: object) -> None:
        content = self._content(index, "text")
        self.builder.log(content.fields, "citations", citation)
        content.describe()
        self.builder.choice().announce("citation", citation)

    def _start(self, index: int, kind: str, opening: JSONObject) -> _Content:
        choice = self.builder.choice()
        if index in self._open and isinstance(self._open[index].block, TextBlock):
            self._open[index].block.stop()
        fields: JSONObject = {}
        overlay(self.builder, fields, opening)
        block: Block
        if kind == "text" or kind == "reasoningText":
            block = choice.open_text("text" if kind == "text" else "reasoning")
        elif kind == "toolUse" and fields.get("type") != "server_tool_use":
            id = label_at(fields, "toolUseId")
            default = arguments_at(fields, "input") or "{}"
            call = choice.open_tool_call(id, text_at(fields, "name"), default)
            fields["input"] = call.parsed()
            block = call
        else:
            block = choice.open_other(kind, fields)
        content = self._open[index] = _Content(kind, fields, block)
        content.describe()
        self._contents.append(content)
        return content

    def _content(self, index: int, kind: str) -> _Content:
        """Text and reasoning open with their first delta."""
        content = self._open.get(index)
        return content if content and content.kind == kind else self._start(index, kind, {})

    def _read_delta(self, index: int, delta: JSONObject) -> None:
        for kind, value in delta.items():
            if value is None:
                continue
            if kind == "text":
                self._add_text(index, "text", delta)
            elif kind == "reasoningContent":
                self._read_reasoning(index, object_at(delta, kind))
            elif kind == "toolUse":
                self._add_input(self._content(index, kind), object_at(delta, kind))
            elif kind == "citation":
                self._cite(index, value)
            elif kind == "toolResult" and isinstance(value, list):
                for piece in value:
                    self.builder.log(self._content(index, kind).fields, "content", piece)
            else:
                self.builder.log(self._content(index, kind).fields, "deltas", value)
        if len(delta) > 1 or len(details_at(delta, "reasoningContent")) > 1:
            self.repeat = None  # It may have done more than append.

    def _add_text(self, index: int, kind: str, source: JSONObject) -> None:
        # An empty text may come amid a block of another kind, and must not displace it.
        if text := text_at(source, "text"):
            block = self._content(index, kind).block
            assert isinstance(block, TextBlock)
            block.append(text)
            self.repeats(block, "text")

    def _read_reasoning(self, index: int, reasoning: JSONObject) -> None:
        self._add_text(index, "reasoningText", reasoning)
        if signature := text_at(reasoning, "signature"):
            content = self._content(index, "reasoningText")
            self.builder.keep(content.fields, "signature", signature)
            content.describe()
        if redacted := text_at(reasoning, "redactedContent"):
            self._start(index, "redactedContent", {"redactedContent": redacted}).block.stop()

    def _add_input(self, content: _Content, piece: JSONObject) -> None:
        text = arguments_at(piece, "input")
        if isinstance(content.block, CallBlock):
            content.block.append(text)
            self.repeats(content.block, "input")
        else:
            self.builder.extend_parsed(content.fields, "input", text)


def _is_whole(payload: JSONObject) -> bool:
    has_message = "message" in details_at(payload, "output")
    return has_message or ("output" in payload and "stopReason" in payload)
