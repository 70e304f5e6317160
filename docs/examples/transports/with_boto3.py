"""Fold the events of boto3's `converse_stream`."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

from streamfold import ReplyEvent, ReplyStream
from streamfold_io.sync import drive


def ask(bedrock_runtime: Any, model: str, prompt: str) -> Iterator[ReplyEvent]:
    response = bedrock_runtime.converse_stream(
        modelId=model, messages=[{"role": "user", "content": [{"text": prompt}]}]
    )
    with closing(response["stream"]) as events:
        yield from drive(ReplyStream("bedrock"), events)
