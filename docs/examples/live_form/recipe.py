"""The object that the page shows, and a script that stands in for a model."""

import json
from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta


# Every list and string is bounded, since a small model can otherwise go on for ever.
@dataclass
class Ingredient:
    name: Annotated[str, Meta(max_length=40)]
    amount: Annotated[int, Meta(ge=1, le=2000)]
    unit: Literal["g", "ml", "tsp", "tbsp", "whole"]
    note: Annotated[str, Meta(max_length=60)]


# What a crossed row says of each field that is wrong or missing.
INGREDIENT_RULES = {
    "name": "It needs a name of at most 40 characters.",
    "amount": "The amount must be a whole number from 1 to 2,000.",
    "unit": "The unit must be g, ml, tsp, tbsp or whole.",
    "note": "It needs a note of at most 60 characters.",
}


@dataclass
class Recipe:
    title: Annotated[str, Meta(max_length=60)]
    difficulty: Literal["easy", "moderate", "hard"]
    servings: Annotated[int, Meta(ge=1, le=12)]
    summary: Annotated[str, Meta(max_length=200)]
    ingredients: Annotated[list[Ingredient], Meta(min_length=1, max_length=8)]


SCRIPT = json.dumps(
    {
        "title": "Red lentil soup with lemon",
        "difficulty": "easy",
        "servings": 4,
        "summary": "Soften the onion, toast the cumin, then simmer the lentils in the stock until "
        "they fall apart. Add the lemon off the heat.",
        "ingredients": [
            {"name": "Red lentils", "amount": 250, "unit": "g", "note": "rinsed"},
            {"name": "Onion", "amount": 1, "unit": "whole", "note": "finely chopped"},
            {"name": "Olive oil", "amount": 2, "unit": "tbsp", "note": "and more to serve"},
            {"name": "Cumin seeds", "amount": 2, "unit": "tsp", "note": "crushed in a mortar"},
            {"name": "Vegetable stock", "amount": 1200, "unit": "ml", "note": "hot"},
            {"name": "Lemon", "amount": 1, "unit": "whole", "note": "juice and zest"},
        ],
    }
)
