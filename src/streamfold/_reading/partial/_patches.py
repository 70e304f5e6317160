"""Applies the operations of `Partial.patch` to a plain value, as a page does."""

from collections.abc import Iterable, Mapping
from typing import Any

from ..._base.json.paths import parse_pointer
from ..._errors import ProtocolError


def apply_patch(value: Any, operations: Iterable[Mapping[str, Any]]) -> Any:
    """Return `value` with `add` and `append` operations applied. Neither argument is changed.

    Raises `ProtocolError` for an operation that is malformed or does not fit the value.
    """
    document = [value]  # The root needs a slot, so that an operation can replace it.
    copies: dict[int, Any] = {}
    for operation in operations:
        try:
            _apply(document, operation["op"], operation["path"], operation["value"], copies)
        except (LookupError, TypeError, ValueError) as error:
            raise ProtocolError(f"cannot apply {operation!r:.200}: {error!r}") from None
    return document[0]


def _apply(document: list[Any], op: Any, pointer: Any, new: Any, copies: dict[int, Any]) -> None:
    parent, step = _writable_slot(document, pointer, copies)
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


def _writable_slot(document: list[Any], pointer: Any, copies: dict[int, Any]) -> tuple[Any, Any]:
    """The container that `pointer` leads into, and the key or index in it.

    Each container on the way is replaced by a copy, unless it is already one of `copies`.
    """
    if not isinstance(pointer, str):
        raise ValueError("the path is not a JSON pointer")
    parent: Any = document
    step: Any = 0
    for token in parse_pointer(pointer):
        child = parent[step]
        if not isinstance(child, (dict, list)):
            raise ValueError("the path leads through a scalar")
        if id(child) not in copies:
            child = child.copy()
            copies[id(child)] = child
            parent[step] = child
        parent = child
        step = _index_in(parent, token) if isinstance(parent, list) else token
    return parent, step


def _index_in(array: list[Any], token: str) -> int:
    if token == "-":  # A JSON pointer's name for the end of an array.
        return len(array)
    index = int(token)
    if token != str(index) or not 0 <= index <= len(array):
        raise ValueError("the array has no such index")
    return index
