"""Peers that never stop. `python -m tests.support.endless NAME` meets one under a 2 GB cap."""

import itertools
import sys
from typing import Any

from streamfold import Invalid, JSONSplitter, LimitError, ObjectStream, ReplyStream, SSEParser

from .wire import call_chunk, chunk, sse


def forever(opening, piece):
    return lambda: itertools.chain([opening], itertools.repeat(piece))


def numbered(make):
    return lambda: (sse(make(number)) for number in itertools.count())


def chat():
    return ReplyStream("openai-chat")


def text():
    return ObjectStream(Any, dialect="text")


KB = 1024
ENDLESS = {
    "line": ("max_event_bytes", SSEParser, forever(b"data: ", b"x" * 4 * KB)),
    "data lines": ("max_event_bytes", chat, forever(b"", (b"data: " + b"x" * 60 + b"\n") * KB)),
    "json value": ("max_event_bytes", JSONSplitter, forever(b'["', b"x" * 4 * KB)),
    "text": ("max_reply_bytes", chat, forever(b"", sse(chunk({"content": "x" * 64 * KB})))),
    "wide text": ("max_reply_bytes", chat, forever(b"", sse(chunk({"content": "🍋" * 4 * KB})))),
    "wide string": ("max_reply_bytes", text, forever(b'"', "🍋".encode() * 4 * KB)),
    "thought": ("max_reply_bytes", text, forever(b"<think>", b"x" * 64 * KB)),
    "native data": ("max_reply_bytes", chat, forever(b"", sse(chunk({"notes": [{}] * KB})))),
    "nesting": ("max_depth", text, forever(b"", b"[" * KB)),
    "digits": ("max_number_digits", text, forever(b"", b"1" * KB)),
    "choices": ("max_choices", chat, numbered(lambda n: chunk(index=n))),
    "calls": ("max_tool_calls", chat, numbered(lambda n: call_chunk("{}", "f", index=n))),
    "unknown events": ("max_parts", chat, numbered(lambda n: {"type": "novel"})),
}


def first_limit(machine, chunks):
    try:
        for data in chunks:
            machine.receive_data(data)
            for event in machine.events():
                if isinstance(event, Invalid):
                    raise event.error
    except LimitError as error:
        return error.limit


if __name__ == "__main__":
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (2 * KB**3, 2 * KB**3))
    _, make_machine, make_chunks = ENDLESS[sys.argv[1]]
    print(first_limit(make_machine(), make_chunks()))
