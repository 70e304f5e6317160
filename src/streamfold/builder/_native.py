"""The vendor's own message, held as a JSON tree with leaves that are still growing.

A fold puts a block in the tree where its text belongs, so the text is held once. `snapshot` keeps
the tree as it stands, at a cost that does not grow with the tokens. `render` makes plain JSON
values of a tree or a snapshot.
"""

from collections.abc import Container, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Final, final

import msgspec

from .._base.json.text import TextBuffer
from .._base.limits import Limits
from .._errors import LimitError
from .._reading.partial import PartialParser

OPEN_ENTRIES: Final = 16
"""How many entries at the end of a log may still change."""

_decode: Final = msgspec.json.Decoder().decode


class Leaf:
    def render(self) -> Any:
        raise NotImplementedError

    def snapshot(self) -> Any:
        """What this holds now, or a `partial` that will give that later."""
        return self.render()


def render(tree: Any) -> Any:
    """A copy of the tree in plain JSON values, as it stands now."""
    return snapshot(tree, None)


def snapshot(tree: object, logs: Container[int] | None) -> Any:
    """A tree that later pieces don't change. `logs` has the ids of lists that only grow.

    With `None` for those, it makes plain values. Payloads nest up to 416 deep, so it must use only
    one Python frame for each level.
    """
    if isinstance(tree, dict):
        members = tree.copy()
        for key, value in tree.items():
            if not is_scalar(value):
                members[key] = snapshot(value, logs)
        return members
    if isinstance(tree, list):
        settled = len(tree) - OPEN_ENTRIES
        if logs is not None and settled > 0 and id(tree) in logs:
            return partial(_render_log, tree, settled, snapshot(tree[settled:], logs))
        elements = tree.copy()
        for index, element in enumerate(tree):
            if not is_scalar(element):
                elements[index] = snapshot(element, logs)
        return elements
    if isinstance(tree, Leaf):
        return tree.render() if logs is None else tree.snapshot()
    if isinstance(tree, TextBuffer):
        return tree.text()
    if isinstance(tree, partial):
        return tree()  # A snapshot left this for when it is rendered.
    return tree if is_scalar(tree) else msgspec.to_builtins(tree)


def is_scalar(value: object) -> bool:
    return isinstance(value, str) or value is None or isinstance(value, (int, float))


def _render_log(log: list[Any], settled: int, rest: list[Any]) -> Any:
    return render(log[:settled] + rest)


@final
class Parsed(Leaf):
    """JSON text that the vendor's message holds as a value: as much of it as is whole."""

    def __init__(self, source: TextBuffer, limits: Limits, default: str = "") -> None:
        self.source = source
        self._limits = limits
        self._default = default

    def snapshot(self) -> Any:
        return partial(_whole_values, self.source.text() or self._default, self._limits)

    def render(self) -> Any:
        return _whole_values(self.source.text() or self._default, self._limits)


def _whole_values(text: str, limits: Limits) -> Any:
    """The value so far, less a string that is still open."""
    # Only text that is sure to be within the limits may skip the parser that checks them.
    if text.count("{") + text.count("[") <= limits.max_depth and len(text) <= limits.max_values:
        with suppress(ValueError, RecursionError):
            return _decode(text)
    parser = PartialParser(limits=limits)
    try:
        parser.feed(text)
    except LimitError:
        return {}
    found = parser.partial
    if found is None:
        return {}
    return _without_open_string(found.value, found.path)


def _without_open_string(value: Any, open_path: Sequence[str | int] | None) -> Any:
    """`{"a": 1, "b": "Hel` gives `{"a": 1}`. It changes `value`."""
    if open_path is None:
        return value
    if len(open_path) == 0:
        return {} if isinstance(value, str) else value
    parent = value
    for step in open_path[:-1]:
        parent = parent[step]
    if isinstance(parent[open_path[-1]], str):
        del parent[open_path[-1]]
    return value
