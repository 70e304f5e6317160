"""Which of a reply's events belong to the answer, which pass through, and which are left out."""

from typing import Any

import pytest

from streamfold import (
    MisuseError,
    ObjectStream,
    PendingCallsError,
    ReasoningDelta,
    Reset,
    SchemaValidationError,
    TextDelta,
    TokenLimitError,
    ToolCallDelta,
    ToolCallEnd,
    ToolCallStart,
)
from tests.support.feeding import run
from tests.support.wire import call_chunk, chunk, sse


def read_chat(*chunks, **options):
    return run(ObjectStream(Any, dialect="openai-chat", **options), sse(*chunks, "[DONE]"))


def read_events(*events, **options):
    return run(ObjectStream(Any, dialect="text", **options), events, "receive_event")


def call(name, arguments, index=0, choice=0):
    function = {"name": name, "arguments": arguments}
    calls = [{"index": index, "id": f"{name}{choice}", "function": function}]
    return chunk({"tool_calls": calls}, index=choice)


@pytest.mark.parametrize("names", [("answer", "look"), ("look", "answer")])
def test_another_choice_changes_no_event(names):
    first = [call("answer", '{"a": 1}'), call("look", "{}", 1), chunk(finish="tool_calls")]
    second = [
        chunk({"reasoning_content": "Hm."}, index=1),
        *[call(name, '{"a": 2}', index, choice=1) for index, name in enumerate(names)],
        chunk(finish="tool_calls", index=1),
    ]
    alone = read_chat(*first, tool="answer")
    assert alone.last.value == {"a": 1}
    for chunks in ([*second, *first], [*first, *second]):
        mixed = read_chat(*chunks, tool="answer")
        assert mixed.events[:-1] == alone.events[:-1]
        assert mixed.last.value == {"a": 1}


def test_only_the_calls_that_are_not_the_answer_pass_through():
    chunks = [call("answer", ""), call_chunk("{}", index=0), call("look", "{}", 1)]
    result = read_chat(*chunks, chunk(finish="tool_calls"), tool="answer")
    passed = result.of((ToolCallStart, ToolCallDelta, ToolCallEnd))
    assert [event.index for event in passed] == [1, 1, 1]
    assert [event.delta for event in result.of(TextDelta)] == ["{}"]


def test_a_reset_in_another_choice_voids_nothing():
    other = [TextDelta("Hi", choice=1), Reset("text", "Hi", choice=1)]
    result = read_events(TextDelta('{"a"'), *other, TextDelta(": 1}"))
    assert (result.of(Reset), result.last.value) == ([], {"a": 1})


def test_withdrawn_commentary_or_reasoning_leaves_the_answer():
    result = read_events(
        ReasoningDelta("Hm"),
        TextDelta("Wait", commentary=True),
        TextDelta('{"a"'),
        Reset("commentary", "Wait"),
        Reset("reasoning", "Hm"),
        TextDelta(": 1}"),
    )
    assert [reset.kind for reset in result.of(Reset)] == ["reasoning"]
    assert result.last.value == {"a": 1}


def test_an_answer_in_a_call_outlasts_resets_of_the_text_and_of_other_calls():
    result = read_events(
        TextDelta("Hi"),
        ToolCallStart(0, "t0", "answer"),
        ToolCallDelta('{"a"', 0),
        Reset("text", "Hi"),
        ToolCallStart(1, "t1", "look"),
        ToolCallDelta("{", 1),
        Reset("tool-call", index=1),
        ToolCallDelta(": 1}", 0),
        tool="answer",
    )
    assert [reset.kind for reset in result.of(Reset)] == ["tool-call"]
    assert [event.delta for event in result.of(TextDelta)] == ['{"a"', ": 1}"]
    assert result.last.value == {"a": 1}


@pytest.mark.parametrize(
    ("calls", "finish", "error"),
    [
        ([], "length", TokenLimitError),
        ([], "stop", SchemaValidationError),
        ([call("look", "{}")], "mystery", PendingCallsError),
    ],
)
def test_the_ending_says_why_the_tool_was_not_called(calls, finish, error):
    done = read_chat(chunk({"content": "{}"}), *calls, chunk(finish=finish), tool="answer").last
    assert type(done.error) is error


def test_endless_blanks_after_whole_arguments_leave_the_answer():
    assert read_chat(call("answer", '{"a": 1}' + " " * 5000), tool="answer").last.value == {"a": 1}


def test_watch_takes_paths():
    with pytest.raises(MisuseError, match="list of paths"):
        ObjectStream(Any, dialect="text", watch=1)


@pytest.mark.parametrize(
    ("delta", "finish", "turns"), [({"refusal": "No."}, "stop", 2), ({}, "length", 1)]
)
def test_a_model_that_gave_no_text_still_gets_feedback(delta, finish, turns):
    feedback = read_chat(chunk(delta, finish)).last.feedback()
    assert len(feedback) == turns
    assert feedback[-1]["role"] == "user"


def test_the_text_of_another_choice_and_a_second_call_are_not_previewed():
    chunks = [chunk({"content": "["}, index=1), chunk({"content": "{}"}), chunk(finish="stop")]
    assert [event.delta for event in read_chat(*chunks).of(TextDelta)] == ["{}"]
    twice = read_chat(call("answer", "{}"), call("answer", "[]", 1), tool="answer")
    assert [event.delta for event in twice.of((TextDelta, ToolCallDelta))] == ["{}"]


def test_a_whole_answer_outlasts_a_later_call_that_was_cut():
    chunks = [call("answer", '{"a": 1}'), call("look", '{"q', 1), chunk(finish="length")]
    assert read_chat(*chunks, tool="answer").last.value == {"a": 1}


def test_feedback_quotes_the_answer_only_if_it_was_a_cut_call():
    def complaint(*chunks, **options):
        return read_chat(*chunks, chunk(finish="length"), **options).last.feedback()[-1]["content"]

    assert "You began" in complaint(call("answer", '{"a'), tool="answer")
    assert "You began" not in complaint(chunk({"content": '{"a'}))
    assert "You began" not in complaint(chunk({"content": "Hm."}), tool="answer")
