import json
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamfold import MAX_ERROR_BODY_BYTES, ProviderError, http_error


def encode(body):
    return json.dumps(body).encode()


@pytest.mark.parametrize(
    ("status", "headers", "body", "expected"),
    [
        pytest.param(
            429,
            {"X-Request-Id": "req_1"},
            {"error": {"message": "Slow down", "type": "requests", "code": "rate_limit_exceeded"}},
            ("Slow down", "rate_limit_exceeded", "req_1", True),
            id="openai",
        ),
        pytest.param(
            529,
            {},
            {
                "type": "error",
                "error": {"type": "overloaded_error", "message": "Overloaded"},
                "request_id": "req_2",
            },
            ("Overloaded", "overloaded_error", "req_2", True),
            id="anthropic",
        ),
        pytest.param(
            400,
            {},
            [{"error": {"code": 400, "message": "Bad key", "status": "INVALID_ARGUMENT"}}],
            ("Bad key", "INVALID_ARGUMENT", None, False),
            id="gemini",
        ),
        pytest.param(
            403,
            {"x-amzn-ErrorType": "AccessDeniedException:http://a.test/", "x-amzn-RequestId": "r3"},
            {"Message": "No access"},
            ("No access", "AccessDeniedException", "r3", False),
            id="bedrock",
        ),
        pytest.param(
            404,
            {},
            {"error": "model not found"},
            ("model not found", None, None, False),
            id="ollama",
        ),
    ],
)
def test_reads_each_vendors_error(status, headers, body, expected):
    error = http_error(status, headers, encode(body))
    assert (error.message, error.code, error.request_id, error.retryable) == expected
    assert (error.status, error.native) == (status, body)


def relayed(raw):
    return {"error": {"message": "Provider returned error", "code": 400, "metadata": {"raw": raw}}}


TOO_LONG = {"type": "error", "error": {"type": "invalid_request_error", "message": "Too long"}}
MISSING = {"loc": ["body", "messages", 0], "msg": "Field required", "type": "missing"}


@pytest.mark.parametrize(
    ("body", "message", "code"),
    [
        (relayed("m is rate-limited upstream"), "m is rate-limited upstream", 400),
        (relayed(json.dumps(TOO_LONG)), "Too long", 400),
        (relayed(json.dumps([TOO_LONG], indent=2)), "Too long", 400),
        (relayed(TOO_LONG), "Too long", 400),
        (relayed(" "), "Provider returned error", 400),
        ({"error": {"message": json.dumps(TOO_LONG)}}, "Too long", None),
        ({"error": {"message": "[400] is no JSON"}}, "[400] is no JSON", None),
        ({"detail": [MISSING, {"msg": "No"}]}, "body.messages.0: Field required; No", None),
        ({"detail": {"error": "No such model"}}, "No such model", None),
        ({"message": {"detail": [MISSING]}}, "body.messages.0: Field required", None),
        ({"errors": [{"message": "No route", "code": 7000}], "success": False}, "No route", 7000),
        ({"errors": ["One", "Two", "One"]}, "One; Two", None),
        ({"message": "Too long", "type": "invalid", "code": "length"}, "Too long", "length"),
        ({"error": "Bad Request", "message": "No model"}, "No model", None),
        ({"error": "invalid_grant", "error_description": "Expired"}, "Expired", None),
        ({"title": "Unauthorized", "status": 401}, "Unauthorized", 401),
        (relayed(f"data: {json.dumps(TOO_LONG)}\n\n"), "Too long", 400),
        (relayed("<!DOCTYPE html><title>Bad gateway</title><p>..."), "Bad gateway", 400),
        ({"message": "Invalid.", "errors": ["No model"]}, "Invalid: No model", None),
        ({"error": {"message": "Invalid", "detail": [{"msg": "No"}]}}, "Invalid: No", None),
        ({"error": {"message": "No key", "errors": [{"message": "No key"}]}}, "No key", None),
        ({"title": "Invalid", "errors": {"model": ["Missing"]}}, "Invalid: model: Missing", None),
        ({"errorMessage": "Timed out"}, "Timed out", None),
        ({"error": True, "reason": "No model"}, "No model", None),
        ({"error": {"code": "busy"}}, '{"error": {"code": "busy"}}', "busy"),
    ],
)
def test_the_message_is_the_cause_in_words(body, message, code):
    error = http_error(400, {}, encode(body))
    assert (error.message, error.code, error.native) == (message, code, body)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"", "HTTP 502 with an empty body"),
        (b"upstream\n  connect error", "upstream connect error"),
        (b"<html><TITLE>502 Bad\nGateway</TITLE><body>...", "502 Bad Gateway"),
        (b'{"error": {"mess', '{"error": {"mess'),
        (b'\xef\xbb\xbf{"error": "marked"}', "marked"),
        ('{"error": "wide"}'.encode("utf-16"), "wide"),
        (b"caf\xe9", "caf\ufffd"),
        pytest.param(b"[" * 60_000, "[" * 500, id="deep"),
        pytest.param(b"x" * (2 * MAX_ERROR_BODY_BYTES), "x" * 500, id="long"),
    ],
)
def test_sums_up_other_bodies(body, message):
    assert http_error(502, {}, body).message == message


@pytest.mark.parametrize(
    ("status", "verdict", "retryable"),
    [(400, "true", True), (503, "false", False), (503, "maybe", True), (307, "true", False)],
)
def test_the_server_may_overrule_the_status(status, verdict, retryable):
    assert http_error(status, {"x-should-retry": verdict}, b"").retryable is retryable


def test_a_redirect_names_its_target_without_the_query():
    error = http_error(308, {"Location": "https://b.test/v1?key=hunter2"}, b"")
    assert "https://b.test/v1 " in error.message
    assert "hunter2" not in error.message


@pytest.mark.parametrize("quoted", [b"sk-abc/def123", rb"sk-abc\/def123"])
def test_a_quoted_key_is_hidden(quoted):
    body = b'{"error": {"message": "Bad key %b for x"}}' % quoted
    error = http_error(401, {}, body, secrets=["sk-abc/def123", "x"])
    assert error.message == "Bad key [redacted] for x"
    assert b"def123" not in pickle.dumps(error)


def test_a_traceback_shows_the_status_and_request_id():
    assert http_error(500, {"request-id": "r9"}, b"").__notes__ == ["HTTP 500, request id r9"]


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["error", "message", "code", "status", "type"]), inner)
    ),
    max_leaves=8,
)


@given(st.integers(300, 599), st.binary() | JSON.map(encode))
def test_any_body_gives_an_error_with_a_message(status, body):
    error = http_error(status, {}, body)
    assert isinstance(error, ProviderError)
    assert error.status == status
    assert error.message


@pytest.mark.parametrize(
    ("report", "header", "code"),
    [
        ({"code": "", "type": "error", "status": "LAST"}, None, "LAST"),
        ({"code": "first", "status": "LAST"}, None, "first"),
        ({"code": 400, "status": "LAST"}, None, "LAST"),
        ({"code": 400, "status": "LAST"}, "Named", "Named"),
    ],
)
def test_the_most_telling_code_is_the_errors(report, header, code):
    headers = {"x-amzn-errortype": header} if header else {}
    assert http_error(400, headers, json.dumps({"error": report}).encode()).code == code


@pytest.mark.parametrize(
    ("report", "message"),
    [
        ({"loc": ["body", 0], "msg": "no"}, "body.0: no"),
        ({"loc": [], "msg": "no"}, "no"),
        ({"loc": "body", "msg": "no"}, "no"),
        ({"loc": ["body"]}, '{"loc": ["body"]}'),
    ],
)
def test_only_a_path_is_put_before_the_cause(report, message):
    assert http_error(422, {}, json.dumps(report).encode()).message == message


def test_a_request_over_the_whole_rate_limit_is_not_retried():
    error = http_error(413, {}, b'{"error": "Request too large for tokens per minute (TPM)"}')
    assert (error.kind, error.retryable) == ("rate-limit", False)
