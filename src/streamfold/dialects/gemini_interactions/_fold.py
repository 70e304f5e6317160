"""Gemini's Interactions API."""

from __future__ import annotations

from typing import Any, final

from ..._errors import ProtocolError
from ..._provider_errors import provider_error
from ..._reply import FinishReason, Usage
from ...builder._blocks import Block, TextBlock
from ...builder._builder import ReplyBuilder
from ...builder._calls import CallBlock
from ...builder._choice import TextKind
from .._fields import (
    JSONObject,
    arguments_at,
    count_at,
    details_at,
    index_at,
    label_at,
    object_at,
    objects_at,
    text_at,
    total,
)
from .._fold import Fold
from .._merging import overlay


@final
class _Step:
    def __init__(self, builder: ReplyBuilder, opening: JSONObject) -> None:
        self._builder = builder
        self._choice = builder.choice()
        self._kind = label_at(opening, "type")
        self._block: Block | None = None
        self._last_text: JSONObject = {}
        self.native: JSONObject = {}
        builder.push(builder.native, "steps", self.native)
        if self._kind == "model_output" or self._kind == "thought":
            overlay(builder, self.native, opening, "content", "summary")
            for content in objects_at(opening, "summary") + objects_at(opening, "content"):
                self._add_content(content)
            return
        overlay(builder, self.native, opening)
        if self._kind == "function_call":
            default = arguments_at(opening, "arguments") or "{}"
            id = label_at(opening, "id")
            self._block = self._choice.open_tool_call(id, text_at(opening, "name"), default)
            self.native["arguments"] = builder.parsed(self._block)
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
            for annotation in objects_at(delta, "annotations"):
                self._builder.push(self._last_text or self.native, "annotations", annotation)
                self._choice.announce("annotation", annotation)
        elif kind == "text" or (self._kind == "model_output" and kind != "thought_signature"):
            return self._add_content(delta)
        else:
            overlay(self._builder, self.native, delta, "type")
        return None

    def stop(self) -> None:
        if self._block is not None:
            self._block.stop()

    def _add_content(self, content: JSONObject) -> TextBlock | None:
        field = "summary" if self._kind == "thought" else "content"
        kind = label_at(content, "type") or "text"
        if kind != "text":
            self._last_text = {}
            self._builder.push(self.native, field, content)
            self._choice.open_other(kind, content).stop()
            return None
        block = self._last_text.get("text")
        if not isinstance(block, TextBlock):
            text_kind: TextKind = "reasoning" if self._kind == "thought" else "text"
            block = self._choice.open_text(text_kind)
            self._last_text = {"type": "text", "text": block}
            self._builder.push(self.native, field, self._last_text)
        block.append(text_at(content, "text"))
        annotations = objects_at(content, "annotations")
        for annotation in annotations:
            self._builder.push(self._last_text, "annotations", annotation)
        return None if annotations else block


@final
class InteractionsFold(Fold):
    def __init__(self, builder: ReplyBuilder) -> None:
        super().__init__(builder)
        self._steps: dict[int, _Step] = {}

    def receive(self, payload: dict[str, Any], event: str) -> bool:
        kind = label_at(payload, "event_type") or event
        builder = self.builder
        if kind == "step.delta":
            block = self._step(payload, kind).read(object_at(payload, "delta"))
            if block is not None:
                self.repeats(block, "text")
        elif kind == "step.start":
            self._steps[index_at(payload, "index") or 0] = _Step(
                builder, object_at(payload, "step")
            )
        elif kind == "step.stop":
            self._step(payload, kind).stop()
            if payload.get("usage"):
                builder.keep(builder.native, "usage", payload["usage"])
        elif kind == "interaction.status_update":
            builder.keep(builder.native, "status", payload.get("status"))
        elif kind == "interaction.created" or kind == "interaction.completed":
            builder.choice()
            interaction = object_at(payload, "interaction")
            overlay(builder, builder.native, interaction, "steps")
            if kind == "interaction.completed":
                self._complete(interaction)
        else:
            return False
        return True

    def summarize(self) -> None:
        super().summarize()
        self.builder.usage = _read_usage(details_at(self.builder.native, "usage"))

    def _step(self, payload: JSONObject, kind: str) -> _Step:
        index = index_at(payload, "index") or 0
        step = self._steps.get(index)
        if step is None:
            raise ProtocolError(f"{kind} names step {index}, which never started")
        return step

    def _complete(self, interaction: JSONObject) -> None:
        if not self._steps:
            for opening in objects_at(interaction, "steps"):
                _Step(self.builder, opening).stop()
        status = text_at(interaction, "status") or "completed"
        self.builder.choice().finish(
            status, FinishReason.LENGTH if status == "incomplete" else None
        )
        if status == "failed":
            error = interaction.get("error") or interaction.get("errors")
            raise provider_error(error or "the interaction failed")
        self.builder.end()


def _read_usage(native: JSONObject) -> Usage | None:
    if not native:
        return None
    thoughts = count_at(native, "total_thought_tokens")
    prompt = total(
        count_at(native, "total_input_tokens"), count_at(native, "total_tool_use_tokens")
    )
    return Usage(
        input_tokens=prompt,
        output_tokens=total(count_at(native, "total_output_tokens"), thoughts),
        cache_read_tokens=count_at(native, "total_cached_tokens"),
        reasoning_tokens=thoughts,
        native=native,
    )
