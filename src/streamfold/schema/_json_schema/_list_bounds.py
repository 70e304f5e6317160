"""Which `minItems` and `maxItems` a server can take, if it writes out each list to its bound.

Gemini answers a bare 400 once they come to about a thousand values in one request.
"""

import math
from typing import Any

from .._values import JSONSchema
from ._bundle import References
from ._drafts import is_number
from ._subschemas import HOLD_DEFINITIONS, subschemas

LIST_BOUNDS = ("minItems", "maxItems")


def largest_list_bound(schema: JSONSchema, max_values: int) -> float:
    """The largest bound that may stay, so that all bounded lists hold `max_values` at most."""
    for largest in (max_values, 10, 1):
        if _ValueCounter(schema, largest).count(schema, is_in_list=False) <= max_values:
            return largest
    return 0


class _ValueCounter:
    """Counts the scalars in bounded lists. Five rows of three fields each are fifteen."""

    def __init__(self, whole: JSONSchema, largest: int) -> None:
        self._references = References(whole)
        self._largest = largest
        self._known: dict[tuple[int, bool], float] = {}

    def count(self, schema: Any, *, is_in_list: bool) -> float:
        if not isinstance(schema, dict):
            return 0
        key = id(schema), is_in_list
        if key not in self._known:
            self._known[key] = 0  # A schema that meets itself is counted once.
            self._known[key] = self._count_anew(schema, is_in_list)
        return self._known[key]

    def _count_anew(self, schema: JSONSchema, is_in_list: bool) -> float:
        bounds = [schema[word] for word in LIST_BOUNDS if is_number(schema.get(word))]
        times = max((bound for bound in bounds if 0 < bound <= self._largest), default=None)
        is_in_list = is_in_list or times is not None
        used = {word: value for word, value in schema.items() if word not in HOLD_DEFINITIONS}
        inner = subschemas(used)
        if "$ref" in schema:
            inner.append(self._references.find(schema["$ref"]))
        values = math.fsum(self.count(each, is_in_list=is_in_list) for each in inner)
        if not is_in_list:
            return values
        return min((times or 1) * max(1, values), 1e9)
