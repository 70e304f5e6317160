"""One choice of a reply while it is being written: its blocks in order, and how it finished."""

from __future__ import annotations

from typing import Any, Final, Literal, TypeAlias, final

from .._base.json.tags import ReasoningScanner, Section
from .._base.json.text import TextBuffer
from .._errors import MisuseError
from .._events import Reset
from .._reply import Choice, FinishReason, OtherContent, PartKind, VendorData
from ._blocks import REASONING, TEXT, Block, CallBlock, OtherBlock, Shared, TextBlock
from ._budget import weigh
from ._finish_reasons import ERROR, OTHER, STOP, TOOL_CALLS, finish_reason, is_final, stops_short
from ._matching import CallMatcher, is_placeholder
from ._native import render
from ._seam import PrefillSeam
from ._unread_calls import has_call_header, has_call_tag, opens_with_call_header

TextKind: TypeAlias = PartKind | Literal["text", "commentary", "reasoning", "refusal"]
"""One of the four kinds of part that hold text."""

_TEXT_KINDS: Final[dict[str, PartKind]] = {
    name: PartKind(name) for name in ("text", "commentary", "reasoning", "refusal")
}
MANY_PARTS: Final = 16
"""Each `Reset` repeats the text that still stands. Past this many, that costs too much."""


@final
class ChoiceBuilder:
    """`add_*` is for formats that send loose pieces, and `open_*` for those that send blocks."""

    def __init__(self, shared: Shared, index: int) -> None:
        self.index = index
        self.blocks: list[Block] = []
        self.finish_reason: FinishReason | None = None
        self.native_finish_reason: str | int | None = None
        self.continuation_token: str | None = None
        self.prefill: PrefillSeam | None = None
        """Set while a response adds to the text of an earlier one, and holds only the rest."""
        self._shared = shared
        self._budget = shared.budget
        self._calls: list[CallBlock] = []
        self._call_count = 0
        self._matcher: CallMatcher | None = None  # Most replies need none.
        self._scanner: ReasoningScanner | None = None
        self._tagged: TextBlock | None = None
        """The last block of reasoning that came between tags in the text."""
        if shared.has_reasoning_tags:
            self._scanner = ReasoningScanner(keeps_other_messages=True)
            shared.tag_scanners += 1

    def add_text(self, delta: str, kind: TextKind = TEXT) -> TextBlock:
        """Continue the last block if it is of this kind, or else open one."""
        known = TEXT if kind is TEXT else _text_kind(kind)
        scanner = self._scanner
        if scanner is None or known is not TEXT:
            return self._add_text(delta, known)
        self._add_scanned(scanner.feed(delta))
        if scanner.is_past:
            self._stop_scanning()
        last = self._last_block()
        return last if isinstance(last, TextBlock) else self._add_text("", TEXT)

    def _add_text(self, delta: str, kind: PartKind) -> TextBlock:
        last = self._last_block()
        if isinstance(last, TextBlock) and last.kind is kind and not last.has_ended():
            block = last
        else:
            block = self.open_text(kind)
            block.ends_at_next_block = True
        block.append(delta)
        return block

    def open_text(self, kind: TextKind = TEXT, *, part_index: int | None = None) -> TextBlock:
        """Begin a block of text. By default, parts are numbered in the order that they open."""
        known = _text_kind(kind)
        last = self.last_text_block()
        if last is not None and last.seam is not None:
            if last.kind is known:
                return last  # A response that resumes the reply goes on with the same part.
            if known is REASONING:
                last.seam.note_reasoning()
        self._end_last_block()
        block = TextBlock(self._shared, self.index, known, part_index)
        self.blocks.append(block)
        return block

    def last_text_block(self) -> TextBlock | None:
        """The last block, if it is text of any kind."""
        last = self.blocks[-1] if self.blocks else None
        return last if isinstance(last, TextBlock) else None

    def add_tool_call(
        self,
        arguments: str = "",
        *,
        index: int | None = None,
        id: str | None = None,
        name: str | None = None,
    ) -> CallBlock:
        """Add a fragment to the call that its index, id and name point to, or begin a call."""
        if self._matcher is None:
            self._matcher = CallMatcher()
        matcher = self._matcher
        call = matcher.find_resent(index, id or "", name or "", arguments)
        if call is None:
            call = self._call_for_fragment(matcher, index, id or "", name or "", arguments)
            call.identify(id, name)
            call.append(arguments)
            matcher.remember(call, index, name or "", arguments)
        return call

    def _call_for_fragment(
        self, matcher: CallMatcher, index: int | None, id: str, name: str, arguments: str
    ) -> CallBlock:
        call = matcher.find(index, id, name, arguments)
        if call is None:
            return self.open_tool_call(id, name or matcher.announced_name())
        if name and call.name and name != call.name:
            # A name comes in pieces ("get_", "time") or grows ("get_", "get_time").
            call.rename(name if name.startswith(call.name) else call.name + name)
        elif arguments.lstrip().startswith("{") and is_placeholder(call):
            return self.replace_tool_call(call)
        return call

    def find_tool_call(self, index: int | None) -> CallBlock | None:
        """The call that `add_tool_call` last placed at this index."""
        return None if self._matcher is None else self._matcher.call_at(index)

    def open_tool_call(
        self, id: str | None, name: str | None, default: str = "", *, part_index: int | None = None
    ) -> CallBlock:
        """Begin a call. `default` is its arguments if no text for them arrives."""
        self._stop_scanning()
        if self._calls:
            self._calls[-1].end_if_closed()
        self._end_last_block()
        call = CallBlock(self._shared, self.index, self._call_count, default, part_index)
        self._call_count += 1
        self.blocks.append(call)
        self._calls.append(call)
        call.identify(id, name)
        return call

    def replace_tool_call(self, call: CallBlock) -> CallBlock:
        """Withdraw a call, and begin it again with no arguments."""
        self.withdraw(call)
        fresh = self.open_tool_call(call.id, call.name)
        fresh._data = call._data
        return fresh

    def add_other(
        self,
        kind: str,
        native: Any,
        vendor: VendorData | None = None,
        *,
        part_index: int | None = None,
    ) -> OtherBlock:
        """Add content that has no type of its own, and that arrived whole."""
        self._budget.count_native(len(kind) + weigh(native))
        block = self.open_other(kind, native, part_index=part_index)
        block.sign(vendor)
        block.stop()
        return block

    def open_other(self, kind: str, native: Any, *, part_index: int | None = None) -> OtherBlock:
        """Give a place among the parts to a piece of `ReplyBuilder.native`."""
        self._end_last_block()
        block = OtherBlock(self._shared, self.index, kind, native, part_index)
        block.describe({})
        self.blocks.append(block)
        return block

    def announce(self, kind: str, native: Any) -> None:
        """Emit a transient `OtherContent`, for something that `ReplyBuilder.native` keeps."""
        self._shared.sink.put(OtherContent(kind, render(native), self.index, transient=True))

    def withdraw(self, block: Block) -> None:
        """Drop a block from the reply, and emit `Reset`."""
        if isinstance(block, TextBlock):
            self.revise({block: None})
            return
        self._budget.count("max_resets")
        self.blocks = [other for other in self.blocks if other is not block]
        if isinstance(block, CallBlock):
            self._calls = [call for call in self._calls if call is not block]
            block.void(is_withdrawn=True)
        else:
            self._shared.sink.put(Reset("other", choice=self.index, part_index=block.part_index))

    def correct(self, block: TextBlock, whole: str) -> None:
        """Make a block's text `whole`. Unless that only adds to it, a `Reset` comes first."""
        streamed = block.render()
        if whole.startswith(streamed):
            block.append(whole[len(streamed) :])
        else:
            self.revise({block: whole})

    def revise(self, texts: dict[TextBlock, str | None]) -> None:
        """Give each block its new text, or withdraw it if that is `None`, with a `Reset` for each.

        The cost is that of one walk over the choice, however many blocks change.
        """
        if self.prefill is not None and texts:
            # The response speaks of its own text, and would take the prefill away with it.
            raise self.prefill.refuse_response()
        for _ in texts:
            self._budget.count("max_resets")
        for kind in dict.fromkeys([block.kind for block in texts]):
            self._revise_kind(kind, texts)

    def _revise_kind(self, kind: PartKind, texts: dict[TextBlock, str | None]) -> None:
        self._budget.count_work(len(self.blocks))
        kept, taken_back = _split_at_revision(self._text_blocks(kind), texts)
        self._budget.count_native(len(kept))  # The events hold a copy.
        new_texts = {block: texts.get(block, block.render()) for block in taken_back}
        withdrawn: set[Block] = {block for block in taken_back if new_texts[block] is None}
        self.blocks = [block for block in self.blocks if block not in withdrawn]
        for block in reversed(taken_back):
            voided = block.render()
            if block not in withdrawn:
                block.clear()
                self._emit_reset(block, voided, kept, remains="")
            elif block.was_shown:
                self._emit_reset(block, voided, kept, remains=None)
        for block, text in new_texts.items():
            if text is not None:
                block.append(text)

    def clear(self, block: TextBlock) -> None:
        """Drop a block's text but not its place, and emit `Reset`."""
        self._budget.count_work(len(self.blocks))
        voided = block.render()
        block.clear()
        kept = self.text(block.kind)
        self._budget.count_native(len(kept))  # The event holds a copy.
        self._emit_reset(block, voided, kept, remains="")

    def clear_all(self, kind: PartKind) -> list[TextBlock]:
        """`clear` each block that has text of this kind, at the cost of one. Returns them."""
        self._budget.count_work(len(self.blocks))
        blocks = [block for block in self._text_blocks(kind) if block.size() > 0]
        for block in reversed(blocks):
            voided = block.render()
            block.clear()
            self._emit_reset(block, voided, "", remains="")
        return blocks

    def finish(self, native: str | int | None, reason: FinishReason | None = None) -> None:
        """Keep the vendor's finish word. Give `reason` if the word is not a common one.

        With neither, nothing says that the model finished, so the reason is `OTHER`.
        """
        reason = reason or finish_reason(native)
        self.native_finish_reason = native
        # A later `stop` does not undo a token limit or a filter.
        if reason is self.finish_reason or (is_final(self.finish_reason) and not is_final(reason)):
            return
        self._budget.count_work(len(self._calls))
        self.finish_reason = reason
        for call in self._calls:
            if reason is ERROR:
                call.void()
            elif call.has_stopped() and not self.may_be_cut():
                call.end()
            else:
                call.end_if_closed()

    def stop_last(self) -> None:
        last = self.last_text_block()
        is_being_resumed = last is not None and last.seam is not None
        if self.blocks and not is_being_resumed:
            self.blocks[-1].stop()

    def finish_whole(self, native: str | None, reason: FinishReason | None = None) -> None:
        """`finish`, for a reply that was not streamed and whose last block is yet to stop."""
        last = self._last_block()
        if isinstance(last, CallBlock) and stops_short(reason or finish_reason(native)):
            # Arguments that were cut come as a smaller object, which looks whole.
            last.expect_more(True)
        self.stop_last()
        self.finish(native, reason)

    def may_be_cut(self) -> bool:
        """Whether the finish reason leaves it open that the last block was cut short."""
        is_unsaid = self.finish_reason is OTHER and self.native_finish_reason is None
        return is_unsaid or stops_short(self.finish_reason)

    def text(self, kind: PartKind) -> str:
        return "".join([block.render() for block in self._in_order() if block.kind is kind])

    def text_as_sent(self, kind: PartKind) -> str:
        """`text`, with reasoning that came inside the text back in its place."""
        pieces: list[str] = []
        for block in self.blocks:
            if isinstance(block, TextBlock) and block.tags is not None:
                if kind is TEXT:
                    before, after = block.tags
                    pieces += [before.text(), block.render(), after.text()]
            elif block.kind is kind:
                pieces.append(block.render())
        return "".join(pieces)

    def close(self) -> None:
        """The reply has reached its ending."""
        self._stop_scanning()
        if self._ended_in_unread_call():
            self.finish_reason = TOOL_CALLS  # With no call, that fails `Reply.check`.
        for block in self.blocks:
            if not isinstance(block, CallBlock):
                block.stop()
                continue
            block.flush()
            if self.finish_reason is ERROR:
                block.void()  # It began after the finish reason, which voided the others.
            elif block.is_closed() or not self.may_be_cut():
                block.end()

    def abandon(self) -> None:
        """The stream has failed. Emit the content that no event has carried yet."""
        self._stop_scanning()
        for block in self.blocks:
            if isinstance(block, OtherBlock):
                block.stop()
            elif isinstance(block, CallBlock):
                block.flush()

    def build(self) -> Choice:
        parts = [block.part() for block in self._in_order()]
        reason = self.finish_reason
        if reason is STOP and self._calls:
            reason = TOOL_CALLS
        return Choice(
            self.index,
            tuple([part for part in parts if part is not None]),
            reason,
            self.native_finish_reason,
            continuation_token=self.continuation_token,
        )

    def _add_scanned(self, pieces: list[tuple[Section, str]]) -> None:
        """Place the pieces of a text such as `<think>Hm.</think>Hello`."""
        for section, text in pieces:
            if section is Section.TEXT:
                self._add_text(text, TEXT)
            elif section is Section.THOUGHT:
                self._tagged_block().append(text)
            else:
                self._add_tag(text, is_closing=section is Section.AFTER)

    def _add_tag(self, text: str, is_closing: bool) -> None:
        """Keep a tag as vendor data, so that the reasoning goes back to its server as it came."""
        if not is_closing and self._tagged is not None and self._tagged.has_closing_tag():
            self._tagged = None
        block = self._tagged_block()
        assert block.tags is not None
        before, after = block.tags
        self._budget.count_text(len(text))
        if is_closing:
            after.append(text)
        else:
            before.append(text)
        block.describe({"before": before, "after": after}, field="text")

    def _tagged_block(self) -> TextBlock:
        if self._tagged is None:
            self._tagged = self.open_text(REASONING)
            self._tagged.ends_at_next_block = True
            self._tagged.tags = TextBuffer(), TextBuffer()
        return self._tagged

    def _ended_in_unread_call(self) -> bool:
        """Whether a model that writes tags made a call, which its server left as text."""
        is_plain_ending = not self._calls and self.finish_reason in (STOP, None)
        if not (self._shared.has_reasoning_tags and is_plain_ending):
            return False
        thought = self._tagged
        if thought is None:
            return opens_with_call_header(self.text(TEXT))
        if thought.has_closing_tag():
            return has_call_header(self.text(TEXT))
        return has_call_tag(thought.render())

    def _stop_scanning(self) -> None:
        scanner = self._scanner
        if scanner is not None:
            self._scanner = None
            self._shared.tag_scanners -= 1
            self._add_scanned(scanner.feed("", is_last=True))

    def _last_block(self) -> Block | None:
        return self.blocks[-1] if self.blocks else None

    def _text_blocks(self, kind: PartKind) -> list[TextBlock]:
        blocks = self._in_order()
        return [block for block in blocks if isinstance(block, TextBlock) and block.kind is kind]

    def _in_order(self) -> list[Block]:
        # A replay may meet the parts in another order than that in which they were opened.
        return sorted(self.blocks, key=_part_number) if len(self.blocks) > 1 else self.blocks

    def _emit_reset(self, block: TextBlock, voided: str, kept: str, remains: str | None) -> None:
        kind: Any = block.kind.value
        number = block.part_index
        reset = Reset(kind, voided, kept, choice=self.index, part_index=number, remains=remains)
        self._shared.sink.put(reset)

    def _end_last_block(self) -> None:
        """Another block is about to open, which shows that the last one may be over."""
        last = self._last_block()
        if isinstance(last, TextBlock) and last.ends_at_next_block:
            last.stop()
        elif isinstance(last, CallBlock) and last.has_stopped():
            # A call that stopped with no arguments was not cut off if the model went on.
            last.end()


def _split_at_revision(
    blocks: list[TextBlock], texts: dict[TextBlock, str | None]
) -> tuple[str, list[TextBlock]]:
    """The text that stands through a revision, and the blocks that are taken back.

    Whoever joins the deltas to `Reset.kept` needs them in order. So the text after a corrected
    block is taken back too, and comes again: to make "a", "b", "c" into "a", "B", "c", only "a"
    stands.
    """
    affected = [block for block in blocks if block in texts or block.size() > 0]
    standing: list[str] = []
    taken_back: list[TextBlock] = []
    follows_correction = False
    for block in affected:
        if follows_correction or block in texts:
            taken_back.append(block)
        else:
            standing.append(block.render())
        if texts.get(block) is not None:
            follows_correction = True
    if len(taken_back) > MANY_PARTS:
        return "", affected  # To send it all again once costs less.
    return "".join(standing), taken_back


def _text_kind(kind: TextKind) -> PartKind:
    known = _TEXT_KINDS.get(kind)
    if known is None:
        raise MisuseError(f"a kind of text is one of {', '.join(_TEXT_KINDS)}, not {kind!r}")
    return known


def _part_number(block: Block) -> int:
    return block.part_index or 0
