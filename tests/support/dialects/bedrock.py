"""What the shared tests know of the bedrock dialect."""

import re

from .. import wire
from ..searching import values_at
from ._entry import Entry, Feature
from ._requests import TOOL_NAME, check_alternating


def _delta(index, **delta):
    return {"contentBlockDelta": {"contentBlockIndex": index, "delta": delta, "p": "abc"}}


def _ids(body, member):
    # A server-side tool has a type, and no result of the caller's answers it.
    return [found.get("toolUseId") for found in values_at(body, member) if "type" not in found]


SAMPLE = [
    _delta(0, reasoningContent={"text": "hm"}),
    *[_delta(1, text=text) for text in "[1]"],
    {"contentBlockStart": {"contentBlockIndex": 2, "start": {"toolUse": {"name": "f"}}}},
    _delta(2, toolUse={"input": "{}"}),
    {"messageStop": {"stopReason": "tool_use"}},
    {"metadata": {"usage": {"inputTokens": 1}}},
]
CUT_AFTER_HI = [{"contentBlockDelta": {"delta": {"text": "Hi"}}}]


def write_script(script):
    for index, said in enumerate(script):
        place = {"contentBlockIndex": index}
        if said.kind == "call":
            start = {"toolUse": {"toolUseId": f"c{index}", "name": "f"}}
            yield {"contentBlockStart": {**place, "start": start}}
            deltas = [{"toolUse": {"input": piece}} for piece in said.pieces]
        elif said.kind == "text":
            deltas = [{"text": piece} for piece in said.pieces]
        else:
            deltas = [{"reasoningContent": {"text": piece}} for piece in said.pieces]
            if said.signature:
                deltas.append({"reasoningContent": {"signature": said.signature}})
        yield from ({"contentBlockDelta": {**place, "delta": delta}} for delta in deltas)
        yield {"contentBlockStop": place}
    yield {"messageStop": {"stopReason": "end_turn"}}
    yield {"metadata": {"usage": {"inputTokens": 3, "outputTokens": 5}}}


def write_text(pieces):
    events = [{"contentBlockDelta": {"delta": {"text": piece}}} for piece in pieces]
    return [*events, {"messageStop": {"stopReason": "end_turn"}}]


def calls_and_results(body):
    calls = _ids(body, "toolUse")
    results = _ids(body, "toolResult")
    return calls, results


def check_request(model, body, ids):
    check_alternating(model, body)
    assert all(re.fullmatch("[A-Za-z0-9_.:-]{1,64}", each) for each in ids)
    assert not ids or body["toolConfig"]["tools"]
    assert all(re.fullmatch(TOOL_NAME, t["name"]) for t in values_at(body, "toolUse", "toolSpec"))
    assert all(result["content"] for result in values_at(body, "toolResult"))
    for message in body["messages"]:
        kinds = {next(iter(block)) for block in message["content"]}
        assert "document" not in kinds or "text" in kinds
        if "toolResult" in kinds:
            assert "llama" not in model.name or kinds == {"toolResult"}
            assert "claude" not in model.name or "document" not in kinds


ENTRY = Entry(
    write_body=wire.eventstream,
    write_script=write_script,
    write_text=write_text,
    sample=SAMPLE,
    cut_after_hi=CUT_AFTER_HI,
    calls_and_results=calls_and_results,
    check_request=check_request,
    models={
        "bedrock claude": "bedrock:global.anthropic.claude-sonnet-5",
        "nova": "bedrock:us.amazon.nova-2-lite-v1:0",
        "llama": "bedrock:us.meta.llama4-maverick-17b-instruct-v1:0",
    },
    environ={"AWS_REGION": "us-east-1"},
    model_keywords={"aws_region": "eu-west-1"},
    lacks={
        Feature.LINKED_IMAGES,
        Feature.CACHE_MARKS,
        Feature.FREE_FORM_OBJECTS,
        Feature.TOOL_CHOICE_NONE,
        Feature.TEXT_FRAMES,
    },
    pickled_by=("0.1.0", "0.2.0", "0.3.0", "0.4.0"),
)
