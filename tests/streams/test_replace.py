"""`copy.replace` on a delta."""

import copy

import pytest

from streamfold import ReasoningDelta, RefusalDelta, ReplyStream, TextDelta, ToolCallDelta, to_json
from tests.support import wire
from tests.support.feeding import run

# Python has it from 3.13.
replace = getattr(copy, "replace", lambda value, **new: type(value).__replace__(value, **new))


@pytest.mark.parametrize(
    "make",
    [
        lambda text, choice: TextDelta(text, choice, True, 3, "m1"),
        lambda text, choice: ReasoningDelta(text, choice, 3, "r1"),
        lambda text, choice: RefusalDelta(text, choice, 3),
        lambda text, choice: ToolCallDelta(text, 2, choice, 3),
    ],
)
def test_a_copy_keeps_every_other_field(make):
    delta = make("a", 1)
    assert to_json(replace(delta, delta="b")) == to_json(make("b", 1))
    assert to_json(replace(delta, choice=4)) == to_json(make("a", 4))
    assert replace(delta, part_index=None).part_index is None
    assert to_json(delta) == to_json(make("a", 1))
    with pytest.raises(TypeError):
        replace(delta, text="b")


def test_new_arguments_drop_the_preview_of_the_old():
    body = wire.sse(wire.call_chunk('{"card": "4711"}', "pay"))
    [delta] = run(ReplyStream("openai-chat"), body).of(ToolCallDelta)
    assert replace(delta, index=1).partial.value == {"card": "4711"}
    assert replace(delta, delta='{"card": "****"}').partial is None
