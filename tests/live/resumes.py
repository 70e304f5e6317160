"""Cuts real streams, and counts how many come out as the uncut one does.

python -m tests.live.resumes
"""

import collections
import os
import random

import attrs
import httpx2
from attrs.validators import max_len, min_len

from streamfold import Model, StreamfoldError
from streamfold_io.sync import stream_object, stream_reply
from streamfold_io.transport import Response

TEXT_PROMPT = "Name the capital of France, and say in one sentence what it is known for."
OBJECT_PROMPT = "Give three big cities as JSON."
CUTS = 4


@attrs.frozen
class City:
    name: str = attrs.field(validator=max_len(20))


@attrs.frozen
class Cities:
    cities: list[City] = attrs.field(validator=[min_len(3), max_len(3)])


@attrs.define
class CuttingTransport:
    """Drops the first response after so many bytes."""

    client: httpx2.Client
    cut: int | None = None
    received: int = 0
    failures = (httpx2.RequestError, OSError)

    def send(self, attempt):
        request = self.client.build_request(
            "POST", attempt.url, headers=attempt.headers, content=attempt.body
        )
        response = self.client.send(request, stream=True)
        cut, self.cut = self.cut, None
        chunks = self._read(response, cut)
        return Response(response.status_code, response.headers, chunks, response.close)

    def _read(self, response, cut):
        for chunk in response.iter_bytes():
            if cut is not None and self.received + len(chunk) > cut:
                yield chunk[: cut - self.received]
                raise ConnectionResetError("cut")
            self.received += len(chunk)
            yield chunk


def models(ollama_url, llama_url):
    llama = Model("openai-chat", "smol", base_url=f"{llama_url}/v1")
    return {
        "Ollama, open template": Model("ollama", "smol-open", base_url=ollama_url),
        "Ollama, closed template": Model("ollama", "smol", base_url=ollama_url),
        "llama.cpp, prefill declared": llama.with_rules(prefill="continued"),
        "llama.cpp, nothing declared": llama,
    }


def ask(model, schema, cut=None, max_tokens=120, **keywords):
    """The text or the object (or else the error), whether it started again, and the bytes read."""
    with httpx2.Client(timeout=120, trust_env=False) as client:
        transport = CuttingTransport(client, cut)
        options = {"temperature": 0, "max_tokens": max_tokens}
        keywords |= {"model": model, "options": options, "client": transport}
        if schema is None:
            stream = stream_reply(messages=TEXT_PROMPT, **keywords)
        else:
            stream = stream_object(messages=OBJECT_PROMPT, schema=schema, **keywords)
        try:
            was_reset = "reset" in [event.type for event in stream]
            result = stream.result().text if schema is None else stream.result()
        except StreamfoldError as error:
            return error, False, transport.received
        return result, was_reset, transport.received


def verdict(result, was_reset, uncut):
    if isinstance(result, StreamfoldError):
        return type(result).__name__
    way = "started again" if was_reset else "went on"
    return f"{way}, {'equal' if result == uncut else 'different'}"


def main():
    urls = [os.environ[f"STREAMFOLD_LIVE_{name}"] for name in ("OLLAMA", "LLAMA")]
    shares = random.Random(1)
    for name, model in models(*urls).items():
        for schema in (None, Cities):
            uncut, _, size = ask(model, schema)
            print(f"{name}, {'object' if schema else 'text'}: {uncut!r}")
            drops = [
                {"cut": int(size * shares.uniform(0.1, 0.8)), "resumes": 1} for _ in range(CUTS)
            ]
            limits = [{"max_tokens": tokens, "resumes": 9} for tokens in (7, 13)]
            for kind, trials in (("drops", drops), ("token limits", limits)):
                outcomes = [ask(model, schema, **trial) for trial in trials]
                counts = collections.Counter(verdict(*each[:2], uncut) for each in outcomes)
                print(f"  {kind}: {dict(counts)}", flush=True)


if __name__ == "__main__":
    main()
