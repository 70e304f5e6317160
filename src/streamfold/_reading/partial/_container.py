"""An array or object being read, kept as an append-only log.

A slot is added when a value first shows. Only the last slot can be open, and it is filled once,
when its value closes. So a count of slots is enough to say what the container held at one moment.
"""

from bisect import bisect_left
from typing import Any, Final, TypeAlias, final

import msgspec

from ..._base.json.cursor import Cursor
from ..._base.json.paths import Path

Tag: TypeAlias = tuple[int, str | int, object]
"""A scalar that narrowed a union: its slot, its key or index, and its value."""

# A float keeps this many digits of any decimal number.
_EXACT_DIGITS: Final = 15
# Up to this many keys, a search costs less than making an index.
_FEW_KEYS: Final = 8
_decode: Final = msgspec.json.Decoder().decode


@final
class Notes:
    """What plain values can't hold. All the containers of one tree share one of these.

    Each entry is under its value's `id`, and holds the value, so that no other can get that `id`.
    """

    def __init__(self) -> None:
        self.cursor: Cursor | None = None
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

    def literal_of(self, scalar: object) -> str:
        """A number as the model spelt it, such as "1.50". It is empty where nothing was lost."""
        if len(self.literals) > 0 and id(scalar) in self.literals:
            return self.literals[id(scalar)][1]
        return repr(scalar) if isinstance(scalar, float) else ""

    def add_tag(self, plain: object, tag: Tag) -> None:
        """Note a tag in the list or dict `plain`."""
        _, tags = self.tags.setdefault(id(plain), (plain, []))
        tags.append(tag)

    def tags_in(self, plain: object) -> list[Tag]:
        noted = self.tags.get(id(plain))
        return [] if noted is None else noted[1]

    def keep_digits(self, number: object, literal: str) -> None:
        is_plain = "e" not in literal and "E" not in literal and not literal.endswith("0")
        if not is_plain or len(literal) > _EXACT_DIGITS:
            self.literals[id(number)] = (number, literal)

    def read_float(self, literal: str) -> object:
        """Raises `ValueError` for a number that no float can show, such as 1e999."""
        number: object = _decode(literal)
        self.keep_digits(number, literal)
        return number


@final
class _KeyIndex:
    """Finds the keys of an object, which may repeat, without a search."""

    def __init__(self) -> None:
        self.slots_of_key: dict[str, list[int]] = {}
        self.sizes = [0]
        """How many distinct keys the first `n` slots have, for each `n`."""

    def extend(self, keys: list[str], count: int) -> None:
        for slot in range(len(self.sizes) - 1, count):
            self.slots_of_key.setdefault(keys[slot], []).append(slot)
            self.sizes.append(len(self.slots_of_key))


@final
class Container:
    """The tree's top is a container too: an array of one slot, with no parent."""

    def __init__(self, parent: "Container | None", is_object: bool, start: int) -> None:
        self.parent = parent
        self.slot: int = 0 if parent is None else len(parent.values) - 1
        self.depth: int = 0 if parent is None else parent.depth + 1
        self.notes: Notes = Notes() if parent is None else parent.notes
        self.start = start
        self.values: list[Any] = []
        self.keys: list[str] | None = [] if is_object else None
        self.members: dict[str, Any] | None = {} if is_object else None
        self.cursor: Cursor | None = None
        self.is_guided = False
        """The values in it need their cursors."""
        self._index: _KeyIndex | None = None

    def plain(self) -> object:
        """The list or dict that grows. It is the container's value once that has closed."""
        return self.values if self.members is None else self.members

    def open_slot(self, key: str) -> None:
        if self.keys is not None:
            self.keys.append(key)
        self.values.append(None)

    def fill_slot(self, value: object) -> None:
        slot = len(self.values) - 1
        self.values[slot] = value
        if self.keys is not None and self.members is not None:
            self.members[self.keys[slot]] = value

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
        if count <= _FEW_KEYS:
            return _last_slot_of(step, keys, count)
        if keys[count - 1] == step:
            return count - 1
        slots = self._indexed(keys, count).slots_of_key.get(step, [])
        earlier = bisect_left(slots, count)
        return slots[earlier - 1] if earlier > 0 else -1

    def size(self, count: int) -> int:
        """How many elements or distinct keys the first `count` slots have."""
        return count if self.keys is None else self._indexed(self.keys, count).sizes[count]

    def step(self, slot: int) -> str | int:
        return slot if self.keys is None else self.keys[slot]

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

    def _indexed(self, keys: list[str], count: int) -> _KeyIndex:
        """The index of at least the first `count` keys. It is built only as far as it is asked."""
        # A reader takes the index away while it adds to it, so another thread never sees half.
        index = self._index
        self._index = None
        if index is None:
            index = _KeyIndex()
        index.extend(keys, count)
        self._index = index
        return index


def _last_slot_of(key: str, keys: list[str], count: int) -> int:
    for slot in range(count - 1, -1, -1):
        if keys[slot] == key:
            return slot
    return -1
