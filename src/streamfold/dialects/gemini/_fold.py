"""Gemini's streamGenerateContent. Each payload is a small response of its own."""

from typing import Final, final

from ..._reply import FinishReason, Usage
from ...builder import ReplyBuilder, TextBlock, TextKind
from ...builder._internal import finish_reason
from .._dialect import JSONObject
from .._fields import count_at, details_at, index_at, label_at, object_at, objects_at, text_at
from .._fold import Fold, Repeat
from .._merging import accumulate, overlay
from .._usage import summed_usage
from ._fold_arguments import ArgumentWriter

_OWN_KEYS: Final = frozenset(["candidates", "promptFeedback", "usageMetadata"])
_USAGE: Final = "usageMetadata"
_EXTENDED: Final = ("citationMetadata", "logprobsResult")
_ANNOUNCED: Final = ("citationMetadata", "groundingMetadata")
_ADDED_EACH_TIME: Final = frozenset([*_EXTENDED, *_ANNOUNCED])
_TEXT_KEYS: Final = ("text", "thought", "thoughtSignature", "partMetadata")
_COUNTS: Final = {
    "input_tokens": ["promptTokenCount", "toolUsePromptTokenCount"],
    "output_tokens": ["candidatesTokenCount", "thoughtsTokenCount"],
    "total_tokens": ["totalTokenCount"],
    "cache_read_tokens": ["cachedContentTokenCount"],
    "reasoning_tokens": ["thoughtsTokenCount"],
}
# Vertex can send an enum as its number.
_NUMBERED: Final = {
    1: FinishReason.STOP,
    2: FinishReason.LENGTH,
    9: FinishReason.ERROR,
    **dict.fromkeys([3, 4, 6, 7, 8, 10], FinishReason.CONTENT_FILTER),
}


@final
class _Candidate:
    def __init__(self, builder: ReplyBuilder, index: int) -> None:
        self.choice = builder.choice(index)
        self._builder = builder
        self._content: JSONObject = {"role": "model", "parts": []}
        self._run: TextBlock | None = None
        """The block that the next part extends, if that is plain text of the same kind."""
        self._writer: ArgumentWriter | None = None
        self.native: JSONObject = {"index": index, "content": self._content}

    def read(self, candidate: JSONObject) -> TextBlock | None:
        """Returns the block that it added to, if it did nothing else."""
        parts = objects_at(object_at(candidate, "content"), "parts")
        is_whole = not self._content["parts"] and bool(candidate.get("finishReason"))
        for part in parts:
            if is_whole:
                self._run = None  # Its parts are not pieces, and citations refer to them by place.
            self._read_part(part)
        self._keep_fields(candidate)
        self.choice.continuation_token = label_at(self.native, "continuationToken") or None
        number = count_at(candidate, "finishReason")
        self._finish(text_at(candidate, "finishReason") if number is None else number)
        is_one_text = len(parts) == 1 and bool(parts[0].get("text"))
        return self._run if is_one_text and _ADDED_EACH_TIME.isdisjoint(candidate) else None

    def _keep_fields(self, candidate: JSONObject) -> None:
        for key, value in candidate.items():
            if key in _EXTENDED:
                accumulate(self._builder, self.native, key, value)
            elif value is not None and key != "content":
                self._builder.keep(self.native, key, value)
            if value and key in _ANNOUNCED:
                self.choice.announce(key, value)

    def _finish(self, word: str | int) -> None:
        if not word or word == "FINISH_REASON_UNSPECIFIED":
            return
        reason = finish_reason(word) if isinstance(word, str) else _NUMBERED.get(word)
        # Vertex may leave out the part that closes the last call.
        if self._writer is not None and reason is FinishReason.STOP and self._writer.may_close():
            self._writer.close()
            self._writer = None
        self.choice.finish(word, reason)

    def _read_part(self, part: JSONObject) -> None:
        if part.get("functionCall") is not None:
            self._run = None
            self._read_call(part, object_at(part, "functionCall"))
            return
        text = text_at(part, "text")
        kind: TextKind = "reasoning" if part.get("thought") else "text"
        other_keys = [key for key in part if part[key] is not None and key not in _TEXT_KEYS]
        if other_keys:
            self._add_other(part, other_keys[0], text, kind)
        elif part.get("thoughtSignature") or part.get("partMetadata"):
            # A signature belongs to its own part, which must go back as it came.
            self._run = None
            self._open_text(part, text, kind).stop()
        elif self._run is not None and self._run.kind == kind:
            self._run.append(text)
        elif text:
            self._run = self._open_text(part, text, kind)

    def _open_text(self, part: JSONObject, text: str, kind: TextKind) -> TextBlock:
        block = self.choice.open_text(kind)
        block.ends_at_next_block = True
        part["text"] = block
        block.describe(part, "text", "thought")
        self._builder.push(self._content, "parts", part)
        block.append(text)
        return block

    def _add_other(self, part: JSONObject, name: str, text: str, kind: TextKind) -> None:
        """Content such as `inlineData`. Any text beside it is a part by itself."""
        self._run = None
        self._builder.push(self._content, "parts", part)
        if text:
            self.choice.add_text(text, kind)
        rest = {key: value for key, value in part.items() if key != "text"}
        self.choice.open_other(name, rest).stop()

    def _read_call(self, part: JSONObject, function: JSONObject) -> None:
        name = text_at(function, "name")
        writer = self._writer
        if writer is None and not any(function.values()):
            return
        if name or writer is None:
            if writer is not None:
                writer.close()
            call = self.choice.open_tool_call(label_at(function, "id"), name, "{}")
            kept = {key: function[key] for key in ("id", "name", "args") if key in function}
            part["functionCall"] = kept
            self._builder.push(self._content, "parts", part)
            writer = ArgumentWriter(self._builder, call, part)
        else:
            overlay(self._builder, writer.part, part, "functionCall")
        for piece in objects_at(function, "partialArgs"):
            writer.write(piece)
        self._writer = writer if function.get("willContinue") else None
        if self._writer is None:
            writer.close()


@final
class GeminiFold(Fold):
    def __init__(self, builder: ReplyBuilder) -> None:
        super().__init__(builder)
        self._candidates: dict[int, _Candidate] = {}
        self._counts: JSONObject = {}

    def receive(self, payload: JSONObject, event: str) -> bool:
        if _OWN_KEYS.isdisjoint(payload):
            return False
        overlay(self.builder, self.builder.native, payload, "candidates", "error", _USAGE)
        candidates = objects_at(payload, "candidates")
        if usage := details_at(payload, _USAGE):
            self._take_usage(usage)
            is_last = len(candidates) > 0 and all(each.get("finishReason") for each in candidates)
            self.builder.is_usage_final = is_last or self.builder.all_finished()
        for position, candidate in enumerate(candidates):
            stated = index_at(candidate, "index")
            index = position if stated is None else stated
            if index not in self._candidates:
                self._candidates[index] = _Candidate(self.builder, index)
            block = self._candidates[index].read(candidate)
            if block is not None and len(candidates) == 1:
                self._offer_repeat(block)
        self._read_feedback(details_at(payload, "promptFeedback"))
        return True

    def _offer_repeat(self, block: TextBlock) -> None:
        repeat = Repeat(["text"], block.last_delta, block)
        repeat.usage_key = _USAGE
        repeat.take_usage = self._take_usage
        self.repeat = repeat

    def _read_feedback(self, feedback: JSONObject) -> None:
        """A prompt that is blocked gets no candidate."""
        reason = label_at(feedback, "blockReason") or count_at(feedback, "blockReason")
        if reason and not str(reason).endswith("_UNSPECIFIED"):
            self.builder.choice().finish(reason, FinishReason.CONTENT_FILTER)

    def _take_usage(self, usage: JSONObject) -> None:
        self.builder.native[_USAGE] = usage
        # The last chunk may have metadata with no counts in it.
        if _has_counts(usage) or not _has_counts(self._counts):
            self._counts = usage

    def expect_continuation(self) -> None:
        self.builder.native.pop(_USAGE, None)
        self._counts = {}
        for candidate in self._candidates.values():
            candidate.native.pop("finishReason", None)
            candidate.native.pop("continuationToken", None)

    def is_complete(self, saw_done: bool) -> bool:
        return self.builder.all_finished()

    def take_as_unstreamed(self) -> None:
        for choice in self.builder.choices() or [self.builder.choice()]:
            if choice.finish_reason is None:
                choice.finish(None)

    def summarize(self) -> None:
        self.builder.id = label_at(self.builder.native, "responseId") or None
        self.builder.model = label_at(self.builder.native, "modelVersion") or None

    def assemble_native(self) -> JSONObject:
        candidates = [self._candidates[index].native for index in sorted(self._candidates)]
        return self.builder.native | ({"candidates": candidates} if candidates else {})

    def read_usage(self) -> Usage | None:
        fields = _COUNTS
        if count_at(self._counts, "totalTokenCount") is None:  # Gemini leaves out a count of 0.
            fields = fields | {"total_tokens": fields["input_tokens"] + fields["output_tokens"]}
        return summed_usage(details_at(self.builder.native, _USAGE), fields, [self._counts])


def _has_counts(usage: JSONObject) -> bool:
    return "totalTokenCount" in usage or "promptTokenCount" in usage
