"""The call's decisions, on a clock that only moves when a script says so."""

import http.client
import io
import json
from typing import Any

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamfold import (
    MisuseError,
    ProtocolError,
    ProviderError,
    RetryPolicy,
    StreamfoldError,
    Timeouts,
    TransportError,
    TruncatedError,
)
from streamfold.call import Call, Close, Deliver, Read, Send, Sleep
from tests.adapters.server import ENDING, KEEP_ALIVE, chat_event, text
from tests.support import wire
from tests.support.calls import KEY, OVERLOADED, Run, model_of
from tests.support.wire import anthropic_turn, gemini_turn

GOOD = [200, text("[1]"), ENDING]


def test_the_response_is_closed_before_the_last_event():
    run = Run(GOOD, timeouts=Timeouts(silence=30))
    kinds = [Send, Read, Deliver, Read, Read, Close, Deliver]
    assert [type(step) for step in run.steps] == kinds
    assert [step.seconds for step in run.of(Read)] == [30, 30, 0.25]
    assert run.call.result().text == "[1]"


def test_waits_follow_from_the_jitter_and_the_server():
    dated = {
        "date": "Sun, 06 Nov 1994 08:49:37 GMT",
        "retry-after": "Sun, 06 Nov 1994 08:49:44 GMT",
    }
    run = Run([OSError()], [503], [(429, dated)], [200, 2.0, *GOOD[1:]], retries=3, jitter=1.0)
    assert run.sleeps == [0.375, 0.75, 7]
    assert (run.call.attempts, run.call.seconds_to_first_token) == (4, 10.125)
    assert len(run.of(Close)) == 4


def test_a_spent_quota_is_not_retried():
    body = {"error": {"message": "You exceeded your current quota", "code": "insufficient_quota"}}
    run = Run([429, json.dumps(body).encode()])
    assert (run.error.kind, run.call.attempts) == ("quota", 1)


@pytest.mark.parametrize("keywords", [{}, {"schema": Any}], ids=["reply", "object"])
@pytest.mark.parametrize(
    "broken",
    [
        [200],
        [200, OSError()],
        [200, 600.0, TimeoutError()],
        [200, text("a")[:30]],
        [200, text("a")[:3], OSError()],
        [200, KEEP_ALIVE, OSError()],
        [200, KEEP_ALIVE, OVERLOADED],
    ],
)
def test_a_body_that_breaks_before_its_first_event_is_retried(broken, keywords):
    run = Run(broken, broken, GOOD, **keywords)
    events = [event for event in run.events if event.type != "keep-alive"]
    assert (run.error, run.sleeps) == (None, [0.5, 1])
    assert events == Run(GOOD, **keywords).events


@pytest.mark.parametrize("fault", [OVERLOADED, OSError(), None])
def test_a_failure_after_only_the_opening_is_retried(fault):
    start = [200, chat_event({"role": "assistant"}), fault]
    assert Run(start, GOOD, schema=Any).call.result() == [1]
    run = Run(start, start, GOOD)
    assert (run.events, run.call.attempts) == (Run(GOOD).events, 3)


@pytest.mark.parametrize(
    ("script", "error"),
    [
        ([200, text("a"), OSError()], TruncatedError),
        ([200, text("a") + OVERLOADED], ProviderError),
        ([200, wire.sse({"error": {"message": "Bad request", "code": 400}})], ProviderError),
        ([200, b"<html>Sign in to the network</html>\n\n"], ProtocolError),
    ],
)
def test_any_other_broken_body_is_not_retried(script, error):
    run = Run(script)
    assert (type(run.error), run.call.attempts) == (error, 1)


def test_breaks_and_statuses_share_the_retries():
    run = Run([200], [500], [200, OSError("last")], schema=Any)
    assert "last" in str(run.events[-1].error)
    assert (len(run.events), run.error) == (1, None)


@pytest.mark.parametrize("broken", [[200], [200, OSError()]])
def test_a_continuation_that_brings_nothing_is_retried(broken):
    run = Run([200, gemini_turn("a", "t")], broken, [200, gemini_turn("b")], dialect="gemini")
    assert (run.call.result().text, run.call.attempts) == ("ab", 3)
    assert run.of(Send)[1].body == run.of(Send)[2].body


def test_a_reask_continues_its_own_request():
    turns = [("[", "pause_turn"), ("x", "end_turn"), ("[1", "pause_turn"), ("]", "end_turn")]
    scripts = [[200, anthropic_turn(*turn)] for turn in turns]
    run = Run(*scripts, dialect="anthropic", schema=Any, reasks=1)
    roles = [message["role"] for message in json.loads(run.of(Send)[-1].body)["messages"]]
    assert roles == ["user", "assistant", "user", "assistant"]
    assert (run.call.result(), run.call.usage.input_tokens) == ([1], 40)


def test_keep_alives_are_no_progress():
    waits = [20.0, KEEP_ALIVE] * 2
    assert (
        Run(
            [200, text("a"), *waits, text("b"), *waits, ENDING], timeouts=Timeouts(progress=50)
        ).error
        is None
    )
    run = Run([200, text("a"), *waits, *waits], timeouts=Timeouts(progress=50))
    assert ("Timeouts.progress" in str(run.error), run.now) == (True, 160)


def test_a_failure_after_the_whole_wait_is_a_time_out():
    run = Run([30.0, OSError("socket")], timeouts=Timeouts(silence=30), retries=0)
    assert isinstance(run.error, TransportError)
    assert "Timeouts.silence" in str(run.error)


def test_an_error_body_gets_five_seconds():
    run = Run([400, b"a", 3.0, b"b", 3.0, b"c", b"d"])
    assert ([step.seconds for step in run.of(Read)], run.error.message) == ([5, 5, 2], "abc")


PIECES = [text("["), text("1]"), text("x"), ENDING, KEEP_ALIVE, OVERLOADED, b"da", 700.0, OSError]
SCRIPTS = st.tuples(
    st.sampled_from([200, 200, 200, 400, 503, OSError]), st.lists(st.sampled_from(PIECES))
).map(lambda pair: [each() if each is OSError else each for each in (pair[0], *pair[1])])


@settings(max_examples=40)
@given(st.lists(SCRIPTS, min_size=9, max_size=9))
def test_whatever_comes_each_response_is_closed_and_there_is_one_ending(scripts):
    run = Run(*scripts, schema=Any, reasks=2, fail_fast=True)
    assert len(run.of(Close)) == len(run.of(Send))
    kinds = [event.type for event in run.events]
    if run.error is None:
        assert (kinds.index("done"), kinds.count("reset")) == (len(kinds) - 1, run.call.answers - 1)
        last = run.events[max([i for i, kind in enumerate(kinds) if kind == "reset"], default=0) :]
        assert "".join(each.delta for each in last if each.type == "text-delta") == last[-1].text
    else:
        assert (isinstance(run.error, StreamfoldError), kinds) == (True, [])


def test_closing_during_a_back_off_sends_no_more():
    call = Call(model=model_of(), messages="Hi", retries=RetryPolicy(9))
    call.next_step(0)
    call.receive_failure(OSError())
    assert [type(call.next_step(0)) for _ in range(2)] == [Close, Sleep]
    call.close()
    with pytest.raises(TruncatedError, match="closed"):
        call.next_step(1)


def test_no_step_shows_the_key():
    run = Run([401, KEY.encode()])
    assert KEY in run.steps[0].headers["authorization"]
    assert KEY not in repr([run.steps, vars(run.error), run.call])


def test_steps_out_of_turn_are_refused():
    call = Call(model=model_of(), messages="Hi")
    with pytest.raises(MisuseError, match="follows a Send"):
        call.receive_response(200)
    with pytest.raises(MisuseError, match="has not ended"):
        call.result()
    call.next_step(0)
    with pytest.raises(MisuseError, match="receive_response"):
        call.receive_data(b"data")
    with pytest.raises(MisuseError, match="awaits receive_response"):
        call.next_step(0)


def test_headers_may_be_those_of_http_client():
    headers = http.client.parse_headers(io.BytesIO(b"Retry-After: 7\r\n\r\n"))
    run = Run([(429, headers)], GOOD)
    assert Sleep(7) in run.steps
    assert run.error is None


def test_a_response_must_match_its_step():
    call = Call(model=model_of(), messages="Hi")
    call.next_step(0)
    with pytest.raises(MisuseError, match="with a status"):
        call.receive_response()


def test_an_empty_first_body_is_a_cut_stream():
    assert type(Run([200], retries=0).error) is TruncatedError


def test_a_broken_body_is_closed_without_a_wait():
    run = Run([200, text("a"), OVERLOADED])
    assert [step.seconds for step in run.of(Read)] == [600, 600]


def test_only_a_first_hang_up_with_no_response_is_retried_at_once():
    def waits_after(*statuses):
        call = Call(model=model_of(), messages="Hi")
        for status in statuses:
            while not isinstance(call.next_step(0), Send):
                pass
            if status is not None:
                call.receive_response(status)
            call.receive_failure(OSError(), hung_up=True)
        steps = [call.next_step(0), call.next_step(0)]
        return isinstance(steps[-1], Sleep)

    assert [waits_after(None), waits_after(503), waits_after(None, None)] == [False, True, True]


def test_the_first_chunk_and_the_first_token_are_timed_once():
    citation = chat_event({"annotations": [{"type": "url_citation"}]})  # It only tells of progress.
    run = Run([200, 1.0, KEEP_ALIVE, 1.0, citation, 1.0, text("a"), 1.0, text("b"), ENDING])
    assert (run.call.seconds_to_first_chunk, run.call.seconds_to_first_token) == (1, 3)
