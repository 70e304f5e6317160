"""What the shared tests know of the anthropic dialect."""

import base64
import re

from .. import wire
from ..searching import objects_in, values_at
from ._entry import Entry, Feature
from ._requests import TOOL_NAME, check_alternating, of_type

_IMAGE_STARTS = {"png": b"\x89PNG", "jpeg": b"\xff\xd8\xff"}


SAMPLE = wire.message(
    *wire.block(0, {"type": "thinking"}, {"type": "signature_delta", "signature": "s"}),
    *wire.text_block(1, "gone", incomplete=True),
    *wire.text_block(1, *"[1]"),
    *wire.tool_block(2, "f", '{"a', '":1', "}"),
)
CUT_AFTER_HI = wire.message(*wire.text_block(0, "Hi"))[:-2]


def write_script(script):
    events = []
    for index, said in enumerate(script):
        if said.kind == "reasoning":
            deltas = [{"type": "thinking_delta", "thinking": piece} for piece in said.pieces]
            if said.signature:
                deltas.append({"type": "signature_delta", "signature": said.signature})
            events += wire.block(index, {"type": "thinking", "thinking": ""}, *deltas)
        elif said.kind == "text":
            events += wire.text_block(index, *said.pieces)
        else:
            events += wire.tool_block(index, "f", *said.pieces)
    payloads = wire.message(*events)
    payloads[0]["message"] |= {"type": "message", "role": "assistant"}
    return payloads


def write_text(pieces):
    return wire.message(*wire.text_block(0, *pieces))


def calls_and_results(body):
    calls = of_type(body, "tool_use", "id")
    results = of_type(body, "tool_result", "tool_use_id")
    return calls, results


def check_request(model, body, ids):
    check_alternating(model, body)
    assert all(re.fullmatch(TOOL_NAME, each) for each in ids)
    assert all(re.fullmatch("[\\w-]{1,128}", name, re.A) for name in values_at(body, "name"))
    for message in body["messages"]:
        kinds = [block["type"] for block in message["content"]]
        assert kinds == sorted(kinds, key=lambda kind: kind != "tool_result")
        assert message["role"] == "user" or not {"image", "document"} & set(kinds)
    for block in objects_in(body["messages"]):
        if block.get("is_error"):
            assert {inner["type"] for inner in block["content"]} == {"text"}
        if block.get("type") == "image" and "data" in (source := block["source"]):
            signature = _IMAGE_STARTS[source["media_type"].removeprefix("image/")]
            assert base64.b64decode(source["data"]).startswith(signature)


ENTRY = Entry(
    write_body=wire.sse,
    write_script=write_script,
    write_text=write_text,
    sample=SAMPLE,
    cut_after_hi=CUT_AFTER_HI,
    calls_and_results=calls_and_results,
    check_request=check_request,
    models={"claude": "anthropic:claude-sonnet-5", "old claude": "anthropic:claude-haiku-4-5"},
    environ={"ANTHROPIC_API_KEY": "example"},
    lacks={Feature.FREE_FORM_OBJECTS},
    pickled_by=("0.1.0", "0.2.0", "0.3.0", "0.4.0"),
)
