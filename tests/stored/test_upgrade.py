"""A reply as 0.1.0 pickled it: parts with no vendor data, beside the vendor's message."""

import pytest

from streamfold import (
    Choice,
    ReasoningPart,
    Reply,
    TextPart,
)


def opened(dialect, native, *parts):
    reply = Reply.__new__(Reply)
    reply.__setstate__({"choices": (Choice(0, parts),), "dialect": dialect, "native": native})
    return reply.parts


def test_parts_without_text_return_to_their_places():
    signed = {"type": "thinking", "thinking": "", "signature": "s"}
    content = [signed, {"type": "text", "text": "a"}, signed, {"type": "text", "text": "b"}, signed]
    native = {"type": "message", "content": content, "stop_reason": "end_turn"}
    parts = opened("anthropic", native, TextPart("a"), TextPart("b"))
    assert [part.text for part in parts] == ["", "a", "", "b", ""]


@pytest.mark.parametrize(
    ("stored", "texts"),
    [
        ((ReasoningPart("a"), TextPart("c"), ReasoningPart("b")), ["ab", "c"]),
        ((TextPart("c"), ReasoningPart("edited")), ["c", "edited"]),
        ((TextPart("edited"), ReasoningPart("ab")), ["edited", "ab"]),
    ],
)
def test_chats_reasoning_is_joined_only_to_get_its_data_back(stored, texts):
    message = {"reasoning": "ab", "content": "c"}
    native = {"choices": [{"message": message, "finish_reason": "stop"}]}
    assert [part.text for part in opened("openai-chat", native, *stored)] == texts
