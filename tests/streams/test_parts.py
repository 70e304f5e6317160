"""Starts, part ends, usage so far, replays of edited events, and reasoning inside the text."""

import copy

import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamfold import (
    LimitError,
    Limits,
    PartEnd,
    ReasoningDelta,
    ReasoningPart,
    ReplyDone,
    ReplyStart,
    ReplyStream,
    TextDelta,
    TextPart,
    ToolCall,
    ToolCallDelta,
    TruncatedError,
    Usage,
    VendorData,
)
from tests.support import wire
from tests.support.dialects import DIALECTS
from tests.support.feeding import cuts_of, run
from tests.support.payloads import body_of
from tests.support.rebuilding import in_full, next_request, replayed
from tests.support.scripts import SIGNED, payloads, scripts

dialects = st.sampled_from(list(DIALECTS))


def read(dialect, script=SIGNED):
    return run(ReplyStream(dialect), body_of(dialect, payloads(dialect, script)))


@given(dialects, scripts)
def test_each_part_has_its_deltas_and_then_one_end(dialect, script):
    result = read(dialect, script)
    assert result.of(ReplyStart) == result.events[:1]
    for index, part in enumerate(result.last.reply.parts):
        own = [event for event in result.events if getattr(event, "part_index", None) == index]
        if isinstance(part, ToolCall):
            assert "".join(event.delta for event in own[1:]) == part.arguments
        else:
            assert own[-1] == PartEnd(part, index)
            assert own[-1].part.vendor == part.vendor
            assert "".join(event.delta for event in own[:-1]) == part.text


def test_the_start_and_the_usage_so_far():
    stream = ReplyStream("anthropic")
    first, *rest = wire.message(*wire.text_block(0, "a"))
    assert stream.usage is None
    stream.receive_payload(first)
    early = stream.usage
    assert list(stream.events()) == [ReplyStart("m1", None, early)]
    run(stream, rest, "receive_payload")
    assert (early.output_tokens, early.native["output_tokens"]) == (1, 1)
    assert (stream.usage.output_tokens, stream.usage) == (5, stream.reply.usage)


@pytest.mark.parametrize("early", [{"type": "rate_limits"}, {"id": "", "choices": []}])
def test_the_start_waits_for_the_id(early):
    events = run(ReplyStream("openai-chat"), wire.sse(early) + wire.chat("a")).events
    assert events[0] == ReplyStart("c1")


def test_plain_text_has_no_start_and_no_part_events():
    types = [event.type for event in run(ReplyStream("text"), [b"a", b"b"]).events]
    assert types == ["text-delta", "text-delta", "reply-done"]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_reply_that_was_read_early_never_changes(dialect):
    stream = ReplyStream(dialect)
    unread, expected = [], []
    for payload in payloads(dialect, SIGNED):
        stream.receive_payload(payload)
        unread.append(stream.reply)
        expected.append(copy.deepcopy(stream.reply))
    assert unread == expected


def test_early_replies_keep_their_logprobs_without_copying_them():
    stream = ReplyStream("openai-chat")
    replies = []
    for number in range(100):
        payload = wire.chunk({"content": "a"})
        payload["choices"][0]["logprobs"] = {"content": [{"logprob": number}]}
        stream.receive_payload(payload)
        replies.append(stream.reply)
    for count, reply in enumerate(replies, 1):
        logprobs = reply.native["choices"][0]["logprobs"]["content"]
        assert logprobs == [{"logprob": number} for number in range(count)]


def test_an_edit_voids_vendor_data_and_equality_passes_over_it():
    part = ReasoningPart("a", vendor=VendorData("anthropic", {"signature": "s"}, "thinking"))
    assert part == ReasoningPart("a")
    assert attrs.evolve(part).vendor.data == {"signature": "s"}
    assert attrs.evolve(part, text="b").vendor == VendorData("anthropic", {}, "thinking")
    call = ToolCall("c", "f", "{}", vendor=VendorData("gemini", {"thoughtSignature": "s"}))
    assert attrs.evolve(call, id="d").vendor == call.vendor
    assert attrs.evolve(call, arguments="[]").vendor.data == {}


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("keeps_index", [False, True])
def test_edited_deltas_decide_over_the_events_that_repeat_them(dialect, keeps_index):
    def shout(event):
        if not isinstance(event, TextDelta | ReasoningDelta):
            return event
        return type(event)(
            event.delta.upper(), part_index=event.part_index if keeps_index else None
        )

    result = run(ReplyStream("text"), map(shout, read(dialect).events), "receive_event")
    reply = result.last.reply
    assert (reply.reasoning, reply.text) == ("IT MAY SNOW.", "LET ME LOOK. \u2744")
    assert "snow." not in str(next_request(reply))
    assert [delta.delta for delta in result.of(ToolCallDelta)] != []


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_reply_done_alone_is_the_whole_reply(dialect):
    reply = read(dialect).last.reply
    result = run(ReplyStream("text"), [ReplyDone(reply)], "receive_event")
    assert in_full(result.last.reply) == in_full(replayed(result.events)) == in_full(reply)


def test_hand_made_events_need_no_numbers():
    signed = ReasoningPart("hm", vendor=VendorData("anthropic", {"signature": "s"}))
    events = [ReasoningDelta("hm"), PartEnd(signed), "a", PartEnd(TextPart("a")), "b", Usage(1, 2)]
    reply = run(
        ReplyStream("text"),
        [*events, PartEnd(TextPart("b")), PartEnd(TextPart("c"))],
        "receive_event",
    ).last.reply
    assert reply.parts == (signed, TextPart("a"), TextPart("b"), TextPart("c"))
    assert reply.parts[0].vendor == signed.vendor


def test_the_events_of_a_cut_stream_never_replay_as_a_success():
    cut = run(ReplyStream("openai-chat"), wire.sse(wire.call_chunk("{}", "f", id="c")))
    reply = run(ReplyStream("text"), cut.events, "receive_event").last.reply
    assert reply.parts == cut.fault.reply.parts == (ToolCall("c", "f", "{}", complete=False),)
    with pytest.raises(TruncatedError):
        reply.check()


TAGGED = {
    "<think>\nHm.\n</think>\n\nYes <think>": (["Hm.\n"], "Yes <think>"),
    " [THINK]a[/THINK]<thinking>b</thinking>c": (["a", "b"], "c"),
    "<think></think>a": ([""], "a"),
    "<think>Cut off </thi": (["Cut off </thi"], ""),
    "<thin": ([], "<thin"),
    "a <think>b</think>": ([], "a <think>b</think>"),
}


@given(st.sampled_from(list(TAGGED)), st.data())
def test_reasoning_tags(text, data):
    body = wire.chat(*data.draw(st.just(text) | cuts_of(text)))
    result = run(ReplyStream("openai-chat", reasoning_tags=True), body)
    reply = result.last.reply
    thoughts = [part.text for part in reply.parts if isinstance(part, ReasoningPart)]
    assert (thoughts, reply.text) == TAGGED[text]
    assert "".join(delta.delta for delta in result.of(TextDelta)) == reply.text
    assert reply.native["choices"][0]["message"]["content"] == text
    assert next_request(reply)["messages"][1] == {"role": "assistant", "content": text}
    assert in_full(replayed(result.events)) == in_full(reply)


ANALYSIS = "<|channel|>analysis<|message|>"
NEXT = "<|start|>assistant"


def tagged_reply(text):
    """The same reply, whether the text comes whole or a character at a time."""
    whole, cut = (
        run(ReplyStream("openai-chat", reasoning_tags=True), wire.chat(*deltas)).last.reply
        for deltas in ([text], text)
    )
    assert in_full(whole) == in_full(cut)
    assert next_request(whole)["messages"][1]["content"] == text
    return whole


@pytest.mark.parametrize(
    "call",
    [
        NEXT + "<|channel|>commentary to=functions.look <|constrain|>json<|message|>{}<|call|>",
        NEXT + " to=functions.look<|channel|>commentary json<|message|>{}",
        NEXT + "<|channel|>analysis to=browser.search<|message|>{}",
        "<|channel|>commentary to=functions.look<|message|>{}",
    ],
)
def test_a_gpt_oss_call_is_no_reasoning_and_no_answer(call):
    reply = tagged_reply(f"{ANALYSIS}Hm.<|end|>{call}")
    assert (reply.reasoning, reply.text) == ("Hm.", call)
    with pytest.raises(TruncatedError, match="no call came"):
        reply.check()


@pytest.mark.parametrize(
    "call",
    [
        "<|channel|>commentary to=functions.look<|message|>{}<|call|>",
        NEXT + "<|channel|>analysis to=python<|message|>1 + 1",
        NEXT + " to=functions.look<|channel|>commentary json<|message|>{}",
    ],
)
def test_a_gpt_oss_call_with_no_reasoning_before_it_is_no_answer(call):
    with pytest.raises(TruncatedError, match="no call came"):
        tagged_reply(call).check()
    assert tagged_reply(f"A call reads: {call}").finish_reason == "stop"


@pytest.mark.parametrize(
    ("rest", "reasoning", "text"),
    [
        (f"{NEXT}<|channel|>final<|message|>Hi", "Hm.", "Hi"),
        (f"{NEXT}{ANALYSIS}So.<|end|>{NEXT}<|channel|>final<|message|>Hi", "Hm.So.", "Hi"),
        (
            f"{NEXT}<|channel|>commentary<|message|>Hi",
            "Hm.",
            f"{NEXT}<|channel|>commentary<|message|>Hi",
        ),
        (f"{NEXT}<|channel|>final <|constrain|>JSON<|message|>{{}}", "Hm.", "{}"),
        ("<|channel|>final<|message|>Hi", "Hm.", "Hi"),
        ("Hi", "Hm.", "Hi"),
    ],
)
def test_gpt_oss_reasoning_stops_at_its_own_end(rest, reasoning, text):
    reply = tagged_reply(f"{ANALYSIS}Hm.<|end|>{rest}")
    assert (reply.reasoning, reply.text) == (reasoning, text)
    reply.check()


@pytest.mark.parametrize(
    "tag", ["<tool_call>", "<seed:tool_call>", "<|tool_calls_section_begin|>", "[TOOL_CALLS]"]
)
def test_a_call_in_reasoning_that_never_closed_fails_the_check(tag):
    with pytest.raises(TruncatedError, match="no call came"):
        tagged_reply(f"<think>Hm.{tag}look").check()
    tagged_reply(f"<think>No {tag} is needed.</think>Hi").check()


def test_reasoning_tags_are_left_in_the_text_unless_asked_for():
    assert (
        run(ReplyStream("openai-chat"), wire.chat("<think>a</think>b")).last.reply.reasoning == ""
    )


def test_a_replay_keeps_the_text_that_voided_a_call():
    calls = [wire.call_chunk("{}", "f", index=0, id="a"), wire.chunk(finish="tool_calls")]
    result = run(ReplyStream("openai-chat"), wire.sse(*calls, wire.call_chunk("}", index=0)))
    cut = (ToolCall("a", "f", "{}}", False),)
    assert replayed(result.events).parts == result.last.reply.parts == cut


def test_a_part_that_keeps_ending_counts_against_the_limit():
    start, opening, delta, stop = wire.message(*wire.text_block(0, "x" * 100))[:4]
    stream = ReplyStream("anthropic", limits=Limits(max_reply_bytes=100_000))
    result = run(stream, wire.sse(start, opening, *[delta, stop] * 500))
    assert type(result.fault) is LimitError
    assert sum(len(end.part.text) for end in result.of(PartEnd)) < 200_000


def test_a_call_that_was_cut_before_any_delta_replays_the_same():
    body = wire.sse(*wire.message(*wire.tool_block(0, "f"), stop="max_tokens"))
    result = run(ReplyStream("anthropic"), body)
    cut = (ToolCall("t0", "f", "{}", False),)
    assert replayed(result.events[:-1]).parts == result.last.reply.parts == cut
