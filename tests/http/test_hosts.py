"""What a host with callbacks, such as Qt or libcurl, may report to a `Call`."""

import gzip
import ssl
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamfold import END, LimitError, Limits, MisuseError, TransportError, TruncatedError
from streamfold.call import Call, Close, Deliver, Read, Sleep
from tests.adapters.server import ENDING, gzipped, text
from tests.support.calls import Run, model_of

GOOD = [200, text("a"), ENDING]


def sent_call():
    call = Call(model=model_of(), messages="Hi")
    call.next_step(0)
    return call


def steps_until_wait(call):
    steps = []
    while (step := call.next_step(0)) is not END and not isinstance(step, Read):
        steps.append(step)
    return steps


def text_in(steps):
    events = [event for step in steps if isinstance(step, Deliver) for event in step.events]
    return "".join(event.delta for event in events if event.type == "text-delta")


@pytest.mark.parametrize(
    "headers",
    [
        [("Retry-After", "7")],
        [(b"Retry-After", b"7"), (b"x-name", b"\xff")],
        {b"retry-after": bytearray(b"7")},
        iter([["retry-after", "7"]]),
    ],
)
def test_headers_may_be_pairs_or_bytes(headers):
    assert Run([(429, headers)], GOOD).sleeps == [7]


@pytest.mark.parametrize("headers", ["retry-after: 7", [("retry-after", 7)], 7])
def test_other_headers_are_refused(headers):
    with pytest.raises(MisuseError, match="pairs"):
        sent_call().receive_response(200, headers)


@pytest.mark.parametrize("status", [200, 500])
def test_a_body_as_str_is_refused(status):
    call = sent_call()
    call.receive_response(status)
    with pytest.raises(MisuseError, match="not str"):
        call.receive_data(text("a").decode())
    assert call.reply.text == ""


def test_an_interim_response_is_ignored():
    call = sent_call()
    call.receive_response(100)
    call.receive_response(103, {"link": "</a>"})
    call.receive_response(200)
    assert (call.status, dict(call.headers)) == (200, {})
    assert Run([101], retries=0).error.status == 101


def test_data_without_a_read_is_delivered_by_the_next_step():
    call = sent_call()
    call.receive_response(200)
    for letters in ("ab", "c", "de"):
        for letter in letters:
            call.receive_data(text(letter))
        assert text_in([call.next_step(0)]) == letters


@given(st.lists(st.booleans(), min_size=5, max_size=5))
def test_steps_and_events_may_be_taken_late(takes_steps):
    call = sent_call()
    call.receive_response(200)
    steps = []
    for data, takes in zip([*map(text, "abcd"), ENDING], takes_steps, strict=True):
        call.receive_data(data)
        steps += steps_until_wait(call) if takes else []
    call.receive_eof()
    steps += steps_until_wait(call)
    assert (text_in(steps), call.result().text) == ("abcd", "abcd")


def report_everything(call):
    call.receive_response(500)
    call.receive_data(text("late"))
    call.receive_eof()
    call.receive_timeout()
    call.receive_failure(OSError("aborted"))


def test_reports_after_close_are_ignored():
    call = sent_call()
    call.close()
    report_everything(call)
    assert isinstance(call.next_step(0), Close)
    report_everything(call)
    with pytest.raises(TruncatedError, match="closed"):
        call.next_step(0)
    assert (call.status, call.reply.text) == (None, "")


def test_reports_between_a_close_step_and_the_next_send_are_ignored():
    call = sent_call()
    call.receive_timeout()
    for kind in (Close, Sleep):
        assert isinstance(call.next_step(0), kind)
        report_everything(call)
    call.next_step(0)
    call.receive_response(200)
    call.receive_data(text("a") + ENDING)
    call.receive_eof()
    assert text_in(steps_until_wait(call)) == "a"


@pytest.mark.parametrize(
    ("encoding", "compress"),
    [("gzip", gzip.compress), ("deflate", zlib.compress), ("gzip", bytes)],
    ids=["gzip", "deflate", "already-decompressed"],
)
def test_a_body_that_is_still_compressed_is_read(encoding, compress):
    headers = {"Content-Encoding": encoding}
    data = compress(text("a") + ENDING)
    by_byte = [data[index : index + 1] for index in range(len(data))]
    assert Run([(200, headers), *by_byte]).call.result().text == "a"
    assert Run([(400, headers), compress(b"Too long")]).error.message == "Too long"


def test_a_retry_may_be_compressed_though_the_body_before_it_was_not():
    broken = [200, b": waiting\n\n", b": waiting\n\n", OSError("reset")]
    compressed = [(200, {"content-encoding": "gzip"}), gzip.compress(text("a") + ENDING)]
    assert Run(broken, compressed).call.result().text == "a"


def test_a_compressed_body_is_bounded_and_may_be_damaged():
    head = (200, {"content-encoding": "gzip"})
    swelling = gzip.compress(b"data: " + b"x" * 4_000_000, 1)
    assert isinstance(Run([head, swelling], limits=Limits(max_event_bytes=1000)).error, LimitError)
    error = Run([head, gzipped(text("a"))[0], b"\xff" * 20]).error
    assert (type(error), error.reply.text) == (TruncatedError, "a")


def test_a_bad_certificate_is_not_retried():
    failure = OSError("no connection")
    failure.__cause__ = ssl.SSLCertVerificationError()
    run = Run([failure])
    assert (type(run.error), run.error.retryable, run.call.attempts) == (TransportError, False, 1)
