"""What the schema makes of the answer while it is written: partials, items and the first misfit.

The finder says where the answer starts. A watcher follows its tree: it validates the values
at the watched paths, and notices when the whole can no longer be valid.
"""

from __future__ import annotations

import math
from typing import Final, TypeAlias, final

import msgspec

from ..._base.json.cursor import Cursor, Misfit, NoValue
from ..._base.json.paths import Path, Pattern
from ..._base.json.text import TextBuffer
from ..._base.limits import Limits
from ..._base.machine import Outbox
from ..._errors import Issue, SchemaValidationError
from ..._events import Item, Reset
from ..partial import Container, Grammar, Tree, Watcher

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
        self.outbox = outbox
        self.limits = limits
        self._cursor = cursor
        self._wrapper = wrapper
        self._watch = watch
        self._tree: Tree | None = None
        self._checker: _Checker | None = None
        self._has_shown = False
        self._shown_root = 0

    def blank_copy(self) -> Previewer:
        return Previewer(
            self.outbox, self.limits, self._cursor, self._wrapper, self._watch, self.fails_fast
        )

    def release(self) -> None:
        self.text.take()
        self._tree = self._checker = None

    @property
    def misfit(self) -> Issue | None:
        return None if self._checker is None else self._checker.misfit

    def begin(self, start: int) -> Grammar:
        """The grammar for a value at `start` in the text, which takes the place of any before."""
        tree = self._tree = Tree(self.limits, self._cursor, self._wrapper)
        self._shown_root = 0
        if len(self._watch) > 0 or self.fails_fast:
            self._checker = tree.watcher = _Checker(self.text, start, self._watch, self.fails_fast)
        return Grammar(self.limits, tree)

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
            self.outbox.put(partial)
        if self._checker is not None and len(self._checker.ready) > 0:
            for item in self._checker.ready:
                self.outbox.put(item)
            self._checker.ready = []

    def withdraw(self) -> None:
        if self._has_shown:
            self._has_shown = False
            self.outbox.put(_VOID)

    def settle_repeated_keys(self, json: str) -> None:
        """Of two keys for one slot, one wins. It can't make good what `fail_fast` would stop."""
        is_repeated = self._tree is not None and self._tree.has_repeated_key
        if is_repeated:
            checked = Previewer(Outbox(), self.limits, self._cursor, self._wrapper, [], True)
            checked._read_whole(json)
            if checked.misfit is not None:
                raise SchemaValidationError([checked.misfit])
        if self._watch and self._checker and (is_repeated or len(self._checker.overridden) > 0):
            # Items that were sent from the losing keys are no part of the answer.
            self.withdraw()
            settled = self.blank_copy()
            settled._read_whole(msgspec.json.encode(_decode_exactly(json)).decode())
            if settled._checker is not None:
                settled._checker.drop(self._checker.overridden)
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
class _Checker(Watcher):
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
            self._validate(cursor, (_path_of(node, step), start, stop))
        if self._fails_fast and not isinstance(value, float):
            self._note(node, step, cursor.scalar_misfit(value))
        elif self._fails_fast and isinstance(value, float) and math.isfinite(value):
            self._note(node, step, cursor.scalar_misfit(value, self._slice(start, stop)))

    def narrowed(self, node: Container, step: str | int, is_repeat: bool) -> None:
        level = self._levels[-1]
        if is_repeat and self._fails_fast:
            self._note(node, step, ((), "is given twice, for different branches of the schema"))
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
        if self._fails_fast:
            contents = len(inner.values) if inner.members is None else inner.members
            self._note(node, step, cursor.end_misfit(contents))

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

    def _note(self, node: Container, step: str | int, misfit: Misfit | None) -> None:
        if misfit is not None and self.misfit is None:
            self.misfit = Issue(_path_of(node, step) + misfit[0], misfit[1])
