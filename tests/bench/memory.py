"""What a stream holds, by tracemalloc, and the cost of feeding it a whole body at once."""

import gc
import json
import tracemalloc
from functools import partial
from typing import Any

from streamfold import ObjectStream, ReplyStream

from . import bodies, documents, ours
from .linear import GROWTH_HEADER, growth_cells
from .report import figure, header, row, size, verdict
from .timing import Contender, check, race

_STREAMS = {
    "`ReplyStream`": partial(ReplyStream, "openai-chat"),
    "`ObjectStream`": partial(ObjectStream, Any, dialect="openai-chat"),
}


def memory(settings):
    sizes = (5_000, 50_000) if settings.quick else (20_000, 200_000)
    yield "Streams of OpenAI chunks. Bytes held are counted just before the finish reason."
    yield from _held(sizes[1], settings)
    yield from _whole_body(sizes, settings)
    yield from _idle(settings)


def _held(length, settings):
    yield header("Stream", "Input", "Held", "Of which the value", "The rest, to the text", "Target")
    for document in documents.both(length, settings.seed):
        reads = bodies.chat(document.deltas, settings.seed)
        text_size = len(document.text.encode())
        _, value_size = _measure(partial(json.loads, document.text))
        for name, make in _STREAMS.items():
            make()
            stream, held = _measure(partial(_fed, make, reads[:-3]))
            finish = _reader(name, lambda stream=stream: stream, reads[-3:], document)
            check(finish, finish.run())
            built = value_size if isinstance(stream, ObjectStream) else 0
            ratio = (held - built) / text_size
            given = f"{document.name}, {size(text_size)}"
            goal = verdict("under 10x", ratio < 10)
            yield row(name, given, size(held), size(built), f"{figure(ratio)}x", goal)


def _whole_body(sizes, settings):
    yield header("The whole body in one read, an event", "Input", *map(size, sizes), *GROWTH_HEADER)
    for make_document in (documents.records, documents.string):
        pair = [make_document(length, settings.seed) for length in sizes]
        whole = [[b"".join(bodies.chat(document.deltas, settings.seed))] for document in pair]
        for name, make in _STREAMS.items():
            contenders = list(map(partial(_reader, name, make), whole, pair))
            times = race(contenders, settings)
            small, large = (t / len(each.deltas) for t, each in zip(times, pair, strict=True))
            yield row(name, pair[0].name, *growth_cells(small, large))


def _idle(settings):
    count = 200
    reads = bodies.chat(documents.records(300, settings.seed).deltas, settings.seed)
    yield header("Idle stream", "New", "After 20 events", "Target")
    for name, make in _STREAMS.items():
        new, begun = (
            _measure(partial(_many_fed, count, make, fed))[1] / count for fed in ([], reads[:20])
        )
        yield row(name, size(new), size(begun), verdict("under 10 KB", max(new, begun) < 10_000))


def _reader(name, make, reads, document):
    return Contender(name, lambda: ours.last_event(make(), reads).reply.text, document.text)


def _fed(make, reads):
    stream = make()
    for read in reads:
        stream.receive_data(read)
        list(stream.events())
    return stream


def _many_fed(count, make, reads):
    return [_fed(make, reads) for _ in range(count)]


def _measure(build):
    """What `build` returns, and the bytes that stay allocated while that lives."""
    tracemalloc.start()
    try:
        built = build()
        gc.collect()
        return built, tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
