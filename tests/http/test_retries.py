import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamfold import MisuseError, ProtocolError, RetryPolicy, TransportError, http_error

NOW = 784111777.0  # Sun, 06 Nov 1994 08:49:37 GMT


def delay(status=429, headers=None, body=b"", *, attempts=1, jitter=0.0, **policy):
    headers = headers or {}
    error = http_error(status, headers, body)
    return RetryPolicy(**policy).delay(
        error, attempts=attempts, headers=headers, now=NOW, jitter=jitter
    )


def test_backs_off_by_doubling_and_then_gives_up():
    delays = [delay(attempts=attempts, retries=6) for attempts in range(1, 8)]
    assert delays == [0.5, 1, 2, 4, 8, 8, None]


def test_makes_three_attempts_by_default():
    assert [delay(attempts=attempts) for attempts in (1, 2, 3)] == [0.5, 1, None]


def test_many_attempts_do_not_overflow():
    assert delay(attempts=5000, retries=9000) == 8


def test_jitter_takes_off_a_quarter_at_most():
    assert delay(jitter=1.0) == 0.375


def test_retries_the_statuses_that_the_sdks_do():
    retried = [status for status in range(300, 600) if delay(status) is not None]
    assert retried == [408, 409, 429, *range(500, 600)]


@pytest.mark.parametrize(
    ("error", "expected"), [(TransportError("refused"), 0.5), (ProtocolError("garbled"), None)]
)
def test_of_other_errors_retries_only_a_failed_connection(error, expected):
    assert RetryPolicy().delay(error, attempts=1, headers={}, now=NOW, jitter=0) == expected


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({"Retry-After": "3"}, 3),
        ({"retry-after": "1.5"}, 1.5),
        ({"retry-after": "120"}, 120),
        ({"retry-after": "121"}, None),
        ({"retry-after": "3", "retry-after-ms": "2500"}, 2.5),
        ({"retry-after": "3", "retry-after-ms": "soon"}, 3),
        ({"x-amz-retry-after": "1500"}, 1.5),
        ({"retry-after": "Sun, 06 Nov 1994 08:50:07 GMT"}, 30),
        ({"retry-after": "Sunday, 06-Nov-94 08:50:07 GMT"}, 30),
        ({"retry-after": "Sun Nov  6 08:50:07 1994"}, 30),
        ({"retry-after": "Sun, 06 Nov 1994 08:00:00 GMT"}, 0.5),
        ({"retry-after": "0"}, 0.5),
        ({"retry-after": "-4"}, 0.5),
        ({"retry-after": "nan"}, 0.5),
        ({"retry-after": "soon"}, 0.5),
    ],
)
def test_honours_the_servers_wait(headers, expected):
    assert delay(headers=headers) == expected


def test_a_wait_does_not_make_an_error_retryable():
    assert delay(401, {"retry-after": "1"}) is None


@pytest.mark.parametrize("wrap", [lambda report: report, lambda report: [report]])
def test_honours_geminis_retry_info(wrap):
    report = {"error": {"message": "Quota", "details": [{"links": []}, {"retryDelay": "34s"}]}}
    assert delay(body=json.dumps(wrap(report)).encode()) == 34


@given(
    st.text() | st.floats().map(str) | st.from_regex(r"\d{1,3} Nov \d{1,22} \d\d:\d\d [+-]\d{4}")
)
def test_any_header_gives_a_bounded_wait(value):
    seconds = delay(headers={"retry-after": value})
    assert seconds is None or 0 < seconds <= 120


@pytest.mark.parametrize(
    "fields", [{"retries": -1}, {"retries": True}, {"first_delay": -1}, {"max_delay": None}]
)
def test_rejects_bad_settings(fields):
    with pytest.raises(MisuseError, match=next(iter(fields))):
        RetryPolicy(**fields)
