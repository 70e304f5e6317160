"""From a vendor's bytes to deltas and objects, beside hand-written loops and the SDKs."""

import re
from contextlib import suppress
from functools import partial

from streamfold import ReplyStream, StreamfoldError, TextDelta
from streamfold_io.sync import stream_reply
from tests.support.shared import Recording, recording_paths

from . import bodies, documents, ours, sdks
from .loops import hand_written, loop_with_logprobs, only_decode
from .report import compare, comparison_header, target
from .schemas import Essay, Table
from .timing import Contender

_CHAT = '`ReplyStream("openai-chat")`'
_HELPER_TARGET = target(20, interpreted=5)
_RECORDED_TARGETS = {"openai-chat": 2.5, "openai-responses": 2, "anthropic": 2}
_SHAPES = {
    "running usage": bodies.running_usage,
    "logprobs": bodies.logprobs,
    "two choices in turn": bodies.two_choices,
    "reasoning under two names": bodies.reasoning_twice,
}


def replies(settings):
    yield "20 KB documents, one event per read. The SDKs' costs include httpx2 on a mock transport."
    yield comparison_header("an event")
    for compare_one in (compare_text, compare_object, compare_tool_call):
        for document in documents.both(20_000, settings.seed):
            yield from compare_one(document, settings)


def unkind(settings):
    yield (
        "Chat chunks that differ in more than their delta and padding. The loops take only the "
        "text, while streamfold also keeps the usage, the logprobs and each choice."
    )
    yield comparison_header("an event")
    document = documents.records(20_000, settings.seed)
    for name, shape in _SHAPES.items():
        reads = bodies.chat(document.deltas, settings.seed, shape)
        targets = [None, target(1) if shape is bodies.two_choices else None, None]
        rivals = list(zip(hand_written(reads, document.text), targets, strict=True))
        yield from compare(name, len(reads), _chat(reads, document), rivals, settings)

    plain = bodies.chat(document.deltas, settings.seed, bodies.gateway_model)
    escaped = [read.replace(b"openai/gpt", rb"openai\/gpt") for read in plain]
    for name, reads in (("model `openai/gpt`", plain), (r"model `openai\/gpt`", escaped)):
        rivals = [(hand_written(reads, document.text)[1], target(1))]
        yield from compare(name, len(reads), _chat(reads, document), rivals, settings)

    reads = bodies.chat(document.deltas, settings.seed, bodies.logprobs)
    expected = document.text, document.deltas

    def tokens(result):
        return result[0], [entry["token"] for entry in result[1]]

    loop = Contender(
        "loop on orjson, keeping them", partial(loop_with_logprobs, reads), expected, tokens
    )
    stream = Contender(
        "the same, and reading them", partial(ours.with_logprobs, reads), expected, tokens
    )
    yield from compare("logprobs", len(reads), stream, [(loop, target(1))], settings)


def recorded(settings):
    yield (
        "Recorded streams, each in one read, faults included. Most have under 30 payloads, so the "
        "start and the end of a stream weigh less in the largest."
    )
    yield comparison_header("a payload")
    for dialect in _RECORDED_TARGETS:
        recordings = [Recording(path) for path in recording_paths(dialect)]
        if not recordings:
            yield "Skipped: the third-party recordings are not in `../shared`."
            return
        largest = sorted(recordings, key=lambda each: len(each.body))[-10:]
        yield from _compare_recorded(f"{len(recordings)} recordings", recordings, settings)
        yield from _compare_recorded("the 10 largest", largest, settings)


def _compare_recorded(given, recordings, settings):
    dialect = recordings[0].dialect
    whole = [recording.body for recording in recordings]
    expected = ["".join(c["text"] for c in each.expected["choices"][:1]) for each in recordings]
    stream = Contender(
        f'`ReplyStream("{dialect}")`', partial(_read_whole, dialect, whole), expected
    )
    count = sum(len(re.findall(rb"(?m)^data: ?\{", body)) for body in whole)
    peer = Contender("only `json.loads`", partial(only_decode, whole), count)
    yield from compare(given, count, stream, [(peer, target(_RECORDED_TARGETS[dialect]))], settings)


def _read_whole(dialect, whole):
    texts = []
    for body in whole:
        stream = ReplyStream(dialect)
        with suppress(StreamfoldError):
            ours.last_event(stream, [body])
        texts.append(stream.reply.text)
    return texts


def compare_text(document, settings):
    reads = bodies.chat(document.deltas, settings.seed)
    text = document.text
    client = sdks.openai_client(reads)
    helper = Contender("openai `stream()`", partial(sdks.openai_text, client), text)
    chunks = Contender("openai `create(stream=True)`", partial(sdks.openai_chunks, client), text)
    loops = zip(hand_written(reads, text), [target(2), target(1), None], strict=True)
    rivals = [*loops, (helper, _HELPER_TARGET)]
    yield from compare(document.name, len(reads), _chat(reads, document), rivals, settings)

    run = partial(text_over_http, sdks.mock_client(reads))
    adapter = Contender("`stream_reply` on the same transport", run, text)
    yield from compare(
        document.name, len(reads), adapter, [(helper, None), (chunks, None)], settings
    )


def compare_object(document, settings):
    reads = bodies.chat(document.deltas, settings.seed)
    schema = Table if "rows" in document.value else Essay
    expected = document.value, schema.model_validate(document.value)
    run = partial(ours.read_object, schema, "openai-chat", reads)
    stream = Contender("`ObjectStream`, reading every value", run, expected)
    run = partial(sdks.openai_object, sdks.openai_client(reads), schema)
    helper = Contender("openai `stream(response_format=...)`", run, expected)
    yield from compare(document.name, len(reads), stream, [(helper, _HELPER_TARGET)], settings)


def compare_tool_call(document, settings):
    reads = bodies.anthropic_tool_call(document.deltas, settings.seed)
    client = sdks.anthropic_client(reads)
    run = partial(ours.join_deltas, "anthropic", reads)
    stream = Contender('`ReplyStream("anthropic")`, tool arguments', run, document.text)
    run = partial(sdks.anthropic_arguments, client)
    helper = Contender("anthropic `stream()`", run, document.text)
    yield from compare(document.name, len(reads), stream, [(helper, _HELPER_TARGET)], settings)

    run = partial(ours.read_arguments, "anthropic", reads)
    stream = Contender("the same, reading every preview", run, document.value)
    run = partial(sdks.anthropic_previews, client)
    helper = Contender("anthropic `stream()`, reading `snapshot`", run, document.value)
    yield from compare(document.name, len(reads), stream, [(helper, None)], settings)


def text_over_http(client):
    with stream_reply(model=sdks.MOCK_MODEL, messages=sdks.MESSAGES, client=client) as stream:
        return "".join([event.delta for event in stream if isinstance(event, TextDelta)])


def _chat(reads, document):
    return Contender(_CHAT, partial(ours.join_deltas, "openai-chat", reads), document.text)
