"""Counts the answers that `reasks` rescues from a small model: `python -m tests.live.reasks`.

The schema goes in the prompt, so that the server does not hold the model to it.
"""

import argparse
import collections
import itertools
import os
from dataclasses import dataclass

from streamfold import Model
from streamfold_io.sync import collect_stream_object, stream_object

REASKS = 2
NAMES = ["Ada", "Boris", "Chen", "Dara", "Emil", "Fatima", "Goran", "Hana", "Ivo", "Jun"]
SENTENCES = [
    "{name} is {age} years old.",
    "At {age}, {name} took up sailing.",
    "{name} ({age}) lives by the sea.",
    "Our new neighbour, {name}, has just turned {age}.",
]


@dataclass
class Person:
    name: str
    age: int


def question(sentence):
    return {"role": "user", "content": f"Extract the person as JSON: {sentence}"}


EXAMPLE = [question("Kim is 7."), {"role": "assistant", "content": '{"name": "Kim", "age": 7}'}]


def outcome(model, example, sentence, person, seed):
    stream = stream_object(
        model=model,
        messages=[*example, question(sentence.format(**vars(person)))],
        schema=Person,
        options={"schema_mode": "prompt", "temperature": 0.7, "seed": seed, "max_tokens": 150},
        reasks=REASKS,
    )
    done = collect_stream_object(stream)
    if not done.valid:
        return stream.answers, type(done.error).__name__
    return stream.answers, "valid, right" if done.value == person else "valid, other facts"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="smol", help="its name in Ollama")
    parser.add_argument("--example", action="store_true", help="show one right answer first")
    arguments = parser.parse_args()
    model = Model("ollama", arguments.model, base_url=os.environ["STREAMFOLD_LIVE_OLLAMA"])
    example = EXAMPLE if arguments.example else []
    counts = collections.Counter(
        outcome(model, example, sentence, Person(name, 20 + seed), seed)
        for seed, (name, sentence) in enumerate(itertools.product(NAMES, SENTENCES))
    )
    for (answers, ending), count in sorted(counts.items()):
        print(f"{count:3} ended after {answers} answers: {ending}")


if __name__ == "__main__":
    main()
