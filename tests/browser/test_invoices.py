"""The invoice examples, each on its own server, in front of a provider on loopback."""

import json
import threading

import httpx2
import pytest

from docs.examples.invoices import with_fastapi, with_flask
from tests.adapters import server as provider
from tests.asgi.servers import serve
from tests.serving.frameworks import serve_wsgi
from tests.writers.objects import FAILED, outcome

from .harness import expect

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


def extract(tab):
    tab.get_by_role("button", name="Extract").click()


def expect_state(tab, status, caption=None):
    """With no caption, the page shows no figures."""
    expect(tab.get_by_role("status")).to_contain_text(status)
    expect(tab.get_by_role("status")).not_to_contain_text("Error")
    if caption is None:
        expect(tab.locator("figure")).to_be_hidden()
    else:
        expect(tab.locator("figcaption")).to_be_visible()
        expect(tab.locator("figcaption")).to_contain_text(caption)


def is_struck_out(tab):
    line = tab.locator("pre").evaluate("pre => getComputedStyle(pre).textDecorationLine")
    return line == "line-through"


@pytest.mark.slow
def test_the_page_waits_and_shows_the_first_answer_and_then_the_second(tab, url, server):
    begun, seen, asked_again = threading.Event(), threading.Event(), threading.Event()
    first = [provider.head(), provider.send(provider.text(json.dumps(WRONG)))]
    server.play(
        [provider.until(begun.is_set), *first, provider.until(seen.is_set), provider.finish()],
        [provider.until(asked_again.is_set), *provider.answer(json.dumps(RIGHT))],
    )
    tab.goto(url)
    extract(tab)
    expect_state(tab, "Waiting for the model")
    begun.set()
    expect(tab.locator("pre")).to_contain_text("Acne")
    expect(tab.locator("figcaption")).to_have_text("Draft, not checked yet")
    seen.set()
    expect_state(tab, "Asking again")
    asked_again.set()
    expect_state(tab, "Valid", "✓ Accepted")
    assert json.loads(tab.locator("pre").text_content()) == RIGHT
    assert not is_struck_out(tab)


@pytest.mark.slow
def test_a_rejected_invoice_does_not_look_like_an_accepted_one(tab, url, server):
    server.play(provider.answer(json.dumps(WRONG)))
    tab.goto(url)
    extract(tab)
    expect_state(tab, "no whole invoice that adds up", "Not accepted")
    assert is_struck_out(tab)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("status", "words"), [(429, "The model is busy"), (401, "went wrong on the server")]
)
def test_a_failure_leaves_no_figures_of_the_last_invoice(tab, url, server, status, words):
    failure = provider.failure(status, x_should_retry="false")
    server.play(provider.answer(json.dumps(RIGHT)), failure)
    tab.goto(url)
    extract(tab)
    expect_state(tab, "Valid", "✓ Accepted")
    extract(tab)
    expect_state(tab, words)
    expect(tab.locator("pre")).to_be_empty()


@pytest.mark.slow
def test_stop_closes_the_models_stream_and_marks_the_figures(tab, url, server):
    server.play([provider.head(), provider.send(provider.text('{"vendor": "Ac')), provider.stall])
    tab.goto(url)
    stop = tab.get_by_role("button", name="Stop")
    expect(stop).to_be_disabled()
    extract(tab)
    expect_state(tab, "Reading", "Draft")
    stop.click()
    expect_state(tab, "Stopped.", "Unfinished")
    expect(stop).to_be_disabled()
    provider.wait_until(server.all_closed)
