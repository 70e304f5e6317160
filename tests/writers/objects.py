"""Events for an `ObjectWriter`, and what the clients of its formats make of its output."""

import dataclasses
import json
from typing import Any

import jiter

from streamfold import (
    Model,
    ObjectStream,
    SSEParser,
    apply_patch,
    parse_pointer,
)
from tests.support.feeding import run
from tests.support.wire import chat

FORMATS = ["patches", "ag-ui", "vercel-object"]
FAILED = object()


@dataclasses.dataclass
class Row:
    name: str
    note: str = "none"


def events_of(text, schema=Any, size=1, **keywords):
    chunks = [text[at : at + size].encode() for at in range(0, len(text), size)]
    return run(ObjectStream(schema, dialect="text", **keywords), chunks).events


def strict_events_of(text, schema):
    """The events of an answer to OpenAI's strict mode, which wraps roots and requires nulls."""
    model = Model("openai-chat", "m", base_url="https://api.openai.com/v1", api_key="k")
    rewrite = model.request("?", schema=schema).rewrite
    stream = ObjectStream(schema, dialect="openai-chat", rewrite=rewrite)
    return run(stream, chat(*text)).events


def frames(body):
    events = run(SSEParser(), body).events
    return [(event.event, json.loads(event.data)) for event in events if hasattr(event, "data")]


class Client:
    """What a client of each format shows, and what it takes for the outcome."""

    def __init__(self, format):
        self.read = getattr(self, "read_" + format.replace("-", "_"))
        self.shown = None
        self.outcome = FAILED
        self.text = b""

    def read_patches(self, data):
        for name, fields in frames(data):
            if name == "patch":
                self.shown = apply_patch(self.shown, fields["operations"])
            elif name == "reset":
                self.shown = None
            elif name == "done" and fields["valid"]:
                self.outcome = fields["value"]

    def read_ag_ui(self, data):
        for _, event in frames(data):
            if event["type"] == "STATE_SNAPSHOT":
                self.shown = event["snapshot"]
            elif event["type"] == "RUN_FINISHED":
                self.outcome = self.shown
            for operation in event.get("delta", ()):
                self.apply_standard(**operation)

    def apply_standard(self, op, path, value):
        assert op in ("add", "replace")
        parent, (*steps, last) = self.shown, parse_pointer(path)
        for step in steps:
            parent = parent[int(step) if isinstance(parent, list) else step]
        if isinstance(parent, dict):
            assert op == "add" or last in parent
            parent[last] = value
        else:
            parent[int(last) : int(last) + (op == "replace")] = [value]

    def read_vercel_object(self, data):
        # Like useObject, this takes whatever it can repair.
        self.text += data
        try:
            self.shown = self.outcome = jiter.from_json(self.text, partial_mode="trailing-strings")
        except ValueError:
            self.outcome = FAILED


def outcome(format, body):
    if format == "vercel-object":
        try:
            return json.loads(body)
        except ValueError:
            return FAILED
    client = Client(format)
    client.read(body)
    return client.outcome


def same(left, right):
    return json.dumps(left, sort_keys=True) == json.dumps(right, sort_keys=True)
