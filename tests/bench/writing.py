"""Streams going out: translation, beside llm-rosetta."""

import json
from functools import partial

from llm_rosetta.pipeline import ConversionPipeline

from streamfold import ReplyStream, ReplyWriter

from . import bodies, documents, ours, sdks
from .report import compare, comparison_header, size, target
from .timing import Contender

_ROSETTA_NAMES = {"openai-chat": "openai_chat", "anthropic": "anthropic"}
_DIRECTIONS = [
    ("Chat to Messages", "openai-chat", "anthropic", bodies.chat),
    ("Messages to Chat", "anthropic", "openai-chat", bodies.anthropic_text),
]


def writing(settings):
    yield "Bytes to bytes. llm-rosetta takes and gives dicts, so `json` frames them for it."
    yield comparison_header("a delta")
    for name, source, goal, body in _DIRECTIONS:
        for document in documents.both(20_000, settings.seed):
            reads = body(document.deltas, settings.seed)
            digest = partial(ours.join_deltas, goal)
            run = partial(translate, source, goal, reads)
            writer = Contender(name, run, document.text, digest)
            run = partial(_with_rosetta, source, goal, reads)
            rivals = [(Contender("llm-rosetta", run, document.text, digest), target(5))]
            yield from compare(document.name, len(reads), writer, rivals, settings)
    yield from _whole_replies(settings)


def translate(source, goal, reads):
    stream, writer = ReplyStream(source), ReplyWriter(goal)
    sent = []
    for read in reads:
        stream.receive_data(read)
        for event in stream.events():
            sent.append(writer.send(event))
    sent.append(writer.close())
    return sent


def _pipeline(source, goal):
    pipeline = ConversionPipeline(_ROSETTA_NAMES[goal], _ROSETTA_NAMES[source])
    pipeline.convert_request({"model": "bench", "max_tokens": 8192, "messages": sdks.MESSAGES})
    return pipeline


def _with_rosetta(source, goal, reads):
    processor = _pipeline(source, goal).create_stream_processor()
    sent = []
    for read in reads:
        data = read.partition(b"data: ")[2]
        if not data.startswith(b"[DONE]"):
            for event in processor.process_chunk(json.loads(data.decode())):
                name = f"event: {event['type']}\n" if goal == "anthropic" else ""
                sent.append(f"{name}data: {json.dumps(event)}\n\n".encode())
    return sent


def _whole_replies(settings):
    yield "\nA reply that is not streamed, from one vendor's body to another's."
    yield comparison_header("a reply")
    for name, source, goal, body in _DIRECTIONS:
        for length in 300, 20_000:
            document = documents.both(length, settings.seed)[0]
            streamed = ours.last_event(ReplyStream(source), body(document.deltas, settings.seed))
            data = json.dumps(streamed.reply.native).encode()
            digest = partial(_text_in, goal)
            writer = Contender(name, partial(_whole, source, goal, data), document.text, digest)
            run = partial(_whole_with_rosetta, _pipeline(source, goal), data)
            rivals = [(Contender("llm-rosetta", run, document.text, digest), None)]
            yield from compare(size(len(data)), 1, writer, rivals, settings)


def _whole(source, goal, data):
    stream = ReplyStream(source)
    stream.receive_data(data)
    stream.receive_eof()
    return ReplyWriter(goal).whole(stream.reply)


def _whole_with_rosetta(pipeline, data):
    return pipeline.convert_response(json.loads(data))


def _text_in(dialect, body):
    return ours.join_deltas(dialect, [json.dumps(body).encode()])
