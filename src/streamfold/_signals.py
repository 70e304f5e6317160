"""What `next_event()` returns when it has no event."""

import enum
from typing import Final, Literal


class Signal(enum.Enum):
    NEED_DATA = enum.auto()
    END = enum.auto()

    def __repr__(self) -> str:
        return self.name


NEED_DATA: Final[Literal[Signal.NEED_DATA]] = Signal.NEED_DATA
END: Final[Literal[Signal.END]] = Signal.END
