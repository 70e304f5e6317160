"""Text that grows by small pieces, in linear time and little memory.

Pieces gather in a short `tail`, which moves to the append-only `head` when it is full. So
`(head, settled, tail)` is a snapshot: it never changes, and any thread may read it.
"""

from bisect import bisect_right
from typing import Final, final

# Copying this much on each append costs less than keeping one string object per piece.
_TAIL_CHARS: Final = 400


@final
class Segments:
    """An append-only run of strings, read as one."""

    __slots__ = ("_joined", "_starts", "segments")

    def __init__(self) -> None:
        self.segments: list[str] = []
        self._starts: list[int] = []
        self._joined = ""

    def add(self, start: int, segment: str) -> None:
        self.segments.append(segment)
        self._starts.append(start)

    def slice(self, start: int, stop: int) -> str:
        pieces: list[str] = []
        index: int = bisect_right(self._starts, start) - 1
        while start < stop:
            offset = self._starts[index]
            piece = self.segments[index][start - offset : stop - offset]
            pieces.append(piece)
            start += len(piece)
            index += 1
        return "".join(pieces)

    def prefix(self, stop: int) -> str:
        joined = self._joined
        if len(joined) < stop:
            joined = self._joined = joined + self.slice(len(joined), stop)
        return joined if len(joined) == stop else joined[:stop]


def snapshot_slice(head: Segments | None, settled: int, tail: str, start: int, stop: int) -> str:
    """A slice of a snapshot, at the cost of the slice alone."""
    if head is None or start >= settled:
        return tail[start - settled : stop - settled]
    if stop <= settled:
        return head.slice(start, stop)
    return head.slice(start, settled) + tail[: stop - settled]


@final
class TextBuffer:
    __slots__ = ("head", "settled", "tail")

    def __init__(self) -> None:
        self.head: Segments | None = None
        self.settled = 0
        self.tail = ""

    def size(self) -> int:
        return self.settled + len(self.tail)

    def append(self, piece: str) -> None:
        tail = self.tail
        if len(tail) == 0:
            self.tail = piece
        elif len(tail) + len(piece) <= _TAIL_CHARS:
            self.tail = tail + piece
        elif len(piece) > 0:
            if self.head is None:
                self.head = Segments()
            self.head.add(self.settled, tail)
            self.settled += len(tail)
            self.tail = piece

    def slice(self, start: int, stop: int) -> str:
        return snapshot_slice(self.head, self.settled, self.tail, start, stop)

    def text(self) -> str:
        """The whole text, which then takes the place of its pieces. Snapshots stay good."""
        if self.head is not None:
            self.tail = "".join([*self.head.segments, self.tail])
            self.head = None
            self.settled = 0
        return self.tail

    def take(self) -> str:
        """Return the text and start afresh."""
        text = self.text()
        self.tail = ""
        return text
