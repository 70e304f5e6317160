"""What the shared tests know of the openai-responses dialect."""

import re

from .. import wire
from ..searching import values_at
from ._entry import Entry, Feature
from ._requests import TOOL_NAME, of_type

_CALL = {"type": "function_call", "call_id": "c", "name": "f"}
_SAID = {"type": "message", "content": [{"type": "output_text", "text": "[1]"}]}


SAMPLE = [
    wire.response_event("reasoning_summary_text.delta", output_index=0, delta="hm"),
    *[wire.response_event("output_text.delta", output_index=1, delta=text) for text in "[1]"],
    wire.response_event("output_item.added", output_index=2, item=_CALL),
    wire.response_event("function_call_arguments.delta", output_index=2, delta="{}"),
    wire.response_event("output_item.done", output_index=1, item=_SAID),
    wire.response_event("completed", response={"output": [_SAID], "usage": {"input_tokens": 1}}),
]
CUT_AFTER_HI = [wire.response_event("output_text.delta", delta="Hi")]


def write_script(script):
    yield wire.response_event("created", response={"id": "r1", "object": "response", "model": "m"})
    output = []
    for index, said in enumerate(script):
        type, event, whole = {
            "text": (
                "message",
                "output_text",
                {"role": "assistant", "content": [{"type": "output_text", "text": said.text}]},
            ),
            "reasoning": (
                "reasoning",
                "reasoning_summary_text",
                {
                    "summary": [{"type": "summary_text", "text": said.text}] if said.text else [],
                    "encrypted_content": said.signature,
                },
            ),
            "call": ("function_call", "function_call_arguments", {"arguments": said.text}),
        }[said.kind]
        item = {"type": type, "id": f"i{index}"}
        if said.kind == "call":
            item |= {"call_id": f"c{index}", "name": "f"}
        yield wire.response_event("output_item.added", output_index=index, item=item)
        for piece in said.pieces:
            yield wire.response_event(f"{event}.delta", output_index=index, delta=piece)
        output.append(item | whole)
        yield wire.response_event("output_item.done", output_index=index, item=output[-1])
    usage = {"input_tokens": 3, "output_tokens": 5}
    response = {"status": "completed", "output": output, "usage": usage}
    yield wire.response_event("completed", response=response)


def write_text(pieces):
    events = [wire.response_event("output_text.delta", delta=piece) for piece in pieces]
    return [*events, wire.response_event("completed", response={})]


def calls_and_results(body):
    calls = of_type(body, "function_call", "call_id")
    results = of_type(body, "function_call_output", "call_id")
    return calls, results


def check_request(model, body, ids):
    assert body["input"]
    assert all(len(each) <= 64 for each in ids)
    assert all(re.fullmatch(TOOL_NAME, name) for name in values_at(body, "name"))
    for item in body["input"]:
        assert item.get("role") not in ("assistant", "system") or not values_at(item, "image_url")


ENTRY = Entry(
    write_body=wire.sse,
    write_script=write_script,
    write_text=write_text,
    sample=SAMPLE,
    cut_after_hi=CUT_AFTER_HI,
    calls_and_results=calls_and_results,
    check_request=check_request,
    models={"responses": "openai:gpt-6.3-astra"},
    environ={"OPENAI_API_KEY": "example"},
    lacks={Feature.CACHE_MARKS},
    pickled_by=("0.1.0", "0.2.0", "0.3.0", "0.4.0"),
)
