"""The user's answer to a request for approval, and the arguments that the tool then gets."""

import base64
import json
from pathlib import Path

import pytest
from cryptography.fernet import Fernet

from streamfold import (
    ApprovalRequest,
    Choice,
    FinishReason,
    HistoryError,
    Reply,
    ReplyDone,
    ToolCall,
    ToolOutput,
    read_messages,
    read_request,
)

from ..support.rebuilding import request_body
from ..writers.support import payloads, write
from .asking import CLAUDE

SEAL = Fernet(base64.urlsafe_b64encode(b"an example key, for tests only.."))
OLD = json.loads(Path(__file__).with_name("sealed-0.3.0.json").read_text())
QUESTION = {"id": "u1", "role": "user", "parts": [{"type": "text", "text": "Hi"}]}
CALL = ToolCall("c1", "pay", '{"sum":5}')
LARGE = ToolCall("c1", "pay", '{"id": 1234567890123456789}')
ROUNDED = {"id": 1234567890123456800}

sealed_or_not = pytest.mark.parametrize("seal", [None, SEAL], ids=["plain", "sealed"])


def id_for(call, seal=None):
    reply = Reply(choices=(Choice(0, (call,), FinishReason.TOOL_CALLS),))
    body = write("vercel-ui", [ReplyDone(reply), ApprovalRequest(call)], seal=seal)
    [id] = [event["approvalId"] for event in payloads(body) if "approvalId" in event]
    return id


def answer(id, input, *later, approved=True, seal=None, message_id=None, **fields):
    part = {"type": "tool-pay", "toolCallId": "c1", "input": input, "state": "approval-responded"}
    part |= {"approval": {"id": id, "approved": approved}, **fields}
    messages = [QUESTION, {"id": "a1", "role": "assistant", "parts": [part]}, *later]
    body = {"messages": messages, "messageId": message_id}
    return read_request("vercel-ui", body, model=CLAUDE, seal=seal)


@sealed_or_not
def test_an_approved_call_is_for_the_app_to_run(seal):
    asked = answer(id_for(CALL, seal), {"sum": 5}, seal=seal)
    assert (asked.approved, asked.denied, asked.unread) == ((CALL,), (), ())
    result = ToolOutput(CALL, "Paid.")
    assert b"Paid." in CLAUDE.request([*asked.messages, result]).body
    assert b"tool-output-available" in asked.writer().send(result)


def test_a_denied_call_has_its_result():
    asked = answer(id_for(CALL), {"sum": 5}, approved=False)
    assert (asked.approved, asked.messages[-1]["is_error"]) == ((), True)
    assert asked.denied == (ToolOutput(CALL, asked.messages[-1]["content"], is_error=True),)
    assert b"tool-output-denied" in asked.writer().send(ReplyDone(Reply()))


def test_an_approval_that_the_user_wrote_past_runs_nothing():
    asked = answer(id_for(CALL), {"sum": 5}, QUESTION)
    assert (asked.approved, asked.messages[-2]["is_error"]) == ((), True)


@sealed_or_not
def test_a_call_that_is_approved_after_the_user_wrote_on_runs_in_its_own_message(seal):
    later = [QUESTION, {"id": "a2", "role": "assistant", "parts": QUESTION["parts"]}]
    asked = answer(id_for(CALL, seal), {"sum": 5}, *later, seal=seal, message_id="a1")
    assert (asked.approved, asked.messages[-1]["content"]) == ((CALL,), [CALL])
    assert asked.unread == ("messages[2]", "messages[3]")
    assert payloads(asked.writer().send(ToolOutput(CALL, "Paid.")))[0]["messageId"] == "a1"


@sealed_or_not
@pytest.mark.parametrize(
    ("arguments", "posted"),
    [
        (LARGE.arguments, ROUNDED),
        (LARGE.arguments, {"id": 1234567890123456801}),
        ('{"ids": [-9007199254740993]}', {"ids": [-9007199254740992]}),
        ('{"sum": 0.12345678901234567891}', {"sum": 0.12345678901234568}),
        ('{"id": 123456789012345678901234567890}', {"id": 1.2345678901234568e29}),
    ],
)
def test_the_tool_and_the_model_get_the_arguments_that_were_asked_about(seal, arguments, posted):
    call = ToolCall("c1", "pay", arguments)
    asked = answer(id_for(call, seal), posted, seal=seal)
    assert (asked.approved, asked.messages[-1]["content"]) == ((call,), [call])


@sealed_or_not
def test_they_stay_exact_on_later_turns(seal):
    asked = answer(id_for(LARGE, seal), ROUNDED, QUESTION, seal=seal, state="output-available")
    assert asked.messages[1]["content"] == [LARGE]


def test_an_ordinary_call_has_a_short_id():
    assert id_for(ToolCall("c1", "pay", '{"a": [2.50, 1e3, 9007199254740991]}')) == "approval-c1"


@pytest.mark.parametrize(
    ("id", "fields"),
    [
        (id_for(CALL, SEAL), {"input": {"sum": 500}}),
        (id_for(CALL, SEAL), {"type": "tool-delete"}),
        (id_for(CALL, SEAL), {"toolCallId": "c2"}),
        (id_for(CALL), {}),
        (id_for(LARGE), {"input": ROUNDED}),
    ],
    ids=["arguments", "name", "call", "no token", "plain token"],
)
def test_with_a_seal_only_the_call_that_was_asked_about_can_be_approved(id, fields):
    with pytest.raises(HistoryError, match=r"approval\.id: is not what the server asked"):
        answer(id, **{"input": {"sum": 5}} | fields, seal=SEAL)


def test_a_retired_key_stops_only_a_call_that_is_still_to_run():
    id, seal = id_for(CALL, SEAL), Fernet(Fernet.generate_key())
    assert answer(id, {"sum": 5}, seal=seal, state="output-available").approved == ()
    with pytest.raises(HistoryError, match="another key"):
        answer(id, {"sum": 5}, seal=seal)


def test_a_plain_id_cannot_swap_the_arguments_that_the_page_shows():
    token = json.loads(base64.b64decode(id_for(LARGE).partition(".")[2]))
    token["entries"][0]["data"]["arguments"] = '{"id": 7}'
    id = "streamfold1." + base64.b64encode(json.dumps(token).encode()).decode()
    assert answer(id, ROUNDED).approved[0].parse() == ROUNDED


def test_an_id_of_0_3_0_opens():
    asked = answer(OLD["approvals"]["small"], {"to": "Ann", "sum": 5}, seal=SEAL)
    assert asked.approved[0].parse() == {"to": "Ann", "sum": 5}


def test_an_id_of_0_3_0_runs_no_call_with_a_number_that_it_cannot_vouch_for():
    with pytest.raises(HistoryError, match="is not what the server asked"):
        answer(OLD["approvals"]["large"], ROUNDED, seal=SEAL)


@pytest.mark.parametrize("format", OLD["histories"])
def test_the_sealed_tokens_of_0_3_0_open_whole(format):
    messages = read_messages(format, OLD["histories"][format], seal=SEAL)
    blocks = request_body("anthropic", messages)["messages"][1]["content"]
    kinds = ["thinking", "redacted_thinking", "mcp_tool_use", "mcp_tool_result", "text", "tool_use"]
    assert [block["type"] for block in blocks] == kinds
    assert (blocks[0]["signature"], blocks[3]["content"]) == ("c2ln", "PRIVATE")
