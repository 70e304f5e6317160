"""One order for the elements of a set, whose own order differs in each process."""

import json
from collections.abc import Iterable
from typing import Any


def in_fixed_order(values: Iterable[Any]) -> list[Any]:
    """JSON values, with numbers by size and then all others by their text."""
    return sorted(values, key=_rank)


def _rank(value: Any) -> tuple[int, Any]:
    if type(value) in (int, float):
        return 0, value
    return 1, json.dumps(value, ensure_ascii=False, default=str)
