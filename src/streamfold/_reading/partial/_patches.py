"""The `add` and `append` operations between two plain values, and applying them.

They come in the order of the JSON text: first what was innermost, and last what is now open.
"""

from collections.abc import Iterable, Mapping
from typing import Any, Final

import msgspec

from ..._base.json.paths import Path, format_pointer, parse_pointer
from ..._errors import ProtocolError

_encode: Final = msgspec.json.Encoder().encode  # Unlike `==`, it tells `1` from `true`.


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
    before, after = _members(old), _members(new)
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


def _members(container: Any) -> dict[Any, Any]:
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
        parent, step = child, token
        if isinstance(parent, list):
            step = len(parent) if token == "-" else int(token)
            if token not in ("-", str(step)) or not 0 <= step <= len(parent):
                raise ValueError("the array has no such index")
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
