"""The guide's recipe that masks card numbers, wherever the model splits one."""

import json
import re

import pytest

from streamfold import (
    ObjectWriter,
    RefusalDelta,
    Reply,
    ReplyDone,
    ReplyWriter,
    Reset,
    TextDelta,
    TransportError,
    to_json,
)
from streamfold_io.sync import stream_object, stream_reply
from streamfold_io.testing import ScriptedModel

from ..support import scripts
from ..support.manual import section
from ..support.scripts import Said
from .support import BROWSER_FORMATS, FORMATS, decoded, read_back

TEXT = "Pay 12 with 4111 1111 1111 1111 or 5500-0000-0000-0004, not 378282246310005"
MASKED = "Pay 12 with **** or ****, not ****"
SIZES = [1, 2, 3, 5, 8, 200]


@pytest.fixture(scope="module")
def recipe():
    return section("chat-page.md", "Mask card numbers")


def pieces(text, size):
    return tuple(text[start : start + size] for start in range(0, len(text), size))


def written(writer, events):
    return b"".join([*map(writer.send, events), writer.close()])


def shows_a_card(text):
    """The start of a card would show in a delta or a preview, though no later one had it."""
    return re.search(r"(with|or|not) \d|4111 1|5500-0|37828224", text) is not None


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("dialect", ["anthropic", "openai-chat", "openai-responses"])
@pytest.mark.parametrize("size", SIZES)
def test_the_page_and_the_history_have_masked_text(recipe, format, dialect, size):
    said = [Said("reasoning", pieces(TEXT, size), "c2ln"), Said("text", pieces(TEXT, size))]
    model = ScriptedModel(scripts.payloads(dialect, said), dialect=dialect)
    writer = ReplyWriter(format)
    body = written(writer, recipe.masked(stream_reply(model=model, messages="?")))
    seen = read_back(format, body)
    assert (seen.reasoning, seen.text, seen.is_success) == (MASKED, MASKED, True)
    assert (writer.reply.reasoning, writer.reply.text) == (MASKED, MASKED)
    assert not shows_a_card(decoded(body) + to_json(writer.reply))


def notes(recipe, size):
    """A wrong answer with cards, and then a right one."""
    model = ScriptedModel({"text": [TEXT]}, {"text": TEXT}, chunk_size=size)
    stream = stream_object(model=model, messages="?", schema=recipe.Note, reasks=1, watch=["text"])
    return recipe.masked_note(stream)


@pytest.mark.parametrize("format", ["patches", "ag-ui", "vercel-object"])
@pytest.mark.parametrize("size", SIZES)
def test_an_object_writer_sends_only_the_masked_object(recipe, format, size):
    writer = ObjectWriter(format)
    body = written(writer, notes(recipe, size)).decode()
    assert writer.error is None
    assert MASKED in body
    assert not shows_a_card(body)


@pytest.mark.parametrize("format", BROWSER_FORMATS)
@pytest.mark.parametrize("size", SIZES)
def test_a_chat_and_its_history_have_only_the_masked_object(recipe, format, size):
    writer = ReplyWriter(format)
    body = written(writer, notes(recipe, size))
    assert read_back(format, body).is_success
    assert body.count(b"****") > 3
    assert json.loads(writer.reply.text) == {"text": MASKED}
    assert not shows_a_card(decoded(body) + to_json(writer.reply))


GAPS = ["", " ", "-", "  ", " - ", "\xa0", "\u202f", "\u2011", "\u2013"]


def with_card(gap):
    return "Card\u2014" + gap.join(["7391", "8264", "9573", "7391"]) + " has 12"


def every_cut(text):
    return [[TextDelta(text[:cut]), TextDelta(text[cut:])] for cut in range(1, len(text))]


def masked_answer(recipe, script):
    """The previews that a page gets, and the writer."""
    stream = stream_object(model=ScriptedModel(script), messages="?", schema=recipe.Note)
    events = list(recipe.masked_note(stream))
    writer = ReplyWriter("vercel-ui")
    written(writer, events)
    return [event.value.get("text", "") for event in events if event.type == "partial"], writer


@pytest.mark.parametrize("gap", GAPS)
def test_any_space_or_dash_at_every_cut(recipe, gap):
    for deltas in every_cut(with_card(gap)):
        writer = ReplyWriter("vercel-ui")
        body = written(writer, recipe.masked([*deltas, ReplyDone(Reply())]))
        assert read_back("vercel-ui", body).text == writer.reply.text == "Card\u2014**** has 12"


@pytest.mark.parametrize("gap", GAPS)
@pytest.mark.parametrize("escapes", [False, True])
def test_any_space_or_dash_in_an_object_at_every_cut(recipe, gap, escapes):
    for deltas in every_cut(json.dumps({"text": with_card(gap)}, ensure_ascii=escapes)):
        previews, writer = masked_answer(recipe, deltas)
        assert previews[-1] == json.loads(writer.reply.text)["text"] == "Card\u2014**** has 12"
        assert all(previews[-1].startswith(preview) for preview in previews)


def test_an_object_that_breaks_off_shows_none_of_its_card(recipe):
    previews, writer = masked_answer(recipe, ['{"text": "Card 7391 8264 957', TransportError("")])
    assert previews[-1] == json.loads(writer.reply.text)["text"] == "Card "


def test_a_long_number_that_the_schema_ignores_fails_nothing(recipe):
    _, writer = masked_answer(recipe, {"at": 1700000000000, "text": TEXT})
    assert (writer.error, json.loads(writer.reply.text)) == (None, {"text": MASKED})


def masked_text(recipe, *events):
    edited = recipe.masked([*events, ReplyDone(Reply())])
    return "".join(getattr(event, "delta", "") for event in edited)


def test_a_refusal_is_masked(recipe):
    assert masked_text(recipe, RefusalDelta(TEXT)) == MASKED


def test_only_a_reset_of_text_drops_the_digits_that_wait(recipe):
    assert masked_text(recipe, TextDelta("Room 12"), Reset("tool-call", index=0)) == "Room 12"
    assert masked_text(recipe, TextDelta("Room 12"), Reset("text")) == "Room "
