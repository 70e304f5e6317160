"""Damages payloads as a broken server might: wrong types, missing fields, events out of order."""

import copy

ODD_VALUES = [
    None,
    True,
    0,
    -1,
    10**30,
    1.5,
    "",
    "{",
    "\ud83c",
    "error",
    [],
    [None],
    [[]],
    ["x"],
    [{}],
    {},
    {"type": {}},
]


def mutate(payloads, random):
    payloads = copy.deepcopy(payloads)
    for _ in range(random.randint(1, 3)):
        places = list(_places(payloads)) if payloads else []
        if not places:
            break
        # Most places are deep in one payload, so whole events get a chance of their own.
        top = [(payloads, at) for at in range(len(payloads))]
        holder, key = random.choice(top if random.random() < 0.25 else places)
        action = random.choice(["odd", "odd", "drop", "borrow"])
        if action == "drop":
            del holder[key]
        elif action == "odd":
            holder[key] = copy.deepcopy(random.choice(ODD_VALUES))
        else:
            other, other_key = random.choice(top if holder is payloads else places)
            holder[key] = copy.deepcopy(other[other_key])
    return payloads


def _places(value, depth=0):
    if depth < 9 and isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key], depth + 1)


def abridge(payloads, keep=3):
    """Drop the middle of each long run of payloads that have the same shape."""
    shapes = [[key for _, key in _places(payload)] for payload in payloads]
    return [
        payload
        for at, payload in enumerate(payloads)
        if at < keep or any(shape != shapes[at] for shape in shapes[at - keep : at])
    ]
