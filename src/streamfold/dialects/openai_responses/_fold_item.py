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
        self.is_done = False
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

    def call_id(self) -> str:
        return label_at(self.native, "call_id")

    def text(self) -> str:
        return "".join([block.render() for kind in PART_TYPES for block in self._parts(kind)])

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
            self._choice.correct(self.block(part_type, index), whole)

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
            name = text_at(native, "name")
            # A result must quote the id that goes back with the native item.
            if _differ(self.call.id, self.call_id()) or _differ(self.call.name, name):
                streamed = self.call.render()
                self._choice.withdraw(self.call)
                self.call = self._choice.open_tool_call(id, name or self.call.name)
                self.call.append(arguments_at(native, "arguments") or streamed)
            self.call.identify(id, name)
            self.settle_arguments(arguments_at(native, "arguments"))
            self.call.is_unfinished = native.get("status") == "incomplete"
        else:
            for part_type in PART_TYPES:
                self._settle_parts(part_type, relabelled and part_type == "output_text")

    def stop(self) -> None:
        self.is_done = True
        if self._other is not None:
            self._other.stop()
        elif self.call is not None:
            self.call.stop()

    def withdraw_text(self, part_type: str) -> None:
        for block in self._blocks.pop(part_type, {}).values():
            self._choice.withdraw(block)

    def _parts(self, part_type: str) -> list[TextBlock]:
        return list(self._blocks.get(part_type, {}).values())

    def _open_text(self, part_type: str) -> TextBlock:
        kind = PART_TYPES[part_type][2]
        return self._choice.open_text(
            "commentary" if kind == "text" and self._is_commentary else kind
        )

    def _settle_parts(self, part_type: str, relabelled: bool) -> None:
        texts = texts_of(self.native, part_type)
        if relabelled:
            texts = texts or [block.render() for block in self._parts(part_type)]
            self.withdraw_text(part_type)
        # Servers number parts from 0, from 1 or not at all, so go by their order.
        blocks = self._parts(part_type) if texts else []
        if "".join(texts) == "".join([block.render() for block in blocks]):
            return
        texts += [""] * (len(blocks) - len(texts))
        known = self._blocks.setdefault(part_type, {})
        free = max(known, default=-1) + 1
        for position, text in enumerate(texts):
            if position < len(blocks):
                self._choice.correct(blocks[position], text)
            else:
                block = known[free + position] = self._open_text(part_type)
                block.append(text)


def texts_of(item: JSONObject, part_type: str) -> list[str]:
    """The texts of an item's parts of one type. An empty copy says nothing."""
    holder, field, _ = PART_TYPES[part_type]
    parts = [part for part in objects_at(item, holder) if part.get("type") == part_type]
    return [text for part in parts if (text := text_at(part, field))]


def _differ(known: str | None, stated: str) -> bool:
    return bool(known and stated) and known != stated
