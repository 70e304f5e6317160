"""Grows a tree from the values that the grammar reads, and decides what shows.

It follows the schema's cursor, applies the limits on depth and size, and tells its watcher.
"""

from typing import Any, final

import msgspec

from ..._base.json.cursor import Cursor, NoValue
from ..._base.json.scan import is_json
from ..._base.json.text import TextBuffer
from ..._base.limits import Limits
from ..._errors import LimitError
from ._container import Container
from ._sketch import Sketch
from ._snapshot import Partial


class Watcher:
    """Hears of each value as the tree grows. `node` holds the value at `step`."""

    def root_began(self) -> None:
        """What came before, if anything did, no longer counts."""

    def opened(self, node: Container, step: str | int, cursor: Cursor, kind: str) -> None:
        """An `"object"`, `"array"` or `"string"` has opened."""

    def looks_inside(self) -> bool:
        """Whether it must hear of the values in the object or array that has just opened."""
        return True

    def scalar_closed(
        self, node: Container, step: str | int, cursor: Cursor, value: object, start: int, stop: int
    ) -> None:
        """A scalar has closed, also if it is a null that does not show."""

    def narrowed(self, node: Container, step: str | int, is_repeat: bool) -> None:
        """That scalar changed `node.cursor`. `is_repeat` says that its key had come before."""

    def container_closed(
        self, node: Container, step: str | int, cursor: Cursor, inner: Container, stop: int
    ) -> None:
        """The object or array `inner` has closed."""


@final
class Tree:
    """With a `wrapper`, all that shows is the value under that key of the root."""

    def __init__(
        self, limits: Limits, cursor: Cursor | None = None, wrapper: str | None = None
    ) -> None:
        self.innermost = Container(None, False, 0)
        self.key = ""
        """The key of the member that comes next."""
        self.changed = False
        self.watcher: Watcher | None = None
        self.has_repeated_key = False
        self.roots = 0
        """How many values have begun to show. It passes one if a wrapper repeats its key."""
        self._limits = limits
        self._max_depth: int = limits.max_depth
        self._max_values: int = limits.max_values
        self._value_count = 0
        self._serial = 0
        self._root_cursor = cursor
        # These four describe the value that began last.
        self._start = 0
        self._cursor: Cursor | None = None
        self._step: str | int = 0
        self._is_repeat = False
        self._wrapper = wrapper
        self._around: Container | None = None
        """The wrapper's object, while its value is being read."""
        self._string: TextBuffer | None = None
        self._frozen = wrapper is not None
        self._last: Partial[Any] | None = None

    def is_at_root(self) -> bool:
        return self.innermost.parent is None and self._around is None

    def snapshot(self) -> Partial[Any] | None:
        if self._frozen:
            return self._last
        container = self.innermost
        if container.parent is None and len(container.values) == 0:
            return None
        self._serial += 1
        return Partial(container, self._string, self._serial)

    def take_change(self) -> Partial[Any] | None:
        """A snapshot, if the value has changed since the last call."""
        if not self.changed:
            return None
        self.changed = False
        return self.snapshot()

    def freeze(self) -> None:
        """Show nothing further, but go on telling the watcher."""
        self._last = self.snapshot()
        self._frozen = True

    def take_whole(self, text: str) -> bool:
        """Take the root from msgspec, unless something in it needs the grammar's attention."""
        cursor = self._root_cursor
        if self._needs_each_value() or not is_json(text):
            return False
        sketch = Sketch(text)
        if not sketch.is_surely_within(self._limits):
            return False
        read_float = None if cursor is None else self.innermost.notes.read_float
        try:
            root = msgspec.json.Decoder(float_hook=read_float).decode(sketch.data)
            if cursor is not None and sketch.may_repeat_a_key(root):
                return False
        except (ValueError, RecursionError):
            return False
        self.begin_value(0)
        self._open_slot()
        self._fill_slot(root)
        return True

    def _needs_each_value(self) -> bool:
        if self.watcher is not None or self._wrapper is not None:
            return True
        return self._root_cursor is not None and not self._root_cursor.is_plain

    def begin_value(self, start: int) -> None:
        self._value_count += 1
        if self._value_count > self._max_values:
            raise LimitError("max_values", self._max_values)
        self._start = start
        if self._root_cursor is None:
            return
        container = self.innermost
        members = container.members
        self._is_repeat = members is not None and self.key in members
        if self._is_repeat:
            self.has_repeated_key = True
        if container.is_guided and container.cursor is not None:
            self._step = len(container.values) if members is None else self.key
            self._cursor = container.cursor.child(self._step)
        elif self._is_root(container):
            self._begin_root(self._root_cursor)
        else:
            self._cursor = None

    def open_container(self, is_object: bool) -> None:
        parent = self.innermost
        if parent.depth >= self._max_depth:
            raise LimitError("max_depth", self._max_depth)
        self._announce("object" if is_object else "array")
        self._open_slot()
        container = Container(parent, is_object, self._start)
        self.innermost = container
        if self._cursor is not None:
            container.cursor = self._cursor
            is_watched = self.watcher is not None and self.watcher.looks_inside()
            container.is_guided = is_watched or not self._cursor.is_plain

    def close_container(self, stop: int) -> None:
        inner = self.innermost
        outer = inner.parent
        assert outer is not None
        self.innermost = outer
        if inner.cursor is not None and self.watcher is not None:
            self.watcher.container_closed(outer, outer.step(inner.slot), inner.cursor, inner, stop)
        self._fill_slot(inner.plain())

    def open_string(self, string: TextBuffer) -> None:
        self._announce("string")
        if self._cursor is None or not self._cursor.is_atomic:
            self._open_slot()
            self._string = string

    def string_grew(self) -> None:
        if self._string is not None and not self._frozen:
            self.changed = True

    def close_scalar(self, value: object, stop: int) -> None:
        container = self.innermost
        cursor = self._cursor
        if cursor is not None:
            if self.watcher is not None:
                self.watcher.scalar_closed(container, self._step, cursor, value, self._start, stop)
            if container.is_guided and container.cursor is not None:
                self._narrow(container, container.cursor, value)
            if value is None and cursor.hides_null:
                container.notes.may_lack_null |= cursor.validate("null") is NoValue.PENDING
                return
        if self._string is None:
            self._open_slot()
        self._string = None
        self._fill_slot(value)

    def _is_root(self, container: Container) -> bool:
        if self._wrapper is None:
            return container.parent is None
        is_outermost = container.depth == 1 and self._around is None
        return is_outermost and container.keys is not None and self.key == self._wrapper

    def _begin_root(self, cursor: Cursor) -> None:
        if self._wrapper is not None:
            self._around = self.innermost
            self.innermost = Container(None, False, 0)
            self._frozen = False
        self.roots += 1
        if self.watcher is not None:
            self.watcher.root_began()
        self.innermost.notes.cursor = cursor
        self._step = 0
        self._cursor = cursor

    def _announce(self, kind: str) -> None:
        if self._cursor is not None and self.watcher is not None:
            self.watcher.opened(self.innermost, self._step, self._cursor, kind)

    def _narrow(self, container: Container, cursor: Cursor, value: object) -> None:
        step = self._step
        narrowed = cursor.after(step, value)
        if narrowed is cursor:
            return
        container.cursor = narrowed
        slot = len(container.values)
        if self._string is not None:  # A string that showed as it grew already has its slot.
            slot -= 1
        container.notes.add_tag(container.plain(), (slot, step, value))
        if self.watcher is not None:
            self.watcher.narrowed(container, step, self._is_repeat)

    def _open_slot(self) -> None:
        self.innermost.open_slot(self.key)
        if not self._frozen:
            self.changed = True

    def _fill_slot(self, value: object) -> None:
        self.innermost.fill_slot(value)
        if self._around is not None and self.innermost.parent is None:
            self.freeze()  # The root has closed, and the rest of its wrapper does not show.
            self.innermost = self._around
            self._around = None
            self.innermost.open_slot(self._wrapper or "")
            self.innermost.fill_slot(None)
