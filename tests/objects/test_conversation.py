"""Answers that take more than one response: prefills, other tools, feedback and continuations."""

import json
from typing import Any

import attrs
import pytest

from streamfold import (
    Model,
    ObjectStream,
    Partial,
    PendingCallsError,
    ReasoningDelta,
    Reset,
    TextDelta,
    TokenLimitError,
    ToolCallEnd,
)
from tests.support.dialects import DIALECTS
from tests.support.feeding import run
from tests.support.wire import candidate, chat, message, sse, text_block, tool_block


@attrs.frozen
class Row:
    count: int


def read(blocks, stop="end_turn", schema=Row, **options):
    stream = ObjectStream(schema, dialect="anthropic", **options)
    return run(stream, sse(*message(*blocks, stop=stop)))


@pytest.mark.parametrize(
    ("prefix", "rest"),
    [
        ("{", '"count": 12}'),
        ('```json\n{"count": 1', "2}\n```"),
        ("Here is the JSON:", ' {"count": 12}'),
        ("<think>", '{"count": 1}</think>{"count": 12}'),
        ('{"count": 12}', ""),
    ],
)
def test_the_answer_is_the_prefix_plus_the_reply(prefix, rest):
    result = read(text_block(0, *rest), prefix=prefix)
    done = result.last
    assert (done.value, done.text, done.reply.text) == (Row(12), prefix + rest, rest)
    assert "".join(event.delta for event in result.of(TextDelta)) == done.text
    assert (result.of(Partial)[-1].value, result.of(Reset)) == ({"count": 12}, [])


def test_a_withdrawn_block_leaves_the_prefix_and_the_other_parts():
    blocks = [*text_block(0, "}"), *text_block(1, "x", incomplete=True), *text_block(1, "{}")]
    result = read(blocks, schema=Any, prefix="{")
    assert ([reset.kept for reset in result.of(Reset)], result.last.value) == (["{}"], {})


@pytest.mark.parametrize("said", ["Let me look.", '{"count": 0}', ""])
@pytest.mark.parametrize("tool", [None, "row"])
def test_calls_to_other_tools_are_passed_on_and_are_pending(said, tool):
    result = read(
        [*text_block(0, said), *tool_block(1, "find", '{"a":', "1}")], "tool_use", tool=tool
    )
    types = [event.type for event in result.events if event.type.startswith("tool")]
    assert types == ["tool-call-start", "tool-call-delta", "tool-call-delta", "tool-call-end"]
    assert type(result.last.error) is PendingCallsError
    assert result.last.reply.tool_calls == (result.of(ToolCallEnd)[0].call,)


def test_the_call_that_holds_the_answer_is_not_one_to_run():
    blocks = [*tool_block(0, "row", '{"count": 1}'), *tool_block(1, "find", "{}")]
    result = read(blocks, "tool_use", tool="row")
    assert [event.call.name for event in result.of(ToolCallEnd)] == ["find"]
    assert result.last.value == Row(1)


def test_nor_is_a_second_call_to_that_tool():
    result = read(
        [*tool_block(0, "row", "{}"), *tool_block(1, "row", "{}")], "tool_use", tool="row"
    )
    assert (result.of(ToolCallEnd), result.last.valid) == ([], False)


def test_a_call_that_was_cut_off_is_not_pending():
    assert type(read(tool_block(0, "find", "{"), "max_tokens").last.error) is TokenLimitError


def test_feedback_shows_the_text_and_its_issues():
    done = read(text_block(0, '{"count": "x"}')).last
    shown, told = done.feedback()
    assert (shown, told["role"]) == (done.reply, "user")
    assert str(done.error.issues[0]) in told["content"]


def test_feedback_on_a_call_is_its_result():
    done = read(tool_block(0, "row", '{"count": "x"}'), "tool_use", tool="row").last
    _, told = done.feedback()
    assert (told["tool_call_id"], told["is_error"]) == (done.reply.tool_calls[0].id, True)
    assert str(done.error.issues[0]) in told["content"]


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    ("blocks", "stop", "options"),
    [
        (text_block(0, '{"count": "wrong"}'), "end_turn", {}),
        (text_block(0, '{"count": "wrong', '"}'), "end_turn", {"fail_fast": True}),
        (text_block(0, '{"wrong": '), "max_tokens", {}),
        (text_block(0, "wrong"), "end_turn", {"tool": "row"}),
        (tool_block(0, "find", '{"wrong": 1}'), "tool_use", {}),
        (tool_block(0, "row", '{"count": "wrong"}'), "tool_use", {"tool": "row"}),
        (tool_block(0, "row", '{"count": "wrong'), "max_tokens", {"tool": "row"}),
    ],
)
def test_feedback_makes_a_conversation_that_any_dialect_sends(dialect, blocks, stop, options):
    done = read(blocks, stop, **options).last
    model = Model(dialect, "m", api_key="k", base_url="http://127.0.0.1")
    request = model.request([{"role": "user", "content": "Count."}, *done.feedback()], schema=Row)
    sent = json.dumps(json.loads(request.body))
    assert "wrong" in sent
    assert "answer again" in sent


def test_there_is_no_feedback_on_a_stream_that_said_nothing():
    done = run(ObjectStream(Row, dialect="openai-chat"), sse({"error": "overloaded"})).last
    assert done.feedback() == []


def test_previews_go_on_across_a_continuation():
    stream = ObjectStream(list[int], dialect="gemini", continuations=1)
    first = candidate({"text": "[1, 2"}, finishReason="CONTINUATION", continuationToken="t")
    stream.receive_data(sse(first))
    stream.receive_eof()
    before = [event.type for event in stream.events()]
    stream.resume()
    result = run(stream, sse(candidate({"text": "3]"}, finishReason="STOP")))
    assert before == ["text-delta", "partial"]
    assert (result.of(Reset), result.last.value) == ([], [1, 23])


def test_reasoning_tags_make_the_block_reasoning():
    stream = ObjectStream(Row, dialect="openai-chat", reasoning_tags=True)
    result = run(stream, chat(*'<think>Hm</think>\n{"count": 1}'))
    assert "".join(event.delta for event in result.of(ReasoningDelta)) == "Hm"
    assert (result.last.value, result.last.text) == (Row(1), '{"count": 1}')
