"""The ways of counting tokens that several dialects share."""

from __future__ import annotations

from .._reply import Usage
from ._fields import JSONObject, count_at, details_at, total


def usage_beside_cache(
    native: JSONObject, keys: tuple[str, str, str, str], reasoning: int | None = None
) -> Usage | None:
    """For a vendor whose input leaves out the cache. `keys` names input, output, reads, writes."""
    if not native:
        return None
    fresh, output, cache_read, cache_write = [count_at(native, key) for key in keys]
    return Usage(
        input_tokens=total(fresh, cache_read, cache_write),
        output_tokens=output,
        cache_read_tokens=cache_read,
        cache_write_tokens=cache_write,
        reasoning_tokens=reasoning,
        native=native,
    )


def openai_usage(native: JSONObject) -> Usage | None:
    """For OpenAI's two spellings, and those of the servers that imitate it."""
    if not native:
        return None
    is_chat = native.get("prompt_tokens") is not None or native.get("completion_tokens") is not None
    input_name = "prompt_tokens" if is_chat else "input_tokens"
    output_name = "completion_tokens" if is_chat else "output_tokens"
    input_details = details_at(native, f"{input_name}_details")
    input_tokens = count_at(native, input_name)
    output_tokens = count_at(native, output_name)
    stated_total = count_at(native, "total_tokens")
    reasoning = _first(details_at(native, f"{output_name}_details"), native, "reasoning_tokens")
    counted = total(input_tokens, output_tokens)
    if counted is not None and output_tokens is not None:
        # Some servers count reasoning beside the output. Their own figures give that away.
        if reasoning and (stated_total == counted + reasoning or reasoning > 2 * output_tokens):
            output_tokens += reasoning
        elif reasoning:
            # A gateway's estimate of the reasoning may overshoot a little.
            output_tokens = max(output_tokens, reasoning)
        elif reasoning is None and input_tokens is not None and (stated_total or 0) > counted:
            output_tokens += (stated_total or 0) - counted
    cached = ("cached_tokens", "prompt_cache_hit_tokens", "cache_read_input_tokens")
    written = ("cache_write_tokens", "cache_creation_input_tokens")
    return Usage(
        input_tokens,
        output_tokens,
        stated_total
        if None in (input_tokens, output_tokens)
        else total(input_tokens, output_tokens),
        _first(input_details, native, *cached),
        _first(input_details, native, *written),
        reasoning,
        native,
    )


def _first(details: JSONObject, usage: JSONObject, *names: str) -> int | None:
    counts = [count_at(source, name) for source in (details, usage) for name in names]
    known = [count for count in counts if count is not None]
    return known[0] if known else None
