"""Counts what a reply holds against the limits, and what each payload adds to it."""

from typing import Any, Final, final

from .._base.json.text import TextBuffer
from .._base.limits import Limits
from .._errors import LimitError

# Ids, usage and the like are free, so that a small limit is a limit on what the model wrote.
_FREE_NATIVE: Final = 65536
# In memory a value costs far more than its text, so each counts as some bytes.
_SCALAR_WEIGHT: Final = 8
_CONTAINER_WEIGHT: Final = 32
_FREE_STEPS: Final = 32


@final
class ReplyBudget:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.progress = 0
        self._max_bytes: int = limits.max_reply_bytes
        self.text_size = 0
        self._native = -_FREE_NATIVE
        self.parts = 0
        self._counts: dict[str, int] = {}

    def count_text(self, size: int) -> None:
        self.text_size += size
        self._check()

    def count_native(self, weight: int) -> None:
        self._native += weight
        if weight > 0:
            self._check()

    def count_work(self, steps: int) -> None:
        """Count a walk that a small payload can cause, so that a peer can't repeat it for ever."""
        if steps > _FREE_STEPS:
            self.count_native(steps * _CONTAINER_WEIGHT)

    def count_part(self) -> None:
        self.progress += 1
        self.parts += 1
        if self.parts > self.limits.max_parts:
            raise LimitError("max_parts", self.limits.max_parts)

    def count(self, limit: str) -> None:
        """Count one more of what this field of `Limits` bounds."""
        count = self._counts[limit] = self._counts.get(limit, 0) + 1
        if count > getattr(self.limits, limit):
            raise LimitError(limit, getattr(self.limits, limit))

    def _check(self) -> None:
        self.progress += 1
        if self.text_size + max(self._native, 0) > self._max_bytes:
            raise LimitError("max_reply_bytes", self._max_bytes)


@final
class Changes:
    """What the builder has been told to do since `begin`."""

    def __init__(self, budget: ReplyBudget) -> None:
        self._budget = budget
        self.begin()

    def begin(self) -> None:
        self._progress: int = self._budget.progress
        self._text_size: int = self._budget.text_size
        self._parts: int = self._budget.parts
        self.buffer: TextBuffer | None = None
        """The last string in `native` that grew, and `extension` is what it grew by."""
        self.extension = ""
        self.log: list[Any] | None = None
        """The last log in `native` that grew. `logged` counts the entries of all."""
        self.logged = 0

    def has_content(self) -> bool:
        return self._budget.text_size > self._text_size or self._budget.parts > self._parts

    def is_one_append(self) -> bool:
        """Whether one block grew once, and nothing else but `buffer` and the logs."""
        others = self.logged + (0 if self.buffer is None else 1)
        has_text = self._budget.text_size > self._text_size
        return has_text and self._budget.progress - self._progress == 1 + others


def weigh(value: Any) -> int:
    """What a JSON value counts for against `max_reply_bytes`."""
    if isinstance(value, str):
        return _SCALAR_WEIGHT + len(value)
    weight = _CONTAINER_WEIGHT
    if isinstance(value, dict):
        for key, member in value.items():
            weight += len(key) + weigh(member)
    elif isinstance(value, list):
        for element in value:
            weight += weigh(element)
    else:
        weight = _SCALAR_WEIGHT
    return weight
