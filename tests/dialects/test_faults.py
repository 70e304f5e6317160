"""Bodies that are errors, or no stream at all, under HTTP 200."""

import gzip
import json
import re
from pathlib import Path

import pytest

import streamfold
from streamfold import (
    DIALECT_NAMES,
    KeepAlive,
    ProtocolError,
    ProviderError,
    ReplyStream,
    TruncatedError,
)
from tests.support.dialects import DIALECTS, Feature, dialects_with
from tests.support.feeding import run_every_way
from tests.support.payloads import body_of
from tests.support.wire import (
    chat,
    chunk,
    frame,
    sse,
    string_headers,
)

HELLO = {name: entry.cut_after_hi for name, entry in DIALECTS.items()}
every_dialect = pytest.mark.parametrize("dialect", DIALECTS)


def fold(dialect, body):
    return run_every_way(lambda: ReplyStream(dialect), body)


@pytest.mark.parametrize("dialect", dialects_with(Feature.TEXT_FRAMES))
@pytest.mark.parametrize(
    ("payload", "code", "retryable"),
    [
        ({"error": {"message": "no", "type": "server_error"}}, "server_error", True),
        (
            {"error": {"message": "no", "code": 429, "status": "RESOURCE_EXHAUSTED"}},
            "RESOURCE_EXHAUSTED",
            True,
        ),
        (
            {"type": "error", "error": {"type": "overloaded_error", "message": "no"}},
            "overloaded_error",
            True,
        ),
        ({"type": "error", "code": "invalid_prompt", "message": "no"}, "invalid_prompt", False),
        ({"object": "error", "message": "no", "code": 400}, 400, False),
        ({"message": "no", "code": 503}, 503, True),
        ({"message": "no", "type": "invalid_request_error", "code": "bad"}, "bad", False),
        ({"error": "no"}, None, False),
        ({"detail": "no"}, None, False),
    ],
)
def test_an_error_payload_amid_events(dialect, payload, code, retryable):
    fault = fold(dialect, body_of(dialect, [*HELLO[dialect], payload])).fault
    assert isinstance(fault, ProviderError)
    assert (fault.message, fault.code, fault.retryable) == ("no", code, retryable)
    assert fault.reply.text == "Hi"


@pytest.mark.parametrize(
    "rest",
    [
        b"event: error\ndata: no\n\n",
        b'event: error\ndata: {"message": "no"}',
        b"error: no\n",
        b'error: {"message": "no"}',
        b'{\n\n  "error": {\n    "message": "no"\n  }\n}',
        b'data: [{"error": {"message": "no"}}]\n\n',
        b'data: {"choices": [{"error": {"message": "no"}, "finish_reason": "error"}]}\n\n',
    ],
)
def test_an_error_in_any_dress(rest):
    fault = fold("openai-chat", sse(*HELLO["openai-chat"]) + rest).fault
    assert (type(fault), fault.message, fault.reply.text) == (ProviderError, "no", "Hi")


@every_dialect
@pytest.mark.parametrize(
    "body", [b'{"error": {"message": "no"}}', b'\n[{"error": "no"}]', b'{"message":"no"}']
)
def test_an_error_in_place_of_the_stream(dialect, body):
    fault = fold(dialect, body).fault
    assert (type(fault), fault.message) == (ProviderError, "no")


@every_dialect
@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b"\n<!DOCTYPE html><title>Sign in</title>", "HTML"),
        (gzip.compress(chat("Hi"), mtime=0), "gzip"),
        (b"HTTP/1.1 200 OK\r\n\r\n" + chat("Hi"), "HTTP headers"),
        (chat("Hi").decode().encode("utf-16"), "UTF-16"),
        (b"Bad Gateway", "Bad Gateway"),
        (b'{"hello": 1}', "no event"),
        (b"data: {oops}\n\n", "not JSON"),
        (b'{"custom_id": "a", "result": {}}', "line of a batch"),
    ],
)
def test_a_body_that_is_no_stream_is_named(dialect, body, words):
    fault = fold(dialect, body).fault
    assert isinstance(fault, ProtocolError)
    assert words in str(fault)


@every_dialect
@pytest.mark.parametrize("other", HELLO)
def test_another_dialects_stream_is_named(dialect, other):
    fault = fold(dialect, body_of(other, HELLO[other])).fault
    if other == dialect:
        assert (type(fault), fault.reply.text) == (TruncatedError, "Hi")
    else:
        assert (type(fault), repr(other) in str(fault)) == (ProtocolError, True)


@every_dialect
@pytest.mark.parametrize(
    "body", [b"", b"\r\n", b": ping\n\n", b"data: [DONE]\n\n", sse({"choices": []}, "[DONE]")]
)
def test_nothing_is_never_a_success(dialect, body):
    assert isinstance(fold(dialect, body).fault, TruncatedError | ProtocolError)


@pytest.mark.parametrize(
    "change",
    [
        lambda body: b"\xef\xbb\xbf" + body.replace(b"\n", b"\r\n"),
        lambda body: b"\n\n" + body.replace(b"\n\n", b"\n\n\n\n"),
        lambda body: body.replace(b"\n\n", b"\n"),
        lambda body: body.replace(b"\n\n", b"\n \n"),
        lambda body: body.replace(b"data:", b"  data:"),
        lambda body: body.rstrip(),
        lambda body: b"\n\xef\xbb\xbf" * 3 + body,
        lambda body: body.replace(b"\n\n", b"\nmetadata: {}\n\n"),
        lambda body: body + b"data: {garbage\n\n",
    ],
)
def test_sloppy_framing_gives_the_clean_result(change):
    assert fold("openai-chat", change(chat("a", "b"))) == fold("openai-chat", chat("a", "b"))


@pytest.mark.parametrize(
    "beat", [b": ping\n", b"data:\n\n", b"event: ping\ndata: 1\n\n", sse({"type": "ping"}), sse({})]
)
def test_keep_alives_are_no_progress(beat):
    stream = ReplyStream("openai-chat")
    stream.receive_data(sse(chunk({"content": "a"}), chunk({"content": ""})))
    progress = stream.progress
    stream.receive_data(beat + sse(chunk({"content": ""})))
    assert (list(stream.events())[2:], stream.progress) == ([KeepAlive()], progress)
    stream.receive_data(sse(chunk({"content": "b"})))
    assert stream.progress > progress


@pytest.mark.parametrize(
    "delta", [{"content": {"a": 5}}, {"content": [5]}, {"tool_calls": "x"}, "x"]
)
def test_content_of_the_wrong_type_is_never_skipped(delta):
    assert isinstance(fold("openai-chat", sse(chunk(delta, "stop"))).fault, ProtocolError)


def test_a_payload_that_only_python_would_write_is_read():
    payload = json.dumps(chunk({"content": "a"}, "stop", score=float("-inf")))
    assert fold("openai-chat", sse(payload)).last.reply.text == "a"


def test_a_providers_message_can_always_be_printed():
    assert str(fold("openai-chat", sse({"error": "no \ud83c"})).fault).encode() == b"no ?"


@pytest.mark.parametrize("junk", [b"\x1b[32m", b"\xef\xbb\xbf", b"> "])
def test_junk_before_a_line_of_data_is_a_fault_and_not_a_gap_in_the_text(junk):
    fault = fold("openai-chat", sse(chunk({"content": "a"})) + junk + chat("b")).fault
    assert (type(fault), fault.reply.text) == (ProtocolError, "a")


@pytest.mark.parametrize(
    "start",
    [b"ata: ", b"Data: ", b"DATA:", b"dta: ", b"ddata: ", b"data ", b"data : ", b": ", b"x-y: "],
)
def test_a_damaged_line_of_data_is_a_fault_and_not_a_gap_in_the_text(start):
    lost = sse(chunk({"content": "not "})).replace(b"data: ", start)
    fault = fold("openai-chat", sse(chunk({"content": "do "})) + lost + chat("go")).fault
    assert (type(fault), fault.reply.text) == (ProtocolError, "do ")


@pytest.mark.parametrize("lost", range(1, len(sse(chunk({"content": "not "}))) - 12, 7))
def test_a_line_of_data_that_lost_its_start_is_a_fault(lost):
    body = sse(chunk({"content": "do "})) + sse(chunk({"content": "not "}))[lost:] + chat("go")
    assert type(fold("openai-chat", body).fault) is ProtocolError


@pytest.mark.parametrize("line", [b'x-trace: {"id": 1}', b': {"cost": 1}', b"1a3"])
def test_a_line_that_holds_none_of_the_answer_is_skipped(line):
    assert fold("openai-chat", line + b"\n" + chat("a")).last.reply.text == "a"


@every_dialect
@pytest.mark.parametrize("bad", [b"\xe9", b"\xc3", b"\xed\xa0\xbc"])
def test_a_payload_that_is_not_utf_8_is_a_fault(dialect, bad):
    if dialect == "bedrock":
        header = string_headers({":event-type": "contentBlockDelta"})
        body = frame(b'{"delta": {"text": "caf%s"}}' % bad, header)
    else:
        body = body_of(dialect, HELLO[dialect]).replace(b"Hi", b"caf" + bad)
    fault = fold(dialect, body).fault
    assert (type(fault), fault.reply.text) == (ProtocolError, "")
    assert "not valid UTF-8" in str(fault)


@pytest.mark.parametrize("name", DIALECT_NAMES)
def test_a_dialect_imports_no_other(name):
    folder = Path(streamfold.dialects.__file__).parent
    others = "|".join(other.replace("-", "_") for other in DIALECT_NAMES if other != name)
    own = name.replace("-", "_")
    sources = [*folder.glob(f"{own}/*.py"), *folder.glob(f"{own}.py")]
    assert sources
    for path in sources:
        assert not re.search(rf"^from (\.+|.*dialects\.)({others})\b", path.read_text(), re.M)
