from base64 import b64decode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamfold import LimitError, Limits, MisuseError, ServerSentEvent, SSEParser, encode_sse
from tests.support.feeding import bytewise, run, run_every_way
from tests.support.shared import cases


def as_dicts(events):
    return [{"event": event.event, "data": event.data, "id": event.id} for event in events]


@pytest.mark.parametrize("case", cases("sse"))
@pytest.mark.parametrize("cut", [bytes, bytewise])
def test_conformance(case, cut):
    parser = SSEParser()
    result = run(parser, cut(b64decode(case["input_b64"])))
    assert (as_dicts(result.events), result.fault) == (case["events"], None)
    assert parser.retry == case["retry"]


@pytest.mark.parametrize("case", cases("quirks", lambda case: case["layer"] == "sse"))
def test_reported_faults(case):
    result = run_every_way(SSEParser, case["input"].encode())
    assert as_dicts(result.events) == case["expect"]["events"]


def test_a_crlf_split_across_reads_is_one_line_end():
    chunks = [b"event: greeting\r\ndata: hello\r", b"\ndata: world\r\n\r\n"]
    assert run(SSEParser(), chunks).events == [ServerSentEvent("greeting", "hello\nworld", "")]


def test_invalid_utf8_is_replaced():
    assert run_every_way(SSEParser, b"data: a\xff\xe2\x82\n\n").last.data == "a\ufffd\ufffd"


def test_the_last_event_id_moves_only_at_a_blank_line():
    parser = SSEParser()
    run(parser, b"id: 1\n\nid: 2\ndata: x\n")
    assert parser.last_event_id == "1"


def test_a_retry_too_long_for_int_is_ignored():
    parser = SSEParser()
    assert run(parser, b"retry: 5\nretry: " + b"9" * 5000 + b"\n").fault is None
    assert parser.retry == 5


@pytest.mark.parametrize(
    "rest", [b"data: " + b"x" * 30, b"data: xxxx\n" * 9, b":" + b"x" * 30 + b"\n"]
)
def test_the_limit_is_on_one_event_finished_or_not(rest):
    body = b": ping\n" * 20 + b"data: fits\n\n" * 20 + rest
    result = run_every_way(lambda: SSEParser(limits=Limits(max_event_bytes=20)), body)
    assert len(result.events) == 20
    assert isinstance(result.fault, LimitError)
    assert (result.fault.limit, result.fault.maximum) == ("max_event_bytes", 20)


@given(st.lists(st.sampled_from(["\n", "\r", "data: x", "event: y", "id: 9", " ", "é", "\0"])))
def test_no_data_can_forge_a_field(pieces):
    data = "".join(pieces)
    events = run(SSEParser(), encode_sse(data, event="note", id="1")).events
    assert events == [ServerSentEvent("note", data.replace("\r\n", "\n").replace("\r", "\n"), "1")]


@pytest.mark.parametrize(
    "field", [{"event": "a\nb"}, {"id": "a\r"}, {"id": "\0"}, {"retry": "1\n"}]
)
def test_the_encoder_refuses_what_a_field_cannot_hold(field):
    with pytest.raises(MisuseError):
        encode_sse("x", **field)
