"""Puts a reply together again from what the client shows of it and the tokens that it kept."""

from bisect import bisect_left
from collections import defaultdict
from itertools import accumulate, pairwise
from typing import Final, TypeAlias

import attrs

from .._reply import OtherContent, Part, ReasoningPart, RefusalPart, TextPart, ToolCall, VendorData
from ..prompt import CacheMark, MediaPart
from ._allow_list import allowed_content, allowed_data, squeezed
from .tokens import Entry, checksum

PostedPart: TypeAlias = Part | MediaPart | CacheMark

# The kinds of other content that a browser is shown as a file.
_IMAGES: Final = ("image", "inlineData", "image_generation_call")
_BEFORE_ALL: Final = -1


def restore_part(part: Part, entry: Entry, reasoning: str | None) -> Part:
    """The part with its vendor data, which is void if the client changed what it came with.

    `reasoning` is what the client has of the reply's, or `None` if the token was sealed.
    """
    if isinstance(part, TextPart) and entry.kind == "refusal":
        part = RefusalPart(part.text)
    elif isinstance(part, TextPart) and entry.kind == "commentary":
        part = TextPart(part.text, commentary=True)
    if entry.dialect is None:
        return part
    is_intact = checksum(part) == entry.checksum and _shown_as(part.type) == _shown_as(entry.kind)
    vendor = VendorData(entry.dialect, entry.data if is_intact else {}, entry.field)
    if reasoning is not None:
        vendor = allowed_data(vendor, reasoning)
    return attrs.evolve(part, vendor=vendor)


class ReplyRestorer:
    """A reply token lists the reply's parts in order. This puts each posted part in its place.

    Text that the token does not list goes first, and anything else last. For example:

        token:   [text of 7 characters, call c1, text of 5 characters]
        posted:  ["Let me look.", call c1, call c2]
        gives:   ["Let me ", call c1, "look.", call c2]

    A *slot* is the index of an entry in the token.
    """

    def __init__(self, entries: list[Entry], *, is_sealed: bool) -> None:
        self._entries = entries
        self._is_sealed = is_sealed
        self._after_all = len(entries)
        self._slots: dict[int, list[PostedPart]] = defaultdict(list)
        self._slot_of_text: dict[int, int] = {}
        """Where the end of each posted text went, by the `id` of its part."""
        self._reasoning = None if is_sealed else ""
        """What the client has of the reasoning. A plain token may repeat no more than that."""

    def restore(self, posted: list[PostedPart], *, takes_quotes: bool) -> list[PostedPart]:
        """With `takes_quotes`, the token's copy of the reasoning may stand for the client's."""
        self._place_texts("reasoning", posted, takes_quotes)
        self._place_texts("text", posted, False)
        self._place_the_rest(posted)
        return [part for slot in sorted(self._slots) for part in self._slots[slot]]

    def _place_texts(self, kind: str, posted: list[PostedPart], takes_quotes: bool) -> None:
        """Join the posted texts of one kind, and cut them again where the reply had its bounds."""
        slots = self._slots_of(kind)
        entries = [self._entries[slot] for slot in slots]
        parts = _texts_of_kind(kind, posted)
        text = "".join([part.text for part in parts])
        quotes = _quotes_ending_in(text, entries) if takes_quotes else []
        pieces = quotes or _cut_to_sizes(text, entries)
        if not pieces:
            self._place_edited_texts(parts, min(slots, default=_BEFORE_ALL))
            return
        if kind == "reasoning" and not self._is_sealed:
            self._reasoning = squeezed("".join(pieces))
        for slot, piece in zip(slots, pieces, strict=True):
            plain = ReasoningPart(piece) if kind == "reasoning" else TextPart(piece)
            self._slots[slot].append(restore_part(plain, self._entries[slot], self._reasoning))
        piece_ends = list(accumulate([len(piece) for piece in pieces]))
        end = 0
        for part in parts:
            end += len(part.text)
            self._slot_of_text[id(part)] = slots[bisect_left(piece_ends, end)]

    def _place_edited_texts(
        self, parts: list[TextPart | RefusalPart | ReasoningPart], slot: int
    ) -> None:
        """The client's version stands, with no more vendor data than its own tokens gave it."""
        for part in parts:
            self._slots[slot].append(part)
            self._slot_of_text[id(part)] = slot

    def _place_the_rest(self, posted: list[PostedPart]) -> None:
        call_slots = {self._entries[slot].name: slot for slot in self._slots_of("tool-call")}
        other_slots = [slot for slot in self._slots_of("other") if self._entries[slot].dialect]
        for slot in other_slots:
            self._slots[slot] = [self._other_content(self._entries[slot])]
        token_has_images = self._is_sealed and any(
            self._entries[slot].name in _IMAGES for slot in other_slots
        )
        unused_other_slots = iter(other_slots)
        latest_slot = _BEFORE_ALL
        for part in posted:
            if isinstance(part, ToolCall):
                latest_slot = call_slots.pop(part.id or "", self._after_all)
                self._place_call(part, latest_slot)
            elif isinstance(part, OtherContent):
                latest_slot = next(unused_other_slots, self._after_all)
                self._place_other_content(part, latest_slot)
            elif isinstance(part, CacheMark):
                self._slots[latest_slot].append(part)  # A mark stays behind its part.
            elif not isinstance(part, MediaPart):
                latest_slot = self._slot_of_text[id(part)]
            elif not token_has_images:
                self._slots[self._after_all].append(part)

    def _place_call(self, call: ToolCall, slot: int) -> None:
        if slot == self._after_all:
            self._slots[slot].append(call)
        else:
            self._slots[slot].append(restore_part(call, self._entries[slot], self._reasoning))

    def _place_other_content(self, content: OtherContent, slot: int) -> None:
        if slot != self._after_all:
            self._slots[slot].clear()  # The client's own copy stands for the token's.
        self._slots[slot].append(content)

    def _slots_of(self, kind: str) -> list[int]:
        return [slot for slot, entry in enumerate(self._entries) if _shown_as(entry.kind) == kind]

    def _other_content(self, entry: Entry) -> OtherContent:
        dialect = entry.dialect or ""
        if self._is_sealed:
            vendor = VendorData(dialect, entry.data, entry.field)
            return OtherContent(entry.name, entry.content, vendor=vendor)
        native = allowed_content(dialect, entry.name, entry.content)
        return OtherContent(entry.name, native, vendor=VendorData(dialect))


def _shown_as(kind: str) -> str:
    """Most formats show commentary and refusals as text."""
    return "text" if kind in ("commentary", "refusal") else kind


def _texts_of_kind(
    kind: str, posted: list[PostedPart]
) -> list[TextPart | RefusalPart | ReasoningPart]:
    texts = [part for part in posted if isinstance(part, (TextPart, RefusalPart, ReasoningPart))]
    return [part for part in texts if _shown_as(part.type) == kind]


def _quotes_ending_in(text: str, entries: list[Entry]) -> list[str]:
    """The token's copy of each entry's text, or nothing if the client's text is not their end.

    A Chat client may drop the reasoning, and Node's helper keeps only its last delta.
    """
    quotes = [entry.content for entry in entries if isinstance(entry.content, str)]
    return quotes if len(quotes) == len(entries) and "".join(quotes).endswith(text) else []


def _cut_to_sizes(text: str, entries: list[Entry]) -> list[str]:
    """The text of each entry, or nothing if their sizes don't add up to it."""
    bounds = [0, *accumulate([entry.size for entry in entries])]
    if bounds[-1] != len(text):
        return []
    return [text[start:end] for start, end in pairwise(bounds)]
