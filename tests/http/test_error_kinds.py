"""`ProviderError.kind` and `retry_after`, from a status and from inside a stream."""

import copy
import json
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamfold import ObjectStream, ProviderError, ReplyStream, http_error
from tests.support import shared, wire

from .wordings import wordings

KINDS = {"context-length", "quota", "rate-limit", "auth", "overloaded", "other"}


def from_status(status, body, **headers):
    fields = {name.replace("_", "-"): value for name, value in headers.items()}
    return http_error(status, fields, json.dumps(body).encode())


def from_stream(dialect, data):
    machine = ReplyStream(dialect)
    machine.receive_data(data)
    machine.receive_eof()
    with pytest.raises(ProviderError) as caught:
        list(machine.events())
    return caught.value


def event(body):
    return b"data: %b\n\n" % json.dumps(body).encode()


def test_each_wording_has_its_kind():
    wrong = []
    for kind, status, code, message in wordings():
        report = {"error": {"code": code, "message": message}}
        error = from_status(status, report) if status else from_stream("openai-chat", event(report))
        if error.kind != kind:
            wrong.append((kind, error.kind, message))
    assert wrong == []


@pytest.mark.parametrize("case", shared.cases("errors"))
def test_a_recorded_error_has_its_kind(case):
    error = http_error(case["status"], {}, case["input"].encode())
    assert (error.kind, error.retryable, error.retry_after) == (case["kind"], False, None)


@pytest.mark.parametrize("case", shared.cases("errors", lambda case: "error" in case["input"]))
def test_a_recorded_error_has_the_same_kind_inside_a_stream(case):
    assert from_stream(case["dialect"], event(json.loads(case["input"]))).kind == case["kind"]


@pytest.mark.parametrize(
    ("dialect", "payload", "kind"),
    [
        ("anthropic", {"type": "error", "error": {"type": "overloaded_error"}}, "overloaded"),
        ("anthropic", {"type": "error", "error": {"type": "rate_limit_error"}}, "rate-limit"),
        ("openai-responses", {"type": "error", "code": "insufficient_quota"}, "quota"),
        (
            "openai-responses",
            {"type": "response.failed", "response": {"error": {"code": "context_length_exceeded"}}},
            "context-length",
        ),
        ("gemini", {"error": {"code": 503, "status": "UNAVAILABLE"}}, "overloaded"),
        ("bedrock", {"throttlingException": {"message": "Too many tokens"}}, "rate-limit"),
        ("bedrock", {"validationException": {"message": "Input is too long"}}, "context-length"),
        ("ollama", {"error": "server busy, please try again"}, "overloaded"),
    ],
)
def test_each_dialect_reports_a_kind_in_its_stream(dialect, payload, kind):
    error = from_stream(dialect, event(payload))
    assert (error.kind, error.retryable) == (kind, kind in ("overloaded", "rate-limit"))


def test_a_gateway_passes_on_the_kind_of_the_report_inside():
    raw = json.dumps({"error": {"code": "context_length_exceeded", "message": "No."}})
    body = {"error": {"code": 400, "message": "Provider returned error", "metadata": {"raw": raw}}}
    assert from_status(400, body).kind == "context-length"


@pytest.mark.parametrize(("period", "kind"), [("Day", "quota"), ("Minute", "rate-limit")])
def test_only_the_details_tell_which_of_googles_quotas_is_spent(period, kind):
    details = [
        {"violations": [{"quotaId": f"RequestsPer{period}"}]},
        {"retryDelay": "7s"},
    ]
    message = "You exceeded your current quota, please check your plan and billing details."
    report = {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": message, "details": details}
    error = from_status(429, [{"error": report}])
    assert (error.kind, error.retryable, error.retry_after) == (kind, kind == "rate-limit", 7)


def test_a_spent_quota_is_never_retryable():
    assert not from_status(429, {"code": "insufficient_quota"}, x_should_retry="true").retryable


@pytest.mark.parametrize(
    ("headers", "report", "seconds"),
    [
        ({}, {}, None),
        ({"Retry_After": "300"}, {"message": "Please try again in 1s."}, 300),
        ({"retry_after": "0"}, {}, 0),
        ({"retry_after": "2", "retry_after_ms": "1500"}, {}, 1.5),
        ({"x_amz_retry_after": "250"}, {}, 0.25),
        ({"retry_after": "Sun, 06 Nov 1994 08:50:00 GMT"}, {}, None),
        (
            {"retry_after": "Sun, 06 Nov 1994 08:50:00 GMT", "date": "Sun Nov  6 08:49:30 1994"},
            {},
            30,
        ),
        *[({"retry_after": text}, {}, None) for text in ["soon", "", "-1", "nan", "inf", "1e999"]],
        ({}, {"message": "Please try again in 20ms."}, 0.02),
        ({}, {"message": "Please try again in 7m12.5s. Need more tokens?"}, 432.5),
        ({}, {"message": "Please retry after 6 seconds."}, 6),
        ({}, {"message": "Please wait 1 minute before retrying."}, 60),
        ({}, {"message": "Resets in 6hr 29min."}, 23340),
        ({}, {"message": "Retry in 3 different regions."}, None),
        ({}, {"resets_in_seconds": 7139}, 7139),
        ({}, {"metadata": {"retry_after_seconds": 2}}, 2),
        ({}, {"retry_after": True}, None),
    ],
)
def test_retry_after(headers, report, seconds):
    assert from_status(429, {"error": report}, **headers).retry_after == seconds


def test_a_date_counts_from_now():
    headers = {"retry-after": "Thu, 01 Jan 1970 00:01:00 GMT"}
    assert [http_error(503, headers, b"", now=now).retry_after for now in (15, 99)] == [45, 0]


@pytest.mark.parametrize("again", [copy.copy, lambda error: pickle.loads(pickle.dumps(error))])
def test_both_survive_a_pickle(again):
    error = again(from_status(429, {"error": "slow down"}, retry_after="9"))
    assert (error.kind, error.retry_after) == ("rate-limit", 9)
    error = again(ProviderError("mine", kind="quota", retry_after=1.5))
    assert (error.kind, error.retry_after) == ("quota", 1.5)


def test_an_error_that_was_pickled_without_them_has_both():
    error = from_status(429, {"error": "Try again in 2s"})
    for name in ("kind", "retry_after"):
        vars(error).pop(name, None)
    error = pickle.loads(pickle.dumps(error))
    assert (error.kind, error.retry_after) == ("rate-limit", 2)


def test_an_invalid_answer_keeps_them_through_a_pickle():
    machine = ObjectStream(list[int], dialect="openai-chat")
    report = {"error": {"message": "Overloaded, retry in 3s"}}
    machine.receive_data(wire.sse(wire.chunk({"content": "[1"})) + event(report))
    *_, done = machine.events()
    error = pickle.loads(pickle.dumps(done)).error
    assert (error.kind, error.retry_after) == ("overloaded", 3)


FIELDS = st.sampled_from(["error", "code", "message", "details", "retry_after", "status", "raw"])
LEAVES = st.none() | st.integers() | st.floats() | st.text() | st.just("wait 1.2.3s 9e999 hours")
REPORTS = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(FIELDS, inner), max_leaves=6
)


@given(st.integers(300, 599), REPORTS)
def test_any_report_has_a_kind_and_a_usable_wait(status, report):
    error = from_status(status, report)
    assert error.kind in KINDS
    assert error.retry_after is None or 0 <= error.retry_after < float("inf")


@pytest.mark.parametrize("status", [400, 422])
@pytest.mark.parametrize("field", ["store", "api_key", "max_input_tokens", "permission"])
def test_a_field_that_pydantic_forbids_is_a_bad_parameter(status, field):
    issue = {
        "type": "extra_forbidden",
        "loc": ["body", field],
        "msg": "Extra inputs are not permitted",
    }
    for body in ({"detail": [issue]}, {"message": {"detail": [issue]}}, {"message": str([issue])}):
        assert from_status(status, body).kind == "other"


@pytest.mark.parametrize(
    ("report", "kind"),
    [
        ({"type": "null_forbidden", "message": "No."}, "other"),
        ({"message": "An empty stop sequence is forbidden"}, "other"),
        ({"code": "forbidden", "message": "No."}, "auth"),
        ({"message": "Upstream said 403 Forbidden"}, "auth"),
        ({"message": "Access forbidden"}, "auth"),
    ],
)
def test_forbidden_means_auth_only_where_it_is_said_of_the_caller(report, kind):
    assert from_status(400, {"error": report}).kind == kind


def test_credit_that_other_requests_hold_comes_back():
    metadata = {"reason": "in_flight_budget_exhausted", "headers": {"Retry-After": "20"}}
    words = "This request would exceed your available credits"
    coded = {"error": {"code": 402, "message": words, "metadata": metadata}}
    for error in (from_status(402, coded), from_stream("openai-chat", event(coded))):
        assert (error.kind, error.retryable, error.retry_after) == ("rate-limit", True, 20)
    said = from_status(402, {"error": f"{words} given your current in-flight requests."})
    assert (said.kind, said.retryable) == ("rate-limit", True)
    spent = from_status(402, {"error": words})
    assert (spent.kind, spent.retryable) == ("quota", False)


@pytest.mark.parametrize(
    ("error_code", "kind"),
    [
        ("enforced_spend_limit_reached", "quota"),
        ("credits_required", "quota"),
        ("concurrent_limit_reached", "rate-limit"),
    ],
)
def test_anthropics_detailed_code_decides(error_code, kind):
    report = {"type": "rate_limit_error", "message": "No.", "details": {"error_code": error_code}}
    body = {"type": "error", "error": report}
    for error in (from_status(429, body), from_stream("anthropic", event(body))):
        assert (error.kind, error.retryable) == (kind, kind == "rate-limit")
