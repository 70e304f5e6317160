"""The dialect `"auto"`, until a payload shows which built-in one the body is in.

A body may open with payloads that don't tell, such as a gateway's `{"trace_id": "7"}`. They are
held, and then read in the dialect that was picked. So the events are those of the named dialect.
"""

from typing import Final, final

from ..._base.limits import Limits
from ..._errors import ProtocolError
from ...builder._internal import ReplyBudget, weigh
from ...dialects import DIALECT_NAMES
from ...dialects._internal import JSONObject

AUTO: Final = "auto"


@final
class Undecided:
    def __init__(self, limits: Limits) -> None:
        self._held: list[tuple[str, JSONObject | str]] = []
        self._budget = ReplyBudget(limits)

    def hold(self, event: str, payload: JSONObject | str) -> None:
        """Raises `LimitError` once they are more than a reply could keep."""
        self._budget.count_part()
        self._budget.count_native(len(event) + weigh(payload))
        self._held.append((event, payload))

    def take_held(self) -> list[tuple[str, JSONObject | str]]:
        """Each payload with the name of its event, in the order that they came."""
        held = self._held
        self._held = []
        return held

    def refuse_other_format(self, stray: str) -> None:
        """The input is over. Raises `ProtocolError` if it had more than keep-alives."""
        first = self._held[0][1] if self._held else stray
        if first or self._held:
            names = ", ".join([name for name in DIALECT_NAMES if name != "text"])
            raise ProtocolError(
                f"the body is in none of the dialects that 'auto' knows ({names}). Name the "
                f"dialect, which is 'text' for plain text. The body has: {first!r:.200}"
            )
