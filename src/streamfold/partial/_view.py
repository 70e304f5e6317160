"""A snapshot seen through its schema, one step at a time.

Nothing is built ahead. A view holds one object or array, and a step looks up one slot of it and
one step of the schema's cursor. So its cost does not depend on the size of the value.
"""

from __future__ import annotations

from collections.abc import ItemsView, Iterator, KeysView, Mapping, Sequence, ValuesView
from typing import TYPE_CHECKING, Any, Final, final

from .._json.cursor import Cursor
from .._json.paths import Path
from ._container import Container

if TYPE_CHECKING:
    from ._snapshot import Partial

_ABSENT: Final = object()
_OPEN_STRING: Final = object()


def view_of(partial: Partial[Any]) -> Any:
    top = _top_of(partial)
    return top.view(top.find(0), partial._container.notes.cursor)


def is_closed(partial: Partial[Any], path: tuple[Any, ...]) -> bool:
    place = _top_of(partial)
    found = place.find(0)
    for step in path:
        inner = place.enter(found, None)
        if inner is None:
            return False
        place, found = inner, inner.find(step)
    return not (found is _ABSENT or found is _OPEN_STRING or isinstance(found, Container))


def _top_of(partial: Partial[Any]) -> _Place:
    stack = [partial._container]
    while (parent := stack[-1].parent) is not None:
        stack.append(parent)
    stack.reverse()
    return _Place(partial, stack, 0, None, None)


@final
class _Place:
    """An object or array in a snapshot: the open one at `stack[depth]`, or else a closed one."""

    __slots__ = ("closed", "count", "cursor", "declared", "depth", "partial", "stack")

    def __init__(
        self, partial: Partial, stack: list[Container], depth: int, closed: Any, at: Cursor | None
    ) -> None:
        self.partial = partial
        self.stack = stack
        self.depth = depth
        self.closed = closed
        if closed is not None:
            self.count = len(closed)
        else:
            self.count = stack[depth + 1].slot + 1 if depth + 1 < len(stack) else partial._count
        self.declared = at
        self.cursor = None if at is None else self._narrowed(at)

    def is_object(self) -> bool:
        if self.closed is None:
            return self.stack[self.depth].keys is not None
        return isinstance(self.closed, dict)

    def size(self) -> int:
        return self.stack[self.depth].size(self.count) if self.closed is None else self.count

    def keys(self) -> list[str]:
        if self.closed is not None:
            return list(self.closed)
        return list(dict.fromkeys((self.stack[self.depth].keys or [])[: self.count]))

    def members(self) -> dict[str, Any]:
        keys = self.keys()
        return {key: self.read(key) for key in keys}

    def find(self, step: str | int) -> object:
        """A plain value, an open `Container`, `_OPEN_STRING` or `_ABSENT`."""
        closed = self.closed
        if isinstance(closed, dict):
            return closed.get(step, _ABSENT)
        if isinstance(closed, list):
            return closed[step] if isinstance(step, int) and 0 <= step < self.count else _ABSENT
        container = self.stack[self.depth]
        slot = container.slot_of(step, self.count)
        if slot < 0:
            return _ABSENT
        if slot == self.count - 1:
            if self.depth + 1 < len(self.stack):
                return self.stack[self.depth + 1]
            if self.partial._tail is not None:
                return _OPEN_STRING
        return container.values[slot]

    def read(self, step: str | int) -> Any:
        found = self.find(step)
        return None if found is _ABSENT else self.view(found, self._child(step))

    def read_field(self, paths: tuple[Path, ...]) -> Any:
        """The view at the first of these paths that has arrived."""
        for path in paths:
            if len(path) == 0:
                return _view_of_place(self)
            place: _Place | None = self
            for index, step in enumerate(path):
                if place is None:
                    break
                at = step + place.count if isinstance(step, int) and step < 0 else step
                found = place.find(at)
                if index + 1 < len(path):
                    place = place.enter(found, place._child(at))
                elif found is not _ABSENT:
                    return place.view(found, place._child(at))
        return None

    def view(self, found: object, cursor: Cursor | None) -> Any:
        if found is _OPEN_STRING:
            is_text = cursor is None or cursor.is_text
            return self.partial._last_in(self.stack[-1]) if is_text else None
        if (place := self.enter(found, cursor)) is not None:
            return _view_of_place(place)
        if cursor is None:
            return found
        if (noted := self.stack[0].notes.literals.get(id(found))) is not None:
            return cursor.convert(found, noted[1])
        return cursor.convert(found, repr(found) if isinstance(found, float) else "")

    def _child(self, step: str | int) -> Cursor | None:
        return None if self.cursor is None else self.cursor.child(step)

    def enter(self, found: object, cursor: Cursor | None) -> _Place | None:
        if isinstance(found, Container):
            return _Place(self.partial, self.stack, found.depth, None, cursor)
        if isinstance(found, (dict, list)):
            return _Place(self.partial, self.stack, 0, found, cursor)
        return None

    def _narrowed(self, cursor: Cursor) -> Cursor:
        """Apply the tags again, since a later tag further out may have changed the cursor."""
        closed_tags = self.stack[0].notes.tags
        if self.closed is None and (tags := self.stack[self.depth].tags) is not None:
            is_writing = self.partial._tail is not None or self.depth + 1 < len(self.stack)
            for slot, step, value in tags:
                if slot < self.count - is_writing:
                    cursor = cursor.after(step, value)
        elif len(closed_tags) > 0 and id(self.closed) in closed_tags:
            for _, step, value in closed_tags[id(self.closed)][1]:
                cursor = cursor.after(step, value)
        return cursor


def _view_of_place(place: _Place) -> Any:
    cursor = place.cursor
    if not place.is_object():
        return ListView(place) if cursor is None or cursor.is_array else None
    if cursor is not None and cursor.is_record:
        return InstanceView(place)
    return MappingView(place) if cursor is None or cursor.is_mapping else None


class _View:
    """Any view may have fields: a NamedTuple comes as an array, and a RootModel as its root."""

    __slots__ = ("_place",)

    def __init__(self, place: _Place) -> None:
        self._place = place

    def __getattr__(self, name: str) -> Any:
        place = self._place
        paths = () if place.cursor is None else place.cursor.paths_of(name)
        # A field of a union's other branch reads as None, as it did before the tag came.
        if len(paths) == 0 and (place.declared is None or not place.declared.paths_of(name)):
            raise AttributeError(f"the schema has no field {name!r} here")
        return place.read_field(paths)

    def __reduce__(self) -> Any:
        raise TypeError("a view cannot be copied or pickled; use the Partial, or its value")


@final
class InstanceView(_View):
    """An instance of the schema's class, as far as it has arrived. It has only the fields."""

    __slots__ = ()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, InstanceView):
            return NotImplemented
        return self._place.members() == other._place.members()

    def __repr__(self) -> str:
        return f"InstanceView({self._place.members()!r})"


@final
class ListView(_View):
    """The elements that have begun to arrive."""

    __slots__ = ()

    def __len__(self) -> int:
        return self._place.count

    def __getitem__(self, index: Any) -> Any:
        place = self._place
        if isinstance(index, slice):
            return [place.read(at) for at in range(place.count)[index]]
        if not isinstance(index, int):
            raise TypeError(f"an array's index is an integer or slice, not {type(index).__name__}")
        return place.read(index + place.count if index < 0 else index)

    def __iter__(self) -> Iterator[Any]:
        return map(self._place.read, range(self._place.count))

    def __reversed__(self) -> Iterator[Any]:
        return map(self._place.read, reversed(range(self._place.count)))

    def __contains__(self, value: object) -> bool:
        return value in list(self)

    def index(self, value: object) -> int:
        return list(self).index(value)

    def count(self, value: object) -> int:
        return list(self).count(value)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, (list, tuple, ListView)):
            return NotImplemented
        return list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self))


@final
class MappingView(_View):
    """The members that have begun to arrive."""

    __slots__ = ("_spellings",)

    def __init__(self, place: _Place) -> None:
        super().__init__(place)
        self._spellings: dict[object, str] | None = None

    def __len__(self) -> int:
        return self._place.size()

    def __getitem__(self, key: object) -> Any:
        return self.get(key)

    def get(self, key: object, default: Any = None) -> Any:
        spelt = self._spelling(key)
        return default if spelt is None else self._place.read(spelt)

    def __contains__(self, key: object) -> bool:
        return self._spelling(key) is not None

    def __iter__(self) -> Iterator[Any]:
        return map(self._convert_key, self._place.keys())

    def keys(self) -> KeysView[Any]:
        return self._as_dict().keys()

    def values(self) -> ValuesView[Any]:
        return self._as_dict().values()

    def items(self) -> ItemsView[Any, Any]:
        return self._as_dict().items()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, (dict, MappingView)):
            return NotImplemented
        return self._as_dict() == dict(other.items())

    def __repr__(self) -> str:
        return repr(self._as_dict())

    def _as_dict(self) -> dict[Any, Any]:
        return {self._convert_key(key): view for key, view in self._place.members().items()}

    def _convert_key(self, key: str) -> object:
        cursor = self._place.cursor
        return key if cursor is None else cursor.convert_key(key)

    def _spelling(self, key: object) -> str | None:
        """The key as the JSON has it, if it has arrived."""
        place = self._place
        if isinstance(key, str) and place.cursor is not None:
            # pydantic lets the keys of a TypedDict have aliases.
            for path in place.cursor.paths_of(key):
                if len(path) == 1 and place.find(path[0]) is not _ABSENT:
                    return str(path[0])
        usual = str(getattr(key, "value", key))
        if place.find(usual) is not _ABSENT and self._convert_key(usual) == key:
            return usual
        if type(key) is str or type(key) is int:
            return None
        if self._spellings is None:  # A date or the like has several.
            self._spellings = dict(zip(self, place.keys(), strict=True))
        return self._spellings.get(key)


Sequence.register(ListView)
Mapping.register(MappingView)
