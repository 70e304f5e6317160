"""A page that loads a stored chat shows what the real client showed of the live stream."""

import datetime
import json

import pytest
from pydantic import BaseModel

from streamfold import (
    ApprovalRequest,
    CustomEvent,
    OtherContent,
    ReasoningDelta,
    ReplyWriter,
    TextDelta,
    ToolCall,
    ToolCallDelta,
    ToolCallEnd,
    ToolCallStart,
    ToolOutput,
    from_json,
    read_messages,
    read_request,
    to_json,
    write_messages,
)
from streamfold_io.sync import stream_object
from streamfold_io.testing import ScriptedModel

from ..support.rebuilding import request_body
from ..support.scripts import Said, payloads
from ..support.shared import recordings
from ..writers.support import BROWSER_FORMATS, done, read, write_chunks
from .node import response, run_driver

pytestmark = pytest.mark.slow

ASK = {"role": "user", "content": "Hi"}
OK = [TextDelta("Fine."), done()]


class Forecast(BaseModel):
    day: datetime.date
    wind: int | None = None


FORECAST = Forecast(day=datetime.date(2027, 1, 2))


def case_of(format, replies, *, stops=False):
    """Serve each reply's events and a result for each call, and store them as an app would."""
    writer = ReplyWriter(format, id="a1", thread_id="chat")
    chunks, stored = [], [ASK]
    for events in replies:
        chunks += map(writer.send, events)
        stored.append(writer.reply)
        if not writer.finished and not stops:
            calls = [call for call in writer.reply.tool_calls if call.complete]
            outputs = [ToolOutput(call, FORECAST, call.name == "fail") for call in calls]
            chunks += map(writer.send, outputs)
            stored += outputs
    chunks.append(writer.stop() if stops else writer.close())
    page = write_messages(format, from_json(to_json(stored)), ids=["u1", "a1"])
    following = response(write_chunks(format, OK))
    return {"format": format, "live": response(chunks), "stored": page, "next": following}


def reload(cases):
    outcomes = run_driver("reload", list(cases.values()))
    for (name, case), seen in zip(cases.items(), outcomes, strict=True):
        assert (seen["error"], seen["warnings"]) == (None, []), name
        assert read_request(case["format"], seen["posted"]).messages[-1]["content"] == "And then?"
        yield name, seen["live"], case["stored"]


def without_ids_of_reasoning(messages):
    """`useChat` keeps the id that a reasoning part had in the stream, and has no use for it."""
    for message in messages:
        for part in message.get("parts", ()):
            part.pop("id", None)
    return messages


@pytest.mark.parametrize("format", BROWSER_FORMATS)
def test_a_tool_loop_and_a_stop_look_the_same(format):
    calls = [ToolCall("call_0", "weather", '{"city":"Oban"}'), ToolCall(None, "fail", "")]
    first = [ReasoningDelta("Hm."), TextDelta("Let me look."), *map(ToolCallEnd, calls, range(2))]
    cut = [ToolCallStart(2, "c2", "f"), ToolCallDelta('{"a": "b', 2)]
    cases = {
        "tool loop": case_of(format, [[*first, done()], OK]),
        "stopped in text": case_of(format, [first[:2]], stops=True),
        "stopped in a call": case_of(format, [first + cut], stops=True),
    }
    for name, live, stored in reload(cases):
        assert without_ids_of_reasoning(live) == stored, name


def object_events(*script, **keywords):
    model = ScriptedModel(payloads("anthropic", script), dialect="anthropic")
    return list(stream_object(model=model, messages="?", schema=Forecast, **keywords))


def parts_in_order(messages):
    """A data part's id only ties it to the metadata, and an empty reasoning only holds a token."""
    metadata = messages[1].get("metadata", {})
    return [
        (part["type"], part.get("data"), part.get("id") in metadata.get("validParts", ()))
        for part in messages[1]["parts"]
        if part.get("text") != ""
    ]


def next_request(format, messages):
    history = [*read_messages(format, messages), {"role": "user", "content": "And then?"}]
    return request_body("anthropic", history)["messages"]


@pytest.mark.parametrize("format", BROWSER_FORMATS)
def test_an_agents_turn_that_ends_in_an_object_looks_the_same(format):
    thought = Said("reasoning", ("H", "m."), "c2ln")
    pieces = ('{"day": "2027-01-02", ', '"wind": 3', "}")
    calling = object_events(thought, Said("text", ("Let me look.",)), Said("call", ("{}",)))
    answering = object_events(thought, Said("text", pieces))
    fenced = Said("text", ("Here:\n```json\n", '{"day": "2027-01-02"}', "\n```"))
    cases = {
        "after a call": case_of(format, [calling, answering]),
        "with prose and a default": case_of(format, [object_events(fenced)]),
        "as a call": case_of(format, [object_events(Said("call", pieces), tool="f")]),
        "two objects": case_of(format, [answering, answering]),
        "stopped": case_of(format, [answering[:-1]], stops=True),
    }
    for name, live, stored in reload(cases):
        assert shown(live) == shown(stored), name
        assert next_request(format, live) == next_request(format, stored), name
        if format == "vercel-ui":
            assert parts_in_order(live) == parts_in_order(stored), name
            kind, data, is_valid = parts_in_order(stored)[-1]
            assert (kind, data["day"], is_valid) == ("data-object", "2027-01-02", name != "stopped")


def shown(messages):
    """What a reader sees. Live, a source stands where it came. In storage it has no place."""
    if "parts" not in messages[0]:
        calls = [call for message in messages for call in message.get("toolCalls", ())]
        texts = {"assistant": "", "reasoning": "", "tool": "", "user": ""}
        for message in messages:
            texts[message["role"]] += message.get("content", "")
        return texts, [call["function"] for call in calls]
    parts = [part for message in messages for part in message["parts"]]
    texts = [
        "".join(part["text"] for part in parts if part["type"] == kind)
        for kind in ("text", "reasoning")
    ]
    keys = ("type", "state", "input", "output", "errorText", "url", "title", "mediaType")
    rest = [part for part in parts if part["type"] not in ("text", "reasoning", "step-start")]
    as_javascript = json.loads(json.dumps(rest), parse_int=float)
    return texts, sorted(
        json.dumps([part.get(key) for key in keys], sort_keys=True) for part in as_javascript
    )


@pytest.mark.parametrize("format", BROWSER_FORMATS)
def test_real_replies_look_the_same(format):
    cases = {}
    for recording in recordings():
        source = read(recording.values[0]) if recording.values[0] else None
        if source is None or source.fault or source.events[-1].reply.finish_reason == "error":
            continue
        # AG-UI can't take back a draft of the reasoning. The stored reply has only the revision.
        if format == "vercel-ui" or all(event.type != "reset" for event in source.events):
            cases[recording.id] = case_of(format, [source.events])
    if not cases:
        pytest.skip("the third-party test data is not in ../shared")
    differing = [name for name, live, stored in reload(cases) if shown(live) != shown(stored)]
    assert differing == []


def test_a_late_approval_runs_in_its_message_and_a_page_that_reconnects_gets_all_of_it():
    pay = ToolCall("c1", "pay", '{"id": 1234567890123456789}')
    delete, look = ToolCall("c2", "delete", "{}"), ToolCall("c0", "look", '{"at":"bill"}')
    asking = [
        *[ReasoningDelta("Hm."), ToolCallEnd(look, 0), done(), ToolOutput(look, None)],
        *[CustomEvent("progress", None), OtherContent("citations", ["https://a.example/"])],
        *[TextDelta("May I?"), ToolCallEnd(pay, 0), ToolCallEnd(delete, 1), done()],
        *[ApprovalRequest(pay), ApprovalRequest(delete)],
    ]
    earlier = [response(write_chunks("vercel-ui", events)) for events in (asking, OK)]
    [seen] = run_driver("late_approval", [{"responses": [*earlier, earlier[1]]}])
    # The page makes up its messages' ids, so the second run gets them from the server.
    first_id = seen["posted"]["messageId"]
    earlier[0] = response(write_chunks("vercel-ui", asking, id=first_id))

    asked = read_request("vercel-ui", seen["posted"])
    assert (asked.chat_id, asked.continued_id, asked.approved) == ("chat", first_id, (pay,))
    writer = asked.writer(id="a new row")
    chunks = [*map(writer.send, [ToolOutput(pay, "Paid."), *OK]), writer.close()]
    followed = (writer.recap + b"".join(chunks)).decode()
    case = {"responses": [*earlier, response(chunks)], "followed": followed}
    [seen] = run_driver("late_approval", [case])

    assert (seen["error"], seen["warnings"], seen.get("ranAgain")) == (None, [], None)
    assert [message["role"] for message in seen["messages"]] == ["user", "assistant"] * 2
    states = [part["state"] for part in seen["messages"][1]["parts"] if "toolCallId" in part]
    assert states == ["output-available", "output-available", "output-denied"]
    assert len(seen["followed"]) == 4
    assert shown(seen["followed"]) == shown(seen["messages"])
    histories = [
        read_request("vercel-ui", {"messages": seen[page]}) for page in ("followed", "messages")
    ]
    assert histories[0].messages == histories[1].messages
