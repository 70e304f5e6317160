"""Previews of a tool call's arguments, which most callers never read."""

from collections.abc import Callable
from typing import Any, final

from ..._base.json.cursor import Cursor
from ..._base.json.text import TextBuffer
from ..._base.limits import Limits
from ._parser import PartialParser, guided_parser
from ._snapshot import Partial


@final
class PreviewGuide:
    """The schema that a tool was declared with. Its cursor is made only if a preview is read."""

    def __init__(self, schema: object, make_cursor: Callable[[], Cursor | None]) -> None:
        self.make_cursor = make_cursor
        self._schema = schema

    def has_schema(self, schema: object) -> bool:
        """`PydanticSchema(Place)` counts as `Place` too."""
        declared = self._schema
        return bool(declared == schema or getattr(declared, "type", declared) == schema)


@final
class LazyPreview:
    """Previews of a growing text that cost nothing until one is asked for.

    Read in order, they need one parse. The first step backwards starts a second, which keeps the
    snapshot of every delta that it passes.
    """

    def __init__(self, text: TextBuffer, limits: Limits, guide: PreviewGuide | None) -> None:
        self.guide = guide
        self._text = text
        self._limits = limits
        self._ends: list[int] = []
        self._parser: PartialParser | None = None
        self._passed = 0
        """How many deltas the parser has read."""
        self._kept: list[Partial[Any] | None] | None = None

    def end_delta(self) -> int:
        """Note that a delta ends here, and return the number by which `at` knows it."""
        self._ends.append(self._text.size())
        return len(self._ends) - 1

    def at(self, delta: int) -> Partial[Any] | None:
        """The preview of the text up to the end of a delta. Raises `LimitError`."""
        if self._kept is not None and delta < self._passed:
            return self._kept[delta]
        if self._parser is None or delta < self._passed:
            if self._parser is not None:  # The first step backwards.
                self._kept = []
            cursor = None if self.guide is None else self.guide.make_cursor()
            self._parser = guided_parser(self._limits, cursor)
            self._passed = 0
        partial = None
        while self._passed <= delta:
            partial = self._pass_next_delta(self._parser)
        return partial

    def _pass_next_delta(self, parser: PartialParser) -> Partial[Any] | None:
        start = self._ends[self._passed - 1] if self._passed > 0 else 0
        piece = self._text.slice(start, self._ends[self._passed])
        partial = parser.feed(piece) or parser.partial
        self._passed += 1
        if self._kept is not None:
            self._kept.append(partial)
        return partial
