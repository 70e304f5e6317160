"""Whole sync calls for a small object, on a kept connection over loopback, beside instructor."""

import json
from importlib import metadata

import openai

from streamfold import Model, Partial
from streamfold_io.sync import stream_object

from . import bodies, documents
from .report import compare, comparison_header, target
from .schemas import Essay, Table, as_plain
from .server import paced_server
from .timing import Contender

MESSAGES = [{"role": "user", "content": "Fill in the form."}]
# The server writes each event on its own, as fast as it can.
PACE = 1e9


def calls(settings):
    try:
        import instructor
    except ModuleNotFoundError:
        yield "Skipped: this group needs `pip install instructor`."
        return
    yield (
        f"instructor {metadata.version('instructor')} on `OpenAI`, in its default mode (`TOOLS`) "
        "and in `JSON_SCHEMA`. A stream comes as one HTTP chunk, or as one for each event."
    )
    yield comparison_header("a call")
    for document, schema in zip(documents.both(300, settings.seed), (Table, Essay), strict=True):
        for deliver in (lambda events: [b"".join(events)], list):
            reads = {
                "TOOLS-stream": deliver(_streamed_call(document.deltas, schema, settings.seed)),
                "JSON_SCHEMA-stream": deliver(bodies.chat(document.deltas, settings.seed)),
                "TOOLS": [_unstreamed({"tool_calls": [_call(schema, document.text)]})],
                "JSON_SCHEMA": [_unstreamed({"content": document.text})],
            }
            given = f"{document.name}, HTTP chunks: {len(reads['JSON_SCHEMA-stream'])}"
            with paced_server(reads, PACE) as url:
                yield from _compare(instructor, url, given, document, schema, settings)


def _compare(instructor, url, given, document, schema, settings):
    model = Model("openai-chat", "bench", base_url=f"{url}/JSON_SCHEMA-stream", api_key="unused")
    asked = {"model": "bench", "messages": MESSAGES, "response_model": schema}

    def contender(name, run):
        return Contender(name, run, document.value, as_plain)

    def client(mode, path):
        sdk = openai.OpenAI(base_url=f"{url}/{path}", api_key="unused")
        return instructor.from_openai(sdk, mode=instructor.Mode[mode])

    def whole(mode):
        create = client(mode, mode).create
        return contender(f"`create`, `{mode}`", lambda: create(**asked)), target(2)

    def partial(mode):
        create = client(mode, f"{mode}-stream").create_partial
        return contender(f"`create_partial`, `{mode}`", lambda: [*create(**asked)][-1]), target(15)

    def result():
        return stream_object(model=model, messages=MESSAGES, schema=schema).result()

    def previews():
        stream = stream_object(model=model, messages=MESSAGES, schema=schema)
        return [event.value for event in stream if isinstance(event, Partial)] and stream.result()

    for name, ours, peer in [("`result()`", result, whole), ("every preview", previews, partial)]:
        rivals = [peer("TOOLS"), peer("JSON_SCHEMA")]
        yield from compare(given, 1, contender(name, ours), rivals, settings)


def _call(schema, arguments):
    function = {"name": schema.__name__, "arguments": arguments}
    return {"index": 0, "id": "call_1", "type": "function", "function": function}


def _streamed_call(deltas, schema, seed):
    def shape(index, delta, rng):
        call = {"index": 0, "function": {"arguments": delta}} if index else _call(schema, delta)
        return {"choices": [{"index": 0, "delta": {"tool_calls": [call]}}]}

    return bodies.chat(deltas, seed, shape)


def _unstreamed(message):
    choices = [{"index": 0, "message": {"role": "assistant", **message}, "finish_reason": "stop"}]
    usage = {"prompt_tokens": 9, "completion_tokens": 90, "total_tokens": 99}
    body = {"id": "c1", "object": "chat.completion", "created": 1, "model": "bench"}
    return json.dumps({**body, "choices": choices, "usage": usage}).encode()
