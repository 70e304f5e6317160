"""A part of a reply while it is being written."""

from __future__ import annotations

import enum
from typing import Any, final

from .._reply import OtherContent, Part, PartKind


class SpanState(enum.Enum):
    """Only `ChoiceWriter` changes it. A closed span waits again if its part grows."""

    NEW = enum.auto()
    WAITING = enum.auto()
    BLANK = enum.auto()
    """An open call whose arguments are held back, since they may yet turn out to be `null`."""
    OPEN = enum.auto()
    CLOSED = enum.auto()
    WITHDRAWN = enum.auto()


@final
class Span:
    """One part of a reply, as a `ReplyFormat` sees it between `open` and `close`."""

    kind: PartKind
    choice: int
    id: str
    """Unique to this span, in every response."""
    call_id: str
    """The model's id for a call, or a made-up one if that was missing or taken."""
    name: str
    """The tool that a call is for."""
    item_id: str | None
    """The vendor's id for the item that holds the part, if it has one."""
    part: Part | None
    """The finished part. A call that is closed without one was cut off, and must not run."""
    text: str
    """From `close` on, all of the part's text or arguments that has been sent."""
    start: int
    """Where in `text` the last `open` came. A part that another interrupts opens again."""
    rank: int
    """The place in the order of opening, from 1. It is 0 for a part that showed nothing."""
    prefix: bytes
    """If `open` sets this, each delta goes as JSON between it and `suffix`, without `delta`."""
    suffix: bytes

    def __init__(self, kind: PartKind, part_index: int = 0) -> None:
        self.kind = kind
        self.choice = self.start = self.rank = 0
        self.id = self.call_id = self.name = self.text = ""
        self.item_id = self.part = None
        self.prefix = self.suffix = b""
        self._state = SpanState.NEW
        self._part_index = part_index
        self._model_id: str | None = None
        self._held: list[str] = []

    @property
    def content(self) -> OtherContent:
        """The part of a span whose kind is `OTHER`."""
        assert isinstance(self.part, OtherContent)
        return self.part

    def own_data(self, dialect: str) -> dict[str, Any] | None:
        """The finished part's vendor data, if it came from `dialect` and opened only once."""
        vendor = None if self.part is None or self.start else self.part.vendor
        return vendor.data if vendor is not None and vendor.dialect == dialect else None
