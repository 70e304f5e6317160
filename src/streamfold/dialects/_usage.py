"""From each vendor's way of counting tokens to `Usage`."""

from .._reply import Usage
from ..builder._internal import render
from ._dialect import JSONObject
from ._fields import count_at, details_at

_CACHE_READS = ["cached_tokens", "prompt_cache_hit_tokens", "cache_read_input_tokens"]
_CACHE_WRITES = ["cache_write_tokens", "cache_creation_input_tokens"]


def summed_usage(
    native: JSONObject, fields: dict[str, list[str]], steps: list[JSONObject]
) -> Usage | None:
    """Each of these fields of `Usage` is the sum of the counts that it names, over all `steps`."""
    counts: JSONObject = {}
    for field, keys in fields.items():
        for step in steps:
            for key in keys:
                if (count := count_at(step, key)) is not None:
                    counts[field] = counts.get(field, 0) + count
    return Usage(**counts, native=render(native)) if native else None


def openai_usage(native: JSONObject) -> Usage | None:
    """For OpenAI's two spellings, and those of the servers that imitate it."""
    if not native:
        return None
    is_chat = native.get("prompt_tokens") is not None or native.get("completion_tokens") is not None
    input_name = "prompt_tokens" if is_chat else "input_tokens"
    output_name = "completion_tokens" if is_chat else "output_tokens"
    input_details = details_at(native, f"{input_name}_details")
    prompt = count_at(native, input_name)
    output = count_at(native, output_name)
    total = count_at(native, "total_tokens")
    reasoning = _first([details_at(native, f"{output_name}_details"), native], ["reasoning_tokens"])
    if output is not None:
        gap = 0 if total is None or prompt is None else total - prompt - output
        # Some servers leave the reasoning out of the output, as their own figures show. But a
        # gateway's estimate of the reasoning may overshoot the output a little.
        if reasoning and (gap == reasoning or gap > reasoning > output or reasoning > 2 * output):
            output += reasoning
            gap -= reasoning
        if prompt is not None:
            # Servers leave audio, images and cached text out of the prompt's count.
            prompt += max(gap, 0)
            total = prompt + output
    read = _first([input_details, native], _CACHE_READS)
    written = _first([input_details, native], _CACHE_WRITES)
    return Usage(prompt, output, total, read, written, reasoning, render(native))


def _first(sources: list[JSONObject], keys: list[str]) -> int | None:
    for source in sources:
        for key in keys:
            if (count := count_at(source, key)) is not None:
                return count
    return None
