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
        builder = self.builder
        choice = builder.choice()
        is_chat = payload.get("message") is not None
        source = object_at(payload, "message") if is_chat else payload
        text_key = "content" if is_chat else "response"

        only: TextBlock | None = None
        thinking = text_at(source, "thinking")
        text = text_at(source, text_key)
        if thinking:
            only = choice.add_text(thinking, REASONING)
            only.describe({})
        if text:
            only = choice.add_text(text)
        changes = builder.shared.changes
        changes.begin()
        self._keep_fields(payload, source if is_chat else {})
        for entry in objects_at(source, "tool_calls"):
            function = object_at(entry, "function")
            call = choice.open_tool_call(label_at(entry, "id"), text_at(function, "name"))
            call.append(arguments_at(function, "arguments") or "{}")
            call.stop()

        builder.is_usage_final = payload["done"]
        if payload["done"]:
            word = text_at(payload, "done_reason")
            choice.finish(word or None, None if word else FinishReason.STOP)
            builder.end()
        elif only and not (thinking and text) and changes.buffer is None and not changes.logged:
            self.repeats(only, text_key if text else "thinking")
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
        texts = {"content" if "message" in native else "response": choice.text_as_sent(TEXT)}
        if thinking := choice.text_as_sent(REASONING):
            texts["thinking"] = thinking
        return native | ({"message": native["message"] | texts} if "message" in native else texts)

    def _keep_fields(self, payload: JSONObject, message: JSONObject) -> None:
        """Keep all but the text."""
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
        for key, value in message.items():
            if key != "content" and key != "thinking":
                accumulate(builder, native["message"], key, value)
