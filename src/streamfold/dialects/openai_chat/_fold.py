"""OpenAI Chat Completions, and every server that calls itself compatible."""

from typing import Final, final

from ..._base.provider_errors import provider_error
from ..._errors import ProtocolError
from ..._reply import Usage
from ...builder import ReplyBuilder
from ...builder._internal import finish_reason, stops_short
from .._dialect import JSONObject
from .._fields import details_at, index_at, label_at, object_at, objects_at, text_at
from .._fold import Fold
from .._usage import openai_usage
from ._fold_extras import Extras
from ._fold_message import ChatChoice
from ._fold_repeats import find_repeat

_LATEST_WINS: Final = frozenset(["moderation", "system_fingerprint"])
_NAMES: Final = frozenset(["created", "id", "model"])
_SOURCES: Final = ("citations", "search_results")
_NOT_KEPT: Final = frozenset(["choices", "error", "obfuscation", "p", "usage"])


@final
class ChatFold(Fold):
    def __init__(self, builder: ReplyBuilder) -> None:
        super().__init__(builder)
        self._messages: dict[int, ChatChoice] = {}
        self._envelope = Extras(builder, builder.native)
        self._usage: JSONObject = {}
        self._usage_had_choices = False
        """Usage comes in two forms: in a chunk with choices, or in a chunk of its own."""
        self._forms_amid_deltas: set[bool] = set()
        self._is_unstreamed = False

    def receive(self, payload: JSONObject, event: str) -> bool:
        if "choices" not in payload and not self._is_tail(payload):
            return False
        choices = objects_at(payload, "choices")
        is_first = not self._messages
        self._is_unstreamed = is_first and _is_unstreamed(payload, choices)
        new_sources = self._read_envelope(payload)
        groq = details_at(payload, "x_groq")
        has_usage = self._find_usage(payload, groq, choices)
        changes = self.builder.shared.changes
        changes.begin()
        self._read_choices(choices)
        if self._usage and not self._is_unstreamed:
            has_content = is_first or changes.has_content()
            self._judge_usage(has_usage, has_content, has_choices=len(choices) > 0)
        self._announce_sources(payload, new_sources)
        if error := groq.get("error"):
            raise provider_error({"error": error})
        if self._is_unstreamed and self._usage and self.builder.all_finished():
            self.builder.end()
        return True

    def is_complete(self, saw_done: bool) -> bool:
        if not self._messages and (saw_done or self._is_unstreamed):
            raise ProtocolError("the reply ended, but held no choice")
        if not (saw_done or self._is_unstreamed):
            return self.builder.all_finished()
        for choice in self.builder.choices():
            # Some servers never send a finish reason, and end with the usage. With neither, this
            # is a gateway that closes a stream whose upstream broke.
            if choice.finish_reason is None and not self._has_counted_the_output():
                choice.finish(None)
        return True

    def _has_counted_the_output(self) -> bool:
        """A gateway whose upstream broke still sends a usage, with zeros or only the input."""
        usage = self.read_usage() if self.builder.is_usage_final else None
        return usage is not None and (usage.output_tokens or 0) > 0

    def read_usage(self) -> Usage | None:
        return openai_usage(self._usage, {"cost": self._envelope.latest("cost")})

    def conclude(self) -> None:
        for message in self._messages.values():
            message.sign_reasoning()
            message.extras.add_changed_lists(message.choice, are_pieces=True)
        if self._messages:
            self._envelope.add_changed_lists(self.builder.first_choice(), are_pieces=False)

    def assemble_native(self) -> JSONObject:
        native = self._envelope.merged()
        if native or self._messages:
            native["object"] = "chat.completion"
            native["choices"] = [self._messages[index].entry() for index in sorted(self._messages)]
        if self._usage:
            native["usage"] = self._usage
        return native

    def _is_tail(self, payload: JSONObject) -> bool:
        """Whether this is the last word of a stream, which some servers send with no `choices`."""
        return len(self._messages) > 0 and ("usage" in payload or "x_groq" in payload)

    def _find_usage(self, payload: JSONObject, groq: JSONObject, choices: list[JSONObject]) -> bool:
        """Take the chunk's usage, wherever its server puts it. Returns whether it has one."""
        usage = details_at(payload, "usage") or details_at(groq, "usage")
        for choice in choices:
            usage = details_at(choice, "usage") or usage
        if not usage:
            return False
        self._take_usage(usage)
        # This stands if the chunk's own text ends the stream, as with `fail_fast`.
        self.builder.is_usage_final = self._is_unstreamed
        return True

    def _take_usage(self, usage: JSONObject) -> None:
        self._usage = usage

    def _judge_usage(self, has_usage: bool, has_content: bool, has_choices: bool) -> None:
        """Tell a final usage from a running count.

        It is final if it comes with the finish reason, or in a form that never came amid the
        deltas: a server that counts in every chunk may still end with a chunk of usage alone.
        """
        if has_usage:
            self._usage_had_choices = has_choices
        if has_content:
            self._forms_amid_deltas.add(self._usage_had_choices)
        if has_usage or has_content:
            is_apart = self._usage_had_choices not in self._forms_amid_deltas
            self.builder.is_usage_final = is_apart or (has_usage and self.builder.all_finished())

    def _read_envelope(self, payload: JSONObject) -> list[str]:
        """Keep the chunk's own fields. Returns the keys of the lists of sources that are new."""
        envelope = self._envelope
        sources = []
        for key, value in payload.items():
            if value is None or envelope.has(key, value) or key in _NOT_KEPT:
                continue
            self._keep_field(key, value)
            if value and key in _SOURCES:
                sources.append(key)
        # Azure's first chunk has nothing but filter results.
        if payload.get("id") or payload.get("choices"):
            envelope.is_opening = False
        return sources

    def _keep_field(self, key: str, value: object) -> None:
        envelope = self._envelope
        is_name = key in _NAMES
        if key in _LATEST_WINS or (is_name and not envelope.opening.get(key)):
            self.builder.keep(envelope.opening, key, value)
        elif envelope.is_opening or not is_name:
            envelope.replace(key, value)

    def _announce_sources(self, payload: JSONObject, keys: list[str]) -> None:
        if self._messages:
            for key in keys:
                self.builder.first_choice().announce(key, payload[key])

    def _read_choices(self, choices: list[JSONObject]) -> None:
        for position, choice in enumerate(choices):
            message = self._message_for(choice, position if self._is_unstreamed else 0)
            self._read_choice(choice, message)
            if len(choices) == 1:
                self._offer_repeat(choice, message)

    def _message_for(self, choice: JSONObject, default_index: int) -> ChatChoice:
        stated = index_at(choice, "index")
        # In a whole body, some servers give every choice the index 0.
        is_taken = self._is_unstreamed and stated in self._messages
        index = default_index if stated is None or is_taken else stated
        if index not in self._messages:
            self._messages[index] = ChatChoice(self.builder, index)
        return self._messages[index]

    def _read_choice(self, choice: JSONObject, message: ChatChoice) -> None:
        message.read_extras(choice)
        word = text_at(choice, "finish_reason")
        if self._speaks_in_message(choice, is_last=word != ""):
            message.read_whole(details_at(choice, "message"), is_last=word != "")
        elif choice.get("delta") is not None:
            message.read(object_at(choice, "delta"))
        else:
            message.read({"content": label_at(choice, "text") or None})  # The completions API.
        if word:
            # OpenRouter may call a cut or filtered answer whole, and keep the truth beside it.
            truth = finish_reason(choice.get("native_finish_reason"))
            message.choice.finish(word, truth if stops_short(truth) else None)
        if choice.get("error"):
            raise provider_error(choice)

    def _speaks_in_message(self, choice: JSONObject, is_last: bool) -> bool:
        """Whether the choice's `message` is to be read, and not its `delta`. It may have both."""
        if not details_at(choice, "message") or _fills_delta(choice):
            return False
        return is_last or self._is_unstreamed or choice.get("delta") is None

    def _offer_repeat(self, choice: JSONObject, message: ChatChoice) -> None:
        repeat = find_repeat(choice, message.choice, self.builder.shared.changes)
        if repeat is not None:
            repeat.ignored_keys = [key for key in _NAMES if self._envelope.opening.get(key)]
            repeat.usage_key = "usage"
            repeat.take_usage = self._take_usage
            self.repeat = repeat


def _is_unstreamed(payload: JSONObject, choices: list[JSONObject]) -> bool:
    """Whether the first payload is a whole response, and not the first chunk of a stream."""
    kind = payload.get("object")
    if not choices:
        return kind == "chat.completion"
    first = choices[0]
    if kind == "chat.completion.chunk" or first.get("message") is None or _fills_delta(first):
        return False
    # Perplexity sends both in its streams too, where the first may have nothing in either.
    has_news = first.get("finish_reason") or details_at(first, "message").get("content")
    return first.get("delta") is None or bool(has_news)


def _fills_delta(choice: JSONObject) -> bool:
    return any(value for key, value in object_at(choice, "delta").items() if key != "role")
