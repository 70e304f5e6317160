"""From each vendor's way of counting tokens, and of stating their cost, to `Usage`."""

import sys
from typing import Final

from .._reply import Usage
from ..builder._internal import render
from ._dialect import JSONObject
from ._fields import count_at, details_at

_CACHE_READS: Final = ["cached_tokens", "prompt_cache_hit_tokens", "cache_read_input_tokens"]
_CACHE_WRITES: Final = ["cache_write_tokens", "cache_creation_input_tokens"]
_TICKS_PER_DOLLAR: Final = 10_000_000_000


def summed_usage(
    native: JSONObject, fields: dict[str, list[str]], steps: list[JSONObject]
) -> Usage | None:
    """Each of these fields of `Usage` is the sum of the counts that it names, over all `steps`."""
    if not native:
        return None
    counts: JSONObject = {}
    for field, keys in fields.items():
        for step in steps:
            for key in keys:
                count = count_at(step, key)
                if count is not None:
                    counts[field] = counts.get(field, 0) + count
    return Usage(**counts, native=render(native), cost=_cost_in(native))


def openai_usage(native: JSONObject, envelope: JSONObject) -> Usage | None:
    """For OpenAI's two spellings, and those of the servers that imitate it.

    `envelope` is the message around the usage, where Venice states the cost.
    """
    if not native:
        return None
    is_chat = native.get("prompt_tokens") is not None or native.get("completion_tokens") is not None
    input_name = "prompt_tokens" if is_chat else "input_tokens"
    output_name = "completion_tokens" if is_chat else "output_tokens"
    input_details = details_at(native, f"{input_name}_details")
    output_details = details_at(native, f"{output_name}_details")
    prompt = count_at(native, input_name)
    output = count_at(native, output_name)
    total = count_at(native, "total_tokens")
    reasoning = _first_count([output_details, native], ["reasoning_tokens"])
    if output is not None:
        unexplained = 0 if total is None or prompt is None else total - prompt - output
        if reasoning and _leaves_out_reasoning(output, reasoning, unexplained):
            output += reasoning
            unexplained -= reasoning
        if prompt is not None:
            # Servers leave audio, images and cached text out of the prompt's count.
            prompt += max(unexplained, 0)
            total = prompt + output
    read = _first_count([input_details, native], _CACHE_READS)
    written = _first_count([input_details, native], _CACHE_WRITES)
    cost = _cost_in(native)
    if cost is None:
        cost = _cost_in(envelope)
    return Usage(prompt, output, total, read, written, reasoning, render(native), cost=cost)


def _leaves_out_reasoning(output: int, reasoning: int, unexplained: int) -> bool:
    """Whether a server's figures show that its `output` does not include the reasoning.

    `unexplained` is how far its total passes its input and output.
    """
    if unexplained == reasoning:
        return True
    # A gateway's estimate of the reasoning may overshoot the output a little.
    return unexplained > reasoning > output or reasoning > 2 * output


def _cost_in(source: JSONObject) -> float | None:
    """The dollars that a server states, in any of the ways that servers have."""
    itemized = details_at(source, "cost")
    for stated in (
        source.get("cost"),  # OpenRouter, Vercel's gateway and most others.
        itemized.get("total_cost"),  # Perplexity.
        itemized.get("usd"),  # Venice.
        source.get("estimated_cost"),  # DeepInfra.
    ):
        dollars = _as_amount(stated)
        if dollars is not None:
            return dollars
    # xAI's unit. Azure serves the same models and always says 0, though it charges for them.
    ticks = _as_amount(source.get("cost_in_usd_ticks"))
    return ticks / _TICKS_PER_DOLLAR if ticks else None


def _as_amount(stated: object) -> float | None:
    """A number such as `0.25` or `"0.25"`, unless it is negative or not finite."""
    if isinstance(stated, bool) or not isinstance(stated, (int, float, str)):
        return None
    try:
        amount = float(stated)
    except (ValueError, OverflowError):
        return None
    return amount if 0 <= amount <= sys.float_info.max else None


def _first_count(sources: list[JSONObject], keys: list[str]) -> int | None:
    for source in sources:
        for key in keys:
            count = count_at(source, key)
            if count is not None:
                return count
    return None
