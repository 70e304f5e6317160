"""The shape that every machine shares."""

import copy
import gc
import pickle
import re
import sys
import tracemalloc
from pathlib import Path

import pytest

import streamfold
from streamfold import (
    END,
    NEED_DATA,
    Dialect,
    EventStreamParser,
    Fold,
    JSONSplitter,
    LimitError,
    Limits,
    MisuseError,
    ObjectStream,
    ProviderError,
    ReasoningDelta,
    Reply,
    ReplyDone,
    ReplyStart,
    ReplyStream,
    ServerSentEvent,
    SSEParser,
    State,
    TextDelta,
    ToolCall,
    ToolCallDelta,
    ToolCallEnd,
    TruncatedError,
    Usage,
)
from streamfold._base.machine import TRANSITIONS
from tests.support.feeding import run
from tests.support.wire import chat, chunk, sse


def test_need_data_until_eof_and_end_for_ever_after():
    parser = SSEParser()
    for data in (b"", bytearray(b"data"), memoryview(b": a\n")):
        parser.receive_data(data)
        assert parser.next_event() is NEED_DATA
    parser.receive_data(b"\n")
    parser.receive_eof()
    parser.receive_eof()
    parser.receive_data(b"")
    assert [parser.next_event() for _ in range(3)] == [ServerSentEvent(data="a"), END, END]
    with pytest.raises(MisuseError, match="after EOF"):
        parser.receive_data(b"x")


def test_a_buffer_may_be_reused_once_it_was_received():
    parser, buffer = SSEParser(), bytearray(b"data: a")
    parser.receive_data(buffer)
    buffer[:] = b"\n\n"
    assert run(parser, [buffer]).last.data == "a"


@pytest.mark.parametrize("data", ["text", 5, None])
def test_data_must_be_bytes(data):
    with pytest.raises(MisuseError, match="takes bytes"):
        SSEParser().receive_data(data)


@pytest.mark.parametrize("payload", ["text", {"choices": object()}])
def test_a_payload_must_be_a_mapping_of_json(payload):
    with pytest.raises(MisuseError):
        ObjectStream(int, dialect="openai-chat").receive_payload(payload)


def test_a_payload_is_not_changed_or_kept():
    payload = {"type": "message_start", "message": {"usage": {"input_tokens": 1}}}
    before = copy.deepcopy(payload)
    run(
        ReplyStream("anthropic"),
        [payload, {"type": "message_delta", "usage": {"input_tokens": 2}}],
        "receive_payload",
    )
    assert payload == before


def test_a_break_loses_nothing():
    parser = SSEParser()
    parser.receive_data(b"data: 1\n\ndata: 2\n\ndata: 3\n\n")
    assert next(parser.events()).data == "1"
    assert parser.next_event().data == "2"
    parser.receive_data(b"data: 4\n\n")
    assert [event.data for event in parser.events()] == ["3", "4"]


def test_a_fault_comes_after_the_events_before_it_and_stays():
    stream = ReplyStream("openai-chat")
    stream.receive_data(sse(chunk({"content": "a"}), {"error": "no"}, chunk({"content": "b"})))
    events = stream.events()
    assert [next(events), next(events)] == [ReplyStart("c1"), TextDelta("a")]
    for read in (lambda: next(events), stream.next_event, lambda: list(stream.events())):
        with pytest.raises(ProviderError):
            read()
        stream.receive_data(chat("c"))
    assert (stream.finished, stream.reply.text) == (True, "a")


def test_input_after_the_last_event_is_dropped():
    stream = ReplyStream("openai-chat")
    stream.receive_data(chat("a"))
    assert isinstance(list(stream.events())[-1], ReplyDone)
    stream.receive_data(chat("b"))
    stream.receive_failure(OSError())
    assert (stream.next_event(), stream.reply.text) == (END, "a")


def test_a_transport_failure_is_truncation_even_after_a_finish_reason():
    stream, cause = ObjectStream(list[int], dialect="openai-chat"), ConnectionResetError("gone")
    stream.receive_data(sse(chunk({"content": "[]"}, "stop")))
    stream.receive_failure(cause)
    done = list(stream.events())[-1]
    assert (type(done.error), done.error.__cause__, done.text) == (TruncatedError, cause, "[]")


def test_a_bug_in_a_dialect_is_raised_and_poisons_the_machine():
    class Broken(Fold):
        def receive(self, payload, event):
            return payload["missing"]

    stream = ReplyStream(Dialect("broken", Broken))
    with pytest.raises(KeyError):
        stream.receive_data(sse({"a": 1}))
    with pytest.raises(KeyError):
        stream.next_event()


def test_events_that_were_read_are_not_kept():
    stream = ReplyStream("openai-chat")
    stream.receive_data(sse(chunk({"content": "a"})))
    _, event = stream.events()
    fresh = TextDelta("a")
    gc.collect()
    assert sys.getrefcount(event) == sys.getrefcount(fresh)


def test_a_source_of_text_and_events():
    call = ToolCall("c", "f", "{}")
    events = [
        ReasoningDelta("hm"),
        "a",
        TextDelta("b"),
        ToolCallEnd(call),
        Usage(1, 2),
        ReplyDone(Reply(id="r")),
    ]
    reply = run(ReplyStream("text"), events, "receive_event").last.reply
    assert (reply.id, reply.reasoning, reply.text, reply.tool_calls) == ("r", "hm", "ab", (call,))
    assert reply.usage.total_tokens == 3


@pytest.mark.parametrize("event", [b"bytes", ToolCallDelta("{")])
def test_a_source_that_yields_anything_else_is_at_fault(event):
    with pytest.raises(MisuseError):
        ReplyStream("text").receive_event(event)


def test_per_token_events_are_frozen_values():
    event = TextDelta("a", choice=1)
    assert pickle.loads(pickle.dumps(event)) == copy.copy(event) == event != ReasoningDelta("a", 1)
    assert len({event, TextDelta("a", 1), TextDelta("b", 1)}) == 2
    assert repr(event) == "TextDelta(delta='a', choice=1, commentary=False)"
    match event:
        case TextDelta(delta, choice):
            assert (delta, choice, event.type) == ("a", 1, "text-delta")
        case _:
            pytest.fail("no match")
    for name in ("delta", "other"):
        with pytest.raises(AttributeError):
            setattr(event, name, "b")


def test_errors_pickle_with_their_facts():
    error = pickle.loads(pickle.dumps(LimitError("max_depth", 3)))
    assert (error.limit, error.maximum, str(error)) == (
        "max_depth",
        3,
        str(LimitError("max_depth", 3)),
    )


@pytest.mark.parametrize("secrets", ["sk-secret123", ["sk-secret123", None]])
def test_hidden_secrets_stay_out_of_errors(secrets):
    stream = ReplyStream("openai-chat")
    stream.hide(secrets)
    assert str(run(stream, sse({"error": "not sk-secret123"})).fault) == "not [redacted]"


@pytest.mark.parametrize("cause", [MisuseError("late"), ProviderError("late"), KeyboardInterrupt()])
def test_no_failure_undoes_a_good_ending(cause):
    stream = ReplyStream("openai-chat")
    stream.receive_data(chat("a"))
    stream.receive_failure(cause)
    assert list(stream.events())[-1] == ReplyDone(stream.reply)
    assert stream.next_event() is END


@pytest.mark.parametrize(
    ("body", "state"), [(b"", State.OPEN), (chat("a"), State.ENDED), (b"<html>", State.FAILED)]
)
def test_the_state(body, state):
    stream = ReplyStream("openai-chat")
    stream.receive_data(body)
    assert (stream.state, stream.finished) == (state, state is not State.OPEN)
    stream.receive_eof()
    assert stream.state is State.CLOSED


def test_the_diagram_in_the_docs_is_the_table():
    page = (Path(__file__).parents[2] / "docs/architecture.md").read_text(encoding="utf-8")
    drawn = set(re.findall(r"^ +([A-Z]+) --> ([A-Z]+): (\w+)", page, re.MULTILINE))
    assert drawn == {
        (state.name, target.name, trigger)
        for state, moves in TRANSITIONS.items()
        for trigger, target in moves.items()
    }


MACHINES = [
    (SSEParser, (), {}),
    (JSONSplitter, (), {}),
    (EventStreamParser, (), {}),
    (ReplyStream, ("text",), {}),
    (ObjectStream, (int,), {"dialect": "text"}),
]


@pytest.mark.parametrize(("cls", "args", "keywords"), MACHINES)
def test_both_builds_refuse_to_subclass_or_copy_a_machine(cls, args, keywords):
    with pytest.raises(TypeError):
        type("Mine", (cls,), {})(*args, **keywords)
    for duplicate in (copy.copy, copy.deepcopy, pickle.dumps):
        with pytest.raises(TypeError, match="can't be copied"):
            duplicate(cls(*args, **keywords))


MEGABYTE = 2**20


@pytest.mark.parametrize("is_object", [False, True])
@pytest.mark.parametrize(
    "piece",
    [b"x" * 65536, b"data: " + b"x" * 65536 + b"\n", sse(chunk({"content": "x" * 65536}))],
    ids=["line", "event", "reply"],
)
def test_a_failed_stream_frees_its_memory_without_the_cycle_collector(is_object, piece):
    limits = Limits(max_event_bytes=2 * MEGABYTE, max_reply_bytes=2 * MEGABYTE)

    def fail():
        stream = ReplyStream("openai-chat", limits=limits)
        if is_object:
            stream = ObjectStream(str, dialect="openai-chat", limits=limits)
        for _ in range(40):
            stream.receive_data(piece)
        try:
            return type(list(stream.events())[-1].error)
        except LimitError:
            return LimitError

    fail()
    gc.disable()
    tracemalloc.start()
    try:
        assert fail() is LimitError
        assert tracemalloc.get_traced_memory()[0] < MEGABYTE // 4
    finally:
        tracemalloc.stop()
        gc.enable()


@pytest.mark.parametrize(
    ("receive", "pieces"),
    [
        ("receive_data", [b'data: {"message": {"content": "1"}, "done": true}\n\n']),
        ("receive_data", [b'data: {"message": {"content": "1"}, "done": true}']),
        ("receive_payload", [{"message": {"content": "1"}, "done": True}]),
        ("receive_event", ["1", ReplyDone(Reply())]),
    ],
)
def test_the_answer_is_judged_outside_any_handler(receive, pieces):
    handled = []

    class Spy:
        def json_schema(self):
            return {}

        def validate(self, text):
            handled.append(sys.exception())

    assert run(ObjectStream(Spy(), dialect="ollama"), pieces, receive).last.valid
    assert handled == [None]


@pytest.mark.parametrize(
    "base",
    [
        streamfold.ReplyStream,
        streamfold.SSEParser,
        streamfold.TextDelta,
        streamfold.ReplyBuilder,
        *[
            getattr(streamfold.builder, name)
            for name in vars(streamfold.builder)
            if name[0] != "_" and name != "TextKind"
        ],
        *[streamfold.as_dialect(name).fold for name in streamfold.DIALECT_NAMES],
    ],
)
def test_what_the_compiled_build_cannot_subclass_is_refused_in_both(base):
    with pytest.raises(TypeError, match="can't be subclassed"):

        class Mine(base):
            pass
