"""Decides which call a fragment belongs to, when its index, id and name can't be trusted.

Indexes may be missing, negative or reused. Ids and names may repeat, change or come back empty.
So all three are weighed together with the state of the arguments.
"""

from typing import Final, final

import msgspec

from ._blocks import CallBlock

_LONGEST_NOTHING: Final = 16


@final
class CallMatcher:
    def __init__(self) -> None:
        self._by_index: dict[int, CallBlock] = {}
        self._by_id: dict[str, CallBlock] = {}
        self._last: CallBlock | None = None
        self._placed: set[int] = set()
        self._named_again = False

    def find(self, index: int | None, id: str, name: str, arguments: str) -> CallBlock | None:
        """The call that this fragment continues, or `None` if it begins one."""
        known = self._by_id.get(id)
        call = self.at(index)
        if call is None:
            # An index not seen before is a new call, unless the fragment can only be a middle.
            call = known or (None if id or name else self._last)
            if call is None or (name and name != call.name):
                return None
            return call if call.is_open() or (call.is_empty() and not name) else None
        if known is not None and call.id != id:
            call = known
        return None if self._begins_another(call, id, name, arguments) else call

    def announced_name(self) -> str | None:
        """The name that came again, with nothing else, after the last call had closed."""
        return self._last.name if self._last is not None and self._named_again else None

    def remember(self, call: CallBlock, index: int | None, name: str, arguments: str) -> None:
        # An index that changes on every fragment must not grow the table.
        if index is not None and (call.index not in self._placed or index in self._by_index):
            self._by_index[index] = call
            self._placed.add(call.index)
        if call.id:
            self._by_id[call.id] = call
        self._last = call
        self._named_again = bool(name) and not arguments and call.is_closed()

    def _begins_another(self, call: CallBlock, id: str, name: str, arguments: str) -> bool:
        opens = arguments.startswith("{")
        # A server that gave this call an id would give one to a second call.
        if call.id and id in ("", call.id) and name in ("", call.name) and is_placeholder(call):
            return False
        renamed = bool(name and call.name) and name != call.name
        if id and call.id and id != call.id:
            # Some servers mint an id for every fragment of one call.
            if not name:
                return call.is_closed() and (opens or not arguments)
            return renamed or not arguments or (opens and not call.is_open())
        if renamed:
            # Before any arguments, a name with no id of its own is the rest of the name.
            return not (call.is_empty() and call.id and not id)
        return opens and bool(name or self._named_again) and call.is_closed()

    def at(self, index: int | None) -> CallBlock | None:
        return self._last if index is None else self._by_index.get(index)

    def resent(self, index: int | None, id: str | None, arguments: str) -> CallBlock | None:
        """The call that this fragment adds nothing to: it is a copy, or a late placeholder."""
        call = self._by_id.get(id or "") if index is None else self._by_index.get(index)
        # With no id to go by, the same arguments may well be a second call.
        if call is None or not call.id or (id and id != call.id):
            return None
        if not (arguments.startswith("{") or arguments == "null"):
            return None
        if _is_nothing(arguments) and (call.is_closed() or is_placeholder(call)):
            return call
        if not call.is_closed() or call.size() > 2 * len(arguments):
            return None
        return call if _compact(call.render()) == _compact(arguments) else None


def is_placeholder(call: CallBlock) -> bool:
    """Whether the arguments so far may only hold the place of those to come."""
    return call.size() <= _LONGEST_NOTHING and _is_nothing(call.render())


def _is_nothing(arguments: str) -> bool:
    return "".join(arguments.split()) in ("{}", "null")


def _compact(text: str) -> str:
    try:
        return msgspec.json.format(text, indent=-1)
    except (ValueError, RecursionError):
        return text
