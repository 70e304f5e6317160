"""A cache that is bounded in bytes, since its keys are whole schemas."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")

_MAX_ENTRIES = 1024
_MAX_BYTES = 16_000_000


class SizedCache(Generic[T]):
    """Keeps the values that were used last. `bytes_of` estimates what one holds, with its key.

    A value may grow while it is kept, so all are weighed again whenever one is added. Each change
    is one operation on a dict, so threads need no lock: at worst a value is made twice.
    """

    def __init__(self, bytes_of: Callable[[T], int]) -> None:
        self._bytes_of = bytes_of
        self._values: dict[Hashable, T] = {}

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        kept = self._values.pop(key, None)
        if kept is not None:
            self._values[key] = kept
            return kept
        made = make()
        self._values[key] = made
        self._drop_oldest()
        return made

    def _drop_oldest(self) -> None:
        """The newest always stays, or a large schema would be read anew for each answer."""
        total = 0
        for age, (key, value) in enumerate(reversed(self._values.copy().items())):
            total += self._bytes_of(value)
            if age > 0 and (total > _MAX_BYTES or age >= _MAX_ENTRIES):
                self._values.pop(key, None)
