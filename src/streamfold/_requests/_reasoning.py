"""Puts a level of reasoning into a vendor's own fields, as the model's rules spell them."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from ..prompt import Rules
from ..prompt._internal import REASONING_LEVELS

_SMALLEST_BUDGET = 1_024
_EFFORT_OF_THE_WHOLE_REPLY = "output_config.effort"  # Claude's, which holds without thinking too.
_VALUES_FOR_OFF = ("none", "disabled", "between_tools", 0)


@attrs.frozen
class Reasoning:
    """What to send, and whether the model will then reason."""

    is_on: bool
    fields: Mapping[str, Any] = attrs.field(factory=dict, hash=False)
    """The values by their paths, such as `{"thinking.type": "adaptive"}`."""

    def as_json(self) -> dict[str, Any]:
        """`{"a.b": 1, "a": {"c": 2}}` gives `{"a": {"b": 1, "c": 2}}`.

        It shares nothing with `fields`, whose values are the model's rules for every request.
        """
        root: dict[str, Any] = {}
        for path, value in self.fields.items():
            _put(root, path.split("."), value)
        return root


def reasoning_at(level: str | None, rules: Rules, max_tokens: int | None) -> Reasoning:
    """With no level, or no way to ask for it, the model does what it does by default."""
    if level is None or rules.effort_field is None:
        return Reasoning(rules.reasons_by_default)
    if level == "none" and rules.reasoning_off:
        return Reasoning(False, rules.reasoning_off)
    effort = rules.efforts[REASONING_LEVELS.index(level)]
    if max_tokens is not None:
        if "budget_tokens" in rules.effort_field and max_tokens <= _SMALLEST_BUDGET:
            return Reasoning(rules.reasons_by_default)  # Claude's budget must be below the cap.
        if isinstance(effort, int):
            effort = min(effort, max(max_tokens // 2, _SMALLEST_BUDGET))  # The answer needs room.
    beside_effort = {} if level == "none" else rules.reasoning_on
    return Reasoning(effort not in _VALUES_FOR_OFF, {**beside_effort, rules.effort_field: effort})


def with_effort(
    reasoning: Reasoning, effort: str, rules: Rules, max_tokens: int | None
) -> Reasoning:
    """Ask for an effort, and leave reasoning as on or as off as it is."""
    if rules.effort_field == _EFFORT_OF_THE_WHOLE_REPLY:
        value = rules.efforts[REASONING_LEVELS.index(effort)]
        return Reasoning(reasoning.is_on, {**reasoning.fields, rules.effort_field: value})
    # Any other effort is that of the reasoning, and would turn it on. Fields that are there
    # already ask for as little of it as can be.
    if reasoning.is_on and not reasoning.fields:
        return reasoning_at(effort, rules, max_tokens)
    return reasoning


def is_turned_on_by(extra_body: Mapping[str, Any], rules: Rules) -> bool | None:
    """Whether the vendor's own fields turn reasoning on or off. `None` if they don't say."""
    if not extra_body:
        return None
    bedrocks_fields = extra_body.get("additionalModelRequestFields")
    for path in ("thinking.type", rules.effort_field or ""):
        for fields in (extra_body, bedrocks_fields):
            value = _value_at(fields, path)
            if value is not None:
                return value not in _VALUES_FOR_OFF
    return None


def _value_at(value: object, path: str) -> object:
    for key in path.split("."):
        if not isinstance(value, Mapping):
            return None
        value = value.get(key)
    return value


def _put(target: dict[str, Any], path: Sequence[str], value: object) -> None:
    """Set a copy of `value` at `path`. An object is merged with one that is already there."""
    key, *rest = path
    if not rest and not isinstance(value, Mapping):
        target[key] = copy.deepcopy(value)
        return
    if not isinstance(target.get(key), dict):
        target[key] = {}
    if rest:
        _put(target[key], rest, value)
    elif isinstance(value, Mapping):
        for inner_key, inner_value in value.items():
            _put(target[key], [inner_key], inner_value)
