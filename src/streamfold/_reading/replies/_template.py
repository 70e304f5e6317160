"""Reads a run of payloads that differ only in their delta, without decoding each in full.

A template is the text of one payload, with holes for its delta, any second copy of that, its
logprobs, its padding and its running usage. Another payload fits if it has the same text around the
holes and one JSON value in each. It then has the same structure, and the fold has promised that it
would only append the delta (`Fold.repeats`). Any doubt is a miss, which costs the ordinary reading.
"""

import re
from typing import Any, Final, TypeAlias, final

import msgspec

from ..._base.json.scan import CLOSE_OBJECT, SPACE, BracketScanner, is_opener, is_space
from ...builder._internal import Budget
from ...dialects._internal import JSONObject, Repeat
from ._decoding import is_deeper

# The kinds of hole. A span is a hole's start, its end and its kind.
_DELTA: Final = 0
_PADDING: Final = 1
_USAGE: Final = 2
_LOGPROBS: Final = 3
_Span: TypeAlias = tuple[int, int, int]

# Top-level fields that change with every delta, and that no fold reads from one.
_PADDING_KEYS: Final = ("obfuscation", "p", "sequence_number", "created_at", "event_id")
_LONGEST_PAYLOAD: Final = 4096
# Too short to nest deeply.
_SHALLOW_CHARS: Final = 500
# After this many templates in a row that nothing fitted, try only now and then.
_PATIENCE: Final = 8
_RETRY_EVERY: Final = 16
_MOST_CHOICES: Final = 8
_DEEPEST_LOGPROBS: Final = 5

_decode_delta: Final = msgspec.json.Decoder(str).decode
_decode_padding: Final = msgspec.json.Decoder(str | int).decode
_decode_usage: Final = msgspec.json.Decoder(JSONObject).decode
_decode_logprobs: Final = msgspec.json.Decoder(list[JSONObject]).decode
_unnumber: Final = re.compile(r'"index": ?[0-9]+').sub
# With such an escape, "c\u006fntent" could be a second key of the same name.
_escapes_a_letter: Final = re.compile(r"\\u00[4-7]").search


@final
class Template:
    def __init__(self, event: str, text: str, spans: list[_Span], repeat: Repeat) -> None:
        self._event = event
        self._holes = [hole for _, _, hole in spans]
        self._literals = _literals(text, spans)
        self._repeat = repeat

    def stands_beside(self, other: "Template") -> bool:
        """Whether the other is this one for another choice, and so can't have outdated it."""
        mine, theirs = self._repeat.block, other._repeat.block
        if mine is None or theirs is None or mine.choice == theirs.choice:
            return False
        return _unnumber("", "".join(self._literals)) == _unnumber("", "".join(other._literals))

    def apply(self, event: str, text: str, budget: Budget) -> bool:
        """Append the payload's delta and return true, if the payload fits."""
        literals = self._literals
        last = len(literals) - 1
        if event != self._event or not text.startswith(literals[0]):
            return False
        stop = _members_end(text) - len(literals[last])
        if stop < 0 or text[stop : stop + len(literals[last])] != literals[last]:
            return False
        delta: str | None = None
        usage: JSONObject | None = None
        logprobs: list[Any] | None = None
        weight = 0
        at = len(literals[0])
        for index, hole in enumerate(self._holes):
            after = literals[index + 1]
            end = stop if index + 1 == last else text.find(after, at)
            if end <= at:
                return False
            try:
                if hole == _DELTA:
                    found: str = _decode_delta(text[at:end])
                    if delta is not None and found != delta:
                        return False
                    delta = found
                elif hole == _PADDING:
                    _decode_padding(text[at:end])
                elif hole == _LOGPROBS:
                    logprobs = _read_logprobs(text[at:end])
                    weight = end - at
                elif end - at > _SHALLOW_CHARS or not (usage := _decode_usage(text[at:end])):
                    return False
            except ValueError:
                return False
            at = end + len(after)
        repeat = self._repeat
        block = repeat.block
        if delta is None or (block is not None and not block.continues_with(delta)):
            return False
        if usage is not None and repeat.take_usage is not None:
            repeat.take_usage(usage)
        if logprobs is not None and repeat.logprobs is not None:
            budget.count_native(weight)
            repeat.logprobs.extend(logprobs)
        if block is not None:
            block.append(delta)
        if repeat.buffer is not None:
            budget.count_native(len(delta))
            repeat.buffer.append(delta)
        return True


@final
class Templates:
    """The templates that hold: one, or one for each of several choices that take turns."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._known: list[Template] = []
        self._misses = 0
        self._last_payload: JSONObject | None = None

    def apply(self, event: str, text: str) -> bool:
        for template in self._known:
            if template.apply(event, text, self._budget):
                self._misses = 0
                return True
        return False

    def learn(self, event: str, text: str, payload: JSONObject, repeat: Repeat) -> None:
        """Take a payload that fitted none, and that did nothing but append."""
        self._misses += 1
        last = self._last_payload or payload
        self._last_payload = payload if len(text) <= _LONGEST_PAYLOAD else None
        # A hole costs time, so an ignored member gets one only once it is seen to change.
        padding = [key for key in repeat.ignored_keys if payload.get(key) != last.get(key)]
        padding += [key for key in _PADDING_KEYS if key not in repeat.keys]
        holes = [(key, _PADDING) for key in padding if key in payload]
        if repeat.usage_key and payload.get(repeat.usage_key):
            holes.append((repeat.usage_key, _USAGE))
        is_due = self._misses <= _PATIENCE or self._misses % _RETRY_EVERY < 2
        spans = _find_holes(text, repeat, holes) if is_due else None
        if spans is None:
            self.forget()
            return
        fresh = Template(event, text, spans, repeat)
        others = self._known[1 - _MOST_CHOICES :]
        self._known = [other for other in others if other.stands_beside(fresh)]
        self._known.append(fresh)

    def forget(self) -> None:
        self._known.clear()


def _read_logprobs(text: str) -> list[Any]:
    entries: list[Any] = _decode_logprobs(text) if len(text) <= _LONGEST_PAYLOAD else []
    is_deep = len(text) > _SHALLOW_CHARS and is_deeper(entries, _DEEPEST_LOGPROBS)
    # An entry with an index may be a piece of an earlier one.
    if len(entries) == 0 or is_deep or any("index" in entry for entry in entries):
        raise ValueError
    return entries


def _find_holes(text: str, repeat: Repeat, others: list[tuple[str, int]]) -> list[_Span] | None:
    """The holes of a payload in order, if they can be found beyond doubt."""
    if len(text) > _LONGEST_PAYLOAD or _members_end(text) < 0 or not repeat.text:
        return None
    spans: list[_Span] = []
    outer = text
    if repeat.logprobs is not None:
        start, end = _find_value(text, "logprobs")
        array = text.find("[", start, end)
        if array < 0:
            return None
        spans.append((array, BracketScanner().scan(text, array, end), _LOGPROBS))
        if text.find("[", spans[0][1], end) >= 0:
            return None
        # The keys within the logprobs are not the ones that are sought.
        outer = text[:start] + " " * (end - start) + text[end:]
    for key in repeat.keys:
        start, end = _find_value(outer, key)
        # The key may also be there in a place that the fold never read.
        if not _spells(text[start:end], repeat.text):
            return None
        spans.append((start, end, _DELTA))
    for key, hole in others:
        start, end = _find_value(outer, key)
        if start < end:
            spans.append((start, end, hole))
    spans.sort()
    if any(spans[at][1] > spans[at + 1][0] for at in range(len(spans) - 1)):
        return None
    is_disguised = "\\u" in text and _escapes_a_letter("".join(_literals(text, spans)))
    return None if is_disguised else spans


def _literals(text: str, spans: list[_Span]) -> list[str]:
    """The text before each hole, and after the last."""
    starts = [0] + [end for _, end, _ in spans]
    stops = [start for start, _, _ in spans] + [_members_end(text)]
    return [text[start : stops[index]] for index, start in enumerate(starts)]


def _members_end(text: str) -> int:
    """Where the last member ends, or -1. Anthropic pads with spaces before the closing brace."""
    end = len(text) - 1
    if ord(text[end]) != CLOSE_OBJECT:
        return -1
    while ord(text[end - 1]) == SPACE:
        end -= 1
    return end


def _spells(literal: str, delta: str) -> bool:
    try:
        return _decode_delta(literal) == delta
    except ValueError:
        return False


def _find_value(text: str, key: str) -> tuple[int, int]:
    """The span of the value after the only use of this key. It is empty if there is any doubt."""
    name = f'"{key}"'
    start = 0
    at = text.find(name)
    while at >= 0:
        after = _skip_space(text, at + len(name))
        if text[after] == ":":
            if start > 0:
                return 0, 0
            start = _skip_space(text, after + 1)
        at = text.find(name, at + 1)
    if start > 0 and is_opener(ord(text[start])):
        return start, max(start, BracketScanner().scan(text, start, len(text)))
    end = start
    while text[end].isdecimal():
        end += 1
    return (start, end) if text[end] in ",} " else (0, 0)


def _skip_space(text: str, at: int) -> int:
    while is_space(ord(text[at])):
        at += 1
    return at
