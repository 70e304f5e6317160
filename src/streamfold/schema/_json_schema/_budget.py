"""Bounds on what one schema may cost. A server may get the schema from a stranger.

A short schema can stand for a vast one: definitions that each use the next twice double at each
level, and unions that apply together multiply. So whatever can outgrow the schema's own text is
counted before it is done. A *step* is about a microsecond of work. Counting, unlike a clock, gives
the same request on every machine.
"""

import attrs

from ..._errors import MisuseError

MAX_SCHEMA_CHARS = 4_000_000
MAX_SCHEMA_OBJECTS = 50_000
"""Past either of these, even reading a schema once takes too long."""

STEPS_IN_A_REQUEST = 500_000
"""What all of a request's tools may spend together, beyond what ordinary schemas would."""

_ORDINARY_STEPS_IN_A_CHAR = 2
_CHARS_IN_A_STEP = 2


class InexpressibleError(Exception):
    """A schema can't be put in the form asked for. The message says why."""


class OverBudgetError(InexpressibleError):
    """The form asked for would take too long to make, or would be too large."""


@attrs.define
class Budget:
    """What one stage may spend. What it can't afford raises, and leaves the rest for other uses."""

    max_steps: int
    max_chars: int
    steps: int = 0
    chars: int = 0

    def work(self, steps: int) -> None:
        if not self.try_to_work(steps):
            raise OverBudgetError("its parts combine in too many ways")

    def try_to_work(self, steps: int) -> bool:
        if self.steps + steps > self.max_steps:
            return False
        self.steps += steps
        return True

    def write(self, chars: int) -> None:
        if not self.try_to_write(chars):
            raise OverBudgetError("it would grow too large")

    def try_to_write(self, chars: int) -> bool:
        if self.chars + chars > self.max_chars:
            return False
        self.chars += chars
        return True


@attrs.define
class Allowance:
    """Gives each stage of one rewrite its budget, by the size of the schema's text."""

    size: int

    is_lean: bool = False
    """The request has spent its own budget, so this schema gets only an ordinary one's."""

    _stages: list[Budget] = attrs.field(factory=list, init=False)

    def stage(self) -> Budget:
        if self.is_lean:
            budget = Budget(
                max_steps=_ORDINARY_STEPS_IN_A_CHAR * self.size, max_chars=2 * self.size
            )
        else:
            growth = min(16_000 + 8 * self.size, 250_000)
            steps = min(20_000 + 20 * self.size, 250_000)
            budget = Budget(max_steps=steps, max_chars=self.size + growth)
        self._stages.append(budget)
        return budget

    def excess_steps(self) -> int:
        """What the stages have spent beyond what an ordinary schema of this size would."""
        spent = sum(stage.steps + stage.chars // _CHARS_IN_A_STEP for stage in self._stages)
        return max(0, spent - _ORDINARY_STEPS_IN_A_CHAR * self.size)


def reading_budget(size: int) -> Budget:
    """For following answers through a schema. It covers whatever a rewrite was able to read."""
    return Budget(max_steps=min(50_000 + 50 * size, 750_000), max_chars=1_000_000 + 10 * size)


def refuse_if_vast(text: str) -> None:
    """Raise `MisuseError` if a schema's text is past the limits on its size."""
    if len(text) > MAX_SCHEMA_CHARS:
        found, most = f"{len(text):,} characters", MAX_SCHEMA_CHARS
    elif (objects := text.count("{")) > MAX_SCHEMA_OBJECTS:
        found, most = f"{objects:,} opening braces", MAX_SCHEMA_OBJECTS
    else:
        return
    raise MisuseError(f"the JSON Schema has {found}, and the most allowed is {most:,}")
