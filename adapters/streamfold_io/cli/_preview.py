"""What there is to see of a stream so far.

An event costs its own size. Only the last lines are kept, and each is short, so a frame costs the
size of the window however long the reply is.
"""

from collections import deque
from collections.abc import Iterator

from streamfold import (
    OtherContent,
    Partial,
    ReasoningDelta,
    RefusalDelta,
    Reset,
    TextDelta,
    ToolCallDelta,
    ToolCallStart,
)

from ._escapes import visible
from ._layout import Layout
from ._session import Event
from ._transcript import TEXT_STYLES, Piece, heading

_MAX_LINES = 300
_MAX_LINE_CHARS = 2000


class _Pane:
    """The last lines of one part of the reply."""

    def __init__(self, kind: str, title: Piece | None = None) -> None:
        self.kind = kind
        self._lines: deque[list[Piece]] = deque([[]], _MAX_LINES)
        self._room = _MAX_LINE_CHARS
        if title is not None:
            self.write(title)

    def write(self, piece: Piece) -> None:
        text, style = piece
        for number, line in enumerate(text.split("\n")):
            if number:
                self._break_line()
            start = 0
            while start < len(line):
                if not self._room:
                    self._break_line()
                fitting = line[start : start + self._room]
                self._lines[-1].append((fitting, style))
                self._room -= len(fitting)
                start += len(fitting)

    def lines_upward(self, ending: list[Piece]) -> Iterator[list[Piece]]:
        """From the last line to the first, as if `ending` had been written too."""
        lines = reversed(self._lines)
        last = _Pane(self.kind)
        last._lines[0] += next(lines)
        for piece in ending:
            last.write(piece)
        yield from filter(None, reversed(last._lines))
        yield from lines

    def _break_line(self) -> None:
        self._lines.append([])
        self._room = _MAX_LINE_CHARS


class Preview:
    """Follows choice 0. In an object's stream, the value replaces its text once it shows."""

    def __init__(self) -> None:
        self._panes: list[_Pane] = []
        self._calls: dict[int | None, _Pane] = {}
        self._partial: Partial | None = None
        self._layout: Layout | None = None

    def take(self, event: Event) -> None:
        if getattr(event, "choice", 0) != 0:
            return
        match event:
            case Partial():
                self._follow(event)
            case TextDelta() if self._partial is None:
                self._write("commentary" if event.commentary else "text", event.delta)
            case ReasoningDelta():
                self._write("reasoning", event.delta)
            case RefusalDelta():
                self._write("refusal", event.delta)
            case ToolCallStart():
                self._calls[event.index] = _Pane("tool-call", heading("tool call", event.name))
                self._panes.append(self._calls[event.index])
            case ToolCallDelta():
                self._calls[event.index].write((visible(event.delta), ""))
            case OtherContent():
                self._panes.append(_Pane("other", heading("other", event.kind)))
            case Reset():
                self._reset(event)

    def lines_upward(self) -> Iterator[list[Piece]]:
        for pane in reversed(self._panes):
            ending = self._layout.ending() if self._layout and pane.kind == "object" else []
            yield from pane.lines_upward([(text, f"{style} dim") for text, style in ending])

    def _write(self, kind: str, text: str) -> None:
        if not self._panes or self._panes[-1].kind != kind:
            needs_title = kind != "text" or bool(self._panes)
            self._panes.append(_Pane(kind, heading(kind) if needs_title else None))
        self._panes[-1].write((visible(text), TEXT_STYLES[kind]))

    def _follow(self, partial: Partial) -> None:
        layout = self._layout
        if layout is None or not all(map(layout.apply, partial.patch(self._partial))):
            self._drop("text", "object")
            pane = _Pane("object", heading("object") if self._panes else None)
            self._panes.append(pane)
            self._layout = Layout(pane.write, partial.value)
        self._partial = partial

    def _reset(self, reset: Reset) -> None:
        if reset.kind != "reasoning":
            self._partial = self._layout = None
            self._drop("object")
        if reset.kind in TEXT_STYLES:
            self._drop(reset.kind)
            if reset.kept:
                self._write(reset.kind, reset.kept)
        elif reset.kind == "tool-call" and reset.index in self._calls:
            self._panes.remove(self._calls.pop(reset.index))
        elif reset.kind == "other":
            self._drop("other")

    def _drop(self, *kinds: str) -> None:
        self._panes = [pane for pane in self._panes if pane.kind not in kinds]
