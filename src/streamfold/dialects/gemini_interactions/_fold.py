"""Gemini's Interactions API."""

from typing import Final, final

from ..._base.provider_errors import provider_error
from ..._errors import ProtocolError
from ..._reply import FinishReason, Usage
from ...builder import Block, CallBlock, ReplyBuilder, TextBlock
from ...builder._internal import REASONING, TEXT
from .._dialect import JSONObject
from .._fields import arguments_at, details_at, index_at, label_at, object_at, objects_at, text_at
from .._fold import Fold
from .._merging import overlay
from .._usage import summed_usage

_LISTS: Final = ("summary", "content")
_MEDIA: Final = frozenset(["audio", "document", "image", "text", "video"])
_COUNTS: Final = {
    "input_tokens": ["total_input_tokens", "total_tool_use_tokens"],
    "output_tokens": ["total_output_tokens", "total_thought_tokens"],
    "cache_read_tokens": ["total_cached_tokens"],
    "reasoning_tokens": ["total_thought_tokens"],
}


@final
class _StepFold:
    def __init__(self, builder: ReplyBuilder, opening: JSONObject) -> None:
        self._builder = builder
        self._choice = builder.choice()
        self._kind = label_at(opening, "type")
        self._field = "summary" if self._kind == "thought" else "content"
        self._block: Block | None = None
        self._text: TextBlock | None = None
        self._last_text: JSONObject = {}
        self._position = -1
        self.native: JSONObject = {}
        builder.push(builder.native, "steps", self.native)
        if self._kind == "model_output" or self._kind == "thought":
            overlay(builder, self.native, opening, *_LISTS)
            for content in objects_at(opening, "summary") + objects_at(opening, "content"):
                self._add_content(content, is_delta=False)
            return
        overlay(builder, self.native, opening)
        if self._kind == "function_call":
            default = arguments_at(opening, "arguments") or "{}"
            id = label_at(opening, "id")
            call = self._choice.open_tool_call(id, text_at(opening, "name"), default)
            self._block = call
            self.native["arguments"] = call.parsed()
            self._describe()
        else:
            self._block = self._choice.open_other(self._kind, self.native)

    def read(self, delta: JSONObject) -> TextBlock | None:
        """Returns the block that it added text to, if it did nothing else."""
        kind = label_at(delta, "type")
        if kind == "thought_summary":
            return self._add_content(object_at(delta, "content"))
        if kind == "arguments_delta" and isinstance(self._block, CallBlock):
            self._block.append(arguments_at(delta, "arguments"))
        elif kind.endswith("annotation_delta"):
            self._annotate(delta)
        elif kind == "text" or (self._kind == "model_output" and kind != "thought_signature"):
            return self._add_content(delta)
        else:
            overlay(self._builder, self.native, delta, "type")
            self._describe()
        return None

    def stop(self) -> None:
        self.ensure_part()
        for block in (self._text, self._block):
            if block is not None:
                block.stop()

    def ensure_part(self) -> None:
        """A step with a signature and no text gets an empty part, to hold its vendor data."""
        if self._text is None and self._block is None and len(self._item()) > 1:
            self._open_text()

    def _item(self) -> JSONObject:
        return {key: value for key, value in self.native.items() if value and key not in _LISTS}

    def _describe(self, is_last: bool = True) -> None:
        if isinstance(self._block, CallBlock):
            self._block.describe(self.native, "type", "id", "name", "arguments")
        elif self._text is not None:
            data = {**self._last_text, "position": self._position}
            data["item"] = self._item() if is_last else None
            self._text.describe(data, "type", "text", field=self._field)

    def _open_text(self) -> TextBlock:
        self._end_text()
        block = self._choice.open_text(REASONING if self._kind == "thought" else TEXT)
        self._text = block
        self._position += 1
        self._describe()
        return block

    def _end_text(self) -> None:
        if self._text is not None:
            self._describe(is_last=False)
            self._text.stop()
        self._text = None
        self._last_text = {}

    def _add_content(self, content: JSONObject, is_delta: bool = True) -> TextBlock | None:
        kind = label_at(content, "type") or "text"
        if kind != "text":
            self._end_text()
            self._position += 1
            self._builder.push(self.native, self._field, content)
            other = self._choice.open_other(kind, content)
            other.describe({"position": self._position}, field=self._field)
            other.stop()
            return None
        block = self._text
        if block is None or not self._last_text or not is_delta:
            block = self._open_text()
            self._last_text = {"type": "text", "text": block}
            self._builder.push(self.native, self._field, self._last_text)
        block.append(text_at(content, "text"))
        self._annotate(content)
        return None if content.get("annotations") else block

    def _annotate(self, source: JSONObject) -> None:
        for annotation in objects_at(source, "annotations"):
            self._builder.log(self._last_text or self.native, "annotations", annotation)
            self._choice.announce("annotation", annotation)
            self._describe()


@final
class InteractionsFold(Fold):
    def __init__(self, builder: ReplyBuilder) -> None:
        super().__init__(builder)
        self._steps: dict[int, _StepFold] = {}
        self._last: _StepFold | None = None

    def receive(self, payload: JSONObject, event: str) -> bool:
        kind = label_at(payload, "event_type") or event
        builder = self.builder
        if kind == "step.start":
            self._steps[index_at(payload, "index") or 0] = self._open(object_at(payload, "step"))
        elif kind == "step.delta":
            if block := self._step(payload, kind).read(object_at(payload, "delta")):
                self.repeats(block, "text")
        elif kind == "step.stop":
            self._step(payload, kind).stop()
            if payload.get("usage"):
                builder.keep(builder.native, "usage", payload["usage"])
                builder.is_usage_final = False
        elif kind == "interaction.status_update":
            builder.keep(builder.native, "status", payload.get("status"))
            self._keep_token(payload)
        elif kind == "interaction.created":
            self._read_envelope(object_at(payload, "interaction"))
            builder.is_usage_final = False
        elif kind == "interaction.completed":
            self._keep_token(payload)
            self._complete(object_at(payload, "interaction"))
        elif not self._steps and (payload.get("object") == "interaction" or "steps" in payload):
            self._complete(payload)
        else:
            return False
        return True

    def read_usage(self) -> Usage | None:
        native = details_at(self.builder.native, "usage")
        return summed_usage(native, _COUNTS, [native])

    def conclude(self) -> None:
        if self._last is not None:
            self._last.ensure_part()

    def expect_continuation(self) -> None:
        self._steps = {}
        for key in ("continuation_token", "status", "usage"):
            self.builder.native.pop(key, None)

    def _open(self, opening: JSONObject) -> _StepFold:
        self.conclude()
        self._last = _StepFold(self.builder, opening)
        return self._last

    def _step(self, payload: JSONObject, kind: str) -> _StepFold:
        index = index_at(payload, "index") or 0
        if index not in self._steps:
            raise ProtocolError(f"{kind} names step {index}, which never started")
        return self._steps[index]

    def _keep_token(self, source: JSONObject) -> None:
        if token := label_at(source, "continuation_token"):
            self.builder.keep(self.builder.native, "continuation_token", token)
            self.builder.choice().continuation_token = token

    def _read_envelope(self, interaction: JSONObject) -> None:
        self.builder.choice()
        overlay(self.builder, self.builder.native, interaction, "steps", "outputs")
        self._keep_token(interaction)

    def _complete(self, interaction: JSONObject) -> None:
        self._read_envelope(interaction)
        if interaction.get("usage"):
            self.builder.is_usage_final = True
        choice = self.builder.choice()
        status = text_at(interaction, "status") or "completed"
        reason = FinishReason.LENGTH if status == "incomplete" else None
        if self._steps:
            choice.finish(status, reason)
        else:
            for opening in objects_at(interaction, "steps") or _as_steps(interaction):
                self.conclude()
                choice.stop_last()
                self._open(opening)
            choice.finish_whole(status, reason)
        if status == "failed":
            error = interaction.get("error") or interaction.get("errors")
            raise provider_error(error or "the interaction failed")
        self.builder.end()


def _as_steps(interaction: JSONObject) -> list[JSONObject]:
    """The API's first version listed `outputs`, with content in no step."""
    return [
        {"type": "model_output", "content": [each]} if label_at(each, "type") in _MEDIA else each
        for each in objects_at(interaction, "outputs")
    ]
