"""Which call a fragment belongs to, for each way in which its labels can mislead."""

import pytest

from streamfold import ReplyStream, Reset
from tests.support.feeding import run
from tests.support.wire import call_chunk, chunk, sse

A, HEAD, TAIL = '{"a":1}', '{"a":', "1}"
# A fragment is its index, id, name and arguments. A call is its id, name and arguments.
WHOLE, OPEN, EMPTY = (0, "x", "f", A), (0, "x", "f", HEAD), (0, "x", "f", "")
FIRST, CUT, BARE = ("x", "f", A), ("x", "f", HEAD), ("x", "f", "")

CASES = {
    "a new index with a known id": ([OPEN, (1, "x", None, TAIL)], [FIRST]),
    "a new index with a known id and name": ([OPEN, (1, "x", "f", TAIL)], [FIRST]),
    "a new index with another name": ([OPEN, (1, "x", "g", A)], [CUT, ("x", "g", A)]),
    "a new index with a new id": ([OPEN, (1, "y", None, A)], [CUT, ("y", "", A)]),
    "a new index with only a name": ([OPEN, (1, None, "f", A)], [CUT, (None, "f", A)]),
    "a new index before any arguments": ([EMPTY, (1, None, None, A)], [FIRST]),
    "a new index that names an empty call": ([EMPTY, (1, "x", "f", A)], [BARE, FIRST]),
    "a new index after the end": ([WHOLE, (1, None, None, A)], [FIRST, (None, "", A)]),
    "two calls that share an id": (
        [OPEN, (1, "x", "g", HEAD), (0, "x", None, TAIL)],
        [FIRST, ("x", "g", HEAD)],
    ),
    "an index that is used again": (
        [WHOLE, (1, "y", "g", HEAD), (0, "y", None, '"'), (0, None, None, '"}')],
        [FIRST, ("y", "g", '{"a":""}')],
    ),
    "a name alone announces the next call": (
        [(0, None, "f", A), (0, None, "f", ""), (0, None, None, A)],
        [(None, "f", A), (None, "f", A)],
    ),
    "an id alone announces nothing": (
        [WHOLE, (0, "x", None, ""), (0, None, None, '{"b":2}')],
        [("x", "f", A + '{"b":2}')],
    ),
    "a placeholder with no id is a call": (
        [(0, None, "f", "{}"), (0, None, "f", A)],
        [(None, "f", "{}"), (None, "f", A)],
    ),
    "a placeholder before another id": (
        [(0, "x", "f", "{}"), (0, "y", "f", A)],
        [("x", "f", "{}"), ("y", "f", A)],
    ),
    "a placeholder before another name": (
        [(0, "x", "f", "{}"), (0, "x", "g", A)],
        [("x", "f", "{}"), ("x", "g", A)],
    ),
    "a new id on an open call": ([OPEN, (0, "y", None, "{}}")], [("x", "f", '{"a":{}}')]),
    "a new id and the name on an open call": (
        [OPEN, (0, "y", "f", "{}}")],
        [("x", "f", '{"a":{}}')],
    ),
    "a new id with new arguments": ([WHOLE, (0, "y", None, A)], [FIRST, ("y", "", A)]),
    "a new id alone after the end": ([WHOLE, (0, "y", None, "")], [FIRST, ("y", "", "")]),
    "a new id with a trailing blank": ([WHOLE, (0, "y", None, " ")], [("x", "f", A + " ")]),
    "a new id and the name with a blank": ([WHOLE, (0, "y", "f", " ")], [("x", "f", A + " ")]),
    "a new id and another name": ([OPEN, (0, "y", "g", TAIL)], [CUT, ("y", "g", TAIL)]),
    "a name in pieces": ([EMPTY, (0, None, "g", A)], [("x", "fg", A)]),
    "another name after arguments": ([OPEN, (0, None, "g", A)], [CUT, (None, "g", A)]),
    "another name with the id": ([EMPTY, (0, "x", "g", A)], [BARE, ("x", "g", A)]),
    "another name with no id at all": (
        [(0, None, "f", ""), (0, None, "g", A)],
        [(None, "f", ""), (None, "g", A)],
    ),
    "a copy with no index": ([WHOLE, (None, "x", "f", '{"a": 1}')], [FIRST]),
    "a copy under another name": ([WHOLE, (0, "x", "g", A)], [FIRST, ("x", "g", A)]),
    "open arguments that repeat": ([OPEN, (0, None, None, HEAD)], [("x", "f", HEAD * 2)]),
    "the id before the name": ([(0, "x", None, ""), (0, None, "f", A)], [FIRST]),
}


@pytest.mark.parametrize("case", CASES)
def test_a_fragment_finds_its_call(case):
    fragments, calls = CASES[case]
    chunks = [call_chunk(text, name, index=index, id=id) for index, id, name, text in fragments]
    result = run(ReplyStream("openai-chat"), sse(*chunks, chunk(finish="tool_calls")))
    assert [(call.id, call.name, call.arguments) for call in result.last.reply.tool_calls] == calls
    assert result.of(Reset) == []


def calls_of(*deltas):
    body = sse(*map(chunk, deltas), chunk(finish="tool_calls"))
    reply = run(ReplyStream("openai-chat"), body).last.reply
    return reply.tool_calls, reply.native["choices"][0]["message"]


@pytest.mark.parametrize(
    "labels",
    [
        {"custom": {"name": "run", "input": "if ({"}},
        {"type": "custom", "function": {"name": "run", "arguments": "if ({"}},
    ],
)
def test_a_custom_call_need_not_be_json(labels):
    [call], _ = calls_of({"tool_calls": [{"index": 0, "id": "x", **labels}]})
    assert (call.name, call.arguments, call.complete) == ("run", "if ({", True)
    assert (call.vendor.data if call.vendor else {}).get("type") == labels.get("type")


def test_a_function_stands_before_a_custom_call_beside_it():
    both = {"id": "x", "function": {"name": "f", "arguments": A}, "custom": {"name": "g"}}
    [call], _ = calls_of({"tool_calls": [both]})
    assert (call.name, call.arguments) == ("f", A)


def test_a_signature_may_come_in_a_fragment_of_its_own():
    first = {"index": 0, "id": "x", "function": {"name": "f", "arguments": A}}
    [call], _ = calls_of({"tool_calls": [first]}, {"tool_calls": [{"index": 0, "signed": "s"}]})
    assert call.vendor.data == {"signed": "s"}


def test_the_older_form_stays_in_native_despite_an_empty_piece():
    pieces = [{"name": "f", "arguments": HEAD}, {"arguments": TAIL}, {"arguments": ""}]
    _, message = calls_of(*[{"function_call": piece} for piece in pieces])
    assert message["function_call"] == {"name": "f", "arguments": A}
