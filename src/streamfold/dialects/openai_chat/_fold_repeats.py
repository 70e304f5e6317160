"""Tells whether a chunk that was just folded can become a template, from what it changed.

It can if all it did was to append one string to a block, and perhaps the same string to a field (as
when `reasoning_details` repeats `reasoning`) and its logprobs to their list.
"""

from typing import Final

from ..._reply import CHAT_REASONING_KEYS
from ...builder import ChoiceBuilder, TextBlock
from ...builder._internal import Changes, GrowingBlock
from .._dialect import JSONObject
from .._fields import details_at, index_at, label_at, objects_at
from .._fold import Repeat
from ._fold_message import ANNOUNCED_KEYS

_TEXT_KEYS: Final = frozenset(["content", "refusal", "text", "summary", *CHAT_REASONING_KEYS])
_ARGUMENT_KEYS: Final = frozenset(["arguments", "input"])


def find_repeat(choice: JSONObject, builder: ChoiceBuilder, changes: Changes) -> Repeat | None:
    if not _only_appended(choice, changes):
        return None
    delta = details_at(choice, "delta")
    block = _block_that_grew(delta, builder)
    if block is None or not block.continues_with(block.last_delta):
        return None
    text = block.last_delta
    keys: list[str] = []
    wanted = _TEXT_KEYS if isinstance(block, TextBlock) else _ARGUMENT_KEYS
    _find_keys(delta, text, wanted, keys)
    if not _accounts_for(keys, text, changes):
        return None
    repeat = Repeat(keys, text, block)
    repeat.buffer = changes.buffer
    repeat.logprobs = changes.log
    return repeat


def _only_appended(choice: JSONObject, changes: Changes) -> bool:
    if not changes.is_one_append() or choice.get("finish_reason") or choice.get("usage"):
        return False
    delta = details_at(choice, "delta")
    has_announced = any(delta.get(key) for key in ANNOUNCED_KEYS)
    return changes.logged == _count_logprobs(choice) and not has_announced


def _block_that_grew(delta: JSONObject, builder: ChoiceBuilder) -> GrowingBlock | None:
    if delta.get("tool_calls") or delta.get("function_call"):
        return _settled_call(delta, builder)
    last = builder.blocks[-1]
    return last if isinstance(last, TextBlock) else None


def _accounts_for(keys: list[str], text: str, changes: Changes) -> bool:
    """Whether the keys that hold `text` are just those that were read: one, and any echo of it."""
    if changes.buffer is None:
        return len(keys) == 1
    # Whether details that come by themselves are new depends on their text.
    has_reasoning_key = not set(keys).isdisjoint(CHAT_REASONING_KEYS)
    return len(keys) == 2 and changes.extension == text and has_reasoning_key


def _settled_call(delta: JSONObject, builder: ChoiceBuilder) -> GrowingBlock | None:
    """The call that the delta's one fragment would go to again, whatever its arguments."""
    fragments = objects_at(delta, "tool_calls") or [{"function": delta["function_call"]}]
    if len(fragments) != 1:
        return None
    fragment = fragments[0]
    call = builder.find_tool_call(index_at(fragment, "index"))
    function = details_at(fragment, "function") or details_at(fragment, "custom")
    name = label_at(function, "name")
    return call if call is not None and name in ("", call.name) else None


def _count_logprobs(choice: JSONObject) -> int:
    lists = [each for each in details_at(choice, "logprobs").values() if each is not None]
    return len(lists[0]) if len(lists) == 1 and isinstance(lists[0], list) else 0


def _find_keys(value: object, text: str, wanted: frozenset[str], found: list[str]) -> None:
    """Add to `found` each of the `wanted` keys, at any depth, whose value is `text`."""
    if isinstance(value, list):
        for element in value:
            _find_keys(element, text, wanted, found)
    elif isinstance(value, dict):
        for key, member in value.items():
            if not isinstance(member, str):
                _find_keys(member, text, wanted, found)
            elif member == text and key in wanted:
                found.append(key)
