"""What the shared tests know of the gemini-interactions dialect."""

from .. import wire
from ._entry import Entry, Feature
from ._requests import of_type

_CALL = {"type": "function_call", "call_id": "c", "name": "f"}


SAMPLE = [
    *wire.step(0, {"type": "thought"}, {"type": "thought_summary", "content": {"text": "hm"}}),
    *wire.step(1, {"type": "model_output"}, *[{"type": "text", "text": text} for text in "[1]"]),
    *wire.step(2, _CALL, {"type": "arguments_delta", "arguments": "{}"}),
    {"event_type": "interaction.completed", "interaction": {"status": "completed"}},
]
CUT_AFTER_HI = [
    {"event_type": "step.start", "step": {"type": "model_output"}},
    {"event_type": "step.delta", "delta": {"type": "text", "text": "Hi"}},
]


def write_script(script):
    created = {"id": "i1", "object": "interaction"}
    yield {"event_type": "interaction.created", "interaction": created}
    for index, said in enumerate(script):
        step, as_delta = {
            "text": ({"type": "model_output"}, lambda text: {"type": "text", "text": text}),
            "reasoning": (
                {"type": "thought"},
                lambda text: {"type": "thought_summary", "content": {"text": text}},
            ),
            "call": (
                {"type": "function_call", "id": f"c{index}", "name": "f"},
                lambda text: {"type": "arguments_delta", "arguments": text},
            ),
        }[said.kind]
        deltas = list(map(as_delta, said.pieces))
        if said.signature:
            deltas.append({"type": "thought_signature", "signature": said.signature})
        yield from wire.step(index, step, *deltas)
    usage = {"total_input_tokens": 3, "total_output_tokens": 5}
    ending = {"status": "completed", "usage": usage}
    yield {"event_type": "interaction.completed", "interaction": ending}


def write_text(pieces):
    start = {"event_type": "step.start", "step": {"type": "model_output"}}
    events = [
        {"event_type": "step.delta", "delta": {"type": "text", "text": piece}} for piece in pieces
    ]
    return [start, *events, {"event_type": "interaction.completed"}]


def calls_and_results(body):
    calls = of_type(body, "function_call", "id")
    results = of_type(body, "function_result", "call_id")
    return calls, results


def check_request(model, body, ids):
    assert body["input"][0]["type"] == "user_input"
    assert body["input"][-1]["type"] in ("user_input", "function_result")


ENTRY = Entry(
    write_body=wire.sse,
    write_script=write_script,
    write_text=write_text,
    sample=SAMPLE,
    cut_after_hi=CUT_AFTER_HI,
    calls_and_results=calls_and_results,
    check_request=check_request,
    models={"interactions": "gemini-interactions:gemini-3.6-flash"},
    environ={"GEMINI_API_KEY": "example"},
    lacks={Feature.CACHE_MARKS},
    pickled_by=("0.1.0", "0.2.0", "0.3.0", "0.4.0"),
)
