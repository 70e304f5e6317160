"""Validates the values at the watched paths, and notices when the whole can no longer be valid."""

from __future__ import annotations

import math
from typing import final

from ..._base.json.cursor import Cursor, Misfit, NoValue
from ..._base.json.paths import Path, Pattern
from ..._base.json.text import TextBuffer
from ..._errors import Issue, SchemaValidationError
from ..._events import Item
from ..partial import Container, Watcher


@final
class _WatchedValue:
    """A watched value's path, and where its text starts and stops."""

    def __init__(self, path: Path, start: int, stop: int) -> None:
        self.path = path
        self.start = start
        self.stop = stop


def _path_of(node: Container, step: str | int) -> Path:
    return () if node.parent is None else (*node.path(), step)


@final
class _Level:
    """An open container: the watched paths that lead into it, and the items that wait for it."""

    def __init__(self, patterns: list[Pattern]) -> None:
        self.patterns = patterns
        self.waiting: list[_WatchedValue] = []

    def ends_at(self, step: str | int) -> bool:
        return any(len(pattern) == 1 and _fits(pattern, step) for pattern in self.patterns)

    def below(self, step: str | int) -> _Level:
        patterns = self.patterns
        return _Level([each[1:] for each in patterns if len(each) > 1 and _fits(each, step)])


def _prefixes_of(path: Path) -> list[Path]:
    return [path[: size + 1] for size in range(len(path))]


def _fits(pattern: Pattern, step: str | int) -> bool:
    first: object = pattern[0]
    return first is ... or first == step


@final
class Checker(Watcher):
    """An item that depends on what is still to come waits for a tag, or for a closing bracket."""

    def __init__(
        self, text: TextBuffer, origin: int, watch: list[Pattern], fails_fast: bool
    ) -> None:
        self.ready: list[Item] = []
        self.misfit: Issue | None = None
        """With `fails_fast`, the first reason why the value can no longer be valid."""
        self.overridden: dict[Path, list[str]] = {}
        """For each object, the keys that another key for the same slot overrode."""
        self._text = text
        self._origin = origin
        self._fails_fast = fails_fast
        # The tree's top holds the root at index 0.
        self._levels = [_Level([(0, *pattern) for pattern in watch])]

    def drop(self, overridden: dict[Path, list[str]]) -> None:
        """Take out the ready items that lie at or below an overridden key."""
        lost = {(*path, key) for path, keys in overridden.items() for key in keys}
        self.ready = [item for item in self.ready if lost.isdisjoint(_prefixes_of(item.path))]

    def root_began(self) -> None:
        self.ready = []

    def opened(self, node: Container, step: str | int, cursor: Cursor, kind: str) -> None:
        if self._fails_fast:
            self._note(node, step, cursor.start_misfit(kind))
        if kind != "string":
            self._levels.append(self._levels[-1].below(step))

    def looks_inside(self) -> bool:
        return self._fails_fast or len(self._levels[-1].patterns) > 0

    def scalar_closed(
        self, node: Container, step: str | int, cursor: Cursor, value: object, start: int, stop: int
    ) -> None:
        level = self._levels[-1]
        if len(level.patterns) > 0 and level.ends_at(step):
            self._validate(cursor, _WatchedValue(_path_of(node, step), start, stop))
        if not self._fails_fast:
            return
        if not isinstance(value, float):
            self._note(node, step, cursor.scalar_misfit(value))
        elif math.isfinite(value):  # Only the final validation can judge a number such as 1e999.
            self._note(node, step, cursor.scalar_misfit(value, self._slice(start, stop)))

    def narrowed(self, node: Container, step: str | int, is_repeat: bool) -> None:
        level = self._levels[-1]
        if is_repeat and self._fails_fast:
            self._note(node, step, ((), "is given twice, for different branches of the schema"))
        if is_repeat or node.cursor is None:
            return
        waiting = level.waiting
        level.waiting = []
        for span in waiting:
            cursor = node.cursor
            for inner_step in span.path[node.depth - 1 :]:
                cursor = cursor.child(inner_step)
            self._validate(cursor, span)

    def container_closed(
        self, node: Container, step: str | int, cursor: Cursor, inner: Container, stop: int
    ) -> None:
        level = self._levels.pop()
        if inner.keys is not None and len(level.patterns) > 0:
            self._note_overridden(node, step, cursor.overridden(inner.keys))
        if len(level.waiting) > 0:
            self._settle(level.waiting, cursor, self._slice(inner.start, stop), node.depth)
        if self._levels[-1].ends_at(step):
            self._validate(cursor, _WatchedValue(_path_of(node, step), inner.start, stop))
        if self._fails_fast:
            contents = len(inner.values) if inner.members is None else inner.members
            self._note(node, step, cursor.end_misfit(contents))

    def _note_overridden(self, node: Container, step: str | int, keys: list[str]) -> None:
        # An object that comes again under a repeated key must clear what its first coming noted.
        if len(keys) > 0 or len(self.overridden) > 0:
            self.overridden[_path_of(node, step)] = keys

    def _settle(self, waiting: list[_WatchedValue], cursor: Cursor, text: str, depth: int) -> None:
        """Validate the items that waited for the container at `depth`, or pass them outwards."""
        results = cursor.validate_within(text, [span.path[depth:] for span in waiting])
        if results is None:
            self._levels[-1].waiting += waiting
            return
        for span, result in zip(waiting, results, strict=True):
            self._deliver(span.path, result)

    def _slice(self, start: int, stop: int) -> str:
        return self._text.slice(self._origin + start, self._origin + stop)

    def _validate(self, cursor: Cursor, span: _WatchedValue) -> None:
        result = cursor.validate(self._slice(span.start, span.stop))
        if result is NoValue.PENDING:
            self._levels[-1].waiting.append(span)
        else:
            self._deliver(span.path, result)

    def _deliver(self, path: Path, result: object) -> None:
        if isinstance(result, SchemaValidationError):
            issues = [Issue(path + issue.path, issue.message) for issue in result.issues]
            self.ready.append(Item(path, None, SchemaValidationError(issues)))
        elif result is not NoValue.OMITTED:
            self.ready.append(Item(path, result))

    def _note(self, node: Container, step: str | int, misfit: Misfit | None) -> None:
        if misfit is not None and self.misfit is None:
            path_below, message = misfit
            self.misfit = Issue(_path_of(node, step) + path_below, message)
