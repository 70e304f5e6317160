"""Response bodies in the vendors' full shapes, as lists of reads with one event in each."""

import random
import string

from .documents import compact

_ENVELOPE = {
    "id": "chatcmpl-C7dQm2xVb9LrT4kWzY8nHs3JfA6pE",
    "object": "chat.completion.chunk",
    "created": 1760000000,
    "model": "gpt-4o-mini-2024-07-18",
    "service_tier": "default",
    "system_fingerprint": "fp_560af6e559",
}


def plain(index, delta, rng):
    return {"choices": [_choice({"content": delta})]}


def running_usage(index, delta, rng):
    return {**plain(index, delta, rng), "usage": _usage(index + 1)}


def logprobs(index, delta, rng):
    token = {"token": delta, "logprob": -rng.random(), "bytes": list(delta.encode())}
    scores = {"content": [{**token, "top_logprobs": []}], "refusal": None}
    return {"choices": [_choice({"content": delta}, logprobs=scores)]}


def two_choices(index, delta, rng):
    return {"choices": [_choice({"content": delta}, index=index % 2)]}


def reasoning_twice(index, delta, rng):
    return {"choices": [_choice({"reasoning": delta, "reasoning_content": delta})]}


def gateway_model(index, delta, rng):
    return {**plain(index, delta, rng), "model": "openai/gpt"}


def chat_payloads(deltas, seed, shape=plain):
    """The JSON texts of a Chat Completions stream. `shape` gives each delta's own fields."""
    rng = random.Random(seed)
    indexes = range(2 if shape is two_choices else 1)
    opening = {"role": "assistant", "content": "", "refusal": None}

    def payload(**fields):
        padding = "".join(rng.choices(string.ascii_letters, k=rng.randint(1, 15)))
        return compact(
            {**_ENVELOPE, "choices": [], "usage": None, **fields, "obfuscation": padding}
        )

    return [
        *(payload(choices=[_choice(opening, index=index)]) for index in indexes),
        *(payload(**shape(index, delta, rng)) for index, delta in enumerate(deltas)),
        *(payload(choices=[_choice({}, index=index, finish_reason="stop")]) for index in indexes),
        payload(usage=_usage(len(deltas))),
    ]


def chat(deltas, seed, shape=plain):
    payloads = [*chat_payloads(deltas, seed, shape), "[DONE]"]
    return [f"data: {payload}\n\n".encode() for payload in payloads]


def anthropic_tool_call(deltas, seed):
    call = {"type": "tool_use", "id": "toolu_01Vb9LrT4kWzY8nHs3Jf", "name": "save", "input": {}}
    pieces = [{"type": "input_json_delta", "partial_json": delta} for delta in deltas]
    return _anthropic(call, pieces, "tool_use", seed)


def anthropic_text(deltas, seed):
    pieces = [{"type": "text_delta", "text": delta} for delta in deltas]
    return _anthropic({"type": "text", "text": ""}, pieces, "end_turn", seed)


def _anthropic(block, pieces, reason, seed):
    rng = random.Random(seed)
    message = {
        "id": "msg_01Xq7LrT4kWzY8nHs3JfA6pE",
        "type": "message",
        "role": "assistant",
        "model": "bench",
        "content": [],
        "stop_reason": None,
        "stop_sequence": None,
        "usage": {"input_tokens": 20, "output_tokens": 1},
    }
    stop = {"stop_reason": reason, "stop_sequence": None}

    def event(kind, **fields):
        # Anthropic pads each payload with spaces before its last brace.
        payload = compact({"type": kind, **fields})[:-1] + " " * rng.randrange(16) + "}"
        return f"event: {kind}\ndata: {payload}\n\n".encode()

    return [
        event("message_start", message=message),
        event("content_block_start", index=0, content_block=block),
        *(event("content_block_delta", index=0, delta=piece) for piece in pieces),
        event("content_block_stop", index=0),
        event("message_delta", delta=stop, usage={"output_tokens": len(pieces)}),
        event("message_stop"),
    ]


def cut(body, read_size):
    return [body[at : at + read_size] for at in range(0, len(body), read_size)]


def _choice(delta, index=0, logprobs=None, finish_reason=None):
    return {"index": index, "delta": delta, "logprobs": logprobs, "finish_reason": finish_reason}


def _usage(tokens):
    return {"prompt_tokens": 20, "completion_tokens": tokens, "total_tokens": 20 + tokens}
