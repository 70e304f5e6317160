"""One output item of a response.

Deltas come first, and then the same content again, whole. The whole copy is the authority: it
may add to the deltas, stand in for them, or contradict them.
"""

from __future__ import annotations

from typing import Final, final

from ...builder._blocks import OtherBlock, TextBlock
from ...builder._builder import ReplyBuilder
from ...builder._calls import CallBlock
from ...builder._choice import TextKind
from .._fields import JSONObject, arguments_at, label_at, objects_at, text_at

# A type of part: the item's list that holds it, its field of text, and its kind.
PART_TYPES: Final[dict[str, tuple[str, str, TextKind]]] = {
    "summary_text": ("summary", "text", "reasoning"),
    "reasoning_text": ("content", "text", "reasoning"),
    "output_text": ("content", "text", "text"),
    "refusal": ("content", "refusal", "refusal"),
}


@final
class OutputItem:
    def __init__(self, builder: ReplyBuilder, native: JSONObject) -> None:
        self.type = label_at(native, "type")
        self.native: JSONObject = {}
        self.call: CallBlock | None = None
        self._builder = builder
        self._choice = builder.choice()
        self._is_commentary = False
        self._holder: JSONObject = {}
        self._other: OtherBlock | None = None
        self._blocks: dict[str, dict[int, TextBlock]] = {}
        self._last_part: JSONObject = {}
        if self.type == "function_call":
            self.call = self._choice.open_tool_call(None, None)
        elif self.type != "message" and self.type != "reasoning":
            self._other = self._choice.open_other(self.type, {})
        self.replace(native)
        if self.call is not None:
            self.native["arguments"] = self.call

    def is_same(self, native: JSONObject) -> bool:
        """Whether this can be a later copy of the item. Its id may change, but not its call's."""
        call_id = label_at(native, "call_id")
        known = label_at(self.native, "call_id")
        return label_at(native, "type") == self.type and (call_id == known or not known)

    def block(self, part_type: str, index: int) -> TextBlock:
        """The block of one part, opened on first use."""
        blocks = self._blocks.setdefault(part_type, {})
        block = blocks.get(index)
        if block is None:
            holder, field, _ = PART_TYPES[part_type]
            block = blocks[index] = self._open_text(part_type)
            self._last_part = {"type": part_type, field: block}
            self._builder.push(self.native, holder, self._last_part)
        return block

    def annotate(self, key: str, value: object) -> None:
        self._builder.push(self._last_part or self.native, key, value)

    def settle_text(self, part_type: str, index: int, whole: str) -> None:
        if whole:
            block = self.block(part_type, index)
            streamed = block.render()
            if not whole.startswith(streamed):
                self._choice.withdraw(block)
                block = self._blocks[part_type][index] = self._open_text(part_type)
            block.append(whole[block.size() :])

    def settle_arguments(self, whole: str) -> None:
        call = self.call
        if call is not None and whole:
            if not whole.startswith(call.render()):
                call = self.call = self._choice.replace_tool_call(call)
            call.append(whole[call.size() :])

    def replace(self, native: JSONObject) -> None:
        """Take a whole copy of the item."""
        relabelled = False
        if native.get("phase") is not None:
            relabelled = self._is_commentary != (native["phase"] == "commentary")
            self._is_commentary = native["phase"] == "commentary"
        self._builder.keep(self._holder, "item", native)
        self.native = native
        self._last_part = {}
        if self._other is not None:
            self._other.native = native
        elif self.call is not None:
            id = label_at(native, "call_id") or label_at(native, "id")
            self.call.identify(id, text_at(native, "name"))
            self.settle_arguments(arguments_at(native, "arguments"))
        else:
            for part_type in PART_TYPES:
                self._settle_parts(part_type, relabelled and part_type == "output_text")

    def stop(self) -> None:
        if self._other is not None:
            self._other.stop()
        elif self.call is not None and self.native.get("status") != "incomplete":
            self.call.stop()

    def _open_text(self, part_type: str) -> TextBlock:
        kind = PART_TYPES[part_type][2]
        return self._choice.open_text(
            "commentary" if kind == "text" and self._is_commentary else kind
        )

    def _settle_parts(self, part_type: str, relabelled: bool) -> None:
        # Servers number parts from 0, from 1 or not at all, so compare the texts and not places.
        holder, field, _ = PART_TYPES[part_type]
        parts = [part for part in objects_at(self.native, holder) if part.get("type") == part_type]
        blocks = self._blocks.setdefault(part_type, {})
        texts = [text_at(part, field) for part in parts]
        if not any(texts) and not relabelled:
            return
        streamed = [block.render() for block in blocks.values()]
        if not any(texts):
            texts = streamed
        if blocks and not relabelled and "".join(texts).startswith("".join(streamed)):
            list(blocks.values())[-1].append("".join(texts)[sum(map(len, streamed)) :])
            return
        for block in blocks.values():
            self._choice.withdraw(block)
        blocks.clear()
        for index, text in enumerate(texts):
            if text:
                blocks[index] = self._open_text(part_type)
                blocks[index].append(text)
