"""The live form in real Chromium. The test releases each piece of the answer, so none sleeps."""

import json

import pytest

from docs.examples.live_form.app import app_from_environ
from docs.examples.live_form.recipe import SCRIPT
from streamfold import ProviderError, Reset

from .harness import PATIENCE, serve

RECIPE = json.loads(SCRIPT)
ROWS = [["✓", *map(str, row.values())] for row in RECIPE["ingredients"]]


def expect(locator):
    # Imported late, so that the `browser` fixture decides between a skip and a failure.
    from playwright.sync_api import expect

    return expect(locator)


def field(page, name):
    return page.locator(f"output[name={name}]")


def expect_rows(page, rows):
    expect(page.locator("tbody td")).to_have_text([cell for row in rows for cell in row])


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
    expect(page.get_by_role("button")).to_be_disabled()

    model.say(between("finely ch", "}]}"), None)
    expect_status(page, "valid", "Valid")
    expect_rows(page, ROWS)
    expect(page.get_by_role("button")).to_be_enabled()
    assert model.prompts == ["Write a short recipe, as JSON, for: A warming lentil soup"]


def test_the_last_partial_of_a_burst_shows_during_a_stall(page, model):
    model.say(*between("", "toast the cu"))
    expect(field(page, "summary")).to_have_text("Soften the onion, toast the cu")


def test_the_default_app_replays_its_script_and_says_so(tab):
    with serve(app_from_environ({})) as url:
        tab.goto(url)
        expect(tab.locator("#source")).to_have_text("Scripted replay, no model")
        tab.get_by_role("button").click()
        expect_status(tab, "valid", "Valid")
        expect_rows(tab, ROWS)


def test_a_bad_row_is_marked_and_the_end_shows_the_error(page, model):
    model.say(SCRIPT.replace("250", '"plenty"'), None)
    expect_status(page, "invalid", "ingredients[0].amount")
    expect_rows(page, [["✕", "Red lentils", "plenty", "g", "rinsed"], *ROWS[1:]])


def test_a_cut_answer_keeps_its_preview_and_its_last_row_has_no_mark(page, model):
    model.say(between("", "finely ch"), None)
    expect_status(page, "invalid", "Error: ")
    expect_rows(page, [ROWS[0], ["", "Onion", "1", "whole", "finely ch"]])


def test_a_refused_call_shows_its_error(page, model):
    model.say(ProviderError("Overloaded \ud83d", status=529))
    expect_status(page, "invalid", "Overloaded")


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
    expect_status(page, "invalid", "ingredients[0].unit")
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
def test_an_answer_of_another_shape_ends_in_the_streams_own_error(page, model, answer):
    model.say(answer, None)
    expect_status(page, "invalid", "Error: ")


def test_closing_the_tab_closes_a_stalled_models_stream(page, model):
    model.say('{"title": "Sou')
    expect(field(page, "title")).to_have_text("Sou")
    assert not model.closed.is_set()
    page.close()
    assert model.closed.wait(PATIENCE)


def test_a_broken_connection_is_shown_and_not_tried_again(tab, url, model):
    tab.clock.install()
    tab.goto(url)
    with tab.expect_request("**/recipe") as asked:
        tab.get_by_role("button").click()
    model.say('{"title": "Sou')
    expect(field(tab, "title")).to_have_text("Sou")

    model.say(RuntimeError("the server drops the connection"))
    expect_status(tab, "invalid", "No complete answer")
    tab.clock.run_for("10:00")
    tab.evaluate("fetch('source').then((response) => response.text())")
    assert len(model.prompts) == 1
    # An EventSource would reconnect on a timer of the browser's own, which the clock can't move.
    assert asked.value.resource_type == "fetch"
