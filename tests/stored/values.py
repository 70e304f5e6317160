"""The values that each release stores as fixtures. Run with that release installed:

python -m tests.stored.values pickle tests/stored/VERSION.pickle
python -m tests.stored.values json tests/stored/form-VERSION.jsonl
python -m tests.stored.values added tests/stored/form-1-added.jsonl
python -m tests.stored.values 0.4.0 tests/stored/form-1-0.4.0.jsonl
"""

import datetime
import pickle
import sys
from pathlib import Path

import attrs

import streamfold
from streamfold import ObjectStream, ReplyStream, SSEParser, TextPart
from streamfold.prompt import CacheMark
from tests.support import wire
from tests.support.dialects import DIALECTS
from tests.support.feeding import run
from tests.support.payloads import body_of
from tests.support.scripts import SIGNED, payloads


def read(dialect, body):
    return run(ReplyStream(dialect), body)


def pickled_values():
    signed = {name: read(name, body_of(name, payloads(name, SIGNED))).events for name in DIALECTS}
    samples = {name: read(name, body_of(name, DIALECTS[name].sample)).events for name in DIALECTS}
    claude = signed["anthropic"][-1].reply
    parts = (streamfold.ReasoningPart("[redacted]"), TextPart("[redacted]"))
    cut = wire.sse(*payloads("anthropic", SIGNED)[:-4])
    objects = [
        run(ObjectStream(list[int], dialect="openai-chat", watch=["*"]), body).events
        for body in (wire.chat("[1,", "2]"), wire.chat('["a"]'), wire.chat("[1", finish="length"))
    ]
    faults = [b": ping\n\n<", wire.sse({"error": {"message": "no", "code": 429}}), cut]
    return {
        "signed": signed,
        "samples": samples,
        "edited": attrs.evolve(claude, choices=(attrs.evolve(claude.choices[0], parts=parts),)),
        "objects": objects,
        "other": other_pickled_values(),
        "errors": [
            *[read("anthropic", body).fault for body in faults],
            streamfold.LimitError("max_depth", 3),
            streamfold.InvalidJSONError("no", 1, 2),
        ],
        "loose": [
            streamfold.KeepAlive(),
            streamfold.RefusalDelta("No.", 1),
            streamfold.RefusalPart("No."),
            streamfold.OtherContent("image", {"a": 1}),
            *run(SSEParser(), b"data: a\n\n").events,
        ],
    }


def other_pickled_values():
    """Messages, frames, and the events and errors of servers. Fixtures have them from 0.3.0 on."""
    call = streamfold.ToolCall("c", "f", "{}")
    posted = {"messages": [{"role": "user", "content": "Hi"}]}
    return {
        "messages": [*json_values()[-1], *added_json_values()[0]],
        "posted": list(streamfold.read_request("openai-chat", posted).messages),
        "frames": [
            *run(streamfold.JSONSplitter(), b"{} [1]").events,
            streamfold.EventStreamMessage({":event-type": "chunk"}, b"{}"),
        ],
        "events": [streamfold.CustomEvent("note", {"a": 1}), streamfold.ApprovalRequest(call)],
        "errors": [
            error_of(streamfold.read_request, "openai-chat", {"messages": 1}),
            error_of(streamfold.Model("openai-chat", "m").request, [{"role": "nobody"}]),
            streamfold.TransportError("The connection broke."),
        ],
    }


def error_of(function, *arguments):
    try:
        function(*arguments)
    except streamfold.StreamfoldError as error:
        return error
    raise AssertionError(f"{function} raised nothing")


def json_values():
    events = read("anthropic", body_of("anthropic", DIALECTS["anthropic"].sample)).events
    reply = read("anthropic", wire.sse(*payloads("anthropic", SIGNED))).last.reply
    image = {"type": "image", "data": b"\x89PNG", "media_type": "image/png"}
    document = streamfold.MediaPart("document", url="https://files.example/a.pdf", name="a")
    messages = [
        {"role": "user", "content": ["Where is this?", image, document]},
        reply,
        {"role": "tool", "tool_call_id": "t3", "content": {"$bytes": "not bytes"}},
    ]
    loose = [
        streamfold.KeepAlive(),
        streamfold.ReasoningDelta("Hm.", 1, 2),
        streamfold.RefusalDelta("No."),
        streamfold.PartEnd(streamfold.RefusalPart("No."), 0),
        streamfold.OtherContent("logprob", {"value": float("-inf")}, transient=True),
    ]
    return [*events, *loose, messages]


def added_json_values():
    """The types and members that form 1 gained in 0.3.0."""
    cited = streamfold.MediaPart("document", data=b"%PDF-1", context="A memo.", citations=True)
    call = streamfold.ToolCall(None, "f", "{}")
    return [
        [
            streamfold.ToolOutput(call, [cited, CacheMark("1h")], True),
            streamfold.ToolOutput("c", {"a": 1}),
        ]
    ]


def json_values_of_0_4_0():
    """The members that form 1 gained in 0.4.0."""
    choice = streamfold.Choice(parts=(TextPart('{"a": 1}', is_object=True),))
    usage = streamfold.Usage(input_tokens=3, output_tokens=2, cost=0.25)
    reply = streamfold.Reply(choices=(choice,), usage=usage)
    return [[reply, streamfold.ToolOutput("c", datetime.date(2027, 1, 2))]]


JSON_VALUES = {"json": json_values, "added": added_json_values, "0.4.0": json_values_of_0_4_0}

if __name__ == "__main__":
    if sys.argv[1] == "pickle":
        Path(sys.argv[2]).write_bytes(pickle.dumps(pickled_values(), protocol=4))
    else:
        values = JSON_VALUES[sys.argv[1]]()
        Path(sys.argv[2]).write_text("".join(f"{streamfold.to_json(v)}\n" for v in values))
