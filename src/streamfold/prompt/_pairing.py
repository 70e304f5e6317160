"""Finds the call that each tool result answers, wherever in the conversation it stands."""

from collections.abc import Iterable
from typing import Final, final

from .._errors import StreamfoldError
from .._reply import OtherContent, ToolCall, VendorData
from ._checks import expect_mapping
from ._given import GivenResult, Pair
from ._place import Place
from ._prompt import CacheMark

CUSTOM_CALL_ITEM: Final = "custom_tool_call"
_ANY_NAME: Final = ""


@final
class Pairing:
    """Go through a conversation in order: `add` each turn's calls, and `answer` each result.

    Some servers number their calls afresh in each turn, so an id or a name stands for the calls
    of the latest turn that has it.
    """

    def __init__(self) -> None:
        # In each list, the next call to answer is the last.
        self._by_id: dict[str | None, list[Pair]] = {}
        self._by_name: dict[str, list[Pair]] = {}
        self._repeated_ids: set[str | None] = set()
        # Few results lack an id, so turns are listed by name only once such a result comes.
        self._turns_to_list_by_name: list[list[Pair]] = []

    def add(self, calls: Iterable[ToolCall]) -> list[Pair]:
        """Wait for the results of one turn's calls."""
        pairs = [Pair(call, []) for call in calls]
        for pair in pairs:
            if pair.call.id in self._by_id:
                self._repeated_ids.add(pair.call.id)
            self._by_id[pair.call.id] = []
        for pair in reversed(pairs):
            self._by_id[pair.call.id].append(pair)
        self._turns_to_list_by_name.append(pairs)
        return pairs

    def answer(self, result: GivenResult) -> Pair | None:
        """Give a result to its call, which may have one already. `None` if there is no such call.

        A result with no id answers the first waiting call of its name, or of any.
        """
        if not result.call_id:
            pair = self._waiting_call_named(result.name)
        elif result.call_id in self._by_id:
            pair = self._call_with_id(result.call_id)
        else:
            pair = self._give_id_to_a_call(result)
        if pair is not None:
            pair.results.append(result)
        return pair

    def _call_with_id(self, call_id: str) -> Pair:
        pairs = self._by_id[call_id]
        # The last call with this id stays, to take a result that is posted again.
        while len(pairs) > 1 and pairs[-1].results:
            pairs.pop()
        return pairs[-1]

    def _give_id_to_a_call(self, result: GivenResult) -> Pair | None:
        """A writer makes up an id for a call that has none, as at Gemini, or that repeats one.

        The result of a call that the page approved or denied then has the made-up id.
        """
        if not result.name:
            return None
        pair = None if result.call is None else self._renamed_call_like(result.call)
        if pair is None:
            pair = self._waiting_call_named(result.name)
            if pair is None or pair.call.id:
                return None
        self._by_id[result.call_id] = [pair]  # The result may be posted again.
        return pair

    def _renamed_call_like(self, call: ToolCall) -> Pair | None:
        """Of two calls to one tool, the user may deny the second before the first has run."""
        for pair in reversed(self._calls_named(call.name)):
            was_renamed = not pair.call.id or pair.call.id in self._repeated_ids
            if was_renamed and not pair.results and _have_same_arguments(pair.call, call):
                return pair
        return None

    def _waiting_call_named(self, name: str) -> Pair | None:
        pairs = self._calls_named(name)
        return pairs[-1] if pairs else None

    def _calls_named(self, name: str) -> list[Pair]:
        """The last in the list is the first that waits for a result."""
        for turn in self._turns_to_list_by_name:
            self._by_name.update(_listed_by_name(turn))
        self._turns_to_list_by_name.clear()
        pairs = self._by_name.get(name, [])
        while pairs and pairs[-1].results:
            pairs.pop()
        return pairs


def _have_same_arguments(one: ToolCall, other: ToolCall) -> bool:
    """A page posts `{"a": 1.0}` back as `{"a":1}`."""
    try:
        return bool(one.parse() == other.parse())
    except StreamfoldError:
        return False


def _listed_by_name(turn: list[Pair]) -> dict[str, list[Pair]]:
    """Calls with no id are answered first, since only a name can answer them."""
    without_id = [pair for pair in turn if not pair.call.id]
    with_id = [pair for pair in turn if pair.call.id]
    by_name: dict[str, list[Pair]] = {}
    for pair in reversed(without_id + with_id):
        for name in {pair.call.name, _ANY_NAME}:
            by_name.setdefault(name, []).append(pair)
    return by_name


def calls_in(parts: tuple[object, ...]) -> list[ToolCall]:
    """The calls that the caller can answer."""
    calls: list[ToolCall] = []
    for part in parts:
        if isinstance(part, ToolCall):
            calls.append(part)
        elif isinstance(part, OtherContent) and is_custom_call(part):
            calls.append(_as_tool_call(part))
    return calls


def is_custom_call(part: OtherContent) -> bool:
    """On Responses, the call of a tool whose input is free text is other content."""
    return part.kind == CUSTOM_CALL_ITEM and part.vendor is not None


def _as_tool_call(custom: OtherContent) -> ToolCall:
    assert custom.vendor is not None
    item = dict(expect_mapping(custom.native, "a custom tool's call"))
    call_id = str(item.pop("call_id", ""))
    name = str(item.pop("name", ""))
    text = str(item.pop("input", ""))
    complete = item.get("status") not in ("in_progress", "incomplete")
    return ToolCall(call_id, name, text, complete, vendor=VendorData(custom.vendor.dialect, item))


def only_result(pair: Pair, call_place: Place) -> GivenResult:
    """A call's one result. The same one posted twice counts once, and anything else is refused."""
    results = pair.results
    if not results:
        call_place.refuse(
            f"is unanswered: the call to {pair.call.name!r} (id {pair.call.id!r}) has no result",
            "If the tool was never run, say so in a message with the role 'tool' and is_error",
        )
    first = results[0]
    for repeat in results[1:]:
        if not say_the_same(repeat, first):
            repeat.place.refuse(f"is a tool result that differs from {first.place}, for one call")
    return first


def say_the_same(one: GivenResult, other: GivenResult) -> bool:
    return one.is_error == other.is_error and _without_marks(one) == _without_marks(other)


def _without_marks(result: GivenResult) -> list[object]:
    return [part for part in result.content if not isinstance(part, CacheMark)]
