"""The ids in a page's post, and the message that the answer belongs to."""

import pytest

from streamfold import Choice, Reply, ReplyDone, ToolCall

from ..writers.support import payloads
from .asking import ask
from .samples import ASK

SUBMIT, REGENERATE = "submit-message", "regenerate-message"


def message(id):
    role = "user" if id.startswith("u") else "assistant"
    return {"id": id, "role": role, "parts": [{"type": "text", "text": id}]}


def post(ids, trigger=SUBMIT, message_id=None, **fields):
    return ask(
        "vercel-ui", *map(message, ids.split()), trigger=trigger, messageId=message_id, **fields
    )


@pytest.mark.parametrize(
    ("ids", "trigger", "message_id", "question_id", "continued_id"),
    [
        pytest.param("u1 a1 u2", SUBMIT, None, "u2", None, id="send"),
        pytest.param("u1 a1 u2", SUBMIT, "u2", "u2", None, id="edit"),
        pytest.param("u1", REGENERATE, None, "u1", None, id="regenerate"),
        pytest.param("u1", REGENERATE, "a1", "u1", None, id="regenerate by id"),
        pytest.param("u1 a1", REGENERATE, "a2", None, None, id="regenerate a second answer"),
        pytest.param("u1 a1", SUBMIT, "a1", None, "a1", id="continue"),
        pytest.param("u1 a1", None, None, None, "a1", id="continue, in a body of the app's own"),
        pytest.param("u1 a1 u2 a2", SUBMIT, "a1", None, "a1", id="continue an earlier message"),
        pytest.param("u1 a1 u2", SUBMIT, "gone", "u2", None, id="an unknown id"),
    ],
)
def test_what_a_post_asks_for(ids, trigger, message_id, question_id, continued_id):
    asked = post(ids, trigger, message_id)
    assert (asked.question_id, asked.continued_id) == (question_id, continued_id)
    assert (asked.trigger, asked.message_id) == (trigger, message_id)
    writer = asked.writer(id="row-52")
    assert payloads(writer.send(ReplyDone(Reply())))[0]["messageId"] == (continued_id or "row-52")
    assert bool(writer.recap) == (continued_id is not None)


@pytest.mark.parametrize(("posted", "chat_id"), [("c", "c"), (7, "7"), ("", None), ({}, None)])
def test_use_chats_id(posted, chat_id):
    assert post("u1", id=posted).chat_id == chat_id


def test_ag_uis_thread_and_question():
    asked = ask("ag-ui", ASK | {"id": "u1"}, threadId="t")
    assert (asked.chat_id, asked.question_id) == ("t", "u1")
    assert (
        ask("ag-ui", ASK, {"id": "a1", "role": "assistant", "content": "So"}).continued_id is None
    )


def test_a_vendors_format_has_none():
    asked = ask("openai-responses", ASK | {"id": "u1"}, id="c")
    assert (asked.chat_id, asked.question_id, asked.trigger) == (None, None, None)


def test_made_up_call_ids_do_not_repeat_within_a_continued_message():
    done = ReplyDone(Reply(choices=(Choice(0, (ToolCall(None, "f", "{}"),)),)))
    bodies = [post(ids).writer(id="a1").send(done) for ids in ("u1", "u1 a1", "u1 a1")]
    assert len({payloads(body)[2]["toolCallId"] for body in bodies}) == 3


@pytest.mark.parametrize(
    "url", ["javascript:alert(1)", "https://bank@evil.example/", "data:image/svg+xml;base64,AA", 7]
)
@pytest.mark.parametrize("kind", ["source-url", "file"])
def test_a_recap_gives_other_pages_no_link_that_a_writer_would_not(kind, url):
    parts = [{"type": kind, "url": url}, {"type": kind, "url": "https://a.example/a.png"}]
    asked = ask("vercel-ui", message("u1"), {"id": "a1", "role": "assistant", "parts": parts})
    assert [event.get("url") for event in payloads(asked.writer().recap)] == [None, parts[1]["url"]]
