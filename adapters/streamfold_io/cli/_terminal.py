"""The views for a terminal: a window on the end of the stream, and afterwards the whole result."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.pretty import Pretty
from rich.segment import Segment, Segments
from rich.style import Style
from rich.text import Text
from rich.theme import Theme

from streamfold import Choice, ReasoningPart, Reply, Valid

from ._screen import Screen, highlight
from ._session import Event, Outcome, View, report_failure
from ._text import HEADING_STYLE, dump, heading, plain_value, transcribe

FRAMES_PER_SECOND = 15

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_SEPARATOR = " · "
_THEME = Theme({"json.key": "cyan", "json.brace": "none", "json.number": "magenta"})


class TerminalView(View):
    """A thread draws the frames, so the screen keeps up while the reader waits for input.

    Text reaches rich only as `Text` or segments, in which it reads no markup.
    """

    def __init__(self, console: Console | None = None) -> None:
        self.console = console or Console()
        self.console.push_theme(_THEME)
        self._screen = Screen()
        self._lock = threading.Lock()
        self._started = monotonic()
        self._activity = "waiting"

    @contextmanager
    def streaming(self) -> Iterator[None]:
        self._started = monotonic()
        with Live(
            console=self.console,
            get_renderable=self.draw_frame,
            refresh_per_second=FRAMES_PER_SECOND,
            transient=True,
        ):
            # Hidden, the cursor would stay so after Ctrl-Z or a kill.
            self.console.show_cursor()
            yield

    def show(self, event: Event) -> None:
        with self._lock:
            self._screen.take(event)
        if event.type not in ("keep-alive", "reply-start"):
            self._activity = "streaming"

    def draw_frame(self) -> Text:
        # A frame as tall as the window would scroll, and could not be erased.
        height = self.console.height - 2
        rows: list[Text] = []
        with self._lock:
            for line in self._screen.lines_upward(self.console.width, max(height, 0)):
                if len(rows) >= height:
                    break
                rows += reversed(self._wrap(line))
        seconds = monotonic() - self._started
        spinner = _SPINNER[int(seconds * 10) % len(_SPINNER)]
        status = Text(f"{spinner} {self._activity}{_SEPARATOR}{seconds:.1f} s", "dim")
        return Text("\n", no_wrap=True, overflow="crop").join([*reversed(rows[:height]), status])

    def finish(self, outcome: Outcome) -> None:
        if outcome.valid is None:
            self._print(transcribe(outcome.reply))
        else:
            if reasoning := list(transcribe(_only_reasoning(outcome.reply))):
                self._print([*reasoning, (heading("object"), HEADING_STYLE)])
            self.print_value(outcome.valid)
        if outcome.failure is not None:
            report_failure(outcome.failure)
        self._print_summary(outcome)

    def print_value(self, valid: Valid[Any]) -> None:
        text = highlight(dump(plain_value(valid), indent="\n"))
        self.console.print(Segments(text.render(self.console, end="\n")), soft_wrap=True)

    def _print(self, runs: Iterable[tuple[str, str]]) -> None:
        """As it came, with tabs and no wrapping, so that it can be copied from the terminal."""
        segments = [Segment(f"{text}\n", Style.parse(style or "none")) for text, style in runs]
        self.console.print(Segments(segments), soft_wrap=True)

    def _print_summary(self, outcome: Outcome) -> None:
        if outcome.failure is not None:
            line = Text.styled("✗ no result", "bold red")
        else:
            line = Text.styled("✓ valid" if outcome.valid else "✓ done", "bold green")
        for fact in outcome.summarize():
            fact_fits = line.cell_len + len(_SEPARATOR + fact) <= self.console.width
            if not fact_fits:
                self.console.print(line)
                line = Text()
            line.append(f"{_SEPARATOR if fact_fits else '  '}{fact}", "dim")
        self.console.print(line)

    def _wrap(self, text: Text) -> list[Text]:
        """Wrap under the line's own indentation."""
        spaces = len(text.plain) - len(text.plain.lstrip(" "))
        indent = min(spaces, self.console.width // 2)
        rows = text[spaces:].wrap(self.console, self.console.width - indent, overflow="fold")
        return [Text(" " * indent) + row for row in rows]


def _only_reasoning(reply: Reply) -> Reply:
    parts = tuple(part for part in reply.parts if isinstance(part, ReasoningPart))
    return Reply(choices=(Choice(parts=parts),))


class DemoTerminalView(TerminalView):
    """Ends with the Python value in place of its JSON, since that is what a program would get."""

    def introduce(self, introduction: str) -> None:
        self.console.print(introduction, style="dim", end="\n\n", markup=False, highlight=False)

    def print_value(self, valid: Valid[Any]) -> None:
        self.console.print(Pretty(valid.value, indent_size=2))
