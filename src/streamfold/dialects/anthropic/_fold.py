"""Anthropic Messages."""

from typing import Final, final

from ..._errors import ProtocolError
from ..._reply import Usage
from ...builder import Block, CallBlock, ReplyBuilder, TextBlock, TextKind
from ...builder._internal import TEXT
from .._dialect import JSONObject
from .._fields import arguments_at, details_at, index_at, label_at, object_at, objects_at, text_at
from .._fold import Fold, Repeat
from .._merging import overlay
from .._usage import summed_usage

_BLOCK_EVENTS: Final = ("content_block_delta", "content_block_start", "content_block_stop")
_INPUTS: Final = ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"]
_COUNTS: Final = {
    "input_tokens": _INPUTS,
    "output_tokens": ["output_tokens"],
    "cache_read_tokens": ["cache_read_input_tokens"],
    "cache_write_tokens": ["cache_creation_input_tokens"],
    "reasoning_tokens": ["thinking_tokens"],
}
# A block type that holds text is also the name of the field that holds it.
_TEXT_FIELDS: Final[dict[str, TextKind]] = {"text": "text", "thinking": "reasoning"}


@final
class _Content:
    """A content block: its place in the native message, and the blocks that it folds into."""

    def __init__(self, native: JSONObject) -> None:
        self.native = native
        self.blocks: list[Block] = []

    def describe(self) -> None:
        first = self.blocks[0]
        if isinstance(first, CallBlock):
            first.describe(self.native, "type", "id", "name", "input")
        elif isinstance(first, TextBlock):
            fields = dict(self.native)
            if not fields.get("citations"):
                fields.pop("citations", None)
            if first.kind is not TEXT:
                # Unsigned reasoning gets `"signature": ""`. Edited reasoning has no such key.
                fields["signature"] = label_at(fields, "signature")
            first.describe(fields, "type", "text", "thinking")


@final
class AnthropicFold(Fold):
    def __init__(self, builder: ReplyBuilder) -> None:
        super().__init__(builder)
        self._started = False
        self._contents: dict[int, _Content] = {}
        self._erased: JSONObject = {}
        """Counts that still hold, though a later usage has overwritten them in `native`."""

    def receive(self, payload: JSONObject, event: str) -> bool:
        kind = label_at(payload, "type") or event
        if kind == "message_start":
            self._start_message(object_at(payload, "message"))
        elif kind not in _BLOCK_EVENTS and kind not in ("message_delta", "message_stop"):
            return self._read_unstreamed(payload, kind)
        elif not self._started:
            raise ProtocolError(f"{kind} came before message_start")
        elif kind in _BLOCK_EVENTS:
            self.builder.is_usage_final = False  # A `message_delta` may come between blocks.
            self._read_block_event(payload, kind, index_at(payload, "index") or 0)
        else:
            self._update_message(payload)
            if kind == "message_stop":
                self.builder.end()
        return True

    def read_usage(self) -> Usage | None:
        usage = details_at(self.builder.native, "usage")
        steps = [usage | self._erased, details_at(usage, "output_tokens_details")]
        # Compaction is billed, but the top-level counts leave it out.
        iterations = usage.get("iterations")
        if isinstance(iterations, list):
            for step in iterations:
                if isinstance(step, dict) and step.get("type") == "compaction":
                    steps.append(step)
        return summed_usage(usage, _COUNTS, steps)

    def summarize(self) -> None:
        super().summarize()
        if self.builder.has_choices() and self.asks_to_continue():
            # The code that a paused turn was running goes on only in the same container.
            container = label_at(details_at(self.builder.native, "container"), "id")
            self.builder.choice().continuation_token = container or None

    def asks_to_continue(self) -> bool:
        return self.builder.choice().native_finish_reason == "pause_turn"

    def expect_continuation(self) -> None:
        self._started = False
        self._contents = {}
        self._erased = {}
        self.builder.native.pop("usage", None)
        self.builder.native["stop_reason"] = None

    def _read_unstreamed(self, payload: JSONObject, kind: str) -> bool:
        """Returns false unless the payload is a whole message, and the first."""
        looks_whole = isinstance(payload.get("content"), list) and "stop_reason" in payload
        if self._started or not (kind == "message" or looks_whole):
            return False
        self._begin(payload)
        self.builder.choice().finish_whole(text_at(payload, "stop_reason") or None)
        self.builder.end()
        return True

    def _start_message(self, message: JSONObject) -> None:
        if not self._started:
            self.builder.is_usage_final = bool(message.get("stop_reason"))
            self._begin(message)
            self.builder.choice().stop_last()
            self._finish(message)
        elif self.builder.choice().blocks and message.get("id") != self.builder.native.get("id"):
            raise ProtocolError("a second message_start came before message_stop")
        else:
            overlay(self.builder, self.builder.native, message, "content")

    def _begin(self, message: JSONObject) -> None:
        self._started = True
        self.builder.choice()
        overlay(self.builder, self.builder.native, message, "content")
        self.builder.native.setdefault("content", [])
        for native in objects_at(message, "content"):
            self.builder.choice().stop_last()
            self._open(native)

    def _update_message(self, payload: JSONObject) -> None:
        native = self.builder.native
        delta = object_at(payload, "delta")
        overlay(self.builder, native, payload, "type", "delta", "usage", "content")
        overlay(self.builder, native, delta, "type", "usage", "content")
        if usage := details_at(payload, "usage") or details_at(delta, "usage"):
            held = native["usage"] = details_at(native, "usage")
            self._erased = _erased_by(usage, held | self._erased)
            overlay(self.builder, held, usage)
            if usage.get("output_tokens"):
                self.builder.is_usage_final = True
        self._finish(delta)

    def _finish(self, source: JSONObject) -> None:
        if word := text_at(source, "stop_reason"):
            self.builder.choice().finish(word)

    def _read_block_event(self, payload: JSONObject, kind: str, index: int) -> None:
        content = self._contents.get(index)
        if kind == "content_block_start":
            self._contents[index] = self._open(object_at(payload, "content_block"))
        elif content is None:
            raise ProtocolError(f"{kind} names block {index}, which never started")
        elif kind == "content_block_delta":
            self._read_delta(content, object_at(payload, "delta"))
        elif payload.get("incomplete") is True:
            del self._contents[index]
            native = self.builder.native
            native["content"] = [each for each in native["content"] if each is not content.native]
            for block in content.blocks:
                self.builder.choice().withdraw(block)
        else:
            for block in content.blocks:
                block.stop()

    def _open(self, native: JSONObject) -> _Content:
        choice = self.builder.choice()
        content = _Content(native)
        kind = label_at(native, "type")
        if kind in _TEXT_FIELDS:
            opening = text_at(native, kind)
            self._text_block(content, kind).append(opening)
        elif kind == "tool_use":
            opening = arguments_at(native, "input") or "{}"
            call = choice.open_tool_call(label_at(native, "id"), text_at(native, "name"), opening)
            content.blocks.append(call)
            native["input"] = call.parsed()
        else:
            content.blocks.append(choice.open_other(kind, native))
        content.describe()
        if kind == "fallback" and (model := label_at(details_at(native, "to"), "model")):
            self.builder.keep(self.builder.native, "model", model)
        self.builder.push(self.builder.native, "content", native)
        return content

    def _text_block(self, content: _Content, field: str) -> TextBlock:
        held = content.native.get(field)
        if isinstance(held, TextBlock):
            return held
        block = content.native[field] = self.builder.choice().open_text(_TEXT_FIELDS[field])
        content.blocks.append(block)
        return block

    def _read_delta(self, content: _Content, delta: JSONObject) -> None:
        kind = label_at(delta, "type")
        first = content.blocks[0]
        if kind == "text_delta" or kind == "thinking_delta":
            field = kind.removesuffix("_delta")
            block = self._text_block(content, field)
            block.append(text_at(delta, field))
            self.repeats(block, field)
        elif kind == "input_json_delta" and isinstance(first, CallBlock):
            first.append(text_at(delta, "partial_json"))
            self.repeats(first, "partial_json")
        elif kind == "input_json_delta":
            text = text_at(delta, "partial_json")
            self.builder.extend_parsed(content.native, "input", text)
            self.repeat = Repeat(["partial_json"], text, None)
            self.repeat.buffer = self.builder.shared.changes.buffer
        elif kind == "citations_delta":
            self.builder.log(content.native, "citations", delta.get("citation"))
            content.describe()
            self.builder.choice().announce("citation", delta.get("citation"))
        elif kind == "signature_delta" or kind == "compaction_delta":
            overlay(self.builder, content.native, delta, "type", "text", "thinking")
            content.describe()
        else:
            self.builder.choice().add_other(kind, delta)


def _erased_by(later: JSONObject, earlier: JSONObject) -> JSONObject:
    """The counts that `later` lacks, or sets to zero only because its server fills every field."""
    is_recount = any(later.get(key) and later[key] != earlier.get(key) for key in _INPUTS)
    # Where the input is counted again, a zero is meant.
    says_nothing = [None] if is_recount else [None, 0]
    erased = [key for key in _INPUTS if later.get(key) in says_nothing]
    if not later.get("output_tokens"):
        erased.append("output_tokens")
    return {key: earlier[key] for key in erased if earlier.get(key)}
