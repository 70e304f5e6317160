"""A conversation once it has been checked: what a dialect writes in its vendor's shape."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import attrs

from ._content import Content


@attrs.frozen
class PastCall:
    """A tool call that is fit to send back: it has an id, and an object for its arguments."""

    id: str
    name: str
    arguments: str
    """The JSON text of `input`."""
    input: dict[str, Any] = attrs.field(hash=False)
    invented_id: bool = False


@attrs.frozen
class ToolResult:
    call: PastCall
    content: Content
    is_error: bool = False


@attrs.frozen
class SystemTurn:
    text: str


@attrs.frozen
class UserTurn:
    content: Content


@attrs.frozen
class AssistantTurn:
    """What the model said. `native` is `Reply.native` if the reply has the request's dialect."""

    text: str
    slots: tuple[PastCall | None, ...] = ()
    """One for each call that the model began, with `None` for a call that did not complete."""
    native: Mapping[str, Any] | None = attrs.field(default=None, repr=False, hash=False)

    @property
    def calls(self) -> tuple[PastCall, ...]:
        return tuple(call for call in self.slots if call is not None)

    def pair(
        self, blocks: Iterable[Any] | None, is_call: Callable[[dict[str, Any]], bool]
    ) -> Iterator[tuple[dict[str, Any], PastCall | None]]:
        """Yield native blocks, each with its call if it is one, but no incomplete call."""
        slots = iter(self.slots)
        for block in blocks or ():
            if not isinstance(block, dict):
                continue
            if not is_call(block):
                yield block, None
            elif call := next(slots, None):
                yield block, call
        # A call that has no block still has a result, which must not go alone.
        yield from (({}, call) for call in slots if call)


@attrs.frozen
class ToolTurn:
    """The results for all calls of the turn before, in the order of the calls."""

    results: tuple[ToolResult, ...]


Turn: TypeAlias = SystemTurn | UserTurn | AssistantTurn | ToolTurn
