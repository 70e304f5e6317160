"""The live form's server side, without a browser."""

import json

import httpx2
import pytest

from docs.examples.live_form.app import app_from_environ
from docs.examples.live_form.recipe import SCRIPT
from streamfold import MisuseError
from tests.writers.objects import outcome


def test_the_response_ends_with_the_validated_value(url, model):
    model.say(SCRIPT, None)
    response = post(url, {"x-requested-with": "live-form"})
    assert response.headers["content-type"].startswith("text/event-stream")
    assert outcome("patches", response.content) == json.loads(SCRIPT)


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
