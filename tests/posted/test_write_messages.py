"""A stored conversation as a page's messages. `tests/clients` compares it with the live stream."""

import datetime
import enum
import json
import uuid
from decimal import Decimal

import pytest
from cryptography.fernet import Fernet
from pydantic import BaseModel, Field, SecretStr

from streamfold import (
    Choice,
    FinishReason,
    MediaPart,
    MisuseError,
    OtherContent,
    ReasoningPart,
    Reply,
    ReplyDone,
    ReplyStream,
    ReplyWriter,
    TextPart,
    ToolCall,
    ToolOutput,
    VendorData,
    from_json,
    read_messages,
    read_request,
    to_json,
    write_messages,
)

from ..support.feeding import run
from ..support.rebuilding import request_body
from ..writers.support import BROWSER_FORMATS, decoded
from .samples import ASK, HISTORIES, PNG

CALL = ToolCall("c1", "f", '{"a":1}')
each_format = pytest.mark.parametrize("format", BROWSER_FORMATS)


def reply_of(*parts, reason=FinishReason.STOP, dialect="anthropic"):
    return Reply(dialect=dialect, choices=(Choice(0, parts, reason),))


def calls_in(written):
    return [part for message in written for part in message["parts"] if "toolCallId" in part]


def test_an_answer_is_one_message_with_a_step_for_each_reply():
    stored = [ASK, reply_of(CALL), ToolOutput(CALL, {"b": None}), reply_of(TextPart("So."))]
    call = {"type": "tool-f", "toolCallId": "c1", "input": {"a": 1}}
    assert write_messages("vercel-ui", stored, ids=["u1", "a1"]) == [
        {"id": "u1", "role": "user", "parts": [{"type": "text", "text": "Hi"}]},
        {
            "id": "a1",
            "role": "assistant",
            "parts": [
                {"type": "step-start"},
                call | {"state": "output-available", "output": {"b": None}},
                {"type": "step-start"},
                {"type": "text", "text": "So.", "state": "done"},
            ],
        },
    ]


@each_format
def test_it_is_the_inverse_of_read_messages(format):
    messages = read_messages(format, HISTORIES[format])
    assert read_messages(format, write_messages(format, messages)) == messages


@each_format
def test_made_up_ids_are_unique_and_stay_as_the_chat_grows(format):
    call = ToolCall("call_0", "f", "{}")
    turn = [ASK, reply_of(ReasoningPart("Hm."), call), ToolOutput(call, "1")]
    written = write_messages(format, iter(turn * 3))
    assert len({message["id"] for message in written}) == len(written)
    assert write_messages(format, turn * 2) == written[: len(written) * 2 // 3]
    ids = [call["id"] for message in written for call in message.get("toolCalls", ())]
    assert len(set(ids)) == (3 if format == "ag-ui" else 0)
    assert read_messages(format, written)[-1]["tool_call_id"] == "call_0"


@each_format
def test_nothing_is_shown_that_the_stream_hides(format):
    work = {"type": "mcp_tool_result", "content": "PRIVATE"}
    cited = {"citations": [{"url": "javascript:PRIVATE", "cited_text": "PRIVATE"}]}
    parts = [
        OtherContent("mcp_tool_result", work, vendor=VendorData("anthropic")),
        TextPart("So.", vendor=VendorData("anthropic", cited)),
    ]
    choices = (Choice(0, tuple(parts)), Choice(1, (TextPart("PRIVATE"),)))
    files = [
        MediaPart("document", file_id="PRIVATE"),
        MediaPart(url="gs://bucket/PRIVATE.png"),
        MediaPart(url="http://10.0.0.7/PRIVATE.png"),
        MediaPart(url=PNG, context="PRIVATE"),
    ]
    stored = [
        {"role": "system", "content": "PRIVATE"},
        {"role": "user", "content": ["Hi", *files]},
        {"role": "developer", "content": "PRIVATE"},
        Reply(dialect="anthropic", choices=choices, native={"id": "PRIVATE"}),
        {"role": "assistant", "content": [*files, MediaPart(url="data:image/svg+xml,PRIVATE")]},
        ToolOutput("gone", "PRIVATE"),
    ]
    written = write_messages(format, stored)
    assert "PRIVATE" not in decoded(written)
    assert "svg" not in json.dumps(written)
    assert len(read_messages(format, written)[0]["content"]) == 2


@each_format
@pytest.mark.parametrize("seal", [None, Fernet(Fernet.generate_key())], ids=["plain", "sealed"])
def test_signatures_survive_a_reload(format, seal):
    thought = ReasoningPart("Hm.", vendor=VendorData("anthropic", {"signature": "c2ln"}))
    stored = [ASK, reply_of(thought, CALL), ToolOutput(CALL, "1")]
    again = read_messages(format, write_messages(format, stored, seal=seal), seal=seal)
    assert request_body("anthropic", again) == request_body("anthropic", stored)


class Forecast(BaseModel):
    day: datetime.date
    key: SecretStr = SecretStr("PRIVATE")
    note: str = Field("PRIVATE", exclude=True)


class Sky(enum.Enum):
    GREY = "grå"


FORECAST = Forecast(day=datetime.date(2027, 1, 2))


@each_format
@pytest.mark.parametrize("as_dict", [False, True])
@pytest.mark.parametrize("output", [FORECAST, [FORECAST], {1: FORECAST}, "[1]", None])
def test_storage_changes_neither_the_page_nor_the_request(format, as_dict, output):
    result = {"role": "tool", "tool_call_id": "c1", "content": output}
    stored = [ASK, reply_of(CALL), result if as_dict else ToolOutput(CALL, output)]
    loaded = from_json(to_json(stored))
    assert write_messages(format, loaded) == write_messages(format, stored)
    assert request_body("anthropic", loaded) == request_body("anthropic", stored)
    assert "PRIVATE" not in json.dumps(write_messages(format, loaded))


@each_format
@pytest.mark.parametrize("is_error", [False, True])
@pytest.mark.parametrize(
    "output", [FORECAST.day, uuid.UUID(int=1), Decimal("1.50"), Sky.GREY, '"quoted"']
)
def test_a_result_that_json_writes_as_a_string_survives_storage(format, is_error, output):
    stored = [ASK, reply_of(CALL), ToolOutput(CALL, output, is_error)]
    loaded = from_json(to_json(from_json(to_json(stored))))
    assert write_messages(format, loaded) == write_messages(format, stored)
    for dialect in ("anthropic", "gemini", "openai-chat", "openai-responses"):
        assert request_body(dialect, loaded) == request_body(dialect, stored)


def test_a_stored_date_is_shown_without_quotes():
    stored = to_json([ASK, reply_of(CALL), ToolOutput(CALL, FORECAST.day)])
    [call] = calls_in(write_messages("vercel-ui", from_json(stored)))
    assert call["output"] == "2027-01-02"


def test_a_result_goes_to_its_call_however_late_and_only_once():
    stored = [ASK, reply_of(CALL), ASK, reply_of(TextPart("So.")), *[ToolOutput("c1", 7)] * 2]
    [call] = calls_in(write_messages("vercel-ui", stored))
    assert call["output"] == 7


@pytest.mark.parametrize("id", ["c1", None])
@pytest.mark.parametrize("approved", [True, False])
def test_a_call_can_be_approved_or_denied_after_a_reload(id, approved):
    seal = Fernet(Fernet.generate_key())
    free = ToolCall("c0", "free", "{}")
    stored = [ASK, reply_of(free, ToolCall(id, "pay", "{}")), ToolOutput(free, "1")]
    page = write_messages("vercel-ui", stored, needs_approval=lambda call: True, seal=seal)
    done, waiting = calls_in(page)
    assert (done["state"], waiting["state"]) == ("output-available", "approval-requested")

    waiting["state"] = "approval-responded"
    waiting["approval"] |= {"approved": approved, "reason": "Why not."}
    asked = read_request("vercel-ui", {"messages": page}, seal=seal)
    stored += [*asked.denied, *[ToolOutput(call, "Paid.") for call in asked.approved]]
    assert request_body("anthropic", stored)
    _, answered = calls_in(write_messages("vercel-ui", stored))
    if approved:
        assert answered["output"] == "Paid."
    else:
        assert (answered["state"], answered["approval"]["reason"]) == ("output-denied", "Why not.")


@pytest.mark.parametrize("reason", [FinishReason.OTHER, FinishReason.LENGTH])
def test_no_approval_is_asked_for_a_reply_that_was_cut_short(reason):
    stored = [ASK, reply_of(CALL, reason=reason)]
    [call] = calls_in(write_messages("vercel-ui", stored, needs_approval=lambda call: True))
    assert call["state"] == "input-available"


def decide(stored, approves):
    """What the page posts once the user has answered each request for approval."""
    page = write_messages("vercel-ui", stored, needs_approval=lambda call: True)
    for part in calls_in(page):
        if part["state"] == "approval-requested":
            part["state"] = "approval-responded"
            part["approval"]["approved"] = approves(part["input"])
    return read_request("vercel-ui", {"messages": page})


@pytest.mark.parametrize("id", [None, "call_0"], ids=["no ids", "one id"])
@pytest.mark.parametrize("approved", [1, 2, 3])
def test_a_decision_stays_with_its_call_when_the_page_got_made_up_ids(id, approved):
    first = ToolCall(id, "look", "{}")
    payments = [ToolCall(id, "pay", f'{{"to": {number}}}') for number in (1, 2, 3)]
    stored = [ASK, reply_of(first), ToolOutput(first, "1"), reply_of(*payments)]
    asked = decide(stored, lambda input: input["to"] == approved)
    stored += [*asked.denied, *[ToolOutput(call, "Paid.") for call in asked.approved]]
    stored = from_json(to_json(stored))

    is_paid = [number == approved for number in (1, 2, 3)]
    _, *shown = calls_in(write_messages("vercel-ui", stored))
    assert [part["state"] for part in shown] == [
        "output-available" if paid else "output-denied" for paid in is_paid
    ]
    sent = request_body("openai-chat", stored)["messages"]
    assert [message["content"] == "Paid." for message in sent[-3:]] == is_paid


def test_a_continued_message_gets_no_call_id_twice():
    writer = decide([ASK, reply_of(CALL)], lambda input: True).writer()
    body = writer.send(ToolOutput(CALL, "Done.")) + writer.send(ReplyDone(reply_of(CALL)))
    result, new_call = body.split(b"start-step")
    assert b'"toolCallId":"c1"' in result
    assert b"tool-input-available" in new_call
    assert b'"toolCallId":"c1"' not in new_call


@each_format
@pytest.mark.parametrize("reason", [*FinishReason, None])
def test_a_reply_that_ended_badly_is_shown_and_the_chat_goes_on(format, reason):
    cut = reply_of(TextPart("First"), ToolCall("c1", "f", '{"a', complete=False), reason=reason)
    written = write_messages(format, [ASK, cut, reply_of(TextPart("Second")), ASK])
    request = json.dumps(request_body("anthropic", read_messages(format, written)))
    assert ("First" in request, "Second" in request) == (True, True)


@each_format
def test_what_has_nothing_to_show_gives_no_message(format):
    assert write_messages(format, []) == []
    assert write_messages(format, [{"role": "user", "content": ""}, Reply()]) == []


@pytest.mark.parametrize(
    ("format", "messages", "keywords", "words"),
    [
        ("anthropic", [], {}, "the formats of a page are vercel-ui, ag-ui"),
        ("ag-ui", [], {"ids": "a1"}, "not one string"),
        ("ag-ui", [], {"needs_approval": bool}, "no way to ask for approval"),
        ("ag-ui", [], {"seal": b"key"}, "encrypt and decrypt"),
        ("ag-ui", ASK, {}, "must be a list"),
        ("ag-ui", [ASK, 7], {}, r"messages\[1\] must be a dict"),
    ],
)
def test_the_apps_mistakes(format, messages, keywords, words):
    with pytest.raises(MisuseError, match=words):
        write_messages(format, messages, **keywords)


@pytest.mark.parametrize("hidden", [[], ["b.example"], ["a.example", "b.example"]])
def test_a_source_that_the_app_kept_from_the_page_does_not_come_back(hidden):
    def chunk(delta, finish_reason=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return f"data: {json.dumps({'id': 'c', 'choices': [choice]})}\n\n".encode()

    urls = ["https://a.example/", "https://b.example/"]
    cited = [chunk({"annotations": [{"url_citation": {"url": url}}]}) for url in urls]
    body = b"".join([chunk({"content": "So."}), *cited, chunk({}, "stop"), b"data: [DONE]\n\n"])
    writer = ReplyWriter("vercel-ui")
    for event in run(ReplyStream("openai-chat"), body).events:
        if event.type != "other" or not any(host in str(event.native) for host in hidden):
            writer.send(event)
    [answer] = write_messages("vercel-ui", from_json(to_json([writer.reply])))
    shown = [part["url"] for part in answer["parts"] if "url" in part]
    assert shown == [url for url in urls if not any(host in url for host in hidden)]
