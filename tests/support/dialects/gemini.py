"""What the shared tests know of the gemini dialect."""

import itertools
import json
import re

from .. import wire
from ..searching import values_at
from ._entry import Entry, Feature

_PIECE = {"jsonPath": "$.a[0]", "stringValue": "b", "willContinue": True}


def _labels(body, member):
    return [(found.get("id"), found.get("name")) for found in values_at(body, member)]


SAMPLE = [
    wire.candidate({"text": "hm", "thought": True, "thoughtSignature": "s"}),
    *[{**wire.candidate({"text": t}), "usageMetadata": {"promptTokenCount": 1}} for t in "[1]"],
    wire.candidate({"functionCall": {"name": "f", "partialArgs": [_PIECE], "willContinue": True}}),
    wire.candidate({"functionCall": {"partialArgs": [_PIECE]}}, finishReason="STOP"),
]
CUT_AFTER_HI = [wire.candidate({"text": "Hi"})]


def write_script(script):
    for said in script:
        signed = {"thoughtSignature": said.signature} if said.signature else {}
        if said.kind == "call":
            call = {"name": "f", "args": json.loads(said.text)}
            yield wire.candidate({"functionCall": call, **signed})
            continue
        thought = {"thought": True} if said.kind == "reasoning" else {}
        for piece in said.pieces:
            yield wire.candidate({"text": piece, **thought})
        if signed:
            yield wire.candidate({"text": "", **thought, **signed})
    usage = {"promptTokenCount": 3, "candidatesTokenCount": 5}
    yield wire.candidate(finishReason="STOP") | {"usageMetadata": usage}


def write_text(pieces):
    return [
        *(wire.candidate({"text": piece}) for piece in pieces),
        wire.candidate(finishReason="STOP"),
    ]


def calls_and_results(body):
    calls = _labels(body, "functionCall")
    results = _labels(body, "functionResponse")
    return calls, results


def check_request(model, body, ids):
    contents = body["contents"]
    assert contents[0]["role"] == "user"
    assert not values_at(contents[0], "functionResponse")
    assert "2.5" in model.name or contents[-1]["role"] == "user"
    assert all(content["parts"] for content in contents)
    assert all(values_at(contents, "text"))
    assert all(re.fullmatch("[A-Za-z_][\\w.:-]{0,127}", name, re.A) for _, name in ids)
    for before, content in itertools.pairwise(contents):
        assert before["role"] == "user" or not values_at(content, "functionCall")
        assert len(values_at(before, "functionCall")) == len(values_at(content, "functionResponse"))
    if "2.5" in model.name:
        assert not any("parts" in each for each in values_at(body, "functionResponse"))


ENTRY = Entry(
    write_body=wire.sse,
    write_script=write_script,
    write_text=write_text,
    sample=SAMPLE,
    cut_after_hi=CUT_AFTER_HI,
    calls_and_results=calls_and_results,
    check_request=check_request,
    models={"gemini": "gemini:gemini-3.6-flash", "old gemini": "gemini:gemini-2.5-pro"},
    environ={"GEMINI_API_KEY": "example"},
    lacks={Feature.CALL_IDS, Feature.CACHE_MARKS},
    pickled_by=("0.1.0", "0.2.0", "0.3.0", "0.4.0"),
)
