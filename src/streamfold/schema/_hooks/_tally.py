"""What the hooks of one validation share, so that a union can compare its branches."""

from contextvars import ContextVar
from typing import Any

import attrs


@attrs.define
class Tally:
    losses: int = 0
    """How many unknown keys have been dropped, and how many integers rounded."""

    outcomes: dict[tuple[int, int], Any] = attrs.Factory(dict)
    """What each union made of each container.

    Without it, a recursive union would read a value once for each way down to it.
    """


current_tally: ContextVar[Tally] = ContextVar("current_tally")
