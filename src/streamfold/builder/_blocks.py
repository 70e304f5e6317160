"""The parts of a choice while they are being written. A block emits its own events.

A block gets its `part_index` when it opens, and its part gets its vendor data when it ends. The
`PartEnd` or `ToolCallEnd` carries that data, so the events alone can rebuild the reply.
"""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import Any, Final, final

from .._base.json.scan import BracketScanner
from .._base.json.text import TextBuffer
from .._base.limits import Limits
from .._base.machine import Sink
from .._deltas import ReasoningDelta, RefusalDelta, TextDelta, previewed_delta
from .._events import PartEnd, Reset, ToolCallEnd, ToolCallStart
from .._reading.partial import LazyPreview, PreviewGuide
from .._reply import (
    OtherContent,
    Part,
    PartKind,
    ReasoningPart,
    RefusalPart,
    TextPart,
    ToolCall,
    VendorData,
    checksum_of,
)
from ._budget import Changes, ReplyBudget, weigh
from ._native import Leaf, Parsed, is_scalar, render
from ._seam import Seam

# A compiled module reads a constant of its own much faster than a member of an enum.
TEXT: Final = PartKind.TEXT
COMMENTARY: Final = PartKind.COMMENTARY
REASONING: Final = PartKind.REASONING
REFUSAL: Final = PartKind.REFUSAL
TOOL_CALL: Final = PartKind.TOOL_CALL
OTHER: Final = PartKind.OTHER


@final
class Shared:
    """What all the blocks of a reply have in common. It refers to none of them."""

    def __init__(self, limits: Limits, sink: Sink) -> None:
        self.budget = ReplyBudget(limits)
        self.changes = Changes(self.budget)
        self.sink = sink
        self.dialect: str | None = None
        self.emits_part_ends = True
        """False for plain text, which has no `PartEnd`s of its own."""
        self.whole_calls: list[str] = []
        """The name of each call that has had a `ToolCallEnd`."""
        self.guide_for_tool: Callable[[str], PreviewGuide | None] | None = None
        """Set if the stream was told the tools. It finds one by its name."""
        self.has_reasoning_tags = False
        self.tag_scanners = 0
        """How many choices are still looking for those, and so must see every piece of text."""
        self.part_counts: dict[int, int] = {}
        self.logs: dict[int, list[Any]] = {}
        """The lists in `native` that only grow, by their `id`."""
        self.has_ended = False
        """The format's terminal event has come."""

    def number_part(self, choice: int, given: int | None = None) -> int:
        """The `part_index` for a new part: the one that is `given`, or else the next."""
        count = self.part_counts.get(choice, 0)
        number = count if given is None else given
        self.part_counts[choice] = max(count, number + 1)
        return number


class Block(Leaf):
    """A part while it is being written. `describe` gives it vendor data, and `stop` ends it."""

    def __init__(self, shared: Shared, choice: int, kind: PartKind, part_index: int | None) -> None:
        shared.budget.count_part()
        self.kind = kind
        self.part_index: int | None = shared.number_part(choice, part_index)
        """`None` once the block has stopped with nothing in it."""
        self.vendor: VendorData | None = None
        self._data: dict[str, Any] | None = None
        self._field: str | None = None
        self._shared = shared
        self.choice = choice
        self._ended_as: Part | None = None

    def describe(self, source: dict[str, Any], *but: str, field: str | None = None) -> None:
        """Give the part its vendor data: the members of `source`, `but` for some keys."""
        self._shared.budget.count_work(len(source))
        data = {key: value for key, value in source.items() if key not in but and value is not None}
        if data or field is not None or self.kind is REASONING or self.kind is OTHER:
            self._data = data
            self._field = field
            self._ended_as = None

    def sign(self, vendor: VendorData | None) -> None:
        """Give the part vendor data that is ready made, in place of a description."""
        self.vendor = vendor
        self._data = None
        self._ended_as = None

    def part(self) -> Part | None:
        raise NotImplementedError

    def has_part(self) -> bool:
        """Whether it has ended, and an event has carried its part."""
        return self._ended_as is not None

    def stop(self) -> None:
        """The format says that this block is over."""

    def _vendor_data(self, content: str, name: str | None = None) -> VendorData | None:
        data = self._data
        if data is None:
            return self.vendor
        if not data:
            return VendorData(self._shared.dialect or "", {}, self._field)
        checksum = checksum_of(content, name)
        return VendorData(self._shared.dialect or "", render(data), self._field, checksum)


class GrowingBlock(Block):
    """A block of text. A gateway that cuts UTF-16 strings may split a character across deltas."""

    def __init__(self, shared: Shared, choice: int, kind: PartKind, part_index: int | None) -> None:
        super().__init__(shared, choice, kind, part_index)
        self._budget = shared.budget
        self._text = TextBuffer()
        self._half = ""
        self.last_delta = ""
        self.item_id: str | None = None
        self.seam: Seam | None = None
        """Set while a later response begins to add to this block."""

    def append(self, delta: str) -> None:
        """Add text and emit its event. An empty delta does nothing."""
        delta = self.append_quietly(delta)
        if len(delta) > 0:
            self._emit(delta)

    def append_quietly(self, delta: str) -> str:
        """Add text with no event. Returns it, less half a character that waits for the rest."""
        given = delta
        if self.seam is not None:
            delta = self._cross_seam(self.seam, delta)
        self.last_delta = given
        size = len(delta)
        if len(self._half) > 0 or not delta.isascii():
            delta = self._half + delta
            try:
                size = len(delta.encode())
            except UnicodeEncodeError:
                delta = self._join_surrogates(delta)
                size = len(delta.encode())
        if size > 0:
            self._budget.count_text(size)
            self._text.append(delta)
        return delta

    def _cross_seam(self, seam: Seam, delta: str) -> str:
        new = seam.take(delta)
        if seam.is_passed:
            self.seam = None
        return new

    def drop_half_character(self) -> None:
        self._half = ""

    def _join_surrogates(self, delta: str) -> str:
        """A first half at the end waits for its partner. Any other lone half becomes U+FFFD."""
        ends_in_first_half = 0xD800 <= ord(delta[-1]) <= 0xDBFF
        self._half = delta[-1] if ends_in_first_half else ""
        units = delta.removesuffix(self._half).encode("utf-16", "surrogatepass")
        return units.decode("utf-16", "replace")

    def continues_with(self, delta: str) -> bool:
        """Whether this delta is sure to be more of this block, given that the last one was."""
        return True

    def size(self) -> int:
        return self._text.size()

    def render(self) -> str:
        return self._text.text()

    def flush(self) -> None:
        """Give up on the other half of a character, and let go of what a seam holds."""
        seam = self.seam
        if seam is not None:
            self.seam = None
            self.append(seam.finish())
        if len(self._half) > 0:
            self._half = ""
            self.append("\ufffd")

    def _emit(self, delta: str) -> None:
        raise NotImplementedError


@final
class TextBlock(GrowingBlock):
    """Text, commentary, reasoning or a refusal. What comes after its end opens it again."""

    def __init__(self, shared: Shared, choice: int, kind: PartKind, part_index: int | None) -> None:
        super().__init__(shared, choice, kind, part_index)
        self.ends_at_next_block = False
        self.was_shown = False
        self._was_ended = False
        self.tags: tuple[TextBuffer, TextBuffer] | None = None
        """What stood before and after this reasoning, if it came inside the text."""

    def has_ended(self) -> bool:
        return self._ended_as is not None

    def has_closing_tag(self) -> bool:
        return self.tags is not None and self.tags[1].size() > 0

    def stop(self) -> None:
        self.flush()
        if not self.has_ended():
            self._end(self._shared.emits_part_ends)

    def end_with(self, vendor: VendorData | None, emits: bool) -> None:
        """End as a part that has ended elsewhere, even if it is empty."""
        if not self.has_ended() or vendor is not None:
            self.flush()
            self.vendor = vendor
            self.was_shown = True
            self._end(emits)

    def _end(self, emits: bool) -> None:
        """Make the part. A block with nothing in it gives its number back instead, if it can."""
        vendor = self._vendor_data(self.render())
        is_empty = self.size() == 0 and (vendor is None or not any(vendor.data.values()))
        if is_empty and not self.was_shown and self._give_number_back():
            return
        if self._was_ended:
            # Each end holds the whole part again.
            self._budget.count_native(self.size() + weigh(vendor and vendor.data))
        self._was_ended = True
        self._show()
        part = self._ended_as = self._as_part(vendor)
        if emits:
            self._shared.sink.put(PartEnd(part, self.part_index, self.choice))

    def _give_number_back(self) -> bool:
        """Returns false if that is too late, since a later block has taken the next number."""
        if self.part_index is None:
            return True
        counts = self._shared.part_counts
        if self.part_index != counts[self.choice] - 1:
            return False
        counts[self.choice] = self.part_index
        self.part_index = None
        return True

    def clear(self) -> None:
        """Drop the text, and emit nothing."""
        self._half = ""
        self._text = TextBuffer()
        self._ended_as = None

    def part(self) -> Part | None:
        if self._ended_as is None and self.size() > 0:
            return self._as_part(None)
        return self._ended_as

    def _as_part(self, vendor: VendorData | None) -> TextPart | ReasoningPart | RefusalPart:
        text = self.render()
        if self.kind is REASONING:
            return ReasoningPart(text, vendor=vendor)
        if self.kind is REFUSAL:
            return RefusalPart(text, vendor=vendor)
        return TextPart(text, self.kind is not TEXT, vendor=vendor)

    def _show(self) -> None:
        self.was_shown = True
        self._ended_as = None
        if self.part_index is None:
            self.part_index = self._shared.number_part(self.choice)

    def _emit(self, delta: str) -> None:
        if not self.was_shown or self._ended_as is not None:
            self._show()
        sink = self._shared.sink
        if self.kind is TEXT:
            sink.put(TextDelta(delta, self.choice, False, self.part_index, self.item_id))
        elif self.kind is REASONING:
            sink.put(ReasoningDelta(delta, self.choice, self.part_index, self.item_id))
        elif self.kind is REFUSAL:
            sink.put(RefusalDelta(delta, self.choice, self.part_index, self.item_id))
        else:
            sink.put(TextDelta(delta, self.choice, True, self.part_index, self.item_id))


class _CallStage(enum.Enum):
    OPEN = enum.auto()
    UNFINISHED = enum.auto()
    """The format says that more is to come, so not even closed brackets end it."""
    STOPPED = enum.auto()
    """The format says that the arguments are over, but they have not closed. They may be cut."""
    ENDED = enum.auto()
    VOID = enum.auto()
    """It must not run: the provider said so, or sent more arguments after its end."""


@final
class CallBlock(GrowingBlock):
    """A call for the caller to run. `append` adds to its arguments.

    Servers report a cut call as stopped or even completed, so their word is never enough: the
    arguments must also be JSON that leaves no bracket or string open.
    """

    def __init__(
        self, shared: Shared, choice: int, index: int, default: str, part_index: int | None
    ) -> None:
        super().__init__(shared, choice, TOOL_CALL, part_index)
        shared.budget.count("max_tool_calls")
        self.index = index
        self.id: str | None = None
        self.name = ""
        self.is_json = True
        self._stage = _CallStage.OPEN
        self._default = default
        self._brackets = BracketScanner()
        self._scanned = 0
        self._preview = LazyPreview(self._text, shared.budget.limits, None)

    def identify(self, id: str | None, name: str | None) -> None:
        """Fill in what is not yet known. The call starts once it has a name."""
        if id and not self.id:
            self._budget.count_native(len(id))
            self.id = id
            self._ended_as = None
        if name and not self.name:
            self.rename(name)
            start = ToolCallStart(
                self.index,
                self.id,
                name,
                self.choice,
                part_index=self.part_index,
                item_id=self.item_id,
                default="{}" if self._default and self.is_empty() else "",
            )
            self._shared.sink.put(start)
            if not self.is_empty():
                self._emit(self._text.text())

    def rename(self, name: str) -> None:
        self._budget.count_native(len(name))
        self.name = name
        self._ended_as = None
        guide_for_tool = self._shared.guide_for_tool
        guide = None if guide_for_tool is None else guide_for_tool(name)
        if guide is not self._preview.guide:
            # A name may come in pieces. The deltas so far keep the previews that they had.
            self._preview = LazyPreview(self._text, self._budget.limits, guide)

    def expect_more(self, is_expected: bool) -> None:
        """Take the format's word on whether the call is unfinished. An end stands."""
        if self._stage is _CallStage.UNFINISHED and not is_expected:
            self._stage = _CallStage.OPEN
        elif is_expected and self._stage in (_CallStage.OPEN, _CallStage.STOPPED):
            self._stage = _CallStage.UNFINISHED

    def stop_arguments(self) -> None:
        """The arguments are over, but the call's vendor data may still come."""
        if self._stage is _CallStage.OPEN:
            self._stage = _CallStage.STOPPED

    def stop(self) -> None:
        """The format says that the call is over. End it now if the arguments have closed."""
        self.stop_arguments()
        self.flush()
        self.end_if_closed()

    def flush(self) -> None:
        super().flush()
        # Arguments that came with the call's start, and that no delta replaced, become one.
        if self.is_empty() and self._default != "{}":
            self.append(self._default)

    def has_stopped(self) -> bool:
        return self._stage is _CallStage.STOPPED

    def has_ended(self) -> bool:
        return self._stage is _CallStage.ENDED

    def is_empty(self) -> bool:
        return self.size() == 0

    def is_closed(self) -> bool:
        """Whether the arguments have reached a closing bracket that leaves nothing open."""
        return not self.is_open() and self.is_json and self._brackets.deepest > 0

    def is_open(self) -> bool:
        """Whether the arguments are plainly unfinished. It scans only what is new."""
        size = self._text.size()
        self._brackets.scan_all(self._text.slice(self._scanned, size))
        self._scanned = size
        return self._stage is _CallStage.UNFINISHED or (self.is_json and self._brackets.is_open())

    def end_if_closed(self) -> None:
        if self.is_closed():
            self.end()

    def end(self) -> None:
        """End the call unless it is plainly unfinished. Empty arguments count as whole."""
        if self.has_ended() or self._stage is _CallStage.VOID or not self.name or self.is_open():
            return
        if self.is_empty():
            self.append(self._default)
        self._stage = _CallStage.ENDED
        self._shared.whole_calls.append(self.name)
        self._shared.sink.put(ToolCallEnd(self.part(), self.index, self.choice))

    def void(self, is_withdrawn: bool = False) -> None:
        """The call must not run, even if it has ended."""
        is_news = is_withdrawn or self._stage is not _CallStage.VOID
        self._stage = _CallStage.VOID
        self._ended_as = None
        if self.name and is_news:
            text = self.render()
            reset = Reset(
                "tool-call",
                text,
                index=self.index,
                choice=self.choice,
                part_index=self.part_index,
                remains=None if is_withdrawn else text,
            )
            self._shared.sink.put(reset)

    def continues_with(self, delta: str) -> bool:
        # "{" may begin another call or a copy of this one, and "null" may be a placeholder.
        return len(delta) > 0 and not delta.startswith("{") and delta != "null"

    def render(self) -> str:
        return self._default if self.is_empty() else self._text.text()

    def parsed(self) -> object:
        """What stands for the arguments in a native message that holds them as a value."""
        return Parsed(self._text, self._budget.limits, self._default)

    def part(self) -> ToolCall:
        if isinstance(self._ended_as, ToolCall):
            return self._ended_as
        arguments = self.render()
        if not self.has_ended():
            return ToolCall(self.id, self.name, arguments, complete=False)
        vendor = self._vendor_data(arguments, self.name)
        part = ToolCall(self.id, self.name, arguments, vendor=vendor)
        self._ended_as = part
        return part

    def _emit(self, delta: str) -> None:
        if self._stage is _CallStage.ENDED:
            if not delta.isspace():
                self.void()
        elif self.name and self._stage is not _CallStage.VOID:
            number = self._preview.end_delta()
            self._shared.sink.put(
                previewed_delta(
                    delta, self.index, self.choice, self._preview, number, self.part_index
                )
            )


@final
class OtherBlock(Block):
    """Content in the vendor's own shape. `native` may change until `stop` emits the event."""

    def __init__(
        self, shared: Shared, choice: int, type: str, native: Any, part_index: int | None
    ) -> None:
        super().__init__(shared, choice, OTHER, part_index)
        self.native = native
        self._type = type

    def part(self) -> Part:
        # Until it is whole it shows only its plain fields, so a read of the reply stays cheap.
        if self._ended_as is not None:
            return self._ended_as
        return self._as_part({key: value for key, value in self.native.items() if is_scalar(value)})

    def _as_part(self, native: Any) -> OtherContent:
        vendor = self._vendor_data("")
        number = self.part_index
        return OtherContent(self._type, native, self.choice, vendor=vendor, part_index=number)

    def render(self) -> Any:
        return render(self.native)

    def stop(self) -> None:
        if self._ended_as is None:
            self._ended_as = self._as_part(self.render())
            self._shared.sink.put(self._ended_as)
