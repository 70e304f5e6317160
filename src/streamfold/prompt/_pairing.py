"""Finds the call that each tool result answers."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterable

import attrs

from .._reply import ToolCall
from ._given import GivenResult


@attrs.define
class Pair:
    """A call and its results. A client may post none, or the same one twice."""

    call: ToolCall
    results: list[GivenResult]


class Pairing:
    """Go through a conversation in order: `add` each turn's calls, and `answer` each result."""

    def __init__(self) -> None:
        # By id and name, of which one is empty. Some servers number their calls afresh in each
        # turn, so the latest turn that has a key keeps it.
        self._waiting: dict[tuple[str, str], deque[Pair]] = {}

    def add(self, calls: Iterable[ToolCall]) -> list[Pair]:
        """Wait for the results of one turn's calls."""
        pairs = [Pair(call, []) for call in calls]
        waiting: dict[tuple[str, str], deque[Pair]] = defaultdict(deque)
        # Calls with no id come first, as only a name can answer them.
        for pair in sorted(pairs, key=lambda pair: bool(pair.call.id)):
            for key in {(pair.call.id or "", ""), ("", pair.call.name), ("", "")}:
                waiting[key].append(pair)
        self._waiting |= waiting
        return pairs

    def answer(self, result: GivenResult) -> Pair | None:
        """Give a result to its call, which may have one already. `None` if there is no such call.

        A result with no id answers the first waiting call of its name, or of any.
        """
        queue = self._waiting.get((result.call_id, "" if result.call_id else result.name))
        # The last call with an id stays, to take a result that is posted again.
        while queue and queue[0].results and (len(queue) > 1 or not result.call_id):
            queue.popleft()
        if not queue:
            return None
        queue[0].results.append(result)
        return queue[0]
