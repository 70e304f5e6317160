"""The vendor's own message, held as a JSON tree with leaves that are still growing.

A fold puts a block in the tree where its text belongs, so the text is held once. `snapshot` keeps
the tree as it stands, at a cost that does not grow with the tokens. `render` makes plain JSON
values of a tree or a snapshot.
"""

from __future__ import annotations

from collections.abc import Container
from contextlib import suppress
from typing import Any, Final, final

import msgspec

from .._errors import LimitError
from .._json.text import TextBuffer
from .._limits import Limits
from ..partial import Partial, PartialParser

OPEN_ENTRIES: Final = 16
"""How many entries at the end of a log may still change."""

_decode: Final = msgspec.json.Decoder().decode


class Leaf:
    def render(self) -> Any:
        raise NotImplementedError

    def snapshot(self) -> Any:
        """A value, or a leaf that will never change, for what this holds now."""
        return self.render()


def render(tree: Any) -> Any:
    """A copy of the tree in plain JSON values, as it stands now."""
    return _copy(tree, None)


def snapshot(tree: Any, logs: Container[int]) -> Any:
    """A tree that later pieces don't change. `logs` has the ids of lists that only grow."""
    return _copy(tree, logs)


def _copy(tree: object, logs: Container[int] | None) -> Any:
    """With `logs` it makes a snapshot, and without them plain values.

    Payloads nest up to 416 deep, so it must use only one Python frame for each level.
    """
    if isinstance(tree, dict):
        members = tree.copy()
        for key, value in tree.items():
            if not _is_scalar(value):
                members[key] = _copy(value, logs)
        return members
    if isinstance(tree, list):
        settled = len(tree) - OPEN_ENTRIES
        if logs is not None and settled > 0 and id(tree) in logs:
            return _LogSnapshot(tree, settled, _copy(tree[settled:], logs))
        elements = tree.copy()
        for at, element in enumerate(tree):
            if not _is_scalar(element):
                elements[at] = _copy(element, logs)
        return elements
    if isinstance(tree, Leaf):
        return tree.render() if logs is None else tree.snapshot()
    if isinstance(tree, TextBuffer):
        return tree.text()
    return tree if _is_scalar(tree) else msgspec.to_builtins(tree)


def scalars_of(tree: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in tree.items() if _is_scalar(value)}


def _is_scalar(value: object) -> bool:
    return isinstance(value, str) or value is None or isinstance(value, (int, float))


@final
class _LogSnapshot(Leaf):
    def __init__(self, log: list[Any], settled: int, rest: list[Any]) -> None:
        self._log = log
        self._settled = settled
        self._rest = rest

    def render(self) -> Any:
        return render(self._log[: self._settled] + self._rest)


@final
class Parsed(Leaf):
    """JSON text that the vendor's message holds as a value: as much of it as is whole."""

    def __init__(self, source: TextBuffer, limits: Limits, default: str = "") -> None:
        self.source = source
        self._limits = limits
        self._default = default

    def snapshot(self) -> Any:
        text = TextBuffer()
        text.append(self.source.text())
        return Parsed(text, self._limits, self._default)

    def render(self) -> Any:
        text = self.source.text() or self._default
        with suppress(ValueError, RecursionError):
            if _is_small(text, self._limits):
                return _decode(text)
        parser = PartialParser(limits=self._limits)
        try:
            parser.feed(text)
        except LimitError:
            return {}
        return _whole_values(parser.partial)


def _is_small(text: str, limits: Limits) -> bool:
    """Whether the text is sure to be within the limits on depth and values."""
    brackets = text.count("{") + text.count("[")
    return brackets <= limits.max_depth and len(text) <= limits.max_values


def _whole_values(partial: Partial | None) -> Any:
    """The value so far, less a string that is still open."""
    if partial is None:
        return {}
    holder: Any = [partial.value]
    root = holder
    step: Any = 0
    if partial.path is not None:
        for following in partial.path:
            holder, step = holder[step], following
        if isinstance(holder[step], str):
            del holder[step]
    return root[0] if root else {}
