"""An array or object being read, kept as an append-only log, and one moment in that log.

A slot is added when a value first shows. Only the last slot can be open, and it is filled once,
when its value closes. So a count of slots is enough to say what the container held at one moment.
"""

from __future__ import annotations

from bisect import bisect_left
from typing import Any, TypeAlias, final

import msgspec

from .._json.cursor import Cursor
from .._json.paths import Path
from .._json.text import Segments, TextBuffer, marked_slice

Tag: TypeAlias = tuple[int, str | int, object]
"""A scalar that narrowed a union: its slot, its key or index, and its value."""


@final
class Notes:
    """What a view needs that plain values can't hold. Each entry is under its value's `id`.

    An entry holds the value too, so that no other can come to have that `id`.
    """

    __slots__ = ("cursor", "literals", "may_lack_null", "tags")

    def __init__(self, cursor: Cursor | None) -> None:
        self.cursor = cursor
        self.literals: dict[int, tuple[object, str]] = {}
        """The text of each float whose `repr` may be spelt otherwise."""
        self.tags: dict[int, tuple[object, list[Tag]]] = {}
        self.may_lack_null = False
        """A null was hidden that another branch of a union would keep."""

    def with_literals(self, value: object) -> object:
        """A copy of `value` that has a `msgspec.Raw` in place of each float in `literals`."""
        if isinstance(value, dict):
            return {key: self.with_literals(member) for key, member in value.items()}
        if isinstance(value, list):
            return [self.with_literals(element) for element in value]
        noted = self.literals.get(id(value))
        return value if noted is None else msgspec.Raw(noted[1])

    def read_float(self, literal: str) -> object:
        number: object = msgspec.json.decode(literal)
        self.literals[id(number)] = (number, literal)
        return number


@final
class Container:
    """The tree's top is a container too: an array of one slot, with no parent."""

    __slots__ = (
        "_slots",
        "cursor",
        "depth",
        "is_guided",
        "keys",
        "members",
        "notes",
        "parent",
        "path_chars",
        "slot",
        "start",
        "tags",
        "values",
    )

    def __init__(self, parent: Container | None, is_object: bool, start: int) -> None:
        self.parent = parent
        self.slot: int = 0 if parent is None else len(parent.values) - 1
        self.depth: int = 0 if parent is None else parent.depth + 1
        self.path_chars: int = 0 if parent is None else parent.chars_to(self.slot)
        self.notes: Notes | None = None if parent is None else parent.notes
        self.start = start
        self.values: list[Any] = []
        self.keys: list[str] | None = [] if is_object else None
        self.members: dict[str, Any] | None = {} if is_object else None
        self.cursor: Cursor | None = None
        self.is_guided = False
        """The values in it need their cursors."""
        self.tags: list[Tag] | None = None
        self._slots: _SlotIndex | None = None

    def open_slot(self, key: str) -> None:
        if self.keys is not None:
            self.keys.append(key)
        self.values.append(None)

    def fill_slot(self, value: object) -> None:
        slot = len(self.values) - 1
        self.values[slot] = value
        if self.keys is not None and self.members is not None:
            self.members[self.keys[slot]] = value

    def closed_value(self) -> object:
        return self.values if self.members is None else self.members

    def copy(self, count: int, last: object) -> object:
        """The first `count` slots as a new list or dict, with `last` in the last of them."""
        keys = self.keys
        if keys is None or self.members is None:
            elements = self.values[:count]
            if count > 0:
                elements[count - 1] = last
            return elements
        # Copy, then check: a writer on another thread opens a slot before it adds a member.
        members = self.members.copy() if len(keys) == count else None
        if members is None or len(keys) != count:
            members = {keys[slot]: self.values[slot] for slot in range(count)}
        if count > 0:
            members[keys[count - 1]] = last
        return members

    def slot_of(self, step: str | int, count: int) -> int:
        """Which of the first `count` slots has this key or index, or -1. The last such key wins."""
        keys = self.keys
        if keys is None:
            return step if isinstance(step, int) and 0 <= step < count else -1
        if count == 0 or isinstance(step, int):
            return -1
        if keys[count - 1] == step:
            return count - 1
        return self._index(keys, count).find(step, count)

    def size(self, count: int) -> int:
        """How many elements or distinct keys the first `count` slots have."""
        return count if self.keys is None else self._index(self.keys, count).distinct(count)

    def step(self, slot: int) -> str | int:
        return slot if self.keys is None else self.keys[slot]

    def chars_to(self, slot: int) -> int:
        """About how long the JSON pointer to a slot is."""
        return self.path_chars + 2 + (0 if self.keys is None or slot < 0 else len(self.keys[slot]))

    def path_to(self, slot: int) -> Path:
        steps: list[str | int] = []
        container = self
        while container.parent is not None:
            steps.append(container.step(slot))
            slot = container.slot
            container = container.parent
        steps.reverse()
        return tuple(steps)

    def path(self) -> Path:
        return () if self.parent is None else self.parent.path_to(self.slot)

    def _index(self, keys: list[str], count: int) -> _SlotIndex:
        # A reader takes the index away while it adds to it, so another thread never sees half.
        index, self._slots = self._slots or _SlotIndex(), None
        index.extend(keys, count)
        self._slots = index
        return index


@final
class _SlotIndex:
    """The slots of an object's keys. It is built only as far as readers ask."""

    __slots__ = ("_count", "_first", "_later", "_repeats")

    def __init__(self) -> None:
        self._count = 0
        self._first: dict[str, int] = {}
        self._later: dict[str, list[int]] = {}
        self._repeats: list[int] = []

    def extend(self, keys: list[str], count: int) -> None:
        while self._count < count:
            slot = self._count
            if self._first.setdefault(keys[slot], slot) != slot:
                self._later.setdefault(keys[slot], []).append(slot)
                self._repeats.append(slot)
            self._count = slot + 1

    def find(self, key: str, count: int) -> int:
        if key in self._later:
            later = self._later[key]
            if later[0] < count:
                return later[bisect_left(later, count) - 1]
        slot = self._first.get(key, -1)
        return slot if slot < count else -1

    def distinct(self, count: int) -> int:
        return count - bisect_left(self._repeats, count)


class Moment:
    """The innermost open container, its count of slots, and the open string in the last slot.

    The container leads to its ancestors, and each of them ends at the child that is open. So a
    moment takes constant space.
    """

    __slots__ = ("_container", "_count", "_head", "_serial", "_settled", "_tail")

    def __init__(self, container: Container, string: TextBuffer | None, serial: int) -> None:
        self._container = container
        self._count = len(container.values)
        self._serial = serial
        self._head: Segments | None = None if string is None else string.head
        self._settled = 0 if string is None else string.settled
        self._tail: str | None = None if string is None else string.tail

    def _string_size(self) -> int:
        return 0 if self._tail is None else self._settled + len(self._tail)

    def _string_from(self, start: int) -> str:
        return marked_slice(self._head, self._settled, self._tail or "", start, self._string_size())

    def _last_in(self, outer: Container) -> object:
        """Build the value in the last slot of an open container."""
        container = self._container
        count = self._count
        value: object = None
        if self._tail is not None:
            head = self._head
            value = self._tail if head is None else head.prefix(self._settled) + self._tail
        elif count > 0:
            value = container.values[count - 1]
        while container is not outer and container.parent is not None:
            value = container.copy(count, value)
            count = container.slot + 1
            container = container.parent
        return value

    def _open_containers(self) -> list[Container]:
        """Each container that is open, at the index of its depth."""
        stack = [self._container]
        parent = self._container.parent
        while parent is not None:
            stack.append(parent)
            parent = parent.parent
        stack.reverse()
        return stack

    def _count_in(self, stack: list[Container], depth: int) -> int:
        return stack[depth + 1].slot + 1 if depth + 1 < len(stack) else self._count

    def _top(self) -> Container:
        container = self._container
        while container.parent is not None:
            container = container.parent
        return container

    def _open_path(self) -> Path | None:
        container = self._container
        if self._tail is not None:
            return container.path_to(self._count - 1)
        return None if container.parent is None else container.path()
