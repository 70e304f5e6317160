import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamfold import (
    FinishReason,
    ProtocolError,
    ReplyStream,
    Reset,
    ToolCallEnd,
    TruncatedError,
)
from tests.support.feeding import run, run_every_way, same_json
from tests.support.wire import candidate, ndjson, sse

STOP = candidate(finishReason="STOP")


def fold(body):
    return run_every_way(lambda: ReplyStream("gemini"), body)


def streamed_call(*pieces):
    opening = candidate({"functionCall": {"name": "f", "willContinue": True}})
    middle = [
        candidate({"functionCall": {"partialArgs": [p], "willContinue": True}}) for p in pieces
    ]
    return [opening, *middle, candidate({"functionCall": {}}), STOP]


@pytest.mark.parametrize(
    "write", [sse, ndjson, lambda *payloads: json.dumps(payloads, indent=2).encode()]
)
def test_text_and_a_call_in_any_framing(write):
    call = {"functionCall": {"name": "get_weather", "args": {"city": "Paris"}}}
    reply = fold(
        write(candidate({"text": "Hel"}), candidate({"text": "lo"}, call), STOP)
    ).last.reply
    assert (reply.text, reply.tool_calls[0].parse()) == ("Hello", {"city": "Paris"})
    assert reply.finish_reason is FinishReason.TOOL_CALLS
    assert reply.native["candidates"][0]["content"]["parts"] == [{"text": "Hello"}, call]


def test_an_array_must_close():
    assert isinstance(fold(json.dumps([STOP]).encode()[:-1]).fault, TruncatedError)


def test_a_signature_stays_on_its_own_part():
    parts = [{"text": "a"}, {"text": "", "thoughtSignature": "s"}, {"text": "b"}]
    reply = fold(sse(*map(candidate, parts), STOP)).last.reply
    assert reply.native["candidates"][0]["content"]["parts"] == parts


def test_a_blocked_prompt_gives_an_empty_choice():
    (choice,) = fold(sse({"promptFeedback": {"blockReason": "OTHER"}})).last.reply.choices
    assert (choice.index, choice.parts, choice.native_finish_reason) == (0, (), "OTHER")
    assert choice.finish_reason is FinishReason.CONTENT_FILTER


def test_output_tokens_include_thoughts():
    counts = {"promptTokenCount": 7, "candidatesTokenCount": 2, "thoughtsTokenCount": 30}
    usage = fold(sse({**STOP, "usageMetadata": counts})).last.reply.usage
    assert (usage.input_tokens, usage.output_tokens, usage.total_tokens) == (7, 32, 39)


def pieces_of(value, path="$"):
    if isinstance(value, dict | list):
        for step, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from pieces_of(child, f"{path}[{json.dumps(step)}]")
    elif isinstance(value, str):
        yield from ({"jsonPath": path, "stringValue": char, "willContinue": True} for char in value)
        yield {"jsonPath": path, "stringValue": ""}
    else:
        key = {bool: "boolValue", int: "numberValue", type(None): "nullValue"}[type(value)]
        yield {"jsonPath": path, key: value}


def objects(values):
    return st.dictionaries(st.text(max_size=3), values, min_size=1, max_size=3)


scalars = st.none() | st.booleans() | st.integers() | st.text(max_size=3)


@given(
    objects(
        st.recursive(
            scalars,
            lambda inner: objects(inner) | st.lists(inner, min_size=1, max_size=3),
            max_leaves=8,
        )
    )
)
def test_partial_args_fold_into_the_same_arguments(arguments):
    result = run(ReplyStream("gemini"), sse(*streamed_call(*pieces_of(arguments))))
    reply = result.last.reply
    assert same_json(reply.tool_calls[0].parse(), arguments)
    assert reply.native["candidates"][0]["content"]["parts"] == [
        {"functionCall": {"name": "f", "args": arguments}}
    ]
    assert result.of(Reset) == []


def test_partial_args_out_of_order_lose_nothing():
    pieces = [{"jsonPath": path, "numberValue": 1} for path in ("$.a.x", "$.b", "$.a.y")]
    result = fold(sse(*streamed_call(*pieces)))
    assert [end.call.parse() for end in result.of(ToolCallEnd)] == [{"a": {"x": 1, "y": 1}, "b": 1}]


@pytest.mark.parametrize("path", ["$.a[999999999]", "$[0]", "$", "$.a[*]", "$.."])
def test_a_path_that_cannot_be_followed_is_a_fault(path):
    result = fold(sse(*streamed_call({"jsonPath": path, "numberValue": 1})))
    assert isinstance(result.fault, ProtocolError)


def test_a_streamed_call_that_was_cut_never_ends():
    payloads = streamed_call({"jsonPath": "$.a", "numberValue": 1})[:-2]
    result = fold(sse(*payloads, candidate(finishReason="MAX_TOKENS")))
    assert (result.of(ToolCallEnd), result.last.reply.tool_calls[0].complete) == ([], False)


def test_an_interaction_that_arrives_only_at_its_end():
    steps = [
        {"type": "thought", "summary": [{"type": "text", "text": "hm"}], "signature": "s"},
        {"type": "model_output", "content": [{"type": "text", "text": "a"}]},
        {"type": "function_call", "id": "c", "name": "f", "arguments": {"n": 1}},
    ]
    usage = {"total_input_tokens": 7, "total_output_tokens": 2, "total_thought_tokens": 30}
    interaction = {"status": "requires_action", "steps": steps, "usage": usage}
    body = sse({"event_type": "interaction.completed", "interaction": interaction})
    reply = run(ReplyStream("gemini-interactions"), body).last.reply
    assert (reply.reasoning, reply.text, reply.tool_calls[0].parse()) == ("hm", "a", {"n": 1})
    assert (reply.native, reply.usage.output_tokens) == (interaction, 32)


@pytest.mark.parametrize(
    ("pieces", "complete"),
    [
        ([], False),
        ([{"stringValue": "b", "willContinue": True}], False),
        ([{"stringValue": "b"}], True),
    ],
)
def test_stop_closes_a_streamed_call_only_between_values(pieces, complete):
    payloads = streamed_call(*[{"jsonPath": "$.a", **piece} for piece in pieces])[:-2]
    assert fold(sse(*payloads, STOP)).last.reply.tool_calls[0].complete == complete


@pytest.mark.parametrize("number", [3, 4, 6, 7, 8, 10])
def test_a_filter_may_be_named_by_its_number(number):
    assert (
        fold(sse(candidate(finishReason=number))).last.reply.finish_reason
        is FinishReason.CONTENT_FILTER
    )


def test_metadata_with_no_counts_erases_none():
    counted = {**candidate(), "usageMetadata": {"promptTokenCount": 7}}
    usage = fold(sse(counted, {**STOP, "usageMetadata": {"trafficType": "x"}})).last.reply.usage
    assert (usage.input_tokens, usage.native) == (7, {"trafficType": "x"})
