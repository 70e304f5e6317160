"""The time-outs of a call, and the short wait after a finish reason."""

from typing import Any

import pytest

from streamfold import RetryPolicy, Timeouts, TransportError, TruncatedError
from streamfold.call import Call, Deliver, Read, Send
from tests.adapters.server import ENDING, KEEP_ALIVE, chat_event, text
from tests.support import wire
from tests.support.calls import Run, model_of
from tests.support.payloads import body_of
from tests.support.scripts import Said, payloads

GOOD = [200, text("[1]"), ENDING]
OPENING = chat_event({"role": "assistant"})
FINISH = chat_event({}, "stop")
USAGE = wire.sse({"choices": [], "usage": {"prompt_tokens": 3, "completion_tokens": 5}})
FIRST_TOKEN = Timeouts(first_token=4)
TOTAL = Timeouts(total=20)


def waits(run):
    return [step.seconds for step in run.of(Read)]


@pytest.mark.parametrize("keywords", [{}, {"schema": Any}], ids=["reply", "object"])
@pytest.mark.parametrize(
    "slow",
    [["stall"], [200, "stall"], [1.0, 200, OPENING, "stall"], [200, *[1.0, KEEP_ALIVE] * 9]],
    ids=["headers", "body", "opening", "keep-alives"],
)
def test_a_first_token_time_out_is_retried(slow, keywords):
    run = Run(slow, GOOD, timeouts=FIRST_TOKEN, **keywords)
    assert (run.call.reply.text, run.call.seconds_to_first_token) == ("[1]", 4.5)

    run = Run(slow, timeouts=FIRST_TOKEN, retries=0, **keywords)
    assert "no content came within 4 s (Timeouts.first_token)" in str(run.call.error)


def test_first_token_shortens_only_the_waits_before_it():
    run = Run([1.0, 200, 1.0, OPENING, text("a"), 99.0, ENDING], timeouts=FIRST_TOKEN)
    timeouts = run.of(Send)[0].timeouts
    assert (timeouts.connect, timeouts.read) == (4, 4)
    assert (waits(run), run.error) == ([3, 2, 600, 0.25], None)


def test_a_librarys_own_time_out_is_named_after_the_limit():
    run = Run([200, 4.0, OSError("timed out")], timeouts=FIRST_TOKEN, retries=0)
    assert "Timeouts.first_token" in str(run.error)


def test_the_callers_time_is_not_the_first_tokens():
    call = Call(model=model_of(), messages="Hi", timeouts=FIRST_TOKEN)
    call.next_step(0)
    call.receive_response(200, now=1)
    assert call.next_step(50) == Read(3)
    call.receive_data(OPENING)
    assert isinstance(call.next_step(51), Deliver)
    assert call.next_step(99) == Read(2)


def test_total_spans_retries_and_is_not_retried():
    run = Run([5.0, 503], [200, text("a"), 4.5, text("b"), "stall"], timeouts=TOTAL)
    assert (waits(run)[-1], run.now, run.call.attempts) == (10, 120, 2)
    assert (type(run.error), run.error.reply.text) == (TruncatedError, "ab")
    assert "the call took more than 20 s (Timeouts.total)" in str(run.error)

    run = Run(["stall"], timeouts=TOTAL)
    assert (type(run.error), run.call.attempts) == (TransportError, 1)


def test_total_stops_a_reply_that_keeps_growing():
    run = Run([200, *[6.0, text("a")] * 9], timeouts=TOTAL)
    assert (run.error.reply.text, "Timeouts.total" in str(run.error)) == ("aaaa", True)


def test_a_wait_that_would_pass_the_total_is_not_begun():
    run = Run([(429, {"retry-after": "30"})], timeouts=TOTAL)
    assert (run.error.status, run.sleeps) == (429, [])


def test_no_continuation_or_reask_follows_the_total():
    split = wire.sse(
        wire.candidate({"text": "a"}, finishReason="CONTINUATION", continuationToken="t")
    )
    run = Run([200, 19.0, split, 2.0], dialect="gemini", timeouts=TOTAL)
    assert ("Timeouts.total" in str(run.error), run.error.reply.text) == (True, "a")
    run = Run([200, text("x"), 21.0, ENDING], schema=Any, reasks=1, timeouts=TOTAL)
    assert (run.call.attempts, run.events[-1].valid) == (1, False)


@pytest.mark.parametrize("rest", [["stall"], [*[1.0, KEEP_ALIVE] * 9], [3.0, OSError()]])
def test_a_stream_that_lingers_after_its_finish_reason_ends_well(rest):
    run = Run([200, text("a"), FINISH, USAGE, *rest])
    reply = run.call.result()
    assert (reply.text, reply.usage.output_tokens, run.now) == ("a", 5, 103)


@pytest.mark.parametrize(("dialect", "missing"), [("anthropic", 1), ("bedrock", 1), ("gemini", 0)])
def test_so_does_one_of_another_dialect(dialect, missing):
    written = payloads(dialect, [Said("text", ("[1]",))])
    body = body_of(dialect, written[: len(written) - missing])
    run = Run([200, body, "stall"], dialect=dialect, schema=Any)
    assert (run.call.result(), run.now) == ([1], 103)


def test_a_drop_after_the_finish_reason_is_whole_only_with_resumes():
    script = [200, text("a"), FINISH, OSError()]
    assert isinstance(Run(script).error, TruncatedError)
    run = Run(script, resumes=1)
    assert (run.call.result().text, run.call.attempts) == ("a", 1)


def test_a_finish_reason_in_every_chunk_tells_nothing():
    chunks = [chat_event({"content": letter}, "stop") for letter in "abc"]
    run = Run([200, chunks[0], chunks[1], 60.0, chunks[2], "stall"], retries=RetryPolicy(0))
    assert (run.error.reply.text, run.now) == ("abc", 760)


@pytest.mark.parametrize("rest", ["stall", OSError()])
def test_nor_does_it_if_those_chunks_come_in_one_read(rest):
    chunks = chat_event({"content": "a"}, "stop") + chat_event({"content": "b"}, "stop")
    assert isinstance(Run([200, chunks, rest]).error, TruncatedError)
    assert Run([200, chunks, rest], GOOD, resumes=1).call.result().text == "[1]"


def test_a_choice_that_has_not_begun_is_waited_for():
    second = wire.sse(wire.chunk({"content": "b"}, "stop", index=1))
    run = Run([200, text("a"), FINISH, second, "stall"], options={"extra_body": {"n": 2}})
    assert (waits(run), len(run.call.result().choices)) == ([600, 600, 600, 3], 2)
