"""The facts that are shown below a result."""

from time import monotonic

from streamfold import Usage

from ._session import Session
from ._text import visible_line

# A shorter stream was read from a file or a buffer, and its rate says nothing about the model.
_MIN_SECONDS_FOR_A_RATE = 0.25


def summarize(session: Session) -> list[str]:
    """The model, usage and timing, as far as they are known."""
    reply = session.reply
    usage = reply.usage or Usage()
    facts = []
    if reply.model:
        facts.append(visible_line(reply.model))
    if usage.input_tokens is not None:
        cached = _share(usage.cache_read_tokens, "cached")
        facts.append(f"{usage.input_tokens:,} tokens in{cached}")
    if usage.output_tokens is not None:
        reasoning = _share(usage.reasoning_tokens, "reasoning")
        facts.append(f"{usage.output_tokens:,} tokens out{reasoning}")
    return facts + _timing(session, usage.output_tokens)


def _share(tokens: int | None, kind: str) -> str:
    return f" ({tokens:,} {kind})" if tokens else ""


def _timing(session: Session, output_tokens: int | None) -> list[str]:
    now = monotonic()
    facts = []
    if session.first_token is not None:
        facts.append(f"first token {session.first_token - session.started:.2f} s")
        seconds_writing = now - session.first_token
        if output_tokens and seconds_writing >= _MIN_SECONDS_FOR_A_RATE:
            facts.append(f"{output_tokens / seconds_writing:,.0f} tokens/s")
    facts.append(f"total {now - session.started:.2f} s")
    return facts
