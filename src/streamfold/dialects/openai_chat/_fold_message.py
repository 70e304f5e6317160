"""Folds the deltas of one chat choice."""

from typing import Final, final

from ..._base.json.text import TextBuffer
from ..._reply import CHAT_REASONING_KEYS, CHAT_SIGNED_KEYS
from ...builder import Block, ReplyBuilder, TextBlock, TextKind
from ...builder._internal import REASONING, REFUSAL, TEXT
from .._dialect import JSONObject
from .._fields import arguments_at, label_at, parts_at, text_at
from .._merging import accumulate, overlay
from ._fold_calls import ChatCalls
from ._fold_extras import Extras

ANNOUNCED_KEYS: Final = ("annotations", "audio")
_CONTENT_KEYS: Final = frozenset(["content", "function_call", "refusal", "tool_calls"])


@final
class ChatChoice:
    def __init__(self, builder: ReplyBuilder, index: int) -> None:
        self.choice = builder.choice(index)
        self._builder = builder
        self.extras = Extras(builder, {})
        self._comes_in_messages = False
        self._has_only_prefill = self.choice.prefill is not None
        """All the text so far is an earlier response's, which a whole message does not restate."""
        self._fields: JSONObject = {}
        self._reasoning_key = ""
        self._thinking_part: JSONObject | None = None
        self._other_parts: dict[Block, None] = {}
        self._reasoning: TextBlock | None = None
        self._reasoning_position = -1
        self._reasoning_field: str | None = None
        self._calls = ChatCalls(builder, self.choice)

    def read_extras(self, choice: JSONObject) -> None:
        """Keep the choice's own fields."""
        extras = self.extras
        for key, value in choice.items():
            if value is None or key == "delta" or key == "index" or key == "message":
                continue
            if key == "logprobs" and isinstance(value, dict) and "content" in value:
                accumulate(self._builder, extras.opening, key, value)
            elif key == "logprobs" or isinstance(value, list):
                extras.add(key, value)
            else:
                extras.replace(key, value)
        extras.is_opening = False

    def read(self, delta: JSONObject, is_whole: bool = False) -> None:
        if self._has_only_prefill and delta.get("content"):
            self._has_only_prefill = False
        reasoning_key = self._read_reasoning(delta)
        for key, value in delta.items():
            if value is None or key == reasoning_key:
                continue
            if key not in _CONTENT_KEYS:
                self._keep_field(key, value, is_whole)
            elif value == "" or value == []:
                self._fields[key] = value  # `native` shows that it came, though empty.
        if isinstance(delta.get("content"), list):
            self._read_parts(parts_at(delta, "content"))
        else:
            self._add_text(delta, "content", TEXT)
        self._add_text(delta, "refusal", REFUSAL)
        if images := delta.get("images"):
            self.choice.add_other("images", images)
        self._calls.read(delta, is_whole)

    def _keep_field(self, key: str, value: object, is_whole: bool) -> None:
        """Keep a member of the message that is not its text or its calls."""
        if value and (key in CHAT_SIGNED_KEYS or key in CHAT_REASONING_KEYS):
            self._hold_reasoning()
        if is_whole and isinstance(value, list):
            # Its entries are not pieces of each other, even where they share an index.
            self._builder.keep(self._fields, key, value)
        else:
            accumulate(self._builder, self._fields, key, value)
        if value and key in ANNOUNCED_KEYS:
            self.choice.announce(key, value)

    def read_whole(self, message: JSONObject, is_last: bool) -> None:
        """Read a message that came in place of a delta. A later one may restate the text."""
        if not self.choice.blocks or self._has_only_prefill:
            self._comes_in_messages = True
            self.read(message, is_whole=True)
            return
        if is_last and not self._comes_in_messages:
            return
        said = self.choice.text_as_sent(TEXT)
        text = label_at(message, "content")
        if text.startswith(said) and (is_last or len(text) > len(said) > 0):
            self.read({"content": text[len(said) :]})
        elif not is_last or text.strip() != said.strip():
            self.read(message)

    def sign_reasoning(self) -> None:
        """Give the message's signed reasoning to the last reasoning part, or to an empty one."""
        item = self._signed_item()
        if not item:
            return
        block = self._reasoning
        if block is None or block.has_ended():
            block = self.choice.open_text(REASONING)
            self._reasoning_position += 1
        data = {"position": self._reasoning_position, "item": item}
        block.describe(data, field=self._reasoning_field)
        if block.size() == 0 or block is not self.choice.blocks[-1]:
            block.stop()

    def _signed_item(self) -> JSONObject:
        """What must go back with the reasoning, and the other names that it came under."""
        fields = self._fields
        item = {key: fields[key] for key in CHAT_SIGNED_KEYS if fields.get(key)}
        echoes = [key for key in CHAT_REASONING_KEYS if isinstance(fields.get(key), TextBuffer)]
        if echoes:
            item["also"] = echoes
        if self._thinking_part is not None:
            item["thinking_part"] = self._thinking_part
        return item

    def entry(self) -> JSONObject:
        """The choice as an unstreamed reply would have it."""
        message: JSONObject = {"role": "assistant", "content": None, **self._fields}
        for key, kind in (("content", TEXT), ("refusal", REFUSAL)):
            if text := self.choice.text_as_sent(kind):
                message[key] = text
        if self._reasoning_key:
            message[self._reasoning_key] = self.choice.text_as_sent(REASONING)
        if self._thinking_part is not None or self._other_parts:
            message["content"] = self._listed_content()
        message |= self._calls.native_members()
        entry = {"finish_reason": None, **self.extras.merged()}
        if self.choice.native_finish_reason is not None:
            entry["finish_reason"] = self.choice.native_finish_reason
        return {**entry, "index": self.choice.index, "message": message}

    def _add_text(self, source: JSONObject, key: str, kind: TextKind) -> None:
        if text := _token_at(source, key):
            self.choice.add_text(text, kind)

    def _add_reasoning(self, text: str, field: str | None) -> TextBlock:
        earlier = self._reasoning
        if earlier is not None and earlier is not self.choice.blocks[-1]:
            earlier.stop()
        block = self.choice.add_text(text, REASONING)
        is_new_block = block is not earlier
        if is_new_block:
            self._reasoning = block
            self._reasoning_position += 1
        if is_new_block or (field and not self._reasoning_field):
            self._reasoning_field = self._reasoning_field or field
            block.describe({"position": self._reasoning_position}, field=self._reasoning_field)
        return block

    def _hold_reasoning(self) -> None:
        """Its signature may come at any point, so the part ends only with the reply."""
        if self._reasoning is not None:
            self._reasoning.ends_at_next_block = False

    def _read_reasoning(self, delta: JSONObject) -> str:
        """Reasoning under several names counts once. Returns the name that needs no keeping."""
        for key in CHAT_REASONING_KEYS:
            if key in delta and isinstance(delta[key], (str, int, float)) and delta[key] != "":
                self._add_reasoning(_token_at(delta, key), key)
                self._reasoning_key = self._reasoning_key or key
                return key if key == self._reasoning_key else ""
        if isinstance(delta.get("reasoning_details"), list):
            details = parts_at(delta, "reasoning_details")
            texts = [label_at(each, "text") or label_at(each, "summary") for each in details]
            if any(texts) and not self._restates_reasoning(texts):
                self._add_reasoning("".join(texts), None)
        return ""

    def _restates_reasoning(self, texts: list[str]) -> bool:
        """Whether details that come by themselves are a copy of what streamed under a key."""
        block = self._reasoning
        if block is None or not self._reasoning_key or 2 * sum(map(len, texts)) < block.size():
            return False
        if all(text in block.render() for text in texts):
            return True
        self._builder.shared.budget.count_work(len(self.choice.blocks))
        streamed = self.choice.text(REASONING)
        return all(text in streamed for text in texts)

    def _read_parts(self, parts: list[JSONObject]) -> None:
        for part in parts:
            kind = label_at(part, "type")
            if kind == "thinking":
                self._thinking_part = self._thinking_part or {}
                overlay(self._builder, self._thinking_part, part, "thinking")
                for thought in parts_at(part, "thinking"):
                    if text := _token_at(thought, "text"):
                        self._add_reasoning(text, "content")
                self._hold_reasoning()
            elif kind == "refusal":
                self._add_text(part, "refusal", REFUSAL)
            elif kind in ("", "text", "output_text"):
                self._add_text(part, "text", TEXT)
            else:
                self._other_parts[self.choice.add_other(kind, part)] = None

    def _listed_content(self) -> list[JSONObject]:
        parts: list[JSONObject] = []
        for block in self.choice.blocks:
            text = {"type": "text", "text": block}
            if block.kind is REASONING and self._thinking_part is not None:
                parts.append({**self._thinking_part, "thinking": [text]})
            elif block.kind is TEXT:
                parts.append(text)
            elif block in self._other_parts:
                parts.append(block.render())
        return parts


def _token_at(source: JSONObject, key: str) -> str:
    # Cloudflare sends a token that is valid JSON, such as 6, as that value.
    is_number = isinstance(source.get(key), (int, float))
    return arguments_at(source, key) if is_number else text_at(source, key)
