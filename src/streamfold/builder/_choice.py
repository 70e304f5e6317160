"""One of the model's answers while it is being written."""

from __future__ import annotations

from typing import Any, Final, Literal, TypeAlias, final

from .._errors import MisuseError
from .._events import Reset
from .._reply import Choice, FinishReason, OtherContent
from ._blocks import COMMENTARY, REASONING, REFUSAL, TEXT, Block, OtherBlock, TextBlock
from ._calls import CallBlock
from ._finish import finish_reason, is_final, stops_short
from ._ledger import Ledger, weigh
from ._matching import CallMatcher
from ._native import render

TextKind: TypeAlias = Literal["text", "commentary", "reasoning", "refusal"]

_TEXT_KINDS: Final = (TEXT, COMMENTARY, REASONING, REFUSAL)


@final
class ChoiceBuilder:
    """`add_*` is for formats that send loose pieces, and `open_*` for those that send blocks."""

    def __init__(self, ledger: Ledger, index: int) -> None:
        self.index = index
        self.blocks: list[Block] = []
        self.finish_reason: FinishReason | None = None
        self.native_finish_reason: str | int | None = None
        self._ledger = ledger
        self._calls: list[CallBlock] = []
        self._call_count = 0
        self._matcher = CallMatcher()

    def add_text(self, delta: str, kind: TextKind = "text") -> TextBlock:
        """Continue the last block if it is of this kind, or else open one."""
        last = self.blocks[-1] if self.blocks else None
        block = last if isinstance(last, TextBlock) and last.kind == kind else self.open_text(kind)
        block.append(delta)
        return block

    def open_text(self, kind: TextKind = "text") -> TextBlock:
        if kind not in _TEXT_KINDS:
            raise MisuseError(f"a kind of text is one of {_TEXT_KINDS}, not {kind!r}")
        block = TextBlock(self._ledger, self.index, kind)
        self._push(block)
        return block

    def add_tool_call(
        self,
        arguments: str = "",
        *,
        index: int | None = None,
        id: str | None = None,
        name: str | None = None,
    ) -> CallBlock:
        """Add a fragment to the call that its labels point to, or begin a call."""
        call = self._matcher.resent(index, id, arguments)
        if call is not None and name in (None, "", call.name):
            return call
        call = self._matcher.find(index, id or "", name or "", arguments)
        if call is None:
            call = self.open_tool_call(id, name or self._matcher.announced_name())
        elif name and call.name and name != call.name:
            call.rename(name if name.startswith(call.name) else call.name + name)
        elif arguments.startswith("{") and call.size() == 2 and call.render() == "{}":
            # The first fragment was a placeholder for the arguments that now begin.
            call = self.replace_tool_call(call)
        call.identify(id, name)
        call.append(arguments)
        self._matcher.remember(call, index, name or "", arguments)
        return call

    def find_tool_call(self, index: int | None) -> CallBlock | None:
        """The call that `add_tool_call` last placed at this index."""
        return self._matcher.at(index)

    def open_tool_call(self, id: str | None, name: str | None, default: str = "") -> CallBlock:
        """Begin a call. `default` is its arguments if no text for them arrives."""
        if self._calls:
            self._calls[-1].end_if_closed()
        call = CallBlock(self._ledger, self.index, self._call_count, default)
        self._call_count += 1
        self._push(call)
        self._calls.append(call)
        call.identify(id, name)
        return call

    def replace_tool_call(self, call: CallBlock) -> CallBlock:
        """Withdraw a call, and begin it again with no arguments."""
        self.withdraw(call)
        return self.open_tool_call(call.id, call.name)

    def add_other(self, kind: str, native: Any) -> None:
        """Add content that has no type of its own, and that arrived whole."""
        self._ledger.count_native(len(kind) + weigh(native))
        self.open_other(kind, native).stop()

    def open_other(self, kind: str, native: Any) -> OtherBlock:
        """Give a place among the parts to a piece of `ReplyBuilder.native`."""
        block = OtherBlock(self._ledger, self.index, kind, native)
        self._push(block)
        return block

    def announce(self, kind: str, native: Any) -> None:
        """Emit an `OtherContent` for something that `ReplyBuilder.native` keeps."""
        self._ledger.sink.put(OtherContent(kind, render(native), self.index))

    def withdraw(self, block: Block) -> None:
        """Drop a block from the reply, and emit `Reset`."""
        self._ledger.count_reset()
        self.blocks = [other for other in self.blocks if other is not block]
        if isinstance(block, CallBlock):
            self._calls = [call for call in self._calls if call is not block]
            block.void()
        elif isinstance(block, OtherBlock):
            self._ledger.sink.put(Reset("other", choice=self.index))
        elif voided := block.render():
            self._reset_text(block.kind, voided)

    def correct(self, block: TextBlock, whole: str) -> None:
        """Make a block's text `whole`, with a `Reset` unless that only adds to it."""
        streamed = block.render()
        if whole.startswith(streamed):
            block.append(whole[len(streamed) :])
        else:
            self._ledger.count_reset()
            block.overwrite(whole)
            self._reset_text(block.kind, streamed)

    def finish(self, native: str | int | None, reason: FinishReason | None = None) -> None:
        """Record the vendor's finish word. Give `reason` if the word is not a common one."""
        reason = reason or finish_reason(native)
        self.native_finish_reason = native
        # A later `stop` does not undo a token limit or a filter.
        if reason is self.finish_reason or (is_final(self.finish_reason) and not is_final(reason)):
            return
        # A reason that keeps changing would walk the calls for ever, so the walk counts.
        self._ledger.count_native(len(self._calls))
        self.finish_reason = reason
        for call in self._calls:
            if reason is FinishReason.ERROR:
                call.void()
            elif call.stopped and not stops_short(reason):
                call.end()
            else:
                call.end_if_closed()

    def text(self, kind: str) -> str:
        return "".join([block.render() for block in self.blocks if block.kind == kind])

    def close(self) -> None:
        """The stream has reached its ending."""
        for block in self.blocks:
            block.flush()
        for call in self._calls:
            if call.is_closed() or not stops_short(self.finish_reason):
                call.end()

    def build(self) -> Choice:
        parts = [block.part() for block in self.blocks]
        reason = self.finish_reason
        if reason is FinishReason.STOP and self._calls:
            reason = FinishReason.TOOL_CALLS
        kept = tuple([part for part in parts if part is not None])
        return Choice(self.index, kept, reason, self.native_finish_reason)

    def _reset_text(self, kind: Any, voided: str) -> None:
        kept = self.text(kind)
        # The event holds that much, and a reader must go through it again.
        self._ledger.count_native(len(kept))
        self._ledger.sink.put(Reset(kind, voided, kept, None, self.index))

    def _push(self, block: Block) -> None:
        # A call that stopped with no arguments was not cut off if the model went on.
        last = self.blocks[-1] if self.blocks else None
        if isinstance(last, CallBlock) and last.stopped:
            last.end()
        self.blocks.append(block)
