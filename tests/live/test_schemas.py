"""What the servers make of the schemas that they are sent."""

import pytest

from streamfold import Model, TokenLimitError
from streamfold_io.sync import stream_object
from tests.live.descriptions import PEOPLE, right_fields

pytestmark = pytest.mark.live


@pytest.fixture(params=[("ollama", "ollama", ""), ("llama", "openai-chat", "/v1")], ids="-".join)
def model(request):
    server, dialect, path = request.param
    return Model(dialect, "smol", base_url=request.getfixturevalue(f"{server}_url") + path)


@pytest.mark.parametrize("bound", [1000, 2000, 5000])
def test_a_long_bound_still_gives_a_grammar(model, bound):
    text = {"type": "string", "maxLength": bound}
    note = {"type": "object", "properties": {"text": text}, "required": ["text"]}
    notes = {"type": "array", "items": note, "minItems": 1, "maxItems": bound}
    stream = stream_object(
        model=model,
        messages="Say hi.",
        schema={"type": "object", "properties": {"zq": notes}, "required": ["zq"]},
        options={"temperature": 0, "max_tokens": 11},
    )
    with pytest.raises(TokenLimitError):
        stream.result()
    assert "".join(stream.reply.text.split()).startswith('{"zq"')


def test_the_model_sees_what_the_fields_mean(model):
    order = ["name", "city", "job"]
    without = right_fields(model.with_rules(sees_descriptions=True), PEOPLE[0], order)
    assert right_fields(model, PEOPLE[0], order) > without
