import pytest

from streamfold import (
    FinishReason,
    ProtocolError,
    ReplyStream,
    Reset,
    ToolCallEnd,
    TruncatedError,
)
from tests.support.feeding import run, run_every_way
from tests.support.wire import block, message, sse, text_block, tool_block


def fold(payloads):
    return run_every_way(lambda: ReplyStream("anthropic"), sse(*payloads))


def test_a_delta_for_a_block_that_never_started_is_out_of_order():
    result = fold(message(*text_block(0, "Hi"), text_block(5, "x")[1]))
    assert isinstance(result.fault, ProtocolError)
    assert "block 5" in str(result.fault)
    assert result.fault.reply.text == "Hi"


def test_a_block_before_the_message_is_out_of_order():
    assert isinstance(fold(text_block(0, "Hi")).fault, ProtocolError)


def test_a_withdrawn_block_drops_out_and_its_index_may_be_reused():
    fallback = block(1, {"type": "fallback", "to": {"model": "next"}})
    blocks = [*text_block(0, "Kept. "), *text_block(1, "Gone", incomplete=True), *fallback]
    result = fold(message(*blocks, *text_block(2, "New.")))
    assert result.of(Reset) == [Reset("text", voided="Gone", kept="Kept. ")]
    reply = result.last.reply
    assert (reply.text, reply.model) == ("Kept. New.", "next")
    assert [part.get("text") for part in reply.native["content"]] == ["Kept. ", None, "New."]


def test_a_withdrawn_call_never_ends():
    result = fold(message(*tool_block(0, "f", "{}", incomplete=True)))
    assert [(reset.kind, reset.index) for reset in result.of(Reset)] == [("tool-call", 0)]
    assert (result.of(ToolCallEnd), result.last.reply.tool_calls) == ([], ())


def test_a_call_ends_at_its_stop():
    result = fold(message(*tool_block(0, "f", '{"a"', ":1}"))[:-2])
    assert isinstance(result.fault, TruncatedError)
    assert result.of(ToolCallEnd)[0].call.parse() == {"a": 1}


@pytest.mark.parametrize(("pieces", "native"), [([], {}), (['{"a": 1, "b": "cu'], {"a": 1})])
def test_a_stop_does_not_end_a_call_that_the_token_limit_cut(pieces, native):
    result = fold(message(*tool_block(0, "f", *pieces), stop="max_tokens"))
    reply = result.last.reply
    assert (result.of(ToolCallEnd), reply.tool_calls[0].complete) == ([], False)
    assert reply.native["content"][0]["input"] == native


def test_an_empty_call_is_whole_once_the_model_goes_on():
    reply = fold(message(*tool_block(0, "f"), *text_block(1, "a"), stop="max_tokens")).last.reply
    assert reply.tool_calls[0].parse() == {}


def test_calls_must_not_run_after_schema_enforcement_failed():
    result = fold(message(*tool_block(0, "f", "{}"), stop="schema_enforcement_failed"))
    reply = result.last.reply
    assert (reply.finish_reason, len(result.of(Reset))) == (FinishReason.ERROR, 1)
    with pytest.raises(TruncatedError, match="must not run"):
        reply.tool_calls[0].parse()


def test_input_tokens_include_the_cache():
    payloads = message()
    payloads[0]["message"]["usage"] |= {
        "cache_read_input_tokens": 10,
        "cache_creation_input_tokens": 20,
    }
    payloads[1]["usage"]["input_tokens"] = None
    usage = fold(payloads).last.reply.usage
    assert (usage.input_tokens, usage.output_tokens, usage.total_tokens) == (33, 5, 38)
    assert (usage.cache_read_tokens, usage.cache_write_tokens) == (10, 20)


def test_unknown_events_blocks_and_deltas_are_kept():
    novel = block(0, {"type": "hologram", "depth": 3}, {"type": "depth_delta", "depth": 4})
    reply = fold(message(*novel, {"type": "aside", "note": 1})).last.reply
    assert [part.kind for part in reply.parts] == ["hologram", "depth_delta", "aside"]
    assert reply.native["content"] == [{"type": "hologram", "depth": 3}]


@pytest.mark.parametrize(
    ("later", "counts"),
    [
        ({"input_tokens": 0, "cache_read_input_tokens": 0, "output_tokens": 5}, (30, 5, 20)),
        ({"input_tokens": 10, "cache_read_input_tokens": 0, "output_tokens": 5}, (30, 5, 20)),
        ({"input_tokens": 0, "output_tokens": 0}, (30, 1, 20)),
        # A new count of the input stands, zeros and all.
        ({"input_tokens": 0, "cache_read_input_tokens": 30}, (30, 1, 30)),
        ({"iterations": [{"type": "message", "input_tokens": 10}]}, (30, 1, 20)),
        (
            {"iterations": [{"type": "compaction", "input_tokens": 7, "output_tokens": 2}]},
            (37, 3, 20),
        ),
    ],
)
def test_usage_is_what_was_billed(later, counts):
    first = {"input_tokens": 10, "cache_read_input_tokens": 20, "output_tokens": 1}
    ending = {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": later}
    payloads = [{"type": "message_start", "message": {"usage": first}}, ending, ending]
    reply = run(ReplyStream("anthropic"), sse(*payloads, {"type": "message_stop"})).last.reply
    usage = reply.usage
    assert (usage.input_tokens, usage.output_tokens, usage.cache_read_tokens) == counts
    assert usage.native == first | later
