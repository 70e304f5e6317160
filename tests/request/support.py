"""Conversations and shortcuts that the request tests share."""

import contextlib
import functools
import json

import attrs

from streamfold import Model, ReplyStream, StreamfoldError
from tests.support.dialects import DIALECTS
from tests.support.searching import values_at

QUESTION = {"role": "user", "content": "Weather in Oslo?"}


@attrs.frozen
class Place:
    city: str
    days: int = 1


def model_of(dialect, name="m", **settings):
    needed = DIALECTS[dialect].model_keywords if dialect in DIALECTS else {}
    return Model(dialect, name, **needed | settings)


def body_of(model, messages=(QUESTION,), options=None, **target):
    model = model_of(model) if isinstance(model, str) else model
    return json.loads(model.request(messages, options, **target).body)


def read_reply(dialect, *payloads):
    stream = ReplyStream(dialect)
    for payload in payloads:
        stream.receive_payload(payload)
    stream.receive_eof()
    *_, done = stream.events()
    return done.reply


def chat_reply(*deltas):
    chunks = [{"choices": [{"delta": delta}]} for delta in deltas]
    return read_reply("openai-chat", *chunks, {"choices": [{"delta": {}, "finish_reason": "stop"}]})


def responses_reply(*items):
    body = {"object": "response", "status": "completed", "output": list(items)}
    return read_reply("openai-responses", body)


def claude_reply(*blocks, stop_reason="end_turn"):
    body = {"type": "message", "role": "assistant", "content": list(blocks)}
    return read_reply("anthropic", body | {"stop_reason": stop_reason})


def results_for(reply):
    return [
        {"role": "tool", "tool_call_id": call.id, "content": f"result {number}"}
        for number, call in enumerate(reply.tool_calls)
    ]


@functools.cache
def fold(recording, share=1.0):
    stream = ReplyStream(recording.dialect)
    body = recording.body
    with contextlib.suppress(StreamfoldError):
        stream.receive_data(body[: int(len(body) * share)])
        stream.receive_eof()
        list(stream.events())
    return stream.reply


def next_request(dialect, reply):
    # OpenAI's own Chat endpoint has no reasoning to take back, so Chat goes to a compatible.
    model = Model(dialect, "m", base_url="https://compatible.test")
    return body_of(model, [QUESTION, reply, *results_for(reply), QUESTION])


def system_text(body):
    texts = values_at(body, "content", "text", "system", "instructions", "system_instruction")
    return "".join(text for text in texts if isinstance(text, str) and text != QUESTION["content"])
