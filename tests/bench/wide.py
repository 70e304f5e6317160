"""Everything off the main path: dialects, adapters, schemas, odd documents and the CLI."""

import asyncio
import importlib.util
import json
import re
import tempfile
from functools import partial
from pathlib import Path

import attrs
import jsonschema
import trio

import streamfold_io.asyncio
import streamfold_io.sync
import streamfold_io.trio
from streamfold import ReplyStream, TextDelta, as_schema
from tests.support.shared import Recording, recording_paths

from . import bodies, documents, ours, partials, replies, sdks
from .first_call import whole_object
from .network import join_text
from .report import compare, comparison_header, duration, header, row, size, target
from .schemas import TABLE_SCHEMAS
from .startup import run_python
from .timing import Contender, children_time, race


def wide(settings):
    for table in (dialects, adapters, schemas, odd_documents, command_line):
        yield from table(settings)


def dialects(settings):
    by_dialect = {}
    for recording in map(Recording, recording_paths()):
        if recording.expected["outcome"] == "complete":
            by_dialect.setdefault(recording.dialect, []).append(recording)
    if not by_dialect:
        yield "Dialects are skipped: the third-party recordings are not in `../shared`."
        return
    yield "Recorded streams are short, so each stream's start and end weigh on its events."
    yield header("Dialect", "Complete recordings", "Events", "A stream", "An event", "MB a second")
    for dialect, recordings in by_dialect.items():
        streams = [_event_by_event(recording) for recording in recordings]
        contender = Contender(
            dialect,
            partial(_fold_all, dialect, streams),
            [[choice["text"] for choice in each.expected["choices"]] for each in recordings],
            lambda ends: [[choice.text for choice in end.reply.choices] for end in ends],
        )
        [seconds] = race([contender], settings)
        events = sum(map(len, streams))
        rate = sum(len(recording.body) for recording in recordings) / seconds / 1e6
        costs = duration(seconds / len(streams)), duration(seconds / events)
        yield row(dialect, len(streams), events, *costs, f"{rate:.0f}")


def _fold_all(dialect, streams):
    return [ours.last_event(ReplyStream(dialect), reads) for reads in streams]


def _event_by_event(recording):
    body = recording.body
    match recording.path.suffix:
        case ".eventstream":
            frames = []
            while length := int.from_bytes(body[:4]):
                frames.append(body[:length])
                body = body[length:]
            return frames
        case ".ndjson":
            return body.splitlines(keepends=True)
    return [read for read in re.split(rb"(?<=\n\n)|(?<=\r\n\r\n)|(?<=\n,)", body) if read]


def adapters(settings):
    document = documents.records(20_000, settings.seed)
    reads = bodies.chat(document.deltas, settings.seed)

    def drive_sync():
        stream = streamfold_io.sync.drive(ReplyStream("openai-chat"), reads)
        return "".join([event.delta for event in stream if isinstance(event, TextDelta)])

    async def drive(adapter):
        return await join_text(adapter.drive(ReplyStream("openai-chat"), sdks.one_by_one(reads)))

    async def call(adapter):
        async with sdks.mock_async_client(reads) as client:
            keywords = {"model": sdks.MOCK_MODEL, "messages": sdks.MESSAGES, "client": client}
            return await join_text(adapter.stream_reply(**keywords))

    runs = {
        "no adapter": partial(ours.join_deltas, "openai-chat", reads),
        "sync `drive`": drive_sync,
        "asyncio `drive`": lambda: asyncio.run(drive(streamfold_io.asyncio)),
        "trio `drive`": partial(trio.run, drive, streamfold_io.trio),
        "sync `stream_reply`": partial(replies.text_over_http, sdks.mock_client(reads)),
        "asyncio `stream_reply`": lambda: asyncio.run(call(streamfold_io.asyncio)),
        "trio `stream_reply`": partial(trio.run, call, streamfold_io.trio),
    }
    times = race([Contender(name, run, document.text) for name, run in runs.items()], settings)
    yield header("Adapter, on a list or a mock transport", "An event")
    for name, seconds in zip(runs, times, strict=True):
        yield row(name, duration(seconds / len(reads)))


def schemas(settings):
    pair = [documents.records(length, settings.seed) for length in (300, 20_000)]
    yield header("Schema, text in one read", "First call, 300 B", "Later, 300 B", "Later, 20 KB")
    for name in TABLE_SCHEMAS:
        arguments = "-m", f"{__package__}.first_call", name, str(settings.seed)
        first = min(float(run_python(*arguments)) for _ in range(1 if settings.quick else 3))
        later = race([whole_object(name, document) for document in pair], settings)
        yield row(name, *map(duration, [first, *later]))

    document = pair[1]
    validator = jsonschema.Draft202012Validator(TABLE_SCHEMAS["JSON Schema"])

    def with_jsonschema():
        validator.validate(value := json.loads(document.text))
        return value

    rivals = [(Contender("jsonschema", with_jsonschema, document.value), target(10))]
    validate = partial(as_schema(TABLE_SCHEMAS["JSON Schema"]).validate, document.text)
    stream = attrs.evolve(whole_object("JSON Schema", document), name="the same in `ObjectStream`")
    yield comparison_header("a document")
    for contender in (Contender("a dict schema's `validate`", validate, document.value), stream):
        yield from compare("20 KB", 1, contender, rivals, settings)


def odd_documents(settings):
    seed = settings.seed
    yield comparison_header("a delta")
    odd = [documents.nested(180, seed), documents.cjk(7_000, seed)]
    for document in [*odd, documents.cjk(3_300, seed, escaped=True)]:
        rivals = [(peer, None) for peer in partials.peers(document)]
        parser = partials.reading(document)
        yield from compare(document.name, len(document.deltas), parser, rivals, settings)

    # At one parse for each delta, jiter would take minutes over these.
    long, short = documents.numbers(100_000, seed), documents.numbers(20_000, seed)
    for document, parser in [(long, partials.unread(long)), (short, partials.reading(short))]:
        rivals = [(partials.peers(document)[1], None)]
        yield from compare(document.name, len(document.deltas), parser, rivals, settings)

    yield comparison_header("an event")
    small = attrs.evolve(documents.records(300, seed), name="a 300-byte object")
    yield from replies.compare_object(small, settings)


def command_line(settings):
    if importlib.util.find_spec("streamfold_io.cli") is None:
        yield "\nThe CLI is skipped: `streamfold_io.cli` is not installed."
        return
    entry = "import sys; from streamfold_io.cli import main; sys.exit(main())"
    yield header("`streamfold read`, start included", "Events", "Cost")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "body.sse")
        for length in (300, 200_000):
            document = documents.records(length, settings.seed)
            reads = bodies.chat(document.deltas, settings.seed)
            body_size = path.write_bytes(b"".join(reads))
            run = partial(run_python, "-c", entry, "read", str(path), "--dialect", "openai-chat")
            contender = Contender("the CLI", run, document.text, str.strip)
            [seconds] = race([contender], settings, clock=children_time)
            yield row(f"a body of {size(body_size)}", len(reads), duration(seconds))
