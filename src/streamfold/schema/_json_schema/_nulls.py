"""Dropping the nulls that a rewrite let stand for members that were left out."""

import functools
import json
import re
from typing import Any

from .._match import Matcher, parts_within
from .._positions import Position, branches_of, reachable
from .._values import CONTAINERS, dump_exact, load_literal, too_deep
from ._bundle import bundle
from ._plain import simplify
from ._positions import SchemaReader

_ESCAPED_KEY = re.compile(r'\\.[^"\\]*+"\s*:\s*null')


@functools.lru_cache(maxsize=256)
def nullable_root(schema_text: str) -> Position:
    """The root of a schema as a strict request sends it. Raises `InexpressibleError`."""
    return SchemaReader(simplify(bundle(json.loads(schema_text))).to_schema(), nullable=True).root


def stand_in_keys(root: Position) -> set[str]:
    """Each key, at or below a position, under which a null could mean "left out"."""
    return {str(key) for branch in branches_of(reachable(root)) for key in branch.stand_ins}


def drop_stand_ins(positions: list[Position], text: str) -> str:
    """The text of a value at any of these positions, without its stand-in nulls."""
    # Apart, each search starts with a literal, which re skips to quickly.
    searches = (*map(_null_under_key, positions), _ESCAPED_KEY) if "null" in text else ()
    if not any(each.search(text) for each in searches):
        return text
    try:
        value = load_literal(text)
        has_changed = type(value) in CONTAINERS and _drop(positions, value, Matcher())
        return dump_exact(value) if has_changed else text
    except RecursionError:
        raise too_deep() from None


@functools.lru_cache(maxsize=1024)
def _null_under_key(root: Position) -> re.Pattern[str]:
    return re.compile(rf'"(?:{"|".join(map(re.escape, stand_in_keys(root)))})"\s*:\s*null')


def _drop(positions: list[Position], container: Any, matcher: Matcher) -> bool:
    """Changes the container in place, and says whether it did."""
    best = matcher.best(positions, container)[:1]
    nulls = [key for branch in best for key in branch.stand_ins if container.get(key, 0) is None]
    for key in nulls:
        del container[key]
    has_changed = bool(nulls)
    for _, member, below in parts_within(best, container):
        has_changed |= _drop(below, member, matcher)
    return has_changed
