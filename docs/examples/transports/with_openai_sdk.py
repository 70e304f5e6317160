"""Fold the chunks of the openai SDK, which keeps its own credentials, retries and time-outs."""

from collections.abc import Iterator

import openai

from streamfold import ReplyEvent, ReplyStream
from streamfold_io.sync import drive


def ask(client: openai.OpenAI, model: str, prompt: str) -> Iterator[ReplyEvent]:
    with client.chat.completions.create(
        model=model,
        messages=[{"role": "user", "content": prompt}],
        stream=True,
        stream_options={"include_usage": True},
    ) as chunks:
        yield from drive(ReplyStream("openai-chat"), (chunk.to_dict() for chunk in chunks))
