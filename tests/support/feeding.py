"""Runs a machine over bytes, cut in different ways."""

import itertools
import json
import random

import attrs
from hypothesis import strategies as st

from streamfold import END, StreamfoldError


@attrs.frozen
class Run:
    events: list
    fault: StreamfoldError | None = attrs.field(eq=repr)

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def last(self):
        assert self.fault is None
        return self.events[-1]


def run(machine, chunks, receive="receive_data"):
    """Feed every chunk and then EOF. Bytes stand for one chunk."""
    events = []
    try:
        for chunk in [chunks] if isinstance(chunks, bytes) else chunks:
            getattr(machine, receive)(chunk)
            for event in machine.events():
                events.append(event)
        machine.receive_eof()
        while (event := machine.next_event()) is not END:
            events.append(event)
    except StreamfoldError as fault:
        return Run(events, fault)
    return Run(events, None)


def run_every_way(make_machine, data):
    """Run whole, byte by byte and in ragged chunks, and insist on one result."""
    whole = run(make_machine(), data)
    assert run(make_machine(), bytewise(data)) == whole
    assert run(make_machine(), ragged(data)) == whole
    return whole


def bytewise(data):
    return [data[at : at + 1] for at in range(len(data))]


def ragged(data, seed=0, longest=40):
    sizes = random.Random(seed)
    at = 0
    while at < len(data):
        size = sizes.randint(1, longest)
        yield data[at : at + size]
        at += size


@st.composite
def cuts_of(draw, data):
    points = sorted(draw(st.lists(st.integers(0, len(data)), max_size=12)))
    return [data[start:stop] for start, stop in itertools.pairwise([0, *points, len(data)])]


def same_json(left, right):
    """Equal in values, types and key order: 1, 1.0 and True all differ."""
    return json.dumps(left) == json.dumps(right)


def strict_loads(text):
    """`json.loads`, less the values that have no JSON or UTF-8 form."""
    value = json.loads(text)
    json.dumps(
        json.loads(text, object_pairs_hook=list), allow_nan=False, ensure_ascii=False
    ).encode()
    return value


json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=12),
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=4), inner, max_size=4)
    ),
    max_leaves=15,
)


@st.composite
def json_texts(draw, values=json_values):
    indent = draw(st.sampled_from([None, 1]))
    return json.dumps(draw(values), ensure_ascii=draw(st.booleans()), indent=indent)
