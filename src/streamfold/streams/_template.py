"""Reads a run of payloads that differ only in their delta, without decoding each in full.

A template is the text of one payload, with holes for its delta and its padding. Another payload
fits if it has the same text around the holes and one JSON scalar in each. It then has the same
structure, and the fold has promised that it would only append the delta (`Fold.repeats`).
"""

from __future__ import annotations

from typing import Any, Final, final

import msgspec

from .._brackets import QUOTE, BracketScanner, is_space
from ..builder._blocks import GrowingBlock

# Top-level fields that change with every delta, and that no fold reads from one.
_PADDING: Final = ("obfuscation", "p", "sequence_number", "created_at", "event_id")
_LONGEST: Final = 2048

_decode_delta: Final = msgspec.json.Decoder(str).decode
_decode_padding: Final = msgspec.json.Decoder(str | int).decode


@final
class Template:
    def __init__(
        self, event: str, literals: list[str], delta_hole: int, block: GrowingBlock
    ) -> None:
        self._event = event
        self._literals = literals
        self._delta_hole = delta_hole
        self._block = block

    def apply(self, event: str, text: str) -> bool:
        """Append the payload's delta and return true, if the payload fits."""
        literals = self._literals
        last = len(literals) - 1
        if event != self._event or not text.startswith(literals[0]):
            return False
        if not text.endswith(literals[last]):
            return False
        delta = ""
        at = len(literals[0])
        for hole in range(last):
            after = literals[hole + 1]
            end = len(text) - len(after) if hole == last - 1 else text.find(after, at)
            if end <= at:
                return False
            try:
                if hole == self._delta_hole:
                    delta = _decode_delta(text[at:end])
                else:
                    _decode_padding(text[at:end])
            except ValueError:
                return False
            at = end + len(after)
        if not self._block.continues_with(delta):
            return False
        self._block.append(delta)
        return True


def learn(
    event: str, text: str, payload: dict[str, Any], block: GrowingBlock, key: str
) -> Template | None:
    """Make a template of a payload, if its holes can be found beyond doubt."""
    delta_span = _find_value(text, key) if len(text) <= _LONGEST else None
    if delta_span is None or ord(text[delta_span[0]]) != QUOTE:
        return None
    spans = [delta_span]
    for name in _PADDING:
        span = _find_value(text, name) if name in payload and name != key else None
        if span is not None:
            spans.append(span)
    spans.sort()
    literals: list[str] = []
    at = 0
    for start, end in spans:
        literals.append(text[at:start])
        at = end
    literals.append(text[at:])
    # With no escape outside the holes, no other key can spell the same name.
    if any("\\" in literal for literal in literals):
        return None
    return Template(event, literals, spans.index(delta_span), block)


def _find_value(text: str, key: str) -> tuple[int, int] | None:
    """Where the string or whole number is that follows the only use of this key."""
    name = f'"{key}"'
    start = -1
    at = text.find(name)
    while at >= 0:
        after = _skip_space(text, at + len(name))
        if text.startswith(":", after):
            if start >= 0:
                return None
            start = _skip_space(text, after + 1)
        at = text.find(name, at + 1)
    if start < 0:
        return None
    end = start
    if text.startswith('"', start):
        end = BracketScanner().scan(text, start, len(text))
    else:
        while end < len(text) and text[end].isdecimal():
            end += 1
    is_whole = end > start and not text.startswith((".", "e", "E"), end)
    return (start, end) if is_whole else None


def _skip_space(text: str, at: int) -> int:
    while at < len(text) and is_space(ord(text[at])):
        at += 1
    return at
