"""The live form in real Chromium. The test releases each piece of the answer, so none sleeps."""

import json

import pytest

from docs.examples.live_form.app import app_from_environ, create_app
from docs.examples.live_form.recipe import SCRIPT
from streamfold import ProviderError, Reset
from tests.adapters.server import PATIENCE, wait_until
from tests.asgi.servers import serve

from .harness import GatedModel, expect

pytestmark = pytest.mark.slow

RECIPE = json.loads(SCRIPT)
ROWS = [["✓", *map(str, row.values())] for row in RECIPE["ingredients"]]


def button(page, name):
    return page.get_by_role("button", name=name)


def field(page, name):
    return page.locator(f"output[name={name}]")


def expect_rows(page, rows):
    expect(page.locator("tbody td")).to_have_text([cell for row in rows for cell in row])


def expect_cut_rows(page):
    expect_rows(page, [ROWS[0], ["\N{EN DASH}", "Onion", "1", "whole", "finely ch"]])
    expect(page.locator("tr[data-state=open]")).to_have_count(0)


def expect_status(page, state, text):
    expect(page.locator(f"#status[data-state={state}]")).to_contain_text(text)


def between(start, stop):
    """The script from just after `start` to just after `stop`."""
    return SCRIPT[SCRIPT.index(start) + len(start) : SCRIPT.index(stop) + len(stop)]


def test_the_form_fills_in_step_by_step_and_ends_valid(page, model):
    model.say(between("", "Red len"))
    expect(field(page, "title")).to_have_text("Red len")

    model.say(between("Red len", '"ea'))
    expect(field(page, "title")).to_have_text(RECIPE["title"])
    expect(field(page, "difficulty")).to_be_empty()

    model.say(between('"ea', "finely ch"))
    expect_rows(page, [ROWS[0], ["", "Onion", "1", "whole", "finely ch"]])
    expect(field(page, "difficulty")).to_have_text("easy")
    expect(field(page, "servings")).to_have_text("4")
    expect_status(page, "writing", "Writing")
    expect(button(page, "Stop")).to_be_enabled()

    model.say(between("finely ch", "}]}"), None)
    expect_status(page, "valid", "Valid")
    expect_rows(page, ROWS)
    expect(button(page, "Stop")).to_be_disabled()
    assert model.prompts == ["Write a short recipe, as JSON, for: A warming lentil soup"]


def test_the_last_partial_of_a_burst_shows_during_a_stall(page, model):
    model.say(*between("", "toast the cu"))
    expect(field(page, "summary")).to_have_text("Soften the onion, toast the cu")


def test_the_default_app_replays_its_script_and_says_so(tab):
    with serve(app_from_environ({})) as url:
        tab.goto(url)
        expect(tab.locator("#source")).to_have_text("Scripted replay, no model")
        button(tab, "Write").click()
        expect_status(tab, "valid", "Valid")
        expect_rows(tab, ROWS)


def test_a_bad_row_is_marked_and_the_end_shows_the_error(page, model):
    model.say(SCRIPT.replace("250", '"plenty"'), None)
    expect_status(page, "invalid", "not a usable recipe. Try again.")
    rule = "The amount must be a whole number from 1 to 2,000."
    expect_rows(page, [["✕", "Red lentils", "plenty", "g", "rinsed", rule], *ROWS[1:]])


@pytest.mark.parametrize("width", [320, 780])
def test_a_crossed_row_says_at_once_what_is_wrong_until_a_reset(page, model, width):
    page.set_viewport_size({"width": width, "height": 900})
    draft = '{"ingredients": [{"name": "Salt", "amount": 1, "unit": "pinch"}, "Pepper",'
    model.say(draft)
    rules = "The unit must be g, ml, tsp, tbsp or whole. It needs a note of at most 60 characters."
    no_object = ["✕", "", "", "", "", "This is not an ingredient."]
    expect_rows(page, [["✕", "Salt", "1", "pinch", "", rules], no_object])
    expect(page.get_by_text(rules)).to_be_in_viewport(ratio=1)
    expect_status(page, "writing", "Writing")

    model.say(Reset("text", voided=draft), SCRIPT, None)
    expect_rows(page, ROWS)


def test_a_cut_answer_keeps_its_preview_and_its_last_row_no_longer_looks_live(page, model):
    model.say(between("", "finely ch"), None)
    expect_status(page, "invalid", "Try again.")
    expect_cut_rows(page)


def test_a_refused_call_shows_its_error(page, model):
    model.say(ProviderError("org-1234 \ud83d", status=529))
    expect_status(page, "invalid", "The model is busy. Wait a moment, then try again.")
    expect(page.locator("body")).not_to_contain_text("org-1234")


def test_a_reset_clears_the_form_and_its_marks(page, model):
    draft = between("", 'rinsed"}')
    model.say(draft)
    expect_rows(page, ROWS[:1])

    model.say(Reset("text", voided=draft))
    expect(field(page, "title")).to_be_empty()
    expect(page.locator("tbody tr")).to_have_count(0)

    model.say('{"ingredients": [{"name": "Bar')
    expect_rows(page, [["", "Bar", "", "", ""]])


def test_markup_stays_text(page, model):
    markup = '<img src="x" onerror="document.title = 1"><b>\u2028bold</b>\n\nevent: done\ndata: {}'
    row = {**RECIPE["ingredients"][0], "name": markup, "unit": markup}
    model.say(json.dumps({**RECIPE, "summary": markup, "ingredients": [row]}), None)
    expect_status(page, "invalid", "not a usable recipe")
    assert field(page, "summary").text_content() == markup
    assert page.locator("tbody td").nth(1).text_content() == markup
    assert page.locator("img, b").count() == 0


@pytest.mark.parametrize(
    "opening", ['"__proto__": {', '"constructor": {"prototype": {', '"a/~b": {"__proto__": {']
)
def test_keys_that_name_a_prototype_are_harmless(page, model, opening):
    # Each step waits for the page, so that the next one comes as a patch through the key.
    model.say('{"title": "One')
    expect(field(page, "title")).to_have_text("One")
    with page.expect_console_message():
        page.evaluate(LOG_NEXT_DRAW)
        model.say(f'", {opening}')
    model.say('"summary": "inherited"' + "}" * opening.count("{") + ', "servings": 2,')
    expect(field(page, "servings")).to_have_text("2")
    expect(field(page, "summary")).to_be_empty()
    assert page.evaluate("Object.keys(Object.prototype)") == []


# A patch to a key that the form lacks changes nothing visible, but every draw looks up the fields.
LOG_NEXT_DRAW = """() => {
    document.querySelectorAll = (selector) => {
        delete document.querySelectorAll;
        console.log("drawn");
        return document.querySelectorAll(selector);
    };
}"""


@pytest.mark.parametrize(
    "answer", ["null", "[1]", '{"title": {"a": [1e999]}, "ingredients": [null, 3]}', "No JSON."]
)
def test_an_answer_of_another_shape_ends_in_advice(page, model, answer):
    model.say(answer, None)
    expect_status(page, "invalid", "Try again.")


def test_closing_the_tab_closes_a_stalled_models_stream(page, model):
    model.say('{"title": "Sou')
    expect(field(page, "title")).to_have_text("Sou")
    assert not model.closed.is_set()
    page.close()
    assert model.closed.wait(PATIENCE)


def test_a_failure_of_the_server_is_shown_and_not_tried_again(tab, url, model):
    tab.clock.install()
    tab.goto(url)
    with tab.expect_request("**/recipe") as asked:
        button(tab, "Write").click()
    model.say('{"title": "Sou')
    expect(field(tab, "title")).to_have_text("Sou")

    model.say(RuntimeError("a bug in the server"))
    expect_status(tab, "invalid", "Something went wrong on the server")
    tab.clock.run_for("10:00")
    tab.evaluate("fetch('source').then((response) => response.text())")
    assert len(model.prompts) == 1
    # An EventSource would reconnect on a timer of the browser's own, which the clock can't move.
    assert asked.value.resource_type == "fetch"


def ask_for(page, dish):
    page.get_by_label("Dish").fill(dish)
    page.keyboard.press("Enter")


@pytest.mark.parametrize("first", ["", between("", "finely ch")], ids=["stalled", "streaming"])
def test_a_new_ask_cancels_the_old(page, model, first):
    wait_until(lambda: model.prompts)
    if first:
        model.say(first)
        expect(page.locator("tbody")).to_contain_text("finely ch")
    ask_for(page, "Toast")
    assert model.closed.wait(PATIENCE)
    expect_status(page, "writing", "Waiting")
    expect(page.locator("tr[data-state=open]")).to_have_count(0)

    toast = {**RECIPE, "title": "Toast", "ingredients": RECIPE["ingredients"][2:3]}
    model.say(json.dumps(toast), None)
    expect(page.locator("#status")).to_have_text("Valid")
    expect(field(page, "title")).to_have_text("Toast")
    expect_rows(page, ROWS[2:3])
    assert [prompt.split(": ")[1] for prompt in model.prompts] == ["A warming lentil soup", "Toast"]


def test_stop_closes_the_models_stream_and_no_button_loses_the_focus(tab, url, model):
    tab.goto(url)
    expect_status(tab, "idle", "Ready")
    button(tab, "Write").press("Enter")
    model.say(between("", "finely ch"))
    expect(tab.locator("tbody")).to_contain_text("finely ch")
    expect(button(tab, "Write")).to_be_focused()

    tab.keyboard.press("Tab")
    tab.keyboard.press("Enter")
    expect_status(tab, "idle", "Stopped")
    assert model.closed.wait(PATIENCE)
    expect_cut_rows(tab)
    expect(button(tab, "Stop")).to_be_focused()


def test_a_retry_while_the_server_is_down_keeps_what_had_arrived(tab):
    model = GatedModel()
    with serve(create_app(model, "Soon down")) as url:
        tab.goto(url)
        ask_for(tab, "Soup")
        model.say(between("", "finely ch"), None)
        expect_status(tab, "invalid", "Try again.")
    ask_for(tab, "Toast")
    expect_status(tab, "invalid", "be reached. Check your connection, then try again.")
    expect_status(tab, "invalid", "the earlier answer, for “Soup”")
    expect(field(tab, "title")).to_have_text(RECIPE["title"])
    expect_cut_rows(tab)


def test_a_body_with_keep_alives_and_no_ending_is_a_failure(tab, url):
    patch = json.dumps({"operations": [{"op": "add", "path": "", "value": {"title": "So"}}]})
    body = f": keep-alive\n\nevent: patch\ndata: {patch}\n\n: keep-alive\n\n"
    tab.route("**/recipe", lambda route: route.fulfill(body=body))
    tab.goto(url)
    button(tab, "Write").click()
    expect_status(tab, "invalid", "broke before the answer was finished. Try again.")
    expect(field(tab, "title")).to_have_text("So")


@pytest.mark.parametrize("fault", ["refused", "status 500", "no answer"])
def test_the_form_works_without_its_label(tab, url, model, fault):
    def fail(route):
        if fault != "no answer":
            route.abort() if fault == "refused" else route.fulfill(status=500, body="Oops")

    tab.route("**/source", fail)
    tab.goto(url)
    button(tab, "Write").click()
    model.say(SCRIPT, None)
    expect_status(tab, "valid", "Valid")
    expect(tab.locator("#source")).to_have_text(
        "" if fault == "no answer" else "The server did not name its model"
    )


@pytest.mark.parametrize("body", ["<h1>Bad Gateway</h1>", '{"detail": "no"}', '{"error": "no"}'])
def test_an_error_page_from_a_proxy_is_put_in_plain_words(tab, url, body):
    tab.route("**/recipe", lambda route: route.fulfill(status=502, body=body))
    tab.goto(url)
    button(tab, "Write").click()
    expect_status(tab, "invalid", "could not take the request. Reload the page")


@pytest.mark.parametrize("first", ["", between("", "finely ch")], ids=["no headers", "streaming"])
def test_a_server_that_goes_silent_is_given_up(tab, url, model, first):
    tab.clock.install()
    tab.goto(url)
    button(tab, "Write").click()
    wait_until(lambda: model.prompts)
    if first:
        model.say(first)
        expect(tab.locator("tbody")).to_contain_text("finely ch")
    tab.clock.fast_forward("00:16")
    expect_status(tab, "invalid", "stopped responding. Check your connection, then try again.")
    expect(tab.locator("tr[data-state=open]")).to_have_count(0)
    expect(button(tab, "Stop")).to_be_disabled()
    assert model.closed.wait(PATIENCE)


# A response whose body the test writes, through `write`.
FAKE_FETCH = """() => {
    const { readable, writable } = new TextEncoderStream();
    const writer = writable.getWriter();
    window.write = (text) => writer.write(text);
    window.fetch = async () => new Response(readable);
}"""


def test_keep_alives_show_that_only_the_model_is_silent(tab, url):
    tab.clock.install()
    tab.goto(url)
    tab.evaluate(FAKE_FETCH)
    button(tab, "Write").click()
    for _ in range(5):
        tab.evaluate("write", ": keep-alive\n\n")
        expect_status(tab, "writing", "Still waiting for the model")
        tab.clock.fast_forward("00:05")
    tab.evaluate("write", f'event: done\ndata: {{"valid": true, "value": {SCRIPT}}}\n\n')
    expect_status(tab, "valid", "Valid")


SPLIT_WORDS = """(elements) => elements.flatMap(({ firstChild: text }) =>
    [...(text?.data ?? "").matchAll(/[A-Za-z0-9]+/g)].filter(({ 0: word, index }) => {
        const range = new Range();
        range.setStart(text, index);
        range.setEnd(text, index + word.length);
        return range.getClientRects().length > 1;
    }).map(([word]) => word))"""


@pytest.mark.parametrize("width", [320, 390, 610])
def test_a_narrow_screen_splits_no_word_and_keeps_stop_and_the_status_in_view(page, model, width):
    page.set_viewport_size({"width": width, "height": 480})
    row = {"name": "Worcestershire sauce", "amount": 2000, "unit": "whole", "note": "approximately"}
    model.say(json.dumps({**RECIPE, "ingredients": [*RECIPE["ingredients"], row]})[:-1])
    page.get_by_text("approximately").scroll_into_view_if_needed()
    expect(button(page, "Write")).not_to_be_in_viewport()
    expect(button(page, "Stop")).to_be_in_viewport(ratio=1)
    expect(page.locator("#status")).to_be_in_viewport(ratio=1)
    assert page.locator("th, td, output").evaluate_all(SPLIT_WORDS) == []
    overflowing = "all => all.filter(e => e.scrollWidth > e.clientWidth).map(e => e.textContent)"
    assert page.locator("html, header, th, td, button").evaluate_all(overflowing) == []
    button(page, "Stop").click()
    expect_status(page, "idle", "Stopped")
