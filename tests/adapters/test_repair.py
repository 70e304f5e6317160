"""`repair=` reaches the reader from every adapter, and comes before a reask."""

import asyncio

import pytest
import trio
from json_repair import repair_json

from streamfold_io import asyncio as on_asyncio
from streamfold_io import sync
from streamfold_io import trio as on_trio
from streamfold_io.testing import ScriptedModel


def call_sync(**keywords):
    stream = sync.stream_object(**keywords)
    return stream.result(), stream.answers


async def call_async(adapter, keywords):
    stream = adapter.stream_object(**keywords)
    return await stream.result(), stream.answers


CALLS = {
    "sync": call_sync,
    "asyncio": lambda **keywords: asyncio.run(call_async(on_asyncio, keywords)),
    "trio": lambda **keywords: trio.run(call_async, on_trio, keywords),
}


@pytest.mark.parametrize("adapter", CALLS)
@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        (['{"n": 1,}', '{"n": 2}'], ({"n": 1}, 1)),
        (['{"n": "one",}', '{"n": 2,}'], ({"n": 2}, 2)),
    ],
)
def test_the_model_is_asked_again_only_if_the_repair_does_not_fit(adapter, answers, expected):
    model = ScriptedModel(*answers)
    keywords = {"schema": dict[str, int], "repair": repair_json, "reasks": 1}
    assert CALLS[adapter](model=model, messages="Count.", **keywords) == expected
