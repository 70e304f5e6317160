"""A validator may ask another model. That model's failure is no failure of the answer."""

import attrs
import pytest

from streamfold import ProviderError, TruncatedError
from streamfold_io.sync import stream_object, stream_reply
from streamfold_io.testing import ScriptedModel


@pytest.mark.parametrize("failure", [ProviderError("Busy", status=529), TruncatedError("Cut")])
@pytest.mark.parametrize("watch", [[], ["[*]"]])
@pytest.mark.parametrize("chunk_size", [1, 1000])
def test_the_judges_error_is_raised(failure, watch, chunk_size):
    asked = []

    def judge(row, field, text):
        asked.append(text)
        stream_reply(model=ScriptedModel(failure), messages=text, retries=0).result()

    @attrs.frozen
    class Row:
        text: str = attrs.field(validator=judge)

    model = ScriptedModel('[{"text": "a"}]', chunk_size=chunk_size)
    stream = stream_object(model=model, messages="?", schema=list[Row], watch=watch, reasks=1)
    with pytest.raises(type(failure), match=str(failure.args[0])):
        list(stream)
    assert asked == ["a"]
