"""Counts the fields that a local model gets right, with and without their descriptions.

Run `python -m tests.live.descriptions` with the live servers up. The fields are called f1 to f3,
so only a description says what each one wants.
"""

import os
import random

from streamfold import Model, StreamfoldError
from streamfold_io.sync import stream_object

MEANINGS = {
    "name": "the person's first name",
    "city": "the city where the person lives",
    "job": "the person's job",
}
PEOPLE = [
    ("Anna", "Paris", "nurse"),
    ("Boris", "Oslo", "baker"),
    ("Clara", "Madrid", "pilot"),
    ("David", "Rome", "teacher"),
    ("Elena", "Berlin", "farmer"),
    ("Farid", "Lisbon", "dentist"),
    ("Greta", "Vienna", "lawyer"),
    ("Hugo", "Dublin", "painter"),
    ("Irene", "Prague", "plumber"),
    ("Jonas", "Athens", "chef"),
    ("Karin", "Tokyo", "driver"),
    ("Leo", "Cairo", "singer"),
]


def right_fields(model, person, order):
    facts = dict(zip(MEANINGS, person, strict=True))
    fields = {f"f{number}": fact for number, fact in enumerate(order, start=1)}
    properties = {
        key: {"type": "string", "maxLength": 20, "description": MEANINGS[fact]}
        for key, fact in fields.items()
    }
    stream = stream_object(
        model=model,
        messages="{name} works as a {job} and lives in {city}. Extract the facts as JSON.".format(
            **facts
        ),
        schema={"type": "object", "properties": properties, "required": list(fields)},
        options={"temperature": 0, "max_tokens": 70},
    )
    try:
        answer = stream.result()
    except StreamfoldError:
        return 0
    return sum(answer[key].strip().lower() == facts[fact].lower() for key, fact in fields.items())


def score(model):
    shuffler = random.Random(1)
    return sum(right_fields(model, person, shuffler.sample(list(MEANINGS), 3)) for person in PEOPLE)


if __name__ == "__main__":
    ollama, llama = (os.environ[f"STREAMFOLD_LIVE_{name}"] for name in ("OLLAMA", "LLAMA"))
    for name, model in [
        ("Ollama", Model("ollama", "smol", base_url=ollama)),
        ("llama.cpp", Model("openai-chat", "smol", base_url=f"{llama}/v1")),
    ]:
        without = score(model.with_rules(sees_descriptions=True))
        print(f"{name}: {without} without, {score(model)} with, of {3 * len(PEOPLE)}")
