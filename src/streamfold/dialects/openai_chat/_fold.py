"""OpenAI Chat Completions, and every server that calls itself compatible."""

from __future__ import annotations

from typing import Any, Final, final

from ..._errors import ProtocolError
from ..._provider_errors import provider_error
from ..._reply import FinishReason
from ...builder._builder import ReplyBuilder
from ...builder._finish import finish_reason
from .._fields import JSONObject, details_at, index_at, label_at, object_at, objects_at, text_at
from .._fold import Fold
from .._merging import accumulate
from .._openai_usage import read_usage
from ._fold_message import Message

_LATEST_WINS: Final = frozenset(["moderation", "system_fingerprint"])
_NOT_KEPT: Final = frozenset(["choices", "error", "obfuscation", "p", "usage"])


@final
class ChatFold(Fold):
    def __init__(self, builder: ReplyBuilder) -> None:
        super().__init__(builder)
        self._messages: dict[int, Message] = {}
        self._usage: JSONObject = {}
        self._usage_key = "usage"

    def receive(self, payload: dict[str, Any], event: str) -> bool:
        if "choices" not in payload and not (self._messages and "usage" in payload):
            return False
        choices = objects_at(payload, "choices")
        if choices and not self._messages and _is_unstreamed(payload, choices[0]):
            return False
        self._read_envelope(payload)
        for choice in choices:
            self._read_choice(choice, len(choices) == 1)
        return True

    def is_complete(self, marked: bool) -> bool:
        if marked and not self._messages:
            raise ProtocolError("the stream ended with [DONE], but held no choice")
        return marked or self.builder.all_finished()

    def summarize(self) -> None:
        builder = self.builder
        native = builder.native
        builder.id = label_at(native, "id") or None
        builder.model = label_at(native, "model") or None
        builder.usage = read_usage(self._usage)
        if native or self._messages:
            native["object"] = "chat.completion"
            native["choices"] = [self._messages[index].entry() for index in sorted(self._messages)]
        if self._usage:
            native["usage"] = self._usage

    def _read_envelope(self, payload: JSONObject) -> None:
        native = self.builder.native
        for key, value in payload.items():
            held = native.get(key)
            if value is None or held == value or key in _NOT_KEPT:
                continue
            if not held or (value and key in _LATEST_WINS):
                self.builder.keep(native, key, value)
            else:
                self._enrich(native, key, value)
        usage = details_at(payload, "usage") or details_at(details_at(payload, "x_groq"), "usage")
        if usage:
            self._replace_usage(usage)

    def _replace_usage(self, usage: dict[str, Any]) -> None:
        self._usage = usage

    def _read_choice(self, choice: JSONObject, is_alone: bool) -> None:
        index = index_at(choice, "index") or 0
        message = self._messages.get(index)
        if message is None:
            message = self._messages[index] = Message(self.builder, index)
        for key, value in choice.items():
            if value is None or key == "delta" or key == "index" or key == "message":
                continue
            if key == "logprobs":
                is_alone = not accumulate(self.builder, message.extras, key, value) and is_alone
            elif key not in message.extras:
                self.builder.keep(message.extras, key, value)
            else:
                self._enrich(message.extras, key, value)
        if choice.get("delta") is not None:
            message.read(object_at(choice, "delta"))
        else:
            message.read_whole(details_at(choice, "message"), label_at(choice, "text"))
            is_alone = False
        if choice.get("usage"):
            self._usage = details_at(choice, "usage") or self._usage
            is_alone = False
        word = text_at(choice, "finish_reason")
        if word:
            # OpenRouter calls a cut tool call `tool_calls`, and keeps the truth beside it.
            is_cut = finish_reason(choice.get("native_finish_reason")) is FinishReason.LENGTH
            message.choice.finish(word, FinishReason.LENGTH if is_cut else None)
        elif is_alone and message.only_block is not None:
            self.repeats(message.only_block, message.only_key)
        if choice.get("error"):
            raise provider_error(choice)

    def _enrich(self, target: JSONObject, key: str, value: object) -> None:
        """A field keeps its first value, but an object may gain members and a list may grow."""
        held = target[key]
        if isinstance(held, dict) and isinstance(value, dict):
            for name, member in value.items():
                if name not in held:
                    self.builder.keep(held, name, member)
        elif isinstance(held, list) and isinstance(value, list) and len(value) > len(held):
            self.builder.keep(target, key, value)


def _is_unstreamed(payload: JSONObject, choice: JSONObject) -> bool:
    is_whole = choice.get("message") is not None and choice.get("delta") is None
    return is_whole and payload.get("object") != "chat.completion.chunk"
