"""`streamfold demo`: a recorded response, replayed at a model's pace."""

import json
import random
import time
from collections.abc import Iterator
from importlib import resources
from typing import Literal

import attrs
from attrs.validators import ge, le, max_len, min_len

from streamfold import Valid

from ..sync import stream_object
from ._piped import print_result
from ._session import Session
from ._status import note
from ._summary import summarize

# The question that the recording answers. `Recipe` is the type that its answer must fit.
QUESTION = "Give me a short recipe for pancakes, as JSON."

RECORDING = resources.files(__package__) / "recipe.ndjson"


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


@attrs.frozen
class RecordedModel:
    """A custom model that answers with the recording, cut anywhere, as a network may cut it."""

    tokens_per_second: float
    dialect = "ollama"

    def stream(self, messages: object, options: object) -> Iterator[bytes]:
        body = RECORDING.read_bytes()
        sizes = random.Random(0)
        token_bytes = len(body) // body.count(b"\n")
        while body:
            size = sizes.randint(1, 2 * token_bytes)
            time.sleep(size / token_bytes / self.tokens_per_second)
            yield body[:size]
            body = body[size:]


def run_demo(tokens_per_second: float, on_terminal: bool) -> Session:
    stream = stream_object(model=RecordedModel(tokens_per_second), messages=QUESTION, schema=Recipe)
    session = Session(stream, stream)
    if on_terminal:
        from ._terminal import draw

        print(write_introduction(), end="\n\n")
        draw(session, as_python=True)
    else:
        note(write_introduction())
        print_result(session)
        if isinstance(session.last, Valid):
            note(f"valid: {session.last.value!r}")
            note(", ".join(summarize(session)))
    return session


def write_introduction() -> str:
    model = json.loads(RECORDING.read_bytes().splitlines()[0])["model"]
    return f"This is a replay of an answer recorded from {model}.\n> {QUESTION}"
