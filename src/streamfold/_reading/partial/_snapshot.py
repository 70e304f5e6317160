"""A preview of a value that is still being written.

It is the innermost open container, its count of slots, and the open string in the last slot. The
container leads to its ancestors, and each ends at its open child. So it takes constant space.

A view shows it through its schema, and builds nothing ahead. A step looks up one slot and one step
of the schema's cursor, so its cost does not depend on the size of the value.
"""

from __future__ import annotations

import copy
from collections.abc import ItemsView, Iterator, KeysView, Mapping, Sequence, ValuesView
from typing import Any, ClassVar, Final, Generic, Literal, final

import msgspec
from typing_extensions import TypeVar

from ..._base.json.cursor import Cursor
from ..._base.json.paths import Path, Pattern, format_pointer, parse_pattern
from ..._base.json.text import Segments, TextBuffer, snapshot_slice
from ..._errors import MisuseError
from ._container import Container
from ._patches import compared_changes

T_co = TypeVar("T_co", covariant=True, default=Any)

_UNBUILT: Final = object()
_UNPICKLED: Final = 0  # In place of a serial number. A tree counts its snapshots from 1.
_ABSENT: Final = object()
_OPEN_STRING: Final = object()


@final
class Partial(Generic[T_co]):
    """The value so far, unvalidated. It never changes, however late it is read.

    Snapshots share their finished parts, so treat `value` as read-only.
    """

    __slots__ = ("_container", "_count", "_head", "_path", "_serial", "_settled", "_tail", "_value")
    __match_args__: ClassVar = ("value", "path")
    type: ClassVar[Literal["partial"]] = "partial"

    def __init__(self, container: Container, string: TextBuffer | None, serial: int) -> None:
        self._container = container
        self._count = len(container.values)
        self._serial = serial
        self._head: Segments | None = None if string is None else string.head
        self._settled = 0 if string is None else string.settled
        self._tail: str | None = None if string is None else string.tail
        self._value: Any = _UNBUILT
        self._path: Any = _UNBUILT

    @property
    def value(self) -> Any:
        """Plain dicts and lists, built on first use by copying only what is still open."""
        if self._value is _UNBUILT:
            self._value = self._last_in(None)
        return self._value

    @property
    def view(self) -> T_co:
        """The preview with the schema's own names and types. A step costs the same at any size.

        What has not arrived, or does not fit, reads as `None`. No validator runs.
        """
        view: T_co = self._root().view()
        return view

    @property
    def path(self) -> Path | None:
        """The innermost string, array or object that is open. `None` once the root has closed."""
        if self._path is _UNBUILT:
            container = self._container
            if self._tail is not None:
                self._path = container.path_to(self._count - 1)
            else:
                self._path = None if container.parent is None else container.path()
        path: Path | None = self._path
        return path

    def is_complete(self, path: str | Path = ()) -> bool:
        """Whether the value at `path`, a tuple or text such as `rows[0]`, is there and closed."""
        steps: Any = as_pattern(path)
        if ... in steps:
            raise MisuseError("this path must name one value, so it cannot have a wildcard")
        is_open = self.path is not None and self.path[: len(steps)] == steps
        return not is_open and self._root().at(steps) is not None

    def patch(self, since: Partial[Any] | None = None) -> list[dict[str, Any]]:
        """The `add` and `append` operations that turn `since.value` into `value`.

        The cost follows the size of the change, or that of the value if a snapshot was pickled.
        Unless `since` is an earlier snapshot of the same value, one `add` replaces the root.
        """
        if since is not None and since._container.notes is self._container.notes:
            if since._serial <= self._serial:
                return self._logged_since(since)
        elif since is not None and _UNPICKLED in (since._serial, self._serial):
            operations = compared_changes(since.value, since.path, self.value, self.path)
            if operations is not None:
                return operations
        return [{"op": "add", "path": "", "value": self.value}]

    def _root(self) -> Place:
        top = self._container
        while top.parent is not None:
            top = top.parent
        return Place(self, Place(self, top, None).find(0), top.notes.cursor)

    def _logged_since(self, old: Partial[Any]) -> list[dict[str, Any]]:
        """A tree only grows at its end, so only what was open in `old` can have changed."""
        operations: list[dict[str, Any]] = []
        container, seen = old._container, old._count
        if old._tail is not None:
            start = old._settled + len(old._tail)
            if container is self._container and seen == self._count and self._tail is not None:
                stop = self._settled + len(self._tail)
                added = snapshot_slice(self._head, self._settled, self._tail, start, stop)
            else:
                added = container.values[seen - 1][start:]
            if added:
                operations.append(_operation("append", container, seen - 1, added))
        shared, count = self._container, self._count
        while container is not shared:
            if container.depth > shared.depth and container.parent is not None:  # It has closed.
                for slot in range(seen, len(container.values)):
                    operations.append(_operation("add", container, slot, container.values[slot]))
                container, seen = container.parent, container.slot + 1
            elif shared.parent is not None:
                shared, count = shared.parent, shared.slot + 1
        for slot in range(seen, count):
            value = self._last_in(shared) if slot == count - 1 else shared.values[slot]
            operations.append(_operation("add", shared, slot, value))
        return operations

    def _last_in(self, outer: Container | None) -> object:
        """Build the value in the last slot of an open container, or else the root."""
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

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Partial):
            return NotImplemented
        return bool(self.path == other.path and self.value == other.value)

    def __hash__(self) -> int:
        return hash(self.path)

    def __repr__(self) -> str:
        return f"Partial(value={self.value!r}, path={self.path!r})"

    def __copy__(self) -> Partial[T_co]:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Partial[T_co]:
        """The same moment, and so the same view, with a `value` of its own."""
        twin: Partial[T_co] = Partial(self._container, None, self._serial)
        twin._count, twin._settled = self._count, self._settled
        twin._head, twin._tail = self._head, self._tail
        twin._value, twin._path = copy.deepcopy(self.value, memo), self._path
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        notes = self._container.notes
        if not (notes.literals or notes.may_lack_null):
            return restore_partial, (self.value, self.path)
        text = msgspec.json.encode(notes.with_literals(self.value))
        return restore_partial, (text, self.path, notes.may_lack_null)


def restore_partial(value: Any, path: Path | None, lacks_null: bool | None = None) -> Partial[Any]:
    """Unpickle, as a tree that holds the whole value and is told which path is open."""
    top = Container(None, False, 0)
    if lacks_null is not None:  # Then `value` is JSON text, which keeps the digits of its numbers.
        top.notes.may_lack_null = lacks_null
        value = msgspec.json.Decoder(float_hook=top.notes.read_float).decode(value)
    top.values.append(value)
    partial: Partial[Any] = Partial(top, None, _UNPICKLED)
    partial._path = path
    return partial


def _operation(op: str, container: Container, slot: int, value: object) -> dict[str, Any]:
    return {"op": op, "path": format_pointer(container.path_to(slot)), "value": value}


def as_pattern(path: Any) -> Pattern:
    """Take a caller's path, as text or as steps. Raises `MisuseError`."""
    if isinstance(path, str):
        try:
            path = parse_pattern(path)
        except ValueError as error:
            raise MisuseError(str(error)) from None
    if not isinstance(path, (tuple, list)) or not all(_is_step(step) for step in path):
        raise MisuseError(f"a path is text, or a tuple of keys and indexes, not {path!r}")
    return tuple(path)


def _is_step(step: Any) -> bool:
    return step is ... or isinstance(step, str) or (type(step) is int and step >= 0)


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
