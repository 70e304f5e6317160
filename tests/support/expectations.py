"""Puts a run in the shape of the shared data's expected results."""

import json

from streamfold import ProviderError, TruncatedError


def outcome(fault):
    names = {type(None): "complete", ProviderError: "error", TruncatedError: "truncated"}
    return names.get(type(fault), repr(fault))


def choice_summary(choice):
    return {
        "index": choice.index,
        "text": choice.text,
        "reasoning": choice.reasoning,
        "refusal": choice.refusal,
        "tool_calls": [
            {"id": call.id, "name": call.name, "arguments": _parsed(call.arguments)}
            for call in choice.tool_calls
        ],
        "finish_reason": choice.native_finish_reason,
    }


def _parsed(arguments):
    try:
        return json.loads(arguments)
    except ValueError:
        return arguments


def missing(expected, actual, path="native"):
    """Each place where `actual` lacks what `expected` has. An absent key is the same as null."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        for key, value in expected.items():
            yield from missing(value, actual.get(key), f"{path}.{key}")
    elif isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        for index, pair in enumerate(zip(expected, actual, strict=True)):
            yield from missing(*pair, f"{path}[{index}]")
    elif expected is not None and expected != actual:
        yield f"{path}: {expected!r:.200} != {actual!r:.200}"
