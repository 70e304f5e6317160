"""Real replies, put into the next request."""

import json

import pytest

from streamfold import Model, TextPart
from tests.support.dialects import DIALECTS
from tests.support.searching import objects_in, values_at
from tests.support.shared import recordings

from .support import QUESTION, body_of, chat_reply, fold, next_request

SEALS = (
    "signature",
    "thoughtSignature",
    "thought_signature",
    "encrypted_content",
    "redactedContent",
)


def seals_in(value):
    """Signatures and encrypted reasoning."""
    hidden = [
        found["data"]
        for found in objects_in(value)
        if found.get("type") in ("redacted_thinking", "reasoning.encrypted")
    ]
    return [seal for seal in values_at(value, *SEALS) + hidden if seal]


def finished_items(recording):
    """OpenAI's SDK says to send these back. `response.completed` encrypts them anew."""
    lines = recording.body.decode().splitlines()
    events = [json.loads(line[5:]) for line in lines if 'response.output_item.done"' in line]
    return [event["item"] for event in sorted(events, key=lambda e: e.get("output_index", 0))]


def check_calls(dialect, reply, body):
    calls, results = DIALECTS[dialect].calls_and_results(body)
    assert calls == results
    assert len(calls) == sum(call.complete for call in reply.tool_calls)
    assert all(calls)


@pytest.mark.parametrize("recording", recordings())
def test_a_reply_returns_to_its_own_dialect(recording):
    reply = fold(recording)
    body = next_request(recording.dialect, reply)
    check_calls(recording.dialect, reply, body)
    if reply.text or reply.tool_calls:
        is_responses = recording.dialect == "openai-responses"
        assert seals_in(body) == seals_in(
            finished_items(recording) if is_responses else reply.native
        )
    texts = "".join(text for text in values_at(body, "text", "content") if isinstance(text, str))
    assert all(part.text.strip() in texts for part in reply.parts if isinstance(part, TextPart))


@pytest.mark.parametrize("recording", recordings())
def test_a_reply_is_translated_for_any_other_dialect(recording):
    reply = fold(recording)
    for dialect in set(DIALECTS) - {recording.dialect}:
        body = next_request(dialect, reply)
        check_calls(dialect, reply, body)
        assert not set(seals_in(body)) & set(seals_in(reply.native))
        assert not reply.text.strip() or reply.text in values_at(body, "text", "content")


@pytest.mark.parametrize("recording", recordings())
def test_a_cut_reply_leaves_no_loose_ends(recording):
    for share in (0.3, 0.6, 0.9):
        reply = fold(recording, share)
        body = next_request(recording.dialect, reply)
        check_calls(recording.dialect, reply, body)
        assert [] not in values_at(body.get("messages", body.get("contents")), "parts")
        used = [found["toolUseId"] for found in values_at(body, "toolUse")]
        assert used == [found["toolUseId"] for found in values_at(body, "toolResult")]
        for block in objects_in(body):
            assert block.get("type") != "thinking" or block["signature"]
            assert block.get("role") != "assistant" or block["content"] or block["tool_calls"]


def test_thinking_parts_return_only_to_mistral():
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    reply = chat_reply({"content": [thinking]}, {"content": "Hi"})
    mistral = Model("openai-chat", "m", base_url="https://api.mistral.ai/v1")
    parts = [thinking, {"type": "text", "text": "Hi"}]
    assert body_of(mistral, [QUESTION, reply])["messages"][1]["content"] == parts
    assert body_of("openai-chat", [QUESTION, reply])["messages"][1]["content"] == "Hi"


def test_a_custom_tools_input_returns_as_text():
    call = {"id": "c1", "type": "custom", "custom": {"name": "sql", "input": "SELECT 1"}}
    reply = chat_reply({"tool_calls": [{"index": 0, **call}]})
    assert values_at(next_request("openai-chat", reply), "tool_calls") == [[call]]
