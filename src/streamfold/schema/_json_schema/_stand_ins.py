"""Drops the nulls that a strict request has the model write for members that it leaves out."""

import re
from typing import Any

from .._match import Matcher, parts_within
from .._positions import Position
from .._values import CONTAINERS, dump_exact, load_literal, too_deep
from ._positions import SchemaPosition

_NULL_UNDER_ESCAPED_KEY = re.compile(r'\\.[^"\\]*+"\s*:\s*null')


def drop_stand_ins(positions: list[Position], text: str) -> str:
    """The text of a value at any of these positions, without the nulls that mean "left out"."""
    if not _may_have_stand_ins(positions, text):
        return text
    try:
        value = load_literal(text)
        has_changed = type(value) in CONTAINERS and _drop(positions, value, Matcher())
        return dump_exact(value) if has_changed else text
    except RecursionError:
        raise too_deep() from None


def _may_have_stand_ins(positions: list[Position], text: str) -> bool:
    if "null" not in text:
        return False
    # Separate searches are faster than one joined pattern, since each starts with a literal.
    finders = [*map(_finder_at, positions), _NULL_UNDER_ESCAPED_KEY]
    return any(finder.search(text) for finder in finders if finder)


def _finder_at(position: Position) -> re.Pattern[str] | None:
    return position.stand_in_finder if isinstance(position, SchemaPosition) else None


def _drop(positions: list[Position], container: Any, matcher: Matcher) -> bool:
    """Changes the container in place, and says whether it did."""
    best = matcher.best(positions, container)[:1]
    nulls = [key for branch in best for key in branch.stand_ins if container.get(key, 0) is None]
    for key in nulls:
        del container[key]
    has_changed = bool(nulls)
    for _, member, below in parts_within(best, container):
        if below and _finder_at(below[0]):
            has_changed |= _drop(below, member, matcher)
    return has_changed
