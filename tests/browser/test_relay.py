"""The live form's server side, without a browser."""

import json
from typing import Any

import httpx2
import pytest

from docs.examples.live_form.app import app_from_environ
from docs.examples.live_form.recipe import SCRIPT
from docs.examples.live_form.relay import Backlog
from streamfold import MisuseError, ObjectStream, Reset, SSEParser, apply_patch
from tests.support.feeding import run


def messages(frame):
    return [(event.event, json.loads(event.data)) for event in run(SSEParser(), frame).events]


def feed(backlog, stream, text):
    for character in text:
        stream.receive_data(character.encode())
        for event in stream.events():
            backlog.add(event)


def test_each_frame_is_one_patch_and_then_the_items_that_it_finished():
    backlog, stream = Backlog(), ObjectStream(Any, dialect="text", watch=["[*]"])
    feed(backlog, stream, '["ab')
    assert messages(backlog.take()) == [
        ("patch", {"operations": [{"op": "add", "path": "", "value": ["ab"]}]})
    ]
    assert backlog.take() == b""

    feed(backlog, stream, 'cd", "e')
    (_, patch), item = messages(backlog.take())
    assert apply_patch(["ab"], patch["operations"]) == ["abcd", "e"]
    assert item == ("item", {"path": [0], "error": None})


def test_a_reset_drops_what_was_not_sent_and_comes_before_the_new_answer():
    backlog, stream = Backlog(), ObjectStream(Any, dialect="text", watch=["[*]"])
    feed(backlog, stream, '["Note"]\n```json\n["a')
    assert messages(backlog.take()) == [
        ("reset", {}),
        ("patch", {"operations": [{"op": "add", "path": "", "value": ["a"]}]}),
    ]


def test_a_reset_of_reasoning_leaves_the_form_alone():
    backlog = Backlog()
    backlog.add(Reset("reasoning"))
    assert backlog.take() == b""


def test_the_response_ends_with_the_validated_value(url, model):
    model.say(SCRIPT, None)
    response = post(url, {"x-requested-with": "live-form"})
    assert response.headers["content-type"] == "text/event-stream"
    assert messages(response.content)[-1] == ("done", {"valid": True, "value": json.loads(SCRIPT)})


@pytest.mark.parametrize(
    ("headers", "status"),
    [({}, 403), ({"x-requested-with": "live-form", "host": "elsewhere.invalid"}, 400)],
)
def test_another_site_cannot_start_a_call(url, model, headers, status):
    assert post(url, headers).status_code == status
    assert model.prompts == []


def test_a_model_without_its_key_is_refused_at_start():
    with pytest.raises(MisuseError, match="OPENAI_API_KEY"):
        app_from_environ({"LIVE_FORM_MODEL": "openai:any"})


def post(url, headers):
    return httpx2.post(f"{url}/recipe", headers=headers, content="Soup", trust_env=False)
