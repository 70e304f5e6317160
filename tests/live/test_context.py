"""Ollama drops none of a prompt that its context can't hold."""

import pytest

from streamfold import FinishReason, Model, ProviderError
from streamfold_io.sync import stream_reply

pytestmark = pytest.mark.live


def ask(ollama_url, repeats, context):
    model = Model("ollama", "smol", base_url=ollama_url)
    question = "rope and tar. " * repeats + "Write a very long story."
    options = {"temperature": 0, "max_tokens": 40, "extra_body": {"options": {"num_ctx": context}}}
    return stream_reply(model=model, messages=question, options=options).result(check=False)


def test_a_prompt_that_is_too_long_is_an_error_until_the_context_is_raised(ollama_url):
    with pytest.raises(ProviderError, match="num_ctx") as caught:
        ask(ollama_url, 80, context=256)
    assert caught.value.kind == "context-length"
    assert ask(ollama_url, 80, context=512).usage.input_tokens > 256


def test_a_reply_that_fills_the_context_ends_at_the_token_limit(ollama_url):
    reply = ask(ollama_url, 56, context=256)
    assert reply.finish_reason is FinishReason.LENGTH
    assert reply.usage.output_tokens < 40
