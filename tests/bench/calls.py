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
    pair = documents.both(300, settings.seed)
    reads = {each.name: bodies.chat(each.deltas, settings.seed) for each in pair}
    reads |= {f"whole-{each.name}": [_unstreamed(each.text)] for each in pair}
    yield f"instructor {metadata.version('instructor')} in its `JSON_SCHEMA` mode, on `OpenAI`."
    yield comparison_header("a call")
    with paced_server(reads, PACE) as url:
        for document, schema in zip(pair, (Table, Essay), strict=True):
            yield from _compare(instructor, url, document, schema, settings)


def _compare(instructor, url, document, schema, settings):
    model = Model("openai-chat", "bench", base_url=f"{url}/{document.name}", api_key="unused")
    asked = {"model": "bench", "messages": MESSAGES, "response_model": schema}

    def peer(path):
        client = openai.OpenAI(base_url=f"{url}/{path}", api_key="unused")
        return instructor.from_openai(client, mode=instructor.Mode.JSON_SCHEMA)

    def result():
        return stream_object(model=model, messages=MESSAGES, schema=schema).result()

    def previews():
        stream = stream_object(model=model, messages=MESSAGES, schema=schema)
        return [event.value for event in stream if isinstance(event, Partial)] and stream.result()

    def contender(name, run):
        return Contender(name, run, document.value, as_plain)

    whole, streamed = peer(f"whole-{document.name}"), peer(document.name)
    given = f"{document.name}, {len(document.deltas)} deltas"
    rival = contender("instructor, not streamed", lambda: whole.create(**asked))
    ours = contender("`stream_object().result()`", result)
    yield from compare(given, 1, ours, [(rival, target(2))], settings)
    rival = contender("`create_partial`", lambda: [*streamed.create_partial(**asked)][-1])
    ours = contender("reading every preview", previews)
    yield from compare(given, 1, ours, [(rival, target(15))], settings)


def _unstreamed(text):
    message = {"role": "assistant", "content": text}
    choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
    usage = {"prompt_tokens": 9, "completion_tokens": 90, "total_tokens": 99}
    body = {"id": "c1", "object": "chat.completion", "created": 1, "model": "bench"}
    return json.dumps({**body, "choices": choices, "usage": usage}).encode()
