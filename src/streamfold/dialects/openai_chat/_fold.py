"""OpenAI Chat Completions, and every server that calls itself compatible."""

from __future__ import annotations

from typing import Any, Final, final

from ..._errors import ProtocolError
from ..._provider_errors import provider_error
from ...builder._builder import ReplyBuilder
from ...builder._finish import finish_reason, stops_short
from .._fields import JSONObject, details_at, index_at, label_at, object_at, objects_at, text_at
from .._fold import Fold
from .._usage import openai_usage
from ._fold_extras import Extras
from ._fold_message import Message

_LATEST_WINS: Final = frozenset(["moderation", "system_fingerprint"])
_NAMES: Final = frozenset(["created", "id", "model"])
_NOT_KEPT: Final = frozenset(["choices", "error", "obfuscation", "p", "usage"])


@final
class ChatFold(Fold):
    def __init__(self, builder: ReplyBuilder) -> None:
        super().__init__(builder)
        self._messages: dict[int, Message] = {}
        self._envelope = Extras(builder)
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
        native = builder.native = self._envelope.merged()
        super().summarize()
        builder.usage = openai_usage(self._usage)
        if native or self._messages:
            native["object"] = "chat.completion"
            native["choices"] = [self._messages[index].entry() for index in sorted(self._messages)]
        if self._usage:
            native["usage"] = self._usage

    def _read_envelope(self, payload: JSONObject) -> None:
        envelope = self._envelope
        for key, value in payload.items():
            if value is None or key in _NOT_KEPT:
                continue
            if key in _LATEST_WINS or (key in _NAMES and not envelope.opening.get(key)):
                self.builder.keep(envelope.opening, key, value)
            else:
                envelope.replace(key, value)
        # Azure's first chunk has nothing but filter results.
        envelope.is_opening = envelope.is_opening and not (
            payload.get("id") or payload.get("choices")
        )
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
        is_alone = not message.read_extras(choice) and is_alone
        word = text_at(choice, "finish_reason")
        if choice.get("delta") is not None:
            message.read(object_at(choice, "delta"))
        if choice.get("delta") is None or (word and not choice["delta"] and "message" in choice):
            message.read_whole(details_at(choice, "message"), label_at(choice, "text"))
            is_alone = False
        if choice.get("usage"):
            self._usage = details_at(choice, "usage") or self._usage
            is_alone = False
        if word:
            # OpenRouter may call a cut or filtered answer whole, and keep the truth beside it.
            truth = finish_reason(choice.get("native_finish_reason"))
            message.choice.finish(word, truth if stops_short(truth) else None)
        elif is_alone and message.only_block is not None:
            self.repeats(message.only_block, message.only_key)
            self._repeat_echo = message.echo
        if choice.get("error"):
            raise provider_error(choice)


def _is_unstreamed(payload: JSONObject, choice: JSONObject) -> bool:
    is_whole = choice.get("message") is not None and choice.get("delta") is None
    return is_whole and payload.get("object") != "chat.completion.chunk"
