"""The `add` and `append` operations between two previews.

They come in the order of the JSON text: first what was innermost, and last what is now open.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Final

import msgspec

from .._errors import ProtocolError
from .._json.paths import Path, format_pointer, parse_pointer
from ._container import Container, Moment

_encode: Final = msgspec.json.Encoder().encode  # Unlike `==`, it tells `1` from `true`.


def logged_changes(old: Moment, new: Moment) -> list[dict[str, Any]]:
    """Between two moments of one tree. Only what was open at the earlier one can have changed."""
    shared, shared_count = _innermost_shared(old, new)
    operations: list[dict[str, Any]] = []
    container = old._container
    seen = old._count
    if old._tail is not None:
        if container is new._container and seen == new._count and new._tail is not None:
            added = new._string_from(old._string_size())
        else:
            added = container.values[seen - 1][old._string_size() :]
        if added:
            operations.append(_operation("append", container, seen - 1, added))
    while container is not shared and container.parent is not None:
        for slot in range(seen, len(container.values)):
            operations.append(_operation("add", container, slot, container.values[slot]))
        seen = container.slot + 1
        container = container.parent
    for slot in range(seen, shared_count):
        value = new._last_in(container) if slot == shared_count - 1 else container.values[slot]
        operations.append(_operation("add", container, slot, value))
    return operations


def _innermost_shared(old: Moment, new: Moment) -> tuple[Container, int]:
    """The innermost container open at both moments, and its count of slots at the later one."""
    earlier = old._container
    later = new._container
    count = new._count
    while earlier is not later:
        if earlier.depth > later.depth and earlier.parent is not None:
            earlier = earlier.parent
        else:
            assert later.parent is not None
            count = later.slot + 1
            later = later.parent
    return later, count


def _operation(op: str, container: Container, slot: int, value: object) -> dict[str, Any]:
    return {"op": op, "path": format_pointer(container.path_to(slot)), "value": value}


def compared_changes(
    old: Any, old_path: Path | None, new: Any, new_path: Path | None, pointer: str = ""
) -> list[dict[str, Any]] | None:
    """Between two plain values, each open along its path. `None` if `old` must be replaced whole.

    A member of an object can be added again, as by a repeated key. An array's element can't.
    """
    if old_path is None:
        return [] if new_path is None and _encode(old) == _encode(new) else None
    if isinstance(old, str) and isinstance(new, str) and new.startswith(old):
        return [{"op": "append", "path": pointer, "value": new[len(old) :]}] if new != old else []
    if type(old) is not type(new) or isinstance(old, str):
        return None
    before, after = members_of(old), members_of(new)
    if not before.keys() <= after.keys():
        return None
    was_open = old_path[0] if old_path else None
    is_open = new_path[0] if new_path else None
    added = [
        step
        for step in after
        if step not in (was_open, is_open)
        and (step not in before or _encode(before[step]) != _encode(after[step]))
    ]
    inner = None
    if was_open is not None and not (was_open == is_open and added):
        below = new_path[1:] if new_path and was_open == is_open else None
        at = pointer + format_pointer((was_open,))
        inner = compared_changes(old[was_open], old_path[1:], new[was_open], below, at)
    if was_open is not None and was_open != is_open and inner is None:
        added.insert(0, was_open)
    if is_open is not None and (was_open != is_open or inner is None):
        added.append(is_open)
    if isinstance(old, list) and not before.keys().isdisjoint(added):
        return None
    return (inner or []) + [
        {"op": "add", "path": pointer + format_pointer((step,)), "value": after[step]}
        for step in added
    ]


def members_of(container: Any) -> dict[Any, Any]:
    return container if isinstance(container, dict) else dict(enumerate(container))


def apply_patch(value: Any, operations: Iterable[Mapping[str, Any]]) -> Any:
    """Return `value` with `add` and `append` operations applied. Neither argument is changed.

    Raises `ProtocolError` for an operation that is malformed or does not fit the value.
    """
    document = [value]
    copies: dict[int, Any] = {}
    for operation in operations:
        try:
            _apply(document, operation["op"], operation["path"], operation["value"], copies)
        except (LookupError, TypeError, ValueError) as error:
            raise ProtocolError(f"cannot apply {operation!r:.200}: {error!r}") from None
    return document[0]


def _apply(document: list[Any], op: Any, pointer: Any, new: Any, copies: dict[int, Any]) -> None:
    if not isinstance(pointer, str):
        raise ValueError("the path is not a JSON pointer")
    parent: Any = document
    step: Any = 0
    for token in parse_pointer(pointer):
        child = parent[step]
        if not isinstance(child, (dict, list)):
            raise ValueError("the path leads through a scalar")
        if id(child) not in copies:
            child = parent[step] = child.copy()
            copies[id(child)] = child
        parent = child
        step = _step(parent, token)
    if op == "append" and isinstance(new, str) and isinstance(parent[step], str):
        text: str = parent[step]
        parent[step] = None  # With one reference left, a string grows in place and is not copied.
        text += new
        parent[step] = text
    elif op != "add":
        raise ValueError("only add, and append of text to text, are supported")
    elif isinstance(parent, list) and parent is not document:
        parent.insert(step, new)
    else:
        parent[step] = new


def _step(parent: Any, token: str) -> str | int:
    if isinstance(parent, dict):
        return token
    index = len(parent) if token == "-" else int(token)
    if token not in ("-", str(index)) or not 0 <= index <= len(parent):
        raise ValueError("the array has no such index")
    return index
