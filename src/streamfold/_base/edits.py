"""Finds the copies of an edited part's text that other parts hold in their vendor data.

A part drops its own vendor data when its text changes. Two kinds of data reach further:

- An item, such as Chat's `reasoning_details`, covers several parts. They have the `position`s 0, 1,
  2 and so on, and the last one holds the `item`.
- A citation, such as Anthropic's `cited_text`, may quote what another part said.
"""

import re
from bisect import bisect_left, insort
from collections.abc import Mapping
from typing import Any

CITATION_KEYS = ("citations", "annotations")
_FRAGMENT_CHARS = 4
# The letters of scripts that put spaces between words, from Latin to Sinhala.
_SPACED_LETTERS = r"A-Za-z\u00c0-\u0dff\u1e00-\u1fff"
_WORD = re.compile(rf"[{_SPACED_LETTERS}]+|[0-9]+")
_UNSPACED_TEXT = re.compile(rf"[^\x00-\xbf\s{_SPACED_LETTERS}]+")


class Items:
    """Tells whether each item of a choice still has all of its parts. They may end in any order."""

    def __init__(self) -> None:
        self._part_indexes: list[int] = []
        self._next_positions: dict[int, int] = {}
        """For each part seen, the position that may follow it."""

    def checked(self, part_index: int, data: dict[str, Any]) -> dict[str, Any]:
        """A part's vendor data, less an item that has lost one of its earlier parts."""
        position = data.get("position")
        if not isinstance(position, int):
            return data
        before = bisect_left(self._part_indexes, part_index)
        expected = self._next_positions[self._part_indexes[before - 1]] if before else 0
        is_whole = position in (0, expected)
        self.note(part_index, position + 1 if is_whole and "item" not in data else 0)
        return data if is_whole else _without(data, ["item"])

    def note(self, part_index: int, next_position: int = 0) -> None:
        """Only a new item may follow a part that was edited."""
        if part_index not in self._next_positions:
            insort(self._part_indexes, part_index)
        self._next_positions[part_index] = next_position


class RemovedText:
    """What edits took out: the fragments that a text had before them, and lacks after them."""

    def __init__(self) -> None:
        self._fragments: set[str] = set()

    def add(self, before: str, after: str) -> None:
        if before != after:
            self._fragments |= _fragments(before) - _fragments(after)

    def add_parts(self, before: list[str], after: list[str]) -> None:
        """`add`, for texts in parts. The bound between two parts may end a word, or cut one."""
        if before != after:
            self._fragments |= _fragments_of_parts(before) - _fragments_of_parts(after)

    def is_quoted_in(self, value: object) -> bool:
        if not self._fragments:
            return False
        if isinstance(value, str):
            return not self._fragments.isdisjoint(_fragments(value))
        members = list(value.values()) if isinstance(value, Mapping) else value
        return isinstance(members, list) and any(map(self.is_quoted_in, members))

    def checked(self, data: dict[str, Any]) -> dict[str, Any]:
        """A part's vendor data, less citations that quote the removed text."""
        return _without(data, [key for key in CITATION_KEYS if self.is_quoted_in(data.get(key))])


def _fragments(text: str) -> set[str]:
    """Every run of four characters, and the shorter pieces that can be a secret by themselves.

    Those are short words and numbers, such as "Li" and "737" in "Li's code is 737". A script with
    no spaces doesn't show where a name ends, so there every shorter run counts.
    """
    fragments = _runs(text, _FRAGMENT_CHARS)
    fragments.update(word for word in _WORD.findall(text) if len(word) < _FRAGMENT_CHARS)
    for unspaced in _UNSPACED_TEXT.findall(text):
        for length in range(1, _FRAGMENT_CHARS):
            fragments |= _runs(unspaced, length)
    return fragments


def _fragments_of_parts(texts: list[str]) -> set[str]:
    return _fragments("".join(texts)).union(*map(_fragments, texts))


def _runs(text: str, length: int) -> set[str]:
    return {text[start : start + length] for start in range(len(text) - length + 1)}


def _without(data: dict[str, Any], keys: list[str]) -> dict[str, Any]:
    if data.keys().isdisjoint(keys):
        return data
    return {key: value for key, value in data.items() if key not in keys}
