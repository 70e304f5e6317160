"""A snapshot seen through its schema, one step at a time.

Nothing is built ahead. A view holds one object or array, and a step looks up one slot of it and
one step of the schema's cursor. So its cost does not depend on the size of the value.
"""

from __future__ import annotations

from collections.abc import ItemsView, Iterator, KeysView, Mapping, Sequence, ValuesView
from typing import Any, Final, final

from .._json.cursor import Cursor
from .._json.paths import Path
from ._container import Container, Moment, Notes, Tag

_ABSENT: Final = object()


def view_of(moment: Moment) -> Any:
    stack = moment._open_containers()
    notes = stack[0].notes
    top = _Place(moment, stack, 0, None, None)
    return top.view(top.find(0), None if notes is None else notes.cursor)


@final
class _OpenString:
    __slots__ = ("text",)

    def __init__(self, text: object) -> None:
        self.text = text


@final
class _Place:
    """An object or array at a moment: the one that is open at `depth`, or else a closed one."""

    __slots__ = ("closed", "count", "cursor", "declared", "depth", "moment", "stack")

    def __init__(
        self, moment: Moment, stack: list[Container], depth: int, closed: Any, cursor: Cursor | None
    ) -> None:
        self.moment = moment
        self.stack = stack
        self.depth = depth
        self.closed = closed
        self.count = moment._count_in(stack, depth) if closed is None else len(closed)
        self.declared = cursor
        self.cursor = None if cursor is None else self._narrowed(cursor)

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
        """A plain value, a `Container` or string that is open, or `_ABSENT`."""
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
            if self.moment._tail is not None:
                return _OpenString(self.moment._last_in(container))
        return container.values[slot]

    def read(self, step: str | int) -> Any:
        return self._view_at(step, self.find(step))

    def read_field(self, paths: tuple[Path, ...]) -> Any:
        """The view at the first of these paths that has arrived."""
        for path in paths:
            if len(path) == 0:
                return _view_of_place(self)
            place: _Place | None = self
            for index in range(len(path)):
                if place is None:
                    break
                step = path[index]
                if isinstance(step, int) and step < 0:
                    step += place.count
                found = place.find(step)
                if index + 1 < len(path):
                    place = place._enter(found, place._child(step))
                elif found is not _ABSENT:
                    return place._view_at(step, found)
        return None

    def view(self, found: object, cursor: Cursor | None) -> Any:
        place = self._enter(found, cursor)
        if place is not None:
            return _view_of_place(place)
        if cursor is None:
            return found.text if isinstance(found, _OpenString) else found
        if isinstance(found, _OpenString):
            return found.text if cursor.is_text else None
        return cursor.convert(found, self._literal(found))

    def _view_at(self, step: str | int, found: object) -> Any:
        return None if found is _ABSENT else self.view(found, self._child(step))

    def _child(self, step: str | int) -> Cursor | None:
        return None if self.cursor is None else self.cursor.child(step)

    def _enter(self, found: object, cursor: Cursor | None) -> _Place | None:
        if isinstance(found, Container):
            return _Place(self.moment, self.stack, found.depth, None, cursor)
        if isinstance(found, (dict, list)):
            return _Place(self.moment, self.stack, 0, found, cursor)
        return None

    def _notes(self) -> Notes:
        notes = self.stack[0].notes
        assert notes is not None
        return notes

    def _literal(self, scalar: object) -> str:
        noted = self._notes().literals.get(id(scalar))
        if noted is not None:
            return noted[1]
        return repr(scalar) if isinstance(scalar, float) else ""

    def _narrowed(self, cursor: Cursor) -> Cursor:
        """Apply the tags again, since a later tag further out may have changed the cursor."""
        tags: list[Tag] | None = None
        if self.closed is None:
            tags = self.stack[self.depth].tags
        elif len(self._notes().tags) > 0 and id(self.closed) in self._notes().tags:
            tags = self._notes().tags[id(self.closed)][1]
        if tags is not None:
            is_writing = self.moment._tail is not None or self.depth + 1 < len(self.stack)
            settled = self.count - 1 if is_writing else self.count
            for slot, step, value in tags:
                if self.closed is not None or slot < settled:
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
