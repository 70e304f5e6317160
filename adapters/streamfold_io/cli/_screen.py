"""What there is to see of a stream so far.

An event costs its own size, and a frame costs the size of the window: only the end of each text is
kept, and only the end of the object is drawn.
"""

from collections.abc import Iterator
from typing import Any

import attrs
from rich.highlighter import JSONHighlighter
from rich.text import Text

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

from ._session import Event
from ._text import HEADING_STYLE, TEXT_STYLES, dump, heading, visible

_KEPT_CHARS = 40_000  # More than a window holds.
_STEP_CHARS = 2000


@attrs.define(eq=False)
class _Pane:
    """The end of one part of the reply."""

    kind: str
    title: str | None
    text: str = ""

    def write(self, text: str) -> None:
        self.text = _last_chars(self.text + visible(text), _KEPT_CHARS)


class Screen:
    """Follows choice 0. In an object's stream, the value replaces its text once it shows."""

    def __init__(self) -> None:
        self._panes: list[_Pane] = []
        self._calls: dict[int | None, _Pane] = {}
        self._partial: Partial | None = None

    def take(self, event: Event) -> None:
        if getattr(event, "choice", 0) != 0:
            return
        match event:
            case Partial():
                if self._partial is None:
                    self._drop("text")
                    self._panes.append(_Pane("object", heading("object") if self._panes else None))
                self._partial = event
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
                self._calls[event.index].write(event.delta)
            case OtherContent():
                self._panes.append(_Pane("other", heading("other", event.kind)))
            case Reset():
                self._reset(event)

    def lines_upward(self, width: int, height: int) -> Iterator[Text]:
        """From the last line to the first. Those that fit a window of this size are exact."""
        for pane in reversed(self._panes):
            if pane.kind == "object" and self._partial is not None:
                end, _ = _last_members(self._partial.value, width, height)
                yield from map(highlight, reversed(dump(end, indent="\n").split("\n")))
            elif pane.text:
                for line in reversed(pane.text.removesuffix("\n").rsplit("\n", height)):
                    yield Text(_last_chars(line, width * height), TEXT_STYLES.get(pane.kind, ""))
            if pane.title is not None:
                yield Text(pane.title[-_STEP_CHARS:], HEADING_STYLE)

    def _write(self, kind: str, text: str) -> None:
        if not self._panes or self._panes[-1].kind != kind:
            needs_title = kind != "text" or bool(self._panes)
            self._panes.append(_Pane(kind, heading(kind) if needs_title else None))
        self._panes[-1].write(text)

    def _reset(self, reset: Reset) -> None:
        if reset.kind != "reasoning":
            self._partial = None
            self._drop("object")
        if reset.kind in TEXT_STYLES:
            self._drop(reset.kind)
            if reset.kept:
                self._write(reset.kind, reset.kept)
        elif reset.kind == "tool-call" and reset.index in self._calls:
            self._panes.remove(self._calls.pop(reset.index))
        elif reset.kind == "other":
            self._drop("other")

    def _drop(self, kind: str) -> None:
        self._panes = [pane for pane in self._panes if pane.kind != kind]


def highlight(json_text: str) -> Text:
    return JSONHighlighter()(json_text)


def _last_chars(text: str, count: int) -> str:
    """At least `count`. The cut moves in big steps, so that the lines don't wrap anew each time."""
    return text[max(0, len(text) - count) // _STEP_CHARS * _STEP_CHARS :]


def _last_members(value: Any, width: int, rows: int) -> tuple[Any, int]:
    """As much of a JSON value's end as fills `rows` rows, and the rows that it leaves empty."""
    if isinstance(value, str):
        return _last_chars(value, width * rows), rows - 1 - len(value) // width
    if not isinstance(value, dict | list):
        return value, rows - 1
    kept: list[tuple[Any, Any]] = []
    for key in reversed(value if isinstance(value, dict) else range(len(value))):
        if rows <= 0:
            break
        member, rows = _last_members(value[key], width, rows)
        kept.insert(0, (key, member))
    if isinstance(value, list):
        return [member for _, member in kept], rows - 1
    return {_last_chars(key, _STEP_CHARS): member for key, member in kept}, rows - 1
