"""The guide's recipe that masks card numbers, wherever the model splits one."""

import json
import re

import pytest

from streamfold import ObjectWriter, ReplyWriter, to_json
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
    return section("serving.md", "Mask card numbers")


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
