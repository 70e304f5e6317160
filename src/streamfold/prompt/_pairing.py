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
        # Some servers number their calls afresh in each turn, so the latest turn with an id has it.
        self._by_id: dict[str, deque[Pair]] = {}
        self._latest: list[Pair] = []
        self._by_name: dict[str, deque[Pair]] | None = None

    def add(self, calls: Iterable[ToolCall]) -> list[Pair]:
        """Wait for the results of one turn's calls."""
        pairs = [Pair(call, []) for call in calls]
        if pairs:
            by_id: dict[str, deque[Pair]] = {}
            for pair in pairs:
                by_id.setdefault(pair.call.id or "", deque()).append(pair)
            self._by_id |= by_id
            self._latest, self._by_name = pairs, None
        return pairs

    def answer(self, result: GivenResult) -> Pair | None:
        """Give a result to its call, which may have one already. `None` if there is no such call.

        A result with no id answers the latest turn's first waiting call of its name, or of any.
        """
        if result.call_id:
            queue = self._by_id.get(result.call_id)
        else:
            queue = self._waiting_by_name().get(result.name)
        # The last call with an id stays, to take a result that is posted again.
        while queue and queue[0].results and (len(queue) > 1 or not result.call_id):
            queue.popleft()
        if not queue:
            return None
        queue[0].results.append(result)
        return queue[0]

    def _waiting_by_name(self) -> dict[str, deque[Pair]]:
        if self._by_name is None:
            self._by_name = defaultdict(deque)
            # Calls with no id come first, as nothing else can answer them.
            for pair in sorted(self._latest, key=lambda pair: bool(pair.call.id)):
                for name in {pair.call.name, ""}:
                    self._by_name[name].append(pair)
        return self._by_name
