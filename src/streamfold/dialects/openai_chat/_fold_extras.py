"""Keeps the fields that Chat sends beside its deltas."""

from typing import final

from ...builder import ChoiceBuilder, ReplyBuilder
from .._dialect import JSONObject
from .._merging import accumulate


@final
class Extras:
    """The fields beside the deltas, in a chunk or a choice: ids, citations, timings and the like.

    As in OpenAI's SDK, the opening chunk's values stand in `native`, though an object may gain
    members. A list that changes after it becomes a part, so that nothing is lost.
    """

    def __init__(self, builder: ReplyBuilder, opening: JSONObject) -> None:
        self.opening = opening
        self.is_opening = True
        self._builder = builder
        self._later: JSONObject = {}

    def latest(self, key: str) -> object:
        if len(self._later) > 0 and key in self._later:
            return self._later[key]
        return self.opening.get(key)

    def has(self, key: str, value: object) -> bool:
        """Whether this is the field's latest value."""
        return bool(self.latest(key) == value)

    def replace(self, key: str, value: object) -> None:
        """Take a field that each chunk restates in full."""
        if not self.has(key, value):
            self._builder.keep(self.opening if self.is_opening else self._later, key, value)

    def add(self, key: str, value: object) -> None:
        """Take a field of which each chunk has a piece."""
        accumulate(self._builder, self.opening if self.is_opening else self._later, key, value)

    def merged(self) -> JSONObject:
        fields = self._later | self.opening
        for key, value in self._later.items():
            if isinstance(value, dict) and isinstance(fields[key], dict):
                fields[key] = value | fields[key]
        return fields

    def add_changed_lists(self, choice: ChoiceBuilder, are_pieces: bool) -> None:
        for key, value in self._later.items():
            first = self.opening.get(key)
            if value and isinstance(value, list) and isinstance(first, list):
                choice.add_other(key, first + value if are_pieces else value)
