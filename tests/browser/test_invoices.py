"""The invoice examples, each on its own server, in front of a provider on loopback."""

import json
import threading

import httpx2
import pytest

from docs.examples.invoices import with_fastapi, with_flask
from tests.adapters import server as provider
from tests.asgi.servers import serve
from tests.serving.frameworks import serve_wsgi
from tests.writers.test_object_writer import FAILED, outcome

from .test_page import expect

LINES = [{"description": "Tiles", "amount": "120.50"}, {"description": "Labour", "amount": "80"}]
RIGHT = {"vendor": "Acme", "lines": LINES, "total": "200.50"}
WRONG = {**RIGHT, "vendor": "Acne", "total": "1"}


@pytest.fixture(params=["fastapi", "flask"])
def url(request, server, monkeypatch):
    monkeypatch.setenv("MODEL", "openai:m")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "test-key")
    is_flask = request.param == "flask"
    with serve_wsgi(with_flask.app) if is_flask else serve(with_fastapi.app) as url:
        yield url


def post(url, **body):
    return httpx2.post(f"{url}/invoice", trust_env=False, **body)


@pytest.mark.parametrize(("wrong_answers", "result"), [(0, RIGHT), (2, RIGHT), (3, FAILED)])
def test_an_invoice_that_does_not_add_up_is_asked_for_again(url, server, wrong_answers, result):
    server.play(*[provider.answer(json.dumps(each)) for each in [WRONG] * wrong_answers + [RIGHT]])
    response = post(url, json={"text": "Acme: tiles and labour"})
    assert outcome("patches", response.content) == result
    assert len(server.requests) == min(wrong_answers + 1, 3)
    assert (b"do not add up" in server.requests[-1].body) == (wrong_answers > 0)
    assert "do not add up" not in response.text


def test_a_wrong_body_or_another_sites_form_starts_no_call(url, server):
    form = post(url, content='{"text": "?"}', headers={"content-type": "text/plain"})
    assert form.is_client_error
    assert post(url, json={}).status_code == post(url, json=["text"]).status_code == 422
    assert server.requests == []


@pytest.mark.slow
def test_the_page_shows_the_first_answer_and_then_the_second(tab, url, server):
    seen = threading.Event()
    first = [provider.head(), provider.send(provider.text(json.dumps(WRONG)))]
    server.play(
        [*first, provider.until(seen.is_set), provider.finish()], provider.answer(json.dumps(RIGHT))
    )
    tab.goto(url)
    tab.get_by_role("button").click()
    expect(tab.locator("pre")).to_contain_text("Acne")
    seen.set()
    expect(tab.get_by_role("status")).to_have_text("Valid")
    assert json.loads(tab.locator("pre").text_content()) == RIGHT
