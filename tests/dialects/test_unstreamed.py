"""Replies that were not streamed."""

import base64
import json

import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamfold import FinishReason, ProtocolError, ReplyStream, TruncatedError
from tests.support import wire
from tests.support.dialects import DIALECTS
from tests.support.feeding import ragged, run
from tests.support.payloads import body_of
from tests.support.rebuilding import in_full, next_request, replayed
from tests.support.scripts import SIGNED, payloads, scripts
from tests.support.shared import cases, recordings

every_dialect = pytest.mark.parametrize("dialect", DIALECTS)


def read(dialect, body):
    return run(ReplyStream(dialect), body if isinstance(body, bytes) else json.dumps(body).encode())


def streamed(dialect, script=SIGNED):
    return read(dialect, body_of(dialect, payloads(dialect, script))).last.reply


def summary(reply):
    choices = [
        (
            (choice.text, choice.reasoning, choice.refusal, choice.finish_reason),
            [(call.id, call.name, call.complete and call.parse()) for call in choice.tool_calls],
        )
        for choice in reply.choices
    ]
    return reply.id, reply.model, reply.usage, choices


@pytest.mark.parametrize("case", cases("bodies"))
def test_recorded_bodies(case):
    body = case["input"].encode() if "input" in case else base64.b64decode(case["input_b64"])
    result = read(case["dialect"], body)
    reply = result.last.reply
    found = {"text": reply.text, "tool_calls": [call.name for call in reply.tool_calls]}
    assert found == case["expect"] if case["expect"] else reply.text or reply.tool_calls
    assert run(ReplyStream(case["dialect"]), ragged(body)) == result
    assert in_full(replayed(result.events)) == in_full(reply)
    assert summary(read(case["dialect"], reply.native).last.reply) == summary(reply)


@pytest.mark.parametrize("recording", recordings())
def test_a_replys_native_reads_as_the_same_reply(recording):
    result = read(recording.dialect, recording.body)
    if result.fault is None:
        again = read(recording.dialect, result.last.reply.native).last.reply
        # Only the stream shows the counts that a later zero erased.
        assert summary(attrs.evolve(again, usage=result.last.reply.usage)) == summary(
            result.last.reply
        )
    else:
        stream = ReplyStream(recording.dialect)
        run(stream, [result.fault.reply.native], "receive_payload")
        assert stream.reply.text == result.fault.reply.text


@given(st.sampled_from(list(DIALECTS)), scripts)
def test_native_makes_the_same_reply_and_the_same_request(dialect, script):
    reply = streamed(dialect, script)
    again = read(dialect, reply.native).last.reply
    assert summary(again) == summary(reply)
    assert next_request(again) == next_request(reply)


@every_dialect
def test_the_events_are_those_of_a_stream(dialect):
    types = [event.type for event in read(dialect, streamed(dialect).native).events]
    assert (types[0], types[-1]) == ("reply-start", "reply-done")
    assert {"reasoning-delta", "text-delta", "part-end", "tool-call-end"} <= set(types)


@every_dialect
def test_a_cut_body_is_truncated(dialect):
    body = json.dumps(streamed(dialect).native, indent=1).encode()
    for size in range(1, len(body), 23):
        assert type(read(dialect, body[:size]).fault) is TruncatedError


@every_dialect
@pytest.mark.parametrize("other", DIALECTS)
def test_another_dialects_reply_is_named(dialect, other):
    fault = read(dialect, {"model": "m", **streamed(other).native}).fault
    assert (
        fault is None
        if other == dialect
        else (type(fault), other in str(fault)) == (ProtocolError, True)
    )


@pytest.mark.parametrize("delta", [None, {}, {"role": "assistant", "content": ""}])
def test_an_empty_delta_does_not_hide_the_message(delta):
    choice = {"finish_reason": "stop", "message": {"content": "Hi"}, "delta": delta}
    assert read("openai-chat", {"choices": [choice]}).last.reply.text == "Hi"


def test_whole_calls_are_never_joined():
    call = {"id": "a", "index": 0, "function": {"name": "f", "arguments": "{}"}}
    choice = {"finish_reason": "tool_calls", "message": {"tool_calls": [call, call]}}
    assert len(read("openai-chat", {"choices": [choice]}).last.reply.tool_calls) == 2


CUT_CALLS = {
    "anthropic": {
        "type": "message",
        "content": [{"type": "tool_use", "id": "a", "name": "f", "input": {"a": 1}}],
        "stop_reason": "max_tokens",
    },
    "bedrock": {
        "output": {"message": {"content": [{"toolUse": {"name": "f", "input": {"a": 1}}}]}},
        "stopReason": "max_tokens",
    },
    "gemini-interactions": {
        "steps": [{"type": "function_call", "name": "f", "arguments": {"a": 1}}],
        "status": "incomplete",
    },
}


@pytest.mark.parametrize("dialect", CUT_CALLS)
def test_arguments_at_the_token_limit_only_look_whole(dialect):
    reply = read(dialect, CUT_CALLS[dialect]).last.reply
    assert (reply.finish_reason, reply.tool_calls[0].complete) == (FinishReason.LENGTH, False)


def test_native_has_the_whole_values_of_a_call_that_was_cut():
    events = wire.message(*wire.tool_block(0, "f", '{"a": 1, "b": "x'), stop="tool_use")
    reply = read("anthropic", wire.sse(*events)).last.reply
    assert reply.native["content"] == [
        {"type": "tool_use", "id": "t0", "name": "f", "input": {"a": 1}}
    ]


def test_the_first_form_of_an_interaction():
    outputs = [{"type": "thought", "signature": "s"}, {"type": "text", "text": "Hi"}]
    body = {"object": "interaction", "status": "completed", "outputs": outputs}
    reply = read("gemini-interactions", body).last.reply
    assert (reply.text, reply.parts[0].vendor.data["item"]["signature"]) == ("Hi", "s")


def test_whole_choices_that_share_an_index_are_both_kept():
    choices = [{"index": 0, "message": {"content": text}, "finish_reason": "stop"} for text in "ab"]
    reply = read("openai-chat", {"choices": choices}).last.reply
    assert [choice.text for choice in reply.choices] == ["a", "b"]


def test_a_responses_message_whose_part_is_called_text():
    item = {"type": "message", "content": [{"type": "text", "text": "Hi"}]}
    assert read("openai-responses", {"output": [item]}).last.reply.text == "Hi"


def round_trip(dialect, *payloads):
    reply = read(dialect, body_of(dialect, payloads)).last.reply
    again = read(dialect, reply.native).last.reply
    assert (summary(again), again.parts, again.native) == (
        summary(reply),
        reply.parts,
        reply.native,
    )
    return reply


@pytest.mark.parametrize("dialect", CUT_CALLS)
def test_a_replay_does_not_complete_arguments_that_only_look_whole(dialect):
    events = read(dialect, CUT_CALLS[dialect]).events
    again = run(ReplyStream("text"), events, "receive_event")
    assert again.events == events
    assert not replayed(events).tool_calls[0].complete


def test_a_message_with_no_stop_reason_is_not_known_to_be_whole():
    body = {"type": "message", "content": [{"type": "text", "text": "Hi"}], "stop_reason": None}
    with pytest.raises(TruncatedError, match="no finish reason"):
        read("anthropic", body).last.reply.check()


@pytest.mark.parametrize(
    ("body", "text"),
    [(wire.candidate({"text": "Hi"}), "Hi"), ({"candidates": [], "usageMetadata": {}}, "")],
)
def test_a_gemini_body_with_no_finish_reason_is_read_but_not_known_to_be_whole(body, text):
    reply = read("gemini", body).last.reply
    assert reply.text == text
    with pytest.raises(TruncatedError, match="no finish reason"):
        reply.check()
    for stream in (wire.sse(body), wire.ndjson(body, body), [body]):
        assert type(read("gemini", stream).fault) is TruncatedError


def test_a_bedrock_body_with_no_message():
    reply = read("bedrock", {"output": {}, "stopReason": "content_filtered"}).last.reply
    assert (reply.parts, reply.finish_reason) == ((), FinishReason.CONTENT_FILTER)


def chat_body(**message):
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", **message}}
    return {"object": "chat.completion", "choices": [choice]}


def test_whole_entries_that_share_an_index_are_never_joined():
    details = [{"type": "reasoning.summary", "index": 0, "summary": text} for text in "ab"]
    body = chat_body(content="Hi", reasoning_details=details)
    reply = read("openai-chat", body).last.reply
    assert (reply.reasoning, reply.native) == ("ab", body)
    assert next_request(reply)["messages"][1]["reasoning_details"] == details


def test_a_call_in_both_forms_is_one_call():
    function = {"name": "f", "arguments": "{}"}
    body = chat_body(function_call=function, tool_calls=[{"id": "a", "function": function}])
    assert [call.id for call in read("openai-chat", body).last.reply.tool_calls] == ["a"]


def test_chat_content_of_other_types_stays_in_native():
    content = [{"type": "text", "text": "Hi"}, {"type": "reference", "reference_ids": [1]}]
    body = chat_body(content=content)
    assert round_trip("openai-chat", body).native == body


@pytest.mark.parametrize(
    "fields",
    [
        {"summary": ["H", "m"]},
        {"content": [{"type": "output_text", "text": "Hm"}]},
        {"content": [{"type": "text", "text": "Hm"}]},
    ],
)
def test_any_text_in_a_reasoning_item_is_reasoning(fields):
    output = [{"type": "reasoning", **fields}, {"type": "message", "content": "Hi"}]
    reply = read("openai-responses", {"output": output}).last.reply
    assert (reply.reasoning, reply.text) == ("Hm", "Hi")


_SAID = {"type": "message", "content": [{"type": "output_text", "text": "Hi"}]}
_EMPTY = [{"type": "reasoning", "summary": []}, _SAID, {"type": "function_call", "call_id": "c"}]


@pytest.mark.parametrize("output", [[_SAID], _EMPTY])
def test_what_a_final_list_leaves_out_is_still_in_the_parts(output):
    call = {"type": "function_call", "call_id": "c", "name": "f"}
    body = wire.sse(
        wire.response_event("reasoning_summary_text.delta", output_index=0, delta="Hm"),
        wire.response_event("output_text.delta", output_index=1, delta="Hi"),
        wire.response_event("output_item.added", output_index=2, item=call),
        wire.response_event("function_call_arguments.delta", output_index=2, delta='{"a":1}'),
        wire.response_event("completed", response={"output": output}),
    )
    reply = read("openai-responses", body).last.reply
    assert (reply.reasoning, reply.tool_calls[0].parse()) == ("Hm", {"a": 1})
    assert reply.native["output"] == output


def test_an_ending_that_states_no_status_is_in_native():
    reply = round_trip(
        "openai-responses",
        wire.response_event("created", response={"status": "in_progress"}),
        wire.response_event("completed", response={"output": [_SAID]}),
    )
    assert reply.finish_reason is FinishReason.STOP


def test_a_whole_gemini_reply_keeps_its_parts_apart():
    body = wire.candidate({"text": "One."}, {"text": "Two."}, finishReason="STOP", index=0)
    reply = read("gemini", body).last.reply
    assert ([part.text for part in reply.parts], reply.native) == (["One.", "Two."], body)
