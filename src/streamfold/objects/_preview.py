"""What the schema makes of the answer while it is written: partials, items and the first misfit.

The finder says where the answer starts. Two watchers follow its tree: one validates the values
at the watched paths, and one notices when the whole can no longer be valid.
"""

from __future__ import annotations

import math
from typing import Final, TypeAlias, final

import msgspec

from .._errors import Issue, SchemaValidationError
from .._events import Item, Reset
from .._json.cursor import Cursor, Misfit, NoValue
from .._json.paths import Path, Pattern
from .._json.text import TextBuffer
from .._limits import Limits
from .._machine import Outbox
from ..partial._container import Container
from ..partial._grammar import Grammar
from ..partial._tree import Tree, Watcher

_Span: TypeAlias = tuple[Path, int, int]
"""A value's path, and where its text starts and stops."""

_VOID: Final = Reset("preview")
_decode_exactly: Final = msgspec.json.Decoder(float_hook=msgspec.Raw).decode


@final
class Previewer:
    """`text` is all that the model wrote. A request may have put the root under `wrapper`."""

    def __init__(
        self,
        outbox: Outbox,
        limits: Limits,
        cursor: Cursor,
        wrapper: str | None,
        watch: list[Pattern],
        fail_fast: bool,
    ) -> None:
        self.text = TextBuffer()
        self.fails_fast = fail_fast
        no_objects = fail_fast and wrapper is None and cursor.start_misfit("object") is not None
        self.takes_only_arrays = no_objects and cursor.start_misfit("array") is None
        self._outbox = outbox
        self._limits = limits
        self._cursor = cursor
        self._wrapper = wrapper
        self._watch = watch
        self._tree: Tree | None = None
        self._items: _ItemWatcher | None = None
        self._misfits: _MisfitWatcher | None = None
        self._has_shown = False
        self._shown_root = 0

    def blank_copy(self) -> Previewer:
        return Previewer(
            self._outbox, self._limits, self._cursor, self._wrapper, self._watch, self.fails_fast
        )

    def release(self) -> None:
        self.text.take()
        self._tree = self._items = self._misfits = None

    @property
    def misfit(self) -> Issue | None:
        return None if self._misfits is None else self._misfits.issue

    def begin(self, start: int) -> Grammar:
        """The grammar for a value at `start` in the text, which takes the place of any before."""
        tree = self._tree = Tree(self._limits, self._cursor, self._wrapper)
        self._shown_root = 0
        if len(self._watch) > 0:
            self._items = _ItemWatcher(self.text, start, self._watch)
            tree.watchers.append(self._items)
        if self.fails_fast:
            self._misfits = _MisfitWatcher(self.text, start)
            tree.watchers.append(self._misfits)
        return Grammar(self._limits, tree)

    def show(self) -> None:
        """Send what is new."""
        tree = self._tree
        if tree is None:
            return
        partial = tree.take_change()
        if partial is not None:
            if self._shown_root != tree.roots:
                self.withdraw()
                self._shown_root = tree.roots
            self._has_shown = True
            self._outbox.put(partial)
        if self._items is not None and len(self._items.ready) > 0:
            for item in self._items.ready:
                self._outbox.put(item)
            self._items.ready = []

    def withdraw(self) -> None:
        if self._has_shown:
            self._has_shown = False
            self._outbox.put(_VOID)

    def settle_repeated_keys(self, json: str) -> None:
        """Of two keys for one slot, one wins. It can't make good what `fail_fast` would stop."""
        is_repeated = self._tree is not None and self._tree.has_repeated_key
        if is_repeated:
            checked = Previewer(Outbox(), self._limits, self._cursor, self._wrapper, [], True)
            checked._read_whole(json)
            if checked.misfit is not None:
                raise SchemaValidationError([checked.misfit])
        if self._items is not None and (is_repeated or len(self._items.overridden) > 0):
            # Items that were sent from the losing keys are no part of the answer.
            self.withdraw()
            settled = self.blank_copy()
            settled._read_whole(msgspec.json.encode(_decode_exactly(json)).decode())
            if settled._items is not None:
                settled._items.drop(self._items.overridden)
            settled.show()

    def _read_whole(self, json: str) -> None:
        self.text.append(json)
        self.begin(0).feed(json)


def _path_of(node: Container, step: str | int) -> Path:
    return () if node.parent is None else (*node.path(), step)


@final
class _Level:
    """An open container: the watched paths that lead into it, and the items that wait for it."""

    def __init__(self, patterns: list[Pattern]) -> None:
        self.patterns = patterns
        self.waiting: list[_Span] = []

    def ends_at(self, step: str | int) -> bool:
        return any(len(pattern) == 1 and _fits(pattern, step) for pattern in self.patterns)

    def below(self, step: str | int) -> _Level:
        patterns = self.patterns
        return _Level([each[1:] for each in patterns if len(each) > 1 and _fits(each, step)])


def _fits(pattern: Pattern, step: str | int) -> bool:
    first: object = pattern[0]
    return first is ... or first == step


@final
class _ItemWatcher(Watcher):
    """An item that depends on what is still to come waits for a tag, or for a closing bracket."""

    def __init__(self, text: TextBuffer, origin: int, watch: list[Pattern]) -> None:
        self.ready: list[Item] = []
        self.overridden: dict[Path, list[str]] = {}
        """For each object, the keys that another key for the same slot overrode."""
        self._text = text
        self._origin = origin
        self._levels = [_Level([(0, *pattern) for pattern in watch])]

    def drop(self, overridden: dict[Path, list[str]]) -> None:
        lost = {(*path, key) for path, keys in overridden.items() for key in keys}
        self.ready = [
            item
            for item in self.ready
            if not any(item.path[: size + 1] in lost for size in range(len(item.path)))
        ]

    def root_began(self) -> None:
        self.ready = []

    def opened(self, node: Container, step: str | int, cursor: Cursor, kind: str) -> None:
        if kind != "string":
            self._levels.append(self._levels[-1].below(step))

    def looks_inside(self) -> bool:
        return len(self._levels[-1].patterns) > 0

    def scalar_closed(
        self, node: Container, step: str | int, cursor: Cursor, value: object, start: int, stop: int
    ) -> None:
        if self._levels[-1].ends_at(step):
            self._validate(cursor, (_path_of(node, step), start, stop))

    def narrowed(self, node: Container, step: str | int, is_repeat: bool) -> None:
        level = self._levels[-1]
        if is_repeat or node.cursor is None:
            return
        waiting, level.waiting = level.waiting, []
        for span in waiting:
            cursor = node.cursor
            for inner_step in span[0][node.depth - 1 :]:
                cursor = cursor.child(inner_step)
            self._validate(cursor, span)

    def container_closed(
        self, node: Container, step: str | int, cursor: Cursor, inner: Container, stop: int
    ) -> None:
        level = self._levels.pop()
        if inner.keys is not None and len(level.patterns) > 0:
            keys = cursor.overridden(inner.keys)
            if len(keys) > 0 or len(self.overridden) > 0:
                self.overridden[_path_of(node, step)] = keys
        waiting = level.waiting
        if len(waiting) > 0:
            paths = [span[0][node.depth :] for span in waiting]
            results = cursor.validate_within(self._slice(inner.start, stop), paths)
            if results is None:
                self._levels[-1].waiting += waiting
            else:
                for span, result in zip(waiting, results, strict=True):
                    self._deliver(span[0], result)
        if self._levels[-1].ends_at(step):
            self._validate(cursor, (_path_of(node, step), inner.start, stop))

    def _slice(self, start: int, stop: int) -> str:
        return self._text.slice(self._origin + start, self._origin + stop)

    def _validate(self, cursor: Cursor, span: _Span) -> None:
        path, start, stop = span
        result = cursor.validate(self._slice(start, stop))
        if result is NoValue.PENDING:
            self._levels[-1].waiting.append(span)
        else:
            self._deliver(path, result)

    def _deliver(self, path: Path, result: object) -> None:
        if isinstance(result, SchemaValidationError):
            issues = [Issue(path + issue.path, issue.message) for issue in result.issues]
            self.ready.append(Item(path, None, SchemaValidationError(issues)))
        elif result is not NoValue.OMITTED:
            self.ready.append(Item(path, result))


@final
class _MisfitWatcher(Watcher):
    """Keeps the first reason why the value can no longer be valid."""

    def __init__(self, text: TextBuffer, origin: int) -> None:
        self.issue: Issue | None = None
        self._text = text
        self._origin = origin

    def opened(self, node: Container, step: str | int, cursor: Cursor, kind: str) -> None:
        self._note(node, step, cursor.start_misfit(kind))

    def scalar_closed(
        self, node: Container, step: str | int, cursor: Cursor, value: object, start: int, stop: int
    ) -> None:
        if not isinstance(value, float):
            self._note(node, step, cursor.scalar_misfit(value))
        elif math.isfinite(value):
            literal = self._text.slice(self._origin + start, self._origin + stop)
            self._note(node, step, cursor.scalar_misfit(value, literal))

    def narrowed(self, node: Container, step: str | int, is_repeat: bool) -> None:
        if is_repeat:
            self._note(node, step, ((), "is given twice, for different branches of the schema"))

    def container_closed(
        self, node: Container, step: str | int, cursor: Cursor, inner: Container, stop: int
    ) -> None:
        members = inner.members
        misfit = cursor.end_misfit(len(inner.values) if members is None else members)
        self._note(node, step, misfit)

    def _note(self, node: Container, step: str | int, misfit: Misfit | None) -> None:
        if misfit is not None and self.issue is None:
            self.issue = Issue(_path_of(node, step) + misfit[0], misfit[1])
