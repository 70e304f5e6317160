"""Whether the cost of a delta stays flat as the document grows tenfold."""

import itertools
import operator
from typing import Any

from streamfold import Item, ObjectStream, Partial, ReplyStream, SSEParser, apply_patch

from . import bodies, documents, ours
from .report import duration, figure, header, row, size, verdict
from .timing import Contender, race

TOKENS_A_SECOND = 600
FRAMES_A_SECOND = 30
GROWTH_HEADER = ("Growth", "Target")
_WATCHED = {"records": "rows[*]", "string": "body"}


def linear(settings):
    sizes = (20_000, 200_000) if settings.quick else (200_000, 2_000_000)
    yield (
        f'`ObjectStream(Any, dialect="text")`, cost per delta. Frames come {FRAMES_A_SECOND} times '
        f"a second while tokens come at {TOKENS_A_SECOND} a second. Reading a value copies what "
        "is still open, so that cost grows with the document; a patch does not."
    )
    yield header("Partials", "Input", *map(size, sizes), *GROWTH_HEADER)
    for make in (documents.records, documents.string):
        pair = [make(length, settings.seed) for length in sizes]
        for mode in (_unread, _read_each_frame, _patched_each_frame, _watched):
            contenders = [mode(document) for document in pair]
            times = race(contenders, settings, fewest_rounds=1, patience=2.5)
            small, large = (t / len(each.deltas) for t, each in zip(times, pair, strict=True))
            cells = growth_cells(small, large, has_target=mode is not _read_each_frame)
            yield row(contenders[0].name, pair[0].name, *cells)
    yield from _one_huge_event(settings)


def growth_cells(small, large, has_target=True):
    goal = verdict("within a third", large / small <= 4 / 3) if has_target else ""
    return duration(small), duration(large), f"{figure(large / small)}x", goal


def _unread(document):
    reads = _reads(document)
    return Contender(
        "not read",
        lambda: ours.last_event(ObjectStream(Any, dialect="text"), reads).value,
        document.value,
    )


def _read_each_frame(document):
    frames = _frames(document)

    def run():
        for latest in _latest_of_each(frames):
            value = latest.value
        return value

    return Contender("`value` each frame", run, document.value)


def _patched_each_frame(document):
    frames = _frames(document)

    def run():
        patches = []
        sent = None
        for latest in _latest_of_each(frames):
            patches.append(latest.patch(since=sent))
            sent = latest
        return patches

    return Contender("`patch` each frame", run, document.value, _rebuild)


def _rebuild(patches):
    """Merges each run of appends: applied one by one, they would copy the string each time."""
    operations = []
    runs = itertools.groupby(itertools.chain(*patches), operator.itemgetter("op", "path"))
    for (op, path), run in runs:
        if op == "append":
            run = [{"op": op, "path": path, "value": "".join(each["value"] for each in run)}]
        operations += run
    return apply_patch(None, operations)


def _watched(document):
    reads = _reads(document)
    path = _WATCHED[document.name]

    def run():
        stream = ObjectStream(Any, dialect="text", watch=[path])
        values = []
        for read in reads:
            stream.receive_data(read)
            for event in stream.events():
                if isinstance(event, Item):
                    values.append(event.value)
        ours.last_event(stream, [])
        return values

    expected = document.value.get("rows") or [document.value["body"]]
    return Contender(f"`watch` on `{path}`", run, expected)


def _latest_of_each(frames):
    stream = ObjectStream(Any, dialect="text")
    latest = None
    for reads in frames:
        for read in reads:
            stream.receive_data(read)
            for event in stream.events():
                if isinstance(event, Partial):
                    latest = event
        yield latest
    ours.last_event(stream, [])


def _reads(document):
    return [delta.encode() for delta in document.deltas]


def _frames(document):
    return bodies.cut(_reads(document), TOKENS_A_SECOND // FRAMES_A_SECOND)


def _one_huge_event(settings):
    text = "iVBORw0KGgo" * (45_000_000 // 11)
    reads = bodies.cut(b"".join(bodies.chat([text], settings.seed)), 4096)
    payload = bodies.chat_payloads([text], settings.seed)[1]

    def fold():
        return ours.last_event(ReplyStream("openai-chat"), reads).reply.text

    contenders = [
        Contender("`SSEParser`", lambda: ours.all_events(SSEParser(), reads)[1].data, payload),
        Contender('`ReplyStream("openai-chat")`', fold, text),
    ]
    yield header("One 45 MB event in 4 KB reads", "Cost", "Target")
    for contender, seconds in zip(contenders, race(contenders, settings), strict=True):
        yield row(contender.name, duration(seconds), verdict("under 1 s", seconds < 1))
