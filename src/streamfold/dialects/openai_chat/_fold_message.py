"""Folds the deltas of one chat choice."""

from __future__ import annotations

from typing import Any, Final, final

from ...builder._blocks import GrowingBlock
from ...builder._builder import ReplyBuilder
from ...builder._calls import CallBlock
from ...builder._choice import TextKind
from .._fields import JSONObject, arguments_at, index_at, label_at, object_at, objects_at, text_at
from .._merging import accumulate

_REASONING_KEYS: Final = ("reasoning_content", "reasoning", "reasoning_text", "thinking")
_ANNOUNCED: Final = frozenset(["annotations", "audio", "images"])
_CONTENT_KEYS: Final = frozenset(["content", "function_call", "refusal", "tool_calls"])


@final
class Message:
    def __init__(self, builder: ReplyBuilder, index: int) -> None:
        self.choice = builder.choice(index)
        self.extras: JSONObject = {}
        """The choice's own fields, such as `logprobs`."""
        self.only_block: GrowingBlock | None = None
        """Set when the last delta did nothing but add the string at `only_key` to this block."""
        self.only_key = ""
        self._builder = builder
        self._pieces = 0
        self._fields: JSONObject = {}
        self._reasoning_key = ""
        self._content_is_list = False
        self._call_fields: dict[int, JSONObject] = {}
        self._call_is_legacy = False

    def read(self, delta: JSONObject) -> None:
        self._pieces = 0
        self.only_block = None
        reasoning_key = self._read_reasoning(delta)
        for key, value in delta.items():
            if value is None or key == reasoning_key:
                continue
            if key not in _CONTENT_KEYS:
                self._pieces += 2 * accumulate(self._builder, self._fields, key, value)
                if value and key in _ANNOUNCED:
                    self._pieces += 2
                    self.choice.announce(key, value)
            elif value == "":
                self._fields[key] = ""
        if isinstance(delta.get("content"), list):
            self._read_parts(delta["content"])
        else:
            self._add_text(delta, "content", "text")
        self._add_text(delta, "refusal", "refusal")
        for fragment in objects_at(delta, "tool_calls"):
            self._read_call(fragment, object_at(fragment, "function"))
        if delta.get("function_call"):
            self._call_is_legacy = True
            self._read_call({}, object_at(delta, "function_call"))
        if self._pieces != 1:
            self.only_block = None

    def read_whole(self, message: JSONObject, text: str) -> None:
        """Read a choice with no delta: a whole message, or the text of the completions API."""
        if message and not self.choice.blocks:
            self.read(message)
        elif text and not message:
            self.choice.add_text(text)

    def entry(self) -> JSONObject:
        """The choice as an unstreamed reply would have it."""
        message: JSONObject = {"role": "assistant", "content": None, **self._fields}
        for key, kind in (("content", "text"), ("refusal", "refusal")):
            if text := self.choice.text(kind):
                message[key] = text
        if self._reasoning_key:
            message[self._reasoning_key] = self.choice.text("reasoning")
        if self._content_is_list:
            message["content"] = self._listed_content()
        calls = [
            self._call_entry(call) for call in self.choice.blocks if isinstance(call, CallBlock)
        ]
        if calls and self._call_is_legacy:
            message["function_call"] = calls[0]["function"]
        elif calls:
            message["tool_calls"] = calls
        finish = self.choice.native_finish_reason
        return {
            **self.extras,
            "index": self.choice.index,
            "message": message,
            "finish_reason": finish,
        }

    def _add_text(self, source: JSONObject, key: str, kind: TextKind) -> None:
        text = text_at(source, key)
        if text:
            self._pieces += 1
            self.only_block = self.choice.add_text(text, kind)
            self.only_key = key

    def _read_reasoning(self, delta: JSONObject) -> str:
        """Reasoning under several names counts once. Returns the name that needs no keeping."""
        for key in _REASONING_KEYS:
            if label_at(delta, key):
                self._add_text(delta, key, "reasoning")
                self._reasoning_key = self._reasoning_key or key
                return key if key == self._reasoning_key else ""
        for detail in objects_at(delta, "reasoning_details"):
            text = label_at(detail, "text") or label_at(detail, "summary")
            if text and not self._reasoning_key:
                self.choice.add_text(text, "reasoning")
        return ""

    def _read_parts(self, parts: list[Any]) -> None:
        self._pieces += 2
        for part in _as_parts(parts):
            kind = label_at(part, "type")
            if kind == "thinking":
                self._content_is_list = True
                for thought in _as_parts(part.get("thinking")):
                    self._add_text(thought, "text", "reasoning")
            elif kind == "refusal":
                self._add_text(part, "refusal", "refusal")
            elif kind in ("", "text", "output_text"):
                self._add_text(part, "text", "text")
            else:
                self.choice.add_other(kind, part)

    def _listed_content(self) -> list[JSONObject]:
        parts: list[JSONObject] = []
        for block in self.choice.blocks:
            text = {"type": "text", "text": block}
            if block.kind == "reasoning":
                parts.append({"type": "thinking", "thinking": [text]})
            elif block.kind == "text":
                parts.append(text)
        return parts

    def _read_call(self, fragment: JSONObject, function: JSONObject) -> None:
        key = "arguments"
        if not function and fragment.get("custom"):
            function, key = object_at(fragment, "custom"), "input"
        id = str(fragment.get("id") or "")
        name = text_at(function, "name")
        arguments = arguments_at(function, key)
        self._pieces += 2
        if not (id or name or arguments or self._call_fields):
            return
        index = index_at(fragment, "index")
        call = self.choice.add_tool_call(arguments, index=index, id=id, name=name)
        fields = self._call_fields.setdefault(call.index, {})
        adds = False
        for field, value in fragment.items():
            if field != "id" and field != "function":
                adds = accumulate(self._builder, fields, field, value) or adds
        if not adds and call.continues_with(arguments) and name in ("", call.name):
            self._pieces -= 1
            self.only_block = call
            self.only_key = key

    def _call_entry(self, call: CallBlock) -> JSONObject:
        function = {"name": call.name, "arguments": call}
        fields = self._call_fields.get(call.index, {})
        return {"id": call.id, "type": "function", **fields, "function": function}


def _as_parts(content: object) -> list[JSONObject]:
    elements = content if isinstance(content, list) else [content]
    parts = [{"text": element} if isinstance(element, str) else element for element in elements]
    return objects_at({"content": parts}, "content")
