"""The fields beside the deltas, in a chunk or a choice: ids, citations, timings and the like.

As in OpenAI's SDK, the opening chunk's values stand. A list or object that changes after it is
kept under `"later"`, so that nothing is lost.
"""

from __future__ import annotations

from typing import final

from ...builder._builder import ReplyBuilder
from .._fields import JSONObject
from .._merging import accumulate


@final
class Extras:
    def __init__(self, builder: ReplyBuilder) -> None:
        self.opening: JSONObject = {}
        self.is_opening = True
        self._builder = builder
        self._later: JSONObject = {}

    def replace(self, key: str, value: object) -> None:
        """Take a field that each chunk restates in full."""
        if self.is_opening:
            self._builder.keep(self.opening, key, value)
        elif key in self._later or self.opening.get(key) != value:
            self._builder.keep(self._later, key, value)

    def add(self, key: str, value: object) -> bool:
        """Take a field of which each chunk has a piece. Returns whether it added anything."""
        return accumulate(
            self._builder, self.opening if self.is_opening else self._later, key, value
        )

    def merged(self) -> JSONObject:
        changed = {
            key: value
            for key, value in self._later.items()
            if key in self.opening and value and isinstance(value, (list, dict))
        }
        return {**self._later, **self.opening, **({"later": changed} if changed else {})}
