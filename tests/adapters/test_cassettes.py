"""The testing guide's recorder, on each provider and a loopback server."""

import asyncio

import attrs
import httpx2
import pytest
import requests
from vcr.errors import CannotOverwriteExistingCassetteException

from streamfold import Model
from streamfold._requests._providers import PROVIDERS
from streamfold_io import asyncio as aio
from streamfold_io import sync

from ..support import wire
from ..support.manual import section
from ..support.scripts import Said, payloads
from .server import answer, finish, head

SECRET = "a-secret-0123456789"


@pytest.fixture
def guide(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return section("testing.md", "Record and replay with vcrpy")


def cassette_text(tmp_path):
    return (tmp_path / "cassettes/greeting.yaml").read_text()


def greeting(dialect):
    said = payloads(dialect, [Said("text", ("Hello", "!"))])
    encode = {"ollama": wire.ndjson, "bedrock": wire.eventstream}.get(dialect, wire.sse)
    return [head(set_cookie=f"session={SECRET}"), finish(encode(*said))]


def model_on(server, provider):
    """With the provider's dialect, and its rules for where the key goes."""
    known = PROVIDERS[provider]
    environ = dict.fromkeys(known.key_variables, SECRET)
    environ |= dict.fromkeys(known.url_variables, server.url)
    environ |= {"GOOGLE_CLOUD_PROJECT": "p", "AWS_REGION": "us-east-1"}
    model = Model.from_string(f"{provider}:m", environ)
    model = attrs.evolve(model, base_url=server.url, api_key=SECRET)
    assert not model.credentials  # So no cloud is asked for a login.
    return model


@pytest.mark.parametrize("provider", PROVIDERS)
def test_it_replays_with_another_key_and_the_cassette_has_none(guide, server, tmp_path, provider):
    model = model_on(server, provider)
    server.play(greeting(model.dialect.name))
    guide.test_the_greeting(model)
    guide.test_the_greeting(attrs.evolve(model, api_key="any text"))
    [request] = server.requests
    assert SECRET in str(request.headers)
    assert SECRET not in cassette_text(tmp_path)


def test_a_gateways_secrets_are_left_out_too(guide, server, tmp_path):
    url = server.url.replace("://", f"://user:{SECRET}@") + f"/v1?key={SECRET}"
    server.play(answer("Hello"))
    guide.test_the_greeting(Model("openai-chat", "m", base_url=url, headers={"x-pass": SECRET}))
    assert SECRET in server.requests[0].target
    assert SECRET not in cassette_text(tmp_path)
    assert "Basic" not in cassette_text(tmp_path)


@pytest.mark.parametrize("body", [{"data": {"grant_type": "a"}}, {"json": {"scope": "a"}}])
def test_another_librarys_login_is_not_recorded(guide, server, tmp_path, body):
    server.play([head(), finish(SECRET.encode())], answer("Hello"))
    with guide.recorder.use_cassette("cassettes/greeting.yaml"):
        with requests.Session() as session:  # As google-auth logs in.
            assert session.post(server.url, **body).text == SECRET
        sync.stream_reply(
            model=Model("openai-chat", "m", base_url=server.url), messages="?"
        ).result()
    assert "Hello" in cassette_text(tmp_path)
    assert SECRET not in cassette_text(tmp_path)


def test_async_code_replays_it_and_a_changed_prompt_fails(guide, server):
    model = Model("openai-chat", "m", base_url=server.url)
    server.play(answer("Hello"))
    guide.test_the_greeting(model)
    with guide.recorder.use_cassette("cassettes/greeting.yaml"):
        with pytest.raises(CannotOverwriteExistingCassetteException):
            sync.stream_reply(model=model, messages="Say goodbye.").result()
        stream = aio.stream_reply(model=model, messages="Say hello.")
        assert asyncio.run(stream.result()).text == "Hello"
    assert len(server.requests) == 1


def test_your_own_client_is_recorded_and_blocked_too(guide, server):
    model = Model("openai-chat", "m", base_url=server.url)
    server.play(answer("Hello"))
    with httpx2.Client(trust_env=False) as client:
        for record_mode in ("once", "none"):
            with guide.recorder.use_cassette("cassettes/own.yaml", record_mode=record_mode):
                stream = sync.stream_reply(model=model, messages="Say hello.", client=client)
                assert stream.result().text == "Hello"
        with (
            guide.recorder.use_cassette("cassettes/own.yaml", record_mode="none"),
            pytest.raises(CannotOverwriteExistingCassetteException),
        ):
            sync.stream_reply(model=model, messages="Say goodbye.", client=client).result()
    assert len(server.requests) == 1
