"""Writes small response bodies in each wire format."""

import json
import struct
import zlib


def sse(*payloads):
    lines = [payload if isinstance(payload, str) else json.dumps(payload) for payload in payloads]
    return "".join(f"data: {line}\n\n" for line in lines).encode()


def ndjson(*payloads):
    return "".join(f"{json.dumps(payload)}\n" for payload in payloads).encode()


def frame(payload, headers=b""):
    prelude = struct.pack(">II", len(headers) + len(payload) + 16, len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return message + struct.pack(">I", zlib.crc32(message))


def string_headers(headers):
    return b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in headers.items()
    )


def eventstream(*events):
    """Each event is `{name: payload}`, as boto3 gives it."""
    return b"".join(
        frame(
            json.dumps(payload).encode(),
            string_headers({":event-type": name, ":message-type": "event"}),
        )
        for event in events
        for name, payload in event.items()
    )


def chunk(delta=None, finish=None, index=0, **fields):
    choice = {"index": index, "delta": delta or {}, "finish_reason": finish}
    return {"id": "c1", "object": "chat.completion.chunk", "choices": [choice], **fields}


def call_chunk(arguments=None, name=None, **labels):
    return chunk({"tool_calls": [{**labels, "function": {"name": name, "arguments": arguments}}]})


def chat(*deltas, finish="stop"):
    usage = {"prompt_tokens": 3, "completion_tokens": 5}
    chunks = [chunk({"content": delta}) for delta in deltas]
    return sse(*chunks, chunk(finish=finish), {"choices": [], "usage": usage}, "[DONE]")


def message(*events, stop="end_turn"):
    """The payloads of an Anthropic message around these events."""
    start = {"id": "m1", "content": [], "usage": {"input_tokens": 3, "output_tokens": 1}}
    return [
        {"type": "message_start", "message": start},
        *events,
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 5}},
        {"type": "message_stop"},
    ]


def block(index, opening, *deltas, **stop):
    return [
        {"type": "content_block_start", "index": index, "content_block": opening},
        *[{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas],
        {"type": "content_block_stop", "index": index, **stop},
    ]


def text_block(index, *texts, **stop):
    deltas = [{"type": "text_delta", "text": text} for text in texts]
    return block(index, {"type": "text", "text": ""}, *deltas, **stop)


def tool_block(index, name, *pieces, **stop):
    deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
    opening = {"type": "tool_use", "id": f"t{index}", "name": name, "input": {}}
    return block(index, opening, *deltas, **stop)


def candidate(*parts, **fields):
    return {"candidates": [{"content": {"role": "model", "parts": list(parts)}, **fields}]}


def response_event(kind, **fields):
    return {"type": f"response.{kind}", **fields}


def step(index, opening, *deltas):
    return [
        {"event_type": "step.start", "index": index, "step": opening},
        *[{"event_type": "step.delta", "index": index, "delta": delta} for delta in deltas],
        {"event_type": "step.stop", "index": index},
    ]


def gemini_turn(text, token=None):
    candidate = {"content": {"parts": [{"text": text}]}, "finishReason": "STOP"}
    if token:
        candidate |= {"finishReason": "CONTINUATION", "continuationToken": token}
    usage = {"promptTokenCount": 10, "candidatesTokenCount": 2, "totalTokenCount": 12}
    return sse({"candidates": [candidate], "usageMetadata": usage})


def anthropic_turn(text, stop_reason):
    return sse(
        {"type": "message_start", "message": {"id": "m1", "usage": {"input_tokens": 10}}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop_reason}},
        {"type": "message_stop"},
    )
