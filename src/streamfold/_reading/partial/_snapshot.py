"""A preview of a value that is still being written.

It is the innermost open container, its count of slots, and the open string in the last slot. The
container leads to its ancestors, and each ends at its open child. So it takes constant space.
"""

from __future__ import annotations

import copy
from typing import Any, ClassVar, Final, Generic, Literal, final

import msgspec
from typing_extensions import TypeVar

from ..._base.json.paths import Path, format_pointer
from ..._base.json.text import Segments, TextBuffer, snapshot_slice
from ..._errors import MisuseError
from ._compare import compared_changes
from ._container import Container
from ._paths import as_pattern
from ._view import has_arrived, view_of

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
        # The open string, if there is one, as a snapshot of its `TextBuffer`.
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
        view: T_co = view_of(self)
        return view

    @property
    def path(self) -> Path | None:
        """The innermost string, array or object that is open. `None` once the root has closed."""
        if self._path is _UNBUILT:
            self._path = self._open_path()
        path: Path | None = self._path
        return path

    def is_complete(self, path: str | Path = ()) -> bool:
        """Whether the value at `path`, a tuple or text such as `rows[0]`, is there and closed."""
        steps: Any = as_pattern(path)
        if ... in steps:
            raise MisuseError("this path must name one value, so it cannot have a wildcard")
        is_open = self.path is not None and self.path[: len(steps)] == steps
        return not is_open and has_arrived(self, steps)

    def patch(self, since: Partial[Any] | None = None) -> list[dict[str, Any]]:
        """The `add` and `append` operations that turn `since.value` into `value`.

        The cost follows the size of the change, or that of the value if a snapshot was pickled.
        Unless `since` is an earlier snapshot of the same value, one `add` replaces the root.
        """
        operations = None if since is None else self._changes_since(since)
        if operations is None:
            return [{"op": "add", "path": "", "value": self.value}]
        return operations

    def _open_path(self) -> Path | None:
        container = self._container
        if self._tail is not None:
            return container.path_to(self._count - 1)
        return None if container.parent is None else container.path()

    def _changes_since(self, old: Partial[Any]) -> list[dict[str, Any]] | None:
        is_same_tree = old._container.notes is self._container.notes
        if is_same_tree and old._serial <= self._serial:
            return self._logged_since(old)
        if not is_same_tree and _UNPICKLED in (old._serial, self._serial):
            return compared_changes(old.value, old.path, self.value, self.path)
        return None

    def _logged_since(self, old: Partial[Any]) -> list[dict[str, Any]]:
        """A tree only grows at its end, so only what was open in `old` can have changed.

        From `{"a": ["x` to `{"a": ["xy", 1], "b": 2`: the open string grew by "y", the array that
        has since closed gained 1, and the object that is open in both gained "b".
        """
        operations: list[dict[str, Any]] = []
        growth = self._growth_of_open_string(old)
        if growth:
            operations.append(_operation("append", old._container, old._count - 1, growth))

        # Climb from both innermost containers, the deeper one first, to one that is open in both.
        container = old._container
        old_count = old._count
        shared = self._container
        count = self._count
        while container is not shared:
            if container.depth > shared.depth and container.parent is not None:  # It has closed.
                for slot in range(old_count, len(container.values)):
                    operations.append(_operation("add", container, slot, container.values[slot]))
                old_count = container.slot + 1
                container = container.parent
            elif shared.parent is not None:
                count = shared.slot + 1
                shared = shared.parent

        for slot in range(old_count, count):
            value = self._last_in(shared) if slot == count - 1 else shared.values[slot]
            operations.append(_operation("add", shared, slot, value))
        return operations

    def _growth_of_open_string(self, old: Partial[Any]) -> str:
        """What was added to the string that was open in `old`, if one was."""
        if old._tail is None:
            return ""
        start = old._settled + len(old._tail)
        is_same_slot = old._container is self._container and old._count == self._count
        if is_same_slot and self._tail is not None:
            stop = self._settled + len(self._tail)
            return snapshot_slice(self._head, self._settled, self._tail, start, stop)
        closed: str = old._container.values[old._count - 1]
        return closed[start:]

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
        twin._count = self._count
        twin._settled = self._settled
        twin._head = self._head
        twin._tail = self._tail
        twin._path = self._path
        twin._value = copy.deepcopy(self.value, memo)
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
