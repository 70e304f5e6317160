"""An agent's whole turn in the real `useChat` and AG-UI clients."""

import json

import pytest

from streamfold import ProviderError, ReplyWriter, ToolCall, ToolOutput, read_messages
from streamfold_io.sync import stream_object
from streamfold_io.testing import ScriptedModel

from ..support import scripts
from ..support.manual import section
from ..support.rebuilding import request_body
from ..support.scripts import Said
from ..writers.support import BROWSER_FORMATS, write_chunks
from .node import response, run_driver

pytestmark = pytest.mark.slow

ANSWER = {"title": "A first script", "files": ["hi.py"]}
QUESTION = {"role": "user", "content": "Write a script."}


def guides_turn():
    """The events of the guide's agent: a call, its result, a wrong answer and a right one."""
    guide = section("chat-page.md", "An agent's page")
    guide.coder.calls.clear()  # The guide's own request has used the scripts.
    return list(guide.work([QUESTION]))


def thinking_turn():
    """The same from a model that signs its reasoning, and whose wrong answer has an odd key."""
    calling = [Said("text", ("Let me ", "write.")), Said("call", ('{"path"', ': "hi.py"}'))]
    wrong = [Said("text", ('{"title": "Dra', 'ft", "__proto__": 1', "}"))]
    right = [Said("text", (json.dumps(ANSWER),))]
    replies = [
        scripts.payloads("anthropic", [Said("reasoning", (thought,), signature), *rest])
        for thought, signature, rest in [
            ("First.", "c2lnLWE=", calling),
            ("Wrong.", "c2lnLWI=", wrong),
            ("Right.", "c2lnLWM=", right),
        ]
    ]
    model = ScriptedModel(*replies, dialect="anthropic")
    schema = section("chat-page.md", "An agent's page").Summary
    first = list(stream_object(model=model, messages="?", schema=schema))
    result = ToolOutput(first[-1].reply.tool_calls[0], "Written.")
    return [*first, result, *stream_object(model=model, messages="?", schema=schema, reasks=1)]


def stopped(format, events):
    writer = ReplyWriter(format)
    return [*map(writer.send, events), writer.stop()]


@pytest.fixture(scope="module")
def seen():
    bodies = {}
    for format in BROWSER_FORMATS:
        guide = guides_turn()
        bodies[format, "guide"] = write_chunks(format, guide)
        bodies[format, "thinking"] = write_chunks(format, thinking_turn())
        for count in range(len(guide)):
            bodies[format, count] = stopped(format, guide[:count])
    cases = [{"format": key[0], "response": response(body)} for key, body in bodies.items()]
    return dict(zip(bodies, run_driver("agent_page", cases), strict=True))


def values_of(shown, kind, key):
    return [part.get(key) for parts in shown for part in parts if part["type"] == kind]


def test_no_client_fails_or_warns_wherever_the_turn_ends(seen):
    for key, result in seen.items():
        assert (result["error"], result["warnings"]) == (None, []), key


def test_use_chat_shows_the_file_as_it_is_written_and_then_the_answer(seen):
    result = seen["vercel-ui", "guide"]
    inputs = values_of(result["shown"], "tool-write_file", "input")
    assert {"path": "hi.py", "content": "print("} in inputs
    previews = values_of(result["shown"], "data-object", "data")
    assert previews.index({"title": "A first script"}) < previews.index(ANSWER)
    message = result["messages"][1]
    _, call, _, answer = message["parts"]
    assert (call["state"], call["output"]) == ("output-available", "Written.")
    assert answer["data"] == ANSWER
    assert message["metadata"]["validParts"] == {answer["id"]: True}


def test_ag_ui_shows_the_file_as_it_is_written_and_then_the_answer(seen):
    result = seen["ag-ui", "guide"]
    assert {"input": '{"path": "hi.py", "content": "print('} in result["shown"]
    assert {"state": {"title": "A first script"}} in result["shown"]
    call, output = result["messages"]
    assert call["toolCalls"][0]["function"]["name"] == "write_file"
    assert (output["content"], result["state"]) == ("Written.", ANSWER)


def test_a_reask_takes_the_wrong_answers_reasoning_from_use_chat(seen):
    parts = seen["vercel-ui", "thinking"]["messages"][1]["parts"]
    texts = [part["text"] for part in parts if part.get("text")]
    assert texts == ["First.", "Let me write.", "Right."]
    assert values_of([parts], "data-object", "data") == [ANSWER]
    assert seen["ag-ui", "thinking"]["state"] == ANSWER


def next_request(format, messages):
    history = [*read_messages(format, messages), {"role": "user", "content": "And then?"}]
    return request_body("anthropic", history)["messages"]


def test_the_next_turn_from_use_chat_has_the_signatures_and_the_answer(seen):
    _, calling, _, answering, _ = next_request(
        "vercel-ui", seen["vercel-ui", "thinking"]["messages"]
    )
    assert [block["type"] for block in calling["content"]] == ["thinking", "text", "tool_use"]
    assert calling["content"][0]["signature"] == "c2lnLWE="
    thought, answer = answering["content"]
    assert (thought["signature"], json.loads(answer["text"])) == ("c2lnLWM=", ANSWER)


def test_the_next_turn_from_ag_ui_has_the_signatures(seen):
    posted = [{"id": "u", **QUESTION}, *seen["ag-ui", "thinking"]["messages"]]
    calling = next_request("ag-ui", posted)[1]
    assert [block["type"] for block in calling["content"]] == ["thinking", "text", "tool_use"]
    assert calling["content"][0]["signature"] == "c2lnLWE="


def test_a_preview_that_was_stopped_is_not_taken_for_the_models_answer(seen):
    last = max(key[1] for key in seen if isinstance(key[1], int))
    messages = seen["vercel-ui", last]["messages"]
    assert values_of([messages[1]["parts"]], "data-object", "data")
    assert "A first script" not in json.dumps(next_request("vercel-ui", messages))


# The guide's whole server


def guides_server(*scripts):
    guide = section("chat-page.md", "An agent's page")
    guide.coder = ScriptedModel(*scripts)
    return guide


def post(guide, body=None):
    asking = {"id": "u1", "role": "user", "parts": [{"type": "text", "text": "Write a script."}]}
    return guide.agent.test_client().post("/api/chat", json=body or {"messages": [asking]})


def writing(path):
    return ToolCall("c1", "write_file", json.dumps({"path": path, "content": "print(42)"}))


def test_use_chat_holds_two_turns_with_the_guides_server():
    second_answer = {"title": "A test", "files": ["test.py"]}
    guide = guides_server(
        *[writing("hi.py"), {"title": "No files"}, ANSWER],
        *[writing("test.py"), {"files": []}, second_answer],
    )
    first = response([post(guide).data])
    [seen] = run_driver("vercel-ui", [[first, first]])
    second = response([post(guide, seen["posted"]).data])
    [seen] = run_driver("vercel-ui", [[first, second]])

    assert (seen["error"], seen["lastError"], seen["warnings"]) == (None, None, [])
    for message, answer in zip(seen["messages"][1::2], [ANSWER, second_answer], strict=True):
        _, call, _, data = message["parts"]
        assert (call["input"]["path"], call["output"]) == (answer["files"][0], "Written.")
        assert (data["data"], message["metadata"]["validParts"]) == (answer, {data["id"]: True})
    assert set(guide.files) == {"hi.py", "test.py"}
    *_, earlier_answer, question = guide.coder.calls[3].messages
    assert json.loads(earlier_answer["content"][0].text) == ANSWER
    assert question["content"] == "And then?"


def test_the_guides_server_stops_a_model_that_only_calls():
    guide = guides_server(writing("hi.py"))
    assert '"finishReason":"tool-calls"' in post(guide).text
    assert len(guide.coder.calls) == 10


def test_the_guides_server_tells_the_page_of_a_failure():
    assert post(guides_server(ProviderError("Slow down", status=429))).status_code == 429
    guide = guides_server([writing("other.py"), ProviderError("Overloaded", status=529)])
    assert '"type":"error"' in post(guide).text
    assert "other.py" not in guide.files
