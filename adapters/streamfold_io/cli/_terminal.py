"""The view for a terminal: a window on the end of the stream, and afterwards the whole result.

Text reaches rich only as `Text` or segments, in which it reads no markup.
"""

import re
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from time import monotonic
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.pretty import Pretty
from rich.segment import Segment, Segments
from rich.style import Style
from rich.text import Text

from streamfold import Partial, ReplyStream, Reset, StreamfoldError, Valid

from ._json import dump, plain_value
from ._session import Event, Session
from ._status import report
from ._summary import summarize
from ._text import Run, heading, outline, transcribe, visible

_FRAMES_PER_SECOND = 15
_STEP_CHARS = 2000
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_SEPARATOR = " · "
# Each group is named for its style. rich's own highlighter takes seconds over a large result.
_STRING = r'"(?:[^"\\]|\\.)*+"'
_JSON_TOKEN = re.compile(
    rf'(?P<cyan>{_STRING}(?=:))|(?P<green>{_STRING})|(?P<magenta>[\w.+-]+)|(?P<none>[^"\w-]+)'
)


class Screen:
    """What there is to see of a stream's first choice so far. Only its end is laid out.

    A thread draws the frames, so the screen keeps up while the reader waits for input. That thread
    may not touch the stream's own machine, so the events are folded again here.
    """

    def __init__(self, console: Console) -> None:
        self._console = console
        self._lock = threading.Lock()
        self._replay = ReplyStream("text")
        self._partial: Partial | None = None
        self._started = monotonic()
        self._activity = "waiting"

    def take(self, event: Event) -> None:
        # A failure here only stops the live view. The stream itself gives the verdict.
        with self._lock, suppress(StreamfoldError):
            if event.type not in ("keep-alive", "reply-start"):
                self._activity = "streaming"
            if isinstance(event, Reset) and event.kind != "reasoning":
                self._partial = None
            if isinstance(event, Partial):
                self._partial = event
            elif event.type not in ("item", "done", "reply-done"):
                self._replay.receive_event(event)
                deque(self._replay.events(), maxlen=0)

    def draw_frame(self) -> Text:
        # A frame as tall as the window would scroll, and could not be erased.
        height = max(self._console.height - 2, 0)
        with self._lock:
            rows = list(islice(self._rows_upward(height), height))
        seconds = monotonic() - self._started
        spinner = _SPINNER[int(seconds * 10) % len(_SPINNER)]
        status = Text(f"{spinner} {self._activity}{_SEPARATOR}{seconds:.1f} s", "dim")
        return Text("\n", no_wrap=True, overflow="crop").join([*reversed(rows), status])

    def _rows_upward(self, height: int) -> Iterator[Text]:
        for line in self.lines_upward(self._console.width, height):
            yield from reversed(self._wrap(line))

    def lines_upward(self, width: int, height: int) -> Iterator[Text]:
        """From the last line to the first. Those that fit a window of this size are exact."""
        parts = self._replay.reply.parts
        if self._partial is None:
            runs = list(outline(parts, unfinished="tool call"))
        else:  # The value replaces the text that it is read from.
            other_parts = [part for part in parts if part.type != "text"]
            runs = _above_object(outline(other_parts, unfinished="tool call"))
            end, _ = _last_members(self._partial.value, width, height)
            for line in reversed(dump(end, indent="\n").split("\n")):
                yield Text.assemble(*_highlight(line))
        for text, style in reversed(runs):
            shown = visible(_last_chars(text, width * height))
            lines = shown.split("\n")[:-1]  # Every run ends in a newline.
            for line in reversed(lines):
                yield Text(line, style)

    def _wrap(self, text: Text) -> list[Text]:
        """Wrap under the line's own indentation."""
        spaces = len(text.plain) - len(text.plain.lstrip(" "))
        indent = min(spaces, self._console.width // 2)
        rows = text[spaces:].wrap(self._console, self._console.width - indent, overflow="fold")
        return [Text(" " * indent) + row for row in rows]


def draw(session: Session, console: Console | None = None, *, as_python: bool = False) -> None:
    """With `as_python`, an object is shown in the end as the value that a program would get."""
    console = console or Console()
    screen = Screen(console)
    live = Live(
        console=console,
        get_renderable=screen.draw_frame,
        refresh_per_second=_FRAMES_PER_SECOND,
        transient=True,
    )
    with session, live:
        console.show_cursor()  # Hidden, it would stay so after Ctrl-Z or a kill.
        for event in session:
            screen.take(event)
    facts = summarize(session)  # Before the result is printed, which takes time of its own.
    if session.failure is None and isinstance(session.last, Valid):
        _print_object(console, session.last, as_python)
    else:
        _print(console, transcribe(session.reply))
    report(session.failure)
    _print_facts(console, _verdict(session), facts)


def _print_object(console: Console, done: Valid[Any], as_python: bool) -> None:
    reasoning = outline([part for part in done.reply.parts if part.type == "reasoning"])
    _print(console, [(visible(text), style) for text, style in _above_object(reasoning)])
    if as_python:
        console.print(Pretty(done.value, indent_size=2))
    else:
        json_text = dump(plain_value(done), indent="\n")
        _print(console, _highlight(json_text + "\n"))


def _verdict(session: Session) -> Text:
    if session.failure is not None:
        return Text.styled("✗ no result", "bold red")
    if isinstance(session.last, Valid):
        return Text.styled("✓ valid", "bold green")
    return Text.styled("✓ done", "bold green")


def _print_facts(console: Console, verdict: Text, facts: list[str]) -> None:
    """They follow the verdict, as in "✓ done · 3 tokens in". A line breaks only between two."""
    line = verdict
    for fact in facts:
        if line.cell_len + len(_SEPARATOR + fact) <= console.width:
            line.append(_SEPARATOR + fact, "dim")
        else:
            console.print(line)
            line = Text.styled(f"  {fact}", "dim")
    console.print(line)


def _print(console: Console, runs: Iterable[Run]) -> None:
    """As it came, with tabs and no wrapping, so that it can be copied from the terminal."""
    segments = [Segment(text, Style.parse(style)) for text, style in runs]
    console.print(Segments(segments), soft_wrap=True)


def _above_object(runs: Iterable[Run]) -> list[Run]:
    above = list(runs)
    return [*above, heading("object")] if above else []


def _highlight(json_text: str) -> Iterator[Run]:
    return ((token[0], token.lastgroup or "none") for token in _JSON_TOKEN.finditer(json_text))


def _last_chars(text: str, count: int) -> str:
    """At least `count`. The cut moves in big steps, so that the lines don't wrap anew each time."""
    spare = max(0, len(text) - count)
    cut = spare - spare % _STEP_CHARS
    return text[cut:]


def _last_members(value: Any, width: int, rows: int) -> tuple[Any, int]:
    """As much of a JSON value's end as fills `rows` rows, and the rows that it leaves empty."""
    if isinstance(value, str):
        rows_filled = 1 + len(value) // width
        return _last_chars(value, width * rows), rows - rows_filled
    if not isinstance(value, dict | list):
        return value, rows - 1
    kept: list[tuple[Any, Any]] = []
    keys = value if isinstance(value, dict) else range(len(value))
    for key in reversed(keys):
        if rows <= 0:
            break
        member, rows = _last_members(value[key], width, rows)
        kept.insert(0, (key, member))
    if isinstance(value, list):
        return [member for _, member in kept], rows - 1
    return {_last_chars(key, _STEP_CHARS): member for key, member in kept}, rows - 1
