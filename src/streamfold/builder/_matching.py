"""Decides which call a fragment belongs to, when its index, id and name can't be trusted.

Indexes may be missing, negative or reused. Ids and names may repeat, change or come back empty.
So all three are weighed together with the state of the arguments.
"""

from typing import Final, final

import msgspec

from ._blocks import CallBlock

# Of a placeholder such as `{ }` or `null`, with its white space.
_MAX_PLACEHOLDER_CHARS: Final = 16


@final
class CallMatcher:
    def __init__(self) -> None:
        self._by_index: dict[int, CallBlock] = {}
        self._by_id: dict[str, CallBlock] = {}
        self._last: CallBlock | None = None
        self._indexed_calls: set[int] = set()
        """Our own `index` of each call that `_by_index` has had."""
        self._named_again = False
        """The last fragment had a name and no arguments, and came after its call had closed."""

    def find(self, index: int | None, id: str, name: str, arguments: str) -> CallBlock | None:
        """The call that this fragment continues, or `None` if it begins one."""
        call_with_id = self._by_id.get(id)
        call = self.call_at(index)
        if call is None:
            return self._find_despite_new_index(call_with_id, id, name)
        if call_with_id is not None and call.id != id:
            call = call_with_id
        return None if self._begins_another(call, id, name, arguments) else call

    def _find_despite_new_index(
        self, call_with_id: CallBlock | None, id: str, name: str
    ) -> CallBlock | None:
        """An index not seen before is a new call, unless the fragment must continue one.

        It must if it has the id of an unfinished call, or has nothing but more arguments for one.
        """
        has_only_arguments = not id and not name
        call = self._last if has_only_arguments else call_with_id
        if call is None or (name and name != call.name):
            return None
        awaits_arguments = call.is_empty() and not name
        return call if call.is_open() or awaits_arguments else None

    def announced_name(self) -> str | None:
        """The name that came again, with nothing else, after the last call had closed."""
        return self._last.name if self._last is not None and self._named_again else None

    def remember(self, call: CallBlock, index: int | None, name: str, arguments: str) -> None:
        # An index that changes on every fragment must not grow the table.
        if index is not None and (call.index not in self._indexed_calls or index in self._by_index):
            self._by_index[index] = call
            self._indexed_calls.add(call.index)
        if call.id:
            self._by_id[call.id] = call
        self._last = call
        self._named_again = bool(name) and not arguments and call.is_closed()

    def call_at(self, index: int | None) -> CallBlock | None:
        return self._last if index is None else self._by_index.get(index)

    def find_resent(
        self, index: int | None, id: str, name: str, arguments: str
    ) -> CallBlock | None:
        """The call that this fragment adds nothing to: it is a copy, or a late placeholder."""
        call = self._by_id.get(id) if index is None else self._by_index.get(index)
        # With no id to go by, the same arguments may well be a second call.
        if call is None or not _is_identified_as(call, id, name):
            return None
        return call if _adds_nothing(call, arguments) else None

    def _begins_another(self, call: CallBlock, id: str, name: str, arguments: str) -> bool:
        """Whether a fragment is the start of a second call, though its index or id is `call`'s."""
        # A server that gave this call an id would give one to a second call.
        if _is_identified_as(call, id, name) and is_placeholder(call):
            return False
        if id and call.id and id != call.id:
            return _new_id_begins_another(call, name, arguments)
        if _is_renamed(call, name):
            # Before any arguments, a name with no id of its own is the rest of the name.
            is_rest_of_name = call.is_empty() and call.id and not id
            return not is_rest_of_name
        is_named = name != "" or self._named_again
        return is_named and arguments.startswith("{") and call.is_closed()


def _new_id_begins_another(call: CallBlock, name: str, arguments: str) -> bool:
    """Some servers mint an id for every fragment of one call, so a new id is not enough."""
    opens_arguments = arguments.startswith("{")
    if not name:
        return call.is_closed() and (opens_arguments or not arguments)
    if _is_renamed(call, name) or not arguments:
        return True
    return opens_arguments and not call.is_open()


def _is_identified_as(call: CallBlock, id: str, name: str) -> bool:
    """Whether the call has an id, and the fragment gives no other id or name."""
    return bool(call.id) and id in ("", call.id) and name in ("", call.name)


def _is_renamed(call: CallBlock, name: str) -> bool:
    return name != "" and call.name != "" and name != call.name


def _adds_nothing(call: CallBlock, arguments: str) -> bool:
    """Whether these arguments are a placeholder that comes too late, or the call's own again."""
    if not (arguments.startswith("{") or arguments == "null"):
        return False
    if _says_nothing(arguments) and (call.is_closed() or is_placeholder(call)):
        return True
    # A copy may differ in white space. One that is far shorter is not worth comparing.
    if not call.is_closed() or call.size() > 2 * len(arguments):
        return False
    return _compact(call.render()) == _compact(arguments)


def is_placeholder(call: CallBlock) -> bool:
    """Whether the arguments so far may only hold the place of those to come."""
    return call.size() <= _MAX_PLACEHOLDER_CHARS and _says_nothing(call.render())


def _says_nothing(arguments: str) -> bool:
    return "".join(arguments.split()) in ("{}", "null")


def _compact(text: str) -> str:
    try:
        return msgspec.json.format(text, indent=-1)
    except (ValueError, RecursionError):
        return text
