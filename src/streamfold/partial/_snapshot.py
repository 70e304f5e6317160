"""A preview of a value that is still being written.

It is the innermost open container, its count of slots, and the open string in the last slot. The
container leads to its ancestors, and each ends at its open child. So it takes constant space.
"""

from __future__ import annotations

import copy
from typing import Any, ClassVar, Final, Generic, Literal, final

import msgspec
from typing_extensions import TypeVar

from .._errors import MisuseError
from .._json.paths import Path, Pattern, format_pointer, parse_pattern
from .._json.text import Segments, TextBuffer, snapshot_slice
from ._container import Container, Notes
from ._patches import compared_changes
from ._view import root_of

T_co = TypeVar("T_co", covariant=True, default=Any)

_UNBUILT: Final = object()
_UNPICKLED: Final = 0  # In place of a serial number. A tree counts its snapshots from 1.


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
        view: T_co = root_of(self).view()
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
        return not is_open and root_of(self).at(steps) is not None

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
            return _restore, (self.value, self.path)
        text = msgspec.json.encode(notes.with_literals(self.value))
        return _restore, (text, self.path, notes.may_lack_null)


def _restore(value: Any, path: Path | None, lacks_null: bool | None = None) -> Partial[Any]:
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


def notes_of(partial: Partial[Any]) -> Notes:
    return partial._container.notes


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
