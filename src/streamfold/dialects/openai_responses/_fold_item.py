"""The output items of a response.

Deltas come first, and then the same content again, whole. The whole copy is the authority: it
may add to the deltas, stand in for them, or contradict them.
"""

from typing import Final, final

from ...builder import CallBlock, OtherBlock, ReplyBuilder, TextBlock, TextKind
from .._dialect import JSONObject
from .._fields import arguments_at, label_at, parts_at, text_at

# A type of part: the item's list that holds it, its field of text, and its kind.
PART_TYPES: Final[dict[str, tuple[str, str, TextKind]]] = {
    "summary_text": ("summary", "text", "reasoning"),
    "reasoning_text": ("content", "text", "reasoning"),
    "output_text": ("content", "text", "text"),
    "refusal": ("content", "refusal", "refusal"),
}
_LISTS: Final = ("content", "summary")
_ANY_TEXT: Final = frozenset(["", "text", "output_text"])


@final
class OutputItem:
    def __init__(
        self, builder: ReplyBuilder, native: JSONObject, previous: "OutputItem | None"
    ) -> None:
        follows_reasoning = previous is not None and previous.type == "reasoning"
        self._thought = previous if follows_reasoning else None
        self.type: str = label_at(native, "type")
        self.native: JSONObject = {}
        self.call: CallBlock | None = None
        self.is_done = False
        self._builder = builder
        self._choice = builder.choice()
        self._is_commentary = False
        self._holder: JSONObject = {}
        """Holds `native` for the budget, which so counts only what a later copy adds."""
        self._other: OtherBlock | None = None
        self._blocks: dict[str, dict[int, TextBlock]] = {}
        self._last_part: JSONObject = {}
        self._spare: TextBlock | None = None
        self._has_sent_encrypted = False
        if self.type == "function_call":
            self.call = self._choice.open_tool_call(None, None)
            self.call.item_id = label_at(native, "id") or None
        elif self.type == "reasoning":
            # It is a part even with no text, and must keep its place before what follows it.
            self._spare = self._choice.open_text("reasoning")
        elif self.type != "message":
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
            self._end_summary_part()
            block = blocks[index] = self._open_text(part_type)
            self._last_part = {"type": part_type, field: block}
            self._builder.push(self.native, holder, self._last_part)
        return block

    def annotate(self, key: str, value: object) -> None:
        self._builder.log(self._last_part or self.native, key, value)

    def settle_arguments(self, whole: str) -> CallBlock:
        """Make the call's arguments `whole`, unless that is empty. It may become a new call."""
        call = self.call
        assert call is not None
        if whole:
            if not whole.startswith(call.render()):
                call = self.call = self._choice.replace_tool_call(call)
            call.append(whole[call.size() :])
        return call

    def replace(self, native: JSONObject) -> None:
        """Take a whole copy of the item."""
        self._builder.keep(self._holder, "item", native)
        self.native = native
        self._last_part = {}
        self._choice.revise(self.contradicted_by(native))
        has_new_phase = self._changes_phase(native)
        if has_new_phase:
            self._is_commentary = not self._is_commentary
        if self._other is not None:
            self._other.native = native
        elif self.call is not None:
            self._settle_call(self.call)
        else:
            for part_type in PART_TYPES:
                self._settle_parts(part_type, has_new_phase)

    def _settle_call(self, call: CallBlock) -> None:
        """Bring the call into line with the whole copy."""
        native = self.native
        id = self.call_id() or label_at(native, "id")
        name = text_at(native, "name")
        arguments = arguments_at(native, "arguments")
        # A result must quote the id that goes back with the native item.
        if _differ(call.id, self.call_id()) or _differ(call.name, name):
            streamed = call.render()
            self._choice.withdraw(call)
            call = self._choice.open_tool_call(id, name or call.name)
            call.append(arguments or streamed)
            self.call = call
        call.identify(id, name)
        call = self.settle_arguments(arguments)
        if not call.has_ended():
            call.describe(native | self._link(), "type", "call_id", "name", "arguments", "status")
        call.expect_more(native.get("status") == "incomplete")

    def stop(self) -> None:
        self.is_done = True
        if block := self._other or self.call:
            block.stop()
        else:
            self.end_parts()

    def end_parts(self) -> None:
        """The first whole copy gives the vendor data: a later one may be encrypted anew."""
        is_encrypted = bool(self.native.get("encrypted_content"))
        is_news = is_encrypted and not self._has_sent_encrypted
        blocks = self._blocks_in_order()
        if not is_news and all(block.has_ended() for _, block in blocks):
            return
        self._has_sent_encrypted = is_encrypted
        natives = self._natives()
        for position, (part_type, block) in enumerate(blocks):
            is_last = position == len(blocks) - 1
            if is_last or not block.has_ended():
                holder, field, _ = PART_TYPES[part_type]
                data = {**natives.get(block, {}), "position": position}
                data["item"] = self._own_fields() if is_last else None
                block.describe(data, "type", field, "logprobs", field=holder)
                block.stop()

    def _blocks_in_order(self) -> list[tuple[str, TextBlock]]:
        """Each block with its type of part."""
        blocks = [(kind, block) for kind in self._blocks for block in self._parts(kind)]
        if self._spare is not None:
            blocks.append(("summary_text", self._spare))
        if len(self._blocks) > 1:
            blocks.sort(key=lambda pair: pair[1].part_index or 0)
        return blocks

    def _own_fields(self) -> JSONObject:
        """The item without its parts, which the last of them carries as vendor data."""
        members = self.native.items()
        fields = {key: value for key, value in members if value is not None and key not in _LISTS}
        if self.type == "message":
            fields |= self._link()
        return fields

    def _end_summary_part(self) -> None:
        """A summary's parts have no data of their own, so each can end when the next begins."""
        summary = self._blocks.get("summary_text")
        if summary and not self._blocks.get("reasoning_text"):
            block = next(reversed(summary.values()))
            if not block.has_ended():
                block.describe({"position": len(summary) - 1}, field="summary")
                block.stop()

    def _link(self) -> JSONObject:
        """OpenAI takes a reasoning item and the item that it led to only together."""
        id = None if self._thought is None else self._thought.native.get("id")
        return {"after": id} if id else {}

    def _natives(self) -> dict[TextBlock, JSONObject]:
        """Each block's part in the whole copy, where they pair up."""
        pairs: dict[TextBlock, JSONObject] = {}
        for part_type in self._blocks:
            blocks = self._parts(part_type)
            natives = parts_of(self.native, part_type)
            if len(blocks) == len(natives):
                pairs.update(zip(blocks, natives, strict=True))
        return pairs

    def drop_blocks(self, part_types: list[str]) -> list[TextBlock]:
        """Forget the blocks of these types, and return them to be withdrawn."""
        dropped: list[TextBlock] = []
        for part_type in part_types:
            dropped += self._blocks.pop(part_type, {}).values()
        return dropped

    def contradicted_by(self, native: JSONObject) -> dict[TextBlock, str | None]:
        """The blocks whose text a whole copy does more than add to, each with its new text."""
        corrections: dict[TextBlock, str | None] = {}
        for part_type in self._blocks:
            if part_type == "output_text" and self._changes_phase(native):
                continue  # These are withdrawn, since their text is of another kind now.
            blocks = self._parts(part_type)
            for block, text in zip(
                blocks, _new_texts(blocks, texts_of(native, part_type)), strict=False
            ):
                if not text.startswith(block.render()):
                    corrections[block] = text
        return corrections

    def _changes_phase(self, native: JSONObject) -> bool:
        phase = native.get("phase")
        return phase is not None and (phase == "commentary") != self._is_commentary

    def _parts(self, part_type: str) -> list[TextBlock]:
        return list(self._blocks.get(part_type, {}).values())

    def _open_text(self, part_type: str) -> TextBlock:
        kind = PART_TYPES[part_type][2]
        if self._spare is not None and kind == "reasoning":
            block = self._spare
            self._spare = None
        else:
            is_aside = kind == "text" and self._is_commentary
            block = self._choice.open_text("commentary" if is_aside else kind)
        block.item_id = label_at(self.native, "id") or None
        return block

    def _settle_parts(self, part_type: str, has_new_phase: bool) -> None:
        texts = texts_of(self.native, part_type)
        if has_new_phase and part_type == "output_text":
            texts = texts or [block.render() for block in self._parts(part_type)]
            self._choice.revise(dict.fromkeys(self.drop_blocks([part_type])))
        blocks = self._parts(part_type)
        texts = _new_texts(blocks, texts)
        if not texts:
            return
        known = self._blocks.setdefault(part_type, {})
        free = max(known, default=-1) + 1
        for position, text in enumerate(texts):
            if position < len(blocks):
                self._choice.correct(blocks[position], text)
            else:
                block = known[free + position] = self._open_text(part_type)
                block.append(text)


def _new_texts(blocks: list[TextBlock], texts: list[str]) -> list[str]:
    """A whole copy's text for each block and for any further part, or `[]` if it has no news.

    Servers number parts from 0, from 1 or not at all, so they pair up by their order.
    """
    if not texts or "".join(texts) == "".join([block.render() for block in blocks]):
        return []
    return texts + [""] * (len(blocks) - len(texts))


def _differ(known: str | None, stated: str) -> bool:
    return bool(known) and stated != "" and known != stated


def parts_of(item: JSONObject, part_type: str) -> list[JSONObject]:
    """An item's parts of one type. An empty copy says nothing."""
    holder, field, _ = PART_TYPES[part_type]
    if not item.get(holder):
        return []
    found: list[JSONObject] = []
    for part in parts_at(item, holder):
        stated = label_at(part, "type")
        actual = _type_of_plain_text(item, holder) if stated in _ANY_TEXT else stated
        if actual == part_type and part.get(field):
            found.append(part)
    return found


def _type_of_plain_text(item: JSONObject, holder: str) -> str:
    """Compatible servers send bare strings, or one name for all text. Its place says what it is."""
    if holder == "summary":
        return "summary_text"
    return "reasoning_text" if item.get("type") == "reasoning" else "output_text"


def texts_of(item: JSONObject, part_type: str) -> list[str]:
    return [text_at(part, PART_TYPES[part_type][1]) for part in parts_of(item, part_type)]


def pair_items(
    streamed: list[OutputItem], output: list[JSONObject]
) -> tuple[list[tuple[OutputItem | None, JSONObject]], list[OutputItem]]:
    """Pair the final items with the streamed ones. Also returns those that the final list drops.

    Ids are no guide: some servers change them, and some give several items the same one. The final
    list may also add, merge or leave out items. So items pair by their order within each type.
    """
    same_calls = _calls_with_same_id(streamed, output)
    waiting = _stacks_by_type(streamed, but=set(same_calls))
    # Where the final list only leaves items out, the streamed ones stand as they are.
    abridged = [kind for kind in waiting if _is_abridged(waiting[kind], output, kind)]
    pairs: list[tuple[OutputItem | None, JSONObject]] = []
    for item, native in zip(same_calls, output, strict=True):
        kind = label_at(native, "type")
        if kind in abridged:
            continue
        if item is None and waiting.get(kind):
            pairs.append((waiting[kind].pop(), native))
        else:
            pairs.append((item, native))
    dropped = [item for kind in waiting if kind not in abridged for item in waiting[kind]]
    return pairs, dropped


def _calls_with_same_id(
    streamed: list[OutputItem], output: list[JSONObject]
) -> list[OutputItem | None]:
    """For each final item, the streamed call with its `call_id`, which is given out only once."""
    calls = {(item.type, item.call_id()): item for item in streamed if item.call and item.call_id()}
    keys = [(label_at(native, "type"), label_at(native, "call_id")) for native in output]
    return [calls.pop(key, None) for key in keys]


def _stacks_by_type(
    items: list[OutputItem], but: set[OutputItem | None]
) -> dict[str, list[OutputItem]]:
    """The items of each type, last first, so that `pop` gives them in order."""
    stacks: dict[str, list[OutputItem]] = {}
    for item in reversed(items):
        if item not in but:
            stacks.setdefault(item.type, []).append(item)
    return stacks


def _is_abridged(items: list[OutputItem], output: list[JSONObject], kind: str) -> bool:
    """Whether the final list has fewer items of a type, and no text that was not streamed."""
    finals = [native for native in output if native.get("type") == kind]
    if len(finals) >= len(items) or kind not in ("message", "reasoning"):
        return False
    streamed = "".join([item.text() for item in reversed(items)])
    offset = 0
    for text in _all_texts(finals):
        start = streamed.find(text, offset)
        if start < 0:
            return False
        offset = start + len(text)
    return True


def _all_texts(items: list[JSONObject]) -> list[str]:
    texts: list[str] = []
    for item in items:
        for part_type in PART_TYPES:
            texts += texts_of(item, part_type)
    return texts
