"""Finds the call that each tool result answers."""

from collections.abc import Iterable

import msgspec

from .._reply import ToolCall
from ._given import GivenResult


class Pair(msgspec.Struct):
    """A call and its results. A client may post none, or the same one twice."""

    call: ToolCall
    results: list[GivenResult]


class Pairing:
    """Go through a conversation in order: `add` each turn's calls, and `answer` each result."""

    def __init__(self) -> None:
        # The next call to answer is last in its list. Some servers number their calls afresh in
        # each turn, so the latest turn that has an id or a name keeps it.
        self._by_id: dict[str | None, list[Pair]] = {}
        self._by_name: dict[str, list[Pair]] = {}
        self._not_by_name: list[list[Pair]] = []

    def add(self, calls: Iterable[ToolCall]) -> list[Pair]:
        """Wait for the results of one turn's calls."""
        pairs = [Pair(call, []) for call in calls]
        by_id: dict[str | None, list[Pair]] = {}
        for pair in reversed(pairs):
            by_id.setdefault(pair.call.id, []).append(pair)
        self._by_id |= by_id
        self._not_by_name.append(pairs)
        return pairs

    def answer(self, result: GivenResult) -> Pair | None:
        """Give a result to its call, which may have one already. `None` if there is no such call.

        A result with no id answers the first waiting call of its name, or of any.
        """
        waiting = self._by_id.get(result.call_id) if result.call_id else self._named(result.name)
        # The last call with an id stays, to take a result that is posted again.
        while waiting and waiting[-1].results and (len(waiting) > 1 or not result.call_id):
            waiting.pop()
        if not waiting:
            return None
        waiting[-1].results.append(result)
        return waiting[-1]

    def _named(self, name: str) -> list[Pair] | None:
        """Calls with no id are answered first, as only a name can answer them."""
        for pairs in self._not_by_name:
            by_name: dict[str, list[Pair]] = {}
            in_order = sorted(pairs, key=lambda pair: bool(pair.call.id))
            for pair in reversed(in_order):
                for key in {pair.call.name, ""}:
                    by_name.setdefault(key, []).append(pair)
            self._by_name |= by_name
        self._not_by_name.clear()
        return self._by_name.get(name)
