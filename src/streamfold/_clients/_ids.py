"""Reads the ids that the AG-UI writer made, when a page posts them back."""

import re

SPAN_ID = re.compile(r"([0-9a-f]{16}_\d+)_\d+")
"""The id of a span. Its group is the same for all the spans of a reply."""


def original_id(id: str) -> str:
    """The model's id for a call, without what the writer added to make it unique."""
    if "~" not in id:
        return id
    original, _, ending = id.rpartition("~")
    return original if original and SPAN_ID.fullmatch(ending) else id
