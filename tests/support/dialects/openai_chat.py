"""What the shared tests know of the openai-chat dialect."""

import itertools
import re

from .. import wire
from ..searching import values_at
from ._entry import Entry, Feature
from ._requests import TOOL_NAME, listed_calls

SAMPLE = [
    *[wire.chunk({"reasoning": t, "reasoning_details": [{"index": 0, "text": t}]}) for t in "hmm?"],
    *[wire.chunk({"content": text}, usage={"prompt_tokens": 1}, obfuscation="x") for text in "[1]"],
    wire.call_chunk("", "f", index=0, id="c"),
    *[wire.call_chunk(text, index=0) for text in ('{"a', '":1', "}")],
    wire.chunk(finish="stop"),
]
CUT_AFTER_HI = [wire.chunk({"content": "Hi"})]


def write_script(script):
    for index, said in enumerate(script):
        if said.kind == "call":
            extra = (
                {"extra_content": {"thought_signature": said.signature}} if said.signature else {}
            )
            yield wire.call_chunk("", "f", index=index, id=f"c{index}", **extra)
            yield from (wire.call_chunk(piece, index=index) for piece in said.pieces)
            continue
        key = "content" if said.kind == "text" else "reasoning"
        yield from (wire.chunk({key: piece}) for piece in said.pieces)
        if said.signature:
            detail = {"type": "reasoning.encrypted", "data": said.signature}
            yield wire.chunk({"reasoning_details": [detail]})
    yield wire.chunk(finish="stop", model="m", usage={"prompt_tokens": 3, "completion_tokens": 5})


def write_text(pieces):
    return [*(wire.chunk({"content": piece}) for piece in pieces), wire.chunk(finish="stop")]


def calls_and_results(body):
    calls = [call["id"] for call in listed_calls(body)]
    results = values_at(body, "tool_call_id")
    return calls, results


def check_request(model, body, ids):
    messages = body["messages"]
    is_mistral = "mistral" in model.name
    pattern = "[A-Za-z0-9]{9}" if is_mistral else TOOL_NAME if "claude" in model.name else ".{1,40}"
    assert all(re.fullmatch(pattern, each) for each in ids)
    assert all(re.fullmatch("[\\w-]{1,128}", f["name"], re.A) for f in values_at(body, "function"))
    for before, message in itertools.pairwise([{"role": "system"}, *messages]):
        role = message["role"]
        assert role != "tool" or before["role"] == "tool" or before.get("tool_calls")
        assert role == "tool" or not before.get("tool_calls")
        assert role == "user" or not values_at(message, "image_url", "file", "document_url")
        assert role == "tool" or message["content"] or message["tool_calls"]
        if is_mistral:
            assert (before["role"], role) != ("tool", "user")
            assert role != "system" or message is messages[0]
    if messages[-1]["role"] == "assistant":
        assert "claude" not in model.name
        assert not is_mistral or messages[-1]["prefix"]


ENTRY = Entry(
    write_body=wire.sse,
    write_script=write_script,
    write_text=write_text,
    sample=SAMPLE,
    cut_after_hi=CUT_AFTER_HI,
    calls_and_results=calls_and_results,
    check_request=check_request,
    models={
        "chat": "openai-chat:gpt-4.1",
        "routed claude": "openrouter:anthropic/claude-sonnet-5",
        "mistral": "mistral:mistral-small-latest",
    },
    environ={
        "OPENAI_API_KEY": "example",
        "OPENROUTER_API_KEY": "example",
        "MISTRAL_API_KEY": "example",
    },
    last_line=b"data: [DONE]\n\n",
    lacks={Feature.IMAGES_IN_RESULTS, Feature.OTHER_CONTENT, Feature.CACHE_MARKS},
    pickled_by=("0.1.0", "0.2.0", "0.3.0", "0.4.0"),
)
