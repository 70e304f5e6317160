"""A preview of a value that is still being written."""

from __future__ import annotations

import copy
from typing import Any, ClassVar, Final, Generic, Literal, final

import msgspec
from typing_extensions import TypeVar

from .._errors import MisuseError
from .._json.paths import Path, Pattern, parse_pattern
from .._json.text import TextBuffer
from ._container import Container, Moment, Notes
from ._patches import compared_changes, logged_changes, members_of
from ._view import view_of

T_co = TypeVar("T_co", covariant=True, default=Any)

_UNBUILT: Final = object()
_UNPICKLED: Final = 0  # In place of a serial number. A tree counts its snapshots from 1.


@final
class Partial(Moment, Generic[T_co]):
    """The value so far, unvalidated. It never changes, however late it is read.

    Snapshots share their finished parts, so treat `value` as read-only.
    """

    __slots__ = ("_path", "_value")
    __match_args__: ClassVar = ("value", "path")
    type: ClassVar[Literal["partial"]] = "partial"

    def __init__(self, container: Container, string: TextBuffer | None, serial: int) -> None:
        super().__init__(container, string, serial)
        self._value: Any = _UNBUILT
        self._path: Any = _UNBUILT

    @property
    def value(self) -> Any:
        """Plain dicts and lists, built on first use by copying only what is still open."""
        if self._value is _UNBUILT:
            self._value = self._last_in(self._top())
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
        steps = as_pattern(path, wildcards=False)
        stack = self._open_containers()
        depth = 0
        slot = 0
        while depth + 1 < len(stack) and slot == stack[depth + 1].slot:
            if depth == len(steps):
                return False
            depth += 1
            step: Any = steps[depth - 1]
            slot = stack[depth].slot_of(step, self._count_in(stack, depth))
        is_last = depth + 1 == len(stack) and slot == self._count - 1
        if slot < 0 or (is_last and self._tail is not None):
            return False
        value = stack[depth].values[slot]
        for step in steps[depth:]:
            in_list = isinstance(value, list) and isinstance(step, int) and step < len(value)
            if not (in_list or (isinstance(value, dict) and step in value)):
                return False
            value = value[step]
        return True

    def patch(self, since: Partial[Any] | None = None) -> list[dict[str, Any]]:
        """The `add` and `append` operations that turn `since.value` into `value`.

        The cost follows the size of the change, or that of the value if a snapshot was pickled.
        Unless `since` is an earlier snapshot of the same value, one `add` replaces the root.
        """
        operations = None
        if since is not None and since._top() is self._top():
            operations = logged_changes(since, self) if since._serial <= self._serial else None
        elif since is not None and (since._serial == _UNPICKLED or self._serial == _UNPICKLED):
            operations = compared_changes(since.value, since.path, self.value, self.path)
        return (
            [{"op": "add", "path": "", "value": self.value}] if operations is None else operations
        )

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
        twin._value = copy.deepcopy(self.value, memo)
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        notes = self._container.notes
        if notes is None or not (notes.literals or notes.may_lack_null):
            return _restore, (self.value, self.path)
        text = msgspec.json.encode(notes.with_literals(self.value))
        return _restore, (text, self.path, notes.may_lack_null)


def _restore(value: Any, path: Path | None, lacks_null: bool | None = None) -> Partial[Any]:
    """Unpickle. The open containers are made anew, each with the open child in its last slot."""
    container = Container(None, False, 0)
    if lacks_null is not None:  # Then `value` is JSON text, which keeps the digits of its numbers.
        notes = container.notes = Notes(None)
        notes.may_lack_null = lacks_null
        value = msgspec.json.Decoder(float_hook=notes.read_float).decode(value)
    string: TextBuffer | None = None
    container.open_slot("")
    inner: Any = value
    for depth in range(0 if path is None else len(path) + 1):
        if isinstance(inner, str):
            string = TextBuffer()
            string.append(inner)
            break
        container = Container(container, isinstance(inner, dict), 0)
        members = dict(members_of(inner))
        if path is not None and depth < len(path):
            inner = members[path[depth]] = members.pop(path[depth])
        for step, member in members.items():
            container.open_slot(str(step))
            container.fill_slot(member)
    if path is None:
        container.fill_slot(value)
    partial: Partial[Any] = Partial(container, string, _UNPICKLED)
    partial._value = value
    return partial


def exact_patch(partial: Partial[Any], since: Partial[Any] | None) -> list[dict[str, Any]]:
    """The patch, with a `msgspec.Raw` for each number that a float would spell otherwise."""
    operations = partial.patch(since)
    notes = partial._container.notes
    if notes is not None and len(notes.literals) > 0:
        for operation in operations:
            operation["value"] = notes.with_literals(operation["value"])
    return operations


def may_lack_null(partial: Partial[Any]) -> bool:
    """Whether the final value may have a null that no preview of it shows."""
    notes = partial._container.notes
    return notes is not None and notes.may_lack_null


def path_chars(partial: Partial[Any]) -> int:
    """About how long the JSON pointer to the newest value is."""
    return partial._container.chars_to(partial._count - 1)


def as_pattern(path: Any, *, wildcards: bool = True) -> Pattern:
    """Take a caller's path, as text or as steps. Raises `MisuseError`."""
    if isinstance(path, str):
        try:
            path = parse_pattern(path)
        except ValueError as error:
            raise MisuseError(str(error)) from None
    if not isinstance(path, (tuple, list)) or not all(_is_step(step) for step in path):
        raise MisuseError(f"a path is text, or a tuple of keys and indexes, not {path!r}")
    if not wildcards and ... in path:
        raise MisuseError("this path must name one value, so it cannot have a wildcard")
    return tuple(path)


def _is_step(step: Any) -> bool:
    return step is ... or isinstance(step, str) or (type(step) is int and step >= 0)
