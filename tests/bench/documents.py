"""The JSON documents that the benchmark streams, cut into deltas as a model would write them."""

import json
import random

import attrs

_WORDS = (
    *("the", "of", "and", "a", "to", "in", "river", "stone", "harbour", "lantern", "winter"),
    *("measure", "signal", "copper", "orchard", "between", "quietly", "northern", "returns"),
)
_ODD_WORDS = ('"quoted"', "end.\n", "a\\b", "\t", "café", "naïve", "Größe", "東京", "→", "🙂")


@attrs.frozen
class Document:
    name: str
    value: object
    text: str
    deltas: list[str]


def records(size, seed):
    """A list of small records."""
    rng = random.Random(seed)
    rows = []
    while size > 0:
        rows.append(
            {
                "id": len(rows),
                "name": " ".join(rng.choices(_WORDS, k=3)),
                "price": rng.randrange(100, 100_000) / 100,
                "stocked": rng.random() < 0.5,
                "tags": rng.choices(_WORDS, k=2),
            }
        )
        size -= len(compact(rows[-1])) + 1
    return _document("records", {"rows": rows}, rng)


def string(size, seed):
    """One long string, with escapes and non-ASCII text in one word of ten."""
    rng = random.Random(seed)
    words = []
    while size > 0:
        words.append(rng.choice(_ODD_WORDS if rng.random() < 0.1 else _WORDS))
        size -= len(compact(words[-1]).encode()) - 1
    return _document("string", {"body": " ".join(words)}, rng)


def both(size, seed):
    return [records(size, seed), string(size, seed)]


def cjk(characters, seed, *, escaped=False):
    rng = random.Random(seed)
    body = "".join(chr(rng.randrange(0x4E00, 0x9FA0)) for _ in range(characters))
    return _document("`\\u`-escaped" if escaped else "CJK", {"body": body}, rng, escaped)


def numbers(count, seed):
    rng = random.Random(seed)
    value = [rng.choice([rng.randrange(1000), round(rng.random(), 3)]) for _ in range(count)]
    return _document(f"{count:,} numbers", value, rng)


def nested(depth, seed):
    rng = random.Random(seed)
    value = []
    for _ in range(depth // 2):
        value = {"name": " ".join(rng.choices(_WORDS, k=3)), "children": [value]}
    return _document(f"nested {depth} deep", value, rng)


def compact(value, escaped=False):
    return json.dumps(value, ensure_ascii=escaped, separators=(",", ":"))


def _document(name, value, rng, escaped=False):
    text = compact(value, escaped)
    deltas = []
    at = 0
    while at < len(text):
        length = rng.randint(2, 6)
        deltas.append(text[at : at + length])
        at += length
    return Document(name, value, text, deltas)
