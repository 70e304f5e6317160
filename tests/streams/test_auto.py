"""The dialect "auto" gives what the named dialect does."""

import base64

import pytest

from streamfold import (
    DIALECT_NAMES,
    KeepAlive,
    LimitError,
    Limits,
    MisuseError,
    Model,
    ObjectStream,
    OtherContent,
    ProtocolError,
    ProviderError,
    ReplyStream,
    TruncatedError,
    to_json,
)
from streamfold_io.sync import drive, stream_reply
from streamfold_io.testing import ScriptedModel
from tests.support.feeding import bytewise, ragged, run
from tests.support.scripts import Said, payloads
from tests.support.shared import cases, recordings
from tests.support.wire import candidate, chat, eventstream, ndjson, sse

WIRE_DIALECTS = [name for name in DIALECT_NAMES if name != "text"]
OPENINGS = {
    "nothing": b"",
    "comment": b": processing\n\n",
    "empty": sse({}, "null", ""),
    "ping": b'event: ping\ndata: {"type": "ping"}\n\n',
    "gateway": sse({"trace_id": "7"}, {"type": "ping"}, {"type": "queue", "place": 2}),
    "id": sse({"message_id": "7"}),
    "words": b"event: status\ndata: warming up\n\n",
    "stray": b"Connected\n\n",
}


def outcome(dialect, chunks, receive="receive_data"):
    """The events as JSON, since their equality leaves out the vendor data."""
    stream = ReplyStream(dialect)
    result = run(stream, chunks, receive)
    return [to_json(event) for event in result.events], repr(result.fault), to_json(stream.reply)


def said(dialect, text="Hello"):
    return payloads(dialect, [Said("text", (text,))])


@pytest.mark.parametrize("recording", recordings())
def test_a_recording_reads_as_in_its_dialect(recording):
    events, fault, reply = outcome(recording.dialect, recording.body)
    if not events:  # An error alone shows no dialect.
        reply = reply.replace(f'"dialect":"{recording.dialect}"', '"dialect":null')
    assert outcome("auto", ragged(recording.body, longest=400)) == (events, fault, reply)


@pytest.mark.parametrize("case", cases("bodies"))
def test_a_whole_body_reads_as_in_its_dialect(case):
    body = case["input"].encode() if "input" in case else base64.b64decode(case["input_b64"])
    assert outcome("auto", ragged(body, longest=400)) == outcome(case["dialect"], body)


@pytest.mark.parametrize("case", cases("errors"))
def test_a_recorded_error_is_the_same_fault(case):
    body = case["input"].encode()
    fault = run(ReplyStream("auto"), body).fault
    assert type(fault) is type(run(ReplyStream(case["dialect"]), body).fault)


@pytest.mark.parametrize("opening", OPENINGS)
@pytest.mark.parametrize("dialect", WIRE_DIALECTS)
def test_what_opens_a_body_is_read_in_the_dialect_that_follows(dialect, opening):
    body = OPENINGS[opening] + sse(*said(dialect))
    assert run(ReplyStream("auto"), body).last.reply.dialect == dialect
    assert outcome("auto", bytewise(body)) == outcome(dialect, body)


@pytest.mark.parametrize("dialect", WIRE_DIALECTS)
def test_decoded_payloads(dialect):
    decoded = [{}, {"trace_id": "7"}, *said(dialect)]
    assert run(ReplyStream("auto"), decoded, "receive_payload").last.reply.text == "Hello"
    named = outcome(dialect, decoded, "receive_payload")
    assert outcome("auto", decoded, "receive_payload") == named


@pytest.mark.parametrize(
    ("dialect", "body"),
    [
        ("bedrock", eventstream(*said("bedrock"))),
        ("bedrock", ndjson({"output": {"message": {"content": [{"text": "Hi"}]}}})),
        ("bedrock", ndjson({"throttlingException": {"message": "Slow down"}})),
        ("anthropic", ndjson({"content": [], "stop_reason": "end_turn"})),
        ("openai-responses", ndjson({"output": [], "status": "completed"})),
        ("openai-chat", sse({"choices": [], "prompt_filter_results": []}) + chat("Hi")),
        ("openai-chat", sse({"choices": [{"delta": {"content": "H"}}], "error": "Overloaded"})),
        ("gemini", sse({"usageMetadata": {"promptTokenCount": 3}})),
        ("gemini", sse({"promptFeedback": {"blockReason": "SAFETY"}})),
        ("gemini", b"[" + ndjson(candidate({"text": "Hi"}, finishReason="STOP")) + b"]"),
        ("gemini-interactions", ndjson({"object": "interaction", "status": "completed"})),
        ("ollama", ndjson({"response": "Hi", "done": True})),
    ],
)
def test_an_unusual_first_payload(dialect, body):
    assert outcome("auto", body) == outcome(dialect, body)


@pytest.mark.parametrize(
    "body",
    [
        sse({"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}),
        sse({"trace_id": "7"}, {"error": {"message": "Busy"}}),
        ndjson({"message": "Busy", "code": 503}),
        b"event: error\ndata: Busy\n\n",
    ],
)
def test_an_error_before_any_dialect(body):
    fault = run(ReplyStream("auto"), body).fault
    assert isinstance(fault, ProviderError)
    assert repr(fault) == repr(run(ReplyStream("anthropic"), body).fault)
    assert fault.reply.dialect is None


def test_a_keep_alive_does_not_wait_for_the_dialect():
    stream = ReplyStream("auto")
    stream.receive_data(sse({"trace_id": "7"}, {"type": "ping"}))
    assert list(stream.events()) == [KeepAlive()]


@pytest.mark.parametrize(
    ("body", "quoted"),
    [
        (b"Hello there", "Hello there"),
        (b'{"title": "Roof"}', "Roof"),
        (sse({"type": "text-delta", "delta": "Hi"}, "[DONE]"), "text-delta"),
    ],
)
def test_a_body_in_no_dialect(body, quoted):
    fault = run(ReplyStream("auto"), body).fault
    assert type(fault) is ProtocolError
    assert "none of the dialects that 'auto' knows (openai-chat, " in str(fault)
    assert quoted in str(fault)


@pytest.mark.parametrize("body", [b"", b": processing\n\n"])
def test_a_body_with_nothing_in_it_was_cut(body):
    assert isinstance(run(ReplyStream("auto"), body).fault, TruncatedError)


def test_a_failure_keeps_what_was_held():
    stream = ReplyStream("auto")
    stream.receive_data(sse({"trace_id": "7"}))
    stream.receive_failure(OSError("reset"))
    assert stream.reply.parts == (OtherContent("unknown", {"trace_id": "7"}),)


@pytest.mark.parametrize("limit", [{"max_parts": 5}, {"max_reply_bytes": 1000}])
def test_what_is_held_stays_within_the_limits(limit):
    stream = ReplyStream("auto", limits=Limits(**limit))
    stream.receive_data(sse(*[{"padding": "x" * 10_000}] * 10))
    with pytest.raises(LimitError, match=next(iter(limit))):
        list(stream.events())


def test_the_first_dialect_stands():
    body = sse(said("anthropic")[0], {"choices": []}, *said("anthropic")[1:])
    assert outcome("auto", body) == outcome("anthropic", body)


@pytest.mark.parametrize("dialect", WIRE_DIALECTS)
def test_an_object(dialect):
    body = sse(*said(dialect, "[2, 3]"))
    result = run(ObjectStream(list[int], dialect="auto"), body)
    assert result == run(ObjectStream(list[int], dialect=dialect), body)
    assert result.last.value == [2, 3]


def test_replayed_events_bring_their_dialect():
    events = run(ReplyStream("openai-chat"), chat("Hi")).events
    assert outcome("auto", events, "receive_event") == outcome("openai-chat", chat("Hi"))


def test_a_custom_model_may_say_auto():
    model = ScriptedModel(chat("Hi"), dialect="auto")
    assert stream_reply(model=model, messages="Hi").result().dialect == "openai-chat"


def test_text_is_not_taken_for_a_body():
    with pytest.raises(MisuseError, match="the dialect 'auto' reads bytes"):
        drive(ReplyStream("auto"), ["Hi"]).result()


def test_a_request_needs_a_named_dialect():
    with pytest.raises(MisuseError, match="unknown dialect 'auto'"):
        Model("auto", "m")
