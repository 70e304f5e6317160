"""Each limit is named when it is passed, and the defaults hold an endless peer within 2 GB."""

import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest

from streamfold import LimitError, Limits, MisuseError, ObjectStream, ReplyStream, Reset, ToolCall
from tests.support.endless import ENDLESS
from tests.support.feeding import run
from tests.support.wire import call_chunk, chat, chunk, message, sse, text_block


def repeated(make):
    return lambda count: sse(*map(make, range(count)), "[DONE]")


@pytest.mark.parametrize(
    ("limit", "body"),
    [
        ("max_reply_bytes", lambda count: chat(*"1" * count)),
        ("max_depth", lambda count: chat("[" * count + "]" * count)),
        ("max_values", lambda count: chat(str([0] * (count - 1)))),
        ("max_number_digits", lambda count: chat("1" * count)),
        ("max_choices", repeated(lambda n: chunk({"content": "1"}, index=n))),
        ("max_parts", repeated(lambda n: chunk({"reasoning" if n % 2 else "content": "1"}))),
        ("max_tool_calls", repeated(lambda n: call_chunk("{}", "f", index=n))),
    ],
)
def test_a_limit_admits_its_value_and_no_more(limit, body):
    def error(count):
        stream = ObjectStream(Any, dialect="openai-chat", limits=Limits(**{limit: 5}))
        return getattr(run(stream, body(count)).last, "error", None)

    assert not isinstance(error(5), LimitError)
    assert (error(6).limit, error(6).maximum) == (limit, 5)


@pytest.mark.parametrize("value", [0, -1, 1.5, None, True])
def test_a_limit_is_a_positive_integer(value):
    with pytest.raises(MisuseError, match="max_depth"):
        Limits(max_depth=value)


@pytest.mark.parametrize("limits", [Limits(), Limits(max_depth=10**6)])
@pytest.mark.parametrize("depth", [500, 100_000])
def test_deep_payloads_are_a_limit_and_not_a_recursion_error(limits, depth):
    body = sse('{"choices": [], "x": ' + "[" * depth + "]" * depth + "}")
    nested = []
    for _ in range(depth):
        nested = [nested]
    for chunks, receive in (
        (body, "receive_data"),
        ([{"choices": [], "x": nested}], "receive_payload"),
    ):
        assert (
            run(ReplyStream("openai-chat", limits=limits), chunks, receive).fault.limit
            == "max_depth"
        )


def test_a_deep_answer_is_a_limit_even_when_the_limit_is_raised():
    stream = ObjectStream(Any, dialect="text", limits=Limits(max_depth=10**6))
    assert run(stream, b"[" * 100_000 + b"]" * 100_000).last.error.limit == "max_depth"


def test_tool_arguments_are_held_to_the_limits():
    with pytest.raises(LimitError, match="max_depth"):
        ToolCall(None, "f", "[" * 300 + "]" * 300).parse()


def test_an_image_of_45_mb_is_within_the_defaults():
    body = sse(chunk({"images": [{"url": "A" * 45_000_000}]}, "stop"))
    chunks = (body[at : at + 4096] for at in range(0, len(body), 4096))
    message = run(ReplyStream("openai-chat"), chunks).last.reply.native["choices"][0]["message"]
    assert len(message["images"][0]["url"]) == 45_000_000


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the memory cap")
@pytest.mark.parametrize("name", ENDLESS)
def test_an_endless_peer_is_refused_under_a_memory_cap(name):
    command = [sys.executable, "-m", "tests.support.endless", name]
    result = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert (result.stdout.strip(), result.stderr) == (ENDLESS[name][0], "")


def test_withdrawals_are_limited_since_each_costs_a_new_reading():
    body = sse(*message(*text_block(0, "a", incomplete=True) * 4))
    result = run(ReplyStream("anthropic", limits=Limits(max_resets=3)), body)
    assert (len(result.of(Reset)), result.fault.limit) == (3, "max_resets")
