"""Takes a recording apart into its payloads, and puts payloads back into a body."""

import json
import re

from streamfold import EventStreamParser

from .dialects import DIALECTS
from .feeding import run


def payloads_of(recording):
    body = recording.body
    match recording.path.suffix:
        case ".json":
            return json.loads(body)
        case ".ndjson":
            return [json.loads(line) for line in body.splitlines() if line.strip()]
        case ".eventstream":
            frames = run(EventStreamParser(), body).events
            return [{frame.headers[":event-type"]: json.loads(frame.payload)} for frame in frames]
    starts = re.finditer(r"^(?:\s*data: ?)?(?=\{)", body.decode(), re.MULTILINE)
    return [json.JSONDecoder().raw_decode(start.string, start.end())[0] for start in starts]


def body_of(dialect, payloads):
    return DIALECTS[dialect].write_body(*payloads)
