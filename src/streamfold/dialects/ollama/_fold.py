"""Ollama's own NDJSON, from `/api/chat` or `/api/generate`."""

from typing import final

from ..._reply import FinishReason, Usage
from ...builder import TextBlock
from ...builder._internal import REASONING, TEXT
from .._dialect import JSONObject
from .._fields import arguments_at, count_at, label_at, object_at, objects_at, text_at
from .._fold import Fold
from .._merging import accumulate


@final
class OllamaFold(Fold):
    def receive(self, payload: JSONObject, event: str) -> bool:
        if not isinstance(payload.get("done"), bool):
            return False
        is_chat = payload.get("message") is not None
        source = object_at(payload, "message") if is_chat else payload
        text_key = "content" if is_chat else "response"
        only_block = self._read_text(source, text_key)

        changes = self.builder.shared.changes
        changes.begin()
        self._keep_fields(payload)
        if is_chat:
            self._keep_message_fields(source)
        self._read_calls(source)

        self.builder.is_usage_final = payload["done"]
        if payload["done"]:
            self._finish(text_at(payload, "done_reason"))
        elif only_block is not None and changes.buffer is None and not changes.logged:
            self.repeats(only_block, text_key if source.get(text_key) else "thinking")
        return True

    def read_usage(self) -> Usage | None:
        native = self.builder.native
        counts = {key: native[key] for key in native if key.endswith(("_count", "_duration"))}
        prompt = count_at(counts, "prompt_eval_count")
        return Usage(prompt, count_at(counts, "eval_count"), native=counts) if counts else None

    def assemble_native(self) -> JSONObject:
        native = self.builder.native
        if not self.builder.has_choices():
            return native
        choice = self.builder.choice()
        is_chat = "message" in native
        texts = {"content" if is_chat else "response": choice.text_as_sent(TEXT)}
        if thinking := choice.text_as_sent(REASONING):
            texts["thinking"] = thinking
        if is_chat:
            return native | {"message": native["message"] | texts}
        return native | texts

    def _read_text(self, source: JSONObject, text_key: str) -> TextBlock | None:
        """Add the reasoning and the text. Returns the block that grew, if just one did."""
        choice = self.builder.choice()
        thinking = text_at(source, "thinking")
        text = text_at(source, text_key)
        block: TextBlock | None = None
        if thinking:
            block = choice.add_text(thinking, REASONING)
            block.describe({})
        if text:
            block = choice.add_text(text)
        return None if thinking and text else block

    def _read_calls(self, source: JSONObject) -> None:
        """Each call comes whole."""
        choice = self.builder.choice()
        for entry in objects_at(source, "tool_calls"):
            function = object_at(entry, "function")
            call = choice.open_tool_call(label_at(entry, "id"), text_at(function, "name"))
            call.append(arguments_at(function, "arguments") or "{}")
            call.stop()

    def _finish(self, word: str) -> None:
        if word:
            self.builder.choice().finish(word)
        else:
            self.builder.choice().finish(None, FinishReason.STOP)  # `done` alone says as much.
        self.builder.end()

    def _keep_fields(self, payload: JSONObject) -> None:
        """Keep all but the text. Of the times, that is the first until the last one comes."""
        builder = self.builder
        native = builder.native
        for key, value in payload.items():
            if value is None or key == "response" or key == "thinking":
                continue
            if key == "message":
                native.setdefault(key, {})
            elif key == "logprobs":
                accumulate(builder, native, key, value)
            elif key != "created_at" or key not in native or payload["done"]:
                builder.keep(native, key, value)

    def _keep_message_fields(self, message: JSONObject) -> None:
        for key, value in message.items():
            if key != "content" and key != "thinking":
                accumulate(self.builder, self.builder.native["message"], key, value)
