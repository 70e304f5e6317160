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


def root_of(partial: Partial[Any]) -> Place:
    top = partial._container
    while top.parent is not None:
        top = top.parent
    return Place(partial, Place(partial, top, None).find(0), top.notes.cursor)


@final
class Place:
    """A value in a snapshot: a closed and plain one, an open `Container`, or `_OPEN_STRING`."""

    def __init__(self, partial: Partial[Any], value: Any, declared: Cursor | None) -> None:
        self.partial = partial
        self.value = value
        self.count = len(value) if isinstance(value, (dict, list)) else 0
        self.open: object = None
        """What is open in the last of the `count` slots that the snapshot saw."""
        if isinstance(value, Container):
            inner, self.count = partial._container, partial._count
            self.open = None if partial._tail is None else _OPEN_STRING
            while inner is not value and inner.parent is not None:
                self.open, self.count = inner, inner.slot + 1
                inner = inner.parent
        self.declared = declared
        self.cursor = None if declared is None else self._narrowed(declared)

    def view(self) -> Any:
        value, cursor = self.value, self.cursor
        plain = value.plain() if isinstance(value, Container) else value
        if isinstance(plain, list):
            return ListView(self) if cursor is None or cursor.is_array else None
        if isinstance(plain, dict):
            if cursor is not None and cursor.is_instance:
                return InstanceView(self)
            return MappingView(self) if cursor is None or cursor.is_mapping else None
        if value is _OPEN_STRING:
            is_text = cursor is None or cursor.is_text
            return self.partial._last_in(self.partial._container) if is_text else None
        if cursor is None:
            return value
        if (noted := self.partial._container.notes.literals.get(id(value))) is not None:
            return cursor.convert(value, noted[1])
        return cursor.convert(value, repr(value) if isinstance(value, float) else "")

    def find(self, step: str | int) -> object:
        value = self.value
        if isinstance(value, Container):
            slot = value.slot_of(step, self.count)
            if self.open is not None and slot == self.count - 1:
                return self.open
            return _ABSENT if slot < 0 else value.values[slot]
        if isinstance(value, list) and isinstance(step, int) and 0 <= step < self.count:
            return value[step]
        return value.get(step, _ABSENT) if isinstance(value, dict) else _ABSENT

    def child(self, step: str | int) -> Place | None:
        if isinstance(step, int) and step < 0:
            step += self.count
        if (found := self.find(step)) is _ABSENT:
            return None
        return Place(self.partial, found, None if self.cursor is None else self.cursor.child(step))

    def at(self, path: Path) -> Place | None:
        place: Place | None = self
        for step in path:
            place = None if place is None else place.child(step)
        return place

    def read(self, step: str | int) -> Any:
        child = self.child(step)
        return None if child is None else child.view()

    def keys(self) -> list[str]:
        if isinstance(self.value, Container):
            return list(dict.fromkeys((self.value.keys or [])[: self.count]))
        return list(self.value)

    def members(self) -> dict[str, Any]:
        keys = self.keys()
        return {key: self.read(key) for key in keys}

    def _narrowed(self, cursor: Cursor) -> Cursor:
        """Apply the tags again, since a later tag further out may have changed the cursor."""
        tags = self.partial._container.notes.tags
        is_open = isinstance(self.value, Container)
        if tags and (noted := tags.get(id(self.value.plain() if is_open else self.value))):
            for slot, step, value in noted[1]:
                if not is_open or slot < self.count - (self.open is not None):
                    cursor = cursor.after(step, value)
        return cursor


class _View:
    """Any view may have fields: a NamedTuple comes as an array, and a RootModel as its root."""

    __slots__ = ("_place",)

    def __init__(self, place: Place) -> None:
        self._place = place

    def __getattr__(self, name: str) -> Any:
        place = self._place
        paths = () if place.cursor is None else place.cursor.paths_of(name)
        # A field of a union's other branch reads as None, as it did before the tag came.
        if len(paths) == 0 and (place.declared is None or not place.declared.paths_of(name)):
            raise AttributeError(f"the schema has no field {name!r} here")
        for path in paths:
            if (field := place.at(path)) is not None:
                return field.view()
        return None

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
        return place.read(index)

    def __iter__(self) -> Iterator[Any]:
        return map(self._place.read, range(self._place.count))

    def __reversed__(self) -> Iterator[Any]:
        return map(self._place.read, reversed(range(self._place.count)))

    def index(self, value: object) -> int:
        return list(self).index(value)

    def count(self, value: object) -> int:
        return list(self).count(value)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, (list, tuple, ListView)):
            return NotImplemented
        return list(self) == list(other)

    def __repr__(self) -> str:
        return f"{list(self)!r}"


@final
class MappingView(_View):
    """The members that have begun to arrive."""

    __slots__ = ("_spellings",)

    def __init__(self, place: Place) -> None:
        super().__init__(place)
        self._spellings: dict[object, str] | None = None

    def __len__(self) -> int:
        place = self._place
        return place.value.size(place.count) if isinstance(place.value, Container) else place.count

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
        return f"{self._as_dict()!r}"  # A call of `repr` would use up the stack sooner.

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
