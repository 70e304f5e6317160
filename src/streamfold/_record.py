"""The base of the events that come once per token.

They behave as frozen attrs classes do, but mypyc builds them several times faster.
"""

from __future__ import annotations

from typing import Any

from mypy_extensions import mypyc_attr


@mypyc_attr(acyclic=True)
class Record:
    """Equality, hash, repr and pickling, from the read-only fields in `__match_args__`."""

    __slots__ = ()

    def _names(self) -> tuple[str, ...]:
        cls: Any = type(self)
        return tuple(cls.__match_args__)

    def _values(self) -> tuple[Any, ...]:
        return tuple([getattr(self, name) for name in self._names()])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Record) or type(other) is not type(self):
            return NotImplemented
        return self._values() == other._values()

    def __hash__(self) -> int:
        return hash(self._values())

    def __repr__(self) -> str:
        fields = ", ".join([f"{name}={getattr(self, name)!r}" for name in self._names()])
        return f"{type(self).__name__}({fields})"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._values()
