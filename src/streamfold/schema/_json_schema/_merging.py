"""The keywords of several subschemas that all apply, as those of one."""

import functools
import itertools
from collections.abc import Iterable
from typing import Any

from .._values import JSONSchema, identity
from ._drafts import BOUND, as_list
from ._subschemas import CHECKS

_READ_TOGETHER = ({"if", "then", "else"}, {"contains", "minContains", "maxContains"})


def merged_keywords(parts: Iterable[JSONSchema]) -> JSONSchema:
    """Keywords that ask for what all the parts do. Where no one value can, the last is kept.

    `type` is always a list, and a `const` is also an `enum` of one:

        {"type": "number", "minimum": 1}, {"type": "integer", "minimum": 0, "const": 2}
        ->  {"type": ["integer"], "minimum": 1, "const": 2, "enum": [2]}
    """
    values: dict[str, list[Any]] = {}
    for part in map(_normalized, parts):
        # One part's `if` must not be paired with another's `then`.
        for group in _READ_TOGETHER:
            if not group.isdisjoint(part):
                for keyword in group:
                    values.pop(keyword, None)
        for keyword, value in part.items():
            values.setdefault(keyword, []).append(value)
    return {keyword: _merged(keyword, each) for keyword, each in values.items()}


def with_constants_joined(options: list[Any]) -> list[Any]:
    """A union's options, with those that only list constants as one `enum` for each `type`.

    [{"const": "a", "title": "A"}, {"enum": ["b"]}, OTHER]  ->  [{"enum": ["a", "b"]}, OTHER]
    """
    joined: list[Any] = []
    enums_by_type: dict[str, JSONSchema] = {}
    for option in options:
        if not _only_lists_constants(option):
            joined.append(option)
            continue
        stated_type = {"type": option["type"]} if "type" in option else {}
        key = repr(stated_type)
        if key not in enums_by_type:
            enums_by_type[key] = stated_type | {"enum": []}
            joined.append(enums_by_type[key])
        enums_by_type[key]["enum"] += _normalized(option)["enum"]
    return joined


def _only_lists_constants(option: Any) -> bool:
    return isinstance(option, dict) and (CHECKS & option.keys()) - {"type"} in ({"const"}, {"enum"})


def _normalized(part: JSONSchema) -> JSONSchema:
    if "const" in part:
        part = part | {"enum": [part["const"]]}
    if "type" in part:
        part = part | {"type": list(dict.fromkeys(as_list(part["type"])))}
    return part


def _merged(keyword: str, values: list[Any]) -> Any:
    if len(values) == 1:
        return values[0]
    if keyword == "type":
        return functools.reduce(_shared_types, values)
    if keyword == "enum":
        return functools.reduce(_shared_constants, values)
    if keyword == "required":
        return list(dict.fromkeys(itertools.chain.from_iterable(values)))
    if BOUND.fullmatch(keyword):
        is_upper_bound = "max" in keyword.lower()
        return min(values) if is_upper_bound else max(values)
    return values[-1]


def _shared_types(one: list[str], other: list[str]) -> list[str]:
    shared = [name for name in one if name in other]
    if "number" in shared or "integer" in shared:
        return shared
    # An integer is a number too.
    both_allow_integers = all("integer" in names or "number" in names for names in (one, other))
    return [*shared, "integer"] if both_allow_integers else shared


def _shared_constants(one: list[Any], other: list[Any]) -> list[Any]:
    allowed = set(map(identity, other))
    return [each for each in one if identity(each) in allowed]
