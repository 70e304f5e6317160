"""What the writers send, as the real clients see it, and what those clients send back."""

import itertools
import json

import attrs
import pytest
from cryptography.fernet import Fernet

from streamfold import (
    KeepAlive,
    OtherContent,
    ProviderError,
    ReasoningDelta,
    Reply,
    ReplyDone,
    ReplyStart,
    ReplyStream,
    ReplyWriter,
    Reset,
    TextDelta,
    ToolCall,
    ToolCallDelta,
    ToolCallEnd,
    ToolOutput,
    TruncatedError,
    read_messages,
)

from ..support import scripts
from ..support.dialects import DIALECTS
from ..support.feeding import run
from ..support.rebuilding import follow_up, request_body
from ..support.scripts import Said
from ..support.shared import recordings
from ..writers.support import (
    BROWSER_FORMATS,
    FORMATS,
    VENDOR_FORMATS,
    Seen,
    assert_same_content,
    read,
    read_back,
    succeeds,
    value_of,
    write_chunks,
)
from .node import response, run_driver
from .python_sdks import FOLLOW_UP, QUESTION, run_sdk

pytestmark = pytest.mark.slow

CLIENTS = [(run_driver, format) for format in FORMATS] + [(run_sdk, f) for f in VENDOR_FORMATS]
SUCCESSES = {"stop", "tool_calls", "end_turn", "stop_sequence", "tool_use", "completed"}
SUCCESSES |= {"tool-calls", "finished"}
SIGNED = [
    *scripts.SIGNED,
    Said("reasoning", ("And the ", "wind?"), "c2lnLXdpbmQ="),
    Said("call", ('{"n": 1.0, ', '"a": "\\u00e9"}'), "c2lnLWNhbGw="),
]
OK = [TextDelta("Fine."), ReplyDone(Reply())]


SEAL = Fernet(Fernet.generate_key())


def seal_for(events):
    """Only a sealed token brings back a server tool's work, so those replies get one."""
    return SEAL if any(isinstance(event, OtherContent) for event in events) else None


def scripted(dialect):
    return run(ReplyStream(dialect), scripts.payloads(dialect, SIGNED), "receive_payload").events


def shortened(events):
    """Each long run of deltas as two, since the clients spend a millisecond on one."""

    def place(event):
        is_delta = isinstance(event, TextDelta | ReasoningDelta | ToolCallDelta)
        return (event.choice, event.part_index) if is_delta else object()

    for _, (first, *rest) in itertools.groupby(events, place):
        yield first
        if rest:
            others = [getattr(first, name) for name in first.__match_args__[1:]]
            yield type(first)("".join(e.delta for e in rest), *others, first.part_index)


def kept_alive(events):
    """The events with a keep-alive before the first, and another in their middle."""
    middle = len(events) // 2
    return [KeepAlive(), *events[:middle], KeepAlive(), *events[middle:]]


def cases(format):
    """Events and a fault, by name."""
    found = {}
    for parameter in recordings():
        if (recording := parameter.values[0]) is not None:
            source = read(recording)
            found["recording", parameter.id] = list(shortened(source.events)), source.fault
    for dialect in DIALECTS:
        found["script", dialect] = scripted(dialect), None
    events = scripted("anthropic")
    for at in range(len(events)):
        found["cut", at] = events[:at], ProviderError("account 42") if at % 2 else None
    found["own", "reset"] = [TextDelta("No"), Reset("text", "No", "Yes"), *OK], None
    if format in BROWSER_FORMATS:
        first = scripted("gemini")
        calls = [event.call for event in first if isinstance(event, ToolCallEnd)]
        results = [ToolOutput(calls[0], {"sky": "snow"}), ToolOutput(calls[1], "No.", True)]
        found["own", "loop"] = [*first, *results, *OK], None
    return found


def ended_early(format):
    """By name, some events and their body, which a stop ends, or the error of a lost writer."""
    found, events = {}, scripted("anthropic")
    lost = ReplyWriter(format).error_frame(TruncatedError("the worker died"))
    for count in range(len(events)):
        writer = ReplyWriter(format)
        body = b"".join(map(writer.send, events[:count]))
        found["lost", count] = events[:count], body + lost
        found["stop", count] = events[:count], body + writer.stop()
    return found


@attrs.frozen
class Outcome:
    name: tuple
    events: list
    body: bytes
    seen: dict


@pytest.fixture(scope="module", params=CLIENTS, ids=lambda c: f"{c[0].__name__[4:]}-{c[1]}")
def client(request):
    """One client's format, and its outcome for every case."""
    drive, format = request.param
    writer, given = ReplyWriter(format), cases(format)
    bodies = [
        b"".join(write_chunks(format, kept_alive(events), fault, seal=seal_for(events)))
        for events, fault in given.values()
    ]
    for name, (events, body) in ended_early(format).items():
        given[name] = events, None
        bodies.append(body)
    firsts = [response([body], writer.headers) for body in bodies]
    refused = writer.error_response(ProviderError("account 42", status=429))
    firsts.append(response([refused.body], refused.headers, status=refused.status))
    second = response(write_chunks(format, OK), writer.headers)
    *seen, refusal = drive(format, [[first, second] for first in firsts])
    events = [events for events, _ in given.values()]
    outcomes = list(map(Outcome, given, events, bodies, seen))
    return format, [*outcomes, Outcome(("own", "http"), [], b"", refusal)]


def of(outcomes, *groups):
    return [outcome for outcome in outcomes if outcome.name[0] in groups]


def own(outcomes, name):
    return next(outcome for outcome in outcomes if outcome.name == ("own", name))


def whole(format, outcomes):
    """The outcomes of replies that ended well, with those replies."""
    for outcome in of(outcomes, "recording", "script"):
        if read_back(format, outcome.body).is_success:
            yield outcome, outcome.events[-1].reply


def test_the_client_gets_the_text_and_the_calls(client):
    for outcome, reply in whole(*client):
        seen = outcome.seen
        assert (seen["error"], seen["warnings"]) == (None, []), outcome.name
        assert seen["reason"] in SUCCESSES, outcome.name
        calls = [(id, name, value_of(arguments)) for id, name, arguments in seen["calls"]]
        assert_same_content(Seen(seen["text"], reply.reasoning, calls), reply)


def test_the_client_sees_each_cut_and_fault_as_an_error(client):
    format, outcomes = client
    for outcome in of(outcomes, "cut", "recording"):
        if written := read_back(format, outcome.body).error:
            assert written in (outcome.seen["error"] or ""), outcome.name
        else:
            assert outcome.name[0] != "cut"


def test_the_client_sees_the_error_of_a_lost_writer_after_any_frame(client):
    for outcome in of(client[1], "lost"):
        assert "TruncatedError" in outcome.seen["error"], outcome.name


def test_the_client_sees_a_stop_as_neither_an_error_nor_a_success(client):
    format, outcomes = client
    for outcome in of(outcomes, "stop"):
        seen = outcome.seen
        assert (seen["error"], seen["warnings"]) == (None, []), outcome.name
        assert seen.get("reason") not in SUCCESSES, outcome.name
        assert seen["text"] == read_back(format, outcome.body).text, outcome.name
        assert '"streaming"' not in json.dumps(seen.get("messages")), outcome.name


def test_a_reply_that_was_stopped_is_no_success(client):
    for outcome in of(client[1], "recording"):
        last = outcome.events[-1] if outcome.events else None
        if isinstance(last, ReplyDone) and not (succeeds(last.reply) or last.reply.refusal):
            assert outcome.seen["error"] or outcome.seen["reason"] not in SUCCESSES, outcome.name


def test_an_http_error_gives_its_kind_and_not_the_providers_words(client):
    error = own(client[1], "http").seen["error"]
    assert "rate limit" in error
    assert "account" not in error


def test_withdrawn_text_is_replaced_or_is_an_error(client):
    format, outcomes = client
    seen = own(outcomes, "reset").seen
    if format == "vercel-ui":
        assert (seen["error"], seen["text"]) == (None, "YesFine.")
    else:
        assert "ProtocolError" in seen["error"]


def sealed(value, key=""):
    """The signatures and encrypted texts in a request, in order, each with its field."""
    if isinstance(value, dict):
        return [found for key in sorted(value) for found in sealed(value[key], key)]
    if isinstance(value, list):
        return [found for element in value for found in sealed(element, key)]
    words = ("signature", "encrypted", "opaque", "redacted", "data")
    return [(key, value)] if value and any(word in key.lower() for word in words) else []


def comparable(value, ids):
    """Without what a client may respell: JSON in strings, and ids that were made up."""
    if isinstance(value, dict):
        pairs = {key: comparable(member, ids) for key, member in value.items()}
        return {key: member for key, member in pairs.items() if member not in (None, [])}
    if isinstance(value, list):
        return [comparable(element, ids) for element in value]
    if isinstance(value, str):
        return None if value in ids else value_of(value) if value[:1] == "{" else value
    return value


def test_the_second_turn_gives_the_first_vendor_what_it_needs(client):
    format, outcomes = client
    for outcome, reply in whole(format, outcomes):
        direct = request_body(reply.dialect, follow_up(reply))
        if format == reply.dialect == "openai-responses":
            # OpenAI's own items can go back to it as they are.
            output = outcome.seen["output"]
            own = [each for each in sealed(output) if not each[1].startswith("streamfold1.")]
            assert own == sealed(direct["input"]), outcome.name
            # Some gateways change an item's id on the way, which the SDKs refuse.
            first_ids = {getattr(event, "item_id", None) for event in outcome.events}
            ids = [item["id"] for item in direct["input"] if item.get("id", "") in first_ids]
            assert [item["id"] for item in output if item["id"] in ids] == ids, outcome.name
            continue
        posted, seal = outcome.seen.get("history"), seal_for(outcome.events)
        if format == "openai-responses":
            answer = {"type": "function_call_output", "output": "Snow."}
            answers = [{**answer, "call_id": call[0]} for call in outcome.seen["calls"]]
            posted = [QUESTION, *outcome.seen["output"], *(answers or [FOLLOW_UP])]
        history = read_messages(format, posted, allow_files=True, seal=seal)
        relayed = request_body(reply.dialect, history)
        assert sealed(relayed) == sealed(direct), outcome.name
        if outcome.name[0] == "script" and sealed(direct):
            ids = {call[0] for call in outcome.seen["calls"]}
            assert comparable(relayed, ids) == comparable(direct, ids), outcome.name


def test_a_vendors_own_signatures_come_back_as_it_gave_them(client):
    format, outcomes = client
    if format in ("anthropic", "openai-chat"):
        history = next(o for o in outcomes if o.name == ("script", format)).seen["history"]
        assert '"c2lnLXRob3VnaHQ="' in json.dumps(history)


def test_a_browser_can_go_on_after_any_cut(client):
    format, outcomes = client
    if format in BROWSER_FORMATS:
        for outcome in of(outcomes, "cut", "stop"):
            history = read_messages(format, outcome.seen["history"])
            if outcome.name[0] == "cut":  # After a stop, the driver answers the whole calls.
                assert history[-1] == {"role": "user", "content": "And then?"}
            assert request_body("anthropic", history)["messages"][-1]["role"] == "user"


def test_one_message_spans_replies_and_results(client):
    format, outcomes = client
    if format in BROWSER_FORMATS:
        seen = own(outcomes, "loop").seen
        assert (seen["error"], seen["text"]) == (None, "Let me look. \u2744Fine.")
        _, first, snow, refused, second, _ = read_messages(format, seen["history"])
        calls = [part for part in first["content"] if isinstance(part, ToolCall)]
        assert calls[1].vendor.data == {"thoughtSignature": "c2lnLWNhbGw="}
        assert [snow["tool_call_id"], refused["tool_call_id"]] == [call.id for call in calls]
        assert (snow["content"], refused["is_error"]) == ('{"sky":"snow"}', True)
        assert [part.text for part in second["content"]] == ["Fine."]


def test_ag_ui_keeps_apart_the_calls_of_two_runs_that_the_model_gave_one_id():
    calls = [ToolCall("call_0", "f", '{"a":1}'), ToolCall("call_0", "f", '{"a":2}')]
    start, end = ReplyStart(dialect="openai-chat"), ReplyDone(Reply())
    runs = [[start, ToolCallEnd(call), end, ToolOutput(call, call.arguments)] for call in calls]
    responses = [response(write_chunks("ag-ui", events, thread_id="t")) for events in runs]
    [seen] = run_driver("ag-ui", [responses])
    assert [m for m in read_messages("ag-ui", seen["messages"]) if m["role"] != "user"] == [
        message
        for call in calls
        for message in (
            {"role": "assistant", "content": [call]},
            {"role": "tool", "tool_call_id": "call_0", "content": call.arguments},
        )
    ]
