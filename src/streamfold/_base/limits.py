"""The bounds on what a peer can make a machine hold."""

import attrs

from .._errors import MisuseError


@attrs.frozen(kw_only=True)
class Limits:
    """Past any of these comes a `LimitError`. They count per event or value, never per read."""

    max_event_bytes: int = 128 * 1024 * 1024
    """One SSE event, JSON text or binary frame. Real image events pass 40 MB."""

    max_reply_bytes: int = 160 * 1024 * 1024
    """All that a reply holds: its text as UTF-8, and native data such as images."""

    max_depth: int = 256
    """Arrays and objects inside one another."""

    max_values: int = 4_000_000
    """Values in one JSON document. Built in memory, a value is far larger than its text."""

    max_number_digits: int = 4300
    """Characters in one number of an answer. The default is Python's own bound for `int`."""

    max_blank_chars: int = 4096
    """White space in a row, outside strings. Past it, an answer ends as at a token limit."""

    max_choices: int = 1024
    """Choices in a reply."""

    max_parts: int = 100_000
    """Blocks of text, reasoning and other content in a reply, tool calls included."""

    max_tool_calls: int = 10_000
    """Tool calls in a reply."""

    max_resets: int = 1000
    """Blocks that the provider withdraws or corrects. Each costs a new reading of the rest."""

    def __attrs_post_init__(self) -> None:
        for name, value in attrs.asdict(self).items():
            if type(value) is not int or value < 1:
                raise MisuseError(f"Limits.{name} must be a positive integer, not {value!r}")


DEFAULT_LIMITS = Limits()
NO_LIMITS = Limits(**dict.fromkeys(attrs.fields_dict(Limits), 2**40))
"""For what was read within limits before."""
