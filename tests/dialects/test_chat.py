"""Chat Completions: what compatible servers do that no recording shows."""

import pytest

from streamfold import (
    FinishReason,
    LimitError,
    Limits,
    OtherContent,
    ProviderError,
    ReplyBuilder,
    ReplyStream,
    Reset,
    TextDelta,
    ToolCall,
    ToolCallDelta,
    ToolCallEnd,
    ToolCallStart,
    TruncatedError,
    Usage,
)
from tests.support.feeding import run, run_every_way
from tests.support.wire import call_chunk, chat, chunk, sse


def fold(*payloads):
    return run_every_way(lambda: ReplyStream("openai-chat"), sse(*payloads))


def reply_of(*payloads, finish="stop"):
    return fold(*payloads, chunk(finish=finish), "[DONE]").last.reply


def test_the_builder_takes_pieces_at_sparse_indexes():
    builder = ReplyBuilder()
    builder.choice(10**30).add_text("far")
    builder.choice(0).add_text("Hel")
    builder.choice(0).add_text("lo")
    builder.choice(0).add_tool_call('{"city":"Paris"}', index=10**30, name="get_weather")
    builder.choice(0).finish("STOP")
    reply = builder.build()
    assert [(choice.index, choice.text) for choice in reply.choices] == [
        (0, "Hello"),
        (10**30, "far"),
    ]
    assert (reply.tool_calls[0].name, reply.tool_calls[0].parse()) == (
        "get_weather",
        {"city": "Paris"},
    )
    assert (reply.finish_reason, reply.native_finish_reason) == (FinishReason.TOOL_CALLS, "STOP")


FRAGMENTS = {
    "interleaved": [
        (0, "a", "f", ""),
        (1, "b", "f", '{"n"'),
        (0, "", "", '{"n":1}'),
        (1, "", "", ":2}"),
    ],
    "interleaved by id alone": [
        (None, "a", "f", '{"n"'),
        (None, "b", "f", ""),
        (None, "b", "", '{"n":2}'),
        (None, "a", "", ":1}"),
    ],
    "no labels but the name": [
        (None, "", "f", '{"n":'),
        (None, "", "", "1}"),
        (None, "", "f", '{"n":2}'),
    ],
    "a bare header between": [
        (0, "", "f", '{"n":1}'),
        (0, "", "f", ""),
        (0, "", "", '{"n"'),
        (0, "", "", ":2}"),
    ],
    "one id for all": [(0, "a", "f", '{"n":1}'), (1, "a", "f", '{"n":2}')],
    "one id and one index": [(0, "a", "f", '{"n":1}'), (0, "a", "f", '{"n":2}')],
    "an id for each fragment": [
        (0, "a", "f", '{"n"'),
        (0, "b", "", ":1}"),
        (1, "c", "f", '{"n"'),
        (1, "d", "f", ":2}"),
    ],
    "an index for each fragment": [
        (0, "a", "f", '{"n"'),
        (1, "", "", ":1}"),
        (2, "b", "f", '{"n"'),
        (3, "", "", ":2}"),
    ],
    "an index for each fragment, after a bare header": [
        (0, "a", "f", ""),
        (1, "", "", '{"n":1}'),
        (2, "b", "f", ""),
        (3, "", "", '{"n":2}'),
    ],
    "the name comes late": [
        (0, "a", "", '{"n"'),
        (0, "", "f", ":1}"),
        (1, "b", "", ""),
        (1, "", "f", '{"n":2}'),
    ],
    "sent again whole": [
        (0, "a", "f", '{"n"'),
        (0, "", "", ":1}"),
        (0, "a", "f", '{"n":1}'),
        (1, "b", "f", '{"n":2}'),
    ],
    "labels again at the end": [
        (0, "a", "f", '{"n":1}'),
        (0, "a", "f", ""),
        (1, "b", "f", '{"n":2}'),
        (1, "", "f", ""),
    ],
    "a placeholder first": [(0, "a", "f", "{}"), (0, "", "", '{"n":1}'), (1, "b", "f", '{"n":2}')],
    "a placeholder first, with every label again": [
        (0, "a", "f", "{}"),
        (0, "a", "f", '{"n":1}'),
        (1, "b", "f", "{ }"),
        (1, "b", "f", ' {"n"'),
        (1, "b", "f", ":2}"),
    ],
    "null first": [(0, "a", "f", "null"), (0, "a", "f", '{"n":1}'), (1, "b", "f", '{"n":2}')],
    "a placeholder last": [
        (0, "a", "f", '{"n":1}'),
        (0, "a", "f", "{}"),
        (1, "b", "f", '{"n":2}'),
        (1, "b", "f", "null"),
    ],
    "arguments as an object": [(0, "a", "f", {"n": 1}), (1, "b", "f", {"n": 2})],
}


@pytest.mark.parametrize("fragments", FRAGMENTS.values(), ids=FRAGMENTS)
def test_fragments_find_their_calls(fragments):
    chunks = [call_chunk(text, name, index=index, id=id) for index, id, name, text in fragments]
    result = fold(*chunks, chunk(finish="tool_calls"), "[DONE]")
    calls = result.last.reply.tool_calls
    assert [(call.name, call.parse()) for call in calls] == [("f", {"n": 1}), ("f", {"n": 2})]
    ends = sorted(result.of(ToolCallEnd), key=lambda end: end.index)
    assert tuple(end.call for end in ends) == calls
    for end in ends:
        kinds = (ToolCallStart, ToolCallDelta, ToolCallEnd)
        start, *deltas, last = [event for event in result.of(kinds) if event.index == end.index]
        assert (start.name, last) == ("f", end)
        assert "".join(delta.delta for delta in deltas) == end.call.arguments


def test_a_name_may_come_in_pieces():
    reply = reply_of(call_chunk("", "get_", index=0, id="a"), call_chunk("{}", "time", index=0))
    assert [call.name for call in reply.tool_calls] == ["get_time"]


def test_a_call_ends_as_soon_as_the_next_one_starts():
    result = fold(call_chunk("{}", "f", index=0, id="a"), call_chunk('{"x', "g", index=1, id="b"))
    types = [event.type.removeprefix("tool-call-") for event in result.events[1:]]
    assert types == ["start", "delta", "end", "start", "delta"]


@pytest.mark.parametrize(
    ("arguments", "finish"),
    [('{"a": "}', "length"), ('{"a": 1', "tool_calls"), ("", "length"), ("", "content_filter")],
)
def test_a_cut_call_never_ends_and_never_parses(arguments, finish):
    result = fold(call_chunk(arguments, "f", index=0, id="a"), chunk(finish=finish), "[DONE]")
    (call,) = result.last.reply.tool_calls
    assert (result.of(ToolCallEnd), call.arguments) == ([], arguments)
    with pytest.raises(TruncatedError):
        call.parse()


def test_empty_arguments_parse_as_an_empty_object():
    (call,) = reply_of(call_chunk(None, "f", index=0, id="a")).tool_calls
    assert (call.arguments, call.parse()) == ("", {})


def test_arguments_of_null_parse_as_an_empty_object():
    (call,) = reply_of(call_chunk("null", "f", index=0, id="a")).tool_calls
    assert call.parse() == {}


def test_null_as_a_value_is_no_placeholder():
    pieces = [call_chunk(text, "f", index=0, id="a") for text in ('{"a":', "null", "}")]
    assert [call.parse() for call in reply_of(*pieces).tool_calls] == [{"a": None}]


def test_parse_takes_limits():
    call = ToolCall("a", "f", '{"a": [[1]]}')
    assert call.parse(limits=Limits(max_depth=3)) == {"a": [[1]]}
    with pytest.raises(LimitError, match="max_depth"):
        call.parse(limits=Limits(max_depth=2))


def test_done_with_no_finish_reason_and_no_usage_is_not_known_to_be_whole():
    calls = [call_chunk("{}", "f", index=0, id="a"), call_chunk("", "g", index=1, id="b")]
    reply = fold(chunk({"content": "12"}), *calls, "[DONE]").last.reply
    assert [call.complete for call in reply.tool_calls] == [True, False]
    assert (reply.text, reply.native_finish_reason) == ("12", None)
    with pytest.raises(TruncatedError, match="no finish reason"):
        reply.check()


def test_usage_stands_in_for_a_finish_reason():
    reply = fold(
        call_chunk("", "g", id="b"), chunk(usage={"completion_tokens": 1}), "[DONE]"
    ).last.reply
    reply.check()
    assert reply.tool_calls[0].complete


@pytest.mark.parametrize(
    "usage",
    [
        {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0},
        {"prompt_tokens": 9},
        {"prompt_tokens": 9, "completion_tokens": 0, "total_tokens": 9},
        {"prompt_tokens": 9, "completion_tokens": None},
        {"input_tokens": 9, "output_tokens": 0},
        {"cost": 0},
    ],
)
def test_usage_that_counts_no_output_is_no_finish_reason(usage):
    said = [chunk({"content": "12"}), call_chunk("", "g", id="b")]
    streamed = fold(*said, {"choices": [], "usage": usage}, "[DONE]").last.reply
    whole = fold({"choices": [{"message": {"content": "12"}}], "usage": usage}).last.reply
    assert not streamed.tool_calls[0].complete
    for reply in (streamed, whole):
        assert reply.text == "12"
        with pytest.raises(TruncatedError, match="no finish reason"):
            reply.check()


@pytest.mark.parametrize(
    ("payload", "words"),
    [(chunk({"content": "a"}), "no call came"), (call_chunk('{"a', "f"), "did not complete")],
)
def test_check_raises_when_the_promised_call_is_lost(payload, words):
    with pytest.raises(TruncatedError, match=words):
        reply_of(payload, finish="tool_calls").check()


@pytest.mark.parametrize("error", ["over_capacity", {"message": "over_capacity"}])
def test_groqs_own_error_field(error):
    fault = fold(chunk({"content": "a"}), chunk(finish="stop", x_groq={"error": error})).fault
    assert (type(fault), fault.message, fault.reply.text) == (ProviderError, "over_capacity", "a")


def test_messages_in_place_of_deltas_lose_no_text():
    def said(text, finish=None):
        choice = {"message": {"content": text}, "finish_reason": finish}
        return {"object": "chat.completion.chunk", "choices": [choice]}

    assert fold(said("a"), said("b"), said("", "stop")).last.reply.text == "ab"
    assert fold(said("a"), said("ab"), said("abc", "stop")).last.reply.text == "abc"


def test_text_after_a_calls_end_voids_it():
    first = call_chunk('{"a":1}', "f", index=0, id="a")
    result = fold(first, chunk(finish="tool_calls"), call_chunk("oops", index=0), "[DONE]")
    assert [(reset.kind, reset.index) for reset in result.of(Reset)] == [("tool-call", 0)]
    assert not result.last.reply.tool_calls[0].complete


def test_a_delta_offers_the_arguments_so_far_whenever_it_is_read():
    pieces = [" ", '{"city": "Pa', 'ris", "days', '": 3}']
    deltas = fold(call_chunk("", "f", index=0), *[call_chunk(p, index=0) for p in pieces]).of(
        ToolCallDelta
    )
    assert deltas[3].partial.value == {"city": "Paris", "days": 3}
    assert deltas[1].partial.value == {"city": "Pa"}
    assert deltas[2].partial.patch(since=deltas[1].partial) == [
        {"op": "append", "path": "/city", "value": "ris"}
    ]
    assert deltas[0].partial is None


def test_the_deprecated_function_call():
    reply = reply_of(
        chunk({"function_call": {"name": "f", "arguments": '{"a"'}}),
        chunk({"function_call": {"arguments": ":1}"}}),
        finish="function_call",
    )
    assert (reply.tool_calls[0].parse(), reply.finish_reason) == ({"a": 1}, FinishReason.TOOL_CALLS)
    assert reply.native["choices"][0]["message"]["function_call"] == {
        "name": "f",
        "arguments": '{"a":1}',
    }


@pytest.mark.parametrize(
    ("deltas", "text"),
    [
        (["a\ud83c", "\udf4bb"], "a🍋b"),
        (["\ud83c", "x\udf4b"], "\ufffdx\ufffd"),
        (["a\ud83c"], "a\ufffd"),
    ],
)
def test_surrogate_halves_are_joined_and_never_handed_out(deltas, text):
    result = run(ReplyStream("openai-chat"), chat(*deltas))
    assert "".join(event.delta for event in result.of(TextDelta)) == result.last.reply.text == text


def test_text_may_follow_a_finish_reason():
    assert fold(chunk({"content": "a"}, "stop"), chunk({"content": "b"})).last.reply.text == "ab"


def test_eof_ends_the_stream_only_when_every_choice_has_finished():
    unfinished = [chunk({"content": "b"}, index=1), chunk({"content": "a"}, "content_filter")]
    assert isinstance(fold(*unfinished).fault, TruncatedError)
    reply = fold(*unfinished, chunk(finish="length", index=1)).last.reply
    assert [(choice.text, choice.finish_reason) for choice in reply.choices] == [
        ("a", FinishReason.CONTENT_FILTER),
        ("b", FinishReason.LENGTH),
    ]


def test_unknown_content_is_kept():
    image = {"type": "image_url", "image_url": {"url": "data:,"}}
    logprobs = chunk({"content": "c", "label": "same", "images": [image]})
    logprobs["choices"][0]["logprobs"] = {"content": [{"token": "c"}]}
    parts = chunk({"content": ["a", {"type": "text", "text": "b"}, image]})
    reply = reply_of(parts, {"type": "novel"}, logprobs, logprobs)
    assert reply.text == "abcc"
    kinds = [part.kind for part in reply.parts if isinstance(part, OtherContent)]
    assert kinds == ["image_url", "novel", "images", "images"]
    choice = reply.native["choices"][0]
    assert choice["logprobs"] == {"content": [{"token": "c"}] * 2}
    assert (choice["message"]["label"], choice["message"]["images"]) == ("same", [image] * 2)


@pytest.mark.parametrize(
    ("extra", "counts"),
    [
        ({}, (10, 5, 15, None, None, None)),
        (
            {"prompt_tokens_details": {"cached_tokens": 4, "cache_write_tokens": 2}},
            (10, 5, 15, 4, 2, None),
        ),
        ({"prompt_cache_hit_tokens": 4}, (10, 5, 15, 4, None, None)),
        (
            {"total_tokens": 15, "completion_tokens_details": {"reasoning_tokens": 3}},
            (10, 5, 15, None, None, 3),
        ),
        (
            {"total_tokens": 18, "completion_tokens_details": {"reasoning_tokens": 3}},
            (10, 8, 18, None, None, 3),
        ),
        ({"total_tokens": 15, "reasoning_tokens": 6}, (10, 5, 15, None, None, 6)),
        ({"total_tokens": 15, "reasoning_tokens": 60}, (10, 65, 75, None, None, 60)),
        ({"total_tokens": 40}, (35, 5, 40, None, None, None)),
        ({"total_tokens": 40, "reasoning_tokens": 0}, (35, 5, 40, None, None, 0)),
        ({"total_tokens": 40, "reasoning_tokens": 3}, (35, 5, 40, None, None, 3)),
        ({"total_tokens": 40, "reasoning_tokens": 7}, (28, 12, 40, None, None, 7)),
    ],
)
def test_a_gap_in_the_total_is_input_unless_the_figures_show_reasoning(extra, counts):
    native = {"prompt_tokens": 10, "completion_tokens": 5, **extra}
    assert reply_of(chunk(usage=native)).usage == Usage(*counts, native)


def test_usage_that_was_never_reported_is_none():
    assert reply_of(chunk({"content": "a"})).usage is None


def message_of(reply):
    return reply.native["choices"][0]["message"]


def test_a_token_sent_as_a_number_is_text():
    reply = reply_of(
        *[chunk({"reasoning": token, "content": token}) for token in ("a", 0, 1.5, True)]
    )
    assert reply.text == reply.reasoning == "a01.5true"


def test_empty_placeholders_make_no_call():
    nothing = chunk({"tool_calls": [], "function_call": {"name": "", "arguments": ""}})
    assert message_of(reply_of(nothing))["tool_calls"] == []
    calls = [call_chunk("{}", "f", index=at, id=id) for at, id in enumerate("ab")]
    reply = reply_of(*calls, nothing, call_chunk("", "", index=7))
    assert [call["id"] for call in message_of(reply)["tool_calls"]] == ["a", "b"]


@pytest.mark.parametrize("labels", [{"id": "a", "name": "f"}, {"name": "f"}, {}])
def test_a_call_sent_again_runs_once(labels):
    first = call_chunk('{"n": 1}', "f", index=0, id="a")
    (call,) = reply_of(first, call_chunk('{"n":1}', index=0, **labels)).tool_calls
    assert call.parse() == {"n": 1}


def test_a_custom_tools_input_is_free_text():
    fragment = {"index": 0, "id": "a", "type": "custom", "custom": {"name": "sh", "input": 'ls "a'}}
    (call,) = reply_of(chunk({"tool_calls": [fragment]})).tool_calls
    assert (call.arguments, call.complete) == ('ls "a', True)


def test_blocks_that_share_an_index_stay_apart():
    pieces = [{"text": "a"}, {"text": "a"}, {"signature": "S1"}, {"text": "b"}, {"signature": "S2"}]
    details = [{"type": "reasoning.text", "index": 0, **piece} for piece in pieces]
    details += [{"type": "reasoning.encrypted", "index": 0, "data": data} for data in "XY"]
    reply = reply_of(*[chunk({"reasoning_details": [detail]}) for detail in details])
    kept = [
        (d.get("text"), d.get("signature"), d.get("data"))
        for d in message_of(reply)["reasoning_details"]
    ]
    assert kept == [("aa", "S1", None), ("b", "S2", None), (None, None, "X"), (None, None, "Y")]
    assert reply.reasoning == "aab"


def test_the_opening_chunks_fields_stand_and_later_ones_are_kept():
    chunks = [chunk(citations=list("abc"[:count]), created=count + 1) for count in range(3)]
    for number, payload in enumerate(chunks):
        payload["choices"][0]["token_ids"] = [number]
    reply = reply_of(*chunks)
    native = reply.native
    assert (native["created"], native["citations"], native["choices"][0]["token_ids"]) == (
        1,
        [],
        [0],
    )
    assert reply.parts == (
        OtherContent("token_ids", [0, 1, 2]),
        OtherContent("citations", ["a", "b"]),
    )


@pytest.mark.parametrize(
    ("word", "reason"), [("length", FinishReason.LENGTH), ("SAFETY", FinishReason.CONTENT_FILTER)]
)
def test_a_stop_does_not_hide_a_limit_or_a_filter(word, reason):
    reply = reply_of(chunk(finish=word))
    assert reply.finish_reason is reason
    beside = chunk(finish="stop")
    beside["choices"][0]["native_finish_reason"] = word
    assert fold(beside).last.reply.finish_reason is reason


def test_an_index_may_be_a_string_of_digits():
    assert fold(chunk({"content": "a"}, "stop", index="1")).last.reply.choices[0].index == 1


def test_details_that_restate_the_reasoning_add_no_text():
    details = [{"type": "reasoning.text", "text": "ab", "signature": "s"}]
    thoughts = [chunk({"reasoning": text}) for text in "ab"]
    reply = reply_of(*thoughts, chunk({"reasoning_details": details}), chunk({"content": "c"}))
    assert (reply.reasoning, reply.parts[0].vendor.data["item"]) == (
        "ab",
        {"reasoning_details": details},
    )


def test_groqs_error_in_a_chunk_of_its_own():
    fault = fold(chunk({"content": "a"}), {"x_groq": {"error": "over_capacity"}}, "[DONE]").fault
    assert (type(fault), fault.message) == (ProviderError, "over_capacity")


@pytest.mark.parametrize("texts", [("Hel", "lo"), ("Hel", "Hello"), ("Hel", "lo", " Hello")])
def test_the_last_of_a_stream_of_messages_adds_or_restates(texts):
    chunks = [chunk() for _ in texts]
    for each, text in zip(chunks, texts, strict=True):
        each["choices"][0] |= {"delta": None, "message": {"content": text}}
    chunks[-1]["choices"][0]["finish_reason"] = "stop"
    assert fold(*chunks, "[DONE]").last.reply.text == "Hello"


def test_usages_add_up():
    first, later = (
        Usage(1, 2, cache_read_tokens=1),
        Usage(3, 4, reasoning_tokens=2, native={"a": 1}),
    )
    assert first + later == Usage(4, 6, 10, 1, None, 2)
    assert first + None == first
    with pytest.raises(TypeError):
        first + 1


_FULL, _NAMED, _BARE = {"name": "f", "id": "a"}, {"name": "f"}, {}


@pytest.mark.parametrize(
    ("later", "arguments"),
    [
        ([('{"n":1}', _BARE), ("{}", _BARE)], {"n": 1}),
        ([('{"n":1}', _BARE), ("null", _BARE)], {"n": 1}),
        ([("{}", _BARE), ('{"n":1}', _NAMED)], {"n": 1}),
        ([("{}", _BARE), ("", _FULL), ('{"n":1}', _BARE)], {"n": 1}),
        ([("null", _FULL), ("null", _FULL)], {}),
        ([('{"n":', _BARE), ("{}", _BARE), ("}", _BARE)], {"n": {}}),
    ],
)
def test_a_placeholder_needs_only_the_index(later, arguments):
    chunks = [call_chunk(text, index=0, **labels) for text, labels in [("", _FULL), *later]]
    assert [(call.id, call.parse()) for call in reply_of(*chunks).tool_calls] == [("a", arguments)]
