"""Pairs the items of the final response with those that were streamed.

Ids are no guide: some servers change them, and some give several items the same one. The final
list may also add, merge or leave out items. So items pair by their order within each type.
"""

from __future__ import annotations

from .._fields import JSONObject, label_at
from ._fold_item import PART_TYPES, OutputItem, texts_of


def pair_items(
    streamed: list[OutputItem], output: list[JSONObject]
) -> tuple[list[tuple[OutputItem | None, JSONObject]], list[OutputItem]]:
    """Each final item that has news, with its streamed one; and the items whose text is void."""
    by_call_id = {item.call_id(): item for item in streamed if item.call is not None}
    by_call_id.pop("", None)
    exact = [
        by_call_id.pop(label_at(native, "call_id"), None) if _is_call(native) else None
        for native in output
    ]
    taken = set(exact)
    waiting: dict[str, list[OutputItem]] = {}
    for item in reversed(streamed):
        if item not in taken:
            waiting.setdefault(item.type, []).append(item)
    abridged = [
        kind
        for kind in ("message", "reasoning")
        if _is_abridged(waiting.get(kind, []), output, kind)
    ]

    pairs: list[tuple[OutputItem | None, JSONObject]] = []
    for found, native in zip(exact, output, strict=True):
        kind = label_at(native, "type")
        if kind not in abridged:
            queue = waiting.get(kind, [])
            pairs.append((found or (queue.pop() if queue else None), native))
    void = [item for kind in waiting if kind not in abridged for item in waiting[kind]]
    return pairs, void


def _is_call(native: JSONObject) -> bool:
    return native.get("type") == "function_call"


def _is_abridged(items: list[OutputItem], output: list[JSONObject], kind: str) -> bool:
    """Whether the final list has fewer items of a type, and no text that was not streamed."""
    finals = [native for native in output if native.get("type") == kind]
    if len(finals) >= len(items):
        return False
    streamed = "".join([item.text() for item in reversed(items)])
    at = 0
    for text in [
        text for native in finals for part in PART_TYPES for text in texts_of(native, part)
    ]:
        at = streamed.find(text, at)
        if at < 0:
            return False
        at += len(text)
    return True
