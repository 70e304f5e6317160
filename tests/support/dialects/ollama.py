"""What the shared tests know of the ollama dialect."""

import json

from .. import wire
from ..searching import values_at
from ._entry import Entry, Feature
from ._requests import listed_calls

SAMPLE = [
    {"message": {"thinking": "hm"}, "done": False},
    *[{"created_at": "t", "message": {"content": text}, "done": False} for text in "[1]"],
    {"message": {"tool_calls": [{"function": {"name": "f", "arguments": {}}}]}, "done": True},
]
CUT_AFTER_HI = [{"model": "m", "message": {"content": "Hi"}, "done": False}]


def write_script(script):
    for said in script:
        if said.kind == "call":
            call = {"function": {"name": "f", "arguments": json.loads(said.text)}}
            yield {"message": {"tool_calls": [call]}, "done": False}
            continue
        key = "content" if said.kind == "text" else "thinking"
        yield from ({"message": {key: piece}, "done": False} for piece in said.pieces)
    yield {"message": {}, "done": True, "prompt_eval_count": 3, "eval_count": 5}


def write_text(pieces):
    return [*({"message": {"content": piece}, "done": False} for piece in pieces), {"done": True}]


def calls_and_results(body):
    calls = [call["function"]["name"] for call in listed_calls(body)]
    results = values_at(body, "tool_name")
    return calls, results


def check_request(model, body, names):
    assert all(isinstance(message["content"], str) for message in body["messages"])


ENTRY = Entry(
    write_body=wire.ndjson,
    write_script=write_script,
    write_text=write_text,
    sample=SAMPLE,
    cut_after_hi=CUT_AFTER_HI,
    calls_and_results=calls_and_results,
    check_request=check_request,
    models={"ollama": "ollama:qwen3"},
    lacks={
        Feature.LINKED_IMAGES,
        Feature.DOCUMENTS,
        Feature.CALL_IDS,
        Feature.SIGNATURES,
        Feature.OTHER_CONTENT,
        Feature.CACHE_MARKS,
        Feature.FORCED_CALLS,
        Feature.TOOL_CHOICE_NONE,
    },
    pickled_by=("0.1.0", "0.2.0", "0.3.0", "0.4.0"),
)
