"""Lays out a JSON value that is still growing.

A document only grows at its end, and so does its layout: each patch adds text and changes none.
The closing quote and brackets are kept apart until something comes after them.
"""

from collections.abc import Callable, Mapping
from typing import Any

import attrs

from ._json import dump
from ._transcript import Piece

_INDENT = "  "
_KEY_STYLE = "cyan"
_STRING_STYLE = "green"
_SCALAR_STYLE = "magenta"


@attrs.define
class _Container:
    pointer: str
    is_object: bool
    is_row: bool
    """An object in an array stays on one line, so that a list of records reads as a table."""
    indent: str
    is_empty: bool = True

    def closing(self) -> str:
        bracket = "}" if self.is_object else "]"
        return bracket if self.is_row or self.is_empty else f"\n{self.indent}{bracket}"


class Layout:
    def __init__(self, write: Callable[[Piece], None], value: Any) -> None:
        self._write = write
        self._containers: list[_Container] = []
        self._string_pointer: str | None = None
        self._open("", value)

    def apply(self, operation: Mapping[str, Any]) -> bool:
        """Follow one operation of `Partial.patch`. False means that it is not at the end.

        That takes a new root or a duplicate key, and the layout must then start again.
        """
        pointer, value = operation["path"], operation["value"]
        if operation["op"] == "append":
            if pointer != self._string_pointer:
                return False
            self._write((dump(value)[1:-1], _STRING_STYLE))
            return True
        parent_pointer, slash, token = pointer.rpartition("/")
        parent = next((c for c in self._containers if c.pointer == parent_pointer), None)
        if parent is None or not slash:
            return False
        self._add(parent, token.replace("~1", "/").replace("~0", "~"), value)
        return True

    def ending(self) -> list[Piece]:
        """What closes all that is open."""
        quote = [] if self._string_pointer is None else [('"', _STRING_STYLE)]
        return quote + [(container.closing(), "") for container in reversed(self._containers)]

    def _add(self, parent: _Container, key: str, value: Any) -> None:
        self._close_inside(parent)
        if parent.is_row:
            self._write(("" if parent.is_empty else ", ", ""))
        else:
            self._write((f"{'' if parent.is_empty else ','}\n{parent.indent}{_INDENT}", ""))
        parent.is_empty = False
        if parent.is_object:
            self._write((dump(key), _KEY_STYLE))
            self._write((": ", ""))
        self._open(f"{parent.pointer}/{key.replace('~', '~0').replace('/', '~1')}", value)

    def _open(self, pointer: str, value: Any) -> None:
        if isinstance(value, str):
            self._write((dump(value)[:-1], _STRING_STYLE))
            self._string_pointer = pointer
        elif isinstance(value, dict | list | tuple):
            container = self._open_container(pointer, isinstance(value, dict))
            for key, member in value.items() if isinstance(value, dict) else enumerate(value):
                self._add(container, str(key), member)
        else:
            self._write((dump(value), _SCALAR_STYLE))

    def _open_container(self, pointer: str, is_object: bool) -> _Container:
        is_row, indent = False, ""
        if self._containers:
            parent = self._containers[-1]
            is_row = is_object and (parent.is_row or not parent.is_object)
            indent = parent.indent if parent.is_row else parent.indent + _INDENT
        container = _Container(pointer, is_object, is_row, indent)
        self._containers.append(container)
        self._write(("{" if is_object else "[", ""))
        return container

    def _close_inside(self, parent: _Container) -> None:
        if self._string_pointer is not None:
            self._write(('"', _STRING_STYLE))
            self._string_pointer = None
        while self._containers[-1] is not parent:
            self._write((self._containers.pop().closing(), ""))


def lay_out(value: Any) -> list[Piece]:
    """The layout of a finished value."""
    pieces: list[Piece] = []
    ending = Layout(pieces.append, value).ending()
    return pieces + ending
