"""Payloads that look like the one before, but must not be read as if they were."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamfold import Dialect, Fold, ProtocolError, ReplyStream, TextDelta, as_dialect
from tests.support import scripts
from tests.support.dialects import DIALECTS
from tests.support.feeding import run
from tests.support.payloads import body_of
from tests.support.scripts import Said
from tests.support.shared import recording_paths
from tests.support.wire import block, call_chunk, chunk, message, response_event, sse

PLAIN = '{"choices":[{"index":0,"delta":{"content":@}}],"obfuscation":#}'


def line(delta='"a"', padding='"x"', shape=PLAIN):
    return shape.replace("@", delta).replace("#", padding)


def from_bytes(lines):
    return run(ReplyStream("openai-chat"), sse(*lines, "[DONE]"))


@pytest.mark.parametrize(
    "odd",
    [
        line('"b","reasoning":"c"'),
        line('"b"}},{"index":1,"delta":{"content":"c"'),
        line('"b"', '"x","usage":{"prompt_tokens":1},"p":"y"'),
        line('"\\"}}],\\"obfuscation\\":\\"x"'),
        line('"\\u00e9\\n\\\\"'),
        line('"\\ud83c"'),
        line('""'),
        line("null"),
        line('[{"type":"text","text":"b"}]'),
        line(padding="null"),
    ],
)
def test_a_payload_that_differs_is_read_in_full(odd):
    lines = [line(), line(), odd, line(), line()]
    direct = ReplyStream("openai-chat")
    payloads = [*map(json.loads, lines), {"choices": [], "usage": {"prompt_tokens": 2}}]
    run(direct, payloads, "receive_payload")
    assert run(ReplyStream("openai-chat"), sse(*lines, payloads[-1])).fault.reply == direct.reply


@pytest.mark.parametrize(
    "shape",
    [
        '{"content":@,"choices":[{"delta":{"content":"a"}}]}',
        '{"content":@,"choices":[{"delta":{"content" :"a"}}]}',
        '{"content":@,"choices":[{"delta":{"c\\u006fntent":"a"}}]}',
        '{"choices":[{"delta":{"content":@,"content":"a"}}]}',
    ],
)
def test_another_key_of_the_same_name_is_not_the_delta(shape):
    assert from_bytes([line(f'"{text}"', shape=shape) for text in "abc"]).last.reply.text == "aaa"


@pytest.mark.parametrize("bad", [line('"b'), line('"\\x"'), line(padding='"x'), line(padding="")])
def test_bad_json_in_a_hole_is_a_fault(bad):
    assert isinstance(from_bytes([line(), line(), bad]).fault, ProtocolError)


def test_a_key_that_the_fold_never_read_is_not_the_delta():
    stray = [{"type": "response.output_text.delta", "aside": {"delta": text}} for text in ("", "a")]
    assert run(ReplyStream("openai-responses"), sse(*stray, *stray)).of(TextDelta) == []


@pytest.mark.parametrize("end", ["}", "   }", "} ", "\t}"])
def test_padding_with_spaces_changes_nothing(end):
    lines = [line()[:-1] + end, line('"b"'), line('"c"')[:-1] + end]
    assert from_bytes(lines).last.reply.text == "abc"


@pytest.mark.parametrize("header", [{}, {"index": 5}])
def test_a_fragment_whose_call_depends_on_the_arguments_is_no_template(header):
    payloads = [call_chunk("", "f", id="c", **header), *[call_chunk('":1', index=0)] * 3]
    direct = ReplyStream("openai-chat")
    assert run(direct, payloads, "receive_payload") == run(
        ReplyStream("openai-chat"), sse(*payloads)
    )


@pytest.mark.parametrize(
    "echo",
    [
        lambda text: {"reasoning_content": text},
        lambda text: {"reasoning_details": [{"index": 0, "text": text}]},
        lambda text: {"reasoning_details": [{"index": 0, "summary": text}]},
        lambda text: {"reasoning_details": [{"text": text}]},
    ],
)
def test_reasoning_under_two_names_is_kept_under_both(echo):
    pairs = ["aa", "bb", "cc", "dX", "ee", "ee", ("", ""), "ff"]
    payloads = [chunk({"reasoning": first, **echo(second)}) for first, second in pairs]
    direct = ReplyStream("openai-chat")
    run(direct, payloads, "receive_payload")
    assert run(ReplyStream("openai-chat"), sse(*payloads)).fault.reply == direct.reply


def from_payloads_and_bytes(dialect, payloads):
    direct, framed = ReplyStream(dialect), ReplyStream(dialect)
    expected = run(direct, payloads, "receive_payload").events, direct.reply
    assert (run(framed, sse(*payloads)).events, framed.reply) == expected


TOKEN = {"token": "content", "logprob": -0.5, "bytes": [1], "top_logprobs": [{"token": '"],'}]}
_logprobs = st.sampled_from(
    [
        *[{"content": [TOKEN], "refusal": None}] * 4,
        {"content": [TOKEN, {"token": "b"}], "refusal": None},
        {"content": [], "refusal": None},
        {"content": [None], "refusal": None},
        {"content": [{"index": 0, "text": "a"}], "refusal": None},
        {"content": [{"logprob": float("-inf")}], "refusal": None},
        {"content": [TOKEN], "refusal": [TOKEN]},
        {"content": None, "refusal": [TOKEN]},
        {"refusal": [], "content": [TOKEN]},
        None,
    ]
)
_deltas = st.sampled_from([*[{"content": "a"}] * 5, {"content": ""}, {"reasoning": "b"}])


@given(st.lists(st.tuples(_deltas, st.integers(0, 2), _logprobs), max_size=12))
def test_choices_in_turn_and_logprobs_read_as_they_do_in_full(pieces):
    payloads = [
        {"choices": [{"index": index, "delta": delta, "logprobs": logprobs}]}
        for delta, index, logprobs in pieces * 2
    ]
    from_payloads_and_bytes("openai-chat", payloads)


@given(st.lists(st.sampled_from([[TOKEN], [TOKEN], [TOKEN, TOKEN], [], None]), max_size=8))
def test_the_logprobs_of_responses_read_as_they_do_in_full(lists):
    delta = {"type": "response.output_text.delta", "delta": "a"}
    from_payloads_and_bytes("openai-responses", [{**delta, "logprobs": each} for each in lists])


def read_in_full(dialect, body):
    """How many payloads reach the fold, which those that fit a template never do."""
    seen = []

    class Counting(Fold):
        def __init__(self, builder):
            super().__init__(builder)
            self.inner = as_dialect(dialect).fold(builder)

        def receive(self, payload, event):
            seen.append(payload)
            is_known = self.inner.receive(payload, event)
            self.repeat, self.inner.repeat = self.inner.repeat, None
            return is_known

    run(ReplyStream(Dialect("counting", Counting)), body)
    return len(seen)


WORDS = [f"word {number} " for number in range(200)]
SERVER_TOOL = {"type": "server_tool_use", "input": {}}


def thinking(word):
    return {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": word}]}]}


def detailed(word):
    return {"reasoning": word, "reasoning_details": [{"index": 0, "text": word}]}


RUNS = {
    "text": ("openai-chat", [chunk({"content": word}) for word in WORDS]),
    "arguments": ("openai-chat", [call_chunk(word, "f", id="c", index=0) for word in WORDS]),
    "an id for each chunk": ("openai-chat", [chunk({"content": word}, id=word) for word in WORDS]),
    "running usage": ("openai-chat", [chunk({"content": w}, usage={"n": w}) for w in WORDS]),
    "thinking parts": ("openai-chat", [chunk(thinking(word)) for word in WORDS]),
    "details": ("openai-chat", [chunk(detailed(word)) for word in WORDS]),
    "an escaped slash": (
        "openai-chat",
        [json.dumps(chunk({"content": w}, model="openai/gpt")).replace("/", "\\/") for w in WORDS],
    ),
    "an item id for each delta": (
        "openai-responses",
        [response_event("output_text.delta", output_index=0, item_id=w, delta=w) for w in WORDS],
    ),
    "a server tool's input": (
        "anthropic",
        message(
            *block(
                0, SERVER_TOOL, *[{"type": "input_json_delta", "partial_json": w} for w in WORDS]
            )
        ),
    ),
    **{name: (name, scripts.payloads(name, [Said("text", tuple(WORDS))])) for name in DIALECTS},
}


@pytest.mark.parametrize("name", RUNS)
def test_a_run_of_like_payloads_skips_the_fold(name):
    dialect, sent = RUNS[name]
    assert read_in_full(dialect, body_of(dialect, sent)) <= 10
    decoded = [json.loads(each) if isinstance(each, str) else each for each in sent]
    direct, framed = ReplyStream(dialect), ReplyStream(dialect)
    expected = run(direct, decoded, "receive_payload").events, direct.reply
    assert (run(framed, body_of(dialect, sent)).events, framed.reply) == expected


@pytest.mark.parametrize(
    ("dialect", "share"), [("openai-chat", 0.85), ("openai-responses", 0.75), ("anthropic", 0.5)]
)
def test_most_recorded_payloads_fit_a_template(dialect, share):
    bodies = [path.read_bytes() for path in recording_paths(dialect)]
    if not bodies:
        pytest.skip("the third-party test data is not in ../shared")
    misses = sum(read_in_full(dialect, body) for body in bodies)
    assert 1 - misses / sum(body.count(b"data:") for body in bodies) > share


def test_a_payload_with_another_ending_is_read_in_full():
    shape = '{"choices":[{"delta":{"content":@},"finish_reason":#}]}'
    reply = from_bytes(
        [line(padding=word, shape=shape) for word in ["null"] * 3 + ['"xy"']]
    ).last.reply
    assert (reply.text, reply.native_finish_reason) == ("aaaa", "xy")


def test_the_same_payload_under_another_event_name_is_read_in_full():
    body = sse(line(), line()) + b"event: error\n" + sse(line())
    assert type(run(ReplyStream("openai-chat"), body).fault).__name__ == "ProviderError"


def test_a_second_call_in_the_shape_of_the_first_is_a_call_of_its_own():
    pieces = ['{"a"', ":", "1", "}", '{"a"', ":2}"]
    calls = from_bytes([call_chunk(text, "f", index=0) for text in pieces]).last.reply.tool_calls
    assert [call.arguments for call in calls] == ['{"a":1}', '{"a":2}']


def test_an_empty_usage_erases_no_running_one():
    usages = [{"prompt_tokens": 1}] * 3 + [{}]
    reply = from_bytes([chunk({"content": "a"}, usage=usage) for usage in usages]).last.reply
    assert reply.usage.input_tokens == 1
