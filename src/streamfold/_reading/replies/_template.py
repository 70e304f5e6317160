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
from ...builder._internal import ReplyBudget
from ...dialects._internal import JSONObject, Repeat
from ._decoding import is_deeper

# The kinds of hole. A span is a hole's start, its end and its kind.
_DELTA: Final = 0
_PADDING: Final = 1
_USAGE: Final = 2
_LOGPROBS: Final = 3
_Span: TypeAlias = tuple[int, int, int]
_NOT_FOUND: Final = (0, 0)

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
        mine = self._repeat.block
        theirs = other._repeat.block
        if mine is None or theirs is None or mine.choice == theirs.choice:
            return False
        return _unnumber("", "".join(self._literals)) == _unnumber("", "".join(other._literals))

    def apply(self, event: str, text: str, budget: ReplyBudget) -> bool:
        """Append the payload's delta and return true, if the payload fits.

        After `{"delta":"He","p":"x"}`, the literals are `{"delta":`, `,"p":` and nothing, so
        `{"delta":"llo","p":"yz"}` fits.
        """
        literals = self._literals
        if event != self._event or not text.startswith(literals[0]):
            return False
        ending = literals[len(literals) - 1]
        holes_end = _members_end(text) - len(ending)
        if holes_end < 0 or text[holes_end : holes_end + len(ending)] != ending:
            return False
        return self._apply_holes(text, holes_end, budget)

    def _apply_holes(self, text: str, holes_end: int, budget: ReplyBudget) -> bool:
        """Read the value in each hole. The reply changes only if all of them fit."""
        literals = self._literals
        last_hole = len(self._holes) - 1
        delta: str | None = None
        usage: JSONObject | None = None
        logprobs: list[Any] | None = None
        logprobs_size = 0
        start = len(literals[0])
        for index, hole in enumerate(self._holes):
            following = literals[index + 1]
            end = holes_end if index == last_hole else text.find(following, start)
            if end <= start:
                return False
            value = text[start:end]
            try:
                if hole == _DELTA:
                    found: str = _decode_delta(value)
                    if delta is not None and found != delta:
                        return False  # Its second copy differs.
                    delta = found
                elif hole == _PADDING:
                    _decode_padding(value)
                elif hole == _LOGPROBS:
                    logprobs = _read_logprobs(value)
                    logprobs_size = len(value)
                else:
                    usage = _read_usage(value)
            except ValueError:
                return False
            start = end + len(following)
        block = self._repeat.block
        if delta is None or (block is not None and not block.continues_with(delta)):
            return False
        self._append(delta, usage, logprobs, logprobs_size, budget)
        return True

    def _append(
        self,
        delta: str,
        usage: JSONObject | None,
        logprobs: list[Any] | None,
        logprobs_size: int,
        budget: ReplyBudget,
    ) -> None:
        """Do what the fold would have done."""
        repeat = self._repeat
        if usage is not None and repeat.take_usage is not None:
            repeat.take_usage(usage)
        if logprobs is not None and repeat.logprobs is not None:
            budget.count_native(logprobs_size)
            repeat.logprobs.extend(logprobs)
        if repeat.block is not None:
            repeat.block.append(delta)
        if repeat.buffer is not None:
            budget.count_native(len(delta))
            repeat.buffer.append(delta)


@final
class Templates:
    """The templates that hold: one, or one for each of several choices that take turns."""

    def __init__(self, budget: ReplyBudget) -> None:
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
        is_due = self._misses <= _PATIENCE or self._misses % _RETRY_EVERY < 2
        spans = None
        if is_due:
            spans = _find_holes(text, repeat, _changing_members(payload, last, repeat))
        if spans is None:
            self.forget()
            return
        fresh = Template(event, text, spans, repeat)
        others = self._known[1 - _MOST_CHOICES :]
        self._known = [other for other in others if other.stands_beside(fresh)]
        self._known.append(fresh)

    def forget(self) -> None:
        self._known.clear()


def _changing_members(
    payload: JSONObject, last: JSONObject, repeat: Repeat
) -> list[tuple[str, int]]:
    """The top-level keys that need a hole beside the delta's, each with its kind of hole."""
    # A hole costs time, so an ignored member gets one only once it is seen to change.
    padding = [key for key in repeat.ignored_keys if payload.get(key) != last.get(key)]
    padding += [key for key in _PADDING_KEYS if key not in repeat.keys]
    holes = [(key, _PADDING) for key in padding if key in payload]
    if repeat.usage_key and payload.get(repeat.usage_key):
        holes.append((repeat.usage_key, _USAGE))
    return holes


def _read_usage(text: str) -> JSONObject:
    """Raises `ValueError` if it needs the ordinary reading."""
    usage: JSONObject = _decode_usage(text) if len(text) <= _SHALLOW_CHARS else {}
    if len(usage) == 0:
        raise ValueError
    return usage


def _read_logprobs(text: str) -> list[Any]:
    """Raises `ValueError` if they need the ordinary reading."""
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
        array = _find_only_array(text, start, end)
        if array is None:
            return None
        spans.append(array)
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
    if _overlap(spans):
        return None
    is_disguised = "\\u" in text and _escapes_a_letter("".join(_literals(text, spans)))
    return None if is_disguised else spans


def _find_only_array(text: str, start: int, end: int) -> _Span | None:
    """The hole for the list in logprobs such as `{"content": [...], "refusal": null}`."""
    array_start = text.find("[", start, end)
    if array_start < 0:
        return None
    array_end = BracketScanner().scan(text, array_start, end)
    has_another = text.find("[", array_end, end) >= 0
    return None if has_another else (array_start, array_end, _LOGPROBS)


def _overlap(sorted_spans: list[_Span]) -> bool:
    previous_end = 0
    for start, end, _ in sorted_spans:
        if start < previous_end:
            return True
        previous_end = end
    return False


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
    name_start = text.find(name)
    while name_start >= 0:
        after_name = _skip_space(text, name_start + len(name))
        if text[after_name] == ":":
            if start > 0:
                return _NOT_FOUND
            start = _skip_space(text, after_name + 1)
        name_start = text.find(name, name_start + 1)
    if start > 0 and is_opener(ord(text[start])):  # A string, an array or an object.
        return start, max(start, BracketScanner().scan(text, start, len(text)))
    end = start
    while text[end].isdecimal():
        end += 1
    return (start, end) if text[end] in ",} " else _NOT_FOUND


def _skip_space(text: str, offset: int) -> int:
    while is_space(ord(text[offset])):
        offset += 1
    return offset
