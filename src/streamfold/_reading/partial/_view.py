"""A snapshot seen through its schema, one step at a time.

Nothing is built ahead. A view holds one object or array, and a step looks up one slot of it and
one step of the schema's cursor. So its cost does not depend on the size of the value.

Here, a value that is `found` in a snapshot is a plain one that has closed, a `Container` that is
open, `_OPEN_STRING` or `_ABSENT`. Only objects and arrays are wrapped, since an app may read a
view on every token.
"""

from __future__ import annotations

from collections.abc import ItemsView, Iterator, KeysView, Mapping, Sequence, ValuesView
from typing import TYPE_CHECKING, Any, Final, final

from ..._base.json.cursor import Cursor
from ..._base.json.paths import Path
from ._container import Container

if TYPE_CHECKING:
    from ._snapshot import Partial

_ABSENT: Final = object()
_OPEN_STRING: Final = object()
_MAPPING_METHODS: Final = frozenset(["get", "items", "keys", "values"])


def view_of(partial: Partial[Any]) -> Any:
    return _view_of_found(partial, _root_of(partial), partial._container.notes.cursor)


def has_arrived(partial: Partial[Any], path: Path) -> bool:
    """Whether the snapshot has a value at `path`, be it open or closed."""
    found = _root_of(partial)
    for step in path:
        if not _is_container(found):
            return False
        found = ViewedContainer(partial, found, None).find(step)
    return found is not _ABSENT


def _root_of(partial: Partial[Any]) -> object:
    container = partial._container
    if container.parent is None:  # No object or array is open.
        return container.values[0] if partial._tail is None else _OPEN_STRING
    while container.depth > 1 and container.parent is not None:
        container = container.parent
    return container


def _is_container(found: object) -> bool:
    return isinstance(found, (Container, dict, list))


def _view_of_found(partial: Partial[Any], found: object, cursor: Cursor | None) -> Any:
    """A view, a scalar of the declared type, or `None` if the schema has no such thing here."""
    if _is_container(found):
        return ViewedContainer(partial, found, cursor).view()
    if found is _OPEN_STRING:
        is_text = cursor is None or cursor.is_text
        return partial._last_in(partial._container) if is_text else None
    if cursor is None:
        return found
    return cursor.convert(found, partial._container.notes.literal_of(found))


@final
class ViewedContainer:
    """An object or array as one snapshot saw it, with the schema's cursor for it."""

    def __init__(self, partial: Partial[Any], found: Any, declared: Cursor | None) -> None:
        self._partial = partial
        self._open: Container | None = None
        self._open_child: object = None
        """The `Container` or `_OPEN_STRING` in the last slot, if that slot is open."""
        self._plain: Any = found
        """The list or dict. An open one may have grown since the snapshot."""
        self.count = 0
        """How many slots the snapshot saw."""
        self.declared = declared
        self.cursor = declared
        """`declared`, narrowed by the tags that have arrived."""
        if isinstance(found, Container):
            self._look_into(found)
        else:
            self.count = len(found)
        if declared is not None and len(partial._container.notes.tags) > 0:
            self.cursor = self._narrowed(declared)

    def _look_into(self, container: Container) -> None:
        """Climb from the snapshot's innermost container, as each ends at its open child."""
        self._open = container
        self._plain = container.plain()
        inner = self._partial._container
        self.count = self._partial._count
        if self._partial._tail is not None:
            self._open_child = _OPEN_STRING
        while inner is not container and inner.parent is not None:
            self._open_child = inner
            self.count = inner.slot + 1
            inner = inner.parent

    def _narrowed(self, cursor: Cursor) -> Cursor:
        """Apply the tags again, since a later tag further out may have changed the cursor."""
        closed_slots = self.count if self._open_child is None else self.count - 1
        for slot, step, value in self._partial._container.notes.tags_in(self._plain):
            if self._open is None or slot < closed_slots:
                cursor = cursor.after(step, value)
        return cursor

    def view(self) -> Any:
        cursor = self.cursor
        if isinstance(self._plain, list):
            return ListView(self) if cursor is None or cursor.is_array else None
        if cursor is not None and cursor.is_instance:
            return InstanceView(self)
        return MappingView(self) if cursor is None or cursor.is_mapping else None

    def without_schema(self) -> ViewedContainer:
        found = self._plain if self._open is None else self._open
        return ViewedContainer(self._partial, found, None)

    def find(self, step: str | int) -> object:
        container = self._open
        if container is None:
            return self._find_in_closed(step)
        slot = container.slot_of(step, self.count)
        if slot < 0:
            return _ABSENT
        if slot == self.count - 1 and self._open_child is not None:
            return self._open_child
        return container.values[slot]

    def _find_in_closed(self, step: str | int) -> object:
        plain = self._plain
        if isinstance(plain, dict):
            return plain.get(step, _ABSENT)
        if isinstance(step, int) and 0 <= step < self.count:
            return plain[step]
        return _ABSENT

    def read(self, step: str | int) -> Any:
        """The view of a member or element, or `None` if it has not arrived."""
        step = self._from_start(step)
        found = self.find(step)
        if found is _ABSENT:
            return None
        return _view_of_found(self._partial, found, self._cursor_at(step))

    def read_path(self, path: Path) -> Any:
        """The view of the value at `path`, or `_ABSENT`."""
        if len(path) == 0:
            return self.view()
        step = self._from_start(path[0])
        found = self.find(step)
        if len(path) == 1 and found is not _ABSENT:
            return _view_of_found(self._partial, found, self._cursor_at(step))
        if not _is_container(found):
            return _ABSENT
        return ViewedContainer(self._partial, found, self._cursor_at(step)).read_path(path[1:])

    def _from_start(self, step: str | int) -> str | int:
        return step + self.count if isinstance(step, int) and step < 0 else step

    def _cursor_at(self, step: str | int) -> Cursor | None:
        return None if self.cursor is None else self.cursor.child(step)

    def size(self) -> int:
        """How many elements or distinct keys it has."""
        return self.count if self._open is None else self._open.size(self.count)

    def keys(self) -> list[str]:
        if self._open is None:
            return list(self._plain)
        with_repeats = self._open.keys or []
        return list(dict.fromkeys(with_repeats[: self.count]))

    def members(self) -> dict[str, Any]:
        keys = self.keys()
        return {key: self.read(key) for key in keys}


def _paths_of(cursor: Cursor | None, name: str) -> tuple[Path, ...]:
    return () if cursor is None else cursor.paths_of(name)


def _no_field(name: str) -> AttributeError:
    return AttributeError(f"the schema has no field {name!r} here")


class _View:
    """Any view may have fields: a NamedTuple comes as an array, and a RootModel as its root."""

    __slots__ = ("_viewed",)

    def __init__(self, viewed: ViewedContainer) -> None:
        self._viewed = viewed

    def __getattr__(self, name: str) -> Any:
        viewed = self._viewed
        paths = _paths_of(viewed.cursor, name)
        # A field of a union's other branch reads as None, as it did before the tag came.
        if len(paths) == 0 and len(_paths_of(viewed.declared, name)) == 0:
            return self._other_attribute(name)
        for path in paths:
            field = viewed.read_path(path)
            if field is not _ABSENT:
                return field
        return None

    def _other_attribute(self, name: str) -> Any:
        raise _no_field(name)

    def __reduce__(self) -> Any:
        raise TypeError("a view cannot be copied or pickled; use the Partial, or its value")


@final
class InstanceView(_View):
    """An instance of the schema's class, as far as it has arrived. Its attributes are the fields.

    It also reads by the JSON's keys, as a view with no schema does. So `view["path"]` works for any
    tool's call, whether the tool was declared with a class, with a dict or not at all.
    """

    __slots__ = ()

    def _as_json(self) -> MappingView:
        return MappingView(self._viewed.without_schema())

    def _other_attribute(self, name: str) -> Any:
        """A mapping's methods come after the fields, since a class may well have `items`."""
        if name not in _MAPPING_METHODS:
            raise _no_field(name)
        return getattr(self._as_json(), name)

    def __getitem__(self, key: object) -> Any:
        return self._as_json().get(key)

    def __contains__(self, key: object) -> bool:
        return key in self._as_json()

    def __iter__(self) -> Iterator[Any]:
        return iter(self._viewed.keys())

    def __len__(self) -> int:
        return self._viewed.size()

    def __bool__(self) -> bool:
        """An instance is true even before its first field, unlike an empty mapping."""
        return True

    def __eq__(self, other: object) -> bool:
        if isinstance(other, dict):
            return self._as_json() == other
        if not isinstance(other, InstanceView):
            return NotImplemented
        return self._viewed.members() == other._viewed.members()

    def __repr__(self) -> str:
        return f"InstanceView({self._viewed.members()!r})"


@final
class ListView(_View):
    """The elements that have begun to arrive."""

    __slots__ = ()

    def __len__(self) -> int:
        return self._viewed.count

    def __getitem__(self, index: Any) -> Any:
        viewed = self._viewed
        if isinstance(index, slice):
            return [viewed.read(each) for each in range(viewed.count)[index]]
        if not isinstance(index, int):
            raise TypeError(f"an array's index is an integer or slice, not {type(index).__name__}")
        return viewed.read(index)

    def __iter__(self) -> Iterator[Any]:
        return map(self._viewed.read, range(self._viewed.count))

    def __reversed__(self) -> Iterator[Any]:
        return map(self._viewed.read, reversed(range(self._viewed.count)))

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

    def __init__(self, viewed: ViewedContainer) -> None:
        super().__init__(viewed)
        self._spellings: dict[object, str] | None = None

    def __len__(self) -> int:
        return self._viewed.size()

    def __getitem__(self, key: object) -> Any:
        return self.get(key)

    def get(self, key: object, default: Any = None) -> Any:
        spelt = self._spelling(key)
        return default if spelt is None else self._viewed.read(spelt)

    def __contains__(self, key: object) -> bool:
        return self._spelling(key) is not None

    def __iter__(self) -> Iterator[Any]:
        return map(self._convert_key, self._viewed.keys())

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
        return {self._convert_key(key): view for key, view in self._viewed.members().items()}

    def _convert_key(self, key: str) -> object:
        cursor = self._viewed.cursor
        return key if cursor is None else cursor.convert_key(key)

    def _spelling(self, key: object) -> str | None:
        """The key as the JSON has it, if it has arrived."""
        if isinstance(key, str):
            alias = self._alias_of(key)
            if alias is not None:
                return alias
        usual = str(getattr(key, "value", key))  # An enum member is spelt as its value.
        if self._viewed.find(usual) is not _ABSENT and self._convert_key(usual) == key:
            return usual
        if type(key) is str or type(key) is int:
            return None
        if self._spellings is None:  # A date or the like has several.
            self._spellings = dict(zip(self, self._viewed.keys(), strict=True))
        return self._spellings.get(key)

    def _alias_of(self, name: str) -> str | None:
        """The key under which a TypedDict's field arrived. pydantic lets those have aliases."""
        for path in _paths_of(self._viewed.cursor, name):
            if len(path) == 1 and self._viewed.find(path[0]) is not _ABSENT:
                return str(path[0])
        return None


Sequence.register(ListView)
Mapping.register(MappingView)
