"""What counts as an ending, what an early one does to the usage, and input of two kinds."""

import pytest

from streamfold import (
    KeepAlive,
    MisuseError,
    ObjectStream,
    ProviderError,
    ReplyStream,
    TruncatedError,
    Usage,
)
from tests.support import wire
from tests.support.feeding import run


def counts(output):
    return {"prompt_tokens": 3, "completion_tokens": output, "total_tokens": 3 + output}


RUNNING = [wire.chunk({"content": "word "}, usage=counts(count)) for count in range(1, 6)]
QUIET = [wire.chunk({"content": "word "})] * 5


def chat_reply(*payloads):
    return run(ReplyStream("openai-chat"), wire.sse(*payloads, "[DONE]")).last.reply


@pytest.mark.parametrize(
    "payloads",
    [
        RUNNING,
        [*RUNNING, wire.chunk({"content": ""}, usage=counts(5))],
        [wire.chunk({"role": "assistant"}, usage=counts(0))] * 2,
        [wire.chunk({"role": "assistant"}, usage=counts(0)), *QUIET],
        [*QUIET, {"choices": [], "usage": counts(5)}, *QUIET],
        [*QUIET, {"choices": [], "usage": counts(5)}] * 2,
        [*QUIET, wire.chunk(usage=counts(5))] * 2,
        [wire.call_chunk("", "f", id="c") | {"usage": counts(1)}],
        [{"choices": [{"delta": {"content": "a"}, "usage": counts(1)}]}],
    ],
)
def test_usage_that_came_with_the_deltas_is_no_ending(payloads):
    reply = chat_reply(*payloads)
    with pytest.raises(TruncatedError, match="no finish reason"):
        reply.check()
    assert (reply.usage.input_tokens, reply.usage.output_tokens) == (3, None)


@pytest.mark.parametrize(
    "payloads",
    [
        [*QUIET, wire.chunk(usage=counts(5))],
        [*RUNNING, {"choices": [], "usage": counts(5)}],
        [*RUNNING, wire.chunk(finish="stop")],
    ],
)
def test_usage_of_its_own_or_a_finish_reason_is_one(payloads):
    reply = chat_reply(*payloads)
    reply.check()
    assert reply.usage.output_tokens == 5


@pytest.mark.parametrize("rest", [{}, {"choices": None}, wire.chunk({"content": "b"}, "stop")])
def test_an_error_in_base_resp(rest):
    fine = wire.chunk({"content": "a"}, base_resp={"status_code": 0, "status_msg": ""})
    failed = rest | {"base_resp": {"status_code": 1027, "status_msg": "output new_sensitive"}}
    fault = run(ReplyStream("openai-chat"), wire.sse(fine, fine, fine, failed, "[DONE]")).fault
    assert (type(fault), fault.code) == (ProviderError, 1027)
    assert fault.reply.text.startswith("aaa")


def gemini(text, **fields):
    usage = {"promptTokenCount": 3, "candidatesTokenCount": 1, "totalTokenCount": 4}
    return wire.candidate({"text": text}, **fields) | {"usageMetadata": usage}


WRONG = {
    "anthropic": wire.message(*wire.text_block(0, '["a",', "1]")),
    "gemini": [gemini('["a",'), gemini("1]", finishReason="STOP")],
    "openai-chat": [
        wire.chunk({"content": '["a",'}, usage=counts(1)),
        wire.chunk({"content": "1]"}, "stop", usage=counts(2)),
    ],
}


@pytest.mark.parametrize("dialect", WRONG)
def test_a_count_that_was_not_final_is_none(dialect):
    def usage(stream, payloads):
        run(stream, wire.sse(*payloads))
        assert stream.usage == stream.reply.usage
        return stream.usage.input_tokens, stream.usage.output_tokens, stream.usage.total_tokens

    payloads = WRONG[dialect]
    stopped = usage(ObjectStream(list[int], dialect=dialect, fail_fast=True), payloads)
    assert stopped == usage(ReplyStream(dialect), payloads[:1]) == (3, None, None)
    assert None not in usage(ReplyStream(dialect), payloads)


EARLY = {"input_tokens": 3, "output_tokens": 0}
EARLY_COUNTS = {
    "openai-responses": [
        wire.response_event("created", response={"usage": EARLY}),
        wire.response_event("output_text.delta", delta="word"),
    ],
    "gemini-interactions": [
        {
            "event_type": "interaction.created",
            "interaction": {"usage": {"total_input_tokens": 3, "total_output_tokens": 0}},
        },
        *wire.step(0, {"type": "model_output"}, {"type": "text", "text": "word"}),
    ],
    "ollama": [{"response": "word", "done": False, "prompt_eval_count": 3, "eval_count": 1}],
    "anthropic": [
        wire.message()[0],
        {"type": "message_delta", "delta": {}, "usage": {"output_tokens": 2}},
        *wire.text_block(0, "word"),
    ],
}


@pytest.mark.parametrize("dialect", EARLY_COUNTS)
def test_a_count_from_before_the_last_text_is_not_final(dialect):
    reply = run(ReplyStream(dialect), wire.sse(*EARLY_COUNTS[dialect])).fault.reply
    assert (reply.text, reply.usage.input_tokens, reply.usage.output_tokens) == ("word", 3, None)


def test_a_final_count_stands_though_the_stream_is_cut():
    reply = run(ReplyStream("anthropic"), wire.sse(*WRONG["anthropic"][:-1])).fault.reply
    assert reply.usage.output_tokens == 5


def test_the_events_of_a_cut_stream_have_no_final_count():
    events = run(ReplyStream("anthropic"), wire.sse(*WRONG["anthropic"][:3])).events
    assert run(ReplyStream("text"), events, "receive_event").last.reply.usage.output_tokens is None


def test_a_sum_has_a_total_that_covers_its_counts():
    assert (Usage(3, None) + Usage(4, 5)).total_tokens == 12


@pytest.mark.parametrize("receive", ["receive_data", "receive_payload"])
def test_a_stream_takes_events_or_a_response(receive):
    payload = wire.chunk({"content": "a"})
    piece = wire.sse(payload) if receive == "receive_data" else payload
    events_first, response_first = ReplyStream("openai-chat"), ReplyStream("openai-chat")
    events_first.receive_event("a")
    with pytest.raises(MisuseError, match="not both"):
        getattr(events_first, receive)(piece)
    getattr(response_first, receive)(piece)
    response_first.receive_event(KeepAlive())
    response_first.receive_event(Usage(1, 2))
    with pytest.raises(MisuseError, match="not both"):
        response_first.receive_event("a")


@pytest.mark.parametrize("finish", ["sk-a-long-secret-key", "error: sk-a-long-secret-key"])
def test_a_key_that_is_echoed_as_the_finish_reason_is_hidden(finish):
    stream = ReplyStream("openai-chat")
    stream.hide(["sk-a-long-secret-key"])
    reply = run(stream, wire.chat("Hi", finish=finish)).last.reply
    with pytest.raises(TruncatedError) as raised:
        reply.check()
    assert "secret" not in f"{raised.value}{reply!r}{reply.native}"


def test_a_call_after_an_error_finish_must_not_run():
    reply = chat_reply(wire.chunk(finish="error"), wire.call_chunk("{}", "f", id="c"))
    assert [call.complete for call in reply.tool_calls] == [False]
