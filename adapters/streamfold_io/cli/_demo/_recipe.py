"""The question that the recording answers, and the type that its answer must fit."""

from typing import Literal

import attrs
from attrs.validators import ge, le, max_len, min_len

MESSAGES = [{"role": "user", "content": "Give me a short recipe for pancakes, as JSON."}]


@attrs.frozen
class Ingredient:
    name: str
    amount: str


@attrs.frozen
class Recipe:
    title: str
    course: Literal["breakfast", "lunch", "dinner", "dessert"]
    minutes: int = attrs.field(validator=[ge(1), le(120)])
    ingredients: list[Ingredient] = attrs.field(validator=[min_len(3), max_len(5)])
    steps: list[str] = attrs.field(validator=[min_len(3), max_len(5)])
