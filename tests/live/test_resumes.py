"""Real streams that are cut, on servers that continue a prefill and on ones that may not."""

import pytest

from streamfold import TokenLimitError

from .resumes import ask, models

pytestmark = pytest.mark.live


@pytest.mark.parametrize(
    ("name", "goes_on"),
    [
        ("Ollama, open template", True),
        ("Ollama, closed template", False),
        ("llama.cpp, prefill declared", True),
        ("llama.cpp, nothing declared", False),
    ],
)
def test_a_cut_text_is_never_doubled(ollama_url, llama_url, name, goes_on):
    model = models(ollama_url, llama_url)[name]
    uncut, _, size = ask(model, None)
    text, was_reset, _ = ask(model, None, cut=size // 2, resumes=1)
    # A server's cache can change a close choice of token, so the rest need not be the same.
    assert (text[:20], text.count(uncut[:20]), was_reset) == (uncut[:20], 1, not goes_on)

    at_limit, _, _ = ask(model, None, max_tokens=8, resumes=20)
    assert isinstance(at_limit, str if goes_on else TokenLimitError)
